//! From MLIR text in memory to a verified graph. Each kind of text comes in two sizes, which shows whether the time is
//! linear; the smaller one has the help of the caches.

use std::fmt::Write;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use tosajit::Graph;

use crate::graphs::noise;

/// A chain of `count` additions of constants that have `elements` each, which `literal` spells.
fn additions(count: usize, elements: usize, literal: fn(&[u32]) -> String) -> String {
    let ty = format!("tensor<{elements}xi32>");
    let values = literal(&noise(1).take(elements).collect::<Vec<_>>());
    let mut text = format!("func.func @main(%0: {ty}) -> {ty} {{\n");
    for index in 0..count {
        writeln!(text, "  %c{index} = \"tosa.const\"() <{{values = dense<{values}> : {ty}}}> : () -> {ty}").unwrap();
        writeln!(text, "  %{} = tosa.add %{index}, %c{index} : ({ty}, {ty}) -> {ty}", index + 1).unwrap();
    }
    text + &format!("  return %{count} : {ty}\n}}\n")
}

fn hex(words: &[u32]) -> String {
    format!("\"0x{}\"", words.iter().map(|word| format!("{word:08X}")).collect::<String>())
}

fn decimal(words: &[u32]) -> String {
    format!("{words:?}")
}

pub fn read(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("read");
    group.sample_size(10).sampling_mode(criterion::SamplingMode::Flat);
    let hex = hex as fn(&[u32]) -> String;
    let cases = [
        ("hex", [4, 64], 1 << 17, hex),
        ("decimal", [8, 128], 1 << 13, decimal),
        ("operators", [3125, 50_000], 1, decimal),
    ];
    for (name, counts, elements, literal) in cases {
        for count in counts {
            let text = additions(count, elements, literal);
            group.throughput(Throughput::BytesDecimal(text.len() as u64));
            group.bench_function(BenchmarkId::new(name, count), |bencher| {
                bencher.iter_batched(|| text.clone(), |text| Graph::from_bytes(text).unwrap(), BatchSize::PerIteration);
            });
        }
    }
}
