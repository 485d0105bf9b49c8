//! The Fourier transform, and the parts of complex numbers.

use tosajit_frontend::ElementType::F32;
use tosajit_frontend::{Attributes, OpKind, Type};

use crate::error::Result;
use crate::legalize::{Node, Slot};
use crate::tosa::{Val, count};

pub fn rfft_2d<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let (mut x, lengths) = (node.val(0)?, node.sizes(1)?);
    let [height, width] = lengths[..] else { return Err(invalid!("it needs two lengths")) };
    let first = x.axis(-2)?;
    for (axis, length) in [(first, height), (first + 1, width)] {
        x = x.frame(axis, [0, length as i64 - x.shape()[axis] as i64], 0)?;
    }
    let batch = &x.shape()[..first];
    let signals = x.reshape(&[count(batch), height, width])?;
    let parts =
        node.b.ops(OpKind::Rfft2d, &[signals], Attributes::new(), &[Type::unranked(F32), Type::unranked(F32)])?;
    let shape = [batch, &[height, width / 2 + 1]].concat();
    Ok(vec![Slot::Complex([parts[0].reshape(&shape)?, parts[1].reshape(&shape)?])])
}

pub fn parts<'a>(node: &Node<'a>) -> Result<[Val<'a>; 2]> {
    let Slot::Complex(parts) = node.slot(0)? else { return Err(invalid!("its operand must be complex")) };
    Ok(parts)
}

/// Scaled by the larger part, so that no square overflows.
pub fn complex_abs<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let [a, b] = parts(node)?;
    let (near, far) = (a.abs()?.min(b.abs()?)?, a.abs()?.max(b.abs()?)?);
    let slope = near.div(far)?.unless(near.eq(far)?, 1)?.min(1)?;
    far.mul(slope.mul(slope)?.add(1)?.sqrt()?)
}
