//! Turns the bytes of a model into a [`Graph`], which is not verified yet. The content decides the format.

mod budget;
mod executorch;
pub(crate) mod flatbuffer;
mod mlir;

use std::path::Path;

pub use self::budget::Budget;
use crate::error::Error;
use crate::graph::{DeclaredPorts, Function, Graph, SharedBytes};

/// Reads a model. Its constants share one copy of the file.
pub fn read_file(path: &Path) -> Result<Graph, Error> {
    read_file_function(path, None)
}

/// Reads a model from memory. Its constants share `bytes`.
pub fn read_bytes(bytes: Vec<u8>) -> Result<Graph, Error> {
    read_bytes_function(bytes, None)
}

/// [`read_file`] for one function of MLIR, one region of a flatbuffer, or one method of an ExecuTorch program. The
/// default is `main` or `forward`, or else the only one.
pub fn read_file_function(path: &Path, function: Option<&str>) -> Result<Graph, Error> {
    read(&SharedBytes::read(path)?, function)
}

/// [`read_bytes`] for one function, likewise.
pub fn read_bytes_function(bytes: Vec<u8>, function: Option<&str>) -> Result<Graph, Error> {
    read(&SharedBytes::new(bytes), function)
}

/// Reads one function, or the default, from the content of a file.
pub fn read(file: &SharedBytes, function: Option<&str>) -> Result<Graph, Error> {
    let budget = &Budget::for_file(file);
    match recognize(file)? {
        Format::Flatbuffer => flatbuffer::read(file, function, budget),
        Format::Executorch => executorch::read(file, function, budget),
        Format::Mlir(form) => mlir::read(file, form, function, budget),
    }
}

/// All that a file holds, for a conversion that must not lose any of it unawares.
pub struct Contents {
    /// The function that was asked for, or the default one. It is an error only if the file has no default.
    pub chosen: Result<Entry, Error>,
    /// The rest, but for the private functions and the regions that are now part of another.
    pub others: Vec<Entry>,
    /// The names of the attributes that were passed over.
    pub annotations: Vec<String>,
    /// Whether a value has quantization parameters that no input or output of these functions keeps.
    pub has_inner_quantization: bool,
    /// Whether the file has comments or source locations.
    pub has_remarks: bool,
}

/// A function of a file. What it declares is known even if its body is not TOSA.
pub struct Entry {
    pub name: String,
    pub public: bool,
    pub declared: DeclaredPorts,
    pub graph: Result<Graph, Error>,
}

impl Entry {
    pub fn into_function(self) -> Result<Function, Error> {
        Ok(Function { name: self.name, public: self.public, graph: self.graph?, declared: self.declared })
    }
}

/// [`read`], with the rest of the file.
pub fn read_contents(file: &SharedBytes, function: Option<&str>) -> Result<Contents, Error> {
    let budget = &Budget::for_file(file);
    match recognize(file)? {
        Format::Flatbuffer => flatbuffer::read_all(file, function, budget),
        Format::Executorch => executorch::read_all(file, function, budget),
        Format::Mlir(form) => mlir::read_all(file, form, function, budget),
    }
}

pub fn is_tflite(file: &[u8]) -> bool {
    matches!(file, [_, _, _, 0, b'T', b'F', b'L', b'3', ..])
}

pub fn is_executorch(file: &[u8]) -> bool {
    matches!(file, [_, _, _, 0, b'E', b'T', b'0'..=b'9', b'0'..=b'9', ..])
}

enum Format {
    Executorch,
    Flatbuffer,
    Mlir(mlir::Form),
}

fn recognize(file: &[u8]) -> Result<Format, Error> {
    let refuse = |what| Err(Error::Unrecognized(what));
    match *file {
        // A flatbuffer opens with an aligned offset, which the `/` of a comment about TOSA is not.
        [offset, _, _, _, b'T', b'O', b'S', b'A', ..] if offset != b'/' => Ok(Format::Flatbuffer),
        [b'M', b'L', 0xEF, b'R', ..] => Ok(Format::Mlir(mlir::Form::Bytecode)),
        [0x89, b'T', b'J', b'I', b'T', ..] => refuse(
            "compiled already. It is native code, which only the calls for trusted files load, and the command only \
             runs or checks, under a name that ends in .tjit",
        ),
        _ if is_tflite(file) => refuse("a TensorFlow Lite file, which only tosajit's feature `tflite` can read"),
        _ if is_executorch(file) => Ok(Format::Executorch),
        // Protocol buffers: the small `ir_version`, then one of the fields that follow it.
        [0x08, 1..=0x1F, 0x12 | 0x1A | 0x22 | 0x28 | 0x32 | 0x3A | 0x42, ..] => refuse(
            "an ONNX file, not TOSA: convert it with torch-mlir, whose importer reads ONNX and which writes TOSA",
        ),
        [b'P', b'K', 3, 4, ..] | [0x1F, 0x8B, ..] => refuse("an archive: unpack it, or export the model in it to TOSA"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => refuse("UTF-16 text: save it as UTF-8"),
        [b'{', b'\n' | b'\r' | b' ' | b'"', ..] => {
            refuse("JSON: if it is a TOSA graph, make a .tosa file of it with `flatc --binary tosa.fbs MODEL.json`")
        }
        _ if file.iter().take(64).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) => refuse(
            "truncated, or a binary file of an unknown format; expected a TOSA flatbuffer, MLIR text or MLIR bytecode",
        ),
        _ => Ok(Format::Mlir(mlir::Form::Text)),
    }
}

/// The error for a file in which `wanted`, or a default, is not among the functions of these `names`.
pub fn no_such_function<'a>(wanted: Option<&str>, names: impl ExactSizeIterator<Item = &'a str>) -> Error {
    no_function(wanted, "main", names)
}

/// Likewise, for a format whose default function has the name `default`.
fn no_function<'a>(wanted: Option<&str>, default: &str, names: impl ExactSizeIterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 10;
    let more = if names.len() > SHOWN { ", ..." } else { "" };
    let names = names.take(SHOWN).map(|name| format!("'{name}'")).collect::<Vec<_>>().join(", ") + more;
    Error::Interface(match wanted {
        _ if names.is_empty() => "the file has no function".into(),
        Some(wanted) => format!("the file has no function '{wanted}', only {names}"),
        None => format!(
            "the file has no function '{default}': choose one of {names} with --function (from Rust, \
             `Graph::load_function`; from C, `tosajit_options_set_function`; from Python, `function=`)"
        ),
    })
}
