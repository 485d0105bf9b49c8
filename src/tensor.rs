//! Descriptions of a model's inputs and outputs.

use std::fmt;

use tosajit_frontend as frontend;

use crate::Error;

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident,)*) => {
        /// The type of a tensor's elements. Integers are signless, as in TOSA: each operator says how it reads them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* $variant,)*
        }

        impl ElementType {
            fn from_frontend(element: frontend::ElementType) -> Option<Self> {
                match element {
                    $(frontend::ElementType::$variant => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn to_frontend(self) -> frontend::ElementType {
                match self {
                    $(Self::$variant => frontend::ElementType::$variant,)*
                }
            }
        }
    };
}

element_types! {
    /// A byte that is 0 or 1.
    Bool,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE 754 single-precision float.
    F32,
}

impl ElementType {
    /// The type of the Rust slices that hold this one.
    pub(crate) fn storage(self) -> Self {
        if self == Self::Bool { Self::I8 } else { self }
    }
}

/// The name in MLIR, such as `i8`.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_frontend().name())
    }
}

/// The name, type and shape of an input or output. Its elements are dense, row-major and little-endian.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    name: String,
    element_type: ElementType,
    shape: Vec<usize>,
    byte_len: usize,
}

impl TensorInfo {
    /// Describes `ports` of a verified graph.
    pub(crate) fn list(graph: &frontend::Graph, ports: &[frontend::Port]) -> Result<Vec<Self>, Error> {
        let describe = |port: &frontend::Port| {
            let (element, shape) = (graph.element(port.value), graph.shape(port.value).to_vec());
            let element_type = ElementType::from_frontend(element).ok_or_else(|| Error::Unsupported {
                message: format!("'{}' has the unsupported type {element}", frontend::Escaped(&port.name)),
            })?;
            if !graph.ty(port.value).is_static() {
                let message = format!("'{}' has dynamic dimensions", frontend::Escaped(&port.name));
                return Err(Error::Unsupported { message });
            }
            let byte_len = shape.iter().product::<usize>() * element.bytes();
            Ok(Self { name: port.name.clone(), element_type, shape, byte_len })
        };
        ports.iter().map(describe).collect()
    }

    /// The name in the model, unescaped, or one such as `input_0` if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The dimensions, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length of the tensor's buffer in bytes.
    pub fn byte_len(&self) -> usize {
        self.byte_len
    }
}

/// The name, escaped, then the type and shape: `'image' i8[1, 8, 8, 1]`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}' {}{:?}", frontend::Escaped(&self.name), self.element_type, self.shape)
    }
}
