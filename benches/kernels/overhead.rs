//! The cost of a run itself. `../overhead` has the same measurement from C and Python.

use std::hint::black_box;

use criterion::Criterion;
use tosajit::{Graph, Input, Options, Output};

pub fn overhead(criterion: &mut Criterion) {
    let graph = Graph::from_bytes(include_str!("../overhead/add.mlir")).unwrap();
    let mut session = graph.compile(&Options::new()).unwrap().session().unwrap();
    let (a, b) = ([1f32, 2., 3., 4.], [10f32; 4]);
    criterion.bench_function("overhead", |bencher| {
        let mut sum = [0f32; 4];
        bencher
            .iter(|| session.run(black_box(&[Input::new(&a), Input::new(&b)]), &mut [Output::new(&mut sum)]).unwrap());
        assert_eq!(sum, [11., 12., 13., 14.]);
    });
}
