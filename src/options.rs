//! How a graph is compiled.

use std::fmt;
use std::sync::Arc;

use crate::custom::Implementation;
use crate::{CustomCall, Error, ThreadPool, detection};

/// More threads than this would only wait for each other.
const MAX_THREADS: usize = 256;

/// Above what real models need, and below what would bring a workstation to its knees.
const DEFAULT_MEMORY_LIMIT: usize = 8 << 30;

/// What generates the machine code. Integer results are the same for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The fastest that there is for each kernel.
    #[default]
    Auto,
    /// Cranelift alone, whose vectors have 128 bits.
    Cranelift,
}

/// The choices of [`Graph::compile`](crate::Graph::compile).
///
/// ```
/// use tosajit::{Backend, Options};
///
/// let options = Options::new().threads(4).backend(Backend::Cranelift);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) cpu: String,
    pub(crate) backend: Backend,
    threads: usize,
    pub(crate) fold_constants: bool,
    pub(crate) memory_limit: usize,
    pub(crate) thread_pool: Option<Arc<dyn ThreadPool>>,
    /// By domain and name. A later one hides an earlier one.
    custom_operators: Vec<([String; 2], Implementation)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cpu: "native".into(),
            backend: Backend::Auto,
            threads: 1,
            fold_constants: true,
            memory_limit: DEFAULT_MEMORY_LIMIT,
            thread_pool: None,
            custom_operators: Vec::new(),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("cpu", &self.cpu)
            .field("backend", &self.backend)
            .field("threads", &self.threads)
            .field("fold_constants", &self.fold_constants)
            .field("memory_limit", &self.memory_limit)
            .field("custom_operators", &Vec::from_iter(self.custom_operators.iter().map(|(names, _)| names)))
            .finish_non_exhaustive()
    }
}

impl Options {
    /// The defaults: this machine's CPU, [`Backend::Auto`], one thread, and constants folded.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses only the instructions of the CPU with this LLVM name, such as `x86-64-v3` or `cortex-a53`.
    ///
    /// Compiling fails with [`Error::Cpu`] if this machine cannot run them, or if the name is unknown, in which case
    /// the error lists the names. Of a [compiled file](crate::CompiledFile), this takes the code that has the name.
    pub fn cpu(self, name: impl Into<String>) -> Self {
        Self { cpu: name.into(), ..self }
    }

    /// Chooses what generates the machine code.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Compiles, and runs each session, on at most this many threads, the caller's among them. 0 means one per core,
    /// but for the little cores of a CPU that has big ones.
    ///
    /// Results do not depend on the number. A model too small to gain from threads starts none.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Whether operators on constants are evaluated while compiling. Turning this off makes the kernels compute them
    /// in every run, which is of use in testing the kernels.
    pub fn fold_constants(self, fold_constants: bool) -> Self {
        Self { fold_constants, ..self }
    }

    /// Runs on the host's threads, and starts none. This takes the place of [`Options::threads`], and compiling stays on the
    /// caller's thread.
    pub fn thread_pool(self, pool: Arc<dyn ThreadPool>) -> Self {
        Self { thread_pool: Some(pool), ..self }
    }

    /// The most bytes that a session's arena and variables may take together, and the most that the constants may, as they
    /// are read or once they are packed. Compiling a model that needs more fails with [`Error::Resources`]. The default
    /// is 8 GiB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Has `implementation` compute each `tosa.custom` of this `domain_name` and `operator_name`.
    ///
    /// It is called on the thread that runs the session, in the graph's order. Its error ends the run with
    /// [`Error::Custom`]. Compiling a custom operator that has none fails with [`Error::Unsupported`].
    ///
    /// ```
    /// use tosajit::{Graph, Input, Options, Output};
    ///
    /// let graph = Graph::from_bytes(
    ///     r#"func.func @main(%x: tensor<3xi8>) -> tensor<3xi8> {
    ///       %y = tosa.custom %x {domain_name = "demo", operator_name = "sort", implementation_attrs = ""}
    ///         : (tensor<3xi8>) -> tensor<3xi8>
    ///       return %y : tensor<3xi8>
    ///     }"#,
    /// )?;
    /// let options = Options::new().custom_operator("demo", "sort", |call| {
    ///     let input = call.input(0);
    ///     call.output(0).copy_from_slice(input);
    ///     call.output(0).sort_unstable_by_key(|&byte| byte as i8);
    ///     Ok(())
    /// });
    /// let mut sorted = [0i8; 3];
    /// graph.compile(&options)?.session()?.run(&[Input::new(&[2i8, -1, 0])], &mut [Output::new(&mut sorted)])?;
    /// assert_eq!(sorted, [-1, 0, 2]);
    /// # Ok::<(), tosajit::Error>(())
    /// ```
    pub fn custom_operator(
        mut self,
        domain: impl Into<String>,
        name: impl Into<String>,
        implementation: impl Fn(&mut CustomCall<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.custom_operators.push(([domain.into(), name.into()], Arc::new(implementation)));
        self
    }

    /// The embedder's, or else tosajit's own.
    pub(crate) fn implementation(&self, domain: &str, name: &str) -> Option<Implementation> {
        let given = self.custom_operators.iter().rfind(|(names, _)| *names == [domain, name]);
        given.map(|(_, given)| given.clone()).or_else(|| detection::built_in(domain, name))
    }

    /// The most threads of a run.
    pub(crate) fn run_threads(&self) -> usize {
        let threads = match (&self.thread_pool, self.threads) {
            (Some(pool), _) => pool.threads(),
            (None, 0) => tosajit_runtime::fast_cores(),
            (None, threads) => threads,
        };
        threads.clamp(1, MAX_THREADS)
    }

    /// `variables` are the sizes of each.
    pub(crate) fn check_run(&self, arena: usize, variables: impl Iterator<Item = usize>) -> Result<(), Error> {
        let needed = variables.fold(arena, usize::saturating_add);
        if needed > self.memory_limit {
            let message = format!("a run needs {needed} bytes of memory, but the limit is {}", self.memory_limit);
            return Err(Error::Resources { message });
        }
        Ok(())
    }

    pub(crate) fn check_constants(&self, bytes: usize) -> Result<(), Error> {
        if bytes > self.memory_limit {
            let message = format!("the constants need {bytes} bytes of memory, but the limit is {}", self.memory_limit);
            return Err(Error::Resources { message });
        }
        Ok(())
    }
}
