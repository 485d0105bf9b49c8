//! `tosajit opt`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use tosajit::{ModelFile, internal};
use tosajit_frontend::{
    self as frontend, CanonicalizeOptions, Conformance, Contents, DeclaredPorts, Function, Graph, Syntax, Version,
    WriteError,
};

use crate::output;
use crate::shapes::Shapes;

#[derive(Args)]
pub struct Opt {
    /// TensorFlow Lite (.tflite), ExecuTorch (.pte), a TOSA flatbuffer (.tosa), MLIR text (.mlir) or MLIR bytecode (.mlirbc)
    model: PathBuf,
    /// Write only this function, as `main`
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Write this file, not standard output: a flatbuffer if its name ends in .tosa, and else text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How text is spelled [default: llvm22]
    #[arg(long)]
    syntax: Option<SyntaxName>,
    #[command(flatten)]
    shapes: Shapes,
    /// Compute in f32 what the model computes in f64, which TOSA lacks
    #[arg(long)]
    narrow_f64: bool,
    /// Write unsigned and quantized inputs and outputs as signless integers, as Arm's tosa-translate wants them
    #[arg(long)]
    signless: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SyntaxName {
    /// For LLVM 22
    Llvm22,
    /// For LLVM 24, and so for Arm's tosa-opt and tosa-translate
    Llvm24,
    /// For both
    Generic,
}

impl Opt {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let extension = self.output.as_ref().and_then(|path| path.extension()).unwrap_or_default();
        let flatbuffer = extension.eq_ignore_ascii_case("tosa");
        ensure!(!flatbuffer || self.syntax.is_none(), "--syntax does not apply to a .tosa file");
        ensure!(!extension.eq_ignore_ascii_case("mlirbc"), "opt does not write bytecode: name a .mlir or .tosa file");
        let syntax = match self.syntax.unwrap_or(SyntaxName::Llvm22) {
            SyntaxName::Llvm22 => Syntax::Llvm22,
            SyntaxName::Llvm24 => Syntax::Llvm24,
            SyntaxName::Generic => Syntax::Generic,
        };

        let file = ModelFile::read(&self.model)?;
        let mut contents = internal::contents(&file, self.function.as_deref())?;
        let in_place = self.output.as_ref().is_some_and(|output| output::is_same_file(output, &self.model));
        let mut losses = Losses::default();
        let replaced = |what| format!("'{}' would no longer be {what}: write another", self.model.display());
        if frontend::is_tflite(file.bytes()) {
            ensure!(!in_place, replaced("a TensorFlow Lite file"));
            self.fix_shapes(&file, &mut contents, &mut losses)?;
        } else if frontend::is_executorch(file.bytes()) {
            ensure!(!in_place, replaced("an ExecuTorch program"));
        }
        let (functions, losses) = self.convert(contents, flatbuffer, in_place, losses)?;
        let all: Vec<_> = losses.surprising.iter().chain(&losses.expected).map(String::as_str).collect();
        ensure!(
            !in_place || all.is_empty(),
            "replacing '{}' would lose {}: write another file",
            self.model.display(),
            all.join("; ")
        );
        let write = |out: &mut dyn Write| match flatbuffer {
            true => write_flatbuffer(&functions[0].graph, out),
            false => Ok(frontend::write_functions(&functions, syntax, out)?),
        };
        match &self.output {
            Some(path) => output::replace(path, write)?,
            None => write(out)?,
        }
        losses.surprising.iter().for_each(|loss| crate::warn(&format!("the output lacks {loss}")));
        Ok(())
    }

    /// The operators of a TensorFlow Lite model depend on the shapes of its inputs, so none can stay dynamic.
    fn fix_shapes(&self, file: &ModelFile, contents: &mut Contents, losses: &mut Losses) -> Result<()> {
        let Ok(entry) = &mut contents.chosen else { return Ok(()) };
        let open =
            Vec::from_iter(entry.declared.inputs.iter().filter(|port| !port.ty.is_static()).map(|port| &port.name));
        if !self.shapes.is_empty() {
            entry.graph = Ok(self.shapes.apply(&tosajit::Graph::from_file(file, Some(&entry.name))?)?);
        } else if !open.is_empty() {
            losses
                .surprising
                .push(format!("the dynamic sizes of {}, which --shape chooses", listed("input", open.into_iter())));
        }
        Ok(())
    }

