//! FFT2D and RFFT2D, as Stockham's radix-2 algorithm: each pass is a map over views of the one before, in natural order.

use std::f64::consts::PI;

use tosajit_frontend::{AttrName, Op, OpKind};

use super::Translator;
use crate::formula::Formula;
use crate::layout::Layout;
use crate::tensors::Id;

impl Translator<'_, '_> {
    /// The real and the imaginary part.
    pub fn fourier(&mut self, op: &Op) -> [Id; 2] {
        let (real, shape) = (self.number(op.operands[0]), self.graph.shape(op.operands[0]));
        let (rows, width) = (shape[0] * shape[1], shape[2]);
        let imaginary = match op.operands.get(1) {
            Some(&value) => self.number(value),
            None => self.out.splat(self.out[real].elem, 0, rows * width),
        };
        let turn = if op.kind == OpKind::Fft2d && op.flag(AttrName::Inverse) { 1.0 } else { -1.0 };
        let parts = self.transform([real, imaginary], [shape[0], shape[1], width], turn);
        // Transposed, the rows too are transformed side by side in the lanes.
        let parts = parts.map(|part| self.out.view(part, Layout::forward([(width, 1), (rows, width)], 0)));
        let parts = self.transform(parts, [1, width, rows], turn);
        let kept = Layout::forward([(rows, 1), (self.graph.shape(op.result())[2], rows)], 0);
        parts.map(|part| {
            let part = self.out.view(part, kept.clone());
            self.encoded(part, self.graph.element(op.result()))
        })
    }

    /// Transforms the middle axis. Before each pass, it holds `done` frequencies of each of its interleaved sequences.
    fn transform(&mut self, mut parts: [Id; 2], [outer, count, inner]: [usize; 3], turn: f64) -> [Id; 2] {
        let (elem, range) = (self.out[parts[0]].elem, self.out[parts[0]].range);
        for done in (0..count.ilog2()).map(|pass| 1 << pass) {
            let half = count / done / 2 * inner;
            let [even, odd] = [0, half].map(|offset| {
                let layout = Layout::forward([(outer, count * inner), (2, 0), (done, 2 * half), (half, 1)], offset);
                parts.map(|part| self.out.view(part, layout.clone()))
            });
            let [cos, sin, negated_sin] = [(0.5, 1.0), (0.0, turn), (0.0, -turn)].map(|(phase, sign)| {
                let factors = (0..2 * done).map(|k| sign * sin_pi(k as f64 / done as f64 + phase));
                let factors = self.out.floats(elem, factors);
                self.out.spread(factors, outer, half)
            });
            parts = [[even[0], odd[0], cos, odd[1], negated_sin], [even[1], odd[1], cos, odd[0], sin]]
                .map(|operands| self.out.map_within(elem, range, operands.to_vec(), Formula::Butterfly));
        }
        parts
    }
}

/// `sin(π x)`, exactly 0 for a whole `x`.
fn sin_pi(x: f64) -> f64 {
    (PI * x.fract()).sin() * if x.floor() % 2.0 == 0.0 { 1.0 } else { -1.0 }
}
