//! Chooses the dimension that a map kernel's lanes run along, and how many there are.

use crate::cost::{LaneAxis, Movement, Problem, estimate};
use crate::domain::Domain;
use crate::expr::Node;
use crate::fuse::Reference;
use crate::ir::Elem;
use crate::schedule::access::MAX_SHUFFLED_STRIDE;
use crate::schedule::vectorize::Vectorizer;

/// Registers of 32-bit values that one iteration works on, at most.
const UNROLL: usize = 4;
/// The most rows of a block that is transposed in registers.
const MAX_ROWS: usize = 16;
/// A block repeats the expression at each of its sites. This bounds their operations.
const MAX_BLOCK_COST: usize = 640;

/// A second dimension, of which an iteration takes `count` steps at once.
#[derive(Clone, Copy)]
pub enum Block {
    /// Some reads are dense along it.
    Transposed { dim: usize, count: usize },
    /// The store is dense along it, and it is short.
    Interleaved { dim: usize, count: usize },
}

pub struct Survey<'a> {
    v: &'a Vectorizer<'a>,
    domain: &'a Domain,
    /// What a lane is, if not one stored element.
    unit: Option<Elem>,
    /// The stride of adjacent lanes.
    dense: i64,
    reads: Vec<usize>,
    reductions: usize,
    operations: usize,
}

