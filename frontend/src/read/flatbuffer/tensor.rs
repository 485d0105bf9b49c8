//! The tensors and shapes that a block declares, and their data.

use std::ops::Range;
use std::sync::Arc;

use super::Reader;
use super::schema::{self, enum_value, shape, tensor};
use super::table::{Bytes, Table};
use crate::error::Error;
use crate::graph::{Dims, ElementType, Tensor, Type, element_count, sign_extended};
use crate::read::is_block_scaled;

pub(super) struct Declaration<'a> {
    pub name: Arc<str>,
    pub ty: Type,
    /// Where the data of a constant, or the first value of a variable, is in the file.
    pub data: Range<usize>,
    /// The name of the variable that this tensor stands for.
    pub variable: Option<&'a str>,
}

impl<'a> Reader<'a> {
    pub(super) fn shape(&self, table: Table<'a>) -> Result<Declaration<'a>, Error> {
        let name = self.string(table, shape::NAME)?.into();
        let ty = Type::new(ElementType::Shape, &[table.get_or_default::<u32>(shape::RANK)? as usize]);
        Ok(Declaration { name, ty, data: table.get_or_default::<Bytes>(shape::DATA)?.range(), variable: None })
    }

    pub(super) fn tensor(&self, table: Table<'a>) -> Result<Declaration<'a>, Error> {
        let name = self.string(table, tensor::NAME)?;
        let number = table.get_or_default(tensor::TYPE)?;
        let element = enum_value(schema::ELEMENT_TYPES, number)
            .ok_or_else(|| Error::Unsupported(format!("tensor '{name}' has the unknown element type {number}")))?;
        if is_block_scaled(element) || table.get_or_default::<u32>(tensor::SCALE_TYPE)? != 0 {
            let message = format!("tensor '{name}' has a block-scaled type of {element}, which is not supported");
            return Err(Error::Unsupported(message));
        }
        let ty = if table.get_or_default(tensor::IS_UNRANKED)? {
            Type::unranked(element)
        } else {
            let dims = self.list(table, tensor::SHAPE)?.iter::<i32>();
            let dims = dims.map(|dim| Ok(usize::try_from(dim?).unwrap_or(Type::DYNAMIC)));
            Type::new(element, &dims.collect::<Result<Dims, Error>>()?)
        };
        let data = match table.get_or_default::<u64>(tensor::OFFSET)? as usize {
            0 | 1 => table.get_or_default::<Bytes>(tensor::DATA)?.range(),
            offset => offset..offset.saturating_add(table.get_or_default::<u64>(tensor::SIZE)? as usize),
        };
        let variable = match table.get_or_default(tensor::VARIABLE)? {
            true => Some(self.string(table, tensor::VARIABLE_NAME)?).filter(|own| !own.is_empty()).or(Some(name)),
            false => None,
        };
        Ok(Declaration { name: name.into(), ty, data, variable })
    }

    pub(super) fn data(&self, declaration: &Declaration) -> Result<Tensor, Error> {
        let Declaration { name, ty, data, .. } = declaration;
        let (element, shape) = (ty.element(), ty.shape());
        let count = element_count(shape);
        let bits = schema::stored_bits(element);
        let size = count.saturating_mul(bits).div_ceil(8);
        let stored = self.file.slice(data.clone());
        let stored = stored.ok_or_else(|| Error::Truncated("the data of a constant lies past its end".into()))?;
        self.budget.spend(stored.len().saturating_sub(size))?;
        let data = stored.slice(0..size).filter(|data| ty.is_static() && is_filler(&stored[size..], data));
        let wrong_size = || Error::Malformed(format!("constant '{name}' is a {ty}, but has {} bytes", stored.len()));
        let data = data.ok_or_else(wrong_size)?;
        if bits == 8 * element.bytes() {
            return Ok(Tensor::from_shared(element, shape, data));
        }
        self.budget.spend(size)?;
        Ok(if bits == 4 {
            let nibbles = data.iter().flat_map(|&byte| [byte, byte >> 4]).take(count);
            Tensor::from_bits(element, shape, nibbles.map(|nibble| element.wrap(nibble.into())))
        } else {
            Tensor::from_bits(element, shape, data.chunks_exact(bits / 8).map(sign_extended))
        })
    }
}

/// Whether the bytes stored after a constant's `data` can be ignored without loss. Writers pad with zeros, and
/// ExecuTorch repeats a weight's one zero point for each channel.
fn is_filler(surplus: &[u8], data: &[u8]) -> bool {
    surplus.iter().all(|&byte| byte == 0) || (!data.is_empty() && surplus.chunks(data.len()).all(|copy| copy == data))
}
