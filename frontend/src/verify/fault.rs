//! A broken rule, and where it is broken.

use std::fmt;

use crate::error::Error;
use crate::graph::{Location, Op};
use crate::operators::OpKind;
use crate::source::Escaped;

/// What sort of rule is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An ERROR_IF of the specification, or the operator's declaration.
    Invalid,
    /// A REQUIRE: the result is unpredictable.
    Unpredictable,
    /// A LEVEL_CHECK.
    Level,
    /// The specification has it, but the chosen version, profiles or extensions do not.
    Unavailable,
    /// No version of the specification has it, though exporters write it.
    Nonstandard,
    /// It may be valid, but tosajit lacks the feature or has a lower limit.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// None for a fault of the graph's inputs or outputs.
    pub operator: Option<OpKind>,
    pub location: Option<Location>,
    /// The rule in words, with the values found. It may hold names from the model, unescaped.
    pub rule: String,
}

/// A [`Fault`] that has no place yet. From plain text it is an ERROR_IF.
pub(crate) struct Broken(pub FaultKind, pub String);

pub(crate) type Rule<T = ()> = Result<T, Broken>;

impl<T: Into<String>> From<T> for Broken {
    fn from(rule: T) -> Self {
        Self(FaultKind::Invalid, rule.into())
    }
}

impl Broken {
    pub(crate) fn unpredictable(rule: String) -> Self {
        Self(FaultKind::Unpredictable, rule)
    }

    pub(crate) fn unsupported(rule: String) -> Self {
        Self(FaultKind::Unsupported, rule)
    }

    /// Says what the rule is about, before its words.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self(self.0, format!("{subject} {}", self.1))
    }

    pub(crate) fn at(self, operator: Option<OpKind>, location: Option<&Location>) -> Fault {
        Fault { kind: self.0, operator, location: location.cloned(), rule: self.1 }
    }

    pub(crate) fn of(self, op: &Op) -> Fault {
        self.at(Some(op.kind), Some(&op.location))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(operator), Some(location)) = (self.operator, &self.location) {
            write!(f, "{} at {location}: ", operator.name())?;
        }
        Escaped(&self.rule).fmt(f)
    }
}

impl From<Fault> for Error {
    fn from(Fault { kind, operator, location, rule }: Fault) -> Self {
        match (kind, operator.map(OpKind::name).zip(location)) {
            (FaultKind::Unsupported, Some((name, at))) => Self::Unsupported(format!("{name} at {at}: {rule}")),
            (FaultKind::Unsupported, None) => Self::Unsupported(rule),
            (FaultKind::Unpredictable, Some((name, location))) => Self::Require { name, location, rule },
            (_, Some((name, location))) => Self::InvalidOperator { name, location, rule },
            (_, None) => Self::Interface(rule),
        }
    }
}
