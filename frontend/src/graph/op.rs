//! One operator of a graph.

use super::{Graph, ValueId};
use crate::operators::OpKind;
use crate::source::Location;
use crate::types::{Attr, AttrName, Attributes, ElementType, NanMode, ResizeMode, RoundingMode, Type};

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
    /// `cond_if`: then and else. `while_loop`: the condition and the body. A region's inputs are its block arguments,
    /// which stand for the operands (but for the condition of `cond_if`), and its outputs are what it yields.
    pub regions: Vec<Graph>,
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
    /// An operator for [`Graph::push`], which makes its results.
    pub fn new(kind: OpKind, operands: Vec<ValueId>, attributes: Attributes, location: Location) -> Self {
        Self { kind, operands, results: Vec::new(), attributes, regions: Vec::new(), location }
    }

    #[must_use]
    pub fn with_regions(self, regions: Vec<Graph>) -> Self {
        Self { regions, ..self }
    }

    /// Whether it, or an operator in its regions, uses a variable or is custom. Passes keep all such, in their order.
    pub fn has_effects(&self) -> bool {
        matches!(self.kind, OpKind::VariableRead | OpKind::VariableWrite | OpKind::Custom)
            || self.regions.iter().any(Graph::has_effects)
    }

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

    /// The bounds of an integer clamp to `ty`. Those of an unsigned type may be held with either extension.
    pub(crate) fn int_bounds(&self, ty: &Type) -> (i128, i128) {
        let bound = |name| match self.int(name) {
            bits if ty.is_unsigned() && bits == ty.element().wrap(bits) => ty.element().zero_extend(bits).into(),
            value => value.into(),
        };
        (bound(AttrName::MinVal), bound(AttrName::MaxVal))
    }

    /// A bound (`MinVal`, `MaxVal`) of a float clamp.
    pub fn float(&self, name: AttrName) -> f64 {
        attribute!(self, name, Float).0
    }

    pub fn flag(&self, name: AttrName) -> bool {
        *attribute!(self, name, Flag)
    }

    /// `Name`, which is a variable's, `OperatorName` or `DomainName`.
    pub fn string(&self, name: AttrName) -> &str {
        attribute!(self, name, String)
    }

    pub fn bytes(&self, name: AttrName) -> &[u8] {
        attribute!(self, name, Bytes)
    }

    pub fn acc_type(&self) -> ElementType {
        *attribute!(self, AttrName::AccType, Element)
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
