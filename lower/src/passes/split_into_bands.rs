//! Runs a chain of windows a band of rows at a time, so that what passes between them stays in cache.
//!
//! An inverted residual block is the usual case: a cheap convolution expands the channels, a depthwise one filters
//! them, and another projects them back. Each band is a small copy of the chain, and their results are concatenated.
//! The rows that two bands share are computed twice.

use std::ops::Range;

use super::rewrite::Rewritten;
use crate::budget::Budget;
use crate::layout::Layout;
use crate::target::Target;
use crate::tensors::{Anchor, AnchorKind, Def, Id, Piece, Tensor, Tensors};

/// A producer with more products for each element is busy enough to hide its stores.
const MAX_PRODUCTS: usize = 48;
/// A band has at least this many rows for each that it shares with the next.
const ROWS_PER_SHARED_ROW: usize = 12;
/// Elementwise operators that are followed after an anchor, or beside it.
const MAX_EPILOGUE: usize = 24;

struct Chain {
    anchors: Vec<Id>,
    /// The tensors from the first anchor to the result.
    path: Vec<Id>,
    /// The rows of the result, in all and in a band.
    height: usize,
    band: usize,
}

pub fn split_into_bands<'a>(old: Tensors<'a>, _: &Budget, target: &Target) -> Rewritten<'a> {
    let users = sole_users(&old);
    let mut chains: Vec<Chain> = Vec::new();
    for id in (0..old.all.len()).map(Id) {
        if chains.last().is_none_or(|chain| chain.path.last() < Some(&id)) {
            chains.extend(chain_from(&old, &users, id, target));
        }
    }
    if chains.is_empty() {
        return Ok(old);
    }
    let mut splitter = Splitter { old: &old, users: &users, new: Vec::new(), ids: Vec::new() };
    let mut chains = chains.iter().peekable();
    for (index, tensor) in old.all.iter().enumerate() {
        let def = match chains.next_if(|chain| chain.path.last() == Some(&Id(index))) {
            Some(chain) => splitter.bands(chain, Id(index)),
            None => tensor.def.clone().with_operands(|id| splitter.ids[id.0]),
        };
        let id = splitter.push(Tensor { def, ..*tensor });
        splitter.ids.push(id);
    }
    let [inputs, outputs] = [&old.inputs, &old.outputs].map(|ids| ids.iter().map(|id| splitter.ids[id.0]).collect());
    Ok(Tensors { all: splitter.new, inputs, outputs, effects: old.effects })
}

/// For each tensor that is no output, its user if it has just one.
fn sole_users(tensors: &Tensors) -> Vec<Option<Id>> {
    let mut users = vec![Vec::new(); tensors.all.len()];
    for (index, tensor) in tensors.all.iter().enumerate() {
        tensor.def.operands().into_iter().for_each(|operand| users[operand.0].push(Id(index)));
    }
    tensors.outputs.iter().for_each(|output| users[output.0].clear());
    users.into_iter().map(|users| if let [only] = users[..] { Some(only) } else { None }).collect()
}

fn bandable<'t>(tensors: &'t Tensors, id: Id) -> Option<&'t Anchor> {
    let Def::Anchor(anchor) = &tensors[id].def else { return None };
    let window = &anchor.window;
    // No band may lie wholly in the padding.
    (window.output[0] == 1 && window.pad[0].max(window.pad[1]) < window.span(0)).then_some(anchor)
}

