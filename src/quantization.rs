//! Between floats and the integers of a quantized input or output.

use std::iter::zip;

use tosajit_runtime::with_default_float_mode;

use crate::{Error, TensorInfo};

/// What the integers of an input or output stand for: `q` is `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// Positive and finite.
    pub scale: f32,
    /// Unsigned, if the tensor [is](TensorInfo::is_unsigned).
    pub zero_point: i64,
}

/// An `f32` in memory of any alignment.
type Float = [u8; 4];

impl TensorInfo {
    /// Rounds `floats` to the tensor's integers, as TensorFlow Lite does, and holds them to their range. A run does that
    /// by itself for an [`Input`](crate::Input) of `f32`.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the tensor is not quantized, a float is NaN, or `bytes` is not the room for as many elements.
    pub fn quantize(&self, floats: &[f32], bytes: &mut [u8]) -> Result<(), Error> {
        self.quantize_bytes(crate::Input::new(floats).bytes, bytes)
    }

    /// The numbers that the tensor's `bytes` stand for. A run does that by itself for an [`Output`](crate::Output) of `f32`.
    ///
    /// # Errors
    /// [`Error::Buffer`] if the tensor is not quantized, or `floats` is not the room for as many elements.
    pub fn dequantize(&self, bytes: &[u8], floats: &mut [f32]) -> Result<(), Error> {
        self.dequantize_bytes(bytes, crate::Output::new(floats).bytes)
    }

    pub(crate) fn quantize_bytes(&self, floats: &[u8], bytes: &mut [u8]) -> Result<(), Error> {
        let (floats, steps) = (floats.as_chunks().0, self.steps(floats.len(), bytes.len())?);
        let is_nan = |float: &Float| u32::from_le_bytes(*float) << 1 > f32::INFINITY.to_bits() << 1;
        // With no early exit, the first is a vector loop.
        if floats.iter().fold(false, |found, float| found | is_nan(float)) {
            let position = floats.iter().position(is_nan).unwrap_or_default();
            return Err(Error::Buffer { message: format!("{self} has no integer for the NaN at position {position}") });
        }
        with_default_float_mode(|| match self.element_type().bytes() {
            1 => steps.round::<1>(floats, bytes),
            2 => steps.round::<2>(floats, bytes),
            _ => steps.round::<4>(floats, bytes),
        });
        Ok(())
    }

    pub(crate) fn dequantize_bytes(&self, bytes: &[u8], floats: &mut [u8]) -> Result<(), Error> {
        let (steps, floats) = (self.steps(floats.len(), bytes.len())?, floats.as_chunks_mut().0);
        with_default_float_mode(|| match self.element_type().bytes() {
            1 => steps.expand::<1>(bytes, floats),
            2 => steps.expand::<2>(bytes, floats),
            _ => steps.expand::<4>(bytes, floats),
        });
        Ok(())
    }

    /// For buffers of these lengths in bytes.
    fn steps(&self, floats: usize, bytes: usize) -> Result<Steps, Error> {
        let refuse = |message| Err(Error::Buffer { message });
        let Some(Quantization { scale, zero_point }) = self.quantization() else {
            return refuse(format!("{self} is not quantized"));
        };
        let count = floats / size_of::<f32>();
        if count * self.element_type().bytes() != bytes {
            return refuse(format!("{count} elements of {self} do not take {bytes} bytes"));
        }
        let (least, greatest) = self.element_type().int_range();
        let (least, greatest) = if self.is_unsigned() { (0, greatest - least) } else { (least, greatest) };
        Ok(Steps { scale, zero_point, least, greatest })
    }
}

#[derive(Clone, Copy)]
struct Steps {
    scale: f32,
    zero_point: i64,
    least: i64,
    greatest: i64,
}

impl Steps {
    fn round<const WIDTH: usize>(self, floats: &[Float], bytes: &mut [u8]) {
        for (float, element) in zip(floats, bytes.as_chunks_mut::<WIDTH>().0) {
            let steps = f32::from_le_bytes(*float) / self.scale;
            // Ties go away from 0. `round` would be a call on the first x86-64.
            let whole = (steps + 0.5f32.next_down().copysign(steps)) as i64;
            let held = whole.saturating_add(self.zero_point).clamp(self.least, self.greatest);
            element.copy_from_slice(&held.to_le_bytes()[..WIDTH]);
        }
    }

    fn expand<const WIDTH: usize>(self, bytes: &[u8], floats: &mut [Float]) {
        for (element, float) in zip(bytes.as_chunks::<WIDTH>().0, floats) {
            let mut wide = [0; 8];
            wide[8 - WIDTH..].copy_from_slice(element);
            let unused = 64 - 8 * WIDTH;
            let value = if self.least == 0 {
                (u64::from_le_bytes(wide) >> unused) as i64
            } else {
                i64::from_le_bytes(wide) >> unused
            };
            *float = (self.scale * value.saturating_sub(self.zero_point) as f32).to_le_bytes();
        }
    }
}
