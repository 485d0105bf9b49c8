//! Makes tensors, and brings operands into the type and the order that an operator wants them in.

use std::rc::Rc;

use tosajit_frontend::{self as frontend, ElementType, ValueId};

use super::decompose::Decomposer;
use super::{Def, Id, Tensor, immediate_values};
use crate::expr::{Access, Expr, Exprs, Range};
use crate::formula::{SmallFloat, range_of};
use crate::ir::Elem;
use crate::layout::Layout;

/// How elements are stored. A small float is an integer that holds its bits.
pub(super) fn elem_of(element: ElementType) -> Elem {
    match (element, element.bytes()) {
        (ElementType::F32, _) => Elem::F32,
        (ElementType::F64, _) => Elem::F64,
        (_, 1) => Elem::I8,
        (_, 2) => Elem::I16,
        (_, 4) => Elem::I32,
        _ => Elem::I64,
    }
}

fn element_of(elem: Elem) -> ElementType {
    match elem {
        Elem::I8 | Elem::U8 => ElementType::I8,
        Elem::I16 | Elem::U16 => ElementType::I16,
        Elem::I32 => ElementType::I32,
        Elem::I64 => ElementType::I64,
        Elem::F32 => ElementType::F32,
        Elem::F64 => ElementType::F64,
    }
}

impl Def<'_> {
    pub(super) fn copy_of(id: Id) -> Self {
        Def::Map { operands: vec![id], formula: Rc::new(|_, x| x[0]) }
    }
}

impl<'a> Decomposer<'a> {
    pub fn add(&mut self, len: usize, elem: Elem, range: Range, def: Def<'a>) -> Id {
        let origin = self.origin.filter(|_| !matches!(def, Def::Constant { .. }));
        self.tensors.all.push(Tensor { len, elem, range, def, origin });
        Id(self.tensors.all.len() - 1)
    }

    /// Adds a tensor with the type of `value`.
    pub fn add_like(&mut self, value: ValueId, def: Def<'a>) -> Id {
        let element = self.graph.element(value);
        self.add(self.graph.shape(value).iter().product(), elem_of(element), range_of(element), def)
    }

    /// Adds a tensor with the elements of `like`.
    pub fn add_moved(&mut self, like: Id, len: usize, def: Def<'a>) -> Id {
        self.add(len, self.tensors[like].elem, self.tensors[like].range, def)
    }

    pub fn constant(&mut self, data: frontend::Tensor, parameter: bool) -> Id {
        self.add(data.len(), elem_of(data.element()), range_of(data.element()), Def::Constant { data, parameter })
    }

    pub fn ints(&mut self, values: impl IntoIterator<Item = i64>) -> Id {
        let values: Vec<i64> = values.into_iter().collect();
        self.constant(frontend::Tensor::from_ints(ElementType::I32, &[values.len()], values), true)
    }

    pub fn floats(&mut self, elem: Elem, values: impl IntoIterator<Item = f64>) -> Id {
        let values: Vec<f64> = values.into_iter().collect();
        self.constant(frontend::Tensor::from_floats(element_of(elem), &[values.len()], values), true)
    }

    /// `len` times the whole number `value`.
    pub fn splat(&mut self, elem: Elem, value: i64, len: usize) -> Id {
        let data = frontend::Tensor::from_ints(element_of(elem), &[1], [value]).splat(&[len]);
        let range = if elem.computed() == Elem::I32 { Range::new(value, value) } else { Range::ALL };
        self.add(len, elem, range, Def::Constant { data, parameter: false })
    }

    pub fn data(&self, id: Id) -> Option<frontend::Tensor> {
        if let Def::Constant { data, .. } = &self.tensors[id].def { Some(data.clone()) } else { None }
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
        let id = self.id(value);
        let Some(format) = SmallFloat::of(self.graph.element(value)) else { return id };
        let Some(data) = self.data(id) else {
            return self.map(ElementType::F32, vec![id], move |e, x| format.decode(e, x[0]));
        };
        if let Some(&decoded) = self.decoded.get(&id) {
            return decoded;
        }
        let stored = if data.is_splat() { 1 } else { data.len() };
        let decoded = frontend::Tensor::from_floats(ElementType::F32, &[stored], (0..stored).map(|at| data.float(at)));
        self.budget.spend(decoded.stored_bytes().len());
        let decoded = self.constant(if data.is_splat() { decoded.splat(data.shape()) } else { decoded }, false);
        *self.decoded.entry(id).or_insert(decoded)
    }

