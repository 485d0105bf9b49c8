//! A compiled model.

use std::fmt;
use std::sync::Arc;

use tosajit_runtime::with_default_float_mode;

use crate::compile::{Compiled, Shared, Source, compile};
use crate::recent::SharedRecent;
use crate::tensor::Interface;
use crate::{Error, Graph, Options, Session, TensorInfo, custom};

/// Machine code and packed weights, ready to run.
///
/// A model is immutable, and cloning it is cheap. Its memory is freed with its last clone and session, but for the
/// weights that another model has too, which are stored once. To run it on
/// several threads at once, give each a session:
///
/// ```
/// use tosajit::{Graph, Input, Options, Output};
///
/// let model = Graph::load("examples/embedding/model.mlir")?.compile(&Options::new())?;
/// let look_up = |tokens: [i32; 6]| {
///     let mut vectors = vec![0i8; model.outputs()[0].element_count()];
///     model.session()?.run(&[Input::new(&tokens)], &mut [Output::new(&mut vectors)])?;
///     Ok::<_, tosajit::Error>(vectors)
/// };
/// let (here, there) = std::thread::scope(|scope| {
///     let other = scope.spawn(|| look_up([3, 1, 4, 1, 5, 9]));
///     (look_up([3, 1, 4, 1, 5, 9]), other.join().unwrap())
/// });
/// assert_eq!(here?, there?);
/// # Ok::<(), tosajit::Error>(())
/// ```
///
/// A model whose inputs have dynamic dimensions is [specialized](Model::specialize) for each set of input shapes at its
/// first run with them.
#[derive(Clone)]
pub struct Model {
    form: Form,
    pub(crate) options: Arc<Options>,
    states: Arc<[TensorInfo]>,
}

#[derive(Clone)]
enum Form {
    Static(Arc<Compiled>),
    Dynamic { graph: Graph, shared: Arc<Shared>, specializations: Arc<SharedRecent<Arc<Compiled>>> },
}

impl Model {
    /// What the address of a [host's arena](crate::RunOptions::arena) must be a multiple of.
    pub const ARENA_ALIGNMENT: usize = tosajit_lower::plan::ALIGNMENT;

    pub(crate) fn new(graph: &Graph, options: &Options) -> Result<Self, Error> {
        custom::check_all_present(&graph.body, options)?;
        let form = match graph.interface.static_shapes() {
            Some(shapes) => Form::Static(Arc::new(compile(&graph.source(), &shapes, options)?)),
            None => {
                // What does not depend on the shapes is an error now, not at the first run.
                options.check_cpu()?;
                options.check_constants(graph.body.graph().map_or(0, |graph| graph.constant_bytes()))?;
                let shared = Arc::new(Shared::new(&graph.body, options));
                Form::Dynamic { graph: graph.clone(), shared, specializations: Arc::default() }
            }
        };
        Ok(Self { form, options: Arc::new(options.clone()), states: graph.states.clone() })
    }

    /// The inputs, in the order that a run takes them.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.interface().inputs
    }

    /// The outputs, in the order that a run takes them.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.interface().outputs
    }

    /// The tensors that each session holds from run to run. [`Graph::with_states`] makes them.
    pub fn states(&self) -> &[TensorInfo] {
        &self.states
    }

    /// The scratch memory that each session needs, in bytes; 0 while an input has dynamic dimensions.
    pub fn arena_bytes(&self) -> usize {
        self.compiled().map_or(0, |compiled| compiled.program.arena_bytes())
    }

    /// The memory of the packed weights and other constants, in bytes; 0 while an input has dynamic dimensions.
    pub fn constant_bytes(&self) -> usize {
        self.compiled().iter().flat_map(|compiled| compiled.program.constants()).map(|(_, bytes)| bytes).sum()
    }

    /// Whether the model has variables or states, so that a run may depend on the session's earlier runs.
    pub fn has_variables(&self) -> bool {
        match &self.form {
            Form::Static(compiled) => compiled.program.has_variables(),
            Form::Dynamic { graph, .. } => graph.body.has_variables(),
        }
    }

    /// The model for inputs of these shapes, in which every shape is static.
    ///
    /// The 32 most recently used are kept, and they share their packed weights.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the shapes do not suit the inputs or the operators, or an error of [`Graph::compile`].
    ///
    /// ```
    /// use tosajit::{Graph, Options};
    ///
    /// let graph = Graph::from_bytes(
    ///     "func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
    ///        %y = tosa.abs %x : (tensor<?x4xf32>) -> tensor<?x4xf32>
    ///        return %y : tensor<?x4xf32>
    ///      }",
    /// )?;
    /// let model = graph.compile(&Options::new())?;
    /// assert_eq!(model.specialize(&[&[3, 4]])?.outputs()[0].shape(), [3, 4]);
    /// # Ok::<(), tosajit::Error>(())
    /// ```
    pub fn specialize(&self, input_shapes: &[&[usize]]) -> Result<Model, Error> {
        self.interface().check_shapes(input_shapes)?;
        let Form::Dynamic { graph, shared, specializations } = &self.form else { return Ok(self.clone()) };
        let fits = |compiled: &Arc<Compiled>| {
            compiled.interface.inputs.iter().map(TensorInfo::shape).eq(input_shapes.iter().copied())
        };
        let known = specializations.lock().and_then(|mut kept| kept.find(fits).cloned());
        let compiled = match known {
            Some(compiled) => compiled,
            // The lock is not held meanwhile, so that other shapes need not wait.
            None => {
                let source = Source { body: &graph.body, shared: Some(shared) };
                let compiled = with_default_float_mode(|| compile(&source, input_shapes, &self.options))
                    .map(Arc::new)
                    .map_err(|error| match error {
                        Error::InvalidModel { message } => Error::Buffer {
                            message: format!("the input shapes {input_shapes:?} do not suit the model: {message}"),
                        },
                        other => other,
                    })?;
                match specializations.lock() {
                    Some(mut kept) => kept.find(fits).cloned().unwrap_or_else(|| kept.insert(compiled).clone()),
                    None => compiled,
                }
            }
        };
        Ok(Self { form: Form::Static(compiled), options: self.options.clone(), states: self.states.clone() })
    }

    /// Sets up the memory and the threads to run the model with.
    ///
    /// # Errors
    /// [`Error::Resources`].
    pub fn session(&self) -> Result<Session, Error> {
        Session::new(self.clone(), true)
    }

    /// A session that has no arena, so that each run [must be lent one](crate::RunOptions::arena).
    ///
    /// # Errors
    /// [`Error::Resources`].
    pub fn session_without_arena(&self) -> Result<Session, Error> {
        Session::new(self.clone(), false)
    }

    /// None while an input has dynamic dimensions.
    pub(crate) fn compiled(&self) -> Option<&Compiled> {
        match &self.form {
            Form::Static(compiled) => Some(compiled),
            Form::Dynamic { .. } => None,
        }
    }

    #[inline]
    fn interface(&self) -> &Interface {
        match &self.form {
            Form::Static(compiled) => &compiled.interface,
            Form::Dynamic { graph, .. } => &graph.interface,
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}
