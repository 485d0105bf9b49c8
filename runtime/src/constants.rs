//! The constants of a program, of which it shares what it can with its siblings.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use tosajit_lower::plan::ALIGNMENT;

use crate::Error;
use crate::memory::Region;

/// So many of a blob's bytes pick the blobs that it is compared with.
const KEY_BYTES: usize = 256;

/// Bytes that never change again.
#[derive(Clone)]
struct Blob {
    region: Arc<Region>,
    offset: usize,
    len: usize,
}

impl Blob {
    fn start(&self) -> *mut u8 {
        self.region.start().wrapping_add(self.offset)
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: `Constants::new` filled this part of the region, and no kernel writes a constant.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

pub(crate) struct Constants(Vec<Blob>);

impl Constants {
    /// Moves the blobs that no sibling has into one region. They are freed one by one, to keep the peak low.
    pub(crate) fn new<'a>(blobs: Vec<Vec<u8>>, siblings: impl Iterator<Item = &'a Self>) -> Result<Self, Error> {
        fn key(bytes: &[u8]) -> (usize, &[u8]) {
            let middle = &bytes[bytes.len() / 2..];
            (bytes.len(), &middle[..middle.len().min(KEY_BYTES)])
        }
        let mut known: HashMap<_, Vec<&Blob>> = HashMap::new();
        siblings.flat_map(|sibling| &sibling.0).for_each(|blob| known.entry(key(blob.bytes())).or_default().push(blob));
        let find =
            |bytes: &Vec<u8>| known.get(&key(bytes))?.iter().copied().find(|blob| blob.bytes() == bytes).cloned();
        let found: Vec<Option<Blob>> = blobs.iter().map(find).collect();

        let padded = |bytes: &Vec<u8>| bytes.len().next_multiple_of(ALIGNMENT);
        let fresh = blobs.iter().zip(&found).filter(|(_, found)| found.is_none());
        let region = Arc::new(Region::new(fresh.map(|(bytes, _)| padded(bytes)).sum(), "the constants")?);
        let mut offset = 0;
        let mut store = |bytes: Vec<u8>| {
            let blob = Blob { region: region.clone(), offset, len: bytes.len() };
            // SAFETY: the region is new, and as long as the padded blobs together.
            unsafe { blob.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            offset += padded(&bytes);
            blob
        };
        Ok(Self(blobs.into_iter().zip(found).map(|(bytes, found)| found.unwrap_or_else(|| store(bytes))).collect()))
    }

    pub(crate) fn address(&self, index: usize) -> *mut u8 {
        self.0[index].start()
    }

    /// The address and the length of each.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().map(|blob| (blob.start().addr(), blob.len))
    }
}
