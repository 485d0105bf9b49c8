//! How a failure, or a panic, reaches C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use tosajit::Error;

/// How a call ended. After any status but TOSAJIT_OK, tosajit_last_error says why. Later releases may add more.
#[repr(C)]
#[derive(Clone, Copy)]
#[expect(non_camel_case_types, reason = "these are the names in C")]
pub enum Status {
    TOSAJIT_OK = 0,
    /// A pointer that must not be NULL is, or a string is not UTF-8.
    TOSAJIT_ERROR_ARGUMENT = 1,
    /// The model's file cannot be read or written.
    TOSAJIT_ERROR_IO = 2,
    /// The model is truncated or malformed, or breaks a rule of TOSA.
    TOSAJIT_ERROR_INVALID_MODEL = 3,
    /// The model uses something that tosajit lacks, or is past one of its limits.
    TOSAJIT_ERROR_UNSUPPORTED = 4,
    /// The CPU is unknown, or this machine cannot run its code.
    TOSAJIT_ERROR_CPU = 5,
    /// The buffers or the arena of a run do not fit the model.
    TOSAJIT_ERROR_BUFFER = 6,
    /// A gather or scatter met a bad index.
    TOSAJIT_ERROR_INDEX_OUT_OF_RANGE = 7,
    /// A custom operator failed.
    TOSAJIT_ERROR_CUSTOM = 8,
    TOSAJIT_ERROR_CANCELLED = 9,
    TOSAJIT_ERROR_TIMEOUT = 10,
    /// The system refused memory or a thread, or the model needs more than the memory limit.
    TOSAJIT_ERROR_RESOURCES = 11,
    /// A bug in tosajit.
    TOSAJIT_ERROR_INTERNAL = 12,
}

pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let status = match error {
            Error::Io { .. } | Error::Save { .. } => Status::TOSAJIT_ERROR_IO,
            Error::InvalidModel { .. } => Status::TOSAJIT_ERROR_INVALID_MODEL,
            Error::Unsupported { .. } => Status::TOSAJIT_ERROR_UNSUPPORTED,
            Error::Cpu { .. } => Status::TOSAJIT_ERROR_CPU,
            Error::Buffer { .. } => Status::TOSAJIT_ERROR_BUFFER,
            Error::IndexOutOfRange { .. } => Status::TOSAJIT_ERROR_INDEX_OUT_OF_RANGE,
            Error::Custom { .. } => Status::TOSAJIT_ERROR_CUSTOM,
            Error::Cancelled => Status::TOSAJIT_ERROR_CANCELLED,
            Error::DeadlinePassed => Status::TOSAJIT_ERROR_TIMEOUT,
            Error::Resources { .. } => Status::TOSAJIT_ERROR_RESOURCES,
            _ => Status::TOSAJIT_ERROR_INTERNAL,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of the last call that failed on this thread, or "". It lives until another fails there.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_last_error() -> *const c_char {
    // A thread that is ending may have lost its message already.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of a function that C calls.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Status::TOSAJIT_OK,
        Ok(Err(failure)) => report(failure),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = format!("{} (this is a bug in tosajit)", text.unwrap_or("a panic"));
            report(Failure { status: Status::TOSAJIT_ERROR_INTERNAL, message })
        }
    }
}

#[cold]
fn report(Failure { status, message }: Failure) -> Status {
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', r"\0")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert!(matches!(guard(|| panic!("lost\0{}", line!() > 0)), Status::TOSAJIT_ERROR_INTERNAL));
        // SAFETY: no other call fails meanwhile.
        assert_eq!(unsafe { CStr::from_ptr(tosajit_last_error()) }, c"lost\\0true (this is a bug in tosajit)");
    }
}
