//! Elements of 4 or 6 bits, packed as in flatbuffers and in the `.npy` files of Arm's tools: one stream of bits, with the
//! first element in the low bits of the first byte.
//!
//! Whole weight tensors pass through here, so the width is a constant, and eight elements are done at once: they fill
//! as many bytes as each has bits.

/// Packs the low `bits` bits of each of `elements`.
pub fn pack_bits(elements: &[u8], bits: usize) -> Vec<u8> {
    let mut packed = if bits == 4 { regroup(elements, pack::<4>) } else { regroup(elements, pack::<6>) };
    packed.truncate((elements.len() * bits).div_ceil(8));
    packed
}

/// The first `count` elements of `packed`, each zero-extended to a byte.
pub fn unpack_bits(packed: &[u8], bits: usize, count: usize) -> Vec<u8> {
    let mut elements = if bits == 4 { regroup(packed, unpack::<4>) } else { regroup(packed, unpack::<6>) };
    elements.truncate(count);
    elements
}

/// Converts each group of bytes, of which the last is filled up with zeros.
fn regroup<const FROM: usize, const TO: usize>(bytes: &[u8], convert: impl Fn([u8; FROM]) -> [u8; TO]) -> Vec<u8> {
    let (whole, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    whole.iter().copied().chain(last).map(convert).collect::<Vec<_>>().into_flattened()
}

fn pack<const BITS: usize>(elements: [u8; 8]) -> [u8; BITS] {
    let word = elements.iter().rev().fold(0, |word, &element| word << BITS | u64::from(element) & ((1 << BITS) - 1));
    std::array::from_fn(|at| (word >> (8 * at)) as u8)
}

fn unpack<const BITS: usize>(bytes: [u8; BITS]) -> [u8; 8] {
    let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    std::array::from_fn(|at| (word >> (BITS * at)) as u8 & ((1 << BITS) - 1))
}
