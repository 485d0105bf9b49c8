//! Arithmetic on sizes that may not be known.

use std::fmt;
use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;

use crate::graph::Type;

/// A dimension, or an entry of a shape value. It is wide enough for any formula of two `i64`s, and saturates beyond.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Size(pub Option<i128>);

pub(super) type Shape = SmallVec<[Size; 4]>;

impl Size {
    pub(super) const UNKNOWN: Self = Self(None);
    pub(super) const ONE: Self = Self(Some(1));

    /// Whether `test` holds, or may yet.
    pub(super) fn may(self, test: impl FnOnce(i128) -> bool) -> bool {
        self.0.is_none_or(test)
    }

    pub(super) fn may_be_at_most(self, other: Self) -> bool {
        (other - self).may(|room| room >= 0)
    }

    /// What is known of two sizes that must be equal; none if they differ.
    pub(super) fn unify(self, other: Self) -> Option<Self> {
        (self - other).may(|difference| difference == 0).then_some(Self(self.0.or(other.0)))
    }

    /// None if they do not broadcast.
    pub(super) fn broadcast(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::ONE, size) | (size, Self::ONE) => Some(size),
            _ => self.unify(other),
        }
    }

    /// The quotient by a positive divisor; none if it leaves a remainder.
    pub(super) fn divide(self, divisor: Self) -> Option<Self> {
        match self.0.zip(divisor.0) {
            Some((dividend, divisor)) => (dividend % divisor == 0).then_some(Self(Some(dividend / divisor))),
            None => Some(Self::UNKNOWN),
        }
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Self {
        Self(Some(value.into()))
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $saturating:ident,)*) => {$(
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self(self.0.zip(other.into().0).map(|(a, b)| a.$saturating(b)))
            }
        }
    )*};
}

arithmetic! { Add add saturating_add, Sub sub saturating_sub, Mul mul saturating_mul, }

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(size) => size.fmt(f),
            None => f.write_str("?"),
        }
    }
}

/// None for an unranked type.
pub(super) fn shape_of(ty: &Type) -> Option<Shape> {
    ty.rank().map(|_| ty.shape().iter().map(|&dim| Size((dim != Type::DYNAMIC).then_some(dim as i128))).collect())
}

pub(super) fn unknown(rank: usize) -> Shape {
    Shape::from_elem(Size::UNKNOWN, rank)
}

pub(super) fn count(shape: &[Size]) -> Size {
    shape.iter().fold(Size::ONE, |count, &size| count * size)
}

/// Combines two shapes axis by axis; none if their ranks differ or any axis fails.
pub(super) fn combine(a: &[Size], b: &[Size], axis: fn(Size, Size) -> Option<Size>) -> Option<Shape> {
    (a.len() == b.len()).then(|| a.iter().zip(b).map(|(&a, &b)| axis(a, b)).collect())?
}
