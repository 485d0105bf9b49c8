//! Computations over sliding windows of an NHWC tensor. Each shapes the loops of its kernel, and so anchors a group.

use super::Id;
use super::weights::{Groups, Weights};
use super::window::Window;
use crate::expr::Reducer;
use crate::ir::Elem;
use crate::target::Accumulator;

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
    Transform(Transform),
}

/// A step of Winograd's F(2×2, 3×3), on each channel by itself. A transformed block is a column of 16 pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    /// From a window of 4×4. Each step computes in the type that it names.
    Input(Elem),
    /// To 2×2 pixels.
    Output(Elem),
}

impl Transform {
    /// The rows and columns that one window gives.
    pub fn yields(self) -> [usize; 2] {
        if let Transform::Output(_) = self { [2, 2] } else { [16, 1] }
    }

    /// Sums of f16 could overflow where the convolution's own would not. So the inputs and the weights are each this
    /// many times too small, and the last step makes up for both.
    pub const HALVES_HEADROOM: f64 = 4.0;
}

/// `Σ (input - input_zero_point) * (weight - weight_zero_point)`, in 32 bits or as floats.
#[derive(Clone)]
pub struct Product {
    pub weights: Weights,
    pub input_zero_point: i32,
    pub weight_zero_point: i32,
    pub multiply: Multiply,
    /// The error of a float sum must be in proportion to its own terms, and not just to the input's greatest.
    pub is_local: bool,
    pub groups: Option<Groups>,
    pub halves: Option<Halves>,
}

/// What the graph says of a product whose operands are f32 here, and floats of 16 bits there.
#[derive(Clone, Copy)]
pub struct Halves {
    pub elem: Elem,
    /// It asks for sums of f16.
    pub are_sums: bool,
}

impl Product {
    /// How many different matrices the window's batches have.
    pub fn batches(&self) -> usize {
        match &self.weights {
            _ if self.groups.is_some() => 1,
            Weights::Matrix { matrix, .. } | Weights::Rows { matrix, .. } | Weights::Constant { matrix, .. } => {
                matrix.batches
            }
            Weights::Panels { panels, .. } => panels.batches,
        }
    }
}

/// The operands of a multiply-accumulate: each lane sums `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiply {
    pub input: Elem,
    pub weight: Elem,
    pub depth: usize,
    pub accumulator: Accumulator,
}

impl Multiply {
    /// For `smmla`. As an anchor's multiply, it reads an input in which each two pixels take turns, eight elements at a
    /// time.
    pub const MATRICES: Multiply = Multiply::of(Elem::I8, 8);

    /// On x86, whose multiplies of bytes need one side to be unsigned. Without VNNI the weights must fit four bits, so
    /// that pairs of products can be added up as i16.
    pub const UNSIGNED_WEIGHTS: Multiply = Multiply { weight: Elem::U8, ..Multiply::of(Elem::I8, 4) };

    pub const HALVES: Multiply = Multiply { accumulator: Accumulator::Halves, ..Multiply::of(Elem::F16, 1) };

    pub const fn of(elem: Elem, depth: usize) -> Multiply {
        Multiply { input: elem, weight: elem, depth, accumulator: Accumulator::Words }
    }

    /// Of i8, f16, bf16 or f32, into the matrix.
    pub fn outer(elem: Elem) -> Multiply {
        Multiply { accumulator: Accumulator::Matrix, ..Multiply::of(elem, 4 / elem.bytes()) }
    }

    pub fn is_outer(self) -> bool {
        self.accumulator == Accumulator::Matrix
    }

    /// What weights are, if their tensor has `elem`s.
    pub fn weights_in(self, elem: Elem) -> Elem {
        if self.weight.is_half() { self.weight } else { elem }
    }

    /// One product for each lane, of the lane's own type. Every CPU has this.
    pub fn plain(elem: Elem) -> Multiply {
        Multiply::of(elem.computed(), 1)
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
            AnchorKind::Pool(_) | AnchorKind::Transform(_) => None,
            AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) => Some(product),
        }
    }

    pub fn product_mut(&mut self) -> Option<&mut Product> {
        match &mut self.kind {
            AnchorKind::Pool(_) | AnchorKind::Transform(_) => None,
            AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) => Some(product),
        }
    }

    /// The type in which it reads its input, unless any will do.
    pub fn input_elem(&self) -> Option<Elem> {
        match self.kind {
            AnchorKind::Transform(Transform::Input(elem) | Transform::Output(elem)) => Some(elem),
            _ => self.product().map(|product| product.multiply.input),
        }
    }

    pub fn accumulator(&self) -> Accumulator {
        match self.product() {
            Some(product) => product.multiply.accumulator,
            None if self.input_elem() == Some(Elem::F16) => Accumulator::Halves,
            None => Accumulator::Words,
        }
    }

    pub fn is_depthwise(&self) -> bool {
        matches!(self.kind, AnchorKind::Depthwise(_))
    }

    /// The operands beside the input: the weights, unless they are packed while compiling, and what groups need.
    pub fn side_operands(&self) -> impl Iterator<Item = Id> {
        let weights = self.product().and_then(|product| match product.weights {
            Weights::Matrix { id, .. } | Weights::Rows { id, .. } | Weights::Panels { id, .. } => Some(id),
            Weights::Constant { .. } => None,
        });
        let groups = self.product().and_then(|product| product.groups.as_ref());
        let per_group = groups.into_iter().flat_map(|groups| [groups.input_scales, groups.corrections]).flatten();
        weights.into_iter().chain(per_group.map(|tensor| tensor.id))
    }
}
