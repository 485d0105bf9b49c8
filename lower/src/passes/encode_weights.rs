//! Hands weights that are decoded from narrow constants to their product as they are, for its tile to decode in
//! registers. Where that cannot be or does not pay, they are decoded now, and so never in a run.

use rustc_hash::FxHashMap;
use tosajit_frontend::{self as frontend, BLOCK, ElementType, float_from_bits};

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::domain::{composed, cut_at};
use crate::layout::{Axis, Layout};
use crate::pack::Strides;
use crate::tensors::{
    Anchor, Blocks, Builder, Def, Dequantized, Encoded, Id, Matrix, PerBlock, Tensor, Tensors, Term, Weights,
};

/// So few pixels take less time over a weight than its four bytes would take to arrive.
const FEW_PIXELS: usize = 16;
/// Matrices of so many weights are what makes a model large. Decoding them costs many pixels about a tenth more.
const MANY_WEIGHTS: usize = 1 << 16;
/// A shorter block saves little beside its scale.
const MIN_BLOCK: usize = 8;

pub fn encode_weights<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    let mut decoded = FxHashMap::default();
    rewrite(tensors, budget, |out, _, mut tensor| {
        match &mut tensor.def {
            Def::Gather { values, .. } if out.tensors.dequantized(*values).is_some() => {
                *values = own_copy(out, *values)
            }
            Def::Anchor(anchor)
                if let Some(&Weights::Matrix { id, matrix }) = anchor.product().map(|product| &product.weights)
                    && let Some(weights) = out.tensors.dequantized(id) =>
            {
                let weights = encoded(out, anchor, weights.clone(), matrix).unwrap_or_else(|| {
                    let id = *decoded.entry(id).or_insert_with(|| as_floats(out, id, &weights));
                    Weights::Matrix { id, matrix }
                });
                anchor.product_mut().into_iter().for_each(|product| product.weights = weights.clone());
            }
            _ => {}
        }
        out.push(tensor)
    })
}

/// The steps that decode a table, for one gather alone, which can then move ahead of them.
fn own_copy(out: &mut Builder, id: Id) -> Id {
    let tensor = out[id].clone();
    if matches!(tensor.def, Def::Constant { .. }) {
        return id;
    }
    let def = tensor.def.clone().with_operands(|operand| own_copy(out, operand));
    out.push(Tensor { def, ..tensor })
}

fn as_floats(out: &mut Builder, id: Id, weights: &Dequantized) -> Id {
    if !out.budget.affords(out[id].bytes()) {
        return id;
    }
    out.budget.spend(out[id].bytes());
    out.constant(weights.decoded(), false)
}

fn encoded(out: &mut Builder, anchor: &Anchor, weights: Dequantized, matrix: Matrix) -> Option<Weights> {
    let (Matrix { batches, positions, channels, .. }, window) = (matrix, &anchor.window);
    let Dequantized { values, is_unsigned, zero_points, scales } = weights.through(&matrix.layout())?;
    let (element, pixels) = (values.data.element(), window.output[..3].iter().product::<usize>() / batches);
    let is_large = window.taps() == 1 && positions * channels >= MANY_WEIGHTS;
    let is_half = matches!(element, ElementType::F16 | ElementType::BF16);
    let pays = pixels <= FEW_PIXELS || is_large || element.is_float() && !is_half;
    (pays && !anchor.is_depthwise() && (is_half || is_decodable(out, &values.data, is_unsigned))).then_some(())?;

    let shape = [batches, positions, channels];
    let blocks = match [zero_points, scales] {
        [None, None] if is_half => None,
        _ if is_half => return None,
        terms => {
            let [zero_points, scales] =
                terms.map(|term| term.map_or(Some(None), |term| per_block(term, shape).map(Some)));
            let (zero_points, scales) = (zero_points?, scales?);
            let lengths = [&zero_points, &scales].map(|term| term.as_ref().map_or(positions, |term| term.0));
            let block = lengths[0].min(lengths[1]);
            // Each run of the input must meet whole blocks.
            let is_aligned = block == positions || block >= MIN_BLOCK && window.input[3].is_multiple_of(block);
            (is_aligned && lengths.iter().all(|length| [block, positions].contains(length))).then_some(())?;
            let [zero_points, scales] = [zero_points, scales].map(|term| term.map(|term| term.1));
            Some(Box::new(Blocks { positions: block, is_unsigned, zero_points, scales }))
        }
    };
    // Six bits are packed as a stream, which needs whole blocks, in order.
    (element.bits() != 6 || window.input[3].is_multiple_of(BLOCK) && blocks.as_ref()?.positions.is_multiple_of(BLOCK))
        .then_some(())?;
    let in_place = strides_of(&values.layout, shape).filter(|_| element.bits() != 6);
    let (values, strides, offset) = match in_place {
        Some(strides) => (values.data, strides, values.layout.offset as usize),
        None => {
            let strides = Strides { batch: channels * positions, position: 1, channel: positions };
            let by_channel = Layout::forward([(batches, strides.batch), (channels, 1), (positions, channels)], 0);
            let layout = composed(&by_channel, &values.layout)?;
            (out.moved(&values.data, &layout)?, strides, 0)
        }
    };
    Some(Weights::Constant { encoded: Encoded { values, blocks }, matrix: Matrix { strides, offset, ..matrix } })
}

/// The tile takes no FP8 that is not finite, which are the greatest codes. An unsigned i4 is not as it is stored.
fn is_decodable(out: &Builder, values: &frontend::Tensor, is_unsigned: bool) -> bool {
    let greatest = || values.stored_bytes().iter().fold(0, |greatest, byte| (byte & 0x7f).max(greatest));
    match values.element() {
        ElementType::I4 => !is_unsigned,
        element @ (ElementType::F8E4M3 | ElementType::F8E5M2) => {
            let greatest = out.budget.memo.recall(&[values], "greatest code", &[], greatest);
            float_from_bits(element, greatest.into()).is_some_and(f64::is_finite)
        }
        _ => true,
    }
}

fn stride_of(axes: &[Axis]) -> Option<usize> {
    match axes {
        [] => Some(0),
        [only] => only.stride.try_into().ok(),
        _ => None,
    }
}

/// For a layout of `[batch][position][channel]`, if each of those is one axis.
pub fn strides_of(layout: &Layout, shape: [usize; 3]) -> Option<Strides> {
    let [batch, position, channel] = cut_at(layout, shape)?.map(|axes| stride_of(&axes));
    Some(Strides { batch: batch?, position: position?, channel: channel? })
}

/// How many positions in a row share a number, and where the numbers are.
fn per_block(Term { numbers, rounding }: Term, shape: [usize; 3]) -> Option<(usize, PerBlock)> {
    let [batch, mut position, channel] = cut_at(&numbers.layout, shape)?;
    let block = position.pop_if(|inner| inner.stride == 0).map_or(1, |inner| inner.extent);
    let strides = Strides { batch: stride_of(&batch)?, position: stride_of(&position)?, channel: stride_of(&channel)? };
    Some((block, PerBlock { data: numbers.data, offset: numbers.layout.offset as usize, strides, rounding }))
}
