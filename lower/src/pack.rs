//! Puts weights in the order in which a register tile reads them.

use std::hash::{Hash, Hasher};

use tosajit_frontend::Tensor;

use crate::layout::Layout;

/// Bytes after each buffer of our own, so that a back end can read a whole register where fewer lanes are asked for.
pub const SLACK: usize = tosajit_image::abi::OVERREAD;
/// So many lanes of each channel are filled together, while their part of the panel stays in the L1.
const LANES_AT_ONCE: usize = 64;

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
pub struct Plane<S = Source> {
    pub source: S,
    pub form: PlaneForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaneForm {
    pub conversion: Conversion,
    /// Where the elements are in the source. The positions go on from one run to the next, unless that has a stride.
    pub offset: usize,
    pub strides: Strides,
    pub run_stride: Option<usize>,
    /// A channel has so many elements for each step, which are cut into lanes, one below the other.
    pub per_step: usize,
    pub per_lane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// Of elements of so many bytes.
    Copy(usize),
    /// Signed bytes less a number, as bytes or as i16.
    Less(i32),
    WidenedLess(i32),
    /// Bytes less a number, which leaves four bits. The first half of a lane's elements are the low nibbles of its bytes.
    NibblesLess(i32),
}

/// Weights that are still to be packed. They go from the model straight to where the kernels read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packing<S = Source> {
    pub panels: Panels,
    pub planes: Vec<Plane<S>>,
}

/// Where a channel's lane goes in a panel, and where its elements start and how many they are.
#[derive(Clone, Copy)]
struct Lane {
    to: usize,
    from: usize,
    count: usize,
}

