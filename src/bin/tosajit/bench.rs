//! `tosajit bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::{Value, json};
use tosajit::internal;
use tosajit::measure::{MAX_RUNS, Report, Schedule, Subject, Timing, milliseconds};
use tosajit_image::Generator;

use crate::array::Array;
use crate::loading::Loading;
use crate::progress::Progress;
use crate::shapes::Shapes;
use crate::tensors::Files;
use crate::{output, profile};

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

        let inputs: Vec<_> = inputs.iter().map(Array::as_input).collect();
        let mut outputs: Vec<_> = outputs.iter_mut().map(Array::as_output).collect();
        let mut subject = Subject { session: &mut session, inputs: &inputs, outputs: &mut outputs, should_stop: None };

        let schedule = Schedule { warmup: self.warmup, runs: self.runs, duration: self.seconds };
        let mut progress = Progress::new(Instant::now());
        let Timing { min_ms, median_ms, p90_ms, p99_ms, max_ms, runs, threads } =
            subject.time(&schedule, move |now, runs, share| progress.show(now, runs, share))?;

        let mut report = None;
        if self.profile || self.trace.is_some() {
            let measured = subject.profile(runs.min(MAX_PROFILED_RUNS))?;
            if let Some(path) = &self.trace {
                profile::write_trace(&measured, path)?;
            }
            report = self.profile.then_some(measured);
        }

        let (kernels, arena_bytes) = (internal::program(model).outline().kernels.len(), model.arena_bytes());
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
                "backend_shares": backend_shares(&mut subject, report.as_ref())?,
            });
            if let Some(report) = report {
                json["profile"] = profile::to_json(&report);
            }
            writeln!(out, "{json}")?;
        } else {
            if let Some(report) = report {
                writeln!(out, "{report}\n")?;
            }
            writeln!(out, "compile  {compile_ms:.1} ms, kernels: {kernels}, arena: {arena_bytes} bytes")?;
            writeln!(out, "run      median {median_ms:.4} ms, min {min_ms:.4} ms, runs: {runs}, threads: {threads}")?;
            writeln!(out, "         p90 {p90_ms:.4} ms, p99 {p99_ms:.4} ms, max {max_ms:.4} ms")?;
        }
        Ok(())
    }
}

/// For each back end, its kernels' share of the time.
fn backend_shares(subject: &mut Subject, report: Option<&Report>) -> Result<Value> {
    let kernels = &internal::program(subject.session.model()).outline().kernels;
    let is_used = |name| kernels.iter().any(|kernel| kernel.generator.name() == name);
    let measured = |report: &Report| {
        let rows = |name| report.rows.iter().filter(move |row| row.step.generator == name);
        Generator::NAMES.map(|name| rows(name).fold(0.0, |sum, row| sum + row.share))
    };
    let shares = match report {
        _ if !Generator::NAMES.into_iter().all(is_used) => Generator::NAMES.map(|name| f64::from(is_used(name))),
        Some(report) => measured(report),
        None => measured(&subject.profile(RUNS_FOR_SHARES)?),
    };
    Ok(Generator::NAMES.into_iter().zip(shares).collect())
}
