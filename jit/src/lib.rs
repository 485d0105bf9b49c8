//! Compiles loop IR to machine code, and links that with its plan into an image.
//!
//! [`walk`] takes a kernel apart into loops, pointers and single registers. A [`machine::Machine`] picks the
//! instructions: [`cranelift`] for every kernel and CPU, or the [`direct`] back end where it does better.
//!
//! Internal to `tosajit`: nothing here is a stable interface.

mod code;
mod constants;
mod cpu;
mod cranelift;
mod direct;
#[cfg(feature = "disassemble")]
mod disassemble;
mod error;
mod link;
mod machine;
mod object_file;
mod walk;

use std::sync::atomic::{AtomicUsize, Ordering};

use tosajit_lower::ir::Kernel;

pub use code::MachineCode;
pub use cpu::{Backend, Cpu};
pub use cranelift::clif;
pub use error::Error;
pub use link::{link, place_kernels};
pub use object_file::{System, write_object};

/// Compiles `kernels` on up to `threads` threads. The code does not depend on their number.
pub fn compile(kernels: &[Kernel], cpu: &Cpu, backend: Backend, threads: usize) -> Result<Vec<MachineCode>, Error> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, MachineCode)>, Error> {
        let mut cranelift = cranelift::Compiler::new(cpu)?;
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(kernel) = kernels.get(index) else { return Ok(done) };
            let code = match backend {
                Backend::Auto => direct::compile(kernel, cpu).or_else(|why| cranelift.compile(kernel, Some(why.0))),
                Backend::Cranelift => cranelift.compile(kernel, None),
            };
            done.push((index, code?));
        }
    };
    let mut compiled = std::thread::scope(|scope| {
        // A helper that cannot be started only leaves more for the others.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads.min(kernels.len())).filter_map(spawn).collect();
        let mut compiled = work()?;
        for helper in helpers {
            compiled.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok::<_, Error>(compiled)
    })?;
    compiled.sort_by_key(|(index, _)| *index);
    Ok(compiled.into_iter().map(|(_, code)| code).collect())
}
