//! Convolutions and matrix products, as sums of products over two-dimensional windows.

use std::ops::Range;

use tosajit_frontend::{AttrName, ElementType, Op, OpKind};

use super::products::{Factor, Sums};
use super::{Translated, Translator};
use crate::expr;
use crate::formula::Formula;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::pack::Strides;
use crate::tensors::{Def, Id, Matrix, Piece, Slide, Window, bounded, elem_of};

/// A transposed convolution with more phases than this computes like ones together, as more channels.
const MAX_PHASES: usize = 64;

/// Along one axis of a transposed convolution, the outputs `first + run position + stride * n`. They meet every
/// `stride`-th tap, and so are an ordinary convolution.
#[derive(Clone, Copy)]
struct Phase {
    first: usize,
    run: usize,
    outputs: usize,
    taps: usize,
    /// The tap that meets the first input of a window, and that input for the first output.
    last_tap: usize,
    start: i64,
}

impl Translator<'_, '_> {
    /// Windows that lie wholly in the padding sum to 0, and are left out. So are taps that meet nothing else.
    pub fn convolution(&mut self, op: &Op) -> Translated {
        let [mut input, mut weights] = self.factors(op, 3);
        let [shape, weight_shape, result] =
            [op.operands[0], op.operands[1], op.result()].map(|value| self.graph.shape(value));
        let kernel = &weight_shape[usize::from(op.kind != OpKind::DepthwiseConv2d)..];
        let [stride, dilation, pad] =
            [AttrName::Stride, AttrName::Dilation, AttrName::Pad].map(|name| sizes(op.ints(name)));
        let slide = |axis: usize| Slide {
            input: shape[1 + axis],
            output: result[1 + axis],
            kernel: kernel[axis],
            stride: stride[axis],
            dilation: dilation[axis],
            pad: [pad[2 * axis], pad[2 * axis + 1]],
        };
        let trim = |axis: usize| {
            let (outputs, inputs, slide) = slide(axis).trimmed()?;
            let (taps, met, slide) = slide.meeting()?;
            Some(([outputs, inputs.start + met.start..inputs.start + met.end, taps], slide))
        };
        let Some(trimmed) = (0..stride.len()).map(trim).collect::<Option<Vec<_>>>() else {
            let zeros = self.out.splat(self.out[input.id].elem.computed(), 0, result.iter().product());
            return Ok(self.add_bias(op, zeros));
        };
        let (start, size) = spatial_box(shape, trimmed.iter().map(|([_, inputs, _], _)| inputs));
        input.id = self.out.view(input.id, Layout::region(shape, &start, &size));
        let filters =
            if op.kind == OpKind::DepthwiseConv2d { [&[1], weight_shape].concat() } else { weight_shape.to_vec() };
        let (start, size) = spatial_box(&filters, trimmed.iter().map(|([.., taps], _)| taps));
        if size != filters {
            weights.id = self.rearranged(weights.id, Layout::region(&filters, &start, &size));
        }
        let slides: Vec<Slide> = trimmed.iter().map(|&(_, slide)| slide).collect();
        let (batches, channels) = (shape[0], [shape[shape.len() - 1], result[result.len() - 1]]);
        let sums = match slides[..] {
            [depth, y, x] => self.volume(op, [input, weights], batches, [depth, y, x], channels)?,
            _ if op.kind == OpKind::DepthwiseConv2d => {
                let window = Window::new(batches, [slides[0], slides[1]], [channels[1]; 2], input.zero_point.into())?;
                let strides = Strides { batch: 0, position: channels[1], channel: 1 };
                let matrix = Matrix { batches: 1, positions: window.taps(), channels: channels[1], strides, offset: 0 };
                let input = self.out.spread(input.id, 1, channels[1] / channels[0]);
                self.sum_products(op, Sums { input, window, weights, matrix, depthwise: true })?
            }
            _ => self.plane(op, [input, weights], batches, [slides[0], slides[1]], channels)?,
        };
        let (start, size) = spatial_box(result, trimmed.iter().map(|([outputs, ..], _)| outputs));
        let zero = self.out.splat(self.out[sums].elem, 0, 1);
        let sums = self.out.surrounded(sums, zero, result, &start, &size);
        Ok(self.add_bias(op, sums))
    }

