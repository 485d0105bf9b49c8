//! Valid graphs that cannot be compiled, and indices that cannot be served, are errors that name their operator.
//! Other bad values have a result.

use tosajit_frontend::ElementType::{F32, I8, I16, I32, I48, I64};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{AttrName, Attributes, Tensor, ValueId};

use crate::case::Case;
use crate::harness::{canonical, configurations, execute};

fn assert_refused(kind: OpKind, reason: &str, build: impl Fn(&Case) -> ValueId) {
    let c = Case::new(0);
    c.output(build(&c));
    let graph = canonical(&c.graph(), true);
    for configuration in configurations() {
        let Err(message) = configuration.build(&graph) else { panic!("{kind:?} was compiled with {configuration}") };
        let named = message.starts_with(&format!("tosa.{} at operator ", kind.name()));
        assert!(named && message.contains("cannot be compiled") && message.contains(reason), "{message}");
    }
}

#[test]
fn a_window_whose_wide_sums_could_be_inexact_is_refused() {
    assert_refused(DepthwiseConv2d, "33,025", |c| {
        let input = |element, shape: &[usize]| c.input(c.ints(element, shape, 0, 1));
        let operands = [
            input(I16, &[1, 300, 300, 1]),
            input(I8, &[300, 300, 1, 1]),
            input(I48, &[1]),
            c.scalar(I16, 0),
            c.scalar(I8, 0),
        ];
        let window = Attributes::new()
            .with(AttrName::Pad, [0; 4])
            .with(AttrName::Stride, [1; 2])
            .with(AttrName::Dilation, [1; 2]);
        c.op(DepthwiseConv2d, &operands, window, I48, &[1; 4])
    });
}

/// The kernels run in spite of the check, between guard pages.
#[test]
fn a_bad_index_fails_its_check_and_leaves_no_buffer() {
    for (kind, element, width) in [(Gather, I32, 1), (Gather, I64, 67), (RowGather, I32, 5), (Scatter, I64, 5)] {
        let c = Case::new(0);
        let (values, indices) = (c.input(c.any(I8, &[1, 20, width])), c.input(c.ints(element, &[1, 9], 0, 0)));
        let (extra, rows, first_bad) = match kind {
            Gather => (None, 9, 20),
            RowGather => (Some(c.scalar(I32, 2)), 18, 19),
            _ => (Some(c.input(c.any(I8, &[1, 9, width]))), 20, 20),
        };
        let operands: Vec<ValueId> = [values, indices].into_iter().chain(extra).collect();
        c.output(c.op(kind, &operands, Attributes::new(), I8, &[1, rows, width]));
        let (graph, mut inputs, (min, max)) = (canonical(&c.graph(), true), c.inputs(), element.int_range());
        for configuration in configurations() {
            let (plan, code) = configuration.build(&graph).unwrap();
            for (bad, at_start) in [-1, first_bad, min, max].into_iter().flat_map(|bad| [(bad, false), (bad, true)]) {
                inputs[1] = Tensor::from_ints(element, &[1, 9], (0..9).map(|at| if at % 4 == 0 { bad } else { at }));
                let message = execute(&plan, &code, &inputs, at_start, None).expect_err("a bad index");
                assert!(
                    message.starts_with(&format!("an index of tosa.{}", kind.name())),
                    "{configuration}: {message}"
                );
            }
        }
    }
}

/// The specification leaves these unpredictable, and `docs/numerics.md` says what they give.
#[test]
fn operands_outside_the_specification_give_the_documented_results() {
    let (ints, floats) = (
        |values: &[i64]| Tensor::from_ints(I32, &[values.len()], values.to_vec()),
        |values: &[f64]| Tensor::from_floats(F32, &[values.len()], values.to_vec()),
    );
    let (least, infinity) = (i64::from(i32::MIN), f64::INFINITY);
    let rows = [
        (Intdiv, ints(&[7, least]), ints(&[0, -1]), ints(&[0, least])),
        (Add, ints(&[i32::MAX.into()]), ints(&[1]), ints(&[least])),
        (LogicalLeftShift, ints(&[1, 1]), ints(&[33, -1]), ints(&[2, least])),
        (
            Pow,
            floats(&[-1.0, -1.0, -infinity, -infinity]),
            floats(&[3.0, 4.0, 0.5, -0.5]),
            floats(&[-1.0, 1.0, infinity, 0.0]),
        ),
    ];
    for (kind, a, b, expected) in rows {
        let c = Case::new(0);
        c.output(c.like(kind, &[c.input(a), c.input(b)], Attributes::new()));
        for configuration in configurations() {
            let (plan, code) = configuration.build(&canonical(&c.graph(), true)).unwrap();
            assert_eq!(
                execute(&plan, &code, &c.inputs(), false, None).unwrap(),
                [expected.stored_bytes()],
                "{kind:?}, {configuration}"
            );
        }
    }
}

/// The entries are from all of i16, so that many slopes are past it.
#[test]
fn a_steep_table_interpolates_exactly() {
    let c = Case::new(0);
    let (table, all) = (c.any(I16, &[513]), -32768..32768);
    assert!((0..512).any(|at| (table.int(at + 1) - table.int(at)).abs() > 32768));
    let operands = [c.input(Tensor::from_ints(I16, &[65536], all.clone())), c.constant(table.clone())];
    c.output(c.op(Table, &operands, Attributes::new(), I32, &[65536]));
    let interpolate = |x: i64| {
        let [start, end] = [256, 257].map(|offset| table.int(((x >> 7) + offset) as usize));
        start * 128 + (end - start) * (x & 127)
    };
    let expected = Tensor::from_ints(I32, &[65536], all.map(interpolate));
    for (configuration, fold) in configurations().iter().flat_map(|each| [(each, true), (each, false)]) {
        let (plan, code) = configuration.build(&canonical(&c.graph(), fold)).unwrap();
        let outputs = execute(&plan, &code, &c.inputs(), false, None).unwrap();
        assert!(outputs == [expected.stored_bytes()], "{configuration}, folding: {fold}");
    }
}
