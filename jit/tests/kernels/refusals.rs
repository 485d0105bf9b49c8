//! Valid graphs that cannot be compiled, and indices that cannot be served, are errors that name their operator.

use tosajit_frontend::ElementType::{Bool, F32, I8, I32, I64};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{AttrName, Attributes, Tensor, ValueId};

use crate::case::Case;
use crate::harness::{canonical, configurations, execute};
use crate::operators::elementwise::{binary, reduce};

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
fn arithmetic_on_i64_is_refused() {
    const REASON: &str = "wider than 32 bits";
    let input = |c: &Case, element| c.input(c.ints(element, &[3, 5], 0, 1));
    let shifts = [ArithmeticRightShift, LogicalLeftShift, LogicalRightShift];
    let others = [Add, Sub, Maximum, Minimum, BitwiseAnd, BitwiseOr, BitwiseXor, Equal, Greater, GreaterEqual];
    for kind in shifts.into_iter().chain(others) {
        assert_refused(kind, REASON, |c| binary(c, kind, input(c, I64), input(c, I64)));
    }
    for kind in [Abs, BitwiseNot, Clz] {
        assert_refused(kind, REASON, |c| c.like(kind, &[input(c, I64)], Attributes::new()));
    }
    for kind in [ReduceSum, ReduceMax, ReduceMin, Argmax] {
        let result = |c: &Case| match kind {
            Argmax => c.op(kind, &[input(c, I64)], Attributes::new().with(AttrName::Axis, 1), I64, &[3]),
            _ => reduce(c, kind, input(c, I64), 1),
        };
        assert_refused(kind, REASON, result);
    }
    for (from, to, unsigned) in [(I64, F32, false), (F32, I64, false), (I64, Bool, false), (I32, I64, true)] {
        let attributes = Attributes::new().with(AttrName::InputUnsigned, unsigned);
        assert_refused(Cast, REASON, |c| c.op(Cast, &[input(c, from)], attributes.clone(), to, &[3, 5]));
    }
    assert_refused(Mul, REASON, |c| c.like(Mul, &[input(c, I64), input(c, I64), c.scalar(I8, 0)], Attributes::new()));
    assert_refused(Negate, REASON, |c| {
        c.like(Negate, &[input(c, I64), c.scalar(I64, 0), c.scalar(I64, 0)], Attributes::new())
    });
    assert_refused(Select, REASON, |c| {
        c.op(Select, &[input(c, Bool), input(c, I64), input(c, I64)], Attributes::new(), I64, &[3, 5])
    });
}

#[test]
fn zero_points_that_arrive_at_run_time_are_refused() {
    for (kind, late) in [Conv2d, DepthwiseConv2d, Matmul, AvgPool2d].into_iter().flat_map(|kind| [(kind, 0), (kind, 1)])
    {
        assert_refused(kind, "zero points must be constant", |c| {
            let input = |element, shape: &[usize]| c.input(c.any(element, shape));
            let [first, second] = [0, 1].map(|which| if which == late { input(I8, &[1]) } else { c.scalar(I8, 1) });
            let window = Attributes::new().with(AttrName::Pad, [0; 4]).with(AttrName::Stride, [1; 2]);
            match kind {
                Matmul => {
                    let operands = [input(I8, &[1; 3]), input(I8, &[1; 3]), first, second];
                    c.op(kind, &operands, Attributes::new(), I32, &[1; 3])
                }
                AvgPool2d => c.like(kind, &[input(I8, &[1; 4]), first, second], window.with(AttrName::Kernel, [1; 2])),
                _ => {
                    let operands = [input(I8, &[1; 4]), input(I8, &[1; 4]), input(I32, &[1]), first, second];
                    c.op(kind, &operands, window.with(AttrName::Dilation, [1; 2]), I32, &[1; 4])
                }
            }
        });
    }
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
