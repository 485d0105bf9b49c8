//! Kernel throughput and compile time, on one thread and for both back ends: `cargo bench [-- FILTER]`.
//!
//! For convolutions and products, which end in a rescale as they do in networks, an "element" is a multiply-accumulate.

mod blocks;
mod graphs;
mod overhead;
mod read;

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use memmap2::MmapMut;
use tosajit::{Backend, Graph, Input, Options, Output, Session};

use crate::graphs::{Function, MULTIPLIER, OUTPUT_ZERO_POINT, SHIFT, Value, noise};

type Group<'a> = BenchmarkGroup<'a, WallTime>;

const BACKENDS: [(&str, Backend); 2] = [("auto", Backend::Auto), ("cranelift", Backend::Cranelift)];

/// The size of a gather's largest table and of its result. Together they fit any second-level cache.
const GATHER_BYTES: usize = 64 << 10;

/// Page-aligned bytes, so that no figure depends on where the allocator put a buffer.
fn buffer(bytes: usize, words: impl Iterator<Item = u32>) -> MmapMut {
    let mut buffer = MmapMut::map_anon(bytes).unwrap();
    buffer.iter_mut().zip(words.flat_map(u32::to_le_bytes)).for_each(|(slot, byte)| *slot = byte);
    buffer
}

fn ready(text: &str, backend: Backend) -> Session {
    Graph::from_bytes(text).unwrap().compile(&Options::new().backend(backend)).unwrap().session().unwrap()
}

/// Times a graph on each back end, which must give `expected` if there is one.
fn time_graph(group: &mut Group, case: &str, text: &str, inputs: &[&[u8]], expected: Option<&[u8]>) {
    let inputs: Vec<Input> = inputs.iter().map(|bytes| Input::from_bytes(bytes)).collect();
    for (name, backend) in BACKENDS {
        let mut session = None;
        group.bench_function(BenchmarkId::new(name, case), |bencher| {
            let session = session.get_or_insert_with(|| ready(text, backend));
            let mut output = buffer(session.model().outputs()[0].byte_len(), noise(0));
            bencher.iter(|| session.run(&inputs, &mut [Output::from_bytes(&mut output)]).unwrap());
            assert!(expected.is_none_or(|expected| *expected == *output), "{name} is wrong for {case}");
        });
    }
}

/// Times plain Rust, which writes `bytes` bytes, and returns those.
fn time_rust(group: &mut Group, id: BenchmarkId, bytes: usize, compute: impl Fn(&mut [u8])) -> MmapMut {
    let mut output = buffer(bytes, noise(0));
    compute(&mut output);
    group.bench_function(id, |bencher| bencher.iter(|| compute(black_box(&mut output))));
    output
}

/// Times one int8 layer and its rescale.
fn time_layer(group: &mut Group, case: &str, shape: &[usize], layer: impl Fn(&mut Function, &Value) -> Value) {
    let mut function = Function::default();
    let input = function.input(shape, "i8");
    let sums = layer(&mut function, &input);
    let result = function.rescale(&sums);
    group.throughput(Throughput::Elements(function.macs as u64));
    time_graph(group, case, &function.finish(&result), &[&buffer(shape.iter().product(), noise(1))], None);
}

fn conv(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("conv");
    let cases =
        [(224, 3, 3, 2, 32), (56, 64, 3, 1, 64), (14, 256, 3, 1, 256), (56, 24, 1, 1, 144), (7, 960, 1, 1, 160)];
    for (side, inputs, size, stride, outputs) in cases {
        let case = format!("{side}x{side}x{inputs}_to_{outputs}_{size}x{size}_stride{stride}");
        time_layer(&mut group, &case, &[1, side, side, inputs], |f, input| f.conv(input, size, stride, outputs));
    }
}

fn depthwise(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("depthwise");
    for (side, channels, size, stride) in [(112, 32, 3, 1), (56, 144, 3, 2), (14, 384, 3, 1), (28, 120, 5, 1)] {
        let case = format!("{side}x{side}x{channels}_{size}x{size}_stride{stride}");
        time_layer(&mut group, &case, &[1, side, side, channels], |f, input| f.depthwise(input, size, stride));
    }
}

fn matmul(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("matmul");
    for (rows, depth, columns) in [(1, 1024, 1000), (64, 64, 64), (128, 384, 1536)] {
        let case = format!("{rows}x{depth}x{columns}");
        time_layer(&mut group, &case, &[1, rows, depth], |f, input| f.matmul(input, columns));
    }
}

/// A gather of random rows from a table of `table_bytes`: the graph, the table and the indices.
fn gather_case(
    table_bytes: usize,
    row_elements: usize,
    element: &str,
    element_bytes: usize,
) -> (String, MmapMut, MmapMut) {
    let [rows, count] = [table_bytes, GATHER_BYTES].map(|bytes| bytes / (row_elements * element_bytes));
    let mut function = Function::default();
    let (table, indices) = (function.input(&[1, rows, row_elements], element), function.input(&[1, count], "i32"));
    let result = function.gather(&table, &indices, element);
    let indices = buffer(4 * count, noise(2).map(|bits| bits % rows as u32));
    (function.finish(&result), buffer(table_bytes, noise(1)), indices)
}

