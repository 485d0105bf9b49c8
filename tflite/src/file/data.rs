//! The data of a constant. Signed numbers that fill their bytes stay where they are in the file.

use tosajit_frontend::{Budget, ElementType, Tensor, memory};

use super::schema::tensor_type::*;
use super::{Declared, sparse};
use crate::error::Result;
use crate::tosa::{check_size, count};

impl<'a> Declared<'a> {
    /// The elements, if the file has them. Those of a complex tensor have a last axis for their two parts.
    pub fn data(self, budget: &Budget) -> Result<Option<Tensor>> {
        let (mut shape, bytes) = (self.shape()?, self.bytes()?);
        let sparsity = Some(self.table.sparsity()?).filter(|sparsity| sparse::is_present(*sparsity));
        if bytes.is_empty() && count(&shape) > 0 && sparsity.is_none() {
            return Ok(None);
        }
        shape.extend(self.is_complex().then_some(2));
        check_size(self.element()?, &shape)?;
        let Some(sparsity) = sparsity else { return self.elements(bytes, &shape, budget).map(Some) };
        let stored = self.elements(bytes, &[bytes.len() * 8 / self.bits()?], budget)?;
        sparse::densify(sparsity, &stored, &shape, self.bias(), budget).map(Some)
    }

    fn bytes(self) -> Result<&'a [u8]> {
        let file = self.subgraph.file;
        let is_inside = self.table.external_buffer()? == 0;
        ensure!(is_inside, unsupported!("the data of '{}' are in another file", self.name()?));
        if self.table.buffer()? == 0 {
            return Ok(&[]);
        }
        let buffer = file.model.buffers()?.at(self.table.buffer()?, "buffer")?;
        Ok(file.appended(buffer.offset()?, buffer.size()?)?.unwrap_or(buffer.data()?))
    }

    /// Those of one element in the file.
    fn bits(self) -> Result<usize> {
        Ok(match self.kind {
            INT2 => 2,
            INT4 | UINT4 => 4,
            _ => 8 * self.element()?.bytes(),
        })
    }

    fn elements(self, bytes: &[u8], shape: &[usize], budget: &Budget) -> Result<Tensor> {
        let (element, bits, file) = (self.element()?, self.bits()?, self.subgraph.file.bytes);
        let needed = (count(shape) * bits).div_ceil(8);
        ensure!(bytes.len() >= needed, "'{}' needs {needed} bytes of data, but has {}", self.name()?, bytes.len());
        if needed > 0 && bits >= 8 && !self.is_unsigned() && element != ElementType::Bool {
            let start = bytes.as_ptr().addr() - file.as_ptr().addr();
            return Ok(Tensor::from_shared(
                element,
                shape,
                file.slice(start..start + needed).expect("the bytes are the file's"),
            ));
        }
        let (bytes, width) = (&bytes[..needed], element.bytes());
        budget.spend(count(shape) * width)?;
        let mut held = match self.kind {
            INT2 => memory::collect(bytes.iter().map(|byte| [6, 4, 2, 0].map(|up| ((byte << up) as i8 >> 6) as u8)))?
                .into_flattened(),
            INT4 => memory::collect(bytes.iter().map(|byte| [4, 0].map(|up| ((byte << up) as i8 >> 4) as u8)))?
                .into_flattened(),
            UINT4 => memory::collect(bytes.iter().map(|byte| [byte & 15, byte >> 4]))?.into_flattened(),
            BOOL => memory::collect(bytes.iter().map(|&byte| u8::from(byte != 0)))?,
            UINT8 => memory::collect(bytes.iter().map(|byte| byte ^ 0x80))?,
            _ => {
                let mut held = memory::copy(bytes)?;
                held.chunks_exact_mut(width).for_each(|element| element[width - 1] ^= 0x80);
                held
            }
        };
        held.truncate(count(shape) * width);
        Ok(Tensor::from_bytes(element, shape, held))
    }
}
