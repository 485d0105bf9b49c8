//! Models that are compiled on the spot.

use std::ffi::{c_char, c_void};
use std::path::Path;

use tosajit::{Error, Graph, ModelFile};

use crate::model::Model;
use crate::options::Options;
use crate::pointers::{array, create, file_name};
use crate::status::{Failure, Status, guard};

pub(crate) fn read(bytes: &[u8], options: &Options) -> Result<Graph, Error> {
    graph_of(&ModelFile::copy(bytes)?, options)
}

fn graph_of(file: &ModelFile, options: &Options) -> Result<Graph, Error> {
    Graph::from_file(file, options.function.as_deref())?.with_states(&options.states)
}

/// Compiles a TensorFlow Lite file, a TOSA flatbuffer, an ExecuTorch program of one TOSA partition, MLIR text or MLIR
/// bytecode. The bytes may be freed afterwards. `options` may be NULL.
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
    open: impl FnOnce(&Path) -> Result<ModelFile, Error>,
) -> Status {
    let options = options.cloned().unwrap_or_default();
    let compile = || {
        // SAFETY: the caller's word.
        let graph = graph_of(&open(unsafe { file_name(path) }?)?, &options)?;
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
