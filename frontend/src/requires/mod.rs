//! The specification's REQUIREs on the values of tensors, which kernels do not check.
//!
//! `constants` finds those that a graph breaks whatever its inputs, and `guards` has a run find the others. The verifier
//! has those on shapes, and on constant multipliers and shifts.

mod builder;
mod constants;
mod guards;
mod operands;

pub use self::constants::check_constants;
pub(crate) use self::constants::{check_folded_constants, constant_faults};
pub use self::guards::{Guards, guards};
pub(crate) use self::operands::is_gentle_table;
