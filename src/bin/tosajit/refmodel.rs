//! `tosajit refmodel`: the flags, files and statuses of Arm's `tosa_reference_model`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};
use serde_json::Value;
use tosajit::{TensorInfo, internal};
use tosajit_frontend::{self as frontend, Conformance, Fault, FaultKind, Level, Port};

use crate::array::Array;
use crate::tensors::{self, Shapes};
use crate::{Compilation, npy, output};

#[derive(Args)]
#[command(rename_all = "snake_case", args_override_self = true)]
pub struct Refmodel {
    /// A JSON file with the keys tosa_file, ifm_name, ifm_file, ofm_name and ofm_file. The flags of those names override it
    #[arg(long, value_name = "FILE")]
    test_desc: Option<PathBuf>,
    /// The folder of the graph and the inputs [default: that of --test_desc]
    #[arg(long, value_name = "DIR", value_parser = any_path())]
    flatbuffer_dir: Option<PathBuf>,
    /// The folder of the outputs [default: that of --test_desc]
    #[arg(long, value_name = "DIR", value_parser = any_path())]
    output_dir: Option<PathBuf>,
    /// The graph
    #[arg(long, value_name = "FILE", value_parser = any_path())]
    tosa_file: Option<PathBuf>,
    /// The names of the inputs
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    ifm_name: Vec<String>,
    /// Their .npy files
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    ifm_file: Vec<String>,
    /// The names of the outputs to write
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    ofm_name: Vec<String>,
    /// Their .npy files
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    ofm_file: Vec<String>,
    /// A graph past this level is unpredictable
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "EIGHTK")]
    tosa_level: LevelName,
    /// Judge the graph, and neither read inputs nor run it
    #[arg(long, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "0", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    validate_only: bool,
    /// Ignored: the schema is built in
    #[arg(long, value_name = "FILE")]
    operator_fbs: Option<PathBuf>,
    #[command(flatten)]
    compilation: Compilation,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
enum LevelName {
    EightK,
    None,
}

/// The graph breaks a LEVEL_CHECK or a REQUIRE.
#[derive(Debug, thiserror::Error)]
#[error("the result is unpredictable: {0}")]
struct Unpredictable(String);

pub fn status(error: &anyhow::Error) -> ExitCode {
    ExitCode::from(if error.is::<Unpredictable>() { 1 } else { 2 })
}

impl Refmodel {
    pub fn execute(&self) -> Result<()> {
        let description = self.test_desc.as_deref().map(read_description).transpose()?.unwrap_or_default();
        let home = self.test_desc.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let [source, destination] =
            [&self.flatbuffer_dir, &self.output_dir].map(|folder| given(folder).unwrap_or(home));
        let tosa_file = given(&self.tosa_file).or(description["tosa_file"].as_str().map(Path::new));
        let tosa_file = source.join(tosa_file.context("there is no graph: give --test_desc or --tosa_file")?);
        let graph = self.judge(&tosa_file)?;
        if self.validate_only {
            return Ok(());
        }
        let input_files = pair(&description, "ifm", [&self.ifm_name, &self.ifm_file], &graph, graph.inputs())?;
        let output_files = pair(&description, "ofm", [&self.ofm_name, &self.ofm_file], &graph, graph.outputs())?;
        let given = input_files.iter().map(|(_, name)| source.join(name));
        let read: Vec<PathBuf> = given.chain([tosa_file]).chain(self.test_desc.clone()).collect();
        output_files.iter().try_for_each(|(_, name)| output::spare(&destination.join(name), "test's file", &read))?;
        let graph = internal::graph(graph)?;

        let (mut files, mut shapes) = (Vec::new(), Shapes::default().resolve(&graph, &[])?);
        for (index, input) in graph.inputs().iter().enumerate() {
            let (_, name) = input_files
                .iter()
                .find(|&&(given, _)| given == index)
                .with_context(|| format!("input {input} has no file"))?;
            files.push(npy::File::open(&source.join(name))?);
            if !input.is_static() {
                shapes[index] = files[index].shape(input);
            }
        }
        let model = graph.compile(&self.compilation.options())?.specialize(&tensors::as_slices(&shapes))?;
        let decode = |(file, info): (npy::File, &TensorInfo)| {
            file.decode_flat(info).map_err(|fault| anyhow!("the input is {info}, but {fault:#}"))
        };
        let inputs = files.into_iter().zip(model.inputs()).map(decode).collect::<Result<Vec<_>>>()?;
        let mut outputs = model.outputs().iter().map(Array::zeros).collect::<Result<Vec<_>>>()?;
        let ran = model.session()?.run(
            &inputs.iter().map(Array::as_input).collect::<Vec<_>>(),
            &mut outputs.iter_mut().map(Array::as_output).collect::<Vec<_>>(),
        );
        match ran {
            Err(error @ tosajit::Error::IndexOutOfRange { .. }) => bail!(Unpredictable(error.to_string())),
            other => other?,
        }
        output::replace_together(output_files.into_iter().map(|(index, name)| {
            let array = &outputs[index];
            (destination.join(name), |out: &mut dyn Write| npy::write_packed(out, array))
        }))
    }

