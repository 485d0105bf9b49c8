//! The front end's tests, as one binary.

mod canonicalize;
mod evaluate;
mod formats;
mod read;
mod rewrites;
mod support;
mod verify;
