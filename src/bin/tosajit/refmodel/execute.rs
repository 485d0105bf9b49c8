//! Compiles and runs a graph, and its guards, with the errors that are verdicts told from the others.

use anyhow::{Result, bail};
use tosajit::{Error, Model, Options, internal};
use tosajit_frontend::{self as frontend, CanonicalizeOptions, Fault, Guards};

use super::files;
use super::status::{self, Verdict};
use crate::array::Array;

pub fn load(graph: &frontend::Graph) -> Result<tosajit::Graph> {
    let graph = frontend::infer_shapes(graph.clone()).map_err(status::of_error)?;
    frontend::check_constants(&graph).map_err(status::of_error)?;
    Ok(internal::graph(graph)?)
}

pub fn compile(graph: &frontend::Graph, shapes: &[&[usize]], options: &Options) -> Result<Model> {
    let loaded = load(graph)?;
    loaded.compile(options).and_then(|model| model.specialize(shapes)).map_err(|error| {
        // The public error does not tell a REQUIRE from an ERROR_IF.
        let specialized = frontend::specialize(graph, &without_scales(graph, shapes), &CanonicalizeOptions::default());
        specialized.map_or_else(status::of_error, |_| error.into())
    })
}

/// The outputs of `model`, which is `graph` compiled, unless these inputs make them unpredictable.
pub fn run(graph: &frontend::Graph, model: &Model, inputs: &[Array], options: Options) -> Result<Vec<Array>> {
    let shapes: Vec<&[usize]> = inputs.iter().map(|input| input.info.shape()).collect();
    // The guards go first, since a loop may never end once a rule is broken.
    if let Some(Guards { graph, faults }) = frontend::guards(graph, &without_scales(graph, &shapes))? {
        let (domain, name) = Guards::OPERATOR;
        let options = options.custom_operator(domain, name, move |call| match call.input(0) {
            [0] => Err(Broken(faults[usize::from_le_bytes(call.attributes().try_into()?)].clone()).into()),
            _ => Ok(()),
        });
        run_once(&internal::graph(graph)?.compile(&options)?, inputs)?;
    }
    run_once(model, inputs)
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Broken(Fault);

fn run_once(model: &Model, inputs: &[Array]) -> Result<Vec<Array>> {
    let mut outputs = model.outputs().iter().map(Array::zeros).collect::<Result<Vec<_>>>()?;
    let ran = model.session()?.run(
        &inputs.iter().map(Array::as_input).collect::<Vec<_>>(),
        &mut outputs.iter_mut().map(Array::as_output).collect::<Vec<_>>(),
    );
    match ran {
        Ok(()) => Ok(outputs),
        Err(error @ Error::IndexOutOfRange { .. }) => bail!(Verdict::Unpredictable(error.to_string())),
        Err(Error::Custom { ref cause, .. }) if let Some(Broken(fault)) = cause.downcast_ref() => {
            Err(status::of_faults(std::slice::from_ref(fault)))
        }
        Err(error) => Err(error.into()),
    }
}

/// The shapes of the graph's inputs, from those of a model's, which has one more for the scales of a block-scaled one.
fn without_scales<'a>(graph: &frontend::Graph, shapes: &[&'a [usize]]) -> Vec<&'a [usize]> {
    (0..graph.inputs().len()).map(|port| shapes[files::position(graph, graph.inputs(), port)]).collect()
}
