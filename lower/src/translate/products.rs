//! Sums of products, as anchors.

use tosajit_frontend::{self as frontend, Attr, AttrName, ElementType, Op, OpKind, ValueId};

use super::{Translated, Translator};
use crate::expr::Range;
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::tensors::{
    Anchor, AnchorKind, CENTRED, Def, Halves, Id, Matrix, Multiply, Product, TOTAL_BYTES, Weights, Window,
};

/// No target pads the channels of weights to more lanes than this.
const MAX_LANES: usize = 16;

/// Numbers from which a zero point is still to be subtracted. Only those of i8 have one.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub id: Id,
    pub zero_point: i32,
}

/// The window's fill is the input's zero point.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub input: Id,
    pub window: Window,
    pub weights: Factor,
    pub matrix: Matrix,
    pub depthwise: bool,
}

impl Translator<'_, '_> {
    /// The first two operands in one type. Their zero points are the operands from `zero_points` on.
    pub fn factors(&mut self, op: &Op, zero_points: usize) -> [Factor; 2] {
        let factors = [0, 1].map(|index| self.factor(op.operands[index], op.operands[zero_points + index]));
        self.in_one_type(factors)
    }

    pub fn in_one_type(&mut self, factors: [Factor; 2]) -> [Factor; 2] {
        if self.out[factors[0].id].elem == self.out[factors[1].id].elem {
            return factors;
        }
        factors.map(|factor| Factor { id: self.out.centred(factor.id, factor.zero_point, Elem::I16), zero_point: 0 })
    }

    /// A wide integer operand as i8 or i16, if it was cast from those or is a constant that fits them.
    pub fn narrowed(&mut self, value: ValueId) -> Option<Factor> {
        const NARROW: [ElementType; 2] = [ElementType::I8, ElementType::I16];
        let id = match self.graph.constant(value) {
            Some(data) => {
                let stored = (0..if data.is_splat() { 1 } else { data.len() }).map(|index| data.int(index));
                let element = NARROW.into_iter().find(|narrow| stored.clone().all(|int| narrow.wrap(int) == int))?;
                let narrow = |count| frontend::Tensor::from_ints(element, &[count], stored);
                self.out.constant(self.out.derived(data, element, element.bytes(), narrow), false)
            }
            None => {
                let extends = |op: &&Op| op.kind == OpKind::Cast && !op.flag(AttrName::InputUnsigned);
                let reshapes = |op: &&Op| op.kind == OpKind::Reshape;
                let value = self.graph.producer(value).filter(reshapes).map_or(value, |op| op.operands[0]);
                let source = self.graph.producer(value).filter(extends)?.operands[0];
                let is_narrow = |element| element == ElementType::I4 || NARROW.contains(&element);
                is_narrow(self.graph.element(source)).then(|| self.id(source))?
            }
        };
        Some(Factor { id, zero_point: 0 })
    }

    /// A zero point that arrives at run time is subtracted at once, which makes the numbers i16.
    pub fn factor(&mut self, value: ValueId, zero_point: ValueId) -> Factor {
        let (id, zero_point) = (self.compact_number(value), self.id(zero_point));
        match self.out.data(zero_point) {
            _ if self.graph.element(value) != ElementType::I8 => Factor { id, zero_point: 0 },
            Some(data) => Factor { id, zero_point: data.int(0) as i32 },
            None => {
                let operands = vec![id, self.out.repeated(zero_point, self.out[id].len)];
                let id = self.out.map_within(Elem::I16, CENTRED, operands, Formula::Binary(Binary::Sub));
                Factor { id, zero_point: 0 }
            }
        }
    }

    pub fn sum_products(&mut self, op: &Op, mut sums: Sums) -> Translated {
        let (weights, Matrix { batches, positions, channels, .. }) = (sums.weights.id, sums.matrix);
        // No position takes more than a lane when it is packed.
        let per_channel = positions * self.out[weights].elem.computed().bytes() + TOTAL_BYTES;
        let packed = batches * channels.next_multiple_of(MAX_LANES) * per_channel;
        if self.out.data(weights).is_some_and(|data| data.is_splat()) && !self.out.budget.takes_splat(packed) {
            sums.weights.id = self.out.add_moved(weights, self.out[weights].len, Def::copy_of(weights));
        }
        match self.graph.element(op.result()) {
            ElementType::I48 | ElementType::I64 => self.wide_sums(sums),
            _ => Ok(self.anchored(sums, Range::ALL)),
        }
    }

    fn halves_of(&self, op: &Op) -> Option<Halves> {
        let elem = match [0, 1].map(|index| self.graph.element(op.operands[index])) {
            [ElementType::F16, ElementType::F16] => Elem::F16,
            [ElementType::BF16, ElementType::BF16] => Elem::BF16,
            _ => return None,
        };
        Some(Halves { elem, are_sums: op.attributes.get(AttrName::AccType) == Some(&ElementType::F16.into()) })
    }

    /// The sums in 32 bits, where they are within `range`, or as floats.
    pub fn anchored(&mut self, Sums { input, window, weights, matrix, depthwise }: Sums, range: Range) -> Id {
        let elem = self.out[input].elem;
        let is_local =
            self.out.origin.is_some_and(|op| op.attributes.get(AttrName::LocalBound) == Some(&Attr::Flag(true)));
        let product = Product {
            weights: Weights::Matrix { id: weights.id, matrix },
            input_zero_point: window.fill as i32,
            weight_zero_point: weights.zero_point,
            multiply: Multiply::plain(elem),
            is_local,
            groups: None,
            halves: self.out.origin.and_then(|op| self.halves_of(op)),
        };
        let kind = if depthwise { AnchorKind::Depthwise(product) } else { AnchorKind::Contraction(product) };
        let def = Def::Anchor(Box::new(Anchor { input, window, kind }));
        self.out.add(window.output.iter().product(), elem.computed(), range, def)
    }
}
