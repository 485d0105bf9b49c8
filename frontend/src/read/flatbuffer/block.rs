//! Builds the graph of one block, which declares its tensors and shapes by name and lists its operators in any order.
//!
//! A variable is a marked tensor: an operator reads it by taking it as an input, and writes it by giving it as an
//! output. Arm's tools do so with `identity`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Reader;
use super::schema::{self, Field, block, enum_value, operator};
use super::table::Table;
use super::tensor::Declaration;
use crate::error::Error;
use crate::graph::{
    AttrName, Attributes, ElementType, Graph, Location, MAX_NESTING, Op, TensorNames, ValueId, Variable,
};
use crate::operators::OpKind;

/// A tensor or a shape of the block.
struct Slot<'a> {
    declaration: Declaration<'a>,
    /// The operator that defines it, unless it is an input or a variable.
    producer: Option<usize>,
    /// Set once it is in the graph.
    value: Option<ValueId>,
}

impl Slot<'_> {
    fn malformed(&self, problem: &str) -> Error {
        Error::Malformed(format!("'{}' {problem}", self.declaration.name))
    }
}

/// An operator of the block. `inputs` and `outputs` index the slots.
struct Operator<'a> {
    kind: OpKind,
    attributes: Option<Table<'a>>,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    location: Location,
}

struct Builder<'r, 'a> {
    reader: &'r mut Reader<'a>,
    depth: usize,
    names: FxHashMap<Arc<str>, usize>,
    slots: Vec<Slot<'a>>,
    graph: Graph,
}

impl<'a> Reader<'a> {
    /// The graph of a block that lies `depth` regions deep.
    pub(super) fn graph(&mut self, block: Table<'a>, depth: usize) -> Result<Graph, Error> {
        ensure!(depth <= MAX_NESTING, Error::Unsupported(format!("regions are nested more than {MAX_NESTING} deep")));
        self.budget.spend_on_values(8)?;
        let (names, slots) = Default::default();
        let mut builder = Builder { reader: self, depth, names, slots, graph: Graph::new() };
        builder.declare(block)?;
        for input in builder.lookup(block, block::INPUTS)? {
            let slot = &mut builder.slots[input];
            ensure!(slot.declaration.variable.is_none(), slot.malformed("is both an input and a variable"));
            let value = builder.graph.push_input(slot.declaration.name.to_string(), slot.declaration.ty.clone());
            ensure!(slot.value.replace(value).is_none(), slot.malformed("is defined twice"));
        }
        let operators = builder.operators(block)?;
        builder.add_in_order(&operators)?;
        for output in builder.lookup(block, block::OUTPUTS)? {
            let value = builder.operand(output, &builder.location(operators.len(), &[], &[output]))?;
            builder.graph.add_output(&*builder.slots[output].declaration.name, value);
        }
        Ok(builder.graph)
    }
}

