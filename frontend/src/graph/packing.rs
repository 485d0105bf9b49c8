//! Elements of 4 or 6 bits, packed as in flatbuffers and in the `.npy` files of Arm's tools: one stream of bits, with the
//! first element in the low bits of the first byte.

/// Four elements fill whole bytes.
const GROUP: usize = 4;

/// Packs the low `bits` bits of each of `elements`.
pub fn pack_bits(elements: &[u8], bits: usize) -> Vec<u8> {
    let mut packed = Vec::with_capacity(elements.len() * bits / 8 + GROUP);
    for group in elements.chunks(GROUP) {
        let word = group.iter().rev().fold(0, |word, &element| word << bits | u32::from(element) & ((1 << bits) - 1));
        packed.extend_from_slice(&word.to_le_bytes()[..(group.len() * bits).div_ceil(8)]);
    }
    packed
}

/// The first `count` elements of `packed`, each zero-extended to a byte.
pub fn unpack_bits(packed: &[u8], bits: usize, count: usize) -> Vec<u8> {
    let mut elements = Vec::with_capacity(count + GROUP);
    for group in packed.chunks(GROUP * bits / 8) {
        let word = group.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        elements.extend(std::array::from_fn::<u8, GROUP, _>(|at| (word >> (at * bits) & ((1 << bits) - 1)) as u8));
    }
    elements.truncate(count);
    elements
}
