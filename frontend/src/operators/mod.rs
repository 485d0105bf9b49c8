//! What each operator takes and gives. The readers and the verifier are driven by the declarations in `table`.

mod table;

pub use table::OpKind;

use crate::graph::{Attr, AttrName, ElementType};

impl OpKind {
    /// Whether this is `const` or `const_shape`.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Const | Self::ConstShape)
    }
}

/// The declaration of an operator.
pub(crate) struct Signature {
    pub operands: &'static [Parameter],
    /// The only operand is a list of one or more tensors.
    pub variadic: bool,
    pub result: Parameter,
    /// In the order of the fields of the operator's table in the flatbuffer schema.
    pub attributes: &'static [(AttrName, Presence)],
    /// A row holds a set of types for each type variable, and allows every combination of them.
    pub rows: &'static [&'static [&'static [ElementType]]],
}

/// An operand or a result.
pub(crate) struct Parameter {
    pub name: &'static str,
    pub element: Element,
    pub rank: Rank,
}

/// The element type of a parameter.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    /// The type variable at this position in a row.
    Variable(usize),
    Fixed(ElementType),
}

/// The shapes that a parameter may have.
#[derive(Clone, Copy)]
pub(crate) enum Rank {
    Any,
    AtLeastOne,
    Exactly(usize),
    /// The shape `[1]`.
    Single,
}

/// What it means to leave an attribute out.
pub(crate) enum Presence {
    Required,
    /// The operand types imply the value.
    Implied,
    Default(Attr),
}

impl Signature {
    /// The parameter that operand `index` fills, in an operator with the right number of operands.
    pub(crate) fn operand(&self, index: usize) -> &Parameter {
        &self.operands[if self.variadic { 0 } else { index }]
    }

    /// Whether operands and a result of these element types match a row.
    pub(crate) fn accepts(&self, operands: impl Iterator<Item = ElementType>, result: ElementType) -> bool {
        let mut variables = [None; 3];
        let operands = operands.enumerate().map(|(index, found)| (self.operand(index), found));
        let consistent = operands.chain([(&self.result, result)]).all(|(parameter, found)| match parameter.element {
            Element::Variable(index) => *variables[index].get_or_insert(found) == found,
            Element::Fixed(element) => element == found,
        });
        let matches = |row: &[&[ElementType]]| {
            row.iter().zip(variables).all(|(set, found)| found.is_some_and(|found| set.contains(&found)))
        };
        consistent && self.rows.iter().any(|row| matches(row))
    }
}
