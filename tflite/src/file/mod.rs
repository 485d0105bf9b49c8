//! The parts of a TensorFlow Lite file, as views of its bytes.

mod accessors;
mod data;
mod declared;
#[rustfmt::skip]
pub mod schema;
mod sparse;

use tosajit_frontend::{Budget, SharedBytes};

pub use self::accessors::{List, Member};
use self::accessors::{Table, Union};
pub use self::declared::{Affine, Declared, Scales};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct File<'a> {
    bytes: &'a SharedBytes,
    model: schema::Model<'a>,
}

#[derive(Clone, Copy)]
pub struct Subgraph<'a> {
    pub file: File<'a>,
    pub index: i64,
    pub table: schema::SubGraph<'a>,
}

/// A subgraph that can be called from outside, and what its tensors are then called.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub key: &'a [u8],
    pub subgraph: i64,
    pub table: schema::SignatureDef<'a>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a SharedBytes) -> Result<Self> {
        let model = schema::Model::from(Table::root(bytes)?);
        let version = model.version()?;
        ensure!(version == 3, unsupported!("the TensorFlow Lite file has version {version} of the schema, not 3"));
        Ok(Self { bytes, model })
    }

    pub fn subgraph(self, index: impl Into<i64>) -> Result<Subgraph<'a>> {
        let index = index.into();
        Ok(Subgraph { file: self, index, table: self.model.subgraphs()?.at(index, "subgraph")? })
    }

    /// A file that lists none has one, `main`, for its first subgraph.
    pub fn signatures(self, budget: &Budget) -> Result<Vec<Signature<'a>>> {
        let signature = |table: schema::SignatureDef<'a>| {
            budget.spend_on_values(1 + table.signature_key()?.len())?;
            Ok(Signature { key: table.signature_key()?, subgraph: table.subgraph_index()?.into(), table })
        };
        let listed: Vec<_> =
            self.model.signature_defs()?.iter().map(|table| signature(table?)).collect::<Result<_>>()?;
        let unlisted = Signature { key: b"main", subgraph: 0, table: Default::default() };
        Ok(if listed.is_empty() { vec![unlisted] } else { listed })
    }

    /// The builtin code of an operator, and its name if it is custom.
    pub fn code_of(self, operator: schema::Operator) -> Result<(i32, &'a [u8])> {
        let code = self.model.operator_codes()?.at(operator.opcode_index()?, "operator code")?;
        // Codes once had a byte. Each field is 0 where a writer knows only the other.
        Ok((code.builtin_code()?.max(code.deprecated_builtin_code()?.into()), code.custom_code()?))
    }

    pub fn custom_options(self, operator: schema::Operator<'a>) -> Result<&'a [u8]> {
        let (offset, size) = (operator.large_custom_options_offset()?, operator.large_custom_options_size()?);
        Ok(self.appended(offset, size)?.unwrap_or(operator.custom_options()?))
    }

    pub fn has_metadata(self) -> Result<bool> {
        Ok(self.model.metadata()?.count() > 0)
    }

    /// A flatbuffer ends at 2 GiB, so large data may follow it. An offset of 0 or 1 says that they do not.
    fn appended(self, offset: u64, size: u64) -> Result<Option<&'a [u8]>> {
        let bytes = || self.bytes.get(offset as usize..)?.get(..size as usize);
        (offset > 1).then(|| bytes().ok_or_else(|| invalid!("{size} bytes at {offset} lie past its end"))).transpose()
    }
}

impl<'a> Subgraph<'a> {
    pub fn tensor(self, index: i32) -> Result<Declared<'a>> {
        Declared::new(self, index, self.table.tensors()?.at(index, "tensor")?)
    }
}

/// The options of an operator. If it has none of that kind, each has its default.
pub fn options<'a, T: Member<'a>>(operator: schema::Operator<'a>) -> Result<T> {
    let held = match T::UNION == Union::BuiltinOptions {
        true => T::of(operator.builtin_options_type()?, operator.builtin_options()?),
        false => T::of(operator.builtin_options_2_type()?, operator.builtin_options_2()?),
    };
    Ok(held.unwrap_or_default())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
