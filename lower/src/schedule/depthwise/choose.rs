//! Chooses the register tile of a depthwise convolution.

use super::rows::{RowGroups, reached};
use crate::choose::cheapest_tile;
use crate::cost::{DepthwiseTile, Problem, Tile};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Multiply, Window};

const MAX_HEIGHT: usize = 4;
const MAX_WIDTH: usize = 16;

/// Each weight is a sum of `terms` vectors. In loops over taps, all of a tile's sums are `alive` at once.
pub fn tile(v: &Vectorizer, window: &Window, multiply: Multiply, terms: usize, alive: bool) -> DepthwiseTile {
    let ([_, height, width, channels], e, epilogue) = (window.output, &v.body.exprs, v.epilogue());
    let constants: Vec<&[i32]> = e.live(v.body.root).into_iter().filter_map(|expr| e.values(expr)).collect();
    let splats = constants.iter().filter(|values| values.len() == 1).count();
    let by_height: Vec<RowGroups> =
        (1..=height.min(MAX_HEIGHT)).map(|height| RowGroups::new(window, height, multiply.depth)).collect();
    let by_width: Vec<usize> = (1..=width.min(MAX_WIDTH)).map(|width| reached(window, 1, width).len()).collect();
    let overlapping = if alive { MAX_WIDTH } else { window.span(1).div_ceil(window.stride[1]) };
    let described = |tile: Tile| {
        let rows = by_height.get(tile.height - 1)?;
        Some(DepthwiseTile {
            tile,
            multiply,
            columns: *by_width.get(tile.width - 1)?,
            rows: rows.groups.iter().map(Vec::len).sum(),
            groups: rows.groups.len(),
            open_columns: overlapping.min(tile.width),
            column_multiplies: rows.uses.iter().map(Vec::len).sum::<usize>() * window.kernel[1] * terms,
            vectors: rows.patterns.len() * window.kernel[1] * terms + constants.len() - splats,
            splats,
            epilogue,
        })
    };
    let (tile, _) = cheapest_tile(v.target, [height, width, channels], |tile| described(tile).map(Problem::Depthwise));
    described(tile).expect("a tile is chosen among those described, or is one pixel")
}
