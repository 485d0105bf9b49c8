//! Constant tensors, whose data is shared with the file that they came from.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use tosajit_base::{Identity, SharedBytes};

use crate::memory::{self, OutOfMemory};
use crate::types::{BLOCK, Dims, ElementType, Type, element_count, float_from_bits, float_to_bits};

/// A tensor's elements, row-major and little-endian, with no promise of alignment.
///
/// The constructors do not check that the data fills the shape: `verify` and `evaluate` do.
#[derive(Clone)]
pub struct Tensor {
    element: ElementType,
    shape: Dims,
    data: SharedBytes,
    /// `data` holds one element, which stands for all.
    splat: bool,
    /// Those of a block-scaled type, whose values are `data`.
    scales: Option<Arc<Tensor>>,
}

impl Tensor {
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: Vec<u8>) -> Self {
        Self::from_shared(element, shape, SharedBytes::new(bytes))
    }

    pub fn from_shared(element: ElementType, shape: &[usize], data: SharedBytes) -> Self {
        Self { element, shape: Dims::from_slice(shape), data, splat: false, scales: None }
    }

    /// Keeps the low bits of each value, so `255` and `-1` are the same `i8`. Any value but 0 is a true `Bool`.
    pub fn from_ints(element: ElementType, shape: &[usize], values: impl IntoIterator<Item = i64>) -> Self {
        let values = values.into_iter();
        if element.is_float() {
            return Self::from_floats(element, shape, values.map(|value| value as f64));
        }
        let narrow = |value| if element == ElementType::Bool { i64::from(value != 0) } else { element.wrap(value) };
        Self::from_bits(element, shape, values.map(narrow))
    }

    /// Rounds each value to the nearest of the type.
    ///
    /// # Panics
    /// If `element` is not a float type.
    pub fn from_floats(element: ElementType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let bits = |value| float_to_bits(element, value).expect("a float type");
        Self::from_bits(element, shape, values.into_iter().map(bits))
    }

    /// Stores the low bytes of each value as they are: the inverse of [`Tensor::int`] for every type.
    pub fn from_bits(element: ElementType, shape: &[usize], values: impl IntoIterator<Item = i64>) -> Self {
        let values = values.into_iter();
        let bytes = match element.bytes() {
            1 => values.map(|value| value as u8).collect(),
            2 => values.flat_map(|value| (value as u16).to_le_bytes()).collect(),
            4 => values.flat_map(|value| (value as u32).to_le_bytes()).collect(),
            _ => values.flat_map(i64::to_le_bytes).collect(),
        };
        Self::from_bytes(element, shape, bytes)
    }

    /// [`Tensor::from_bits`], for as many values as a file chooses.
    pub fn try_from_bits(
        element: ElementType,
        shape: &[usize],
        values: impl ExactSizeIterator<Item = i64>,
    ) -> Result<Self, OutOfMemory> {
        let width = element.bytes();
        let mut bytes = memory::with_capacity(values.len().saturating_mul(width))?;
        values.for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
        Ok(Self::from_bytes(element, shape, bytes))
    }

    /// A tensor of `shape` whose every element is this tensor's first. It must not be block-scaled.
    pub fn splat(&self, shape: &[usize]) -> Self {
        let data = self.data.slice(0..self.element.bytes()).unwrap_or_else(|| self.data.clone());
        Self { splat: true, ..Self::from_shared(self.element, shape, data) }
    }

    /// The same elements, shared, in another shape of as many.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        Self { shape: Dims::from_slice(shape), ..self.clone() }
    }

    /// The elements from `first` on, shared, that fill `shape`. It must not be block-scaled.
    pub(crate) fn part(&self, first: usize, shape: &[usize]) -> Self {
        let (size, end) = (self.element.bytes(), first + element_count(shape));
        let data = if self.splat { Some(self.data.clone()) } else { self.data.slice(first * size..end * size) };
        Self { data: data.expect("the part lies within the tensor"), ..self.reshaped(shape) }
    }

    /// That of the stored bytes.
    pub fn identity(&self) -> Identity {
        self.data.identity()
    }

    /// The stored bytes and `extra` more, if they can be shared without keeping all their file.
    pub fn kept(&self, extra: usize) -> Option<SharedBytes> {
        self.data.kept(extra)
    }

    /// The block-scaled tensor of these values.
    ///
    /// # Panics
    /// If no block-scaled type has such values.
    #[must_use]
    pub fn with_scales(&self, scales: Tensor) -> Self {
        let element = self.element.scaled().expect("a type that blocks are made of");
        Self { element, scales: Some(Arc::new(scales.reshaped(&[scales.len()]))), ..self.clone() }
    }

    /// The values of a block-scaled tensor, without their scales. Any other tensor is its own.
    #[must_use]
    pub fn values(&self) -> Self {
        Self { element: self.element.values(), scales: None, ..self.clone() }
    }

    /// The scales of a block-scaled tensor that has one for each block.
    pub fn scales(&self) -> Option<Self> {
        self.scales.as_ref().map(|scales| scales.reshaped(self.ty().scales().shape()))
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn ty(&self) -> Type {
        Type::new(self.element, &self.shape)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        element_count(&self.shape)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether one stored element stands for all. A dense tensor of equal elements is not a splat.
    pub fn is_splat(&self) -> bool {
        self.splat
    }

    /// The bytes of every element; a splat is expanded.
    pub fn try_bytes(&self) -> Result<Cow<'_, [u8]>, OutOfMemory> {
        let expands = self.splat && self.len() != 1;
        Ok(if expands { Cow::Owned(memory::repeat(&self.data, self.len())?) } else { Cow::Borrowed(&self.data) })
    }

    /// [`Tensor::try_bytes`], for a tensor that is known to be small or no splat.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        if self.splat && self.len() != 1 { Cow::Owned(self.data.repeat(self.len())) } else { Cow::Borrowed(&self.data) }
    }

    /// The bytes that are held: one element for a splat.
    pub fn stored_bytes(&self) -> &[u8] {
        &self.data
    }

    /// The elements that are held, as [`Tensor::int`] gives them.
    pub(crate) fn stored_ints(&self) -> impl Iterator<Item = i64> {
        self.data.chunks_exact(self.element.bytes()).map(sign_extended)
    }

    /// Whether the data fills the shape with values of the type; if not, why.
    pub(crate) fn check_data(&self) -> Result<(), String> {
        let stored = if self.splat { 1 } else { self.len() };
        let (expected, found) = (stored.saturating_mul(self.element.bytes()), self.data.len());
        ensure!(expected == found, format!("a {} needs {expected} bytes of data, found {found}", self.ty()));
        let (expected, found) = (if self.element.is_scaled() { self.len() / BLOCK } else { 0 }, self.scales.as_ref());
        let count = found.map_or(0, |scales| scales.len());
        ensure!(expected == count, format!("a {} needs {expected} scales, found {count}", self.ty()));
        found.map_or(Ok(()), |scales| scales.check_data())?;
        let narrow_float = self.element.is_float() && self.element.bits() < 8;
        let fits = !narrow_float || self.data.iter().fold(0, |bits, byte| bits | byte) >> self.element.bits() == 0;
        ensure!(fits, format!("a value does not fit {}", self.element.values()));
        let unpacked = matches!(self.element, ElementType::I4 | ElementType::I48);
        let fits = !unpacked || self.stored_ints().all(|value| value == self.element.wrap(value));
        ensure!(fits, format!("a value does not fit {}", self.element));
        ensure!(self.element != ElementType::Bool || self.data.iter().all(|&byte| byte <= 1), "an i1 must be 0 or 1");
        Ok(())
    }

    /// Element `index`, sign-extended. For a float type, these are its bits.
    pub fn int(&self, index: usize) -> i64 {
        let width = self.element.bytes();
        let start = if self.splat { 0 } else { index * width };
        sign_extended(&self.data[start..start + width])
    }

    /// Element `index` as a float, times its scale if it has one.
    pub fn float(&self, index: usize) -> f64 {
        let bits = self.int(index);
        let value = float_from_bits(self.element, bits).unwrap_or(bits as f64);
        self.scales.as_ref().map_or(value, |scales| value * scales.float(index / BLOCK))
    }

    /// Every element, as [`Tensor::int`] gives it.
    pub fn ints(&self) -> Vec<i64> {
        if self.splat {
            return vec![self.int(0); self.len()];
        }
        self.stored_ints().collect()
    }

    /// Every element, as [`Tensor::float`] gives it.
    pub fn floats(&self) -> Vec<f64> {
        (0..self.len()).map(|index| self.float(index)).collect()
    }
}

