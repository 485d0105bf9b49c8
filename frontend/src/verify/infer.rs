//! The walk that checks each operator and makes the types of its results as exact as its operands allow.
//!
//! It goes on after a fault, with the types as they are declared, so that one run finds every fault.

use rustc_hash::FxHashMap;

use super::blocks::{check_blocks, scales_of};
use super::size::{Shape, Size, combine, shape_of};
use super::{Broken, Checker, Fault, Rule, check_operand_values};
use crate::graph::{Dims, ElementType, Graph, Op, Tensor, Type, ValueId};
use crate::operators::OpKind;

/// No level allows a rank or a shape value near this long. Refusing them keeps the time for one operator small.
const MAX_ENTRIES: usize = 256;

#[derive(Default)]
pub(crate) struct Findings {
    pub faults: Vec<Fault>,
    /// Shape operators whose constant operands break a REQUIRE. Such a graph can be converted, but not run.
    pub undefined_shapes: Vec<Fault>,
}

/// Is shown each operator that matches its declaration, in its graph, with the number of regions around it.
pub(crate) type Visitor<'a> = dyn FnMut(&Graph, &Op, usize) + 'a;

/// Refines the types in `graph`, and makes a constant of each shape value that is known.
pub(crate) fn infer(graph: &mut Graph, visit: &mut Visitor) -> Findings {
    let mut walk = Walk { findings: Findings::default(), variables: FxHashMap::default(), visit };
    walk.declare_variables(graph);
    for port in graph.inputs() {
        if let Err(broken) = check_type(graph.ty(port.value)) {
            let fault = broken.about(format_args!("input '{}'", port.name)).at(None, graph.location.as_ref());
            walk.findings.faults.push(fault);
        }
    }
    walk.graph(graph, FxHashMap::default(), 0);
    walk.findings
}

/// [`infer`] for the last operator alone, which uses no variable.
pub(super) fn infer_last(graph: &mut Graph) -> Vec<Fault> {
    let mut walk = Walk { findings: Findings::default(), variables: FxHashMap::default(), visit: &mut |_, _, _| {} };
    walk.step(graph, graph.ops().len() - 1, &mut FxHashMap::default(), 0);
    walk.findings.faults
}

pub(super) struct Walk<'a, 'v> {
    pub findings: Findings,
    pub variables: FxHashMap<String, Type>,
    visit: &'a mut Visitor<'v>,
}

impl Walk<'_, '_> {
    pub(super) fn graph(&mut self, graph: &mut Graph, mut partial: FxHashMap<ValueId, Shape>, depth: usize) {
        (0..graph.ops().len()).for_each(|index| self.step(graph, index, &mut partial, depth));
    }

    fn step(&mut self, graph: &mut Graph, index: usize, partial: &mut FxHashMap<ValueId, Shape>, depth: usize) {
        if self.check_form(Checker { graph, op: &graph.ops()[index], partial }).is_none() {
            // Its users must not read data that may not be there.
            graph.ops()[index].results.clone().into_iter().for_each(|result| graph.set_constant(result, None));
            return;
        }
        let outcome = match graph.ops()[index].kind {
            OpKind::CondIf | OpKind::WhileLoop => self.control_flow(graph, index, partial, depth),
            OpKind::VariableRead | OpKind::VariableWrite => self.variable_access(graph, index),
            _ => self.operator(graph, index, partial),
        };
        self.note(&graph.ops()[index], outcome);
        (self.visit)(graph, &graph.ops()[index], depth);
    }

    pub(super) fn note<T>(&mut self, op: &Op, rule: Rule<T>) -> Option<T> {
        rule.map_err(|broken| self.findings.faults.push(broken.of(op))).ok()
    }

    /// The checks that all others rely on.
    fn check_form(&mut self, checker: Checker) -> Option<()> {
        let Checker { graph, op, .. } = checker;
        for &result in &op.results {
            self.note(op, check_type(graph.ty(result)).map_err(|broken| broken.about("the result")))?;
        }
        // An operand that fails was reported where it is defined.
        op.operands.iter().try_for_each(|&operand| check_type(graph.ty(operand)).ok())?;
        self.note(op, checker.check_counts())?;
        let (ranks, attributes) = (self.note(op, checker.check_ranks()), self.note(op, checker.check_attributes()));
        self.note(op, checker.check_element_types()).and(ranks).and(attributes)
    }

