//! Internal to tosajit: the TOSA graph, and what can be done with one without knowing of loops or CPUs.

#![deny(unsafe_code)]

mod error;
mod graph;
mod operators;

pub use error::{Error, Escaped};
pub use graph::{
    Attr, AttrName, Attributes, ElementType, FloatBits, Graph, Location, NanMode, Op, Port, ResizeMode, RoundingMode,
    Tensor, Type, ValueId,
};
pub use operators::OpKind;
