//! The casts to and from blocks.

use tosajit_frontend::{BLOCK, ElementType, NanMode, Op};

use super::Translator;
use crate::expr::Reducer;
use crate::formula::Formula;
use crate::tensors::Id;

impl Translator<'_, '_> {
    pub fn cast_from_blocks(&mut self, op: &Op) -> Id {
        let [values, scales] = [0, 1].map(|index| self.id(op.operands[index]));
        let element = self.graph.element(op.operands[0]);
        let factors = self.out.map(ElementType::F32, vec![scales], Formula::DecodeScale);
        let factors = self.out.spread(factors, 1, BLOCK);
        self.out.map(ElementType::F32, vec![values, factors], Formula::DecodeScaled(element))
    }

    /// The values and the scales.
    pub fn cast_to_blocks(&mut self, op: &Op) -> Vec<Id> {
        let (input, element) = (self.number(op.operands[0]), self.graph.element(op.result()));
        let magnitudes = self.out.map(ElementType::I32, vec![input], Formula::Magnitude);
        let shape = [self.out[input].len / BLOCK, BLOCK, 1];
        let greatest = self.out.reduce(magnitudes, Reducer::Max(NanMode::Propagate), shape);
        let scales =
            self.out.map(ElementType::F8E8M0, vec![greatest], Formula::ChooseScale(element, op.kind.scale_rule()));
        let inverses = self.out.map(ElementType::F32, vec![scales], Formula::InvertScale);
        let inverses = self.out.spread(inverses, 1, BLOCK);
        vec![self.out.map(element, vec![input, inverses], Formula::EncodeScaled(element)), scales]
    }
}
