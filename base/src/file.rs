//! The bytes of a file, of one version of it.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use memmap2::{Mmap, MmapMut};

use crate::memory::OutOfMemory;
use crate::region::{HUGE_FROM, HUGE_PAGE, ask_for_huge_pages};
use crate::{Escaped, SharedBytes};

/// A little more than the longest tick of the clock that Linux stamps files with.
const TICK: Duration = Duration::from_millis(12);
/// That of a file system that keeps no fractions of a second. FAT's is the longest.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read '{}': {cause}", Escaped(&path.to_string_lossy()))]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
}

impl SharedBytes {
    /// Copies a file into memory. It is an error if the file is written meanwhile.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::open(path, |file, before| {
            wait_for_next_tick(before);
            snapshot(file, before)
        })
    }

    /// Likewise, but it may miss a write to a file that is very new, so the file must have checksums. It never waits.
    pub fn read_at_once(path: &Path) -> Result<Self, FileError> {
        Self::open(path, snapshot)
    }

    /// Maps a file.
    ///
    /// # Safety
    /// The file must not change while this, or a slice of it, lives.
    pub unsafe fn map(path: &Path) -> Result<Self, FileError> {
        // SAFETY: the mapping is read-only, and the caller vouches for the file.
        Self::open(path, |file, _| Ok(Self::mapped(unsafe { Mmap::map(&*file) }?)))
    }

    /// The copy starts on a page.
    pub fn copy(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        in_pages(bytes.len(), |room| (&mut &*bytes).read_exact(room)).map_err(|_| OutOfMemory { bytes: bytes.len() })
    }

    fn open(path: &Path, take: impl FnOnce(&mut File, &Metadata) -> io::Result<Self>) -> Result<Self, FileError> {
        let failed = |cause| FileError::Io { path: path.to_owned(), cause };
        let mut file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        // A pipe has no size, and gives each byte once.
        let mut streamed = Vec::new();
        let content = match metadata.is_file() {
            true => take(&mut file, &metadata),
            false => file.read_to_end(&mut streamed).map(|_| Self::new(std::mem::take(&mut streamed))),
        };
        content.map_err(|cause| match cause.kind() {
            io::ErrorKind::OutOfMemory => OutOfMemory { bytes: streamed.len().max(metadata.len() as usize) }.into(),
            _ => failed(cause),
        })
    }
}

/// Each write that began before the file had the metadata `before` ends before the copy, and any later one shows in the
/// metadata. The file stays open, so another that takes its name does no harm.
fn snapshot(file: &mut File, before: &Metadata) -> io::Result<SharedBytes> {
    // A write stamps the file first and copies afterwards, under the inode's lock. A read may not take that lock, but
    // this does. It fails on a file that has no data.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: it only moves the position of a file that is open.
    unsafe {
        libc::lseek(std::os::fd::AsRawFd::as_raw_fd(file), 0, libc::SEEK_DATA);
    }
    file.rewind()?;

    let copied = in_pages(before.len() as usize, |room| file.read_exact(room));
    if was_written(before, &file.metadata()?) {
        return Err(io::Error::other("it changed while it was being read"));
    }
    copied
}

fn in_pages(len: usize, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<SharedBytes> {
    let mut pages = MmapMut::map_anon(if len < HUGE_FROM { len } else { len.next_multiple_of(HUGE_PAGE) })?;
    // Faults of small pages would take longer than the copy.
    ask_for_huge_pages(pages.as_mut_ptr(), pages.len());
    fill(&mut pages[..len])?;
    Ok(SharedBytes::copied(pages.make_read_only()?).slice(0..len).expect("the mapping is as long"))
}

/// Two writes within a tick leave the same times. Only a file that was written just now has to wait.
fn wait_for_next_tick(metadata: &Metadata) {
    let tick = if metadata.ctime_nsec() == 0 { COARSE_TICK } else { TICK };
    let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    if let Some(age) = SystemTime::UNIX_EPOCH.elapsed().ok().and_then(|now| now.checked_sub(changed)) {
        thread::sleep(tick.saturating_sub(age));
    }
}

fn was_written(before: &Metadata, after: &Metadata) -> bool {
    let content = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    // A writer can set `mtime` back, but not `ctime`. Losing or gaining a name changes that too.
    let status = |file: &Metadata| (file.ctime(), file.ctime_nsec());
    content(before) != content(after) || before.nlink() == after.nlink() && status(before) != status(after)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    /// Reads a file of `old`, to which `meddle` happens once it is open.
    fn read_despite(meddle: impl FnOnce(&Path)) -> Result<SharedBytes, FileError> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        fs::write(&path, "old").unwrap();
        SharedBytes::open(&path, |file, before| {
            wait_for_next_tick(before);
            meddle(&path);
            snapshot(file, before)
        })
    }

    #[test]
    fn a_write_is_noticed_though_it_keeps_the_size_and_the_time() {
        let disguised = |path: &Path| {
            let mut file = File::options().write(true).open(path).unwrap();
            let modified = file.metadata().unwrap().modified().unwrap();
            file.write_all(b"new").unwrap();
            file.set_modified(modified).unwrap();
        };
        for result in [read_despite(disguised), read_despite(|path| fs::write(path, "").unwrap())] {
            assert!(result.err().unwrap().to_string().ends_with("it changed while it was being read"));
        }
    }

    #[test]
    fn a_file_that_is_replaced_by_renaming_is_read_as_it_was() {
        let replace = |path: &Path| {
            fs::write(path.with_extension("new"), "newer").unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        };
        assert_eq!(&*read_despite(replace).unwrap(), b"old");
    }
}
