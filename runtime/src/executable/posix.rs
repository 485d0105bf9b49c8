//! Linux and Android: pages that are writable first, and then executable.

use std::io;

use memmap2::{Mmap, MmapMut};

pub(super) fn executable_copy(code: &[u8]) -> io::Result<Mmap> {
    let mut pages = MmapMut::map_anon(code.len())?;
    pages.copy_from_slice(code);
    #[cfg(target_arch = "aarch64")]
    arm::publish(&pages);
    let pages = pages.make_exec()?;
    #[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "android")))]
    arm::guard(&pages)?;
    Ok(pages)
}

/// On x86-64 the instruction cache is coherent.
#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::asm;

    /// Cleans the data cache, and then invalidates every core's instruction cache. C has `__clear_cache` for that, but Rust
    /// does not link it on Android.
    pub(super) fn publish(code: &[u8]) {
        let caches: usize;
        // SAFETY: Linux lets any program read this, and gives the least line of all its cores.
        unsafe { asm!("mrs {}, ctr_el0", out(reg) caches, options(nomem, nostack, preserves_flags)) };
        // A field has the logarithm of a line's words. The code starts on a page, and so on a line.
        let lines = |field: usize| code.chunks(4 << (caches >> field & 15)).map(<[u8]>::as_ptr);
        // SAFETY: the lines are mapped, and none of this changes their content.
        unsafe {
            lines(16).for_each(|line| asm!("dc cvau, {}", in(reg) line, options(nostack, preserves_flags)));
            asm!("dsb ish", options(nostack, preserves_flags));
            lines(0).for_each(|line| asm!("ic ivau, {}", in(reg) line, options(nostack, preserves_flags)));
            asm!("dsb ish", "isb", options(nostack, preserves_flags));
        }
    }

    /// Where the CPU has BTI, an indirect branch into these pages must then land on a `bti`.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(super) fn guard(pages: &memmap2::Mmap) -> std::io::Result<()> {
        const PROT_BTI: libc::c_int = 0x10;
        let guarded = libc::PROT_READ | libc::PROT_EXEC | PROT_BTI;
        // SAFETY: the pages are ours, and stay readable.
        let protect = || unsafe { libc::mprotect(pages.as_ptr().cast_mut().cast(), pages.len(), guarded) };
        match std::arch::is_aarch64_feature_detected!("bti") && protect() != 0 {
            true => Err(std::io::Error::last_os_error()),
            false => Ok(()),
        }
    }
}
