//! A model before it is compiled.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tosajit_base::SharedBytes;
use tosajit_frontend as frontend;
use tosajit_image::file::State;
use tosajit_runtime::with_default_float_mode;

use super::body::Body;
use super::dynamic::Dynamic;
use super::stages::{Source, compile_and_load};
use super::{states, support};
use crate::model::Form;
use crate::tensor::Interface;
use crate::{Error, Model, ModelFile, Options, Support, TensorInfo};

/// A TOSA graph that was read and verified. It may be compiled any number of times.
///
/// The formats are TensorFlow Lite (`.tflite`), ExecuTorch programs (`.pte`) of one TOSA partition, TOSA flatbuffers
/// (`.tosa`), MLIR text (`.mlir`) and MLIR bytecode (`.mlirbc`), told apart by their content. The graph is the function
/// `main`, or else the only public one. Of a TensorFlow Lite file, it is the first subgraph, and of a program, the method
/// `forward` or the only one. A [compiled file](crate::CompiledFile) is refused.
///
/// ```
/// use tosajit::{ElementType, Graph};
///
/// let graph = Graph::load("examples/digits/model.mlir")?;
/// let images = &graph.inputs()[0];
/// assert_eq!((images.name(), images.element_type()), ("images", ElementType::I8));
/// assert_eq!(images.shape(), [10, 8, 8, 1]);
/// # Ok::<(), tosajit::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    pub(crate) body: Body,
    pub(crate) interface: Arc<Interface>,
    /// The first of the graph's variables.
    pub(crate) states: Arc<[State]>,
}

impl Graph {
    /// Reads a model's file, which may change or go afterwards. [`ModelFile::map`] spares the copy.
    ///
    /// # Errors
    /// [`Error::Io`], also if the file is written meanwhile, or one of [`Graph::from_bytes`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file(&ModelFile::read(path)?, None)
    }

    /// Reads a model from memory. A `Vec` or `String` is taken over, and a slice becomes a `Vec`;
    /// [`ModelFile::copy`] does that with an error for a lack of memory.
    ///
    /// # Errors
    /// [`Error::InvalidModel`], [`Error::Unsupported`] or [`Error::Resources`].
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::from_file(&ModelFile(SharedBytes::new(bytes.into())), None)
    }

    /// Like [`Graph::load`], for the function of this name. In a TOSA flatbuffer a region is a function, in
    /// TensorFlow Lite a signature is, and in ExecuTorch a method.
    ///
    /// # Errors
    /// Those of [`Graph::load`]; [`Error::InvalidModel`] if there is no such function.
    pub fn load_function(path: impl AsRef<Path>, function: &str) -> Result<Self, Error> {
        Self::from_file(&ModelFile::read(path)?, Some(function))
    }

    /// Like [`Graph::from_bytes`], for the function of this name.
    ///
    /// # Errors
    /// Those of [`Graph::from_bytes`]; [`Error::InvalidModel`] if there is no such function.
    pub fn function_from_bytes(bytes: impl Into<Vec<u8>>, function: &str) -> Result<Self, Error> {
        Self::from_file(&ModelFile(SharedBytes::new(bytes.into())), Some(function))
    }

    /// Like [`Graph::from_bytes`], for the content of a file and, if one is named, a function in it.
    ///
    /// # Errors
    /// Those of [`Graph::function_from_bytes`].
    pub fn from_file(file: &ModelFile, function: Option<&str>) -> Result<Self, Error> {
        with_default_float_mode(|| {
            #[cfg(feature = "tflite")]
            if frontend::is_tflite(&file.0) {
                return super::tflite::read(&file.0, function);
            }
            Self::verified(frontend::read(&file.0, function).map_err(Error::from_frontend)?)
        })
    }

    pub(crate) fn verified(graph: frontend::Graph) -> Result<Self, Error> {
        let graph = with_default_float_mode(|| Body::verified(graph)).map_err(Error::from_frontend)?;
        let interface = Arc::new(Interface::of(&graph, &graph)?);
        Ok(Self { interface, body: Body::Tosa(Arc::new(graph)), states: Arc::new([]) })
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source { body: &self.body, shared: None }
    }

    /// The graph in which each `(output, input)` of `pairs`, by index, is a state: a tensor that a session holds and
    /// updates in place, as if each run's output were the next one's input.
    ///
    /// The pairs leave the inputs and the outputs, and are the [states](Model::states), in order. They start as zeros.
    ///
    /// # Errors
    /// [`Error::Buffer`] if an index is out of range or given twice, or the two are not of one static type.
    ///
    /// ```
    /// use tosajit::{Graph, Input, Options};
    ///
    /// let graph = Graph::from_bytes(
    ///     "func.func @main(%x: tensor<2xi32>, %total: tensor<2xi32>) -> tensor<2xi32> {
    ///        %sum = tosa.add %x, %total : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    ///        return %sum : tensor<2xi32>
    ///      }",
    /// )?;
    /// let mut session = graph.with_states(&[(0, 1)])?.compile(&Options::new())?.session()?;
    /// session.run(&[Input::new(&[1, 2])], &mut [])?;
    /// session.run(&[Input::new(&[10, 20])], &mut [])?;
    /// assert_eq!(session.state(0)?, [11, 0, 0, 0, 22, 0, 0, 0]);
    /// # Ok::<(), tosajit::Error>(())
    /// ```
    pub fn with_states(&self, pairs: &[(usize, usize)]) -> Result<Self, Error> {
        if pairs.is_empty() {
            return Ok(self.clone());
        }
        let stateful = states::with_states(self, pairs)?;
        let added = pairs.iter().map(|&pair| states::describe(self, pair));
        Ok(Self { states: added.chain(self.states.iter().cloned()).collect(), ..stateful })
    }

    /// The inputs, in the order that a run takes them.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.interface.inputs
    }

    /// The outputs, in the order that a run takes them.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.interface.outputs
    }

    /// Whether [`Graph::compile`] takes the graph with these options, and if not, why. No machine code is generated.
    ///
    /// An operator or a type that tosajit lacks never gets this far: reading or building it gives
    /// [`Error::Unsupported`]. With dynamic inputs, what depends on their shapes is left to [`Model::specialize`].
    ///
    /// ```
    /// use tosajit::{Error, Graph, Options};
    ///
    /// let graph = Graph::load("examples/digits/model.mlir")?;
    /// assert!(graph.support(&Options::new()).is_supported());
    /// let support = graph.support(&Options::new().memory_limit(100));
    /// assert!(matches!(support.reasons(), [Error::Resources { .. }]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn support(&self, options: &Options) -> Support {
        with_default_float_mode(|| Support::of(self, options))
    }

    /// Compiles the graph to machine code. If an input has dynamic dimensions, that waits until its shape is known.
    ///
    /// # Errors
    /// [`Error::Unsupported`], [`Error::Cpu`] or [`Error::Resources`]; [`Error::InvalidModel`] if folded constants break a
    /// rule of TOSA.
    pub fn compile(&self, options: &Options) -> Result<Model, Error> {
        support::check_custom_operators(&self.body, options)?;
        let form = with_default_float_mode(|| match self.interface.static_shapes() {
            Some(shapes) => compile_and_load(&self.source(), &shapes, options).map(Form::Static),
            None => {
                options.check_cpu()?;
                Ok(Form::Dynamic(self.interface.clone(), Arc::new(Dynamic::new(&self.body, options)?)))
            }
        });
        Model::new(form?, &self.states, options)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}
