//! The casts to and from blocks, and the constants that stay in blocks until a kernel needs their numbers.

use tosajit_frontend::{self as frontend, BLOCK, ElementType, NanMode, Op, float_from_bits};

use super::decompose::Decomposer;
use super::{Def, Id, Index};
use crate::expr::Reducer;
use crate::formula::{blocks, range_of};
use crate::ir::{Binary, Compare, Elem};
use crate::layout::{Axis, Layout};

/// Constant values, all of them finite, and their scales.
#[derive(Clone)]
pub struct Blocks {
    pub values: frontend::Tensor,
    pub scales: frontend::Tensor,
}

impl Decomposer<'_> {
    pub fn cast_from_blocks(&mut self, op: &Op) -> Id {
        let [values, scales] = [0, 1].map(|index| self.id(op.operands[index]));
        self.decoded_blocks(self.graph.element(op.operands[0]), values, scales)
    }

    fn decoded_blocks(&mut self, element: ElementType, values: Id, scales: Id) -> Id {
        let factors = self.map(ElementType::F32, vec![scales], |e, x| blocks::decode_scale(e, x[0]));
        let factors = self.spread(factors, 1, BLOCK);
        let decoded = self.map(ElementType::F32, vec![values, factors], move |e, x| {
            let value = blocks::decode_value(e, element, x[0]);
            e.binary(Binary::Mul, value, x[1])
        });
        if let (Some(values), Some(scales)) = (self.data(values), self.data(scales))
            && !values.is_splat()
            && is_finite(&values)
        {
            self.blocks.insert(decoded, Blocks { values, scales });
        }
        decoded
    }

    /// The values and the scales.
    pub fn cast_to_blocks(&mut self, op: &Op) -> Vec<Id> {
        let (input, element) = (self.number(op.operands[0]), self.graph.element(op.result()));
        let magnitudes = self.map(ElementType::I32, vec![input], |e, x| blocks::magnitude(e, x[0]));
        let shape = [self.tensors[input].len / BLOCK, BLOCK, 1];
        let greatest = self.reduce(magnitudes, Reducer::Max(NanMode::Propagate), shape);
        let scales = self.map(ElementType::F8E8M0, vec![greatest], move |e, x| blocks::choose_scale(e, element, x[0]));
        let inverses = self.map(ElementType::F32, vec![scales], |e, x| blocks::invert_scale(e, x[0]));
        let inverses = self.spread(inverses, 1, BLOCK);
        vec![self.map(element, vec![input, inverses], move |e, x| blocks::encode_value(e, element, x[0], x[1])), scales]
    }

    /// As `rearranged`, if `source` is decoded from constant blocks and `layout` moves whole ones.
    pub fn rearranged_blocks(&mut self, source: Id, layout: &Layout) -> Option<Id> {
        let Blocks { values, scales } = self.blocks.get(&source)?.clone();
        let (last, outer) = layout.axes.split_last()?;
        let whole = |count: i64| (count % BLOCK as i64 == 0).then_some(count / BLOCK as i64);
        let outer = outer.iter().map(|&Axis { extent, stride }| Some((extent, whole(stride)?)));
        let last = whole(last.extent as i64).filter(|_| last.stride == 1).map(|extent| (extent as usize, 1));
        let of_scales = Layout::new(outer.chain([last]).collect::<Option<Vec<_>>>()?, whole(layout.offset)?);
        let element = values.element();
        let [values, scales] = [(values, layout.clone()), (scales, of_scales)].map(|(data, layout)| {
            let id = self.constant(data, false);
            self.rearranged(id, layout)
        });
        Some(self.decoded_blocks(element, values, scales))
    }

    /// A gather from a constant table of 4-bit values, which is kept with two in a byte; none for any other table.
    /// The low nibbles hold the first half of each block and the high ones the second, so that lanes stay in order.
    pub fn gather_nibbles(&mut self, table: Id, layout: &Layout, index: &Index) -> Option<Id> {
        const HALF: usize = BLOCK / 2;
        let data = self.data(table).filter(|data| data.element() == ElementType::F4E2M1 && !data.is_splat())?;
        index.stride.is_multiple_of(BLOCK).then_some(())?;
        let values = self.decoded.get(&table).copied().unwrap_or_else(|| {
            let blocks = data.stored_bytes().as_chunks::<BLOCK>().0.iter();
            let bytes =
                blocks.flat_map(|block| std::array::from_fn::<u8, HALF, _>(|at| block[at] | block[HALF + at] << 4));
            self.constant(frontend::Tensor::from_bytes(ElementType::I8, &[data.len() / 2], bytes.collect()), false)
        });
        self.decoded.insert(table, values);
        // The innermost axis of either layout spans whole rows.
        let halved = |layout: &Layout, outer: fn(i64) -> i64| {
            let (last, rest) = layout.axes.split_last().expect("a row has a block");
            Layout::new(
                rest.iter().map(|axis| (axis.extent, outer(axis.stride))).chain([(last.extent / 2, last.stride)]),
                0,
            )
        };
        let index = Index { layout: halved(&index.layout, |stride| stride), stride: index.stride / 2, ..index.clone() };
        let (layout, len) = (halved(layout, |stride| stride / 2), layout.len());
        let bytes = self.add_moved(values, len / 2, Def::Gather { values, layout, index });
        let bytes = self.view(bytes, Layout::forward([(len / BLOCK, HALF), (2, 0), (HALF, 1)], 0));
        let is_high = self.ints([0, 1]);
        let is_high = self.spread(is_high, len / BLOCK, HALF);
        Some(self.map_within(Elem::I8, range_of(ElementType::F4E2M1), vec![bytes, is_high], |e, x| {
            let (high, zero) = (e.with(Binary::Shr, x[0], 4), e.int(0));
            let nibble = e.select(Compare::Equal, [x[1], zero], [x[0], high]);
            e.with(Binary::And, nibble, 15)
        }))
    }
}

/// Only FP8 has codes that are not, and they are its greatest.
fn is_finite(values: &frontend::Tensor) -> bool {
    let greatest = values.stored_bytes().iter().fold(0, |greatest, byte| (byte & 0x7f).max(greatest));
    float_from_bits(values.element(), greatest.into()).is_some_and(f64::is_finite)
}
