//! The content of a model's file, which a model keeps for its pickles.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tosajit::ModelFile;

use crate::errors::to_python;

#[pyclass(frozen, module = "tosajit._native")]
pub struct File(pub ModelFile);

#[pymethods]
impl File {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| ModelFile::read(path)).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn copy(data: &[u8]) -> PyResult<Self> {
        ModelFile::copy(data).map(Self).map_err(to_python)
    }

    fn content<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        // `PyBytes::new` panics if there is no memory.
        PyBytes::new_with(py, self.0.bytes().len(), |room| {
            room.copy_from_slice(self.0.bytes());
            Ok(())
        })
    }
}
