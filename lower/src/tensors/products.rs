//! Sums of products, as anchors with the operands that the target multiplies best.
//!
//! An anchor multiplies the input as it is stored. The input's zero point is taken out afterwards, as its product with
//! each channel's sum of weights, which merges with the bias when the weights are constant.

use tosajit_frontend::{self as frontend, AttrName, BLOCK, ElementType, Op, OpKind, ValueId};

use super::decompose::{Decomposed, Decomposer};
use super::{Anchor, AnchorKind, Def, Id, Multiply, Product, Weights, Window, storage_bias};
use crate::Int8Dot;
use crate::expr::{Range, Reducer};
use crate::ir::{Binary, Elem};
use crate::layout::Layout;

/// Depthwise kernels of more taps than this are loops over single taps, and not unrolled dot products.
pub const MAX_UNROLLED_TAPS: usize = 81;
/// The least depth and channels of a product whose input is paired beforehand.
const MIN_PAIRED: usize = 64;
/// What it takes to work out and keep the sum of one channel's weights.
const TOTAL_BYTES: usize = 64;
/// What is left of an i8 without its zero point.
const CENTRED: Range = Range::new(-255, 255);

/// Numbers from which a zero point is still to be subtracted. Only those of i8 have one.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub id: Id,
    pub zero_point: i32,
}

/// Weights as an array `[batch][position][channel]`, whatever their order in memory.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub weights: Factor,
    pub extents: [usize; 3],
    pub strides: [usize; 3],
}

/// The window's fill is the input's zero point.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub input: Id,
    pub window: Window,
    pub matrix: Matrix,
    pub depthwise: bool,
}

