//! The front end's tests, as one binary.

mod blocks;
mod canonicalize;
mod control_flow;
mod evaluate;
mod formats;
mod notation;
mod open_sizes;
mod operators;
mod read;
mod requires;
mod rewrites;
mod support;
mod unsigned;
mod validate;
mod verify;
