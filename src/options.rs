//! How a graph is compiled.

use std::num::NonZero;
use std::thread;

use tosajit_jit::Cpu;

use crate::Error;

/// More threads than this would only wait for each other.
const MAX_THREADS: usize = 256;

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
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    cpu: String,
    backend: Backend,
    threads: usize,
    pub(crate) fold_constants: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { cpu: "native".into(), backend: Backend::Auto, threads: 1, fold_constants: true }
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
    /// the error lists the names.
    pub fn cpu(self, name: impl Into<String>) -> Self {
        Self { cpu: name.into(), ..self }
    }

    /// Chooses what generates the machine code.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Compiles, and runs each session, on at most this many threads, the caller's among them. 0 means one per core.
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

    pub(crate) fn resolve(&self) -> Result<Machine, Error> {
        let backend = match self.backend {
            Backend::Auto => tosajit_jit::Backend::Auto,
            Backend::Cranelift => tosajit_jit::Backend::Cranelift,
        };
        let threads = match self.threads {
            0 => thread::available_parallelism().map_or(1, NonZero::get),
            threads => threads,
        };
        Ok(Machine { cpu: Cpu::named(&self.cpu).map_err(Error::from_jit)?, backend, threads: threads.min(MAX_THREADS) })
    }
}

/// The options, in the terms of the inner crates.
#[doc(hidden)]
pub struct Machine {
    pub cpu: Cpu,
    pub backend: tosajit_jit::Backend,
    pub threads: usize,
}
