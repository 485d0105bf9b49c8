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
        if steps > SMALL.max(MAX_GROWTH * stored) || !memory::is_available(steps * BYTES_PER_STEP) {
            return None;
        }
        self.budget = self.budget.checked_sub(steps)?;
        Some(Call { op, operands, element: ty.element(), shape: ty.shape() }.results())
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
