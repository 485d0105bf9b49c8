//! Operations and regions: the generic form, and the custom form that most of TOSA shares.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::error::Error;
use crate::read::mlir::import::unsupported_operator;
use crate::read::mlir::syntax::{Block, Dictionary, FunctionType, MlirType, Operation, Value};

/// What follows the name of an operation.
#[derive(Default)]
pub(super) struct Parts {
    pub operands: Vec<Value>,
    pub results: Vec<MlirType>,
    pub attributes: Dictionary,
    pub regions: Vec<Block>,
}

/// The name and the type of a block's argument.
pub(super) type Argument<'a> = (Token<'a>, MlirType);

impl<'a> Parser<'a> {
    pub(super) fn operation(&mut self) -> Result<Operation, Error> {
        let names = self.result_names()?;
        let token = self.peek();
        let known = token.content().contains(&b'.') || matches!(token.text, b"module" | b"return" | b"call");
        ensure!(matches!(token.kind, Kind::Word | Kind::String) && known, self.expected("an operation of MLIR"));
        let location = self.location();
        self.next()?;
        let name: Rc<str> = match token.text {
            b"module" => "builtin.module".into(),
            b"return" => "func.return".into(),
            b"call" => "func.call".into(),
            _ => self.word(token),
        };
        let parts = if token.kind == Kind::String { Some(self.generic()?) } else { self.custom(&name)? };
        let Some(Parts { operands, results, attributes, regions }) = parts else {
            // The rest of the block cannot be parsed, but matters only if its function is the one that is wanted.
            self.skip_block().map_err(|_| unsupported_operator(&name, location.clone()))?;
            let (operands, results, attributes, regions) = Default::default();
            return Ok(Operation { name, operands, results, attributes, regions, location });
        };
        self.skip_location()?;

        let named = names.iter().fold(0_usize, |sum, &(_, count)| sum.saturating_add(count));
        let miscounted = || format!("{name} has {} results, but {named} are named", results.len());
        ensure!(names.is_empty() || named == results.len(), self.error(token.start, miscounted()));
        let results = self.new_values(results);
        let mut first = results.start;
        for (name, count) in names {
            self.define(name, first..first + count)?;
            first += count;
        }
        Ok(Operation { name, operands, results: results.collect(), attributes, regions, location })
    }

    /// Skips to the `}` of the block.
    fn skip_block(&mut self) -> Result<(), Error> {
        while !self.peek().is("}") {
            ensure!(self.peek().kind != Kind::End, self.expected("'}'"));
            if self.peek().is("{") { self.skip_brackets()? } else { self.next().map(drop)? }
        }
        Ok(())
    }

    /// The `%a, %b:2 =` before an operation's name, if any, as names and how many results each stands for.
    fn result_names(&mut self) -> Result<Vec<(Token<'a>, usize)>, Error> {
        if self.peek().kind != Kind::Value {
            return Ok(Vec::new());
        }
        let names = self.separated(|parser| {
            let name = parser.expect_kind(Kind::Value, "the name of a result")?;
            if !parser.eat(":")? {
                return Ok((name, 1));
            }
            let count = parser.peek().name().parse().map_err(|_| parser.expected("the number of results"))?;
            parser.next().map(|_| (name, count))
        })?;
        self.expect("=")?;
        Ok(names)
    }

    /// `(operands) <{properties}> (regions) {attributes} : type`.
    fn generic(&mut self) -> Result<Parts, Error> {
        let mut parts = Parts { operands: self.list(["(", ")"], Self::operand)?, ..Parts::default() };
        self.optional_properties(&mut parts.attributes)?;
        if self.peek().is("(") {
            parts.regions = self.list(["(", ")"], |parser| parser.region(Vec::new()))?;
        }
        self.optional_dictionary(&mut parts.attributes)?;
        self.signature(parts)
    }

    /// `operands name(value) {attributes} : type`.
    pub(super) fn plain(&mut self) -> Result<Parts, Error> {
        let mut parts = Parts { operands: self.operands()?, ..Parts::default() };
        self.inline_attributes(&mut parts.attributes)?;
        self.optional_properties(&mut parts.attributes)?;
        self.optional_dictionary(&mut parts.attributes)?;
        self.signature(parts)
    }

    /// `: (operand types) -> result types`.
    pub(super) fn signature(&mut self, parts: Parts) -> Result<Parts, Error> {
        self.expect(":")?;
        let start = self.peek().start;
        let FunctionType { operands, results } = self.function_type()?;
        self.check_types(start, &parts.operands, &operands)?;
        Ok(Parts { results, ..parts })
    }

    /// `{^label(arguments): operations}`. Without a label, the block has the `arguments` that its operation named.
    pub(super) fn region(&mut self, mut arguments: Vec<Argument<'a>>) -> Result<Block, Error> {
        self.expect("{")?;
        if self.peek().kind == Kind::Label {
            self.next()?;
            if self.peek().is("(") {
                arguments = self.list(["(", ")"], |parser| parser.argument(&mut Dictionary::default()))?;
            }
            self.expect(":")?;
        }
        self.scoped(|parser| {
            let mut block = Block::default();
            for (name, ty) in arguments {
                let value = parser.new_values([ty]);
                block.arguments.push(value.start);
                parser.define(name, value)?;
            }
            while !parser.eat("}")? {
                let token = parser.peek();
                ensure!(token.kind != Kind::Label, parser.unsupported(token.start, "a region of several blocks"));
                block.operations.push(parser.operation()?);
            }
            Ok(block)
        })
    }

    /// `%name: type {attributes}`.
    pub(super) fn argument(&mut self, attributes: &mut Dictionary) -> Result<Argument<'a>, Error> {
        let name = self.expect_kind(Kind::Value, "an argument")?;
        self.expect(":")?;
        let ty = self.ty()?;
        self.optional_dictionary(attributes)?;
        self.skip_location()?;
        Ok((name, ty))
    }
}
