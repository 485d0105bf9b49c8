//! The LEVEL_CHECK rules.

use crate::graph::{Attr, AttrName, ElementType, Graph, Op, Type};
use crate::operators::{Level, OpKind};
use crate::verify::{Broken, FaultKind};

/// A limit's name in the specification, and its values at level 8K and with no level.
#[derive(Clone, Copy)]
struct Limit(&'static str, i128, i128);

const RANK: Limit = Limit("MAX_RANK", 6, 32);
const KERNEL: Limit = Limit("MAX_KERNEL", 8192, i32::MAX as i128);
const STRIDE: Limit = Limit("MAX_STRIDE", 8192, i32::MAX as i128);
const SCALE: Limit = Limit("MAX_SCALE", 256, 2048);
const NESTING: Limit = Limit("MAX_NESTING", 6, 256);
const LIST: Limit = Limit("MAX_TENSOR_LIST_SIZE", 64, 256);
const SHAPE_LENGTH: Limit = Limit("MAX_SHAPE_LEN", 16, 64);
const SIZE: Limit = Limit("2^MAX_LOG2_SIZE - 1", i32::MAX as i128, i64::MAX as i128);

impl Limit {
    /// The fault if `found`, which `claim` introduces, is past the limit.
    fn check(self, level: Level, claim: &str, found: i128) -> Option<Broken> {
        let (name, max) = (self.0, if level == Level::EightK { self.1 } else { self.2 });
        let rule = || format!("{claim} {found}, but level {} allows {max} ({name})", level.name());
        (found > max).then(|| Broken(FaultKind::Level, rule()))
    }
}

/// For the type of an input, a variable or a result. The rule lacks its subject.
pub(super) fn of_type(ty: &Type, level: Level) -> Option<Broken> {
    if ty.element() == ElementType::Shape {
        return SHAPE_LENGTH.check(level, "has the length", ty.least_count() as i128);
    }
    let Some(rank) = ty.rank() else {
        let rule = || format!("is unranked, but level {} limits its rank", level.name());
        return (level != Level::None).then(|| Broken(FaultKind::Level, rule()));
    };
    let bytes = ty.least_count() as i128 * i128::from(ty.element().bits().div_ceil(8));
    RANK.check(level, "has rank", rank as i128).or_else(|| SIZE.check(level, "has a size in bytes of", bytes))
}

/// For an operator that matches its declaration, inside `depth` regions. Its operands were measured as results.
pub(super) fn of_operator(graph: &Graph, op: &Op, depth: usize, level: Level) -> Vec<Broken> {
    use OpKind::*;
    let results = op.results.iter().filter_map(|&result| of_type(graph.ty(result), level));
    let mut broken: Vec<_> = results.map(|broken| broken.about("the result")).collect();
    let mut check = |limit: Limit, claim: &str, values: &[i128]| {
        broken.extend(values.iter().max().and_then(|&greatest| limit.check(level, claim, greatest)));
    };
    let signature = op.kind.signature();
    let entries = |value| graph.constant(value).into_iter().flat_map(|shape| shape.stored_ints()).map(i128::from);
    // An attribute, or the operand that stands for it. A splat gives one entry, which has the same maximum.
    let window = |name: AttrName| -> Vec<i128> {
        match (op.attributes.get(name), signature.operands.iter().position(|operand| operand.name == name.name())) {
            (Some(Attr::Ints(values)), _) => values.iter().map(|&value| value.into()).collect(),
            (_, Some(index)) => entries(op.operands[index]).collect(),
            _ => Vec::new(),
        }
    };
    let dims = |operand: usize, from: usize, count: usize| -> Vec<i128> {
        let shape = graph.shape(op.operands[operand]).iter().skip(from).take(count);
        shape.map(|&size| if size == Type::DYNAMIC { 1 } else { size as i128 }).collect()
    };
    check(KERNEL, "kernel reaches", &window(AttrName::Kernel));
    check(KERNEL, "pad reaches", &window(AttrName::Pad));
    check(KERNEL, "out_pad reaches", &window(AttrName::OutPad));
    check(STRIDE, "stride reaches", &window(AttrName::Stride));
    if signature.variadic {
        let listed = op.operands.len() + 1 - signature.operands.len();
        check(LIST, "the number of inputs is", &[listed as i128]);
        check(LIST, "the number of outputs is", &[op.results.len() as i128]);
    }
    match op.kind {
        Conv2d | Conv3d | DepthwiseConv2d | Conv2dBlockScaled => {
            let dilation = window(AttrName::Dilation);
            let weight = if op.kind == Conv2dBlockScaled { 2 } else { 1 };
            let kernel = dims(weight, usize::from(op.kind != DepthwiseConv2d), dilation.len());
            let extents: Vec<_> = kernel.iter().zip(dilation).map(|(taps, step)| taps.saturating_mul(step)).collect();
            check(KERNEL, "dilation times the kernel's size reaches", &extents);
        }
        TransposeConv2d => check(KERNEL, "the kernel's size reaches", &dims(1, 1, 2)),
        Fft2d | Rfft2d => check(KERNEL, "the height or width reaches", &dims(0, 1, 2)),
        Resize => {
            let scale: Vec<_> = entries(op.operands[1]).collect();
            let ratios: Vec<_> = scale.chunks_exact(2).filter_map(|pair| pair[0].checked_div(pair[1])).collect();
            check(SCALE, "the scale reaches", &ratios);
        }
        CondIf | WhileLoop => check(NESTING, "its regions are nested to a depth of", &[depth as i128 + 1]),
        kind if kind.is_shape_operator() => {
            // Sizes are signed, so the least is one further from zero than the greatest.
            let sizes: Vec<_> = op.results.iter().flat_map(|&shape| entries(shape)).map(|n| n.max(!n)).collect();
            check(SIZE, "an entry's magnitude reaches", &sizes);
        }
        _ => {}
    }
    broken
}
