//! Where the time of one run went.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::Script;
use crate::script::{Action, Timing};

/// A loop can make any number of calls. Later ones count towards their steps, but leave no span.
const MAX_SPANS: usize = 1 << 18;

/// One call of a kernel. Times count from the start of the run.
#[derive(Clone, Debug)]
pub struct Span {
    pub step: usize,
    pub tasks: Range<usize>,
    /// 0 is the caller.
    pub thread: usize,
    pub start: Duration,
    pub end: Duration,
}

#[derive(Clone, Debug)]
pub struct Profile {
    /// The wall time of each step, with its index checks. Steps that ran at once divide the time that they took
    /// together by how long each kept threads busy, so the times add up to the run's, less its custom operators.
    pub steps: Vec<Duration>,
    pub spans: Vec<Span>,
}

/// Builds a profile while its script runs. Its own work is charged to no step.
pub(crate) struct Recorder<'a> {
    script: &'a Script,
    origin: Instant,
    /// When the current action began.
    start: Instant,
    pub(crate) profile: Profile,
}

impl<'a> Recorder<'a> {
    pub(crate) fn start(script: &'a Script) -> Self {
        let steps = vec![Duration::ZERO; script.program.outline.steps.len()];
        let profile = Profile { steps, spans: Vec::with_capacity(script.calls.calls.len()) };
        let origin = Instant::now();
        Self { script, origin, start: origin, profile }
    }

    /// Notes the action that has just ended.
    pub(crate) fn record(&mut self, action: &Action) {
        let end = Instant::now();
        let (calls, Profile { steps, spans }) = (&self.script.calls.calls, &mut self.profile);
        let span = |Timing { piece, thread, time }| Span {
            step: piece.step,
            tasks: piece.tasks,
            thread,
            start: time.start - self.origin,
            end: time.end - self.origin,
        };
        let (first, wall) = (spans.len(), end - self.start);
        let mut take = |call: usize| calls[call].take_timings(|timing| spans.push(span(timing)));
        match *action {
            Action::Check { step, .. } => steps[step] += wall,
            Action::Inline(call) => take(call),
            Action::Dispatch(ref shares) => shares.iter().cloned().flatten().for_each(|call| take(call as usize)),
            Action::Clear { .. } | Action::Jump { .. } | Action::JumpUnless { .. } | Action::Custom { .. } => {}
        }
        // A coarse clock may see no time pass in any span.
        let weight = |span: &Span| span.end.saturating_sub(span.start).as_nanos().max(1) as f64;
        let total: f64 = spans[first..].iter().map(weight).sum();
        spans[first..].iter().for_each(|span| steps[span.step] += wall.mul_f64(weight(span) / total));
        spans.truncate(MAX_SPANS);
        self.start = Instant::now();
    }
}
