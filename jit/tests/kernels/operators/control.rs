//! COND_IF and WHILE_LOOP. A region runs on data that the generator has not seen, so its operators have no REQUIRE.

use tosajit_frontend::ElementType::{Bool, I32};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{AttrName, Attributes, Graph, Tensor, Type, ValueId};

use super::elementwise::{binary, broadcastable, constant_like, pick_for};
use crate::case::Case;

/// A region whose arguments are like `operands`, and which yields what `build` returns.
fn region(c: &Case, operands: &[ValueId], build: impl FnOnce(&Case, &[ValueId]) -> Vec<ValueId>) -> Graph {
    let inner = Case::new(c.int(0..=i64::MAX) as u64);
    let arguments: Vec<ValueId> =
        operands.iter().map(|&operand| inner.input(c.any(c.element(operand), &c.shape(operand)))).collect();
    build(&inner, &arguments).into_iter().for_each(|value| inner.output(value));
    inner.graph().clone()
}

fn types(c: &Case, values: &[ValueId]) -> Vec<Type> {
    values.iter().map(|&value| c.graph().ty(value).clone()).collect()
}

/// A value of the type of `x` and `other`: either of them, a constant, or something computed from them.
fn changed(c: &Case, [x, other]: [ValueId; 2], depth: usize) -> ValueId {
    let (element, shape) = (c.element(x), c.shape(x));
    let kinds =
        if element.is_float() { &[Add, Sub, Mul, Maximum][..] } else { &[BitwiseXor, BitwiseOr, LogicalXor, Minimum] };
    match (c.count(0..=9), pick_for(c, kinds, element)) {
        (0, _) => c.pick(&[x, other]),
        (1, _) if c.one_in(3) => c.constant(c.exact(element, &shape)),
        (2, _) if depth < 2 => branch_on(c, c.constant(c.any(Bool, &[])), [x, other], depth + 1)[0],
        (3, _) if depth < 2 => repeat_for(c, c.constant(c.ints(I32, &[], 0, 3)), [x, other], depth + 1)[0],
        (4..=6, Some(kind)) => binary(c, kind, changed(c, [x, other], depth), other),
        (7, Some(kind)) => binary(c, kind, x, c.constant(c.exact(element, &broadcastable(c, &shape)))),
        _ if shape.is_empty() => other,
        _ => c.like(Reverse, &[x], Attributes::new().with(AttrName::Axis, c.count(0..=shape.len() - 1) as i64)),
    }
}

fn both_changed(c: &Case, [x, other]: [ValueId; 2], depth: usize) -> [ValueId; 2] {
    [changed(c, [x, other], depth), if c.one_in(3) { other } else { changed(c, [other, x], depth) }]
}

fn branch_on(c: &Case, condition: ValueId, values: [ValueId; 2], depth: usize) -> Vec<ValueId> {
    let arm = |_| region(c, &values, |c, arguments| both_changed(c, [arguments[0], arguments[1]], depth).to_vec());
    c.push(CondIf, &[condition, values[0], values[1]], Attributes::new(), (0..2).map(arm).collect(), &types(c, &values))
}

fn repeat_for(c: &Case, count: ValueId, values: [ValueId; 2], depth: usize) -> Vec<ValueId> {
    let operands = [values[0], values[1], count];
    let test =
        region(c, &operands, |c, arguments| vec![binary(c, Greater, arguments[2], constant_like(c, arguments[2], 0))]);
    let body = region(c, &operands, |c, arguments| {
        let rest = binary(c, Sub, arguments[2], constant_like(c, arguments[2], 1));
        [&both_changed(c, [arguments[0], arguments[1]], depth)[..], &[rest]].concat()
    });
    c.push(WhileLoop, &operands, Attributes::new(), vec![test, body], &types(c, &operands))
}

/// Sends `x` and another tensor of its type through a branch or a loop, and gives both.
pub fn flow(c: &Case, x: ValueId) -> [ValueId; 2] {
    let values = [x, if c.one_in(5) { x } else { c.operand(c.exact(c.element(x), &c.shape(x))) }];
    let results = if c.one_in(2) {
        branch_on(c, c.source(c.any(Bool, c.pick(&[&[][..], &[1], &[1, 1]]))), values, 0)
    } else {
        // The mask keeps the loop short when the harness makes the input junk.
        let count = c.source(Tensor::from_ints(I32, &[], [c.int(0..=3)]));
        repeat_for(c, binary(c, BitwiseAnd, count, constant_like(c, count, 3)), values, 0)
    };
    [results[0], results[1]]
}
