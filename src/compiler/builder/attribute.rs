//! The values that a caller gives to attributes, and how they become the graph's.

use tosajit_frontend::{
    self as frontend, Attr, AttrName, BlockSize, FloatBits, NanMode, ResizeMode, RoundingMode, float_from_bits,
    float_to_bits,
};
use tosajit_runtime::with_default_float_mode;

use crate::ElementType;

/// The value of an [operator's attribute](crate::OperatorBuilder::attribute).
///
/// It is made from a `bool`, an integer, a float, a list of `i64`, an [`ElementType`], bytes or a string. A mode is a
/// string in the specification's spelling, such as `"DOUBLE_ROUND"`.
#[derive(Clone, Debug)]
pub struct Attribute(Attr);

macro_rules! attribute_from {
    ($($rust:ty => $convert:expr,)*) => {$(
        impl From<$rust> for Attribute {
            fn from(value: $rust) -> Self {
                Self($convert(value).into())
            }
        }
    )*};
}

attribute_from! {
    bool => Attr::from,
    i32 => i64::from,
    i64 => Attr::from,
    f32 => |value| with_default_float_mode(|| f64::from(value)),
    f64 => Attr::from,
    &[i64] => Attr::from,
    &[u8] => Attr::from,
    &str => Attr::from,
    ElementType => ElementType::to_frontend,
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        Self(values.into())
    }
}

impl Attribute {
    /// The value as the attribute `name` of an operator whose result has `element`. What does not suit it is left as it is,
    /// for the verifier to name.
    pub(super) fn resolve(self, name: AttrName, element: Option<frontend::ElementType>) -> Attr {
        let resolved = match (name, &self.0) {
            (AttrName::RoundingMode, Attr::String(text)) => RoundingMode::from_name(text).map(Attr::from),
            (AttrName::NanMode, Attr::String(text)) => NanMode::from_name(text).map(Attr::from),
            (AttrName::Mode, Attr::String(text)) => ResizeMode::from_name(text).map(Attr::from),
            (AttrName::BlockSize, Attr::String(text)) => BlockSize::from_name(text).map(Attr::from),
            (AttrName::ImplementationAttrs, Attr::String(text)) => Some(text.as_bytes().into()),
            // A clamp's bound is a value of its type.
            (_, &Attr::Float(FloatBits(value))) => {
                element.and_then(|element| float_from_bits(element, float_to_bits(element, value)?)).map(Attr::from)
            }
            _ => None,
        };
        resolved.unwrap_or(self.0)
    }
}
