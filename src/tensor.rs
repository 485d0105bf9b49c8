//! Descriptions of a model's inputs and outputs.

use std::fmt;

use tosajit_base::Escaped;
use tosajit_image::{Port, Tensor};
use tosajit_runtime::Side;

use crate::{ElementType, Error, Quantization};

/// The name, type and shape of an input or output. Its elements are dense, row-major and little-endian.
///
/// A block-scaled input or output `x` is two: its values `x`, and right after them its scales `x_scale`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    name: String,
    element_type: ElementType,
    unsigned: bool,
    read_as_signed: bool,
    /// The bits of the scale, and the zero point.
    quantization: Option<(u32, i64)>,
    shape: Option<Vec<usize>>,
    byte_len: usize,
}

impl TensorInfo {
    /// Stands in a shape for a dimension that depends on the inputs.
    pub const DYNAMIC: usize = usize::MAX;

    pub(crate) fn of_tensor(name: String, tensor: &Tensor) -> Result<Self, Error> {
        let element_type = ElementType::from_name(&tensor.element).ok_or_else(|| Error::Unsupported {
            message: format!("'{}' has the unsupported type {}", Escaped(&name), Escaped(&tensor.element)),
        })?;
        let (shape, byte_len) = (Some(tensor.shape.clone()), tensor.bytes);
        Ok(Self { name, element_type, unsigned: false, read_as_signed: false, quantization: None, shape, byte_len })
    }

    pub(crate) fn of_port(port: &Port) -> Result<Self, Error> {
        Ok(Self {
            unsigned: port.unsigned,
            read_as_signed: port.read_as_signed,
            quantization: port.scale.map(|scale| (scale.step.to_bits(), scale.zero_point)),
            ..Self::of_tensor(port.name.clone(), &port.tensor)?
        })
    }

    /// The same, with a shape that is not static.
    pub(crate) fn opened(self, shape: Option<Vec<usize>>) -> Self {
        Self { shape, byte_len: 0, ..self }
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
        self.quantization.map(|(scale, zero_point)| Quantization { scale: f32::from_bits(scale), zero_point })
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
        write!(f, "'{}' {sign}{}[{shape}]", Escaped(&self.name), self.element_type)
    }
}

/// What a graph or a model takes and gives.
pub(crate) struct Interface {
    pub(crate) inputs: Vec<TensorInfo>,
    pub(crate) outputs: Vec<TensorInfo>,
}

impl Interface {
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
}

#[inline]
pub(crate) fn check_count(side: Side, expected: usize, found: usize) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::from_runtime(tosajit_runtime::Error::BufferCount { side, expected, found }))
}
