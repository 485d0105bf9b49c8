//! The grammar of types.

use std::rc::Rc;

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::Error;
use crate::graph::ElementType;
use crate::read::mlir::syntax::{Attribute, Element, FunctionType, MAX_DIMENSIONS, MlirType};

impl Parser<'_> {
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
            "!quant.uniform" | "!quant.any" => self.quantized_type(),
            _ if self.peek().is("<") => self.skip_brackets().map(|()| other()),
            name => Ok(Element::named(name).map_or_else(other, MlirType::Element)),
        }
    }

    /// `<1x?xi8>` or `<*xf32>`, after `tensor`.
    fn tensor_type(&mut self) -> Result<MlirType, Error> {
        self.expect("<")?;
        let start = self.peek().start;
        let dims = if self.eat_unranked()? { None } else { Some(self.dimensions()?) };
        let fits = dims.as_ref().is_none_or(|dims| dims.len() <= MAX_DIMENSIONS);
        ensure!(fits, self.unsupported(start, &format!("a rank above {MAX_DIMENSIONS}")));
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

    /// `<u8:f32, 0.5:128>`, after `!quant.uniform`. Operators compute on the stored integers, and have operands of their
    /// own for scales and zero points.
    fn quantized_type(&mut self) -> Result<MlirType, Error> {
        self.expect("<")?;
        let storage = self.peek().shown();
        let bits = storage.trim_start_matches(['s', 'u', 'i']).parse().ok();
        let element = bits.and_then(|bits| Element::storage(bits, storage.starts_with('u')));
        self.skip_to_closing_bracket()?;
        self.expect(">")?;
        Ok(element.map_or_else(|| MlirType::Other(format!("!quant.uniform<{storage}>").into()), MlirType::Element))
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
