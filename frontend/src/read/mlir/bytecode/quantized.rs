//! The types of the quant dialect, whose codes and fields are those of LLVM's `QuantDialectBytecode.td`.

use super::Decoder;
use super::cursor::Cursor;
use crate::error::Error;
use crate::graph::{ElementType, Quantization};
use crate::read::mlir::syntax::{Attribute, Element, MlirType, QuantizedText};

const ANY: u64 = 1;
const ANY_EXPRESSED: u64 = 2;
const UNIFORM: u64 = 4;
const PER_AXIS: u64 = 5;
const SUB_CHANNEL: u64 = 6;

impl Decoder<'_> {
    /// The type of this `code`; none unless it is stored as an integer.
    pub(super) fn quantized_type(&mut self, code: u64, cursor: &mut Cursor) -> Result<Option<MlirType>, Error> {
        const SIGNED: u64 = 1;
        if !matches!(code, ANY | ANY_EXPRESSED | UNIFORM | PER_AXIS | SUB_CHANNEL) {
            return Ok(None);
        }
        let unsigned = cursor.varint()? & SIGNED == 0;
        let storage = match self.ty(cursor)? {
            MlirType::Element(Element { ty, .. }) if !ty.is_float() && ty != ElementType::Shape => {
                Element { ty, unsigned, quantized: true }
            }
            _ => return Ok(None),
        };
        let text = self.quantized_text(code, storage, cursor)?;
        self.budget.spend(text.as_ref().map_or(0, String::len))?;
        Ok(Some(MlirType::Quantized(storage, QuantizedText(text.map(Into::into)))))
    }

    /// The type as text, from the fields after its storage type.
    fn quantized_text(&mut self, code: u64, storage: Element, cursor: &mut Cursor) -> Result<Option<String>, Error> {
        let expressed = match code {
            ANY => String::new(),
            _ => match self.ty(cursor)? {
                MlirType::Element(element) => format!(":{}", element.ty),
                _ => return Ok(None),
            },
        };
        let parameters = match code {
            UNIFORM => format!(", {}", pair(cursor.signed()?, cursor.signed()?)),
            PER_AXIS => format!(":{}", cursor.varint()?),
            _ => String::new(),
        };
        let (min, max) = (cursor.signed()?, cursor.signed()?);
        let whole = if storage.unsigned { (0, storage.ty.zero_extend(-1) as i64) } else { storage.ty.int_range() };
        let range = if (min, max) == whole { String::new() } else { format!("<{min}:{max}>") };
        let channels = match code {
            PER_AXIS => {
                let pairs = side_by_side(cursor, pair)?;
                format!(", {}", braced(&pairs, &[pairs.len()]))
            }
            SUB_CHANNEL => match self.sub_channels(storage, cursor)? {
                Some(text) => text,
                None => return Ok(None),
            },
            _ => String::new(),
        };
        let kind = if matches!(code, ANY | ANY_EXPRESSED) { "any" } else { "uniform" };
        let (sign, bits) = (if storage.unsigned { 'u' } else { 'i' }, storage.ty.bits());
        Ok(Some(format!("!quant.{kind}<{sign}{bits}{range}{expressed}{parameters}{channels}>")))
    }

    /// `:{axis:block size, ...}, {{scale:zero point, ...}, ...}`; none if the scales are of a type that is not read.
    fn sub_channels(&mut self, storage: Element, cursor: &mut Cursor) -> Result<Option<String>, Error> {
        let blocks = side_by_side(cursor, |axis, size| format!("{axis}:{size}"))?;
        let (Attribute::Dense(scales), Attribute::Dense(zeros)) = (self.attribute(cursor)?, self.attribute(cursor)?)
        else {
            return Ok(None);
        };
        let (scales, zeros) = (&scales.0, &zeros.0);
        let is_sound = scales.shape() == zeros.shape() && !scales.is_empty();
        ensure!(is_sound, cursor.corrupt("a quantized type's scales are missing, or not one for each zero point"));
        self.budget.spend_on_values(scales.len())?;
        let zero = |bits| if storage.unsigned { storage.ty.zero_extend(bits) as i64 } else { bits };
        let pairs = Vec::from_iter((0..scales.len()).map(|i| Quantization::pair(scales.float(i), zero(zeros.int(i)))));
        Ok(Some(format!(":{}, {}", braced(&blocks, &[blocks.len()]), braced(&pairs, scales.shape()))))
    }
}

/// Reads two lists of one length, and gives the `text` of each position.
fn side_by_side(cursor: &mut Cursor, text: fn(i64, i64) -> String) -> Result<Vec<String>, Error> {
    let (first, second) = (cursor.list(Cursor::signed)?, cursor.list(Cursor::signed)?);
    ensure!(first.len() == second.len(), cursor.corrupt("a quantized type's lists differ in length"));
    Ok(first.into_iter().zip(second).map(|(first, second)| text(first, second)).collect())
}

/// The `items` in braces, nested as `shape` says. Only its last size may be 0.
fn braced(items: &[String], shape: &[usize]) -> String {
    let inside = match shape {
        [] | [_] => items.join(", "),
        [rows, rest @ ..] => Vec::from_iter(items.chunks(items.len() / rows).map(|row| braced(row, rest))).join(", "),
    };
    format!("{{{inside}}}")
}

/// From the bits of the scale.
fn pair(scale: i64, zero_point: i64) -> String {
    Quantization::pair(f64::from_bits(scale as u64), zero_point)
}
