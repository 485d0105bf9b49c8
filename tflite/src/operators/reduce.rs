//! Reductions along axes.

use tosajit_frontend::ElementType::{I32, I64};

use super::conversion::rescaled_for;
use crate::error::Result;
use crate::file::schema;
use crate::fixed::Multiplier;
use crate::legalize::Node;
use crate::tosa::{Combiner, Val, count};

/// The axes that operand 1 names, in a tensor that has the shape of operand 0.
struct Axes {
    shape: Vec<usize>,
    is_reduced: Vec<bool>,
    result: Vec<usize>,
}

impl Axes {
    fn of(node: &Node) -> Result<Self> {
        let (x, keeps) = (node.val(0)?, node.options::<schema::ReducerOptions>()?.keep_dims()?);
        let (shape, mut is_reduced) = (x.shape(), vec![false; x.rank()]);
        for axis in node.ints(1)?.into_iter().filter(|_| x.rank() > 0) {
            is_reduced[x.axis(axis)?] = true;
        }
        let size = |axis: usize| if is_reduced[axis] { keeps.then_some(1) } else { Some(shape[axis]) };
        Ok(Self { result: (0..x.rank()).filter_map(size).collect(), shape, is_reduced })
    }

    fn listed(&self, is_reduced: bool) -> Vec<usize> {
        (0..self.shape.len()).filter(|&axis| self.is_reduced[axis] == is_reduced).collect()
    }

    /// How many elements become one.
    fn terms(&self) -> usize {
        self.listed(true).into_iter().map(|axis| self.shape[axis]).product()
    }

    /// Neighbouring axes are reduced as one.
    fn reduce<'a>(&self, x: Val<'a>, combiner: Combiner) -> Result<Val<'a>> {
        if x.is_empty() {
            return combiner.neutral(x).broadcast_to(&self.result);
        }
        let axes = Vec::from_iter(0..self.shape.len());
        let runs = Vec::from_iter(axes.chunk_by(|&a, &b| self.is_reduced[a] == self.is_reduced[b]));
        let mut x = x.reshape(&Vec::from_iter(runs.iter().map(|run| count(&self.shape[run[0]..][..run.len()]))))?;
        for (axis, _) in runs.iter().enumerate().filter(|(_, run)| self.is_reduced[run[0]]) {
            x = x.reduce(combiner, axis)?;
        }
        x.reshape(&self.result)
    }
}

pub fn extreme<'a>(node: &Node<'a>, combiner: Combiner) -> Result<Val<'a>> {
    let mut x = node.arg(0)?;
    x.val = Axes::of(node)?.reduce(x.val, combiner)?;
    rescaled_for(x, node.out()?)
}

pub fn sum<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    match (node.arg(0)?, Axes::of(node)?) {
        (x, axes) if x.is_quantized()? => quantized_mean(node, &axes, 1),
        (x, axes) => node.out()?.flip(axes.reduce(x.bits()?, Combiner::Sum)?),
    }
}

pub fn mean<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, axes) = (node.arg(0)?, Axes::of(node)?);
    let terms = axes.terms() as i64;
    if x.is_quantized()? {
        return quantized_mean(node, &axes, terms.max(1));
    } else if x.is_float() {
        return axes.reduce(x.val, Combiner::Sum)?.mul(1.0 / terms as f64);
    }
    let wide = if x.element().bits() < 32 { x.centered()? } else { x.cast(I64)? };
    node.out()?.flip(axes.reduce(wide, Combiner::Sum)?.intdiv(terms.max(1))?.cast(x.element())?)
}

fn quantized_mean<'a>(node: &Node<'a>, axes: &Axes, divisor: i64) -> Result<Val<'a>> {
    let (x, to) = (node.arg(0)?, node.out()?.affine()?);
    let Multiplier { fraction, exponent } = Multiplier::between([x.scale()?], to.scale);
    let shift = i64::from(divisor.ilog2()).min(31 + exponent).min(32);
    let multiplier = Multiplier { fraction: (fraction << shift) / divisor, exponent: exponent - shift };
    let total = axes.reduce(x.cast(I32)?, Combiner::Sum)?.sub(I32.wrap(x.zero()? * axes.terms() as i64))?;
    total.requantize(0, multiplier, x.element(), to.zero_point)
}

pub fn product<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, axes) = (node.arg(0)?, Axes::of(node)?);
    if !x.is_quantized()? {
        return node.out()?.flip(axes.reduce(x.bits()?, Combiner::Product)?);
    }
    // Each step rounds, so their order counts.
    let (to, terms) = (node.out()?.affine()?, axes.terms().max(1));
    let (fraction, shift) =
        Multiplier::new(f64::from(x.scale()?) / f64::from(to.scale).powf(1.0 / terms as f64)).narrowed();
    let order = [axes.listed(true), axes.listed(false)].concat();
    let rows = x.centered()?.transpose(&order)?.reshape(&[terms, x.len() / terms])?;
    let mut product = rows.part(0, 0, 1)?.flatten()?;
    if terms > 1 {
        let factors = rows.part(0, 1, terms - 1)?.mul(fraction)?;
        let turn = |step, state: &[Val<'a>]| Ok(vec![state[0].mul_shifted(factors.take(0, step, 0)?, shift)?]);
        product = node.b.scan((terms - 1, false), &[product], &[], turn)?[0];
    }
    product.mul_shifted(fraction, shift)?.add(to.zero_point)?.saturate(x.element())?.reshape(&axes.result)
}

/// The first position of the greatest element, or of the least.
pub fn position<'a>(node: &Node<'a>, combiner: Combiner) -> Result<Val<'a>> {
    let x = node.val(0)?;
    let keys = match combiner {
        Combiner::Max => x,
        _ if x.is_float() => x.neg()?,
        _ => x.xor(-1)?,
    };
    keys.argmax(x.axis(node.int(1)?)?)?.cast(node.out()?.element()?)
}

/// Each step adds a copy that is moved twice as far.
pub fn cumsum<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, mut x): (schema::CumsumOptions, _) = (node.options()?, node.val(0)?);
    let (axis, direction) = (x.axis(node.int(1)?)?, if options.reverse()? { -1 } else { 1 });
    let (size, moved) = (x.shape()[axis], |x: Val<'a>, by: i64| x.frame(axis, [direction * by, -direction * by], 0));
    if options.exclusive()? {
        x = moved(x, 1)?;
    }
    (0..size.next_power_of_two().ilog2()).try_fold(x, |x, power| x.add(moved(x, 1 << power)?))
}
