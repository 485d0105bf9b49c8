//! The `tosajit` command. Status 0 is success, 1 any failure, and 2 bad usage, but `refmodel` has its own.

mod array;
mod bench;
mod check;
mod compare;
mod compile;
mod compiled;
mod conversion;
mod emit;
mod graphviz;
mod loading;
mod npy;
mod npz;
mod opt;
mod output;
mod profile;
mod progress;
mod refmodel;
mod run;
mod shapes;
mod signals;
mod states;
mod tensors;
mod verdict;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::builder::styling::AnsiColor;
use clap::{Args, Parser, Subcommand, ValueEnum};
use tosajit::{Backend, Graph, Options};
use tosajit_frontend::Escaped;
use tosajit_jit::Cpu;

/// A bit-exact JIT compiler and runtime for TOSA graphs
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model once, and print, save or check its outputs
    Run(run::Run),
    /// Time the compilation and the runs of a model
    Bench(bench::Bench),
    /// Check a model against the specification, list its inputs and outputs, and say whether it runs
    Check(check::Check),
    /// Compile a model for any CPUs, to a .tjit file that starts at once, or to an object file
    Compile(compile::Compile),
    /// Simplify a model, and write it as MLIR text or as a flatbuffer
    Opt(opt::Opt),
    /// Print a stage of a model's compilation, for any CPU
    Emit(emit::Emit),
    /// Stand in for Arm's tosa_reference_model. Status 0 is valid, 1 unpredictable, 2 invalid, and 3 no verdict
    Refmodel(Box<refmodel::Refmodel>),
}

/// A model, and how to compile it.
#[derive(Args)]
struct Source {
    /// TensorFlow Lite (.tflite), ExecuTorch (.pte), a TOSA flatbuffer (.tosa), MLIR text (.mlir) or MLIR bytecode (.mlirbc).
    /// `run` and `bench` also take a compiled model (.tjit), which is native code: trust it as you would a program
    model: PathBuf,
    /// The function, signature or method to take, if not `main`, `forward` or the only one
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    compilation: Compilation,
}

#[derive(Args)]
struct Compilation {
    /// Use only the instructions of this CPU
    #[arg(long, value_name = "NAME", default_value = "native", help_heading = "Compilation")]
    #[arg(value_parser = PossibleValuesParser::new(Cpu::names()))]
    cpu: String,
    #[command(flatten)]
    settings: Settings,
}

/// All of that but the CPU.
#[derive(Args)]
struct Settings {
    /// The most threads to compile and run on; 0 is one per big core
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Compilation")]
    threads: usize,
    /// What generates the machine code
    #[arg(long, default_value = "auto", help_heading = "Compilation")]
    backend: BackendName,
    /// Leave operators on constants to the kernels
    #[arg(long, help_heading = "Compilation")]
    no_fold: bool,
    /// Refuse a model whose run, or whose constants, need more memory than this [default: 8192]
    #[arg(long, value_name = "MIB", help_heading = "Compilation")]
    memory_limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BackendName {
    Auto,
    Cranelift,
}

impl Source {
    fn load(&self) -> Result<Graph> {
        Ok(match &self.function {
            Some(function) => Graph::load_function(&self.model, function)?,
            None => Graph::load(&self.model)?,
        })
    }

    fn options(&self) -> Options {
        self.compilation.options()
    }
}

impl Compilation {
    fn options(&self) -> Options {
        self.settings.options().cpu(&self.cpu)
    }
}

impl Settings {
    fn options(&self) -> Options {
        let backend = match self.backend {
            BackendName::Auto => Backend::Auto,
            BackendName::Cranelift => Backend::Cranelift,
        };
        let options = Options::new().threads(self.threads).backend(backend).fold_constants(!self.no_fold);
        self.memory_limit
            .into_iter()
            .fold(options, |options, mebibytes| options.memory_limit(mebibytes.saturating_mul(1 << 20)))
    }
}

/// Standard output, whose reader may leave early. The command then finishes unheard, with the status that it earns.
struct Stdout(io::StdoutLock<'static>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, when_closed: T) -> io::Result<T> {
    result.or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(when_closed),
        kind => Err(io::Error::new(kind, format!("cannot write to standard output: {error}"))),
    })
}

fn warn(message: &str) {
    let yellow = AnsiColor::Yellow.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{yellow}warning:{yellow:#} {}", Escaped(message));
}

fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(usage) if usage.use_stderr() && std::env::args_os().nth(1).is_some_and(|name| name == "refmodel") => {
            let _ = usage.print();
            return refmodel::NO_VERDICT.into();
        }
        Err(usage) => usage.exit(),
    };
    let mut out = BufWriter::new(Stdout(io::stdout().lock()));
    let is_refmodel = matches!(command, Command::Refmodel(_));
    let result = match command {
        Command::Run(run) => run.execute(&mut out),
        Command::Bench(bench) => bench.execute(&mut out),
        Command::Check(check) => check.execute(&mut out),
        Command::Compile(compile) => compile.execute(),
        Command::Opt(opt) => opt.execute(&mut out),
        Command::Emit(emit) => emit.execute(&mut out),
        Command::Refmodel(refmodel) => refmodel.execute(),
    };
    let flushed = out.flush();
    match result.and(flushed.map_err(Into::into)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // The stream drops the colour unless it is a terminal, and under NO_COLOR.
            let red = AnsiColor::Red.on_default().bold();
            let _ = writeln!(anstream::stderr(), "{red}error:{red:#} {}", Escaped(&format!("{error:#}")));
            if is_refmodel { refmodel::status(&error) } else { ExitCode::FAILURE }
        }
    }
}
