//! Slices. Where they start may be known only at run time, but their sizes must be known now.

use tosajit_frontend::ElementType::I32;
use tosajit_frontend::Type;

use crate::error::Result;
use crate::file::schema;
use crate::legalize::{Node, size};
use crate::tosa::Val;

/// Element `index` of a list of positions.
fn entry(list: Val, index: usize) -> Result<Val> {
    list.as_indices()?.flatten()?.part(0, index, 1)?.reshape(&[])
}

fn number(entry: Val) -> Option<i64> {
    entry.known().map(|known| known.int(0))
}

/// `count` elements along `axis`, in steps that may be negative.
fn run<'a>(x: Val<'a>, axis: usize, first: Val<'a>, count: usize, step: i64) -> Result<Val<'a>> {
    let Some(first) = number(first) else { return x.take(axis, x.b.iota(count)?.mul(step)?.add(first)?, 0) };
    let ends = [first, first + (count as i64 - 1) * step];
    ensure!(
        count == 0 || ends.iter().all(|end| (0..x.shape()[axis] as i64).contains(end)),
        "it reaches past axis {axis}"
    );
    let forwards = x.strided(axis, ends[0].min(ends[1]).max(0) as usize, count, step.unsigned_abs() as usize)?;
    if step < 0 && count > 1 && !forwards.is_empty() { forwards.reverse(axis) } else { Ok(forwards) }
}

/// For a `length` that is known only at run time, the size that the file gives the result. Should the two differ, the
/// start is out of range, so that the run fails.
fn with_declared_size<'a>(
    node: &Node<'a>,
    result_axis: usize,
    first: Val<'a>,
    length: Val<'a>,
) -> Result<(Val<'a>, usize)> {
    if let Some(length) = number(length) {
        return Ok((first, size(length, "a size")?));
    }
    let declared = node.out()?.open_shape()?.get(result_axis).copied().filter(|&size| size != Type::DYNAMIC);
    let count = declared.ok_or_else(|| unsupported!("the size of its result is known only at run time"))?;
    Ok((length.eq(count as i64)?.select(first, -1)?, count))
}

pub fn slice<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (mut x, begin, sizes) = (node.val(0)?, node.val(1)?, node.val(2)?);
    ensure!(begin.len() == x.rank() && sizes.len() == x.rank(), "it needs a start and a size for each axis");
    for (axis, whole) in x.shape().into_iter().enumerate() {
        let (first, length) = (entry(begin, axis)?, entry(sizes, axis)?);
        let length = match number(length) {
            Some(0..) => length,
            _ => length.unless(length.eq(-1)?, first.sub_from(whole as i64)?)?,
        };
        let (first, count) = with_declared_size(node, axis, first, length)?;
        x = run(x, axis, first, count, 1)?;
    }
    Ok(x)
}

pub fn strided_slice<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::StridedSliceOptions = node.options()?;
    let (mut x, begin, end, steps) = (node.val(0)?, node.val(1)?, node.val(2)?, node.ints(3)?);
    ensure!(begin.len() == steps.len() && end.len() == steps.len() && steps.len() < 32, "its lists differ in length");
    let has = |mask: i32, index: usize| mask >> index & 1 == 1;
    let (ellipsis, new) = (options.ellipsis_mask()?, options.new_axis_mask()? & !options.ellipsis_mask()?);
    let indexed = (0..steps.len()).filter(|&index| !has(ellipsis | new, index)).count();
    ensure!(indexed <= x.rank() && ellipsis.count_ones() <= 1, "it has more indices than its operand has axes");
    let (sizes, mut axis, mut shape) = (x.shape(), 0, Vec::new());
    for (index, &step) in steps.iter().enumerate() {
        if has(ellipsis, index) {
            shape.extend(&sizes[axis..][..sizes.len() - indexed]);
            axis += sizes.len() - indexed;
            continue;
        } else if has(new, index) {
            shape.push(1);
            continue;
        }
        ensure!(step != 0, "a stride cannot be 0");
        let whole = sizes[axis] as i64;
        let (from, to) = if step > 0 { (0, whole) } else { (whole - 1, -1) };
        let bound = |mask: i32, given: Val<'a>, masked: i64| match has(mask, index) {
            true => node.b.splat(I32, &[], masked),
            false => {
                given.add(given.lt(0)?.select(node.b.splat(I32, &[], whole)?, 0)?)?.clamp(from.min(to), from.max(to))
            }
        };
        let first = bound(options.begin_mask()?, entry(begin, index)?, from)?;
        x = if has(options.shrink_axis_mask()?, index) {
            run(x, axis, first, 1, 1)?
        } else {
            let last =
                if options.offset()? { entry(end, index)?.add(entry(begin, index)?)? } else { entry(end, index)? };
            let distance = bound(options.end_mask()?, last, to)?.sub(first)?.mul(step.signum())?;
            let stride = step.abs().min(whole.max(1));
            let (first, count) =
                with_declared_size(node, shape.len(), first, distance.max(0)?.add(stride - 1)?.intdiv(stride)?)?;
            shape.push(count);
            run(x, axis, first, count, stride * step.signum())?
        };
        axis += 1;
    }
    x.reshape(&[&shape, &sizes[axis..]].concat())
}

/// The start is moved so that the update fits.
pub fn dynamic_update_slice<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, update, begin) = (node.val(0)?, node.val(1)?, node.val(2)?);
    let fits = update.rank() == x.rank() && update.shape().iter().zip(x.shape()).all(|(&part, whole)| part <= whole);
    ensure!(fits && begin.len() == x.rank(), "an update of {:?} does not suit {:?}", update.shape(), x.shape());
    if update.is_empty() { Ok(x) } else { updated(x, update, begin) }
}

fn updated<'a>(x: Val<'a>, update: Val<'a>, begin: Val<'a>) -> Result<Val<'a>> {
    let Some(axis) = (0..x.rank()).find(|&axis| x.shape()[axis] != update.shape()[axis]) else { return Ok(update) };
    let (whole, count) = (x.shape()[axis], update.shape()[axis]);
    let places = x.b.iota(count)?.add(entry(begin, axis)?.clamp(0, (whole - count) as i64)?)?;
    let is_last = x.shape()[axis + 1..] == update.shape()[axis + 1..];
    x.put(axis, places, if is_last { update } else { updated(x.take(axis, places, 0)?, update, begin)? })
}
