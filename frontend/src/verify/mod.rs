//! The verifier. Of a graph that it accepts, later stages may assume that:
//!
//! - every tensor has a type of [`ElementType::SUPPORTED`], known and positive dimensions, a rank of at most
//!   [`MAX_RANK`] and at most [`MAX_TENSOR_BYTES`] bytes;
//! - every shape operand is a constant, and every constant's data fills its type;
//! - every operator has the operands, ranks, types and attributes of its declaration, breaks no ERROR_IF rule, and has
//!   the result shape that its operands imply;
//! - pads, strides, dilations and kernels fit an `i32`, as does the height and width of a padded input;
//! - those zero points, multipliers, shifts and row counts that are constant are in range.

mod shapes;
mod signature;
mod values;
mod windows;

pub(crate) use values::check_operand_values;

use crate::error::Error;
use crate::graph::{ElementType, Graph, Op, Type, element_count};

/// The greatest rank of a tensor.
pub const MAX_RANK: usize = 8;
/// The greatest size of a tensor, so that any offset into one fits an `i32`.
pub const MAX_TENSOR_BYTES: usize = i32::MAX as usize;

/// A broken rule, in words, with the values found.
pub(crate) type Rule<T = ()> = Result<T, String>;

/// Checks every rule that does not depend on the values of the inputs, and reports the first that is broken.
pub fn verify(graph: &Graph) -> Result<(), Error> {
    let result_of = |op: &Op| format!("the result of {} at {}", op.kind.name(), op.location);
    for port in graph.inputs() {
        check_limits(graph.ty(port.value), || format!("input '{}'", port.name))?;
    }
    for op in graph.ops() {
        use crate::OpKind::*;
        let pending = op.kind >= Custom
            || matches!(
                op.kind,
                Argmin
                    | AvgPool2dAdaptive
                    | Conv3d
                    | Fft2d
                    | MatmulT
                    | MaxPool2dAdaptive
                    | Rfft2d
                    | TransposeConv2d
                    | Intdiv
                    | Pow
                    | Cos
                    | Log
                    | Sin
            );
        ensure!(
            !pending && op.results.len() == 1,
            Error::UnsupportedOperator { name: op.kind.name().into(), location: op.location.clone() }
        );
        check_limits(graph.ty(op.result()), || result_of(op))?;
        Checker { graph, op }.check()?;
    }
    // These come last because a broken rule says more than a type that is not supported.
    for (role, ports) in [("input", graph.inputs()), ("output", graph.outputs())] {
        for port in ports {
            check_supported(graph.ty(port.value), || format!("{role} '{}'", port.name))?;
        }
    }
    for op in graph.ops().iter().filter(|op| graph.element(op.result()) != ElementType::Shape) {
        check_supported(graph.ty(op.result()), || result_of(op))?;
    }
    ensure!(!graph.outputs().is_empty(), Error::Interface("the graph has no outputs".into()));
    Ok(())
}

fn check_limits(ty: &Type, subject: impl Fn() -> String) -> Result<(), Error> {
    let rank = ty.shape().len();
    ensure!(rank <= MAX_RANK, Error::Unsupported(format!("{} has rank {rank}; the limit is {MAX_RANK}", subject())));
    let problem = if !ty.is_static() {
        "dynamic dimensions are not supported; export the model with fixed sizes".to_owned()
    } else if ty.shape().contains(&0) && ty.element() != ElementType::Shape {
        "every dimension must be at least 1".to_owned()
    } else if element_count(ty.shape()).saturating_mul(ty.element().bytes()) > MAX_TENSOR_BYTES {
        format!("the limit for one tensor is {MAX_TENSOR_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(format!("{} is a {ty}: {problem}", subject())))
}

fn check_supported(ty: &Type, subject: impl Fn() -> String) -> Result<(), Error> {
    if ElementType::SUPPORTED.contains(&ty.element()) {
        return Ok(());
    }
    let supported = join(ElementType::SUPPORTED.iter(), ", ");
    Err(Error::Unsupported(format!("{} is a {ty}; the supported element types are {supported}", subject())))
}

fn join(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// One operator under check. Its operands are within the limits, so sums and products of two dimensions fit an `i64`.
struct Checker<'a> {
    graph: &'a Graph,
    op: &'a Op,
}

impl Checker<'_> {
    /// Each step relies on those before it.
    fn check(&self) -> Result<(), Error> {
        let Self { graph, op } = *self;
        let invalid = |rule| Error::InvalidOperator { name: op.kind.name(), location: op.location.clone(), rule };
        self.check_operands().map_err(invalid)?;
        if let Err(rule) = self.check_element_types() {
            for (role, &value) in
                op.operands.iter().map(|value| ("an operand", value)).chain([("the result", &op.result())])
            {
                if graph.element(value) != ElementType::Shape {
                    check_supported(graph.ty(value), || format!("{role} of {} at {}", op.kind.name(), op.location))?;
                }
            }
            return Err(invalid(rule));
        }
        self.check_attributes().map_err(invalid)?;
        self.check_attribute_values().map_err(invalid)?;
        check_operand_values(graph, op, |index| graph.constant(op.operands[index])).map_err(invalid)?;
        self.check_result_shape().map_err(invalid)
    }

    fn shape(&self, operand: usize) -> &[usize] {
        self.graph.shape(self.op.operands[operand])
    }

    fn element(&self, operand: usize) -> ElementType {
        self.graph.element(self.op.operands[operand])
    }

    fn result(&self) -> &Type {
        self.graph.ty(self.op.result())
    }

    fn operand_name(&self, operand: usize) -> &'static str {
        self.op.kind.signature().operand(operand).name
    }
}
