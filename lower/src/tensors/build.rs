//! Makes tensors, for the translation and for the passes.

use rustc_hash::FxHashSet;
use tosajit_frontend::{self as frontend, ElementType, Op};

use super::{Def, Id, Piece, Tensor, Tensors, immediate_values};
use crate::budget::Budget;
use crate::expr::{Access, Expr, Exprs, Range, Reducer};
use crate::formula::{Formula, range_of};
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::target::Arithmetic;

/// What is left of an i8 without its zero point.
pub const CENTRED: Range = Range::new(-255, 255);

/// How elements are stored. A small float is an integer that holds its bits.
pub fn elem_of(element: ElementType) -> Elem {
    match (element, element.bytes()) {
        (ElementType::F32, _) => Elem::F32,
        (ElementType::F64, _) => Elem::F64,
        (_, 1) => Elem::I8,
        (_, 2) => Elem::I16,
        (_, 4) => Elem::I32,
        _ => Elem::I64,
    }
}

pub fn element_of(elem: Elem) -> ElementType {
    match elem {
        Elem::I8 | Elem::U8 => ElementType::I8,
        Elem::I16 | Elem::U16 => ElementType::I16,
        Elem::I32 => ElementType::I32,
        Elem::I64 => ElementType::I64,
        Elem::F16 => ElementType::F16,
        Elem::BF16 => ElementType::BF16,
        Elem::F32 => ElementType::F32,
        Elem::F64 => ElementType::F64,
    }
}

pub struct Builder<'a, 'b> {
    pub tensors: Tensors<'a>,
    /// The operator that new tensors are part of.
    pub origin: Option<&'a Op>,
    pub budget: &'b Budget,
}

