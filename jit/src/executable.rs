//! Machine code in executable memory.

use std::sync::Mutex;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::{Cpu, Error, MachineCode, cranelift};

/// A cache line, and the most that a kernel's constants ask for.
const KERNEL_ALIGNMENT: usize = 64;

type Entry = unsafe extern "C" fn(buffers: *const *mut u8, begin: usize, end: usize);

/// The kernels of one model, in one mapping that is freed with this.
///
/// `JITModule` maps the pages writable, then flushes the instruction cache, makes them executable instead (guarded,
/// where the CPU has BTI), and flushes the pipelines of all the process's threads.
pub struct Executable {
    /// Only `drop` touches it. The mutex is what makes the rest shareable.
    module: Mutex<Option<JITModule>>,
    entries: Vec<Entry>,
}

impl Executable {
    pub fn new(kernels: &[MachineCode], cpu: &Cpu) -> Result<Executable, Error> {
        if !cpu.runs_on_host() {
            return Err(Error::ForeignCpu { cpu: cpu.name() });
        }
        let mut executable = Executable { module: Mutex::new(None), entries: Vec::new() };
        if kernels.is_empty() {
            return Ok(executable);
        }
        let mut image = Vec::new();
        let mut offsets = Vec::new();
        for kernel in kernels {
            image.resize(image.len().next_multiple_of(KERNEL_ALIGNMENT), 0);
            offsets.push(image.len());
            image.extend_from_slice(kernel.bytes());
        }

        let failed = |error: cranelift_module::ModuleError| Error::Memory(error.to_string());
        let builder = JITBuilder::with_isa(cranelift::isa(cpu)?, default_libcall_names());
        let slot = executable.module.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        let module = slot.insert(JITModule::new(builder));
        let id = module.declare_anonymous_function(&cranelift::signature(module.isa())).map_err(failed)?;
        module.define_function_bytes(id, KERNEL_ALIGNMENT as u64, &image, &[]).map_err(failed)?;
        module.finalize_definitions().map_err(failed)?;
        let start = module.get_finalized_function(id);
        // SAFETY: each offset is the start of a kernel in the image, which both back ends give this signature.
        let entry = |offset: usize| unsafe { std::mem::transmute::<*const u8, Entry>(start.add(offset)) };
        executable.entries = offsets.into_iter().map(entry).collect();
        Ok(executable)
    }

    /// The function of a kernel. It may be called while `self` lives, with a pointer to as many bytes as each of the
    /// kernel's buffers declares, and with `begin < end <= kernel.tasks()`.
    pub fn entry(&self, kernel: usize) -> Entry {
        self.entries[kernel]
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()).take() {
            // SAFETY: `entry` obliges its callers not to use the functions once `self` is gone.
            unsafe { module.free_memory() }
        }
    }
}
