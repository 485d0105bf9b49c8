//! Winograd's transforms, which add and subtract the pixels of a block along one axis and then along the other.

use super::site::{Position, Site};
use super::tiling::parallel_axis;
use super::vectorize::{Vectorizer, f16_bits};
use crate::fuse::Feed;
use crate::ir::{Binary, Value};
use crate::tensors::{Transform, Window};

const LINE: usize = 64;
const ROW: usize = 1;
const COLUMN: usize = 2;
const CHANNEL: usize = 3;

/// Each result starts as one of four values, to which others are added, or from which they are subtracted.
type Sums = &'static [(usize, &'static [(Binary, usize)])];

const INPUT: Sums =
    &[(0, &[(Binary::Sub, 2)]), (1, &[(Binary::Add, 2)]), (2, &[(Binary::Sub, 1)]), (1, &[(Binary::Sub, 3)])];
const OUTPUT: Sums = &[(0, &[(Binary::Add, 1), (Binary::Add, 2)]), (1, &[(Binary::Sub, 2), (Binary::Sub, 3)])];

pub fn emit(v: &mut Vectorizer, window: &Window, transform: Transform, feed: &Feed) {
    v.axis = CHANNEL;
    let Some((sum, bias)) = v.accumulated() else { return super::map::emit(v) };
    let (Transform::Input(elem) | Transform::Output(elem), [height, width]) = (transform, transform.yields());
    // The positions of a block may all fall into one set of the cache, so each moves a whole line at a time.
    let lanes = window.output[CHANNEL].min(LINE / elem.bytes());
    let (dims, sizes) = ([0, ROW, COLUMN, CHANNEL], [1, height, width, lanes]);
    let parallel = parallel_axis(&dims, |dim| window.output[dim].div_ceil(sizes[dim]));
    let open = |dim| Position::tiles(&mut v.builder, window.output[dim], sizes[dim], parallel == Some(dim));
    let mut corner = Site::new(dims.map(open).to_vec(), lanes);

    let (size, strides) = (elem.bytes() as i64, feed.strides.map(|stride| stride * elem.bytes() as i64));
    let mut block = v.frame.read(feed.buffer).plus(feed.offset * size);
    [0, CHANNEL].into_iter().for_each(|dim| corner.positions[dim].apply(&mut block, strides[dim]));
    for dim in [ROW, COLUMN] {
        corner.positions[dim].apply_per_tile(&mut block, window.stride[dim - 1] as i64 * strides[dim]);
    }
    let (table, [down, across]) = match transform {
        Transform::Input(_) => (INPUT, [strides[ROW], strides[COLUMN]]),
        Transform::Output(_) => (OUTPUT, [4 * strides[ROW], strides[ROW]]),
    };
    let scaled = |v: &mut Vectorizer, value: Value, [at_input, at_output]: [f64; 2]| {
        let factor = if let Transform::Input(_) = transform { at_input } else { at_output };
        let factor = (elem.is_half() && factor != 1.0).then(|| f16_bits((factor as f32).to_bits() as i32));
        let factor = factor.map(|bits| v.builder.splat(elem.times(lanes), bits));
        factor.map_or(value, |factor| v.builder.binary(Binary::Mul, value, factor))
    };
    for (row, sums) in table.iter().enumerate() {
        let columns = [0, 1, 2, 3].map(|column| {
            combine(v, sums, |v, row| {
                let loaded = v.builder.load_dense(elem.times(lanes), block.plus(row as i64 * down + column * across));
                scaled(v, loaded, [Transform::HALVES_HEADROOM.recip(), 1.0])
            })
        });
        let results = table.iter().map(|sums| combine(v, sums, |_, column| columns[column]));
        for (column, result) in results.collect::<Vec<Value>>().into_iter().enumerate() {
            let result = scaled(v, result, [1.0, Transform::HALVES_HEADROOM.powi(2)]);
            if let Transform::Input(_) = transform {
                v.store_value(result, &corner.shifted([(ROW, 4 * row + column)]));
                continue;
            }
            let (mut site, full) = (corner.shifted([(ROW, row), (COLUMN, column)]), v.target.lanes());
            let biases = bias.map(|_| v.initial_sums((sum, bias), &mut corner));
            let piece = |(piece, count): (usize, usize)| {
                let value = v.builder.extract(result, piece * full, count);
                biases.as_ref().map_or(value, |biases| v.builder.binary(Binary::Add, value, biases[piece]))
            };
            let counts = (0..lanes).step_by(full).map(|first| full.min(lanes - first));
            let pieces: Vec<Value> = counts.enumerate().map(piece).collect();
            v.accumulate(&mut site, sum, &pieces);
            v.store(&mut [site]);
        }
    }
}

fn combine(
    v: &mut Vectorizer,
    &(first, rest): &(usize, &[(Binary, usize)]),
    value: impl Fn(&mut Vectorizer, usize) -> Value,
) -> Value {
    let first = value(v, first);
    rest.iter().fold(first, |so_far, &(op, index)| {
        let next = value(v, index);
        v.builder.binary(op, so_far, next)
    })
}
