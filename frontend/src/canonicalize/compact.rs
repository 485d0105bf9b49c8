//! Keeps block-scaled weights as small as the model has them.
//!
//! In f32 they would be four to eight times the size. Weights are most of a model, and every run reads all of them, so
//! the operator that decodes them is not folded.

use rustc_hash::FxHashSet;

use crate::graph::{ElementType, Graph, Op, ValueId};
use crate::operators::OpKind::*;

/// The f32 values that are decoded from blocks, and then at most reshaped, to be the weights of a product.
pub(super) fn decoded_weights(graph: &Graph) -> FxHashSet<ValueId> {
    let mut weights = FxHashSet::default();
    for op in graph.ops().iter().rev() {
        match op.kind {
            Conv2d | Conv3d | TransposeConv2d | MatmulT => weights.insert(op.operands[1]),
            Identity | Reshape if weights.contains(&op.result()) => weights.insert(op.operands[0]),
            _ => continue,
        };
    }
    let decodes =
        |op: &Op| op.kind == CastFromBlockScaled || op.kind == Cast && graph.element(op.operands[0]).is_scaled();
    weights.retain(|&value| graph.element(value) == ElementType::F32 && graph.producer(value).is_some_and(decodes));
    weights
}
