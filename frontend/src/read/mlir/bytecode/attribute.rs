//! The encodings of attributes and types. The builtin dialect has binary ones, whose codes are the positions in
//! LLVM's `BuiltinDialectBytecode.td`, and so has the quant dialect. TOSA's are stored as text.

use std::rc::Rc;

use super::Decoder;
use super::cursor::Cursor;
use crate::error::Error;
use crate::graph::{ElementType, SharedBytes, Type, sign_extended};
use crate::memory;
use crate::read::mlir::dense::{byte_in_string, from_storage};
use crate::read::mlir::syntax::{
    Attribute, Dictionary, Element, FunctionType, MAX_DEPTH, MAX_DIMENSIONS, MlirType, ValueType,
};
use crate::read::mlir::text;

mod attribute_code {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const TYPED_STRING: u64 = 3;
    pub const SYMBOL: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const INTEGER: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const NAME_LOCATION: u64 = 14;
    pub const DENSE_RESOURCE: u64 = 16;
    pub const DENSE_ARRAY: u64 = 17;
    pub const DENSE_ELEMENTS: u64 = 18;
    pub const DENSE_STRINGS: u64 = 19;
    pub const SPARSE_ELEMENTS: u64 = 20;
}

mod type_code {
    pub const INTEGER: u64 = 0;
    pub const FUNCTION: u64 = 2;
    pub const RANKED_TENSOR: u64 = 13;
    pub const UNRANKED_TENSOR: u64 = 18;
}

/// The builtin types that their code alone names here.
#[rustfmt::skip]
const NAMED_TYPES: &[(u64, &str)] = &[
    (1, "index"), (3, "bf16"), (4, "f16"), (5, "f32"), (6, "f64"), (7, "f80"), (8, "f128"), (9, "complex"),
    (10, "memref"), (11, "memref"), (12, "none"), (14, "tensor with an encoding"), (15, "tuple"), (19, "vector"),
    (21, "tf32"), (22, "f8E5M2"), (23, "f8E4M3"), (24, "f8E4M3FN"), (25, "f8E5M2FNUZ"), (26, "f8E4M3FNUZ"),
    (27, "f8E4M3B11FNUZ"), (28, "f8E3M4"), (29, "f4E2M1FN"), (30, "f6E2M3FN"), (31, "f6E3M2FN"), (32, "f8E8M0FNU"),
];

/// An attribute or a type in its table.
#[derive(Clone)]
pub(super) struct Entry<'a, T> {
    dialect: &'a [u8],
    binary: bool,
    encoding: Cursor<'a>,
    /// The value once it is decoded, and how deep it nests.
    decoded: Option<(T, usize)>,
}

impl<'a, T> Entry<'a, T> {
    pub(super) fn new(dialect: &'a [u8], binary: bool, encoding: Cursor<'a>) -> Self {
        Self { dialect, binary, encoding, decoded: None }
    }

    fn text(&self) -> &'a [u8] {
        let text = self.encoding.rest();
        text.strip_suffix(&[0]).unwrap_or(text)
    }

    fn unknown(&self, what: &str) -> Rc<str> {
        format!("{what} of the dialect {}", String::from_utf8_lossy(&self.dialect[..self.dialect.len().min(40)])).into()
    }
}

