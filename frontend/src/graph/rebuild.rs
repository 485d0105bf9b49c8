//! Copies a graph operator by operator, which is how every pass changes one.

use smallvec::{SmallVec, smallvec};

use super::{Graph, Op, Port, Tensor, Type, ValueId, Variable};
use crate::operators::OpKind;

/// The values that stand for the results of one operator.
pub(crate) type Results = SmallVec<[ValueId; 2]>;

/// An operator on its way to a new graph. Its operands are values of that graph; its results are not made yet.
pub(crate) struct Candidate {
    pub op: Op,
    pub types: SmallVec<[Type; 1]>,
    /// The value of its one result, if that is known. It is then added as a constant.
    pub constant: Option<Tensor>,
}

impl Candidate {
    pub(crate) fn new(op: Op, ty: Type) -> Self {
        Self { op, types: smallvec![ty], constant: None }
    }

    pub(crate) fn add_to(self, graph: &mut Graph) -> Results {
        match self.constant {
            Some(tensor) => smallvec![graph.push_encoded_constant(tensor, self.types[0].encoding(), self.op.location)],
            None => graph.push(self.op, self.types).into(),
        }
    }
}

/// An old graph, the new one that replaces it, and the new value for each old one.
pub(crate) struct Rebuild {
    pub old: Graph,
    pub new: Graph,
    renamed: Vec<Option<ValueId>>,
}

impl Rebuild {
    /// A start at which the caller has yet to say what each input and capture becomes.
    pub(crate) fn without_inputs(mut old: Graph) -> Self {
        let variables = std::mem::take(&mut old.variables);
        let (declared_version, location) = (old.declared_version, old.location.take());
        let new = Graph { variables, declared_version, location, ..Graph::default() };
        Self { renamed: vec![None; old.value_count()], old, new }
    }

    /// A start with the same inputs.
    pub(crate) fn new(old: Graph) -> Self {
        let mut rebuild = Self::without_inputs(old);
        (0..rebuild.old.inputs.len()).for_each(|index| rebuild.keep_input(index));
        rebuild
    }

    pub(crate) fn keep_input(&mut self, index: usize) {
        let port = self.old.inputs[index].clone();
        let value = self.new.push_value(self.old.ty(port.value).clone(), None);
        self.define(port.value, value);
        self.new.inputs.push(Port { value, ..port });
    }

    pub(crate) fn define(&mut self, old: ValueId, new: ValueId) {
        self.renamed[old.index()] = Some(new);
    }

    /// Has `copy` give the new results of each operator that matters, and then adds the outputs.
    pub(crate) fn run(self, mut copy: impl FnMut(&mut Graph, Candidate) -> Results) -> Graph {
        let needed = self.old.needed_ops();
        let Self { mut old, mut new, mut renamed } = self;
        let rename = |renamed: &[Option<ValueId>], value: &mut ValueId| {
            *value = renamed[value.index()].expect("needed, and defined earlier");
        };
        for (mut op, _) in std::mem::take(&mut old.ops).into_iter().zip(needed).filter(|entry| entry.1) {
            let results = Results::from_slice(&op.results);
            let constant = results.first().and_then(|result| old.values[result.index()].constant.take());
            if constant.is_some() {
                op.operands.clear();
            }
            let captures = op.regions.iter_mut().flat_map(|region| &mut region.captures);
            let uses = op.operands.iter_mut().chain(captures.map(|capture| &mut capture.outer));
            uses.for_each(|value| rename(&renamed, value));
            let types = results.iter().map(|&result| old.ty(result).clone()).collect();
            for (result, value) in results.iter().zip(copy(&mut new, Candidate { op, types, constant })) {
                renamed[result.index()] = Some(value);
            }
        }
        old.outputs.iter_mut().for_each(|port| rename(&renamed, &mut port.value));
        new.outputs = old.outputs;
        new
    }

    /// Copies what matters, as it is.
    pub(crate) fn finish(self) -> Graph {
        self.run(|graph, candidate| candidate.add_to(graph))
    }
}

impl Graph {
    /// For each operator, whether an output, an effect or an assertion that is still open depends on it.
    pub(crate) fn needed_ops(&self) -> Vec<bool> {
        let mut live = vec![false; self.value_count()];
        self.outputs.iter().for_each(|port| live[port.value.index()] = true);
        let mut needed = vec![false; self.ops.len()];
        for (op, needed) in self.ops.iter().zip(&mut needed).rev() {
            let is_open = || op.operands.iter().any(|&shape| self.constant(shape).is_none());
            *needed = op.results.iter().any(|result| live[result.index()])
                || op.has_effects()
                || (op.kind == OpKind::AssertEqualShape && is_open());
            if *needed && op.results.first().is_none_or(|&result| self.constant(result).is_none()) {
                let captured = op.regions.iter().flat_map(|region| &region.captures).map(|capture| &capture.outer);
                op.operands.iter().chain(captured).for_each(|value| live[value.index()] = true);
            }
        }
        needed
    }

    /// Makes every type signless, which keeps the meaning only once each operator has been adapted.
    pub(crate) fn forget_encodings(&mut self) {
        let variables = self.variables.iter_mut().map(|variable| &mut variable.ty);
        for ty in self.values.iter_mut().map(|value| &mut value.ty).chain(variables) {
            *ty = ty.clone().with_encoding(super::Encoding::Signless);
        }
    }

    /// Whether `test` holds of any type in it or in its regions.
    pub fn has_type(&self, test: fn(&Type) -> bool) -> bool {
        self.values.iter().map(|value| &value.ty).chain(self.variables.iter().map(|v| &v.ty)).any(test)
            || self.ops.iter().flat_map(|op| &op.regions).any(|region| region.has_type(test))
    }

    /// Whether `test` holds of any operator in it or in its regions.
    pub(crate) fn has_op(&self, test: fn(&Op) -> bool) -> bool {
        self.ops.iter().any(|op| test(op) || op.regions.iter().any(|region| region.has_op(test)))
    }

    /// Puts after each output the one that `follower` gives for its position and for it, if any.
    pub(crate) fn expand_outputs(&mut self, follower: impl Fn(usize, &Port) -> Option<Port>) {
        let both = |(index, port): (usize, &Port)| [Some(port.clone()), follower(index, port)];
        self.outputs = self.outputs.iter().enumerate().flat_map(both).flatten().collect();
    }

    /// Lets `split` change each variable, and adds those that it gives.
    pub(crate) fn expand_variables(&mut self, split: impl Fn(&mut Variable) -> Option<Variable>) {
        let added: Vec<Variable> = self.variables.iter_mut().filter_map(split).collect();
        self.variables.extend(added);
    }

    /// Keeps the outputs whose positions `keep` accepts.
    pub(crate) fn retain_outputs(&mut self, keep: impl Fn(usize) -> bool) {
        let mut positions = 0..;
        self.outputs.retain(|_| positions.next().is_some_and(&keep));
    }
}
