//! What `bench` says of single steps: JSON, a Chrome trace, and names for `perf`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tosajit::measure::{Report, Row, microseconds, milliseconds};
use tosajit::{Model, ProfileCall, ProfileStep, internal};
use tosajit_frontend::Escaped;
use tosajit_lower::plan::Summary;

use crate::output;

pub fn to_json(report: &Report) -> Value {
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
    report.rows.iter().enumerate().map(entry).collect()
}

pub fn write_trace(report: &Report, path: &Path) -> Result<()> {
    let event = |span: &ProfileCall| {
        let ProfileStep { kernel, generator, operators, shapes, .. } = &report.rows[span.step].step;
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
    let trace = json!({ "displayTimeUnit": "ns", "traceEvents": report.calls.iter().map(event).collect::<Value>() });
    output::replace(path, |out| Ok(serde_json::to_writer(out, &trace)?))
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
