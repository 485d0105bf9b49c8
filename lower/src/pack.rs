//! Puts weights in the order in which a register tile reads them.

use std::hash::{Hash, Hasher};

use tosajit_frontend::Tensor;

use crate::layout::Layout;

/// Bytes after each buffer of our own, so that a back end can read a whole register where fewer lanes are asked for.
pub const SLACK: usize = 64;
/// So many steps of a panel are filled together, channel by channel, while they stay in the L1.
const STEPS_AT_ONCE: usize = 64;

/// In elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strides {
    pub batch: usize,
    pub position: usize,
    pub channel: usize,
}

/// The order `[batch][tile][run][step][channel]`, in which a panel is all the steps of one tile of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// The bytes of a constant. Equal ones are equal whatever their type and shape.
#[derive(Clone, Debug)]
pub struct Source(pub Tensor);

/// One array that the weights are encoded in, such as their values or their scales. A step has a part for each plane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plane {
    pub source: Source,
    /// The bytes of an element, before and after it is packed. Only a signed byte is ever widened.
    pub sizes: [usize; 2],
    /// What is subtracted from each element, which must then be a signed byte.
    pub zero_point: i32,
    pub strides: Strides,
    /// For each step, a channel has `rows` lanes, one below the other, of `per_lane` elements each.
    pub rows: usize,
    pub per_lane: usize,
}

/// Weights that are still to be packed. They go from the model straight to where the kernels read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    pub panels: Panels,
    pub planes: Vec<Plane>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Source) -> bool {
        let (a, b) = (self.0.stored_bytes(), other.0.stored_bytes());
        self.0.len() * self.0.element().bytes() == other.0.len() * other.0.element().bytes()
            && (std::ptr::eq(a, b) || a == b)
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.stored_bytes().hash(state);
    }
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

    /// A plane that has an element of `values` for each weight, which gets `size` bytes.
    pub fn plane(&self, values: Tensor, size: usize, strides: Strides) -> Plane {
        let (sizes, strides) =
            ([values.element().bytes(), size], if values.is_splat() { Strides::default() } else { strides });
        Plane { source: Source(values), sizes, zero_point: 0, strides, rows: 1, per_lane: self.depth }
    }

    /// For a kernel to pack them: so many `tiles` from a `channel` on, as a view of a dense `[batch][position][channel]`
    /// whose runs are padded.
    pub fn view(&self, channel: usize, tiles: usize) -> Layout {
        let Panels { batches, channels, tile, depth, .. } = *self;
        let step = depth * channels;
        let axes = [(batches, self.steps() * step), (tiles, tile), (self.steps(), step), (tile, 1), (depth, channels)];
        Layout::forward(axes, channel)
    }
}

impl Plane {
    pub fn lane_bytes(&self) -> usize {
        self.per_lane * self.sizes[1]
    }
}

