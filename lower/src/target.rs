//! What the schedules need to know of a CPU and its back end, as data.

/// Where a product keeps its sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulator {
    /// In vector registers, with 32 or 64 bits to a lane.
    Words,
    /// The same, as f16.
    Halves,
    /// In SME's matrix, to which it adds outer products.
    Matrix,
}

/// The instruction that multiplies and accumulates 8-bit data fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Int8Dot {
    /// One 16-bit product per 32-bit lane (`smlal`).
    Widening,
    /// Two 16-bit products per lane (`pmaddwd`).
    Pairs,
    /// Four products of unsigned and signed bytes per lane (`vpdpbusd`).
    UnsignedQuads,
    /// Four products of signed bytes per lane (`sdot`).
    SignedQuads,
    /// `SignedQuads` out of widening multiplies and pairwise additions.
    ComposedQuads,
    /// `SignedQuads`, and also 2×8 by 8×2 matrices of signed bytes (`smmla`).
    Matrix,
}

/// The instructions that fixed-point arithmetic can count on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arithmetic {
    /// Each lane can shift by its own amount in one instruction.
    pub lane_shifts: bool,
    /// The cheap high multiplies are the doubling ones, such as `MulQ31`, and not `MulHigh`.
    pub doubling_multiply: bool,
}

/// What is computed in floats of 16 bits, where otherwise they would be converted to f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HalfArithmetic {
    /// Arithmetic and multiply-adds on lanes of f16.
    pub f16: bool,
    /// Products of f16 that are added to f32 (`fmlal`).
    pub f16_products: bool,
    /// Products of bf16 that are added to f32: one to a lane, two, or as matrices (`bfmlal`, `bfdot`, `bfmmla`).
    pub bf16_products: bool,
}

/// What a CPU can do, through the back end that will compile for it. This decides which kernels can be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InstructionSet {
    pub vector_bytes: usize,
    /// The sums that one register holds.
    pub lanes: usize,
    /// Vector registers that a schedule may count on.
    pub registers: usize,
    pub int8_dot: Int8Dot,
    /// Integer multiplies take a repeated lane as it is, with no register to hold the repetition.
    pub dots_by_lane: bool,
    pub arithmetic: Arithmetic,
    pub halves: HalfArithmetic,
    /// With SME, the 32-bit lanes of a streaming register. Its matrix holds four squares of this side.
    pub matrix_side: Option<usize>,
    /// An outer product of bytes is right only for a pixel that is in two adjacent lanes, and only in the first one's row.
    pub has_smopa_erratum: bool,
    /// A 256-entry byte lookup takes as many instructions as this many operations on 32-bit lanes.
    pub lookup_instructions: usize,
    pub prefetches: bool,
}

/// What a kind of core is good at. This only picks among kernels that are all right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// Repeating a lane of a loaded vector is cheaper than a repeating load.
    pub repeats_lanes: bool,
    /// Copying a vector register takes no execution unit. If it does, a load is the cheaper way to start a sum.
    pub free_copies: bool,
    /// The least that such cores commonly have: a block that fits these fits larger ones.
    pub l1_bytes: usize,
    pub l2_bytes: usize,
    pub prices: Prices,
    /// Every product that can use the matrix does, whatever the prices say. That is for measuring and testing it.
    pub always_streams: bool,
}

impl Tuning {
    /// Whether a tensor, with its neighbours, is too large to wait in the L2 for its readers.
    pub fn outgrows_cache(&self, bytes: usize) -> bool {
        bytes > self.l2_bytes
    }

    /// What the windows of a flowing tile may take together. The rest of the L2 is for what passes by.
    pub fn flowing_bytes(&self) -> usize {
        self.l2_bytes * 2 / 5
    }
}

/// What `cost::estimate` charges, where a vector operation costs 1. They rank choices, and do not predict times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    /// The least that one step of a tile costs, however few its multiplies: each waits for the step before.
    pub step: f64,
    /// A load among a tile's multiplies, which mostly hide it.
    pub hidden_load: f64,
    /// A load that a shuffle waits for.
    pub shuffled_load: f64,
    /// A load of a depthwise tile, which has about as many of them as multiplies.
    pub depthwise_load: f64,
    /// Counting, and advancing the pointers, in one iteration of a loop.
    pub iteration: f64,
    /// Moving one lane to or from memory by itself, and finding its address from an index.
    pub lane: f64,
    pub lane_index: f64,
    /// Combining the lanes of a register into one.
    pub fold: f64,
    /// A byte that is read from the L2.
    pub cached_byte: f64,
    /// A byte that is written beyond the L2, and read back.
    pub stored_byte: f64,
    /// A byte that is read from memory.
    pub fetched_byte: f64,
    /// An outer product of f32, for each 16 lanes of a side. One of narrower elements costs twice that.
    pub outer_product: f64,
    /// Any other operation on a streaming register.
    pub streaming_operation: f64,
    /// Entering and leaving streaming mode, and waiting for data to pass between the core and the unit.
    pub streaming_entry: f64,
}

impl Prices {
    /// For any out-of-order core. The figures marked as guesses were never fitted to a measurement: trust their order,
    /// and not their size.
    pub const OUT_OF_ORDER: Prices = Prices {
        // Two multiply pipes with a latency of four cycles, as on Skylake, Zen 3 and the Neoverse N1.
        step: 8.0,
        // Guesses, from the loads having ports of their own.
        hidden_load: 0.3,
        shuffled_load: 0.7,
        depthwise_load: 0.6,
        // Counts of the instructions that the back ends emit.
        iteration: 3.0,
        lane: 2.0,
        lane_index: 1.0,
        fold: 8.0,
        // Zen 3 and the Neoverse N1 have 32 bytes in a cycle at best, in which they do two operations.
        cached_byte: 0.07,
        // A Zen 3 copies 13 bytes in a cycle there.
        stored_byte: 0.15,
        // And it reads 4 bytes in a cycle from memory.
        fetched_byte: 0.5,
        // Guesses: a unit that two cores share, which starts an instruction where a core starts four, and takes a
        // quarter of a microsecond to answer.
        outer_product: 8.0,
        streaming_operation: 4.0,
        streaming_entry: 4000.0,
    };
}

/// All that the lowering knows of the machine. Every kernel is correct on every back end that accepts it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub isa: InstructionSet,
    pub tuning: Tuning,
    pub sharing: Sharing,
}

/// Which weights are packed in a way that does not depend on the number of pixels, so that other plans can share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Nothing,
    /// The model is large, and may have a sibling, as a prefill has its decode.
    LargeMatrices,
    /// The graph will be lowered for other shapes too.
    Everything,
}

impl Target {
    pub fn lanes(&self) -> usize {
        self.isa.lanes
    }

    /// The machine as a kernel sees it that keeps its sums there.
    pub(crate) fn with_sums_in(mut self, accumulator: Accumulator) -> Target {
        let isa = &mut self.isa;
        match (accumulator, isa.matrix_side) {
            (Accumulator::Halves, _) => isa.lanes = isa.vector_bytes / 2,
            (Accumulator::Matrix, Some(side)) => {
                (isa.vector_bytes, isa.lanes, isa.dots_by_lane) = (4 * side, side, false);
                isa.halves = HalfArithmetic::default();
            }
            _ => {}
        }
        self
    }

    /// Whether each sum starts with a load of its own. Only the direct back end pairs those.
    pub(crate) fn loads_sums(&self) -> bool {
        !self.tuning.free_copies && self.isa.dots_by_lane
    }

    pub(crate) fn has_sums_in_halves(&self) -> bool {
        2 * self.isa.lanes == self.isa.vector_bytes
    }
}
