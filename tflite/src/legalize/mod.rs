//! Walks the operators of a subgraph, and keeps what stands for each of its tensors.

mod node;
mod ports;
mod variables;

use std::cell::{Cell, RefCell};
use std::iter::zip;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tosajit_frontend::{Budget, DeclaredPorts, Graph, Location, MAX_NESTING, Tensor, TensorNames, Type};

pub use self::node::{Arg, Node, Rule, Slot, positive, size};
pub use self::ports::Ports;
use self::variables::Variables;
use crate::error::Result;
use crate::file::schema::{self, builtin_operator, tensor_type};
use crate::file::{Declared, File, Subgraph};
use crate::tosa::{Builder, Val};

pub struct Walk<'a> {
    pub b: &'a Builder<'a>,
    pub file: File<'a>,
    pub variables: Variables,
    rule_for: Rules,
    /// By subgraph and tensor, so that each is decoded once.
    constants: RefCell<FxHashMap<(i64, i32), Tensor>>,
    depth: Cell<usize>,
}

/// By an operator's code and, for a custom one, its name.
pub type Rules = fn(i32, &[u8]) -> Option<Rule>;

type Slots<'a> = FxHashMap<i32, Slot<'a>>;

pub fn function(
    rule_for: Rules,
    subgraph: Subgraph,
    ports: &DeclaredPorts,
    shapes: &[&[usize]],
    budget: &Budget,
) -> Result<Graph> {
    ensure!(shapes.len() == ports.inputs.len(), "it has {} inputs, not {}", ports.inputs.len(), shapes.len());
    let b = Builder::new(budget);
    let variables = Variables::default();
    let walk =
        Walk { b: &b, file: subgraph.file, variables, rule_for, constants: RefCell::default(), depth: Cell::new(0) };
    let mut arguments = Vec::new();
    for (index, (port, shape)) in zip(subgraph.table.inputs()?.iter(), zip(&ports.inputs, shapes)) {
        let bits = b.input(port.name.clone(), Type::new(port.ty.element(), shape))?;
        arguments.push(Slot::Real(subgraph.tensor(index?)?.flip(bits)?));
    }
    let results = walk.call(subgraph.index, &arguments)?;
    for (index, (port, slot)) in zip(subgraph.table.outputs()?.iter(), zip(&ports.outputs, results)) {
        b.output(port.name.clone(), subgraph.tensor(index?)?.flip(slot.real()?)?)?;
    }
    let variables = walk.variables.into_list();
    let mut graph = b.finish();
    variables.into_iter().for_each(|variable| graph.add_variable(variable));
    graph.declare_ports(ports);
    Ok(graph)
}

