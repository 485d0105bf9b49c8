//! Compiled models.

use std::ffi::{CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use tosajit::{Error, Graph, ModelFile, TensorInfo};

use crate::buffer::Input;
use crate::options::Options;
use crate::pointers::{array, create, destroy, required, string};
use crate::status::{Failure, Status, c_string, guard};
use crate::tensor::Tensor;

/// Machine code and packed weights. It never changes, so any number of threads may use it at once.
pub struct Model {
    pub(crate) model: tosajit::Model,
    input_names: Vec<CString>,
    output_names: Vec<CString>,
    state_names: Vec<CString>,
}

impl Model {
    fn new(model: tosajit::Model) -> Self {
        let names = |tensors: &[TensorInfo]| tensors.iter().map(|tensor| c_string(tensor.name())).collect();
        let [input_names, output_names, state_names] = [model.inputs(), model.outputs(), model.states()].map(names);
        Self { input_names, output_names, state_names, model }
    }
}

fn read(bytes: &[u8], options: &Options) -> Result<Graph, Error> {
    graph_of(&ModelFile::copy(bytes)?, options)
}

fn graph_of(file: &ModelFile, options: &Options) -> Result<Graph, Error> {
    Graph::from_file(file, options.function.as_deref())?.with_states(&options.states)
}

/// Compiles a TOSA flatbuffer, MLIR text or MLIR bytecode. The bytes may be freed afterwards. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_model_create(
    data: *const c_void,
    bytes: usize,
    options: Option<&Options>,
    out: *mut *mut Model,
) -> Status {
    let options = options.cloned().unwrap_or_default();
    // SAFETY: the header's rules.
    unsafe {
        create(out, || Ok(Model::new(read(array(data.cast(), bytes, "data")?, &options)?.compile(&options.compile)?)))
    }
}

/// Likewise for a file, which may change or go afterwards. One that is written meanwhile gives TOSAJIT_ERROR_IO.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_model_create_from_file(
    path: *const c_char,
    options: Option<&Options>,
    out: *mut *mut Model,
) -> Status {
    // SAFETY: the header's rules.
    unsafe { create_from_path(path, options, out, |path| ModelFile::read(path)) }
}

/// Likewise, but maps the file, which spares a copy. The file must not change during the call or, if the model has
/// dynamic inputs, while it or a session of it lives: that could give wrong results or SIGBUS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_model_create_from_mapped_file(
    path: *const c_char,
    options: Option<&Options>,
    out: *mut *mut Model,
) -> Status {
    // SAFETY: the header's rules, and the caller vouches for the file.
    unsafe { create_from_path(path, options, out, |path| ModelFile::map(path)) }
}

/// # Safety
/// The header's rules.
unsafe fn create_from_path(
    path: *const c_char,
    options: Option<&Options>,
    out: *mut *mut Model,
    open: impl FnOnce(&OsStr) -> Result<ModelFile, Error>,
) -> Status {
    let options = options.cloned().unwrap_or_default();
    let compile = || {
        // SAFETY: the caller's word.
        let path = OsStr::from_bytes(unsafe { string(path, "path") }?.to_bytes());
        let graph = graph_of(&open(path)?, &options)?;
        Ok(Model::new(graph.compile(&options.compile)?))
    };
    // SAFETY: the caller's word.
    unsafe { create(out, compile) }
}

/// Whether tosajit_model_create takes this model, without generating code. If not, the status is that of the first
/// reason, and tosajit_last_error has one line for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_check_support(data: *const c_void, bytes: usize, options: Option<&Options>) -> Status {
    let options = options.cloned().unwrap_or_default();
    guard(|| {
        // SAFETY: the header's rules.
        let support = read(unsafe { array(data.cast(), bytes, "data") }?, &options)?.support(&options.compile);
        let message = support.reasons().iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        support.reasons().first().map_or(Ok(()), |first| Err(Failure { message, ..first.into() }))
    })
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
