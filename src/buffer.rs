//! The caller's memory, lent to a run.

use std::{fmt, slice};

use crate::{ElementType, Error, TensorInfo};

mod sealed {
    pub struct RustType {
        pub name: &'static str,
        pub bytes: usize,
        pub unsigned: bool,
        pub holds: &'static [crate::ElementType],
    }

    /// Implemented only for types that have no padding, and for which any bytes are a value.
    pub trait Plain: Copy {
        const TYPE: &'static RustType;
    }
}

use sealed::RustType;

/// Whether data of this type are the real numbers of a quantized tensor.
#[inline]
fn stands_for(rust: Option<&RustType>, info: &TensorInfo) -> bool {
    info.is_quantized() && rust.is_some_and(|rust| rust.holds == [ElementType::F32])
}

/// A Rust type that holds a tensor's elements.
///
/// | Rust | Tensors |
/// |---|---|
/// | `i8` | `I8`, `I4`, `Bool`, `MxInt8` |
/// | `u8` | `I8`, `Bool`, `MxInt8`, and the bits of the floats of 8 bits or fewer |
/// | `i16` | `I16` |
/// | `u16` | `I16`, and the bits of `F16` and `BF16` |
/// | `i32`, `u32` | `I32` |
/// | `i64` | `I64`, `I48` |
/// | `u64` | `I64` |
/// | `f32` | `F32`, and any [quantized](TensorInfo::quantization) one, which the run converts |
/// | `f64` | `F64` |
///
/// Unsigned data for an input that [is read as signed](TensorInfo::is_read_as_signed) must be within the signed range,
/// which a run checks. A tensor of any type can also be passed as bytes, which are taken as they are.
pub trait Element: sealed::Plain {}

macro_rules! elements {
    ($($rust:ty: $($variant:ident),+;)*) => {$(
        impl sealed::Plain for $rust {
            const TYPE: &'static RustType = &RustType {
                name: stringify!($rust),
                bytes: size_of::<$rust>(),
                unsigned: <$rust>::MIN == 0 as $rust,
                holds: &[$(ElementType::$variant),+],
            };
        }
        impl Element for $rust {}
    )*};
}

elements! {
    i8: I8, I4, Bool, MxInt8;
    u8: I8, Bool, F8E4M3, F8E5M2, F8E8M0, F6E2M3, F6E3M2, F4E2M1, MxInt8;
    i16: I16;
    u16: I16, F16, BF16;
    i32: I32;
    u32: I32;
    i64: I64, I48;
    u64: I64;
    f32: F32;
    f64: F64;
}

/// The data of one input. It is read in place, and needs no alignment or padding.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    /// None for raw bytes.
    rust: Option<&'static RustType>,
    shape: Option<&'a [usize]>,
}

