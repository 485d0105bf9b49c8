//! The stretches of adjacent input elements that a sum is over.

use crate::fuse::Feed;
use crate::tensors::{Product, Weights, Window};

/// How a pixel's sum is laid out in the input.
pub struct Runs {
    /// The loops over taps: a count, and a stride in elements.
    pub loops: [(usize, i64); 2],
    pub length: usize,
}

impl Runs {
    pub fn of(window: &Window, product: &Product, feed: &Feed) -> Runs {
        let loops = [0, 1].map(|axis| (window.kernel[axis], feed.strides[1 + axis] * window.dilation[axis] as i64));
        let mut runs = Runs { loops, length: window.input[3] };
        // Weights that are packed at run time are padded for each tap.
        let is_padded = !matches!(product.weights, Weights::Constant { .. } | Weights::Matrix { .. })
            && !runs.length.is_multiple_of(product.multiply.depth);
        let mergeable = !is_padded && product.groups.is_none();
        for (count, stride) in runs.loops.iter_mut().rev() {
            if *count > 1 && (*stride != runs.length as i64 || !mergeable) {
                break;
            }
            runs.length *= std::mem::replace(count, 1);
        }
        runs
    }

    pub fn count(&self) -> usize {
        self.loops[0].0 * self.loops[1].0
    }
}
