//! Convolutions and matrix products.
//!
//! An anchor multiplies the input as it is stored. The input's zero point is taken out afterwards, as its product with
//! each channel's sum of weights, which merges with the bias when the weights are constant.

use tosajit_frontend::{self as frontend, ElementType, Op, ValueId};

use super::decompose::Decomposer;
use super::{Anchor, AnchorKind, Def, Id, Multiply, Piece, Product, Weights, Window, storage_bias};
use crate::expr::{Range, Reducer};
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::{Error, Int8Dot};

/// Depthwise kernels of more taps than this are loops over single taps, and not unrolled dot products.
pub const MAX_UNROLLED_TAPS: usize = 81;

/// The least depth and channels of a product whose input is paired beforehand.
const MIN_PAIRED: usize = 64;

/// Weights as an array `[batch][position][channel]`, whatever their order in memory.
#[derive(Clone, Copy)]
struct Matrix {
    value: ValueId,
    zero_point: i32,
    extents: [usize; 3],
    strides: [usize; 3],
}

impl<'a> Decomposer<'a> {
    pub fn conv2d(&mut self, op: &Op) -> Result<Id, Error> {
        let [oc, kh, kw, ic] = self.shape4(op.operands[1]);
        let (input, input_zp) = (self.id(op.operands[0]), self.zero_point(op, 3)?);
        let (zero_point, positions) = (self.zero_point(op, 4)?, kh * kw * ic);
        let matrix =
            Matrix { value: op.operands[1], zero_point, extents: [1, positions, oc], strides: [0, 1, positions] };
        let sums = self.contraction(input, self.window(op, [kh, kw], input_zp)?, matrix);
        Ok(self.add_bias(op, sums))
    }

    /// A convolution of 1×1 over one row of pixels, with weights of its own for each batch.
    pub fn matmul(&mut self, op: &Op) -> Result<Id, Error> {
        let (shape, columns) = (self.graph.shape(op.operands[0]), self.graph.shape(op.result())[2]);
        let (n, rows, depth) = (shape[0], shape[1], shape[2]);
        let (input, fill, zero_point) = (self.id(op.operands[0]), self.zero_point(op, 2)?, self.zero_point(op, 3)?);
        let (shape, output) = ([n, 1, rows, depth], [n, 1, rows, columns]);
        let window =
            Window { input: shape, output, kernel: [1; 2], stride: [1; 2], dilation: [1; 2], pad: [0; 4], fill };
        let strides = [if n > 1 { depth * columns } else { 0 }, columns, 1];
        Ok(self.contraction(
            input,
            window,
            Matrix { value: op.operands[1], zero_point, extents: [n, depth, columns], strides },
        ))
    }

    pub fn depthwise_conv2d(&mut self, op: &Op) -> Result<Id, Error> {
        let [kh, kw, c, m] = self.shape4(op.operands[1]);
        let (input, input_zp, zero_point) = (self.id(op.operands[0]), self.zero_point(op, 3)?, self.zero_point(op, 4)?);
        let (mut window, channels) = (self.window(op, [kh, kw], input_zp)?, c * m);
        window.input[3] = channels;
        let input = self.spread(input, 1, m);
        let matrix =
            Matrix { value: op.operands[1], zero_point, extents: [1, kh * kw, channels], strides: [0, channels, 1] };

        let elem = self.tensors[input].elem;
        let product = match self.data(matrix.value).filter(|_| window.taps() <= MAX_UNROLLED_TAPS) {
            Some(data) => constant_product(Multiply::best(elem, self.target), data, matrix),
            None => {
                let id = self.centred(matrix, elem.computed());
                let weights = Weights::Packed { id, batch: 0, channel: 1, step: channels };
                Product { multiply: Multiply::plain(elem), weights, zero_point: 0 }
            }
        };
        let sums = self.sums(Anchor { input, window, kind: AnchorKind::Depthwise(product) }, matrix);
        Ok(self.add_bias(op, sums))
    }

