//! Descriptions of a model's inputs and outputs.

use std::fmt;

use tosajit_frontend as frontend;
use tosajit_lower::plan::bytes_of;
use tosajit_runtime::Side;

use crate::{Error, Quantization, signs};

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
                    frontend::ElementType::Shape => Some(Self::I64),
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
    /// A 4-bit integer, sign-extended to a byte.
    I4,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 48-bit integer, sign-extended to 8 bytes.
    I48,
    /// A 64-bit integer, or an entry of a shape.
    I64,
    /// An 8-bit float with 4 bits of exponent and no infinity.
    F8E4M3,
    /// An 8-bit float with 5 bits of exponent.
    F8E5M2,
    /// An IEEE 754 half-precision float.
    F16,
    /// The upper half of an `F32`.
    BF16,
    /// An IEEE 754 single-precision float.
    F32,
    /// An IEEE 754 double-precision float.
    F64,
    /// The scale of a block of 32 values: a byte that is 127 more than the exponent of a power of two, or 255 for NaN.
    /// This type and those after it follow the draft of TOSA 1.1.
    F8E8M0,
    /// A 6-bit float with 2 bits of exponent, zero-extended to a byte.
    F6E2M3,
    /// A 6-bit float with 3 bits of exponent, zero-extended to a byte.
    F6E3M2,
    /// A 4-bit float, zero-extended to a byte.
    F4E2M1,
    /// A signed byte that counts 64ths.
    MxInt8,
}

impl ElementType {
    /// The bytes that one element takes in a buffer.
    pub fn bytes(self) -> usize {
        self.to_frontend().bytes()
    }
}

/// The name in MLIR, such as `i8`.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_frontend().name())
    }
}

/// The name, type and shape of an input or output. Its elements are dense, row-major and little-endian.
///
/// A block-scaled input or output `x` is two: its values `x`, and right after them its scales `x_scale`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    name: String,
    element_type: ElementType,
    unsigned: bool,
    read_as_signed: bool,
    quantization: Option<frontend::Quantization>,
    shape: Option<Vec<usize>>,
    byte_len: usize,
}

impl TensorInfo {
    /// Stands in a shape for a dimension that depends on the inputs.
    pub const DYNAMIC: usize = frontend::Type::DYNAMIC;

    /// `ty` is of a verified graph.
    pub(crate) fn new(name: String, ty: &frontend::Type, unsigned: bool) -> Result<Self, Error> {
        let element_type = ElementType::from_frontend(ty.element()).ok_or_else(|| Error::Unsupported {
            message: format!("'{}' has the unsupported type {}", frontend::Escaped(&name), ty.element()),
        })?;
        let byte_len = if ty.is_static() { bytes_of(ty) } else { 0 };
        Ok(Self {
            name,
            element_type,
            unsigned,
            read_as_signed: false,
            quantization: None,
            shape: ty.rank().map(|_| ty.shape().to_vec()),
            byte_len,
        })
    }

    /// Only integers of up to 32 bits keep it.
    fn with_quantization(self, quantization: Option<frontend::Quantization>) -> Self {
        use ElementType::*;
        Self { quantization: quantization.filter(|_| matches!(self.element_type, I4 | I8 | I16 | I32)), ..self }
    }

    /// The name in the model, unescaped, or one such as `input_0` if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// Whether the model writes the type as unsigned, such as `ui8`. A flatbuffer has no such types.
    pub fn is_unsigned(&self) -> bool {
        self.unsigned
    }

    /// Whether this is an integer input that the graph reads as signed, so that unsigned data past the signed range would
    /// be misread. It is not if the graph reads it as unsigned or as bits, or only moves it.
    pub fn is_read_as_signed(&self) -> bool {
        self.read_as_signed
    }

    /// What the integers stand for, if the model gives the whole tensor one scale. TensorFlow Lite files and MLIR's
    /// quantized types do. A TOSA flatbuffer cannot.
    pub fn quantization(&self) -> Option<Quantization> {
        self.quantization.map(|given| Quantization { scale: given.scale.0 as f32, zero_point: given.zero_point })
    }

    #[inline]
    pub(crate) fn is_quantized(&self) -> bool {
        self.quantization.is_some()
    }

    /// The dimensions, outermost first. Some may be [`DYNAMIC`](Self::DYNAMIC). There are none if the rank is unknown.
    pub fn shape(&self) -> &[usize] {
        self.shape.as_deref().unwrap_or_default()
    }

    /// The number of dimensions, if that is known.
    pub fn rank(&self) -> Option<usize> {
        self.shape.as_ref().map(Vec::len)
    }

