//! What each operator takes and gives. The readers and the verifier are driven by the declarations in `table`.

mod profiles;
mod rows;
mod table;

pub use profiles::{Extension, Level, Profile, Requirement, Version};
pub use rows::{Row, TENSOR_TYPES};
use smallvec::SmallVec;
pub use table::OpKind;

use crate::types::{Attr, AttrName, ElementType, ScaleRule};

impl OpKind {
    /// Whether this is `const` or `const_shape`.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Const | Self::ConstShape)
    }

    /// The form of this operator that has `count` operands, if it has several.
    pub(crate) fn with_operands(self, count: usize) -> Self {
        match (self, count) {
            (Self::ReshapeBlockScaled, 2) => Self::ReshapeUnscaled,
            (Self::RowGatherBlockScaled, 3) => Self::RowGatherUnscaled,
            _ => self,
        }
    }

    /// How this cast to blocks chooses their scales.
    pub fn scale_rule(self) -> ScaleRule {
        if self == Self::CastToBlockScaled { ScaleRule::Unrounded } else { ScaleRule::Rounded }
    }

    /// The position of `indices`, if this is a gather or a scatter. That of `row_count`, if it has one, is the next.
    pub(crate) fn indices(self) -> Option<usize> {
        match self {
            Self::Gather | Self::RowGather | Self::RowGatherUnscaled | Self::Scatter => Some(1),
            Self::RowGatherBlockScaled => Some(2),
            _ => None,
        }
    }

    /// The position of `row_count`.
    pub(crate) fn row_count(self) -> Option<usize> {
        self.indices().filter(|_| !matches!(self, Self::Gather | Self::Scatter)).map(|indices| indices + 1)
    }

    /// Whether this computes or compares shapes, which is done before a graph runs.
    pub fn is_shape_operator(self) -> bool {
        let shape = Element::Fixed(ElementType::Shape);
        self == Self::AssertEqualShape || self.signature().results.iter().any(|result| result.element == shape)
    }
}

/// The declaration of an operator.
#[derive(Debug)]
pub struct Signature {
    /// The first version that has the operator.
    pub since: Version,
    pub operands: &'static [Parameter],
    /// The last operand is a list of any length.
    pub variadic: bool,
    pub results: &'static [Parameter],
    /// The only result is a list of any length.
    pub variadic_results: bool,
    /// In the order of the fields of the operator's table in the flatbuffer schema.
    pub attributes: &'static [(AttrName, Presence)],
    /// The names of its regions.
    pub regions: &'static [&'static str],
    rows: rows::Rows,
}

/// An operand or a result.
#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub element: Element,
    pub rank: Rank,
    /// It must be a constant, unless the implementation has the dynamic extension.
    pub constant: bool,
}

/// The element type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// The type variable at this position in a row.
    Variable(usize),
    Fixed(ElementType),
    /// That of any tensor.
    Any,
}

/// The shapes that a parameter may have.
#[derive(Clone, Copy, Debug)]
pub enum Rank {
    Any,
    AtLeast(usize),
    Exactly(usize),
    /// The shape `[1]`.
    Single,
}

/// What it means to leave an attribute out. [`Graph::push`](crate::Graph::push) fills in what is not required.
#[derive(Debug)]
pub enum Presence {
    Required,
    /// `acc_type`, for which the operand types imply a usual value.
    Implied,
    Default(Attr),
}

/// The type of each type variable of an operator.
pub(crate) type Binding = SmallVec<[ElementType; 4]>;

impl Signature {
    /// The parameter that operand `index` fills, in an operator with the right number of operands.
    pub fn operand(&self, index: usize) -> &Parameter {
        &self.operands[index.min(self.operands.len() - 1)]
    }

    /// The parameter that result `index` fills, in an operator with the right number of results.
    pub fn result(&self, index: usize) -> &Parameter {
        &self.results[index.min(self.results.len() - 1)]
    }

    pub fn rows(&self) -> impl Iterator<Item = &'static Row> + use<> {
        self.rows.iter().copied().flatten()
    }

    /// A name for each type variable: its first parameter, and last `acc_type` if the operator has one.
    pub fn type_variables(&self) -> Vec<&'static str> {
        let first = |index| self.operands.iter().chain(self.results).find(|p| p.element == Element::Variable(index));
        let accumulator = self.attributes.iter().find(|entry| entry.0 == AttrName::AccType);
        (0..).map_while(first).map(|parameter| parameter.name).chain(accumulator.map(|entry| entry.0.name())).collect()
    }

    /// Each way in which the specification offers the operator with its type variables bound to `types`.
    pub fn requirements(&self, types: &[ElementType]) -> Vec<Requirement> {
        let requirements = self.rows_with(types).filter_map(|row| row.requirement(types));
        requirements.map(|found| Requirement { since: found.since.max(self.since), ..found }).collect()
    }

    /// The rows, standard or not, that allow `types`.
    pub(crate) fn rows_with(&self, types: &[ElementType]) -> impl Iterator<Item = &'static Row> {
        self.rows().filter(move |row| row.types.iter().zip(types).all(|(set, found)| set.contains(found)))
    }

    /// The types of the type variables; none if the parameters disagree with each other or with a fixed type.
    pub(crate) fn bind(
        &self,
        operands: impl Iterator<Item = ElementType>,
        results: impl Iterator<Item = ElementType>,
        accumulator: Option<ElementType>,
    ) -> Option<Binding> {
        let mut variables = [None; 3];
        let operands = operands.enumerate().map(|(index, found)| (self.operand(index), found));
        let results = results.enumerate().map(|(index, found)| (self.result(index), found));
        let consistent = operands.chain(results).all(|(parameter, found)| match parameter.element {
            Element::Variable(index) => match (*variables[index].get_or_insert(found), parameter.rank) {
                // The zero point of a block-scaled tensor.
                (bound, Rank::Single) if bound.is_scaled() => found == ElementType::F32,
                (bound, _) => bound == found,
            },
            Element::Fixed(element) => element == found,
            Element::Any => TENSOR_TYPES.contains(&found),
        });
        consistent.then(|| variables.into_iter().flatten().chain(accumulator).collect())
    }
}
