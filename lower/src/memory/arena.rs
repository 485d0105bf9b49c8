//! A best-fit allocator of offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Arena {
    pub size: usize,
    /// The gaps, none adjoining another: their ends by their starts, and their starts by their sizes.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Arena {
    pub fn allocate(&mut self, bytes: usize) -> usize {
        let fitting = self.by_size.range((bytes, 0)..).next().map(|&(_, start)| start);
        let at_end = self.by_start.last_key_value().filter(|(_, end)| **end == self.size).map(|(start, _)| *start);
        let start = fitting.or(at_end).unwrap_or(self.size);
        let end = self.take(start).unwrap_or(start);
        self.size = self.size.max(start + bytes);
        if start + bytes < end {
            self.free(start + bytes..end);
        }
        start
    }

    pub fn free(&mut self, Range { mut start, end }: Range<usize>) {
        if let Some((&before, _)) = self.by_start.range(..start).next_back().filter(|(_, end)| **end == start) {
            self.take(before);
            start = before;
        }
        let end = self.take(end).unwrap_or(end);
        self.by_start.insert(start, end);
        self.by_size.insert((end - start, start));
    }

    /// Removes the gap at `start`, and returns its end.
    fn take(&mut self, start: usize) -> Option<usize> {
        let end = self.by_start.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::Arena;

    #[test]
    fn gaps_are_merged_and_reused() {
        let mut arena = Arena::default();
        assert_eq!([10, 20, 30, 5].map(|bytes| arena.allocate(bytes)), [0, 10, 30, 60]);
        arena.free(0..10);
        arena.free(30..60);
        assert_eq!(arena.allocate(8), 0, "the smallest gap that fits");
        arena.free(10..30);
        assert_eq!(arena.allocate(52), 8, "three gaps have become one");
        arena.free(60..65);
        assert_eq!((arena.allocate(7), arena.size), (60, 67), "a gap at the end grows");
    }
}