    /// Whether the rank and all dimensions are known.
    pub fn is_static(&self) -> bool {
        self.byte_len != 0
    }

    /// The number of elements, or 0 unless the shape [is static](Self::is_static).
    pub fn element_count(&self) -> usize {
        self.byte_len / self.element_type.bytes()
    }

    /// The length of the tensor's buffer in bytes, or 0 unless the shape [is static](Self::is_static).
    pub fn byte_len(&self) -> usize {
        self.byte_len
    }
}

/// The name, escaped, then the type and shape: `'image' i8[?, 8, 8, 1]`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dimension = |&size: &usize| if size == Self::DYNAMIC { "?".into() } else { size.to_string() };
        let shape =
            self.shape.as_ref().map_or("*".into(), |shape| shape.iter().map(dimension).collect::<Vec<_>>().join(", "));
        let sign = if self.unsigned { "u" } else { "" };
        write!(f, "'{}' {sign}{}[{shape}]", frontend::Escaped(&self.name), self.element_type)
    }
}

/// What a graph or a model takes and gives.
pub(crate) struct Interface {
    pub(crate) inputs: Vec<TensorInfo>,
    pub(crate) outputs: Vec<TensorInfo>,
}

impl Interface {
    /// That of `graph`, which is `source` or a rewritten form of it. Rewrites keep only what the bits mean, so `source`
    /// says how the inputs are read.
    pub(crate) fn of(graph: &frontend::Graph, source: &frontend::Graph) -> Result<Self, Error> {
        let describe = |(port, scales): (&frontend::Port, Option<String>)| {
            let ty = graph.ty(port.value);
            let values = TensorInfo::new(port.name.clone(), &ty.with_element(ty.element().values()), port.unsigned)
                .map(|info| info.with_quantization(port.quantization));
            [values].into_iter().chain(scales.map(|name| TensorInfo::new(name, &ty.scales(), false)))
        };
        let list = |ports: &[frontend::Port]| {
            ports.iter().zip(frontend::names_of_scales(graph, ports)).flat_map(describe).collect::<Result<_, _>>()
        };
        let mut inputs: Vec<TensorInfo> = list(graph.inputs())?;
        let mut position = 0;
        for (port, signed) in source.inputs().iter().zip(signs::read_as_signed(source)) {
            inputs[position].read_as_signed = signed;
            position += 1 + usize::from(source.element(port.value).is_scaled());
        }
        Ok(Self { inputs, outputs: list(graph.outputs())? })
    }

    /// That of a function whose operators are not known yet. It may read any signed input as signed.
    #[cfg(feature = "tflite")]
    pub(crate) fn declared(ports: &frontend::DeclaredPorts) -> Result<Self, Error> {
        let describe = |port: &frontend::DeclaredPort| {
            let info = TensorInfo::new(port.name.clone(), &port.ty, port.ty.is_unsigned())?;
            Ok(info.with_quantization(port.quantized.as_deref().and_then(frontend::Quantization::from_mlir)))
        };
        let mut inputs = ports.inputs.iter().map(describe).collect::<Result<Vec<_>, Error>>()?;
        for input in &mut inputs {
            use ElementType::*;
            input.read_as_signed = !input.unsigned && matches!(input.element_type, I8 | I16 | I32 | I64);
        }
        Ok(Self { inputs, outputs: ports.outputs.iter().map(describe).collect::<Result<_, _>>()? })
    }

    /// Whether the inputs can have these shapes.
    pub(crate) fn check_shapes(&self, shapes: &[&[usize]]) -> Result<(), Error> {
        check_count(Side::Input, self.inputs.len(), shapes.len())?;
        let allows = |(&declared, &given): (&usize, &usize)| {
            given != TensorInfo::DYNAMIC && (declared == given || declared == TensorInfo::DYNAMIC)
        };
        for (index, (input, shape)) in self.inputs.iter().zip(shapes).enumerate() {
            if input.rank().is_some_and(|rank| rank != shape.len()) || !input.shape().iter().zip(*shape).all(allows) {
                return Err(Error::Buffer { message: format!("input {index} is {input}, but was given as {shape:?}") });
            }
        }
        Ok(())
    }

    /// The shapes of the inputs, if all are static.
    pub(crate) fn static_shapes(&self) -> Option<Vec<&[usize]>> {
        self.inputs.iter().map(|input| input.is_static().then(|| input.shape())).collect()
    }
}

#[inline]
pub(crate) fn check_count(side: Side, expected: usize, found: usize) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::from_runtime(tosajit_runtime::Error::BufferCount { side, expected, found }))
}
