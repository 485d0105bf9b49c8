//! Finds the REQUIREs that constants break, in the operators that every run reaches.
//!
//! Dead code and regions that a run may skip are left out, since such a graph has runs that are predictable. Only those
//! values are computed that a rule depends on, and only as far as folding them would be affordable.

use super::operands::{check_needed, check_tolerated, has_rule};
use crate::error::Error;
use crate::evaluate::Folder;
use crate::graph::{Graph, Op, Tensor, Type, ValueId};
use crate::normalize::normalize;
use crate::operators::OpKind::{self, *};
use crate::verify::{Broken, Fault, first};

/// Loading spends this many steps on evaluation. Compiling folds the rest anyway, and checks again.
const LOAD_BUDGET: usize = 1 << 12;

/// Refuses a graph from [`infer_shapes`](crate::infer_shapes) whose constants leave an operator without a result.
pub fn check_constants(graph: &Graph) -> Result<(), Error> {
    first(Walk::faults(&normalize(graph.clone()), Folder::with_budget(LOAD_BUDGET), false))
}

/// As [`check_constants`] for a canonical graph, with all the evaluation that folding may do.
pub(crate) fn check_folded_constants(graph: &Graph) -> Result<(), Error> {
    first(Walk::faults(graph, Folder::new(graph), false))
}

/// Every REQUIRE that the constants of a verified graph break, the tolerated ones too.
pub(crate) fn constant_faults(graph: Graph) -> Vec<Fault> {
    let graph = normalize(graph);
    Walk::faults(&graph, Folder::new(&graph), true)
}

/// Whether an operator's result can be too large for its type, or its input for its scale.
fn may_overflow(kind: OpKind) -> bool {
    matches!(kind, Add | Sub | Abs | Negate | Mul | Intdiv | ReduceSum | Rescale)
}

/// Whether evaluating it can fail where kernels give a result that files rely on. Arm's conformance tests draw a bias
/// from all of i32, and expect the sum to wrap.
fn is_tolerated(kind: OpKind) -> bool {
    let sums = matches!(kind, Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d | Matmul | MatmulT);
    sums || matches!(kind, AvgPool2d | AvgPool2dAdaptive | Pow | Table | Scatter | Cast)
}

struct Walk {
    folder: Folder,
    /// Whether what is tolerated counts too.
    strict: bool,
    faults: Vec<Fault>,
}

impl Walk {
    fn faults(graph: &Graph, folder: Folder, strict: bool) -> Vec<Fault> {
        let mut walk = Self { folder, strict, faults: Vec::new() };
        walk.region(graph, &[], None);
        walk.faults
    }

    /// Checks a graph of which some `inputs` are known, and gives the value of `asked` if that follows.
    fn region(&mut self, graph: &Graph, inputs: &[Option<&Tensor>], asked: Option<ValueId>) -> Option<Tensor> {
        let mut computed: Vec<Option<Tensor>> = vec![None; graph.value_count()];
        for (port, input) in graph.inputs().iter().zip(inputs) {
            computed[port.value.index()] = input.cloned();
        }
        let needed = graph.needed_ops();
        let evaluated = self.to_evaluate(graph, &needed, &computed, asked);
        for (index, op) in graph.ops().iter().enumerate().filter(|&(index, _)| needed[index]) {
            let value = |&operand: &ValueId| graph.constant(operand).or(computed[operand.index()].as_ref());
            let known: Vec<Option<&Tensor>> = op.operands.iter().map(value).collect();
            match self.operator(graph, op, &known, evaluated[index]) {
                Ok(results) => {
                    op.results.iter().zip(results).for_each(|(id, tensor)| computed[id.index()] = Some(tensor))
                }
                Err(broken) => self.faults.push(broken.of(op)),
            }
        }
        asked.and_then(|value| graph.constant(value).or(computed[value.index()].as_ref()).cloned())
    }

