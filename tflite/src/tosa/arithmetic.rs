//! Elementwise operators and reductions. They broadcast across ranks, and widen the types that TOSA does not compute in.

use tosajit_frontend::ElementType::{self, Bool, F32, I8, I16, I32, I64};
use tosajit_frontend::{AttrName, Attributes, OpKind, Tensor, float_from_bits, float_to_bits};

use super::{Combiner, Val};
use crate::error::Result;

/// A tensor, or a number that takes the type of the other operand.
pub trait Operand<'b>: Copy {
    fn beside(self, other: Val<'b>) -> Val<'b>;
}

impl<'b> Operand<'b> for Val<'b> {
    fn beside(self, _: Val<'b>) -> Val<'b> {
        self
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, other: Val<'b>) -> Val<'b> {
        other.b.constant(Tensor::from_ints(other.element(), &[], [self]))
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Val<'b>) -> Val<'b> {
        let bits = float_to_bits(other.element(), self).unwrap_or(self as i64);
        other.b.constant(Tensor::from_bits(other.element(), &[], [other.element().wrap(bits)]))
    }
}

macro_rules! binary {
    ($($name:ident $kind:ident,)*) => {$(
        pub fn $name(self, other: impl Operand<'b>) -> Result<Self> {
            self.binary(OpKind::$kind, other.beside(self))
        }
    )*};
}

macro_rules! unary {
    ($($name:ident $kind:ident,)*) => {$(
        pub fn $name(self) -> Result<Self> {
            self.unary(OpKind::$kind)
        }
    )*};
}

#[allow(clippy::should_implement_trait, reason = "these can fail")]
impl<'b> Val<'b> {
    binary! {
        add Add, sub Sub, mul Mul, intdiv Intdiv, pow Pow, max Maximum, min Minimum,
        and BitwiseAnd, or BitwiseOr, xor BitwiseXor,
        shl LogicalLeftShift, shr ArithmeticRightShift, shr_logical LogicalRightShift,
        eq Equal, gt Greater, ge GreaterEqual,
    }

    unary! {
        abs Abs, floor Floor, ceil Ceil, clz Clz, not LogicalNot,
        exp Exp, log Log, reciprocal Reciprocal, rsqrt Rsqrt, erf Erf, sigmoid Sigmoid, tanh Tanh,
    }

    pub fn lt(self, other: impl Operand<'b>) -> Result<Self> {
        other.beside(self).gt(self)
    }

    pub fn le(self, other: impl Operand<'b>) -> Result<Self> {
        other.beside(self).ge(self)
    }

    /// `minuend - self`.
    pub fn sub_from(self, minuend: impl Operand<'b>) -> Result<Self> {
        minuend.beside(self).sub(self)
    }

    /// Of floats.
    pub fn div(self, divisor: impl Operand<'b>) -> Result<Self> {
        self.mul(divisor.beside(self).reciprocal()?)
    }

    pub fn sqrt(self) -> Result<Self> {
        self.rsqrt()?.reciprocal()
    }

    pub fn neg(self) -> Result<Self> {
        if !self.is_float() {
            return self.sub_from(0);
        }
        let zero = self.b.single(self.element(), 0);
        self.b.op(OpKind::Negate, &[self, zero, zero], Attributes::new(), self.element())
    }

    pub fn unary(self, kind: OpKind) -> Result<Self> {
        let wide = self.widened()?;
        self.b.op(kind, &[wide], Attributes::new(), wide.element())?.cast(self.element())
    }

    pub fn binary(self, kind: OpKind, other: Self) -> Result<Self> {
        use OpKind::*;
        let element = self.element();
        ensure!(other.element() == element, "its operands are of {element} and {}", other.element());
        let kind = match (kind, element) {
            (Equal, Bool) => return self.xor(other)?.not(),
            (BitwiseAnd | Minimum | Mul, Bool) => LogicalAnd,
            (BitwiseOr | Maximum | Add, Bool) => LogicalOr,
            (BitwiseXor, Bool) => LogicalXor,
            _ => kind,
        };
        let is_narrow = matches!(element, I8 | I16);
        if is_narrow && matches!(kind, Add | Sub | Mul | Intdiv | Maximum | Minimum | Equal | Greater | GreaterEqual) {
            let wide = self.widened()?.binary(kind, other.widened()?)?;
            return if wide.element() == Bool { Ok(wide) } else { wide.cast(element) };
        }
        let [a, b] = aligned([self, other])?;
        match kind {
            Mul => self.b.op(kind, &[a, b, self.b.single(I8, 0)], Attributes::new(), element),
            Equal | Greater | GreaterEqual => self.b.op(kind, &[a, b], Attributes::new(), Bool),
            ArithmeticRightShift => self.b.op(kind, &[a, b], Attributes::new().with(AttrName::Round, false), element),
            _ => self.b.op(kind, &[a, b], Attributes::new(), element),
        }
    }

    /// The product of two i32, divided by `2^shift`. Ties go up.
    pub fn mul_shifted(self, other: impl Operand<'b>, shift: i64) -> Result<Self> {
        let [a, b] = aligned([self, other.beside(self)])?;
        self.b.op(OpKind::Mul, &[a, b, self.b.single(I8, shift)], Attributes::new(), I32)
    }

    /// Ties go up.
    pub fn shr_rounding(self, amount: impl Operand<'b>) -> Result<Self> {
        let (operands, round) = (aligned([self, amount.beside(self)])?, Attributes::new().with(AttrName::Round, true));
        self.b.op(OpKind::ArithmeticRightShift, &operands, round, self.element())
    }

    /// `other` where the condition holds, and `self` elsewhere.
    pub fn unless(self, condition: Self, other: impl Operand<'b>) -> Result<Self> {
        condition.select(other.beside(self), self)
    }

    pub fn select(self, yes: Self, no: impl Operand<'b>) -> Result<Self> {
        self.b.op(OpKind::Select, &aligned([self, yes, no.beside(yes)])?, Attributes::new(), yes.element())
    }

    pub fn clamp(self, least: i64, greatest: i64) -> Result<Self> {
        let (element, range) = (self.element(), self.element().int_range());
        let (least, greatest) = (least.clamp(range.0, range.1), greatest.clamp(range.0, range.1));
        if matches!(element, I8 | I16) && (least, greatest) != range {
            let bounds = Attributes::new().with(AttrName::MinVal, least).with(AttrName::MaxVal, greatest);
            return self.b.op(OpKind::Clamp, &[self], bounds, element);
        }
        let raised = if least > range.0 { self.max(least)? } else { self };
        if greatest < range.1 { raised.min(greatest) } else { Ok(raised) }
    }

    pub fn clamp_floats(self, least: f64, greatest: f64) -> Result<Self> {
        let element = self.element();
        let held = |bound| float_to_bits(element, bound).and_then(|bits| float_from_bits(element, bits));
        let (least, greatest) = held(least).zip(held(greatest)).ok_or_else(|| invalid!("{element} is no float"))?;
        let bounds = Attributes::new().with(AttrName::MinVal, least).with(AttrName::MaxVal, greatest);
        self.b.op(OpKind::Clamp, &[self], bounds, element)
    }

    /// A float rounds to the nearest integer and saturates, and an integer wraps. TOSA casts i64 only to and from i32.
    pub fn cast(self, element: ElementType) -> Result<Self> {
        match (self.element(), element) {
            (from, to) if from == to => Ok(self),
            _ if self.is_empty() => self.b.splat(element, &self.shape(), 0),
            (I8 | I16, I64) | (I64, I8 | I16) => self.cast(I32)?.cast(element),
            (Bool, to) if to.is_float() => self.cast(I8)?.cast(element),
            (from, Bool) if from.is_float() => self.cast(F32)?.eq(0)?.not(),
            _ => self.b.op(OpKind::Cast, &[self], Attributes::new(), element),
        }
    }

    /// An integer, held to the range of a narrower type.
    pub fn saturate(self, element: ElementType) -> Result<Self> {
        self.clamp(element.int_range().0, element.int_range().1)?.cast(element)
    }

    fn widened(self) -> Result<Self> {
        if matches!(self.element(), I8 | I16) { self.cast(I32) } else { Ok(self) }
    }

    /// The axis stays, with one element.
    pub fn reduce(self, combiner: Combiner, axis: usize) -> Result<Self> {
        let kind = match (combiner, self.element()) {
            (Combiner::Max | Combiner::Sum, Bool) => OpKind::ReduceAny,
            (Combiner::Min | Combiner::Product, Bool) => OpKind::ReduceAll,
            (Combiner::Max, _) => OpKind::ReduceMax,
            (Combiner::Min, _) => OpKind::ReduceMin,
            (Combiner::Sum, I8 | I16) => return self.widened()?.reduce(combiner, axis)?.cast(self.element()),
            (Combiner::Sum, _) => OpKind::ReduceSum,
            (Combiner::Product, _) if self.is_float() => OpKind::ReduceProduct,
            (Combiner::Product, _) => return self.product_by_halves(axis),
        };
        self.b.op(kind, &[self], Attributes::new().with(AttrName::Axis, axis as i64), self.element())
    }

    pub fn reduce_last(self, combiner: Combiner) -> Result<Self> {
        self.reduce(combiner, self.axis(-1)?)
    }

    /// TOSA has no product of integers along an axis.
    fn product_by_halves(mut self, axis: usize) -> Result<Self> {
        while let size @ 2.. = self.shape()[axis] {
            let (even, half) = (self.pad_axis(axis, [0, size % 2], 1)?, size.div_ceil(2));
            self = even.part(axis, 0, half)?.mul(even.part(axis, half, half)?)?;
        }
        Ok(self)
    }

    /// The position of the first greatest element, as an i32. The axis goes.
    pub fn argmax(self, axis: usize) -> Result<Self> {
        let ordered = match self.element() {
            Bool => self.cast(I8)?,
            I32 | I64 => self.eq(self.reduce(Combiner::Max, axis)?)?.cast(I8)?,
            _ => self,
        };
        self.b.op(OpKind::Argmax, &[ordered], Attributes::new().with(AttrName::Axis, axis as i64), I32)
    }
}

/// With one rank, by axes of one element in front.
fn aligned<const COUNT: usize>(mut operands: [Val; COUNT]) -> Result<[Val; COUNT]> {
    let rank = operands.iter().map(|operand| operand.rank()).max().unwrap_or(0);
    for operand in &mut operands {
        *operand = operand.with_rank(rank)?;
    }
    Ok(operands)
}
