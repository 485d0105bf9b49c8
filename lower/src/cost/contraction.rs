//! One register tile of a convolution or a matrix product.

use tosajit_frontend::ElementType;

use super::tile::{Epilogue, Tile, multiply_cost};
use crate::ir::Elem;
use crate::target::{Int8Dot, Target};
use crate::tensors::{Blocks, Multiply};

/// Decoding favours tall tiles. But rows of a power of two in length share a set of the cache, which has this many ways.
const MAX_DECODING_PIXELS: usize = 8;
/// The scalar instructions that start a tile, and those that start each of its runs.
const TILE_SETUP: f64 = 8.0;
const RUN_SETUP: f64 = 4.0;
/// A group's sum is corrected, converted, scaled twice and added.
const SCALING: f64 = 5.0;

#[derive(Clone, Copy)]
pub struct ContractionTile {
    pub tile: Tile,
    pub multiply: Multiply,
    pub feeding: Feeding,
    /// A pixel's sum is over `runs` runs of `run` adjacent elements.
    pub runs: usize,
    pub run: usize,
    /// Each pixel has one more sum, of its inputs times the weights' zero point.
    pub sums_inputs: bool,
    pub decoding: Decoding,
    pub epilogue: Epilogue,
    /// The steps take turns on so many sets of sums, so that a small tile need not wait for its multiplies.
    pub sets: usize,
    /// Each run's sums are scaled, and added to totals.
    pub has_groups: bool,
}

/// How the elements of a pixel get into all lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feeding {
    /// By a repeating load for each step.
    Loaded,
    /// A register is loaded for several steps, and each step repeats a lane into another.
    Repeated,
    /// The same, but the multiply reads the lane itself.
    ByLane,
    /// They do not: the eight bytes of two pixels are a matrix, and so are the weights of two channels.
    Paired,
    /// The same, but the pixels are already paired in memory.
    StoredPaired,
    /// They do not: a register has one step of many pixels, for an outer product. A kernel of its own puts them so.
    Outer,
}

impl Feeding {
    pub fn is_matrix(self) -> bool {
        matches!(self, Feeding::Paired | Feeding::StoredPaired)
    }
}

/// What it takes to decode weights in registers.
#[derive(Clone, Copy, Default)]
pub struct Decoding {
    /// The instructions and the registers for each register of channels, and the registers that all those share.
    pub(super) instructions: f64,
    registers: usize,
    shared_registers: usize,
}

impl Decoding {
    pub fn takes_registers(&self) -> bool {
        self.registers > 0
    }

    pub fn widening(stored: Elem, multiply: Multiply) -> Decoding {
        Decoding { instructions: f64::from(stored != multiply.weight), ..Decoding::default() }
    }

    /// Of weights that are not packed. The positions of a step are loaded one by one, and interleaved. Unless their rows
    /// are `close`, those miss the L1, which on Zen 3 costs as much as two more instructions.
    pub fn in_place(stored: Elem, multiply: Multiply, close: bool) -> Decoding {
        let shuffles = 2 * (multiply.depth - 1) + usize::from(stored != multiply.weight);
        let instructions = shuffles as f64 + if close { 0.0 } else { 2.0 };
        Decoding { instructions, registers: 0, shared_registers: multiply.depth - 1 }
    }

    /// The same, for weights of which two steps share their bytes. They may then be looked up in a table.
    pub fn of_nibbles(self, has_table: bool) -> Decoding {
        let instructions = self.instructions + 1.5 + f64::from(has_table);
        Decoding { instructions, registers: 1, shared_registers: 1 + usize::from(has_table) }
    }

    /// As counted in the code of `schedule/contraction/blocks.rs`, over one block. Tables and picks that find no register
    /// are operands in memory.
    pub fn of_blocks(element: ElementType, bits: usize, blocks: &Blocks) -> Decoding {
        let (instructions, registers, shared_registers) = match (element, bits) {
            (_, 4) => (3.6, 3, 3),
            (ElementType::I4 | ElementType::I8 | ElementType::MxInt8, _) => (3.0, 2, 3),
            _ => (10.0, 2, 6),
        };
        let has_zero = usize::from(blocks.zero_points.is_some());
        let roundings =
            [&blocks.zero_points, &blocks.scales].into_iter().flatten().filter(|term| term.rounding.is_some());
        let instructions = instructions + (has_zero + 2 * roundings.count()) as f64;
        Decoding { instructions, registers: registers + has_zero, shared_registers }
    }
}