impl<'a> std::ops::Index<Id> for Builder<'a, '_> {
    type Output = Tensor<'a>;

    fn index(&self, id: Id) -> &Tensor<'a> {
        &self.tensors[id]
    }
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(budget: &'b Budget) -> Builder<'a, 'b> {
        Builder { tensors: Tensors::default(), origin: None, budget }
    }

    pub fn data(&self, id: Id) -> Option<frontend::Tensor> {
        self.tensors.data(id).cloned()
    }

    pub fn push(&mut self, tensor: Tensor<'a>) -> Id {
        self.tensors.all.push(tensor);
        Id(self.tensors.all.len() - 1)
    }

    /// An output that is an input, a constant or an earlier output becomes a copy of it.
    pub fn set_outputs(&mut self, outputs: impl IntoIterator<Item = Id>) {
        self.origin = None;
        let mut is_output = FxHashSet::default();
        for mut id in outputs {
            if matches!(self[id].def, Def::Input(_) | Def::Constant { .. }) || !is_output.insert(id) {
                id = self.add_moved(id, self[id].len, Def::copy_of(id));
            }
            self.tensors.outputs.push(id);
        }
    }

    pub fn add(&mut self, len: usize, elem: Elem, range: Range, def: Def) -> Id {
        let origin = self.origin.filter(|_| !matches!(def, Def::Constant { .. }));
        self.push(Tensor { len, elem, range, def, origin })
    }

    /// Adds a tensor with the elements of `like`.
    pub fn add_moved(&mut self, like: Id, len: usize, def: Def) -> Id {
        self.add(len, self[like].elem, self[like].range, def)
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

    /// `id`, over and over until there are `len` elements.
    pub fn repeated(&mut self, id: Id, len: usize) -> Id {
        self.spread(id, len / self[id].len, 1)
    }

    /// `id` as the middle axis of a tensor of shape `[outer, _, inner]`.
    pub fn spread(&mut self, id: Id, outer: usize, inner: usize) -> Id {
        self.view(id, Layout::new([(outer, 0), (self[id].len, 1), (inner, 0)], 0))
    }

    pub fn view(&mut self, source: Id, layout: Layout) -> Id {
        let len = layout.len();
        let def = match &self[source].def {
            _ if layout == Layout::dense(self[source].len) => return source,
            Def::Constant { data, .. } if data.is_splat() || data.len() == 1 => {
                Def::Constant { data: data.splat(&[len]), parameter: false }
            }
            _ => Def::View { source, layout },
        };
        self.add_moved(source, len, def)
    }

    /// A tensor of `shape` that has `inner`, of `size`, at `start`, and the one element of `fill` around it.
    pub fn surrounded(&mut self, inner: Id, fill: Id, shape: &[usize], start: &[usize], size: &[usize]) -> Id {
        if size == shape {
            return inner;
        }
        // Peels the slabs before and after the box off one axis at a time, until the box is left.
        let (mut corner, mut rest, mut pieces) = (vec![0; shape.len()], shape.to_vec(), Vec::new());
        for axis in 0..shape.len() {
            let end = start[axis] + size[axis];
            for (first, count) in
                [(0, start[axis]), (end, shape[axis] - end)].into_iter().filter(|&(_, count)| count > 0)
            {
                (corner[axis], rest[axis]) = (first, count);
                let layout = Layout::region(shape, &corner, &rest);
                pieces.push(Piece { source: self.repeated(fill, layout.len()), layout, index: None });
            }
            (corner[axis], rest[axis]) = (start[axis], size[axis]);
        }
        pieces.push(Piece { source: inner, layout: Layout::region(shape, start, size), index: None });
        let range = self[inner].range.union(self[fill].range);
        self.add(shape.iter().product(), self[inner].elem, range, Def::Assemble { pieces, phased: false })
    }

    pub fn reduce(&mut self, source: Id, reducer: Reducer, [outer, count, inner]: [usize; 3]) -> Id {
        let def = Def::Reduce { source, reducer, count, inner };
        match reducer {
            _ if count == 1 => source,
            Reducer::Sum | Reducer::Product => self.add(outer * inner, self[source].elem, Range::ALL, def),
            Reducer::Min(_) | Reducer::Max(_) => self.add_moved(source, outer * inner, def),
        }
    }

    pub fn map(&mut self, element: ElementType, operands: Vec<Id>, formula: Formula) -> Id {
        self.map_within(elem_of(element), range_of(element), operands, formula)
    }

    pub fn map_within(&mut self, elem: Elem, range: Range, operands: Vec<Id>, formula: Formula) -> Id {
        self.add(self[operands[0]].len, elem, range, Def::Map { operands, formula })
    }

    /// `id op constant`, whose results are within `range`. Of a constant, it is a constant.
    pub fn precomputed(&mut self, elem: Elem, range: Range, id: Id, op: Binary, constant: i64) -> Id {
        let (len, formula) = (self[id].len, Formula::With(op, constant));
        let Some(data) = self.data(id) else { return self.map_within(elem, range, vec![id], formula) };
        // The values as i32 before and after, each in a list and in an expression, and then as `elem`s.
        let data = self.derived(&data, element_of(elem), 20, |stored| {
            let mut e = Exprs::new(Arithmetic::default());
            let known: Expr = e.parameter(Elem::I32, Access(0), immediate_values(&data).into());
            let result = formula.build(&mut e, &[known]);
            let values = e.values(result).expect("integer operations on constants are folded");
            let values = values.iter().cycle().take(stored).map(|&value| value.into());
            frontend::Tensor::from_ints(element_of(elem), &[stored], values)
        });
        self.add(len, elem, range, Def::Constant { data, parameter: false })
    }

    /// A constant as long as `source`. `make` is told how many elements to give, which is one for a splat, and takes
    /// `bytes` for each. Where the system lacks those, zeros stand in until the budget is checked.
    pub fn derived(
        &self,
        source: &frontend::Tensor,
        element: ElementType,
        bytes: usize,
        make: impl FnOnce(usize) -> frontend::Tensor,
    ) -> frontend::Tensor {
        let stored = if source.is_splat() { 1 } else { source.len() };
        if !self.budget.affords(stored * bytes) {
            return frontend::Tensor::from_bits(element, &[1], [0]).splat(&[source.len()]);
        }
        self.budget.spend(stored * element.bytes());
        let data = make(stored);
        if source.is_splat() { data.splat(&[source.len()]) } else { data }
    }

    /// The elements of `data` at `layout`, if there is memory for them.
    pub fn moved(&self, data: &frontend::Tensor, layout: &Layout) -> Option<frontend::Tensor> {
        let (bytes, size) = (data.stored_bytes(), data.element().bytes());
        if *layout == Layout::dense(data.len()) {
            return Some(data.clone());
        }
        self.budget.affords(layout.len() * size).then_some(())?;
        let mut moved = Vec::with_capacity(layout.len() * size);
        layout.offsets().for_each(|offset| moved.extend_from_slice(&bytes[offset * size..][..size]));
        self.budget.spend(moved.len());
        Some(frontend::Tensor::from_bytes(data.element(), &[layout.len()], moved))
    }

    /// The numbers less their zero point, as `elem`s. Those that are `elem`s already have none.
    pub fn centred(&mut self, id: Id, zero_point: i32, elem: Elem) -> Id {
        if self[id].elem == elem {
            return id;
        }
        let range = if zero_point == 0 { self[id].range } else { CENTRED };
        self.precomputed(elem, range, id, Binary::Sub, zero_point.into())
    }
}
