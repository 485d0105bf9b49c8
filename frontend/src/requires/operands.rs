//! The REQUIREs that one operand can break alone.

use rustc_hash::FxHashSet;

use crate::graph::ElementType::I16;
use crate::graph::{Graph, Op, Tensor, Type};
use crate::operators::OpKind::*;
use crate::verify::{Broken, Rule, check_operand_values};

/// Whether [`check_needed`] or [`check_tolerated`] reads this operand.
pub(super) fn has_rule(op: &Op, operand: usize) -> bool {
    match op.kind {
        Intdiv | ArithmeticRightShift | LogicalLeftShift | LogicalRightShift => operand == 1,
        Pow => true,
        kind => kind.indices() == Some(operand) || kind.signature().operand(operand).constant,
    }
}

/// The rules without which the operator has no result.
pub(super) fn check_needed(graph: &Graph, op: &Op, known: &[Option<&Tensor>]) -> Rule {
    let Some(&result) = op.results.first() else { return Ok(()) };
    // The verifier has seen to this for the graph's own constants.
    if op.operands.iter().zip(known).any(|(&operand, known)| known.is_some() && graph.constant(operand).is_none()) {
        check_operand_values(graph, op, graph.ty(result), |operand| known[operand])?;
    }
    let find = |operand: usize, bad: &dyn Fn(i64) -> bool| known[operand]?.stored_ints().find(|&value| bad(value));
    let broken = match op.kind {
        Intdiv => find(1, &|divisor| divisor == 0).map(|_| "a divisor is 0".into()),
        ArithmeticRightShift | LogicalLeftShift | LogicalRightShift => {
            let element = graph.element(result);
            let max = i64::from(element.bits()) - 1;
            find(1, &|shift| !(0..=max).contains(&shift))
                .map(|shift| format!("a shift of {element} must be from 0 to {max}, found {shift}"))
        }
        kind if let Some(indices) = kind.indices() => {
            let rows = graph.shape(op.operands[0]).get(1).copied().filter(|&rows| rows != Type::DYNAMIC);
            let row_count = kind.row_count().and_then(|operand| known[operand]).map_or(1, |count| count.int(0));
            let last = rows.map_or(i64::MAX, |rows| rows as i64 - row_count);
            find(indices, &|index| !(0..=last).contains(&index)).map(|index| match rows {
                Some(_) => format!("indices must be from 0 to {last}, found {index}"),
                None => format!("indices must be at least 0, found {index}"),
            })
        }
        _ => None,
    };
    broken.map_or(Ok(()), |rule| Err(Broken::unpredictable(rule)))
}

/// The rules that exporters break, and without which kernels still give the result that they mean.
pub(super) fn check_tolerated(op: &Op, known: &[Option<&Tensor>]) -> Rule {
    let find = |operand: usize, good: fn(f64) -> bool| {
        let tensor = known[operand]?;
        (0..if tensor.is_splat() { 1 } else { tensor.len() }).map(|at| tensor.float(at)).find(|&value| !good(value))
    };
    let broken = match op.kind {
        Pow => find(0, |base| base.is_finite() && base >= 0.0)
            .map(|base| format!("a base must be finite and at least 0, found {base}"))
            .or_else(|| find(1, f64::is_finite).map(|power| format!("an exponent must be finite, found {power}"))),
        Table => known[1]
            .and_then(steep_segment)
            .map(|(segment, slope)| format!("the slope of segment {segment} must fit i16, found {slope}")),
        Scatter => known[1]
            .and_then(repeated_row)
            .map(|(batch, row)| format!("indices name the row {row} of batch {batch} twice")),
        _ => None,
    };
    broken.map_or(Ok(()), |rule| Err(Broken::unpredictable(rule)))
}

/// Whether this `table` is known to have no slope past i16.
pub(crate) fn is_gentle_table(graph: &Graph, op: &Op) -> bool {
    graph.element(op.operands[1]) != I16
        || graph.constant(op.operands[1]).is_some_and(|table| steep_segment(table).is_none())
}

fn steep_segment(table: &Tensor) -> Option<(usize, i64)> {
    let slopes = (1..table.len()).map(|entry| table.int(entry) - table.int(entry - 1));
    slopes.enumerate().find(|&(_, slope)| slope != I16.wrap(slope))
}

fn repeated_row(indices: &Tensor) -> Option<(usize, i64)> {
    // Every batch of a splat is like the first, which fails at its second index if it has one.
    let (batches, width) = (if indices.is_splat() { 1 } else { indices.shape()[0] }, indices.shape()[1]);
    (0..batches).find_map(|batch| {
        let mut seen = FxHashSet::default();
        Some((batch, (0..width).map(|at| indices.int(batch * width + at)).find(|&row| !seen.insert(row))?))
    })
}
