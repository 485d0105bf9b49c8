//! What the `tosajit` command needs beyond the public interface. None of it is stable: do not use it.

use tosajit_lower::plan::{Plan, Step};

pub use crate::options::Machine;
use crate::{Error, Graph, Model, Options, Session};

/// A kernel in executable memory.
pub struct LoadedKernel {
    pub generator: &'static str,
    pub address: usize,
    pub bytes: usize,
}

/// Compiles as far as the plan, for any CPU.
pub fn lower(graph: &Graph, options: &Options) -> Result<(Plan, Machine), Error> {
    graph.lower(options)
}

pub fn steps(model: &Model) -> &[Step] {
    model.program.steps()
}

pub fn kernels(model: &Model) -> Vec<LoadedKernel> {
    let address = |kernel| model.code.executable.entry(kernel) as usize;
    let loaded = |(kernel, &(generator, bytes))| LoadedKernel { generator, address: address(kernel), bytes };
    model.code.kernels.iter().enumerate().map(loaded).collect()
}

pub fn runtime(session: &mut Session) -> &mut tosajit_runtime::Session {
    &mut session.runtime
}
