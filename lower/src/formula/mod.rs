//! What a map computes, as data, and the expression that each such formula stands for. Map kernels and the epilogues of
//! all other kernels share them.

mod binades;
mod bits;
pub mod blocks;
mod cast;
mod fixed_point;
mod integer;
mod interpolate;
mod precision;
mod rescale;
mod small_float;
mod transcendental;

use std::fmt;

use tosajit_frontend::{ElementType, NanMode, ScaleRule};

use crate::expr::{Expr, Exprs, Range, Reducer};
use crate::ir::{Binary, Compare, Elem, Unary};
use crate::text::snake_case;
pub use binades::MAX_FRACTIONS;
pub use bits::range_of;
pub use interpolate::Table;
pub use rescale::Rescale;
pub use small_float::SmallFloat;
pub use transcendental::Function;

/// One element of a result, from the same element of each operand `x0`, `x1` and so on. Small floats are read and
/// written as f32, between a `Decode` and an `Encode`.
#[derive(Clone, Debug)]
pub enum Formula {
    Copy,
    Unary(Unary),
    Binary(Binary),
    /// With an integer constant on the right.
    With(Binary, i64),
    /// A minimum or a maximum.
    Combine(Reducer),
    /// 1 where it holds, and otherwise 0.
    Compare(Compare),
    /// `x1` where `x0` is not 0, and otherwise `x2`.
    Select,
    Abs,
    NegateFloat,
    /// `x1 + x2 - x0`, for the zero points `x1` and `x2`, saturated to the type.
    Negate(ElementType),
    Clamp(Range),
    ClampFloat(f64, f64, NanMode),
    Function(Function),
    Power,
    /// `x0 * x1`, shifted right by `x2` with rounding.
    FixedProduct,
    Quotient,
    /// Of an integer of so many bits.
    Shift(Binary, i32),
    LeadingZeros,
    Rescale(Rescale),
    Cast {
        from: ElementType,
        to: ElementType,
        unsigned: bool,
    },
    /// The same number in the other of 32 and 64 bits.
    Resize(Elem),
    Decode(ElementType),
    Encode(ElementType),

    /// The entry of a table for the bytes from -128 on.
    Lookup(Table),
    /// These three are TABLE of i16: where `x0` lies, its value in a constant table, and that between `x1` and `x2`.
    Segment,
    InSegments(Table),
    BetweenEntries,
    /// Between the pixels `x0` and `x1`, by the share `x2`.
    BlendFloats,
    BlendIntegers {
        unit: i64,
        elem: Elem,
    },

    /// `x0 + x1` in the type of `x1`, and then as this one.
    Accumulate(Elem),
    /// `x0 * x1` in this type.
    WideProduct(Elem),
    /// `(x0 << shift) + x1` in i64.
    JoinParts(i64),
    /// `x0 - x1 * factor`.
    SubtractMultiple(i64),
    /// An average of integers, from their sum.
    Mean {
        excess: i32,
        range: Range,
    },
    /// `x0 + x1 * x2 + x3 * x4`.
    Butterfly,
    /// A float is `fraction * 2^exponent`, and `TimesPowerOfTwo` joins the two again.
    Fraction,
    Exponent(Elem),
    TimesPowerOfTwo,

    /// `x0` above the rank `x1`, which has so many bits.
    RankedValue(i32),
    /// The rank `x2` where `x0` is the extreme `x1`, and otherwise 0.
    RankOfExtreme,
    /// The position whose rank is in the bits of `mask`. Ranks count back from `last`, if there is one.
    Position {
        mask: i32,
        last: Option<i32>,
        elem: Elem,
    },

    /// The f32 of a block's scale, and of the value `x0` times such an f32.
    DecodeScale,
    DecodeScaled(ElementType),
    /// The steps of a cast to blocks: an element's magnitude, the scale for the greatest, one over that, and the value.
    Magnitude,
    ChooseScale(ElementType, ScaleRule),
    InvertScale,
    EncodeScaled(ElementType),
    /// The high half of the byte `x0` where `x1` is not 0, and otherwise the low one.
    Nibble,
}