    /// A convolution with the weights `[output channel][row][column][input channel]`.
    fn plane(
        &mut self,
        op: &Op,
        [input, weights]: [Factor; 2],
        batches: usize,
        slides: [Slide; 2],
        channels: [usize; 2],
    ) -> Translated {
        let window = Window::new(batches, slides, channels, input.zero_point.into())?;
        let positions = window.taps() * channels[0];
        let strides = Strides { batch: 0, position: 1, channel: positions };
        let matrix = Matrix { batches: 1, positions, channels: channels[1], strides, offset: 0 };
        self.sum_products(op, Sums { input: input.id, window, weights, matrix, depthwise: false })
    }

    /// Each output depth is a batch, whose pixels hold the channels of all the planes under the kernel.
    fn volume(
        &mut self,
        op: &Op,
        [mut input, mut weights]: [Factor; 2],
        batches: usize,
        [depth, y, x]: [Slide; 3],
        [inputs, outputs]: [usize; 2],
    ) -> Translated {
        let (pixels, taps, padded) =
            (y.input * x.input, y.kernel * x.kernel, depth.pad[0] + depth.input + depth.pad[1]);
        let plane = pixels * inputs;
        bounded(&[batches, padded, plane])?;
        bounded(&[batches, depth.output, depth.kernel, plane])?;
        let fill = self.out.splat(self.out[input.id].elem, input.zero_point.into(), 1);
        let id = self.out.surrounded(
            input.id,
            fill,
            &[batches, padded, plane],
            &[0, depth.pad[0], 0],
            &[batches, depth.input, plane],
        );
        let planes = [(batches, padded * plane), (depth.output, depth.stride * plane)];
        let pixel = [(pixels, inputs), (depth.kernel, depth.dilation * plane), (inputs, 1)];
        input.id = self.out.view(id, Layout::forward(planes.into_iter().chain(pixel), 0));
        let axes =
            [(outputs, depth.kernel * taps * inputs), (taps, inputs), (depth.kernel, taps * inputs), (inputs, 1)];
        weights.id = self.rearranged(weights.id, Layout::forward(axes, 0));
        self.plane(op, [input, weights], batches * depth.output, [y, x], [depth.kernel * inputs, outputs])
    }

