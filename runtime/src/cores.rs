//! Counts the cores that are worth a thread, and lets a worker get off the caller's.
//!
//! Linux often starts or wakes a thread on the core of the thread that asked for it, and may leave the two there for
//! tens of milliseconds while another core idles. Nothing is pinned: the worker moves once, and is free again.

use std::num::NonZero;

pub(crate) use system::{current, leave};

/// The cores that this process may use, but for the little ones. The last piece of each kernel would wait for those.
pub fn fast_cores() -> usize {
    let all = std::thread::available_parallelism().map_or(1, NonZero::get);
    system::fast_cores().map_or(all, |fast| fast.clamp(1, all))
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod system {
    /// A bit for each core, laid out as in `cpu_set_t`.
    type Cores = [u64; 16];

    /// The core that this thread is on.
    pub(crate) fn current() -> Option<usize> {
        // SAFETY: the call has no preconditions.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }

    /// Those that this thread may use.
    fn granted() -> Option<Cores> {
        let mut cores = Cores::default();
        // SAFETY: the call is given the size of the set.
        (unsafe { libc::sched_getaffinity(0, size_of::<Cores>(), cores.as_mut_ptr().cast()) } == 0).then_some(cores)
    }

    /// None if the system does not rate its cores.
    pub(super) fn fast_cores() -> Option<usize> {
        let granted = granted()?;
        let capacity = |core| {
            std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{core}/cpu_capacity")).ok()?.trim().parse().ok()
        };
        let cores = (0..64 * granted.len()).filter(|core| granted[core / 64] >> (core % 64) & 1 == 1);
        Some(count_fast(&cores.map(capacity).collect::<Option<Vec<_>>>()?))
    }

    /// A phone has little cores with about a third of its fastest one's capacity, and middle ones with over half.
    fn count_fast(capacities: &[u64]) -> usize {
        let fastest = capacities.iter().copied().max().unwrap_or(0);
        capacities.iter().filter(|&&capacity| 2 * capacity >= fastest).count()
    }

    /// Moves this thread to another of the cores that it may use, if there is one.
    pub(crate) fn leave(core: usize) {
        // SAFETY: the call is given the size of the set.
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
        fn little_cores_count_only_where_there_are_no_others() {
            assert_eq!(count_fast(&[280, 280, 280, 280, 855, 855, 855, 1024]), 4);
            assert_eq!(count_fast(&[280, 280, 280]), 3);
        }

        #[test]
        fn a_worker_ends_as_free_or_as_confined_as_it_began() {
            assert_eq!(last_request(0b0011, u64::MAX), u64::MAX);
            assert_eq!(last_request(0b0001, u64::MAX), u64::MAX);
            assert_eq!(last_request(0b1111, 0b0101), 0b0101);
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    pub(crate) fn current() -> Option<usize> {
        None
    }

    pub(crate) fn leave(_core: usize) {}

    /// Level 0 is that of the performance cores.
    #[cfg(target_vendor = "apple")]
    pub(super) fn fast_cores() -> Option<usize> {
        tosajit_image::cpu::sysctl(c"hw.perflevel0.logicalcpu").map(|count| count as usize)
    }

    #[cfg(not(target_vendor = "apple"))]
    pub(super) fn fast_cores() -> Option<usize> {
        None
    }
}
