//! The exit statuses. Arm's runner takes 0, 1 and 2 for verdicts on the graph, so nothing else may end with those.

use std::process::ExitCode;

use anyhow::anyhow;
use tosajit_frontend::{Error, Fault, FaultKind};

/// Bad usage, a file that cannot be read or written, or something that tosajit cannot do.
pub const NO_VERDICT: u8 = 3;

#[derive(Debug, thiserror::Error)]
pub enum Verdict {
    /// The graph breaks a LEVEL_CHECK or a REQUIRE.
    #[error("the result is unpredictable: {0}")]
    Unpredictable(String),
    #[error("{0}")]
    Invalid(String),
}

pub fn status(error: &anyhow::Error) -> ExitCode {
    ExitCode::from(match error.downcast_ref() {
        Some(Verdict::Unpredictable(_)) => 1,
        Some(Verdict::Invalid(_)) => 2,
        None => NO_VERDICT,
    })
}

/// The verdict that an error of the frontend is, if it is one.
pub fn of_error(error: Error) -> anyhow::Error {
    match error {
        Error::Require { .. } => Verdict::Unpredictable(error.to_string()).into(),
        Error::InvalidOperator { .. } | Error::Interface(_) | Error::Malformed(_) | Error::Syntax { .. } => {
            Verdict::Invalid(error.to_string()).into()
        }
        _ => error.into(),
    }
}

/// The verdict on a graph that has these faults, which are not none.
pub fn of_faults(faults: &[Fault]) -> anyhow::Error {
    let message = faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    let is_error = |fault: &Fault| match fault.kind {
        // The reference model cannot make a tensor past the level's rank, so for it that LEVEL_CHECK is an error.
        FaultKind::Level => fault.rule.ends_with("(MAX_RANK)"),
        FaultKind::Unpredictable | FaultKind::Unsupported => false,
        FaultKind::Invalid | FaultKind::Unavailable | FaultKind::Nonstandard => true,
    };
    if faults.iter().any(is_error) {
        Verdict::Invalid(message).into()
    } else if faults.iter().all(|fault| fault.kind == FaultKind::Unsupported) {
        anyhow!(message)
    } else {
        Verdict::Unpredictable(message).into()
    }
}
