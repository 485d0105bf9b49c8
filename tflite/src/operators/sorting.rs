//! Picking the greatest elements, or the best boxes. Each is a loop of the graph.

use tosajit_frontend::ElementType::{Bool, I32};
use tosajit_frontend::Type;

use crate::error::Result;
use crate::legalize::{Node, size};
use crate::tosa::{Combiner, Operand, Val};

/// Of equal elements, the first comes first.
pub fn top_k<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let (x, wanted) = (node.val(0)?, size(node.int(1)?, "k")?);
    let (last, mut shape) = (x.axis(-1)?, x.shape());
    let width = std::mem::replace(&mut shape[last], wanted);
    ensure!((1..=width).contains(&wanted), "it cannot pick {wanted} of {width}");
    let rows = x.reshape(&[x.len() / width, width])?;
    // A NaN would compare with nothing.
    let keys = if x.is_float() { rows.eq(rows)?.select(rows, f64::NEG_INFINITY)? } else { rows };
    let stages = Vec::from_iter(
        (1..=width.next_power_of_two().ilog2()).flat_map(|run| (0..run).rev().map(move |gap| (run, gap))),
    );
    let places = match wanted <= 2 * stages.len().max(1) {
        true => one_by_one(keys, wanted)?,
        false => by_sorting(keys, &stages)?.part(1, 0, wanted)?,
    };
    Ok(vec![rows.take(1, places, 1)?.reshape(&shape)?, places.reshape(&shape)?.cast(node.result(1)?.element()?)?])
}

fn one_by_one<'a>(keys: Val<'a>, wanted: usize) -> Result<Val<'a>> {
    let ([rows, width], b) = (keys.dims()?, keys.b);
    let turn = |_, state: &[Val<'a>]| {
        let best = state[0].select(keys, Combiner::Max.neutral(keys))?.reduce_last(Combiner::Max)?;
        let place = keys.eq(best)?.and(state[0])?.argmax(1)?;
        Ok(vec![state[0].and(b.iota(width)?.eq(place.expand(1)?)?.not()?)?, place])
    };
    let are_left = b.splat(Bool, &[rows, width], 1)?;
    b.scan((wanted, false), &[are_left], &[Type::new(I32, &[rows])], turn)?[1].swap_axes(0, 1)
}

/// A bitonic network. A stage makes runs of `2^run`, and compares elements that are `2^gap` apart.
fn by_sorting<'a>(keys: Val<'a>, stages: &[(u32, u32)]) -> Result<Val<'a>> {
    let ([rows, width], b) = (keys.dims()?, keys.b);
    let whole = width.next_power_of_two();
    let (keys, positions) = (keys.pad_axis(1, [0, whole - width], Combiner::Max.neutral(keys))?, b.iota(whole)?);
    let runs = b.ints(I32, stages.iter().map(|stage| 1 << stage.0))?;
    let gaps = b.ints(I32, stages.iter().map(|stage| 1 << stage.1))?;
    let turn = |stage: Val<'a>, state: &[Val<'a>]| {
        let (run, gap) = (runs.take(0, stage, 0)?, gaps.take(0, stage, 0)?);
        let partner = |x: Val<'a>| x.take(1, positions.xor(gap)?, 0);
        let ([key, place], [other, its]) = ([state[0], state[1]], [partner(state[0])?, partner(state[1])?]);
        let leads = key.gt(other)?.or(key.eq(other)?.and(place.lt(its)?)?)?;
        let stays = leads.eq(positions.and(gap)?.eq(0)?.eq(positions.and(run)?.eq(0)?)?)?;
        Ok(vec![stays.select(key, other)?, stays.select(place, its)?])
    };
    Ok(b.scan((stages.len(), false), &[keys, positions.broadcast_to(&[rows, whole])?], &[], turn)?[1])
}

/// With a sixth operand, overlaps lower the scores, and those are a result too.
pub fn non_max_suppression<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let (boxes, scores, wanted) = (node.val(0)?, node.val(1)?.flatten()?, size(node.int(2)?, "the count of boxes")?);
    let (most_overlap, least_score, softness) =
        (node.val(3)?.reshape(&[])?, node.val(4)?.reshape(&[])?, node.optional(5)?);
    let corners = boxes.reshape(&[scores.len(), 2, 2])?.transpose(&[1, 2, 0])?;
    let (lows, highs) = (corners.reduce(Combiner::Min, 0)?, corners.reduce(Combiner::Max, 0)?);
    let area = |low: Val<'a>, high: Val<'a>| high.sub(low)?.max(0)?.reduce(Combiner::Product, 1)?.flatten();
    let (areas, gone) = (area(lows, highs)?, f64::NEG_INFINITY.beside(scores));
    let turn = |_, state: &[Val<'a>]| {
        let scores = state[0].gt(least_score)?.select(state[0], gone)?;
        let (best, place) = (scores.reduce(Combiner::Max, 0)?, scores.argmax(0)?.reshape(&[1])?);
        let shared = area(lows.max(lows.take(2, place, 0)?)?, highs.min(highs.take(2, place, 0)?)?)?;
        let union = areas.add(areas.take(0, place, 0)?)?.sub(shared)?;
        let lowered = match softness {
            Some(sigma) => {
                let overlap = shared.div(union)?.unless(shared.le(0)?, 0)?;
                scores.unless(
                    sigma.gt(0)?.reshape(&[])?,
                    scores.mul(overlap.mul(overlap)?.mul(-0.5)?.div(sigma.reshape(&[])?)?.exp()?)?,
                )?
            }
            None => scores,
        };
        let overlaps = shared.gt(0)?.select(shared.ge(union.mul(most_overlap)?)?, most_overlap.le(0)?)?;
        let (goes, is_found) = (overlaps.or(node.b.iota(scores.len())?.eq(place)?)?, best.gt(least_score)?);
        Ok(vec![
            lowered.unless(goes, gone)?,
            state[1].add(is_found.cast(I32)?)?,
            is_found.select(place, 0)?,
            is_found.select(best, 0)?,
        ])
    };
    let slices = [Type::new(I32, &[1]), Type::new(scores.element(), &[1])];
    let ends = node.b.scan((wanted, false), &[scores, node.b.single(I32, 0)], &slices, turn)?;
    Ok([Some(ends[2].flatten()?), softness.map(|_| ends[3].flatten()).transpose()?, Some(ends[1].reshape(&[])?)]
        .into_iter()
        .flatten()
        .collect())
}
