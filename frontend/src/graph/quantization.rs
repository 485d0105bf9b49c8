//! What the integers of a quantized input or output stand for.

use super::{FloatBits, Type};

/// An integer `q` stands for `scale * (q - zero_point)`. No operator reads this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantization {
    /// Positive and finite, also as an `f32`.
    pub scale: FloatBits,
    pub zero_point: i64,
}

impl Quantization {
    /// From an element type of MLIR, if that has one scale for the whole tensor.
    pub fn from_mlir(element: &str) -> Option<Self> {
        let (_, parameters) = element.strip_prefix("!quant.uniform<")?.strip_suffix('>')?.split_once(", ")?;
        let (scale, zero_point) = parameters.split_once(':').unwrap_or((parameters, "0"));
        let scale = scale.parse().ok().filter(|&scale: &f64| scale as f32 > 0.0 && (scale as f32).is_finite())?;
        Some(Self { scale: FloatBits(scale), zero_point: zero_point.parse().ok()? })
    }

    /// The element type of MLIR, for integers that are stored as in `ty`.
    pub fn to_mlir(self, ty: &Type) -> String {
        let sign = if ty.is_unsigned() { 'u' } else { 'i' };
        format!("!quant.uniform<{sign}{}:f32, {}>", ty.element().bits(), Self::pair(self.scale.0, self.zero_point))
    }

    /// `scale:zero_point`. A float of MLIR must have a point.
    pub(crate) fn pair(scale: f64, zero_point: i64) -> String {
        let scale = format!("{scale:?}");
        let scale = if scale.contains('.') { scale } else { scale.replace('e', ".0e") };
        if zero_point == 0 { scale } else { format!("{scale}:{zero_point}") }
    }
}
