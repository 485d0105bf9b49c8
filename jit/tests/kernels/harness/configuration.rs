//! The ways to turn a graph into code that this host can run.

use std::fmt;
use std::sync::LazyLock;

use fastrand::Rng;
use tosajit_frontend::Graph;
use tosajit_jit::{Backend, Cpu, compile};
use tosajit_lower::plan::Plan;
use tosajit_lower::{InstructionSet, Target, lower};

use super::execute::Code;

#[derive(Clone)]
pub struct Configuration {
    pub target: Target,
    /// The CPU and the back end that `target` describes.
    schedule: (&'static str, Backend),
    cpu: Cpu,
    backend: Backend,
}

/// Each CPU that the host can run, with each back end. Then every CPU's schedules, compiled for the host by Cranelift,
/// which takes any kernel: so those for Arm and for AVX-512 run everywhere.
pub fn configurations() -> &'static [Configuration] {
    static ALL: LazyLock<Vec<Configuration>> = LazyLock::new(|| {
        let native = Cpu::native().expect("the host is supported");
        let cpus = Cpu::names().map(|name| Cpu::named(name).expect("a listed name"));
        let own: Vec<Configuration> = cpus
            .flat_map(|cpu| [Backend::Auto, Backend::Cranelift].map(|backend| (cpu.clone(), backend)))
            .map(|(cpu, backend)| Configuration {
                target: cpu.target(backend),
                schedule: (cpu.name(), backend),
                cpu,
                backend,
            })
            .collect();
        let borrowed =
            own.iter().map(|own| Configuration { cpu: native.clone(), backend: Backend::Cranelift, ..own.clone() });
        let mut distinct: Vec<Configuration> = Vec::new();
        for candidate in own.iter().filter(|own| own.cpu.needs(None).check().is_ok()).cloned().chain(borrowed) {
            if !distinct.iter().any(|known| known.key() == candidate.key()) {
                distinct.push(candidate);
            }
        }
        distinct
    });
    &ALL
}

impl Configuration {
    /// The rest of the tuning is varied for each case.
    fn key(&self) -> (InstructionSet, bool, &Cpu, Backend) {
        (self.target.isa, self.target.tuning.repeats_lanes, &self.cpu, self.backend)
    }

    /// Few of the tests' products are large enough for the matrix. One that Cranelift stands in for can have any size.
    pub fn vary_streaming(&mut self, rng: &mut Rng) {
        if let Some(side) = &mut self.target.isa.matrix_side {
            self.target.tuning.always_streams = rng.u8(..8) > 0;
            self.target.isa.has_smopa_erratum |= rng.u8(..8) == 0;
            if self.backend == Backend::Cranelift {
                *side = 4 << rng.u8(..3);
            }
        }
    }

    pub fn build(&self, graph: &Graph) -> Result<(Plan, Code), String> {
        let plan = lower(graph, &self.target).map_err(|error| error.to_string())?;
        let code = compile(&plan.kernels, &self.cpu, self.backend, 1).map(|code| Code::new(code, &self.cpu));
        Ok((plan, code.map_err(|error| error.to_string())?))
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, backend) = self.schedule;
        write!(f, "the schedule of {name}/{backend:?} compiled for {}/{:?}", self.cpu.name(), self.backend)
    }
}