impl ContractionTile {
    pub(super) fn cost(&self, target: &Target) -> Option<f64> {
        // Sums in matrices take one more shuffle each to finish.
        let operations = self.epilogue.operations + usize::from(self.feeding.is_matrix());
        let finish = Epilogue { operations, ..self.epilogue }.cost(self.tile, target);
        // A load and a copy start each register of channels.
        let start = 2.0 * self.tile.across(target) as f64 + TILE_SETUP + RUN_SETUP * self.runs as f64;
        let sums = self.tile.pixels() * self.tile.across(target);
        let scaling = if self.has_groups { SCALING * (self.runs * sums) as f64 } else { 0.0 };
        Some(self.steps() as f64 * self.step_cost(target)? + finish + start + scaling + ((self.sets - 1) * sums) as f64)
    }

    fn steps(&self) -> usize {
        self.runs * self.run.div_ceil(self.multiply.depth)
    }

    fn step_cost(&self, target: &Target) -> Option<f64> {
        // A lone pixel is paired with itself.
        let pixels = self.tile.pixels().max(if self.feeding == Feeding::Paired { 2 } else { 1 });
        let (across, prices) = (self.tile.across(target), &target.tuning.prices);
        let (dot_cost, temporaries) = multiply_cost(self.multiply, target);
        let extra = usize::from(self.sums_inputs);
        let (sums, rows, weights) = (pixels * (across + extra), pixels as f64, across as f64);
        // The part of a register that one step takes of a pixel.
        let share = self.multiply.step_bytes() as f64 / 16.0;
        // The registers that hold operands, and the cost of getting them there.
        let (held, feeding) = match self.feeding {
            Feeding::Loaded => (pixels.min(across) + 1, prices.hidden_load * (rows + weights)),
            Feeding::Repeated => {
                (pixels + pixels.min(across) + 1, rows + prices.shuffled_load * (share * rows + weights))
            }
            // Half a register of weights is a load by itself, where two whole ones are a pair.
            Feeding::ByLane if target.isa.int8_dot == Int8Dot::Widening && self.multiply.input == Elem::I16 => {
                (pixels + 2, share * (rows + prices.iteration) + ((across / 2).div_ceil(2) + across % 2) as f64)
            }
            Feeding::ByLane => (pixels + 2, share * (rows + 4.0 * weights + prices.iteration)),
            Feeding::Outer => return None,
            Feeding::Paired if pixels % 2 == 1 => return None,
            Feeding::Paired => (pixels + 2, 0.5 * rows + prices.hidden_load * (share * rows + 2.0 * weights)),
            Feeding::StoredPaired if self.tile.width % 2 == 1 => return None,
            Feeding::StoredPaired => (pixels / 2 + 2, prices.hidden_load * (share * rows + 2.0 * weights)),
        };
        let Decoding { instructions, registers, shared_registers } = self.decoding;
        // Sums of i16 join those of i32 after so many positions.
        let in_parts =
            self.multiply == Multiply::UNSIGNED_WEIGHTS && target.isa.int8_dot == Int8Dot::Pairs && self.run > 32;
        let copies = self.sets + usize::from(self.has_groups) + usize::from(in_parts);
        let fits = copies * sums + held + extra + temporaries + registers * across + shared_registers
            <= target.isa.registers
            && (registers == 0 || pixels <= MAX_DECODING_PIXELS);
        // The loads have ports of their own, but no more than the multiplies have, and the L2 is slower still.
        let loads = weights + rows * if self.feeding == Feeding::Loaded { 1.0 } else { share };
        let step_bytes = across * target.isa.vector_bytes;
        let is_far = self.steps() * step_bytes > target.tuning.l1_bytes / 2;
        let streaming = if is_far { step_bytes as f64 * prices.cached_byte } else { 0.0 };
        let busy = (sums as f64 * dot_cost + weights * instructions).max(prices.step / self.sets as f64).max(loads);
        fits.then_some(busy.max(streaming) + feeding + prices.hidden_load * streaming)
    }
}
