//! Machine code in executable memory.

use std::io;

use memmap2::{Mmap, MmapMut};
use tosajit_lower::ir::Entry;

use crate::code::MachineCode;
use crate::cpu::Cpu;
use crate::error::Error;

/// A cache line, and the most that a kernel's constants ask for.
const KERNEL_ALIGNMENT: usize = 64;

/// The kernels of one model, in one mapping that is freed with this. It is writable first and then executable, never both.
pub struct Executable {
    pages: Mmap,
    /// Of each kernel.
    offsets: Vec<usize>,
}

impl Executable {
    pub fn new(kernels: &[MachineCode], cpu: &Cpu) -> Result<Executable, Error> {
        if !cpu.runs_on_host() {
            return Err(Error::ForeignCpu { cpu: cpu.name() });
        }
        let (mut offsets, mut end) = (Vec::new(), 0);
        for kernel in kernels {
            offsets.push(end);
            end += kernel.bytes().len().next_multiple_of(KERNEL_ALIGNMENT);
        }
        let load = || {
            // No mapping is empty.
            let mut pages = MmapMut::map_anon(end.max(1))?;
            for (kernel, &offset) in kernels.iter().zip(&offsets) {
                pages[offset..][..kernel.bytes().len()].copy_from_slice(kernel.bytes());
            }
            make_executable(pages)
        };
        Ok(Executable { pages: load().map_err(|error| Error::Memory(error.to_string()))?, offsets })
    }

    /// The function of a kernel. It may be called while `self` lives, with a pointer to as many bytes as each of the
    /// kernel's buffers declares, and with `begin < end <= kernel.tasks()`.
    ///
    /// On aarch64, a thread other than the one that made `self` must first execute an `isb`.
    pub fn entry(&self, kernel: usize) -> Entry {
        // SAFETY: the offset is the start of a kernel, which both back ends give this signature.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.pages[self.offsets[kernel]..].as_ptr()) }
    }
}

/// The instruction cache is coherent.
#[cfg(not(target_arch = "aarch64"))]
fn make_executable(pages: MmapMut) -> io::Result<Mmap> {
    pages.make_exec()
}

#[cfg(target_arch = "aarch64")]
fn make_executable(mut pages: MmapMut) -> io::Result<Mmap> {
    unsafe extern "C" {
        /// The C compiler's runtime: cleans the data cache, and then invalidates every core's instruction cache.
        fn __clear_cache(start: *mut u8, end: *mut u8);
    }
    let range = pages.as_mut_ptr_range();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(range.start, range.end) };
    let pages = pages.make_exec()?;

    #[cfg(target_os = "linux")]
    if std::arch::is_aarch64_feature_detected!("bti") {
        /// An indirect branch into such a page must land on a `bti`.
        const PROT_BTI: libc::c_int = 0x10;
        let guarded = libc::PROT_READ | libc::PROT_EXEC | PROT_BTI;
        // SAFETY: the pages are ours, and stay readable.
        if unsafe { libc::mprotect(pages.as_ptr().cast_mut().cast(), pages.len(), guarded) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(pages)
}