impl Decomposer<'_> {
    /// The first two operands in one type. Their zero points are the operands from `zero_points` on.
    pub fn factors(&mut self, op: &Op, zero_points: usize) -> [Factor; 2] {
        let factors = [0, 1].map(|index| self.factor(op.operands[index], op.operands[zero_points + index]));
        self.in_one_type(factors)
    }

    pub fn in_one_type(&mut self, factors: [Factor; 2]) -> [Factor; 2] {
        if self.tensors[factors[0].id].elem == self.tensors[factors[1].id].elem {
            return factors;
        }
        factors.map(|factor| Factor { id: self.centred(factor, Elem::I16), zero_point: 0 })
    }

    /// A wide integer operand as i8 or i16, if it was cast from those or is a constant that fits them.
    pub fn narrowed(&mut self, value: ValueId) -> Option<Factor> {
        const NARROW: [ElementType; 2] = [ElementType::I8, ElementType::I16];
        let id = match self.graph.constant(value) {
            Some(data) => {
                let stored = (0..if data.is_splat() { 1 } else { data.len() }).map(|index| data.int(index));
                let element = NARROW.into_iter().find(|narrow| stored.clone().all(|int| narrow.wrap(int) == int))?;
                let narrow = frontend::Tensor::from_ints(element, &[stored.len()], stored);
                self.constant(if data.is_splat() { narrow.splat(data.shape()) } else { narrow }, false)
            }
            None => {
                let extends = |op: &&Op| op.kind == OpKind::Cast && !op.flag(AttrName::InputUnsigned);
                let source = self.graph.producer(value).filter(extends)?.operands[0];
                NARROW.contains(&self.graph.element(source)).then(|| self.id(source))?
            }
        };
        Some(Factor { id, zero_point: 0 })
    }

    /// A zero point that arrives at run time is subtracted at once, which makes the numbers i16.
    pub fn factor(&mut self, value: ValueId, zero_point: ValueId) -> Factor {
        let (id, zero_point) = (self.number(value), self.id(zero_point));
        match self.data(zero_point) {
            _ if self.graph.element(value) != ElementType::I8 => Factor { id, zero_point: 0 },
            Some(data) => Factor { id, zero_point: data.int(0) as i32 },
            None => {
                let operands = vec![id, self.repeated(zero_point, self.tensors[id].len)];
                let id = self.map_within(Elem::I16, CENTRED, operands, |e, x| e.binary(Binary::Sub, x[0], x[1]));
                Factor { id, zero_point: 0 }
            }
        }
    }

    pub fn sum_products(&mut self, op: &Op, mut sums: Sums) -> Decomposed {
        let (weights, [batches, positions, channels]) = (sums.matrix.weights.id, sums.matrix.extents);
        // Packing pads the channels to whole registers, and no position takes more than a lane.
        let per_channel = positions * self.tensors[weights].elem.computed().bytes() + TOTAL_BYTES;
        let packed = batches * channels.next_multiple_of(self.target.lanes()) * per_channel;
        if self.data(weights).is_some_and(|data| data.is_splat()) && !self.budget.takes_splat(packed) {
            sums.matrix.weights.id = self.add_moved(weights, self.tensors[weights].len, Def::copy_of(weights));
        }
        let is_wide = matches!(self.graph.element(op.result()), ElementType::I48 | ElementType::I64);
        if is_wide { self.wide_sums(sums) } else { Ok(self.anchored(sums)) }
    }

    /// The sums in 32 bits, or as floats.
    pub fn anchored(&mut self, Sums { mut input, window, matrix, depthwise }: Sums) -> Id {
        let (elem, constant) = (self.tensors[input].elem, self.data(matrix.weights.id));
        let mut multiply = Multiply::best(elem, self.target);
        if !depthwise && multiply.input == Elem::I8 && self.pairs_pixels(&window, matrix) {
            let depth = window.input[3];
            let axes = [(self.tensors[input].len / depth / 2, 2 * depth), (depth / 8, 8), (2, depth), (8, 1)];
            (input, multiply) = (self.view(input, Layout::forward(axes, 0)), Multiply::MATRICES);
        }
        let product = match constant.filter(|_| !depthwise || window.taps() <= MAX_UNROLLED_TAPS && elem != Elem::F64) {
            Some(data) => {
                let [batch, position, channel] = matrix.strides;
                let weights = Weights::Constant { data, batch, channel, position };
                Product { multiply, weights, zero_point: matrix.weights.zero_point }
            }
            None if let Some(weights) = self.weights_in_blocks(matrix, window.input[3]).filter(|_| !depthwise) => {
                Product { multiply, weights, zero_point: 0 }
            }
            None if depthwise => {
                let id = self.centred(matrix.weights, elem.computed());
                let weights = Weights::Packed { id, batch: 0, channel: 1, step: window.input[3] };
                Product { multiply: Multiply::plain(elem), weights, zero_point: 0 }
            }
            None => self.packed_product(multiply, matrix, window.input[3]),
        };
        let stored_bias = storage_bias(product.multiply.input);
        let kind = if depthwise { AnchorKind::Depthwise(product) } else { AnchorKind::Contraction(product) };
        let (len, def) = (window.output.iter().product(), Def::Anchor(Box::new(Anchor { input, window, kind })));
        if elem.is_float() {
            return self.add(len, elem, Range::ALL, def);
        }
        let (totals, magnitude) = self.weight_totals(matrix);
        let bound = magnitude.saturating_mul(self.tensors[input].range.magnitude() + i64::from(stored_bias));
        let sums = self.add(len, Elem::I32, Range::new(-bound, bound).wrapped(), def);
        let stored_zero = window.fill + i64::from(stored_bias);
        if stored_zero == 0 {
            return sums;
        }
        let [batches, _, channels] = matrix.extents;
        let totals = self
            .view(totals, Layout::broadcast(&[batches, 1, channels], &[batches, len / batches / channels, channels]));
        self.map(ElementType::I32, vec![sums, totals], move |e, x| {
            let excess = e.with(Binary::Mul, x[1], stored_zero);
            e.binary(Binary::Sub, x[0], excess)
        })
    }

    /// The weights as they are stored, if they are constant blocks and each run of `run` positions is whole ones.
    fn weights_in_blocks(&self, matrix: Matrix, run: usize) -> Option<Weights> {
        let (blocks, [batch, position, _]) = (self.blocks.get(&matrix.weights.id)?.clone(), matrix.strides);
        (position == 1 && run.is_multiple_of(BLOCK)).then_some(Weights::Blocks { blocks, batch })
    }

    /// Whether it pays to copy the input into the order of `Multiply::MATRICES` once, and not for each tile of channels.
    fn pairs_pixels(&self, window: &Window, matrix: Matrix) -> bool {
        let ([.., width, depth], channels) = (window.input, window.output[3]);
        let pointwise = (window.kernel, window.stride, window.pad) == ([1; 2], [1; 2], [0; 4]);
        (self.target.int8_dot == Int8Dot::Matrix && matrix.weights.zero_point == 0 && pointwise)
            && (width % 2 == 0 && depth % 8 == 0 && depth.min(channels) >= MIN_PAIRED)
    }

    /// Packs at run time: each run of `run` positions is padded to whole steps, and the steps of one register's worth
    /// of channels follow each other. If the channels do not fill whole registers, they all form one such panel.
    fn packed_product(&mut self, multiply: Multiply, matrix: Matrix, run: usize) -> Product {
        let ([batches, positions, channels], [batch, position, channel]) = (matrix.extents, matrix.strides);
        let (mut id, zero_point) = match multiply.weight {
            Elem::I16 => (self.centred(matrix.weights, Elem::I16), 0),
            _ => (matrix.weights.id, matrix.weights.zero_point),
        };
        let (runs, padded_run) = (batches * positions / run, run.next_multiple_of(multiply.depth));
        id = self.view(id, Layout::forward([(batches, batch), (positions, position), (channels, channel)], 0));
        let zero = self.splat(self.tensors[id].elem, 0, 1);
        id = self.surrounded(id, zero, &[runs, padded_run, channels], &[0; 3], &[runs, run, channels]);
        let (depth, steps) = (multiply.depth, positions / run * padded_run / multiply.depth);
        let paneled = channels.is_multiple_of(self.target.lanes());
        let full = if multiply == Multiply::MATRICES { 2 } else { self.target.lanes() };
        let (panel, batch) = (if paneled { full } else { channels }, steps * depth * channels);
        let axes =
            [(batches, batch), (channels / panel, panel), (steps, depth * channels), (panel, 1), (depth, channels)];
        let id = self.view(id, Layout::forward(axes, 0));
        let (batch, channel) = (if batches > 1 { batch } else { 0 }, if paneled { steps * depth } else { depth });
        Product { multiply, weights: Weights::Packed { id, batch, channel, step: panel * depth }, zero_point }
    }

    /// The numbers less their zero point, as `elem`s.
    fn centred(&mut self, Factor { id, zero_point }: Factor, elem: Elem) -> Id {
        let range = if zero_point == 0 { self.tensors[id].range } else { CENTRED };
        if self.tensors[id].elem == elem {
            return id;
        }
        self.precomputed(elem, range, vec![id], move |e, x| e.with(Binary::Sub, x[0], zero_point))
    }

    /// For weights less their zero point: the sum for each batch and channel, and a bound on the sums of magnitudes.
    pub fn weight_totals(&mut self, matrix: Matrix) -> (Id, i64) {
        let Some(data) = self.data(matrix.weights.id) else {
            let (centred, [batches, positions, channels]) = (self.centred(matrix.weights, Elem::I32), matrix.extents);
            let shape = if matrix.strides[1] == 1 { [batches * channels, positions, 1] } else { matrix.extents };
            return (
                self.reduce(centred, Reducer::Sum, shape),
                self.tensors[centred].range.magnitude() * positions as i64,
            );
        };
        let sums = match data.element().bytes() {
            1 => channel_sums(&data.bytes(), matrix, |byte| i8::from_le_bytes(byte).into()),
            _ => channel_sums(&data.bytes(), matrix, |bytes| i16::from_le_bytes(bytes).into()),
        };
        (self.ints(sums.iter().map(|sum| sum.0)), sums.iter().map(|sum| sum.1).max().unwrap_or(0))
    }
}

