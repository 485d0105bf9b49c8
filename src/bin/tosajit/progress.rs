//! A line on the terminal that says how far `bench` has come.
//!
//! It is drawn between runs, by the thread that times them, so that no other thread competes with a timed run.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(200);

pub struct Progress {
    /// When to draw next; none unless standard error is a terminal.
    due: Option<Instant>,
    /// The length of the line on the screen.
    drawn: usize,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self { due: io::stderr().is_terminal().then(|| now + INTERVAL), drawn: 0 }
    }

    /// `share` is what is done, from 0 to 1.
    pub fn show(&mut self, now: Instant, runs: usize, share: f64) {
        if self.due.is_some_and(|due| now >= due) {
            let line = format!("timing {:3.0}%, runs: {runs}", 100.0 * share);
            let _ = io::stderr().write_all(format!("\r{line}").as_bytes());
            (self.due, self.drawn) = (Some(now + INTERVAL), line.len());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn > 0 {
            let _ = write!(io::stderr(), "\r{}\r", " ".repeat(self.drawn));
        }
    }
}
