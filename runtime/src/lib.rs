//! Loads an image and runs its kernels: memory, threads, control flow, index checks and profiling.
//!
//! A [`Program`] is an image whose code is executable. A [`Session`] has what one run at a time needs: an arena,
//! the variables and, if any step is split, a pool of threads. It runs a program through a [`Script`], which holds that
//! program's schedule and argument tables, so one session can serve each specialization of a graph.
//!
//! Internal to `tosajit`: nothing here is a stable interface.

mod cores;
mod custom;
mod error;
mod executable;
mod float_mode;
mod fork;
mod indices;
mod pipeline;
mod pool;
mod profile;
mod program;
mod schedule;
mod script;
mod session;
#[cfg(test)]
mod tests;

pub use cores::fast_cores;
pub use custom::{Buffers, Handler};
pub use error::{Cause, Error, Side};
pub use executable::Executable;
pub use float_mode::with_default_float_mode;
pub use fork::Process;
pub use pool::HostPool;
pub use profile::{Profile, Span};
pub use program::Program;
pub use script::Script;
pub use session::{Run, Session};
