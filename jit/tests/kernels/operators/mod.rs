//! Each function here applies an operator to a given value, and draws its other operands and its attributes so that
//! the graph stays valid and no REQUIRE is broken.

pub mod blocks;
pub mod control;
pub mod elementwise;
pub mod functions;
pub mod movement;
pub mod rescale;
pub mod windows;
