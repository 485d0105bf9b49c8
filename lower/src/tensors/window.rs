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

/// Some outputs of a pool, which slide over the inputs from `input` on. If the slide has one output, it is theirs all.
pub struct Clip {
    pub outputs: Range<usize>,
    pub input: usize,
    pub slide: Slide,
}

impl Slide {
    /// Adjacent taps, one step apart, without padding.
    pub fn plain(output: usize, kernel: usize) -> Slide {
        Slide { input: output + kernel - 1, output, kernel, stride: 1, dilation: 1, pad: [0, 0] }
    }

    pub fn span(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The taps that meet the input for some output, the inputs that they reach, and how they slide over those.
    pub fn meeting(self) -> Option<(Range<usize>, Range<usize>, Slide)> {
        let (before, travel) = (self.pad[0], (self.output - 1) * self.stride);
        let taps = before.saturating_sub(travel).div_ceil(self.dilation)
            ..self.kernel.min((before + self.input).div_ceil(self.dilation));
        if taps.len() == self.kernel {
            return Some((taps, 0..self.input, self));
        }
        let (inputs, pad) = self.within(taps.start * self.dilation..taps.clone().last()? * self.dilation + travel + 1);
        Some((taps.clone(), inputs.clone(), Slide { input: inputs.len(), kernel: taps.len(), pad, ..self }))
    }

    /// The inputs in a range of the padded axis, and the padding on either side of them.
    fn within(&self, padded: Range<usize>) -> (Range<usize>, [usize; 2]) {
        let before = self.pad[0];
        let inputs = padded.start.saturating_sub(before)..(padded.end - before).min(self.input);
        (inputs, [before.saturating_sub(padded.start), padded.end.saturating_sub(before + self.input)])
    }

    /// Whether a pool's window is so much longer than its input that `clipped` shortens it.
    pub fn is_clipped(&self) -> bool {
        self.kernel > self.input * if self.output == 1 { 1 } else { 2 }
    }

    /// A pool's outputs in up to three runs: those whose windows end within the input, those whose windows hold all of
    /// it, and those whose windows start within it.
    pub fn clipped(self) -> Vec<Clip> {
        let Slide { input, output, kernel, stride, pad: [before, _], .. } = self;
        if !self.is_clipped() {
            return vec![Clip { outputs: 0..output, input: 0, slide: self }];
        }
        let head = (before + input).saturating_sub(kernel).div_ceil(stride).min(output);
        let tail = (before / stride + 1).min(output);
        let clip = |outputs: Range<usize>, first: usize, kernel: usize, side: Option<usize>| {
            let (output, mut pad) = (if side.is_some() { outputs.len() } else { 1 }, [0; 2]);
            side.into_iter().for_each(|side| pad[side] = (output - 1) * stride);
            Clip { outputs, input: first, slide: Slide { input: kernel, output, kernel, pad, ..self } }
        };
        let head_clip = (head > 0).then(|| clip(0..head, 0, (head - 1) * stride + kernel - before, Some(0)));
        let middle = (head < tail).then(|| clip(head..tail, 0, input, None));
        let tail_clip = (tail < output)
            .then(|| clip(tail..output, tail * stride - before, before + input - tail * stride, Some(1)));
        [head_clip, middle, tail_clip].into_iter().flatten().collect()
    }

    /// The windows that do not lie wholly in the padding: their outputs, their inputs, and how they slide over those.
    pub fn trimmed(self) -> Option<(Range<usize>, Range<usize>, Slide)> {
        let (before, span) = (self.pad[0], self.span());
        let outputs = (before + 1).saturating_sub(span).div_ceil(self.stride)
            ..self.output.min((before + self.input).div_ceil(self.stride));
        if outputs.len() == self.output {
            return Some((outputs, 0..self.input, self));
        }
        let (inputs, pad) = self.within(outputs.start * self.stride..outputs.clone().last()? * self.stride + span);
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