impl Formula {
    /// How many operands it takes.
    pub fn arity(&self) -> usize {
        use Formula::*;
        match self {
            Copy | Unary(_) | With(..) | Abs | NegateFloat | Clamp(_) | ClampFloat(..) | Function(_) | LeadingZeros => {
                1
            }
            Cast { .. } | Resize(_) | Decode(_) | Encode(_) | Lookup(_) | Segment | InSegments(_) | Fraction => 1,
            Exponent(_) | Position { .. } | DecodeScale | Magnitude | ChooseScale(..) | InvertScale => 1,
            Binary(_) | Combine(_) | Compare(_) | Power | Quotient | Shift(..) | Accumulate(_) | WideProduct(_) => 2,
            JoinParts(_) | SubtractMultiple(_) | TimesPowerOfTwo | RankedValue(_) | DecodeScaled(_) => 2,
            EncodeScaled(_) | Nibble => 2,
            Select | Negate(_) | FixedProduct | BetweenEntries | BlendFloats | BlendIntegers { .. } | RankOfExtreme => {
                3
            }
            Mean { .. } => 4,
            Rescale(_) | Butterfly => 5,
        }
    }

    /// Whether it takes far longer than a store and a load.
    pub fn is_costly(&self) -> bool {
        matches!(self, Formula::Power)
            || matches!(self, Formula::Function(function) if *function != Function::Reciprocal)
    }

