//! Running a model.

use std::fmt;
use std::iter::zip;
use std::sync::Arc;

use tosajit_runtime::{HostPool, Script, Side};

use crate::host::Lent;
use crate::recent::Recent;
use crate::staging::Staging;
use crate::tensor::check_count;
use crate::{Error, Input, Model, Output, Profile, RunOptions, TensorInfo};

/// The scratch memory, the variables and the threads for one run of a model at a time.
///
/// Make one and reuse it. It may move between threads, and keeps its model alive.
pub struct Session {
    runtime: tosajit_runtime::Session,
    /// A static model has just one.
    prepared: Recent<Prepared>,
    model: Model,
}

/// A static model, and how this session runs it.
pub(crate) struct Prepared {
    pub(crate) script: Script,
    staging: Staging,
    model: Model,
}

impl Session {
    pub(crate) fn new(model: Model, has_arena: bool) -> Result<Self, Error> {
        let host = model.options.thread_pool.clone().map(|pool| Arc::new(Lent(pool)) as Arc<dyn HostPool>);
        let mut runtime =
            tosajit_runtime::Session::new(model.options.run_threads(), host, has_arena).map_err(Error::from_runtime)?;
        model
            .states()
            .iter()
            .try_for_each(|state| runtime.add_variable(state.byte_len()))
            .map_err(Error::from_runtime)?;
        let mut session = Self { runtime, prepared: Recent::default(), model: model.clone() };
        session.add(model)?;
        Ok(session)
    }

