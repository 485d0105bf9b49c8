//! Why there is no code, or it cannot run.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown CPU {name:?}; the names are {}", known.join(", "))]
    UnknownCpu { name: String, known: Vec<&'static str> },
    #[error("this machine is neither aarch64 nor x86-64 with SSE4.2")]
    UnsupportedHost,
    #[error("this machine cannot run code for {cpu}")]
    ForeignCpu { cpu: &'static str },
    #[error("cannot generate code: {0}")]
    Codegen(String),
    #[error("cannot make code executable: {0}")]
    Memory(String),
}
