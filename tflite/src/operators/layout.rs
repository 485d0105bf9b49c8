//! Operators that move elements to places that shapes and constants decide.

use super::activation::fused;
use super::conversion::rescaled_for;
use crate::error::Result;
use crate::file::schema;
use crate::legalize::{Node, positive, size};
use crate::tosa::{Val, axis_of, count};

pub fn reshape<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.val(0)?;
    let sizes = match node.optional(1)?.filter(|shape| shape.rank() == 1 && !shape.is_float()) {
        Some(_) => node.ints(1)?,
        // Old writers say a scalar as [0].
        None => match &node.options::<schema::ReshapeOptions>()?.new_shape()?.per_axis()?[..] {
            [0] => Vec::new(),
            sizes => sizes.iter().map(|&size| size.into()).collect(),
        },
    };
    let given =
        sizes.iter().filter(|&&size| size != -1).map(|&value| size(value, "a size")).collect::<Result<Vec<_>>>()?;
    ensure!(sizes.len() <= given.len() + 1, "the shape {sizes:?} leaves more than one size open");
    x.reshape(&Vec::from_iter(
        sizes.iter().map(|&size| usize::try_from(size).unwrap_or(x.len() / count(&given).max(1))),
    ))
}

pub fn squeeze<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, listed) = (node.val(0)?, node.options::<schema::SqueezeOptions>()?.squeeze_dims()?.per_axis()?);
    let (axes, shape) = (listed.into_iter().map(|axis| x.axis(axis)).collect::<Result<Vec<_>>>()?, x.shape());
    let goes = |axis: usize| if axes.is_empty() { shape[axis] == 1 } else { axes.contains(&axis) };
    x.reshape(&Vec::from_iter((0..x.rank()).filter(|&axis| !goes(axis)).map(|axis| shape[axis])))
}

pub fn expand_dims<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.val(0)?;
    x.expand(axis_of(node.int(1)?, x.rank() + 1)?)
}

pub fn transpose<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.val(0)?;
    x.transpose(&node.ints(1)?.into_iter().map(|axis| x.axis(axis)).collect::<Result<Vec<_>>>()?)
}

pub fn reverse<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    node.ints(1)?.into_iter().try_fold(node.val(0)?, |x, axis| x.reverse(x.axis(axis)?))
}

fn parts<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    (0..node.operands.len().max(1)).map(|index| rescaled_for(node.arg(index)?, node.out()?)).collect()
}

pub fn concatenation<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, mut parts): (schema::ConcatenationOptions, _) = (node.options()?, parts(node)?);
    for part in &mut parts {
        *part = part.with_rank(1)?;
    }
    fused(node.b.concat(&parts, parts[0].axis(options.axis()?)?)?, options.fused_activation_function()?, node.out()?)
}

pub fn pack<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let parts = parts(node)?;
    node.b.stack(&parts, axis_of(node.options::<schema::PackOptions>()?.axis()?.into(), parts[0].rank() + 1)?)
}

fn pieces<'a>(x: Val<'a>, axis: usize, sizes: &[usize]) -> Result<Vec<Val<'a>>> {
    ensure!(
        sizes.iter().sum::<usize>() == x.shape()[axis],
        "its results do not add up to axis {axis} of {:?}",
        x.shape()
    );
    let firsts = sizes.iter().scan(0, |end, &size| Some(std::mem::replace(end, *end + size)));
    firsts.zip(sizes).map(|(first, &size)| x.part(axis, first, size)).collect()
}

pub fn unpack<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let x = node.val(0)?;
    let (axis, mut shape) = (x.axis(node.options::<schema::UnpackOptions>()?.axis()?)?, x.shape());
    shape.remove(axis);
    pieces(x, axis, &vec![1; node.results.len()])?.into_iter().map(|piece| piece.reshape(&shape)).collect()
}

pub fn split<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let (x, count) = (node.val(1)?, node.results.len());
    let axis = x.axis(node.int(0)?)?;
    pieces(x, axis, &vec![x.shape()[axis] / count.max(1); count])
}

pub fn split_v<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let (x, sizes) = (node.val(0)?, node.ints(1)?);
    let axis = x.axis(node.int(2)?)?;
    let rest = x.shape()[axis] as i64 - sizes.iter().filter(|&&size| size >= 0).sum::<i64>();
    let sizes = sizes.into_iter().map(|value| size(if value == -1 { rest } else { value }, "a size"));
    pieces(x, axis, &sizes.collect::<Result<Vec<_>>>()?)
}

/// An operand of two sizes for each of `axes`.
fn sides(node: &Node, index: usize, axes: usize) -> Result<Vec<[usize; 2]>> {
    let sizes = node.sizes(index)?;
    ensure!(sizes.len() == 2 * axes, "operand {index} must have two sizes for each of {axes} axes");
    Ok(sizes.as_chunks().0.to_vec())
}

pub fn pad<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    let fill = match node.optional(2)? {
        Some(fill) => rescaled_for(fill, x.declared)?,
        None => node.b.single(x.element(), x.zero()?),
    };
    x.pad(&sides(node, 1, x.rank())?, fill)
}

