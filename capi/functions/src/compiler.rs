//! Compiling ahead of time.

use std::ffi::{c_char, c_void};

use crate::buffer::Input;
use crate::graph;
use crate::options::Options;
use crate::pointers::{array, create, destroy, file_name, required, text};
use crate::status::{Failure, Status, guard};

/// Compiles models for any CPUs, on any machine, into one file. Weights that are laid out alike are stored once.
pub struct Compiler(tosajit::Compiler);

/// For each of `cpu_count` CPUs, by their LLVM names, or else for that of `options`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiler_create(
    options: Option<&Options>,
    cpus: *const *const c_char,
    cpu_count: usize,
    out: *mut *mut Compiler,
) -> Status {
    let options = options.cloned().unwrap_or_default();
    // SAFETY: the header's rules.
    unsafe {
        create(out, || {
            let cpus = array(cpus, cpu_count, "cpus")?.iter().map(|&cpu| text(cpu, "cpus"));
            Ok(Compiler(tosajit::Compiler::new(&options.compile, &cpus.collect::<Result<Vec<_>, _>>()?)?))
        })
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_compiler_destroy(compiler: Option<Box<Compiler>>) {
    destroy(compiler);
}

/// Compiles what tosajit_model_create would take as the function `name`. The default function is "main", or else the only
/// one. Of `options`, which may be NULL, the function and the states count here.
///
/// A model with dynamic inputs will run with just the shapes of `inputs`, whose data is not looked at. They are one for each
/// input of the model, and as many again for each further set of shapes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiler_add(
    compiler: Option<&mut Compiler>,
    name: *const c_char,
    data: *const c_void,
    bytes: usize,
    options: Option<&Options>,
    inputs: *const Input,
    input_count: usize,
) -> Status {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let graph = graph::read(array(data.cast(), bytes, "data")?, &options.cloned().unwrap_or_default())?;
        let shapes = array(inputs, input_count, "inputs")?.iter().map(|input| array(input.shape, input.rank, "shape"));
        let shapes = shapes.collect::<Result<Vec<_>, _>>()?;
        let sets = Vec::from_iter(shapes.chunks(graph.inputs().len().max(1)));
        Ok(required(compiler, "compiler")?.0.add(text(name, "name")?, &graph, &sets)?)
    })
}

/// Writes the file, whose name should end in .tjit. An old one is replaced whole, and whoever has mapped it keeps it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiler_save(compiler: Option<&Compiler>, path: *const c_char) -> Status {
    // SAFETY: the header's rules.
    guard(|| Ok(required(compiler, "compiler")?.0.save(unsafe { file_name(path) }?)?))
}

/// Writes an object file that defines `symbol` as a tosajit_object. The `system` is "linux" or "android" for ELF, and
/// "macos", "ios" or "ios-simulator" for Mach-O.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_compiler_save_object(
    compiler: Option<&Compiler>,
    path: *const c_char,
    symbol: *const c_char,
    system: *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let (path, symbol, system) = unsafe { (file_name(path)?, text(symbol, "symbol")?, text(system, "system")?) };
        let system = system
            .parse()
            .map_err(|error: tosajit::Error| Failure { status: Status::TOSAJIT_ERROR_ARGUMENT, ..error.into() })?;
        Ok(required(compiler, "compiler")?.0.save_object(path, symbol, system)?)
    })
}
