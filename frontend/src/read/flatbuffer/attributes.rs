//! The attribute table of an operator, whose fields are in the order of the operator's declaration.

use super::Reader;
use super::schema::{self, Field, enum_value};
use super::table::Table;
use crate::error::Error;
use crate::graph::{
    Attr, AttrKind, Attributes, BlockSize, ElementType, NanMode, ResizeMode, RoundingMode, float_from_bits,
    sign_extended,
};
use crate::operators::OpKind;

impl<'a> Reader<'a> {
    /// The attributes of an operator that gives `element`s.
    pub(super) fn attributes(&self, kind: OpKind, table: Table<'a>, element: ElementType) -> Result<Attributes, Error> {
        let mut attributes = Attributes::new();
        for (slot, (name, _)) in kind.signature().attributes.iter().enumerate() {
            let field = Field::attribute(name.name(), slot);
            let value = match name.kind() {
                AttrKind::Flag => Some(Attr::Flag(table.get_or_default(field)?)),
                AttrKind::Int => Some(Attr::Int(table.get_or_default::<i32>(field)?.into())),
                AttrKind::Ints => {
                    let values = self.list(table, field)?.iter::<i32>();
                    Some(Attr::Ints(values.map(|value| value.map(i64::from)).collect::<Result<_, _>>()?))
                }
                AttrKind::Number => {
                    let bytes: &[u8] = table.get_or_default(field)?;
                    let bits = bytes.get(..schema::stored_bits(element).div_ceil(8)).map(sign_extended);
                    bits.map(|bits| float_from_bits(element, bits).map_or(Attr::Int(bits), Attr::from))
                }
                AttrKind::Element => enum_attribute(table, field, schema::ELEMENT_TYPES)?,
                AttrKind::RoundingMode => enum_attribute(table, field, RoundingMode::ALL)?,
                AttrKind::NanMode => enum_attribute(table, field, NanMode::ALL)?,
                AttrKind::ResizeMode => enum_attribute(table, field, ResizeMode::ALL)?,
                AttrKind::BlockSize => {
                    let count = table.get_or_default::<u32>(field)? as usize;
                    BlockSize::ALL.iter().find(|size| size.count() == count).map(|&size| size.into())
                }
                AttrKind::String => Some(self.string(table, field)?.into()),
                AttrKind::Bytes => {
                    let bytes: &[u8] = table.get_or_default(field)?;
                    self.budget.spend(bytes.len())?;
                    Some(bytes.into())
                }
            };
            if let Some(value) = value {
                attributes.set(*name, value);
            }
        }
        Ok(attributes)
    }
}

/// An enum field; none if it is `UNKNOWN`, as writers leave those that do not matter.
fn enum_attribute<T: Copy + Into<Attr>>(table: Table, field: Field, values: &[T]) -> Result<Option<Attr>, Error> {
    let number = table.get_or_default(field)?;
    match enum_value(values, number) {
        None if number != 0 => Err(Error::Malformed(format!("a {} has the unknown value {number}", field.name))),
        value => Ok(value.map(Into::into)),
    }
}
