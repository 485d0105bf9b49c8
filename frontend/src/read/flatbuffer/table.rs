//! Bounds-checked views of a flatbuffer's tables and vectors, over planus.

use std::ops::Range;

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead};

use super::schema::Field;
use crate::error::Error;

#[derive(Clone, Copy)]
pub(super) struct Table<'a>(planus::table_reader::Table<'a>);

impl<'a> Table<'a> {
    pub(super) fn root(file: &'a [u8]) -> Result<Self, Error> {
        Self::from_buffer(SliceWithStartOffset { buffer: file, offset_from_start: 0 }, 0)
            .map_err(|cause| Error::Truncated(format!("in the root table: {cause}")))
    }

    pub(super) fn get<T: TableRead<'a>>(self, field: Field) -> Result<Option<T>, Error> {
        self.0.access(field.slot, field.table, field.name).map_err(|error| {
            let (name, offset) = (field.name.to_lowercase(), error.source_location.byte_offset);
            Error::Truncated(format!("in field '{name}' of the {} at byte {offset}: {}", field.table, error.error_kind))
        })
    }

    /// A writer leaves out a scalar that is zero and a vector that is empty.
    pub(super) fn get_or_default<T: TableRead<'a> + Default>(self, field: Field) -> Result<T, Error> {
        Ok(self.get(field)?.unwrap_or_default())
    }
}

impl<'a> TableRead<'a> for Table<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        planus::table_reader::Table::from_buffer(buffer, offset).map(Self)
    }
}

/// A vector whose items take `STRIDE` bytes each, all of them within the file.
#[derive(Clone, Copy)]
pub(super) struct Vector<'a, const STRIDE: usize> {
    /// From the first item to the end of the file.
    items: SliceWithStartOffset<'a>,
    len: usize,
}

pub(super) type Bytes<'a> = Vector<'a, 1>;
/// A vector of `int32`, of strings or of tables.
pub(super) type List<'a> = Vector<'a, 4>;

impl<'a, const STRIDE: usize> Vector<'a, STRIDE> {
    /// Where the items are in the file.
    pub(super) fn range(self) -> Range<usize> {
        self.items.offset_from_start..self.items.offset_from_start + self.len * STRIDE
    }

    pub(super) fn iter<T: TableRead<'a>>(self) -> impl Iterator<Item = Result<T, Error>> {
        (0..self.len).map(move |index| {
            T::from_buffer(self.items, index * STRIDE).map_err(|cause| {
                Error::Truncated(format!("in item {index} of the vector at byte {}: {cause}", self.range().start))
            })
        })
    }
}

impl<const STRIDE: usize> Default for Vector<'_, STRIDE> {
    fn default() -> Self {
        Self { items: SliceWithStartOffset { buffer: &[], offset_from_start: 0 }, len: 0 }
    }
}

impl<'a, const STRIDE: usize> TableRead<'a> for Vector<'a, STRIDE> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        let vector = buffer.advance(offset)?.advance(u32::from_buffer(buffer, offset)? as usize)?;
        let len = u32::from_buffer(vector, 0)? as usize;
        let items = vector.advance(4)?;
        if len > items.len() / STRIDE { Err(ErrorKind::InvalidLength) } else { Ok(Self { items, len }) }
    }
}
