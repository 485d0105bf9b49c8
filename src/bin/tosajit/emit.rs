//! `tosajit emit`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use tosajit::Graph;
use tosajit::internal::{self, Machine};
use tosajit_frontend::Escaped;
use tosajit_lower::PASSES;
use tosajit_lower::plan::{Plan, Summary};

use crate::shapes::{self, Shapes};
use crate::states::States;
use crate::{Source, graphviz};

#[derive(Args)]
pub struct Emit {
    /// What to print
    #[arg(long)]
    stage: Stage,
    /// The form of `--stage plan`
    #[arg(long, default_value = "text")]
    format: Format,
    /// The pass after which `--stage tensors` prints [default: the last that is the same for every CPU]
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(pass_names()))]
    after: Option<String>,
    /// Print only this kernel. `--stage plan` and `bench --profile` give the numbers
    #[arg(long, value_name = "N")]
    kernel: Option<usize>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    states: States,
    #[command(flatten)]
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Stage {
    /// The graph in the tensor IR
    Tensors,
    /// The tensors that each kernel computes
    Groups,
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
        let has_kernels = !matches!(self.stage, Stage::Tensors | Stage::Groups | Stage::Plan);
        ensure!(has_kernels || self.kernel.is_none(), "--kernel does not apply to --stage plan, tensors or groups");
        ensure!(self.stage == Stage::Tensors || self.after.is_none(), "--after applies only to --stage tensors");
        ensure!(self.stage == Stage::Plan || self.format == Format::Text, "--format dot applies only to --stage plan");
        let graph = self.source.load()?;
        let shapes = self.shapes.resolve(&graph, &[])?;
        let (graph, shapes) = self.states.apply(graph, shapes)?;
        let shapes = shapes::as_slices(&shapes);
        if matches!(self.stage, Stage::Tensors | Stage::Groups) {
            return Ok(out.write_all(self.tensors(&graph, &shapes)?.as_bytes())?);
        }
        let (plan, Machine { cpu, backend, threads }) = internal::lower(&graph, &shapes, &self.source.options())?;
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
            Stage::Tensors | Stage::Groups => unreachable!("they have no plan"),
            Stage::Plan if self.format == Format::Dot => return Ok(graphviz::write(&plan, &graph, out)?),
            Stage::Plan => return Ok(write!(out, "{plan}")?),
            Stage::Bin => return Ok(compile()?.iter().try_for_each(|code| out.write_all(code.bytes()))?),
            Stage::Loops => kernels.iter().map(ToString::to_string).collect(),
            Stage::Clif => kernels.iter().map(|kernel| tosajit_jit::clif(kernel, &cpu)).collect::<Result<_, _>>()?,
            Stage::Asm => {
                let listing = |code: &tosajit_jit::MachineCode| {
                    let (bytes, cpu, generator) = (code.bytes().len(), cpu.name(), code.generator().name());
                    let declined = code.declined().map(|what| format!("; the direct back end declined {what}\n"));
                    let declined = declined.unwrap_or_default();
                    format!("; {bytes} bytes for {cpu}, by the {generator} back end\n{declined}{}", code.disassemble())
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

    fn tensors(&self, graph: &Graph, shapes: &[&[usize]]) -> Result<String> {
        let (canonical, target) = internal::specialize(graph, shapes, &self.source.options())?;
        if self.stage == Stage::Groups {
            return Ok(tosajit_lower::print_groups(&canonical, &target)?);
        }
        let named = self.after.as_ref().and_then(|after| pass_names().position(|name| name == after));
        let passes = named.unwrap_or_else(|| PASSES.iter().take_while(|pass| pass.is_for_all()).count());
        Ok(tosajit_lower::print_tensors(&canonical, &target, passes)?)
    }
}

/// The position of a name is the number of passes up to it.
fn pass_names() -> impl Iterator<Item = &'static str> {
    ["translate"].into_iter().chain(PASSES.iter().map(|pass| pass.name))
}

/// For each kernel, the summary of the first step that uses it.
fn first_uses(plan: &Plan) -> Vec<Option<&Summary>> {
    let mut summaries = vec![None; plan.kernels.len()];
    for step in &plan.steps {
        summaries[step.kernel].get_or_insert(&step.summary);
    }
    summaries
}
