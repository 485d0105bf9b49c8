//! C's pointers as Rust's references. Each may be NULL, which is caught; the rest is the caller's word.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

use crate::status::{Failure, Status, guard};

#[cold]
fn bad_argument(name: &str, fault: &str) -> Failure {
    Failure { status: Status::TOSAJIT_ERROR_ARGUMENT, message: format!("the argument '{name}' {fault}") }
}

/// The argument, if it is not NULL.
#[inline]
pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T, Failure> {
    argument.ok_or_else(|| bad_argument(name, "is NULL"))
}

/// # Safety
/// `start` must be NULL, or point to `count` values that last for `'a`.
#[inline]
pub(crate) unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    // SAFETY: `checked` rules out what the caller does not.
    Ok(unsafe { slice::from_raw_parts(checked(start.cast_mut(), count, name)?, count) })
}

/// # Safety
/// As for `array`, and nothing else may use them for `'a`.
#[inline]
pub(crate) unsafe fn array_mut<'a, T>(start: *mut T, count: usize, name: &str) -> Result<&'a mut [T], Failure> {
    // SAFETY: as for `array`.
    Ok(unsafe { slice::from_raw_parts_mut(checked(start, count, name)?, count) })
}

#[inline]
fn checked<T>(start: *mut T, count: usize, name: &str) -> Result<*mut T, Failure> {
    match count {
        0 => Ok(ptr::dangling_mut()),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(bad_argument(name, "has an impossible length")),
        _ => required((!start.is_null()).then_some(start), name),
    }
}

/// # Safety
/// `start` must be NULL, or a C string that lasts for `'a`.
pub(crate) unsafe fn string<'a>(start: *const c_char, name: &str) -> Result<&'a CStr, Failure> {
    // SAFETY: it is not NULL.
    required((!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }), name)
}

/// # Safety
/// As for `string`.
pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str, Failure> {
    // SAFETY: the obligations are the same.
    unsafe { string(start, name) }?.to_str().map_err(|_| bad_argument(name, "is not UTF-8"))
}

/// Gives C a handle to what `make` makes, or NULL if that fails.
///
/// # Safety
/// `out` must be NULL, or fit to be written.
pub(crate) unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T, Failure>) -> Status {
    guard(|| {
        let out = required(ptr::NonNull::new(out), "out")?;
        // SAFETY: it is not NULL.
        unsafe {
            out.write(ptr::null_mut());
            out.write(Box::into_raw(Box::new(make()?)));
        }
        Ok(())
    })
}

pub(crate) fn destroy<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

/// What the host passes to its own callbacks.
#[derive(Clone, Copy)]
pub(crate) struct Context(*mut c_void);

// SAFETY: the header tells the host that its callbacks are called on any thread that runs a session.
unsafe impl Send for Context {}
// SAFETY: likewise, and from several at once.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub(crate) fn pointer(self) -> *mut c_void {
        self.0
    }
}

/// # Safety
/// That of [`string`].
pub(crate) unsafe fn file_name<'a>(path: *const c_char) -> Result<&'a Path, Failure> {
    // SAFETY: the caller's word.
    Ok(Path::new(OsStr::from_bytes(unsafe { string(path, "path") }?.to_bytes())))
}
