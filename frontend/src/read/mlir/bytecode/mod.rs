//! Decodes MLIR bytecode, as LLVM's `mlir/docs/BytecodeFormat.md` describes it. This file has the header and the
//! tables that operations refer to.

mod attribute;
mod cursor;
mod operation;
mod properties;
mod quantized;

use std::rc::Rc;

use self::attribute::Entry;
use self::cursor::Cursor;
use super::syntax::{Attribute, MlirType, Module};
use crate::error::Error;
use crate::graph::SharedBytes;
use crate::read::budget::Budget;

const MAGIC: &[u8] = b"ML\xEFR";

/// The versions of the format that changed what this reader meets.
mod version {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_LIST_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const LATEST: u64 = 6;
}

mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const OPERATIONS: usize = 4;
    pub const RESOURCES: usize = 5;
    pub const RESOURCE_SIZES: usize = 6;
    pub const PROPERTIES: usize = 8;
    pub const COUNT: usize = 9;
}

struct Decoder<'a> {
    file: &'a SharedBytes,
    budget: &'a Budget,
    version: u64,
    strings: Vec<&'a [u8]>,
    dialects: Vec<&'a [u8]>,
    /// The name of each kind of operation, and whether its writer knew it and so encoded its properties.
    operation_names: Vec<(Rc<str>, bool)>,
    attributes: Vec<Entry<'a, Attribute>>,
    types: Vec<Entry<'a, MlirType>>,
    properties: Vec<Cursor<'a>>,
    /// The name of each resource of a dialect, and its encoding, which is empty if the data was left out.
    resources: Vec<(&'a [u8], Cursor<'a>)>,
    /// How deep the decoding of attributes and types is now, and the deepest that the current one has reached.
    depth: usize,
    deepest: usize,
    operations_read: usize,
    module: Module,
}

pub(super) fn decode(file: &SharedBytes, budget: &Budget) -> Result<Module, Error> {
    let mut cursor = Cursor::new(file);
    cursor.take(MAGIC.len())?;
    let version = cursor.varint()?;
    let too_new = || format!("the MLIR bytecode is of version {version}; tosajit reads up to {}", version::LATEST);
    ensure!(version <= version::LATEST, Error::Unsupported(too_new()));
    // The name of the producer.
    while cursor.byte()? != 0 {}
    let mut sections = [None; section::COUNT];
    while !cursor.is_empty() {
        let (id, data) = cursor.section()?;
        let slot = sections.get_mut(usize::from(id)).filter(|slot| slot.is_none());
        *slot.ok_or_else(|| data.corrupt(format!("section {id} is unknown or repeated")))? = Some(data);
    }
    let required = |id: usize| sections[id].ok_or_else(|| cursor.corrupt(format!("section {id} is missing")));

    let mut decoder = Decoder {
        file,
        budget,
        version,
        strings: strings(required(section::STRINGS)?)?,
        dialects: Vec::new(),
        operation_names: Vec::new(),
        attributes: Vec::new(),
        types: Vec::new(),
        properties: if version >= version::PROPERTIES {
            required(section::PROPERTIES)?.list(Cursor::blob)?
        } else {
            Vec::new()
        },
        resources: Vec::new(),
        depth: 0,
        deepest: 0,
        operations_read: 0,
        // Bytecode has a location for every operation.
        module: Module { has_remarks: true, ..Module::default() },
    };
    decoder.read_dialects(required(section::DIALECTS)?)?;
    decoder.read_entries(required(section::ENTRY_SIZES)?, required(section::ENTRIES)?)?;
    if let Some(sizes) = sections[section::RESOURCE_SIZES] {
        decoder.read_resources(sizes, required(section::RESOURCES)?)?;
    }
    decoder.module.operations = decoder.top_level(required(section::OPERATIONS)?)?;
    Ok(decoder.module)
}

/// The lengths of the strings, last first, and then the strings, each with a NUL.
fn strings(mut cursor: Cursor<'_>) -> Result<Vec<&[u8]>, Error> {
    let lengths = cursor.list(Cursor::index)?;
    let string = |&length: &usize| Ok(&cursor.take(length)?.rest()[..length.saturating_sub(1)]);
    lengths.iter().rev().map(string).collect()
}

impl<'a> Decoder<'a> {
    /// A string, and the flag that follows its index since the version `since`.
    fn flagged_string(&self, cursor: &mut Cursor, since: u64) -> Result<(&'a [u8], bool), Error> {
        let (index, flag) = if self.version >= since { cursor.flagged()? } else { (cursor.index()?, false) };
        Ok((cursor.item(&self.strings, index)?, flag))
    }

    fn read_dialects(&mut self, mut cursor: Cursor<'a>) -> Result<(), Error> {
        self.dialects = cursor.list(|cursor| {
            let (name, has_version) = self.flagged_string(cursor, version::DIALECT_VERSIONS)?;
            if has_version {
                cursor.section()?;
            }
            Ok(name)
        })?;
        if self.version >= version::OPTIONAL_ARGUMENT_LOCATIONS {
            // The number of names.
            cursor.varint()?;
        }
        while !cursor.is_empty() {
            let dialect = *cursor.reference(&self.dialects)?;
            let names = cursor.list(|cursor| {
                let (name, registered) = self.flagged_string(cursor, version::PROPERTIES)?;
                self.budget.spend(dialect.len() + name.len())?;
                Ok((String::from_utf8_lossy(&[dialect, name].join(&b'.')).into(), registered))
            })?;
            self.operation_names.extend(names);
        }
        Ok(())
    }

    /// Finds each attribute and type, in groups by dialect. They are decoded when they are first used.
    fn read_entries(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<(), Error> {
        let attributes = sizes.index()?;
        // The number of types.
        sizes.index()?;
        while !sizes.is_empty() {
            let dialect = *sizes.reference(&self.dialects)?;
            for _ in 0..sizes.index()? {
                let (size, binary) = sizes.flagged()?;
                let encoding = data.take(size)?;
                if self.attributes.len() < attributes {
                    self.attributes.push(Entry::new(dialect, binary, encoding));
                } else {
                    self.types.push(Entry::new(dialect, binary, encoding));
                }
            }
        }
        Ok(())
    }

    /// Finds each resource. The groups of external providers come first, and nothing refers to them.
    fn read_resources(&mut self, mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<(), Error> {
        let mut group = |sizes: &mut Cursor<'a>| {
            // Its provider.
            sizes.varint()?;
            sizes.list(|sizes| {
                let (name, size, _kind) = (*sizes.reference(&self.strings)?, sizes.index()?, sizes.byte()?);
                Ok((name, data.take(size)?))
            })
        };
        sizes.list(&mut group)?;
        while !sizes.is_empty() {
            self.resources.extend(group(&mut sizes)?);
        }
        Ok(())
    }
}
