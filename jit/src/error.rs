//! Why there is no code.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown CPU {name:?}; the names are {}", known.join(", "))]
    UnknownCpu { name: String, known: Vec<&'static str> },
    #[error("this machine is neither aarch64 nor x86-64 with SSE4.2")]
    UnsupportedHost,
    #[error("cannot generate code: {0}")]
    Codegen(String),
    #[error(transparent)]
    Memory(#[from] tosajit_base::Refused),
    #[error("an object file cannot {0}")]
    Object(String),
}
