//! What the compiler and the runtime both need: memory that can be refused, the bytes of files, and text from a model.
//!
//! Internal to `tosajit`: nothing here is a stable interface.

mod bytes;
mod file;
pub mod memory;
mod region;
mod text;

pub use bytes::{Identity, SharedBytes};
pub use file::FileError;
pub use region::{Refused, Region, trim_heap};
pub use text::Escaped;

/// No system has larger ordinary pages.
const PAGE: usize = 64 << 10;
