//! Chooses the sizes that a graph's inputs leave open, for a caller who has no data for them.
//!
//! Inference carries sizes from operands to results. This carries them back, and across to the other operands, until they
//! reach an input. It takes a `?` that meets a size in a broadcast to be that size, though 1 would do as well.

use rustc_hash::FxHashMap;

use super::{infer, with_input_shapes};
use crate::graph::{AttrName, Dims, ElementType, Graph, Op, Type, ValueId, element_count};
use crate::operators::OpKind::*;

const OPEN: usize = Type::DYNAMIC;

/// Each round lets the inputs that the last one fixed fix others. The limit keeps the time linear.
const MAX_ROUNDS: usize = 8;

/// A static shape for each input of a verified graph: the one `given`, or else its own, in which a size that is open is
/// what the rest of the graph implies, or else 1.
pub fn complete_shapes(graph: &Graph, given: &[Option<&[usize]>]) -> Vec<Vec<usize>> {
    let shapes = |graph: &Graph| -> Vec<Vec<usize>> {
        let closed = |value| graph.shape(value).iter().map(|&size| if size == OPEN { 1 } else { size }).collect();
        let inputs = graph.inputs().iter().zip(given);
        inputs.map(|(port, given)| given.map_or_else(|| closed(port.value), <[usize]>::to_vec)).collect()
    };
    let fits = |shapes: &Vec<Vec<usize>>| {
        with_input_shapes(graph, &shapes.iter().map(|shape| Some(&shape[..])).collect::<Vec<_>>()).is_ok()
    };
    let is_open =
        graph.inputs().iter().zip(given).any(|(port, given)| given.is_none() && !graph.ty(port.value).is_static());
    let implied = is_open.then(|| with_input_shapes(graph, given).ok()).flatten().map(with_implied_sizes);
    implied.as_ref().map(shapes).filter(fits).unwrap_or_else(|| shapes(graph))
}

fn with_implied_sizes(mut graph: Graph) -> Graph {
    for _ in 0..MAX_ROUNDS {
        let mut sizes = Sizes { graph: &graph, learnt: FxHashMap::default() };
        graph.ops().iter().rev().for_each(|op| sizes.carry_back(op));
        let mut learnt = sizes.learnt;
        let fixed: Vec<_> = graph.inputs().iter().filter_map(|port| learnt.remove_entry(&port.value)).collect();
        for (input, shape) in &fixed {
            let ty = graph.ty(*input);
            graph.set_type(*input, Type::new(ty.element(), shape).with_encoding(ty.encoding()));
        }
        if fixed.is_empty() || !infer(&mut graph, &mut |_, _, _| {}).faults.is_empty() {
            break;
        }
    }
    graph
}

/// What is known of the sizes of each tensor, and of the entries of each shape value.
struct Sizes<'a> {
    graph: &'a Graph,
    /// Those of which more is known than the graph says.
    learnt: FxHashMap<ValueId, Dims>,
}