    fn operator(&mut self, graph: &mut Graph, index: usize, partial: &mut FxHashMap<ValueId, Shape>) -> Rule {
        let op = &graph.ops()[index];
        let checker = Checker { graph, op, partial };
        if op.kind.is_constant() || op.kind == OpKind::Custom {
            return Ok(());
        }
        self.note(op, checker.check_attribute_values());
        if op.kind.is_shape_operator() {
            let entries = checker.shape_value(&mut |broken| self.findings.undefined_shapes.push(broken.of(op)))?;
            let Some(&result) = op.results.first() else { return Ok(()) };
            match entries.iter().map(|entry| Some(entry.0? as i64)).collect::<Option<Vec<_>>>() {
                Some(known) => {
                    graph.set_constant(result, Some(Tensor::from_ints(ElementType::Shape, &[known.len()], known)))
                }
                None => drop(partial.insert(result, entries)),
            }
            return Ok(());
        }
        self.note(
            op,
            check_operand_values(graph, op, checker.result(), |operand| graph.constant(op.operands[operand])),
        );
        // A second result has the shape of the first, as that of an FFT, or is its scales.
        let mut implied = checker.implied_shape()?;
        for position in 0..op.results.len() {
            let result = graph.ops()[index].results[position];
            let is_scales = position == 1 && graph.element(result) == ElementType::F8E8M0;
            if is_scales && let Some(values) = &implied {
                implied = Some(scales_of(values).map_err(|broken| broken.about("the result"))?);
            }
            let subject = if is_scales { "output_scale" } else { "the result" };
            let refined = refine(graph.ty(result), implied).map_err(|broken| broken.about(subject))?;
            implied = shape_of(&refined);
            graph.set_type(result, refined);
        }
        Ok(())
    }
}

/// What holds for the type of any value. The rule lacks its subject.
pub(super) fn check_type(ty: &Type) -> Rule {
    let rank = ty.shape().len();
    ensure!(rank <= MAX_ENTRIES, Broken::unsupported(format!("has rank {rank}, which is past every limit")));
    if ty.element() == ElementType::Shape {
        let short = matches!(*ty.shape(), [entries] if entries <= MAX_ENTRIES);
        ensure!(short, format!("is a {ty}: a shape must be a list of at most {MAX_ENTRIES} entries"));
        return Ok(());
    }
    ensure!(!ty.shape().contains(&0), format!("is a {ty}: every dimension must be at least 1"));
    check_blocks(ty)
}

/// `declared`, with what else the `implied` shape tells. The rule lacks its subject.
pub(super) fn refine(declared: &Type, implied: Option<Shape>) -> Rule<Type> {
    let Some(implied) = implied else { return Ok(declared.clone()) };
    let shape = match shape_of(declared) {
        Some(found) => combine(&implied, &found, Size::unify)
            .ok_or_else(|| format!("must have the shape {implied:?}, found {found:?}"))?,
        None => implied,
    };
    let least = i128::from(declared.element() != ElementType::Shape);
    let in_range = shape.iter().all(|size| size.may(|size| (least..=i64::MAX.into()).contains(&size)));
    ensure!(in_range, format!("would have the shape {shape:?}; every dimension must be from 1 to {}", i64::MAX));
    let dims: Dims = shape.iter().map(|size| size.0.map_or(Type::DYNAMIC, |size| size as usize)).collect();
    let refined = Type::new(declared.element(), &dims).with_encoding(declared.encoding());
    check_blocks(&refined).map(|()| refined)
}

/// `declared`, with what else is known of `other`, which must be the same type. The rule lacks its subject.
pub(crate) fn unify(declared: &Type, other: &Type) -> Rule<Type> {
    let unified = refine(declared, shape_of(other)).ok().filter(|_| declared.element() == other.element());
    unified.ok_or_else(|| format!("must be a {other}, found {declared}").into())
}
