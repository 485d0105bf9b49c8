//! Makes the constants of images. Equal ones are stored once in a process, whichever models and shapes they are for.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::{slice, thread};

use tosajit_base::{Refused, Region, SharedBytes};
use tosajit_lower::plan::{ALIGNMENT, Constant, OVERREAD, Recipe, sample_of};

/// A smaller constant shares its page with others, and so would keep those alive.
const MIN_SHARED: usize = 4096;
/// A constant is compared with so many that look like it.
const MAX_ALIKE: usize = 8;
/// How often a thread asks for the store before it does without.
const PATIENCE: usize = 1000;

type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

/// Bytes that never change again.
enum Blob {
    Written { region: Arc<Region>, offset: usize, len: usize },
    Resident(SharedBytes),
}

impl AsRef<[u8]> for Blob {
    fn as_ref(&self) -> &[u8] {
        match self {
            // SAFETY: `Writer::write` filled this part of the region, and no kernel writes a constant.
            Blob::Written { region, offset, len } => unsafe {
                slice::from_raw_parts(region.start().add(*offset), *len)
            },
            Blob::Resident(resident) => resident,
        }
    }
}

impl Blob {
    /// Without the bytes at the end, which may be read but mean nothing.
    fn content(&self) -> &[u8] {
        &self.as_ref()[..self.as_ref().len() - OVERREAD]
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        if let Blob::Written { region, offset, len } = self {
            // SAFETY: these bytes are this blob's alone.
            unsafe { region.release(*offset..*offset + *len) };
        }
    }
}

struct Store {
    /// Finds what has been made from the same bytes in the same way, without making it again.
    by_recipe: Map<Recipe, Weak<Blob>>,
    by_sample: Map<u64, Vec<Weak<Blob>>>,
}

impl Store {
    /// It is held for moments, unless by a thread that a fork has left behind.
    fn lock() -> Option<MutexGuard<'static, Store>> {
        const HASHER: BuildHasherDefault<DefaultHasher> = BuildHasherDefault::new();
        static STORE: Mutex<Store> =
            Mutex::new(Store { by_recipe: Map::with_hasher(HASHER), by_sample: Map::with_hasher(HASHER) });
        (0..PATIENCE).find_map(|_| STORE.try_lock().inspect_err(|_| thread::yield_now()).ok())
    }

    fn forget_the_dead(&mut self) {
        self.by_recipe.retain(|recipe, blob| recipe.is_alive() && blob.strong_count() > 0);
        self.by_sample.retain(|_, alike| {
            alike.retain(|blob| blob.strong_count() > 0);
            !alike.is_empty()
        });
    }
}

/// Fills one region from its start.
struct Writer {
    region: Arc<Region>,
    end: usize,
}

impl Writer {
    /// Gives what `find` gives for the content of `constant`, or else keeps that.
    fn write(&mut self, constant: &Constant, find: impl FnOnce(&[u8]) -> Option<Arc<Blob>>) -> Arc<Blob> {
        let (offset, len) = (self.end, constant.bytes());
        assert!(offset + len <= self.region.len(), "the region has room for all constants");
        // SAFETY: that is within the region, and no blob has any of it from `end` on.
        let place = unsafe { slice::from_raw_parts_mut(self.region.start().add(offset), len) };
        constant.write(place);
        if let Some(equal) = find(&place[..len - OVERREAD]) {
            place.fill(0);
            return equal;
        }
        self.end += len.next_multiple_of(ALIGNMENT);
        Arc::new(Blob::Written { region: self.region.clone(), offset, len })
    }

    fn share(&mut self, constant: &Constant) -> Arc<Blob> {
        let (recipe, mut sample) = (constant.recipe(), 0);
        let known = recipe.as_ref().and_then(|recipe| Store::lock()?.by_recipe.get(recipe)?.upgrade());
        if let Some(blob) = known {
            return blob;
        }
        let mut find = |content: &[u8]| {
            let mut hasher = DefaultHasher::new();
            sample_of(content).for_each(|piece| (content.len(), piece).hash(&mut hasher));
            sample = hasher.finish();
            let alike = Store::lock()?.by_sample.get(&sample)?.clone();
            alike.iter().rev().take(MAX_ALIKE).filter_map(Weak::upgrade).find(|blob| blob.content() == content)
        };
        let in_place =
            constant.stored().and_then(&mut find).or_else(|| Some(Blob::Resident(constant.resident()?).into()));
        let blob = in_place.unwrap_or_else(|| self.write(constant, find));
        if let Some(mut store) = Store::lock() {
            let is_new = Arc::strong_count(&blob) == 1;
            store.by_recipe.extend(recipe.map(|recipe| (recipe, Arc::downgrade(&blob))));
            store.by_sample.entry(sample).or_default().extend(is_new.then(|| Arc::downgrade(&blob)));
        }
        blob
    }
}

/// What they are made from is freed one by one, to keep the peak low.
pub(crate) fn make(constants: Vec<Constant>) -> Result<Vec<SharedBytes>, Refused> {
    Store::lock().iter_mut().for_each(|store| store.forget_the_dead());
    let room = constants.iter().map(|constant| constant.bytes().next_multiple_of(ALIGNMENT)).sum();
    let mut writer = Writer { region: Arc::new(Region::new(room, "the constants")?), end: 0 };
    let store = |constant: Constant| match constant.bytes() {
        ..MIN_SHARED => writer.write(&constant, |_| None),
        _ => writer.share(&constant),
    };
    let blobs = constants.into_iter().map(store).map(|blob| SharedBytes::owned_by(blob)).collect();
    // SAFETY: no blob has any of that.
    unsafe { writer.region.release(writer.end..room) };
    Ok(blobs)
}
