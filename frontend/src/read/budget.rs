//! Keeps the work of a reader linear in the size of its file.

use std::cell::Cell;

use crate::error::Error;

/// Every format lets many places refer to one string, list or function, so a small file can name a vast graph.
/// Reading stops once it has visited this many times the file's size.
const MAX_EXPANSION: usize = 32;
/// What any file may expand to, so that a small one can call a function many times.
const ALLOWANCE: usize = 4 << 20;
/// What an operator or a value counts as.
const VALUE_BYTES: usize = 32;

/// The bytes that a reader may still visit.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn for_file(file: &[u8]) -> Self {
        Self(Cell::new(file.len().saturating_mul(MAX_EXPANSION).saturating_add(ALLOWANCE)))
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Error> {
        let spent = || Error::Unsupported(format!("the model expands to over {MAX_EXPANSION} times its file's size"));
        self.0.set(self.0.get().checked_sub(bytes).ok_or_else(spent)?);
        Ok(())
    }

    pub fn spend_on_values(&self, count: usize) -> Result<(), Error> {
        self.spend(count.saturating_mul(VALUE_BYTES))
    }
}
