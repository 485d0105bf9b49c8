//! The bytes of a model, before they are parsed.

use std::fmt;
use std::path::Path;

use tosajit_base::SharedBytes;

use crate::Error;

/// The content of a model's file, for those who need more than [`Graph::load`](crate::Graph::load). Its clones, and the graphs that are made
/// of it, share the bytes.
///
/// ```
/// // SAFETY: nothing writes the example.
/// let file = unsafe { tosajit::ModelFile::map("examples/digits/model.mlir") }?;
/// assert_eq!(tosajit::Graph::from_file(&file, None)?.inputs()[0].name(), "images");
/// # Ok::<(), tosajit::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFile(pub(crate) SharedBytes);

impl ModelFile {
    /// Reads a file into memory. It may change or go afterwards.
    ///
    /// # Errors
    /// [`Error::Io`], also if the file is written meanwhile, or [`Error::Resources`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        SharedBytes::read(path.as_ref()).map(Self).map_err(Error::from_file)
    }

    /// Maps a file, which spares the copy, and lets the system page it out.
    ///
    /// # Safety
    /// The file must not change while this or a graph of it lives, or a model of such a graph that has dynamic inputs.
    /// If it is a [compiled file](crate::CompiledFile), that goes for all of its models.
    ///
    /// # Errors
    /// [`Error::Io`] or [`Error::Resources`].
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's word. A model that is compiled for static inputs keeps nothing of its graph.
        unsafe { SharedBytes::map(path.as_ref()) }.map(Self).map_err(Error::from_file)
    }

    /// Copies a model that is in memory.
    ///
    /// # Errors
    /// [`Error::Resources`].
    pub fn copy(bytes: &[u8]) -> Result<Self, Error> {
        SharedBytes::copy(bytes).map(Self).map_err(Error::from_memory)
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ModelFile({} bytes)", self.0.len())
    }
}
