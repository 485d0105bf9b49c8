//! The terms that operators are declared in and graphs are built of: types, float formats and attributes.

mod attributes;
mod float;
mod tensor_type;

pub(crate) use attributes::AttrKind;
pub use attributes::{Attr, AttrName, Attributes, BlockSize, FloatBits, NanMode, ResizeMode, RoundingMode};
pub use float::{FloatFormat, ScaleRule, Specials, float_from_bits, float_to_bits};
pub use tensor_type::{BLOCK, ElementType, Encoding, Type};
pub(crate) use tensor_type::{Dims, element_count};
