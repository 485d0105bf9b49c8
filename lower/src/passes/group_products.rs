//! Makes one product of a batch of integer ones whose sums are turned into floats, scaled and added up. That is how a
//! graph spells weights and inputs that have a scale for each group of positions.

use tosajit_frontend::{self as frontend, ElementType};

use super::encode_weights::strides_of;
use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::expr::Reducer;
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::pack::Strides;
use crate::tensors::{
    Anchor, AnchorKind, Builder, Def, Encoded, Groups, Id, Multiply, PerBlock, PerGroup, Product, ScaleOrder, Tensor,
    Tensors, Weights, Window,
};

/// No multiply takes more positions than this to a lane, but for matrices, which ask for themselves.
const DEPTH: usize = 4;

pub fn group_products<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, tensor| grouped(out, &tensor).unwrap_or_else(|| out.push(tensor)))
}

fn grouped<'a>(out: &mut Builder<'a, '_>, total: &Tensor<'a>) -> Option<Id> {
    let Def::Reduce { source, reducer: Reducer::Sum, count, inner } = total.def else { return None };
    (total.elem == Elem::F32 && inner == total.len).then_some(())?;
    let (sums, factors, together) = scaled_sums(&out.tensors, source)?;
    let Def::Anchor(anchor) = &out[sums].def else { return None };
    let Anchor { mut input, window, kind: AnchorKind::Contraction(product) } = (**anchor).clone() else { return None };
    let Weights::Matrix { id, matrix } = product.weights else { return None };
    let ([groups, 1, pixels, channels], depth) = (window.output, window.input[3]) else { return None };
    let is_plain = window.input == [count, 1, pixels, depth] && window.taps() == 1 && window.pad == [0; 4];
    (is_plain && groups == count && matrix.batches == count && depth.is_multiple_of(DEPTH)).then_some(())?;
    let values = as_bytes(out, &out.data(id)?)?;

    let extremes = out.budget.memo.extremes(&values, false);
    let mut scaling =
        Groups { extremes, weight_scales: None, input_scales: None, order: ScaleOrder::Together, corrections: None };
    let shape = [groups, pixels, channels];
    // The weights' scales are known by being constant, so the first factor that is both has the first claim to that.
    for (index, &factor) in factors.iter().enumerate() {
        let constant = out.tensors.strided(factor).filter(|_| scaling.weight_scales.is_none());
        let of_weights = constant
            .and_then(|numbers| Some((strides_of(&numbers.layout, shape).filter(|at| at.position == 0)?, numbers)));
        let order = if let Some((Strides { batch, channel, .. }, numbers)) = of_weights {
            let (offset, strides) = (numbers.layout.offset as usize, Strides { batch: 0, position: batch, channel });
            scaling.weight_scales = Some(PerBlock { data: numbers.data, offset, strides, rounding: None });
            ScaleOrder::WeightsFirst
        } else {
            scaling.input_scales.replace(of_input(&out.tensors, factor, shape)?).is_none().then_some(())?;
            ScaleOrder::InputFirst
        };
        if index == 0 && !together {
            scaling.order = order;
        }
    }

    if product.input_zero_point != 0 {
        input = out.centred(input, product.input_zero_point, Elem::I16);
    }
    let window = Window {
        input: [1, groups, pixels, depth],
        output: [1, 1, pixels, channels],
        kernel: [groups, 1],
        fill: 0,
        ..window
    };
    let product = Product {
        weights: Weights::Constant { encoded: Encoded { values, blocks: None }, matrix },
        input_zero_point: 0,
        multiply: Multiply::plain(out[input].elem),
        groups: Some(scaling),
        ..product
    };
    let def = Def::Anchor(Box::new(Anchor { input, window, kind: AnchorKind::Contraction(product) }));
    Some(out.push(Tensor { def, origin: out[sums].origin, ..*total }))
}

/// The i32 of which `id` is the floats times up to two factors, those in order, and whether they are multiplied first.
fn scaled_sums(tensors: &Tensors, id: Id) -> Option<(Id, Vec<Id>, bool)> {
    let factors_of = |id: Id| match &tensors[id].def {
        Def::Map { operands, formula: Formula::Binary(Binary::Mul) } => {
            vec![[operands[0], operands[1]], [operands[1], operands[0]]]
        }
        _ => Vec::new(),
    };
    let twice = |[inner, second]: [Id; 2]| {
        factors_of(inner)
            .into_iter()
            .find_map(|[floats, first]| Some((integers_of(tensors, floats)?, vec![first, second], false)))
    };
    let once = |[floats, factor]: [Id; 2]| {
        let factors = factors_of(factor).first().map_or(vec![factor], |both| both.to_vec());
        Some((integers_of(tensors, floats)?, factors, true))
    };
    let unscaled = integers_of(tensors, id).map(|sums| (sums, Vec::new(), false));
    unscaled.or_else(|| factors_of(id).into_iter().find_map(|pair| once(pair).or_else(|| twice(pair))))
}

/// The i32 that `id` is as an f32. They may have been i64 on the way.
fn integers_of(tensors: &Tensors, id: Id) -> Option<Id> {
    use ElementType::{F32, I32, I48, I64};
    let Def::Map { operands, formula: Formula::Cast { from: I32 | I48 | I64, to: F32, unsigned: false } } =
        &tensors[id].def
    else {
        return None;
    };
    let unwidened = |&id: &Id| match &tensors[id].def {
        Def::Map { operands, formula: Formula::Resize(Elem::I64) | Formula::Cast { from: I64, to: I32, .. } } => {
            Some(operands[0])
        }
        _ => None,
    };
    std::iter::successors(Some(operands[0]), unwidened).take(3).last().filter(|&sums| tensors[sums].elem == Elem::I32)
}

/// A factor of `[group][pixel][channel]` that is the same for all channels.
fn of_input(tensors: &Tensors, factor: Id, shape: [usize; 3]) -> Option<PerGroup> {
    let (id, layout) = match &tensors[factor].def {
        Def::View { source, layout } => (*source, layout.clone()),
        _ => (factor, Layout::dense(tensors[factor].len)),
    };
    let strides = strides_of(&layout, shape).filter(|strides| strides.channel == 0)?;
    Some(PerGroup { id, offset: layout.offset as usize, group: strides.batch, pixel: strides.position })
}

/// Weights that meet an input of i16 have been widened.
fn as_bytes(out: &Builder, weights: &frontend::Tensor) -> Option<frontend::Tensor> {
    if weights.element().bytes() == 1 || weights.is_splat() {
        return Some(weights.clone()).filter(|weights| !weights.is_splat());
    }
    let words = weights.stored_bytes().as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes));
    (words.clone().all(|word| i8::try_from(word).is_ok()) && out.budget.affords(weights.len())).then_some(())?;
    Some(frontend::Tensor::from_bytes(ElementType::I8, &[weights.len()], words.map(|word| word as u8).collect()))
}
