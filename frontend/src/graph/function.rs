//! A graph as a file declares it: what a conversion keeps, though it does not change what is computed.

use std::sync::Arc;

use super::{Encoding, Graph, Type};

/// A function of MLIR, or a region of a flatbuffer that no operator uses.
pub struct Function {
    pub name: String,
    pub public: bool,
    pub graph: Graph,
    /// The element types here outlast canonicalization. It is empty if they are to be those of the graph.
    pub declared: DeclaredPorts,
}

#[derive(Clone, Default)]
pub struct DeclaredPorts {
    pub inputs: Vec<DeclaredPort>,
    pub outputs: Vec<DeclaredPort>,
}

#[derive(Clone)]
pub struct DeclaredPort {
    pub name: String,
    pub ty: Type,
    /// A quantized element type with its parameters, as MLIR text.
    pub quantized: Option<Arc<str>>,
}

impl DeclaredPorts {
    pub fn iter(&self) -> impl Iterator<Item = &DeclaredPort> {
        self.inputs.iter().chain(&self.outputs)
    }
}

impl DeclaredPort {
    pub fn is_signless(&self) -> bool {
        self.ty.encoding() == Encoding::Signless
    }
}
