//! The constants of a program, of which it shares what it can with its siblings.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use tosajit_lower::plan::{ALIGNMENT, Constant};

use crate::Error;
use crate::memory::Region;

const PURPOSE: &str = "the constants";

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
    /// Makes those that no sibling has in one region. What they are made from is freed one by one, to keep the peak low.
    pub(crate) fn new<'a>(constants: Vec<Constant>, siblings: impl Iterator<Item = &'a Self>) -> Result<Self, Error> {
        let mut known: HashMap<usize, Vec<&Blob>> = HashMap::new();
        siblings.flat_map(|sibling| &sibling.0).for_each(|blob| known.entry(blob.len).or_default().push(blob));
        let find = |constant: &Constant| {
            let Some(candidates) = known.get(&constant.bytes()) else { return Ok(None) };
            let mut made = Region::new(constant.bytes(), PURPOSE)?;
            constant.write(made.bytes_mut());
            let bytes = &*made.bytes_mut();
            Ok(candidates.iter().copied().find(|blob| blob.bytes() == bytes).cloned())
        };
        let found = constants.iter().map(find).collect::<Result<Vec<Option<Blob>>, Error>>()?;

        let padded = |constant: &Constant| constant.bytes().next_multiple_of(ALIGNMENT);
        let fresh = constants.iter().zip(&found).filter(|(_, found)| found.is_none());
        let region = Arc::new(Region::new(fresh.map(|(constant, _)| padded(constant)).sum(), PURPOSE)?);
        let mut offset = 0;
        let mut store = |constant: Constant| {
            let blob = Blob { region: region.clone(), offset, len: constant.bytes() };
            // SAFETY: the region is new, and as long as the padded constants together.
            constant.write(unsafe { slice::from_raw_parts_mut(blob.start(), blob.len) });
            offset += padded(&constant);
            blob
        };
        Ok(Self(
            constants
                .into_iter()
                .zip(found)
                .map(|(constant, found)| found.unwrap_or_else(|| store(constant)))
                .collect(),
        ))
    }

    pub(crate) fn address(&self, index: usize) -> *mut u8 {
        self.0[index].start()
    }

    /// The address and the length of each.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().map(|blob| (blob.start().addr(), blob.len))
    }
}
