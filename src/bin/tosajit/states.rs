//! `--state`. The session holds such a tensor, but on the command line it keeps its place among the inputs and outputs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tosajit::{Graph, Model, Options, Session, TensorInfo};
use tosajit_runtime::Side;

use crate::array::Array;
use crate::tensors::{self, Files, Shapes};

#[derive(Args)]
pub struct States {
    /// Make this output, by index or by name, that input of the next run. The session then holds the tensor, and updates
    /// it in place
    #[arg(long = "state", value_name = "OUT=IN")]
    pairs: Vec<String>,
}

/// A static model, and all its inputs and outputs as the command line counts them.
pub struct Loaded {
    pub model: Model,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pairs: Vec<(usize, usize)>,
}

impl States {
    /// Compiles `graph` for the shapes of the files at `paths`, which `vet` sees first, and otherwise for `shapes`.
    pub fn compile(
        &self,
        graph: Graph,
        options: &Options,
        (paths, shapes): (&[PathBuf], &Shapes),
        vet: impl FnOnce(&Files, &[TensorInfo]) -> Result<()>,
    ) -> Result<(Loaded, Files)> {
        // What is wrong with the model matters more than what is wrong with its inputs.
        let stateless = self.pairs.is_empty().then(|| graph.compile(options)).transpose()?;
        let files = Files::open(Side::Input, graph.inputs(), paths)?;
        vet(&files, graph.inputs())?;
        let shapes = shapes.resolve(&graph, &files.files)?;
        let Some(model) = stateless else {
            let (graph, pairs) = (tensors::with_shapes(&graph, &shapes)?, self.pairs_in(&graph)?);
            let model = graph.with_states(&pairs)?.compile(options)?;
            return Ok((
                Loaded { model, inputs: graph.inputs().into(), outputs: graph.outputs().into(), pairs },
                files,
            ));
        };
        drop(graph);
        let model = model.specialize(&tensors::as_slices(&shapes))?;
        Ok((Loaded { inputs: model.inputs().into(), outputs: model.outputs().into(), model, pairs: Vec::new() }, files))
    }

    /// The graph to compile for inputs of `shapes`, and the shapes of the inputs that it still has.
    pub fn apply(&self, graph: Graph, shapes: Vec<Vec<usize>>) -> Result<(Graph, Vec<Vec<usize>>)> {
        if self.pairs.is_empty() {
            return Ok((graph, shapes));
        }
        let graph = tensors::with_shapes(&graph, &shapes)?.with_states(&self.pairs_in(&graph)?)?;
        let shapes = graph.inputs().iter().map(|input| input.shape().into()).collect();
        Ok((graph, shapes))
    }

    fn pairs_in(&self, graph: &Graph) -> Result<Vec<(usize, usize)>> {
        let find = |tensors: &[TensorInfo], text: &str| {
            tensors.iter().position(|info| info.name() == text).or(text.parse().ok())
        };
        // A name may contain `=`.
        let pair = |text: &String| {
            let cut =
                |(at, _): (usize, _)| find(graph.outputs(), &text[..at]).zip(find(graph.inputs(), &text[at + 1..]));
            text.match_indices('=').find_map(cut).with_context(|| {
                let [outputs, inputs] = [graph.outputs(), graph.inputs()].map(tensors::list);
                format!("--state '{text}' is not OUT=IN. The outputs are{outputs}. The inputs are{inputs}")
            })
        };
        self.pairs.iter().map(pair).collect()
    }
}

impl Loaded {
    /// Gives the states their first values, and returns the other `inputs`.
    pub fn start(&self, session: &mut Session, inputs: Vec<Array>) -> Result<Vec<Array>> {
        for (state, &(_, input)) in self.pairs.iter().enumerate() {
            session.set_state(state, &inputs[input].as_input())?;
        }
        let is_passed = |(index, _): &(usize, Array)| self.pairs.iter().all(|(_, input)| input != index);
        Ok(inputs.into_iter().enumerate().filter(is_passed).map(|(_, array)| array).collect())
    }

    /// The `outputs` of a run, with the states in their places.
    pub fn finish(&self, session: &Session, outputs: Vec<Array>) -> Result<Vec<Array>> {
        let mut outputs = outputs.into_iter();
        let output = |(index, info): (usize, &TensorInfo)| match self.pairs.iter().position(|pair| pair.0 == index) {
            Some(state) => {
                let mut array = Array::zeros(info)?;
                array.bytes.copy_from_slice(session.state(state)?);
                Ok(array)
            }
            None => outputs.next().context("an output is missing"),
        };
        self.outputs.iter().enumerate().map(output).collect()
    }
}
