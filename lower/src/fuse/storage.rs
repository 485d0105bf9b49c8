//! How a tensor lies in memory. Its producer writes it the way that the windows over it want to read it, so that they
//! meet no borders and no conversions.

use crate::ir::Elem;
use crate::layout::{Layout, dense_strides};
use crate::tensors::{Anchor, AnchorKind, Id, padded_shape};

#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// The tensor whose values it holds.
    pub tensor: Id,
    /// Wider than the tensor's own type, or unsigned, if a multiply wants that.
    pub elem: Elem,
    pub len: usize,
    pub padding: Option<Padding>,
}

/// A border of `fill` around the rows and columns of an NHWC tensor.
#[derive(Clone, Copy, Debug)]
pub struct Padding {
    pub shape: [usize; 4],
    /// Top, bottom, left and right.
    pub pad: [usize; 4],
    pub fill: i64,
}

/// What an anchor needs of its input.
#[derive(Clone, Copy)]
pub struct Wish {
    pub elem: Option<Elem>,
    pub padding: Option<Padding>,
    /// Its last step reads a few elements past a run, and multiplies them by zero.
    pub overreads: bool,
}

impl Wish {
    pub fn of(anchor: &Anchor) -> Wish {
        let window = anchor.window;
        let padding =
            (window.pad != [0; 4]).then_some(Padding { shape: window.input, pad: window.pad, fill: window.fill });
        let overreads = matches!(&anchor.kind, AnchorKind::Contraction(product) if !window.input[3].is_multiple_of(product.multiply.depth));
        Wish { elem: anchor.input_elem().map(Elem::stored), padding, overreads }
    }
}

impl Storage {
    /// The storage that grants the first of `wishes`, and as many others as agree with it.
    pub fn granting(self, wishes: impl Iterator<Item = Wish> + Clone) -> Storage {
        let elem = wishes.clone().find_map(|wish| wish.elem).unwrap_or(self.elem);
        let paddings =
            wishes.filter(|wish| wish.elem.is_none_or(|wished| wished == elem)).filter_map(|wish| wish.padding);
        let padding = paddings.reduce(|first, other| match first.agrees_with(&other) {
            true => Padding { pad: std::array::from_fn(|side| first.pad[side].max(other.pad[side])), ..first },
            false => first,
        });
        Storage { elem, padding, ..self }
    }

    pub fn grants(&self, wish: &Wish) -> bool {
        let covers = |wished: Padding| {
            self.padding
                .is_some_and(|own| own.agrees_with(&wished) && (0..4).all(|side| own.pad[side] >= wished.pad[side]))
        };
        wish.elem.is_none_or(|elem| elem == self.elem) && wish.padding.is_none_or(covers)
    }

    pub fn layout(&self) -> Layout {
        match self.padding {
            Some(Padding { shape, pad, .. }) => {
                Layout::region(&padded_shape(shape, pad), &[0, pad[0], pad[2], 0], &shape)
            }
            None => Layout::dense(self.len),
        }
    }

    pub fn bytes(&self) -> usize {
        self.padding.map_or(self.len, |padding| padded_shape(padding.shape, padding.pad).iter().product())
            * self.elem.bytes()
    }
}

impl Padding {
    fn agrees_with(&self, other: &Padding) -> bool {
        (self.shape, self.fill) == (other.shape, other.fill)
    }

    pub fn strides(&self) -> Vec<i64> {
        dense_strides(&padded_shape(self.shape, self.pad))
    }
}
