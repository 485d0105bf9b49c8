//! Compiling a model, or loading a compiled one.

use std::error::Error;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use pyo3::{PyTraverseError, PyVisit};
use tosajit::{CompiledFile, CustomCall, Options, TensorInfo, measure};

use crate::buffer::Buffer;
use crate::errors::to_python;
use crate::file::File;
use crate::session::{InputType, Session};

/// The name, the type as MLIR writes it, the shape, with `None` for what is dynamic, and the scale and zero point.
type Description = (String, String, Option<Vec<Option<usize>>>, Option<(f32, i64)>);

#[pyclass(frozen, module = "tosajit._native")]
pub struct Graph(pub tosajit::Graph);

#[pymethods]
impl Graph {
    #[new]
    fn new(py: Python<'_>, file: &File, function: Option<&str>) -> PyResult<Self> {
        py.detach(|| tosajit::Graph::from_file(&file.0, function)).map(Self).map_err(to_python)
    }

    fn inputs(&self) -> Vec<Description> {
        describe(self.0.inputs())
    }

    fn outputs(&self) -> Vec<Description> {
        describe(self.0.outputs())
    }
}

#[pyclass(frozen, module = "tosajit._native")]
pub struct Model {
    model: tosajit::Model,
    /// The custom operators, which `model` shares. One may refer to what owns this, so the collector must see them.
    handlers: Vec<Arc<Py<PyAny>>>,
}

/// The threads, the CPU, the memory limit, and each custom operator after its domain and its name.
type Settings = (usize, String, Option<usize>, Vec<(String, String, Py<PyAny>)>);

pub fn options(threads: usize, memory_limit: Option<usize>) -> Options {
    memory_limit.into_iter().fold(Options::new().threads(threads), Options::memory_limit)
}

impl Model {
    fn made(
        py: Python<'_>,
        (threads, cpu, memory_limit, custom_operators): Settings,
        make: impl FnOnce(&Options) -> Result<tosajit::Model, tosajit::Error> + Send,
    ) -> PyResult<Self> {
        let (mut options, mut handlers) = (options(threads, memory_limit).cpu(cpu), Vec::new());
        for (domain, name, implementation) in custom_operators {
            let implementation = Arc::new(implementation);
            handlers.push(implementation.clone());
            let invoke = move |call: &mut CustomCall<'_>| Python::attach(|py| invoke(implementation.bind(py), call));
            options = options.custom_operator(domain, name, invoke);
        }
        Ok(Self { model: py.detach(|| make(&options)).map_err(to_python)?, handlers })
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, graph: &Graph, states: Vec<(usize, usize)>, settings: Settings) -> PyResult<Self> {
        Self::made(py, settings, |options| graph.0.with_states(&states)?.compile(options))
    }

    #[staticmethod]
    fn trusted(py: Python<'_>, file: &File, function: Option<&str>, settings: Settings) -> PyResult<Self> {
        Self::made(py, settings, |options| {
            // SAFETY: `load_trusted` is the caller's word.
            let compiled = unsafe { CompiledFile::from_trusted_file(&file.0) };
            compiled?.model(function, options)
        })
    }

    /// There is no `__clear__`: a handler is a Python function, and clearing that breaks the cycle.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.handlers.iter().try_for_each(|handler| visit.call(&**handler))
    }

    fn inputs(&self) -> Vec<Description> {
        describe(self.model.inputs())
    }

    fn outputs(&self) -> Vec<Description> {
        describe(self.model.outputs())
    }

    fn states(&self) -> Vec<Description> {
        describe(self.model.states())
    }

    /// For each input, and then each state.
    fn read_as_signed(&self) -> Vec<bool> {
        self.model.inputs().iter().chain(self.model.states()).map(TensorInfo::is_read_as_signed).collect()
    }

    fn has_variables(&self) -> bool {
        self.model.has_variables()
    }

    /// `room` is a new array of the input's type and shape.
    fn make_up(&self, input: usize, room: &Bound<'_, PyAny>) -> PyResult<()> {
        measure::make_up(self.model.inputs()[input].element_type(), Buffer::writable(room)?.bytes_mut());
        Ok(())
    }

    fn session(this: Bound<'_, Self>, inputs: Vec<InputType>, output_dtypes: Vec<Py<PyAny>>) -> PyResult<Session> {
        let session = this.get().model.session().map_err(to_python)?;
        Ok(Session::new(session, this.into_any().unbind(), inputs, output_dtypes))
    }
}

fn describe(tensors: &[TensorInfo]) -> Vec<Description> {
    let describe = |info: &TensorInfo| {
        let sign = if info.is_unsigned() { "u" } else { "" };
        let shape = info.shape().iter().map(|&size| (size != TensorInfo::DYNAMIC).then_some(size));
        let quantization = info.quantization().map(|quantization| (quantization.scale, quantization.zero_point));
        (
            info.name().into(),
            format!("{sign}{}", info.element_type()),
            info.rank().map(|_| shape.collect()),
            quantization,
        )
    };
    tensors.iter().map(describe).collect()
}

/// The tensors are copied both ways, since Python may keep what it is given.
fn invoke(implementation: &Bound<'_, PyAny>, call: &mut CustomCall<'_>) -> Result<(), Box<dyn Error + Send + Sync>> {
    let py = implementation.py();
    // `PyByteArray::new` panics if there is no memory.
    let copy = |bytes: &[u8]| {
        PyByteArray::new_with(py, bytes.len(), |room| {
            room.copy_from_slice(bytes);
            Ok(())
        })
    };
    let data = (0..call.inputs().len()).map(|index| copy(call.input(index))).collect::<PyResult<Vec<_>>>()?;
    let arguments = (data, describe(call.inputs()), describe(call.outputs()), PyBytes::new(py, call.attributes()));
    let results: Vec<Bound<'_, PyBytes>> = implementation.call1(arguments)?.extract()?;
    results.iter().enumerate().for_each(|(index, bytes)| call.output(index).copy_from_slice(bytes.as_bytes()));
    Ok(())
}
