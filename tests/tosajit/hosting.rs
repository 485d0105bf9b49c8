//! What a host lends to a run, how it stops one, and what it can learn of one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tosajit::{Cancellation, Error, Graph, Input, Model, Options, Output, RunOptions, Session, ThreadPool};

use crate::support::{COLLATZ, DIGITS, compile, convolution, is_alone, noise, run};

fn load(path: &str) -> Model {
    compile(&fs::read_to_string(path).unwrap(), &Options::new())
}

fn collatz(session: &mut Session, start: i32, options: RunOptions) -> Result<i32, Error> {
    let mut steps = [0];
    session.run_with(&[Input::new(&[start])], &mut [Output::new(&mut steps)], options).map(|()| steps[0])
}

#[derive(Default)]
struct CountingPool {
    tasks: AtomicUsize,
}

impl ThreadPool for CountingPool {
    fn threads(&self) -> usize {
        3
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        assert!(count <= self.threads());
        self.tasks.fetch_add(count, Relaxed);
        thread::scope(|scope| (0..count).rev().for_each(|index| _ = scope.spawn(move || task(index))));
    }
}

#[test]
fn a_hosts_pool_does_the_work_of_sessions_that_share_it() {
    let (pool, input) = (Arc::new(CountingPool::default()), noise(32 * 32 * 16));
    let expected = run(&compile(&convolution(), &Options::new()), &input);
    let model = compile(&convolution(), &Options::new().thread_pool(pool.clone()));
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| assert!(run(&model, &input) == expected))));
    assert!(pool.tasks.load(Relaxed) >= 4 * 2);
}

#[test]
fn a_hosts_arena_may_move_and_hold_anything() {
    let model = load(DIGITS);
    let input: Vec<u8> = noise(640).iter().map(|byte| byte % 17).collect();
    let (expected, needed) = (run(&model, &input), model.arena_bytes());
    let mut session = model.session_without_arena().unwrap();
    let mut run_in = |options| {
        let mut output = vec![0; expected.len()];
        session.run_with(&[Input::from_bytes(&input)], &mut [Output::from_bytes(&mut output)], options).map(|()| output)
    };
    let mut memories = [0xA5, 0x00, 0x7F, 0x80].map(|filler| vec![filler; needed + 2 * Model::ARENA_ALIGNMENT]);
    let [first, second, short, odd] = memories.each_mut().map(|memory| {
        let start = memory.as_ptr().align_offset(Model::ARENA_ALIGNMENT);
        &mut memory[start..]
    });
    let (first, guard) = first.split_at_mut(needed);
    assert_eq!(run_in(RunOptions::new().arena(first)).unwrap(), expected);
    assert!(guard.iter().all(|&byte| byte == 0xA5));
    assert_eq!(run_in(RunOptions::new().arena(second)).unwrap(), expected);

    for (options, cause) in [
        (RunOptions::new(), "but has 0".to_owned()),
        (RunOptions::new().arena(&mut short[..needed - 1]), format!("an arena of {needed} bytes")),
        (RunOptions::new().arena(&mut odd[1..]), "multiple of 64".to_owned()),
    ] {
        assert!(matches!(run_in(options), Err(Error::Buffer { message, .. }) if message.contains(&cause)), "{cause}");
    }
    assert!(memories[0][..needed].iter().any(|&byte| byte != 0xA5), "the arena was not used");
}

#[test]
fn another_thread_cancels_an_endless_loop() {
    let mut session = load(COLLATZ).session().unwrap();
    let (cancellation, looping, turns) = (Cancellation::new(), Barrier::new(2), AtomicUsize::new(0));
    let announce = || {
        if turns.fetch_add(1, Relaxed) == 100 {
            looping.wait();
        }
        false
    };
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            looping.wait();
            cancellation.clone().cancel();
        });
        collatz(&mut session, 0, RunOptions::new().cancellation(&cancellation).poll(&announce))
    });
    assert!(matches!(result, Err(Error::Cancelled)));
    assert!(matches!(collatz(&mut session, 27, RunOptions::new().cancellation(&cancellation)), Err(Error::Cancelled)));
    cancellation.reset();
    assert_eq!(collatz(&mut session, 27, RunOptions::new().cancellation(&cancellation)).unwrap(), 111);
}

#[test]
fn a_deadline_ends_an_endless_loop_and_no_sooner() {
    let mut session = load(COLLATZ).session().unwrap();
    let deadline = Instant::now() + Duration::from_millis(20);
    assert!(matches!(collatz(&mut session, 0, RunOptions::new().deadline(deadline)), Err(Error::DeadlinePassed)));
    assert!(Instant::now() >= deadline);
    let distant = RunOptions::new().deadline(deadline + Duration::from_secs(3600));
    assert_eq!(collatz(&mut session, 27, distant).unwrap(), 111);
}

