//! A model before it is compiled.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tosajit_frontend::{self as frontend, CanonicalizeOptions};
use tosajit_lower::plan::Plan;

use crate::options::Machine;
use crate::{Error, Model, Options, TensorInfo};

/// A TOSA graph that was read and verified. It may be compiled any number of times.
///
/// The formats are TOSA flatbuffers (`.tosa`), MLIR text (`.mlir`) and MLIR bytecode (`.mlirbc`), told apart by their
/// content. The graph is the function `main`, or else the only public one.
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
    graph: frontend::Graph,
    pub(crate) interface: Arc<Interface>,
}

/// What a graph and its models take and give.
pub(crate) struct Interface {
    pub(crate) inputs: Vec<TensorInfo>,
    pub(crate) outputs: Vec<TensorInfo>,
}

impl Graph {
    /// Reads a model's file.
    ///
    /// The file is mapped, not copied, so it must not change while the graph lives. A compiled [`Model`] does not
    /// depend on it.
    ///
    /// # Errors
    /// [`Error::Io`], [`Error::InvalidModel`] or [`Error::Unsupported`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::verified(frontend::read_file(path.as_ref()).map_err(Error::from_frontend)?)
    }

    /// Reads a model from memory. A `Vec` or `String` is taken over, and a slice is copied.
    ///
    /// # Errors
    /// [`Error::InvalidModel`] or [`Error::Unsupported`].
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::verified(frontend::read_bytes(bytes.into()).map_err(Error::from_frontend)?)
    }

    /// Like [`Graph::load`], for the function of this name. In a flatbuffer, a region is a function.
    ///
    /// # Errors
    /// Those of [`Graph::load`]; [`Error::InvalidModel`] if there is no such function.
    pub fn load_function(path: impl AsRef<Path>, function: &str) -> Result<Self, Error> {
        Self::verified(frontend::read_file_function(path.as_ref(), Some(function)).map_err(Error::from_frontend)?)
    }

    /// Like [`Graph::from_bytes`], for the function of this name.
    ///
    /// # Errors
    /// Those of [`Graph::from_bytes`]; [`Error::InvalidModel`] if there is no such function.
    pub fn function_from_bytes(bytes: impl Into<Vec<u8>>, function: &str) -> Result<Self, Error> {
        Self::verified(frontend::read_bytes_function(bytes.into(), Some(function)).map_err(Error::from_frontend)?)
    }

    fn verified(graph: frontend::Graph) -> Result<Self, Error> {
        let graph = frontend::infer_shapes(graph).map_err(Error::from_frontend)?;
        let inputs = TensorInfo::list(&graph, graph.inputs())?;
        let outputs = TensorInfo::list(&graph, graph.outputs())?;
        Ok(Self { graph, interface: Arc::new(Interface { inputs, outputs }) })
    }

    /// The inputs, in the order that a run takes them.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.interface.inputs
    }

    /// The outputs, in the order that a run takes them.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.interface.outputs
    }

    /// Compiles the graph to machine code.
    ///
    /// # Errors
    /// [`Error::Unsupported`], [`Error::Cpu`] or [`Error::Resources`].
    pub fn compile(&self, options: &Options) -> Result<Model, Error> {
        let (plan, machine) = self.lower(options)?;
        Model::new(self.interface.clone(), plan, &machine)
    }

    pub(crate) fn lower(&self, options: &Options) -> Result<(Plan, Machine), Error> {
        let machine = options.resolve()?;
        let folding = CanonicalizeOptions { fold_constants: options.fold_constants };
        let shapes: Vec<_> = self.inputs().iter().map(TensorInfo::shape).collect();
        let canonical = frontend::specialize(&self.graph, &shapes, &folding).map_err(Error::from_frontend)?;
        let plan = tosajit_lower::lower(&canonical, &machine.cpu.target(machine.backend)).map_err(Error::from_lower)?;
        Ok((plan, machine))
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
