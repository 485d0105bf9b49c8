//! An array's memory, borrowed through the buffer protocol.
//!
//! PyO3's own wrapper asks for a format string, which NumPy refuses to make for the types of `ml_dtypes`.

use std::ffi::c_int;
use std::slice;

use pyo3::ffi;
use pyo3::prelude::*;
use tosajit::Input;

/// A C-contiguous buffer, which is released when this is dropped.
pub struct Buffer<'py> {
    /// Boxed, as an exporter may point into it.
    view: Box<ffi::Py_buffer>,
    _attached: Python<'py>,
}

impl<'py> Buffer<'py> {
    pub fn readable(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::get(array, ffi::PyBUF_ND)
    }

    /// `array` must be new, so that nothing else uses its memory.
    pub fn writable(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::get(array, ffi::PyBUF_WRITABLE)
    }

    fn get(array: &Bound<'py, PyAny>, flags: c_int) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the thread is attached, and both pointers are live.
        match unsafe { ffi::PyObject_GetBuffer(array.as_ptr(), &raw mut *view, flags) } {
            0 => Ok(Self { view, _attached: array.py() }),
            _ => Err(PyErr::fetch(array.py())),
        }
    }

    /// For a readable buffer.
    pub fn as_input(&self) -> Input<'_> {
        let ffi::Py_buffer { buf, len, shape, ndim, .. } = *self.view;
        // SAFETY: the view holds `len` bytes and `ndim` sizes, none negative, until it is released. As with NumPy's own
        // functions, it is the program's fault if another thread writes the array meanwhile.
        let (bytes, shape) = unsafe { (parts(buf.cast(), len as usize), parts(shape.cast(), ndim as usize)) };
        Input::from_bytes(bytes).with_shape(shape)
    }

    /// For a writable buffer, which is never empty.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the view holds `len` bytes, which nothing else uses.
        unsafe { slice::from_raw_parts_mut(self.view.buf.cast(), self.view.len as usize) }
    }
}

/// # Safety
/// That of `slice::from_raw_parts`, but `start` may be null if `count` is 0.
unsafe fn parts<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's word.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the thread is attached, and the view was filled by `get`.
        unsafe { ffi::PyBuffer_Release(&raw mut *self.view) }
    }
}
