//! Checks the invariants that the passes and the fusion rely on:
//!
//! - Each tensor follows its operands, and has elements unless it is an effect.
//! - A map has as many operands as its formula takes, all of its own length, and the formula gives its type.
//! - Views, gathers, reductions and pieces keep the type of their source, and every index map stays inside its tensor.
//! - The pieces of an assembly that have no index are as long as it, together.
//! - An anchor's input, result and weights have the sizes that its window says, and every window lies in the padded input.
//! - Each effect has its entry in `effects`, and results follow an effect directly.
//! - `inputs` lists the inputs in order. The outputs are distinct, and each is computed: neither an input nor a constant.

use rustc_hash::FxHashSet;

use super::print::Line;
use super::{Anchor, AnchorKind, Def, Id, Index, Matrix, Tensor, Tensors, Weights, padded_shape};
use crate::expr::{Expr, Exprs, Node};
use crate::formula::Formula;
use crate::layout::Layout;
use crate::target::Arithmetic;

type Rule = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Rule {
    if holds { Ok(()) } else { Err(fault) }
}

/// Of one region, without those of its effects.
pub fn verify(tensors: &Tensors) -> Result<(), String> {
    for id in tensors.ids() {
        check_tensor(tensors, id).map_err(|fault| format!("`{}` {fault}", Line(tensors, id)))?;
    }
    Ok(check_interface(tensors)?)
}

fn check_interface(tensors: &Tensors) -> Rule {
    let count = |is_such: fn(&Def) -> bool| tensors.all.iter().filter(|tensor| is_such(&tensor.def)).count();
    require(count(|def| matches!(def, Def::Effect(_))) == tensors.effects.len(), "the effects are miscounted")?;
    require(count(|def| matches!(def, Def::Input(_))) == tensors.inputs.len(), "the inputs are miscounted")?;
    for (position, &id) in tensors.inputs.iter().enumerate() {
        require(matches!(tensors[id].def, Def::Input(index) if index == position), "the inputs are out of order")?;
    }
    let mut seen = FxHashSet::default();
    for &id in &tensors.outputs {
        require(!matches!(tensors[id].def, Def::Input(_) | Def::Constant { .. }), "an output is not computed")?;
        require(seen.insert(id), "two outputs are one tensor")?;
    }
    Ok(())
}

fn check_tensor(tensors: &Tensors, id: Id) -> Rule {
    let tensor = &tensors[id];
    require(tensor.def.operands().iter().all(|&operand| operand < id), "comes before an operand")?;
    require((tensor.len == 0) == matches!(tensor.def, Def::Effect(_)), "has the wrong length")?;
    let moves = |source: Id| require(tensors[source].elem == tensor.elem, "changes the type of its source");
    match &tensor.def {
        Def::Input(_) | Def::Effect(_) => Ok(()),
        Def::Result => {
            let previous = id.0.checked_sub(1).map(|previous| &tensors.all[previous].def);
            require(matches!(previous, Some(Def::Effect(_) | Def::Result)), "follows no effect")
        }
        Def::Constant { data, .. } => {
            require((data.len(), data.element().bytes()) == (tensor.len, tensor.elem.bytes()), "has the wrong data")
        }
        Def::Map { operands, formula } => check_map(tensors, tensor, operands, formula),
        Def::View { source, layout } => moves(*source).and(check_layout(layout, tensor.len, 0, tensors[*source].len)),
        Def::Reduce { source, count, inner, .. } => {
            let fits = tensor.len * count == tensors[*source].len && tensor.len.is_multiple_of(*inner);
            moves(*source).and(require(fits, "does not match the length of its source"))
        }
        Def::Gather { values, layout, index } => {
            moves(*values).and(check_indexed(tensors, layout, Some(index), tensor.len, tensors[*values].len))
        }
        Def::Assemble { pieces, .. } => {
            for piece in pieces {
                moves(piece.source)?;
                check_indexed(tensors, &piece.layout, piece.index.as_ref(), tensors[piece.source].len, tensor.len)?;
            }
            let covered = pieces.iter().filter(|piece| piece.index.is_none()).map(|piece| piece.layout.len());
            require(covered.sum::<usize>() == tensor.len, "is not covered by its pieces")
        }
        Def::Anchor(anchor) => check_anchor(tensors, tensor, anchor),
    }
}

fn check_map(tensors: &Tensors, tensor: &Tensor, operands: &[Id], formula: &Formula) -> Rule {
    require(operands.len() == formula.arity(), "has the wrong number of operands")?;
    require(operands.iter().all(|&id| tensors[id].len == tensor.len), "has an operand of another length")?;
    let mut e = Exprs::new(Arithmetic::default());
    let unknown = |(position, &id): (usize, &Id)| e.leaf(Node::Read(position), tensors[id].elem, tensors[id].range);
    let unknowns: Vec<Expr> = operands.iter().enumerate().map(unknown).collect();
    let result = formula.build(&mut e, &unknowns);
    require(e.elem(result) == tensor.elem.computed(), "has a formula of another type")
}

