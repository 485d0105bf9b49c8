//! Takes a file as far as it goes: reading, verifying, compiling and, if it is small, a run.

use std::time::{Duration, Instant};

use libfuzzer_sys::Corpus;
use tosajit::{Backend, Error, Graph, Input, Options, Output, RunOptions, TensorInfo};

/// The most bytes in the arena, and in any input or output, of a model that is run.
const RUN_BYTES: usize = 1 << 14;

/// Any error will do, unless it owns up to a bug or has a control character from the file in it.
pub fn exercise(file: &[u8]) -> Corpus {
    if let Err(error) = compile_and_run(file) {
        assert!(!matches!(error, Error::Internal { .. }), "{error}");
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
    Corpus::Keep
}

fn compile_and_run(file: &[u8]) -> Result<(), Error> {
    let graph = Graph::from_bytes(file)?;
    let size = |&size: &usize| if size == TensorInfo::DYNAMIC { 3 } else { size };
    let shapes: Vec<Vec<usize>> = graph.inputs().iter().map(|input| input.shape().iter().map(size).collect()).collect();
    // The length picks the options, so that they too mutate.
    let backend = if file.len().is_multiple_of(4) { Backend::Cranelift } else { Backend::Auto };
    let options = Options::new().backend(backend).fold_constants(file.len().is_multiple_of(3));
    let model = graph.compile(&options)?.specialize(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;

    let sizes = model.inputs().iter().chain(model.outputs()).map(TensorInfo::byte_len);
    if sizes.chain([model.arena_bytes()]).any(|bytes| bytes > RUN_BYTES) {
        return Ok(());
    }
    let zeros = |infos: &[TensorInfo]| infos.iter().map(|info| vec![0; info.byte_len()]).collect::<Vec<_>>();
    let (inputs, mut outputs) = (zeros(model.inputs()), zeros(model.outputs()));
    model.session()?.run_with(
        &inputs.iter().map(|bytes| Input::from_bytes(bytes)).collect::<Vec<_>>(),
        &mut outputs.iter_mut().map(|bytes| Output::from_bytes(bytes)).collect::<Vec<_>>(),
        RunOptions::new().deadline(Instant::now() + Duration::from_millis(5)),
    )
}
