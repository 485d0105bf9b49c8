//! What a host lends to a run, or uses to stop one.

use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use tosajit::Cancellation;

use crate::pointers::{array_mut, create, destroy, required};
use crate::status::{Failure, Status, guard};

/// What the address of a host's arena must be a multiple of.
pub const TOSAJIT_ARENA_ALIGNMENT: usize = 64;

/// cbindgen:ignore
const _: () = assert!(TOSAJIT_ARENA_ALIGNMENT == tosajit::Model::ARENA_ALIGNMENT);

/// A host's arena, a timeout and a cancellation, for any number of runs. Without an arena, runs may share it at once.
pub struct RunOptions {
    arena: (*mut c_void, usize),
    timeout: Option<Duration>,
    cancellation: Cancellation,
}

impl RunOptions {
    /// # Safety
    /// The arena must be live, and used by nothing else, until the run ends.
    #[inline]
    pub(crate) unsafe fn for_run(&self) -> Result<tosajit::RunOptions<'_>, Failure> {
        let mut options = tosajit::RunOptions::new().cancellation(&self.cancellation);
        if let Some(deadline) = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
            options = options.deadline(deadline);
        }
        if let Some((start, bytes)) = self.arena() {
            // SAFETY: the caller's word.
            options = options.arena(unsafe { array_mut(start.cast(), bytes, "arena") }?);
        }
        Ok(options)
    }

    #[inline]
    pub(crate) fn arena(&self) -> Option<(*mut c_void, usize)> {
        Some(self.arena).filter(|(start, _)| !start.is_null())
    }
}

/// Makes options with no arena and no timeout, which are not cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_run_options_create(out: *mut *mut RunOptions) -> Status {
    // SAFETY: the header's rules.
    unsafe {
        create(out, || Ok(RunOptions { arena: (ptr::null_mut(), 0), timeout: None, cancellation: Cancellation::new() }))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_run_options_destroy(options: Option<Box<RunOptions>>) {
    destroy(options);
}

/// Has runs work in this memory, or in the session's own if it is NULL. It needs tosajit_model_arena_bytes bytes, at a
/// multiple of TOSAJIT_ARENA_ALIGNMENT. Its content does not matter, and between runs it is the host's to use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_run_options_set_arena(
    options: Option<&mut RunOptions>,
    arena: *mut c_void,
    bytes: usize,
) -> Status {
    guard(|| required(options, "options").map(|options| options.arena = (arena, bytes)))
}

/// Ends each run with TOSAJIT_ERROR_TIMEOUT, before its next kernel, once it has lasted this long. 0 means never.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_run_options_set_timeout(options: Option<&mut RunOptions>, nanoseconds: u64) -> Status {
    let timeout = (nanoseconds != 0).then(|| Duration::from_nanos(nanoseconds));
    guard(|| required(options, "options").map(|options| options.timeout = timeout))
}

/// While `cancelled` is true, runs end with TOSAJIT_ERROR_CANCELLED before their next kernel. Any thread may call this,
/// even during a run.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_run_options_set_cancelled(options: Option<&RunOptions>, cancelled: bool) -> Status {
    let switch = if cancelled { Cancellation::cancel } else { Cancellation::reset };
    guard(|| required(options, "options").map(|options| switch(&options.cancellation)))
}