impl<'a> Input<'a> {
    /// Elements in row-major order. The run checks their type and number.
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        // SAFETY: an `Element` has no padding.
        let bytes = unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        Self { bytes, rust: Some(T::TYPE), shape: None }
    }

    /// The bytes of a tensor of any type. The run checks their number.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes, rust: None, shape: None }
    }

    /// Says what shape the data has, which the run then checks.
    ///
    /// That is needed if the input's rank is unknown, or if it has several dynamic dimensions. A single one follows from
    /// the number of elements.
    #[must_use]
    pub fn with_shape(self, shape: &'a [usize]) -> Self {
        Self { shape: Some(shape), ..self }
    }

    #[inline]
    pub(crate) fn stands_for(&self, info: &TensorInfo) -> bool {
        stands_for(self.rust, info)
    }

    /// Whether [`Input::shape_for`] would give the shape of `specialized`.
    #[inline]
    pub(crate) fn has_shape_of(&self, specialized: &TensorInfo, declared: &TensorInfo) -> bool {
        match self.shape {
            Some(shape) => shape == specialized.shape(),
            None => self.contents().bytes_as(declared) == specialized.byte_len() && follows_from_length(declared),
        }
    }

    /// The shape that this gives the input `declared`.
    pub(crate) fn shape_for(&self, index: usize, declared: &TensorInfo) -> Result<Vec<usize>, Error> {
        let refuse =
            |fault: fmt::Arguments<'_>| Error::Buffer { message: format!("input {index} is {declared}, {fault}") };
        let length = self.contents().bytes_as(declared);
        if let Some(shape) = self.shape {
            let bytes = shape.iter().fold(declared.element_type().bytes(), |bytes, &size| bytes.saturating_mul(size));
            let wrong = || refuse(format_args!("given as {shape:?}, but its buffer has {}", self.contents()));
            return if bytes == length { Ok(shape.to_vec()) } else { Err(wrong()) };
        }
        if !follows_from_length(declared) {
            return Err(refuse(format_args!("so its shape must be given")));
        }
        let known = declared.shape().iter().filter(|&&size| size != TensorInfo::DYNAMIC);
        let unit = known.product::<usize>() * declared.element_type().bytes();
        if length == 0 || !length.is_multiple_of(unit) {
            return Err(refuse(format_args!("which no size makes {}", self.contents())));
        }
        let size = |&size: &usize| if size == TensorInfo::DYNAMIC { length / unit } else { size };
        Ok(declared.shape().iter().map(size).collect())
    }

    /// `subject` is what an error calls the tensor, such as `input 0`.
    #[inline]
    pub(crate) fn check(&self, subject: fmt::Arguments<'_>, info: &TensorInfo) -> Result<(), Error> {
        if let Some(shape) = self.shape.filter(|&shape| shape != info.shape()) {
            return Err(Error::Buffer { message: format!("{subject} is {info}, but was given as {shape:?}") });
        }
        self.contents().check(subject, info)?;
        if self.stands_for(info) {
            return Ok(());
        } else if info.is_read_as_signed() && self.rust.is_some_and(|rust| rust.unsigned) {
            let refuse = |fault| Error::Buffer { message: format!("{subject} is {info}, but its buffer {fault}") };
            check_unsigned(self.bytes, info).map_err(refuse)?;
        }
        check_values(self.bytes, info).map_err(|fault| Error::Buffer { message: format!("{subject} {fault}") })
    }

    fn contents(&self) -> Contents {
        Contents { bytes: self.bytes.len(), rust: self.rust }
    }
}

fn follows_from_length(info: &TensorInfo) -> bool {
    info.rank().is_some() && info.shape().iter().filter(|&&size| size == TensorInfo::DYNAMIC).count() <= 1
}

/// Whether unsigned elements are the same numbers when they are read as signed; if not, what the data has.
pub fn check_unsigned(bytes: &[u8], info: &TensorInfo) -> Result<(), String> {
    let width = info.element_type().bytes();
    // The sign bits of a word of elements. Collecting them is a vector loop.
    let signs = (1..=8 / width).fold(0u64, |signs, element| signs | 1 << (8 * width * element - 1));
    let (words, rest) = bytes.as_chunks();
    let bits = words.iter().fold(0, |bits, &word| bits | u64::from_le_bytes(word));
    let suspects = if bits & signs == 0 { rest } else { bytes };
    let Some(index) = suspects.chunks_exact(width).position(|element| element[width - 1] >= 0x80) else {
        return Ok(());
    };
    let position = (bytes.len() - suspects.len()) / width + index;
    let value = bytes[position * width..][..width].iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
    Err(format!(
        "has the unsigned {value} at position {position}, which the graph would read as the signed {}: \
         shift or quantize the values as the model expects",
        value - (1 << (8 * width))
    ))
}

