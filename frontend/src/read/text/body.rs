//! The body of a function: its operators and its `return`.

use rustc_hash::FxHashMap;

use super::attribute::{Attribute, Dictionary};
use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::types::{FunctionType, WrittenType};
use crate::error::Error;
use crate::graph::{AttrName, Attributes, ElementType, Graph, Location, Tensor, Type, ValueId};
use crate::operators::OpKind;

/// A function's graph so far, and the names of its values.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub graph: Graph,
    names: FxHashMap<&'a [u8], ValueId>,
}

/// An operator as the text has it, from its operands to its type.
struct Application<'a> {
    operands: Vec<ValueId>,
    attributes: Dictionary<'a>,
    ty: FunctionType,
}

impl<'a> Parser<'a> {
    /// `%name: type {attributes}`. Adds an input, which is named later, and gives its attributes.
    pub(super) fn argument(&mut self, body: &mut Body<'a>) -> Result<Dictionary<'a>, Error> {
        let name = self.expect_kind(Kind::Value, "an argument")?;
        self.expect(":")?;
        let value = body.graph.push_input(String::new(), self.value_type()?.ty);
        self.define(body, name, value)?;
        let mut attributes = Dictionary::default();
        self.optional_dictionary(&mut attributes)?;
        self.skip_location()?;
        Ok(attributes)
    }

    /// Reads operators up to and including the `return`, and gives the returned values.
    pub(super) fn operators(&mut self, body: &mut Body<'a>) -> Result<Vec<ValueId>, Error> {
        while !matches!(self.peek().content(), b"return" | b"func.return") {
            self.operator(body)?;
            self.skip_location()?;
        }
        let keyword = self.next()?;
        let (values, types) = if keyword.kind == Kind::String {
            let Application { operands, ty, .. } = self.application(body, true)?;
            (operands, ty.operands)
        } else if self.peek().kind == Kind::Value {
            let values = self.separated(|parser| parser.operand(body))?;
            self.expect(":")?;
            (values, self.separated(Self::value_type)?)
        } else {
            Default::default()
        };
        self.check_types(keyword.start, &body.graph, &values, &types)?;
        self.skip_location()?;
        Ok(values)
    }

    /// That `values` have the types that the text at `offset` gives them.
    pub(super) fn check_types(
        &self,
        offset: usize,
        graph: &Graph,
        values: &[ValueId],
        types: &[WrittenType],
    ) -> Result<(), Error> {
        let counts = || format!("{} values have {} types", values.len(), types.len());
        ensure!(values.len() == types.len(), self.error(offset, counts()));
        for (index, (&value, written)) in values.iter().zip(types).enumerate() {
            let (found, written) = (graph.ty(value), &written.ty);
            ensure!(
                found == written,
                self.error(offset, format!("value {index} is a {found}, but is used as a {written}"))
            );
        }
        Ok(())
    }

    /// The error for the operator that the next token names.
    pub(super) fn unsupported_operator(&mut self) -> Error {
        let name = self.peek().unescaped();
        let name = name.strip_prefix("tosa.").unwrap_or(&name).to_owned();
        Error::UnsupportedOperator { name, location: self.location() }
    }

    fn location(&mut self) -> Location {
        let position = self.position();
        Location::Text {
            line: position.line,
            column: position.column,
            span: self.peek().start..self.peek().start + self.peek().text.len(),
        }
    }

    fn define(&self, body: &mut Body<'a>, name: Token<'a>, value: ValueId) -> Result<(), Error> {
        let fresh = body.names.insert(name.text, value).is_none();
        ensure!(fresh, self.error(name.start, format!("{} is defined twice", name.quoted())));
        Ok(())
    }

    fn operand(&mut self, body: &Body) -> Result<ValueId, Error> {
        let name = self.expect_kind(Kind::Value, "an operand")?;
        self.eat("#0")?;
        let undefined = || self.error(name.start, format!("{} is not defined before this use", name.quoted()));
        body.names.get(name.text).copied().ok_or_else(undefined)
    }

    /// The `%a, %b:2 =` before an operator's name, if any.
    fn result_names(&mut self) -> Result<Vec<Token<'a>>, Error> {
        if self.peek().kind != Kind::Value {
            return Ok(Vec::new());
        }
        let names = self.separated(|parser| {
            let name = parser.expect_kind(Kind::Value, "the name of a result")?;
            if parser.eat(":")? {
                parser.expect_kind(Kind::Number, "the number of results")?;
            }
            Ok(name)
        })?;
        self.expect("=")?;
        Ok(names)
    }

