//! `tosajit refmodel`: the flags, files and statuses of Arm's `tosa_reference_model`.

mod execute;
mod files;
mod status;
mod variables;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};
use tosajit::TensorInfo;
use tosajit_frontend::{self as frontend, Conformance, FaultKind, Level};

use self::files::{named, pair, read_description};
pub use self::status::{NO_VERDICT, status};
use crate::shapes::{self, Shapes};
use crate::{Compilation, npy, output};

#[derive(Args)]
#[command(rename_all = "snake_case", args_override_self = true)]
pub struct Refmodel {
    /// A JSON file with the keys tosa_file, ifm_name, ifm_file, ofm_name, ofm_file, variable_name and variable_file. The flags of those names override it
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
    /// The names of the variables to save
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    variable_name: Vec<String>,
    /// Their .npy files, in --flatbuffer_dir
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set)]
    variable_file: Vec<String>,
    /// Start every variable from its file, not from its value in the graph
    #[arg(long, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "0", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    initialize_variable_tensor_from_numpy: bool,
    /// A graph past this level is unpredictable
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "EIGHTK")]
    tosa_level: LevelName,
    /// Judge the graph, and neither read inputs nor run it
    #[arg(long, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "0", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    validate_only: bool,
    /// With 0, read the inputs but do not run the graph
    #[arg(long, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "1", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    eval: bool,
    /// With 0, write no outputs
    #[arg(long, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "1", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    output_tensors: bool,
    /// Compute floats in f64, which tosajit cannot: only a graph without floats is run
    #[arg(long, short, value_name = "0|1", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "0", num_args = 0..=1, default_missing_value = "1", hide_possible_values = true)]
    precise_mode: bool,
    #[command(flatten)]
    ignored: Ignored,
    #[command(flatten)]
    compilation: Compilation,
}

