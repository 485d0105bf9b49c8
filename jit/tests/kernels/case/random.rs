//! The random choices and the random data of a case.

use std::ops::RangeInclusive;

use tosajit_frontend::ElementType::{self, I8};
use tosajit_frontend::{NanMode, Tensor, Type, float_from_bits};

use super::Case;

/// Small numbers, primes, and the neighbours of each lane count.
const SIZES: &[usize] =
    &[1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 31, 32, 33, 48, 63, 64, 65, 67, 127, 128, 129, 257];

/// The types that have nothing to do with blocks.
pub const SCALAR_TYPES: &[ElementType] = tosajit_frontend::TENSOR_TYPES.split_at(13).0;

pub const SPECIAL_FLOATS: &[f32] =
    &[0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, f32::MIN_POSITIVE, 1e-40, -1e-45];

/// Random choices.
impl Case {
    pub fn int(&self, range: RangeInclusive<i64>) -> i64 {
        self.rng.borrow_mut().i64(range)
    }

    pub fn count(&self, range: RangeInclusive<usize>) -> usize {
        self.rng.borrow_mut().usize(range)
    }

    /// From 0 up to 1.
    pub fn fraction(&self) -> f64 {
        self.rng.borrow_mut().f64()
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.count(1..=odds) == 1
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.count(0..=choices.len() - 1)]
    }

    /// The choices in turn, so that as many consecutive seeds cover them all.
    pub fn in_turn<T: Copy>(&self, choices: &[T]) -> T {
        choices[(self.seed % choices.len() as u64) as usize]
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        self.rng.borrow_mut().shuffle(&mut items);
        items
    }

    pub fn size(&self, max: usize) -> usize {
        self.pick(&SIZES[..SIZES.partition_point(|&size| size <= max.max(1))])
    }

    /// A shape of at most `max_len` elements.
    pub fn dims(&self, ranks: RangeInclusive<usize>, max_len: usize) -> Vec<usize> {
        let mut room = max_len;
        let sizes = (0..self.count(ranks)).map(|_| {
            let size = self.size(room);
            room /= size;
            size
        });
        self.shuffled(sizes)
    }

    pub fn nan_mode(&self) -> NanMode {
        self.pick(NanMode::ALL)
    }

    /// Often an end of the range, or near zero.
    pub fn edgy_int(&self, min: i64, max: i64) -> i64 {
        match self.count(0..=15) {
            0 => min,
            1 => max,
            2 => self.int(-2..=2).clamp(min, max),
            _ => self.int(min..=max),
        }
    }

    /// Only i8 may have a zero point that is not 0.
    pub fn zero_point(&self, element: ElementType) -> i64 {
        if element == I8 && !self.one_in(3) {
            self.pick(&[-128, 127, self.int(-128..=127), self.int(-9..=9)])
        } else {
            0
        }
    }
}

/// Random data.
impl Case {
    pub fn ints(&self, element: ElementType, shape: &[usize], min: i64, max: i64) -> Tensor {
        Tensor::from_ints(element, shape, (0..shape.iter().product()).map(|_| self.edgy_int(min, max)))
    }

    /// Anything that the type holds. Wide integers often keep to fewer bits, which leaves room for arithmetic.
    pub fn any(&self, element: ElementType, shape: &[usize]) -> Tensor {
        if element.is_scaled() {
            let (min, max) = element.int_range();
            let values =
                Tensor::from_bits(element.values(), shape, (0..shape.iter().product()).map(|_| self.int(min..=max)));
            let (scales, reach) = (Type::new(element, shape).scales(), self.pick(&[3, 20, 128]));
            let exponents = (0..values.len() / 32).map(|_| 127 + self.edgy_int(1 - reach, reach));
            return values.with_scales(Tensor::from_bits(scales.element(), scales.shape(), exponents));
        }
        if element.is_float() {
            return self.floats(element, shape, self.pick(&[0.0, 0.02, 0.3, 0.9]));
        }
        let (min, max) = element.int_range();
        let unused =
            if element.bits() > 16 && self.one_in(2) { self.int(1..=i64::from(element.bits()) - 4) } else { 0 };
        self.ints(element, shape, min >> unused, max >> unused)
    }

    /// Floats of every kind, of which a share are NaN.
    pub fn floats(&self, element: ElementType, shape: &[usize], nans: f64) -> Tensor {
        let float = |_| match self.count(0..=8) {
            _ if self.fraction() < nans => f64::NAN,
            0 => self.pick(SPECIAL_FLOATS).into(),
            1 => self.int(-9..=9) as f64 / 2.0,
            2 => {
                self.pick(&[-1.0, 1.0]) * 2f64.powi(self.pick(&[7, 11, 15, 16, 23, 24, 31, 32, 47, 53, 63]))
                    + self.int(-2..=2) as f64 / 2.0
            }
            3 => (self.fraction() - 0.5) * 2f64.powi(self.int(-130..=128) as i32),
            4 => float_from_bits(element, self.int(i64::MIN..=i64::MAX)).filter(|value| !value.is_nan()).unwrap_or(1.5),
            _ => (self.fraction() - 0.5) * 2f64.powi(self.int(0..=18) as i32),
        };
        // A type without an infinity overflows to NaN.
        let fit = |value: f64| if element == ElementType::F8E4M3 { value.clamp(-448.0, 448.0) } else { value };
        Tensor::from_floats(element, shape, (0..shape.iter().product()).map(float).map(fit))
    }

    /// Like [`Case::any`], but floats are small whole numbers, whose sums and products are exact in any order.
    pub fn exact(&self, element: ElementType, shape: &[usize]) -> Tensor {
        if element.is_scaled() {
            let halves = (0..shape.iter().product()).map(|_| self.int(-3..=3) as f64 / 2.0);
            let (values, scales) =
                (Tensor::from_floats(element.values(), shape, halves), Type::new(element, shape).scales());
            let powers = (0..values.len() / 32).map(|_| self.pick(&[2.0, 4.0]));
            return values.with_scales(Tensor::from_floats(scales.element(), scales.shape(), powers));
        }
        if element.is_float() { self.ints(element, shape, -8, 8) } else { self.any(element, shape) }
    }
}
