//! The elementwise operators, each as one expression. Map kernels and the epilogues of all other kernels share them.

pub mod binades;
pub mod blocks;
mod cast;
mod fixed_point;
mod precision;
mod small_float;
mod transcendental;

use std::rc::Rc;

use tosajit_frontend::{AttrName, ElementType, NanMode, Op, OpKind};

use crate::expr::{Expr, Exprs, Range, Reducer};
use crate::ir::{Binary, Compare, Elem, Unary};
pub use fixed_point::Scale;
pub use small_float::SmallFloat;

/// Builds a result from the values of its operands.
pub type Formula<'a> = Rc<dyn Fn(&mut Exprs, &[Expr]) -> Expr + 'a>;

/// The formula of `op`, whose data operands have the type `input`, if it is elementwise and needs nothing but its
/// operands' values. It takes and gives small floats as f32.
pub fn of<'a>(op: &'a Op, input: ElementType, output: ElementType) -> Option<Formula<'a>> {
    let float = input.is_float();
    let bits = input.bits() as i32;
    let binary = |op: Binary| -> Formula<'a> { Rc::new(move |e, x| e.binary(op, x[0], x[1])) };
    let combine = |reducer: Reducer| -> Formula<'a> { Rc::new(move |e, x| e.combine(reducer, x[0], x[1])) };
    let compare = |compare: Compare| -> Formula<'a> { Rc::new(move |e, x| e.test(compare, [x[0], x[1]])) };
    let unary = |apply: fn(&mut Exprs, Expr) -> Expr| -> Formula<'a> { Rc::new(move |e, x| apply(e, x[0])) };
    Some(match op.kind {
        OpKind::Add => binary(Binary::Add),
        OpKind::Sub => binary(Binary::Sub),
        OpKind::Mul if float || bits > 32 => binary(Binary::Mul),
        OpKind::Mul => Rc::new(|e, x| fixed_point::multiply(e, x[0], x[1], x[2])),
        OpKind::Intdiv => Rc::new(|e, x| quotient(e, x[0], x[1])),
        OpKind::Pow => Rc::new(|e, x| transcendental::power(e, x[0], x[1])),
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
            let [min, max] = [AttrName::MinVal, AttrName::MaxVal].map(|bound| e.float_like(x[0], op.float(bound)));
            let above = match op.nan_mode() {
                NanMode::Propagate => e.binary(Binary::Max, min, x[0]),
                NanMode::Ignore => e.select(Compare::GreaterEqual, [x[0], min], [x[0], min]),
            };
            if op.float(AttrName::MaxVal) == f64::INFINITY { above } else { e.binary(Binary::Min, max, above) }
        }),
        OpKind::Clamp => Rc::new(|e, x| e.clamp(x[0], Range::new(op.int(AttrName::MinVal), op.int(AttrName::MaxVal)))),
        OpKind::Abs if float => unary(absolute),
        OpKind::Abs => unary(|e, x| {
            let zero = e.int_like(x, 0);
            let negated = e.binary(Binary::Sub, zero, x);
            e.binary(Binary::Max, x, negated)
        }),
        OpKind::Negate if float => unary(negated),
        OpKind::Negate => Rc::new(move |e, x| {
            let zero_points = e.binary(Binary::Add, x[1], x[2]);
            let negated = e.binary(Binary::Sub, zero_points, x[0]);
            if bits > 32 { negated } else { e.clamp(negated, range_of(output)) }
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
        OpKind::Log => unary(transcendental::log),
        OpKind::Sin => unary(transcendental::sin),
        OpKind::Cos => unary(transcendental::cos),
        OpKind::Erf => unary(transcendental::erf),
        OpKind::Sigmoid => unary(transcendental::sigmoid),
        OpKind::Tanh => unary(transcendental::tanh),
        OpKind::Cast => Rc::new(move |e, x| cast::cast(e, x[0], input, output, op.flag(AttrName::InputUnsigned))),
        _ => return None,
    })
}

/// The values that a tensor's elements take, or those of a small float's bits.
pub fn range_of(element: ElementType) -> Range {
    let (min, max) = element.int_range();
    if element.bytes() < 4 { Range::new(min, max) } else { Range::ALL }
}

/// The low `bits` bits of `x`, as an unsigned number.
pub fn zero_extend(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    if bits == width(e, x) { x } else { e.with(Binary::And, x, (1i64 << bits) - 1) }
}

/// The low `bits` bits of `x`, as a signed number.
pub fn truncate(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    let unused = width(e, x) - bits;
    if unused == 0 || e.elem(x) == Elem::I32 && Range::new(-1 << (bits - 1), (1 << (bits - 1)) - 1).contains(e.range(x))
    {
        return x;
    }
    let top = e.with(Binary::Shl, x, unused);
    e.with(Binary::Shr, top, unused)
}

/// The specification leaves a shift by the width or more undefined. Ours wraps, the same on every CPU.
fn shift_amount(e: &mut Exprs, amount: Expr, bits: i32) -> Expr {
    e.with(Binary::And, amount, bits - 1)
}

fn width(e: &Exprs, x: Expr) -> i32 {
    8 * e.elem(x).bytes() as i32
}

fn sign_bit(e: &Exprs, x: Expr) -> i64 {
    -1 << (width(e, x) - 1)
}

fn on_bits(e: &mut Exprs, op: Binary, x: Expr, mask: i64) -> Expr {
    let bits = e.bits(x, e.elem(x).as_integer());
    let changed = e.with(op, bits, mask);
    e.bits(changed, e.elem(x))
}

fn absolute(e: &mut Exprs, x: Expr) -> Expr {
    on_bits(e, Binary::And, x, !sign_bit(e, x))
}

fn negated(e: &mut Exprs, x: Expr) -> Expr {
    on_bits(e, Binary::Xor, x, sign_bit(e, x))
}

/// Rounds towards zero, and gives 0 for a divisor of 0. Two i32 are too short for an f64 to round up to the next integer.
fn quotient(e: &mut Exprs, a: Expr, b: Expr) -> Expr {
    if e.elem(a) == Elem::I64 {
        return e.binary(Binary::Div, a, b);
    }
    let [dividend, divisor] = [a, b].map(|x| {
        let wide = e.resized(x, Elem::I64);
        cast::small_to_float(e, wide)
    });
    let ratio = e.binary(Binary::Div, dividend, divisor);
    let whole = e.unary(Unary::Truncate, ratio);
    let whole = cast::small_to_integer(e, whole);
    let (zero, whole) = (e.int(0), e.resized(whole, Elem::I32));
    e.select(Compare::Equal, [b, zero], [zero, whole])
}

/// Reads the position of the top bit off the exponent of a float.
fn leading_zeros(e: &mut Exprs, x: Expr) -> Expr {
    if e.elem(x) == Elem::I64 {
        let high = e.with(Binary::ShrLogical, x, 32);
        let [high, low] = [high, x].map(|half| {
            let half = e.resized(half, Elem::I32);
            leading_zeros(e, half)
        });
        let (all, both) = (e.int(32), e.with(Binary::Add, low, 32));
        let zeros = e.select(Compare::Equal, [high, all], [both, high]);
        return e.resized(zeros, Elem::I64);
    }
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
