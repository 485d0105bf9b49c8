//! Numbers, `dense<...>` constants and resources.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::error::Error;
use crate::graph::{ElementType, SharedBytes, Tensor, float_to_bits};
use crate::memory;
use crate::read::mlir::dense::{byte_in_string, from_storage};
use crate::read::mlir::syntax::{Attribute, MlirType, ValueType};

/// A resource opens with its alignment, as a `u32`.
const ALIGNMENT_BYTES: usize = 4;

impl<'a> Parser<'a> {
    /// The bits of a literal as an `element`. An integer may be written signed or unsigned, and a float as its bits.
    pub(super) fn scalar(&self, token: Token, element: ElementType) -> Result<i64, Error> {
        let text = token.name();
        let integer = match (text, text.strip_prefix("0x")) {
            ("true" | "false", _) => (element == ElementType::Bool).then_some(i128::from(text == "true")),
            (_, Some(hex)) => u64::from_str_radix(hex, 16).ok().map(i128::from),
            _ if element == ElementType::F8E8M0 && text.starts_with('-') => None,
            _ if element.is_float() && element != ElementType::MxInt8 => {
                text.parse().ok().and_then(|value| float_to_bits(element, value)).map(i128::from)
            }
            _ => text.parse().ok(),
        };
        let range = -(1 << (element.bits() - 1))..1 << element.bits();
        match integer.filter(|value| range.contains(value)) {
            Some(value) => Ok(element.wrap(value as i64)),
            None => Err(self.error(token.start, format!("{} is not a value of {element}", token.quoted()))),
        }
    }

