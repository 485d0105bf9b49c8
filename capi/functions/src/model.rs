//! Compiled models.

use std::ffi::{CString, c_char};
use std::ptr;

use tosajit::TensorInfo;

use crate::buffer::Input;
use crate::pointers::{array, create, destroy, required};
use crate::status::{Status, c_string};
use crate::tensor::Tensor;

/// Machine code and packed weights. It never changes, so any number of threads may use it at once.
pub struct Model {
    pub(crate) model: tosajit::Model,
    input_names: Vec<CString>,
    output_names: Vec<CString>,
    state_names: Vec<CString>,
}

impl Model {
    pub(crate) fn new(model: tosajit::Model) -> Self {
        let names = |tensors: &[TensorInfo]| tensors.iter().map(|tensor| c_string(tensor.name())).collect();
        let [input_names, output_names, state_names] = [model.inputs(), model.outputs(), model.states()].map(names);
        Self { input_names, output_names, state_names, model }
    }
}

/// Compiles a model with dynamic inputs for the `shape` and `rank` of each of `inputs`, whose data is not looked at. The
/// new model gives the shapes of the outputs and the size of the arena. Sessions of `model` share its code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_model_specialize(
    model: Option<&Model>,
    inputs: *const Input,
    input_count: usize,
    out: *mut *mut Model,
) -> Status {
    // SAFETY: the header's rules.
    unsafe {
        create(out, || {
            let shapes =
                array(inputs, input_count, "inputs")?.iter().map(|input| array(input.shape, input.rank, "shape"));
            Ok(Model::new(required(model, "model")?.model.specialize(&shapes.collect::<Result<Vec<_>, _>>()?)?))
        })
    }
}

/// Sessions of the model, and models specialized from it, may outlive it.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_destroy(model: Option<Box<Model>>) {
    destroy(model);
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_input_count(model: Option<&Model>) -> usize {
    model.map_or(0, |model| model.input_names.len())
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_output_count(model: Option<&Model>) -> usize {
    model.map_or(0, |model| model.output_names.len())
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_state_count(model: Option<&Model>) -> usize {
    model.map_or(0, |model| model.state_names.len())
}

/// The type and shape of an input, or NULL past the last. It lives as long as the model.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_input(model: Option<&Model>, index: usize) -> *const Tensor {
    Tensor::handle(model.and_then(|model| model.model.inputs().get(index)))
}

/// Likewise for an output.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_output(model: Option<&Model>, index: usize) -> *const Tensor {
    Tensor::handle(model.and_then(|model| model.model.outputs().get(index)))
}

/// Likewise for a state. They are in the order of the calls of tosajit_options_add_state.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_state(model: Option<&Model>, index: usize) -> *const Tensor {
    Tensor::handle(model.and_then(|model| model.model.states().get(index)))
}

/// The name of an input, or NULL past the last. It lives as long as the model, and may hold control characters.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_input_name(model: Option<&Model>, index: usize) -> *const c_char {
    model.and_then(|model| model.input_names.get(index)).map_or(ptr::null(), |name| name.as_ptr())
}

/// Likewise for an output.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_output_name(model: Option<&Model>, index: usize) -> *const c_char {
    model.and_then(|model| model.output_names.get(index)).map_or(ptr::null(), |name| name.as_ptr())
}

/// Likewise for a state, which has the name of its input.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_state_name(model: Option<&Model>, index: usize) -> *const c_char {
    model.and_then(|model| model.state_names.get(index)).map_or(ptr::null(), |name| name.as_ptr())
}

/// The scratch memory that a run needs; 0 while an input has dynamic dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_model_arena_bytes(model: Option<&Model>) -> usize {
    model.map_or(0, |model| model.model.arena_bytes())
}