/// For each batch and channel, the sum of the centred weights and that of their magnitudes.
fn channel_sums<const N: usize>(bytes: &[u8], matrix: Matrix, value: impl Fn([u8; N]) -> i32) -> Vec<(i64, i64)> {
    let ([batches, positions, channels], weights) = (matrix.extents, bytes.as_chunks::<N>().0);
    let centred = |weight: &[u8; N]| value(*weight) - matrix.weights.zero_point;
    let mut sums = vec![(0, 0); batches * channels];
    if matrix.strides[1] == 1 {
        for (sum, row) in sums.iter_mut().zip(weights.chunks(positions)) {
            // Short pieces can be summed in 32 bits, which vectorizes well.
            for piece in row.chunks(1 << 15) {
                let (total, magnitude) =
                    piece.iter().map(centred).fold((0, 0), |(a, b), weight| (a + weight, b + weight.abs()));
                *sum = (sum.0 + i64::from(total), sum.1 + i64::from(magnitude));
            }
        }
    } else {
        for (index, row) in weights.chunks(channels).enumerate() {
            for (sum, weight) in sums[index / positions * channels..].iter_mut().zip(row.iter().map(centred)) {
                *sum = (sum.0 + i64::from(weight), sum.1 + i64::from(weight.abs()));
            }
        }
    }
    sums
}