/// Kernels rely on an element being in the range of its type, where that does not fill its bytes. Collecting bits
/// takes no early exit, so each of these is a vector loop.
#[inline]
pub(crate) fn check_values(bytes: &[u8], info: &TensorInfo) -> Result<(), String> {
    match info.element_type() {
        narrow @ (ElementType::Bool | ElementType::F4E2M1 | ElementType::F6E2M3 | ElementType::F6E3M2)
            if bytes.iter().fold(0, |bits, byte| bits | byte) >> narrow.bits() != 0 =>
        {
            find_stray(bytes, info)
        }
        ElementType::I4 if bytes.iter().fold(0, |bits, byte| bits | byte.wrapping_add(8)) > 15 => {
            find_stray(bytes, info)
        }
        ElementType::I48 => {
            let raised = bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes).wrapping_add(1 << 47));
            if raised.fold(0, |bits, value| bits | value) >> 48 == 0 { Ok(()) } else { find_stray(bytes, info) }
        }
        _ => Ok(()),
    }
}

#[cold]
fn find_stray(bytes: &[u8], info: &TensorInfo) -> Result<(), String> {
    let (least, greatest) = info.element_type().int_range();
    let values = bytes.chunks_exact(info.element_type().bytes());
    let values = values.map(|bytes| bytes.try_into().map_or((bytes[0] as i8).into(), i64::from_le_bytes));
    match values.enumerate().find(|(_, value)| !(least..=greatest).contains(value)) {
        Some((position, value)) => Err(format!("is {info}, but has {value} at position {position}")),
        None => Ok(()),
    }
}

/// The memory for one output. It is written in place, and needs no alignment or padding.
pub struct Output<'a> {
    pub(crate) bytes: &'a mut [u8],
    /// None for raw bytes.
    rust: Option<&'static RustType>,
}

impl<'a> Output<'a> {
    /// Room for elements in row-major order. The run checks their type and number.
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        // SAFETY: an `Element` has no padding, and any bytes are a value of it.
        let bytes = unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) };
        Self { bytes, rust: Some(T::TYPE) }
    }

    /// Room for the bytes of a tensor of any type. The run checks their number.
    pub fn from_bytes(bytes: &'a mut [u8]) -> Self {
        Self { bytes, rust: None }
    }

    #[inline]
    pub(crate) fn stands_for(&self, info: &TensorInfo) -> bool {
        stands_for(self.rust, info)
    }

    #[inline]
    pub(crate) fn check(&self, index: usize, info: &TensorInfo) -> Result<(), Error> {
        self.contents().check(format_args!("output {index}"), info)
    }

    fn contents(&self) -> Contents {
        Contents { bytes: self.bytes.len(), rust: self.rust }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Input({})", self.contents())
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Output({})", self.contents())
    }
}

/// How much of what a buffer holds.
struct Contents {
    bytes: usize,
    rust: Option<&'static RustType>,
}

impl Contents {
    /// The length that it has as the data of this tensor.
    #[inline]
    fn bytes_as(&self, info: &TensorInfo) -> usize {
        if stands_for(self.rust, info) {
            self.bytes / size_of::<f32>() * info.element_type().bytes()
        } else {
            self.bytes
        }
    }

    #[inline]
    fn check(self, subject: fmt::Arguments<'_>, info: &TensorInfo) -> Result<(), Error> {
        let same_type = self.rust.is_none_or(|rust| rust.holds.contains(&info.element_type()));
        let fits = (same_type || stands_for(self.rust, info)) && self.bytes_as(info) == info.byte_len();
        if fits { Ok(()) } else { Err(self.mismatch(subject, info)) }
    }

    #[cold]
    fn mismatch(self, subject: fmt::Arguments<'_>, info: &TensorInfo) -> Error {
        let needed = match self.rust {
            Some(_) => format!("{} x {}", info.element_count(), info.element_type()),
            None => format!("{} bytes", info.byte_len()),
        };
        Error::Buffer { message: format!("{subject} is {info}, which takes {needed}, but its buffer has {self}") }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rust {
            Some(rust) => write!(f, "{} x {}", self.bytes / rust.bytes, rust.name),
            None => write!(f, "{} bytes", self.bytes),
        }
    }
}