    /// One convolution for each phase of the strides, so that no zero between the inputs is multiplied.
    pub fn transposed_convolution(&mut self, op: &Op) -> Translated {
        let [input, weights] = self.factors(op, 3);
        let [shape, [_, kh, kw, ic], [n, oh, ow, oc]] =
            [op.operands[0], op.operands[1], op.result()].map(|value| self.shape4(value));
        let (stride, before) = (sizes(op.ints(AttrName::Stride)), op.ints(AttrName::OutPad));
        let merges = stride[0].min(oh) * stride[1].min(ow) > MAX_PHASES;
        let axes = [0, 1].map(|axis| phases([oh, ow][axis], [kh, kw][axis], stride[axis], before[2 * axis], merges));

        let (mut padded, mut corner) = (shape, [0; 4]);
        for (axis, phases) in [1, 2].into_iter().zip(&axes) {
            let busy = || phases.iter().filter(|phase| phase.taps > 0);
            let start = busy().map(|phase| phase.start).fold(0, i64::min);
            let end = busy()
                .map(|phase| phase.start + (phase.outputs + phase.taps - 1) as i64)
                .fold(shape[axis] as i64, i64::max);
            (padded[axis], corner[axis]) = ((end - start) as usize, -start as usize);
        }
        bounded(&padded)?;
        let fill = self.out.splat(self.out[input.id].elem, input.zero_point.into(), 1);
        let whole = self.out.surrounded(input.id, fill, &padded, &corner, &shape);

        let mut pieces = Vec::new();
        for (y, x) in axes[0].iter().flat_map(|y| axes[1].iter().map(move |x| (y, x))) {
            let (row, channels) = (ow * oc, y.run * x.run * oc);
            let places = [
                (n, oh * row),
                (y.outputs, stride[0] * row),
                (x.outputs, stride[1] * oc),
                (y.run, row),
                (x.run * oc, 1),
            ];
            let layout = Layout::forward(places, y.first * row + x.first * oc);
            let source = if y.taps * x.taps == 0 {
                self.out.splat(self.out[input.id].elem.computed(), 0, layout.len())
            } else {
                let slides = [y, x].map(|phase| Slide::plain(phase.outputs, phase.taps));
                let start = [0, (corner[1] as i64 + y.start) as usize, (corner[2] as i64 + x.start) as usize, 0];
                let id =
                    self.out.view(whole, Layout::region(&padded, &start, &[n, slides[0].input, slides[1].input, ic]));
                let [tap, tap_row] = [ic as i64, (kw * ic) as i64];
                let outer = [(y.run, tap_row), (x.run, tap), (oc, kh as i64 * tap_row)];
                let inner = [(y.taps, -(stride[0] as i64) * tap_row), (x.taps, -(stride[1] as i64) * tap), (ic, 1)];
                let taps =
                    Layout::new(outer.into_iter().chain(inner), y.last_tap as i64 * tap_row + x.last_tap as i64 * tap);
                let factors = [Factor { id, ..input }, Factor { id: self.rearranged(weights.id, taps), ..weights }];
                self.plane(op, factors, n, slides, [ic, channels])?
            };
            pieces.push(Piece { source, layout, index: None });
        }
        if pieces.iter().any(|piece| self.out[piece.source].elem == Elem::I64) {
            pieces.iter_mut().for_each(|piece| piece.source = self.widened(piece.source));
        }
        let range =
            pieces.iter().map(|piece| self.out[piece.source].range).fold(expr::Range::new(0, 0), expr::Range::union);
        let sums = self.out.add(
            n * oh * ow * oc,
            self.out[pieces[0].source].elem,
            range,
            Def::Assemble { pieces, phased: !merges },
        );
        Ok(self.add_bias(op, sums))
    }

    /// A convolution of 1×1 over one row of pixels, with weights of its own for each batch, or the same for all.
    pub fn matmul(&mut self, op: &Op) -> Translated {
        let [mut input, mut weights] = match self.graph.element(op.operands[0]) {
            ElementType::I32 | ElementType::I64 => match [0, 1].map(|index| self.narrowed(op.operands[index])) {
                [Some(input), Some(weights)] => self.in_one_type([input, weights]),
                _ => return Ok(self.wide_matmul(op)),
            },
            _ => self.factors(op, 2),
        };
        let (shape, batches) = (self.graph.shape(op.operands[0]), self.graph.shape(op.operands[1])[0]);
        let (mut images, mut rows, depth, mut columns) =
            (shape[0], shape[1], shape[2], self.graph.shape(op.result())[2]);
        let mut is_transposed = op.kind == OpKind::MatmulT;
        // A matrix times a column is that column, as a row, times the transposed matrix. The large operand is then the
        // weights, which are packed if they are constant and otherwise read in any order.
        if columns == 1 && self.out.data(weights.id).is_none() {
            (input, weights, is_transposed) = (weights, input, true);
            (columns, rows, images) = (rows * images / batches, 1, batches);
        }
        let slides = [Slide::plain(1, 1), Slide::plain(rows, 1)];
        let window = Window::new(images, slides, [depth, columns], input.zero_point.into())?;
        let [position, channel] = if is_transposed { [1, depth] } else { [columns, 1] };
        let strides = Strides { batch: if batches > 1 { depth * columns } else { 0 }, position, channel };
        let matrix = Matrix { batches, positions: depth, channels: columns, strides, offset: 0 };
        let sums = self.sum_products(op, Sums { input: input.id, window, weights, matrix, depthwise: false })?;
        Ok(if elem_of(self.graph.element(op.result())) == Elem::I64 { self.widened(sums) } else { sums })
    }

