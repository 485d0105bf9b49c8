//! macOS: pages mapped with `MAP_JIT`, as the hardened runtime demands. Apple's other systems let no app make code.

use std::io;

#[cfg(not(target_os = "macos"))]
pub(super) fn executable_copy(_: &[u8]) -> io::Result<Vec<u8>> {
    // `mprotect` would succeed, and the first call end the process.
    Err(io::Error::other("this system runs only code that is signed"))
}

#[cfg(target_os = "macos")]
pub(super) use macos::executable_copy;

#[cfg(target_os = "macos")]
mod macos {
    use std::ffi::c_void;
    use std::{ptr, slice};

    use libc::{MAP_ANON, MAP_FAILED, MAP_JIT, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

    use super::io;

    unsafe extern "C" {
        fn sys_icache_invalidate(start: *mut c_void, len: usize);
    }

    pub struct Pages {
        start: *mut c_void,
        len: usize,
    }

    // SAFETY: they are never written again.
    unsafe impl Send for Pages {}
    // SAFETY: likewise.
    unsafe impl Sync for Pages {}

    impl AsRef<[u8]> for Pages {
        fn as_ref(&self) -> &[u8] {
            // SAFETY: they are mapped, and readable for every thread.
            unsafe { slice::from_raw_parts(self.start.cast(), self.len) }
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: the mapping is ours.
            unsafe { libc::munmap(self.start, self.len) };
        }
    }

    /// On Apple silicon the protection of such pages cannot change: each thread sees them as either writable or executable.
    /// An Intel CPU has no such switch, so there it must change.
    pub fn executable_copy(code: &[u8]) -> io::Result<Pages> {
        let (len, has_switch) = (code.len(), cfg!(target_arch = "aarch64"));
        let protection = PROT_READ | PROT_WRITE | if has_switch { PROT_EXEC } else { 0 };
        // SAFETY: it is a new mapping.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0) };
        if start == MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let pages = Pages { start, len };
        // SAFETY: the mapping is ours and as long as the code, and this thread calls no generated code while it can write.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            libc::pthread_jit_write_protect_np(0);
            ptr::copy_nonoverlapping(code.as_ptr(), start.cast(), len);
            #[cfg(target_arch = "aarch64")]
            libc::pthread_jit_write_protect_np(1);
            if !has_switch && libc::mprotect(start, len, PROT_READ | PROT_EXEC) != 0 {
                return Err(io::Error::last_os_error());
            }
            sys_icache_invalidate(start, len);
        }
        Ok(pages)
    }
}
