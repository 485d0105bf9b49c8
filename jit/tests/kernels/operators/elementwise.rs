//! Elementwise operators and reductions.

use tosajit_frontend::ElementType::{self, Bool, F8E4M3, F8E5M2, F16, F32, I8, I16, I32, I64};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{AttrName, Attributes, Tensor, ValueId};

use crate::case::{Case, SCALAR_TYPES, signed_bits};

/// The operators that [`apply`] takes.
pub const KINDS: &[OpKind] = &[
    Add,
    Sub,
    Mul,
    Intdiv,
    Maximum,
    Minimum,
    Abs,
    Negate,
    Equal,
    Greater,
    GreaterEqual,
    ArithmeticRightShift,
    LogicalLeftShift,
    LogicalRightShift,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    BitwiseNot,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    LogicalNot,
    Clamp,
    Ceil,
    Floor,
    Clz,
    Select,
];

/// Whether the operator table has a row that starts with these types.
pub fn takes(kind: OpKind, types: &[ElementType]) -> bool {
    kind.signature().rows().any(|row| row.types.iter().zip(types).all(|(set, element)| set.contains(element)))
}

/// Each of `kinds`, with each type of data that it takes.
pub fn rows(kinds: &[OpKind]) -> Vec<(OpKind, ElementType)> {
    let pairs = kinds.iter().flat_map(|&kind| SCALAR_TYPES.iter().map(move |&element| (kind, element)));
    pairs.filter(|&(kind, element)| takes(kind, &[element])).collect()
}

/// One of `kinds` that takes `element`, if any does.
pub fn pick_for(c: &Case, kinds: &[OpKind], element: ElementType) -> Option<OpKind> {
    let kinds: Vec<OpKind> = kinds.iter().copied().filter(|&kind| takes(kind, &[element])).collect();
    (!kinds.is_empty()).then(|| c.pick(&kinds))
}

/// `shape`, often with some of its axes cut to 1.
pub fn broadcastable(c: &Case, shape: &[usize]) -> Vec<usize> {
    let odds = c.pick(&[1, 2, 2, 1000, 1000]);
    shape.iter().map(|&size| if c.one_in(odds) { 1 } else { size }).collect()
}

/// Applies `kind` to `x` and to new operands that broadcast to `shape`. `draw` gives data that may be anything.
pub fn apply(
    c: &Case,
    kind: OpKind,
    x: ValueId,
    shape: &[usize],
    draw: fn(&Case, ElementType, &[usize]) -> Tensor,
) -> ValueId {
    let (element, none) = (c.element(x), Attributes::new());
    let operand = |data| c.operand(c.maybe_splat(data));
    let any = |element| operand(draw(c, element, &broadcastable(c, shape)));
    let within = |min, max| operand(c.ints(element, &broadcastable(c, shape), min, max));
    let either_order = |other| if c.one_in(2) { [x, other] } else { [other, x] };
    let ((min, max), overflows) = (element.int_range(), matches!(element, I32 | I64));
    match kind {
        Abs | Negate if overflows && c.range(x).0 == min => {
            apply(c, kind, binary(c, BitwiseOr, x, constant_like(c, x, 1)), shape, draw)
        }
        Abs | BitwiseNot | LogicalNot | Ceil | Floor | Clz => c.like(kind, &[x], none),
        Negate => {
            let [input_zp, output_zp] =
                [(); 2].map(|()| c.parameter(Tensor::from_ints(element, &[1], [c.zero_point(element)])));
            c.like(kind, &[x, input_zp, output_zp], none)
        }
        Clamp => clamp(c, x),
        Select => {
            let [yes, no] = either_order(any(element));
            let operands = [any(Bool), yes, no];
            c.op(kind, &operands, none, element, &broadcast(c, &operands))
        }
        Add if overflows => {
            let [a, b] = either_order(within(min - c.range(x).0, max - c.range(x).1));
            binary(c, kind, a, b)
        }
        Sub if overflows => {
            binary(c, kind, x, within((c.range(x).1 - max).min(0), c.range(x).0.saturating_sub(min).min(max)))
        }
        Intdiv => {
            let most = max >> c.int(0..=i64::from(element.bits()) - 3);
            let negative_end = if c.range(x).0 == min { -2 } else { -1 };
            binary(c, kind, x, if c.one_in(2) { within(1, most) } else { within(!most, negative_end) })
        }
        Mul if element == I32 && !c.one_in(4) => {
            let shift = c.pick(&[1, 31, 32, 33, 63, c.int(1..=63), c.int(1..=40), c.int(1..=40)]);
            let (least, greatest) = c.range(x);
            let bits = (32 + shift - signed_bits(least).max(signed_bits(greatest))).min(32);
            let [a, b] = either_order(within(-1 << (bits - 1), (1 << (bits - 1)) - 1));
            let shift = c.parameter(Tensor::from_ints(I8, &[1], [shift]));
            c.op(kind, &[a, b, shift], none, I32, &broadcast(c, &[a, b]))
        }
        ArithmeticRightShift | LogicalLeftShift | LogicalRightShift => {
            binary(c, kind, x, within(0, i64::from(element.bits()) - 1))
        }
        // Random operands are hardly ever equal, so these come from the elements of `x`.
        Equal | Greater | GreaterEqual if !c.one_in(4) => {
            let (own, shape) = (c.data(x), broadcastable(c, shape));
            let near = |index: usize| if c.one_in(2) { index % own.len() } else { c.count(0..=own.len() - 1) };
            let elements = (0..shape.iter().product())
                .flat_map(|index| own.int(near(index)).to_le_bytes().into_iter().take(element.bytes()));
            let [a, b] = either_order(operand(Tensor::from_bytes(element, &shape, elements.collect())));
            binary(c, kind, a, b)
        }
        _ => {
            let [a, b] = either_order(any(element));
            binary(c, kind, a, b)
        }
    }
}

