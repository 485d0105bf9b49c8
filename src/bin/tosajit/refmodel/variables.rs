//! Variables that are kept in `.npy` files from one call to the next.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tosajit::{TensorInfo, internal};
use tosajit_frontend::{AttrName, Attributes, Graph, Location, OpKind, Tensor, Variable};

use crate::npy;

/// Each variable that is named, as its position in the graph and its file.
pub fn find(graph: &Graph, named: Vec<(String, PathBuf)>) -> Result<Vec<(usize, PathBuf)>> {
    let position = |name: &str| {
        let variables = graph.variables();
        // The reference model goes by the name of the tensor, which in a flatbuffer may differ from the variable's.
        let is_tensor = |variable: &Variable| match &variable.location {
            Location::Binary { names, .. } => names.results.iter().any(|tensor| **tensor == *name),
            _ => false,
        };
        let found = variables.iter().position(is_tensor).or_else(|| variables.iter().position(|v| v.name == name));
        let found = found.with_context(|| format!("variable_name has '{name}', which the graph lacks"))?;
        ensure!(!variables[found].ty.element().is_scaled(), "the block-scaled variable '{name}' cannot have a file");
        Ok(found)
    };
    named.into_iter().map(|(name, file)| Ok((position(&name)?, file))).collect()
}

/// Makes the value that a variable has after a run one more output.
pub fn add_output(graph: &mut Graph, variable: usize) {
    let Variable { name, ty, location, .. } = graph.variables()[variable].clone();
    let attributes = Attributes::new().with(AttrName::Name, &*name);
    let value = graph.push_op(OpKind::VariableRead, Vec::new(), attributes, ty, location);
    graph.add_output(name, value);
}

/// The contents of the file of the variable that `info` describes.
pub fn read(path: &Path, info: &TensorInfo) -> Result<Tensor> {
    let array =
        npy::File::open(path)?.decode_flat(info).map_err(|fault| anyhow!("the variable is {info}, but {fault:#}"))?;
    Ok(Tensor::from_bytes(internal::element(info.element_type()), info.shape(), array.bytes.to_vec()))
}
