//! Where the windows of a convolution or a pool lie.

use tosajit_frontend::{AttrName, Attributes};

use crate::error::Result;
use crate::file::schema::padding::{SAME, VALID};
use crate::legalize::positive;
use crate::tosa::Val;

/// Along one axis.
#[derive(Clone, Copy)]
pub struct Window {
    pub taps: i64,
    pub stride: i64,
    pub dilation: i64,
    is_padded: bool,
}

impl Window {
    pub fn new(padding: i8, taps: impl TryInto<i32>, stride: i32, dilation: i32) -> Result<Self> {
        ensure!(matches!(padding, SAME | VALID), "its padding is of the unknown kind {padding}");
        let taps = positive(taps.try_into().unwrap_or(i32::MAX), "the size of a window")? as i64;
        let (stride, dilation) = (positive(stride, "a stride")? as i64, positive(dilation, "a dilation")? as i64);
        Ok(Self { taps, stride, dilation, is_padded: padding == SAME })
    }

    pub fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    /// The padding before and after an axis of this size. The second is negative if the last window ends early.
    pub fn sides(self, size: usize) -> Result<[i64; 2]> {
        let size = size as i64;
        let reach = if self.is_padded { size - 1 } else { size - self.span() };
        ensure!(reach >= 0, "its window of {} is larger than its input of {size}", self.span());
        let total = reach / self.stride * self.stride + self.span() - size;
        Ok([total.max(0) / 2, total - total.max(0) / 2])
    }
}

/// TOSA wants the windows to end where the input does. So this gives the input that they cover, with their `pad` and
/// `stride`. There is a window for each axis after the first, until they run out.
pub fn fit<'a>(mut input: Val<'a>, windows: &[Window]) -> Result<(Val<'a>, Attributes)> {
    ensure!(input.rank() == windows.len() + 2, "its input must have rank {}", windows.len() + 2);
    let mut pad = Vec::new();
    for (axis, window) in (1..).zip(windows) {
        let [before, after] = window.sides(input.shape()[axis])?;
        input = input.frame(axis, [0, after.min(0)], 0)?;
        pad.extend([before, after.max(0)]);
    }
    let strides = Vec::from_iter(windows.iter().map(|window| window.stride));
    Ok((input, Attributes::new().with(AttrName::Pad, pad).with(AttrName::Stride, strides)))
}
