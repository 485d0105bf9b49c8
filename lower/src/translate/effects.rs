//! The operators that the runtime carries out between kernels: control flow, variables and custom operators.

use tosajit_frontend::{self as frontend, AttrName, Graph, Op, OpKind, ValueId};

use super::Translator;
use crate::error::{Error, describe};
use crate::expr::Range;
use crate::ir::Elem;
use crate::plan::{CustomCall, bytes_of, tensor_of};
use crate::tensors::{Def, Effect, Id, Tensor, Tensors};

impl<'a> Translator<'a, '_> {
    pub fn branch(&mut self, op: &'a Op) -> Result<Vec<Id>, Error> {
        let mut operands = self.ids(&op.operands);
        let known: Vec<_> = operands[1..].iter().map(|&id| self.out.data(id)).collect();
        let outputs: Vec<usize> = (0..op.results.len()).collect();
        let [then, otherwise] = [0, 1].map(|region| self.region(&op.regions[region], &known, &outputs));
        let passed: Vec<Id> = operands.drain(1..).filter(|&id| self.out.data(id).is_none()).collect();
        Ok(self.effect(Effect::Branch { then: then?, otherwise: otherwise? }, [operands, passed].concat(), &op.results))
    }

    /// An operand that the body hands on as it is stays where it is. If it is a constant, the regions know it.
    pub fn repeat(&mut self, op: &'a Op) -> Result<Vec<Id>, Error> {
        let (mut ids, body) = (self.ids(&op.operands), &op.regions[1]);
        let changes = |index: usize| body.outputs()[index].value != body.inputs()[index].value;
        let changing: Vec<usize> = (0..ids.len()).filter(|&index| changes(index)).collect();
        let known: Vec<_> = (0..ids.len()).map(|index| self.out.data(ids[index]).filter(|_| !changes(index))).collect();
        let passed: Vec<usize> = (0..ids.len()).filter(|&index| known[index].is_none()).collect();
        let results: Vec<ValueId> = changing.iter().map(|&index| op.results[index]).collect();
        let effect = Effect::Loop {
            carried: (0..passed.len()).filter(|&position| changes(passed[position])).collect(),
            test: self.region(&op.regions[0], &known, &[0])?,
            body: self.region(body, &known, &changing)?,
            copy: self.copy(&results),
        };
        let results = self.effect(effect, passed.iter().map(|&index| ids[index]).collect(), &results);
        changing.into_iter().zip(results).for_each(|(index, result)| ids[index] = result);
        Ok(ids)
    }

    pub fn use_variable(&mut self, op: &Op) -> Vec<Id> {
        let variable = self.variables[op.string(AttrName::Name)];
        let effect = match op.kind {
            OpKind::VariableRead => Effect::Read { variable, copy: self.copy(&op.results) },
            _ => Effect::Write { variable, copy: self.copy(&op.operands) },
        };
        let operands = self.ids(&op.operands);
        self.effect(effect, operands, &op.results)
    }

    pub fn custom(&mut self, op: &Op) -> Vec<Id> {
        let [inputs, outputs] = [&op.operands, &op.results]
            .map(|values| values.iter().map(|&value| tensor_of(self.graph.ty(value))).collect());
        let call = CustomCall {
            domain: op.string(AttrName::DomainName).to_owned(),
            name: op.string(AttrName::OperatorName).to_owned(),
            attributes: op.bytes(AttrName::ImplementationAttrs).to_vec(),
            inputs,
            outputs,
            operator: describe(op),
        };
        let operands = self.ids(&op.operands);
        self.effect(Effect::Custom(call), operands, &op.results)
    }

    fn ids(&mut self, values: &[ValueId]) -> Vec<Id> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    fn region(
        &self,
        region: &'a Graph,
        known: &[Option<frontend::Tensor>],
        outputs: &[usize],
    ) -> Result<Tensors<'a>, Error> {
        Translator::new(region, self.variables.clone(), self.out.budget).run(known, outputs)
    }

    /// A region that copies tensors of the types of `values`.
    fn copy(&self, values: &[ValueId]) -> Tensors<'a> {
        let mut tensors = Tensors::default();
        for (index, &value) in values.iter().enumerate() {
            let (input, len) = (Id(2 * index), bytes_of(self.graph.ty(value)));
            let bytes = |def| Tensor { len, elem: Elem::I8, range: Range::of(Elem::I8), def, origin: self.out.origin };
            tensors.all.extend([Def::Input(index), Def::copy_of(input)].map(bytes));
            tensors.inputs.push(input);
            tensors.outputs.push(Id(input.0 + 1));
        }
        tensors
    }

    fn effect(&mut self, effect: Effect<Tensors<'a>>, operands: Vec<Id>, results: &[ValueId]) -> Vec<Id> {
        self.out.add(0, Elem::I8, Range::ALL, Def::Effect(operands));
        self.out.tensors.effects.push(effect);
        results.iter().map(|&result| self.add_like(result, Def::Result)).collect()
    }
}
