//! The front end's tests, as one binary.

mod canonicalize;
mod evaluate;
mod formats;
mod read;
mod support;
mod verify;
