//! The text form of the tensor IR, for people to read.

use std::fmt::{self, Display, Formatter};

use tosajit_frontend::{self as frontend, Escaped};

use super::{
    Anchor, AnchorKind, Def, Effect, Id, Index, Matrix, Multiply, Product, Tensors, Transform, Weights, Window,
};
use crate::expr::Range;
use crate::ir::Elem;
use crate::target::Accumulator;
use crate::text::{joined, snake_case};

/// A constant of more elements than this is printed without them.
const MAX_PRINTED: usize = 4;

impl Display for Id {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Display for Tensors<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.ids().try_for_each(|id| writeln!(f, "{}", Line(self, id)))?;
        writeln!(f, "outputs {}", joined(&self.outputs, ", "))?;
        print_regions(f, self, ToString::to_string)
    }
}

/// Prints each effect, with the `text` of its regions indented below it.
pub fn print_regions<'a>(
    f: &mut Formatter<'_>,
    tensors: &Tensors<'a>,
    text: impl Fn(&Tensors<'a>) -> String,
) -> fmt::Result {
    let ids = tensors.ids().filter(|&id| matches!(tensors[id].def, Def::Effect(_)));
    for (id, effect) in ids.zip(&tensors.effects) {
        match effect {
            Effect::Branch { .. } => writeln!(f, "{id} is a branch")?,
            Effect::Loop { carried, .. } => writeln!(f, "{id} is a loop that carries the operands {carried:?}")?,
            Effect::Read { variable, .. } => writeln!(f, "{id} reads variable{variable}")?,
            Effect::Write { variable, .. } => writeln!(f, "{id} writes variable{variable}")?,
            Effect::Custom(call) => writeln!(f, "{id} calls {}.{}", Escaped(&call.domain), Escaped(&call.name))?,
        }
        for (name, region) in effect.regions() {
            writeln!(f, "  {name}:")?;
            text(region).lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
    }
    Ok(())
}

/// The definition of one tensor.
pub struct Line<'t, 'a>(pub &'t Tensors<'a>, pub Id);

impl Display for Line<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (id, tensor) = (self.1, &self.0[self.1]);
        write!(f, "{id}: {}[{}]", snake_case(tensor.elem), tensor.len)?;
        if tensor.elem.computed() == Elem::I32 && !tensor.range.contains(Range::of(tensor.elem)) {
            write!(f, " in {}..={}", tensor.range.min, tensor.range.max)?;
        }
        write!(f, " = {}", tensor.def)
    }
}

impl Display for Def {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Def::Input(index) => write!(f, "input {index}"),
            Def::Constant { data, parameter: true } => write!(f, "parameter{}", elements(data)),
            Def::Constant { data, .. } => write!(f, "constant{}", elements(data)),
            Def::Map { operands, formula } => write!(f, "{formula} {}", joined(operands, ", ")),
            Def::View { source, layout } => write!(f, "view {source} {layout}"),
            Def::Reduce { source, reducer, count, inner } => {
                write!(f, "reduce {} {source} over {count}:{inner}", snake_case(reducer))
            }
            Def::Gather { values, layout, index } => write!(f, "gather {values} {layout}{index}"),
            Def::Assemble { pieces, phased } => {
                f.write_str(if *phased { "assemble phases" } else { "assemble" })?;
                for (position, piece) in pieces.iter().enumerate() {
                    write!(f, "{} {} at {}", if position == 0 { "" } else { ";" }, piece.source, piece.layout)?;
                    piece.index.iter().try_for_each(|index| index.fmt(f))?;
                }
                Ok(())
            }
            Def::Anchor(anchor) => anchor.fmt(f),
            Def::Effect(operands) => write!(f, "effect({})", joined(operands, ", ")),
            Def::Result => f.write_str("result"),
        }
    }
}

fn elements(data: &frontend::Tensor) -> String {
    let element = |index| {
        if data.element().is_float() { format!("{:?}", data.float(index)) } else { data.int(index).to_string() }
    };
    match data.len() {
        _ if data.is_splat() => format!(" {}", element(0)),
        len @ ..=MAX_PRINTED => format!(" {}", joined((0..len).map(element), ", ")),
        _ => String::new(),
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, " + {} * {} {} up to {}", self.stride, self.indices, self.layout, self.max)
    }
}

impl Display for Anchor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Anchor { input, window, kind } = self;
        let (name, Product { weights, input_zero_point, weight_zero_point, multiply, groups, .. }) = match kind {
            AnchorKind::Transform(Transform::Input(_)) => return write!(f, "transform {input}, {window}"),
            AnchorKind::Transform(Transform::Output(_)) => return write!(f, "transform_back {input}, {window}"),
            AnchorKind::Pool(reducer) => return write!(f, "pool {} {input}, {window}", snake_case(reducer)),
            AnchorKind::Contraction(product) => ("contraction", product),
            AnchorKind::Depthwise(product) => ("depthwise", product),
        };
        let less = |&zero_point: &i32| if zero_point == 0 { String::new() } else { format!(" less {zero_point}") };
        write!(f, "{name} {input}{} by {weights}{}, {window}", less(input_zero_point), less(weight_zero_point))?;
        if let Some(groups) = groups {
            f.write_str(", in groups")?;
            groups.corrections.iter().try_for_each(|corrections| write!(f, " plus {}", corrections.id))?;
            groups.input_scales.iter().try_for_each(|scales| write!(f, " times {}", scales.id))?;
            groups.weight_scales.iter().try_for_each(|_| f.write_str(" times constants"))?;
        }
        if *multiply != Multiply::plain(multiply.input) {
            write!(f, ", as {} of {} * {}", multiply.depth, snake_case(multiply.input), snake_case(multiply.weight))?;
        }
        match multiply.accumulator {
            Accumulator::Words => Ok(()),
            Accumulator::Halves => f.write_str(" into f16"),
            Accumulator::Matrix => f.write_str(" into the matrix"),
        }
    }
}

impl Display for Weights {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let axes = |Matrix { batches, positions, channels, strides, offset }: &Matrix| {
            let offset = if *offset > 0 { format!(" + {offset}") } else { String::new() };
            let batches = if *batches > 1 { format!("{batches}:{}, ", strides.batch) } else { String::new() };
            format!("[{batches}{positions}:{}, {channels}:{}]{offset}", strides.position, strides.channel)
        };
        match self {
            Weights::Matrix { id, matrix } => write!(f, "{id} {}", axes(matrix)),
            Weights::Rows { id, matrix } => write!(f, "rows of {id} {}", axes(matrix)),
            Weights::Constant { encoded, matrix } => {
                let kind = encoded
                    .blocks
                    .as_ref()
                    .map_or("constants of".into(), |blocks| format!("blocks of {}", blocks.positions));
                write!(f, "{kind} {} {}", encoded.values.element(), axes(matrix))
            }
            Weights::Panels { id, panels } => write!(f, "{id} in panels of {}", panels.tile),
        }
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} * {} -> {}", joined(self.input, "x"), joined(self.kernel, "x"), joined(self.output, "x"))?;
        for (name, sizes) in [("stride", self.stride), ("dilation", self.dilation)] {
            if sizes != [1, 1] {
                write!(f, " {name} {}", joined(sizes, "x"))?;
            }
        }
        if self.pad == [0; 4] { Ok(()) } else { write!(f, " pad {:?} of {}", self.pad, self.fill) }
    }
}
