//! `--state`. The session holds such a tensor, but on the command line it keeps its place among the inputs and outputs.

use anyhow::{Context, Result};
use clap::Args;
use tosajit::{Graph, TensorInfo};

use crate::{shapes, tensors};

#[derive(Args)]
pub struct States {
    /// Make this output, by index or by name, that input of the next run. The session then holds the tensor, and updates
    /// it in place
    #[arg(long = "state", value_name = "OUT=IN")]
    pairs: Vec<String>,
}

impl States {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// The graph to compile for inputs of `shapes`, and the shapes of the inputs that it still has.
    pub fn apply(&self, graph: Graph, shapes: Vec<Vec<usize>>) -> Result<(Graph, Vec<Vec<usize>>)> {
        if self.pairs.is_empty() {
            return Ok((graph, shapes));
        }
        let graph =
            shapes::with_shapes(&graph, &shapes)?.with_states(&self.pairs_in(graph.outputs(), graph.inputs())?)?;
        let shapes = graph.inputs().iter().map(|input| input.shape().into()).collect();
        Ok((graph, shapes))
    }

    /// The index of the output and of the input of each.
    pub fn pairs_in(&self, outputs: &[TensorInfo], inputs: &[TensorInfo]) -> Result<Vec<(usize, usize)>> {
        self.each_in(outputs, inputs).collect()
    }

    /// Likewise for several functions. One of them may lack a name, if another has it.
    pub fn pairs_in_each(&self, graphs: &[&Graph]) -> Result<Vec<Vec<(usize, usize)>>> {
        let mut found =
            Vec::from_iter(graphs.iter().map(|graph| Vec::from_iter(self.each_in(graph.outputs(), graph.inputs()))));
        if let Some(stray) = (0..self.pairs.len()).find(|&index| found.iter().all(|pairs| pairs[index].is_err())) {
            found.swap_remove(0).swap_remove(stray)?;
        }
        Ok(found.into_iter().map(|pairs| pairs.into_iter().flatten().collect()).collect())
    }

    fn each_in(&self, outputs: &[TensorInfo], inputs: &[TensorInfo]) -> impl Iterator<Item = Result<(usize, usize)>> {
        let find = |tensors: &[TensorInfo], text: &str| {
            tensors.iter().position(|info| info.name() == text).or(text.parse().ok())
        };
        // A name may contain `=`.
        self.pairs.iter().map(move |text| {
            let cut = |(at, _): (usize, _)| find(outputs, &text[..at]).zip(find(inputs, &text[at + 1..]));
            text.match_indices('=').find_map(cut).with_context(|| {
                let [outputs, inputs] = [outputs, inputs].map(tensors::list);
                format!("--state '{text}' is not OUT=IN. The outputs are{outputs}. The inputs are{inputs}")
            })
        })
    }
}
