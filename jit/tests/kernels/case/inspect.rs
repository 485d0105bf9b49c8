//! What has been built, and the parts of it.

use std::cell::Ref;
use std::collections::HashMap;

use tosajit_frontend::ElementType::{self, Bool};
use tosajit_frontend::{AttrName, Graph, Op, OpKind, Tensor, Type, ValueId, evaluate};

use super::{Approximation, Case};
use crate::operators::functions;

impl Case {
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    pub fn inputs(&self) -> Vec<Tensor> {
        self.graph().inputs().iter().map(|port| self.data(port.value)).collect()
    }

    pub fn approximation(&self, output: usize, index: usize) -> Option<Approximation> {
        self.approximations
            .borrow()
            .get(&self.graph().outputs()[output].value)
            .map(|approximations| approximations[index])
    }

    pub fn element(&self, value: ValueId) -> ElementType {
        self.graph().element(value)
    }

    pub fn shape(&self, value: ValueId) -> Vec<usize> {
        self.graph().shape(value).to_vec()
    }

    pub fn len(&self, value: ValueId) -> usize {
        self.graph().shape(value).iter().product()
    }

    /// The elements of `value`. Knowing them, a generator can choose the next operator so that its REQUIREs hold.
    pub fn data(&self, value: ValueId) -> Tensor {
        let graph = self.graph();
        if let Some(known) = graph.constant(value).or(self.data.borrow().get(&value)) {
            return known.clone();
        }
        let (op, mut alone) = (graph.producer(value).expect("inputs have data"), Graph::new());
        let operands = op.operands.iter().map(|&operand| alone.add_constant(self.data(operand))).collect();
        let results = alone
            .push(Op { operands, ..op.clone() }, op.results.iter().map(|&result| graph.ty(result).clone()))
            .to_vec();
        results.into_iter().for_each(|result| alone.add_output(format!("result{}", result.index()), result));
        let data = evaluate(&alone, &[]).unwrap_or_else(|error| panic!("the generator is wrong: {error}"));
        self.data.borrow_mut().extend(op.results.iter().copied().zip(data));
        self.data.borrow()[&value].clone()
    }

    /// Whether `value` comes from an operator without an error bound.
    pub fn is_exact(&self, value: ValueId) -> bool {
        self.graph().producer(value).is_none_or(|op| op.kind != OpKind::Pow && !functions::KINDS.contains(&op.kind))
    }

    /// Whether the specification fixes the sign of each zero in `value`. Sums, minima and maxima may give either.
    pub fn fixes_zero_signs(&self, value: ValueId) -> bool {
        use OpKind::*;
        let graph = self.graph();
        let mut fixed = vec![true; graph.value_count()];
        for op in graph.ops() {
            let window =
                op.attributes.get(AttrName::Stride).is_some() || op.attributes.get(AttrName::NanMode).is_some();
            let either = window
                || matches!(
                    op.kind,
                    Matmul
                        | MatmulT
                        | MatmulTBlockScaled
                        | Conv2dBlockScaled
                        | AvgPool2dAdaptive
                        | ReduceSum
                        | Resize
                        | CondIf
                        | WhileLoop
                        | VariableRead
                );
            let keeps = !either && op.operands.iter().all(|operand| fixed[operand.index()]);
            op.results.iter().for_each(|&result| fixed[result.index()] = keeps || !graph.element(result).is_float());
        }
        fixed[value.index()]
    }

    /// The part of the case that computes `outputs`, with `cut` as an input that has the evaluator's data.
    pub fn reduced(&self, outputs: &[ValueId], cut: Option<ValueId>) -> Case {
        let (graph, smaller) = (self.graph(), Case::new(self.seed));
        let mut live = vec![false; graph.value_count()];
        outputs.iter().for_each(|output| live[output.index()] = true);
        let mut kept = Vec::new();
        let mut reads_variables = false;
        for op in graph.ops().iter().rev() {
            let wanted = op.results.iter().any(|&result| live[result.index()] && Some(result) != cut);
            if wanted || op.kind == OpKind::VariableWrite && reads_variables {
                reads_variables |= op.kind == OpKind::VariableRead;
                op.operands.iter().for_each(|operand| live[operand.index()] = true);
                kept.push(op);
            }
        }
        graph
            .variables()
            .iter()
            .filter(|_| reads_variables)
            .for_each(|variable| smaller.graph.borrow_mut().add_variable(variable.clone()));
        let inputs = graph.inputs().iter().map(|port| port.value).chain(cut).filter(|input| live[input.index()]);
        let mut new: HashMap<ValueId, ValueId> = inputs.map(|input| (input, smaller.input(self.data(input)))).collect();
        for op in kept.into_iter().rev() {
            let operands: Vec<ValueId> = op.operands.iter().map(|operand| new[operand]).collect();
            let types: Vec<Type> = op.results.iter().map(|&result| graph.ty(result).clone()).collect();
            let results = match op.results.first().and_then(|&result| graph.constant(result)) {
                Some(data) => vec![smaller.constant(data.clone())],
                None => smaller.push(op.kind, &operands, op.attributes.clone(), op.regions.clone(), &types),
            };
            for (old, result) in op.results.iter().zip(results) {
                smaller.data.borrow_mut().extend(self.data.borrow().get(old).map(|data| (result, data.clone())));
                smaller
                    .approximations
                    .borrow_mut()
                    .extend(self.approximations.borrow().get(old).map(|near| (result, near.clone())));
                new.entry(*old).or_insert(result);
            }
        }
        outputs.iter().for_each(|output| smaller.output(new[output]));
        smaller.is_wild.set(self.is_wild.get());
        smaller
    }

    /// The least and the greatest of zero and the elements of `value`, which are whole numbers.
    pub fn range(&self, value: ValueId) -> (i64, i64) {
        let data = self.data(value);
        let whole =
            if data.element().is_float() { data.floats().iter().map(|&x| x as i64).collect() } else { data.ints() };
        whole.into_iter().fold((0, i64::from(data.element() == Bool)), |(min, max), x| (min.min(x), max.max(x)))
    }

    pub fn magnitude(&self, value: ValueId) -> i64 {
        let (min, max) = self.range(value);
        max.max(min.saturating_neg())
    }
}
