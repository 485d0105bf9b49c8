//! The front end's tests, as one binary.

mod canonicalize;
mod evaluate;
mod read;
mod support;
mod verify;
