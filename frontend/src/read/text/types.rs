//! The grammar of types.

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::Error;
use crate::graph::{ElementType, Type};

/// A type as the text has it. The graph is signless, but an operator's meaning can depend on a `ui8`.
#[derive(Clone, PartialEq)]
pub(super) struct WrittenType {
    pub ty: Type,
    pub unsigned: bool,
}

/// The operand and result types of an operator or a function.
pub(super) struct FunctionType {
    pub operands: Vec<WrittenType>,
    pub results: Vec<WrittenType>,
}

/// The element type of this name, and whether it is unsigned.
pub(super) fn element_named(name: &str) -> Option<(ElementType, bool)> {
    let signless = name.strip_prefix(['u', 's']).filter(|rest| rest.starts_with('i')).unwrap_or(name);
    Some((ElementType::from_name(signless)?, name.starts_with('u')))
}

impl Parser<'_> {
    pub(super) fn element_type(&mut self) -> Result<(ElementType, bool), Error> {
        let token = self.peek();
        ensure!(matches!(token.kind, Kind::Word | Kind::Bang), self.expected("an element type"));
        self.next()?;
        let unknown = || self.unsupported(token.start, &format!("the element type {}", token.quoted()));
        element_named(token.name()).ok_or_else(unknown)
    }

    /// `tensor<1x?xi8>`, `tensor<*xf32>` or `!tosa.shape<4>`.
    pub(super) fn value_type(&mut self) -> Result<WrittenType, Error> {
        let written = if self.eat("!tosa.shape")? {
            self.expect("<")?;
            let entries = self.peek().name().parse::<u32>().map_err(|_| self.expected("the rank of a shape"))?;
            self.next()?;
            WrittenType { ty: Type::new(ElementType::Shape, &[entries as usize]), unsigned: false }
        } else {
            ensure!(self.eat("tensor")?, self.expected("a tensor or shape type"));
            self.expect("<")?;
            let dims = if self.eat_unranked()? { None } else { Some(self.dimensions()?) };
            let (element, unsigned) = self.element_type()?;
            WrittenType { ty: dims.map_or(Type::unranked(element), |dims| Type::new(element, &dims)), unsigned }
        };
        self.expect(">")?;
        Ok(written)
    }

    /// `(type, ...) -> type` or `(type, ...) -> (type, ...)`.
    pub(super) fn function_type(&mut self) -> Result<FunctionType, Error> {
        let operands = self.list(["(", ")"], Self::value_type)?;
        self.expect("->")?;
        let results =
            if self.peek().is("(") { self.list(["(", ")"], Self::value_type)? } else { vec![self.value_type()?] };
        Ok(FunctionType { operands, results })
    }
}
