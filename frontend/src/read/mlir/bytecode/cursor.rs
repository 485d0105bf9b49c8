//! The primitives of MLIR bytecode: bytes, variable-width integers and sections.

use std::ops::Range;

use crate::error::Error;

/// The part of a file that is left to read. Offsets count from the start of the file, as alignments do.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor<'a> {
    /// The file, up to the end of this part.
    file: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(file: &'a [u8]) -> Self {
        Self { file, offset: 0 }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.file[self.offset..]
    }

    pub(super) fn range(&self) -> Range<usize> {
        self.offset..self.file.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest().is_empty()
    }

    pub(super) fn corrupt(&self, problem: impl std::fmt::Display) -> Error {
        Error::Bytecode(format!("{problem}, at byte {}", self.offset))
    }

    /// Splits off the next `length` bytes.
    pub(super) fn take(&mut self, length: usize) -> Result<Self, Error> {
        ensure!(length <= self.rest().len(), self.corrupt("the data ends early"));
        let part = Self { file: &self.file[..self.offset + length], offset: self.offset };
        self.offset += length;
        Ok(part)
    }

    pub(super) fn byte(&mut self) -> Result<u8, Error> {
        Ok(self.take(1)?.rest()[0])
    }

    /// The low zero bits of the first byte count the bytes that follow it.
    pub(super) fn varint(&mut self) -> Result<u64, Error> {
        let first = self.byte()?;
        let following = self.take(first.trailing_zeros() as usize)?.rest();
        let high = following.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (following.len() + 1) })
    }

    /// A varint whose lowest bit is the sign.
    pub(super) fn signed(&mut self) -> Result<i64, Error> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub(super) fn index(&mut self) -> Result<usize, Error> {
        self.varint().map(|value| usize::try_from(value).unwrap_or(usize::MAX))
    }

    /// A varint whose lowest bit is a flag.
    pub(super) fn flagged(&mut self) -> Result<(usize, bool), Error> {
        self.index().map(|value| (value >> 1, value & 1 == 1))
    }

    /// A count, then as many items. Each takes a byte at least, so the count cannot ask for more than the file holds.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        (0..self.index()?).map(|_| item(self)).collect()
    }

    /// A length, then as many bytes.
    pub(super) fn blob(&mut self) -> Result<Self, Error> {
        let length = self.index()?;
        self.take(length)
    }

    /// Skips the padding before data of this alignment.
    pub(super) fn align(&mut self, alignment: usize) -> Result<(), Error> {
        ensure!(alignment.is_power_of_two(), self.corrupt("an alignment is no power of two"));
        self.take(self.offset.wrapping_neg() & (alignment - 1)).map(drop)
    }

    /// A section's number and data.
    pub(super) fn section(&mut self) -> Result<(u8, Self), Error> {
        const ALIGNED: u8 = 0x80;
        let (id, length) = (self.byte()?, self.index()?);
        if id & ALIGNED != 0 {
            let alignment = self.index()?;
            self.align(alignment)?;
        }
        Ok((id & !ALIGNED, self.take(length)?))
    }

    /// The item of `table` at `index`, which was read here.
    pub(super) fn item<'t, T>(&self, table: &'t [T], index: usize) -> Result<&'t T, Error> {
        table.get(index).ok_or_else(|| self.corrupt(format!("the index {index} is past a table of {}", table.len())))
    }

    /// The item of `table` that the next varint refers to.
    pub(super) fn reference<'t, T>(&mut self, table: &'t [T]) -> Result<&'t T, Error> {
        let index = self.index()?;
        self.item(table, index)
    }
}
