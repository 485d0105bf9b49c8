//! The elementwise operators, each as one expression. Map kernels and the epilogues of all other kernels share them.

mod fixed_point;
mod transcendental;

use std::rc::Rc;

use tosajit_frontend::{AttrName, ElementType, NanMode, Op, OpKind};

use crate::expr::{Expr, Exprs, Range, Reducer};
use crate::ir::{Binary, Compare, Elem, Unary};
pub use fixed_point::Scale;

/// Builds a result from the values of its operands.
pub type Formula<'a> = Rc<dyn Fn(&mut Exprs, &[Expr]) -> Expr + 'a>;

pub const SIGN_BIT: i32 = i32::MIN;

/// The formula of `op`, whose data operands have the type `input`, if it is elementwise and needs nothing but its
/// operands' values.
pub fn of<'a>(op: &'a Op, input: ElementType, output: ElementType) -> Option<Formula<'a>> {
    let float = input.is_float();
    let bits = input.bits().min(32) as i32;
    let binary = |op: Binary| -> Formula<'a> { Rc::new(move |e, x| e.binary(op, x[0], x[1])) };
    let combine = |reducer: Reducer| -> Formula<'a> { Rc::new(move |e, x| e.combine(reducer, x[0], x[1])) };
    let compare = |compare: Compare| -> Formula<'a> { Rc::new(move |e, x| e.test(compare, [x[0], x[1]])) };
    let unary = |apply: fn(&mut Exprs, Expr) -> Expr| -> Formula<'a> { Rc::new(move |e, x| apply(e, x[0])) };
    Some(match op.kind {
        OpKind::Add => binary(Binary::Add),
        OpKind::Sub => binary(Binary::Sub),
        OpKind::Mul if float => binary(Binary::Mul),
        OpKind::Mul => Rc::new(|e, x| fixed_point::multiply(e, x[0], x[1], x[2])),
        OpKind::Maximum => combine(Reducer::Max(op.nan_mode())),
        OpKind::Minimum => combine(Reducer::Min(op.nan_mode())),
        OpKind::BitwiseAnd | OpKind::LogicalAnd => binary(Binary::And),
        OpKind::BitwiseOr | OpKind::LogicalOr => binary(Binary::Or),
        OpKind::BitwiseXor | OpKind::LogicalXor => binary(Binary::Xor),
        OpKind::BitwiseNot => unary(|e, x| e.with(Binary::Xor, x, -1)),
        OpKind::LogicalNot => unary(|e, x| e.with(Binary::Xor, x, 1)),
        OpKind::Equal => compare(Compare::Equal),
        OpKind::Greater => compare(Compare::Greater),
        OpKind::GreaterEqual => compare(Compare::GreaterEqual),
        OpKind::Select => Rc::new(|e, x| {
            let zero = e.int(0);
            e.select(Compare::Equal, [x[0], zero], [x[2], x[1]])
        }),
        OpKind::LogicalLeftShift => Rc::new(move |e, x| {
            let amount = shift_amount(e, x[1], bits);
            let shifted = fixed_point::shift_left(e, x[0], amount);
            truncate(e, shifted, bits)
        }),
        OpKind::LogicalRightShift => Rc::new(move |e, x| {
            let (value, amount) = (zero_extend(e, x[0], bits), shift_amount(e, x[1], bits));
            let shifted = e.binary(Binary::ShrLogical, value, amount);
            truncate(e, shifted, bits)
        }),
        OpKind::ArithmeticRightShift => Rc::new(move |e, x| {
            let amount = shift_amount(e, x[1], bits);
            match op.flag(AttrName::Round) {
                true => fixed_point::shift_right_rounding(e, x[0], amount),
                false => e.binary(Binary::Shr, x[0], amount),
            }
        }),
        OpKind::Clamp if float => Rc::new(|e, x| {
            let [min, max] = [AttrName::MinVal, AttrName::MaxVal].map(|bound| e.float(op.float(bound) as f32));
            let above = match op.nan_mode() {
                NanMode::Propagate => e.binary(Binary::Max, min, x[0]),
                NanMode::Ignore => e.select(Compare::GreaterEqual, [x[0], min], [x[0], min]),
            };
            if op.float(AttrName::MaxVal) == f64::INFINITY { above } else { e.binary(Binary::Min, max, above) }
        }),
        OpKind::Clamp => Rc::new(|e, x| e.clamp(x[0], Range::new(op.int(AttrName::MinVal), op.int(AttrName::MaxVal)))),
        OpKind::Abs if float => unary(|e, x| on_bits(e, Binary::And, x, !SIGN_BIT)),
        OpKind::Abs => unary(|e, x| {
            let zero = e.int(0);
            let negated = e.binary(Binary::Sub, zero, x);
            e.binary(Binary::Max, x, negated)
        }),
        OpKind::Negate if float => unary(|e, x| on_bits(e, Binary::Xor, x, SIGN_BIT)),
        OpKind::Negate => Rc::new(move |e, x| {
            let zero_points = e.binary(Binary::Add, x[1], x[2]);
            let negated = e.binary(Binary::Sub, zero_points, x[0]);
            e.clamp(negated, range_of(output))
        }),
        OpKind::Clz => unary(leading_zeros),
        OpKind::Ceil => unary(|e, x| e.unary(Unary::Ceil, x)),
        OpKind::Floor => unary(|e, x| e.unary(Unary::Floor, x)),
        OpKind::Reciprocal => unary(transcendental::reciprocal),
        OpKind::Rsqrt => unary(|e, x| {
            let root = e.unary(Unary::Sqrt, x);
            transcendental::reciprocal(e, root)
        }),
        OpKind::Exp => unary(transcendental::exp),
        OpKind::Erf => unary(transcendental::erf),
        OpKind::Sigmoid => unary(transcendental::sigmoid),
        OpKind::Tanh => unary(transcendental::tanh),
        OpKind::Cast => Rc::new(move |e, x| cast(e, x[0], input, output, op.flag(AttrName::InputUnsigned))),
        _ => return None,
    })
}

