//! Numbers and `dense<...>` constants.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::error::Error;
use crate::graph::{ElementType, Tensor, element_count, float_to_bits, sign_extended};

/// The elements of a `dense<...>`. They come before the type that says how to read them.
enum Literal<'a> {
    Empty,
    Hex(Token<'a>),
    Splat(Token<'a>),
    List { shape: Vec<usize>, elements: Vec<Token<'a>> },
}

impl<'a> Parser<'a> {
    /// The bits of a literal as an `element`. An integer may be written signed or unsigned, and a float as its bits.
    pub(super) fn scalar(&self, token: Token, element: ElementType) -> Result<i64, Error> {
        let text = token.name();
        let integer = match (text, text.strip_prefix("0x")) {
            ("true" | "false", _) => (element == ElementType::Bool).then_some(i128::from(text == "true")),
            (_, Some(hex)) => u64::from_str_radix(hex, 16).ok().map(i128::from),
            _ if element.is_float() => {
                let bits = text.parse().ok().map(|value| float_to_bits(element, value));
                let unsupported = || self.unsupported(token.start, &format!("a decimal constant of {element}"));
                bits.map(|bits| bits.ok_or_else(unsupported)).transpose()?.map(i128::from)
            }
            _ => text.parse().ok(),
        };
        let range = -(1 << (element.bits() - 1))..1 << element.bits();
        match integer.filter(|value| range.contains(value)) {
            Some(value) => Ok(element.wrap(value as i64)),
            None => Err(self.error(token.start, format!("{} is not a value of {element}", token.quoted()))),
        }
    }

    /// `<...> : type`, after `dense`.
    pub(super) fn dense(&mut self) -> Result<Tensor, Error> {
        self.expect("<")?;
        let first = self.peek();
        let literal = if first.is("[") {
            let mut elements = Vec::new();
            Literal::List { shape: self.nested_list(&mut elements)?, elements }
        } else if first.is(">") {
            Literal::Empty
        } else if first.kind == Kind::String {
            Literal::Hex(self.next()?)
        } else {
            Literal::Splat(self.element()?)
        };
        self.expect(">")?;
        self.expect(":")?;
        let ty = self.value_type()?.ty;
        ensure!(ty.is_static(), self.error(first.start, format!("a constant must have a static shape, found {ty}")));
        let (element, shape) = (ty.element(), ty.shape());
        match literal {
            Literal::Empty => Ok(Tensor::from_bytes(element, shape, Vec::new())),
            Literal::Splat(token) => Ok(Tensor::from_bits(element, &[], [self.scalar(token, element)?]).splat(shape)),
            Literal::List { shape: found, elements } => {
                ensure!(found == shape, self.error(first.start, format!("a list of shape {found:?} is not a {ty}")));
                let values = elements.into_iter().map(|token| self.scalar(token, element));
                Ok(Tensor::from_bits(element, shape, values.collect::<Result<Vec<_>, _>>()?))
            }
            Literal::Hex(token) => {
                let bytes = token.content().starts_with(b"0x").then(|| const_hex::decode(token.content()).ok());
                let bytes =
                    bytes.flatten().ok_or_else(|| self.error(token.start, "expected 0x and pairs of hex digits"))?;
                let found = bytes.len();
                from_raw(element, shape, bytes)
                    .ok_or_else(|| self.error(token.start, format!("{found} bytes of data are not a {ty}")))
            }
        }
    }

    fn element(&mut self) -> Result<Token<'a>, Error> {
        let token = self.peek();
        ensure!(token.kind == Kind::Number || token.is("true") || token.is("false"), self.expected("a number"));
        self.next()
    }

    /// Appends the elements of a nested list, or one element, and gives the shape.
    fn nested_list(&mut self, elements: &mut Vec<Token<'a>>) -> Result<Vec<usize>, Error> {
        if !self.peek().is("[") {
            elements.push(self.element()?);
            return Ok(Vec::new());
        }
        let mut inner = None;
        let items = self.list(["[", "]"], |parser| {
            let start = parser.peek().start;
            let shape = parser.nested_list(elements)?;
            let same = *inner.get_or_insert_with(|| shape.clone()) == shape;
            if same { Ok(()) } else { Err(parser.error(start, "the lists of a constant must have one length")) }
        })?;
        Ok([items.len()].into_iter().chain(inner.unwrap_or_default()).collect())
    }
}

/// A tensor from MLIR's storage of all its elements, or of one that stands for all.
fn from_raw(element: ElementType, shape: &[usize], bytes: Vec<u8>) -> Option<Tensor> {
    let count = element_count(shape);
    // MLIR has stored i1 both as bits and as bytes. The lengths tell them apart, but for a splat, which is 0 or 0xFF.
    if element == ElementType::Bool && bytes.len() != count && bytes.len() == count.div_ceil(8) {
        return Some(Tensor::from_bits(element, shape, (0..count).map(|i| i64::from(bytes[i / 8] >> (i % 8) & 1))));
    }
    let width = element.bits().div_ceil(8) as usize;
    let splat = Some(bytes.len()) != count.checked_mul(width);
    if splat && bytes.len() != width {
        return None;
    }
    let stored = if splat { &[] } else { shape };
    let tensor = if element.bits() as usize == 8 * element.bytes() {
        Tensor::from_bytes(element, stored, bytes)
    } else {
        Tensor::from_bits(element, stored, bytes.chunks(width).map(|bytes| element.wrap(sign_extended(bytes))))
    };
    Some(if splat { tensor.splat(shape) } else { tensor })
}
