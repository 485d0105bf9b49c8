//! `tosajit emit`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use tosajit::internal::{self, Machine};
use tosajit_frontend::Escaped;
use tosajit_lower::plan::{Plan, Summary};

use crate::tensors::{self, Shapes};
use crate::{Source, graphviz};

#[derive(Args)]
pub struct Emit {
    /// What to print
    #[arg(long)]
    stage: Stage,
    /// The form of `--stage plan`
    #[arg(long, default_value = "text")]
    format: Format,
    /// Print only this kernel. `--stage plan` and `bench --profile` give the numbers
    #[arg(long, value_name = "N")]
    kernel: Option<usize>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Stage {
    /// The steps of a run, and the memory of each
    Plan,
    /// The kernels in the loop IR
    Loops,
    /// The kernels in Cranelift's IR
    Clif,
    /// The kernels' machine code, disassembled
    Asm,
    /// The kernels' machine code, as raw bytes, one after another
    Bin,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A list of the steps
    Text,
    /// A Graphviz graph of the order of the steps, for `dot -Tsvg`
    Dot,
}

impl Emit {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        ensure!(
            self.stage != Stage::Bin || !io::stdout().is_terminal(),
            "--stage bin is not text: redirect it to a file"
        );
        ensure!(self.stage != Stage::Plan || self.kernel.is_none(), "--kernel does not apply to --stage plan");
        ensure!(self.stage == Stage::Plan || self.format == Format::Text, "--format dot applies only to --stage plan");
        let graph = self.source.load()?;
        let shapes = self.shapes.resolve(&graph, &[])?;
        let (plan, Machine { cpu, backend, threads }) =
            internal::lower(&graph, &tensors::as_slices(&shapes), &self.source.options())?;
        let count = plan.kernels.len();
        let chosen = match self.kernel {
            Some(kernel) => {
                ensure!(kernel < count, "there is no kernel {kernel}: the model has {count}, numbered from 0");
                kernel..kernel + 1
            }
            None => 0..count,
        };
        let kernels = &plan.kernels[chosen.clone()];
        let compile = || tosajit_jit::compile(kernels, &cpu, backend, threads);

        let texts: Vec<String> = match self.stage {
            Stage::Plan if self.format == Format::Dot => return Ok(graphviz::write(&plan, &graph, out)?),
            Stage::Plan => return Ok(write!(out, "{plan}")?),
            Stage::Bin => return Ok(compile()?.iter().try_for_each(|code| out.write_all(code.bytes()))?),
            Stage::Loops => kernels.iter().map(ToString::to_string).collect(),
            Stage::Clif => kernels.iter().map(|kernel| tosajit_jit::clif(kernel, &cpu)).collect::<Result<_, _>>()?,
            Stage::Asm => {
                let listing = |code: &tosajit_jit::MachineCode| {
                    let (bytes, generator) = (code.bytes().len(), code.generator());
                    format!("; {bytes} bytes for {}, by the {generator} back end\n{}", cpu.name(), code.disassemble())
                };
                compile()?.iter().map(listing).collect()
            }
        };
        let summaries = first_uses(&plan);
        for (kernel, text) in chosen.zip(texts) {
            write!(out, "; kernel {kernel}")?;
            if let Some(Summary { operators, shapes, .. }) = summaries[kernel] {
                write!(out, ": {}  {}", Escaped(operators), Escaped(shapes))?;
            }
            writeln!(out, "\n{}\n", text.trim_end())?;
        }
        Ok(())
    }
}

/// For each kernel, the summary of the first step that uses it.
fn first_uses(plan: &Plan) -> Vec<Option<&Summary>> {
    let mut summaries = vec![None; plan.kernels.len()];
    for step in &plan.steps {
        summaries[step.kernel].get_or_insert(&step.summary);
    }
    summaries
}
