//! A compiled model.

use std::fmt;
use std::sync::Arc;

use tosajit_jit::Executable;
use tosajit_lower::plan::Plan;
use tosajit_runtime::Program;

use crate::graph::Interface;
use crate::options::Machine;
use crate::{Error, Session, TensorInfo};

/// Machine code and packed weights, ready to run.
///
/// A model is immutable, and cloning it is cheap. Its memory is freed with its last clone and session. To run it on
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
#[derive(Clone)]
pub struct Model {
    interface: Arc<Interface>,
    pub(crate) program: Arc<Program>,
    /// What `program` calls into.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command looks at the code"))]
    pub(crate) code: Arc<Code>,
    pub(crate) threads: usize,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command looks at the code"))]
pub(crate) struct Code {
    pub(crate) executable: Executable,
    /// The generator and the length of each kernel.
    pub(crate) kernels: Vec<(&'static str, usize)>,
}

impl Model {
    pub(crate) fn new(interface: Arc<Interface>, plan: Plan, machine: &Machine) -> Result<Self, Error> {
        let Machine { cpu, backend, threads } = machine;
        let compiled = tosajit_jit::compile(&plan.kernels, cpu, *backend, *threads).map_err(Error::from_jit)?;
        let executable = Executable::new(&compiled, cpu).map_err(Error::from_jit)?;
        let kernels = compiled.into_iter().map(|code| (code.generator(), code.bytes().len())).collect();
        // SAFETY: the entries are this plan's kernels, and only a session runs the program, which keeps the model and
        // so the executable alive.
        let program = unsafe { Program::new(plan, |kernel| executable.entry(kernel)) }.map_err(Error::from_runtime)?;
        let code = Arc::new(Code { executable, kernels });
        Ok(Self { interface, program: Arc::new(program), code, threads: *threads })
    }

    /// The inputs, in the order that a run takes them.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.interface.inputs
    }

    /// The outputs, in the order that a run takes them.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.interface.outputs
    }

    /// The scratch memory that each session needs, in bytes.
    pub fn arena_bytes(&self) -> usize {
        self.program.arena_bytes()
    }

    /// Sets up the memory and the threads to run the model with.
    ///
    /// # Errors
    /// [`Error::Resources`].
    pub fn session(&self) -> Result<Session, Error> {
        Session::new(self.clone())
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
