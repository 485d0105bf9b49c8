//! Turns the bytes of a model into a [`Graph`], which is not verified yet.

mod flatbuffer;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::Error;
use crate::graph::{Graph, SharedBytes};

/// Reads a model. Its constants share the mapped file, which must not change while any of them lives.
pub fn read_file(path: &Path) -> Result<Graph, Error> {
    read(map_file(path).map_err(|cause| Error::Io { path: path.to_owned(), cause })?)
}

/// Reads a model from memory. Its constants share `bytes`.
pub fn read_bytes(bytes: Vec<u8>) -> Result<Graph, Error> {
    read(SharedBytes::new(bytes))
}

#[allow(unsafe_code)]
fn map_file(path: &Path) -> io::Result<SharedBytes> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        // A pipe cannot be mapped.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        return Ok(SharedBytes::new(bytes));
    }
    // SAFETY: the mapping is read-only, and `read_file` documents that the file must not change while it is in use.
    Ok(SharedBytes::new(unsafe { memmap2::Mmap::map(&file)? }))
}

fn read(file: SharedBytes) -> Result<Graph, Error> {
    match *file {
        // A flatbuffer opens with an aligned offset, which the `/` of a comment about TOSA is not.
        [offset, _, _, _, b'T', b'O', b'S', b'A', ..] if offset != b'/' => flatbuffer::read(&file),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Err(Error::Unrecognized("a TensorFlow Lite file")),
        [b'M', b'L', 0xEF, b'R', ..] => Err(Error::Unrecognized("MLIR bytecode")),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Err(Error::Unrecognized("UTF-16 text, not UTF-8")),
        _ if file.iter().take(64).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) => {
            Err(Error::Unrecognized("truncated, or a binary file of an unknown format"))
        }
        _ => text::read(&file),
    }
}
