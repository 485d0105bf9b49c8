//! Brings operands into the type and the order that an operator wants them in.

use tosajit_frontend::{self as frontend, ElementType, ValueId};

use super::Translator;
use crate::formula::{Formula, SmallFloat, range_of};
use crate::layout::Layout;
use crate::tensors::{Def, Id, elem_of};

impl Translator<'_, '_> {
    /// Adds a tensor with the type of `value`.
    pub fn add_like(&mut self, value: ValueId, def: Def) -> Id {
        let element = self.graph.element(value);
        self.out.add(self.graph.shape(value).iter().product(), elem_of(element), range_of(element), def)
    }

    /// The entries of a shape operand, which specialization has made constant.
    pub fn shape_operand(&self, value: ValueId) -> Vec<i64> {
        self.graph.constant(value).expect("shape operands are constant").ints()
    }

    pub fn shape4(&self, value: ValueId) -> [usize; 4] {
        std::array::from_fn(|axis| self.graph.shape(value)[axis])
    }

    /// The type that `value` is computed in.
    pub fn number_type(&self, value: ValueId) -> ElementType {
        let element = self.graph.element(value);
        if SmallFloat::of(element).is_some() { ElementType::F32 } else { element }
    }

    /// `value` in the type that it is computed in.
    pub fn number(&mut self, value: ValueId) -> Id {
        let (id, element) = (self.id(value), self.graph.element(value));
        if SmallFloat::of(element).is_none() {
            return id;
        }
        let Some(data) = self.out.data(id) else {
            return self.out.map(ElementType::F32, vec![id], Formula::Decode(element));
        };
        if let Some(&decoded) = self.decoded.get(&id) {
            return decoded;
        }
        let decoded = self.out.derived(&data, ElementType::F32, 4, |stored| {
            frontend::Tensor::from_floats(ElementType::F32, &[stored], (0..stored).map(|at| data.float(at)))
        });
        let decoded = self.out.constant(decoded, false);
        *self.decoded.entry(id).or_insert(decoded)
    }

    /// As `number`, but constants of 16 bits stay so, since they may be weights.
    pub fn compact_number(&mut self, value: ValueId) -> Id {
        let (id, element) = (self.id(value), self.graph.element(value));
        match self.out.data(id).filter(|data| !data.is_splat()) {
            Some(_) if matches!(element, ElementType::F16 | ElementType::BF16) => {
                self.out.map(ElementType::F32, vec![id], Formula::Decode(element))
            }
            _ => self.number(value),
        }
    }

    /// The inverse of `number`.
    pub fn encoded(&mut self, number: Id, element: ElementType) -> Id {
        match SmallFloat::of(element) {
            Some(_) => self.out.map(element, vec![number], Formula::Encode(element)),
            None => number,
        }
    }

    /// An operand such as a bias or a multiplier, repeated along the last axis of a tensor of `len` elements.
    pub fn parameter(&mut self, value: ValueId, len: usize) -> Id {
        let id = self.number(value);
        let id = self.out.data(id).map_or(id, |data| self.out.constant(data, true));
        self.out.repeated(id, len)
    }

    /// As `view`, for weights: a constant stays one, so that it can be packed.
    pub fn rearranged(&mut self, source: Id, layout: Layout) -> Id {
        let view = self.out.view(source, layout.clone());
        let data = self.out.data(source).filter(|_| self.out.data(view).is_none());
        let Some(data) = data.and_then(|data| self.out.moved(&data, &layout)) else { return view };
        self.out.add_moved(source, layout.len(), Def::Constant { data, parameter: false })
    }
}