impl<'a> Walk<'a> {
    /// Adds the operators of a subgraph to the innermost region, and gives its outputs.
    pub fn call(&'a self, index: impl Into<i64>, arguments: &[Slot<'a>]) -> Result<Vec<Slot<'a>>> {
        let (subgraph, depth) = (self.file.subgraph(index)?, self.depth.get());
        let inputs = subgraph.table.inputs()?;
        ensure!(depth <= MAX_NESTING, unsupported!("subgraphs call each other over {MAX_NESTING} deep"));
        ensure!(inputs.count() == arguments.len(), "subgraph {} has {} inputs", subgraph.index, inputs.count());
        self.b.budget.spend_on_values(1 + inputs.count() + subgraph.table.outputs()?.count())?;
        self.depth.set(depth + 1);
        let mut slots = Slots::default();
        for (index, argument) in zip(inputs.iter(), arguments) {
            define(&mut slots, subgraph.tensor(index?)?, *argument)?;
        }
        for (index, operator) in subgraph.table.operators()?.iter().enumerate() {
            let operator = operator?;
            let (code, custom) = self.file.code_of(operator)?;
            let location = self.location(subgraph, index, operator)?;
            let around = self.b.locate(location.clone());
            let name = builtin_operator::name(code).unwrap_or("an unknown operator");
            let rule = (self.rule_for)(code, custom).ok_or_else(|| unsupported!("TOSA cannot express it"));
            rule.and_then(|rule| self.operator(subgraph, operator, rule, &mut slots))
                .map_err(|fault| fault.of_operator(name, &location))?;
            self.b.locate(around);
        }
        self.depth.set(depth);
        subgraph.table.outputs()?.iter().map(|index| self.slot(&slots, subgraph.tensor(index?)?)).collect()
    }

    fn location(&self, subgraph: Subgraph, index: usize, operator: schema::Operator) -> Result<Location> {
        let first = operator.outputs()?.iter().next().transpose()?.filter(|&index| index >= 0);
        let name = first.map(|index| subgraph.tensor(index)?.name()).transpose()?.filter(|name| !name.is_empty());
        self.b.budget.spend(name.as_ref().map_or(0, String::len))?;
        let names = TensorNames { operands: Vec::new(), results: name.into_iter().map(Arc::from).collect() };
        Ok(Location::Binary { index, names: Arc::new(names) })
    }

    fn operator(
        &'a self,
        subgraph: Subgraph<'a>,
        table: schema::Operator<'a>,
        rule: Rule,
        slots: &mut Slots<'a>,
    ) -> Result<()> {
        self.b.budget.spend_on_values(1 + table.inputs()?.count() + table.outputs()?.count())?;
        let operand = |index: Result<i32>| match index? {
            -1 => Ok(None),
            index => subgraph.tensor(index).and_then(|declared| Ok(Some((self.slot(slots, declared)?, declared)))),
        };
        let operands = table.inputs()?.iter().map(operand).collect::<Result<_>>()?;
        let results: Vec<_> = table.outputs()?.iter().map(|index| subgraph.tensor(index?)).collect::<Result<_>>()?;
        let node = Node { walk: self, b: self.b, subgraph, table, operands, results };
        let made = node.apply(rule)?;
        ensure!(made.len() == node.results.len(), "it has {} results, not {}", made.len(), node.results.len());
        zip(node.results, made).try_for_each(|(declared, slot)| define(slots, declared, slot))
    }

    fn slot(&'a self, slots: &Slots<'a>, declared: Declared<'a>) -> Result<Slot<'a>> {
        if let Some(&slot) = slots.get(&declared.index) {
            return Ok(slot);
        } else if declared.table.is_variable()? {
            return self.variables.read_tensor(self.b, declared).map(Slot::Real);
        }
        let value = self.constant(declared)?;
        if !declared.is_complex() {
            return Ok(Slot::Real(value));
        }
        let part = |index| value.part(value.rank() - 1, index, 1)?.reshape(&declared.shape()?);
        Ok(Slot::Complex([part(0)?, part(1)?]))
    }

    pub fn constant(&self, declared: Declared) -> Result<Val<'a>> {
        let (key, mut constants) = ((declared.subgraph.index, declared.index), self.constants.borrow_mut());
        if let Some(known) = constants.get(&key) {
            return Ok(self.b.constant(known.clone()));
        }
        let Some(data) = declared.data(self.b.budget)? else {
            return Err(invalid!("'{}' has no data, and nothing before has computed it", declared.name()?));
        };
        Ok(self.b.constant(constants.entry(key).or_insert(data).clone()))
    }
}

/// Rules rely on a tensor having the type that it is declared with. Its shape is whatever the inputs have made it.
fn define<'a>(slots: &mut Slots<'a>, declared: Declared, slot: Slot<'a>) -> Result<()> {
    let suits = match slot {
        Slot::Resource(_) => declared.kind == tensor_type::RESOURCE,
        Slot::Real(x) => !declared.is_complex() && x.element() == declared.element()?,
        Slot::Complex([x, _]) => declared.is_complex() && x.element() == declared.element()?,
    };
    ensure!(suits, "'{}' cannot be of {} here", declared.name()?, declared.type_name());
    slots.insert(declared.index, slot);
    Ok(())
}
