//! The names of values, and their scopes.

use std::ops::Range;

use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::error::Error;
use crate::read::mlir::syntax::{MlirType, Value};

impl<'a> Parser<'a> {
    /// Runs `parse`, and then forgets the names that it defined.
    pub(super) fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let outer = self.names_in_order.len();
        let result = self.nested(parse);
        for name in self.names_in_order.drain(outer..) {
            self.names.remove(name);
        }
        result
    }

    pub(super) fn new_values(&mut self, types: impl IntoIterator<Item = MlirType>) -> Range<Value> {
        let first = self.module.types.len();
        self.module.types.extend(types);
        first..self.module.types.len()
    }

    pub(super) fn define(&mut self, name: Token<'a>, values: Range<Value>) -> Result<(), Error> {
        let fresh = self.names.insert(name.text, values).is_none();
        ensure!(fresh, self.error(name.start, format!("{} is defined twice", name.quoted())));
        self.names_in_order.push(name.text);
        Ok(())
    }

    /// `%name` or `%name#1`.
    pub(super) fn operand(&mut self) -> Result<Value, Error> {
        let name = self.expect_kind(Kind::Value, "an operand")?;
        let number = self.peek().name().strip_prefix('#').and_then(|number| number.parse().ok());
        if number.is_some() {
            self.next()?;
        }
        let problem = |what: &str| self.error(name.start, format!("{} {what}", name.quoted()));
        let values = self.names.get(name.text).ok_or_else(|| problem("is not defined before this use"))?;
        values.clone().nth(number.unwrap_or(0)).ok_or_else(|| problem("has no result of that number"))
    }

    /// Operands with commas between them, if any are next.
    pub(super) fn operands(&mut self) -> Result<Vec<Value>, Error> {
        if self.peek().kind == Kind::Value { self.separated(Self::operand) } else { Ok(Vec::new()) }
    }

    /// That `values` have the types that the text at `offset` gives them.
    pub(super) fn check_types(&self, offset: usize, values: &[Value], types: &[MlirType]) -> Result<(), Error> {
        let counts = || format!("{} values have {} types", values.len(), types.len());
        ensure!(values.len() == types.len(), self.error(offset, counts()));
        for (index, (&value, written)) in values.iter().zip(types).enumerate() {
            let found = &self.module.types[value];
            // The importer refuses any other type by its name.
            let same = !matches!(found, MlirType::Value(_)) || found == written;
            ensure!(same, self.error(offset, format!("value {index} is a {found}, but is used as a {written}")));
        }
        Ok(())
    }
}
