//! Puts weights in the order in which a register tile reads them.

use crate::layout::Layout;

/// Bytes after each buffer of our own, so that a back end can read a whole register where fewer lanes are asked for.
pub const SLACK: usize = 64;

/// In elements.
#[derive(Clone, Copy, Debug)]
pub struct Strides {
    pub batch: usize,
    pub position: usize,
    pub channel: usize,
}

/// The order `[batch][tile][run][step][channel]`, in which a panel is all the steps of one tile of channels.
#[derive(Clone, Copy, Debug)]
pub struct Panels {
    pub batches: usize,
    pub channels: usize,
    pub tile: usize,
    /// Room for a tile's channels, of which the rest are zeros.
    pub room: usize,
    /// A channel's weights are `runs` runs of `run` positions, each padded with zeros to whole steps of `depth`.
    pub runs: usize,
    pub run: usize,
    pub depth: usize,
}

/// One array that the weights are encoded in, such as their values or their scales. A step has a part for each plane.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    /// The bytes of an element.
    pub size: usize,
    pub strides: Strides,
    /// For each step, a channel has `rows` lanes, one below the other, of `per_lane` elements each.
    pub rows: usize,
    pub per_lane: usize,
}

/// The first channel of each tile of `tile` channels. The last tile slides back, as its loop does.
pub fn tile_starts(channels: usize, tile: usize) -> impl Iterator<Item = usize> + Clone {
    (0..channels).step_by(tile).map(move |start| start.min(channels - tile))
}

impl Panels {
    pub fn steps(&self) -> usize {
        self.runs * self.run.div_ceil(self.depth)
    }

    pub fn tiles(&self) -> usize {
        self.channels.div_ceil(self.tile)
    }

    /// The weights, padding included.
    pub fn len(&self) -> usize {
        self.batches * self.tiles() * self.steps() * self.room * self.depth
    }

    /// A plane that has an element for each weight.
    pub fn plane<'a>(&self, bytes: &'a [u8], size: usize, strides: Strides) -> Plane<'a> {
        Plane { bytes, size, strides, rows: 1, per_lane: self.depth }
    }

    pub fn step_bytes(&self, planes: &[Plane]) -> usize {
        planes.iter().map(|plane| plane.rows * self.room * plane.per_lane * plane.size).sum()
    }

    /// For a kernel to pack them: so many `tiles` from a `channel` on, as a view of a dense `[batch][position][channel]`
    /// whose runs are padded.
    pub fn view(&self, channel: usize, tiles: usize) -> Layout {
        let Panels { batches, channels, tile, depth, .. } = *self;
        let step = depth * channels;
        let axes = [(batches, self.steps() * step), (tiles, tile), (self.steps(), step), (tile, 1), (depth, channels)];
        Layout::forward(axes, channel)
    }

    pub fn pack(&self, planes: &[Plane]) -> Vec<u8> {
        let step_bytes = self.step_bytes(planes);
        let panel_bytes = self.steps() * step_bytes;
        let mut packed = Vec::with_capacity(self.batches * self.tiles() * panel_bytes + SLACK);
        for batch in 0..self.batches {
            for channel in tile_starts(self.channels, self.tile) {
                let mut at = packed.len();
                packed.resize(at + panel_bytes, 0);
                for plane in planes {
                    let first = batch * plane.strides.batch + channel * plane.strides.channel;
                    let own = Plane { bytes: &plane.bytes[first * plane.size..], ..*plane };
                    let pack_plane = match plane.per_lane * plane.size {
                        1 => Self::pack_plane::<1>,
                        2 => Self::pack_plane::<2>,
                        4 => Self::pack_plane::<4>,
                        _ => Self::pack_plane::<8>,
                    };
                    pack_plane(self, &own, &mut packed[at..], step_bytes);
                    at += self.step_bytes(&[own]);
                }
            }
        }
        packed
    }

    /// One plane of one panel. `LANE` is the bytes of a lane: as a constant, it makes each copy a single move.
    fn pack_plane<const LANE: usize>(&self, plane: &Plane, packed: &mut [u8], step_bytes: usize) {
        let Plane { bytes, size, strides, rows, per_lane } = *plane;
        let (position_bytes, channel_bytes) = (strides.position * size, strides.channel * size);
        let run_elements = self.run * rows * per_lane / self.depth;
        let firsts = (0..self.runs).flat_map(|run| (0..run_elements).step_by(rows * per_lane).map(move |at| (run, at)));
        for ((run, first), step) in firsts.zip(packed.chunks_mut(step_bytes)) {
            for (row, lanes) in step.as_chunks_mut::<LANE>().0.chunks_mut(self.room).take(rows).enumerate() {
                let first = first + row * per_lane;
                let source = &bytes[(run * run_elements + first) * position_bytes..];
                let count = per_lane.min(run_elements - first);
                let adjacent = count == per_lane && (per_lane == 1 || strides.position == 1);
                for (channel, lane) in lanes[..self.tile].iter_mut().enumerate() {
                    let source = &source[channel * channel_bytes..];
                    if adjacent {
                        lane.copy_from_slice(&source[..LANE]);
                        continue;
                    }
                    for (position, element) in lane.chunks_exact_mut(size).take(count).enumerate() {
                        element.copy_from_slice(&source[position * position_bytes..][..size]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_tiles_are_padded_and_the_last_tile_slides_back() {
        let panels = Panels { batches: 1, channels: 3, tile: 2, room: 3, runs: 1, run: 3, depth: 2 };
        let weights = [11, 12, 13, 21, 22, 23, 31, 32, 33];
        let packed = panels.pack(&[panels.plane(&weights, 1, Strides { batch: 0, position: 1, channel: 3 })]);
        let steps = [[11, 12, 21, 22, 0, 0], [13, 0, 23, 0, 0, 0], [21, 22, 31, 32, 0, 0], [23, 0, 33, 0, 0, 0]];
        assert_eq!(packed, steps.as_flattened());
    }

    #[test]
    fn a_step_has_each_plane_in_turn() {
        let panels = Panels { batches: 1, channels: 2, tile: 2, room: 2, runs: 1, run: 4, depth: 2 };
        let plane = |bytes, rows| Plane {
            bytes,
            size: 1,
            strides: Strides { batch: 0, position: 1, channel: 2 * rows },
            rows,
            per_lane: 1,
        };
        let packed = panels.pack(&[plane(&[11, 12, 13, 14, 21, 22, 23, 24], 2), plane(&[1, 2, 3, 4], 1)]);
        assert_eq!(packed, [11, 21, 12, 22, 1, 3, 13, 23, 14, 24, 2, 4]);
    }
}
