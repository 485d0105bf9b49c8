//! A small cache that forgets what was used longest ago.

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