    fn contraction(&mut self, mut input: Id, window: Window, matrix: Matrix) -> Id {
        let mut multiply = Multiply::best(self.tensors[input].elem, self.target);
        if multiply.input == Elem::I8 && self.pairs_pixels(&window, matrix) {
            let depth = window.input[3];
            let axes = [(self.tensors[input].len / depth / 2, 2 * depth), (depth / 8, 8), (2, depth), (8, 1)];
            (input, multiply) = (self.view(input, Layout::new(axes.map(signed), 0)), Multiply::MATRICES);
        }
        let product = match self.data(matrix.value) {
            Some(data) => constant_product(multiply, data, matrix),
            None => self.packed_product(multiply, matrix, window.input[3]),
        };
        self.sums(Anchor { input, window, kind: AnchorKind::Contraction(product) }, matrix)
    }

    /// Whether it pays to copy the input into the order of `Multiply::MATRICES` once, and not for each tile of channels.
    fn pairs_pixels(&self, window: &Window, matrix: Matrix) -> bool {
        let ([.., width, depth], channels) = (window.input, window.output[3]);
        let pointwise = (window.kernel, window.stride, window.pad) == ([1; 2], [1; 2], [0; 4]);
        (self.target.int8_dot == Int8Dot::Matrix && matrix.zero_point == 0 && pointwise)
            && (width % 2 == 0 && depth % 8 == 0 && depth.min(channels) >= MIN_PAIRED)
    }

    /// Packs at run time: each run of `run` positions is padded to whole steps, and the steps of one register's worth
    /// of channels follow each other. If the channels do not fill whole registers, they all form one such panel.
    fn packed_product(&mut self, multiply: Multiply, matrix: Matrix, run: usize) -> Product {
        let ([batches, positions, channels], [batch, position, channel]) = (matrix.extents, matrix.strides);
        let (mut id, zero_point) = match multiply.weight {
            Elem::I16 => (self.centred(matrix, Elem::I16), 0),
            _ => (self.id(matrix.value), matrix.zero_point),
        };
        let (runs, padded_run) = (batches * positions / run, run.next_multiple_of(multiply.depth));
        id = self.view(id, Layout::new([(batches, batch), (positions, position), (channels, channel)].map(signed), 0));
        if padded_run > run {
            let shape = [runs, padded_run, channels];
            let padding = Layout::region(&shape, &[0, run, 0], &[runs, padded_run - run, channels]);
            let zero = self.ints([0]);
            let zeros = Piece { source: self.repeated(zero, padding.len()), layout: padding, index: None };
            let data =
                Piece { source: id, layout: Layout::region(&shape, &[0; 3], &[runs, run, channels]), index: None };
            id = self.add_moved(id, shape.iter().product(), Def::Assemble(vec![zeros, data]));
        }
        let (depth, steps) = (multiply.depth, positions / run * padded_run / multiply.depth);
        let paneled = channels.is_multiple_of(self.target.lanes());
        let full = if multiply == Multiply::MATRICES { 2 } else { self.target.lanes() };
        let (panel, batch) = (if paneled { full } else { channels }, steps * depth * channels);
        let axes =
            [(batches, batch), (channels / panel, panel), (steps, depth * channels), (panel, 1), (depth, channels)];
        let id = self.view(id, Layout::new(axes.map(signed), 0));
        let (batch, channel) = (if batches > 1 { batch } else { 0 }, if paneled { steps * depth } else { depth });
        Product { multiply, weights: Weights::Packed { id, batch, channel, step: panel * depth }, zero_point }
    }

    /// The weights less their zero point.
    fn centred(&mut self, matrix: Matrix, elem: Elem) -> Id {
        let id = self.id(matrix.value);
        let element = match elem {
            Elem::F32 => return id,
            Elem::I16 => ElementType::I16,
            _ => ElementType::I32,
        };
        self.map(element, vec![id], move |e, x| e.with(Binary::Sub, x[0], matrix.zero_point))
    }

