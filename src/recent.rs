//! A small cache that forgets what was used longest ago.

use std::sync::{Mutex, MutexGuard};

use tosajit_runtime::Process;

/// Enough for the batch sizes or the padded lengths that a server sees. `Model::specialize` states it.
const CAPACITY: usize = 32;

/// The most recently used entry comes first.
pub(crate) struct Recent<T>(Vec<T>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Recent<T> {
    /// Finding an entry counts as using it.
    #[inline]
    pub(crate) fn find(&mut self, wanted: impl FnMut(&T) -> bool) -> Option<&mut T> {
        let position = self.0.iter().position(wanted)?;
        self.0[..=position].rotate_right(1);
        self.latest()
    }

    #[inline]
    pub(crate) fn latest(&mut self) -> Option<&mut T> {
        self.0.first_mut()
    }

    pub(crate) fn insert(&mut self, entry: T) -> &mut T {
        self.0.truncate(CAPACITY - 1);
        self.0.insert(0, entry);
        &mut self.0[0]
    }
}

/// A [`Recent`] that threads share.
pub(crate) struct SharedRecent<T> {
    entries: Mutex<Recent<T>>,
    maker: Process,
}

impl<T> Default for SharedRecent<T> {
    fn default() -> Self {
        Self { entries: Mutex::default(), maker: Process::current() }
    }
}

impl<T> SharedRecent<T> {
    /// None if the caller must do without the cache. A forked child does not wait for it, since the thread that has it may
    /// have stayed in the parent.
    pub(crate) fn lock(&self) -> Option<MutexGuard<'_, Recent<T>>> {
        if self.maker.is_current() { self.entries.lock().ok() } else { self.entries.try_lock().ok() }
    }
}
