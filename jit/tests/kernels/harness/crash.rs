//! Says which case was running when a kernel hit a guard page or an illegal instruction.

use std::cell::Cell;
use std::sync::Once;

thread_local! {
    static REPORT: Cell<*const str> = const { Cell::new("") };
}

/// Runs `body`, which must not unwind. If a fault ends the process meanwhile, `report` is printed first.
pub fn reporting<T>(report: &str, body: impl FnOnce() -> T) -> T {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            // SAFETY: zeros are a valid `sigaction`, and the handler calls nothing but `write`.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = print_report as *const () as usize;
                // When the handler returns, the instruction faults again and the default action follows.
                action.sa_flags = libc::SA_RESETHAND | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    });
    REPORT.set(report);
    let result = body();
    REPORT.set("");
    result
}

extern "C" fn print_report(_signal: libc::c_int) {
    // SAFETY: the report is empty, or borrowed by a call of `reporting` on this thread that has not returned.
    unsafe {
        let report = &*REPORT.get();
        libc::write(libc::STDERR_FILENO, report.as_ptr().cast(), report.len());
    }
}