    fn application(&mut self, body: &Body, generic: bool) -> Result<Application<'a>, Error> {
        let operands = if generic {
            self.list(["(", ")"], |parser| parser.operand(body))?
        } else if self.peek().kind == Kind::Value {
            self.separated(|parser| parser.operand(body))?
        } else {
            Vec::new()
        };
        let mut attributes = Dictionary::default();
        self.optional_properties(&mut attributes)?;
        self.optional_dictionary(&mut attributes)?;
        self.expect(":")?;
        Ok(Application { operands, attributes, ty: self.function_type()? })
    }

    fn operator(&mut self, body: &mut Body<'a>) -> Result<(), Error> {
        let names = self.result_names()?;
        let token = self.peek();
        let named = matches!(token.kind, Kind::Word | Kind::String) && token.content().contains(&b'.');
        ensure!(named, self.expected("an operator or 'return'"));
        let kind = token.name().strip_prefix("tosa.").and_then(OpKind::from_name);
        let kind = kind.ok_or_else(|| self.unsupported_operator())?;
        let location = self.location();
        self.next()?;
        let Application { operands, attributes, ty } = self.application(body, token.kind == Kind::String)?;
        self.check_types(token.start, &body.graph, &operands, &ty.operands)?;

        let invalid = |rule| Error::InvalidOperator { name: kind.name(), location: location.clone(), rule };
        let ([name], [result]) = (&names[..], &ty.results[..]) else {
            return Err(invalid("it must have 1 result, with a name".into()));
        };
        let value = if kind.is_constant() && operands.is_empty() {
            body.graph.push_constant(constant(&attributes, &result.ty).map_err(invalid)?, location)
        } else {
            let mut attributes = self.operator_attributes(&attributes, result.ty.element())?;
            if !absorb_signedness(kind, &ty, &mut attributes) {
                return Err(self.unsupported(token.start, &format!("{} of an unsigned type", kind.name())));
            }
            body.graph.push_op(kind, operands, attributes, result.ty.clone(), location)
        };
        self.define(body, *name, value)
    }

    fn operator_attributes(&self, dictionary: &Dictionary, element: ElementType) -> Result<Attributes, Error> {
        let mut attributes = Attributes::new();
        // A name with a dialect's prefix is an annotation. Any other could change the meaning, so it must be known.
        for (key, value) in dictionary.0.iter().filter(|(key, _)| !key.content().contains(&b'.')) {
            let unknown = || self.unsupported(key.start, &format!("the attribute {}", key.quoted()));
            let name = AttrName::from_name(key.name()).ok_or_else(unknown)?;
            ensure!(attributes.get(name).is_none(), self.error(key.start, format!("{} is given twice", key.quoted())));
            let wrong = || self.error(key.start, format!("{} must be {}", key.quoted(), name.kind().description()));
            attributes.set(name, self.convert(value, name.kind(), element)?.ok_or_else(wrong)?);
        }
        Ok(attributes)
    }
}

/// The data of a `const` or `const_shape` whose result is a `ty`.
fn constant(attributes: &Dictionary, ty: &Type) -> Result<Tensor, String> {
    let Some(Attribute::Dense(tensor)) = attributes.get("values") else {
        return Err("the attribute values is missing, or is not dense<...>".into());
    };
    // MLIR writes the shape of a scalar with one entry, which means nothing.
    if *ty == Type::new(ElementType::Shape, &[0]) && tensor.len() <= 1 {
        return Ok(Tensor::from_bytes(ElementType::Shape, &[0], Vec::new()));
    }
    ensure!(tensor.ty() == *ty, format!("values is a {}, but the result is a {ty}", tensor.ty()));
    Ok(tensor.clone())
}

/// Makes an operator mean on signless types what it means on those written; false if that cannot be done.
fn absorb_signedness(kind: OpKind, ty: &FunctionType, attributes: &mut Attributes) -> bool {
    use OpKind::*;
    if !ty.operands.iter().chain(&ty.results).any(|written| written.unsigned) {
        return true;
    }
    match (kind, &ty.operands[..]) {
        // A float saturates to the signed range.
        (Cast, [input]) if input.ty.element().is_float() => false,
        (Cast, [input]) => {
            if input.unsigned {
                attributes.set(AttrName::InputUnsigned, true);
            }
            true
        }
        (Gather | RowGather | Scatter, [_, indices, ..]) => !indices.unsigned,
        // RESCALE has its own attributes for this, and the others only move or combine bits.
        (Rescale | Identity | Concat | Pad | Reshape | Reverse | Slice | Tile | Transpose | Select, _) => true,
        (BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseNot | LogicalLeftShift | LogicalRightShift | Equal, _) => true,
        _ => false,
    }
}