#[test]
fn a_poll_is_asked_once_for_each_repeat() {
    let (mut session, turns) = (load(COLLATZ).session().unwrap(), AtomicUsize::new(0));
    let after_200 = || turns.fetch_add(1, Relaxed) == 199;
    assert_eq!(collatz(&mut session, 27, RunOptions::new().poll(&after_200)).unwrap(), 111);
    assert_eq!(turns.load(Relaxed), 111);
    assert!(matches!(collatz(&mut session, 0, RunOptions::new().poll(&after_200)), Err(Error::Cancelled)));
    assert_eq!(turns.load(Relaxed), 200);
}

#[test]
fn a_profile_has_the_steps_and_covers_their_tasks() {
    let model = compile(&convolution(), &Options::new().threads(2));
    let (input, mut output) = (noise(32 * 32 * 16), vec![0; model.outputs()[0].byte_len()]);
    let (inputs, mut session) = ([Input::from_bytes(&input)], model.session().unwrap());
    let profile = session.profile(&inputs, &mut [Output::from_bytes(&mut output)], RunOptions::new()).unwrap();
    assert!(output == run(&model, &input));

    let step = profile.steps.iter().position(|step| step.macs > 0).unwrap();
    assert!(profile.steps[step].operators.contains("conv2d") && profile.steps[step].time > Duration::ZERO);
    // Where Winograd pays, four pixels take 16 multiplies for each pair of channels.
    let macs = profile.steps.iter().map(|step| step.macs).sum::<u64>();
    assert!([9, 4].map(|each| 32 * 32 * each * 32 * 16).contains(&macs), "{macs}");
    let mut calls: Vec<_> = profile.calls.iter().filter(|call| call.step == step).collect();
    calls.sort_by_key(|call| call.tasks.start);
    assert!(calls.len() > 1 && calls.windows(2).all(|pair| pair[0].tasks.end == pair[1].tasks.start));
    assert!(calls.iter().all(|call| call.thread < 2 && call.start <= call.end));
}

#[test]
fn support_gives_every_reason_and_agrees_with_compiling() {
    let custom = |name| {
        format!(
            r#"tosa.custom %x {{domain_name = "demo", operator_name = "{name}", implementation_attrs = ""}}
               : (tensor<64xi8>) -> tensor<64xi8>"#
        )
    };
    let graph = Graph::from_bytes(format!(
        "func.func @main(%x: tensor<64xi8>) -> tensor<64xi8> {{\n%a = {}\n%b = {}
           %y = tosa.bitwise_xor %a, %b : (tensor<64xi8>, tensor<64xi8>) -> tensor<64xi8>
           return %y : tensor<64xi8>
         }}",
        custom("first"),
        custom("second")
    ))
    .unwrap();
    let foreign = if cfg!(target_arch = "aarch64") { "x86-64-v2" } else { "cortex-a53" };
    let support = graph.support(&Options::new().cpu(foreign).memory_limit(1));
    let [Error::Cpu { .. }, first @ Error::Unsupported { .. }, second, Error::Resources { .. }] = support.reasons()
    else {
        panic!("{support:?}")
    };
    assert!(!support.is_supported() && second.to_string().contains("'second'"));
    assert!(graph.compile(&Options::new()).unwrap_err().to_string().ends_with("'first' of 'demo', 'second' of 'demo'"));
    let options = Options::new().custom_operator("demo", "second", |_| Ok(()));
    assert_eq!(first.to_string(), graph.compile(&options).unwrap_err().to_string());

    let options = options.custom_operator("demo", "first", |_| Ok(()));
    assert!(graph.support(&options).is_supported() && graph.compile(&options).is_ok());
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_starts_its_own_workers_and_drops_its_parents() {
    if !is_alone("hosting::a_forked_child_starts_its_own_workers_and_drops_its_parents") {
        return;
    }
    let (model, input) = (compile(&convolution(), &Options::new().threads(2)), noise(32 * 32 * 16));
    let (expected, mut used, unused) = (run(&model, &input), model.session().unwrap(), model.session().unwrap());
    let child = move || {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        // Its worker gets the handle of one of the parent's.
        let own = model.session().unwrap();
        let (before, mut output) = (threads(), vec![0; expected.len()]);
        used.run(&[Input::from_bytes(&input)], &mut [Output::from_bytes(&mut output)]).unwrap();
        assert!(output == expected && threads() == before + 1);
        drop((unused, used, own));
    };
    let mut status = 0;
    // SAFETY: glibc lets the child allocate and start threads, and it never returns to the harness.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(60);
            libc::_exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err().into());
        }
        assert_eq!(libc::waitpid(pid, &raw mut status, 0), pid);
    }
    assert_eq!(status, 0);
}
