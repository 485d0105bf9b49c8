//! Bytes that constants share with the file that they came from.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{Mmap, UncheckedAdvice};

use crate::PAGE;

/// A slice of a file's content or of other bytes. Cloning it copies nothing.
#[derive(Clone)]
pub struct SharedBytes {
    owner: Arc<Owner>,
    range: Range<usize>,
}

enum Owner {
    Heap(Vec<u8>),
    Mapped(Mmap),
    /// Part of the program itself.
    Linked(&'static [u8]),
    Copied(Snapshot),
    /// Such as the pages that outlive a `Snapshot`.
    Other(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

/// A copy of a file, of which some parts may be kept for longer than the rest.
struct Snapshot {
    pages: Arc<Mmap>,
    /// The start and the end of each.
    kept: Mutex<BTreeSet<(usize, usize)>>,
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let (kept, len) = (self.kept.get_mut().unwrap_or_else(PoisonError::into_inner), self.pages.len());
        // Pages are counted from the address, since a mapping starts on one of the system's own.
        let (base, mut start) = (self.pages.as_ptr().addr(), 0);
        for next in kept.iter().map(|&(start, end)| start..end).chain(kept.first().map(|_| len..len)) {
            let (first, end) = ((base + start).next_multiple_of(PAGE), (base + next.start) / PAGE * PAGE);
            if first < end {
                // SAFETY: the only slices that are left are those that were kept, and these pages hold none of them.
                let _ =
                    unsafe { self.pages.unchecked_advise_range(UncheckedAdvice::DontNeed, first - base, end - first) };
            }
            start = start.max(next.end);
        }
    }
}

impl SharedBytes {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::whole(bytes.len(), Owner::Heap(bytes))
    }

    pub(crate) fn mapped(file: Mmap) -> Self {
        Self::whole(file.len(), Owner::Mapped(file))
    }

    pub fn linked(bytes: &'static [u8]) -> Self {
        Self::whole(bytes.len(), Owner::Linked(bytes))
    }

    /// `owner` must give the same bytes each time.
    pub fn owned_by(owner: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Self {
        Self::whole((*owner).as_ref().len(), Owner::Other(owner))
    }

    pub fn is_linked(&self) -> bool {
        matches!(*self.owner, Owner::Linked(_))
    }

    /// Whether the system reads them from a file, as they are first used.
    pub fn are_paged_in(&self) -> bool {
        matches!(*self.owner, Owner::Mapped(_) | Owner::Linked(_))
    }

    /// `pages` must be anonymous.
    pub(crate) fn copied(pages: Mmap) -> Self {
        Self::whole(pages.len(), Owner::Copied(Snapshot { pages: Arc::new(pages), kept: Mutex::default() }))
    }

    fn whole(len: usize, owner: Owner) -> Self {
        Self { owner: Arc::new(owner), range: 0..len }
    }

    /// The part of these bytes at `range`, if it lies within them.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        Some(Self { owner: self.owner.clone(), range: self.range.start + range.start..self.range.start + range.end })
    }

    /// These bytes and the `extra` ones after them, if they can stay where they are while the rest of their file is freed.
    pub fn kept(&self, extra: usize) -> Option<Self> {
        let Owner::Copied(Snapshot { pages, kept }) = &*self.owner else { return None };
        let range = Some(self.range.start..self.range.end + extra).filter(|range| range.end <= pages.len())?;
        // The thread that has the lock may be one that a fork has left behind.
        kept.try_lock().ok()?.insert((range.start, range.end));
        Some(Self { owner: Arc::new(Owner::Other(pages.clone())), range })
    }

    pub fn identity(&self) -> Identity {
        Identity { owner: Arc::downgrade(&self.owner), range: self.range.clone() }
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &*self.owner {
            Owner::Heap(bytes) => bytes,
            Owner::Mapped(pages) => pages,
            Owner::Linked(bytes) => bytes,
            Owner::Copied(Snapshot { pages, .. }) => pages,
            Owner::Other(owner) => (**owner).as_ref(),
        };
        &all[self.range.clone()]
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Names some stored bytes without holding on to them. No other bytes ever have an equal one.
#[derive(Clone, Debug)]
pub struct Identity {
    owner: Weak<Owner>,
    range: Range<usize>,
}

impl Identity {
    /// Whether the bytes may be met again.
    pub fn is_alive(&self) -> bool {
        self.owner.strong_count() > 0
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.owner.ptr_eq(&other.owner) && self.range == other.range
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.owner.as_ptr(), &self.range).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    #[test]
    fn kept_bytes_outlive_the_rest_of_their_file() {
        let mut pages = MmapMut::map_anon(16 * PAGE).unwrap();
        pages.fill(7);
        let file = SharedBytes::copied(pages.make_read_only().unwrap());
        let keep = |range: Range<usize>| file.slice(range).unwrap().kept(64);
        let parts = [9 * PAGE - 1..10 * PAGE, 2 * PAGE + 1..6 * PAGE, 3 * PAGE..4 * PAGE].map(keep);
        assert!(keep(15 * PAGE..16 * PAGE).is_none());
        drop(file);
        let parts = parts.map(Option::unwrap);
        assert!(parts.iter().all(|part| part.iter().all(|&byte| byte == 7)));
        let all = SharedBytes { range: 0..16 * PAGE, ..parts[0].clone() };
        assert!(!cfg!(target_os = "linux") || [PAGE, 7 * PAGE + PAGE / 2, 13 * PAGE].iter().any(|&at| all[at] == 0));
    }
}
