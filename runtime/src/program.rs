//! The immutable part of a compiled model.

use tosajit_lower::plan::{ALIGNMENT, Place, Plan, Step};

use crate::Error;
use crate::memory::Region;

/// A kernel: runs the tasks `begin..end` on the buffers whose addresses are listed at `buffers`.
pub type Entry = unsafe extern "C" fn(buffers: *const *mut u8, begin: usize, end: usize);

/// The steps of a plan, its constants and the addresses of its kernels. Any number of sessions may share one.
pub struct Program {
    pub(crate) steps: Vec<Step>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) arena_bytes: usize,
    pub(crate) input_bytes: Vec<usize>,
    pub(crate) output_bytes: Vec<usize>,
    constants: Region,
    constant_offsets: Vec<usize>,
}

impl Program {
    /// Takes over `plan`, less its loop IR. `entry` gives the address of each kernel.
    ///
    /// # Safety
    /// `entry(k)` must behave as `plan.kernels[k]` does, and stay callable for as long as the program is run. The plan
    /// must be right about which tasks and steps may run at once.
    pub unsafe fn new(plan: Plan, entry: impl FnMut(usize) -> Entry) -> Result<Self, Error> {
        for (index, step) in plan.steps.iter().enumerate() {
            check_bounds(&plan, step).map_err(|fault| Error::Plan { step: index, fault })?;
        }
        let Plan { kernels, steps, constants, arena_bytes, input_bytes, output_bytes } = plan;
        let entries = (0..kernels.len()).map(entry).collect();
        drop(kernels);
        let (constants, constant_offsets) = pack(constants)?;
        Ok(Self { steps, entries, arena_bytes, input_bytes, output_bytes, constants, constant_offsets })
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    pub(crate) fn constant(&self, index: usize) -> *mut u8 {
        self.constants.start().wrapping_add(self.constant_offsets[index])
    }
}

/// Moves the blobs into one region, and says where each went. They are freed one by one, to keep the peak low.
fn pack(blobs: Vec<Vec<u8>>) -> Result<(Region, Vec<usize>), Error> {
    let padded = |blob: &Vec<u8>| blob.len().next_multiple_of(ALIGNMENT);
    let region = Region::new(blobs.iter().map(padded).sum(), "the constants")?;
    let mut offsets = Vec::with_capacity(blobs.len());
    let mut offset = 0;
    for blob in blobs {
        // SAFETY: the region is new, and as long as the padded blobs together.
        unsafe { region.start().add(offset).copy_from_nonoverlapping(blob.as_ptr(), blob.len()) };
        offsets.push(offset);
        offset += padded(&blob);
    }
    Ok((region, offsets))
}

/// The loop IR's verifier keeps a kernel within its buffers. This keeps those buffers within the memory of a run.
fn check_bounds(plan: &Plan, step: &Step) -> Result<(), &'static str> {
    let holds = |place: Place, bytes: usize| {
        let room = match place {
            Place::Input(index) => plan.input_bytes.get(index).copied(),
            Place::Output(index) => plan.output_bytes.get(index).copied(),
            Place::Constant(index) => plan.constants.get(index).map(Vec::len),
            Place::Arena(offset) => plan.arena_bytes.checked_sub(offset),
        };
        room.is_some_and(|room| bytes <= room)
    };
    let kernel = plan.kernels.get(step.kernel).ok_or("has no kernel")?;
    if kernel.buffers.len() != step.arguments.len() {
        return Err("has the wrong number of arguments");
    }
    for (buffer, &place) in kernel.buffers.iter().zip(&step.arguments) {
        if !holds(place, buffer.bytes) {
            return Err("reaches past the end of a buffer");
        }
        if buffer.written && matches!(place, Place::Input(_) | Place::Constant(_)) {
            return Err("writes to an input or a constant");
        }
    }
    for check in &step.checks {
        if !matches!(check.width, 4 | 8) || !holds(check.place, check.count.saturating_mul(check.width)) {
            return Err("has a malformed index check");
        }
    }
    Ok(())
}
