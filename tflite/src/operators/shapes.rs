//! Operators that read shapes, or make tensors from them.

use std::iter::zip;

use crate::error::Result;
use crate::legalize::{Node, Slot, size};
use crate::tosa::Val;

fn shape_of(node: &Node) -> Result<Vec<usize>> {
    match node.slot(0)? {
        Slot::Complex([real, _]) => Ok(real.shape()),
        slot => Ok(slot.real()?.shape()),
    }
}

pub fn shape<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    node.b.ints(node.out()?.element()?, shape_of(node)?.into_iter().map(|size| size as i64))
}

pub fn rank<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    node.b.splat(node.out()?.element()?, &[], shape_of(node)?.len() as i64)
}

pub fn zeros_like<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    node.b.splat(node.out()?.element()?, &shape_of(node)?, node.out()?.zero()?)
}

pub fn fill<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    node.val(1)?.reshape(&[])?.broadcast_to(&node.sizes(0)?)
}

pub fn broadcast_args<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (a, b) = (node.ints(0)?, node.ints(1)?);
    let ranked = |sizes: &[i64]| [&vec![1; a.len().max(b.len()) - sizes.len()], sizes].concat();
    let pairs = zip(ranked(&a), ranked(&b));
    ensure!(pairs.clone().all(|(a, b)| a == b || a == 1 || b == 1), "the shapes {a:?} and {b:?} do not broadcast");
    node.b.ints(node.out()?.element()?, pairs.map(|(a, b)| if a == 1 { b } else { a }))
}

pub fn range<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let ([first, end, step], element) = ([node.known(0)?, node.known(1)?, node.known(2)?], node.out()?.element()?);
    ensure!([&first, &end, &step].iter().all(|x| x.len() == 1 && x.element() == element), "it takes three numbers");
    if element.is_float() {
        let [first, end, step] = [first, end, step].map(|x| x.float(0) as f32);
        let count = size(((end - first) / step).ceil() as i64, "its length")?;
        // Each is the last plus the step, as rounded.
        let mut next = first;
        return node.b.floats(
            element,
            (0..count).map(|_| {
                let this = next;
                next += step;
                this.into()
            }),
        );
    }
    let [first, end, step] = [first, end, step].map(|x| i128::from(x.int(0)));
    ensure!(step != 0 && (end - first).signum() != -step.signum(), "steps of {step} do not lead from {first} to {end}");
    let count = (end - first).unsigned_abs().div_ceil(step.unsigned_abs()).try_into().unwrap_or(i64::MAX);
    node.b.ints(element, (0..size(count, "its length")?).map(|index| (first + index as i128 * step) as i64))
}
