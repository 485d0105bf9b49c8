//! How MLIR spells strings, numbers and constants.

use std::fmt::{self, Display, Formatter, Write};

use crate::graph::{ElementType, Tensor, Type, float_from_bits, float_to_bits};

/// A constant of more elements than this is written in hex.
const MAX_LISTED: usize = 64;

/// A string, in which nothing but printable ASCII stands for itself.
pub(super) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            let plain = matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
            if plain { f.write_char(byte.into())? } else { write!(f, "\\{byte:02X}")? }
        }
        f.write_char('"')
    }
}

pub(super) struct Symbol<'a>(pub &'a str);

impl Display for Symbol<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_word = self.0.starts_with(|first: char| !first.is_ascii_digit())
            && self.0.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_word { write!(f, "@{}", self.0) } else { write!(f, "@{}", Quoted(self.0.as_bytes())) }
    }
}

/// Items with commas between them.
pub(super) fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn element_name(ty: &Type) -> String {
    format!("{}{}", if ty.is_unsigned() { "u" } else { "" }, ty.element())
}

/// The element of a `ty` that has these `bits`.
pub(super) fn number(ty: &Type, bits: i64) -> String {
    let element = ty.element();
    match float_from_bits(element, bits) {
        // LLVM reads the values of a block only with their type, and a plain `mxint8` in every version only as a string.
        _ if element == ElementType::ScaledInt8 => format!("{bits} : i8"),
        _ if element.is_scaled() => {
            format!("{} : {}", number(&ty.with_element(element.values()), bits), element.values())
        }
        _ if element == ElementType::MxInt8 => format!("\"0x{:02X}\"", bits as u8),
        Some(value) => decimal(element, value).unwrap_or_else(|| format!("0x{:X}", element.zero_extend(bits))),
        None if element == ElementType::Bool => (bits != 0).to_string(),
        None if ty.is_unsigned() => element.zero_extend(bits).to_string(),
        None => bits.to_string(),
    }
}

/// A short decimal that gives `value` back when it is read as MLIR does: as an f64, which is then rounded.
fn decimal(element: ElementType, value: f64) -> Option<String> {
    let exact =
        |text: &String| text.parse().is_ok_and(|read| float_to_bits(element, read) == float_to_bits(element, value));
    let text =
        [format!("{:?}", value as f32), format!("{value:?}")].into_iter().find(exact).filter(|_| value.is_finite())?;
    Some(if text.contains('.') { text } else { text.replace('e', ".0e") })
}

/// `dense<...> : type`, for the data of a value of this type.
pub(super) struct Dense<'a>(pub &'a Tensor, pub &'a Type);

impl Display for Dense<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(tensor, ty) = *self;
        let element = tensor.element();
        f.write_str("dense<")?;
        if let Some(scales) = tensor.scales() {
            // The type comes first, with the scales inside its element type, where LLVM reads them as f64.
            let (open, double) = (tensor.ty().to_string(), Type::new(ElementType::F64, &[]));
            let scales = joined(scales.floats().into_iter().map(|scale| number(&double, scale.to_bits() as i64)));
            write!(f, "{}, {{{scales}}}>> : ", open.trim_end_matches('>'))?;
        }
        let has_no_hex = matches!(element, ElementType::Bool | ElementType::Shape | ElementType::MxInt8);
        if tensor.is_empty() {
        } else if tensor.stored_ints().all(|bits| bits == tensor.int(0)) {
            f.write_str(&number(ty, tensor.int(0)))?;
        } else if tensor.len() <= MAX_LISTED || has_no_hex || element.is_scaled() {
            // LLVM 22 and 24 disagree on the hex of i1.
            self.list(f, tensor.shape(), &mut tensor.stored_ints())?;
        } else {
            self.hex(f)?;
        }
        match element {
            _ if element.is_scaled() => f.write_char('>'),
            ElementType::Shape => write!(f, "> : tensor<{}xindex>", tensor.len()),
            _ => write!(f, "> : {}", tensor.ty().with_encoding(ty.encoding())),
        }
    }
}

impl Dense<'_> {
    fn list(&self, f: &mut Formatter<'_>, shape: &[usize], values: &mut dyn Iterator<Item = i64>) -> fmt::Result {
        let Some((&length, inner)) = shape.split_first() else {
            return f.write_str(&number(self.1, values.next().ok_or(fmt::Error)?));
        };
        for index in 0..length {
            f.write_str(if index == 0 { "[" } else { ", " })?;
            self.list(f, inner, values)?;
        }
        f.write_char(']')
    }

    fn hex(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const CHUNK: usize = 1 << 16;
        let element = self.0.element();
        f.write_str("\"0x")?;
        if element.bits() as usize == 8 * element.bytes() {
            self.0.stored_bytes().chunks(CHUNK).try_for_each(|chunk| f.write_str(&const_hex::encode_upper(chunk)))?;
        } else {
            let width = element.bits().div_ceil(8) as usize;
            for bits in self.0.stored_ints() {
                f.write_str(&const_hex::encode_upper(&element.zero_extend(bits).to_le_bytes()[..width]))?;
            }
        }
        f.write_char('"')
    }
}
