//! Runs the tiles of a pipeline, each in the scratch memory of the thread that claimed it.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use tosajit_image::abi::Entry;
use tosajit_image::{Pipeline, Place};

use crate::Program;
use crate::schedule::Piece;

/// What one thread brings to a pipeline. It has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Bench {
    scratch: AtomicPtr<u8>,
    /// The tile that can go on from what the scratch memory holds.
    next: Option<usize>,
    /// Room for the arguments of a call.
    arguments: Vec<AtomicPtr<u8>>,
}

impl Bench {
    pub(crate) fn new(program: &Program) -> Self {
        let most = program.outline.steps.iter().map(|step| step.arguments.len()).max().unwrap_or(0);
        Self { scratch: AtomicPtr::default(), next: None, arguments: (0..most).map(|_| AtomicPtr::default()).collect() }
    }

    /// Readies it for a pipeline.
    pub(crate) fn clear(&mut self, scratch: *mut u8) {
        (self.scratch, self.next) = (AtomicPtr::new(scratch), None);
    }
}

/// A pipeline, as one script runs it.
pub(crate) struct Line {
    pub(crate) pipeline: Pipeline,
    /// For each step, where its arguments start among the script's addresses.
    pub(crate) arguments: Vec<usize>,
}

impl Line {
    /// Hands each call to `make`, with its arguments.
    ///
    /// # Safety
    /// The bench must have been cleared with live scratch memory of the pipeline's size, which nothing else uses.
    pub(crate) unsafe fn run(
        &self,
        tiles: Range<usize>,
        program: &Program,
        addresses: &[AtomicPtr<u8>],
        bench: &mut Bench,
        mut make: impl FnMut(Entry, &[AtomicPtr<u8>], Piece),
    ) {
        let scratch = *bench.scratch.get_mut();
        for index in tiles {
            let (tile, goes_on) = (&self.pipeline.tiles[index], bench.next.replace(index + 1) == Some(index));
            for kept in tile.kept.iter().filter(|_| goes_on) {
                // SAFETY: the compiler checked that both places are in the scratch memory.
                unsafe { ptr::copy(scratch.add(kept.from), scratch.add(kept.to), kept.bytes) };
            }
            for call in tile.calls.iter().filter(|call| !goes_on || call.fresh < call.tasks.end) {
                let index = self.pipeline.steps.start + call.step;
                let (step, addresses) = (&program.outline.steps[index], &addresses[self.arguments[call.step]..]);
                for (position, (&place, &shift)) in step.arguments.iter().zip(&call.shifts).enumerate() {
                    let start = match place {
                        Place::Scratch(offset) => scratch.wrapping_add(offset),
                        _ => addresses[position].load(Relaxed),
                    };
                    *bench.arguments[position].get_mut() = start.wrapping_offset(shift as isize);
                }
                let tasks = if goes_on { call.fresh } else { call.tasks.start }..call.tasks.end;
                make(program.entries[step.kernel], &bench.arguments, Piece { step: index, tasks });
            }
        }
    }
}
