//! A compiled model.

use std::fmt;
use std::sync::Arc;

use tosajit_image::file::State;

use crate::loaded::{Loaded, Specializer};
use crate::tensor::Interface;
use crate::{Error, Options, Session, TensorInfo};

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
pub(crate) enum Form {
    Static(Arc<Loaded>),
    Dynamic(Arc<Interface>, Arc<dyn Specializer>),
}

impl Model {
    /// What the address of a [host's arena](crate::RunOptions::arena) must be a multiple of.
    pub const ARENA_ALIGNMENT: usize = tosajit_image::abi::ALIGNMENT;

    pub(crate) fn new(form: Form, states: &[State], options: &Options) -> Result<Self, Error> {
        let states = states.iter().map(|state| TensorInfo::of_port(&state.input)).collect::<Result<_, _>>()?;
        Ok(Self { form, options: Arc::new(options.clone()), states })
    }

    /// The inputs, in the order that a run takes them.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.interface().inputs
    }

    /// The outputs, in the order that a run takes them.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.interface().outputs
    }

    /// The tensors that each session holds from run to run. [`Graph::with_states`](crate::Graph::with_states) makes them.
    pub fn states(&self) -> &[TensorInfo] {
        &self.states
    }

    /// The scratch memory that each session needs, in bytes; 0 while an input has dynamic dimensions.
    pub fn arena_bytes(&self) -> usize {
        self.loaded().map_or(0, |loaded| loaded.program.outline().arena_bytes)
    }

    /// The memory of the packed weights and other constants, in bytes; 0 while an input has dynamic dimensions.
    pub fn constant_bytes(&self) -> usize {
        self.loaded().iter().flat_map(|loaded| loaded.program.constants()).map(|constant| constant.len()).sum()
    }

    /// Whether the model has variables or states, so that a run may depend on the session's earlier runs.
    pub fn has_variables(&self) -> bool {
        match &self.form {
            Form::Static(loaded) => !loaded.program.outline().variables.is_empty(),
            Form::Dynamic(_, specializer) => specializer.has_variables(),
        }
    }

    /// The model for inputs of these shapes, in which every shape is static.
    ///
    /// The 32 most recently used are kept, and they share their packed weights. A model from a
    /// [compiled file](crate::CompiledFile) has only the shapes that it was compiled for.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the shapes do not suit the inputs or the operators, or an error of [`Graph::compile`](crate::Graph::compile).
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
        let Form::Dynamic(_, specializer) = &self.form else { return Ok(self.clone()) };
        Ok(Self { form: Form::Static(specializer.for_shapes(input_shapes, &self.options)?), ..self.clone() })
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
    pub(crate) fn loaded(&self) -> Option<&Loaded> {
        match &self.form {
            Form::Static(loaded) => Some(loaded),
            Form::Dynamic(..) => None,
        }
    }

    #[inline]
    fn interface(&self) -> &Interface {
        match &self.form {
            Form::Static(loaded) => &loaded.interface,
            Form::Dynamic(interface, _) => interface,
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
