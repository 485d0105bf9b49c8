//! Writes a file, in which equal constants and equal code are stored once.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use super::{CHECKED_FROM, Catalog, Contents, HEADER_BYTES, MAGIC, Section, VERSION, checksum};
use crate::abi::{ALIGNMENT, OVERREAD};

/// That of Apple silicon, and of newer Android.
const PAGE: usize = 16 << 10;
/// A section of so many bytes starts on a page. For a smaller one, that would waste too much.
const PAGED_FROM: usize = 4 * PAGE;

/// Where everything goes in a file. That is its data, and then its code.
pub struct Layout<'a> {
    head: Vec<u8>,
    placed: Placed<'a>,
    /// The sections that hold constants.
    constants: usize,
}

#[derive(Default)]
struct Placed<'a> {
    sections: Vec<(Section, &'a [u8])>,
    end: usize,
}

impl<'a> Placed<'a> {
    /// Gives each distinct one of `all` a section, and returns the sections by the bytes' addresses.
    fn add(&mut self, all: impl Iterator<Item = &'a [u8]>) -> HashMap<*const [u8], usize> {
        let (mut by_address, mut by_checksum) = (HashMap::new(), HashMap::new());
        for bytes in all {
            by_address.entry(&raw const *bytes).or_insert_with(|| {
                let checksum = checksum(bytes);
                let alike: &mut Vec<usize> = by_checksum.entry(checksum).or_default();
                alike.iter().copied().find(|&index| self.sections[index].1 == bytes).unwrap_or_else(|| {
                    let offset = self.end.next_multiple_of(if bytes.len() >= PAGED_FROM { PAGE } else { ALIGNMENT });
                    self.end = offset + bytes.len() + OVERREAD;
                    alike.push(self.sections.len());
                    self.sections.push((Section { offset, bytes: bytes.len(), checksum }, bytes));
                    self.sections.len() - 1
                })
            });
        }
        by_address
    }

    /// Where the section of this number starts, or would.
    fn offset(&self, index: usize) -> usize {
        self.sections.get(index).map_or(self.end, |(section, _)| section.offset)
    }

    fn write(&self, sections: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        sections.into_iter().try_for_each(|index| {
            let (section, bytes) = self.sections[index];
            let padding = self.offset(index + 1) - section.offset - bytes.len();
            out.write_all(bytes)?;
            io::copy(&mut io::repeat(0).take(padding as u64), out).map(drop)
        })
    }
}

/// Its spare bytes may be anything, so they are not saved.
fn content(constant: &[u8]) -> &[u8] {
    &constant[..constant.len() - OVERREAD]
}

impl<'a> Layout<'a> {
    pub fn new(contents: &'a Contents) -> Self {
        let mut placed = Placed::default();
        let constant_at = placed.add(contents.images().flat_map(|image| &image.constants).map(|bytes| content(bytes)));
        let constants = placed.sections.len();
        let code_at = placed.add(contents.images().map(|image| &*image.code));
        let numbered = contents.clone().map(
            |code| code_at.get(&(&raw const **code)).copied(),
            |constant| constant_at.get(&(&raw const *content(constant))).copied(),
        );
        let sections = Vec::from_iter(placed.sections.iter().map(|&(section, _)| section));
        let alignment = if sections.iter().any(|section| section.bytes >= PAGED_FROM) { PAGE } else { ALIGNMENT };

        let mut head = vec![0; HEADER_BYTES];
        let catalog = Catalog { contents: numbered.expect("all were placed"), sections };
        minicbor::encode(catalog, &mut head).expect("a `Vec` takes anything");
        head.resize(head.len().next_multiple_of(alignment), 0);
        let lengths = [head.len() + placed.end, head.len()].map(|length| (length as u64).to_le_bytes());
        head[CHECKED_FROM..HEADER_BYTES].copy_from_slice(lengths.as_flattened());
        let start = [MAGIC, VERSION.to_le_bytes(), checksum(&head[CHECKED_FROM..]).to_le_bytes()];
        head[..CHECKED_FROM].copy_from_slice(start.as_flattened());
        Self { head, placed, constants }
    }

    pub fn bytes(&self) -> usize {
        self.head.len() + self.placed.end
    }

    pub fn data_bytes(&self) -> usize {
        self.head.len() + self.placed.offset(self.constants)
    }

    pub fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.head)?;
        self.placed.write(0..self.constants, out)
    }

    pub fn write_code(&self, out: &mut dyn Write) -> io::Result<()> {
        self.placed.write(self.constants..self.placed.sections.len(), out)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_data(out).and_then(|()| self.write_code(out))
    }
}
