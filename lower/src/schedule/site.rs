//! Places in a kernel's domain, in terms of its open loops.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::expr::Expr;
use crate::ir::{Address, Builder, Elem, Term, Value};

/// An index along one dimension: `first + Σ terms`.
#[derive(Clone, Default)]
pub struct Position {
    pub first: usize,
    pub terms: SmallVec<[Term; 2]>,
}

impl Position {
    /// Opens a loop over the tiles of `tile` indices in `extent`, unless there is just one. The last tile slides back
    /// to end with the extent, and computes some of its neighbour's elements again.
    pub fn tiles(builder: &mut Builder, extent: usize, tile: usize, parallel: bool) -> Position {
        let (count, mut terms) = (extent.div_ceil(tile), SmallVec::new());
        if count > 1 {
            let (var, _) = builder.open_loop(count, parallel, &[]);
            terms.push(Term { var, stride: tile as i64, pullback: (count * tile - extent) as i64 });
        }
        Position { first: 0, terms }
    }

    /// Opens a loop of `count` steps of `step` that carries `values`, unless there is just one step.
    pub fn carrying(builder: &mut Builder, count: usize, step: usize, values: &mut Vec<Value>) -> Position {
        let mut terms = SmallVec::new();
        if count > 1 {
            let var;
            (var, *values) = builder.open_loop(count, false, values);
            terms.push(Term { var, stride: step as i64, pullback: 0 });
        }
        Position { first: 0, terms }
    }

    /// Closes the loop that `carrying` opened.
    pub fn close(&self, builder: &mut Builder, values: &mut Vec<Value>) {
        if !self.terms.is_empty() {
            *values = builder.close_loop(values);
        }
    }

    /// Moves `address` by `bytes` for each index.
    pub fn apply(&self, address: &mut Address, bytes: i64) {
        address.offset += self.first as i64 * bytes;
        for term in &self.terms {
            address.add_term(Term { var: term.var, stride: term.stride * bytes, pullback: term.pullback * bytes });
        }
    }

    /// Moves `address` by `bytes` for each tile, whether or not that has slid back.
    pub fn apply_per_tile(&self, address: &mut Address, bytes: i64) {
        self.terms.iter().for_each(|term| address.add_term(Term { var: term.var, stride: bytes, pullback: 0 }));
    }
}

/// A run of `lanes` points along the vector dimension, and the values that were computed for it.
///
/// Narrow values span the whole run. Those of 32 bits are made one register, a *piece*, at a time, which keeps few of
/// them alive.
pub struct Site {
    pub positions: Vec<Position>,
    pub lanes: usize,
    pub pieces: FxHashMap<(Expr, usize), Value>,
    pub whole: FxHashMap<(Expr, Elem), Value>,
    /// Reads that were made for several sites at once.
    pub loaded: FxHashMap<usize, Value>,
}

impl Site {
    pub fn new(positions: Vec<Position>, lanes: usize) -> Site {
        Site {
            positions,
            lanes,
            pieces: FxHashMap::default(),
            whole: FxHashMap::default(),
            loaded: FxHashMap::default(),
        }
    }

    /// A new site, further along each of `dims` by its step.
    pub fn shifted(&self, steps: impl IntoIterator<Item = (usize, usize)>) -> Site {
        let mut positions = self.positions.clone();
        steps.into_iter().for_each(|(dim, step)| positions[dim].first += step);
        Site::new(positions, self.lanes)
    }
}
