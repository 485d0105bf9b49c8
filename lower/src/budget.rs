//! Keeps the memory of a compilation in proportion to its model.
//!
//! A small model can ask for vast constants: weights that are one repeated value, an ARGMAX over a long axis, or one
//! constant that many operators each rearrange.

use std::cell::Cell;

use tosajit_frontend::memory::{self, OutOfMemory};
use tosajit_frontend::{Graph, Op, OpKind};

use crate::error::{Error, describe};
use crate::memo::Memo;

/// What any model may take.
const ALLOWANCE: usize = 512 << 20;
/// And for each byte of its constants. Decoding and packing an FP8 weight makes 8 of it.
const MAX_GROWTH: usize = 16;
/// Splat weights are packed as constants up to this total. Further ones are packed in each run, in the arena.
const SPLAT_BYTES: usize = 256 << 20;
/// The copies that are made of one entry of a table.
const ENTRY_BYTES: usize = 24;
/// Less than this is not asked of the system beforehand: a kernel's IR and code take as much.
const SMALL: usize = 256 << 10;

pub struct Budget {
    pub memo: Memo,
    limit: usize,
    spent: Cell<usize>,
    splats: Cell<usize>,
    refused: Cell<Option<OutOfMemory>>,
}

impl Budget {
    pub fn new(graph: &Graph, memo: Memo) -> Budget {
        let (spent, splats, refused) = Default::default();
        Budget { memo, limit: ALLOWANCE + MAX_GROWTH * graph.constant_bytes(), spent, splats, refused }
    }

    /// Whether the system has so many bytes for work that is about to start. If not, the caller leaves the work undone,
    /// and the next `check` fails.
    pub fn affords(&self, bytes: usize) -> bool {
        if self.refused.get().is_none() && bytes >= SMALL && !memory::is_available(bytes) {
            self.refused.set(Some(OutOfMemory { bytes }));
        }
        self.refused.get().is_none()
    }

    /// Notes memory that has been taken. `check` then ends the compilation, soon enough.
    pub fn spend(&self, bytes: usize) {
        self.spent.set(self.spent.get().saturating_add(bytes));
    }

    /// Notes the tables that `op` is about to need, which have an entry for each position along some axes.
    pub fn spend_on_tables(&self, graph: &Graph, op: &Op) {
        let (input, output) = (|| graph.shape(op.operands[0]), || graph.shape(op.results[0]));
        let entries = match op.kind {
            OpKind::Argmax | OpKind::Argmin => input()[op.axis()],
            OpKind::Fft2d | OpKind::Rfft2d => 12 * (input()[1] + input()[2]),
            OpKind::Resize => 3 * (output()[1] + output()[2]),
            OpKind::TransposeConv2d => output()[1] + output()[2],
            _ => 0,
        };
        self.spend_on_entries(entries);
    }

    pub fn spend_on_entries(&self, entries: usize) {
        self.spend(entries.saturating_mul(ENTRY_BYTES));
        if !self.is_spent() {
            self.affords(entries * ENTRY_BYTES);
        }
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > self.limit || self.refused.get().is_some()
    }

    /// `op` is the operator to blame.
    pub fn check(&self, op: Option<&Op>) -> Result<(), Error> {
        self.refused.get().map_or(Ok(()), Err)?;
        match self.is_spent() {
            true => Err(Error::Unsupported { operator: op.map_or("a copy".into(), describe), reason: SPENT }),
            false => Ok(()),
        }
    }

    /// Whether there is room to pack splat weights into so many bytes, which are then taken.
    pub fn takes_splat(&self, bytes: usize) -> bool {
        let total = Some(self.splats.get().saturating_add(bytes)).filter(|&total| total <= SPLAT_BYTES);
        total.inspect(|&total| self.splats.set(total)).is_some()
    }
}

pub const SPENT: &str =
    "the tables, packed weights and partial sums would pass the limit of 512 MiB plus 16 times the model's constants";
