//! The weights of a product, and what can be known of them while compiling.

use tosajit_frontend as frontend;

use super::Id;
use super::build::Builder;
use crate::expr::Reducer;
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

/// Constants as small as the model has them. If they are not of the multiply's type, the tile widens or decodes them.
#[derive(Clone)]
pub struct Encoded {
    pub values: frontend::Tensor,
    pub blocks: Option<Box<Blocks>>,
}

/// The weights are `(value - zero point) * scale` in f32, where so many positions in a row share the last two.
#[derive(Clone)]
pub struct Blocks {
    pub positions: usize,
    pub is_unsigned: bool,
    pub zero_points: Option<PerBlock>,
    pub scales: Option<PerBlock>,
}

/// An f32 for each batch, block and channel, or the byte of a power of two. The strides' positions count blocks.
#[derive(Clone)]
pub struct PerBlock {
    pub data: frontend::Tensor,
    pub offset: usize,
    pub strides: Strides,
    /// The float of 16 bits that the weights are rounded to, once this has been applied.
    pub rounding: Option<Elem>,
}

/// Each row of an integer product's window is a group, whose sum becomes an f32 and is scaled before all are added. The
/// weights are constants, and have a batch for each group.
#[derive(Clone)]
pub struct Groups {
    /// The least and the greatest weight.
    pub extremes: (i32, i32),
    pub weight_scales: Option<PerBlock>,
    pub input_scales: Option<PerGroup>,
    pub order: ScaleOrder,
    /// What must be added to each sum, for the weights' being stored less another number than their zero point.
    pub corrections: Option<PerGroup>,
}

/// A tensor that has an element for each group and pixel.
#[derive(Clone, Copy)]
pub struct PerGroup {
    pub id: Id,
    pub offset: usize,
    pub group: usize,
    pub pixel: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleOrder {
    InputFirst,
    WeightsFirst,
    /// The sum is multiplied by the product of the two.
    Together,
}

/// Whether numbers between these take four bits.
pub fn fit_nibbles((least, greatest): (i32, i32)) -> bool {
    greatest - least < 16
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
        let sums = || match data.element().bytes() {
            1 if strides.position == 1 || channels == 1 => {
                data.bytes().chunks(positions).map(|row| byte_sums(row, zero_point)).collect()
            }
            1 => channel_sums(&data.bytes(), matrix, |byte| i32::from(i8::from_le_bytes(byte)) - zero_point),
            _ => channel_sums(&data.bytes(), matrix, |bytes| i32::from(i16::from_le_bytes(bytes)) - zero_point),
        };
        let details = [zero_point.into(), batches as i64, positions as i64, strides.position as i64];
        let (totals, magnitude) = self.budget.memo.recall(&[&data], "totals", &details, || {
            let sums: Vec<(i64, i64)> = sums();
            let totals =
                frontend::Tensor::from_ints(frontend::ElementType::I32, &[sums.len()], sums.iter().map(|sum| sum.0));
            (totals, sums.iter().map(|sum| sum.1).max().unwrap_or(0))
        });
        (self.constant(totals, true), magnitude)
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
        for (sums, batch) in sums.chunks_mut(channels).zip(weights.chunks(positions * channels)) {
            for piece in batch.chunks(channels << 15) {
                let (mut totals, mut magnitudes) = (vec![0; channels], vec![0; channels]);
                for row in piece.chunks(channels) {
                    for ((total, magnitude), weight) in
                        totals.iter_mut().zip(&mut magnitudes).zip(row.iter().map(centred))
                    {
                        (*total, *magnitude) = (*total + weight, *magnitude + weight.abs());
                    }
                }
                for (sum, (total, magnitude)) in sums.iter_mut().zip(totals.into_iter().zip(magnitudes)) {
                    *sum = (sum.0 + i64::from(total), sum.1 + i64::from(magnitude));
                }
            }
        }
    }
    sums
}
