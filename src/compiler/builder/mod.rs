//! Making a graph without a file.

mod attribute;

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use attribute::Attribute;
use tosajit_frontend::{
    self as frontend, AttrName, Attributes, Escaped, Location, Op, OpKind, Port, Tensor, Type, ValueId,
};
use tosajit_runtime::with_default_float_mode;

use crate::{ElementType, Error, Graph, Input, TensorInfo};

/// Builds a [`Graph`] one operator at a time, and infers each result's shape.
///
/// Every call verifies what it adds, and adds nothing if that fails. So a runtime can also try its operators one by one,
/// to see which of them to hand over. Control flow and variables cannot be built: write those as MLIR text.
///
/// ```
/// use tosajit::{ElementType::I32, GraphBuilder, Input, Options, Output};
///
/// let mut builder = GraphBuilder::new();
/// let x = builder.input("x", I32, &[2, 3])?;
/// let bias = builder.constant(I32, &[1, 3], Input::new(&[10, 20, 30]))?;
/// let biased = builder.operator("add", &[x, bias]).result(I32)?;
/// let sums = builder.operator("reduce_sum", &[biased]).attribute("axis", 1).result(I32)?;
/// assert_eq!(builder.info(sums)?.shape(), [2, 1]);
/// builder.output("sums", sums)?;
///
/// let mut session = builder.finish()?.compile(&Options::new())?.session()?;
/// let mut sums = [0; 2];
/// session.run(&[Input::new(&[1, 2, 3, 4, 5, 6])], &mut [Output::new(&mut sums)])?;
/// assert_eq!(sums, [66, 75]);
/// # Ok::<(), tosajit::Error>(())
/// ```
pub struct GraphBuilder {
    graph: frontend::Graph,
    /// Tells its values from those of other builders.
    identity: u64,
}

/// A tensor or a shape of one [`GraphBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    builder: u64,
    id: ValueId,
}

impl Default for GraphBuilder {
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { graph: frontend::Graph::new(), identity: MADE.fetch_add(1, Relaxed) }
    }
}

impl GraphBuilder {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next input. Dimensions may be [`TensorInfo::DYNAMIC`].
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if the name is taken or a dimension is 0; [`Error::Unsupported`] past a limit on sizes.
    pub fn input(&mut self, name: &str, element: ElementType, shape: &[usize]) -> Result<Value, Error> {
        check_name("input", name, self.graph.inputs())?;
        let ty = checked_type(name, element.to_frontend(), shape)?;
        let id = self.graph.push_input(name.into(), ty);
        Ok(self.value(id))
    }

    /// Adds a constant, with a copy of `data`.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the data does not suit the type and shape, [`Error::Resources`], or one of [`GraphBuilder::input`].
    pub fn constant(&mut self, element: ElementType, shape: &[usize], data: Input<'_>) -> Result<Value, Error> {
        let info = TensorInfo::new("constant", &checked_type("constant", element.to_frontend(), shape)?)?;
        if !info.is_static() {
            return Err(invalid(format_args!("{info} must have a static shape")));
        }
        data.check(format_args!("operator {}", self.graph.ops().len()), &info)?;
        let bytes = frontend::memory::copy(data.bytes).map_err(|error| Error::from_frontend(error.into()))?;
        let id = self.graph.add_constant(Tensor::from_bytes(element.to_frontend(), shape, bytes));
        Ok(self.value(id))
    }

    /// Adds a constant shape, such as `reshape`, `slice` and `pad` take as operands.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if it has more entries than any operator takes.
    pub fn shape(&mut self, entries: &[i64]) -> Result<Value, Error> {
        checked_type("shape", frontend::ElementType::Shape, &[entries.len()])?;
        let id = self.graph.add_shape(entries);
        Ok(self.value(id))
    }

    /// Starts an operator, which is added by [`OperatorBuilder::result`]. Its name, in lower case, and the order of its
    /// operands are the specification's.
    pub fn operator<'a>(&'a mut self, name: &'a str, operands: &[Value]) -> OperatorBuilder<'a> {
        OperatorBuilder { builder: self, name, operands: operands.to_vec(), attributes: Vec::new() }
    }

    /// The type and the inferred shape of a value. Its name is empty.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] for a value of another builder.
    pub fn info(&self, value: Value) -> Result<TensorInfo, Error> {
        TensorInfo::new("", self.graph.ty(self.own(value)?))
    }

    /// Makes a value the next output.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if the name is taken, or the value is another builder's.
    pub fn output(&mut self, name: &str, value: Value) -> Result<(), Error> {
        check_name("output", name, self.graph.outputs())?;
        self.graph.add_output(name, self.own(value)?);
        Ok(())
    }

    /// The graph.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if it has no output.
    pub fn finish(self) -> Result<Graph, Error> {
        Graph::verified(self.graph)
    }

    fn value(&self, id: ValueId) -> Value {
        Value { builder: self.identity, id }
    }

