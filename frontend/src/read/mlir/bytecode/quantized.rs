//! The types of the quant dialect, whose codes and fields are those of LLVM's `QuantDialectBytecode.td`.

use super::Decoder;
use super::cursor::Cursor;
use crate::error::Error;
use crate::graph::{ElementType, Quantization};
use crate::read::mlir::syntax::{Element, MlirType, QuantizedText};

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
            SUB_CHANNEL => return Ok(None),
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
        let mut channels = String::new();
        if code == PER_AXIS {
            let (scales, zero_points) = (cursor.list(Cursor::signed)?, cursor.list(Cursor::signed)?);
            ensure!(scales.len() == zero_points.len(), cursor.corrupt("a quantized type's lists differ in length"));
            let pairs: Vec<_> = scales.into_iter().zip(zero_points).map(|(scale, zero)| pair(scale, zero)).collect();
            channels = format!(", {{{}}}", pairs.join(", "));
        }
        let kind = if matches!(code, ANY | ANY_EXPRESSED) { "any" } else { "uniform" };
        let (sign, bits) = (if storage.unsigned { 'u' } else { 'i' }, storage.ty.bits());
        Ok(Some(format!("!quant.{kind}<{sign}{bits}{range}{expressed}{parameters}{channels}>")))
    }
}

/// From the bits of the scale.
fn pair(scale: i64, zero_point: i64) -> String {
    Quantization::pair(f64::from_bits(scale as u64), zero_point)
}
