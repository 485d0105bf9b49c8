//! Pools.

use tosajit_frontend::ElementType::{F32, I32};
use tosajit_frontend::{AttrName, Attributes, OpKind};

use super::activation::fused;
use super::window::{Window, fit};
use crate::error::Result;
use crate::file::schema;
use crate::legalize::Node;
use crate::tosa::Val;

fn pool<'a>(node: &Node<'a>, combine: impl Fn(Val<'a>, Attributes) -> Result<Val<'a>>) -> Result<Val<'a>> {
    let options: schema::Pool2DOptions = node.options()?;
    let windows = [
        Window::new(options.padding()?, options.filter_height()?, options.stride_h()?, 1)?,
        Window::new(options.padding()?, options.filter_width()?, options.stride_w()?, 1)?,
    ];
    let (input, attributes) = fit(node.val(0)?, &windows)?;
    let pooled = combine(input, attributes.with(AttrName::Kernel, windows.map(|window| window.taps).to_vec()))?;
    fused(pooled, options.fused_activation_function()?, node.out()?)
}

/// Ties go away from `zero`.
pub fn mean_of_windows(x: Val, attributes: Attributes, zero: i64) -> Result<Val> {
    let (zero, accumulator) = (x.b.single(x.element(), zero), if x.is_float() { F32 } else { I32 });
    x.b.op(OpKind::AvgPool2d, &[x, zero, zero], attributes.with(AttrName::AccType, accumulator), x.element())
}

pub fn average<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    pool(node, |x, attributes| mean_of_windows(x, attributes, node.out()?.bias()))
}

pub fn max<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    pool(node, |x, attributes| x.b.op(OpKind::MaxPool2d, &[x], attributes, x.element()))
}

pub fn l2<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    pool(node, |x, attributes| mean_of_windows(x.mul(x)?, attributes, 0)?.sqrt())
}