    fn own(&self, value: Value) -> Result<ValueId, Error> {
        if value.builder == self.identity { Ok(value.id) } else { Err(invalid("the value is of another GraphBuilder")) }
    }

    /// Verifies `op` in a graph of its own, and gives the types of its results as exact as they can be.
    fn infer(&self, op: &Op, results: Vec<Type>) -> Result<Vec<Type>, Error> {
        let mut alone = frontend::Graph::new();
        let stand_in = |&operand: &ValueId| match self.graph.constant(operand) {
            Some(tensor) => alone.add_constant(tensor.clone()),
            None => alone.push_input(String::new(), self.graph.ty(operand).clone()),
        };
        let operands = op.operands.iter().map(stand_in).collect();
        let results = alone.push(Op { operands, ..op.clone() }, results).to_vec();
        results.iter().for_each(|&result| alone.add_output("", result));
        let alone = with_default_float_mode(|| frontend::infer_shapes(alone)).map_err(Error::from_frontend)?;
        Ok(results.iter().map(|&result| alone.ty(result).clone()).collect())
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder").field("operators", &self.graph.ops().len()).finish_non_exhaustive()
    }
}

/// An operator that [`GraphBuilder::operator`] has started.
#[derive(Debug)]
#[must_use = "the operator is added by `result` or `results`"]
pub struct OperatorBuilder<'a> {
    builder: &'a mut GraphBuilder,
    name: &'a str,
    operands: Vec<Value>,
    attributes: Vec<(&'a str, Attribute)>,
}

impl<'a> OperatorBuilder<'a> {
    /// Sets the attribute that has this name in the specification. Those that MLIR lets one leave out may be left out.
    pub fn attribute(mut self, name: &'a str, value: impl Into<Attribute>) -> Self {
        self.attributes.push((name, value.into()));
        self
    }

    /// Adds the operator, with one result of this type.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] if it breaks a rule of TOSA; [`Error::Unsupported`] if it is unknown or cannot be built.
    pub fn result(self, element: ElementType) -> Result<Value, Error> {
        Ok(self.results(&[(element, None)])?[0])
    }

    /// Adds the operator with any number of results, as the FFTs and `custom` have. Each is a type and, unless it is to be
    /// inferred, a shape; `custom` needs those.
    ///
    /// # Errors
    /// Those of [`OperatorBuilder::result`].
    pub fn results(self, results: &[(ElementType, Option<&[usize]>)]) -> Result<Vec<Value>, Error> {
        let Self { builder, name, operands, attributes: given } = self;
        let location = Location::Built { index: builder.graph.ops().len() };
        let kind = OpKind::from_name(name).filter(|&kind| can_be_built(kind)).ok_or_else(|| Error::Unsupported {
            message: format!("GraphBuilder has no operator '{}', which is asked for as {location}", Escaped(name)),
        })?;
        let declared = |&(element, shape): &(ElementType, Option<&[usize]>)| match shape {
            Some(shape) => Type::new(element.to_frontend(), shape),
            None => Type::unranked(element.to_frontend()),
        };
        let results: Vec<Type> = results.iter().map(declared).collect();
        let mut attributes = Attributes::new();
        for (attribute, value) in given {
            let unknown = || invalid(format_args!("invalid {name} at {location}: it has no attribute {attribute}"));
            let attribute = AttrName::from_name(attribute).ok_or_else(unknown)?;
            let element = results.first().map(Type::element);
            attributes.set(attribute, with_default_float_mode(|| value.resolve(attribute, element)));
        }
        let operands = operands.into_iter().map(|operand| builder.own(operand)).collect::<Result<_, _>>()?;
        let op = Op::new(kind, operands, attributes, location);
        let results = builder.infer(&op, results)?;
        let ids = builder.graph.push(op, results).to_vec();
        Ok(ids.into_iter().map(|id| builder.value(id)).collect())
    }
}

/// Constants have methods of their own, and the rest need regions, declarations or computed shapes.
fn can_be_built(kind: OpKind) -> bool {
    let uses_variable = matches!(kind, OpKind::Variable | OpKind::VariableRead | OpKind::VariableWrite);
    !(kind.is_constant() || kind.is_shape_operator() || uses_variable) && kind.signature().regions.is_empty()
}

/// The type, if an input of this name may have it.
fn checked_type(name: &str, element: frontend::ElementType, shape: &[usize]) -> Result<Type, Error> {
    let mut alone = frontend::Graph::new();
    let input = alone.add_input(name, element, shape);
    alone.add_output(name, input);
    Ok(frontend::infer_shapes(alone).map_err(Error::from_frontend)?.ty(input).clone())
}

fn check_name(side: &str, name: &str, ports: &[Port]) -> Result<(), Error> {
    match ports.iter().any(|port| port.name == name) {
        true => Err(invalid(format_args!("there is already an {side} named '{name}'"))),
        false => Ok(()),
    }
}

fn invalid(message: impl fmt::Display) -> Error {
    Error::InvalidModel { message: Escaped(&message.to_string()).to_string() }
}
