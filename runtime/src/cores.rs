//! Lets a worker get off the caller's core.
//!
//! Linux often starts or wakes a thread on the core of the thread that asked for it, and may leave the two there for
//! tens of milliseconds while another core idles. Nothing is pinned: the worker moves once, and is free again.

pub(crate) use system::{current, leave};

#[cfg(target_os = "linux")]
mod system {
    use std::mem;

    /// The core that this thread is on.
    pub(crate) fn current() -> Option<usize> {
        // SAFETY: the call has no preconditions.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }

    /// Moves this thread to another of the cores that it may use, if there is one.
    pub(crate) fn leave(core: usize) {
        const BYTES: usize = size_of::<libc::cpu_set_t>();
        // SAFETY: zeros are the empty set, each call is given the size of its set, and `core` is within one.
        unsafe {
            let mut allowed: libc::cpu_set_t = mem::zeroed();
            if core < BYTES * 8 && libc::sched_getaffinity(0, BYTES, &mut allowed) == 0 {
                let mut others = allowed;
                libc::CPU_CLR(core, &mut others);
                // An empty set is refused.
                if libc::sched_setaffinity(0, BYTES, &others) == 0 {
                    libc::sched_setaffinity(0, BYTES, &allowed);
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(crate) fn current() -> Option<usize> {
        None
    }

    pub(crate) fn leave(_core: usize) {}
}
