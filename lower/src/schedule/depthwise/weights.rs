//! The weights of a depthwise tile, as vectors that match its interleaved inputs.

use tosajit_frontend::Tensor;

use super::CHANNEL;
use super::rows::RowGroups;
use crate::expr::Range;
use crate::ir::{Address, Value};
use crate::pack::{Conversion, Packing, Panels, Strides};
use crate::schedule::site::{Position, Site};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Multiply, Product, Weights, Window, element_of, immediate_values};

/// Constant weights less their zero point, `[tap][channel]`, as a sum of terms that each fit the multiply's type.
pub fn terms(product: &Product) -> Vec<Vec<i32>> {
    let Weights::Constant { encoded, .. } = &product.weights else { return Vec::new() };
    let mut values = immediate_values(&encoded.values);
    values.resize(encoded.values.len(), values[0]);
    if product.multiply.weight.is_float() {
        return vec![values];
    }
    let mut rest: Vec<i32> = values.into_iter().map(|weight| weight - product.weight_zero_point).collect();
    let limit = 1 << (8 * product.multiply.weight.bytes() - 1);
    let mut terms = Vec::new();
    while terms.is_empty() || rest.iter().any(|&weight| weight != 0) {
        let term: Vec<i32> = rest.iter().map(|&weight| weight.clamp(-limit, limit - 1)).collect();
        rest.iter_mut().zip(&term).for_each(|(weight, taken)| *weight -= taken);
        terms.push(term);
    }
    terms
}

pub struct TileWeights {
    /// Of the first vector for the current tile's channels.
    address: Address,
    vector_bytes: i64,
    multiply: Multiply,
    channels: usize,
    kernel_columns: usize,
    /// For each pattern and kernel column, the vectors whose sum are its weights.
    vectors: Vec<Vec<usize>>,
}

impl TileWeights {
    pub fn new(
        v: &mut Vectorizer,
        product: &Product,
        terms: &[Vec<i32>],
        window: &Window,
        rows: &RowGroups,
        site: &Site,
    ) -> TileWeights {
        let (multiply, channels, kernel_columns) = (product.multiply, window.output[CHANNEL], window.kernel[1]);
        let size = multiply.weight.bytes();
        // For each pattern and kernel column, the tap that meets each of the interleaved rows.
        let taps = rows.patterns.iter().flat_map(|pattern| {
            let of_column = move |column| pattern.iter().map(|&row| Some(row? * kernel_columns + column)).collect();
            (0..kernel_columns).map(of_column)
        });
        let taps: Vec<Vec<Option<usize>>> = taps.collect();
        let (address, vector_bytes, vectors) = if let Weights::Matrix { id, matrix } = product.weights {
            let mut address = v.frame.read(id.0);
            site.positions[CHANNEL].apply(&mut address, size as i64);
            (address, matrix.strides.position * size, taps.iter().map(|taps| taps[0].into_iter().collect()).collect())
        } else {
            let (vectors, weights) = list_vectors(&taps, terms, channels);
            let (room, run) = (site.lanes.next_multiple_of(v.target.lanes()), weights.len() / channels);
            let panels = Panels { batches: 1, channels, tile: site.lanes, room, runs: 1, run, depth: multiply.depth };
            let bytes = Range::ALL.saturated_bytes(&weights, size);
            let weights = Tensor::from_bytes(element_of(multiply.weight), &[weights.len()], bytes);
            let packing = Packing {
                panels,
                planes: vec![panels.plane(
                    weights,
                    Conversion::Copy(size),
                    Strides { batch: 0, position: channels, channel: 1 },
                )],
            };
            let (vector_bytes, mut address) = (packing.step_bytes(), v.frame.weights(packing));
            site.positions[CHANNEL].apply_per_tile(&mut address, (panels.steps() * vector_bytes) as i64);
            (address, vector_bytes, vectors)
        };
        TileWeights {
            address,
            vector_bytes: vector_bytes as i64,
            multiply,
            channels: site.lanes,
            kernel_columns,
            vectors,
        }
    }

    /// Moves on by so many `taps` in each iteration of a loop.
    pub fn advance(&mut self, position: &Position, taps: usize) {
        position.apply(&mut self.address, taps as i64 * self.vector_bytes);
    }

    pub fn vectors(&self, pattern: usize, kernel_column: usize) -> &[usize] {
        &self.vectors[pattern * self.kernel_columns + kernel_column]
    }

    pub fn load(&self, v: &mut Vectorizer, vector: usize, piece: usize, lanes: usize) -> Value {
        let Multiply { weight, depth, .. } = self.multiply;
        let address = self.address.plus(vector as i64 * self.vector_bytes);
        let whole = v.builder.load_dense(weight.times(self.channels * depth), address);
        v.builder.extract(whole, piece * v.target.lanes() * depth, lanes * depth)
    }
}

/// Numbers a vector for the first term of each list of `taps`, and for each further term that is not 0 there. Also gives
/// their weights, as `[vector][tap][channel]`.
fn list_vectors(taps: &[Vec<Option<usize>>], terms: &[Vec<i32>], channels: usize) -> (Vec<Vec<usize>>, Vec<i32>) {
    let (mut vectors, mut count, mut all, zeros) = (Vec::new(), 0, Vec::new(), vec![0; channels]);
    for taps in taps {
        let first = count;
        for (index, term) in terms.iter().enumerate() {
            let rows = taps.iter().map(|tap| tap.map_or(&zeros[..], |tap| &term[tap * channels..][..channels]));
            if index == 0 || rows.clone().any(|row| row != zeros) {
                rows.for_each(|row| all.extend_from_slice(row));
                count += 1;
            }
        }
        vectors.push((first..count).collect());
    }
    (vectors, all)
}