impl Packing {
    pub fn step_bytes(&self) -> usize {
        self.planes.iter().map(|plane| plane.rows * self.panels.room * plane.lane_bytes()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.panels.batches * self.panels.tiles() * self.panels.steps() * self.step_bytes()
    }

    /// `packed` must hold zeros.
    pub fn write(&self, packed: &mut [u8]) {
        let Panels { batches, channels, tile, room, .. } = self.panels;
        let corners = (0..batches).flat_map(|batch| tile_starts(channels, tile).map(move |channel| (batch, channel)));
        for ((batch, channel), mut panel) in corners.zip(packed.chunks_mut(self.panels.steps() * self.step_bytes())) {
            for plane in &self.planes {
                let first = batch * plane.strides.batch + channel * plane.strides.channel;
                let (source, zero_point) =
                    (&plane.source.0.stored_bytes()[first * plane.sizes[0]..], plane.zero_point as i16);
                let centred = |[byte]: [u8; 1]| i16::from(byte as i8) - zero_point;
                match plane.sizes {
                    [1, 1] if zero_point != 0 => self.write_plane(plane, source, panel, |byte| [centred(byte) as u8]),
                    [1, 2] => self.write_plane(plane, source, panel, |byte| centred(byte).to_le_bytes()),
                    [1, _] => self.write_plane::<1, 1>(plane, source, panel, |element| element),
                    [2, _] => self.write_plane::<2, 2>(plane, source, panel, |element| element),
                    [4, _] => self.write_plane::<4, 4>(plane, source, panel, |element| element),
                    _ => self.write_plane::<8, 8>(plane, source, panel, |element| element),
                }
                panel = &mut panel[plane.rows * room * plane.lane_bytes()..];
            }
        }
    }

    /// With the sizes and the elements of a lane as constants, each lane is a single move.
    fn write_plane<const FROM: usize, const TO: usize>(
        &self,
        plane: &Plane,
        source: &[u8],
        panel: &mut [u8],
        convert: impl Fn([u8; FROM]) -> [u8; TO],
    ) {
        let write = match plane.per_lane {
            1 => Self::write_lanes::<FROM, TO, 1, _>,
            2 => Self::write_lanes::<FROM, TO, 2, _>,
            4 => Self::write_lanes::<FROM, TO, 4, _>,
            _ => Self::write_lanes::<FROM, TO, 8, _>,
        };
        write(self, plane, source.as_chunks().0, panel, convert);
    }

    fn write_lanes<const FROM: usize, const TO: usize, const LANE: usize, F: Fn([u8; FROM]) -> [u8; TO]>(
        &self,
        &Plane { strides, rows, .. }: &Plane,
        source: &[[u8; FROM]],
        panel: &mut [u8],
        convert: F,
    ) {
        let (Panels { tile, room, runs, run, depth, .. }, step_bytes) = (self.panels, self.step_bytes());
        let (steps, elements, lane_bytes) = (run.div_ceil(depth), run * rows * LANE / depth, LANE * TO);
        for (run, step) in (0..runs).flat_map(|run| (0..steps).step_by(STEPS_AT_ONCE).map(move |step| (run, step))) {
            let (first, panel) = (step * rows * LANE, &mut panel[(run * steps + step) * step_bytes..]);
            let (count, source) = (
                (elements - first).min(STEPS_AT_ONCE * rows * LANE),
                &source[(run * elements + first) * strides.position..],
            );
            if strides.channel == 1 && rows * LANE == 1 {
                for (position, step) in panel.chunks_mut(step_bytes).take(count).enumerate() {
                    let row = &source[position * strides.position..][..tile];
                    step.as_chunks_mut().0.iter_mut().zip(row).for_each(|(to, &from)| *to = convert(from));
                }
                continue;
            }
            for channel in 0..tile {
                let (source, panel) = (&source[channel * strides.channel..], &mut panel[channel * lane_bytes..]);
                let whole =
                    if strides.position == 1 && rows == 1 { source[..count].as_chunks::<LANE>().0 } else { &[] };
                for (step, lane) in whole.iter().enumerate() {
                    panel[step * step_bytes..][..lane_bytes].copy_from_slice(lane.map(&convert).as_flattened());
                }
                for element in whole.len() * LANE..count {
                    let (step, row) = (element / LANE / rows, element / LANE % rows);
                    let at = step * step_bytes + row * room * lane_bytes + element % LANE * TO;
                    panel[at..][..TO].copy_from_slice(&convert(source[element * strides.position]));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tosajit_frontend::ElementType::I8;

    use super::*;

    fn bytes(values: &[u8]) -> Tensor {
        Tensor::from_bytes(I8, &[values.len()], values.to_vec())
    }

    fn packed(panels: Panels, planes: &[Plane]) -> Vec<u8> {
        let packing = Packing { panels, planes: planes.to_vec() };
        let mut packed = vec![0; packing.bytes()];
        packing.write(&mut packed);
        packed
    }

    #[test]
    fn runs_and_tiles_are_padded_and_the_last_tile_slides_back() {
        let panels = Panels { batches: 1, channels: 3, tile: 2, room: 3, runs: 1, run: 3, depth: 2 };
        let weights = bytes(&[11, 12, 13, 21, 22, 23, 31, 32, 33]);
        let plane = panels.plane(weights, 1, Strides { batch: 0, position: 1, channel: 3 });
        let steps = [[11, 12, 21, 22, 0, 0], [13, 0, 23, 0, 0, 0], [21, 22, 31, 32, 0, 0], [23, 0, 33, 0, 0, 0]];
        assert_eq!(packed(panels, &[plane]), steps.as_flattened());
    }

    #[test]
    fn a_step_has_each_plane_in_turn() {
        let panels = Panels { batches: 1, channels: 2, tile: 2, room: 2, runs: 1, run: 4, depth: 2 };
        let plane = |values, rows| Plane {
            rows,
            per_lane: 1,
            ..panels.plane(bytes(values), 1, Strides { batch: 0, position: 1, channel: 2 * rows })
        };
        let planes = [plane(&[11, 12, 13, 14, 21, 22, 23, 24], 2), plane(&[1, 2, 3, 4], 1)];
        assert_eq!(packed(panels, &planes), [11, 21, 12, 22, 1, 3, 13, 23, 14, 24, 2, 4]);
    }
}
