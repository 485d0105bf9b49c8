//! The median time of each step, and the table of them.

use std::fmt;
use std::time::Duration;

use tosajit_base::Escaped;

use super::{Subject, median, microseconds};
use crate::{Error, ProfileCall, ProfileStep};

/// One step of the plan.
pub struct Row {
    /// With its median time.
    pub step: ProfileStep,
    /// Of the time of all steps, from 0 to 1.
    pub share: f64,
}

impl Row {
    /// Billions of `count` per second.
    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.step.time.as_nanos().max(1) as f64
    }
}

pub struct Report {
    pub rows: Vec<Row>,
    /// The calls of the run that took the median time.
    pub calls: Vec<ProfileCall>,
}

impl Subject<'_, '_, '_> {
    /// Profiles `runs` runs, which must be at least one.
    pub fn profile(&mut self, runs: usize) -> Result<Report, Error> {
        let profile = |_| self.session.profile(self.inputs, self.outputs, self.next_run()?);
        let mut profiles = (0..runs).map(profile).collect::<Result<Vec<_>, _>>()?;

        let time_of = |step: usize| median(&mut profiles.iter().map(|run| run.steps[step].time).collect::<Vec<_>>());
        let times: Vec<Duration> = (0..profiles[0].steps.len()).map(time_of).collect();
        let total = times.iter().sum::<Duration>().max(Duration::from_nanos(1));
        profiles.sort_by_cached_key(|run| run.steps.iter().map(|step| step.time).sum::<Duration>());
        let typical = profiles.swap_remove(runs / 2);
        let rows = typical.steps.into_iter().zip(times).map(|(mut step, time)| {
            step.time = time;
            Row { step, share: time.div_duration_f64(total) }
        });
        Ok(Report { rows: rows.collect(), calls: typical.calls })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.rows.iter().map(|row| row.step.operators.len()).fold("operators".len(), usize::max);
        write!(f, "step kernel   time/us  share  GMAC/s    GB/s  backend    {:width$}  shapes", "operators")?;
        for (step, row) in self.rows.iter().enumerate() {
            let summary @ ProfileStep { kernel, generator, .. } = &row.step;
            let (time, share, gb) = (microseconds(summary.time), 100.0 * row.share, row.rate(summary.bytes));
            let gmac = if summary.macs == 0 { "-".into() } else { format!("{:.1}", row.rate(summary.macs)) };
            let (operators, shapes) = (Escaped(&summary.operators).to_string(), Escaped(&summary.shapes));
            write!(f, "\n{step:4} {kernel:6} {time:9.2} {share:5.1}% {gmac:>7} {gb:7.1}")?;
            let declined = summary.declined.as_ref().map(|what| format!("  (declined: {what})")).unwrap_or_default();
            write!(f, "  {generator:9}  {operators:width$}  {shapes}{declined}")?;
        }
        Ok(())
    }
}
