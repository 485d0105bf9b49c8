//! Why a part of a model cannot be legalized, before it is known which operator that is in.

use tosajit_frontend::memory::OutOfMemory;
use tosajit_frontend::{self as frontend, Error, FaultKind, Location};

pub type Result<T> = std::result::Result<T, Fault>;

pub enum Fault {
    /// The model breaks a rule of TensorFlow Lite.
    Invalid(String),
    /// It may be valid, but TOSA cannot say it.
    Unsupported(String),
    /// It has its place already, or needs none.
    Placed(Error),
}

macro_rules! invalid {
    ($($message:tt)*) => { crate::error::Fault::Invalid(format!($($message)*)) };
}

macro_rules! unsupported {
    ($($message:tt)*) => { crate::error::Fault::Unsupported(format!($($message)*)) };
}

/// Returns the fault, which is made only then, unless the condition holds. A message alone says what is invalid.
macro_rules! ensure {
    ($condition:expr, $message:literal $($arguments:tt)*) => {
        ensure!($condition, invalid!($message $($arguments)*))
    };
    ($condition:expr, $fault:expr $(,)?) => {
        match $condition {
            true => {}
            false => return Err($fault),
        }
    };
}

impl Fault {
    pub fn of_operator(self, name: &'static str, location: &Location) -> Self {
        Self::Placed(match self {
            Self::Invalid(rule) => Error::InvalidOperator { name, location: location.clone(), rule },
            Self::Unsupported(reason) => Error::Unsupported(format!("{name} at {location}: {reason}")),
            Self::Placed(error) => error,
        })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Invalid(cause) | Fault::Placed(Error::Truncated(cause)) => Self::Tflite(cause),
            Fault::Unsupported(reason) => Self::Unsupported(reason),
            Fault::Placed(error) => error,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Placed(error)
    }
}

impl From<OutOfMemory> for Fault {
    fn from(error: OutOfMemory) -> Self {
        Self::Placed(error.into())
    }
}

/// The verifier's finding about an operator of TOSA that was to be a part of the model's.
impl From<frontend::Fault> for Fault {
    fn from(frontend::Fault { kind, operator, rule, .. }: frontend::Fault) -> Self {
        let message = operator.map_or(rule.clone(), |operator| format!("as TOSA's {}, {rule}", operator.name()));
        if kind == FaultKind::Unsupported { Self::Unsupported(message) } else { Self::Invalid(message) }
    }
}
