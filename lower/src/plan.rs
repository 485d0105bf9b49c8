//! A lowered graph: which kernels run, in what order, on which memory.

use std::fmt;

use crate::ir::Kernel;

/// The alignment that the arena and every constant must have. Inputs and outputs need none.
pub const ALIGNMENT: usize = 64;

/// Everything that a run needs but machine code.
///
/// Each argument of a step has at least as many bytes behind it as the kernel's buffer declares, so a runtime that
/// provides `input_bytes`, `output_bytes`, `arena_bytes` and `constants` keeps every access in bounds.
#[derive(Debug, Default)]
pub struct Plan {
    /// The distinct kernels. Several steps may share one.
    pub kernels: Vec<Kernel>,
    pub steps: Vec<Step>,
    /// Packed weights and tables.
    pub constants: Vec<Vec<u8>>,
    /// Scratch memory. Its content before a run does not matter.
    pub arena_bytes: usize,
    pub input_bytes: Vec<usize>,
    pub output_bytes: Vec<usize>,
}

/// Where a kernel's buffer starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Input(usize),
    Output(usize),
    Constant(usize),
    /// A byte offset into the arena.
    Arena(usize),
}

/// One call of a kernel, over all of its tasks.
#[derive(Clone, Debug)]
pub struct Step {
    pub kernel: usize,
    pub arguments: Vec<Place>,
    /// The extent of the kernel's parallel loop. Non-empty ranges of `0..tasks` may run in any order, or at once.
    pub tasks: usize,
    /// To be passed before the step runs.
    pub checks: Vec<IndexCheck>,
    /// The step may run at the same time as the one before it, and as all those which that one may overlap.
    pub overlaps_previous: bool,
    pub summary: Summary,
}

/// Requires each of `count` little-endian integers of `width` bytes (4 or 8) at `place` to lie in `0..=max`.
///
/// Kernels clamp their indices, so the check is not what keeps them in bounds: it turns a wrong answer into an error.
#[derive(Clone, Debug)]
pub struct IndexCheck {
    pub place: Place,
    pub count: usize,
    pub width: usize,
    pub max: u32,
    /// The operator and its location, for the error.
    pub operator: String,
}

/// What a step does, for people and for the scheduler.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The source operators that were fused into the step, such as `conv2d+rescale+clamp`.
    pub operators: String,
    /// The shapes, such as `1x56x56x24 * 144x1x1x24 -> 1x56x56x144`.
    pub shapes: String,
    /// Multiply-accumulates of the source operators.
    pub macs: u64,
    /// Bytes read and written, each counted once.
    pub bytes: u64,
    /// Vector instructions executed, roughly: enough to tell whether the step is worth splitting over threads.
    pub work: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Input(index) => write!(f, "input{index}"),
            Place::Output(index) => write!(f, "output{index}"),
            Place::Constant(index) => write!(f, "constant{index}"),
            Place::Arena(offset) => write!(f, "arena+{offset}"),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constant_bytes: usize = self.constants.iter().map(Vec::len).sum();
        writeln!(
            f,
            "steps: {}, kernels: {}, arena: {} bytes, constants: {constant_bytes} bytes",
            self.steps.len(),
            self.kernels.len(),
            self.arena_bytes
        )?;
        for (index, step) in self.steps.iter().enumerate() {
            let overlap = if step.overlaps_previous { ", may overlap the previous step" } else { "" };
            writeln!(f, "step {index}: {}  {}", step.summary.operators, step.summary.shapes)?;
            for check in &step.checks {
                writeln!(f, "  check {} indices at {} in 0..={}", check.count, check.place, check.max)?;
            }
            let arguments: Vec<String> = step.arguments.iter().map(Place::to_string).collect();
            writeln!(f, "  kernel {}({}), tasks: {}{overlap}", step.kernel, arguments.join(", "), step.tasks)?;
        }
        Ok(())
    }
}
