//! Writes files so that a failure leaves the old ones, and no reader sees half of a new one.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempPath;

use crate::signals::Deferred;

/// Whether both paths lead to one regular file, by whatever links.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()))
}

/// Refuses to go on if writing `output` would replace one of the files that the command reads as its `role`.
pub fn spare(output: &Path, role: &str, files: &[impl AsRef<Path>]) -> Result<()> {
    let Some(replaced) = identity(output) else { return Ok(()) };
    match files.iter().map(AsRef::as_ref).find(|file| identity(file) == Some(replaced)) {
        Some(file) => {
            bail!("writing '{}' would replace the {role} '{}': write elsewhere", output.display(), file.display())
        }
        None => Ok(()),
    }
}

/// Replaces the file at `path`, or the one that it links to, with what `write` writes.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    replace_together([(path.to_owned(), write)])
}

/// As [`replace`], for several files. None is replaced until all are on the disk, so that only a refused rename or a
/// crash between two renames can leave a new one beside an old one.
pub fn replace_together<W>(files: impl IntoIterator<Item = (PathBuf, W)>) -> Result<()>
where
    W: FnOnce(&mut dyn Write) -> Result<()>,
{
    let cannot_write = |path: &Path| format!("cannot write '{}'", path.display());
    // A device or a pipe is written to, not replaced. That can block, so it is done while a signal still acts at once.
    let (streams, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|(path, _)| fs::metadata(path).is_ok_and(|old| !old.is_file()));
    for (path, write) in streams {
        let written = File::create(&path).map_err(Into::into).and_then(|stream| fill(stream, write));
        written.with_context(|| cannot_write(&path))?;
    }

    // Declared first, so that it is dropped after the temporary files are.
    let signals = Deferred::new();
    let mut staged = Vec::new();
    for (path, write) in files {
        staged.push((stage(&path, write, &signals).with_context(|| cannot_write(&path))?, path));
    }
    signals.check()?;
    let mut folders = BTreeSet::new();
    for ((temporary, target), path) in staged {
        temporary.persist(&target).with_context(|| cannot_write(&path))?;
        folders.extend(target.parent().map(Path::to_owned));
    }
    for folder in folders {
        // Not every folder can be opened or synced. A crash may then bring back the old file, but it is whole.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Writes and syncs a temporary file, and gives it with the path that it is to take.
fn stage(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
    signals: &Deferred,
) -> Result<(TempPath, PathBuf)> {
    let old = fs::metadata(path).ok();
    let target = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = target.parent().context("it has no folder")?;
    // As for any new file, the umask narrows these.
    let temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let file = temporary.as_file();
    if let Some(old) = old {
        file.set_permissions(old.permissions())?;
    }
    fill(Interruptible { file, signals }, write)?;
    file.sync_all()?;
    Ok((temporary.into_temp_path(), target))
}

fn fill(file: impl Write, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    Ok(out.flush()?)
}

/// A file whose writing fails soon after a signal.
struct Interruptible<'a> {
    file: &'a File,
    signals: &'a Deferred,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MAX_BYTES: usize = 16 << 20;
        self.signals.check()?;
        self.file.write(&bytes[..bytes.len().min(MAX_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
