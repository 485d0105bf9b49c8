//! What the runtime carries out between kernels: control flow, variables and custom operators.

use crate::plan::CustomCall;

/// Its regions, of type `R`, are lowered as graphs of their own. Copies are regions too, so that kernels make them.
pub enum Effect<R> {
    /// The first operand picks the region that the others go through.
    Branch {
        then: R,
        otherwise: R,
    },
    /// The results start as the operands at `carried`, and take their places in the inputs of `test` and `body`.
    Loop {
        carried: Vec<usize>,
        test: R,
        body: R,
        copy: R,
    },
    Read {
        variable: usize,
        copy: R,
    },
    Write {
        variable: usize,
        copy: R,
    },
    Custom(CustomCall),
}

impl<R> Effect<R> {
    pub fn map_regions<S, E>(self, mut map: impl FnMut(R) -> Result<S, E>) -> Result<Effect<S>, E> {
        Ok(match self {
            Effect::Branch { then, otherwise } => Effect::Branch { then: map(then)?, otherwise: map(otherwise)? },
            Effect::Loop { carried, test, body, copy } => {
                Effect::Loop { carried, test: map(test)?, body: map(body)?, copy: map(copy)? }
            }
            Effect::Read { variable, copy } => Effect::Read { variable, copy: map(copy)? },
            Effect::Write { variable, copy } => Effect::Write { variable, copy: map(copy)? },
            Effect::Custom(call) => Effect::Custom(call),
        })
    }

    /// The one that it reads or writes.
    pub fn variable(&self) -> Option<usize> {
        if let Effect::Read { variable, .. } | Effect::Write { variable, .. } = self { Some(*variable) } else { None }
    }

    /// Each region, with its name.
    pub fn regions(&self) -> Vec<(&'static str, &R)> {
        match self {
            Effect::Branch { then, otherwise } => vec![("then", then), ("else", otherwise)],
            Effect::Loop { test, body, copy, .. } => vec![("test", test), ("body", body), ("copy", copy)],
            Effect::Read { copy, .. } | Effect::Write { copy, .. } => vec![("copy", copy)],
            Effect::Custom(_) => Vec::new(),
        }
    }
}
