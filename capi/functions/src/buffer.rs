//! The caller's memory for a run.

use std::ffi::c_void;

/// The data of one input, which is read in place and needs no alignment or padding.
#[repr(C)]
pub struct Input {
    pub data: *const c_void,
    pub bytes: usize,
    /// The dimensions, which the run checks. They may be NULL, unless the input's rank or several of them are dynamic.
    pub shape: *const usize,
    pub rank: usize,
}

/// The memory for one output, which needs no alignment or padding.
#[repr(C)]
pub struct Output {
    pub data: *mut c_void,
    pub bytes: usize,
}
