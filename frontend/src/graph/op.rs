//! One operator of a graph, and where it came from.

use std::fmt;
use std::sync::Arc;

use super::{Attr, AttrName, Attributes, NanMode, ResizeMode, RoundingMode, ValueId};
use crate::error::Escaped;
use crate::operators::OpKind;

/// Where an operator stands in its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In text. Both count from 1.
    Text { line: usize, column: usize },
    /// In a flatbuffer's list of operators, counting from 0, with the name of its first output.
    Flatbuffer { index: usize, output: Arc<str> },
    /// In a graph that was built by hand, counting from 0.
    Built { index: usize },
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { line, column } => write!(f, "line {line}, column {column}"),
            Self::Flatbuffer { index, output } => write!(f, "operator {index} (output '{}')", Escaped(output)),
            Self::Built { index } => write!(f, "operator {index}"),
        }
    }
}

/// An operator applied to values.
///
/// The accessors of attributes are for verified operators: they panic if the operator has no such attribute.
#[derive(Clone, Debug)]
pub struct Op {
    pub kind: OpKind,
    /// In the specification's order.
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    pub attributes: Attributes,
    pub location: Location,
}

macro_rules! attribute {
    ($op:expr, $name:expr, $variant:ident) => {
        match $op.attributes.get($name) {
            Some(Attr::$variant(value)) => value,
            other => panic!("{} of {} is {other:?}, not {}", $name.name(), $op.kind.name(), stringify!($variant)),
        }
    };
}

impl Op {
    /// The first result; for most operators, the only one.
    pub fn result(&self) -> ValueId {
        self.results[0]
    }

    pub fn ints(&self, name: AttrName) -> &[i64] {
        attribute!(self, name, Ints)
    }

    /// `Axis`, or a bound (`MinVal`, `MaxVal`) of an integer clamp.
    pub fn int(&self, name: AttrName) -> i64 {
        *attribute!(self, name, Int)
    }

    /// A bound (`MinVal`, `MaxVal`) of a float clamp.
    pub fn float(&self, name: AttrName) -> f64 {
        attribute!(self, name, Float).0
    }

    pub fn flag(&self, name: AttrName) -> bool {
        *attribute!(self, name, Flag)
    }

    pub fn axis(&self) -> usize {
        self.int(AttrName::Axis) as usize
    }

    pub fn rounding_mode(&self) -> RoundingMode {
        *attribute!(self, AttrName::RoundingMode, RoundingMode)
    }

    pub fn nan_mode(&self) -> NanMode {
        *attribute!(self, AttrName::NanMode, NanMode)
    }

    pub fn resize_mode(&self) -> ResizeMode {
        *attribute!(self, AttrName::Mode, ResizeMode)
    }
}
