//! `tosajit bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::{Value, json};
use tosajit::{Session, internal};
use tosajit_image::Generator;

use crate::array::Array;
use crate::loading::Loading;
use crate::output;
use crate::profile::{self, Report, milliseconds};
use crate::progress::Progress;
use crate::shapes::Shapes;
use crate::tensors::Files;

/// Every run's time is kept, to find the percentiles.
const MAX_RUNS: u32 = 10_000_000;

/// Profiled runs keep far more, and this many give steady medians.
const MAX_PROFILED_RUNS: usize = 200;

/// Without `--profile`, so many profiled runs divide the time between the back ends, if a model uses both.
const RUNS_FOR_SHARES: usize = 3;

#[derive(Args)]
pub struct Bench {
    /// An input, in the model's order or by name, or a .npz file of them. Those left out are made up: noise, or zeros for i32 and i64
    #[arg(long = "input", value_name = "[NAME=]X.npy")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    shapes: Shapes,
    /// Untimed runs to start with
    #[arg(long, value_name = "N", default_value_t = 3)]
    warmup: u32,
    /// Time this many runs
    #[arg(long, value_name = "N", conflicts_with = "seconds", value_parser = value_parser!(u32).range(1..=MAX_RUNS.into()))]
    runs: Option<u32>,
    /// Time runs for this long
    #[arg(long, value_name = "S", default_value = "1", value_parser = parse_seconds)]
    seconds: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also report each step's median time, from further runs
    #[arg(long)]
    profile: bool,
    /// Write the kernel calls of a typical run as a Chrome trace, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write /tmp/perf-PID.map, from which `perf report` names the kernels
    #[arg(long)]
    perf_map: bool,
    #[command(flatten)]
    loading: Loading,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Bench {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let start = Instant::now();
        let spare = |files: &Files, _: &[_]| {
            self.trace.iter().try_for_each(|trace| {
                output::spare(trace, "model", &[&self.loading.source.model]).and(output::spare(
                    trace,
                    "input",
                    &files.paths,
                ))
            })
        };
        let (loaded, files) = self.loading.load((&self.inputs, &self.shapes), spare)?;
        let (model, mut session) = (&loaded.model, loaded.model.session()?);
        let compile_ms = milliseconds(start.elapsed() - files.opening);
        if self.perf_map {
            profile::write_perf_map(model)?;
        }

        let given = files.decode(&loaded.inputs)?;
        let or_made_up = |(array, info): (Option<Array>, _)| array.map_or_else(|| Array::made_up(info), Ok);
        let inputs = given.into_iter().zip(&loaded.inputs).map(or_made_up).collect::<Result<Vec<_>>>()?;
        let inputs = loaded.start(&mut session, inputs)?;
        let mut outputs = model.outputs().iter().map(Array::zeros).collect::<Result<Vec<_>>>()?;

        let mut times = self.time(&mut session, &inputs, &mut outputs)?;
        let runs = times.len();
        times.sort_unstable();
        let [min_ms, p90_ms, p99_ms, max_ms] =
            [0, 90, 99, 100].map(|percent| milliseconds(percentile(&times, percent)));
        let median_ms = milliseconds(profile::median(&mut times));

        let mut report = None;
        if self.profile || self.trace.is_some() {
            let measured = Report::measure(&mut session, &inputs, &mut outputs, runs.min(MAX_PROFILED_RUNS))?;
            if let Some(path) = &self.trace {
                measured.write_trace(path)?;
            }
            report = self.profile.then_some(measured);
        }

        let (kernels, arena_bytes) = (internal::program(model).outline().kernels.len(), model.arena_bytes());
        let threads = internal::threads(&mut session, &inputs.iter().map(Array::as_input).collect::<Vec<_>>())?;
        if self.json {
            let mut json = json!({
                "compile_ms": compile_ms,
                "min_ms": min_ms,
                "median_ms": median_ms,
                "p90_ms": p90_ms,
                "p99_ms": p99_ms,
                "max_ms": max_ms,
                "runs": runs,
                "kernels": kernels,
                "arena_bytes": arena_bytes,
                "threads": threads,
                "backend_shares": backend_shares(&mut session, &inputs, &mut outputs, report.as_ref())?,
            });
            if let Some(report) = report {
                json["profile"] = report.to_json();
            }
            writeln!(out, "{json}")?;
        } else {
            if let Some(report) = report {
                report.print(out)?;
            }
            writeln!(out, "compile  {compile_ms:.1} ms, kernels: {kernels}, arena: {arena_bytes} bytes")?;
            writeln!(out, "run      median {median_ms:.4} ms, min {min_ms:.4} ms, runs: {runs}, threads: {threads}")?;
            writeln!(out, "         p90 {p90_ms:.4} ms, p99 {p99_ms:.4} ms, max {max_ms:.4} ms")?;
        }
        Ok(())
    }

    /// The time of each run after the warm-up. There is at least one.
    fn time(&self, session: &mut Session, inputs: &[Array], outputs: &mut [Array]) -> Result<Vec<Duration>> {
        let inputs: Vec<_> = inputs.iter().map(Array::as_input).collect();
        let mut outputs: Vec<_> = outputs.iter_mut().map(Array::as_output).collect();
        for _ in 0..self.warmup {
            session.run(&inputs, &mut outputs)?;
        }
        let mut times = Vec::new();
        let first = Instant::now();
        let mut progress = Progress::new(first);
        for _ in 0..self.runs.unwrap_or(MAX_RUNS) {
            let start = Instant::now();
            session.run(&inputs, &mut outputs)?;
            let end = Instant::now();
            times.push(end - start);
            if self.runs.is_none() && end - first >= self.seconds {
                break;
            }
            progress.show(end, times.len(), || match self.runs {
                Some(runs) => times.len() as f64 / f64::from(runs),
                None => (end - first).div_duration_f64(self.seconds),
            });
        }
        Ok(times)
    }
}

/// For each back end, its kernels' share of the time.
fn backend_shares(
    session: &mut Session,
    inputs: &[Array],
    outputs: &mut [Array],
    report: Option<&Report>,
) -> Result<Value> {
    let kernels = &internal::program(session.model()).outline().kernels;
    let is_used = |name| kernels.iter().any(|kernel| kernel.generator.name() == name);
    let shares = match report {
        _ if !Generator::NAMES.into_iter().all(is_used) => Generator::NAMES.map(|name| f64::from(is_used(name))),
        Some(report) => Generator::NAMES.map(|name| report.share_of(name)),
        None => {
            let report = Report::measure(session, inputs, outputs, RUNS_FOR_SHARES)?;
            Generator::NAMES.map(|name| report.share_of(name))
        }
    };
    Ok(Generator::NAMES.into_iter().zip(shares).collect())
}

/// The least of the `sorted` times that at least `percent` of them do not exceed.
fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[(sorted.len() * percent).div_ceil(100).saturating_sub(1)]
}
