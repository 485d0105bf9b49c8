//! A product with 4096 x 4096 constant weights, as a language model has, in f32 and in each block-scaled type.

use criterion::{BenchmarkId, Criterion, Throughput};
use tosajit::{ElementType, Error, Graph, GraphBuilder, Input, Options, Output};

use crate::graphs::noise;
use crate::{BACKENDS, buffer};

const SIZE: usize = 4096;

/// Each type, and the bits of a random byte that make a finite value of it.
const TYPES: [(&str, ElementType, u8); 5] = [
    ("f32", ElementType::F32, 0),
    ("mxfp4", ElementType::F4E2M1, 0x0f),
    ("mxfp6", ElementType::F6E2M3, 0x3f),
    ("mxfp8", ElementType::F8E4M3, 0xfe),
    ("mxint8", ElementType::MxInt8, 0xff),
];

fn fractions(seed: usize) -> impl Iterator<Item = u32> {
    noise(seed).map(|bits| (bits.cast_signed() as f32 / i32::MAX as f32).to_bits())
}

fn product(rows: usize, element: ElementType, mask: u8) -> Result<Graph, Error> {
    let (mut builder, shape) = (GraphBuilder::new(), [1, SIZE, SIZE]);
    let x = builder.input("x", ElementType::F32, &[1, rows, SIZE])?;
    let weights = if element == ElementType::F32 {
        builder.constant(element, &shape, Input::from_bytes(&buffer(4 * SIZE * SIZE, fractions(1))))?
    } else {
        let values = buffer(SIZE * SIZE, noise(1).map(|bits| bits & u32::from_le_bytes([mask; 4])));
        let scales = buffer(SIZE * SIZE / 32, noise(2).map(|bits| bits & 0x0303_0303 | 0x7878_7878));
        let values = builder.constant(element, &shape, Input::from_bytes(&values))?;
        let scales = builder.constant(ElementType::F8E8M0, &[1, SIZE, SIZE / 32], Input::from_bytes(&scales))?;
        let decode = builder.operator("cast_from_block_scaled", &[values, scales]);
        decode.attribute("block_size", "BLOCK_SIZE_32").result(ElementType::F32)?
    };
    let zero = builder.constant(ElementType::F32, &[1], Input::new(&[0f32]))?;
    let y = builder.operator("matmul_t", &[x, weights, zero, zero]).result(ElementType::F32)?;
    builder.output("y", y)?;
    builder.finish()
}

/// Also prints the memory that each model and its session take.
pub fn blocks(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("blocks");
    group.sample_size(20);
    for (rows, (name, backend)) in [(1, BACKENDS[0]), (1, BACKENDS[1]), (64, BACKENDS[0])] {
        group.throughput(Throughput::Elements((rows * SIZE * SIZE) as u64));
        let (input, mut output) = (buffer(4 * rows * SIZE, fractions(3)), buffer(4 * rows * SIZE, noise(0)));
        for (case, element, mask) in TYPES {
            let mut session = None;
            group.bench_function(BenchmarkId::new(name, format!("{rows}x{SIZE}x{SIZE}_{case}")), |bencher| {
                let session = session.get_or_insert_with(|| {
                    let model =
                        product(rows, element, mask).unwrap().compile(&Options::new().backend(backend)).unwrap();
                    println!(
                        "\n{case}: {} bytes of constants, {} of arena",
                        model.constant_bytes(),
                        model.arena_bytes()
                    );
                    model.session().unwrap()
                });
                bencher.iter(|| {
                    session.run(&[Input::from_bytes(&input)], &mut [Output::from_bytes(&mut output)]).unwrap()
                });
            });
        }
    }
}