/// Equal types and equal bits, however they are stored.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same_elements = || match (self.splat, other.splat) {
            (true, false) => other.data.chunks(self.element.bytes()).all(|element| element == &*self.data),
            (false, true) => other == self,
            _ => *self.data == *other.data,
        };
        (self.element, &self.shape, &self.scales) == (other.element, &other.shape, &other.scales) && same_elements()
    }
}

impl Eq for Tensor {}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 64;
        let stored = self.data.len() / self.element.bytes();
        write!(f, "{}{} ", self.ty(), if self.splat { " splat" } else { "" })?;
        let mut list = f.debug_list();
        for bits in self.stored_ints().take(SHOWN) {
            match float_from_bits(self.element, bits) {
                Some(value) => list.entry(&value),
                None => list.entry(&bits),
            };
        }
        if stored > SHOWN { list.finish_non_exhaustive() } else { list.finish() }?;
        self.scales.iter().try_for_each(|scales| write!(f, " times {scales:?}"))
    }
}

/// The little-endian integer of one to eight `bytes`.
pub(crate) fn sign_extended(bytes: &[u8]) -> i64 {
    match *bytes {
        [a] => (a as i8).into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
        _ => {
            let unused = 64 - 8 * bytes.len();
            bytes.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte)) << unused >> unused
        }
    }
}