    /// Reads a graph that is valid and within the level.
    fn judge(&self, path: &Path) -> Result<frontend::Graph> {
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        ensure!(!is_json, "'{}' is a flatbuffer's JSON form: convert it with `flatc --binary`", path.display());
        let graph = frontend::read_file(path)?;
        let level = match self.tosa_level {
            LevelName::EightK => Level::EightK,
            LevelName::None => Level::None,
        };
        let Err(faults) = frontend::validate(&graph, &Conformance { level, ..Conformance::default() }) else {
            return Ok(graph);
        };
        let message = faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        // The reference model cannot make a tensor past the level's rank, so for it that LEVEL_CHECK is an error.
        let is_error = |fault: &Fault| match fault.kind {
            FaultKind::Level => fault.rule.ends_with("(MAX_RANK)"),
            kind => kind != FaultKind::Unpredictable,
        };
        Err(if faults.iter().any(is_error) { anyhow!(message) } else { Unpredictable(message).into() })
    }
}

fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

/// An empty value, as an unset variable of a script gives, counts as none.
fn given(flag: &Option<PathBuf>) -> Option<&Path> {
    flag.as_deref().filter(|path| !path.as_os_str().is_empty())
}

fn read_description(path: &Path) -> Result<Value> {
    let bytes = fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(json).with_context(|| format!("'{}' is not JSON", path.display()))
}

/// Pairs the names and the files of one side, from the flags or else the description, as the tensor's index and its file.
/// The scales of a block-scaled `x.npy` are the next tensor, in `x_scale.npy`.
fn pair(
    description: &Value,
    side: &str,
    flags: [&[String]; 2],
    graph: &frontend::Graph,
    ports: &[Port],
) -> Result<Vec<(usize, PathBuf)>> {
    let list = |key: &str, flag: &[String]| match &description[format!("{side}_{key}")] {
        _ if flag.iter().any(|entry| !entry.is_empty()) => Ok(flag.to_vec()),
        Value::Null => Ok(Vec::new()),
        listed => serde_json::from_value::<Vec<String>>(listed.clone())
            .with_context(|| format!("{side}_{key} is not a list of strings")),
    };
    let (names, files) = (list("name", flags[0])?, list("file", flags[1])?);
    ensure!(names.len() == files.len(), "{side}_name has {} entries, but {side}_file has {}", names.len(), files.len());
    let is_scaled = |port: &Port| graph.element(port.value).is_scaled();
    let mut pairs = Vec::new();
    for (name, file) in names.iter().zip(files.into_iter().map(PathBuf::from)) {
        let port = ports.iter().position(|port| port.name == *name);
        let port = port.with_context(|| format!("{side}_name has '{name}', which the graph lacks"))?;
        let index = port + ports[..port].iter().filter(|port| is_scaled(port)).count();
        if is_scaled(&ports[port]) {
            let stem = format!("{}_scale", file.file_stem().unwrap_or_default().display());
            pairs.push((
                index + 1,
                file.with_file_name(stem).with_added_extension(file.extension().unwrap_or_default()),
            ));
        }
        pairs.push((index, file));
    }
    Ok(pairs)
}
