//! The C interface: a thin layer over the `tosajit` crate.
//!
//! cbindgen makes `capi/include/tosajit.h` of this source, so the doc comments are written for C. The rules that every function
//! shares, and on which each `unsafe` block here rests, open that header; they are in `capi/cbindgen.toml`.

mod buffer;
mod compiled;
#[cfg(not(feature = "runtime-only"))]
mod compiler;
mod custom;
#[cfg(not(feature = "runtime-only"))]
mod graph;
mod model;
mod options;
mod pointers;
mod profile;
mod run_options;
mod session;
mod status;
mod tensor;

use std::ffi::c_char;

/// The library's version, such as "0.1.0". The string lives for ever.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
