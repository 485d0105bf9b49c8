//! What the declarations in `schema.rs` expand to. Each accessor checks the bytes that it reads.

use std::marker::PhantomData;

use tosajit_frontend::flatbuffer::Vector;
pub use tosajit_frontend::flatbuffer::{Decode, Decoded, Field, Table};

use crate::error::Result;

/// A vector of a flatbuffer, whose items take `STRIDE` bytes each.
#[derive(Clone, Copy, Default)]
pub struct List<'a, T, const STRIDE: usize = 4>(Vector<'a, STRIDE>, PhantomData<T>);

impl<'a, T: Decode<'a>, const STRIDE: usize> List<'a, T, STRIDE> {
    pub fn count(self) -> usize {
        self.0.count()
    }

    /// `noun` says what the items are, should there be none at `index`.
    pub fn at(self, index: impl Into<i64>, noun: &str) -> Result<T> {
        let index = index.into();
        let item = usize::try_from(index).ok().and_then(|index| self.0.get(index));
        Ok(item.ok_or_else(|| invalid!("there is no {noun} {index}, only {} in all", self.0.count()))??)
    }

    pub fn iter(self) -> impl Iterator<Item = Result<T>> {
        self.0.iter().map(|item| Ok(item?))
    }

    /// For a list that has about one item for each axis of a tensor.
    pub fn per_axis(self) -> Result<Vec<T>> {
        const LONGEST: usize = 64;
        ensure!(self.0.count() <= LONGEST, unsupported!("a list of {} axes is past every limit", self.0.count()));
        self.iter().collect()
    }
}

impl<'a, T, const STRIDE: usize> Decode<'a> for List<'a, T, STRIDE> {
    fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
        Ok(Self(Vector::decode(file, at)?, PhantomData))
    }
}

#[derive(PartialEq)]
pub enum Union {
    QuantizationDetails,
    SparseIndexVector,
    BuiltinOptions,
    BuiltinOptions2,
}

/// A table that a union may hold.
pub trait Member<'a>: From<Table<'a>> + Default {
    const UNION: Union;
    const TAG: u8;

    /// From the two fields of its union, if that holds one.
    fn of(tag: u8, table: Table<'a>) -> Option<Self> {
        (tag == Self::TAG).then(|| table.into())
    }
}

macro_rules! enums {
    ($($module:ident: $kind:ty { $($name:ident $value:literal,)* })*) => {$(
        #[allow(non_upper_case_globals)]
        pub mod $module {
            $(pub const $name: $kind = $value;)*

            pub fn name(value: $kind) -> Option<&'static str> {
                match value {
                    $($value => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    )*};
}

macro_rules! tables {
    ($($table:ident { $($field:ident $slot:literal: $kind:ty $(= $default:expr)?,)* })*) => {$(
        #[derive(Clone, Copy, Default)]
        pub struct $table<'a>(Table<'a>);

        impl<'a> $table<'a> {$(
            pub fn $field(self) -> crate::error::Result<$kind> {
                let field = Field { table: stringify!($table), name: stringify!($field), slot: $slot };
                Ok(self.0.get(field)?$(.or(Some($default)))?.unwrap_or_default())
            }
        )*}

        impl<'a> From<Table<'a>> for $table<'a> {
            fn from(table: Table<'a>) -> Self {
                Self(table)
            }
        }

        impl<'a> Decode<'a> for $table<'a> {
            fn decode(file: &'a [u8], at: usize) -> Decoded<Self> {
                Table::decode(file, at).map(Self)
            }
        }
    )*};
}

macro_rules! unions {
    ($($union:ident { $($table:ident $tag:literal,)* })*) => {$($(
        impl<'a> Member<'a> for $table<'a> {
            const UNION: Union = Union::$union;
            const TAG: u8 = $tag;
        }
    )*)*};
}

pub(super) use {enums, tables, unions};
