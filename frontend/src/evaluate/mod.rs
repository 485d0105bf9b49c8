//! The specification's pseudocode in plain scalar Rust. It folds constants and is the oracle of the tests.
//!
//! Integers are exact. Floats are computed in `f64` and rounded once per operator, which for a single addition,
//! multiplication or division is the correctly rounded result. INEXACT_ROUND computes as SINGLE_ROUND.

mod arithmetic;
mod contraction;
mod elementwise;
mod image;
mod index;
mod layout;
mod reduction;

use crate::error::Error;
use crate::graph::{ElementType, Graph, Op, Tensor, ValueId};
use crate::operators::OpKind::*;
use crate::verify::{Rule, check_operand_values, verify};

/// Verifies `graph` and computes its outputs. Values that the specification leaves unpredictable give
/// [`Error::Require`].
pub fn evaluate(graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    verify(graph)?;
    let (expected, found) = (graph.inputs().len(), inputs.len());
    ensure!(expected == found, Error::Interface(format!("the graph takes {expected} inputs, but got {found}")));
    let mut values: Vec<Option<Tensor>> = vec![None; graph.value_count()];
    for (port, input) in graph.inputs().iter().zip(inputs) {
        let (name, expected, found) = (&port.name, graph.ty(port.value), input.ty());
        ensure!(*expected == found, Error::Interface(format!("input '{name}' must be a {expected}, found {found}")));
        input.check_data().map_err(|rule| Error::Interface(format!("input '{name}': {rule}")))?;
        values[port.value.index()] = Some(input.clone());
    }
    let get = |values: &[Option<Tensor>], value: ValueId| values[value.index()].clone().expect("topological order");
    for op in graph.ops() {
        let operands: Vec<Tensor> = op.operands.iter().map(|&operand| get(&values, operand)).collect();
        let result = match graph.constant(op.result()) {
            Some(constant) => Ok(constant.clone()),
            None => {
                let ty = graph.ty(op.result());
                check_operand_values(graph, op, |index| operands.get(index))
                    .and_then(|()| Call { op, operands: &operands, element: ty.element(), shape: ty.shape() }.run())
            }
        };
        let broken = |rule| Error::Require { name: op.kind.name(), location: op.location.clone(), rule };
        values[op.result().index()] = Some(result.map_err(broken)?);
    }
    Ok(graph.outputs().iter().map(|port| get(&values, port.value)).collect())
}

/// A verified operator, the values of its operands, and the type of its result.
pub(crate) struct Call<'a> {
    pub op: &'a Op,
    pub operands: &'a [Tensor],
    pub element: ElementType,
    pub shape: &'a [usize],
}

impl Call<'_> {
    /// The result, or the REQUIRE that the operands break.
    pub(crate) fn run(&self) -> Rule<Tensor> {
        match self.op.kind {
            Const | ConstShape => unreachable!("the data of a constant is in the graph"),
            Identity | Reshape => Ok(self.operands[0].reshaped(self.shape)),
            Conv2d | DepthwiseConv2d | Matmul => self.contraction(),
            AvgPool2d => self.avg_pool(),
            MaxPool2d => Ok(self.max_pool()),
            Resize => Ok(self.resize()),
            Argmax => Ok(self.argmax()),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => self.reduce(),
            Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Exp | Floor | LogicalNot | Negate
            | Reciprocal | Rsqrt => self.unary(),
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | LogicalAnd | LogicalLeftShift
            | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Sub | Equal | Greater
            | GreaterEqual => self.binary(),
            Select => Ok(self.select()),
            Table => self.table(),
            Cast => self.cast(),
            Rescale => self.rescale(),
            Concat => Ok(self.concat()),
            Pad => Ok(self.pad()),
            Reverse | Slice | Tile | Transpose => Ok(self.rearrange()),
            Gather | RowGather => self.gather(),
            Scatter => self.scatter(),
            _ => unreachable!("refused as unsupported"),
        }
    }

    /// The result, from its integers or the bits of its floats.
    fn bits(&self, values: impl IntoIterator<Item = i64>) -> Tensor {
        Tensor::from_bits(self.element, self.shape, values)
    }

    fn try_ints(&self, values: impl Iterator<Item = Rule<i64>>) -> Rule<Tensor> {
        Ok(self.bits(values.collect::<Rule<Vec<_>>>()?))
    }

    fn floats(&self, values: impl IntoIterator<Item = f64>) -> Tensor {
        Tensor::from_floats(self.element, self.shape, values)
    }
}
