//! Where the time of one run went.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::pointers::destroy;
use crate::status::c_string;

/// The steps of one run, with their times.
pub struct Profile {
    steps: Vec<Step>,
    /// What the steps point to.
    _texts: Vec<CString>,
}

/// One or more operators that run as one kernel. The fusion and the wording may change with the CPU and the release, and
/// later releases may add fields at the end.
#[repr(C)]
pub struct Step {
    /// Such as "conv2d+rescale+clamp". It may hold control characters.
    pub operators: *const c_char,
    /// Such as "1x56x56x24 * 144x1x1x24 -> 1x56x56x144".
    pub shapes: *const c_char,
    /// The multiply-accumulates of one pass through the step.
    pub macs: u64,
    /// The bytes that one pass reads and writes.
    pub bytes: u64,
    /// The wall time of all passes. Steps that ran at once divide the time that they took together.
    pub nanoseconds: u64,
}

impl Profile {
    pub(crate) fn new(profile: tosajit::Profile) -> Self {
        let (mut steps, mut texts) = (Vec::new(), Vec::new());
        for step in &profile.steps {
            let [operators, shapes] = [&step.operators, &step.shapes].map(|text| {
                texts.push(c_string(text));
                texts[texts.len() - 1].as_ptr()
            });
            let nanoseconds = step.time.as_nanos() as u64;
            steps.push(Step { operators, shapes, macs: step.macs, bytes: step.bytes, nanoseconds });
        }
        Self { steps, _texts: texts }
    }
}

/// One of the model's steps, whether or not it ran, or NULL past the last. It lives as long as the profile.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_profile_step(profile: Option<&Profile>, index: usize) -> *const Step {
    profile.and_then(|profile| profile.steps.get(index)).map_or(ptr::null(), ptr::from_ref)
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_profile_destroy(profile: Option<Box<Profile>>) {
    destroy(profile);
}