fn chain_from(tensors: &Tensors, users: &[Option<Id>], first: Id, target: &Target) -> Option<Chain> {
    let mut path = Vec::new();
    // Follows the epilogue of `id`, and returns its end and the anchor that reads that.
    let mut follow = |id: Id| {
        let next = |id: &Id| users[id.0].filter(|&user| matches!(tensors[user].def, Def::Map { .. }));
        path.extend(std::iter::successors(Some(id), next).take(MAX_EPILOGUE));
        let (end, output) = (path[path.len() - 1], bandable(tensors, id)?.window.output);
        users[end.0].filter(|&user| {
            bandable(tensors, user).is_some_and(|next| next.input == end && next.window.input == output)
        })
    };
    let producer = bandable(tensors, first).filter(|anchor| matches!(anchor.kind, AnchorKind::Contraction(_)))?;
    let second = follow(first)?;
    let (window, bytes) = (bandable(tensors, second)?.window, tensors[bandable(tensors, second)?.input].bytes());
    (producer.window.taps() * producer.window.input[3] <= MAX_PRODUCTS && bytes > target.tuning.l2_bytes * 3 / 2)
        .then_some(())?;
    let mut anchors = vec![first, second];
    let is_pointwise = |id: &Id| {
        bandable(tensors, *id).is_some_and(|anchor| anchor.window.span(0) == 1 && anchor.window.stride[0] == 1)
    };
    if let Some(third) = follow(second).filter(is_pointwise) {
        anchors.push(third);
        follow(third);
    }

    let (height, shared) = (window.output[1], window.span(0).saturating_sub(window.stride[0]));
    let rows = (window.input[1] * (target.tuning.l2_bytes * 2 / 5) / bytes).max(ROWS_PER_SHARED_ROW * shared);
    let band = height.div_ceil(height.div_ceil(rows.div_ceil(window.stride[0]).max(1)));
    (band < height).then_some(Chain { anchors, path, height, band })
}

struct Splitter<'t, 'a> {
    old: &'t Tensors<'a>,
    users: &'t [Option<Id>],
    new: Vec<Tensor<'a>>,
    /// The new id of each old tensor so far.
    ids: Vec<Id>,
}

impl<'a> Splitter<'_, 'a> {
    fn push(&mut self, tensor: Tensor<'a>) -> Id {
        self.new.push(tensor);
        Id(self.new.len() - 1)
    }

    fn bands(&mut self, chain: &Chain, result: Id) -> Def {
        let piece = |start: usize| {
            let rows = start..chain.height.min(start + chain.band);
            let layout = row_layout(self.old[result].len, chain.height, &rows);
            Piece { source: self.rows(chain, result, chain.height, rows, 0), layout, index: None }
        };
        Def::Assemble { pieces: (0..chain.height).step_by(chain.band).map(piece).collect(), phased: false }
    }

    /// Some of the `height` rows of `id`, which is `aside` operators off the chain's path.
    fn rows(&mut self, chain: &Chain, id: Id, height: usize, rows: Range<usize>, aside: usize) -> Id {
        let tensor = &self.old[id];
        let layout = row_layout(tensor.len, height, &rows);
        let (len, on_path) = (layout.len(), chain.path.contains(&id));
        let def = match &tensor.def {
            Def::Anchor(anchor) if chain.anchors.contains(&id) => {
                let mut window = anchor.window;
                let (top, real) = (window.pad[0], window.input[1]);
                let padded = rows.start * window.stride[0]..(rows.end - 1) * window.stride[0] + window.span(0);
                let inside = padded.start.saturating_sub(top)..(padded.end - top).min(real);
                window.pad[..2]
                    .copy_from_slice(&[top.saturating_sub(padded.start), padded.end.saturating_sub(top + real)]);
                (window.input[1], window.output[1]) = (inside.len(), rows.len());
                let input =
                    self.rows(chain, anchor.input, real, inside, if id == chain.anchors[0] { MAX_EPILOGUE } else { 0 });
                let Def::Anchor(anchor) = tensor.def.clone().with_operands(|id| self.ids[id.0]) else {
                    unreachable!("it was one")
                };
                Def::Anchor(Box::new(Anchor { input, window, ..*anchor }))
            }
            // Beside the path, wide values such as a rescaled residual are computed for each band, and not stored.
            Def::Map { .. }
                if on_path || aside < MAX_EPILOGUE && self.users[id.0].is_some() && tensor.elem.bytes() > 1 =>
            {
                let aside = if on_path { 0 } else { aside + 1 };
                tensor.def.clone().with_operands(|operand| self.rows(chain, operand, height, rows.clone(), aside))
            }
            Def::Constant { data, .. } if data.is_splat() => {
                Def::Constant { data: data.splat(&[len]), parameter: false }
            }
            _ => Def::View { source: self.ids[id.0], layout },
        };
        let origin = tensor.origin.filter(|_| !matches!(def, Def::View { .. }));
        self.push(Tensor { len, def, origin, ..*tensor })
    }
}

fn row_layout(len: usize, height: usize, rows: &Range<usize>) -> Layout {
    Layout::region(&[height, len / height], &[rows.start, 0], &[rows.len(), len / height])
}
