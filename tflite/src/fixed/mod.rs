//! The integer arithmetic of LiteRT's reference kernels.
//!
//! A number in the format Q`n` has a sign, `n` integer bits, and the rest of its bits for the fraction.

mod lanes;
mod multiplier;
mod scalar;
pub mod tables;

pub use self::multiplier::{Multiplier, Rounding};
