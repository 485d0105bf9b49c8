//! The content of a model's file, which a model needs again for its pickles.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tosajit::ModelFile;
use twox_hash::XxHash3_128;

use crate::errors::to_python;

/// A smaller file is kept in memory. A larger one would double what a model takes.
const MIN_REREAD: usize = 32 << 20;

#[pyclass(frozen, module = "tosajit._native")]
pub struct File(pub ModelFile);

#[pymethods]
impl File {
    /// Also gives the file on disk, if its content is too large to keep.
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<(Self, Option<OpenFile>)> {
        py.detach(|| {
            let before = fs::metadata(&path).ok().filter(fs::Metadata::is_file);
            let file = ModelFile::read(&path).map_err(to_python)?;
            let is_large = file.bytes().len() >= MIN_REREAD;
            let open = before.filter(|_| is_large).and_then(|before| OpenFile::new(&path, &before, file.bytes()));
            Ok((Self(file), open))
        })
    }

    #[staticmethod]
    fn map(path: PathBuf) -> PyResult<Self> {
        // SAFETY: `load_trusted` asks its caller for that.
        unsafe { ModelFile::map(path) }.map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn copy(data: &[u8]) -> PyResult<Self> {
        ModelFile::copy(data).map(Self).map_err(to_python)
    }

    fn content<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, self.0.bytes())
    }
}

/// `PyBytes::new` panics if there is no memory.
pub fn to_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |room| {
        room.copy_from_slice(bytes);
        Ok(())
    })
}

/// A file that is held open, so that it may be deleted or replaced by another.
#[pyclass(frozen, module = "tosajit._native")]
pub struct OpenFile {
    file: fs::File,
    path: PathBuf,
    len: usize,
    hash: u128,
}

impl OpenFile {
    /// `None` unless `path` still names the file that it did `before` it gave `content`.
    fn new(path: &Path, before: &fs::Metadata, content: &[u8]) -> Option<Self> {
        let file = fs::File::open(path).ok()?;
        let now = file.metadata().ok()?;
        ((now.dev(), now.ino()) == (before.dev(), before.ino())).then(|| Self {
            file,
            path: path.into(),
            len: content.len(),
            hash: XxHash3_128::oneshot(content),
        })
    }
}

#[pymethods]
impl OpenFile {
    fn content<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.len, |room| {
            if self.file.metadata()?.len() == self.len as u64 {
                self.file.read_exact_at(room, 0)?;
                if XxHash3_128::oneshot(room) == self.hash {
                    return Ok(());
                }
            }
            let path = self.path.display();
            Err(PyOSError::new_err(format!("the model cannot be pickled: {path} was written after it was loaded")))
        })
    }
}