/// The reference model's flags that change neither its files nor its status.
#[derive(Args)]
#[command(rename_all = "snake_case")]
struct Ignored {
    /// The schema is built in
    #[arg(long, value_name = "FILE", help_heading = "Ignored")]
    operator_fbs: Option<PathBuf>,
    /// A run always ends at the first REQUIRE that fails
    #[arg(long, value_name = "0|1", num_args = 0..=1, default_missing_value = "1", help_heading = "Ignored")]
    terminate_early: Option<String>,
    /// There is no log
    #[arg(long, short, value_name = "LEVEL", help_heading = "Ignored")]
    loglevel: Option<String>,
    /// There is no log
    #[arg(long, short, value_name = "MASK", help_heading = "Ignored")]
    debugmask: Option<String>,
    /// There is no log
    #[arg(long, short = 'o', value_name = "FILE", help_heading = "Ignored")]
    logfile: Option<PathBuf>,
    /// There is no log to print tensors to
    #[arg(long, value_name = "0|1", help_heading = "Ignored")]
    dump_intermediates: Option<String>,
    /// There is no log to print floats to
    #[arg(long, value_name = "FORMAT", help_heading = "Ignored")]
    fp_format: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
enum LevelName {
    EightK,
    None,
}

impl Refmodel {
    pub fn execute(&self) -> Result<()> {
        let description = self.test_desc.as_deref().map(read_description).transpose()?.unwrap_or_default();
        let home = self.test_desc.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let [source, destination] =
            [&self.flatbuffer_dir, &self.output_dir].map(|folder| given(folder).unwrap_or(home));
        let tosa_file = given(&self.tosa_file).or(description["tosa_file"].as_str().map(Path::new));
        let tosa_file = source.join(tosa_file.context("there is no graph: give --test_desc or --tosa_file")?);
        let mut graph = self.judge(&tosa_file)?;
        if self.validate_only {
            return Ok(());
        }
        ensure!(
            !self.precise_mode || !graph.has_type(|ty| ty.element().is_float() || ty.element().is_scaled()),
            "--precise_mode needs floats computed in f64, and bounds for their errors: use the reference model for those"
        );
        let input_files = pair(&description, "ifm", [&self.ifm_name, &self.ifm_file], &graph, graph.inputs())?;
        let output_files = pair(&description, "ofm", [&self.ofm_name, &self.ofm_file], &graph, graph.outputs())?;
        let variable_files = named(&description, "variable", [&self.variable_name, &self.variable_file])?;
        let variable_files = variables::find(&graph, variable_files)?;

        // Each of a model's outputs that is written, and where. The variables come after the graph's own.
        let output_files = output_files.into_iter().filter(|_| self.output_tensors);
        let mut written: Vec<_> = output_files.map(|(index, name)| (index, destination.join(name))).collect();
        let first_variable = files::position(&graph, graph.outputs(), graph.outputs().len());
        for (index, (variable, name)) in variable_files.iter().enumerate() {
            variables::add_output(&mut graph, *variable);
            written.push((first_variable + index, source.join(name)));
        }
        let given = input_files.iter().map(|(_, name)| source.join(name));
        let read: Vec<PathBuf> = given.chain([tosa_file]).chain(self.test_desc.clone()).collect();
        written.iter().try_for_each(|(_, path)| output::spare(path, "test's file", &read))?;

        let loaded = execute::load(&graph)?;
        if self.initialize_variable_tensor_from_numpy {
            for (position, variable) in graph.variables_mut().iter_mut().enumerate() {
                let index = variable_files.iter().position(|&(named, _)| named == position);
                let index = index.with_context(|| format!("variable '{}' has no file", variable.name))?;
                let (path, info) = (source.join(&variable_files[index].1), &loaded.outputs()[first_variable + index]);
                variable.initial = Some(variables::read(&path, info)?);
            }
        }

        let (mut files, mut shapes) = (Vec::new(), Shapes::default().resolve(&loaded, &[])?);
        for (index, input) in loaded.inputs().iter().enumerate() {
            let (_, name) = input_files
                .iter()
                .find(|&&(given, _)| given == index)
                .with_context(|| format!("input {input} has no file"))?;
            files.push(npy::File::open(&source.join(name))?);
            if !input.is_static() {
                shapes[index] = files[index].shape(input);
            }
        }
        let model = execute::compile(&graph, &shapes::as_slices(&shapes), &self.compilation.options())?;
        let decode = |(file, info): (npy::File, &TensorInfo)| {
            file.decode_flat(info).map_err(|fault| anyhow!("the input is {info}, but {fault:#}"))
        };
        let inputs = files.into_iter().zip(model.inputs()).map(decode).collect::<Result<Vec<_>>>()?;
        if !self.eval {
            return Ok(());
        }
        let outputs = execute::run(&graph, &model, &inputs, self.compilation.options())?;
        output::replace_together(written.into_iter().map(|(index, path)| {
            let array = &outputs[index];
            (path, |out: &mut dyn Write| npy::write_packed(out, array))
        }))
    }

    /// Reads a graph that is valid and within the level.
    fn judge(&self, path: &Path) -> Result<frontend::Graph> {
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        ensure!(!is_json, "'{}' is a flatbuffer's JSON form: convert it with `flatc --binary`", path.display());
        let graph = frontend::read_file(path).map_err(status::of_error)?;
        let level = match self.tosa_level {
            LevelName::EightK => Level::EightK,
            LevelName::None => Level::None,
        };
        let faults = frontend::validate(&graph, &Conformance { level, ..Conformance::default() }).err();
        let faults = faults.unwrap_or_default();
        // A run judges REQUIREs more exactly: a table's steep segment, say, counts only if an input lies in it.
        let is_left_to_run = |kind| kind == FaultKind::Unpredictable && !self.validate_only;
        if faults.iter().all(|fault| is_left_to_run(fault.kind)) { Ok(graph) } else { Err(status::of_faults(&faults)) }
    }
}

fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

/// An empty value, as an unset variable of a script gives, counts as none.
fn given(flag: &Option<PathBuf>) -> Option<&Path> {
    flag.as_deref().filter(|path| !path.as_os_str().is_empty())
}
