//! `tosajit._native`: the `tosajit` crate for the Python package beside it, which checks and converts NumPy's types.
//! `tosajit/_native.pyi` declares what is here.

// The module exports the C interface too, for the ExecuTorch backend.
extern crate tosajit_capi_functions;

mod buffer;
mod compiler;
mod dlpack;
mod errors;
mod file;
mod model;
mod session;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        compiler::Compiler, dlpack::relabel_as_unsigned, file::File, file::OpenFile, model::Graph, model::Model,
        session::Session,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MAX_RUNS: u32 = tosajit::measure::MAX_RUNS;
}
