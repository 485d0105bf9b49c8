//! The benchmark and the profile that the command and the Python module share. None of it is stable: do not use it.

mod steps;
mod timing;

use std::time::Duration;

use tosajit_frontend::float_to_bits;

pub use self::steps::{Report, Row};
pub use self::timing::{MAX_RUNS, Schedule, Timing};
use crate::{ElementType, Error, Input, Output, RunOptions, Session};

/// A session, and the buffers that it is run on again and again.
pub struct Subject<'s, 'i, 'o> {
    pub session: &'s mut Session,
    pub inputs: &'s [Input<'i>],
    pub outputs: &'s mut [Output<'o>],
    /// Is asked before each run and in its loops, and ends a measurement with [`Error::Cancelled`].
    pub should_stop: Option<&'s (dyn Fn() -> bool + Sync)>,
}

impl<'s> Subject<'s, '_, '_> {
    /// The options of the next run, if there is to be one.
    fn next_run(&self) -> Result<RunOptions<'s>, Error> {
        match self.should_stop {
            Some(should_stop) if should_stop() => Err(Error::Cancelled),
            Some(should_stop) => Ok(RunOptions::new().poll(should_stop)),
            None => Ok(RunOptions::new()),
        }
    }
}

/// Fills a tensor with arbitrary but repeatable values: floats in -1..1, scales of 1, and zeros for the types that
/// indices have.
pub fn make_up(element: ElementType, bytes: &mut [u8]) {
    let mut state = 1u32;
    for place in bytes.chunks_exact_mut(element.bytes()) {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let noise = (state >> 16) as i16;
        let bits = match element {
            ElementType::Bool => (noise < 0).into(),
            ElementType::I4 => (noise >> 12).into(),
            ElementType::I8 => (noise >> 8).into(),
            ElementType::I16 => noise.into(),
            ElementType::F8E8M0 => 127,
            other => float_to_bits(other.to_frontend(), f64::from(noise) / 32768.0).unwrap_or(0),
        };
        place.copy_from_slice(&bits.to_le_bytes()[..element.bytes()]);
    }
}

/// The middle one of `times`, which must not be empty, or the mean of the middle two.
fn median(times: &mut [Duration]) -> Duration {
    let count = times.len();
    let (below, &mut middle, _) = times.select_nth_unstable(count / 2);
    match below.iter().max() {
        Some(&lower) if count.is_multiple_of(2) => (lower + middle) / 2,
        _ => middle,
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
