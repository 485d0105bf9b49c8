//! What every part of the grammar uses: lists, nesting, aliases, and skipping what does not matter.

use std::ops::{Deref, DerefMut, Range};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lexer::{Kind, Lexer, Token};
use crate::error::Error;
use crate::memory;
use crate::read::mlir::syntax::{Attribute, MAX_DEPTH, Module, Value};

pub(super) struct Parser<'a> {
    lexer: Lexer<'a>,
    depth: usize,
    /// The greatest depth since the start of the alias that is being defined.
    deepest: usize,
    /// What `#name` and `!name` stand for, and how deep that nests.
    aliases: FxHashMap<&'a [u8], (Attribute, usize)>,
    /// The names of operations and attributes, which recur.
    words: FxHashMap<&'a [u8], Rc<str>>,
    /// The names of values that are visible. One name stands for several values after `%name:2 =`.
    pub names: FxHashMap<&'a [u8], Range<Value>>,
    pub names_in_order: Vec<&'a [u8]>,
    pub module: Module,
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
        Ok(Self {
            lexer: Lexer::new(source)?,
            depth: 0,
            deepest: 0,
            aliases: FxHashMap::default(),
            words: FxHashMap::default(),
            names: FxHashMap::default(),
            names_in_order: Vec::new(),
            module: Module::default(),
        })
    }

    fn reach(&mut self, depth: usize) -> Result<(), Error> {
        ensure!(depth <= MAX_DEPTH, self.error(self.peek().start, format!("nesting is deeper than {MAX_DEPTH}")));
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    /// Runs `parse` one level deeper. Every recursion of the grammar passes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        self.reach(self.depth + 1)?;
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// `#name = attribute` or `!name = type`, at the top of the file.
    pub(super) fn define_alias(&mut self) -> Result<(), Error> {
        let name = self.next()?;
        self.expect("=")?;
        self.deepest = 0;
        let value = self.attribute()?;
        self.aliases.insert(name.text, (value, self.deepest));
        Ok(())
    }

    /// Takes the next token if it is an alias, and gives what it stands for.
    pub(super) fn alias(&mut self) -> Result<Option<Attribute>, Error> {
        let Some((value, height)) = self.aliases.get(self.peek().text).cloned() else { return Ok(None) };
        self.reach(self.depth + height)?;
        self.next()?;
        Ok(Some(value))
    }

    /// The text of a word or a string.
    pub(super) fn word(&mut self, token: Token<'a>) -> Rc<str> {
        self.words.entry(token.text).or_insert_with(|| String::from_utf8_lossy(&token.unescaped()).into()).clone()
    }

    /// One or more items, with commas between them.
    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            memory::reserve(&mut items, 1)?;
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
        self.next()?;
        self.skip_to_closing_bracket()?;
        self.next().map(drop)
    }

    /// Skips to the bracket that closes the innermost open one.
    pub(super) fn skip_to_closing_bracket(&mut self) -> Result<(), Error> {
        let mut open = 0_usize;
        loop {
            ensure!(self.peek().kind != Kind::End, self.expected("a closing bracket"));
            match self.peek().text {
                b"(" | b"[" | b"{" | b"<" => open += 1,
                b")" | b"]" | b"}" | b">" if open == 0 => return Ok(()),
                b")" | b"]" | b"}" | b">" => open -= 1,
                _ => {}
            }
            self.next()?;
        }
    }

    /// Skips a `loc(...)`. Messages point into the text that was read, not into what it was made from.
    pub(super) fn skip_location(&mut self) -> Result<(), Error> {
        if self.eat("loc")? {
            self.has_remarks = true;
            ensure!(self.peek().is("("), self.expected("'('"));
            self.skip_brackets()?;
        }
        Ok(())
    }
}