/// `layout` must have `len` elements, which lie within `within` even when moved on by `further`.
fn check_layout(layout: &Layout, len: usize, further: usize, within: usize) -> Rule {
    let (least, greatest) = layout.bounds();
    require(layout.len() == len, "has an index map of another length")?;
    require(least >= 0 && greatest as usize + further < within, "has an index map that leaves its tensor")
}

fn check_indexed(tensors: &Tensors, layout: &Layout, index: Option<&Index>, len: usize, within: usize) -> Rule {
    index.map_or(Ok(()), |index| check_layout(&index.layout, len, 0, tensors[index.indices].len))?;
    check_layout(layout, len, index.map_or(0, |index| index.max * index.stride), within)
}

fn check_anchor(tensors: &Tensors, tensor: &Tensor, Anchor { input, window, kind }: &Anchor) -> Rule {
    let lens = [window.input, window.output].map(|shape| shape.iter().product::<usize>());
    require(lens == [tensors[*input].len, tensor.len], "does not have the lengths of its window")?;
    let padded = padded_shape(window.input, window.pad);
    let yields = if let AnchorKind::Transform(transform) = kind { transform.yields() } else { [1, 1] };
    let reach = |axis: usize| (window.output[1 + axis] / yields[axis] - 1) * window.stride[axis] + window.span(axis);
    require(reach(0) <= padded[1] && reach(1) <= padded[2], "has a window past its padding")?;
    let (product, positions) = match kind {
        AnchorKind::Pool(_) | AnchorKind::Transform(_) => {
            return require(window.input[3] == window.output[3], "changes its channels");
        }
        AnchorKind::Contraction(product) => (product, window.taps() * window.input[3]),
        AnchorKind::Depthwise(product) => (product, window.taps()),
    };
    let fits = |matrix: &Matrix, len: usize| {
        (matrix.positions, matrix.channels) == (positions, window.output[3]) && matrix.layout().bounds().1 < len as i64
    };
    let weights_fit = match &product.weights {
        Weights::Matrix { id, matrix } | Weights::Rows { id, matrix } => fits(matrix, tensors[*id].len),
        Weights::Constant { encoded, matrix } if product.groups.is_some() => {
            let whole = Matrix { positions: matrix.batches * matrix.positions, strides: Default::default(), ..*matrix };
            fits(&whole, encoded.values.len()) && matrix.layout().bounds().1 < encoded.values.len() as i64
        }
        Weights::Constant { encoded, matrix } => fits(matrix, encoded.values.len()),
        Weights::Panels { id, panels } => panels.runs * panels.run == positions && panels.len() == tensors[*id].len,
    };
    require(weights_fit && [1, window.output[0]].contains(&product.batches()), "has weights of another shape")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Range;
    use crate::ir::{Binary, Elem};

    /// The verdict on an input of six i32, and an output of `len` `elem`s.
    fn verdict(len: usize, elem: Elem, def: Def) -> Result<(), String> {
        let tensor = |len, elem, def| Tensor { len, elem, range: Range::ALL, def, origin: None };
        let all = vec![tensor(6, Elem::I32, Def::Input(0)), tensor(len, elem, def)];
        verify(&Tensors { all, inputs: vec![Id(0)], outputs: vec![Id(1)], effects: Vec::new() })
    }

    #[test]
    fn index_maps_are_proved_in_bounds_to_the_element() {
        let view = |offset| Def::View { source: Id(0), layout: Layout::new([(3, -2)], offset) };
        assert_eq!([4, 5].map(|offset| verdict(3, Elem::I32, view(offset))), [Ok(()), Ok(())]);
        for offset in [3, 6] {
            assert!(verdict(3, Elem::I32, view(offset)).unwrap_err().ends_with("leaves its tensor"));
        }
    }

    #[test]
    fn a_map_is_held_to_its_formula() {
        let sum = |operands: &[Id]| Def::Map { operands: operands.to_vec(), formula: Formula::Binary(Binary::Add) };
        assert_eq!(verdict(6, Elem::I32, sum(&[Id(0); 2])), Ok(()));
        assert_eq!(
            verdict(6, Elem::I32, sum(&[Id(0)])).unwrap_err(),
            "`t1: i32[6] = add t0` has the wrong number of operands"
        );
        assert!(verdict(6, Elem::F32, sum(&[Id(0); 2])).unwrap_err().ends_with("another type"));
        assert!(verdict(5, Elem::I32, sum(&[Id(0); 2])).unwrap_err().ends_with("another length"));
        assert!(verdict(6, Elem::I32, sum(&[Id(0), Id(1)])).unwrap_err().ends_with("before an operand"));
    }
}
