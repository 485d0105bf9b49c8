//! The options, in the terms of the compiler's crates.

use tosajit_base::SharedBytes;
use tosajit_jit::Cpu;
use tosajit_runtime::Executable;

use crate::{Backend, Error, Options};

#[doc(hidden)]
pub struct Machine {
    pub cpu: Cpu,
    pub backend: tosajit_jit::Backend,
    /// To compile on.
    pub threads: usize,
}

impl Options {
    /// Whether this machine runs the CPU's code, and grants executable memory.
    pub(super) fn check_cpu(&self) -> Result<(), Error> {
        let runs = self.resolve()?.cpu.needs(None).check().map_err(tosajit_runtime::Error::ForeignCpu);
        runs.and_then(|()| Executable::new(SharedBytes::new(Vec::new()))).map(drop).map_err(Error::from_runtime)
    }

    pub(crate) fn resolve(&self) -> Result<Machine, Error> {
        let backend = match self.backend {
            Backend::Auto => tosajit_jit::Backend::Auto,
            Backend::Cranelift => tosajit_jit::Backend::Cranelift,
        };
        let threads = if self.thread_pool.is_some() { 1 } else { self.run_threads() };
        Ok(Machine { cpu: Cpu::named(&self.cpu).map_err(Error::from_jit)?, backend, threads })
    }
}
