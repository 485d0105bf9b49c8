//! The casts to and from blocks.

use tosajit_frontend::{BLOCK, ElementType, NanMode, Op};

use super::Translator;
use crate::expr::Reducer;
use crate::formula::Formula;
use crate::layout::{Axis, Layout};
use crate::tensors::Id;

impl Translator<'_, '_> {
    pub fn cast_from_blocks(&mut self, op: &Op) -> Id {
        let [values, scales] = [0, 1].map(|index| self.id(op.operands[index]));
        self.decoded_blocks(self.graph.element(op.operands[0]), values, scales)
    }

    fn decoded_blocks(&mut self, element: ElementType, values: Id, scales: Id) -> Id {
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
        let scales = self.out.map(ElementType::F8E8M0, vec![greatest], Formula::ChooseScale(element));
        let inverses = self.out.map(ElementType::F32, vec![scales], Formula::InvertScale);
        let inverses = self.out.spread(inverses, 1, BLOCK);
        vec![self.out.map(element, vec![input, inverses], Formula::EncodeScaled(element)), scales]
    }

    /// As `rearranged`, if `source` is decoded from constant blocks and `layout` moves whole ones.
    pub fn rearranged_blocks(&mut self, source: Id, layout: &Layout) -> Option<Id> {
        let [values, scales] = self.out.tensors.constant_blocks(source)?.map(Clone::clone);
        let (last, outer) = layout.axes.split_last()?;
        let whole = |count: i64| (count % BLOCK as i64 == 0).then_some(count / BLOCK as i64);
        let outer = outer.iter().map(|&Axis { extent, stride }| Some((extent, whole(stride)?)));
        let last = whole(last.extent as i64).filter(|_| last.stride == 1).map(|extent| (extent as usize, 1));
        let of_scales = Layout::new(outer.chain([last]).collect::<Option<Vec<_>>>()?, whole(layout.offset)?);
        let element = values.element();
        let [values, scales] = [(values, layout.clone()), (scales, of_scales)].map(|(data, layout)| {
            let id = self.out.constant(data, false);
            self.rearranged(id, layout)
        });
        Some(self.decoded_blocks(element, values, scales))
    }
}