pub fn mirror_pad<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let mut x = node.val(0)?;
    let edge = usize::from(node.options::<schema::MirrorPadOptions>()?.mode()? == schema::mirror_pad_mode::REFLECT);
    for (axis, [before, after]) in sides(node, 1, x.rank())?.into_iter().enumerate() {
        let size = x.shape()[axis];
        ensure!(before.max(after) <= size.saturating_sub(edge), "axis {axis} is too short for its padding");
        let mirror = |first: usize, count: usize| {
            if count == 0 { x.part(axis, 0, 0) } else { x.part(axis, first, count)?.reverse(axis) }
        };
        x = node.b.concat(&[mirror(edge, before)?, x, mirror(size.saturating_sub(edge + after), after)?], axis)?;
    }
    Ok(x)
}

pub fn space_to_depth<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, block) = (node.val(0)?, positive(node.options::<schema::SpaceToDepthOptions>()?.block_size()?, "a block")?);
    let [batch, height, width, depth] = x.dims()?;
    let blocks = x.reshape(&[batch * (height / block), block, width / block, block * depth])?.swap_axes(1, 2)?;
    blocks.reshape(&[batch, height / block, width / block, block * block * depth])
}

pub fn depth_to_space<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, block) = (node.val(0)?, positive(node.options::<schema::DepthToSpaceOptions>()?.block_size()?, "a block")?);
    let [batch, height, width, depth] = x.dims()?;
    let blocks = x.reshape(&[batch * height, width, block, depth / block])?.swap_axes(1, 2)?;
    blocks.reshape(&[batch, height * block, width * block, depth / block / block])
}

/// The operand as a picture, the height and width of a block, and what is added or cut at each side.
fn blocked<'a>(node: &Node<'a>) -> Result<(Val<'a>, [usize; 2], Vec<[usize; 2]>)> {
    let (x, block) = (node.val(0)?, node.ints(1)?.into_iter().map(|size| positive(size, "a block")));
    let block = block.collect::<Result<Vec<_>>>()?;
    ensure!(
        matches!(x.rank(), 3 | 4) && block.len() == x.rank() - 2,
        "a block must have one or two axes, and suit its input"
    );
    let (picture, mut sides) = (if x.rank() == 3 { x.expand(2)? } else { x }, sides(node, 2, block.len())?);
    sides.insert(0, [0; 2]);
    sides.resize(4, [0; 2]);
    Ok((picture, [block[0], block.get(1).copied().unwrap_or(1)], sides))
}

fn with_rank_of_input<'a>(node: &Node<'a>, picture: Val<'a>) -> Result<Val<'a>> {
    let [batch, height, _, depth] = picture.dims()?;
    if node.val(0)?.rank() == 3 { picture.reshape(&[batch, height, depth]) } else { Ok(picture) }
}

pub fn space_to_batch<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, [down, across], sides) = blocked(node)?;
    let padded = x.pad(&sides, node.out()?.zero()?)?;
    let [batch, height, width, depth] = padded.dims()?;
    let blocks =
        padded.reshape(&[batch, height / down, down, width / across, across, depth])?.transpose(&[2, 4, 0, 1, 3, 5])?;
    with_rank_of_input(node, blocks.reshape(&[down * across * batch, height / down, width / across, depth])?)
}

pub fn batch_to_space<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, [down, across], sides) = blocked(node)?;
    let [all, height, width, depth] = x.dims()?;
    let batch = all / (down * across);
    let blocks = x.reshape(&[down, across, batch, height, width, depth])?.transpose(&[2, 3, 0, 4, 1, 5])?;
    let whole = blocks.reshape(&[batch, height * down, width * across, depth])?;
    with_rank_of_input(
        node,
        (1..3).try_fold(whole, |x, axis| x.frame(axis, sides[axis].map(|side| -(side as i64)), 0))?,
    )
}

pub fn dilate<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, steps, fill) = (node.val(0)?, node.sizes(1)?, node.val(2)?);
    ensure!(steps.len() == x.rank(), "it needs a dilation for each axis");
    steps.into_iter().enumerate().try_fold(x, |x, (axis, step)| x.dilate(axis, step, fill))
}

pub fn matrix_diag<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    let positions = node.b.iota(x.shape()[x.axis(-1)?])?;
    positions.expand(1)?.eq(positions)?.select(x.expand(x.rank())?, x.declared.bias())
}

pub fn matrix_set_diag<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, diagonal) = (node.val(0)?, node.val(1)?);
    let [rows, columns] = [x.shape()[x.axis(-2)?], x.shape()[x.axis(-1)?]];
    let last = diagonal.axis(-1)?;
    let column = diagonal.pad_axis(last, [0, rows.saturating_sub(columns)], 0)?.expand(last + 1)?;
    x.unless(node.b.iota(rows)?.expand(1)?.eq(node.b.iota(columns)?)?, column)
}
