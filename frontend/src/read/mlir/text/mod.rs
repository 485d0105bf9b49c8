//! Parses MLIR text, in the custom and the generic forms of LLVM 19 to 24, by recursive descent.

mod attribute;
mod constant;
mod custom;
mod lexer;
mod names;
mod operation;
mod parser;
mod types;

use self::lexer::Kind;
use self::parser::Parser;
use super::syntax::{Attribute, MlirType, Module};
use crate::error::Error;

pub(super) fn parse(source: &[u8]) -> Result<Module, Error> {
    let mut parser = Parser::new(source)?;
    ensure!(parser.peek().kind != Kind::End, Error::Empty);
    loop {
        match parser.peek().kind {
            Kind::End => return Ok(Module { has_remarks: parser.has_remarks, ..parser.module }),
            Kind::Hash | Kind::Bang => parser.define_alias()?,
            _ if parser.peek().is("{-#") => parser.file_metadata()?,
            _ => {
                let operation = parser.operation()?;
                parser.module.operations.push(operation);
            }
        }
    }
}

/// One attribute, as bytecode holds those that have no binary encoding.
pub(super) fn parse_attribute(source: &[u8]) -> Result<Attribute, Error> {
    Parser::new(source)?.attribute()
}

/// One type, likewise.
pub(super) fn parse_type(source: &[u8]) -> Result<MlirType, Error> {
    Parser::new(source)?.ty()
}
