//! Constant folding: the evaluator, on a budget.
//!
//! Folding is never needed for a right answer, so it declines whatever could make compiling slow or large.

use super::{Call, Rule};
use crate::graph::{AttrName, Graph, Op, Tensor, Type, element_count};
use crate::memory;
use crate::operators::OpKind::*;
use crate::verify::check_operand_values;

/// A fold of up to this many steps is cheap, whatever its operands.
const SMALL: usize = 1 << 16;
/// A larger fold may take this many steps for each element that its operands store.
const MAX_GROWTH: usize = 4;
/// All folds together may take this many steps, and `MAX_GROWTH` for each byte of the graph's constants.
const BASE_BUDGET: usize = 1 << 24;
/// The most memory that the evaluator holds for a step: operands, positions and results, each of 8 bytes.
const BYTES_PER_STEP: usize = 48;

/// The results of a verified operator whose operands are constants, if it breaks no REQUIRE and takes at most `steps`.
pub fn fold(graph: &Graph, op: &Op, steps: usize) -> Option<Vec<Tensor>> {
    Folder::with_budget(steps).fold(graph, op, graph.ty(*op.results.first()?))
}

pub(crate) struct Folder {
    /// The steps left.
    budget: usize,
}

impl Folder {
    pub(crate) fn new(graph: &Graph) -> Self {
        Self::with_budget(BASE_BUDGET + MAX_GROWTH * graph.constant_bytes())
    }

    pub(crate) fn with_budget(budget: usize) -> Self {
        Self { budget }
    }

    /// The results of an operator whose first is a `ty`, if its operands are constants that break no REQUIRE.
    pub(crate) fn fold(&mut self, graph: &Graph, op: &Op, ty: &Type) -> Option<Vec<Tensor>> {
        let operands = op.operands.iter().map(|&operand| graph.constant(operand).cloned());
        let operands = operands.collect::<Option<Vec<_>>>()?;
        // These operands may have become constants only now, after the verifier saw them.
        check_operand_values(graph, op, ty, |index| operands.get(index)).ok()?;
        self.evaluate(op, &operands, ty)?.ok()
    }

    /// The outcome for operands that have passed `check_operand_values`, if that is affordable.
    pub(crate) fn evaluate(&mut self, op: &Op, operands: &[Tensor], ty: &Type) -> Option<Rule<Vec<Tensor>>> {
        if op.has_effects() || op.kind.is_shape_operator() || matches!(op.kind, Fft2d | Rfft2d) || !ty.is_static() {
            return None;
        }
        let steps = steps(op, operands, element_count(ty.shape()));
        let stored: usize = operands.iter().map(|operand| if operand.is_splat() { 1 } else { operand.len() }).sum();
        let call = Call { op, operands, element: ty.element(), shape: ty.shape() };
        let bytes = match op.kind {
            Reverse | Slice | Tile | Transpose => {
                let longest = ty.shape().iter().max().map_or(0, |&extent| extent.min(steps));
                steps * ty.element().bytes() + 2 * size_of::<usize>() * longest.max(steps.isqrt())
            }
            _ if call.mapped_operands() > 0 => steps * ty.element().bytes() + SMALL * BYTES_PER_STEP,
            _ => steps * BYTES_PER_STEP,
        };
        if steps > SMALL.max(MAX_GROWTH * stored) || steps > SMALL && !memory::is_available(bytes) {
            return None;
        }
        self.budget = self.budget.checked_sub(steps)?;
        if steps <= SMALL || call.mapped_operands() == 0 {
            return Some(call.results());
        }
        let mut bytes = Vec::with_capacity(element_count(ty.shape()) * ty.element().bytes());
        Some(call.in_slabs(&mut bytes).map(|()| vec![Tensor::from_bytes(ty.element(), ty.shape(), bytes)]))
    }
}

impl Call<'_> {
    /// For an elementwise operator, how many of its first operands have an element for each of the result's.
    fn mapped_operands(&self) -> usize {
        let count = match self.op.kind {
            Clamp | Erf | Sigmoid | Tanh | Abs | BitwiseNot | Ceil | Clz | Cos | Exp | Floor | Log | LogicalNot
            | Negate | Reciprocal | Rsqrt | Sin | Table | Cast | Rescale => 1,
            Add | ArithmeticRightShift | BitwiseAnd | BitwiseOr | BitwiseXor | Intdiv | LogicalAnd
            | LogicalLeftShift | LogicalRightShift | LogicalOr | LogicalXor | Maximum | Minimum | Mul | Pow | Sub
            | Equal | Greater | GreaterEqual => 2,
            Select => 3,
            _ => 0,
        };
        let has_blocks = self.element.is_scaled() || self.operands.iter().any(|operand| operand.element().is_scaled());
        if has_blocks { 0 } else { count }
    }

    /// Appends the result of an elementwise operator a small slab at a time, since the evaluator widens all that it holds.
    fn in_slabs(&self, bytes: &mut Vec<u8>) -> Rule<()> {
        // The channels of a rescale go with its multipliers.
        let has_channels = self.op.kind == Rescale && self.operands[1].len() > 1;
        let axis = self.shape[..self.shape.len() - usize::from(has_channels)].iter().position(|&extent| extent > 1);
        let Some(axis) = axis.filter(|_| element_count(self.shape) > SMALL) else {
            return self.run().map(|slab| bytes.extend_from_slice(slab.stored_bytes()));
        };
        let rows = (SMALL / element_count(&self.shape[axis + 1..])).max(1);
        (0..self.shape[axis]).step_by(rows).try_for_each(|first| {
            let cut = |shape: &[usize]| [&shape[..axis], &[rows.min(shape[axis] - first)], &shape[axis + 1..]].concat();
            let mut operands = self.operands.to_vec();
            for operand in operands[..self.mapped_operands()].iter_mut().filter(|operand| operand.shape()[axis] > 1) {
                *operand = operand.part(first * element_count(&operand.shape()[axis + 1..]), &cut(operand.shape()));
            }
            Call { operands: &operands, shape: &cut(self.shape), ..*self }.in_slabs(bytes)
        })
    }
}

/// About how many elements the evaluator touches to compute the `results` elements of `op`.
fn steps(op: &Op, operands: &[Tensor], results: usize) -> usize {
    let per_result = match op.kind {
        // These share the bytes of their input.
        Identity | Reshape => return 0,
        Reverse | Slice | Tile | Transpose if operands[0].is_splat() && !operands[0].element().is_scaled() => return 0,
        Conv2dBlockScaled => element_count(&operands[2].shape()[1..]),
        Conv2d | Conv3d | TransposeConv2d => element_count(&operands[1].shape()[1..]),
        DepthwiseConv2d => element_count(&operands[1].shape()[..2]),
        Matmul | MatmulT | MatmulTBlockScaled => operands[0].shape()[operands[0].shape().len() - 1],
        AvgPool2d | MaxPool2d => op.ints(AttrName::Kernel).iter().product::<i64>() as usize,
        _ => 1,
    };
    operands.iter().map(Tensor::len).fold(results.saturating_mul(per_result), usize::max)
}