    pub(super) fn literal(&mut self) -> Result<Token<'a>, Error> {
        let token = self.peek();
        ensure!(token.kind == Kind::Number || token.is("true") || token.is("false"), self.expected("a number"));
        self.next()
    }

    /// One element of a constant. LLVM 24 follows it with its type where the tensor's type comes first.
    pub(super) fn element(&mut self, element: ElementType) -> Result<i64, Error> {
        if element == ElementType::MxInt8 && self.peek().kind == Kind::String {
            let byte = byte_in_string(self.peek().content()).ok_or_else(|| self.expected("a byte such as \"0x7F\""))?;
            return self.next().map(|_| (byte as i8).into());
        }
        let token = self.literal()?;
        if self.eat(":")? {
            let expected = if element == ElementType::MxInt8 { ElementType::I8 } else { element };
            let (start, found) = (self.peek().start, self.ty()?);
            let fits = matches!(found, MlirType::Element(found) if found.ty == expected);
            ensure!(fits, self.error(start, format!("expected {expected}, found {found}")));
        }
        self.scalar(token, element)
    }

    /// `dense<type : ...>`, or `dense<...> : type`, where the elements are passed twice: the type says how to read them.
    pub(super) fn dense(&mut self) -> Result<Attribute, Error> {
        self.next()?;
        self.expect("<")?;
        let first = self.peek();
        if first.is("tensor") {
            let ty = self.constant_type(first)?;
            self.expect(":")?;
            let constant = match ty {
                Ok(ty) => Attribute::Dense(Rc::new((self.elements(&ty)?, ty.element))),
                Err(other) => self.skip_to_closing_bracket().map(|()| other)?,
            };
            return self.expect(">").map(|()| constant);
        }
        self.skip_to_closing_bracket()?;
        let ty = match self.trailing_type(first)? {
            Ok(ty) => ty,
            Err(other) => return Ok(other),
        };
        let after = self.resume_at(first);
        let tensor = self.elements(&ty)?;
        self.expect(">")?;
        self.resume_at(after);
        Ok(Attribute::Dense(Rc::new((tensor, ty.element))))
    }

    /// `dense_resource<name> : type`.
    pub(super) fn dense_resource(&mut self) -> Result<Attribute, Error> {
        self.next()?;
        self.expect("<")?;
        let name = self.key()?;
        Ok(self.trailing_type(name)?.map_or_else(|other| other, |ty| Attribute::Resource(name.unescaped().into(), ty)))
    }

    /// `> : type`.
    fn trailing_type(&mut self, token: Token) -> Result<Result<Rc<ValueType>, Attribute>, Error> {
        self.expect(">")?;
        self.expect(":")?;
        self.constant_type(token)
    }

    /// The type of the constant at `token`; or what the constant is, if it is of no use to a graph.
    fn constant_type(&mut self, token: Token) -> Result<Result<Rc<ValueType>, Attribute>, Error> {
        let ty = self.ty()?;
        let MlirType::Value(value) = &ty else {
            return Ok(Err(Attribute::Other(format!("a constant of {ty}").into())));
        };
        let dynamic = || self.error(token.start, format!("a constant must have a static shape, found {ty}"));
        ensure!(value.ty().is_static(), dynamic());
        Ok(Ok(value.clone()))
    }

    fn elements(&mut self, written: &ValueType) -> Result<Tensor, Error> {
        let (first, ty) = (self.peek(), written.ty());
        let (element, shape) = (ty.element().values(), ty.shape());
        if first.kind == Kind::String {
            let bytes = self.hex()?;
            let found = bytes.len();
            return from_storage(written, bytes)?
                .ok_or_else(|| self.error(first.start, format!("{found} bytes of data are not a {ty}")));
        }
        Ok(written.constant(if first.is(">") {
            ensure!(shape.contains(&0), self.error(first.start, format!("no elements are not a {ty}")));
            Tensor::from_bytes(element, shape, Vec::new())
        } else if first.is("[") {
            let mut values = Vec::new();
            let found = self.nested_list(element, &mut values)?;
            ensure!(found == shape, self.error(first.start, format!("a list of shape {found:?} is not a {ty}")));
            Tensor::try_from_bits(element, shape, values.into_iter())?
        } else {
            Tensor::from_bits(element, &[], [self.element(element)?]).splat(shape)
        }))
    }

    fn hex(&mut self) -> Result<SharedBytes, Error> {
        let token = self.expect_kind(Kind::String, "a string of hex digits")?;
        let mut bytes = memory::zeros(token.content().len().saturating_sub(2) / 2)?;
        let is_hex =
            token.content().starts_with(b"0x") && const_hex::decode_to_slice(token.content(), &mut bytes).is_ok();
        ensure!(is_hex, self.error(token.start, "expected 0x and pairs of hex digits"));
        Ok(SharedBytes::new(bytes))
    }

    /// Appends the elements of a nested list, or one element, and gives the shape.
    fn nested_list(&mut self, element: ElementType, values: &mut Vec<i64>) -> Result<Vec<usize>, Error> {
        if !self.peek().is("[") {
            memory::reserve(values, 1)?;
            values.push(self.element(element)?);
            return Ok(Vec::new());
        }
        let mut inner = None;
        let items = self.list(["[", "]"], |parser| {
            let start = parser.peek().start;
            let shape = parser.nested_list(element, values)?;
            let same = *inner.get_or_insert_with(|| shape.clone()) == shape;
            if same { Ok(()) } else { Err(parser.error(start, "the lists of a constant must have one length")) }
        })?;
        Ok([items.len()].into_iter().chain(inner.unwrap_or_default()).collect())
    }

    fn key(&mut self) -> Result<Token<'a>, Error> {
        ensure!(matches!(self.peek().kind, Kind::Word | Kind::String), self.expected("the name of a resource"));
        self.next()
    }

    /// `{-# dialect_resources: {builtin: {name: "0x...", ...}}, ... #-}`.
    pub(super) fn file_metadata(&mut self) -> Result<(), Error> {
        self.list(["{-#", "#-}"], |parser| {
            parser.group("dialect_resources", |parser| parser.group("builtin", Self::resource))
        })
        .map(drop)
    }

    /// `name: {item, ...}`, whose items are skipped unless it is the `wanted` one.
    fn group(&mut self, wanted: &str, item: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        let name = self.key()?;
        self.expect(":")?;
        if name.is(wanted) { self.list(["{", "}"], item).map(drop) } else { self.skip_brackets() }
    }

    fn resource(&mut self) -> Result<(), Error> {
        let name = self.key()?;
        self.expect(":")?;
        let blob = self.hex()?;
        let problem = |parser: &Self, what: &str| parser.error(name.start, format!("{} {what}", name.quoted()));
        let data = blob.slice(ALIGNMENT_BYTES..blob.len()).ok_or_else(|| problem(self, "lacks its alignment"))?;
        let fresh = self.module.resources.insert(name.unescaped().into(), data).is_none();
        ensure!(fresh, problem(self, "is defined twice"));
        Ok(())
    }
}
