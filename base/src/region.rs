//! Aligned memory that comes straight from the operating system, and goes back to it when dropped.

use std::ops::Range;
use std::{io, slice};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use crate::PAGE;

/// A transparent huge page on x86-64, and on aarch64 with 4 KiB pages.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// From here on a region has more small pages than a first-level TLB holds, and rounding it up at most doubles it.
pub(crate) const HUGE_FROM: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot allocate {bytes} bytes for {purpose}: {cause}")]
pub struct Refused {
    purpose: &'static str,
    bytes: usize,
    cause: io::Error,
}

/// A system without them refuses, and the memory works all the same.
pub(crate) fn ask_for_huge_pages(start: *mut u8, len: usize) {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: this advice changes no content.
    unsafe {
        libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE);
    }
    let _ = (start, len);
}

/// Gives the system back the freed memory that the allocator holds on to. That takes time in proportion to the heap.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only what is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Zeroed bytes that start on a page boundary.
pub struct Region {
    /// None if it is empty.
    map: Option<MmapRaw>,
    offset: usize,
    len: usize,
}

impl Region {
    pub fn new(bytes: usize, purpose: &'static str) -> Result<Self, Refused> {
        let region = match bytes {
            0 => Ok(Self { map: None, offset: 0, len: 0 }),
            1..HUGE_FROM => Self::map(bytes).map(|map| Self { map: Some(map), offset: 0, len: bytes }),
            _ => Self::map_huge(bytes),
        };
        region.map_err(|cause| Refused { purpose, bytes, cause })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.map
            .as_ref()
            .map_or(std::ptr::without_provenance_mut(HUGE_PAGE), |map| map.as_mut_ptr().wrapping_add(self.offset))
    }

    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this region's alone, and holds `len` bytes from its start.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: as for `bytes_mut`.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }

    /// Gives the system back the whole pages among these bytes.
    ///
    /// # Safety
    /// They are never used again.
    pub unsafe fn release(&self, bytes: Range<usize>) {
        let base = self.start().addr();
        let (first, end) = ((base + bytes.start).next_multiple_of(PAGE), (base + bytes.end) / PAGE * PAGE);
        if let Some(map) = self.map.as_ref().filter(|_| first < end) {
            let offset = first - map.as_ptr().addr();
            // SAFETY: the caller's word. If the system refuses, the pages only stay for longer.
            let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, end - first) };
        }
    }

    fn map(bytes: usize) -> io::Result<MmapRaw> {
        Ok(MmapOptions::new().len(bytes).map_anon()?.into())
    }

    /// Only whole, aligned ranges become huge pages, so this maps one more than it needs. The slack is never touched.
    fn map_huge(bytes: usize) -> io::Result<Self> {
        let padded = bytes.checked_next_multiple_of(HUGE_PAGE).and_then(|rounded| rounded.checked_add(HUGE_PAGE));
        let map = Self::map(padded.ok_or(io::ErrorKind::OutOfMemory)?)?;
        let offset = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        ask_for_huge_pages(map.as_mut_ptr().wrapping_add(offset), map.len() - HUGE_PAGE);
        Ok(Self { map: Some(map), offset, len: bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_are_aligned_and_long_enough() {
        for bytes in [0, 1, 4097, HUGE_FROM - 1, HUGE_FROM, HUGE_PAGE, HUGE_PAGE + 1] {
            let region = Region::new(bytes, "a test").unwrap();
            let alignment = if bytes < HUGE_FROM { 4096 } else { HUGE_PAGE };
            assert_eq!(region.start().addr() % alignment, 0, "{bytes}");
            assert!(region.offset + bytes <= region.map.map_or(0, |map| map.len()), "{bytes}");
        }
    }

    #[test]
    fn too_much_memory_is_an_error() {
        for bytes in [1 << 62, usize::MAX - HUGE_PAGE, usize::MAX] {
            let message = Region::new(bytes, "the arena").err().unwrap().to_string();
            assert!(message.starts_with(&format!("cannot allocate {bytes} bytes for the arena")), "{message}");
        }
    }
}
