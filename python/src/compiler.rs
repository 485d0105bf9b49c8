//! Compiling ahead of time.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::to_python;
use crate::file::to_bytes;
use crate::model::{Graph, options};

#[pyclass(module = "tosajit._native")]
pub struct Compiler(tosajit::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    fn new(cpus: Vec<String>, threads: usize, memory_limit: Option<usize>) -> PyResult<Self> {
        let cpus = Vec::from_iter(cpus.iter().map(String::as_str));
        tosajit::Compiler::new(&options(threads, memory_limit), &cpus).map(Self).map_err(to_python)
    }

    fn add(
        &mut self,
        py: Python<'_>,
        name: &str,
        graph: &Graph,
        states: Vec<(usize, usize)>,
        shapes: Vec<Vec<Vec<usize>>>,
    ) -> PyResult<()> {
        let sets = Vec::from_iter(shapes.iter().map(|set| Vec::from_iter(set.iter().map(Vec::as_slice))));
        let sets = Vec::from_iter(sets.iter().map(Vec::as_slice));
        py.detach(|| self.0.add(name, &graph.0.with_states(&states)?, &sets)).map_err(to_python)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(to_python)
    }

    fn save_object(&self, py: Python<'_>, path: PathBuf, symbol: &str, system: &str) -> PyResult<()> {
        py.detach(|| self.0.save_object(path, symbol, system.parse()?)).map_err(to_python)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, &py.detach(|| self.0.to_bytes()).map_err(to_python)?)
    }
}