impl<'a> Builder<'_, 'a> {
    fn declare(&mut self, block: Table<'a>) -> Result<(), Error> {
        for table in self.reader.list(block, block::TENSORS)?.iter() {
            self.add_slot(self.reader.tensor(table?)?)?;
        }
        self.reader.list(block, block::SHAPES)?.iter().try_for_each(|table| self.add_slot(self.reader.shape(table?)?))
    }

    fn add_slot(&mut self, declaration: Declaration<'a>) -> Result<(), Error> {
        self.reader.budget.spend_on_values(1)?;
        let slot = Slot { declaration, producer: None, value: None };
        let Declaration { name, ty, data, variable, .. } = &slot.declaration;
        ensure!(self.names.insert(name.clone(), self.slots.len()).is_none(), slot.malformed("is declared twice"));
        if let Some(variable) = variable.filter(|variable| self.reader.variable_names.insert(variable)) {
            let initial = (!data.is_empty()).then(|| self.reader.data(&slot.declaration)).transpose()?;
            let names = TensorNames { operands: Vec::new(), results: vec![name.clone()] };
            let location = Location::Binary { index: 0, names: names.into() };
            self.reader.variables.push(Variable { name: variable.into(), ty: ty.clone(), initial, location });
        }
        self.slots.push(slot);
        Ok(())
    }

    /// The slots that a list of names refers to.
    fn lookup(&self, table: Table<'a>, field: Field) -> Result<Vec<usize>, Error> {
        let find = |name: Result<&str, Error>| {
            let name = name?;
            self.reader.budget.spend(name.len())?;
            self.names.get(name).copied().ok_or_else(|| Error::Malformed(format!("'{name}' is used but not declared")))
        };
        self.reader.list(table, field)?.iter().map(find).collect()
    }

    fn location(&self, index: usize, inputs: &[usize], outputs: &[usize]) -> Location {
        let names = |slots: &[usize]| slots.iter().map(|&slot| self.slots[slot].declaration.name.clone()).collect();
        Location::Binary { index, names: TensorNames { operands: names(inputs), results: names(outputs) }.into() }
    }

    fn operators(&mut self, block: Table<'a>) -> Result<Vec<Operator<'a>>, Error> {
        let tables = self.reader.list(block, block::OPERATORS)?.iter().enumerate();
        tables.map(|(index, table)| self.operator(index, table?)).collect()
    }

    fn operator(&mut self, index: usize, table: Table<'a>) -> Result<Operator<'a>, Error> {
        self.reader.budget.spend_on_values(2)?;
        let (inputs, outputs) = (self.lookup(table, operator::INPUTS)?, self.lookup(table, operator::OUTPUTS)?);
        let location = self.location(index, &inputs, &outputs);
        let number = table.get_or_default(operator::OP)?;
        let name = enum_value(schema::OPERATORS, number);
        let Some(kind) = name.and_then(OpKind::from_name) else {
            let name = name.map_or_else(|| format!("number {number}"), String::from);
            return Err(Error::UnsupportedOperator { name, location });
        };
        let tag = u32::from(table.get_or_default::<u8>(operator::ATTRIBUTE_TYPE)?);
        let attributes = if tag == number { table.get(operator::ATTRIBUTE)? } else { None };
        if tag != number && tag != 0 && !kind.signature().attributes.is_empty() && !is_variable_operator(kind) {
            let rule = "its attributes belong to another operator".into();
            return Err(Error::InvalidOperator { name: kind.name(), location, rule });
        }
        for &output in &outputs {
            let slot = &mut self.slots[output];
            let fresh = slot.declaration.variable.is_some() || slot.producer.replace(index).is_none();
            ensure!(fresh && slot.value.is_none(), slot.malformed("is defined twice"));
        }
        Ok(Operator { kind, attributes, inputs, outputs, location })
    }

    /// Adds each operator after those that it depends on, keeping the file's order where that allows.
    fn add_in_order(&mut self, operators: &[Operator<'a>]) -> Result<(), Error> {
        let mut visited = vec![false; operators.len()];
        // Each entry is an operator, and how many of its inputs are in the graph.
        let mut stack = Vec::new();
        for first in 0..operators.len() {
            if !std::mem::replace(&mut visited[first], true) {
                stack.push((first, 0));
            }
            while let Some((index, ready)) = stack.pop() {
                let Some(&input) = operators[index].inputs.get(ready) else {
                    self.add_operator(&operators[index])?;
                    continue;
                };
                stack.push((index, ready + 1));
                let input = &self.slots[input];
                if let (None, Some(producer)) = (input.value, input.producer) {
                    ensure!(!std::mem::replace(&mut visited[producer], true), input.malformed("depends on itself"));
                    stack.push((producer, 0));
                }
            }
        }
        Ok(())
    }

    /// The value of a slot now, for the operator at `location`.
    fn operand(&mut self, slot: usize, location: &Location) -> Result<ValueId, Error> {
        let slot = &self.slots[slot];
        let Declaration { ty, variable, .. } = &slot.declaration;
        self.reader.budget.spend(ty.shape().len())?;
        let Some(variable) = *variable else {
            return slot.value.ok_or_else(|| slot.malformed("is neither an input nor the output of an operator"));
        };
        let name = self.variable_name(variable)?;
        Ok(self.graph.push_op(OpKind::VariableRead, Vec::new(), name, ty.clone(), location.clone()))
    }

    fn variable_name(&self, name: &str) -> Result<Attributes, Error> {
        self.reader.budget.spend(name.len())?;
        self.reader.budget.spend_on_values(2)?;
        Ok(Attributes::new().with(AttrName::Name, name))
    }

    fn add_operator(&mut self, operator: &Operator<'a>) -> Result<(), Error> {
        let Operator { kind, inputs, outputs, location, .. } = operator;
        let invalid =
            |rule: &str| Error::InvalidOperator { name: kind.name(), location: location.clone(), rule: rule.into() };
        let declaration = |slot: usize| &self.slots[slot].declaration;
        let is_variable = |slot: usize| declaration(slot).variable.is_some();
        let values = match (kind, &inputs[..], &outputs[..]) {
            // The mark on the tensor says all that this does.
            (OpKind::Variable, ..) => return Ok(()),
            (OpKind::Const | OpKind::ConstShape, [], &[output]) => {
                let tensor = self.reader.data(declaration(output))?;
                vec![self.graph.push_constant(tensor, location.clone())]
            }
            (OpKind::Const | OpKind::ConstShape, ..) => return Err(invalid("it must have no operands and 1 result")),
            (OpKind::Identity | OpKind::VariableRead | OpKind::VariableWrite, &[input], &[output])
                if is_variable(input) || is_variable(output) =>
            {
                // The verifier compares a read with its variable.
                match declaration(input).variable {
                    Some(variable) => {
                        let (name, ty) = (self.variable_name(variable)?, declaration(output).ty.clone());
                        vec![self.graph.push_op(OpKind::VariableRead, Vec::new(), name, ty, location.clone())]
                    }
                    None => vec![self.operand(input, location)?],
                }
            }
            (OpKind::VariableRead | OpKind::VariableWrite, ..) => {
                return Err(invalid("it must have 1 input and 1 output, of which one is a variable"));
            }
            _ => self.add_plain_operator(operator)?,
        };
        for (&output, value) in outputs.iter().zip(values) {
            match self.slots[output].declaration.variable {
                Some(variable) => {
                    let name = self.variable_name(variable)?;
                    self.graph.push(Op::new(OpKind::VariableWrite, vec![value], name, location.clone()), []);
                }
                None => self.slots[output].value = Some(value),
            }
        }
        Ok(())
    }

    fn add_plain_operator(&mut self, operator: &Operator<'a>) -> Result<Vec<ValueId>, Error> {
        let Operator { kind, attributes: table, inputs, outputs, location } = operator;
        let operands = inputs.iter().map(|&input| self.operand(input, location)).collect::<Result<_, _>>()?;
        let types = outputs.iter().map(|&output| &self.slots[output].declaration.ty);
        self.reader.budget.spend(types.clone().map(|ty| ty.shape().len()).sum())?;
        let results: Vec<_> = types.cloned().collect();
        let element = results.first().map_or(ElementType::I8, |ty| ty.element());
        let attributes = table.map(|table| self.reader.attributes(*kind, table, element)).transpose()?;
        let mut op = Op::new(*kind, operands, attributes.unwrap_or_default(), location.clone());
        for (slot, role) in kind.signature().regions.iter().enumerate() {
            let name = table.map_or(Ok(""), |table| self.reader.string(table, Field::attribute(role, slot)))?;
            let Some(&block) = self.reader.blocks.get(name) else {
                let rule = format!("its {role} is '{name}', which is no region of the file");
                return Err(Error::InvalidOperator { name: kind.name(), location: location.clone(), rule });
            };
            self.reader.used.insert(name);
            op.regions.push(self.reader.graph(block, self.depth + 1)?);
        }
        Ok(self.graph.push(op, results).to_vec())
    }
}

fn is_variable_operator(kind: OpKind) -> bool {
    matches!(kind, OpKind::Variable | OpKind::VariableRead | OpKind::VariableWrite)
}
