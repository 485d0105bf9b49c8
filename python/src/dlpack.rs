//! Lets NumPy take DLPack tensors of the small floats, which it otherwise refuses.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// The start of `DLTensor`, with which `DLManagedTensor` starts too.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    type_code: u8,
}

/// The start of `DLManagedTensorVersioned`, as major version 1 has it.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

const UNSIGNED: u8 = 1;

/// If the tensor in an unused capsule has one of these type `codes`, makes it unsigned integers and gives the old code.
#[pyfunction]
pub fn relabel_as_unsigned(capsule: &Bound<'_, PyCapsule>, codes: Vec<u8>) -> PyResult<Option<u8>> {
    // SAFETY: a capsule's name says what it holds, and that belongs to its consumer.
    let tensor = unsafe {
        if capsule.is_valid_checked(Some(c"dltensor_versioned")) {
            let versioned = capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast::<Versioned>().as_ptr();
            if (*versioned).major != 1 {
                return Ok(None);
            }
            &mut (*versioned).tensor
        } else {
            capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_mut()
        }
    };
    Ok(codes.contains(&tensor.type_code).then(|| std::mem::replace(&mut tensor.type_code, UNSIGNED)))
}
