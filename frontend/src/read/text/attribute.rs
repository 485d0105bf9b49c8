//! The grammar of attributes, and their conversion to those of the graph.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::types::{FunctionType, element_named};
use crate::error::Error;
use crate::graph::{Attr, AttrKind, ElementType, NanMode, ResizeMode, RoundingMode, Tensor, float_from_bits};

/// An attribute as the text has it.
pub(super) enum Attribute<'a> {
    /// A number, and its type if one is written.
    Number(Token<'a>, Option<ElementType>),
    /// A string, a bare word, or the `Y` of `#tosa.x<Y>`: the spellings of names, flags, types and enums.
    Name(Token<'a>),
    /// `[...]` or `array<i64: ...>`.
    Array(Vec<Attribute<'a>>),
    Dictionary(Dictionary<'a>),
    Dense(Tensor),
    Function(FunctionType),
    /// Anything that the graph has no use for.
    Other,
}

#[derive(Default)]
pub(super) struct Dictionary<'a>(pub Vec<(Token<'a>, Attribute<'a>)>);

impl<'a> Dictionary<'a> {
    pub(super) fn get(&self, key: &str) -> Option<&Attribute<'a>> {
        self.0.iter().find_map(|(found, value)| (found.content() == key.as_bytes()).then_some(value))
    }

    pub(super) fn string(&self, key: &str) -> Option<String> {
        if let Attribute::Name(token) = self.get(key)? { Some(token.unescaped()) } else { None }
    }
}

impl<'a> Parser<'a> {
    /// Adds the entries of a `{key = value, flag}` to `dictionary`, if one is next.
    pub(super) fn optional_dictionary(&mut self, dictionary: &mut Dictionary<'a>) -> Result<(), Error> {
        if self.peek().is("{") {
            dictionary.0.extend(self.list(["{", "}"], |parser| {
                ensure!(
                    matches!(parser.peek().kind, Kind::Word | Kind::String),
                    parser.expected("an attribute's name")
                );
                Ok((parser.next()?, if parser.eat("=")? { parser.attribute()? } else { Attribute::Other }))
            })?);
        }
        Ok(())
    }

    /// The `<{...}>` of the generic form, if it is next.
    pub(super) fn optional_properties(&mut self, dictionary: &mut Dictionary<'a>) -> Result<(), Error> {
        if self.eat("<")? {
            self.optional_dictionary(dictionary)?;
            self.expect(">")?;
        }
        Ok(())
    }

    pub(super) fn attribute(&mut self) -> Result<Attribute<'a>, Error> {
        let token = self.peek();
        match token.text {
            b"[" => return Ok(Attribute::Array(self.list(["[", "]"], Self::attribute)?)),
            b"(" => return Ok(Attribute::Function(self.function_type()?)),
            b"{" => {
                let mut dictionary = Dictionary::default();
                self.optional_dictionary(&mut dictionary)?;
                return Ok(Attribute::Dictionary(dictionary));
            }
            b"dense_resource" => return Err(self.unsupported(token.start, "the dense_resource constant")),
            _ => {}
        }
        ensure!(!matches!(token.kind, Kind::Punctuation | Kind::Value | Kind::End), self.expected("an attribute"));
        self.next()?;
        match token.kind {
            Kind::Number => {
                Ok(Attribute::Number(token, if self.eat(":")? { Some(self.element_type()?.0) } else { None }))
            }
            Kind::Word if token.is("dense") => Ok(Attribute::Dense(self.dense()?)),
            Kind::Word if token.is("array") => self.dense_array(),
            Kind::Hash
                if token.is("#tosa.rounding_mode") || token.is("#tosa.nan_mode") || token.is("#tosa.resize_mode") =>
            {
                self.expect("<")?;
                let case = self.expect_kind(Kind::Word, "the name of a mode")?;
                self.expect(">")?;
                Ok(Attribute::Name(case))
            }
            _ if self.peek().is("<") || self.peek().is("(") => self.skip_brackets().map(|()| Attribute::Other),
            _ => Ok(Attribute::Name(token)),
        }
    }

    /// `<i64: 1, 2>` or `<i64>`, after `array`.
    fn dense_array(&mut self) -> Result<Attribute<'a>, Error> {
        self.expect("<")?;
        self.element_type()?;
        let items = if self.peek().is(":") {
            self.list([":", ">"], Self::attribute)?
        } else {
            self.expect(">").map(|()| Vec::new())?
        };
        Ok(Attribute::Array(items))
    }

    /// The attribute of the graph that `value` spells, in an operator that gives `element`s; none if it is no `kind`.
    pub(super) fn convert(
        &self,
        value: &Attribute,
        kind: AttrKind,
        element: ElementType,
    ) -> Result<Option<Attr>, Error> {
        let int = |value: &Attribute| match *value {
            Attribute::Number(token, _) => token.name().parse().ok(),
            _ => None,
        };
        Ok(match (kind, value) {
            (AttrKind::Int, _) => int(value).map(Attr::Int),
            (AttrKind::Ints, Attribute::Array(items)) => items.iter().map(int).collect::<Option<_>>().map(Attr::Ints),
            (AttrKind::Number, &Attribute::Number(token, written)) if written.is_none_or(|ty| ty == element) => {
                let bits = self.scalar(token, element)?;
                Some(float_from_bits(element, bits).map_or(Attr::Int(bits), Attr::from))
            }
            (AttrKind::Flag, Attribute::Name(token)) => token.name().parse().ok().map(Attr::Flag),
            (AttrKind::Element, Attribute::Name(token)) => element_named(token.name()).map(|named| named.0.into()),
            (AttrKind::RoundingMode, Attribute::Name(token)) => RoundingMode::from_name(token.name()).map(Attr::from),
            (AttrKind::NanMode, Attribute::Name(token)) => NanMode::from_name(token.name()).map(Attr::from),
            (AttrKind::ResizeMode, Attribute::Name(token)) => ResizeMode::from_name(token.name()).map(Attr::from),
            _ => None,
        })
    }
}
