//! Shows that a family's graphs reach the mechanism that it is for.

use tosajit_frontend::Graph;
use tosajit_jit::{Backend, Cpu};
use tosajit_lower::{PASSES, Target, lower, print_groups, print_tensors};

use super::{SMALLEST_CACHES, canonical, check, check_in};
use crate::case::Case;

const SAMPLE: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub enum Mechanism {
    /// The pass of this name changes the tensors.
    Pass(&'static str),
    /// The listing of the groups has this text.
    InGroups(&'static str),
    /// That of the plan has it.
    InPlan(&'static str),
    NotInPlan(&'static str),
}

impl Mechanism {
    fn is_reached(self, graph: &Graph, target: &Target) -> bool {
        let plan_has = |text| lower(graph, target).unwrap().to_string().contains(text);
        match self {
            Mechanism::Pass(name) => {
                let index = PASSES.iter().position(|pass| pass.name == name).expect("a pass");
                print_tensors(graph, target, index).unwrap() != print_tensors(graph, target, index + 1).unwrap()
            }
            Mechanism::InGroups(text) => print_groups(graph, target).unwrap().contains(text),
            Mechanism::InPlan(text) => plan_has(text),
            Mechanism::NotInPlan(text) => !plan_has(text),
        }
    }
}

/// As [`check`], for a family of whose first graphs at least a quarter must reach `mechanism` on AVX2.
pub fn check_reaching(family: &str, default_cases: usize, mechanism: Mechanism, generate: impl Fn(&Case)) {
    check(family, default_cases, &generate);
    assert_reaching(family, Cpu::named("x86-64-v3").unwrap().target(Backend::Auto), mechanism, generate);
}

/// The same for a mechanism of `cpu`, in the configurations that have its `extension`.
pub fn check_reaching_on(
    (cpu, extension): (&str, fn(&Target) -> bool),
    family: &str,
    default_cases: usize,
    mechanism: Mechanism,
    generate: impl Fn(&Case),
) {
    check_in(family, default_cases, extension, &generate);
    assert_reaching(family, Cpu::named(cpu).unwrap().target(Backend::Auto), mechanism, generate);
}

fn assert_reaching(family: &str, mut target: Target, mechanism: Mechanism, generate: impl Fn(&Case)) {
    target.tuning.always_streams = true;
    [target.tuning.l1_bytes, target.tuning.l2_bytes] = SMALLEST_CACHES;
    let reaches = |case: &Case| {
        generate(case);
        mechanism.is_reached(&canonical(&case.graph(), true), &target)
    };
    let reaching = (0..SAMPLE).map(Case::new).filter(reaches).count() as u64;
    assert!(4 * reaching >= SAMPLE, "only {reaching} of {SAMPLE} cases of {family} reach {mechanism:?}");
}
