//! The geometry of sliding windows.

use std::ops::Range;

/// Padding is stored, so it is limited. This keeps all arithmetic on addresses far from overflow.
const MAX_ELEMENTS: usize = 1 << 32;

/// Depthwise kernels of more taps than this are loops over single taps, and not unrolled dot products.
const MAX_UNROLLED_TAPS: usize = 81;

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub struct Slide {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad: [usize; 2],
}

impl Slide {
    /// Adjacent taps, one step apart, without padding.
    pub fn plain(output: usize, kernel: usize) -> Slide {
        Slide { input: output + kernel - 1, output, kernel, stride: 1, dilation: 1, pad: [0, 0] }
    }

    pub fn span(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The windows that do not lie wholly in the padding: their outputs, their inputs, and how they slide over those.
    pub fn trimmed(self) -> Option<(Range<usize>, Range<usize>, Slide)> {
        let (before, span) = (self.pad[0], self.span());
        let outputs = (before + 1).saturating_sub(span).div_ceil(self.stride)
            ..self.output.min((before + self.input).div_ceil(self.stride));
        if outputs.len() == self.output {
            return Some((outputs, 0..self.input, self));
        }
        let padded = outputs.start * self.stride..outputs.clone().last()? * self.stride + span;
        let inputs = padded.start.saturating_sub(before)..(padded.end - before).min(self.input);
        let pad = [before.saturating_sub(padded.start), padded.end.saturating_sub(before + self.input)];
        let slide = Slide { input: inputs.len(), output: outputs.len(), pad, ..self };
        Some((outputs, inputs, slide))
    }
}

#[derive(Clone, Copy)]
pub struct Window {
    pub input: [usize; 4],
    pub output: [usize; 4],
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// Top, bottom, left and right.
    pub pad: [usize; 4],
    /// The bits of the value that stands in the padding.
    pub fill: i64,
}

impl Window {
    /// `channels` are those of the input and of the output.
    pub fn new(batches: usize, [y, x]: [Slide; 2], channels: [usize; 2], fill: i64) -> Result<Window, &'static str> {
        let window = Window {
            input: [batches, y.input, x.input, channels[0]],
            output: [batches, y.output, x.output, channels[1]],
            kernel: [y.kernel, x.kernel],
            stride: [y.stride, x.stride],
            dilation: [y.dilation, x.dilation],
            pad: [y.pad[0], y.pad[1], x.pad[0], x.pad[1]],
            fill,
        };
        bounded(&padded_shape(window.input, window.pad))?;
        Ok(window)
    }

    pub fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// Whether a depthwise tile has all the taps in one stretch of code.
    pub fn is_unrolled(&self) -> bool {
        self.taps() <= MAX_UNROLLED_TAPS
    }

    /// How many rows (axis 0) or columns (axis 1) one window reaches over.
    pub fn span(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilation[axis] + 1
    }
}

/// Refuses a padded input that is too large.
pub fn bounded(shape: &[usize]) -> Result<(), &'static str> {
    match shape.iter().copied().try_fold(1, usize::checked_mul) {
        Some(..=MAX_ELEMENTS) => Ok(()),
        _ => Err("its padded input has more than 2^32 elements"),
    }
}

pub fn padded_shape([n, h, w, c]: [usize; 4], [top, bottom, left, right]: [usize; 4]) -> [usize; 4] {
    [n, top + h + bottom, left + w + right, c]
}
