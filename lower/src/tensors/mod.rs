//! The tensor IR: a graph of a few primitives, on flat tensors. A reshape is nothing here, as shapes live in the index
//! maps and the windows that need them. `verify.rs` has its invariants.

mod anchor;
mod build;
mod dequantized;
mod effect;
mod print;
mod verify;
mod weights;
mod window;

use smallvec::{SmallVec, smallvec};
use tosajit_frontend::{self as frontend, Op};

use crate::expr::{Range, Reducer};
use crate::formula::Formula;
use crate::ir::Elem;
use crate::layout::Layout;
pub use anchor::{Anchor, AnchorKind, Halves, Multiply, Product, Transform, storage_bias};
pub use build::{Builder, CENTRED, elem_of, element_of};
pub use dequantized::{Dequantized, Term};
pub use effect::Effect;
pub use print::{Line, print_regions};
pub use verify::verify;
pub use weights::{Blocks, Encoded, Groups, Matrix, PerBlock, PerGroup, ScaleOrder, TOTAL_BYTES, Weights, fit_nibbles};
pub use window::{Slide, Window, bounded, padded_shape};

/// The bytes of the largest splat that is kept among the constants.
const MAX_STORED_SPLAT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub usize);

#[derive(Default)]
pub struct Tensors<'a> {
    pub all: Vec<Tensor<'a>>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    pub effects: Vec<Effect<Tensors<'a>>>,
}

#[derive(Clone)]
pub struct Tensor<'a> {
    pub len: usize,
    pub elem: Elem,
    /// Bounds on an integer of up to 32 bits.
    pub range: Range,
    pub def: Def,
    /// The operator that it is part of.
    pub origin: Option<&'a Op>,
}

#[derive(Clone)]
pub enum Def {
    Input(usize),
    /// A splat or a `parameter` becomes part of the expressions that use it; any other constant is read from memory.
    Constant {
        data: frontend::Tensor,
        parameter: bool,
    },
    Map {
        operands: Vec<Id>,
        formula: Formula,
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
    Assemble {
        pieces: Vec<Piece>,
        /// The pieces are the few phases of one convolution, and whatever the result is laid over suits each of them.
        phased: bool,
    },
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

impl<'a> std::ops::Index<Id> for Tensors<'a> {
    type Output = Tensor<'a>;

    fn index(&self, id: Id) -> &Tensor<'a> {
        &self.all[id.0]
    }
}

impl<'a> Tensors<'a> {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (0..self.all.len()).map(Id)
    }

    pub fn data(&self, id: Id) -> Option<&frontend::Tensor> {
        if let Def::Constant { data, .. } = &self[id].def { Some(data) } else { None }
    }

    /// How often each tensor is an operand or an output.
    pub fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.all.len()];
        let operands = self.all.iter().flat_map(|tensor| tensor.def.operands());
        operands.chain(self.outputs.iter().copied()).for_each(|id| uses[id.0] += 1);
        uses
    }

    /// Takes out the effects, with each of their regions converted.
    pub fn take_effects<R, E>(
        &mut self,
        mut convert: impl FnMut(Tensors<'a>) -> Result<R, E>,
    ) -> Result<Vec<Effect<R>>, E> {
        self.effects.drain(..).map(|effect| effect.map_regions(&mut convert)).collect()
    }
}

impl Tensor<'_> {
    /// Whether its values are known to the expressions that use it.
    pub fn is_immediate(&self) -> bool {
        let Def::Constant { data, parameter } = &self.def else { return false };
        data.is_splat() || data.len() == 1 || (*parameter && self.elem.bytes() < 8)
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
}

impl Def {
    pub fn copy_of(id: Id) -> Def {
        Def::Map { operands: vec![id], formula: Formula::Copy }
    }

    pub fn operands(&self) -> SmallVec<[Id; 5]> {
        match self {
            Def::Input(_) | Def::Constant { .. } | Def::Result => smallvec![],
            Def::Map { operands, .. } | Def::Effect(operands) => operands[..].into(),
            Def::View { source, .. } | Def::Reduce { source, .. } => smallvec![*source],
            Def::Gather { values, index, .. } => smallvec![*values, index.indices],
            Def::Assemble { pieces, .. } => {
                let of_piece = |piece: &Piece| [Some(piece.source), piece.index.as_ref().map(|index| index.indices)];
                pieces.iter().flat_map(of_piece).flatten().collect()
            }
            Def::Anchor(anchor) => [anchor.input].into_iter().chain(anchor.side_operands()).collect(),
        }
    }

    /// The same definition, with each operand replaced.
    pub fn with_operands(mut self, mut replace: impl FnMut(Id) -> Id) -> Def {
        let mut visit = |id: &mut Id| *id = replace(*id);
        match &mut self {
            Def::Input(_) | Def::Constant { .. } | Def::Result => {}
            Def::Map { operands, .. } | Def::Effect(operands) => operands.iter_mut().for_each(visit),
            Def::View { source, .. } | Def::Reduce { source, .. } => visit(source),
            Def::Gather { values, index, .. } => [values, &mut index.indices].into_iter().for_each(visit),
            Def::Assemble { pieces, .. } => {
                for piece in pieces {
                    visit(&mut piece.source);
                    piece.index.iter_mut().for_each(|index| visit(&mut index.indices));
                }
            }
            Def::Anchor(anchor) => {
                visit(&mut anchor.input);
                if let Some(Weights::Matrix { id, .. } | Weights::Rows { id, .. } | Weights::Panels { id, .. }) =
                    anchor.product_mut().map(|product| &mut product.weights)
                {
                    visit(id);
                }
                if let Some(Groups { input_scales, corrections, .. }) =
                    anchor.product_mut().and_then(|product| product.groups.as_mut())
                {
                    [input_scales, corrections].into_iter().flatten().for_each(|tensor| visit(&mut tensor.id));
                }
            }
        }
        self
    }
}

/// The elements of a constant as expressions hold them: integers sign-extended, floats as bits. A splat gives one.
pub fn immediate_values(data: &frontend::Tensor) -> Vec<i32> {
    let bytes = data.stored_bytes();
    match data.element().bytes() {
        1 => bytes.iter().map(|&byte| (byte as i8).into()).collect(),
        2 => bytes.as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes).into()).collect(),
        size => bytes.as_chunks().0.iter().step_by(size / 4).map(|&bytes| i32::from_le_bytes(bytes)).collect(),
    }
}