fn gather_rows(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("gather_rows");
    group.throughput(Throughput::Bytes(GATHER_BYTES as u64));
    let source = buffer(GATHER_BYTES, noise(1));
    time_rust(&mut group, BenchmarkId::new("memcpy", "all"), GATHER_BYTES, |output| output.copy_from_slice(&source));
    for row_bytes in [64, 256, 1024] {
        let (text, table, indices) = gather_case(GATHER_BYTES, row_bytes, "i8", 1);
        let row = |&index| &table[u32::from_le_bytes(index) as usize * row_bytes..][..row_bytes];
        let expected: Vec<u8> = indices.as_chunks().0.iter().flat_map(row).copied().collect();
        time_graph(&mut group, &format!("{row_bytes}_bytes"), &text, &[&table, &indices], Some(&expected));
    }
}

fn gather_elements(criterion: &mut Criterion) {
    fn case<const BYTES: usize>(group: &mut Group, element: &str, entries: usize) {
        let ((text, table, indices), name) =
            (gather_case(entries * BYTES, 1, element, BYTES), format!("{entries}_{element}"));
        group.throughput(Throughput::Elements((GATHER_BYTES / BYTES) as u64));
        let expected = time_rust(group, BenchmarkId::new("rust_loop", &name), GATHER_BYTES, |output| {
            let table = table.as_chunks::<BYTES>().0;
            for (slot, &index) in output.as_chunks_mut().0.iter_mut().zip(indices.as_chunks().0) {
                *slot = table[u32::from_le_bytes(index) as usize];
            }
        });
        time_graph(group, &name, &text, &[&table, &indices], Some(&expected));
    }
    let mut group = criterion.benchmark_group("gather_elements");
    [64, 256, GATHER_BYTES].into_iter().for_each(|entries| case::<1>(&mut group, "i8", entries));
    case::<4>(&mut group, "i32", GATHER_BYTES / 4);
}

fn rescale(criterion: &mut Criterion) {
    const ROWS: usize = 256;
    const CHANNELS: usize = 64;
    let mut function = Function::default();
    let input = function.input(&[ROWS, CHANNELS], "i32");
    let result = function.rescale(&input);
    let sums = buffer(4 * ROWS * CHANNELS, noise(1).map(|bits| (bits.cast_signed() >> 14).cast_unsigned()));
    let scales: Vec<(i32, u32)> = (MULTIPLIER..).take(CHANNELS).map(|multiplier| (multiplier, SHIFT)).collect();

    let mut group = criterion.benchmark_group("rescale");
    group.throughput(Throughput::Elements((ROWS * CHANNELS) as u64));
    let expected = time_rust(&mut group, BenchmarkId::new("rust_loop", "i32_to_i8"), ROWS * CHANNELS, |output| {
        for (output, sums) in output.chunks_mut(CHANNELS).zip(sums.as_chunks().0.chunks(CHANNELS)) {
            for ((slot, &sum), &(multiplier, shift)) in output.iter_mut().zip(sums).zip(&scales) {
                let sum = i64::from(i32::from_le_bytes(sum));
                let round = (1 << (shift - 1)) + if sum < 0 { -(1 << 30) } else { 1 << 30 };
                let scaled = ((sum * i64::from(multiplier) + round) >> shift) as i32;
                *slot = (scaled + OUTPUT_ZERO_POINT).clamp(-128, 127) as u8;
            }
        }
    });
    time_graph(&mut group, "i32_to_i8", &function.finish(&result), &[&sums], Some(&expected));
}

/// Ten blocks of expand, depthwise and project, as mobile networks have.
fn mobile_network() -> String {
    let mut f = Function::default();
    let mut value = f.input(&[1, 112, 112, 16], "i8");
    for block in 0..10 {
        let channels = 16 + 8 * block;
        let sums = f.conv(&value, 1, 1, 6 * channels);
        let expanded = f.rescale(&sums);
        let sums = f.depthwise(&expanded, 3, if block % 3 == 0 { 2 } else { 1 });
        let filtered = f.rescale(&sums);
        let sums = f.conv(&filtered, 1, 1, channels + 8);
        value = f.rescale(&sums);
    }
    f.finish(&value)
}

/// Products that nearly all differ in shape, so that they do not share kernels.
fn matmul_chain(blocks: usize) -> String {
    let mut f = Function::default();
    let mut value = f.input(&[1, 4, 16], "i8");
    for bits in noise(3).take(blocks) {
        let sums = f.matmul(&value, 16 + bits as usize % 96);
        value = f.rescale(&sums);
    }
    f.finish(&value)
}

/// From text to a session. An "element" is a layer.
fn compile(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("compile");
    group.sample_size(10).sampling_mode(criterion::SamplingMode::Flat);
    let cases =
        [("mobile", 30, mobile_network()), ("chain", 150, matmul_chain(150)), ("chain", 1500, matmul_chain(1500))];
    for (case, layers, text) in cases {
        group.throughput(Throughput::Elements(layers));
        for (name, backend) in BACKENDS {
            let id = BenchmarkId::new(name, format!("{case}_{layers}"));
            group.bench_function(id, |bencher| bencher.iter(|| ready(&text, backend)));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = conv, depthwise, matmul, blocks::blocks, gather_rows, gather_elements, rescale, compile, read::read, overhead::overhead
}
criterion_main!(benches);
