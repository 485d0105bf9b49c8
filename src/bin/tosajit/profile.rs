//! What `bench` says of single steps: a table, JSON, a Chrome trace, and names for `perf`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tosajit::{Model, ProfileCall, ProfileStep, RunOptions, Session, internal};
use tosajit_frontend::Escaped;
use tosajit_lower::plan::Summary;

use crate::array::Array;
use crate::output;

/// One step of the plan.
struct Row {
    /// With its median time.
    step: ProfileStep,
    /// Of the time of all steps, from 0 to 1.
    share: f64,
}

impl Row {
    /// Billions of `count` per second.
    fn rate(&self, count: u64) -> f64 {
        count as f64 / self.step.time.as_nanos().max(1) as f64
    }
}

pub struct Report {
    rows: Vec<Row>,
    /// The calls of the run that took the median time.
    calls: Vec<ProfileCall>,
}

impl Report {
    /// Profiles `runs` runs, which must be at least one.
    pub fn measure(session: &mut Session, inputs: &[Array], outputs: &mut [Array], runs: usize) -> Result<Self> {
        let inputs: Vec<_> = inputs.iter().map(Array::as_input).collect();
        let mut outputs: Vec<_> = outputs.iter_mut().map(Array::as_output).collect();
        let profile = |_| session.profile(&inputs, &mut outputs, RunOptions::new());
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
        Ok(Self { rows: rows.collect(), calls: typical.calls })
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.rows.iter().map(|row| row.step.operators.len()).fold("operators".len(), usize::max);
        writeln!(out, "step kernel   time/us  share  GMAC/s    GB/s  backend    {:width$}  shapes", "operators")?;
        for (step, row) in self.rows.iter().enumerate() {
            let summary @ ProfileStep { kernel, generator, .. } = &row.step;
            let (time, share, gb) = (microseconds(summary.time), 100.0 * row.share, row.rate(summary.bytes));
            let gmac = if summary.macs == 0 { "-".into() } else { format!("{:.1}", row.rate(summary.macs)) };
            let (operators, shapes) = (Escaped(&summary.operators).to_string(), Escaped(&summary.shapes));
            write!(out, "{step:4} {kernel:6} {time:9.2} {share:5.1}% {gmac:>7} {gb:7.1}")?;
            let declined = summary.declined.as_ref().map(|what| format!("  (declined: {what})")).unwrap_or_default();
            writeln!(out, "  {generator:9}  {operators:width$}  {shapes}{declined}")?;
        }
        writeln!(out)
    }

    /// The share of the steps' time that is spent in the kernels of one back end.
    pub fn share_of(&self, generator: &str) -> f64 {
        self.rows.iter().filter(|row| row.step.generator == generator).fold(0.0, |sum, row| sum + row.share)
    }

    pub fn to_json(&self) -> Value {
        let entry = |(step, row): (usize, &Row)| {
            json!({
                "step": step,
                "kernel": row.step.kernel,
                "operators": row.step.operators,
                "shapes": row.step.shapes,
                "backend": row.step.generator,
                "declined": row.step.declined,
                "median_ms": milliseconds(row.step.time),
                "share": row.share,
                "gmac_per_s": row.rate(row.step.macs),
                "gb_per_s": row.rate(row.step.bytes),
            })
        };
        self.rows.iter().enumerate().map(entry).collect()
    }

    pub fn write_trace(&self, path: &Path) -> Result<()> {
        let event = |span: &ProfileCall| {
            let ProfileStep { kernel, generator, operators, shapes, .. } = &self.rows[span.step].step;
            let tasks = format!("{:?}", span.tasks);
            json!({
                "name": operators,
                "cat": generator,
                "ph": "X",
                "ts": microseconds(span.start),
                "dur": microseconds(span.end - span.start),
                "pid": 0,
                "tid": span.thread,
                "args": { "step": span.step, "kernel": kernel, "shapes": shapes, "tasks": tasks },
            })
        };
        let trace = json!({ "displayTimeUnit": "ns", "traceEvents": self.calls.iter().map(event).collect::<Value>() });
        output::replace(path, |out| Ok(serde_json::to_writer(out, &trace)?))
    }
}

/// Names each kernel after the first step that uses it, at the fixed path where `perf` looks.
pub fn write_perf_map(model: &Model) -> Result<()> {
    let program = internal::program(model);
    let kernels = &program.outline().kernels;
    let mut lines = vec![String::new(); kernels.len()];
    for step in program.outline().steps.iter().rev() {
        let (kernel, Summary { operators, shapes, .. }) = (&kernels[step.kernel], &step.summary);
        let name = format!("kernel {}: {} {}", step.kernel, Escaped(operators), Escaped(shapes));
        lines[step.kernel] = format!("{:x} {:x} {name}\n", program.entries()[step.kernel] as usize, kernel.bytes.len());
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Anyone can put a link at that path, so a stale file is replaced, never opened.
    let _ = fs::remove_file(&path);
    File::create_new(&path)
        .and_then(|mut file| file.write_all(lines.concat().as_bytes()))
        .with_context(|| format!("cannot write '{path}'"))
}

/// The middle one of `times`, which must not be empty, or the mean of the middle two.
pub fn median(times: &mut [Duration]) -> Duration {
    let count = times.len();
    let (below, &mut middle, _) = times.select_nth_unstable(count / 2);
    match below.iter().max() {
        Some(&lower) if count.is_multiple_of(2) => (lower + middle) / 2,
        _ => middle,
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
