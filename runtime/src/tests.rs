//! Whole runs, on a kernel written in Rust.

use std::sync::Arc;
use std::time::Duration;

use tosajit_base::SharedBytes;
use tosajit_image::Place::{Arena, Constant, Input, Output};
use tosajit_image::cpu::{Needs, host};
use tosajit_image::{Flow, Image, IndexCheck, Outline, Place, Port, Step, Summary, Tensor};

use crate::{Program, Run, Script, Session};

const BYTES: usize = 256;

/// Adds two buffers into a third, one byte a task.
unsafe extern "C" fn add(buffers: *const *mut u8, begin: usize, end: usize) -> u32 {
    for task in begin..end {
        // SAFETY: `plan` gives it three buffers of `BYTES`, and no more tasks than that.
        unsafe {
            let [a, b, sum] = buffers.cast::<[*mut u8; 3]>().read().map(|buffer| buffer.add(task));
            *sum = (*a).wrapping_add(*b);
        }
    }
    0
}

pub(crate) fn step(arguments: &[Place], tasks: usize, work: u64) -> Step {
    let summary = Summary { work, ..Summary::default() };
    Step { kernel: 0, arguments: arguments.to_vec(), tasks, checks: Vec::new(), overlaps_previous: false, summary }
}

/// `(input + 1) + (input + 2)`, with the two inner sums in one stage.
fn plan(work: u64) -> Outline {
    let tensor = Tensor { element: "i8".into(), shape: vec![BYTES], bytes: BYTES };
    let port = Port { name: "x".into(), tensor, unsigned: false, read_as_signed: false, scale: None };
    Outline {
        needs: Needs { cpu: "any".into(), arch: host().unwrap().0, features: Vec::new(), streaming: None },
        inputs: vec![port.clone()],
        outputs: vec![port],
        kernels: Vec::new(),
        steps: vec![
            step(&[Input(0), Constant(0), Arena(0)], BYTES, work),
            Step { overlaps_previous: true, ..step(&[Input(0), Constant(1), Arena(BYTES)], BYTES, work) },
            step(&[Arena(0), Arena(BYTES), Output(0)], BYTES, work),
        ],
        flow: vec![Flow::Steps(0..3)],
        variables: Vec::new(),
        arena_bytes: 2 * BYTES,
    }
}

fn session(outline: Outline, threads: usize) -> (Session, Script) {
    let constants = [1, 2].map(|value| SharedBytes::new(vec![value; BYTES])).into();
    // SAFETY: the one kernel is `add`, which stays within its buffers, and whose tasks are independent.
    let program = unsafe { Program::load(Image { outline, code: SharedBytes::new(Vec::new()), constants }, |_| None) };
    let mut session = Session::new(threads, None, true).unwrap();
    let script = session.prepare(Arc::new(Program { entries: vec![add], ..program.unwrap() })).unwrap();
    (session, script)
}

#[test]
fn every_thread_count_gives_the_same_result_on_fresh_buffers() {
    for threads in [1, 2, 5] {
        let (mut session, mut script) = session(plan(1_000_000), threads);
        assert_eq!(script.threads(), threads);
        let mut outputs = vec![0; BYTES * 200];
        for (round, output) in outputs.chunks_mut(BYTES).enumerate() {
            let input: Vec<u8> = (0..BYTES).map(|byte| (byte + round) as u8).collect();
            session.run(&mut script, [&input[..]], [&mut *output], Run::default()).unwrap();
            assert!(input.iter().zip(output).all(|(x, y)| *y == x.wrapping_mul(2).wrapping_add(3)));
        }
    }
}

#[test]
fn a_small_plan_starts_no_threads() {
    assert_eq!(session(plan(100), 8).1.threads(), 1);
}

#[test]
fn wrong_buffers_are_refused() {
    let (mut session, mut script) = session(plan(1), 1);
    let (input, mut output) = (&[0; BYTES][..], [0; BYTES]);
    let mut refusal = |inputs: &[&[u8]], output_bytes| {
        session
            .run(&mut script, inputs.iter().copied(), [&mut output[..output_bytes]], Run::default())
            .unwrap_err()
            .to_string()
    };
    assert_eq!(refusal(&[], BYTES), "wrong number of inputs: expected 1, got 0");
    assert_eq!(refusal(&[input, input], BYTES), "wrong number of inputs: expected 1, got 2");
    assert_eq!(refusal(&[&input[1..]], BYTES), "input 0 must have 256 bytes, but has 255");
    assert_eq!(refusal(&[input], 3), "output 0 must have 256 bytes, but has 3");
}

#[test]
fn a_bad_index_stops_the_run_before_its_step() {
    let mut plan = plan(1);
    plan.steps[2].checks.push(IndexCheck {
        place: Input(0),
        count: 64,
        width: 4,
        max: 6,
        in_kernel: false,
        operator: "gather".into(),
    });
    let (mut session, mut script) = session(plan, 1);
    let (mut input, mut output) = ([0; BYTES], [0; BYTES]);
    input[252] = 7;
    let error = session.run(&mut script, [&input[..]], [&mut output[..]], Run::default()).unwrap_err();
    assert_eq!(error.to_string(), "gather: index 7 at position 63 is out of range 0..=6");
    assert_eq!(output, [0; BYTES]);
    input[252] = 6;
    session.run(&mut script, [&input[..]], [&mut output[..]], Run::default()).unwrap();
    assert_eq!(output[252], 15);
}

#[test]
fn a_profile_covers_every_task() {
    for threads in [1, 3] {
        let (mut session, mut script) = session(plan(1_000_000), threads);
        let mut output = [0; BYTES];
        let profile = session.profile(&mut script, [&[1; BYTES][..]], [&mut output[..]], Run::default()).unwrap();
        assert_eq!(output, [5; BYTES]);
        let mut tasks = [0; 3];
        for span in &profile.spans {
            assert!(span.thread < threads && span.start <= span.end);
            tasks[span.step] += span.tasks.len();
        }
        assert_eq!(tasks, [BYTES; 3]);
        assert!(profile.steps.iter().all(|&time| time > Duration::ZERO));
    }
}
