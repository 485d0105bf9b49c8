//! The tensors and shapes that a block declares, and their data.

use std::ops::Range;
use std::sync::Arc;

use super::Reader;
use super::schema::{self, Field, enum_value, shape, tensor};
use super::table::{Bytes, Table};
use crate::error::Error;
use crate::graph::{BLOCK, Dims, ElementType, Tensor, Type, element_count, sign_extended, unpack_bits};

pub(super) struct Declaration<'a> {
    pub name: Arc<str>,
    pub ty: Type,
    /// Where the data of a constant, or the first value of a variable, is in the file.
    pub data: Range<usize>,
    pub scales: Range<usize>,
    /// The name of the variable that this tensor stands for.
    pub variable: Option<&'a str>,
}

impl<'a> Reader<'a> {
    pub(super) fn shape(&self, table: Table<'a>) -> Result<Declaration<'a>, Error> {
        let name = self.string(table, shape::NAME)?.into();
        let ty = Type::new(ElementType::Shape, &[table.get_or_default::<u32>(shape::RANK)? as usize]);
        let data = table.get_or_default::<Bytes>(shape::DATA)?.range();
        Ok(Declaration { name, ty, data, scales: 0..0, variable: None })
    }

    pub(super) fn tensor(&self, table: Table<'a>) -> Result<Declaration<'a>, Error> {
        let name = self.string(table, tensor::NAME)?;
        let number = table.get_or_default(tensor::TYPE)?;
        let mut element = enum_value(schema::ELEMENT_TYPES, number)
            .ok_or_else(|| Error::Unsupported(format!("tensor '{name}' has the unknown element type {number}")))?;
        if let scale @ 1.. = table.get_or_default::<u32>(tensor::SCALE_TYPE)? {
            let block = table.get_or_default::<u32>(tensor::BLOCK_SHAPE)?;
            let known = enum_value(schema::ELEMENT_TYPES, scale) == Some(ElementType::F8E8M0) && block == BLOCK as u32;
            element = element.scaled().filter(|_| known).ok_or_else(|| {
                Error::Unsupported(format!(
                    "tensor '{name}' has blocks of {block} x {element} with scales of type {scale}, which TOSA lacks"
                ))
            })?;
        }
        let ty = if table.get_or_default(tensor::IS_UNRANKED)? {
            Type::unranked(element)
        } else {
            let dims = self.list(table, tensor::SHAPE)?.iter::<i32>();
            let dims = dims.map(|dim| Ok(usize::try_from(dim?).unwrap_or(Type::DYNAMIC)));
            Type::new(element, &dims.collect::<Result<Dims, Error>>()?)
        };
        let (data, scales) = (place(table, schema::DATA_FIELDS)?, place(table, schema::SCALE_FIELDS)?);
        let variable = match table.get_or_default(tensor::VARIABLE)? {
            true => Some(self.string(table, tensor::VARIABLE_NAME)?).filter(|own| !own.is_empty()).or(Some(name)),
            false => None,
        };
        Ok(Declaration { name: name.into(), ty, data, scales, variable })
    }

    pub(super) fn data(&self, Declaration { name, ty, data, scales, .. }: &Declaration) -> Result<Tensor, Error> {
        let (element, count) = (ty.element().values(), element_count(ty.shape()));
        if !ty.element().is_scaled() {
            return self.elements(name, ty, data, schema::stored_bits(element));
        }
        // tosa-translate gives each value of a block a byte of its own.
        let bits = if data.len() == count { 8 } else { schema::stored_bits(element) };
        let values = self.elements(name, &ty.with_element(element), data, bits)?;
        // The verifier speaks of a shape that is not made of blocks.
        let scales = match ty.shape().last().is_some_and(|last| last.is_multiple_of(BLOCK)) {
            true => self.elements(&format!("{name} (scales)"), &ty.scales(), scales, 8)?,
            false => Tensor::from_bytes(ElementType::F8E8M0, &[0], Vec::new()),
        };
        Ok(values.with_scales(scales))
    }

    /// The tensor that is stored at `data`, with `bits` bits for each element.
    fn elements(&self, name: &str, ty: &Type, data: &Range<usize>, bits: usize) -> Result<Tensor, Error> {
        let (element, shape) = (ty.element(), ty.shape());
        let count = element_count(shape);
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
        if element == ElementType::I48 {
            return Ok(Tensor::try_from_bits(element, shape, data.chunks_exact(bits / 8).map(sign_extended))?);
        }
        let mut elements = unpack_bits(&data, bits, count)?;
        if element == ElementType::I4 {
            elements.iter_mut().for_each(|byte| *byte = ((*byte as i8) << 4 >> 4) as u8);
        }
        Ok(Tensor::from_bytes(element, shape, elements))
    }
}

/// Where in the file the bytes are that these fields hold or point to.
fn place(table: Table, [data, offset, size]: [Field; 3]) -> Result<Range<usize>, Error> {
    Ok(match table.get_or_default::<u64>(offset)? as usize {
        0 | 1 => table.get_or_default::<Bytes>(data)?.range(),
        offset => offset..offset.saturating_add(table.get_or_default::<u64>(size)? as usize),
    })
}

/// Whether the bytes stored after a constant's `data` can be ignored without loss. Writers pad with zeros, and
/// ExecuTorch repeats a weight's one zero point for each channel.
fn is_filler(surplus: &[u8], data: &[u8]) -> bool {
    surplus.iter().all(|&byte| byte == 0) || (!data.is_empty() && surplus.chunks(data.len()).all(|copy| copy == data))
}