impl<'a> Survey<'a> {
    pub fn of(v: &'a Vectorizer, unit: Option<Elem>) -> Survey<'a> {
        let e = &v.body.exprs;
        let nodes: Vec<&Node> = e.live(v.body.root).into_iter().map(|expr| e.node(expr)).collect();
        Survey {
            v,
            domain: &v.body.domain,
            unit,
            dense: unit.map_or(1, |unit| unit.bytes() / v.stored_elem(&v.body.store).bytes()) as i64,
            reads: nodes
                .iter()
                .filter_map(|node| if let Node::Read(read) = node { Some(*read) } else { None })
                .collect(),
            reductions: nodes.iter().filter(|node| matches!(node, Node::Reduce { .. })).count(),
            operations: e.cost(v.body.root),
        }
    }

    /// The dimension with the fewest instructions for each element, its lanes, and the block around them.
    pub fn choose(&self) -> (usize, usize, Option<Block>) {
        // Lanes can run along a reduced dimension only if it is the sole one.
        let dims = (0..self.domain.dims.len()).rev();
        let candidates = dims.filter(|&dim| !self.domain.dims[dim].reduced || self.domain.reduced_dims().count() == 1);
        let axis = candidates.min_by(|&a, &b| self.cost(a).total_cmp(&self.cost(b)));
        let axis = axis.expect("a domain with two reduced dimensions has a third");
        let (lanes, block) = match self.block(axis) {
            Some(block @ Block::Transposed { count, .. }) => (self.rows(axis, count), Some(block)),
            block => (self.lanes(axis), block),
        };
        (axis, lanes, block)
    }

    /// The reads whose lanes along `axis` are far apart, but adjacent along `dim`.
    pub fn transposed_reads(&self, axis: usize, dim: usize) -> Vec<usize> {
        let transposed = |&read: &usize| {
            let reference = &self.v.body.reads[read];
            reference.index.is_none() && self.steps(reference, axis).is_none() && self.steps(reference, dim) == Some(1)
        };
        self.reads.iter().copied().filter(transposed).collect()
    }

    fn references(&self) -> impl Iterator<Item = &Reference> {
        self.reads.iter().map(|&read| &self.v.body.reads[read]).chain([&self.v.body.store])
    }

    fn lane_bytes(&self, reference: &Reference) -> usize {
        self.unit.unwrap_or(self.v.stored_elem(reference)).bytes()
    }

    /// How many lanes apart the elements along `dim` are, if they are close enough to be shuffled.
    fn steps(&self, reference: &Reference, dim: usize) -> Option<i64> {
        let stride = self.domain.stride(reference.access, dim);
        let is_fixed = reference.index.is_none_or(|index| self.domain.stride(index.access, dim) == 0);
        Some(stride / self.dense)
            .filter(|steps| is_fixed && stride % self.dense == 0 && steps.abs() <= MAX_SHUFFLED_STRIDE)
    }

    fn is_looked_up(&self, read: usize, axis: usize) -> bool {
        let reference = &self.v.body.reads[read];
        self.v.table_bytes(reference, axis, self.lane_bytes(reference)).is_some()
    }

    fn block(&self, axis: usize) -> Option<Block> {
        let (store, dims) = (&self.v.body.store, &self.domain.dims);
        // A reduction has its value at one site only, even that of a 1×1 pool, which has no reduced dimension.
        (store.index.is_none() && self.reductions == 0 && self.domain.reduced_dims().next().is_none()).then_some(())?;
        let mut others = (0..dims.len()).filter(|&dim| dim != axis);
        match self.steps(store, axis)? {
            1 => others.find_map(|dim| {
                let bytes = self
                    .transposed_reads(axis, dim)
                    .iter()
                    .map(|&read| self.lane_bytes(&self.v.body.reads[read]))
                    .max()?;
                let most = dims[dim]
                    .extent
                    .min(self.v.target.isa.vector_bytes / bytes)
                    .min(MAX_BLOCK_COST / self.operations.max(1));
                (most > 1 && dims[axis].extent > 1).then(|| Block::Transposed { dim, count: 1 << most.ilog2() })
            }),
            steps => others
                .find(|&dim| self.steps(store, dim) == Some(1) && dims[dim].extent as i64 == steps)
                .map(|dim| Block::Interleaved { dim, count: steps as usize }),
        }
    }

    /// The lanes of a transposed block.
    fn rows(&self, axis: usize, count: usize) -> usize {
        1 << self.domain.dims[axis].extent.min(count).min(MAX_ROWS).ilog2()
    }

    /// The cost of each element. Lanes that are far apart in memory move one by one.
    fn cost(&self, axis: usize) -> f64 {
        let (dim, block) = (self.domain.dims[axis], self.block(axis));
        let (share, transposed) = match block {
            Some(Block::Transposed { dim, count }) => {
                (1.0 / self.rows(axis, count) as f64, self.transposed_reads(axis, dim))
            }
            _ => (dim.extent.div_ceil(self.v.target.lanes()) as f64 / dim.extent as f64, Vec::new()),
        };
        let read = |read: &usize| {
            let reference = &self.v.body.reads[*read];
            match self.steps(reference, axis) {
                Some(0 | 1) => Movement::Registers(1),
                // A load and a shuffle for each register that the lanes are spread over.
                Some(steps) => Movement::Registers(2 * steps.unsigned_abs() as usize),
                None if transposed.contains(read) || self.is_looked_up(*read, axis) => Movement::Registers(3),
                None => Movement::OneByOne {
                    indexed: reference.index.is_some_and(|index| self.domain.stride(index.access, axis) != 0),
                },
            }
        };
        let store = match (self.steps(&self.v.body.store, axis), block) {
            (Some(0 | 1), _) => Movement::Registers(1),
            (_, Some(Block::Interleaved { count, .. })) => Movement::Registers(count),
            _ => Movement::OneByOne { indexed: self.v.body.store.index.is_some() },
        };
        let movements: Vec<Movement> = self.reads.iter().map(read).chain([store]).collect();
        let folds = if dim.reduced { self.reductions as f64 / dim.extent as f64 } else { 0.0 };
        let problem = Problem::Lanes(LaneAxis { share, movements: &movements, operations: self.operations, folds });
        estimate(&problem, self.v.target).unwrap_or(f64::INFINITY)
    }

    /// Enough lanes to fill a register of the narrowest type, and more if an iteration does little.
    fn lanes(&self, axis: usize) -> usize {
        let (v, store, dim) = (self.v, &self.v.body.store, self.domain.dims[axis]);
        if store.index.is_some_and(|index| self.domain.stride(index.access, axis) != 0) {
            return 1;
        }
        let granule = v.target.isa.vector_bytes
            / self.references().map(|reference| self.lane_bytes(reference)).fold(4, usize::min);
        let most = match self.operations {
            // A row that fits the registers is computed once, for all passes over it.
            _ if dim.reduced && dim.extent <= v.target.isa.registers / 4 * v.target.lanes() => return dim.extent,
            _ if dim.reduced => UNROLL * v.target.lanes(),
            0 if self.reads.iter().any(|&read| self.is_looked_up(read, axis)) => 2 * granule,
            _ if !self.references().all(|reference| matches!(self.steps(reference, axis), Some(0 | 1))) => granule,
            0..=1 if v.wide_part(v.body.root, v.stored_elem(store)).is_none() => UNROLL * granule,
            _ => UNROLL * v.target.lanes(),
        };
        let even =
            if dim.reduced { most } else { dim.extent.div_ceil(dim.extent.div_ceil(most)).next_multiple_of(granule) };
        even.min(dim.extent)
    }
}