    /// The anchor's sums, corrected for the input's zero point.
    fn sums(&mut self, anchor: Anchor, matrix: Matrix) -> Id {
        let (len, elem) = (anchor.window.output.iter().product(), self.tensors[anchor.input].elem);
        if elem == Elem::F32 {
            return self.add(len, elem, Range::ALL, Def::Anchor(Box::new(anchor)));
        }
        let [batches, positions, channels] = matrix.extents;
        let stored_bias = anchor.product().map_or(0, |product| storage_bias(product.multiply.input));
        let stored_zero = anchor.window.fill + stored_bias;
        let (totals, magnitude) = match self.data(matrix.value) {
            Some(data) => {
                let (totals, magnitude) = channel_sums(&data, matrix);
                (self.ints(totals), magnitude)
            }
            None => {
                let centred = self.centred(matrix, Elem::I32);
                let shape = if matrix.strides[1] == 1 { [batches * channels, positions, 1] } else { matrix.extents };
                (self.reduce(centred, Reducer::Sum, shape), 255 * positions as i64)
            }
        };
        let bound = magnitude * i64::from(128 + stored_bias);
        let sums = self.add(len, Elem::I32, Range::new(-bound, bound).wrapped(), Def::Anchor(Box::new(anchor)));
        if stored_zero == 0 {
            return sums;
        }
        let shape = [batches, len / batches / channels, channels];
        let totals = self.view(totals, Layout::broadcast(&[batches, 1, channels], &shape));
        self.map(ElementType::I32, vec![sums, totals], move |e, x| {
            let excess = e.with(Binary::Mul, x[1], stored_zero);
            e.binary(Binary::Sub, x[0], excess)
        })
    }

    fn add_bias(&mut self, op: &Op, sums: Id) -> Id {
        let bias = self.parameter(op.operands[2], self.tensors[sums].len);
        self.map(self.graph.element(op.result()), vec![sums, bias], |e, x| e.binary(Binary::Add, x[0], x[1]))
    }
}

fn signed((extent, stride): (usize, usize)) -> (usize, i64) {
    (extent, stride as i64)
}

fn constant_product(multiply: Multiply, data: frontend::Tensor, matrix: Matrix) -> Product {
    let [batch, position, channel] = matrix.strides;
    Product { multiply, weights: Weights::Constant { data, batch, channel, position }, zero_point: matrix.zero_point }
}

/// For i8 weights less their zero point: the sum for each batch and channel, and the greatest sum of magnitudes.
fn channel_sums(data: &frontend::Tensor, matrix: Matrix) -> (Vec<i64>, i64) {
    let ([batches, positions, channels], bytes) = (matrix.extents, data.bytes());
    let centred = |byte: &u8| i32::from(*byte as i8) - matrix.zero_point;
    let mut sums = vec![(0, 0); batches * channels];
    if matrix.strides[1] == 1 {
        for (sum, row) in sums.iter_mut().zip(bytes.chunks(positions)) {
            // Short pieces can be summed in 32 bits, which vectorizes well.
            for piece in row.chunks(1 << 16) {
                let (total, magnitude) =
                    piece.iter().map(centred).fold((0, 0), |(a, b), weight| (a + weight, b + weight.abs()));
                *sum = (sum.0 + i64::from(total), sum.1 + i64::from(magnitude));
            }
        }
    } else {
        for (index, row) in bytes.chunks(channels).enumerate() {
            for (sum, weight) in sums[index / positions * channels..].iter_mut().zip(row.iter().map(centred)) {
                *sum = (sum.0 + i64::from(weight), sum.1 + i64::from(weight.abs()));
            }
        }
    }
    (sums.iter().map(|sum| i64::from(sum.0 as i32)).collect(), sums.iter().map(|sum| sum.1).max().unwrap_or(0))
}
