//! Variables that are updated in part, while their old values may still be wanted.

use tosajit_frontend::ElementType::{F16, F32, I8};
use tosajit_frontend::OpKind::{Concat, Maximum, Slice};
use tosajit_frontend::{AttrName, Attributes, ValueId};

use crate::case::Case;
use crate::harness::{Mechanism, check_reaching};
use crate::operators::elementwise::{binary, constant_like};
use crate::operators::movement::scatter;

fn layer_of(c: &Case, stack: ValueId, layer: usize) -> ValueId {
    let shape = [1, c.shape(stack)[1], c.shape(stack)[2]];
    let operands = [stack, c.shape_operand(&[layer, 0, 0]), c.shape_operand(&shape)];
    c.op(Slice, &operands, Attributes::new(), c.element(stack), &shape)
}

#[test]
fn stacked_caches() {
    check_reaching("stacked_caches", 12, Mechanism::NotInPlan("variable_"), |c| {
        let (element, shape) = (c.in_turn(&[F32, I8, F16]), [c.size(4), c.size(17), c.size(33)]);
        let initial = c.exact(element, &shape);
        let variable = c.variable(initial.ty(), Some(initial.clone()));
        let mut stack = c.read(&variable, initial);
        let observe = |x: ValueId| c.output(binary(c, Maximum, x, constant_like(c, x, -2)));
        for _ in 0..c.pick(&[1, 1, 2]) {
            let (old, order) = (stack, if c.one_in(6) { c.shuffled(0..shape[0]) } else { (0..shape[0]).collect() });
            let updated = |layer: usize| {
                let before = layer_of(c, old, layer);
                let after = if c.one_in(8) { before } else { scatter(c, before) };
                c.pick(&[&[][..], &[after], &[after], &[after], &[after], &[after, before]])
                    .iter()
                    .copied()
                    .for_each(observe);
                after
            };
            let layers: Vec<ValueId> = order.into_iter().map(updated).collect();
            stack = c.op(Concat, &layers, Attributes::new().with(AttrName::Axis, 0), element, &shape);
            c.write(&variable, stack);
            if c.one_in(8) {
                observe(old);
            }
            stack = c.read(&variable, c.data(stack));
        }
        observe(stack);
    });
}