    /// For each operator, whether it depends on constants alone, and either has a rule or leads to one.
    fn to_evaluate(
        &self,
        graph: &Graph,
        needed: &[bool],
        inputs: &[Option<Tensor>],
        asked: Option<ValueId>,
    ) -> Vec<bool> {
        let mut fixed: Vec<bool> = inputs.iter().map(Option::is_some).collect();
        for op in graph.ops() {
            let follows = op.regions.is_empty() && !op.has_effects() && op.operands.iter().all(|id| fixed[id.index()]);
            op.results.iter().for_each(|&result| fixed[result.index()] = follows || graph.constant(result).is_some());
        }
        let (mut wanted, mut evaluated) = (vec![false; graph.value_count()], vec![false; graph.ops().len()]);
        asked.into_iter().for_each(|value| wanted[value.index()] = true);
        for (index, op) in graph.ops().iter().enumerate().rev().filter(|&(index, _)| needed[index]) {
            if let Some(&result) = op.results.first().filter(|&&id| fixed[id.index()] && graph.constant(id).is_none()) {
                let may_fail = self.counts(op.kind) && (op.kind == Pow || !graph.element(result).is_float());
                evaluated[index] = may_fail || op.results.iter().any(|result| wanted[result.index()]);
            }
            for (position, operand) in op.operands.iter().enumerate() {
                wanted[operand.index()] |= evaluated[index] || !op.regions.is_empty() || has_rule(op, position);
            }
        }
        evaluated
    }

    /// Whether it is a fault if evaluating such an operator fails.
    fn counts(&self, kind: OpKind) -> bool {
        may_overflow(kind) || (self.strict && is_tolerated(kind))
    }

    /// Checks one operator, and gives its results if it is to be evaluated and can be.
    fn operator(
        &mut self,
        graph: &Graph,
        op: &Op,
        known: &[Option<&Tensor>],
        evaluate: bool,
    ) -> Result<Vec<Tensor>, Broken> {
        if !op.regions.is_empty() {
            self.control_flow(op, known);
            return Ok(Vec::new());
        }
        check_needed(graph, op, known)?;
        if self.strict {
            check_tolerated(op, known)?;
        }
        let operands = evaluate.then(|| known.iter().map(|operand| operand.cloned()).collect::<Option<Vec<_>>>());
        match operands.flatten().and_then(|operands| self.fold(op, &operands, graph.ty(op.result()))) {
            Some(Err(rule)) if self.counts(op.kind) => Err(Broken::unpredictable(rule)),
            outcome => Ok(outcome.and_then(Result::ok).unwrap_or_default()),
        }
    }

    /// Arithmetic on splats takes one step, however large they are.
    fn fold(&mut self, op: &Op, operands: &[Tensor], ty: &Type) -> Option<Result<Vec<Tensor>, String>> {
        let elementwise = matches!(op.kind, Add | Sub | Abs | Negate | Mul | Intdiv);
        if !elementwise || !ty.is_static() || !operands.iter().all(|operand| operand.is_splat() || operand.len() == 1) {
            return self.folder.evaluate(op, operands, ty);
        }
        let singles: Vec<_> = operands.iter().map(|operand| operand.splat(&[1])).collect();
        let result = self.folder.evaluate(op, &singles, &Type::new(ty.element(), &[1]))?;
        Some(result.map(|single| vec![single[0].splat(ty.shape())]))
    }

    /// Follows a branch whose condition is known, and a loop through its first round.
    fn control_flow(&mut self, op: &Op, known: &[Option<&Tensor>]) {
        if op.kind == CondIf {
            if let Some(condition) = known[0] {
                self.region(&op.regions[usize::from(condition.int(0) == 0)], &known[1..], None);
            }
            return;
        }
        let test = &op.regions[0];
        if self.region(test, known, Some(test.outputs()[0].value)).is_some_and(|condition| condition.int(0) != 0) {
            self.region(&op.regions[1], known, None);
        }
    }
}
