//! The REQUIREs on the indices of a gather or scatter, where those are constant. Running checks their range anyway.

use rustc_hash::FxHashSet;

use crate::graph::{Graph, Op, Type};
use crate::operators::OpKind::Scatter;
use crate::verify::{Broken, Rule};

/// For an operator that matches its declaration.
pub(super) fn check(graph: &Graph, op: &Op) -> Rule {
    let Some(indices) = op.kind.indices().and_then(|at| graph.constant(op.operands[at])) else { return Ok(()) };
    let rows = graph.shape(op.operands[0]).get(1).copied().filter(|&rows| rows != Type::DYNAMIC);
    let row_count = op.kind.row_count().and_then(|at| graph.constant(op.operands[at]));
    let last = rows.map_or(i64::MAX, |rows| rows as i64 - row_count.map_or(1, |count| count.int(0).max(1)));
    if let Some(index) = indices.stored_ints().find(|index| !(0..=last).contains(index)) {
        let range = if rows.is_some() { format!("from 0 to {last}") } else { "at least 0".into() };
        return Err(Broken::unpredictable(format!("indices must be {range}, found {index}")));
    }
    if op.kind == Scatter {
        // Every batch of a splat is like the first, which fails at its second index if it has one.
        let (batches, width) = (if indices.is_splat() { 1 } else { indices.shape()[0] }, indices.shape()[1]);
        for batch in 0..batches {
            let mut seen = FxHashSet::default();
            if let Some(row) = (0..width).map(|at| indices.int(batch * width + at)).find(|&row| !seen.insert(row)) {
                return Err(Broken::unpredictable(format!("indices name the row {row} of batch {batch} twice")));
            }
        }
    }
    Ok(())
}