    /// The model that this session runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Gets ready to run on inputs of these shapes, and gives the [specialized](Model::specialize) model, whose
    /// [`outputs`](Model::outputs) say what buffers the run needs.
    ///
    /// # Errors
    /// Those of [`Model::specialize`].
    #[inline]
    pub fn prepare(&mut self, inputs: &[Input<'_>]) -> Result<&Model, Error> {
        Ok(&self.select(inputs)?.1.model)
    }

    /// Gives the model's variables their initial values again, and its states zeros.
    pub fn reset(&mut self) {
        self.runtime.reset();
    }

    /// The bytes of one of the model's [states](Model::states).
    ///
    /// # Errors
    /// [`Error::Buffer`] if there is no such state.
    pub fn state(&self, index: usize) -> Result<&[u8], Error> {
        self.state_info(index).map(|_| self.runtime.variable(index))
    }

    /// Copies `value` into a state.
    ///
    /// # Errors
    /// [`Error::Buffer`] if there is no such state, or `value` does not suit it.
    pub fn set_state(&mut self, index: usize, value: &Input<'_>) -> Result<(), Error> {
        value.check(format_args!("state {index}"), self.state_info(index)?)?;
        let info = &self.model.states()[index];
        if value.stands_for(info) {
            return info.quantize_bytes(value.bytes, self.runtime.variable_mut(index));
        }
        self.runtime.variable_mut(index).copy_from_slice(value.bytes);
        Ok(())
    }

    /// Exchanges all states with those of `other`, and copies nothing. That is how a prefill hands its cache to a decode.
    ///
    /// # Errors
    /// [`Error::Buffer`] unless the two have states of the same types and shapes, in the same order.
    pub fn swap_states(&mut self, other: &mut Session) -> Result<(), Error> {
        let (own, theirs) = (self.model.states(), other.model.states());
        let are_alike =
            |(a, b): (&TensorInfo, &TensorInfo)| (a.element_type(), a.shape()) == (b.element_type(), b.shape());
        if own.len() != theirs.len() || !zip(own, theirs).all(are_alike) {
            let [own, theirs] =
                [own, theirs].map(|all| all.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
            return Err(Error::Buffer { message: format!("the states ({own}) cannot be swapped for ({theirs})") });
        }
        (0..own.len()).for_each(|index| self.runtime.swap_variable(&mut other.runtime, index));
        Ok(())
    }

    fn state_info(&self, index: usize) -> Result<&TensorInfo, Error> {
        let states = self.model.states();
        let lacking =
            || Error::Buffer { message: format!("there is no state {index}: the model has {}", states.len()) };
        states.get(index).ok_or_else(lacking)
    }

    /// Runs the model once, on one buffer for each of its inputs and outputs.
    ///
    /// A run that succeeds allocates nothing, unless it is the first with these shapes for dynamic inputs, the first with
    /// floats for a quantized tensor, or the first in a forked child, which starts the threads again.
    ///
    /// # Errors
    /// [`Error::Buffer`], [`Error::IndexOutOfRange`], [`Error::Custom`], or one of [`Session::prepare`]. The outputs and
    /// the variables may then be partly written, and the session can be used again.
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
    #[inline]
    pub fn run(&mut self, inputs: &[Input<'_>], outputs: &mut [Output<'_>]) -> Result<(), Error> {
        self.run_with(inputs, outputs, RunOptions::new())
    }

    /// Like [`Session::run`], with a host's arena, a cancellation or a deadline.
    ///
    /// # Errors
    /// Those of [`Session::run`], [`Error::Cancelled`] and [`Error::DeadlinePassed`].
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    /// use tosajit::{Error, Graph, Input, Options, Output, RunOptions};
    ///
    /// // It counts the steps from a number to 1, which 0 never reaches.
    /// let mut session = Graph::load("examples/collatz.mlir")?.compile(&Options::new())?.session()?;
    /// let options = RunOptions::new().deadline(Instant::now() + Duration::from_millis(10));
    /// let result = session.run_with(&[Input::new(&[0])], &mut [Output::new(&mut [0])], options);
    /// assert!(matches!(result, Err(Error::DeadlinePassed)));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn run_with(
        &mut self,
        inputs: &[Input<'_>],
        outputs: &mut [Output<'_>],
        options: RunOptions<'_>,
    ) -> Result<(), Error> {
        let (runtime, prepared) = self.select(inputs)?;
        prepared.check(inputs, outputs)?;
        prepared.staging.around(&prepared.model, (inputs, outputs), |inputs, outputs| {
            runtime.run(&mut prepared.script, inputs, outputs, options.0).map_err(Error::from_runtime)
        })
    }

    /// Like [`Session::run_with`], and times each step. Unlike a plain run, this allocates.
    ///
    /// # Errors
    /// Those of [`Session::run_with`].
    ///
    /// ```
    /// use tosajit::{Graph, Input, Options, Output, RunOptions};
    ///
    /// let mut session = Graph::load("examples/digits/model.mlir")?.compile(&Options::new())?.session()?;
    /// let (images, mut digits) = ([0i8; 640], [0i32; 10]);
    /// let profile = session.profile(&[Input::new(&images)], &mut [Output::new(&mut digits)], RunOptions::new())?;
    /// for step in &profile.steps {
    ///     println!("{:?} in {} on {}", step.time, step.operators, step.shapes);
    /// }
    /// assert!(profile.steps.iter().any(|step| step.operators.contains("argmax")));
    /// # Ok::<(), tosajit::Error>(())
    /// ```
    pub fn profile(
        &mut self,
        inputs: &[Input<'_>],
        outputs: &mut [Output<'_>],
        options: RunOptions<'_>,
    ) -> Result<Profile, Error> {
        let (runtime, prepared) = self.select(inputs)?;
        prepared.check(inputs, outputs)?;
        let measured = prepared.staging.around(&prepared.model, (inputs, outputs), |inputs, outputs| {
            runtime.profile(&mut prepared.script, inputs, outputs, options.0).map_err(Error::from_runtime)
        })?;
        Ok(Profile::new(measured, prepared.model.loaded().expect("a prepared model is static").program.outline()))
    }

    /// Finds or makes what runs these inputs.
    #[inline]
    pub(crate) fn select(
        &mut self,
        inputs: &[Input<'_>],
    ) -> Result<(&mut tosajit_runtime::Session, &mut Prepared), Error> {
        let declared = self.model.inputs();
        check_count(Side::Input, declared.len(), inputs.len())?;
        let fits = |prepared: &Prepared| {
            zip(inputs, zip(prepared.model.inputs(), declared))
                .all(|(input, (info, declared))| input.has_shape_of(info, declared))
        };
        if self.model.loaded().is_none() && self.prepared.find(fits).is_none() {
            self.specialize(inputs)?;
        }
        Ok((&mut self.runtime, self.prepared.latest().expect("it was found or added")))
    }

    #[cold]
    fn specialize(&mut self, inputs: &[Input<'_>]) -> Result<(), Error> {
        let shapes = zip(inputs, self.model.inputs())
            .enumerate()
            .map(|(index, (input, declared))| input.shape_for(index, declared));
        let shapes: Vec<Vec<usize>> = shapes.collect::<Result<_, _>>()?;
        self.add(self.model.specialize(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>())?)
    }

    /// Prepares `model`, if it is static.
    fn add(&mut self, model: Model) -> Result<(), Error> {
        if let Some(loaded) = model.loaded() {
            let script = self.runtime.prepare(loaded.program.clone()).map_err(Error::from_runtime)?;
            self.prepared.insert(Prepared { script, staging: Staging::new(&model), model });
        }
        Ok(())
    }
}

impl Prepared {
    #[inline]
    fn check(&self, inputs: &[Input<'_>], outputs: &[Output<'_>]) -> Result<(), Error> {
        check_count(Side::Output, self.model.outputs().len(), outputs.len())?;
        zip(inputs, self.model.inputs())
            .enumerate()
            .try_for_each(|(index, (input, info))| input.check(format_args!("input {index}"), info))?;
        zip(outputs, self.model.outputs()).enumerate().try_for_each(|(index, (output, info))| output.check(index, info))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("model", &self.model).finish_non_exhaustive()
    }
}
