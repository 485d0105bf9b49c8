//! Keeps weights as small as the model has them.
//!
//! In f32 they would be two to eight times the size. Weights are most of a model, and every run reads all of them, so
//! the operators that decode them are not folded: a cast of a narrow constant, less a zero point, times a scale.

use rustc_hash::FxHashSet;

use crate::graph::ElementType::{BF16, F16, F32, I4, I8, I16, I32, I64};
use crate::graph::{AttrName, Graph, Op, ValueId};
use crate::operators::OpKind::*;

/// How far the decoding of a value has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// It depends on more than constants.
    Variable,
    Constant,
    /// Integers in a wider type, by their sign or by zeros, and those less a zero point.
    Widened,
    ZeroExtended,
    WidenedAndCentred,
    /// Floats, and so on.
    Cast,
    Centred,
    Scaled,
}

/// The values that are steps in decoding a constant, and that only lead to weights of products and tables of gathers.
pub(super) fn decoded_weights(graph: &Graph) -> FxHashSet<ValueId> {
    let mut stages = vec![Stage::Variable; graph.value_count()];
    for op in graph.ops() {
        let stage = stage_after(graph, op, &stages);
        op.results.iter().for_each(|result| stages[result.index()] = stage);
    }
    let (mut wanted_whole, mut kept) = (vec![false; graph.value_count()], FxHashSet::default());
    graph.outputs().iter().for_each(|port| wanted_whole[port.value.index()] = true);
    for op in graph.ops().iter().rev() {
        let decodes = |result: &&ValueId| stages[result.index()] > Stage::Constant && !wanted_whole[result.index()];
        let is_kept = op.results.first().filter(decodes).is_some_and(|&result| kept.insert(result));
        let is_variable = op.results.first().is_some_and(|result| stages[result.index()] == Stage::Variable);
        for (position, operand) in op.operands.iter().enumerate() {
            let (stage, is_float) = (stages[operand.index()], graph.element(*operand).is_float());
            let takes_encoded = match (op.kind, position) {
                (Matmul, 1) => is_float || stage == Stage::Widened && graph.element(*operand).bytes() >= 4,
                (Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d | MatmulT, 1) | (Gather | RowGather, 0) => {
                    is_float
                }
                _ => false,
            };
            let is_parameter = matches!(op.kind, Sub | Mul) && position != decoded_operand(graph, op, &stages);
            wanted_whole[operand.index()] |= !(is_kept && !is_parameter || takes_encoded && is_variable);
        }
    }
    kept
}

/// Of the operands of a SUB or a MUL, the one that is not its zero point or its scale.
fn decoded_operand(graph: &Graph, op: &Op, stages: &[Stage]) -> usize {
    let is_decoded =
        |value: ValueId| stages[value.index()] > Stage::Constant && graph.ty(value) == graph.ty(op.result());
    usize::from(op.kind == Mul && !is_decoded(op.operands[0]))
}

fn stage_after(graph: &Graph, op: &Op, stages: &[Stage]) -> Stage {
    use Stage::{Centred, Constant, Scaled, Variable, Widened, WidenedAndCentred, ZeroExtended};
    if op.has_effects() || !op.regions.is_empty() || op.operands.iter().any(|at| stages[at.index()] == Variable) {
        return Variable;
    }
    let ([_, ..], &[result]) = (&op.operands[..], &op.results[..]) else { return Constant };
    let input = op.operands[decoded_operand(graph, op, stages)];
    let (from, to) = (graph.element(input), graph.element(result));
    let is_float = matches!(to, F32 | F16 | BF16);
    match (op.kind, stages[input.index()]) {
        (Cast, _) if graph.constant(input).is_some_and(|data| data.is_splat()) => Constant,
        (Sub | Mul, _) if graph.ty(input) != graph.ty(result) => Constant,
        (CastFromBlockScaled, _) if to == F32 => Scaled,
        (Cast, _) if from.is_scaled() && to == F32 => Scaled,
        (Cast, Constant) => match (from, to) {
            (I4 | I8, I16 | I32 | I64) if op.flag(AttrName::InputUnsigned) => ZeroExtended,
            (I4 | I8, I16 | I32 | I64) => Widened,
            (I4 | I8, F32 | F16 | BF16) | (F16 | BF16, F32) => Stage::Cast,
            _ => Constant,
        },
        (Cast, Widened | ZeroExtended | WidenedAndCentred) if from == I64 || op.flag(AttrName::InputUnsigned) => {
            Constant
        }
        (Cast, Widened | ZeroExtended) if to == F32 => Stage::Cast,
        (Cast, WidenedAndCentred) if to == F32 => Centred,
        (Cast, stage) if stage >= Stage::Cast && is_float => stage,
        (Identity | Reshape, stage) => stage,
        (Transpose | Slice, stage) if stage >= Stage::Cast => stage,
        (Sub, Widened | ZeroExtended) if to == I32 => WidenedAndCentred,
        (Sub, Stage::Cast) if is_float => Centred,
        (Mul, Stage::Cast | Centred) if is_float => Scaled,
        _ => Constant,
    }
}
