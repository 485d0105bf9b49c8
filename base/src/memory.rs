//! Allocations that grow with a tensor. `Vec`'s own abort the process when the system refuses them.

use bytemuck::Zeroable;

/// The system refused an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot allocate {bytes} bytes of memory")]
pub struct OutOfMemory {
    pub bytes: usize,
}

impl OutOfMemory {
    fn of<T>(count: usize) -> Self {
        Self { bytes: count.saturating_mul(size_of::<T>()) }
    }
}

/// `Vec::with_capacity`.
pub fn with_capacity<T>(count: usize) -> Result<Vec<T>, OutOfMemory> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| OutOfMemory::of::<T>(count))?;
    Ok(items)
}

/// `Vec::reserve`.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<(), OutOfMemory> {
    items.try_reserve(more).map_err(|_| OutOfMemory::of::<T>(items.len().saturating_add(more)))
}

/// `vec![0; count]`, whose pages are likewise not touched.
pub fn zeros<T: Zeroable>(count: usize) -> Result<Vec<T>, OutOfMemory> {
    bytemuck::allocation::try_zeroed_vec(count).map_err(|()| OutOfMemory::of::<T>(count))
}

/// `to_vec`.
pub fn copy<T: Clone>(items: &[T]) -> Result<Vec<T>, OutOfMemory> {
    let mut copy = with_capacity(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

/// `repeat`.
pub fn repeat<T: Copy>(items: &[T], times: usize) -> Result<Vec<T>, OutOfMemory> {
    let count = items.len().saturating_mul(times);
    let mut all = with_capacity(count)?;
    all.extend_from_slice(&items[..items.len().min(count)]);
    while all.len() < count {
        all.extend_from_within(..all.len().min(count - all.len()));
    }
    Ok(all)
}

/// `collect`, which is as fast where the iterator knows its length.
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let items = items.into_iter();
    let (least, most) = items.size_hint();
    let mut all = with_capacity(least)?;
    if most == Some(least) {
        all.extend(items);
        return Ok(all);
    }
    for item in items {
        reserve(&mut all, 1)?;
        all.push(item);
    }
    Ok(all)
}

/// Whether so many bytes can be had at this moment, for work that cannot fail but can be left undone.
pub fn is_available(bytes: usize) -> bool {
    // The optimizer would take an unused allocation to succeed.
    std::hint::black_box(with_capacity::<u8>(bytes)).is_ok()
}