/// Some pieces from all over `bytes`, which tell most weights apart without reading them.
pub fn sample_of(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunks(64).step_by(bytes.len().div_ceil(4096).max(1))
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
        sample_of(self.0.stored_bytes()).for_each(|piece| (self.0.stored_bytes().len(), piece).hash(state));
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

    /// A plane that has an element of `values` for each weight, and a lane for each step.
    pub fn plane(&self, values: Tensor, conversion: Conversion, strides: Strides) -> Plane {
        let strides = if values.is_splat() { Strides::default() } else { strides };
        let form =
            PlaneForm { conversion, offset: 0, strides, run_stride: None, per_step: self.depth, per_lane: self.depth };
        Plane { source: Source(values), form }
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
    pub fn in_lanes_of(self, per_lane: usize) -> Plane {
        Plane { form: PlaneForm { per_lane, ..self.form }, ..self }
    }

    pub fn starting_at(self, offset: usize) -> Plane {
        Plane { form: PlaneForm { offset: if self.source.0.is_splat() { 0 } else { offset }, ..self.form }, ..self }
    }
}

impl PlaneForm {
    pub fn lane_bytes(&self) -> usize {
        match self.conversion {
            Conversion::Copy(size) => self.per_lane * size,
            Conversion::Less(_) => self.per_lane,
            Conversion::WidenedLess(_) => 2 * self.per_lane,
            Conversion::NibblesLess(_) => self.per_lane / 2,
        }
    }

    /// Of one channel.
    pub fn step_bytes(&self) -> usize {
        self.per_step.div_ceil(self.per_lane) * self.lane_bytes()
    }
}

impl Packing {
    pub fn step_bytes(&self) -> usize {
        self.planes.iter().map(|plane| self.panels.room * plane.form.step_bytes()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.panels.batches * self.panels.tiles() * self.panels.steps() * self.step_bytes()
    }

    /// `packed` must hold zeros.
    pub fn write(&self, packed: &mut [u8]) {
        let mut start = 0;
        for plane in &self.planes {
            /// With the sizes as constants, a lane is a few moves, and a row of lanes a loop that can be vectorized.
            macro_rules! write {
                ($padding:expr, $convert:expr, $($from:literal x $lane:literal => $to:literal),+) => {
                    match (plane.source.0.element().bytes(), plane.form.per_lane) {
                        $(($from, $lane) => self.write_plane::<$from, $lane, $to>(plane, start, packed, [$padding; $from], $convert),)+
                        sizes => unreachable!("no tile has lanes of {sizes:?}"),
                    }
                };
            }
            match plane.form.conversion {
                Conversion::Copy(_) => {
                    write!(0, copied, 1 x 1 => 1, 1 x 2 => 2, 1 x 4 => 4, 1 x 8 => 8, 2 x 1 => 2, 2 x 2 => 4, 2 x 4 => 8, 4 x 1 => 4, 8 x 1 => 8)
                }
                Conversion::Less(base) => {
                    write!(base as u8, |lane| lane.map(|[byte]| byte.wrapping_sub(base as u8)), 1 x 1 => 1, 1 x 2 => 2, 1 x 4 => 4, 1 x 8 => 8)
                }
                Conversion::WidenedLess(base) => {
                    write!(base as u8, |lane| copied(lane.map(|[byte]| (i16::from(byte as i8) - base as i16).to_le_bytes())), 1 x 1 => 2, 1 x 2 => 4)
                }
                Conversion::NibblesLess(base) => {
                    write!(base as u8, |lane| nibbles(lane, base as u8), 1 x 2 => 1, 1 x 4 => 2, 1 x 8 => 4, 1 x 16 => 8)
                }
            }
            start += self.panels.room * plane.form.step_bytes();
        }
    }

    /// Those of the first channel, for a plane that has each step's bytes from `start` on.
    fn lanes(&self, form: PlaneForm, start: usize) -> impl Iterator<Item = Lane> + Clone {
        let (Panels { room, runs, run, depth, .. }, step_bytes) = (self.panels, self.step_bytes());
        let (steps, per_run) = (run.div_ceil(depth), (run * form.per_step).div_ceil(depth));
        let run_stride = form.run_stride.unwrap_or(per_run * form.strides.position);
        (0..runs * steps).flat_map(move |step| {
            let (run, first) = (step / steps, step % steps * form.per_step);
            let end = per_run.min(first + form.per_step);
            (first..end).step_by(form.per_lane).enumerate().map(move |(row, element)| Lane {
                to: step * step_bytes + start + row * room * form.lane_bytes(),
                from: run * run_stride + element * form.strides.position,
                count: form.per_lane.min(end - element),
            })
        })
    }

    fn write_plane<const FROM: usize, const LANE: usize, const TO: usize>(
        &self,
        plane: &Plane,
        start: usize,
        packed: &mut [u8],
        padding: [u8; FROM],
        convert: impl Fn([[u8; FROM]; LANE]) -> [u8; TO],
    ) {
        let (Panels { batches, channels, tile, .. }, PlaneForm { offset, strides, .. }) = (self.panels, plane.form);
        let (source, mut lanes) = (plane.source.0.stored_bytes().as_chunks::<FROM>().0, self.lanes(plane.form, start));
        let corners = (0..batches).flat_map(|batch| tile_starts(channels, tile).map(move |channel| (batch, channel)));
        // Whichever of the channels and the positions lie further apart is the outer loop.
        let at_once = if strides.channel == 1 { LANES_AT_ONCE.div_ceil(LANE) } else { 1 << 16 };
        loop {
            let band: Vec<Lane> = lanes.by_ref().take(at_once).collect();
            if band.is_empty() {
                return;
            }
            for ((batch, channel), panel) in
                corners.clone().zip(packed.chunks_mut(self.panels.steps() * self.step_bytes()))
            {
                let source = &source[offset + batch * strides.batch + channel * strides.channel..];
                for lanes in band.chunks(LANES_AT_ONCE) {
                    if strides.channel == 1 && lanes.iter().all(|lane| lane.count == LANE) {
                        for lane in lanes {
                            let rows: [_; LANE] =
                                std::array::from_fn(|row| &source[lane.from + row * strides.position..][..tile]);
                            let places = panel[lane.to..][..tile * TO].as_chunks_mut().0;
                            (0..tile).for_each(|channel| {
                                places[channel] = convert(std::array::from_fn(|row| rows[row][channel]))
                            });
                        }
                        continue;
                    }
                    for channel in 0..tile {
                        let (source, panel) = (&source[channel * strides.channel..], &mut panel[channel * TO..]);
                        for &Lane { to, from, count } in lanes {
                            let element =
                                |at: usize| if at < count { source[from + at * strides.position] } else { padding };
                            let whole = source[from..].first_chunk().filter(|_| count == LANE && strides.position == 1);
                            let elements = whole.copied().unwrap_or_else(|| std::array::from_fn(element));
                            panel[to..][..TO].copy_from_slice(&convert(elements));
                        }
                    }
                }
            }
        }
    }
}

fn copied<const FROM: usize, const LANE: usize, const TO: usize>(lane: [[u8; FROM]; LANE]) -> [u8; TO] {
    std::array::from_fn(|byte| lane[byte / FROM][byte % FROM])
}

fn nibbles<const LANE: usize, const TO: usize>(lane: [[u8; 1]; LANE], base: u8) -> [u8; TO] {
    std::array::from_fn(|byte| lane[byte][0].wrapping_sub(base) | lane[TO + byte][0].wrapping_sub(base) << 4)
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
        let plane = panels.plane(weights, Conversion::Copy(1), Strides { batch: 0, position: 1, channel: 3 });
        let steps = [[11, 12, 21, 22, 0, 0], [13, 0, 23, 0, 0, 0], [21, 22, 31, 32, 0, 0], [23, 0, 33, 0, 0, 0]];
        assert_eq!(packed(panels, &[plane]), steps.as_flattened());
    }

    #[test]
    fn a_lane_of_nibbles_has_its_first_half_in_the_low_ones() {
        let panels = Panels { batches: 1, channels: 1, tile: 1, room: 1, runs: 1, run: 6, depth: 4 };
        let strides = Strides { batch: 0, position: 1, channel: 6 };
        let plane = panels.plane(bytes(&[0xfe, 0xff, 0, 1, 2, 13]), Conversion::NibblesLess(-2), strides);
        assert_eq!(packed(panels, &[plane]), [0x20, 0x31, 0x04, 0x0f]);
    }

    #[test]
    fn a_step_has_each_plane_in_turn() {
        let panels = Panels { batches: 1, channels: 2, tile: 2, room: 2, runs: 1, run: 4, depth: 2 };
        let plane = |values, per_step| {
            let strides = Strides { batch: 0, position: 1, channel: 2 * per_step };
            let Plane { source, form } = panels.plane(bytes(values), Conversion::Copy(1), strides);
            Plane { source, form: PlaneForm { per_step, per_lane: 1, ..form } }
        };
        let planes = [plane(&[11, 12, 13, 14, 21, 22, 23, 24], 2), plane(&[1, 2, 3, 4], 1)];
        assert_eq!(packed(panels, &planes), [11, 21, 12, 22, 1, 3, 13, 23, 14, 24, 2, 4]);
    }
}
