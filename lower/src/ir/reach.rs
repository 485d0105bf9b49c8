//! The bytes that a kernel touches in some iterations of its loops.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Address, Kernel, Op, Stmt, Var};

/// The accesses to one buffer, as far as they depend on a few variables.
#[derive(Clone, Default)]
pub struct Reach {
    pub streams: SmallVec<[Stream; 1]>,
}

/// Accesses that move alike.
#[derive(Clone)]
pub struct Stream {
    /// One for each of the variables.
    pub motions: SmallVec<[Motion; 3]>,
    /// What they touch before they move, for all values of the other variables.
    bytes: Range<i64>,
}

/// A term of an address, and the last value of its variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Motion {
    pub stride: i64,
    pullback: i64,
    last: usize,
}

impl Motion {
    pub fn at(self, index: usize) -> i64 {
        index as i64 * self.stride - if index == self.last { self.pullback } else { 0 }
    }

    /// The least and the greatest offset in some iterations.
    pub fn bounds(self, indices: &Range<usize>) -> (i64, i64) {
        let before_last = indices.end.saturating_sub(2).max(indices.start);
        let [a, b, c] = [indices.start, before_last, indices.end - 1].map(|index| self.at(index));
        (a.min(b).min(c), a.max(b).max(c))
    }
}

/// The least range that holds both. An empty one holds nothing.
pub fn hull<T: Ord>(a: Range<T>, b: Range<T>) -> Range<T> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

impl Reach {
    /// From the first to the last byte that is touched while each variable is in its range of `indices`. Those past the
    /// end of `indices` take all their values.
    pub fn over(&self, indices: &[Range<usize>]) -> Range<i64> {
        let of_stream = |stream: &Stream| {
            stream.motions.iter().enumerate().fold(stream.bytes.clone(), |bytes, (level, motion)| {
                let (least, greatest) = motion.bounds(indices.get(level).unwrap_or(&(0..motion.last + 1)));
                bytes.start + least..bytes.end + greatest
            })
        };
        self.streams.iter().map(of_stream).fold(0..0, hull)
    }
}

impl Kernel {
    /// The address of a load or a store, and the bytes around it that it touches.
    pub fn access<'a>(&self, stmt: &'a Stmt) -> Option<(&'a Address, Range<i64>)> {
        let (count, stride, size) = match stmt {
            Stmt::Let(value, Op::Load { stride, .. }) | Stmt::Store { value, stride, .. } => {
                (self.type_of(*value).lanes, *stride, self.type_of(*value).elem.bytes())
            }
            Stmt::Let(value, Op::LoadRepeated { period, .. }) => (1, 0, period * self.type_of(*value).elem.bytes()),
            Stmt::Let(value, Op::Gather { stride, max, .. }) => (max + 1, *stride, self.type_of(*value).elem.bytes()),
            Stmt::Let(value, Op::LoadTable(_)) => (1, 0, self.type_of(*value).bytes()),
            Stmt::Index { .. } => (1, 0, 4),
            _ => return None,
        };
        let last = (count as i64 - 1) * stride;
        Some((stmt.address()?, last.min(0)..last.max(0) + size as i64))
    }

    /// For each buffer, how its accesses depend on `vars`.
    pub fn reaches(&self, vars: &[Var]) -> Vec<Reach> {
        let mut reaches = vec![Reach::default(); self.buffers.len()];
        self.walk(&mut |stmt, _| {
            let Some((address, around)) = self.access(stmt) else { return };
            let motion = |var: Var| {
                let term = address.terms.iter().find(|term| term.var == var);
                let (stride, pullback) = term.map_or((0, 0), |term| (term.stride, term.pullback));
                Motion { stride, pullback, last: self.var_max[var.0] }
            };
            let mut bytes = address.offset + around.start..address.offset + around.end;
            for term in address.terms.iter().filter(|term| !vars.contains(&term.var)) {
                let last = self.var_max[term.var.0];
                let (least, greatest) =
                    Motion { stride: term.stride, pullback: term.pullback, last }.bounds(&(0..last + 1));
                bytes = bytes.start + least..bytes.end + greatest;
            }
            let (motions, streams) = (vars.iter().copied().map(motion).collect(), &mut reaches[address.buffer].streams);
            match streams.iter_mut().find(|stream| stream.motions == motions) {
                Some(stream) => stream.bytes = hull(stream.bytes.clone(), bytes),
                None => streams.push(Stream { motions, bytes }),
            }
        });
        reaches
    }
}
