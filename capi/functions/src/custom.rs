//! The host's implementations of `tosa.custom`.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr;

use crate::pointers::Context;
use crate::tensor::Tensor;

/// One call of a custom operator. It, and all that it gives, lives until the implementation returns.
pub struct Call<'a, 'run>(&'a mut tosajit::CustomCall<'run>);

/// Computes a custom operator on the thread that runs the session. Any result but 0 ends the run with TOSAJIT_ERROR_CUSTOM.
pub type CustomOperator = Option<unsafe extern "C" fn(context: *mut c_void, call: *mut Call) -> c_int>;

/// # Safety
/// `implementation` must be fit to call with `context`.
pub(crate) unsafe fn invoke(
    implementation: unsafe extern "C" fn(*mut c_void, *mut Call) -> c_int,
    context: Context,
    call: &mut tosajit::CustomCall<'_>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    // SAFETY: the caller's word.
    match unsafe { implementation(context.pointer(), &mut Call(call)) } {
        0 => Ok(()),
        code => Err(format!("it returned {code}").into()),
    }
}

/// The operator's implementation_attrs, which do not end in a NUL.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_attributes(call: Option<&Call>) -> *const c_void {
    call.map_or(ptr::null(), |call| call.0.attributes().as_ptr().cast())
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_attribute_bytes(call: Option<&Call>) -> usize {
    call.map_or(0, |call| call.0.attributes().len())
}

/// The type and shape of an operand, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_input(call: Option<&Call>, index: usize) -> *const Tensor {
    Tensor::handle(call.and_then(|call| call.0.inputs().get(index)))
}

/// The type and shape of a result, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_output(call: Option<&Call>, index: usize) -> *const Tensor {
    Tensor::handle(call.and_then(|call| call.0.outputs().get(index)))
}

/// The data of an operand, at any alignment, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_input_data(call: Option<&Call>, index: usize) -> *const c_void {
    call.filter(|call| index < call.0.inputs().len()).map_or(ptr::null(), |call| call.0.input(index).as_ptr().cast())
}

/// The memory of a result, which starts as zeros and has any alignment, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_call_output_data(call: Option<&mut Call>, index: usize) -> *mut c_void {
    let call = call.filter(|call| index < call.0.outputs().len());
    call.map_or(ptr::null_mut(), |call| call.0.output(index).as_mut_ptr().cast())
}
