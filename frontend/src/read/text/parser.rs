//! What every part of the grammar uses: lists, nesting, and skipping what does not matter.

use std::ops::{Deref, DerefMut};

use super::lexer::{Kind, Lexer};
use crate::error::Error;

/// How deep modules, attributes and lists of constants may nest, which bounds the stack.
const MAX_DEPTH: usize = 64;

pub(super) struct Parser<'a> {
    lexer: Lexer<'a>,
    depth: usize,
}

impl<'a> Deref for Parser<'a> {
    type Target = Lexer<'a>;

    fn deref(&self) -> &Lexer<'a> {
        &self.lexer
    }
}

impl DerefMut for Parser<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.lexer
    }
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a [u8]) -> Result<Self, Error> {
        Ok(Self { lexer: Lexer::new(source)?, depth: 0 })
    }

    /// Runs `parse` one level deeper. Every recursion of the grammar passes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        ensure!(self.depth < MAX_DEPTH, self.error(self.peek().start, format!("nesting is deeper than {MAX_DEPTH}")));
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// One or more items, with commas between them.
    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between `open` and `close`, with commas between them.
    pub(super) fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.expect(open)?;
        let items = if self.peek().is(close) { Vec::new() } else { self.nested(|parser| parser.separated(item))? };
        self.expect(close)?;
        Ok(items)
    }

    /// Skips the next token, which is a bracket, and all up to the one that closes it.
    pub(super) fn skip_brackets(&mut self) -> Result<(), Error> {
        let mut open = 0;
        loop {
            ensure!(self.peek().kind != Kind::End, self.expected("a closing bracket"));
            match self.next()?.text {
                b"(" | b"[" | b"{" | b"<" => open += 1,
                b")" | b"]" | b"}" | b">" => open -= 1,
                _ => {}
            }
            if open <= 0 {
                return Ok(());
            }
        }
    }

    /// Skips a `loc(...)`. Messages point into the text that was read, not into what it was made from.
    pub(super) fn skip_location(&mut self) -> Result<(), Error> {
        if self.eat("loc")? {
            ensure!(self.peek().is("("), self.expected("'('"));
            self.skip_brackets()?;
        }
        Ok(())
    }
}
