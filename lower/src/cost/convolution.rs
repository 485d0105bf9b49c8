//! A whole convolution, in order to choose how it is computed.

use crate::target::Target;

/// For each register that a transform reads or writes in a block: two additions, its loads and stores on both sides, and
/// their way through the L2.
const TRANSFORM: f64 = 10.0;
/// Two more kernels, and a weaker start for each of more and shorter sums.
const TRANSFORM_SETUP: f64 = 20_000.0;

#[derive(Clone, Copy)]
pub struct Convolution {
    /// The cost of all its tiles.
    pub multiplying: f64,
    pub weight_bytes: usize,
    /// The registers that pass through Winograd's transforms.
    pub transformed: usize,
}

impl Convolution {
    /// Weights arrive during the multiplies, so the slower of the two counts.
    pub(super) fn cost(&self, target: &Target) -> f64 {
        let transforms =
            if self.transformed == 0 { 0.0 } else { TRANSFORM * self.transformed as f64 + TRANSFORM_SETUP };
        self.multiplying.max(self.weight_bytes as f64 * target.tuning.prices.fetched_byte) + transforms
    }
}
