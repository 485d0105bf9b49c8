//! Matches the files on the command line to a model's inputs or outputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tosajit::TensorInfo;
use tosajit_runtime::Side;

use crate::array::Array;
use crate::npy;

/// The files for a model's inputs or outputs, with a slot for each tensor.
pub struct Files {
    side: Side,
    files: Vec<Option<npy::File>>,
}

impl Files {
    /// Opens `arguments`, each `FILE` or `NAME=FILE`.
    pub fn open(side: Side, tensors: &[TensorInfo], arguments: &[PathBuf]) -> Result<Self> {
        let open = |(index, path): (usize, Option<&Path>)| {
            path.map(npy::File::open).transpose().map_err(about(side, index, &tensors[index]))
        };
        Ok(Self {
            side,
            files: assign(side, tensors, arguments)?.into_iter().enumerate().map(open).collect::<Result<_>>()?,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.files.iter().all(Option::is_some)
    }

    /// Gives each input that has dynamic dimensions, and a file, the shape of that file.
    pub fn fill_in(&self, inputs: &[TensorInfo], shapes: &mut [Vec<usize>]) {
        for ((file, input), shape) in self.files.iter().zip(inputs).zip(shapes) {
            if let Some(file) = file.as_ref().filter(|_| !input.is_static()) {
                *shape = file.shape();
            }
        }
    }

    /// `tensors` are static.
    pub fn decode(self, tensors: &[TensorInfo]) -> Result<Vec<Option<Array>>> {
        let decode = |(index, (file, info)): (usize, (Option<npy::File>, &TensorInfo))| {
            file.map(|file| file.decode(info)).transpose().map_err(about(self.side, index, info))
        };
        self.files.into_iter().zip(tensors).enumerate().map(decode).collect()
    }
}

fn about(side: Side, index: usize, info: &TensorInfo) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |fault| anyhow!("{side} {index} is {info}, but {fault:#}")
}

#[derive(Args, Default)]
pub struct Shapes {
    /// The shape of an input that has dynamic dimensions, such as 8x224x224x3. They are otherwise taken to be 1
    #[arg(long = "shape", value_name = "[NAME=]SHAPE")]
    shapes: Vec<PathBuf>,
}

impl Shapes {
    /// One for each of `inputs`.
    pub fn resolve(&self, inputs: &[TensorInfo]) -> Result<Vec<Vec<usize>>> {
        let shape = |(given, input): (Option<&Path>, &TensorInfo)| match given.map(Path::to_string_lossy) {
            Some(text) => text
                .split('x')
                .map(str::parse)
                .collect::<Result<_, _>>()
                .with_context(|| format!("'{text}' is not a shape such as 2x3")),
            None => Ok(input.shape().iter().map(|&size| if size == TensorInfo::DYNAMIC { 1 } else { size }).collect()),
        };
        assign(Side::Input, inputs, &self.shapes)?.into_iter().zip(inputs).map(shape).collect()
    }
}

pub fn as_slices(shapes: &[Vec<usize>]) -> Vec<&[usize]> {
    shapes.iter().map(Vec::as_slice).collect()
}

/// Puts `arguments`, each `VALUE` or `NAME=VALUE`, into one slot per tensor. Unnamed ones fill the free slots in order.
fn assign<'a>(side: Side, tensors: &[TensorInfo], arguments: &'a [PathBuf]) -> Result<Vec<Option<&'a Path>>> {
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
    Ok(paths)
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
