//! Chooses how a kernel's domain is cut into tasks for threads.

/// A loop is long enough to share among threads from this many iterations.
const ENOUGH_TASKS: usize = 12;

/// The dimension whose loop threads share: the first of `preferred` that has enough iterations, or else the longest.
pub fn parallel_axis(preferred: &[usize], iterations: impl Fn(usize) -> usize) -> Option<usize> {
    preferred.iter().copied().rev().max_by_key(|&dim| iterations(dim).min(ENOUGH_TASKS))
}
