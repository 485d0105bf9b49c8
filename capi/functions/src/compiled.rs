//! Models that were compiled ahead of time.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use tosajit::{CompiledFile, LinkedFile, ModelFile};

use crate::model::Model;
use crate::options::Options;
use crate::pointers::{array, create, destroy, file_name, required};
use crate::status::{Failure, Status, c_string};

/// A .tjit file, which `tosajit compile` or a tosajit_compiler has made. IT IS NATIVE CODE, and can do whatever your program
/// can: open only a file that you would run as a program. Its checksums find damage, and not forgery.
pub struct Compiled {
    file: CompiledFile,
    names: Vec<CString>,
}

/// The symbol of an object file from `tosajit compile -o model.o`: `extern const tosajit_object model_tjit;`.
pub struct Object(LinkedFile);

impl Compiled {
    fn new(file: CompiledFile) -> Self {
        Self { names: file.functions().map(c_string).collect(), file }
    }
}

/// Reads a file that you trust into memory, and checks all of it. It may change or go afterwards. One that is truncated or
/// damaged gives TOSAJIT_ERROR_INVALID_MODEL, and one in the format of a newer release TOSAJIT_ERROR_UNSUPPORTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiled_read_trusted(path: *const c_char, out: *mut *mut Compiled) -> Status {
    // SAFETY: the header's rules, and the caller vouches for the file.
    unsafe { create(out, || Ok(Compiled::new(CompiledFile::read_trusted(file_name(path)?)?))) }
}

/// Likewise, but maps the file, so that its weights are used where they lie and processes share them. Only 8 MiB of them are
/// checked. The file must not change while a model or a session of it lives: that could give wrong results or SIGBUS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiled_map_trusted(path: *const c_char, out: *mut *mut Compiled) -> Status {
    // SAFETY: the header's rules, and the caller vouches for the file.
    unsafe { create(out, || Ok(Compiled::new(CompiledFile::from_trusted_file(&ModelFile::map(file_name(path)?)?)?))) }
}

/// Likewise for the content of a file, which may be freed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiled_copy_trusted(
    data: *const c_void,
    bytes: usize,
    out: *mut *mut Compiled,
) -> Status {
    // SAFETY: the header's rules, and the caller vouches for the file.
    unsafe {
        create(out, || {
            let file = ModelFile::copy(array(data.cast(), bytes, "data")?)?;
            Ok(Compiled::new(CompiledFile::from_trusted_file(&file)?))
        })
    }
}

/// Likewise for an object file that is linked into the program. Its models need no executable memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiled_link_trusted(object: Option<&Object>, out: *mut *mut Compiled) -> Status {
    // cbindgen would look through `repr(transparent)`. A field of the struct's own size starts where that does.
    const { assert!(size_of::<Object>() == size_of::<LinkedFile>()) };
    // SAFETY: the header's rules, and the caller vouches for the object.
    unsafe { create(out, || Ok(Compiled::new(CompiledFile::from_trusted_object(&required(object, "object")?.0)?))) }
}

/// Its models may outlive it. What they do not use, such as the weights for other CPUs, is then freed.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_compiled_destroy(compiled: Option<Box<Compiled>>) {
    destroy(compiled);
}

/// The name of a function, or NULL past the last. It lives as long as `compiled`, and may hold control characters.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_compiled_function_name(compiled: Option<&Compiled>, index: usize) -> *const c_char {
    compiled.and_then(|compiled| compiled.names.get(index)).map_or(ptr::null(), |name| name.as_ptr())
}

/// The model of the default function, or of the one that `options` name, for the best of the file's CPUs that this machine
/// can stand in for. `options` may be NULL, and may have no states: those were chosen when the file was compiled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_model_create_from_compiled(
    compiled: Option<&Compiled>,
    options: Option<&Options>,
    out: *mut *mut Model,
) -> Status {
    let options = options.cloned().unwrap_or_default();
    let load = || {
        if !options.states.is_empty() {
            let message = "the options have states, but a compiled model has those that it was compiled with".into();
            return Err(Failure { status: Status::TOSAJIT_ERROR_ARGUMENT, message });
        }
        Ok(Model::new(required(compiled, "compiled")?.file.model(options.function.as_deref(), &options.compile)?))
    };
    // SAFETY: the header's rules.
    unsafe { create(out, load) }
}
