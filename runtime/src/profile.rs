//! Where the time of one run went.

use std::ops::Range;
use std::time::Duration;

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
    /// together by how long each kept threads busy, so the times add up to the run's.
    pub steps: Vec<Duration>,
    pub spans: Vec<Span>,
}

impl Profile {
    /// Divides `wall` among the steps of the spans from `first` on.
    pub(crate) fn charge(&mut self, first: usize, wall: Duration) {
        let spans = &self.spans[first..];
        // A coarse clock may see no time pass in any span.
        let weight = |span: &Span| span.end.saturating_sub(span.start).as_nanos().max(1) as f64;
        let total: f64 = spans.iter().map(weight).sum();
        for span in spans {
            self.steps[span.step] += wall.mul_f64(weight(span) / total);
        }
    }
}
