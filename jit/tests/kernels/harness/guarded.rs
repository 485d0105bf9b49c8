//! Buffers that a stray access cannot miss.

use std::ops::Range;

use region::{Allocation, Protection};

/// As a float it is huge, and as an integer far from any zero point or padding.
const JUNK: u8 = 0x6b;

/// Bytes in pages of junk that lie between two inaccessible ones.
pub struct Guarded {
    mapping: Allocation,
    pages: Range<usize>,
    pub bytes: Range<usize>,
}

impl Guarded {
    pub fn new(len: usize, alignment: usize, at_start: bool) -> Guarded {
        let page = region::page::size();
        let pages = page..page + len.max(1).next_multiple_of(page);
        let start = if at_start { pages.start } else { pages.end - len.next_multiple_of(alignment) };
        let mapping = region::alloc(pages.end + page, Protection::NONE).expect("memory");
        let mut buffer = Guarded { mapping, pages, bytes: start..start + len };
        buffer.protect(Protection::READ_WRITE);
        // SAFETY: the pages have just become writable.
        unsafe { buffer.at(buffer.pages.start).write_bytes(JUNK, buffer.pages.len()) };
        buffer
    }

    pub fn holding(content: &[u8], alignment: usize, at_start: bool) -> Guarded {
        let buffer = Guarded::new(content.len(), alignment, at_start);
        // SAFETY: the buffer is new, writable, and as long as `content`.
        unsafe { buffer.at(buffer.bytes.start).copy_from(content.as_ptr(), content.len()) };
        buffer
    }

    pub fn read_only(content: &[u8], alignment: usize, at_start: bool) -> Guarded {
        let mut buffer = Guarded::holding(content, alignment, at_start);
        buffer.protect(Protection::READ);
        buffer
    }

    fn protect(&mut self, protection: Protection) {
        // SAFETY: the pages are part of this buffer's own mapping, and nothing borrows them.
        unsafe { region::protect(self.at(self.pages.start), self.pages.len(), protection) }.expect("a mapping");
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut().wrapping_add(offset)
    }

    pub fn read(&self, range: Range<usize>) -> Vec<u8> {
        assert!(self.pages.start <= range.start && range.end <= self.pages.end);
        // SAFETY: the range lies in the readable pages, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.at(range.start), range.len()) }.to_vec()
    }

    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes lie in the readable pages.
        unsafe { std::slice::from_raw_parts(self.at(self.bytes.start), self.bytes.len()) }
    }

    /// Not for a buffer that is read-only.
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the bytes lie in this buffer's own pages.
        unsafe { std::slice::from_raw_parts_mut(self.at(self.bytes.start), self.bytes.len()) }
    }

    pub fn is_intact_around(&self) -> bool {
        let margins = [self.pages.start..self.bytes.start, self.bytes.end..self.pages.end];
        margins.into_iter().all(|margin| self.read(margin.clone()) == vec![JUNK; margin.len()])
    }
}
