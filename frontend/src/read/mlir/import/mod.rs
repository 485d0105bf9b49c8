//! Builds the graph of one function of a module. This file has the structure: blocks, regions, calls and variables.

mod attributes;
mod contents;
mod functions;
mod upgrade;

use rustc_hash::FxHashMap;

pub(super) use self::contents::import_all;
use self::functions::{Function, Symbols};
use super::dense::from_storage;
use super::syntax::{Attribute, Block, Dictionary, MAX_DEPTH, MlirType, Module, Operation, Value};
use crate::error::Error;
use crate::graph::{ElementType, Graph, Location, Nest, NestedValue, Op, Tensor, Type, ValueId, Variable};
use crate::operators::OpKind;
use crate::read::budget::Budget;

pub(super) fn import(module: &Module, wanted: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    let symbols = Symbols::of(module, budget)?;
    Ok(import_function(module, &symbols, symbols.select(wanted)?, budget)?.0)
}

/// The graph of `function`, and the names of the functions that were inlined in it.
fn import_function<'a>(
    module: &'a Module,
    symbols: &'a Symbols<'a>,
    function: &Function<'a>,
    budget: &'a Budget,
) -> Result<(Graph, Vec<&'a str>), Error> {
    let mut importer = Importer {
        module,
        symbols,
        budget,
        nest: Nest::new(),
        values: FxHashMap::default(),
        callees: Vec::new(),
        variables: Vec::new(),
        depth: 0,
        pre_1_0: symbols.pre_1_0,
    };
    symbols.variables.iter().try_for_each(|variable| importer.declare_variable(variable))?;
    let (body, location) = (function.body()?, &function.operation.location);
    importer.add_inputs(body, function.port_names("input", body.arguments.len(), budget)?, location)?;
    let returned = importer.function_body(function)?;
    importer.add_outputs(returned, function.port_names("output", returned.len(), budget)?, location)?;

    let mut graph = importer.nest.finish();
    importer.variables.into_iter().for_each(|variable| graph.add_variable(variable));
    graph.location = Some(location.clone());
    graph.declare_ports(&function.declared_ports(budget)?);
    Ok((graph, importer.callees))
}

/// The error for an operation that tosajit does not have.
pub(super) fn unsupported_operator(name: &str, location: Location) -> Error {
    let (dialect, operator) = name.split_once('.').unwrap_or_default();
    let (origin, advice) = match dialect {
        "tosa" => return Error::UnsupportedOperator { name: operator.into(), location },
        "tfl" => ("TensorFlow Lite", "the converter left it in, so replace it in the source model and convert again"),
        "tf" | "tf_executor" => ("TensorFlow", "convert the model to TensorFlow Lite, and that to TOSA"),
        "torch" | "torch_c" => ("PyTorch", "have torch-mlir lower the whole model, with output_type=\"tosa\""),
        _ => ("another dialect", "lower it to TOSA first"),
    };
    Error::Unsupported(format!("'{name}' at {location} is an operator of {origin}, not of TOSA: {advice}"))
}

/// The error for MLIR that is not well formed.
fn malformed(location: &Location, message: impl Into<String>) -> Error {
    match *location {
        Location::Text { line, column, .. } => Error::Syntax { line, column, message: message.into() },
        _ => Error::Bytecode(format!("{}, at {location}", message.into())),
    }
}

/// The type in the graph of a value at `location`.
fn value_type(ty: &MlirType, location: &Location) -> Result<Type, Error> {
    let what = match ty {
        MlirType::Value(value) if value.scales.is_some() => {
            return Err(malformed(location, "only the type of a constant's data may list scales"));
        }
        MlirType::Value(value) => return Ok(value.ty()),
        MlirType::Other(name) => format!("type '{name}'"),
        _ => format!("type '{ty}', which is no tensor,"),
    };
    Err(Error::Unsupported(format!("the {what} at {location} is not supported")))
}

struct Importer<'a> {
    module: &'a Module,
    symbols: &'a Symbols<'a>,
    budget: &'a Budget,
    nest: Nest,
    /// What each value of the module is in the graph.
    values: FxHashMap<Value, NestedValue>,
    callees: Vec<&'a str>,
    variables: Vec<Variable>,
    /// How many regions and calls are open.
    depth: usize,
    pre_1_0: Option<bool>,
}

/// An operator on its way into the graph.
struct Draft<'a> {
    kind: OpKind,
    operands: Vec<ValueId>,
    attributes: Dictionary,
    results: Vec<Type>,
    location: &'a Location,
}

impl Draft<'_> {
    fn invalid(&self, rule: impl Into<String>) -> Error {
        Error::InvalidOperator { name: self.kind.name(), location: self.location.clone(), rule: rule.into() }
    }
}

impl<'a> Importer<'a> {
    fn handle(&self, value: Value, location: &Location) -> Result<NestedValue, Error> {
        self.values.get(&value).copied().ok_or_else(|| malformed(location, "a value from outside the function is used"))
    }

