//! How the errors of the compiler's crates map to the public one.

use tosajit_base::Escaped;

use crate::Error;

impl Error {
    pub(crate) fn from_frontend(error: tosajit_frontend::Error) -> Self {
        use tosajit_frontend::Error as Frontend;
        let message = error.to_string();
        match error {
            Frontend::Io { path, cause } => Self::Io { path, cause },
            Frontend::Memory(_) => Self::Resources { message },
            Frontend::UnsupportedOperator { .. } | Frontend::Unsupported(_) => Self::Unsupported { message },
            _ => Self::InvalidModel { message },
        }
    }

    pub(crate) fn from_lower(error: tosajit_lower::Error) -> Self {
        let message = Escaped(&error.to_string()).to_string();
        match error {
            tosajit_lower::Error::Malformed { .. } => Self::Internal { message },
            tosajit_lower::Error::Memory(_) => Self::Resources { message },
            tosajit_lower::Error::Unsupported { .. } => Self::Unsupported { message },
        }
    }

    pub(crate) fn from_jit(error: tosajit_jit::Error) -> Self {
        use tosajit_jit::Error as Jit;
        let message = Escaped(&error.to_string()).to_string();
        match error {
            Jit::UnknownCpu { .. } | Jit::UnsupportedHost => Self::Cpu { message },
            Jit::Memory(_) => Self::Resources { message },
            Jit::Object(_) => Self::Unsupported { message },
            Jit::Codegen(_) => Self::Internal { message },
        }
    }
}
