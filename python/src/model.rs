//! Compiling a model.

use std::error::Error;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use tosajit::{CustomCall, Graph, Options, TensorInfo};

use crate::errors::to_python;
use crate::session::{InputType, Session};

/// The name, the type as MLIR writes it, and the shape, with `None` for what is dynamic.
type Description = (String, String, Option<Vec<Option<usize>>>);

#[pyclass(frozen, module = "tosajit._native")]
pub struct Model(tosajit::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        data: &[u8],
        function: Option<&str>,
        threads: usize,
        cpu: &str,
        memory_limit: Option<usize>,
        custom_operators: Vec<(String, String, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let mut options =
            memory_limit.into_iter().fold(Options::new().threads(threads).cpu(cpu), Options::memory_limit);
        for (domain, name, implementation) in custom_operators {
            let invoke = move |call: &mut CustomCall<'_>| Python::attach(|py| invoke(implementation.bind(py), call));
            options = options.custom_operator(domain, name, invoke);
        }
        let compile = || match function {
            Some(function) => Graph::function_from_bytes(data, function)?.compile(&options),
            None => Graph::from_bytes(data)?.compile(&options),
        };
        py.detach(compile).map(Self).map_err(to_python)
    }

    fn inputs(&self) -> Vec<Description> {
        describe(self.0.inputs())
    }

    fn outputs(&self) -> Vec<Description> {
        describe(self.0.outputs())
    }

    fn has_variables(&self) -> bool {
        self.0.has_variables()
    }

    fn session(&self, inputs: Vec<InputType>, output_dtypes: Vec<Py<PyAny>>) -> PyResult<Session> {
        Ok(Session::new(self.0.session().map_err(to_python)?, inputs, output_dtypes))
    }
}

fn describe(tensors: &[TensorInfo]) -> Vec<Description> {
    let describe = |info: &TensorInfo| {
        let sign = if info.is_unsigned() { "u" } else { "" };
        let shape = info.shape().iter().map(|&size| (size != TensorInfo::DYNAMIC).then_some(size));
        (info.name().into(), format!("{sign}{}", info.element_type()), info.rank().map(|_| shape.collect()))
    };
    tensors.iter().map(describe).collect()
}

/// The tensors are copied both ways, since Python may keep what it is given.
fn invoke(implementation: &Bound<'_, PyAny>, call: &mut CustomCall<'_>) -> Result<(), Box<dyn Error + Send + Sync>> {
    let py = implementation.py();
    let data: Vec<_> = (0..call.inputs().len()).map(|index| PyByteArray::new(py, call.input(index))).collect();
    let arguments = (data, describe(call.inputs()), describe(call.outputs()), PyBytes::new(py, call.attributes()));
    let results: Vec<Bound<'_, PyBytes>> = implementation.call1(arguments)?.extract()?;
    results.iter().enumerate().for_each(|(index, bytes)| call.output(index).copy_from_slice(bytes.as_bytes()));
    Ok(())
}
