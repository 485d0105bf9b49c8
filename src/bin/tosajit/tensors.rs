//! Matches the files on the command line to a model's inputs or outputs.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use tosajit::TensorInfo;
use tosajit_runtime::Side;

use crate::array::Array;
use crate::npy;

/// Reads `arguments`, each `FILE` or `NAME=FILE`, into one slot per tensor. Unnamed files fill the free slots in order.
pub fn read(side: Side, tensors: &[TensorInfo], arguments: &[PathBuf]) -> Result<Vec<Option<Array>>> {
    ensure!(arguments.len() <= tensors.len(), wrong_count(side, tensors, arguments.len()));
    let mut paths = vec![None; tensors.len()];
    let mut unnamed = Vec::new();
    for argument in arguments {
        match named(side, tensors, argument)? {
            Some((index, path)) => {
                ensure!(paths[index].replace(path).is_none(), "{side} '{}' is given twice", tensors[index].name());
            }
            None => unnamed.push(argument.as_path()),
        }
    }
    for (slot, path) in paths.iter_mut().filter(|slot| slot.is_none()).zip(unnamed) {
        *slot = Some(path);
    }
    let read = |(index, (path, info)): (usize, (Option<&Path>, &TensorInfo))| {
        let array = path.map(|path| npy::read(path, info)).transpose();
        array.map_err(|fault| anyhow!("{side} {index} is {info}, but {fault:#}"))
    };
    paths.into_iter().zip(tensors).enumerate().map(read).collect()
}

pub fn wrong_count(side: Side, tensors: &[TensorInfo], found: usize) -> String {
    format!("wrong number of {side}s: got {found}, but the model has {}{}", tensors.len(), list(tensors))
}

/// The tensor that an argument names, if any, and its file. Both names and paths may contain `=`.
fn named<'a>(side: Side, tensors: &[TensorInfo], argument: &'a Path) -> Result<Option<(usize, &'a Path)>> {
    let Some(text) = argument.to_str() else { return Ok(None) };
    let path_after = |info: &TensorInfo| text.strip_prefix(info.name())?.strip_prefix('=');
    let matches = tensors.iter().enumerate().filter_map(|(index, info)| Some((index, path_after(info)?)));
    match (matches.min_by_key(|(_, path)| path.len()), text.split_once('=')) {
        (Some((index, path)), _) => Ok(Some((index, Path::new(path)))),
        (None, Some((name, _))) if !argument.exists() => {
            bail!("'{text}' is not a file, and '{name}' is not one of the model's {side}s{}", list(tensors))
        }
        (None, _) => Ok(None),
    }
}

fn list(tensors: &[TensorInfo]) -> String {
    let separators = std::iter::once(": ").chain(std::iter::repeat(", "));
    separators.zip(tensors).map(|(separator, info)| format!("{separator}{info}")).collect()
}