    fn resolve(&mut self, value: Value, location: &Location) -> Result<ValueId, Error> {
        Ok(self.nest.resolve(self.handle(value, location)?))
    }

    fn add_inputs(&mut self, block: &Block, names: Vec<String>, location: &Location) -> Result<(), Error> {
        self.budget.spend_on_values(names.len())?;
        for (&argument, name) in block.arguments.iter().zip(names) {
            let input = self.nest.graph_mut().push_input(name, value_type(&self.module.types[argument], location)?);
            self.values.insert(argument, self.nest.handle(input));
        }
        Ok(())
    }

    fn add_outputs(&mut self, values: &[Value], names: Vec<String>, location: &Location) -> Result<(), Error> {
        for (&value, name) in values.iter().zip(names) {
            let value = self.resolve(value, location)?;
            self.nest.graph_mut().add_output(name, value);
        }
        Ok(())
    }

    /// Adds the operations of a block of the operation at `owner`, and gives the last, which must be a `terminator`.
    fn block(&mut self, block: &'a Block, terminator: &str, owner: &Location) -> Result<&'a Operation, Error> {
        let too_deep = || format!("regions and calls nest deeper than {MAX_DEPTH} at {owner}");
        ensure!(self.depth < MAX_DEPTH, Error::Unsupported(too_deep()));
        self.depth += 1;
        let last = block.operations.last().filter(|last| *last.name == *terminator);
        for operation in &block.operations[..block.operations.len() - usize::from(last.is_some())] {
            self.operation(operation)?;
        }
        self.depth -= 1;
        let last = last.ok_or_else(|| malformed(owner, format!("a block must end with {terminator}")))?;
        self.budget.spend_on_values(last.operands.len())?;
        Ok(last)
    }

    /// Adds the operations of a function whose arguments have their values, and gives what it returns.
    fn function_body(&mut self, function: &Function<'a>) -> Result<&'a [Value], Error> {
        let (body, location) = (function.body()?, &function.operation.location);
        self.check_types(&body.arguments, &function.ty.operands, location)?;
        let last = self.block(body, "func.return", location)?;
        self.check_types(&last.operands, &function.ty.results, &last.location)?;
        Ok(&last.operands)
    }

    /// That `values` have the types that a function declares.
    fn check_types(&self, values: &[Value], declared: &[MlirType], location: &Location) -> Result<(), Error> {
        let counts = || format!("the function declares {} values, found {}", declared.len(), values.len());
        ensure!(values.len() == declared.len(), malformed(location, counts()));
        for (index, (&value, declared)) in values.iter().zip(declared).enumerate() {
            let (found, declared) = (value_type(&self.module.types[value], location)?, value_type(declared, location)?);
            let differs = || format!("value {index} is a {found}, but the function declares a {declared}");
            ensure!(found == declared, malformed(location, differs()));
        }
        Ok(())
    }

    /// Puts the body of the function in the place of the call.
    fn inline_call(&mut self, call: &Operation) -> Result<(), Error> {
        let location = &call.location;
        let name = call.attributes.text("callee").unwrap_or_default();
        let callee = self.symbols.get(&name).ok_or_else(|| malformed(location, format!("no function is '{name}'")))?;
        self.callees.push(&callee.name);
        self.check_types(&call.operands, &callee.ty.operands, location)?;
        self.check_types(&call.results, &callee.ty.results, location)?;
        self.bind(&callee.body()?.arguments, &call.operands, location)?;
        let returned = self.function_body(callee)?;
        self.bind(&call.results, returned, location)
    }

    fn bind(&mut self, targets: &[Value], sources: &[Value], location: &Location) -> Result<(), Error> {
        for (&target, &source) in targets.iter().zip(sources) {
            self.values.insert(target, self.handle(source, location)?);
        }
        Ok(())
    }

    fn region(&mut self, block: &'a Block, owner: &Location) -> Result<Graph, Error> {
        let numbered = |role: &str, count: usize| (0..count).map(|index| format!("{role}_{index}")).collect();
        self.nest.open_region()?;
        self.add_inputs(block, numbered("input", block.arguments.len()), owner)?;
        let last = self.block(block, "tosa.yield", owner)?;
        self.add_outputs(&last.operands, numbered("output", last.operands.len()), owner)?;
        let mut region = self.nest.close_region();
        region.location = Some(last.location.clone());
        Ok(region)
    }

    fn operation(&mut self, operation: &'a Operation) -> Result<(), Error> {
        let Operation { name, operands, results, attributes, regions, location } = operation;
        self.budget.spend_on_values(1 + results.len() + attributes.0.len() / 8)?;
        self.budget.spend(operands.len() + attributes.0.iter().map(|entry| entry.1.weight()).sum::<usize>())?;
        let kind = match &**name {
            "func.call" => return self.inline_call(operation),
            "tosa.variable" => return self.declare_variable(operation),
            "func.return" | "tosa.yield" => return Err(malformed(location, format!("{name} is out of place"))),
            name => upgrade::kind(name).ok_or_else(|| unsupported_operator(name, location.clone()))?,
        };
        let types = results.iter().map(|&result| value_type(&self.module.types[result], location));
        let mut draft = Draft {
            kind,
            results: types.collect::<Result<_, _>>()?,
            operands: operands.iter().map(|&operand| self.resolve(operand, location)).collect::<Result<_, _>>()?,
            attributes: attributes.clone(),
            location,
        };
        let values = if kind.is_constant() {
            vec![self.add_constant(draft)?]
        } else if **name == *upgrade::FULLY_CONNECTED {
            vec![self.fully_connected(draft)?]
        } else {
            self.upgrade(&mut draft)?;
            let regions = regions.iter().map(|region| self.region(region, location)).collect::<Result<_, _>>()?;
            self.add(draft, regions)?
        };
        for (&result, value) in results.iter().zip(values) {
            self.values.insert(result, self.nest.handle(value));
        }
        Ok(())
    }

    fn add(&mut self, draft: Draft, regions: Vec<Graph>) -> Result<Vec<ValueId>, Error> {
        let attributes = attributes::convert(&draft)?;
        let op = Op::new(draft.kind, draft.operands, attributes, draft.location.clone()).with_regions(regions);
        Ok(self.nest.graph_mut().push(op, draft.results).to_vec())
    }

    fn add_constant(&mut self, draft: Draft) -> Result<ValueId, Error> {
        let ([], [ty]) = (&draft.operands[..], &draft.results[..]) else {
            return Err(draft.invalid("it must have no operands and 1 result"));
        };
        let is_shape = ty.element() == ElementType::Shape;
        ensure!(is_shape == (draft.kind == OpKind::ConstShape), draft.invalid(format!("it cannot give a {ty}")));
        let values = draft.attributes.get("values").or_else(|| draft.attributes.get("value"));
        let mut tensor =
            self.tensor(values.ok_or_else(|| draft.invalid("the attribute values is missing"))?, &draft)?;
        // MLIR writes the shape of a scalar with one entry, which means nothing.
        if is_shape && ty.shape() == [0] && tensor.len() <= 1 {
            tensor = Tensor::from_bytes(ElementType::Shape, &[0], Vec::new());
        }
        let same = tensor.ty().with_encoding(ty.encoding()) == *ty;
        ensure!(same, draft.invalid(format!("values is a {}, but the result is a {ty}", tensor.ty())));
        Ok(self.nest.graph_mut().push_encoded_constant(tensor, ty.encoding(), draft.location.clone()))
    }

    /// The data that an attribute of `draft` holds or names.
    fn tensor(&self, attribute: &Attribute, draft: &Draft) -> Result<Tensor, Error> {
        match attribute {
            Attribute::Dense(dense) => Ok(dense.0.clone()),
            Attribute::Resource(name, written) => {
                let (shown, ty) = (String::from_utf8_lossy(name), written.ty());
                let absent = || format!("the file lacks its data, the resource '{shown}': export it with its weights");
                let data = self.module.resources.get(name).ok_or_else(|| draft.invalid(absent()))?;
                self.budget.spend(name.len() + data.len())?;
                let wrong = || format!("the {} bytes of the resource '{shown}' are not a {ty}", data.len());
                from_storage(written, data.clone())?.ok_or_else(|| draft.invalid(wrong()))
            }
            Attribute::Other(what) => {
                Err(Error::Unsupported(format!("the data at {} is {what}, which is not supported", draft.location)))
            }
            _ => Err(draft.invalid("its data must be dense<...> or dense_resource<...>")),
        }
    }

    /// LLVM 19 gives a variable a tensor type; later versions, an element type and a shape.
    fn declare_variable(&mut self, operation: &Operation) -> Result<(), Error> {
        let Operation { attributes, location, .. } = operation;
        let (operands, results) = Default::default();
        let draft = Draft { kind: OpKind::Variable, operands, attributes: Dictionary::default(), results, location };
        let name = attributes.text("sym_name").or_else(|| attributes.text("name"));
        let name = name.ok_or_else(|| draft.invalid("it has no name"))?;
        self.budget.spend(name.len())?;
        let ty = match (attributes.get("type"), attributes.get("var_shape")) {
            (Some(Attribute::Type(ty)), None) => ty.clone(),
            (Some(Attribute::Type(element)), Some(shape)) => {
                let shape = self.tensor(shape, &draft)?;
                ensure!(shape.len() <= super::syntax::MAX_DIMENSIONS, draft.invalid("var_shape is too long"));
                let dims = (0..shape.len()).map(|axis| usize::try_from(shape.int(axis)).unwrap_or(Type::DYNAMIC));
                MlirType::tensor(element.clone(), Some(dims.collect()))
            }
            _ => return Err(draft.invalid("it has no type")),
        };
        let initial = attributes.get("initial_value").map(|value| self.tensor(value, &draft)).transpose()?;
        self.variables.push(Variable { name, ty: value_type(&ty, location)?, initial, location: location.clone() });
        Ok(())
    }
}
