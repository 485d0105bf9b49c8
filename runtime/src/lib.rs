//! Runs the kernels of a plan: memory, threads, index checks and profiling.
//!
//! A [`Program`] is a plan and the addresses of its kernels. A [`Session`] adds what one run at a time needs: an arena,
//! the kernels' argument tables, a schedule and, if that splits any step, a pool of threads.
//!
//! Internal to `tosajit`: nothing here is a stable interface.

mod cores;
mod error;
mod indices;
mod memory;
mod pool;
mod profile;
mod program;
mod schedule;
mod session;
#[cfg(test)]
mod tests;

pub use error::{Error, Side};
pub use profile::{Profile, Span};
pub use program::{Entry, Program};
pub use session::Session;
