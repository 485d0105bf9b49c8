//! Elementwise operators, and the tables that replace chains of them on bytes.

use std::rc::Rc;

use tosajit_frontend::{AttrName, ElementType, Op, OpKind, RoundingMode, ValueId};

use super::decompose::{Decomposed, Decomposer, Users};
use super::operands::elem_of;
use super::{Def, Id, Index, Piece};
use crate::expr::{Access, Expr, Exprs, Node, Range};
use crate::formula::{self, Formula, Scale, range_of, truncate, zero_extend};
use crate::ir::{Binary, Compare, Elem};
use crate::layout::Layout;

/// A tensor that is a function of one i8 tensor alone.
#[derive(Clone)]
pub(super) struct ByteFunction {
    source: Id,
    /// Its value for -128 to 127.
    table: Rc<[i32]>,
    /// The operations that compute it from `source`.
    cost: usize,
}

impl<'a> Decomposer<'a> {
    pub fn elementwise(&mut self, op: &'a Op) -> Decomposed {
        let formula = formula::of(op, self.graph.element(op.operands[0]), self.graph.element(op.result()));
        let (formula, operands) = (formula.ok_or("it has no kernel")?, self.broadcast_operands(op, Self::number));
        let element = self.number_type(op.result());
        Ok(self.map_formula(elem_of(element), range_of(element), operands, formula))
    }

    /// It moves small floats as they are.
    pub fn select(&mut self, op: &Op) -> Id {
        let operands = self.broadcast_operands(op, Self::id);
        self.map(self.graph.element(op.result()), operands, |e, x| {
            let zero = e.int(0);
            e.select(Compare::Equal, [x[0], zero], [x[2], x[1]])
        })
    }

    fn broadcast_operands(&mut self, op: &Op, read: fn(&mut Self, ValueId) -> Id) -> Vec<Id> {
        let shape = self.graph.shape(op.result());
        let broadcast = |&value: &ValueId| match read(self, value) {
            id if self.tensors[id].len == 1 => self.repeated(id, shape.iter().product()),
            id => self.view(id, Layout::broadcast(self.graph.shape(value), shape)),
        };
        op.operands.iter().map(broadcast).collect()
    }

    pub fn rescale(&mut self, op: &'a Op) -> Id {
        let (input, output) = (self.graph.element(op.operands[0]), self.graph.element(op.result()));
        let id = self.id(op.operands[0]);
        let mut operands = vec![id];
        operands.extend(op.operands[1..].iter().map(|&value| self.parameter(value, self.tensors[id].len)));

        let (input_unsigned, output_unsigned) = (op.flag(AttrName::InputUnsigned), op.flag(AttrName::OutputUnsigned));
        let (input_bits, output_bits) = (input.bits() as i32, output.bits() as i32);
        let saturation = if output_unsigned { Range::new(0, (1 << output_bits) - 1) } else { range_of(output) };
        let floor = match self.users[op.result().index()] {
            Users::One(user) if user.kind == OpKind::Clamp && !output_unsigned => user.int(AttrName::MinVal),
            _ => saturation.min,
        };

        self.map(output, operands, move |e, x| {
            let [value, input_zp] =
                [x[0], x[3]].map(|x| if input_unsigned { zero_extend(e, x, input_bits) } else { x });
            let output_zp = if output_unsigned { zero_extend(e, x[4], output_bits) } else { x[4] };
            let scale = Scale {
                multiplier: x[1],
                shift: x[2],
                double_round: op.rounding_mode() == RoundingMode::DoubleRound,
                ignores_negatives: e.range(output_zp).max <= floor,
            };
            // An i48 has no zero point.
            let centred = if input_bits > 32 { value } else { e.binary(Binary::Sub, value, input_zp) };
            let scaled =
                if op.flag(AttrName::Scale32) { scale.apply_32(e, centred) } else { scale.apply_16(e, centred) };
            let offset = e.binary(Binary::Add, scaled, output_zp);
            let saturated = e.clamp(offset, saturation);
            truncate(e, saturated, output_bits)
        })
    }

    pub fn table(&mut self, op: &'a Op) -> Id {
        let (input, element) = (self.id(op.operands[0]), self.graph.element(op.operands[0]));
        let interpolate = |e: &mut Exprs, x: Expr, base: Expr, slope: Expr| {
            let (base, fraction) = (e.with(Binary::Shl, base, 7), e.with(Binary::And, x, 0x7f));
            let rise = e.binary(Binary::Mul, slope, fraction);
            e.binary(Binary::Add, base, rise)
        };
        let segment = |e: &mut Exprs, x: Expr| {
            let top = e.with(Binary::Shr, x, 7);
            e.with(Binary::Add, top, 256)
        };
        let table = self.id(op.operands[1]);
        let entries = self.data(table).map(|data| data.ints());
        match (element, entries) {
            (ElementType::I8, Some(entries)) => {
                let formula = byte_lookup(entries.into_iter().map(|entry| entry as i32).collect());
                self.map_formula(Elem::I8, range_of(element), vec![input], formula)
            }
            (ElementType::I8, None) => {
                let indices = self.map(ElementType::I32, vec![input], |e, x| e.with(Binary::Add, x[0], 128));
                self.table_entries(op, indices, 0, 255)
            }
            // One lookup fetches both the base of a segment and its slope, which the specification has fit 16 bits.
            (_, Some(entries)) => {
                let packed: Rc<[i32]> =
                    entries.windows(2).map(|pair| (pair[0] << 16 | (pair[1] - pair[0]) & 0xffff) as i32).collect();
                self.map(ElementType::I32, vec![input], move |e, x| {
                    let index = segment(e, x[0]);
                    let entry = e.lookup(packed.clone(), index);
                    let (base, slope) = (e.with(Binary::Shr, entry, 16), truncate(e, entry, 16));
                    interpolate(e, x[0], base, slope)
                })
            }
            (_, None) => {
                let indices = self.map(ElementType::I32, vec![input], move |e, x| segment(e, x[0]));
                let [base, next] = [0, 1].map(|offset| self.table_entries(op, indices, offset, 511));
                self.map(ElementType::I32, vec![input, base, next], move |e, x| {
                    let slope = e.binary(Binary::Sub, x[2], x[1]);
                    interpolate(e, x[0], x[1], slope)
                })
            }
        }
    }

