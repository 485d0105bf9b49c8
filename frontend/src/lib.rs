//! Internal to tosajit: the TOSA graph, and what can be done with one without knowing of loops or CPUs.
//!
//! A model goes through [`read_file`] or [`read_bytes`], then [`verify`], then [`specialize`] to be compiled or
//! [`canonicalize`] to be written. [`validate`] judges it strictly instead, and [`evaluate`] says what it means. To add
//! an operator, declare it in `operators/table.rs`; the compiler then asks for its result shape in `verify` and its
//! meaning in `evaluate`.

#![forbid(unsafe_code)]

/// Returns the error, which is made only then, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $error:expr $(,)?) => {
        match $condition {
            true => {}
            false => return Err($error.into()),
        }
    };
}

/// Declares an enum whose variants each have one spelling in MLIR.
macro_rules! named_enum {
    ($(#[$doc:meta])* $enum:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $enum {
            $($variant,)*
        }

        impl $enum {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in MLIR.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }
    };
}

mod canonicalize;
mod error;
mod evaluate;
mod graph;
mod normalize;
mod operators;
mod read;
mod requires;
mod source;
mod types;
mod validate;
mod verify;
mod write;

pub use canonicalize::{
    CanonicalizeOptions, canonicalize, canonicalize_traced, names_of_scales, rewrite_names, specialize,
};
pub use error::Error;
pub use evaluate::{Evaluator, evaluate, fold};
pub use graph::{
    Attr, AttrName, Attributes, BLOCK, BlockSize, Capture, DeclaredPort, DeclaredPorts, ElementType, Encoding,
    FloatBits, FloatFormat, Function, Graph, Location, MAX_NESTING, NanMode, Nest, NestedValue, Op, Port, Quantization,
    ResizeMode, RoundingMode, ScaleRule, Specials, Tensor, TensorNames, Type, ValueId, Variable, float_from_bits,
    float_to_bits, pack_bits, unpack_bits,
};
pub use operators::{
    Element, Extension, Level, OpKind, Parameter, Presence, Profile, Rank, Requirement, Row, Signature, TENSOR_TYPES,
    Version,
};
pub use read::flatbuffer::table as flatbuffer;
pub use read::{
    Budget, Contents, Entry, is_executorch, is_tflite, no_such_function, read, read_bytes, read_bytes_function,
    read_contents, read_file, read_file_function,
};
pub use requires::{Guards, check_constants, guards};
pub use source::Escaped;
pub use tosajit_base::{SharedBytes, memory};
pub use validate::{Conformance, Smallest, Summary, validate};
pub use verify::{
    Fault, FaultKind, MAX_RANK, MAX_TENSOR_BYTES, complete_shapes, infer_shapes, push_verified, verify,
    with_input_shapes,
};
pub use write::{Syntax, WriteError, write_flatbuffer, write_functions, write_text};