    /// The inverse of `number`.
    pub fn encoded(&mut self, number: Id, element: ElementType) -> Id {
        match SmallFloat::of(element) {
            Some(format) => self.map(element, vec![number], move |e, x| format.encode(e, x[0])),
            None => number,
        }
    }

    /// An operand such as a bias or a multiplier, repeated along the last axis of a tensor of `len` elements.
    pub fn parameter(&mut self, value: ValueId, len: usize) -> Id {
        let id = self.number(value);
        let id = self.data(id).map_or(id, |data| self.constant(data, true));
        self.repeated(id, len)
    }

    /// `id`, over and over until there are `len` elements.
    pub fn repeated(&mut self, id: Id, len: usize) -> Id {
        self.spread(id, len / self.tensors[id].len, 1)
    }

    /// `id` as the middle axis of a tensor of shape `[outer, _, inner]`.
    pub fn spread(&mut self, id: Id, outer: usize, inner: usize) -> Id {
        self.view(id, Layout::new([(outer, 0), (self.tensors[id].len, 1), (inner, 0)], 0))
    }

    pub fn view(&mut self, source: Id, layout: Layout) -> Id {
        let len = layout.len();
        let def = match &self.tensors[source].def {
            _ if layout == Layout::dense(self.tensors[source].len) => return source,
            Def::Constant { data, .. } if data.is_splat() || data.len() == 1 => {
                Def::Constant { data: data.splat(&[len]), parameter: false }
            }
            _ => Def::View { source, layout },
        };
        self.add_moved(source, len, def)
    }

    /// As `view`, for weights: a constant stays one, so that it can be packed.
    pub fn rearranged(&mut self, source: Id, layout: Layout) -> Id {
        if let Some(blocks) = self.rearranged_blocks(source, &layout) {
            return blocks;
        }
        let view = self.view(source, layout.clone());
        let Some(data) = self.data(source).filter(|_| self.data(view).is_none()) else { return view };
        let (bytes, size) = (data.stored_bytes(), data.element().bytes());
        let moved = layout.offsets().flat_map(|offset| &bytes[offset * size..][..size]).copied().collect();
        let data = frontend::Tensor::from_bytes(data.element(), &[layout.len()], moved);
        self.budget.spend(data.stored_bytes().len());
        self.add_moved(source, layout.len(), Def::Constant { data, parameter: false })
    }

    /// An integer map whose results are within `range`. Of constants, it is a constant.
    pub fn precomputed(
        &mut self,
        elem: Elem,
        range: Range,
        operands: Vec<Id>,
        formula: impl Fn(&mut Exprs, &[Expr]) -> Expr + 'a,
    ) -> Id {
        let (len, mut e) = (self.tensors[operands[0]].len, Exprs::new(self.target.arithmetic));
        let Some(constants) = operands.iter().map(|&id| self.data(id)).collect::<Option<Vec<_>>>() else {
            return self.add(len, elem, range, Def::Map { operands, formula: Rc::new(formula) });
        };
        let known: Vec<Expr> =
            constants.iter().map(|data| e.parameter(Elem::I32, Access(0), immediate_values(data).into())).collect();
        let result = formula(&mut e, &known);
        let values = e.values(result).expect("integer operations on constants are folded");
        let data =
            frontend::Tensor::from_ints(element_of(elem), &[values.len()], values.iter().map(|&value| value.into()));
        self.budget.spend(data.stored_bytes().len());
        let data = if values.len() == len { data } else { data.splat(&[len]) };
        self.add(len, elem, range, Def::Constant { data, parameter: false })
    }
}