impl<'a> Decoder<'a> {
    /// The entry at `index` of a `table`, decoded once. The limit on depth also ends an entry that contains itself.
    fn entry<T: Clone>(
        &mut self,
        from: &Cursor,
        index: usize,
        table: fn(&mut Self) -> &mut Vec<Entry<'a, T>>,
        decode: fn(&mut Self, &Entry<'a, T>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let entry = from.item(table(self), index)?.clone();
        let height = entry.decoded.as_ref().map_or(1, |&(_, height)| height);
        ensure!(self.depth + height <= MAX_DEPTH, from.corrupt(format!("nesting is deeper than {MAX_DEPTH}")));
        self.deepest = self.deepest.max(self.depth + height);
        if let Some((value, _)) = entry.decoded {
            return Ok(value);
        }
        self.depth += 1;
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let value = decode(self, &entry)?;
        self.depth -= 1;
        table(self)[index].decoded = Some((value.clone(), self.deepest - self.depth));
        self.deepest = self.deepest.max(outer);
        Ok(value)
    }

    pub(super) fn attribute_at(&mut self, from: &Cursor, index: usize) -> Result<Attribute, Error> {
        self.entry(from, index, |decoder| &mut decoder.attributes, Self::decode_attribute)
    }

    pub(super) fn attribute(&mut self, cursor: &mut Cursor) -> Result<Attribute, Error> {
        let index = cursor.index()?;
        self.attribute_at(cursor, index)
    }

    pub(super) fn type_at(&mut self, from: &Cursor, index: usize) -> Result<MlirType, Error> {
        self.entry(from, index, |decoder| &mut decoder.types, Self::decode_type)
    }

    pub(super) fn ty(&mut self, cursor: &mut Cursor) -> Result<MlirType, Error> {
        let index = cursor.index()?;
        self.type_at(cursor, index)
    }

    fn decode_attribute(&mut self, entry: &Entry<'a, Attribute>) -> Result<Attribute, Error> {
        use attribute_code::*;
        let unknown = || Attribute::Other(entry.unknown("an attribute"));
        if !entry.binary {
            return Ok(text::parse_attribute(entry.text()).unwrap_or_else(|_| unknown()));
        }
        if entry.dialect != b"builtin" {
            return Ok(unknown());
        }
        let cursor = &mut entry.encoding.clone();
        Ok(match cursor.varint()? {
            ARRAY => Attribute::Array(cursor.list(|cursor| self.attribute(cursor))?.into()),
            DICTIONARY => Attribute::Dictionary(Rc::new(Dictionary(cursor.list(|cursor| self.named(cursor))?))),
            STRING | TYPED_STRING => {
                let string = *cursor.reference(&self.strings)?;
                self.budget.spend(string.len())?;
                Attribute::Text(string.into())
            }
            SYMBOL | NAME_LOCATION => self.attribute(cursor)?,
            TYPE => Attribute::Type(self.ty(cursor)?),
            INTEGER | FLOAT => match self.ty(cursor)? {
                MlirType::Element(element) => {
                    let bits = if element.ty.bits() <= 8 { cursor.byte()?.into() } else { cursor.signed()? };
                    Attribute::Number(element.ty.wrap(bits), element)
                }
                other => Attribute::Other(format!("a number of type {other}").into()),
            },
            DENSE_ARRAY => self.dense_array(cursor)?,
            code @ (DENSE_ELEMENTS | DENSE_RESOURCE) => match self.ty(cursor)? {
                MlirType::Value(ty) if code == DENSE_RESOURCE => self.resource(ty, cursor)?,
                MlirType::Value(ty) => self.dense(&ty, cursor.blob()?)?,
                other => Attribute::Other(format!("a constant of {other}").into()),
            },
            DENSE_STRINGS => match self.ty(cursor)? {
                MlirType::Value(ty) if ty.element.ty == ElementType::MxInt8 => self.bytes_in_strings(&ty, cursor)?,
                _ => Attribute::Other("a constant of strings".into()),
            },
            SPARSE_ELEMENTS => Attribute::Other("sparse".into()),
            _ => unknown(),
        })
    }

    fn named(&mut self, cursor: &mut Cursor) -> Result<(Rc<str>, Attribute), Error> {
        let name = self.attribute(cursor)?.text().ok_or_else(|| cursor.corrupt("an attribute's name is no string"))?;
        self.budget.spend(name.len())?;
        Ok((name.into(), self.attribute(cursor)?))
    }

    fn dense_array(&mut self, cursor: &mut Cursor) -> Result<Attribute, Error> {
        let (ty, count, data) = (self.ty(cursor)?, cursor.index()?, cursor.blob()?.rest());
        let width = match ty {
            MlirType::Element(Element { ty, .. }) if !ty.is_float() => ty.bits().div_ceil(8) as usize,
            other => return Ok(Attribute::Other(format!("array<{other}>").into())),
        };
        ensure!(
            count.checked_mul(width) == Some(data.len()),
            cursor.corrupt("an array's size is not that of its data")
        );
        Ok(Attribute::Ints(data.chunks(width).map(sign_extended).collect()))
    }

    fn resource(&mut self, ty: Rc<ValueType>, cursor: &mut Cursor) -> Result<Attribute, Error> {
        let (name, mut blob) = *cursor.reference(&self.resources)?;
        self.budget.spend(name.len() + blob.rest().len())?;
        if blob.is_empty() {
            return Ok(Attribute::Resource(name.into(), ty));
        }
        let (alignment, size) = (blob.index()?, blob.index()?);
        blob.align(alignment)?;
        self.dense(&ty, blob.take(size)?)
    }

    fn dense(&self, ty: &ValueType, data: Cursor) -> Result<Attribute, Error> {
        let stored = self.file.slice(data.range()).expect("a cursor lies in the file");
        constant(ty, stored, &data)
    }

    /// Whether it is a splat, and then a string for each stored element.
    fn bytes_in_strings(&self, ty: &ValueType, cursor: &mut Cursor) -> Result<Attribute, Error> {
        cursor.varint()?;
        let mut bytes = Vec::new();
        while !cursor.is_empty() {
            let byte = byte_in_string(cursor.reference(&self.strings)?);
            memory::reserve(&mut bytes, 1)?;
            bytes.push(byte.ok_or_else(|| cursor.corrupt("an element of !tosa.mxint8 is no byte in hex"))?);
        }
        constant(ty, SharedBytes::new(bytes), cursor)
    }

    fn decode_type(&mut self, entry: &Entry<'a, MlirType>) -> Result<MlirType, Error> {
        use type_code::*;
        let unknown = || MlirType::Other(entry.unknown("a type"));
        let named = |name: &str| Element::named(name).map_or_else(|| MlirType::Other(name.into()), MlirType::Element);
        if !entry.binary {
            return Ok(text::parse_type(entry.text()).unwrap_or_else(|_| unknown()));
        }
        let cursor = &mut entry.encoding.clone();
        Ok(match (entry.dialect, cursor.varint()?) {
            (b"builtin", INTEGER) => {
                const UNSIGNED: u64 = 2;
                let bits = cursor.varint()?;
                named(&format!("{}i{}", if bits & 3 == UNSIGNED { "u" } else { "" }, bits >> 2))
            }
            (b"builtin", FUNCTION) => {
                let mut types = || cursor.list(|cursor| self.ty(cursor));
                MlirType::Function(Rc::new(FunctionType { operands: types()?, results: types()? }))
            }
            (b"builtin", RANKED_TENSOR) => {
                let dims = cursor.list(dimension)?;
                let too_many = || Error::Unsupported(format!("a rank of {} is not supported", dims.len()));
                ensure!(dims.len() <= MAX_DIMENSIONS, too_many());
                MlirType::tensor(self.ty(cursor)?, Some(dims))
            }
            (b"builtin", UNRANKED_TENSOR) => MlirType::tensor(self.ty(cursor)?, None),
            (b"builtin", code) => NAMED_TYPES.iter().find(|ty| ty.0 == code).map_or_else(unknown, |ty| named(ty.1)),
            (b"quant", code) => self.quantized_type(code, cursor)?.unwrap_or_else(unknown),
            _ => unknown(),
        })
    }
}

fn constant(ty: &ValueType, stored: SharedBytes, at: &Cursor) -> Result<Attribute, Error> {
    let size = stored.len();
    let wrong = || at.corrupt(format!("{size} bytes of data are not a {}", ty.ty()));
    let tensor = if ty.ty().is_static() { from_storage(ty, stored)? } else { None };
    Ok(Attribute::Dense(Rc::new((tensor.ok_or_else(wrong)?, ty.element))))
}

fn dimension(cursor: &mut Cursor) -> Result<usize, Error> {
    match cursor.signed()? {
        i64::MIN => Ok(Type::DYNAMIC),
        size => usize::try_from(size).map_err(|_| cursor.corrupt(format!("a dimension is {size}"))),
    }
}
