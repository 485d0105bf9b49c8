//! The caller's memory, lent to a run.

use std::{fmt, slice};

use tosajit_runtime::Side;

use crate::{ElementType, Error, TensorInfo};

mod sealed {
    /// Implemented only for types that have no padding, and for which any bytes are a value.
    pub trait Plain: Copy {
        const TYPE: crate::ElementType;
    }
}

/// A Rust type that holds a tensor's elements.
///
/// | Rust | Tensors |
/// |---|---|
/// | `i8`, `u8` | `I8`, `Bool` |
/// | `i16`, `u16` | `I16` |
/// | `i32`, `u32` | `I32` |
/// | `i64`, `u64` | `I64` |
/// | `f32` | `F32` |
///
/// A tensor of any type can also be passed as bytes.
pub trait Element: sealed::Plain {}

macro_rules! elements {
    ($($variant:ident: $($rust:ty),+;)*) => {$($(
        impl sealed::Plain for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }
        impl Element for $rust {}
    )+)*};
}

elements! {
    I8: i8, u8;
    I16: i16, u16;
    I32: i32, u32;
    I64: i64, u64;
    F32: f32;
}

/// The data of one input. It is read in place, and needs no alignment or padding.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    /// None for raw bytes.
    element: Option<ElementType>,
}

impl<'a> Input<'a> {
    /// Elements in row-major order. The run checks their type and number.
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        // SAFETY: an `Element` has no padding.
        let bytes = unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        Self { bytes, element: Some(T::TYPE) }
    }

    /// The bytes of a tensor of any type. The run checks their number.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes, element: None }
    }

    #[inline]
    pub(crate) fn check(&self, index: usize, info: &TensorInfo) -> Result<(), Error> {
        Contents { bytes: self.bytes.len(), element: self.element }.check(Side::Input, index, info)?;
        if info.element_type() == ElementType::Bool { self.check_booleans(index, info) } else { Ok(()) }
    }

    /// Kernels rely on a boolean being 0 or 1.
    fn check_booleans(&self, index: usize, info: &TensorInfo) -> Result<(), Error> {
        // Without an early exit, this is a vector loop.
        if self.bytes.iter().fold(0, |bits, byte| bits | byte) <= 1 {
            return Ok(());
        }
        let position = self.bytes.iter().take_while(|&&byte| byte <= 1).count();
        let value = self.bytes[position];
        Err(Error::Buffer { message: format!("input {index} is {info}, but has {value} at position {position}") })
    }
}

/// The memory for one output. It is written in place, and needs no alignment or padding.
pub struct Output<'a> {
    pub(crate) bytes: &'a mut [u8],
    /// None for raw bytes.
    element: Option<ElementType>,
}

impl<'a> Output<'a> {
    /// Room for elements in row-major order. The run checks their type and number.
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        // SAFETY: an `Element` has no padding, and any bytes are a value of it.
        let bytes = unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) };
        Self { bytes, element: Some(T::TYPE) }
    }

    /// Room for the bytes of a tensor of any type. The run checks their number.
    pub fn from_bytes(bytes: &'a mut [u8]) -> Self {
        Self { bytes, element: None }
    }

    #[inline]
    pub(crate) fn check(&self, index: usize, info: &TensorInfo) -> Result<(), Error> {
        Contents { bytes: self.bytes.len(), element: self.element }.check(Side::Output, index, info)
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Input({})", Contents { bytes: self.bytes.len(), element: self.element })
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Output({})", Contents { bytes: self.bytes.len(), element: self.element })
    }
}

/// How much of what a buffer holds.
struct Contents {
    bytes: usize,
    element: Option<ElementType>,
}

impl Contents {
    #[inline]
    fn check(self, side: Side, index: usize, info: &TensorInfo) -> Result<(), Error> {
        let same_type = self.element.is_none_or(|element| element == info.element_type().storage());
        if same_type && self.bytes == info.byte_len() { Ok(()) } else { Err(self.mismatch(side, index, info)) }
    }

    #[cold]
    fn mismatch(self, side: Side, index: usize, info: &TensorInfo) -> Error {
        let needed = Self { bytes: info.byte_len(), element: self.element.and(Some(info.element_type().storage())) };
        Error::Buffer { message: format!("{side} {index} is {info}, which takes {needed}, but its buffer has {self}") }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            Some(element) => write!(f, "{} x {element}", self.bytes / element.to_frontend().bytes()),
            None => write!(f, "{} bytes", self.bytes),
        }
    }
}
