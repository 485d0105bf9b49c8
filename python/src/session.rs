//! Running a model on NumPy's arrays.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};
use tosajit::measure::{Row, Schedule, Subject, Timing, milliseconds};
use tosajit::{Input, Output, ProfileStep, RunOptions, TensorInfo};

use crate::buffer::Buffer;
use crate::errors::to_python;

/// How often a loop takes the GIL to let signal handlers run. Taking it can last a switch interval, of 5 ms.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

#[pyclass(module = "tosajit._native")]
pub struct Session {
    session: tosajit::Session,
    /// The native model, which answers to the collector for the custom operators that `session` calls.
    owner: Py<PyAny>,
    inputs: Vec<InputType>,
    output_dtypes: Vec<Py<PyAny>>,
}

/// An input's dtype, and a function that makes a C-contiguous array with such bits of any value, or raises.
#[derive(FromPyObject)]
pub struct InputType(Py<PyAny>, Py<PyAny>);

impl InputType {
    /// A call into Python would cost as much as the run of a small model, so an array that is ready is spared it.
    fn borrow<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Buffer<'py>> {
        static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, Self(dtype, convert)) = (value.py(), self);
        if value.is_exact_instance(ARRAY.import(py, "numpy", "ndarray")?)
            && value.getattr(intern!(py, "dtype"))?.is(dtype)
            && let Ok(contiguous) = Buffer::readable(value)
        {
            return Ok(contiguous);
        }
        Buffer::readable(&convert.bind(py).call1((value,))?)
    }
}

impl Session {
    pub fn new(
        session: tosajit::Session,
        owner: Py<PyAny>,
        inputs: Vec<InputType>,
        output_dtypes: Vec<Py<PyAny>>,
    ) -> Self {
        Self { session, owner, inputs, output_dtypes }
    }

    /// Does `work` without the GIL, on one of `values` for each input, and on new arrays for the outputs.
    fn with_buffers<'py, T: Send>(
        &mut self,
        values: &Bound<'py, PyTuple>,
        work: impl FnOnce(Subject) -> Result<T, tosajit::Error> + Send,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, T)> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, Self { session, inputs: types, output_dtypes, .. }) = (values.py(), self);
        let lent: Vec<Buffer> =
            types.iter().zip(values).map(|(ty, value)| ty.borrow(&value)).collect::<PyResult<_>>()?;
        let inputs: Vec<Input> = lent.iter().map(Buffer::as_input).collect();

        // New shapes are compiled here, and other threads need not wait for that.
        let is_static = session.model().inputs().iter().all(TensorInfo::is_static);
        let model =
            if is_static { session.model() } else { py.detach(|| session.prepare(&inputs)).map_err(to_python)? };
        let empty = EMPTY.import(py, "numpy", "empty")?;
        let allocate = |(info, dtype): (&TensorInfo, &Py<PyAny>)| empty.call1((PyTuple::new(py, info.shape())?, dtype));
        let results: Vec<_> = model.outputs().iter().zip(&*output_dtypes).map(allocate).collect::<PyResult<_>>()?;
        let mut room: Vec<Buffer> = results.iter().map(Buffer::writable).collect::<PyResult<_>>()?;
        let mut outputs: Vec<Output> = room.iter_mut().map(Buffer::bytes_mut).map(Output::from_bytes).collect();

        let signals = Mutex::new(Signals::default());
        let interrupted = || signals.lock().unwrap_or_else(PoisonError::into_inner).poll();
        let subject = Subject { session, inputs: &inputs, outputs: &mut outputs, should_stop: Some(&interrupted) };
        match py.detach(|| work(subject)) {
            Ok(found) => Ok((results, found)),
            Err(error) => {
                Err(signals.into_inner().ok().and_then(|signals| signals.raised).unwrap_or_else(|| to_python(error)))
            }
        }
    }
}

/// The fields of the package's `Benchmark`, and those of its `ProfileStep`.
type Times = (f64, f64, f64, f64, f64, usize, usize);
type Step = (String, String, usize, &'static str, Option<String>, f64, f64, u64, u64);

#[pymethods]
impl Session {
    fn run<'py>(&mut self, values: &Bound<'py, PyTuple>, timeout: Option<f64>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let deadline =
            timeout.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        let run = |Subject { session, inputs, outputs, should_stop }: Subject| {
            let options = should_stop.into_iter().fold(RunOptions::new(), RunOptions::poll);
            session.run_with(inputs, outputs, deadline.into_iter().fold(options, RunOptions::deadline))
        };
        Ok(self.with_buffers(values, run)?.0)
    }

    /// The package has checked the numbers, here and in `profile`.
    fn benchmark(
        &mut self,
        values: &Bound<'_, PyTuple>,
        warmup: u32,
        runs: Option<u32>,
        seconds: f64,
    ) -> PyResult<Times> {
        let schedule =
            Schedule { warmup, runs, duration: Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX) };
        let (_, Timing { min_ms, median_ms, p90_ms, p99_ms, max_ms, runs, threads }) =
            self.with_buffers(values, |mut subject| subject.time(&schedule, |_, _, _| {}))?;
        Ok((min_ms, median_ms, p90_ms, p99_ms, max_ms, runs, threads))
    }

    /// The steps, and the table of them.
    fn profile(&mut self, values: &Bound<'_, PyTuple>, warmup: u32, runs: usize) -> PyResult<(Vec<Step>, String)> {
        let (_, report) = self.with_buffers(values, |mut subject| {
            subject.warm_up(warmup)?;
            subject.profile(runs)
        })?;
        let step = |Row { step, share }| {
            let ProfileStep { operators, shapes, kernel, generator, declined, time, macs, bytes, .. } = step;
            (operators, shapes, kernel, generator, declined, milliseconds(time), share, macs, bytes)
        };
        let table = report.to_string();
        Ok((report.rows.into_iter().map(step).collect(), table))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.owner)
    }

    fn reset(&mut self) {
        self.session.reset();
    }

    /// `room` is a new array of the state's type and shape.
    fn read_state(&self, index: usize, room: &Bound<'_, PyAny>) -> PyResult<()> {
        let state = self.session.state(index).map_err(to_python)?;
        Buffer::writable(room).map(|mut room| room.bytes_mut().copy_from_slice(state))
    }

    fn write_state(&mut self, index: usize, array: &Bound<'_, PyAny>) -> PyResult<()> {
        self.session.set_state(index, &Buffer::readable(array)?.as_input()).map_err(to_python)
    }

    fn swap_states(&mut self, other: &mut Self) -> PyResult<()> {
        self.session.swap_states(&mut other.session).map_err(to_python)
    }
}

/// Lets Ctrl-C end a loop or a measurement.
#[derive(Default)]
struct Signals {
    due: Option<Instant>,
    raised: Option<PyErr>,
}

impl Signals {
    /// Whether a signal's handler has raised an exception.
    fn poll(&mut self) -> bool {
        let now = Instant::now();
        if now >= *self.due.get_or_insert(now + SIGNAL_INTERVAL) {
            self.due = None;
            self.raised = Python::try_attach(|py| py.check_signals().err()).flatten();
        }
        self.raised.is_some()
    }
}
