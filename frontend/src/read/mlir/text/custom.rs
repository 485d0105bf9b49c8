//! The operations that have a syntax of their own. Each gives the parts that its generic form has.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::operation::{Argument, Parts};
use super::parser::Parser;
use crate::error::Error;
use crate::read::mlir::syntax::{Attribute, Dictionary, FunctionType, MlirType, Value};

impl<'a> Parser<'a> {
    /// What follows the `name` of an operation; none if its syntax is unknown.
    pub(super) fn custom(&mut self, name: &str) -> Result<Option<Parts>, Error> {
        match name {
            "builtin.module" => self.module(),
            "func.func" => self.function(),
            "func.call" => self.call(),
            "func.return" | "tosa.yield" => self.typed_operands(Dictionary::default()),
            "arith.constant" => self.arith_constant(),
            "tensor.cast" | "builtin.unrealized_conversion_cast" => self.conversion(),
            "tosa.cond_if" => self.cond_if(),
            "tosa.while_loop" => self.while_loop(),
            "tosa.variable" => self.variable(),
            "tosa.variable_read" | "tosa.variable.read" => self.variable_read(),
            "tosa.variable_write" | "tosa.variable.write" => self.variable_write(),
            _ if name.starts_with("tosa.") => self.plain(),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// `@name`, as the attribute `key`.
    fn symbol(&mut self, key: &str) -> Result<Dictionary, Error> {
        let name = self.expect_kind(Kind::Symbol, "a name that starts with '@'")?;
        Ok(Dictionary(vec![(key.into(), Attribute::Text(name.unescaped().into()))]))
    }

    /// `private @name`.
    fn declared_symbol(&mut self) -> Result<Dictionary, Error> {
        let visibility = self.peek().text;
        let stated = self.eat("public")? || self.eat("private")? || self.eat("nested")?;
        let mut attributes = self.symbol("sym_name")?;
        if stated {
            attributes.insert("sym_visibility", Attribute::Text(visibility.into()));
        }
        Ok(attributes)
    }

    /// `attributes {...}`, if it is next.
    fn keyword_dictionary(&mut self, attributes: &mut Dictionary) -> Result<(), Error> {
        if self.eat("attributes")? { self.optional_dictionary(attributes) } else { Ok(()) }
    }

    /// `@name attributes {...} {operations}`.
    fn module(&mut self) -> Result<Parts, Error> {
        let mut attributes =
            if self.peek().kind == Kind::Symbol { self.symbol("sym_name")? } else { Dictionary::default() };
        self.keyword_dictionary(&mut attributes)?;
        Ok(Parts { attributes, regions: vec![self.region(Vec::new())?], ..Parts::default() })
    }

    /// `@name(arguments) -> (results) attributes {...} {operations}`. A declaration has no names and no body.
    fn function(&mut self) -> Result<Parts, Error> {
        let mut attributes = self.declared_symbol()?;
        let mut arguments = Vec::new();
        let inputs = self.list(["(", ")"], |parser| {
            if parser.peek().kind != Kind::Value {
                return parser.annotated_type();
            }
            let mut attributes = Dictionary::default();
            let (name, ty) = parser.argument(&mut attributes)?;
            arguments.push((name, ty.clone()));
            Ok((ty, Attribute::Dictionary(Rc::new(attributes))))
        })?;
        let outputs = match self.eat("->")? {
            true if self.peek().is("(") => self.list(["(", ")"], Self::annotated_type)?,
            true => vec![(self.ty()?, Attribute::Dictionary(Rc::default()))],
            false => Vec::new(),
        };
        let (operands, argument_attributes): (_, Vec<_>) = inputs.into_iter().unzip();
        let (results, result_attributes): (_, Vec<_>) = outputs.into_iter().unzip();
        let ty = MlirType::Function(Rc::new(FunctionType { operands, results }));
        attributes.insert("function_type", Attribute::Type(ty));
        attributes.insert("arg_attrs", Attribute::Array(argument_attributes.into()));
        attributes.insert("res_attrs", Attribute::Array(result_attributes.into()));
        self.keyword_dictionary(&mut attributes)?;
        let regions = if self.peek().is("{") { vec![self.region(arguments)?] } else { Vec::new() };
        Ok(Parts { attributes, regions, ..Parts::default() })
    }

    /// `type {attributes}`.
    fn annotated_type(&mut self) -> Result<(MlirType, Attribute), Error> {
        let (ty, mut attributes) = (self.ty()?, Dictionary::default());
        self.optional_dictionary(&mut attributes)?;
        Ok((ty, Attribute::Dictionary(Rc::new(attributes))))
    }

    /// `@name(operands) : type`.
    fn call(&mut self) -> Result<Parts, Error> {
        let mut attributes = self.symbol("callee")?;
        let operands = self.list(["(", ")"], Self::operand)?;
        self.optional_dictionary(&mut attributes)?;
        self.signature(Parts { operands, attributes, ..Parts::default() })
    }

    /// `operands : types`, or nothing.
    fn typed_operands(&mut self, mut attributes: Dictionary) -> Result<Parts, Error> {
        self.optional_dictionary(&mut attributes)?;
        let start = self.peek().start;
        let operands = self.operands()?;
        self.optional_dictionary(&mut attributes)?;
        if !operands.is_empty() {
            self.expect(":")?;
            let types = self.separated(Self::ty)?;
            self.check_types(start, &operands, &types)?;
        }
        Ok(Parts { operands, attributes, ..Parts::default() })
    }

    /// `%x : type to type`.
    fn conversion(&mut self) -> Result<Parts, Error> {
        let mut parts = self.typed_operands(Dictionary::default())?;
        self.expect("to")?;
        parts.results = self.separated(Self::ty)?;
        self.optional_dictionary(&mut parts.attributes)?;
        Ok(parts)
    }

    /// A constant, and its type.
    fn typed_constant(&mut self) -> Result<(Attribute, MlirType), Error> {
        let value = self.attribute()?;
        let ty = match &value {
            Attribute::Dense(dense) => MlirType::tensor(MlirType::Element(dense.1), Some(dense.0.shape().to_vec())),
            Attribute::Resource(_, ty) => MlirType::Value(ty.clone()),
            Attribute::Number(_, element) => MlirType::Element(*element),
            Attribute::Other(what) => MlirType::Other(what.clone()),
            _ => return Err(self.expected("a constant before this")),
        };
        Ok((value, ty))
    }

    fn arith_constant(&mut self) -> Result<Parts, Error> {
        let mut attributes = Dictionary::default();
        self.optional_dictionary(&mut attributes)?;
        let (value, ty) = self.typed_constant()?;
        attributes.insert("value", value);
        Ok(Parts { results: vec![ty], attributes, ..Parts::default() })
    }

    /// `@name = constant` or `@name : type`.
    fn variable(&mut self) -> Result<Parts, Error> {
        let mut attributes = self.declared_symbol()?;
        self.optional_dictionary(&mut attributes)?;
        let ty = if self.eat("=")? {
            let (value, ty) = self.typed_constant()?;
            attributes.insert("initial_value", value);
            ty
        } else {
            self.expect(":")?;
            self.ty()?
        };
        attributes.insert("type", Attribute::Type(ty));
        Ok(Parts { attributes, ..Parts::default() })
    }

    /// `@name : type`.
    fn variable_read(&mut self) -> Result<Parts, Error> {
        let mut attributes = self.symbol("name")?;
        self.optional_dictionary(&mut attributes)?;
        self.expect(":")?;
        Ok(Parts { results: vec![self.ty()?], attributes, ..Parts::default() })
    }

    /// `@name, %x : type`.
    fn variable_write(&mut self) -> Result<Parts, Error> {
        let mut attributes = self.symbol("name")?;
        self.optional_dictionary(&mut attributes)?;
        self.expect(",")?;
        self.typed_operands(attributes)
    }

    /// `(%argument = %operand, ...)`, if it is next.
    fn assignments(&mut self) -> Result<(Vec<Argument<'a>>, Vec<Value>), Error> {
        let assignment = |parser: &mut Self| -> Result<(Token<'a>, Value), Error> {
            let name = parser.expect_kind(Kind::Value, "an argument")?;
            parser.expect("=")?;
            Ok((name, parser.operand()?))
        };
        let pairs = if self.peek().is("(") { self.list(["(", ")"], assignment)? } else { Vec::new() };
        Ok(pairs.into_iter().map(|(name, value)| ((name, self.module.types[value].clone()), value)).unzip())
    }

    /// `%condition (assignments) : type (types) -> results {then} else {else}`. LLVM 19 and 20 have only
    /// `%condition -> (results)` before the regions.
    fn cond_if(&mut self) -> Result<Parts, Error> {
        let start = self.peek().start;
        let mut parts = Parts { operands: vec![self.operand()?], ..Parts::default() };
        let (arguments, operands) = self.assignments()?;
        parts.operands.extend(operands);
        if self.eat(":")? {
            let mut types = vec![self.ty()?];
            if self.peek().is("(") {
                types.extend(self.list(["(", ")"], Self::ty)?);
            }
            self.check_types(start, &parts.operands, &types)?;
        }
        if self.eat("->")? {
            parts.results = self.result_types()?;
        }
        parts.regions.push(self.region(arguments.clone())?);
        if self.eat("else")? {
            parts.regions.push(self.region(arguments)?);
        }
        self.optional_dictionary(&mut parts.attributes)?;
        Ok(parts)
    }

    /// `(assignments) : type {condition} do {body}`.
    fn while_loop(&mut self) -> Result<Parts, Error> {
        let (arguments, operands) = self.assignments()?;
        let mut parts = self.signature(Parts { operands, ..Parts::default() })?;
        parts.regions.push(self.region(arguments)?);
        self.expect("do")?;
        parts.regions.push(self.region(Vec::new())?);
        self.keyword_dictionary(&mut parts.attributes)?;
        Ok(parts)
    }
}
