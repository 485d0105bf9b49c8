//! Matches the files on the command line to a model's inputs or outputs.

use std::iter::zip;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tosajit::internal::{self, Operators};
use tosajit::{Graph, TensorInfo};
use tosajit_frontend::{self as frontend, Type};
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

#[derive(Args, Default)]
pub struct Shapes {
    /// The shape of an input that has dynamic dimensions, such as 8x224x224x3
    #[arg(long = "shape", value_name = "[NAME=]SHAPE")]
    shapes: Vec<PathBuf>,
}

impl Shapes {
    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    /// A static shape for each input. If an input has dynamic dimensions, its file decides, if it has one among `files`;
    /// else its `--shape`; else those that its TensorFlow Lite file has, or what the other inputs imply; else they are 1.
    pub fn resolve(&self, graph: &Graph, files: &[Option<npy::File>]) -> Result<Vec<Vec<usize>>> {
        let given = self.given(graph, files)?;
        let ports = match internal::operators(graph) {
            Operators::Tosa(ports) => ports,
            Operators::Open(usual) => {
                return Ok(zip(given, usual).map(|(given, usual)| given.unwrap_or(usual.clone())).collect());
            }
        };
        let mut shapes = Vec::new();
        for (port, values) in ports.inputs().iter().zip(frontend::complete_shapes(ports, &of_ports(ports, &given))) {
            let ty = Type::new(ports.element(port.value), &values);
            shapes.push(values);
            // Scales follow their values.
            if ty.element().is_scaled() {
                shapes.push(given[shapes.len()].clone().unwrap_or_else(|| ty.scales().shape().into()));
            }
        }
        Ok(shapes)
    }

    /// The graph with the shapes that `--shape` gives. The other inputs stay as they are, if the operators allow that.
    pub fn apply(&self, graph: &Graph) -> Result<frontend::Graph> {
        let given = match internal::operators(graph) {
            Operators::Tosa(_) => self.given(graph, &[])?,
            Operators::Open(_) => self.resolve(graph, &[])?.into_iter().map(Some).collect(),
        };
        fixed(graph, &given).context("--shape does not suit the model")
    }

    /// For each input, the shape of its file or its `--shape`.
    fn given(&self, graph: &Graph, files: &[Option<npy::File>]) -> Result<Vec<Option<Vec<usize>>>> {
        let inputs = graph.inputs();
        let texts = self.shapes.iter().map(|argument| named(Side::Input, inputs, argument)).collect::<Result<_>>()?;
        let shape = |(index, (text, input)): (usize, (Option<&Path>, &TensorInfo))| match files
            .get(index)
            .and_then(Option::as_ref)
            .filter(|_| !input.is_static())
        {
            Some(file) => Ok(Some(file.shape(input))),
            None => text.map(|text| parse_shape(&text.to_string_lossy())).transpose(),
        };
        assign(Side::Input, inputs, texts)?.into_iter().zip(inputs).enumerate().map(shape).collect()
    }
}

fn parse_shape(text: &str) -> Result<Vec<usize>> {
    let sizes = text.split('x').map(str::parse).collect::<Result<_, _>>();
    sizes.with_context(|| format!("'{text}' is not a shape such as 2x3"))
}

/// Of the `shapes` of a model's inputs, those of the `graph`'s. In it, a block-scaled input and its scales are one.
fn of_ports<'a>(graph: &frontend::Graph, shapes: &'a [Option<Vec<usize>>]) -> Vec<Option<&'a [usize]>> {
    let mut index = 0;
    let values = |port: &frontend::Port| {
        let values = shapes[index].as_deref();
        index += 1 + usize::from(graph.element(port.value).is_scaled());
        values
    };
    graph.inputs().iter().map(values).collect()
}

fn fixed(graph: &Graph, given: &[Option<Vec<usize>>]) -> Result<frontend::Graph> {
    Ok(match internal::operators(graph) {
        Operators::Tosa(ports) => frontend::with_input_shapes(ports, &of_ports(ports, given))?,
        Operators::Open(_) => {
            internal::operators_for(graph, &Vec::from_iter(given.iter().flatten().map(Vec::as_slice)))?
        }
    })
}

/// The graph whose inputs have these `shapes`.
pub fn with_shapes(graph: &Graph, shapes: &[Vec<usize>]) -> Result<Graph> {
    let fixed = fixed(graph, &Vec::from_iter(shapes.iter().cloned().map(Some)));
    Ok(internal::graph(fixed.with_context(|| format!("the input shapes {shapes:?} do not suit the model"))?)?)
}

pub fn as_slices(shapes: &[Vec<usize>]) -> Vec<&[usize]> {
    shapes.iter().map(Vec::as_slice).collect()
}

/// Puts the `given` values into one slot per tensor. Those that have no tensor yet fill the free slots in order.
fn assign<T>(side: Side, tensors: &[TensorInfo], given: Vec<(Option<usize>, T)>) -> Result<Vec<Option<T>>> {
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
fn named<'a>(side: Side, tensors: &[TensorInfo], argument: &'a Path) -> Result<(Option<usize>, &'a Path)> {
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
