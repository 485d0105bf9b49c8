//! Constant weights, in the order and the type in which a tile reads them.

use std::borrow::Cow;

use tosajit_frontend::Tensor;

use crate::ir::Elem;

/// The first channel of each tile of `tile` channels. The last tile slides back, as its loop does.
pub fn tile_starts(channels: usize, tile: usize) -> impl Iterator<Item = usize> + Clone {
    (0..channels).step_by(tile).map(move |start| start.min(channels - tile))
}

/// Weights as `elem`s, and the part of `zero_point` that could not be subtracted within that type.
pub fn converted(weights: &Tensor, elem: Elem, zero_point: i32) -> (Cow<'_, [u8]>, i32) {
    let bytes = weights.bytes();
    let centred = || bytes.iter().map(|&byte| i32::from(byte as i8) - zero_point);
    match elem {
        Elem::I16 if weights.element().bytes() == 1 => {
            (centred().flat_map(|weight| (weight as i16).to_le_bytes()).collect(), 0)
        }
        Elem::I8 if zero_point != 0 && centred().all(|weight| i8::try_from(weight).is_ok()) => {
            (centred().map(|weight| weight as u8).collect(), 0)
        }
        _ => (bytes, zero_point),
    }
}

/// How the weights of a contraction are cut up. All strides are in bytes.
pub struct Packing {
    pub size: usize,
    /// Each batch's offset in the source.
    pub batches: Vec<usize>,
    pub channel_stride: usize,
    pub position_stride: usize,
    pub channels: usize,
    pub tile: usize,
    /// Room for a tile's channels, in whole registers.
    pub padded_tile: usize,
    /// A channel's weights are `runs` runs of `run` positions, each padded with zeros to whole steps of `depth`.
    pub runs: usize,
    pub run: usize,
    pub depth: usize,
}

impl Packing {
    pub fn step_bytes(&self) -> usize {
        self.padded_tile * self.depth * self.size
    }

    pub fn tile_bytes(&self) -> usize {
        self.runs * self.run.div_ceil(self.depth) * self.step_bytes()
    }

    /// `[batch][tile][run][step][channel][depth]`.
    pub fn pack(&self, source: &[u8]) -> Vec<u8> {
        let starts = self.batches.iter().flat_map(|batch| {
            tile_starts(self.channels, self.tile).map(move |channel| batch + channel * self.channel_stride)
        });
        let mut packed = Vec::with_capacity(starts.clone().count() * self.tile_bytes() + super::SLACK);
        for start in starts {
            let at = packed.len();
            packed.resize(at + self.tile_bytes(), 0);
            let pack_tile = match self.depth * self.size {
                2 => Self::pack_tile::<2>,
                4 => Self::pack_tile::<4>,
                _ => Self::pack_tile::<8>,
            };
            pack_tile(self, &source[start..], &mut packed[at..]);
        }
        packed
    }

    /// `UNIT` is the bytes of one channel in one step: as a constant, it makes each copy a single move.
    fn pack_tile<const UNIT: usize>(&self, source: &[u8], packed: &mut [u8]) {
        let firsts = (0..self.runs).flat_map(|run| (0..self.run).step_by(self.depth).map(move |first| (run, first)));
        for ((run, first), step) in firsts.zip(packed.chunks_exact_mut(self.step_bytes())) {
            let (source, count) =
                (&source[(run * self.run + first) * self.position_stride..], self.depth.min(self.run - first));
            let adjacent = count == self.depth && (self.depth == 1 || self.position_stride == self.size);
            for (channel, unit) in step.as_chunks_mut::<UNIT>().0[..self.tile].iter_mut().enumerate() {
                let source = &source[channel * self.channel_stride..];
                if adjacent {
                    unit.copy_from_slice(&source[..UNIT]);
                    continue;
                }
                for (position, weight) in unit.chunks_exact_mut(self.size).take(count).enumerate() {
                    weight.copy_from_slice(&source[position * self.position_stride..][..self.size]);
                }
            }
        }
    }
}
