//! How MLIR stores the elements of a constant, in hex text, in resources and in bytecode alike.

use super::syntax::ValueType;
use crate::graph::{ElementType, SharedBytes, Tensor, element_count, sign_extended};
use crate::memory::OutOfMemory;

/// A tensor from the storage of all its elements, or of one that stands for all; none if the size fits neither.
pub(super) fn from_storage(ty: &ValueType, bytes: SharedBytes) -> Result<Option<Tensor>, OutOfMemory> {
    let Some(shape) = ty.dims.as_deref() else { return Ok(None) };
    Ok(values(ty.element.ty.values(), shape, bytes)?.map(|values| ty.constant(values)))
}

/// An element of `!tosa.mxint8` that is written as a string, `"0x7F"`.
pub(super) fn byte_in_string(text: &[u8]) -> Option<u8> {
    const_hex::decode_to_array(text.strip_prefix(b"0x")?).ok().map(|[byte]| byte)
}

fn values(element: ElementType, shape: &[usize], bytes: SharedBytes) -> Result<Option<Tensor>, OutOfMemory> {
    let count = element_count(shape);
    // MLIR has stored i1 both as bits and as bytes. The lengths tell them apart, but for a splat, which is 0 or 0xFF.
    if element == ElementType::Bool && bytes.len() != count && bytes.len() == count.div_ceil(8) {
        let bits = (0..count).map(|i| i64::from(bytes[i / 8] >> (i % 8) & 1));
        return Tensor::try_from_bits(element, shape, bits).map(Some);
    }
    let width = element.bits().div_ceil(8) as usize;
    let splat = Some(bytes.len()) != count.checked_mul(width);
    if splat && bytes.len() != width {
        return Ok(None);
    }
    let stored = if splat { &[] } else { shape };
    let tensor = if element.is_float() || element.bits() as usize == 8 * element.bytes() {
        Tensor::from_shared(element, stored, bytes)
    } else {
        Tensor::try_from_bits(element, stored, bytes.chunks(width).map(|bytes| element.wrap(sign_extended(bytes))))?
    };
    Ok(Some(if splat { tensor.splat(shape) } else { tensor }))
}
