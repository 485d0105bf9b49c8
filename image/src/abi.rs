//! What kernels and the runtime expect of each other. Saved code depends on all of it.

/// A compiled kernel: runs the tasks `begin..end` on the buffers whose addresses are listed at `buffers`. It
/// returns 0, or one of the faults below.
#[cfg(not(all(windows, target_arch = "x86_64")))]
pub type Entry = unsafe extern "C" fn(buffers: *const *mut u8, begin: usize, end: usize) -> u32;
/// The code for a CPU is the same on every system, so the caller adapts.
#[cfg(all(windows, target_arch = "x86_64"))]
pub type Entry = unsafe extern "sysv64" fn(buffers: *const *mut u8, begin: usize, end: usize) -> u32;

/// An [index](crate::IndexCheck) was out of range. The kernel has run all the same.
pub const BAD_INDEX: u32 = 1;
/// The thread's streaming registers are not of the length that the kernel is for. It has done nothing.
pub const WRONG_LENGTH: u32 = 2;

/// That of the arena, the variables, the constants and each kernel. Inputs and outputs need none.
pub const ALIGNMENT: usize = 64;

/// The bytes after a constant or a variable that a kernel may read. They mean nothing.
pub const OVERREAD: usize = 64;
