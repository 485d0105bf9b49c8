//! Puts off the signals that end the command, so that it can first remove its temporary files.

use std::io;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{SIG_IGN, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, c_int, sighandler_t};

/// The last signal that was put off, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(signal: c_int) {
    RECEIVED.store(signal, Ordering::SeqCst);
}

/// While this lives, such a signal is only noted. It acts when this is dropped.
pub struct Deferred {
    /// Each signal, and what it did before.
    previous: [(c_int, sighandler_t); 5],
}

impl Deferred {
    pub fn new() -> Self {
        let defer = |signal| {
            // SAFETY: ignoring a signal runs no code, and `note` only stores to an atomic.
            unsafe {
                let previous = libc::signal(signal, note as extern "C" fn(c_int) as sighandler_t);
                // What `nohup` or a shell has made harmless stays so.
                if previous == SIG_IGN {
                    libc::signal(signal, SIG_IGN);
                }
                (signal, previous)
            }
        };
        Self { previous: [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ].map(defer) }
    }

    /// An error once a signal is waiting.
    pub fn check(&self) -> io::Result<()> {
        if RECEIVED.load(Ordering::SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted by a signal")) }
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        for (signal, previous) in self.previous {
            // SAFETY: this is what the signal did before.
            unsafe { libc::signal(signal, previous) };
        }
        if let signal @ 1.. = RECEIVED.swap(0, Ordering::SeqCst) {
            // SAFETY: it takes no pointers.
            unsafe { libc::raise(signal) };
        }
    }
}
