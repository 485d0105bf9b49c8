//! What a host can lend to a run, or use to stop one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tosajit_runtime::{HostPool, Run};

/// A host's own threads, for [`Options::thread_pool`](crate::Options::thread_pool).
///
/// A run calls [`ThreadPool::run`] for each large kernel, and most last microseconds, so the threads should be kept awake.
///
/// ```
/// struct Scoped;
///
/// impl tosajit::ThreadPool for Scoped {
///     fn threads(&self) -> usize {
///         4
///     }
///
///     fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
///         std::thread::scope(|scope| (0..count).for_each(|index| _ = scope.spawn(move || task(index))));
///     }
/// }
///
/// let options = tosajit::Options::new().thread_pool(std::sync::Arc::new(Scoped));
/// ```
pub trait ThreadPool: Send + Sync {
    /// How many tasks can run at once.
    fn threads(&self) -> usize;

    /// Calls `task` with each number below `count`, on any threads and in any order, and returns when all calls have.
    ///
    /// No task waits for another: one that starts early takes over the work of those that have not.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

pub(crate) struct Lent(pub(crate) Arc<dyn ThreadPool>);

impl HostPool for Lent {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.0.run(count, task);
    }
}

/// Stops, from any thread, the runs that [were given it](RunOptions::cancellation). Its clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// One that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the runs that are under way, and later ones too.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lets later runs go ahead again.
    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }

    /// Whether it has been cancelled since it was made or reset.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// The choices of [`Session::run_with`](crate::Session::run_with). A run looks at its cancellation and its deadline before
/// each kernel, so they also end a `while_loop`.
#[derive(Default)]
#[must_use]
pub struct RunOptions<'a>(pub(crate) Run<'a>);

impl<'a> RunOptions<'a> {
    /// The session's own arena, no cancellation and no deadline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Works in this memory. It needs [`Model::arena_bytes`](crate::Model::arena_bytes) bytes, at a multiple of
    /// [`Model::ARENA_ALIGNMENT`](crate::Model::ARENA_ALIGNMENT). Its content does not matter, before or after.
    pub fn arena(self, arena: &'a mut [u8]) -> Self {
        Self(Run { arena: Some(arena), ..self.0 })
    }

    /// Ends the run with [`Error::Cancelled`](crate::Error::Cancelled) once this is cancelled.
    pub fn cancellation(self, cancellation: &'a Cancellation) -> Self {
        Self(Run { cancelled: Some(&cancellation.0), ..self.0 })
    }

    /// Calls `should_stop` on the running thread before each repeat of a `while_loop`, and ends the run with
    /// [`Error::Cancelled`](crate::Error::Cancelled) if it says so. This suits a host that must be polled, as for signals.
    pub fn poll(self, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self(Run { should_stop: Some(should_stop), ..self.0 })
    }

    /// Ends the run with [`Error::DeadlinePassed`](crate::Error::DeadlinePassed) at this time.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self(Run { deadline: Some(deadline), ..self.0 })
    }
}

impl fmt::Debug for RunOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunOptions").field("deadline", &self.0.deadline).finish_non_exhaustive()
    }
}
