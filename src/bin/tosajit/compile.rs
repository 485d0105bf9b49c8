//! `tosajit compile`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use tosajit::internal::{self, Operators};
use tosajit::{Compiler, Graph, ModelFile};
use tosajit_image::file::Layout;
use tosajit_jit::Cpu;

use crate::shapes::{self, Set, Shapes};
use crate::states::States;
use crate::{Settings, compiled, output, warn};

#[derive(Args)]
#[command(mut_arg("shapes", |shapes| shapes.help(
    "The shape of an input that has dynamic dimensions, such as 8x224x224x3. Repeat it for several shapes: the first of \
     each input go together, then the second, and so on"
)))]
pub struct Compile {
    /// TensorFlow Lite (.tflite), ExecuTorch (.pte), a TOSA flatbuffer (.tosa), MLIR text (.mlir) or MLIR bytecode (.mlirbc)
    model: PathBuf,
    /// A compiled model (.tjit), or an object file to link into a program (.o)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A CPU to compile for. With several, each machine takes the best that it can run
    #[arg(long = "cpu", value_name = "NAME", default_value = "native", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Cpu::names()))]
    cpus: Vec<String>,
    /// A function, signature or method to compile [default: all that are public]
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    states: States,
    /// The name of an object file's symbol [default: model_tjit, for model.o]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// What an object file is for [default: this machine's]
    #[arg(long, value_parser = PossibleValuesParser::new(internal::system_names()))]
    system: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// A function of the model.
struct Named {
    name: String,
    graph: Graph,
    is_default: bool,
}

impl Compile {
    pub fn execute(&self) -> Result<()> {
        let is_object = self.output.extension().is_some_and(|extension| extension == "o");
        ensure!(is_object || compiled::has_the_name(&self.output), "the output's name must end in .tjit or .o");
        ensure!(
            is_object || self.symbol.is_none() && self.system.is_none(),
            "--symbol and --system apply only to a .o file"
        );
        output::spare(&self.output, "model", &[&self.model])?;

        let functions = self.functions(&ModelFile::read(&self.model)?)?;
        let graphs = Vec::from_iter(functions.iter().map(|function| &function.graph));
        let (shapes, states) = (self.shapes.sets_for_each(&graphs)?, self.states.pairs_in_each(&graphs)?);
        let mut compiler =
            Compiler::new(&self.settings.options(), &Vec::from_iter(self.cpus.iter().map(String::as_str)))?;
        for (Named { name, graph, .. }, (sets, pairs)) in functions.iter().zip(shapes.into_iter().zip(states)) {
            let added = add(&mut compiler, name, graph, sets, &pairs);
            if functions.len() > 1 { added.with_context(|| format!("in the function '{name}'"))? } else { added? }
        }
        let contents = internal::compiled_contents(&mut compiler);
        contents.default = functions.iter().position(|function| function.is_default).or(contents.default);
        if !is_object {
            return output::replace(&self.output, |out| Ok(Layout::new(contents).write(out)?));
        }
        let system = self.system.as_deref().unwrap_or(std::env::consts::OS).parse()?;
        output::replace(&self.output, |out| Ok(internal::write_object(&compiler, &self.symbol(), system, out)??))
    }

    /// Those that `--function` names, or else the default one and the other public ones that are TOSA.
    fn functions(&self, file: &ModelFile) -> Result<Vec<Named>> {
        let read = |name: &String, is_default| {
            Graph::from_file(file, Some(name)).map(|graph| Named { name: name.clone(), graph, is_default })
        };
        if !self.functions.is_empty() {
            return Ok(self.functions.iter().map(|name| read(name, false)).collect::<Result<_, _>>()?);
        }
        let contents = internal::contents(file, None)?;
        let names = Vec::from_iter(contents.others.into_iter().filter(|entry| entry.public).map(|entry| entry.name));
        let mut functions = match contents.chosen.map(|entry| entry.name) {
            Ok(name) => vec![Named { name, graph: Graph::from_file(file, None)?, is_default: true }],
            Err(error) if names.is_empty() => return Err(error.into()),
            Err(_) => Vec::new(),
        };
        for name in &names {
            match read(name, false) {
                Ok(function) => functions.push(function),
                Err(error) => warn(&format!("the output lacks the function '{name}' ({error})")),
            }
        }
        ensure!(!functions.is_empty(), "no function of '{}' can be compiled", self.model.display());
        Ok(functions)
    }

    fn symbol(&self) -> String {
        self.symbol.clone().unwrap_or_else(|| {
            let stem = self.output.file_stem().unwrap_or_default().to_string_lossy();
            let start = if stem.starts_with(|c: char| c.is_ascii_digit()) { "model_" } else { "" };
            format!("{start}{}_tjit", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
        })
    }
}

/// Each of the `sets` has a shape for each input, those that become states included.
fn add(compiler: &mut Compiler, name: &str, graph: &Graph, mut sets: Vec<Set>, pairs: &[(usize, usize)]) -> Result<()> {
    if let Some(open) = graph.inputs().iter().find(|input| !input.is_static() && sets.is_empty()) {
        let Operators::Open(usual) = internal::operators(graph) else {
            bail!("the input {open} is dynamic: give its shapes with --shape");
        };
        warn(&format!("'{name}' is compiled only for inputs of {usual:?}: --shape chooses others"));
        sets.push(usual.to_vec());
    }
    // A state must be static, which one set of shapes can make it.
    let graph = match &sets[..] {
        [only] if !pairs.is_empty() => &shapes::with_shapes(graph, only)?,
        _ => graph,
    };
    let is_passed = |&(index, _): &(usize, _)| pairs.iter().all(|&(_, input)| input != index);
    let passed = sets
        .iter()
        .map(|set| Vec::from_iter(set.iter().map(Vec::as_slice).enumerate().filter(is_passed).map(|(_, shape)| shape)));
    let passed = Vec::from_iter(passed);
    Ok(compiler.add(name, &graph.with_states(pairs)?, &Vec::from_iter(passed.iter().map(Vec::as_slice)))?)
}
