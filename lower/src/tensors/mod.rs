//! The graph in terms of a few primitives, on flat tensors. A reshape is nothing here: shapes live in the index maps
//! and windows that need them.

mod bands;
mod blocks;
mod convolutions;
mod decompose;
mod effects;
mod elementwise;
mod fourier;
mod movement;
mod operands;
mod products;
mod reductions;
mod wide_sums;
mod window;

use tosajit_frontend::{self as frontend, Op};

use crate::expr::{Range, Reducer};
use crate::formula::Formula;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::{Int8Dot, Target};
pub use bands::split_into_bands;
pub use blocks::Blocks;
pub use decompose::decompose;
pub use effects::Effect;
pub use products::MAX_UNROLLED_TAPS;
pub use window::{Window, padded_shape};

/// The bytes of the largest splat that is kept among the constants.
const MAX_STORED_SPLAT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub usize);

/// Each tensor follows its operands.
#[derive(Default)]
pub struct Tensors<'a> {
    pub all: Vec<Tensor<'a>>,
    pub inputs: Vec<Id>,
    /// Distinct, and each computed: neither an input nor a constant.
    pub outputs: Vec<Id>,
    pub effects: Vec<Effect<Tensors<'a>>>,
}

pub struct Tensor<'a> {
    pub len: usize,
    pub elem: Elem,
    pub range: Range,
    pub def: Def<'a>,
    pub origin: Option<&'a Op>,
}

#[derive(Clone)]
pub enum Def<'a> {
    Input(usize),
    /// A splat or a `parameter` becomes part of the expressions that use it; any other constant is read from memory.
    Constant {
        data: frontend::Tensor,
        parameter: bool,
    },
    /// The operands all have the result's length.
    Map {
        operands: Vec<Id>,
        formula: Formula<'a>,
    },
    View {
        source: Id,
        layout: Layout,
    },
    /// Reduces the middle axis of a source of shape `[_, count, inner]`.
    Reduce {
        source: Id,
        reducer: Reducer,
        count: usize,
        inner: usize,
    },
    /// The element of `values` at `layout`, moved on by `index`.
    Gather {
        values: Id,
        layout: Layout,
        index: Index,
    },
    /// Pieces that together cover the result. Only indexed ones overlap others, and then the later one wins.
    Assemble(Vec<Piece>),
    Anchor(Box<Anchor>),
    /// The next of `Tensors::effects`, on these operands. It has no elements: its results are the tensors right after it.
    Effect(Vec<Id>),
    Result,
}

/// An offset that depends on data: `stride` times the element of `indices` at `layout`, which is within `0..=max`.
#[derive(Clone)]
pub struct Index {
    pub indices: Id,
    pub layout: Layout,
    pub stride: usize,
    pub max: usize,
    /// The indices are the user's, and may be out of range.
    pub checked: bool,
}

#[derive(Clone)]
pub struct Piece {
    pub source: Id,
    pub layout: Layout,
    pub index: Option<Index>,
}

/// A computation over sliding windows of an NHWC tensor. It shapes the loops of its kernel.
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

/// `Σ input * (weight - zero_point)`, with the input as it is stored: an unsigned one is 128 more than its value.
#[derive(Clone)]
pub struct Product {
    pub multiply: Multiply,
    pub weights: Weights,
    /// What is still to be subtracted from `weights`.
    pub zero_point: i32,
}

#[derive(Clone)]
pub enum Weights {
    /// The weight for a channel and a position in the window, all its axes flattened, is at these strides.
    Constant { data: frontend::Tensor, batch: usize, channel: usize, position: usize },
    /// Constant too, with a row of whole blocks for each channel. The tile decodes them.
    Blocks { blocks: Blocks, batch: usize },
    /// Made at run time, ready to be multiplied. The strides are in elements; a step is `depth` positions.
    Packed { id: Id, batch: usize, channel: usize, step: usize },
}

/// The operands of the target's multiply-accumulate: each lane sums `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiply {
    pub input: Elem,
    pub weight: Elem,
    pub depth: usize,
}

impl Multiply {
    /// One product for each lane, of the lane's own type.
    pub fn plain(elem: Elem) -> Multiply {
        Multiply { input: elem.computed(), weight: elem.computed(), depth: 1 }
    }

