//! Running a model.

use std::fmt;
use std::iter::zip;

use tosajit_runtime::Side;

use crate::{Error, Input, Model, Output};

/// The scratch memory and the threads for one run of a model at a time.
///
/// Make one and reuse it. It may move between threads, and keeps its model alive.
pub struct Session {
    pub(crate) runtime: tosajit_runtime::Session,
    model: Model,
}

impl Session {
    pub(crate) fn new(model: Model) -> Result<Self, Error> {
        let runtime = tosajit_runtime::Session::new(model.program.clone(), model.threads);
        Ok(Self { runtime: runtime.map_err(Error::from_runtime)?, model })
    }

    /// The model that this session runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Runs the model once, on one buffer for each of its inputs and outputs. A run that succeeds allocates nothing.
    ///
    /// # Errors
    /// [`Error::Buffer`] or [`Error::IndexOutOfRange`]. The outputs may then be partly written, and the session can be
    /// used again.
    ///
    /// ```
    /// use tosajit::{Error, Graph, Input, Options, Output};
    ///
    /// let mut session = Graph::load("examples/embedding/model.mlir")?.compile(&Options::new())?.session()?;
    /// let mut vectors = vec![0; session.model().outputs()[0].byte_len()];
    /// let result = session.run(&[Input::new(&[0, 1, 2, 99, 4, 5])], &mut [Output::from_bytes(&mut vectors)]);
    /// assert!(matches!(result, Err(Error::IndexOutOfRange { index: 99, position: 3, .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn run(&mut self, inputs: &[Input<'_>], outputs: &mut [Output<'_>]) -> Result<(), Error> {
        self.check(inputs, outputs)?;
        let (inputs, outputs) = (inputs.iter().map(|input| input.bytes), outputs.iter_mut().map(|out| &mut *out.bytes));
        self.runtime.run(inputs, outputs).map_err(Error::from_runtime)
    }

    fn check(&self, inputs: &[Input<'_>], outputs: &[Output<'_>]) -> Result<(), Error> {
        let (input_infos, output_infos) = (self.model.inputs(), self.model.outputs());
        check_count(Side::Input, input_infos.len(), inputs.len())?;
        check_count(Side::Output, output_infos.len(), outputs.len())?;
        zip(inputs, input_infos).enumerate().try_for_each(|(index, (input, info))| input.check(index, info))?;
        zip(outputs, output_infos).enumerate().try_for_each(|(index, (output, info))| output.check(index, info))
    }
}

fn check_count(side: Side, expected: usize, found: usize) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::from_runtime(tosajit_runtime::Error::BufferCount { side, expected, found }))
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("model", &self.model).finish_non_exhaustive()
    }
}
