//! What tosajit asks of a graph beyond the specification.

use super::{Broken, Rule};
use crate::error::Error;
use crate::graph::{Attr, AttrName, ElementType, Graph, Op, Type};
use crate::normalize::has_signless_form;
use crate::operators::OpKind;

/// The greatest rank of a tensor.
pub const MAX_RANK: usize = 8;
/// The greatest size of a tensor, so that any offset into one fits an `i32`.
pub const MAX_TENSOR_BYTES: usize = i32::MAX as usize;

/// How far a graph has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Declared,
    /// All its shapes must be known.
    Specialized,
    /// It may also decode blocks to f32 where the model did not, and those are limited as the blocks that they were.
    Rewritten,
}

/// For a graph in which inference found no fault.
pub(super) fn check(graph: &Graph, stage: Stage) -> Result<(), Error> {
    let runnable = stage != Stage::Declared;
    for port in graph.inputs() {
        let about = |broken: Broken| broken.about(format_args!("input '{}'", port.name)).at(None, None);
        check_type(graph.ty(port.value), runnable).map_err(about)?;
        // A region can be given a shape only by computing it anew.
        if graph.element(port.value) == ElementType::Shape
            && (runnable || graph.ops().iter().any(|op| !op.regions.is_empty()))
        {
            return Err(
                about(Broken::unsupported("is a shape, which must be known before the graph runs".into())).into()
            );
        }
    }
    for variable in graph.variables() {
        let about = |broken: Broken| broken.about(format_args!("variable '{}'", variable.name)).at(None, None);
        check_type(&variable.ty, runnable).map_err(about)?;
    }
    check_operators(graph, stage)
}

fn check_operators(graph: &Graph, stage: Stage) -> Result<(), Error> {
    for op in graph.ops() {
        op.regions.iter().try_for_each(|region| check_operators(region, stage))?;
        if stage != Stage::Rewritten || !matches!(op.kind, OpKind::CastFromBlockScaled | OpKind::Reshape) {
            check_operator(graph, op, stage != Stage::Declared).map_err(|broken| broken.of(op))?;
        }
    }
    Ok(())
}

pub(super) fn check_operator(graph: &Graph, op: &Op, runnable: bool) -> Rule {
    for &result in &op.results {
        check_type(graph.ty(result), runnable).map_err(|broken| broken.about("the result"))?;
    }
    ensure!(
        has_signless_form(graph, op),
        Broken::unsupported("it has no meaning for these unsigned types; cast them to signless ones first".into())
    );
    let operand = op.kind.signature().operands.iter().position(|operand| operand.name == AttrName::Pad.name());
    let pad = match (op.attributes.get(AttrName::Pad), operand) {
        (Some(Attr::Ints(pad)), _) => pad.to_vec(),
        (_, Some(operand)) => graph.constant(op.operands[operand]).map(|pad| pad.ints()).unwrap_or_default(),
        _ => return Ok(()),
    };
    for (&size, pad) in graph.shape(op.operands[0]).iter().skip(1).zip(pad.chunks(2)) {
        let padded = size as i128 + i128::from(pad[0] + pad[1]);
        let past = || Broken::unsupported(format!("the padded size {padded} is past the limit of {}", i32::MAX));
        ensure!(size == Type::DYNAMIC || padded <= i32::MAX.into(), past());
    }
    Ok(())
}

fn check_type(ty: &Type, runnable: bool) -> Rule {
    let rank = ty.shape().len();
    let problem = if rank > MAX_RANK {
        format!("has rank {rank}; the limit is {MAX_RANK}")
    } else if ty.least_count().saturating_mul(ty.element().bytes()) > MAX_TENSOR_BYTES {
        format!("is a {ty}: the limit for one tensor is {MAX_TENSOR_BYTES} bytes")
    } else if runnable && !ty.is_static() {
        format!("is a {ty}, and the shapes of the inputs do not decide its shape")
    } else {
        return Ok(());
    };
    Err(Broken::unsupported(problem))
}