    /// No CPU has a dot product for integers of 32 or 64 bits, so those are multiplied and then reduced.
    fn wide_matmul(&mut self, op: &Op) -> Id {
        let (result, depth) = (self.graph.shape(op.result()), self.graph.shape(op.operands[0])[2]);
        let (element, [batches, rows, columns]) = (self.graph.element(op.result()), [0, 1, 2].map(|axis| result[axis]));
        let all = [batches, rows, depth, columns];
        let shapes = [[batches, rows, depth, 1], [self.graph.shape(op.operands[1])[0], 1, depth, columns]];
        let operands = [0, 1].map(|index| {
            let id = self.id(op.operands[index]);
            self.out.view(id, Layout::broadcast(&shapes[index], &all))
        });
        let products = self.out.map(element, operands.to_vec(), Formula::WideProduct(elem_of(element)));
        self.out.reduce(products, expr::Reducer::Sum, [batches * rows, depth, columns])
    }

    /// Sums of i48 come as i32 where they fit, and stay so if the bias lets them.
    fn add_bias(&mut self, op: &Op, sums: Id) -> Id {
        let (len, given) = (self.out[sums].len, self.id(op.operands[2]));
        let room = i64::from(i32::MAX) - self.out[sums].range.magnitude();
        let narrow = self.out.data(given).filter(|data| data.element() == ElementType::I48);
        let narrow = narrow.map(|data| if data.is_splat() { vec![data.int(0)] } else { data.ints() });
        let bias = match narrow.filter(|values| values.iter().all(|value| value.abs() <= room)) {
            Some(values) => {
                let bias = self.out.ints(values);
                self.out.repeated(bias, len)
            }
            None => self.parameter(op.operands[2], len),
        };
        let element = self.number_type(op.result());
        self.out.map(element, vec![sums, bias], Formula::Accumulate(elem_of(element)))
    }
}

pub(super) fn sizes(values: &[i64]) -> Vec<usize> {
    values.iter().map(|&value| value as usize).collect()
}

/// The start and the size of the box that has `ranges` between its batches and its channels.
fn spatial_box<'r>(shape: &[usize], ranges: impl Iterator<Item = &'r Range<usize>>) -> (Vec<usize>, Vec<usize>) {
    let (mut start, mut size) = (vec![0; shape.len()], shape.to_vec());
    for (axis, range) in (1..).zip(ranges) {
        (start[axis], size[axis]) = (range.start, range.len());
    }
    (start, size)
}

fn phases(outputs: usize, kernel: usize, stride: usize, before: i64, merges: bool) -> Vec<Phase> {
    let mut phases: Vec<Phase> = Vec::new();
    for first in 0..stride.min(outputs) {
        let (input, tap) = (
            (first as i64 - before).div_euclid(stride as i64),
            (first as i64 - before).rem_euclid(stride as i64) as usize,
        );
        let taps = kernel.saturating_sub(tap).div_ceil(stride);
        let last_tap = tap + taps.saturating_sub(1) * stride;
        let next = Phase {
            first,
            run: 1,
            outputs: (outputs - first).div_ceil(stride),
            taps,
            last_tap,
            start: input + 1 - taps as i64,
        };
        match phases
            .last_mut()
            .filter(|last| merges && (last.outputs, last.taps, last.start) == (next.outputs, next.taps, next.start))
        {
            Some(last) => last.run += 1,
            None => phases.push(next),
        }
    }
    phases
}
