//! Bounds-checked views of a flatbuffer's tables and vectors.
//!
//! The `flatbuffers` crate reads only in `unsafe` code, after a verifier that is generated from the schema has walked
//! the whole file. These check each field as it is read.

use std::ops::Range;

pub use super::schema::Field;
use crate::error::Error;

/// A value, or what is wrong with its bytes.
pub type Decoded<T> = Result<T, &'static str>;

const PAST_THE_END: &str = "an offset points outside the file";

/// What a field or an item of a vector can be.
pub trait Decode<'a>: Sized {
    /// From the field or item that is at byte `at` of the file.
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self>;
}

macro_rules! scalars {
    ($($scalar:ty),*) => {$(
        impl Decode<'_> for $scalar {
            fn decode(file: &[u8], at: usize) -> Decoded<Self> {
                file.get(at..).and_then(<[u8]>::first_chunk).map(|&bytes| Self::from_le_bytes(bytes)).ok_or(PAST_THE_END)
            }
        }
    )*};
}

scalars!(u8, u16, u32, u64, i8, i32, i64, f32, f64);

impl Decode<'_> for bool {
    fn decode(file: &[u8], at: usize) -> Decoded<Self> {
        Ok(u8::decode(file, at)? != 0)
    }
}

/// Where the table, vector or string is whose offset is at `at`.
fn follow(file: &[u8], at: usize) -> Decoded<usize> {
    at.checked_add(u32::decode(file, at)? as usize).ok_or(PAST_THE_END)
}

/// The default one leaves out every field.
#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    file: &'a [u8],
    start: usize,
    /// For each field, its distance from `start`, or 0 if it is left out.
    distances: &'a [[u8; 2]],
}

impl<'a> Table<'a> {
    pub fn root(file: &'a [u8]) -> Result<Self, Error> {
        Self::decode(file, 0).map_err(|cause| Error::Truncated(format!("in the root table: {cause}")))
    }

    pub fn get<T: Decode<'a>>(self, field: Field) -> Result<Option<T>, Error> {
        let distance = self.distances.get(field.slot).map_or(0, |&bytes| usize::from(u16::from_le_bytes(bytes)));
        (distance != 0).then(|| T::decode(self.file, self.start + distance)).transpose().map_err(|cause| {
            let name = field.name.to_lowercase();
            Error::Truncated(format!("in field '{name}' of the {} at byte {}: {cause}", field.table, self.start))
        })
    }

    /// A writer leaves out a scalar that is zero and a vector that is empty.
    pub fn get_or_default<T: Decode<'a> + Default>(self, field: Field) -> Result<T, Error> {
        Ok(self.get(field)?.unwrap_or_default())
    }
}

/// A table starts with the distance back to its vtable, which holds its own size, the table's, and then the distances.
impl<'a> Decode<'a> for Table<'a> {
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
        let start = follow(file, at)?;
        let vtable = start.checked_sub_signed(i32::decode(file, start)? as isize).ok_or(PAST_THE_END)?;
        let size = usize::from(u16::decode(file, vtable)?);
        match file.get(vtable..vtable + size).ok_or(PAST_THE_END)?.as_chunks() {
            ([_, _, distances @ ..], []) => Ok(Self { file, start, distances }),
            _ => Err("a vtable has an impossible size"),
        }
    }
}

/// A vector whose items take `STRIDE` bytes each, all of them within the file.
#[derive(Clone, Copy, Default)]
pub struct Vector<'a, const STRIDE: usize> {
    file: &'a [u8],
    start: usize,
    len: usize,
}

pub type Bytes<'a> = Vector<'a, 1>;
/// A vector of `int32`, of strings or of tables.
pub type List<'a> = Vector<'a, 4>;

impl<'a, const STRIDE: usize> Vector<'a, STRIDE> {
    /// Where the items are in the file.
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len * STRIDE
    }

    pub fn count(self) -> usize {
        self.len
    }

    pub fn get<T: Decode<'a>>(self, index: usize) -> Option<Result<T, Error>> {
        let corrupt =
            |cause| Error::Truncated(format!("in item {index} of the vector at byte {}: {cause}", self.start));
        (index < self.len).then(|| T::decode(self.file, self.start + index * STRIDE).map_err(corrupt))
    }

    pub fn iter<T: Decode<'a>>(self) -> impl Iterator<Item = Result<T, Error>> {
        (0..self.len).filter_map(move |index| self.get(index))
    }
}

impl<'a, const STRIDE: usize> Decode<'a> for Vector<'a, STRIDE> {
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
        let count = follow(file, at)?;
        let (len, start) = (u32::decode(file, count)? as usize, count + size_of::<u32>());
        ensure!(len <= (file.len() - start) / STRIDE, "a vector reaches past the end of the file");
        Ok(Self { file, start, len })
    }
}

impl<'a> Decode<'a> for &'a [u8] {
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
        Ok(&file[Bytes::decode(file, at)?.range()])
    }
}

impl<'a> Decode<'a> for &'a str {
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
        str::from_utf8(Decode::decode(file, at)?).map_err(|_| "a string is not UTF-8")
    }
}
