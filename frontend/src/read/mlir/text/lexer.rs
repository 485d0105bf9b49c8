//! Splits MLIR text into tokens. It works on bytes, so a comment may be in any encoding.

use crate::error::Error;
use crate::graph::{Location, Type};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `tosa.add`, `i32`, `true`.
    Word,
    /// `%0`.
    Value,
    /// `@main`.
    Symbol,
    /// `#loc1`, `#tosa.nan_mode`.
    Hash,
    /// `!tosa.shape`.
    Bang,
    /// `^bb0`.
    Label,
    /// `12`, `-1.5e3`, `0x7F800000`.
    Number,
    /// With its quotes and escapes.
    String,
    /// `->`, `{-#`, `#-}`, or one character.
    Punctuation,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    /// The offset of `text` in the source.
    pub start: usize,
}

impl<'a> Token<'a> {
    pub(super) fn is(self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    /// The text, without the quotes of a string or the `@` of a symbol.
    pub(super) fn content(self) -> &'a [u8] {
        match self.text {
            [b'"', content @ .., b'"'] | [b'@', b'"', content @ .., b'"'] | [b'@', content @ ..] => content,
            text => text,
        }
    }

    /// The content as a name; empty, and so the name of nothing, if it is not UTF-8.
    pub(super) fn name(self) -> &'a str {
        std::str::from_utf8(self.content()).unwrap_or_default()
    }

    /// The content, with its escapes decoded.
    pub(super) fn unescaped(self) -> Vec<u8> {
        let (mut rest, mut bytes) = (self.content(), Vec::new());
        while let [first, tail @ ..] = rest {
            let hex = || const_hex::decode_to_array::<_, 1>(tail.get(..2)?).ok();
            let (byte, skipped) = match (first, tail) {
                (b'\\', [b'n', ..]) => (b'\n', 1),
                (b'\\', [b't', ..]) => (b'\t', 1),
                (b'\\', [next, ..]) => hex().map_or((*next, 1), |[byte]| (byte, 2)),
                _ => (*first, 0),
            };
            bytes.push(byte);
            rest = &tail[skipped..];
        }
        bytes
    }

    /// The text, cut to a length that suits a message.
    pub(super) fn shown(self) -> String {
        const SHOWN: usize = 40;
        let shown = String::from_utf8_lossy(&self.text[..self.text.len().min(SHOWN)]);
        format!("{shown}{}", if self.text.len() > SHOWN { "..." } else { "" })
    }

    /// The token as a message quotes it.
    pub(super) fn quoted(self) -> String {
        if self.kind == Kind::End { "the end of the file".into() } else { format!("'{}'", self.shown()) }
    }
}

/// A line and a column, both from 1, and the offset that they are of.
#[derive(Clone, Copy)]
struct Position {
    offset: usize,
    line: usize,
    column: usize,
}

impl Position {
    fn start(source: &[u8]) -> Self {
        Self { offset: if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }, line: 1, column: 1 }
    }

    fn advanced(self, source: &[u8], offset: usize) -> Self {
        let passed = &source[self.offset..offset];
        let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        let column = match memchr::memrchr(b'\n', passed) {
            Some(newline) => 1 + characters(&passed[newline + 1..]),
            None => self.column + characters(passed),
        };
        Self { offset, line: self.line + memchr::memchr_iter(b'\n', passed).count(), column }
    }
}

