//! Runs the cases of a family in every configuration, and compares the outputs with the evaluator's.

mod configuration;
mod crash;
mod execute;
mod report;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use tosajit_frontend::{CanonicalizeOptions, Graph, Tensor, evaluate, specialize, verify};

use crate::case::Case;
pub use configuration::configurations;
pub use execute::execute;

struct Failure {
    seed: u64,
    /// Orders failures so that the easiest to read comes first.
    size: (usize, usize),
    report: String,
}

/// Checks the graphs that `generate` builds from consecutive seeds: `default_cases`, unless the environment has a count.
pub fn check(family: &str, default_cases: usize, generate: impl Fn(&Case)) {
    let first = setting("TOSAJIT_TEST_SEED").unwrap_or(0);
    let cases = setting("TOSAJIT_TEST_CASES").unwrap_or(default_cases as u64);
    let failures: Vec<_> = (first..first + cases).filter_map(|seed| check_seed(family, seed, &generate)).collect();
    if let Some(smallest) = failures.iter().min_by_key(|failure| failure.size) {
        let seeds: Vec<u64> = failures.iter().map(|failure| failure.seed).collect();
        panic!("{} of {cases} cases fail, with the seeds {seeds:?}. The smallest:\n{}", seeds.len(), smallest.report);
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn check_seed(family: &str, seed: u64, generate: impl Fn(&Case)) -> Option<Failure> {
    let case = Case::new(seed);
    let expected = without_panic(|| {
        generate(&case);
        verify(&case.graph()).and_then(|()| evaluate(&case.graph(), &case.inputs())).map_err(|error| error.to_string())
    });
    let heading = format!("family {family}, seed {seed}\n{}", report::listing(&case.graph()));
    let expected = expected.unwrap_or_else(|error| panic!("{heading}is not a valid case: {error}"));

    let canonical = [false, true].map(|fold| canonical(&case.graph(), fold));
    let (mut rng, inputs, mut faults) = (Rng::with_seed(seed), case.inputs(), Vec::new());
    // Real caches would take tensors too large for the evaluator to reach the blocked loops.
    let cache_bytes = rng.choice([None, None, Some([256, 1024]), Some([1024, 8192])]).flatten();
    for (index, configuration) in configurations().iter().enumerate() {
        let turn = seed as usize + index;
        let (fold, mut configuration) = (turn % 2, configuration.clone());
        if let Some(sizes) = cache_bytes {
            [configuration.target.l1_bytes, configuration.target.l2_bytes] = sizes;
        }
        let label = format!("{configuration}, {}, caches {cache_bytes:?}", ["unfolded", "folded"][fold]);
        let outcome = crash::reporting(&format!("{heading}crashed with {label}\n"), || {
            without_panic(|| {
                let (plan, code) = configuration.build(&canonical[fold])?;
                // Each side of the buffers meets an unmapped page in one run, and one of the runs is split up.
                [false, true].into_iter().try_for_each(|at_start| {
                    let split = (at_start == (turn / 2).is_multiple_of(2)).then_some(&mut rng);
                    let how = format!("split: {}, buffers start at a guard: {at_start}", split.is_some());
                    let outputs = execute(&plan, &code, &inputs, at_start, split);
                    outputs
                        .and_then(|outputs| report::compare(&case, &expected, outputs))
                        .map_err(|fault| format!("{fault} ({how})\n{plan}"))
                })
            })
        });
        faults.extend(outcome.err().map(|fault| (label, fault)));
    }
    let (label, fault) = faults.first()?;
    let others: String = faults[1..].iter().map(|(label, _)| format!("also with {label}\n")).collect();
    let size = (canonical[0].ops().len(), inputs.iter().chain(&expected).map(Tensor::len).sum());
    Some(Failure { seed, size, report: format!("{heading}with {label}:\n{fault}\n{others}") })
}

pub fn canonical(graph: &Graph, fold_constants: bool) -> Graph {
    let shapes: Vec<&[usize]> = graph.inputs().iter().map(|input| graph.shape(input.value)).collect();
    specialize(graph, &shapes, &CanonicalizeOptions { fold_constants })
        .expect("the graph and its canonical form are valid")
}

/// A panic becomes an error, so that it is reported with its seed.
fn without_panic<T>(body: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", message.unwrap_or("no message")))
    })
}