/// The values that an integer tensor's elements take. An i64 that was computed, and not read, fits 32 bits.
pub fn range_of(element: ElementType) -> Range {
    match element {
        ElementType::Bool => Range::new(0, 1),
        ElementType::I8 => Range::of(Elem::I8),
        ElementType::I16 => Range::of(Elem::I16),
        _ => Range::ALL,
    }
}

/// The low `bits` bits of `x`, as an unsigned number.
pub fn zero_extend(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    if bits == 32 { x } else { e.with(Binary::And, x, (1 << bits) - 1) }
}

/// The low `bits` bits of `x`, as a signed number.
pub fn truncate(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    let half = 1i64 << (bits - 1);
    if Range::new(-half, half - 1).contains(e.range(x)) {
        return x;
    }
    let top = e.with(Binary::Shl, x, 32 - bits);
    e.with(Binary::Shr, top, 32 - bits)
}

/// The specification leaves a shift by the width or more undefined. Ours wraps, the same on every CPU.
fn shift_amount(e: &mut Exprs, amount: Expr, bits: i32) -> Expr {
    e.with(Binary::And, amount, bits - 1)
}

fn on_bits(e: &mut Exprs, op: Binary, x: Expr, mask: i32) -> Expr {
    let bits = e.bits(x, Elem::I32);
    let changed = e.with(op, bits, mask);
    e.bits(changed, Elem::F32)
}

/// Reads the position of the top bit off the exponent of a float.
fn leading_zeros(e: &mut Exprs, x: Expr) -> Expr {
    // Without the bit after the top one, the conversion cannot round up to the next power of two.
    let next = e.with(Binary::ShrLogical, x, 1);
    let kept = e.with(Binary::Xor, next, -1);
    let sparse = e.binary(Binary::And, x, kept);
    let float = e.unary(Unary::ToFloat, sparse);
    let float = e.bits(float, Elem::I32);
    // A negative number brings its sign bit along, and 0 has the exponent 0: the clamp catches both.
    let (exponent, top) = (e.with(Binary::ShrLogical, float, 23), e.int(127 + 31));
    let zeros = e.binary(Binary::Sub, top, exponent);
    e.clamp(zeros, Range::new(0, 32))
}

fn cast(e: &mut Exprs, x: Expr, from: ElementType, to: ElementType, unsigned: bool) -> Expr {
    let to_bits = to.bits().min(32) as i32;
    match (from.is_float(), to) {
        _ if from == to => x,
        (_, ElementType::Bool) => {
            let (zero, choices) = (e.constant(e.elem(x), 0), [e.int(0), e.int(1)]);
            e.select(Compare::Equal, [x, zero], choices)
        }
        (true, _) => {
            let rounded = e.unary(Unary::Nearest, x);
            let (lowest, limit) = (e.float(i32::MIN as f32), e.float(-(i32::MIN as f32)));
            let above = e.select(Compare::Greater, [rounded, lowest], [rounded, lowest]);
            let choices = [e.int(i32::MAX), e.unary(Unary::ToInt, above)];
            let saturated = e.select(Compare::GreaterEqual, [above, limit], choices);
            e.clamp(saturated, range_of(to))
        }
        (false, ElementType::F32) if unsigned && from == ElementType::I32 => {
            let halves = [e.with(Binary::ShrLogical, x, 16), zero_extend(e, x, 16)];
            let ([high, low], scale) = (halves.map(|half| e.unary(Unary::ToFloat, half)), e.float(65536.0));
            e.multiply_add(high, scale, low)
        }
        (false, _) => {
            let low = e.bits(x, Elem::I32);
            let value = if unsigned { zero_extend(e, low, from.bits().min(32) as i32) } else { low };
            if to.is_float() { e.unary(Unary::ToFloat, value) } else { truncate(e, value, to_bits) }
        }
    }
}
