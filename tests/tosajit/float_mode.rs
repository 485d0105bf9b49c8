//! Nothing depends on the host's floating-point mode, or changes it.

use std::arch::asm;
use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use tosajit::{Graph, Input, Options, Output, RunOptions, ThreadPool};

use crate::support::{COLLATZ, compile, run};

/// MXCSR. This flushes results and operands to zero, rounds upwards, and has no flag set.
#[cfg(target_arch = "x86_64")]
const ODD: u64 = 0x8000 | 0x4000 | 0x1F80 | 0x40;
/// Every exception traps.
#[cfg(target_arch = "x86_64")]
const TRAPPING: u64 = 0;

/// FPCR, and above it FPSR.
#[cfg(target_arch = "aarch64")]
const ODD: u64 = 1 << 24 | 1 << 22;
/// Most cores lack traps, and ignore these bits.
#[cfg(target_arch = "aarch64")]
const TRAPPING: u64 = 0x9F00;

#[cfg(target_arch = "x86_64")]
fn mode() -> u64 {
    let mut mode = 0u32;
    // SAFETY: this writes only `mode`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode) };
    mode.into()
}

#[cfg(target_arch = "x86_64")]
fn set_mode(mode: u64) {
    // SAFETY: the tests do no arithmetic of their own in another mode.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
}

#[cfg(target_arch = "aarch64")]
fn mode() -> u64 {
    let (control, status): (u64, u64);
    // SAFETY: any thread may read these.
    unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
    status << 32 | control
}

#[cfg(target_arch = "aarch64")]
fn set_mode(mode: u64) {
    // SAFETY: the tests do no arithmetic of their own in another mode.
    unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode & 0xFFFF_FFFF, in(reg) mode >> 32) };
}

/// Does `work` in a mode, which it must leave as it is.
fn in_mode<T>(wanted: u64, work: impl FnOnce() -> T) -> T {
    let usual = mode();
    set_mode(wanted);
    let (before, result, after) = (mode(), black_box(work()), mode());
    set_mode(usual);
    assert_eq!(after, before);
    result
}

/// A pool whose threads flush to zero.
struct OddPool;

impl ThreadPool for OddPool {
    fn threads(&self) -> usize {
        2
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        assert_eq!(mode(), ODD);
        thread::scope(|scope| (0..count).for_each(|index| _ = scope.spawn(move || in_mode(ODD, || task(index)))));
    }
}

#[test]
fn subnormals_and_rounding_are_the_same_on_every_thread() {
    let text = "func.func @main(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
        %c = \"tosa.const\"() <{values = dense<0.3> : tensor<1xf32>}> : () -> tensor<1xf32>
        %s = \"tosa.const\"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
        %y = tosa.mul %x, %c, %s : (tensor<1000000xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<1000000xf32>
        return %y : tensor<1000000xf32>
    }";
    let numbers = (0..1_000_000).map(|index| f32::from_bits(index * 37));
    let input: Vec<u8> = numbers.clone().flat_map(f32::to_le_bytes).collect();
    let expected: Vec<u8> = numbers.flat_map(|x| (x * 0.3).to_le_bytes()).collect();
    for options in [Options::new(), Options::new().threads(2), Options::new().thread_pool(Arc::new(OddPool))] {
        assert!(in_mode(ODD, || run(&compile(text, &options), &input)) == expected, "{options:?}");
    }
}

#[test]
fn reading_and_folding_ignore_the_mode() {
    for size in ["2", "?"] {
        let text = format!(
            "func.func @main(%x: tensor<{size}xf32>) -> tensor<2xf32> {{
               %c = \"tosa.const\"() <{{values = dense<[1.0e-40, 0.7]> : tensor<2xf32>}}> : () -> tensor<2xf32>
               %d = \"tosa.const\"() <{{values = dense<[2.0e-40, 1.0e-9]> : tensor<2xf32>}}> : () -> tensor<2xf32>
               %e = tosa.add %c, %d : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
               %y = tosa.add %x, %e : (tensor<{size}xf32>, tensor<2xf32>) -> tensor<2xf32>
               return %y : tensor<2xf32>
             }}"
        );
        let expected = [1e-40f32 + 2e-40, 0.7].map(f32::to_le_bytes);
        for mode in [ODD, TRAPPING] {
            let result = in_mode(mode, || {
                let graph = Graph::from_bytes(&*text).unwrap();
                assert!(graph.support(&Options::new()).is_supported());
                run(&graph.compile(&Options::new()).unwrap().specialize(&[&[2]]).unwrap(), &[0; 8])
            });
            assert_eq!(result, expected.as_flattened());
        }
    }
}

#[test]
fn a_division_of_integers_does_not_trap() {
    let text = "func.func @main(%a: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
        %y = tosa.intdiv %a, %b : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
        return %y : tensor<8xi32>
    }";
    let (mut session, mut quotients) = (compile(text, &Options::new()).session().unwrap(), [0; 8]);
    let inputs = [Input::new(&[10; 8]), Input::new(&[3; 8])];
    in_mode(TRAPPING, || session.run(&inputs, &mut [Output::new(&mut quotients)])).unwrap();
    assert_eq!(quotients, [3; 8]);
}

#[test]
fn the_hosts_code_is_called_in_the_hosts_mode() {
    let text = r#"func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {
        %e = tosa.exp %x : (tensor<1xf32>) -> tensor<1xf32>
        %c = tosa.custom %e {domain_name = "demo", operator_name = "least", implementation_attrs = ""}
          : (tensor<1xf32>) -> tensor<1xf32>
        %y = tosa.add %c, %c : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
        return %y : tensor<1xf32>
    }"#;
    let options = Options::new().custom_operator("demo", "least", |call| {
        call.output(0)[0] = 1;
        if mode() == ODD { Ok(()) } else { Err("another mode".into()) }
    });
    let model = compile(text, &options);
    assert_eq!(in_mode(ODD, || run(&model, &0.3f32.to_le_bytes())), [2, 0, 0, 0]);

    let mut session = compile(&fs::read_to_string(COLLATZ).unwrap(), &Options::new()).session().unwrap();
    let seen = Mutex::new(0);
    let poll = || {
        *seen.lock().unwrap() = mode();
        false
    };
    let options = RunOptions::new().poll(&poll);
    in_mode(ODD, || session.run_with(&[Input::new(&[6])], &mut [Output::new(&mut [0])], options)).unwrap();
    assert_eq!(*seen.lock().unwrap(), ODD);
}
