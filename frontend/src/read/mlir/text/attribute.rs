//! The grammar of attributes.

use std::rc::Rc;

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::Error;
use crate::graph::ElementType;
use crate::read::mlir::syntax::{Attribute, Dictionary, Element, MlirType};

impl Parser<'_> {
    /// Adds the entries of a `{key = value, flag}` to `dictionary`, if one is next.
    pub(super) fn optional_dictionary(&mut self, dictionary: &mut Dictionary) -> Result<(), Error> {
        if self.peek().is("{") {
            dictionary.0.extend(self.list(["{", "}"], Self::entry)?);
        }
        Ok(())
    }

    fn entry(&mut self) -> Result<(Rc<str>, Attribute), Error> {
        ensure!(matches!(self.peek().kind, Kind::Word | Kind::String), self.expected("an attribute's name"));
        let key = self.next()?;
        Ok((self.word(key), if self.eat("=")? { self.attribute()? } else { Attribute::Other("unit".into()) }))
    }

    /// The `<{...}>` of the generic form, if it is next.
    pub(super) fn optional_properties(&mut self, dictionary: &mut Dictionary) -> Result<(), Error> {
        if self.eat("<")? {
            self.optional_dictionary(dictionary)?;
            self.expect(">")?;
        }
        Ok(())
    }

    /// Any `name(value)` and `name<CASE>` that are next, as LLVM 24 writes attributes.
    pub(super) fn inline_attributes(&mut self, dictionary: &mut Dictionary) -> Result<(), Error> {
        while self.peek().kind == Kind::Word {
            let key = self.next()?;
            let [open, close] = if self.peek().is("<") { ["<", ">"] } else { ["(", ")"] };
            self.expect(open)?;
            dictionary.0.push((self.word(key), self.attribute()?));
            self.expect(close)?;
        }
        Ok(())
    }

    pub(super) fn attribute(&mut self) -> Result<Attribute, Error> {
        let token = self.peek();
        match (token.kind, token.text) {
            (_, b"[") => Ok(Attribute::Array(self.list(["[", "]"], Self::attribute)?.into())),
            (_, b"{") => Ok(Attribute::Dictionary(Rc::new(Dictionary(self.list(["{", "}"], Self::entry)?)))),
            (_, b"(" | b"tensor") | (Kind::Bang, _) => Ok(Attribute::Type(self.ty()?)),
            (_, b"dense") => self.dense(),
            (_, b"dense_resource") => self.dense_resource(),
            (_, b"array") => self.dense_array(),
            (Kind::Number, _) | (_, b"true" | b"false") => self.number(),
            (Kind::String | Kind::Symbol, _) => self.text(),
            (Kind::Hash, _) => self.alias()?.map_or_else(|| self.dialect_attribute(), Ok),
            (Kind::Word, _) => {
                self.next()?;
                if self.peek().is("<") || self.peek().is("(") || self.peek().is("[") {
                    return self.skip_attribute(token.name());
                }
                let element = Element::named(token.name()).map(MlirType::Element);
                Ok(element.map_or_else(|| Attribute::Text(token.text.into()), Attribute::Type))
            }
            _ => Err(self.expected("an attribute")),
        }
    }

    /// The brackets and the type after the `name` of an attribute that the graph has no use for.
    fn skip_attribute(&mut self, name: &str) -> Result<Attribute, Error> {
        while self.peek().is("<") || self.peek().is("(") || self.peek().is("[") {
            self.skip_brackets()?;
        }
        if self.eat(":")? {
            self.ty()?;
        }
        Ok(Attribute::Other(name.into()))
    }

    /// `"text"`, `"text" : type`, `@symbol` or `@outer::@inner`.
    fn text(&mut self) -> Result<Attribute, Error> {
        let mut token = self.next()?;
        while self.eat(":")? {
            if token.kind == Kind::String {
                self.ty()?;
                break;
            }
            self.expect(":")?;
            token = self.expect_kind(Kind::Symbol, "a symbol")?;
        }
        Ok(Attribute::Text(token.unescaped().into()))
    }

    fn number(&mut self) -> Result<Attribute, Error> {
        let token = self.next()?;
        let element = if token.kind == Kind::Word {
            Element::plain(ElementType::Bool)
        } else if self.eat(":")? {
            match self.ty()? {
                MlirType::Element(element) => element,
                other => return Ok(Attribute::Other(format!("a number of type {other}").into())),
            }
        } else {
            Element::plain(if token.text.contains(&b'.') { ElementType::F64 } else { ElementType::I64 })
        };
        Ok(Attribute::Number(self.scalar(token, element.ty)?, element))
    }

    /// `#tosa.nan_mode<IGNORE>`, `#tosa.conv_quant<input_zp = 1, ...>`, or that of another dialect.
    fn dialect_attribute(&mut self) -> Result<Attribute, Error> {
        let name = self.next()?.name();
        match name {
            "#tosa.rounding_mode"
            | "#tosa.nan_mode"
            | "#tosa.resize_mode"
            | "#tosa.block_size"
            | "#tosa.block_shape" => self.enum_case(),
            "#tosa.conv_quant" | "#tosa.matmul_quant" | "#tosa.unary_quant" | "#tosa.pad_quant" => {
                Ok(Attribute::Dictionary(Rc::new(Dictionary(self.list(["<", ">"], Self::entry)?))))
            }
            _ => self.skip_attribute(name),
        }
    }

    fn enum_case(&mut self) -> Result<Attribute, Error> {
        self.expect("<")?;
        let case = self.expect_kind(Kind::Word, "the name of a mode")?;
        self.expect(">")?;
        Ok(Attribute::Text(case.text.into()))
    }

    /// `array<i64: 1, 2>` or `array<i64>`.
    fn dense_array(&mut self) -> Result<Attribute, Error> {
        self.next()?;
        self.expect("<")?;
        let array = match self.ty()? {
            MlirType::Element(Element { ty, .. }) if !ty.is_float() => {
                let item = |parser: &mut Self| parser.literal().and_then(|token| parser.scalar(token, ty));
                Attribute::Ints(if self.eat(":")? { self.separated(item)? } else { Vec::new() }.into())
            }
            other => self.skip_to_closing_bracket().map(|()| Attribute::Other(format!("array<{other}>").into()))?,
        };
        self.expect(">")?;
        Ok(array)
    }
}
