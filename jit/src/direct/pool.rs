//! The constants of a kernel, which follow its code.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Pool {
    bytes: Vec<u8>,
    offsets: FxHashMap<Vec<u8>, usize>,
}

impl Pool {
    /// The offset of `bytes`, which is a multiple of their length.
    pub fn place(&mut self, bytes: &[u8]) -> usize {
        *self.offsets.entry(bytes.to_vec()).or_insert_with(|| {
            self.bytes.resize(self.bytes.len().next_multiple_of(bytes.len()), 0);
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()
        })
    }

    /// Appends the pool to `code`, and returns where it starts.
    pub fn append_to(self, code: &mut Vec<u8>) -> usize {
        let start = if self.bytes.is_empty() { code.len() } else { code.len().next_multiple_of(64) };
        code.resize(start, 0);
        code.extend(self.bytes);
        start
    }
}
