//! Elements of 4 or 6 bits, packed as in flatbuffers and in the `.npy` files of Arm's tools: one stream of bits, with the
//! first element in the low bits of the first byte.
//!
//! Whole weight tensors pass through here, so the width is a constant, and eight elements are done at once: they fill
//! as many bytes as each has bits.

use crate::memory::{self, OutOfMemory};

/// Packs the low `bits` bits of each of `elements`. A whole tensor can go in parts, each of a multiple of 8 elements.
pub fn pack_bits(elements: &[u8], bits: usize) -> Vec<u8> {
    let mut packed = match bits {
        4 => Vec::from_iter(groups(elements).map(pack::<4>)).into_flattened(),
        _ => Vec::from_iter(groups(elements).map(pack::<6>)).into_flattened(),
    };
    packed.truncate((elements.len() * bits).div_ceil(8));
    packed
}

/// The first `count` elements of `packed`, each zero-extended to a byte.
pub fn unpack_bits(packed: &[u8], bits: usize, count: usize) -> Result<Vec<u8>, OutOfMemory> {
    let mut elements = match bits {
        4 => memory::collect(groups(packed).map(unpack::<4>))?.into_flattened(),
        _ => memory::collect(groups(packed).map(unpack::<6>))?.into_flattened(),
    };
    elements.truncate(count);
    Ok(elements)
}

/// The last is filled up with zeros.
fn groups<const BYTES: usize>(bytes: &[u8]) -> impl Iterator<Item = [u8; BYTES]> {
    let (whole, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    whole.iter().copied().chain(last)
}

fn pack<const BITS: usize>(elements: [u8; 8]) -> [u8; BITS] {
    let word = elements.iter().rev().fold(0, |word, &element| word << BITS | u64::from(element) & ((1 << BITS) - 1));
    std::array::from_fn(|at| (word >> (8 * at)) as u8)
}

fn unpack<const BITS: usize>(bytes: [u8; BITS]) -> [u8; 8] {
    let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    std::array::from_fn(|at| (word >> (BITS * at)) as u8 & ((1 << BITS) - 1))
}
