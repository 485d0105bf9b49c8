//! Where the time of one run went.

use std::ops::Range;
use std::time::Duration;

use tosajit_image::Outline;

/// What [`Session::profile`](crate::Session::profile) measured. How operators are fused into steps may change with the
/// CPU and the release, and so may the wording of their descriptions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// Every step of the model, whether or not it ran. Their times add up to the run's, less its custom operators.
    pub steps: Vec<ProfileStep>,
    /// The calls of kernels. A long loop's later calls count towards their steps, but are left out here.
    pub calls: Vec<ProfileCall>,
}

/// One or more operators that run as one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileStep {
    /// The operators, such as `conv2d+rescale+clamp`.
    pub operators: String,
    /// The shapes, such as `1x56x56x24 * 144x1x1x24 -> 1x56x56x144`.
    pub shapes: String,
    /// The kernel's number. Equal steps share one.
    pub kernel: usize,
    /// What generated the kernel's machine code, such as `cranelift`.
    pub generator: &'static str,
    /// If the direct back end left the kernel to Cranelift, what it could not take.
    pub declined: Option<String>,
    /// The multiply-accumulates of one pass through the step. By Winograd, a convolution has fewer than its definition.
    pub macs: u64,
    /// The bytes that one pass reads and writes, each counted once.
    pub bytes: u64,
    /// The wall time of all passes. Steps that ran at once divide the time that they took together.
    pub time: Duration,
}

/// One thread's call of a step's kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileCall {
    /// An index into [`Profile::steps`].
    pub step: usize,
    /// The part of the step's parallel loop that the call covered.
    pub tasks: Range<usize>,
    /// The thread's number in its session, where 0 is the caller, or the number of a host pool's task.
    pub thread: usize,
    /// When the call began, from the start of the run.
    pub start: Duration,
    /// When it ended, likewise.
    pub end: Duration,
}

impl Profile {
    pub(crate) fn new(measured: tosajit_runtime::Profile, outline: &Outline) -> Self {
        let steps = outline.steps.iter().zip(measured.steps).map(|(step, time)| ProfileStep {
            operators: step.summary.operators.clone(),
            shapes: step.summary.shapes.clone(),
            kernel: step.kernel,
            generator: outline.kernels[step.kernel].generator.name(),
            declined: outline.kernels[step.kernel].declined.clone(),
            macs: step.summary.macs,
            bytes: step.summary.bytes,
            time,
        });
        let call =
            |tosajit_runtime::Span { step, tasks, thread, start, end }| ProfileCall { step, tasks, thread, start, end };
        Self { steps: steps.collect(), calls: measured.spans.into_iter().map(call).collect() }
    }
}
