//! The times of whole runs.

use std::time::{Duration, Instant};

use super::{Subject, median, milliseconds};
use crate::Error;

/// Every run's time is kept, to find the percentiles.
pub const MAX_RUNS: u32 = 10_000_000;

/// How many runs to make.
pub struct Schedule {
    /// The untimed ones to start with.
    pub warmup: u32,
    /// The timed ones, from 1 to [`MAX_RUNS`].
    pub runs: Option<u32>,
    /// Without `runs`, how long to go on for.
    pub duration: Duration,
}

pub struct Timing {
    pub min_ms: f64,
    pub median_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
    pub runs: usize,
    /// Those that a run uses.
    pub threads: usize,
}

impl Subject<'_, '_, '_> {
    pub fn warm_up(&mut self, runs: u32) -> Result<(), Error> {
        (0..runs).try_for_each(|_| self.session.run_with(self.inputs, self.outputs, self.next_run()?))
    }

    /// Between timed runs, `progress` is told the time, the runs so far, and what is done, from 0 to 1.
    pub fn time(
        &mut self,
        schedule: &Schedule,
        mut progress: impl FnMut(Instant, usize, f64),
    ) -> Result<Timing, Error> {
        // This compiles for dynamic shapes, which no timed run may do.
        let threads = self.session.select(self.inputs)?.1.script.threads();
        self.warm_up(schedule.warmup)?;
        let (mut times, first) = (Vec::new(), Instant::now());
        for _ in 0..schedule.runs.unwrap_or(MAX_RUNS) {
            let (options, start) = (self.next_run()?, Instant::now());
            self.session.run_with(self.inputs, self.outputs, options)?;
            let end = Instant::now();
            times.push(end - start);
            let done = match schedule.runs {
                Some(runs) => times.len() as f64 / f64::from(runs),
                None if end - first >= schedule.duration => break,
                None => (end - first).div_duration_f64(schedule.duration),
            };
            progress(end, times.len(), done);
        }
        times.sort_unstable();
        let [min_ms, p90_ms, p99_ms, max_ms] =
            [0, 90, 99, 100].map(|percent| milliseconds(percentile(&times, percent)));
        let median_ms = milliseconds(median(&mut times));
        Ok(Timing { min_ms, median_ms, p90_ms, p99_ms, max_ms, runs: times.len(), threads })
    }
}

/// The least of the `sorted` times that at least `percent` of them do not exceed.
fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[(sorted.len() * percent).div_ceil(100).saturating_sub(1)]
}
