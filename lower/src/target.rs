//! What the schedules need to know of a CPU and its back end, as data.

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

/// A target description. It only steers choices: every kernel is correct on every back end that accepts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub vector_bytes: usize,
    /// Vector registers that a schedule may count on.
    pub registers: usize,
    pub int8_dot: Int8Dot,
    /// Repeating a lane of a loaded vector is cheaper than a repeating load.
    pub repeats_lanes: bool,
    /// Integer multiplies take a repeated lane as it is, with no register to hold the repetition.
    pub dots_by_lane: bool,
    /// Copying a vector register takes no execution unit. If it does, a load is the cheaper way to start a sum.
    pub free_copies: bool,
    /// What kernels with a multiply tile have, and what the others have. Different back ends may compile them.
    pub tile_arithmetic: Arithmetic,
    pub arithmetic: Arithmetic,
    /// A 256-entry byte lookup costs as much as this many operations on 32-bit lanes.
    pub lookup_cost: usize,
    /// Prefetching the next weights is worth an instruction in the innermost loop.
    pub prefetches: bool,
    /// The graph will be lowered for other shapes too, so weights should be packed the same way for all.
    pub shares_weights: bool,
    pub l1_bytes: usize,
    pub l2_bytes: usize,
}

impl Target {
    /// The 32-bit lanes of one register.
    pub fn lanes(&self) -> usize {
        self.vector_bytes / 4
    }
}
