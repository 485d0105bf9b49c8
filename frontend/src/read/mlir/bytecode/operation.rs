//! The encoding of operations, regions and blocks.

use super::cursor::Cursor;
use super::{Decoder, version};
use crate::error::Error;
use crate::graph::{Location, TensorNames};
use crate::read::mlir::syntax::{Attribute, Block, Dictionary, MAX_DEPTH, MlirType, Operation, Value};

/// The bits that say which parts an operation has.
mod has {
    pub const ATTRIBUTES: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 0x10;
    pub const USE_LIST_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

/// The values that operands can name, by their numbers, which start afresh in each isolated region. A region reserves
/// the numbers of all its own values, and those of the regions in it come after.
#[derive(Default)]
struct Scope {
    values: Vec<Option<Value>>,
    /// The number of the next value that the current region defines.
    next: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn top_level(&mut self, mut cursor: Cursor<'a>) -> Result<Vec<Operation>, Error> {
        Ok(self.block(&mut cursor, &mut Scope::default(), 0)?.operations)
    }

    fn region(&mut self, cursor: &mut Cursor<'a>, scope: &mut Scope, depth: usize) -> Result<Block, Error> {
        ensure!(depth <= MAX_DEPTH, cursor.corrupt(format!("nesting is deeper than {MAX_DEPTH}")));
        match cursor.index()? {
            0 => return Ok(Block::default()),
            1 => {}
            _ => return Err(Error::Unsupported("a region of several blocks is not supported".into())),
        }
        let (count, first) = (cursor.index()?, scope.values.len());
        ensure!(count <= cursor.rest().len(), cursor.corrupt("a region has more values than bytes"));
        self.budget.spend(count)?;
        scope.values.resize(first + count, None);
        let outer = std::mem::replace(&mut scope.next, first);
        let block = self.block(cursor, scope, depth)?;
        scope.values.truncate(first);
        scope.next = outer;
        Ok(block)
    }

    fn define(&mut self, cursor: &Cursor, scope: &mut Scope, types: Vec<MlirType>) -> Result<Vec<Value>, Error> {
        let values = self.module.types.len()..self.module.types.len() + types.len();
        let slots = scope.values.get_mut(scope.next..scope.next + types.len());
        let slots = slots.ok_or_else(|| cursor.corrupt("a region has more values than it declares"))?;
        slots.iter_mut().zip(values.clone()).for_each(|(slot, value)| *slot = Some(value));
        scope.next += types.len();
        self.module.types.extend(types);
        Ok(values.collect())
    }

    fn block(&mut self, cursor: &mut Cursor<'a>, scope: &mut Scope, depth: usize) -> Result<Block, Error> {
        let (count, has_arguments) = cursor.flagged()?;
        let mut arguments = Vec::new();
        if has_arguments {
            let types = cursor.list(|cursor| self.argument_type(cursor))?;
            arguments = self.define(cursor, scope, types)?;
            if self.version >= version::USE_LIST_ORDERS && cursor.byte()? != 0 {
                skip_use_list_orders(cursor, arguments.len())?;
            }
        }
        let operations = (0..count).map(|_| self.operation(cursor, scope, depth)).collect::<Result<_, _>>()?;
        Ok(Block { arguments, operations })
    }

    fn argument_type(&mut self, cursor: &mut Cursor) -> Result<MlirType, Error> {
        let optional = self.version >= version::OPTIONAL_ARGUMENT_LOCATIONS;
        let (index, has_location) = if optional { cursor.flagged()? } else { (cursor.index()?, true) };
        if has_location {
            cursor.varint()?;
        }
        self.type_at(cursor, index)
    }

    fn operation(&mut self, cursor: &mut Cursor<'a>, scope: &mut Scope, depth: usize) -> Result<Operation, Error> {
        let (name, registered) = cursor.reference(&self.operation_names)?.clone();
        let parts = cursor.byte()?;
        let has = |part: u8| parts & part != 0;
        let location = self.location(cursor, &name)?;

        let mut attributes = Dictionary::default();
        if has(has::ATTRIBUTES) {
            let Attribute::Dictionary(dictionary) = self.attribute(cursor)? else {
                return Err(cursor.corrupt("an operation's attributes are no dictionary"));
            };
            self.budget.spend(dictionary.0.len() * size_of::<usize>())?;
            attributes = (*dictionary).clone();
        }
        if has(has::PROPERTIES) {
            let index = cursor.index()?;
            let encoding = if registered { Some(*cursor.item(&self.properties, index)?) } else { None };
            self.properties(&name, encoding, &location, &mut attributes)?;
        }
        let types = if has(has::RESULTS) { cursor.list(|cursor| self.ty(cursor))? } else { Vec::new() };
        let operand = |cursor: &mut Cursor| {
            cursor.reference(&scope.values)?.ok_or_else(|| cursor.corrupt("a value is used before it is defined"))
        };
        let operands = if has(has::OPERANDS) { cursor.list(operand)? } else { Vec::new() };
        if has(has::SUCCESSORS) {
            cursor.list(Cursor::varint)?;
        }
        if has(has::USE_LIST_ORDERS) {
            skip_use_list_orders(cursor, types.len())?;
        }
        let regions = if has(has::REGIONS) { self.regions(cursor, scope, depth + 1)? } else { Vec::new() };
        Ok(Operation { name, operands, results: self.define(cursor, scope, types)?, attributes, regions, location })
    }

    /// The position of the operation, and the name that a converter gave it.
    fn location(&mut self, cursor: &mut Cursor, name: &str) -> Result<Location, Error> {
        const SHOWN: usize = 100;
        let mut names = TensorNames::default();
        if let Attribute::Text(label) = self.attribute(cursor)? {
            names.results.push(String::from_utf8_lossy(&label[..label.len().min(SHOWN)]).into());
        }
        let index = self.operations_read;
        self.operations_read += usize::from(!matches!(name, "builtin.module" | "func.func"));
        Ok(Location::Binary { index, names: names.into() })
    }

    fn regions(&mut self, cursor: &mut Cursor<'a>, scope: &mut Scope, depth: usize) -> Result<Vec<Block>, Error> {
        let (count, isolated) = cursor.flagged()?;
        let (mut section, mut fresh) = (None, Scope::default());
        if isolated && self.version >= version::REGION_SECTIONS {
            section = Some(cursor.section()?.1);
        }
        let (cursor, scope) = (section.as_mut().unwrap_or(cursor), if isolated { &mut fresh } else { scope });
        (0..count).map(|_| self.region(cursor, scope, depth)).collect()
    }
}

/// Skips the order of the uses of `values` values, which means nothing to a graph.
fn skip_use_list_orders(cursor: &mut Cursor, values: usize) -> Result<(), Error> {
    for _ in 0..if values > 1 { cursor.index()? } else { 1 } {
        if values > 1 {
            cursor.varint()?;
        }
        (0..cursor.flagged()?.0).try_for_each(|_| cursor.varint().map(drop))?;
    }
    Ok(())
}
