//! The grammar of types.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::error::Error;
use crate::graph::ElementType::{self, F8E8M0};
use crate::graph::{Tensor, float_to_bits};
use crate::read::mlir::syntax::{Attribute, Element, FunctionType, MAX_DIMENSIONS, MlirType, QuantizedText};

impl<'a> Parser<'a> {
    pub(super) fn ty(&mut self) -> Result<MlirType, Error> {
        let token = self.peek();
        if token.is("(") {
            return Ok(MlirType::Function(Rc::new(self.function_type()?)));
        }
        ensure!(matches!(token.kind, Kind::Word | Kind::Bang), self.expected("a type"));
        if token.kind == Kind::Bang
            && let Some(Attribute::Type(ty)) = self.alias()?
        {
            return Ok(ty);
        }
        self.next()?;
        let other = || MlirType::Other(token.shown().into());
        match token.name() {
            "tensor" => self.nested(Self::tensor_type),
            "!tosa.shape" => self.shape_type(),
            "!tosa.block_scaled" => self.nested(Self::block_scaled_type),
            "!quant.uniform" | "!quant.any" => self.quantized_type(token),
            _ if self.peek().is("<") => self.skip_brackets().map(|()| other()),
            name => Ok(Element::named(name).map_or_else(other, MlirType::Element)),
        }
    }

    /// `<1x?xi8>` or `<*xf32>`, after `tensor`.
    fn tensor_type(&mut self) -> Result<MlirType, Error> {
        self.expect("<")?;
        let start = self.peek().start;
        let dims = if self.eat_unranked()? { None } else { Some(self.dimensions()?) };
        let rank = dims.as_ref().map_or(0, Vec::len);
        ensure!(rank <= MAX_DIMENSIONS, self.unsupported(start, &format!("a rank of {rank}")));
        let mut element = self.ty()?;
        if self.eat(",")? {
            self.skip_to_closing_bracket()?;
            element = MlirType::Other("tensor with an encoding".into());
        }
        self.expect(">")?;
        Ok(MlirType::tensor(element, dims))
    }

    /// `<4>`, after `!tosa.shape`.
    fn shape_type(&mut self) -> Result<MlirType, Error> {
        self.expect("<")?;
        let entries = self.peek().name().parse::<u32>().map_err(|_| self.expected("the rank of a shape"))?;
        self.next()?;
        self.expect(">")?;
        Ok(MlirType::tensor(MlirType::Element(Element::plain(ElementType::Shape)), Some(vec![entries as usize])))
    }

    /// `<BLOCK_SHAPE_32:f8E8M0FNU:f4E2M1FN>` after `!tosa.block_scaled`, which may end with `, {scale, ...}`.
    fn block_scaled_type(&mut self) -> Result<MlirType, Error> {
        self.expect("<")?;
        let start = self.peek().start;
        let block = if self.peek().kind == Kind::Hash { self.attribute()?.text() } else { Some(self.next()?.shown()) };
        let mut next_type = || self.expect(":").and_then(|()| self.ty());
        let (scale, value) = (next_type()?, next_type()?);
        let element = match (block.as_deref(), scale, value) {
            (Some("BLOCK_SHAPE_32"), MlirType::Element(Element { ty: F8E8M0, .. }), MlirType::Element(value)) => {
                value.ty.scaled().map(Element::plain)
            }
            _ => None,
        };
        let unknown = "a block other than BLOCK_SHAPE_32 of f8E8M0FNU and an FP8, FP6, FP4 or mxint8 type";
        let element = element.ok_or_else(|| self.unsupported(start, unknown))?;
        let mut ty = MlirType::Element(element);
        if self.eat(",")? {
            let scales = self.list(["{", "}"], Self::scale)?;
            ty =
                MlirType::Scaled(element, Rc::new(Tensor::try_from_bits(F8E8M0, &[scales.len()], scales.into_iter())?));
        }
        self.expect(">").map(|()| ty)
    }

    /// LLVM prints a NaN here as `0xFF`, but reads hex as the bits of an f64. Both are taken.
    fn scale(&mut self) -> Result<i64, Error> {
        let is_double = self.peek().name().strip_prefix("0x").is_some_and(|digits| digits.len() == 16);
        if !is_double {
            return self.element(F8E8M0);
        }
        let number = f64::from_bits(self.element(ElementType::F64)? as u64);
        Ok(float_to_bits(F8E8M0, number).expect("a float type"))
    }

    /// `<u8:f32, 0.5:128>`, after `!quant.uniform`. Operators compute on the stored integers, and have operands of their
    /// own for scales and zero points.
    fn quantized_type(&mut self, name: Token<'a>) -> Result<MlirType, Error> {
        self.expect("<")?;
        let storage = self.peek().shown();
        let bits = storage.trim_start_matches(['s', 'u', 'i']).parse().ok();
        let element = bits.and_then(|bits| Element::storage(bits, storage.starts_with('u')));
        self.skip_to_closing_bracket()?;
        self.expect(">")?;
        let Some(element) = element else { return Ok(MlirType::Other(format!("!quant.uniform<{storage}>").into())) };
        Ok(MlirType::Quantized(element, self.quantized_text(name)?))
    }

    /// The tokens from `first` up to the next one, on one line and without comments. An alias means nothing elsewhere.
    fn quantized_text(&mut self, first: Token<'a>) -> Result<QuantizedText, Error> {
        let end = self.resume_at(first);
        let (mut text, mut is_plain) = (self.next()?.name().to_owned(), true);
        while self.peek().start < end.start {
            let token = self.next()?;
            is_plain &= matches!(token.kind, Kind::Word | Kind::Number)
                || matches!(token.text, [b'<' | b'>' | b'{' | b'}' | b':' | b',']);
            text += if token.is(",") { ", " } else { token.name() };
        }
        Ok(QuantizedText(is_plain.then(|| text.into())))
    }

    /// `(type, ...)`, or one type.
    pub(super) fn result_types(&mut self) -> Result<Vec<MlirType>, Error> {
        if self.peek().is("(") { self.list(["(", ")"], Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// `(type, ...) -> results`.
    pub(super) fn function_type(&mut self) -> Result<FunctionType, Error> {
        let operands = self.list(["(", ")"], Self::ty)?;
        self.expect("->")?;
        Ok(FunctionType { operands, results: self.result_types()? })
    }
}
