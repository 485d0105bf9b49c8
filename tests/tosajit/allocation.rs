//! A run allocates nothing, and a model that is dropped leaves nothing behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::time::{Duration, Instant};

use tosajit::{Cancellation, Input, Options, Output, RunOptions};

use crate::support::{COLLATZ, DIGITS, EMBEDDING, compile, convolution, is_alone, run};

thread_local! {
    /// Per thread, as other tests run beside this one.
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's obligations are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's obligations are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn not_even_the_first_run_allocates() {
    for text in [fs::read_to_string(DIGITS).unwrap(), fs::read_to_string(EMBEDDING).unwrap(), convolution()] {
        for threads in [1, 3] {
            let model = compile(&text, &Options::new().threads(threads));
            let (input, mut output) = (vec![0; model.inputs()[0].byte_len()], vec![0; model.outputs()[0].byte_len()]);
            let before_session = ALLOCATIONS.get();
            let mut session = model.session().unwrap();
            let before_runs = ALLOCATIONS.get();
            assert!(before_runs > before_session, "the allocator does not count");
            for _ in 0..3 {
                session.run(&[Input::from_bytes(&input)], &mut [Output::from_bytes(&mut output)]).unwrap();
            }
            assert_eq!(ALLOCATIONS.get(), before_runs);
        }
    }
}

#[test]
fn nor_does_a_loop_that_can_be_stopped() {
    let mut session = compile(&fs::read_to_string(COLLATZ).unwrap(), &Options::new()).session().unwrap();
    let (cancellation, mut steps, before) = (Cancellation::new(), [0], ALLOCATIONS.get());
    let options = RunOptions::new().cancellation(&cancellation).deadline(Instant::now() + Duration::from_secs(3600));
    session.run_with(&[Input::new(&[27])], &mut [Output::new(&mut steps)], options).unwrap();
    assert_eq!((steps, ALLOCATIONS.get()), ([111], before));
}

/// The resident KiB and the number of mappings.
fn footprint() -> (usize, usize) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB")).unwrap();
    (resident.trim().parse().unwrap(), fs::read_to_string("/proc/self/maps").unwrap().lines().count())
}

#[test]
#[cfg(target_os = "linux")]
fn compiling_and_dropping_1000_times_leaves_memory_flat() {
    const NAME: &str = "allocation::compiling_and_dropping_1000_times_leaves_memory_flat";
    if !is_alone(NAME) {
        return;
    }
    // It has code, a constant and an arena.
    let text = r#"func.func @main(%x: tensor<2x3xi32>) -> tensor<1x1xi32> {
        %c = "tosa.const"() <{values = dense<[[1, 2, 3]]> : tensor<1x3xi32>}> : () -> tensor<1x3xi32>
        %a = tosa.add %x, %c : (tensor<2x3xi32>, tensor<1x3xi32>) -> tensor<2x3xi32>
        %s = tosa.reduce_sum %a {axis = 1 : i32} : (tensor<2x3xi32>) -> tensor<2x1xi32>
        %y = tosa.reduce_max %s {axis = 0 : i32} : (tensor<2x1xi32>) -> tensor<1x1xi32>
        return %y : tensor<1x1xi32>
    }"#;
    assert!(compile(text, &Options::new()).arena_bytes() > 0);
    let cycle = |times| (0..times).for_each(|_| drop(run(&compile(text, &Options::new().threads(2)), &[0; 24])));
    cycle(50);
    let before = footprint();
    cycle(1000);
    let after = footprint();
    println!("resident KiB and mappings: {before:?}, then {after:?}");
    // One page lost in each cycle would be 4,000 KiB.
    assert!(after.0 <= before.0 + 512 && after.1 <= before.1 + 4);
}