fn broadcast(c: &Case, operands: &[ValueId]) -> Vec<usize> {
    let widen = |a: Vec<usize>, b: Vec<usize>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
    operands.iter().map(|&operand| c.shape(operand)).reduce(widen).expect("an operand")
}

/// One number, with the rank and the element type of `x`.
pub fn constant_like(c: &Case, x: ValueId, value: i64) -> ValueId {
    c.constant(Tensor::from_ints(c.element(x), &vec![1; c.shape(x).len()], [value]))
}

/// The caller sees to the REQUIREs.
pub fn binary(c: &Case, kind: OpKind, a: ValueId, b: ValueId) -> ValueId {
    let (element, shape, none) = (c.element(a), broadcast(c, &[a, b]), Attributes::new());
    match kind {
        Mul => {
            c.op(kind, &[a, b, c.scalar(I8, 0)], none, if matches!(element, I8 | I16) { I32 } else { element }, &shape)
        }
        Equal | Greater | GreaterEqual => c.op(kind, &[a, b], none, Bool, &shape),
        Maximum | Minimum => c.op(kind, &[a, b], none.with(AttrName::NanMode, c.nan_mode()), element, &shape),
        ArithmeticRightShift => c.op(kind, &[a, b], none.with(AttrName::Round, c.one_in(2)), element, &shape),
        _ => c.op(kind, &[a, b], none, element, &shape),
    }
}

pub fn clamp(c: &Case, x: ValueId) -> ValueId {
    if c.element(x).is_float() {
        let huge = Tensor::from_floats(c.element(x), &[1], [f32::MAX.into()]).float(0);
        let min = c.pick(&[0.0, 0.0, -7.0, f64::NEG_INFINITY, -huge]);
        return clamp_floats(c, x, min, c.pick(&[0.0, 6.0, 6.0, 100.0, f64::INFINITY, huge]));
    }
    let (least, greatest) = c.element(x).int_range();
    let min = c.edgy_int(least, greatest / 4);
    clamp_ints(c, x, min, c.edgy_int(min, greatest))
}

pub fn clamp_ints(c: &Case, x: ValueId, min: i64, max: i64) -> ValueId {
    c.like(Clamp, &[x], Attributes::new().with(AttrName::MinVal, min).with(AttrName::MaxVal, max))
}

pub fn clamp_floats(c: &Case, x: ValueId, min: f64, max: f64) -> ValueId {
    let bounds = Attributes::new().with(AttrName::MinVal, min).with(AttrName::MaxVal, max);
    c.like(Clamp, &[x], bounds.with(AttrName::NanMode, c.nan_mode()))
}

/// Makes floats small whole numbers, whose sums of products are exact. Integers stay as they are.
pub fn tamed(c: &Case, x: ValueId) -> ValueId {
    let element = c.element(x);
    if !element.is_float() {
        return x;
    }
    let values = c.data(x).floats();
    if values.iter().all(|value| value.abs() <= 224.0) && values.iter().all(|value| value.fract() == 0.0) {
        return x;
    }
    if matches!(element, F8E4M3 | F8E5M2) {
        return cast(c, tamed(c, cast(c, x, c.pick(&[F16, F32]))), element);
    }
    let bounds = Attributes::new().with(AttrName::MinVal, -150.0).with(AttrName::MaxVal, 200.0);
    let bounded = c.like(Clamp, &[x], bounds.with(AttrName::NanMode, tosajit_frontend::NanMode::Ignore));
    if values.iter().any(|value| value.fract().abs() > 0.0) {
        c.like(c.pick(&[Floor, Ceil]), &[bounded], Attributes::new())
    } else {
        bounded
    }
}

pub fn table(c: &Case, x: ValueId) -> ValueId {
    if c.element(x) == I8 {
        return c.like(Table, &[x, c.parameter(c.any(I8, &[256]))], Attributes::new());
    }
    // The step from one entry to the next must fit 16 bits too.
    let entries = (0..513).scan(0, |last: &mut i64, _| {
        *last = c.edgy_int((*last - 32768).max(-32768), (*last + 32767).min(32767));
        Some(*last)
    });
    c.op(Table, &[x, c.parameter(Tensor::from_ints(I16, &[513], entries))], Attributes::new(), I32, &c.shape(x))
}

/// Whether a cast is valid, and meets no NaN that it would have to make an integer of.
pub fn can_cast(c: &Case, x: ValueId, to: ElementType) -> bool {
    let needs_numbers = c.element(x).is_float() && !to.is_float() && to != Bool;
    takes(Cast, &[c.element(x), to]) && !(needs_numbers && c.data(x).floats().iter().any(|value| value.is_nan()))
}

pub fn cast(c: &Case, x: ValueId, to: ElementType) -> ValueId {
    let unsigned = !c.element(x).is_float() && c.one_in(3);
    c.op(Cast, &[x], Attributes::new().with(AttrName::InputUnsigned, unsigned), to, &c.shape(x))
}

/// A reduction or an argmax. The caller sees to it that sums and products are exact.
pub fn reduce(c: &Case, kind: OpKind, x: ValueId, axis: usize) -> ValueId {
    let (mut shape, mut element) = (c.shape(x), c.element(x));
    let mut attributes = Attributes::new().with(AttrName::Axis, axis as i64);
    if matches!(kind, ReduceMax | ReduceMin | Argmax | Argmin) {
        attributes.set(AttrName::NanMode, c.nan_mode());
    }
    shape[axis] = 1;
    if matches!(kind, Argmax | Argmin) {
        shape.remove(axis);
        element = if c.one_in(3) { I64 } else { I32 };
    }
    c.op(kind, &[x], attributes, element, &shape)
}