/// The source, and its next token.
pub(super) struct Lexer<'a> {
    source: &'a [u8],
    token: Token<'a>,
    /// The last position that was asked for. Counting goes on from there, so that the time stays linear.
    counted: Position,
    /// Whether a comment or a source location has been skipped.
    pub has_remarks: bool,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a [u8]) -> Result<Self, Error> {
        let counted = Position::start(source);
        let token = Token { kind: Kind::End, text: &[], start: counted.offset };
        let mut lexer = Self { source, token, counted, has_remarks: false };
        lexer.next()?;
        Ok(lexer)
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.token
    }

    pub(super) fn next(&mut self) -> Result<Token<'a>, Error> {
        let following = self.scan(self.token.start + self.token.text.len())?;
        Ok(std::mem::replace(&mut self.token, following))
    }

    /// Makes `token` the next one, and gives the one that was.
    pub(super) fn resume_at(&mut self, token: Token<'a>) -> Token<'a> {
        std::mem::replace(&mut self.token, token)
    }

    /// Takes the next token if it is `text`.
    pub(super) fn eat(&mut self, text: &str) -> Result<bool, Error> {
        let found = self.token.is(text);
        if found {
            self.next()?;
        }
        Ok(found)
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text)? { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    pub(super) fn expect_kind(&mut self, kind: Kind, description: &str) -> Result<Token<'a>, Error> {
        if self.token.kind == kind { self.next() } else { Err(self.expected(description)) }
    }

    /// Takes the dimensions that open a tensor type, such as `1x?x4x`, which do not split into ordinary tokens.
    pub(super) fn dimensions(&mut self) -> Result<Vec<usize>, Error> {
        let (mut start, mut dims) = (self.token.start, Vec::new());
        loop {
            let end = self.skip(start, |byte| byte.is_ascii_digit() || byte == b'?');
            if end == start || self.source.get(end) != Some(&b'x') {
                self.token = self.scan(start)?;
                return Ok(dims);
            }
            let token = Token { kind: Kind::Number, text: &self.source[start..end], start };
            let size = token.name().parse::<i64>().map(|size| size as usize);
            let size = if token.is("?") { Ok(Type::DYNAMIC) } else { size };
            dims.push(size.map_err(|_| self.error(start, format!("{} is not a valid dimension", token.quoted())))?);
            start = end + 1;
        }
    }

    /// Takes the `*x` that opens an unranked tensor type.
    pub(super) fn eat_unranked(&mut self) -> Result<bool, Error> {
        let found = self.source[self.token.start..].starts_with(b"*x");
        if found {
            self.token = self.scan(self.token.start + 2)?;
        }
        Ok(found)
    }

    /// Where the next token is.
    pub(super) fn location(&mut self) -> Location {
        self.counted = self.counted.advanced(self.source, self.token.start);
        let Position { offset, line, column } = self.counted;
        Location::Text { line, column, span: offset..offset + self.token.text.len() }
    }

    pub(super) fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        let Position { line, column, .. } = Position::start(self.source).advanced(self.source, offset);
        Error::Syntax { line, column, message: message.into() }
    }

    pub(super) fn expected(&self, description: &str) -> Error {
        self.error(self.token.start, format!("expected {description}, found {}", self.token.quoted()))
    }

    /// For valid MLIR that this reader does not take.
    pub(super) fn unsupported(&self, offset: usize, what: &str) -> Error {
        let Position { line, column, .. } = Position::start(self.source).advanced(self.source, offset);
        Error::Unsupported(format!("{what} at line {line}, column {column} is not supported"))
    }

    /// The first offset from `start` on whose byte is not `wanted`.
    fn skip(&self, start: usize, wanted: impl Fn(u8) -> bool) -> usize {
        start + self.source[start..].iter().take_while(|&&byte| wanted(byte)).count()
    }

    fn scan(&mut self, from: usize) -> Result<Token<'a>, Error> {
        let mut start = self.skip(from, |byte| byte.is_ascii_whitespace());
        while self.source[start..].starts_with(b"//") {
            self.has_remarks = true;
            let line_end = self.skip(start, |byte| byte != b'\n' && byte != b'\r');
            start = self.skip(line_end, |byte| byte.is_ascii_whitespace());
        }
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
        let suffix = || self.skip(start + 1, |byte| in_word(byte) || byte == b'-');
        let (kind, end) = match self.source[start..] {
            [] => (Kind::End, start),
            [b'{', b'-', b'#', ..] | [b'#', b'-', b'}', ..] => (Kind::Punctuation, start + 3),
            [b'"', ..] => (Kind::String, self.string_end(start)?),
            [b'@', b'"', ..] => (Kind::Symbol, self.string_end(start + 1)?),
            [b'@', ..] => (Kind::Symbol, suffix()),
            [b'%', ..] => (Kind::Value, suffix()),
            [b'#', ..] => (Kind::Hash, suffix()),
            [b'!', ..] => (Kind::Bang, suffix()),
            [b'^', ..] => (Kind::Label, suffix()),
            [b'-', b'>', ..] => (Kind::Punctuation, start + 2),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => (Kind::Number, self.number_end(start)),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, self.skip(start, in_word)),
            [byte, ..] if byte.is_ascii_punctuation() => (Kind::Punctuation, start + 1),
            [byte, ..] => {
                let rest = &self.source[start..self.source.len().min(start + char::MAX.len_utf8())];
                let character = rest.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                let found =
                    character.map_or(format!("byte {byte:#04x}"), |c| format!("character U+{:04X}", u32::from(c)));
                return Err(self.error(start, format!("the {found} may stand only in a comment or a string")));
            }
        };
        Ok(Token { kind, text: &self.source[start..end], start })
    }

    fn string_end(&self, quote: usize) -> Result<usize, Error> {
        let mut from = quote + 1;
        while let Some(found) = self.source.get(from..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
            match self.source[from + found] {
                b'"' => return Ok(from + found + 1),
                b'\\' => from += found + 2,
                _ => break,
            }
        }
        Err(self.error(quote, "this string has no closing quote"))
    }

    fn number_end(&self, start: usize) -> usize {
        let digits = |from| self.skip(from, |byte| byte.is_ascii_digit());
        let mut end = digits(start + 1);
        if self.source[end..].starts_with(b"x") {
            return self.skip(end + 1, |byte| byte.is_ascii_hexdigit());
        }
        if self.source[end..].starts_with(b".") {
            end = digits(end + 1);
        }
        match self.source[end..] {
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 2),
            _ => end,
        }
    }
}