impl Sizes<'_> {
    fn of(&self, value: ValueId) -> Dims {
        match (self.learnt.get(&value), self.graph.element(value), self.graph.constant(value)) {
            (Some(sizes), ..) => sizes.clone(),
            (_, ElementType::Shape, Some(entries)) => {
                entries.ints().into_iter().map(|entry| usize::try_from(entry).unwrap_or(OPEN)).collect()
            }
            (_, ElementType::Shape, None) => Dims::from_elem(OPEN, element_count(self.graph.shape(value))),
            _ => self.graph.shape(value).into(),
        }
    }

    /// Notes the size of each of these axes of `value`, where it was open. The axes of an unranked value stay unknown.
    fn learn(&mut self, value: ValueId, axes: impl IntoIterator<Item = (usize, usize)>) {
        let (mut sizes, mut changed) = (self.of(value), false);
        for (axis, size) in axes.into_iter().filter(|&(_, size)| size != OPEN && size != 0) {
            if let Some(open @ &mut OPEN) = sizes.get_mut(axis) {
                (*open, changed) = (size, true);
            }
        }
        if changed {
            self.learnt.insert(value, sizes);
        }
    }

    /// Notes what the result and the other operands of `op` say of each operand.
    fn carry_back(&mut self, op: &Op) {
        let Some(&first) = op.operands.first() else { return };
        let result = op.results.first().map(|&result| self.of(result)).unwrap_or_default();
        let (input, all) = (self.of(first), || result.iter().copied().enumerate());
        let at = |sizes: &[usize], axis: usize| sizes.get(axis).copied().unwrap_or(OPEN);
        let axis = || op.int(AttrName::Axis) as usize;
        match op.kind {
            Identity | Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Cos | Exp | Floor | Log
            | LogicalNot | Negate | Reciprocal | Rsqrt | Sin | Cast | CastToBlockScaled | CastFromBlockScaled
            | CastToParts | Table | Rescale | Reverse => self.learn(first, all()),
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | Intdiv | LogicalAnd
            | LogicalLeftShift | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Pow | Sub
            | Equal | Greater | GreaterEqual | Select | Fft2d => {
                op.operands.iter().for_each(|&operand| self.learn(operand, all()));
            }
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => {
                self.learn(first, all().filter(|&(other, _)| other != axis()));
            }
            Argmax | Argmin => self.learn(first, all().map(|(at, size)| (at + usize::from(at >= axis()), size))),
            Transpose => {
                self.learn(
                    first,
                    op.ints(AttrName::Perms).iter().zip(&result).map(|(&from, &size)| (from as usize, size)),
                );
            }
            Concat => {
                let parts: Vec<_> = op.operands.iter().map(|&operand| at(&self.of(operand), axis())).collect();
                let known =
                    parts.iter().filter(|&&size| size != OPEN).fold(0_usize, |sum, &size| sum.saturating_add(size));
                let total = Some(at(&result, axis())).filter(|&total| total != OPEN && open_count(&parts) == 1);
                let rest = total.map_or(OPEN, |total| total.saturating_sub(known));
                for &operand in &op.operands {
                    self.learn(operand, all().map(|(at, size)| (at, if at == axis() { rest } else { size })));
                }
            }
            Reshape => {
                self.learn(op.operands[1], all());
                if open_count(&result) == 0 && open_count(&input) == 1 {
                    let known: Dims = input.iter().copied().filter(|&size| size != OPEN).collect();
                    let rest = element_count(&result) / element_count(&known);
                    self.learn(first, (0..input.len()).map(|axis| (axis, rest)));
                }
            }
            Pad => {
                let padding = self.of(op.operands[1]);
                let unpadded = |(axis, size): (usize, usize)| {
                    let sides = at(&padding, 2 * axis).saturating_add(at(&padding, 2 * axis + 1));
                    (axis, size.saturating_sub(sides))
                };
                self.learn(first, all().filter(|&(_, size)| size != OPEN).map(unpadded));
            }
            Slice => {
                // Only an axis whose size is left to the input says anything of it.
                let (start, size) = (self.of(op.operands[1]), self.of(op.operands[2]));
                let is_constant = self.graph.constant(op.operands[2]).is_some();
                let to_the_end = all().filter(|&(axis, _)| is_constant && at(&size, axis) == OPEN);
                self.learn(first, to_the_end.map(|(axis, size)| (axis, size.saturating_add(at(&start, axis)))));
                self.learn(op.operands[2], all());
            }
            Tile => {
                let multiples = self.of(op.operands[1]);
                let known = all().filter(|&(_, size)| size != OPEN);
                self.learn(first, known.map(|(axis, size)| (axis, size / at(&multiples, axis).max(1))));
            }
            Matmul | MatmulT => {
                let (second, other) = (op.operands[1], self.of(op.operands[1]));
                let ([.., _, depth], [.., rows, columns], [batch @ .., height, width]) =
                    (&input[..], &other[..], &result[..])
                else {
                    return;
                };
                let (own, others) =
                    if op.kind == Matmul { (*rows, [*depth, *width]) } else { (*columns, [*width, *depth]) };
                for (operand, rank, last) in [(first, input.len(), [*height, own]), (second, other.len(), others)] {
                    self.learn(operand, (0..rank).rev().zip(batch.iter().chain(&last).rev().copied()));
                }
            }
            Conv2d | Conv3d | TransposeConv2d | DepthwiseConv2d => {
                let (weight, last) = (self.of(op.operands[1]), input.len().saturating_sub(1));
                let channels = at(&weight, if op.kind == DepthwiseConv2d { 2 } else { last });
                self.learn(first, [(0, at(&result, 0)), (last, channels)]);
            }
            AvgPool2d | AvgPool2dAdaptive | MaxPool2d | MaxPool2dAdaptive | Resize => {
                self.learn(first, [0, 3].map(|axis| (axis, at(&result, axis))));
            }
            Gather | RowGather => {
                self.learn(first, [0, 2].map(|axis| (axis, at(&result, axis))));
                self.learn(op.operands[1], all().take(if op.kind == Gather { 2 } else { 1 }));
            }
            Scatter => {
                let (indices, updates) = (self.of(op.operands[1]), self.of(op.operands[2]));
                self.learn(first, all());
                self.learn(op.operands[1], [(0, at(&result, 0)), (1, at(&updates, 1))]);
                self.learn(op.operands[2], [(0, at(&result, 0)), (1, at(&indices, 1)), (2, at(&result, 2))]);
            }
            Dim => self.learn(first, [(axis(), at(&result, 0))]),
            ConcatShape => {
                let mut entries = result.iter().copied();
                for &operand in &op.operands {
                    self.learn(operand, (0..self.of(operand).len()).zip(entries.by_ref()));
                }
            }
            AssertEqualShape => {
                self.learn(first, self.of(op.operands[1]).into_iter().enumerate());
                self.learn(op.operands[1], input.into_iter().enumerate());
            }
            _ => {}
        }
    }
}

fn open_count(sizes: &[usize]) -> usize {
    sizes.iter().filter(|&&size| size == OPEN).count()
}
