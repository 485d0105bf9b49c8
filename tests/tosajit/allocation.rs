//! A run allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;

use tosajit::{Input, Options, Output};

use crate::support::{DIGITS, EMBEDDING, compile, convolution};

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
