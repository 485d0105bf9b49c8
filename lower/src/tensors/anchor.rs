//! Computations over sliding windows of an NHWC tensor. Each shapes the loops of its kernel, and so anchors a group.

use super::Id;
use super::weights::Weights;
use super::window::Window;
use crate::expr::Reducer;
use crate::ir::Elem;

#[derive(Clone)]
pub struct Anchor {
    pub input: Id,
    pub window: Window,
    pub kind: AnchorKind,
}

#[derive(Clone)]
pub enum AnchorKind {
    Pool(Reducer),
    /// Each output channel sums over the window and all input channels.
    Contraction(Product),
    /// Each channel sums over its own window.
    Depthwise(Product),
}

/// `Σ (input - input_zero_point) * (weight - weight_zero_point)`, in 32 bits or as floats.
#[derive(Clone)]
pub struct Product {
    pub weights: Weights,
    pub input_zero_point: i32,
    pub weight_zero_point: i32,
    pub multiply: Multiply,
}

/// The operands of a multiply-accumulate: each lane sums `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiply {
    pub input: Elem,
    pub weight: Elem,
    pub depth: usize,
}

impl Multiply {
    /// For `smmla`. As an anchor's multiply, it reads an input in which each two pixels take turns, eight elements at a
    /// time.
    pub const MATRICES: Multiply = Multiply { input: Elem::I8, weight: Elem::I8, depth: 8 };

    /// One product for each lane, of the lane's own type. Every CPU has this.
    pub fn plain(elem: Elem) -> Multiply {
        Multiply { input: elem.computed(), weight: elem.computed(), depth: 1 }
    }

    /// The bytes of either operand that go into one lane.
    pub fn step_bytes(self) -> usize {
        self.depth * self.weight.bytes()
    }
}

/// What is added to a signed value to store it as `elem`.
pub fn storage_bias(elem: Elem) -> i32 {
    if elem == Elem::U8 { 128 } else { 0 }
}

impl Anchor {
    pub fn product(&self) -> Option<&Product> {
        match &self.kind {
            AnchorKind::Pool(_) => None,
            AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) => Some(product),
        }
    }

    pub fn product_mut(&mut self) -> Option<&mut Product> {
        match &mut self.kind {
            AnchorKind::Pool(_) => None,
            AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) => Some(product),
        }
    }

    pub fn is_depthwise(&self) -> bool {
        matches!(self.kind, AnchorKind::Depthwise(_))
    }

    /// The tensor of weights, unless they are packed while compiling.
    pub fn weights(&self) -> Option<Id> {
        match self.product()?.weights {
            Weights::Matrix { id, .. } | Weights::Panels { id, .. } => Some(id),
            Weights::Constant { .. } => None,
        }
    }
}
