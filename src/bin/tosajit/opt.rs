//! `tosajit opt`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use tosajit_frontend::{self as frontend, CanonicalizeOptions, Syntax};

use crate::output;

#[derive(Args)]
pub struct Opt {
    /// A TOSA flatbuffer (.tosa), MLIR text (.mlir) or MLIR bytecode (.mlirbc)
    model: PathBuf,
    /// The function to take, if not `main` or the only one
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Write this file, not standard output: a flatbuffer if its name ends in .tosa, and else text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How text is spelled [default: llvm22]
    #[arg(long)]
    syntax: Option<SyntaxName>,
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

        let graph = frontend::read_file_function(&self.model, self.function.as_deref())?;
        frontend::verify(&graph)?;
        let graph = frontend::canonicalize(graph, CanonicalizeOptions::default());
        let write = |out: &mut dyn Write| match flatbuffer {
            true => Ok(frontend::write_flatbuffer(&graph, frontend::Version::V1_1, out)?),
            false => Ok(frontend::write_text(&graph, syntax, out)?),
        };
        match &self.output {
            Some(path) => output::replace(path, write),
            None => write(out),
        }
    }
}
