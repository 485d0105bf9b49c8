//! Lets a worker get off the caller's core.
//!
//! Linux often starts or wakes a thread on the core of the thread that asked for it, and may leave the two there for
//! tens of milliseconds while another core idles. Nothing is pinned: the worker moves once, and is free again.

pub(crate) use system::{current, leave};

#[cfg(target_os = "linux")]
mod system {
    /// A bit for each core, laid out as in `cpu_set_t`.
    type Cores = [u64; 16];

    /// The core that this thread is on.
    pub(crate) fn current() -> Option<usize> {
        // SAFETY: the call has no preconditions.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }

    /// Moves this thread to another of the cores that it may use, if there is one.
    pub(crate) fn leave(core: usize) {
        let granted = || {
            let mut cores = Cores::default();
            // SAFETY: the call is given the size of the set.
            (unsafe { libc::sched_getaffinity(0, size_of::<Cores>(), cores.as_mut_ptr().cast()) } == 0).then_some(cores)
        };
        // SAFETY: likewise.
        let request =
            |cores: Cores| unsafe { libc::sched_setaffinity(0, size_of::<Cores>(), cores.as_ptr().cast()) } == 0;
        leave_with(core, granted, request);
    }

    /// A thread is `granted` the cores of its last `request` that are in its cpuset, and since Linux 6.2 the request
    /// outlasts changes of the cpuset. So a thread that had all of its cpuset must end by requesting every core, or it
    /// would never get those that the cpuset gains.
    fn leave_with(core: usize, granted: impl Fn() -> Option<Cores>, request: impl Fn(Cores) -> bool) {
        let Some(allowed) = granted() else { return };
        let mut others = allowed;
        let Some(word) = others.get_mut(core / 64) else { return };
        *word &= !(1 << (core % 64));
        // An empty set is refused.
        if request(others) && !(request([u64::MAX; 16]) && granted() == Some(allowed)) {
            request(allowed);
        }
    }

    #[cfg(test)]
    mod tests {
        use std::cell::Cell;

        use super::*;

        /// What a thread has requested once it has left core 0, under the kernel's rule.
        fn last_request(cpuset: u64, requested: u64) -> u64 {
            let (requested, has_left) = (Cell::new(requested), Cell::new(false));
            let granted = || Some(std::array::from_fn(|word| if word == 0 { cpuset & requested.get() } else { 0 }));
            leave_with(0, granted, |[cores, ..]| {
                has_left.set(has_left.get() || cores & 1 == 0);
                (cores & cpuset != 0).then(|| requested.set(cores)).is_some()
            });
            assert!(has_left.get());
            requested.get()
        }

        #[test]
        fn a_worker_ends_as_free_or_as_confined_as_it_began() {
            assert_eq!(last_request(0b0011, u64::MAX), u64::MAX);
            assert_eq!(last_request(0b0001, u64::MAX), u64::MAX);
            assert_eq!(last_request(0b1111, 0b0101), 0b0101);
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