    /// Its value for the operands `x`.
    pub fn build(&self, e: &mut Exprs, x: &[Expr]) -> Expr {
        let small = |element| SmallFloat::of(element).expect("only small floats are decoded and encoded");
        match *self {
            Formula::Copy => x[0],
            Formula::Unary(op) => e.unary(op, x[0]),
            Formula::Binary(op) => e.binary(op, x[0], x[1]),
            Formula::With(op, constant) => e.with(op, x[0], constant),
            Formula::Combine(reducer) => e.combine(reducer, x[0], x[1]),
            Formula::Compare(compare) => e.test(compare, [x[0], x[1]]),
            Formula::Select => {
                let zero = e.int(0);
                e.select(Compare::Equal, [x[0], zero], [x[2], x[1]])
            }
            Formula::Abs if e.elem(x[0]).is_float() => bits::absolute(e, x[0]),
            Formula::Abs => integer::absolute(e, x[0]),
            Formula::NegateFloat => bits::negated(e, x[0]),
            Formula::Negate(element) => integer::negated(e, element, x),
            Formula::Clamp(range) => e.clamp(x[0], range),
            Formula::ClampFloat(min, max, nan_mode) => clamp_float(e, [min, max], nan_mode, x[0]),
            Formula::Function(function) => function.of(e, x[0]),
            Formula::Power => transcendental::power(e, x[0], x[1]),
            Formula::FixedProduct => fixed_point::multiply(e, x[0], x[1], x[2]),
            Formula::Quotient => integer::quotient(e, x[0], x[1]),
            Formula::Shift(op, bits) => integer::shift(e, op, bits, x[0], x[1]),
            Formula::LeadingZeros => integer::leading_zeros(e, x[0]),
            Formula::Rescale(rescale) => rescale.build(e, x),
            Formula::Cast { from, to, unsigned } => cast::cast(e, x[0], from, to, unsigned),
            Formula::Resize(elem) => e.resized(x[0], elem),
            Formula::Decode(ElementType::F16) => e.decoded(Elem::F16, x[0]),
            Formula::Decode(ElementType::BF16) => e.decoded(Elem::BF16, x[0]),
            Formula::Decode(element) => small(element).decode(e, x[0]),
            Formula::Encode(ElementType::F16) => e.encoded(Elem::F16, x[0]),
            Formula::Encode(ElementType::BF16) => e.encoded(Elem::BF16, x[0]),
            Formula::Encode(element) => small(element).encode(e, x[0]),
            Formula::Lookup(ref table) => {
                let index = e.with(Binary::Add, x[0], 128);
                e.lookup(table.0.clone(), index)
            }
            Formula::Segment => interpolate::segment(e, x[0]),
            Formula::InSegments(ref segments) => interpolate::in_segments(e, segments, x[0]),
            Formula::BetweenEntries => interpolate::between_entries(e, x[0], x[1], x[2]),
            Formula::BlendFloats => interpolate::blend_floats(e, x),
            Formula::BlendIntegers { unit, elem } => interpolate::blend_integers(e, unit, elem, x),
            Formula::Accumulate(elem) => {
                let first = e.resized(x[0], e.elem(x[1]));
                let sum = e.binary(Binary::Add, first, x[1]);
                e.resized(sum, elem)
            }
            Formula::WideProduct(elem) => {
                let [a, b] = [x[0], x[1]].map(|factor| e.resized(factor, elem));
                e.binary(Binary::Mul, a, b)
            }
            Formula::JoinParts(shift) => {
                let [high, low] = [x[0], x[1]].map(|part| e.resized(part, Elem::I64));
                let high = e.with(Binary::Shl, high, shift);
                e.binary(Binary::Add, high, low)
            }
            Formula::SubtractMultiple(factor) => {
                let multiple = e.with(Binary::Mul, x[1], factor);
                e.binary(Binary::Sub, x[0], multiple)
            }
            Formula::Mean { excess, range } => rescale::mean(e, excess, range, x),
            Formula::Butterfly => {
                let product = e.binary(Binary::Mul, x[3], x[4]);
                let rotated = e.multiply_add(x[1], x[2], product);
                e.binary(Binary::Add, x[0], rotated)
            }
            Formula::Fraction => binades::split(e, x[0])[0],
            Formula::Exponent(elem) => {
                let exponent = binades::split(e, x[0])[1];
                e.resized(exponent, elem)
            }
            Formula::TimesPowerOfTwo => binades::join(e, x[0], x[1]),
            Formula::RankedValue(rank_bits) => {
                let value = e.with(Binary::Shl, x[0], rank_bits);
                e.binary(Binary::Or, value, x[1])
            }
            Formula::RankOfExtreme => rank_of_extreme(e, x[0], x[1], x[2]),
            Formula::Position { mask, last, elem } => {
                let (last, rank) = (last.map(|last| e.int(last)), e.with(Binary::And, x[0], mask));
                let position = last.map_or(rank, |last| e.binary(Binary::Sub, last, rank));
                e.resized(position, elem)
            }
            Formula::DecodeScale => blocks::decode_scale(e, x[0]),
            Formula::DecodeScaled(element) => {
                let value = blocks::decode_value(e, element, x[0]);
                e.binary(Binary::Mul, value, x[1])
            }
            Formula::Magnitude => blocks::magnitude(e, x[0]),
            Formula::ChooseScale(element, rule) => blocks::choose_scale(e, element, rule, x[0]),
            Formula::InvertScale => blocks::invert_scale(e, x[0]),
            Formula::EncodeScaled(element) => blocks::encode_value(e, element, x[0], x[1]),
            Formula::Nibble => blocks::nibble(e, x[0], x[1]),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Unary(op) => f.write_str(&snake_case(op)),
            Formula::Binary(op) => f.write_str(&snake_case(op)),
            Formula::With(op, constant) => write!(f, "{}({constant})", snake_case(op)),
            Formula::Combine(reducer) => f.write_str(&snake_case(reducer)),
            Formula::Compare(compare) => f.write_str(&snake_case(compare)),
            Formula::Function(function) => f.write_str(&snake_case(function)),
            Formula::Clamp(range) => write!(f, "clamp({}, {})", range.min, range.max),
            Formula::Rescale(rescale) => rescale.fmt(f),
            Formula::Cast { from, to, unsigned } => {
                write!(f, "cast({}{from} to {to})", if *unsigned { "u" } else { "" })
            }
            other => f.write_str(&snake_case(other)),
        }
    }
}

fn clamp_float(e: &mut Exprs, bounds: [f64; 2], nan_mode: NanMode, x: Expr) -> Expr {
    let [min, max] = bounds.map(|bound| e.float_like(x, bound));
    let above = match nan_mode {
        NanMode::Propagate => e.binary(Binary::Max, min, x),
        NanMode::Ignore => e.select(Compare::GreaterEqual, [x, min], [x, min]),
    };
    if bounds[1] == f64::INFINITY { above } else { e.binary(Binary::Min, max, above) }
}

/// The extreme is a NaN if the NaNs win, or if there is nothing else. Then the NaNs keep their ranks.
fn rank_of_extreme(e: &mut Exprs, x: Expr, extreme: Expr, rank: Expr) -> Expr {
    let none = e.int(0);
    let nan_rank = e.select(Compare::Equal, [extreme; 2], [none, rank]);
    let unequal = if e.elem(x).is_float() { e.select(Compare::Equal, [x; 2], [none, nan_rank]) } else { none };
    e.select(Compare::Equal, [x, extreme], [rank, unequal])
}