    /// The entries `indices + offset` of a table that arrives at run time.
    fn table_entries(&mut self, op: &Op, indices: Id, offset: i64, max: usize) -> Id {
        let (values, len) = (self.id(op.operands[1]), self.tensors[indices].len);
        let index = Index { indices, layout: Layout::dense(len), stride: 1, max, checked: false };
        self.add_moved(values, len, Def::Gather { values, layout: Layout::new([(len, 0)], offset), index })
    }

    pub fn map(
        &mut self,
        element: ElementType,
        operands: Vec<Id>,
        formula: impl Fn(&mut Exprs, &[Expr]) -> Expr + 'a,
    ) -> Id {
        self.map_within(elem_of(element), range_of(element), operands, formula)
    }

    pub fn map_within(
        &mut self,
        elem: Elem,
        range: Range,
        operands: Vec<Id>,
        formula: impl Fn(&mut Exprs, &[Expr]) -> Expr + 'a,
    ) -> Id {
        self.map_formula(elem, range, operands, Rc::new(formula))
    }

    fn map_formula(&mut self, elem: Elem, range: Range, operands: Vec<Id>, formula: Formula<'a>) -> Id {
        let len = self.tensors[operands[0]].len;
        if let Some(&whole) = operands.iter().find(|id| self.phased.contains(id))
            && let Def::Assemble(pieces) = self.tensors[whole].def.clone()
        {
            let map_piece = |piece: Piece| {
                let part = |&id: &Id| if id == whole { piece.source } else { self.view(id, piece.layout.clone()) };
                let parts = operands.iter().map(part).collect();
                Piece { source: self.map_formula(elem, range, parts, formula.clone()), ..piece }
            };
            let pieces = pieces.into_iter().map(map_piece).collect();
            let id = self.add(len, elem, range, Def::Assemble(pieces));
            self.phased.insert(id);
            return id;
        }
        let mut function = self.byte_function(&operands, &formula);
        let def = match &mut function {
            Some(function) if elem == Elem::I8 && function.cost > self.target.lookup_cost + 1 => {
                function.cost = self.target.lookup_cost + 1;
                Def::Map { operands: vec![function.source], formula: byte_lookup(function.table.clone()) }
            }
            _ => Def::Map { operands, formula },
        };
        let id = self.add(len, elem, range, def);
        self.byte_functions.extend(function.map(|function| (id, function)));
        id
    }

    /// Runs `formula` on all 256 values of a byte, if its operands depend on nothing else.
    fn byte_function(&self, operands: &[Id], formula: &Formula<'a>) -> Option<ByteFunction> {
        let mut e = Exprs::new(self.target.arithmetic);
        let (mut source, mut cost, mut all_values, mut unknowns) = (None, 0, Vec::new(), Vec::new());
        for (position, &id) in operands.iter().enumerate() {
            let tensor = &self.tensors[id];
            let function = match (&tensor.def, self.byte_functions.get(&id)) {
                (Def::Constant { data, .. }, _) if data.is_splat() || data.len() == 1 => {
                    let constant = e.constant(tensor.elem.computed(), data.int(0));
                    all_values.push(constant);
                    unknowns.push(constant);
                    continue;
                }
                (_, Some(function)) => function.clone(),
                _ if tensor.range == Range::of(Elem::I8) && tensor.elem == Elem::I8 => {
                    ByteFunction { source: id, table: (-128..128).collect(), cost: 0 }
                }
                _ => return None,
            };
            if *source.get_or_insert(function.source) != function.source {
                return None;
            }
            cost += function.cost;
            unknowns.push(e.leaf(Node::Read(position), Elem::I32, Range::around(&function.table)));
            all_values.push(e.parameter(Elem::I32, Access(0), function.table));
        }
        let (source, tabulated, general) = (source?, formula(&mut e, &all_values), formula(&mut e, &unknowns));
        let table = e.values(tabulated).filter(|_| e.elem(tabulated) == Elem::I32)?;
        let lookups = e.live(general).into_iter().filter(|&expr| matches!(e.node(expr), Node::Lookup { .. })).count();
        let cost = (cost + e.cost(general) + lookups * (self.target.lookup_cost - 1)).min(usize::from(u16::MAX));
        Some(ByteFunction { source, table: table.iter().copied().cycle().take(256).collect(), cost })
    }
}

fn byte_lookup<'a>(table: Rc<[i32]>) -> Formula<'a> {
    Rc::new(move |e, x| {
        let index = e.with(Binary::Add, x[0], 128);
        e.lookup(table.clone(), index)
    })
}