    pub fn best(elem: Elem, target: &Target) -> Multiply {
        let (input, weight, depth) = match target.int8_dot {
            _ if elem.bytes() > 2 => return Multiply::plain(elem),
            Int8Dot::UnsignedQuads if elem == Elem::I16 => (Elem::I16, Elem::I16, 2),
            Int8Dot::SignedQuads | Int8Dot::ComposedQuads | Int8Dot::Matrix if elem == Elem::I16 => {
                (Elem::I16, Elem::I16, 1)
            }
            Int8Dot::Widening => (Elem::I16, Elem::I16, 1),
            Int8Dot::Pairs => (Elem::I16, Elem::I16, 2),
            Int8Dot::UnsignedQuads => (Elem::U8, Elem::I8, 4),
            Int8Dot::SignedQuads | Int8Dot::ComposedQuads | Int8Dot::Matrix => (Elem::I8, Elem::I8, 4),
        };
        Multiply { input, weight, depth }
    }

    /// For `smmla` on an input in which each two pixels take turns, eight elements at a time.
    pub const MATRICES: Multiply = Multiply { input: Elem::I8, weight: Elem::I8, depth: 8 };

    /// The bytes of either operand that go into one lane.
    pub fn step_bytes(self) -> usize {
        self.depth * self.weight.bytes()
    }
}

/// What is added to a signed value to store it as `elem`.
pub fn storage_bias(elem: Elem) -> i32 {
    if elem == Elem::U8 { 128 } else { 0 }
}

impl<'a> std::ops::Index<Id> for Tensors<'a> {
    type Output = Tensor<'a>;

    fn index(&self, id: Id) -> &Tensor<'a> {
        &self.all[id.0]
    }
}

impl Tensor<'_> {
    /// Whether its values are known to the expressions that use it.
    pub fn is_immediate(&self) -> bool {
        matches!(&self.def, Def::Constant { data, parameter } if *parameter && self.elem.bytes() < 8 || data.is_splat() || data.len() == 1)
    }

    /// Whether it has its place in memory before a run. A large splat is filled in by a kernel, if it is ever stored.
    pub fn is_given(&self) -> bool {
        match &self.def {
            Def::Constant { data, .. } => !data.is_splat() || self.bytes() <= MAX_STORED_SPLAT,
            def => matches!(def, Def::Input(_)),
        }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.elem.bytes()
    }

    pub fn operands(&self) -> Vec<Id> {
        let mut operands = Vec::new();
        self.def.clone().with_operands(|id| {
            operands.push(id);
            id
        });
        operands
    }
}

impl Def<'_> {
    /// The same definition, with each operand replaced.
    pub fn with_operands(mut self, mut replace: impl FnMut(Id) -> Id) -> Self {
        let mut visit = |id: &mut Id| *id = replace(*id);
        match &mut self {
            Def::Input(_) | Def::Constant { .. } | Def::Result => {}
            Def::Map { operands, .. } | Def::Effect(operands) => operands.iter_mut().for_each(visit),
            Def::View { source, .. } | Def::Reduce { source, .. } => visit(source),
            Def::Gather { values, index, .. } => [values, &mut index.indices].into_iter().for_each(visit),
            Def::Assemble(pieces) => {
                for piece in pieces {
                    visit(&mut piece.source);
                    piece.index.iter_mut().for_each(|index| visit(&mut index.indices));
                }
            }
            Def::Anchor(anchor) => {
                visit(&mut anchor.input);
                if let AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) = &mut anchor.kind
                    && let Weights::Packed { id, .. } = &mut product.weights
                {
                    visit(id);
                }
            }
        }
        self
    }
}

impl Anchor {
    pub fn product(&self) -> Option<&Product> {
        match &self.kind {
            AnchorKind::Pool(_) => None,
            AnchorKind::Contraction(product) | AnchorKind::Depthwise(product) => Some(product),
        }
    }

    pub fn packed_weights(&self) -> Option<Id> {
        match self.product()?.weights {
            Weights::Packed { id, .. } => Some(id),
            Weights::Constant { .. } | Weights::Blocks { .. } => None,
        }
    }
}

/// The elements of a constant as expressions hold them: integers sign-extended, floats as bits. A splat gives one.
pub fn immediate_values(data: &frontend::Tensor) -> Vec<i32> {
    (0..if data.is_splat() { 1 } else { data.len() }).map(|index| data.int(index) as i32).collect()
}
