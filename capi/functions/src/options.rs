//! How a model is read and compiled.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use crate::custom::{self, CustomOperator};
use crate::pointers::{Context, create, destroy, required, text};
use crate::status::{Failure, Status, guard};

/// How to compile a model. A model takes a copy, so the options may be changed or destroyed afterwards.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) compile: tosajit::Options,
    pub(crate) function: Option<String>,
    pub(crate) states: Vec<(usize, usize)>,
}

/// One piece of parallel work.
pub type Task = Option<unsafe extern "C" fn(task_context: *mut c_void, index: usize)>;

/// Calls `task(task_context, index)` for each index below `count`, on any threads and in any order, and returns when all
/// calls have. No task waits for another. This is the shape of pthreadpool_parallelize_1d.
pub type ParallelFor =
    Option<unsafe extern "C" fn(context: *mut c_void, task: Task, task_context: *mut c_void, count: usize)>;

struct HostPool {
    threads: usize,
    parallel_for: unsafe extern "C" fn(*mut c_void, Task, *mut c_void, usize),
    context: Context,
}

impl tosajit::ThreadPool for HostPool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        unsafe extern "C" fn call(task: *mut c_void, index: usize) {
            // SAFETY: this is the address of `run`'s argument, and the host does not return before its calls have.
            let task = unsafe { *task.cast::<&(dyn Fn(usize) + Sync)>() };
            task(index);
        }
        // SAFETY: the host gave this function with this context.
        unsafe { (self.parallel_for)(self.context.pointer(), Some(call), (&raw const task).cast_mut().cast(), count) }
    }
}

/// Makes the default options: this machine's CPU, one thread, and a memory limit of 8 GiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_options_create(out: *mut *mut Options) -> Status {
    // SAFETY: the header's rules.
    unsafe { create(out, || Ok(Options::default())) }
}

#[unsafe(no_mangle)]
pub extern "C" fn tosajit_options_destroy(options: Option<Box<Options>>) {
    destroy(options);
}

fn change(
    options: Option<&mut Options>,
    set: impl FnOnce(tosajit::Options) -> Result<tosajit::Options, Failure>,
) -> Status {
    guard(|| {
        let options = required(options, "options")?;
        options.compile = set(options.compile.clone())?;
        Ok(())
    })
}

/// Takes the function of this name, in place of `main`, an ExecuTorch program's `forward`, or the only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_options_set_function(options: Option<&mut Options>, name: *const c_char) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        required(options, "options")?.function = Some(unsafe { text(name, "name") }?.into());
        Ok(())
    })
}

/// Makes a state of an output and an input: a tensor that a session holds and updates in place, as if each run's output
/// were the next one's input. It starts as zeros. Both indices count the tensors in the file; the model then lacks the
/// two, and has the state. A pair that is not of one static type gives TOSAJIT_ERROR_BUFFER when the model is created.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_options_add_state(options: Option<&mut Options>, output: usize, input: usize) -> Status {
    guard(|| required(options, "options").map(|options| options.states.push((output, input))))
}

/// Uses only the instructions of the CPU with this LLVM name, such as "x86-64-v3" or "cortex-a53".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_options_set_cpu(options: Option<&mut Options>, name: *const c_char) -> Status {
    // SAFETY: the header's rules.
    change(options, |options| Ok(options.cpu(unsafe { text(name, "name") }?)))
}

/// Compiles, and runs each session, on at most this many threads, the caller's among them. 0 means one per big core.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_options_set_threads(options: Option<&mut Options>, threads: usize) -> Status {
    change(options, |options| Ok(options.threads(threads)))
}

/// Refuses a model whose arena and variables, or whose constants, need more bytes than this.
#[unsafe(no_mangle)]
pub extern "C" fn tosajit_options_set_memory_limit(options: Option<&mut Options>, bytes: usize) -> Status {
    change(options, |options| Ok(options.memory_limit(bytes)))
}

/// Runs on the host's pool, which can run `threads` tasks at once, and starts no threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_options_set_thread_pool(
    options: Option<&mut Options>,
    threads: usize,
    parallel_for: ParallelFor,
    context: *mut c_void,
) -> Status {
    change(options, |options| {
        let parallel_for = required(parallel_for, "parallel_for")?;
        Ok(options.thread_pool(Arc::new(HostPool { threads, parallel_for, context: Context::new(context) })))
    })
}

/// Has `implementation` compute each tosa.custom of this domain_name and operator_name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tosajit_options_add_custom_operator(
    options: Option<&mut Options>,
    domain: *const c_char,
    name: *const c_char,
    implementation: CustomOperator,
    context: *mut c_void,
) -> Status {
    change(options, |options| {
        // SAFETY: the header's rules.
        let (domain, name) = unsafe { (text(domain, "domain")?, text(name, "name")?) };
        let (implementation, context) = (required(implementation, "implementation")?, Context::new(context));
        // SAFETY: the host gave this function with this context.
        Ok(options.custom_operator(domain, name, move |call| unsafe { custom::invoke(implementation, context, call) }))
    })
}
