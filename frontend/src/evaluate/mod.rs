//! The specification's pseudocode in plain scalar Rust. It folds constants and is the oracle of the tests.
//!
//! Integers are exact. Floats are computed in `f64` and rounded once per operator, which for a single addition,
//! multiplication or division is the correctly rounded result. INEXACT_ROUND computes as SINGLE_ROUND.

mod arithmetic;
mod blocks;
mod call;
mod contraction;
mod elementwise;
mod fft;
mod fold;
mod image;
mod index;
mod layout;
mod reduction;

use rustc_hash::FxHashMap;

use self::call::Call;
pub(crate) use self::fold::Folder;
pub use self::fold::fold;
use crate::error::Error;
use crate::graph::{AttrName, Graph, Op, Tensor, Type, ValueId};
use crate::normalize::normalize;
use crate::operators::OpKind::*;
use crate::verify::{check_operand_values, infer_static_shapes, unify};

/// A value, or in words the REQUIRE that is broken.
type Rule<T = ()> = Result<T, String>;

/// What a `tosa.custom` computes: its results, of the given types, from its operands.
type Implementation<'a> = dyn FnMut(&Op, &[Tensor], &[&Type]) -> Result<Vec<Tensor>, Error> + 'a;

/// Verifies `graph` and computes the outputs of its first run. Values that the specification leaves unpredictable give
/// [`Error::Require`].
pub fn evaluate(graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    Evaluator::new(graph).run(inputs)
}

/// Runs a graph any number of times, and keeps its variables in between.
pub struct Evaluator<'a> {
    graph: &'a Graph,
    /// Those that have a value.
    variables: FxHashMap<String, Tensor>,
    custom: Box<Implementation<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let initial = graph.variables().iter().filter_map(|v| Some((v.name.clone(), v.initial.clone()?)));
        let custom = |op: &Op, _: &[Tensor], _: &[&Type]| {
            let name = op.string(AttrName::OperatorName);
            Err(Error::Unsupported(format!("the custom operator '{name}' at {} has no implementation", op.location)))
        };
        Self { graph, variables: initial.collect(), custom: Box::new(custom) }
    }

    /// Has `custom` compute every `tosa.custom`, from its operands and the types of its results.
    #[must_use]
    pub fn with_custom(self, custom: impl FnMut(&Op, &[Tensor], &[&Type]) -> Result<Vec<Tensor>, Error> + 'a) -> Self {
        Self { custom: Box::new(custom), ..self }
    }

    /// As [`evaluate`]. A loop that never ends does not end here either.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        for (port, input) in self.graph.inputs().iter().zip(inputs) {
            check_tensor(input, self.graph.ty(port.value), &format!("input '{}'", port.name))?;
        }
        let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
        self.region(&normalize(infer_static_shapes(self.graph, &shapes)?), inputs)
    }

    fn region(&mut self, graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        let mut values: Vec<Option<Tensor>> = vec![None; graph.value_count()];
        for (port, input) in graph.inputs().iter().zip(inputs) {
            values[port.value.index()] = Some(input.clone());
        }
        let get = |values: &[Option<Tensor>], value: ValueId| values[value.index()].clone().expect("topological order");
        for op in graph.ops() {
            let operands: Vec<Tensor> = op.operands.iter().map(|&operand| get(&values, operand)).collect();
            for (result, tensor) in op.results.iter().zip(self.operator(graph, op, operands)?) {
                values[result.index()] = Some(tensor);
            }
        }
        Ok(graph.outputs().iter().map(|port| get(&values, port.value)).collect())
    }

    fn operator(&mut self, graph: &Graph, op: &Op, mut operands: Vec<Tensor>) -> Result<Vec<Tensor>, Error> {
        let broken = |rule| Error::Require { name: op.kind.name(), location: op.location.clone(), rule };
        match op.kind {
            // Inference has worked out every shape, and checked every assertion.
            kind if kind == Const || kind.is_shape_operator() => {
                Ok(op.results.iter().filter_map(|&result| graph.constant(result).cloned()).collect())
            }
            CondIf => self.region(&op.regions[usize::from(operands[0].int(0) == 0)], &operands[1..]),
            WhileLoop => {
                while self.region(&op.regions[0], &operands)?[0].int(0) != 0 {
                    operands = self.region(&op.regions[1], &operands)?;
                }
                Ok(operands)
            }
            VariableRead => {
                let name = op.string(AttrName::Name);
                let value = self.variables.get(name).ok_or_else(|| broken("the variable has no value yet".into()))?;
                Ok(vec![value.clone()])
            }
            VariableWrite => {
                self.variables.insert(op.string(AttrName::Name).into(), operands.remove(0));
                Ok(Vec::new())
            }
            Custom => {
                let types: Vec<_> = op.results.iter().map(|&result| graph.ty(result)).collect();
                let results = (self.custom)(op, &operands, &types)?;
                let subject = format!("a result of custom at {}", op.location);
                ensure!(results.len() == types.len(), Error::Interface(format!("{subject} is missing or surplus")));
                results.iter().zip(types).try_for_each(|(result, ty)| check_tensor(result, ty, &subject))?;
                Ok(results)
            }
            _ => {
                let ty = graph.ty(op.result());
                check_operand_values(graph, op, ty, |index| operands.get(index)).map_err(|rule| broken(rule.1))?;
                Call { op, operands: &operands, element: ty.element(), shape: ty.shape() }.results().map_err(broken)
            }
        }
    }
}

fn check_tensor(tensor: &Tensor, expected: &Type, subject: &str) -> Result<(), Error> {
    let found = tensor.ty();
    ensure!(
        unify(expected, &found).is_ok(),
        Error::Interface(format!("{subject} must be a {expected}, found {found}"))
    );
    tensor.check_data().map_err(|rule| Error::Interface(format!("{subject}: {rule}")))
}
