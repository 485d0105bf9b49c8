//! Matches the files on the command line to a model's inputs or outputs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tosajit::{TensorInfo, internal};
use tosajit_runtime::Side;

use crate::array::Array;
use crate::{npy, npz};

/// The files for a model's inputs or outputs, with a slot for each tensor.
pub struct Files {
    side: Side,
    pub files: Vec<Option<npy::File>>,
    /// Where they were read from.
    pub paths: Vec<PathBuf>,
    /// How long that took, which is no part of compiling.
    pub opening: Duration,
}

impl Files {
    /// Opens `arguments`, each `FILE` or `NAME=FILE`. A `.npz` file stands for its arrays: those that NumPy named `arr_0`
    /// and so on go by position, and the others by name. `NAME=` takes one array out of it.
    pub fn open(side: Side, tensors: &[TensorInfo], arguments: &[PathBuf]) -> Result<Self> {
        let (mut given, mut paths, start) = (Vec::new(), Vec::new(), Instant::now());
        for argument in arguments {
            let (index, path) = named(side, tensors, argument)?;
            paths.push(path.to_owned());
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz")) {
                given.extend(
                    from_archive(side, tensors, index, path)?.into_iter().map(|(index, file)| (index, Ok(file))),
                );
            } else {
                given.push((index, npy::File::open(path)));
            }
        }
        let check =
            |(index, file): (usize, Option<Result<_>>)| file.transpose().map_err(about(side, index, &tensors[index]));
        Ok(Self {
            side,
            paths,
            opening: start.elapsed(),
            files: assign(side, tensors, given)?.into_iter().enumerate().map(check).collect::<Result<_>>()?,
        })
    }

    pub fn require_all(&self, tensors: &[TensorInfo]) -> Result<()> {
        let found = self.files.iter().flatten().count();
        ensure!(found == tensors.len(), wrong_count(self.side, tensors, found));
        Ok(())
    }

    /// `tensors` are static.
    pub fn decode(self, tensors: &[TensorInfo]) -> Result<Vec<Option<Array>>> {
        let decode = |(index, (file, info)): (usize, (Option<npy::File>, &TensorInfo))| {
            let decode = |file: npy::File| match file.float_type() {
                Some(float) if self.side == Side::Input && info.quantization().is_some() => {
                    file.decode(&internal::retyped(info, float)?)?.quantized(info)
                }
                _ => file.decode(info),
            };
            file.map(decode).transpose().map_err(about(self.side, index, info))
        };
        self.files.into_iter().zip(tensors).enumerate().map(decode).collect()
    }
}

/// The arrays of a `.npz` file, each with its tensor if it names one; or just the array for the tensor `wanted`.
fn from_archive(
    side: Side,
    tensors: &[TensorInfo],
    wanted: Option<usize>,
    path: &Path,
) -> Result<Vec<(Option<usize>, npy::File)>> {
    let archive = npz::Archive::open(path)?;
    let names = archive.names();
    if let Some(index) = wanted {
        let name = tensors[index].name();
        let member = names.iter().position(|&member| member == name).or((names.len() == 1).then_some(0));
        let lacking = || format!("'{}' has no array '{name}', only '{}'", path.display(), names.join("', '"));
        return Ok(vec![(wanted, archive.array(member.with_context(lacking)?)?)]);
    }
    ensure!(names.len() <= tensors.len(), wrong_count(side, tensors, names.len()));
    let mut members = Vec::new();
    for (member, name) in names.into_iter().enumerate() {
        let index = tensors.iter().position(|tensor| tensor.name() == name);
        let position = name.strip_prefix("arr_").and_then(|number| number.parse::<usize>().ok());
        ensure!(
            index.or(position).is_some(),
            "'{}' has the array '{name}', which is not one of the model's {side}s{}",
            path.display(),
            list(tensors)
        );
        members.push((position, index, member));
    }
    members.sort_unstable();
    members.into_iter().map(|(_, index, member)| Ok((index, archive.array(member)?))).collect()
}

fn about(side: Side, index: usize, info: &TensorInfo) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |fault| anyhow!("{side} {index} is {info}, but {fault:#}")
}

/// Puts the `given` values into one slot per tensor. Those that have no tensor yet fill the free slots in order.
pub fn assign<T>(side: Side, tensors: &[TensorInfo], given: Vec<(Option<usize>, T)>) -> Result<Vec<Option<T>>> {
    ensure!(given.len() <= tensors.len(), wrong_count(side, tensors, given.len()));
    let mut slots: Vec<Option<T>> = tensors.iter().map(|_| None).collect();
    let mut unnamed = Vec::new();
    for (index, value) in given {
        match index {
            Some(index) => {
                ensure!(slots[index].replace(value).is_none(), "{side} '{}' is given twice", tensors[index].name());
            }
            None => unnamed.push(value),
        }
    }
    for (slot, value) in slots.iter_mut().filter(|slot| slot.is_none()).zip(unnamed) {
        *slot = Some(value);
    }
    Ok(slots)
}

fn wrong_count(side: Side, tensors: &[TensorInfo], found: usize) -> String {
    format!("wrong number of {side}s: got {found}, but the model has {}{}", tensors.len(), list(tensors))
}

/// Splits `VALUE` or `NAME=VALUE` into the tensor that it names, if any, and the value. Both names and paths may contain `=`.
pub fn named<'a>(side: Side, tensors: &[TensorInfo], argument: &'a Path) -> Result<(Option<usize>, &'a Path)> {
    let Some(text) = argument.to_str() else { return Ok((None, argument)) };
    let path_after = |info: &TensorInfo| text.strip_prefix(info.name())?.strip_prefix('=');
    let matches = tensors.iter().enumerate().filter_map(|(index, info)| Some((index, path_after(info)?)));
    match (matches.min_by_key(|(_, path)| path.len()), text.split_once('=')) {
        (Some((index, path)), _) => Ok((Some(index), Path::new(path))),
        (None, Some((name, _))) if !argument.exists() => {
            bail!("'{text}' is not a file, and '{name}' is not one of the model's {side}s{}", list(tensors))
        }
        (None, _) => Ok((None, argument)),
    }
}

pub fn list(tensors: &[TensorInfo]) -> String {
    let separators = std::iter::once(": ").chain(std::iter::repeat(", "));
    separators.zip(tensors).map(|(separator, info)| format!("{separator}{info}")).collect()
}
