//! Quantized tensors that may have many scales.

use tosajit_frontend::ElementType::{self, F32};

use crate::error::Result;
use crate::file::{Declared, Scales};
use crate::legalize::{Arg, Node, positive};
use crate::tosa::{Val, axis_of, count};

/// In this `shape`, a tensor stands for `(q - zeros) * scales`, both of which are f32 and broadcast.
pub struct Decoding<'a> {
    pub shape: Vec<usize>,
    pub scales: Val<'a>,
    pub zeros: Option<Val<'a>>,
}

pub fn decoding<'a>(node: &Node<'a>, declared: Declared<'a>, shape: &[usize]) -> Result<Decoding<'a>> {
    let (b, rank) = (node.b, shape.len());
    match declared.scales(b.budget)? {
        Scales::Listed { each, axis } => {
            let spread =
                |list: Val<'a>| if each.len() > 1 { list.along(axis_of(axis, rank)?, rank) } else { list.reshape(&[]) };
            let fits = each.len() == 1 || each.len() == shape[axis_of(axis, rank)?];
            ensure!(fits, "'{}' has {} scales for axis {axis} of {shape:?}", declared.name()?, each.len());
            let scales = spread(b.floats(F32, each.iter().map(|affine| affine.scale.into()))?)?;
            let zeros = || spread(b.ints(F32, each.iter().map(|affine| affine.zero_point))?);
            let zeros = each.iter().any(|affine| affine.zero_point != 0).then(zeros).transpose()?;
            Ok(Decoding { shape: shape.to_vec(), scales, zeros })
        }
        Scales::Grouped { scales, zero_points, axes, block } => {
            let (mut shape, last) = (shape.to_vec(), axis_of(-1, rank)?);
            let varies = |axis: usize| axes.as_ref().is_none_or(|axes| axes.contains(&(axis as i32)));
            let mut coarse = Vec::from_iter((0..rank).map(|axis| if varies(axis) { shape[axis] } else { 1 }));
            if block != 0 {
                let block = positive(block, "the size of a block")?;
                ensure!(shape[last] % block == 0, "blocks of {block} do not fill the shape {shape:?}");
                (shape[last], coarse[last]) = (shape[last] / block, shape[last] / block);
                shape.push(block);
                coarse.push(1);
            }
            let spread = |declared: Declared<'a>| {
                let values = node.walk.constant(declared)?.cast(F32)?;
                let values = if declared.is_unsigned() { values.sub(declared.bias())? } else { values };
                if values.len() == 1 && count(&coarse) > 1 { values.reshape(&[]) } else { values.reshape(&coarse) }
            };
            let zeros = match zero_points {
                Some(zero_points) => Some(spread(*zero_points)?.add(declared.bias())?),
                None => declared.is_unsigned().then(|| b.splat(F32, &[], declared.bias())).transpose()?,
            };
            Ok(Decoding { shape, scales: spread(*scales)?, zeros })
        }
    }
}

/// The numbers that it stands for. The compiler knows this form, and keeps such weights as small as they are.
pub fn real<'a>(node: &Node<'a>, x: Arg<'a>, element: ElementType) -> Result<Val<'a>> {
    if x.is_float() && x.declared.table.quantization()?.scale()?.count() == 0 || x.element() == element {
        return x.cast(element);
    }
    let Decoding { shape, scales, zeros } = decoding(node, x.declared, &x.shape())?;
    let steps = x.reshape(&shape)?.cast(F32)?;
    zeros.map_or(Ok(steps), |zeros| steps.sub(zeros))?.mul(scales)?.reshape(&x.shape())?.cast(element)
}

/// Weights as integer kernels take them.
pub struct PerChannel {
    /// One for all channels, or one for each.
    pub scales: Vec<f32>,
    pub zero: i64,
}

/// None if they are quantized in another way. The channels of the result run along `axis`.
pub fn per_channel(node: &Node, weights: Arg, axis: usize) -> Result<Option<PerChannel>> {
    let Scales::Listed { each, .. } = weights.declared.scales(node.b.budget)? else { return Ok(None) };
    // LiteRT never reads the axis that the file names, and some writers leave it 0.
    let fits = each.len() == 1 || weights.shape().get(axis) == Some(&each.len());
    let has_one_zero = each.iter().all(|affine| affine.zero_point == each[0].zero_point);
    let scales = each.iter().map(|affine| affine.scale).collect();
    Ok((fits && has_one_zero).then(|| PerChannel { scales, zero: each[0].zero_point }))
}

/// As [`real`], for the weights of a layer of floats. Old writers declared such signed bytes as unsigned.
pub fn real_by_channel<'a>(node: &Node<'a>, weights: Arg<'a>, axis: usize, element: ElementType) -> Result<Val<'a>> {
    let channels = if weights.is_float() { None } else { per_channel(node, weights, axis)? };
    let Some(PerChannel { scales, .. }) = channels.filter(|channels| channels.zero == weights.declared.bias()) else {
        return real(node, weights, element);
    };
    let scales = node.b.floats(F32, scales.into_iter().map(f64::from))?.along(axis, weights.rank())?;
    weights.bits()?.cast(F32)?.mul(scales)?.cast(element)
}
