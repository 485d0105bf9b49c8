//! The floating-point mode of a thread. A host may flush subnormals, round another way or trap, while kernels and the
//! compiler need IEEE 754's defaults.

use std::marker::PhantomData;

/// While this lives, its thread has the default mode. Dropping it brings back the host's, with its exception flags.
pub(crate) struct DefaultMode {
    host: registers::State,
    _one_thread: PhantomData<*const ()>,
}

impl DefaultMode {
    #[inline]
    pub(crate) fn enter() -> Self {
        Self { host: registers::enter(), _one_thread: PhantomData }
    }

    /// Calls the host's code in the host's mode. What that changes of the mode lasts.
    #[inline]
    pub(crate) fn as_host<T>(&mut self, call: impl FnOnce() -> T) -> T {
        registers::restore(self.host);
        let result = call();
        self.host = registers::enter();
        result
    }
}

impl Drop for DefaultMode {
    #[inline]
    fn drop(&mut self) {
        registers::restore(self.host);
    }
}

/// Does `work` in the default mode. Threads that it starts inherit that.
pub fn with_default_float_mode<T>(work: impl FnOnce() -> T) -> T {
    /// The optimizer takes arithmetic to be independent of the mode, and could move it out of an inlined `work`.
    #[inline(never)]
    fn apart<T>(work: impl FnOnce() -> T) -> T {
        std::hint::black_box(std::hint::black_box(work)())
    }
    let _mode = DefaultMode::enter();
    apart(work)
}

// On both architectures a write costs far more than a read, so only what differs is written.

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    /// MXCSR. No code of ours uses the x87 unit.
    pub(super) type State = u32;

    const FLAGS: u32 = 0x3F;
    /// Every exception is masked.
    const DEFAULT: u32 = 0x1F80;

    #[inline]
    fn read() -> u32 {
        let mut value = 0;
        // SAFETY: this writes only `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
        value
    }

    #[inline]
    fn write(value: u32) {
        // SAFETY: the value is the default, or one that the thread had when it called us.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }

    #[inline]
    pub(super) fn enter() -> State {
        let host = read();
        if host & !FLAGS != DEFAULT {
            write(DEFAULT | host & FLAGS);
        }
        host
    }

    #[inline]
    pub(super) fn restore(host: State) {
        if read() != host {
            write(host);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    #[derive(Clone, Copy)]
    pub(super) struct State {
        /// FPCR, whose default is 0.
        control: u64,
        /// FPSR, in which saturating integer instructions set a flag too.
        status: u64,
    }

    #[inline]
    fn read() -> State {
        let (control, status): (u64, u64);
        // SAFETY: any thread may read these.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        State { control, status }
    }

    #[inline]
    fn write_control(control: u64) {
        // SAFETY: the value is the default, or one that the thread had when it called us.
        unsafe { asm!("msr fpcr, {}", in(reg) control, options(nostack)) };
    }

    #[inline]
    pub(super) fn enter() -> State {
        let host = read();
        if host.control != 0 {
            write_control(0);
        }
        host
    }

    #[inline]
    pub(super) fn restore(host: State) {
        let now = read();
        if now.control != host.control {
            write_control(host.control);
        }
        if now.status != host.status {
            // SAFETY: the flags only record what happened.
            unsafe { asm!("msr fpsr, {}", in(reg) host.status, options(nostack)) };
        }
    }
}

/// No kernel runs on another architecture.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    #[derive(Clone, Copy)]
    pub(super) struct State;

    pub(super) fn enter() -> State {
        State
    }

    pub(super) fn restore(_: State) {}
}
