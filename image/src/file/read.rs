//! Reads a file. Its checksums find damage, and are no defence against someone who means harm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;
use std::ops::Range;

use tosajit_base::SharedBytes;
use tosajit_base::memory::OutOfMemory;

use super::{CHECKED_FROM, Catalog, Contents, HEADER_BYTES, MAGIC, Section, VERSION, checksum};
use crate::abi::{ALIGNMENT, OVERREAD};

/// Of a file that is used where it lies, the smallest constants are checked up to so many bytes. To check large weights
/// would be to read them all.
const CHECKED_IN_PLACE: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the file is not a compiled model, which `tosajit compile` makes")]
    Unrecognized,
    #[error(
        "the compiled model has version {0} of the format, and this release opens up to {VERSION}: use a newer tosajit"
    )]
    Newer(u64),
    #[error("the compiled model is truncated: it has only {0} bytes")]
    Truncated(usize),
    #[error("the compiled model is damaged: {0}")]
    Damaged(&'static str),
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
}

/// The constants and the code of the result are slices of `file`.
pub fn read(file: &SharedBytes) -> Result<Contents, Error> {
    match file.as_ptr().addr() % ALIGNMENT {
        0 => read_parts(file, None),
        _ => read_parts(&SharedBytes::copy(file)?, None),
    }
}

/// Likewise for a file that was linked into the program in [two parts](super::Layout). The code is not checked: a debugger
/// writes its breakpoints there.
pub fn read_linked(data: &'static [u8], code: &'static [u8]) -> Result<Contents, Error> {
    if [data, code].iter().any(|part| part.as_ptr().addr() % ALIGNMENT != 0) {
        return Err(Error::Damaged("the linker has not kept its alignment"));
    }
    read_parts(&SharedBytes::linked(data), Some(SharedBytes::linked(code)))
}

fn read_parts(data: &SharedBytes, linked: Option<SharedBytes>) -> Result<Contents, Error> {
    let head = checked_head(data, data.len() + linked.as_ref().map_or(0, |code| code.len()))?;
    let Catalog { contents, sections } =
        minicbor::decode(&head[HEADER_BYTES..]).map_err(|_| Error::Damaged("its catalog cannot be read"))?;
    let body = data.slice(head.len()..data.len()).expect("the head is part of the data");

    // They follow the constants.
    let code = contents.images().map(|image| image.code).min().unwrap_or(sections.len())..sections.len();
    let mut constants =
        BinaryHeap::from_iter((0..code.start.min(code.end)).map(|index| Reverse((sections[index].bytes, index))));
    let mut budget = if data.are_paged_in() { CHECKED_IN_PLACE } else { usize::MAX };
    let mut checked = iter::from_fn(|| {
        let Reverse((bytes, index)) = constants.pop()?;
        budget = budget.checked_sub(bytes)?;
        Some(index)
    });
    if !checked.all(|index| is_intact(&body, &sections, index)) {
        return Err(Error::Damaged("a constant does not match its checksum"));
    }
    if linked.is_none() && !code.into_iter().all(|index| is_intact(&body, &sections, index)) {
        return Err(Error::Damaged("its code does not match its checksum"));
    }

    let (code, before) = linked.as_ref().map_or((&body, 0), |code| (code, body.len()));
    let contents = contents.map(
        |&index| code.slice(sections.get(index)?.range(before, 0)?),
        |&index| body.slice(sections.get(index)?.range(0, OVERREAD)?),
    );
    contents.ok_or(Error::Damaged("its catalog names a section that it lacks"))
}

fn checked_head(data: &[u8], found: usize) -> Result<&[u8], Error> {
    if !MAGIC.starts_with(&data[..data.len().min(MAGIC.len())]) {
        return Err(Error::Unrecognized);
    }
    let &[_, version, sum, file_bytes, head_bytes] = data.as_chunks().0.first_chunk().ok_or(Error::Truncated(found))?;
    let [version, sum, file_bytes, head_bytes] = [version, sum, file_bytes, head_bytes].map(u64::from_le_bytes);
    let head = data.get(..head_bytes as usize).filter(|head| head.len() >= HEADER_BYTES);
    let intact = head.filter(|head| version > 0 && checksum(&head[CHECKED_FROM..]) == sum);
    let is_short = (found as u64) < file_bytes;
    match intact {
        _ if version > VERSION => Err(Error::Newer(version)),
        _ if is_short && (intact.is_some() || head.is_none()) => Err(Error::Truncated(found)),
        Some(head) if found as u64 == file_bytes => Ok(head),
        Some(_) => Err(Error::Damaged("it goes on past its end")),
        None => Err(Error::Damaged("its head does not match its checksum")),
    }
}

/// With the zeros after it, so that every byte of a file is checked.
fn is_intact(body: &[u8], sections: &[Section], index: usize) -> bool {
    let end = sections.get(index + 1).map_or(body.len(), |next| next.offset);
    let check = |section: &Section| {
        let (content, padding) = body.get(section.offset..end)?.split_at_checked(section.bytes)?;
        Some(checksum(content) == section.checksum && padding.iter().fold(0, |bits, byte| bits | byte) == 0)
    };
    sections.get(index).and_then(check) == Some(true)
}

impl Section {
    /// Its bytes and `spare` more, in a part of the body that starts at the offset `from`.
    fn range(&self, from: usize, spare: usize) -> Option<Range<usize>> {
        let start = self.offset.checked_sub(from)?;
        Some(start..start.checked_add(self.bytes)?.checked_add(spare)?)
    }
}
