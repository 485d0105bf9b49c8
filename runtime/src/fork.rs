//! Tells whether this is still the process that made something. The child of a `fork` has its parent's memory, but only
//! the thread that forked: the others cannot be joined, and never release their locks.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The forks that led to this process. Unlike a process ID, it takes no system call to read, and no descendant repeats it.
static FORKS: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// A process, as distinct from those that are forked from it.
#[derive(Clone, Copy, Debug)]
pub struct Process(usize);

impl Process {
    pub fn current() -> Self {
        // Not a `Once`, in which a child could wait for ever. Threads that race here only make a fork count twice.
        static COUNTING: AtomicBool = AtomicBool::new(false);
        // SAFETY: the handler only adds to an atomic.
        if !COUNTING.load(Acquire) && unsafe { libc::pthread_atfork(None, None, Some(count_fork)) } == 0 {
            COUNTING.store(true, Release);
        }
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
