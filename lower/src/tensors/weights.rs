//! The weights of a product, and what can be known of them while compiling.

use tosajit_frontend::{self as frontend, float_from_bits};

use super::build::Builder;
use super::{Def, Id, Tensors};
use crate::expr::Reducer;
use crate::formula::Formula;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::pack::{Panels, Strides};

/// What it takes to work out and keep the sum of one channel's weights.
pub const TOTAL_BYTES: usize = 64;

#[derive(Clone)]
pub enum Weights {
    /// A tensor, in the order that the graph has it in.
    Matrix { id: Id, matrix: Matrix },
    /// The same, for a tile whose lanes run along the positions, which are adjacent.
    Rows { id: Id, matrix: Matrix },
    /// Constants, which the schedule packs for its tile.
    Constant { encoded: Encoded, matrix: Matrix },
    /// A tensor that each run puts in the order of the multiplies.
    Panels { id: Id, panels: Panels },
}

/// Weights as an array `[batch][position][channel]`. A position is one in the window, with all its axes flattened.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub batches: usize,
    pub positions: usize,
    pub channels: usize,
    pub strides: Strides,
    pub offset: usize,
}

impl Matrix {
    pub fn layout(&self) -> Layout {
        let Matrix { batches, positions, channels, strides, offset } = *self;
        Layout::forward([(batches, strides.batch), (positions, strides.position), (channels, strides.channel)], offset)
    }

    /// Whether it is all `len` elements of its tensor, with its positions or its channels innermost.
    pub fn is_dense(&self, len: usize) -> bool {
        let strides = Strides { position: self.strides.channel, channel: self.strides.position, ..self.strides };
        let transposed = Matrix { positions: self.channels, channels: self.positions, strides, ..*self };
        [self, &transposed].iter().any(|matrix| matrix.layout() == Layout::dense(len))
    }
}

/// Constants as small as the model has them.
#[derive(Clone)]
pub struct Encoded {
    pub values: frontend::Tensor,
    /// One for each block of values, which are then all finite. The tile multiplies them in.
    pub scales: Option<frontend::Tensor>,
}

impl Weights {
    /// How many different matrices the batches have.
    pub fn batches(&self) -> usize {
        match self {
            Weights::Matrix { matrix, .. } | Weights::Rows { matrix, .. } | Weights::Constant { matrix, .. } => {
                matrix.batches
            }
            Weights::Panels { panels, .. } => panels.batches,
        }
    }
}

impl Tensors<'_> {
    /// The values and the scales of a tensor that is decoded from constant blocks, if all the values are finite.
    pub fn constant_blocks(&self, id: Id) -> Option<[&frontend::Tensor; 2]> {
        let Def::Map { operands, formula: Formula::DecodeScaled(_) } = &self[id].def else { return None };
        let Def::View { source: factors, .. } = self[operands[1]].def else { return None };
        let Def::Map { operands: scales, formula: Formula::DecodeScale } = &self[factors].def else { return None };
        let (values, scales) = (self.data(operands[0])?, self.data(scales[0])?);
        (!values.is_splat() && is_finite(values)).then_some([values, scales])
    }
}

/// Only FP8 has codes that are not, and they are its greatest.
fn is_finite(values: &frontend::Tensor) -> bool {
    let greatest = values.stored_bytes().iter().fold(0, |greatest, byte| (byte & 0x7f).max(greatest));
    float_from_bits(values.element(), greatest.into()).is_some_and(f64::is_finite)
}

impl Builder<'_, '_> {
    /// For integer weights less their zero point: the sum for each batch and channel, and a bound on the sums of
    /// magnitudes.
    pub fn weight_totals(&mut self, weights: Id, zero_point: i32, matrix: Matrix) -> (Id, i64) {
        let Matrix { batches, positions, channels, strides, .. } = matrix;
        let expanded = |data: &frontend::Tensor| if data.is_splat() { self[weights].bytes() } else { 0 };
        let fits = |data: &frontend::Tensor| self.budget.affords(expanded(data) + batches * channels * TOTAL_BYTES);
        let Some(data) = self.data(weights).filter(fits) else {
            let mut axes = [(batches, strides.batch), (positions, strides.position), (channels, strides.channel)];
            let mut shape = [batches, positions, channels];
            if strides.position < strides.channel {
                axes.swap(1, 2);
                shape = [batches * channels, positions, 1];
            }
            let dense = self.view(weights, Layout::forward(axes, matrix.offset));
            let centred = self.centred(dense, zero_point, Elem::I32);
            return (self.reduce(centred, Reducer::Sum, shape), self[centred].range.magnitude() * positions as i64);
        };
        let sums = match data.element().bytes() {
            1 if strides.position == 1 || channels == 1 => {
                data.bytes().chunks(positions).map(|row| byte_sums(row, zero_point)).collect()
            }
            1 => channel_sums(&data.bytes(), matrix, |byte| i32::from(i8::from_le_bytes(byte)) - zero_point),
            _ => channel_sums(&data.bytes(), matrix, |bytes| i32::from(i16::from_le_bytes(bytes)) - zero_point),
        };
        (self.ints(sums.iter().map(|sum| sum.0)), sums.iter().map(|sum| sum.1).max().unwrap_or(0))
    }
}

/// As `channel_sums`, for one row of bytes. Many CPUs have an instruction for a sum of distances between bytes.
fn byte_sums(row: &[u8], zero_point: i32) -> (i64, i64) {
    let distances = |from: u8| -> i64 {
        let of_piece = |piece: &[u8]| {
            piece.iter().map(|&byte| (i32::from(byte ^ 0x80) - i32::from(from)).unsigned_abs()).sum::<u32>()
        };
        row.chunks(1 << 20).map(|piece| i64::from(of_piece(piece))).sum()
    };
    let zero = (zero_point + 128) as u8;
    (distances(0) - i64::from(zero) * row.len() as i64, distances(zero))
}

/// For each batch and channel, the sum of the centred weights and that of their magnitudes.
fn channel_sums<const N: usize>(bytes: &[u8], matrix: Matrix, value: impl Fn([u8; N]) -> i32) -> Vec<(i64, i64)> {
    let (Matrix { batches, positions, channels, strides, .. }, weights) = (matrix, bytes.as_chunks::<N>().0);
    let centred = |weight: &[u8; N]| value(*weight);
    let mut sums = vec![(0, 0); batches * channels];
    if strides.position == 1 || channels == 1 {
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
