//! Runs the cases of a family in every configuration, and compares the outputs with the evaluator's.

mod configuration;
mod crash;
mod execute;
mod guarded;
mod reach;
mod report;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use tosajit_frontend::{CanonicalizeOptions, Error, Graph, Tensor, ValueId, evaluate, specialize, verify};
use tosajit_lower::{Sharing, Target};

use crate::case::{Case, parts};
use configuration::Configuration;
pub use configuration::configurations;
pub use execute::execute;
use execute::execute_on_threads;
pub use reach::{Mechanism, check_reaching, check_reaching_on};

/// The configurations that each case runs in.
const DEFAULT_CONFIGURATIONS: usize = 8;

/// The bytes of the L1 and the L2.
const SMALLEST_CACHES: [usize; 2] = [256, 1024];

/// Only so many failures of a family are shrunk, which takes many runs for each.
const MAX_SHRUNK: usize = 3;

/// Checks the graphs that `generate` builds from consecutive seeds: `default_cases`, unless the environment has a count.
pub fn check(family: &str, default_cases: usize, generate: impl Fn(&Case)) {
    check_in(family, default_cases, |_| true, generate);
}

/// As [`check`], in the configurations whose targets are `suited`.
fn check_in(family: &str, default_cases: usize, suited: impl Fn(&Target) -> bool, generate: impl Fn(&Case)) {
    let suited: Vec<usize> =
        (0..configurations().len()).filter(|&index| suited(&configurations()[index].target)).collect();
    let first = setting("TOSAJIT_TEST_SEED").unwrap_or(0);
    let cases = setting("TOSAJIT_TEST_CASES").unwrap_or(default_cases as u64);
    let all = suited.len();
    let each = setting("TOSAJIT_TEST_CONFIGURATIONS").map_or(DEFAULT_CONFIGURATIONS, |count| count as usize).min(all);
    let (mut seeds, mut reports, mut unpredictable) = (Vec::new(), Vec::new(), 0);
    for seed in first..first + cases {
        let case = Case::new(seed);
        let expected = without_panic(|| {
            generate(&case);
            expected_outputs(&case)
        });
        let expected =
            expected.unwrap_or_else(|error| panic!("{}is not a valid case: {error}", heading(family, &case)));
        unpredictable += u64::from(expected.is_none());
        // The first is this host's own, if that suits. The others take turns, at a pace that no family's cycle of operators has.
        let start = Rng::with_seed(seed).usize(1..all.max(2));
        let mut indices = [0].into_iter().chain((start..all).chain(1..start)).take(each).map(|index| suited[index]);
        if let Some(index) = indices.find(|&index| try_case(family, &case, expected.as_deref(), index).is_err()) {
            seeds.push(seed);
            reports.extend((reports.len() < MAX_SHRUNK).then(|| shrink(family, case, index)));
        }
    }
    if let Some(smallest) = reports.iter().min_by_key(|report| report.len()) {
        panic!("{} of {cases} cases fail, with the seeds {seeds:?}. The smallest:\n{smallest}", seeds.len());
    }
    println!(
        "{family}: {cases} cases in {each} of {all} configurations each; {unpredictable} checked for safety alone"
    );
    assert!(cases < 50 || unpredictable * 10 <= cases, "too many cases break a REQUIRE");
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn heading(family: &str, case: &Case) -> String {
    format!("family {family}, seed {}\n{}", case.seed, report::listing(&case.graph()))
}

/// None if a wild case breaks a REQUIRE.
fn expected_outputs(case: &Case) -> Result<Option<Vec<Tensor>>, String> {
    match verify(&case.graph()).and_then(|()| evaluate(&case.graph(), &case.inputs())) {
        Err(Error::Require { .. }) if case.is_wild.get() => Ok(None),
        other => other.map(Some).map_err(|error| error.to_string()),
    }
}

/// Runs a case in one configuration. Without `expected` outputs, it need only stay within its buffers.
fn try_case(family: &str, case: &Case, expected: Option<&[Tensor]>, index: usize) -> Result<(), String> {
    let mut rng = Rng::with_seed(case.seed << 8 | index as u64);
    let (fold, threads, mut configuration): (_, _, Configuration) =
        (rng.bool(), rng.usize(1..=4), configurations()[index].clone());
    // Real caches would take tensors too large for the evaluator to reach the blocked loops.
    let cache_bytes = rng.choice([None, None, Some(SMALLEST_CACHES), Some([1024, 8192])]).flatten();
    if let Some(sizes) = cache_bytes {
        [configuration.target.tuning.l1_bytes, configuration.target.tuning.l2_bytes] = sizes;
    }
    configuration.target.sharing = match rng.u8(..8) {
        0 => Sharing::Everything,
        1 | 2 => Sharing::LargeMatrices,
        _ => Sharing::Nothing,
    };
    configuration.vary_streaming(&mut rng);
    let label = format!("{}with {configuration}, folding: {fold}, caches: {cache_bytes:?}\n", heading(family, case));
    let judge = |outputs: Result<Vec<Vec<u8>>, String>| match expected {
        Some(expected) => report::compare(case, expected, outputs?),
        None => outputs.map(drop).or_else(unless_index),
    };
    let run = || {
        let graph = match try_canonical(&case.graph(), fold) {
            // What breaks the REQUIRE may be constants.
            Err(Error::Require { .. }) if expected.is_none() => return Ok(()),
            other => other.map_err(|error| error.to_string())?,
        };
        let (plan, code) = configuration.build(&graph)?;
        let inputs: Vec<Tensor> = case.inputs().iter().flat_map(parts).collect();
        // Each side of the buffers meets an unmapped page, and the tasks run in any order.
        let (at_start, listing) = (rng.bool(), plan.to_string());
        let failed = |how: &str| {
            let context = format!("({how})\n{listing}");
            move |fault: String| format!("{fault} {context}")
        };
        judge(execute(&plan, &code, &inputs, at_start, None)).map_err(failed("in order"))?;
        judge(execute(&plan, &code, &inputs, !at_start, Some(&mut rng))).map_err(failed("split"))?;
        // Whatever the inputs hold, and so the indices, shifts and multipliers among them, no kernel may stray.
        let noise = Case::new(rng.u64(..));
        let junk: Vec<Tensor> = inputs.iter().map(|input| noise.any(input.element(), input.shape())).collect();
        execute(&plan, &code, &junk, at_start, None).map(drop).or_else(unless_index).map_err(failed("on junk"))?;
        judge(execute_on_threads(plan, &code, &inputs, threads)).map_err(failed(&format!("on {threads} threads")))
    };
    crash::reporting(&format!("{label}crashed\n"), || without_panic(run)).map_err(|fault| label + &fault)
}

fn unless_index(fault: String) -> Result<(), String> {
    if fault.contains("out of range") { Ok(()) } else { Err(fault) }
}

/// The report of the least part of a failing case that still fails. A step keeps one value as the only output, or makes
/// one an input.
fn shrink(family: &str, mut case: Case, index: usize) -> String {
    let fault = |case: &Case| try_case(family, case, expected_outputs(case).ok()?.as_deref(), index).err();
    let size = |case: &Case| case.graph().ops().len() + case.graph().outputs().len();
    let mut report = fault(&case).unwrap_or_else(|| format!("{}failed, but not again", heading(family, &case)));
    loop {
        let outputs: Vec<ValueId> = case.graph().outputs().iter().map(|port| port.value).collect();
        let computed: Vec<ValueId> =
            case.graph().ops().iter().filter(|op| !op.kind.is_constant()).flat_map(|op| op.results.clone()).collect();
        let inner = || computed.iter().copied().filter(|value| !outputs.contains(value) && case.is_exact(*value));
        let alone = inner().chain(outputs.iter().copied()).map(|value| case.reduced(&[value], None));
        let cut = inner().rev().map(|value| case.reduced(&outputs, Some(value)));
        let smaller =
            alone.chain(cut).filter(|part| size(part) < size(&case)).find_map(|part| Some((fault(&part)?, part)));
        match smaller {
            Some(found) => (report, case) = found,
            None => return report,
        }
    }
}

pub fn canonical(graph: &Graph, fold_constants: bool) -> Graph {
    try_canonical(graph, fold_constants).expect("the graph and its canonical form are valid")
}

fn try_canonical(graph: &Graph, fold_constants: bool) -> Result<Graph, Error> {
    let shapes: Vec<&[usize]> = graph.inputs().iter().map(|input| graph.shape(input.value)).collect();
    specialize(graph, &shapes, &CanonicalizeOptions { fold_constants })
}

/// A panic becomes an error, so that it is reported with its seed.
fn without_panic<T>(body: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", message.unwrap_or("no message")))
    })
}