    /// The functions to write, of which there is at least one, and what they lack of the `contents`.
    fn convert(
        &self,
        contents: Contents,
        flatbuffer: bool,
        in_place: bool,
        mut losses: Losses,
    ) -> Result<(Vec<Function>, Losses)> {
        let Contents { chosen, others, annotations, has_inner_quantization, has_remarks } = contents;
        let (mut functions, mut no_default) = (Vec::new(), None);
        match chosen {
            Ok(entry) => {
                let mut function = entry.into_function()?;
                if !in_place {
                    (function.name, function.public) = ("main".into(), true);
                } else if flatbuffer && function.name != "main" {
                    losses.expected.push(format!("the name '{}'", function.name));
                }
                let function = self.with_shapes(function, &mut losses)?;
                functions.push(self.simplify(function, flatbuffer, &mut losses)?);
            }
            Err(error) if flatbuffer || !self.shapes.is_empty() => return Err(error.into()),
            Err(error) => no_default = Some(error),
        }

        if self.function.is_none() && !flatbuffer {
            for entry in others {
                let name = entry.name.clone();
                match entry.into_function().and_then(|function| self.simplify(function, flatbuffer, &mut losses)) {
                    Ok(function) => functions.push(function),
                    Err(error) => losses.surprising.push(format!("the function '{name}' ({error})")),
                }
            }
        } else if !others.is_empty() {
            let list = if self.function.is_some() { &mut losses.expected } else { &mut losses.surprising };
            list.push(listed("function", others.iter().map(|entry| &entry.name)));
        }
        if let Some(error) = no_default.filter(|_| functions.is_empty()) {
            return Err(error.into());
        }

        if has_inner_quantization {
            losses.expected.push("the quantization parameters of tensors inside the graph".into());
        }
        if !annotations.is_empty() {
            losses.expected.push(listed("attribute", annotations.iter()));
        }
        if has_remarks {
            losses.expected.push("its comments or source locations".into());
        }
        Ok((functions, losses))
    }

    fn with_shapes(&self, function: Function, losses: &mut Losses) -> Result<Function> {
        if self.shapes.is_empty() {
            return Ok(function);
        }
        let open = function.graph;
        let graph = self.shapes.apply(&internal::graph(open.clone())?)?;
        let fixed = graph.inputs().iter().filter(|port| graph.ty(port.value) != open.ty(port.value));
        losses.expected.extend(fixed.map(|port| format!("the dynamic sizes of '{}'", port.name)));
        Ok(Function { graph, ..function })
    }

    fn simplify(&self, function: Function, flatbuffer: bool, losses: &mut Losses) -> Result<Function, frontend::Error> {
        let Function { graph, mut declared, .. } = function;
        frontend::verify(&graph)?;
        // Constants are folded before they are narrowed, and the casts that narrowing makes idle go after it.
        let mut graph = frontend::canonicalize(graph, CanonicalizeOptions::default());
        if self.narrow_f64 && graph.has_f64() {
            losses.expected.push(format!("the f64 precision of '{}'", function.name));
            graph.narrow_f64();
            graph = frontend::canonicalize(graph, CanonicalizeOptions::default());
        }
        if flatbuffer || self.signless {
            let typed: Vec<_> = declared.iter().filter(|port| !port.is_signless()).map(|port| &port.name).collect();
            if !typed.is_empty() {
                let list = if self.signless { &mut losses.expected } else { &mut losses.surprising };
                list.push(format!("the unsigned or quantized type of {}", listed("tensor", typed.into_iter())));
            }
            declared = DeclaredPorts::default();
        }
        Ok(Function { graph, declared, ..function })
    }
}

/// What the model's file has and the output will not, each in words. With any of it, the output may not be that file.
#[derive(Default)]
struct Losses {
    /// A user of the output may miss it, and is warned.
    surprising: Vec<String>,
    /// A flag asks for it, or it has no bearing on how the model is used.
    expected: Vec<String>,
}

/// `the nouns 'a', 'b'`.
fn listed<'a>(noun: &str, names: impl ExactSizeIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 10;
    let (plural, more) = (if names.len() == 1 { "" } else { "s" }, if names.len() > SHOWN { ", ..." } else { "" });
    let names: Vec<_> = names.take(SHOWN).map(|name| format!("'{name}'")).collect();
    format!("the {noun}{plural} {}{more}", names.join(", "))
}

fn write_flatbuffer(graph: &Graph, out: &mut dyn Write) -> Result<()> {
    let lowest = frontend::validate(graph, &Conformance::default()).map_or(Version::V1_1, |valid| valid.needs.version);
    frontend::write_flatbuffer(graph, lowest, out).map_err(|error| match error {
        WriteError::Inexpressible(_) if graph.has_f64() => anyhow!("{error}, or add --narrow-f64 to compute in f32"),
        error => error.into(),
    })
}
