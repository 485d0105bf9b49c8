//! The crate's errors as the package's exceptions.

use pyo3::exceptions::PyOSError;
use pyo3::{PyErr, import_exception};
use tosajit::Error as Native;

import_exception!(tosajit, Error);
import_exception!(tosajit, IndexOutOfRangeError);
import_exception!(tosajit, InputError);
import_exception!(tosajit, InvalidModelError);
import_exception!(tosajit, ResourceError);
import_exception!(tosajit, RunTimeoutError);
import_exception!(tosajit, UnsupportedError);

pub fn to_python(error: Native) -> PyErr {
    let message = error.to_string();
    match error {
        // The number chooses the subclass, such as FileNotFoundError.
        Native::Io { path, cause, .. } | Native::Save { path, cause, .. } => match cause.raw_os_error() {
            Some(number) => {
                let reason = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, reason, path.into_os_string()))
            }
            None => PyOSError::new_err(message),
        },
        Native::InvalidModel { .. } => InvalidModelError::new_err(message),
        Native::Unsupported { .. } | Native::Cpu { .. } => UnsupportedError::new_err(message),
        Native::Buffer { .. } => InputError::new_err(message),
        Native::IndexOutOfRange { .. } => IndexOutOfRangeError::new_err(message),
        Native::DeadlinePassed => RunTimeoutError::new_err(message),
        Native::Resources { .. } => ResourceError::new_err(message),
        // What a custom operator raised goes on as it is.
        Native::Custom { cause, .. } => {
            cause.downcast::<PyErr>().map_or_else(|_| Error::new_err(message), |raised| *raised)
        }
        _ => Error::new_err(message),
    }
}
