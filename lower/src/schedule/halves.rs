//! Computes in lanes of f16, where the CPU can and the result is the same.
//!
//! An f32 has more than twice the digits of an f16. So a sum, a product or a quotient of two f16 that is rounded to f32
//! and then to f16 is the one that is rounded once. And rounding keeps order, so it commutes with a minimum or a maximum.

use tosajit_frontend::{ElementType, NanMode, float_from_bits};

use super::site::Site;
use super::vectorize::{Vectorizer, f16_bits};
use crate::expr::{Expr, Node, Reducer};
use crate::ir::{Binary, Elem, Op, Value};

impl Vectorizer<'_> {
    /// Whether `halves` gets the f32 `x` by an operation on f16, or by none.
    pub fn rounds_natively(&self, x: Expr) -> bool {
        self.target.isa.halves.f16
            && match *self.body.exprs.node(x) {
                Node::FromHalf(half, _) => half == Elem::F16,
                Node::Rounded(Elem::F16, exact) => self.rounds_natively(exact),
                Node::Accumulator => self.target.has_sums_in_halves(),
                _ => self.operation_on_halves(x).is_some(),
            }
    }

    fn operation_on_halves(&self, x: Expr) -> Option<(Binary, [Expr; 2])> {
        let (op, operands) = match *self.body.exprs.node(x) {
            Node::Binary(op, a, b) => (op, [a, b]),
            Node::Combine(Reducer::Min(NanMode::Propagate), a, b) => (Binary::MinOrNan, [a, b]),
            Node::Combine(Reducer::Max(NanMode::Propagate), a, b) => (Binary::MaxOrNan, [a, b]),
            _ => return None,
        };
        let suits = |operand: Expr| match op {
            _ if self.is_exact(operand) => true,
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => false,
            _ => self.body.exprs.values(operand).is_some() || self.rounds_natively(operand),
        };
        operands.into_iter().all(suits).then_some((op, operands))
    }

    fn is_exact(&self, x: Expr) -> bool {
        let e = &self.body.exprs;
        let survives =
            |&bits: &i32| float_from_bits(ElementType::F16, f16_bits(bits)) == Some(f32::from_bits(bits as u32).into());
        match e.values(x) {
            Some(values) => values.iter().all(survives),
            None if *e.node(x) == Node::Accumulator => self.target.has_sums_in_halves(),
            None => e.is_exact_in(Elem::F16, x),
        }
    }

    /// The first of what `halves` has to compute in f32.
    pub fn wide_part_of_halves(&self, x: Expr) -> Option<Expr> {
        let e = &self.body.exprs;
        let is_narrow = |expr: Expr| match e.node(expr) {
            Node::FromHalf(..) | Node::Accumulator => false,
            node => matches!(node, Node::Rounded(Elem::F16, _)) || self.rounds_natively(expr),
        };
        let (mut open, mut seen) = (vec![x], Vec::new());
        while let Some(expr) = open.pop() {
            if is_narrow(expr) && !seen.contains(&expr) {
                seen.push(expr);
                open.extend(e.node(expr).operands());
            } else if !is_narrow(expr) && e.values(expr).is_none() && !self.rounds_natively(expr) {
                return Some(expr);
            }
        }
        None
    }

    /// The f32 `x` for all of a site's lanes, rounded to f16.
    pub fn halves(&mut self, x: Expr, site: &mut Site) -> Value {
        if let Some(&value) = site.whole.get(&(x, Elem::F16)) {
            return value;
        }
        let ty = Elem::F16.times(site.lanes);
        let value = match *self.body.exprs.node(x) {
            Node::Constant(bits) => self.builder.splat(ty, f16_bits(bits)),
            Node::Parameter { access, .. } => {
                let table = self.table(x, Elem::F16);
                let (address, stride) = self.locate(table, access, Elem::F16.bytes(), site);
                self.load(ty, address, stride)
            }
            Node::FromHalf(Elem::F16, bits) => {
                let bits = self.whole(bits, Elem::I16, site);
                self.builder.op(ty, Op::Bitcast(bits))
            }
            Node::Rounded(Elem::F16, exact) => self.halves(exact, site),
            _ if let Some((op, operands)) = self.operation_on_halves(x) => {
                let [a, b] = operands.map(|operand| self.halves(operand, site));
                self.builder.binary(op, a, b)
            }
            _ => {
                let wide = self.wide(x, site);
                self.builder.op(ty, Op::Demote(wide))
            }
        };
        *site.whole.entry((x, Elem::F16)).or_insert(value)
    }

    /// Makes `sums` the pieces of `expr` at a site. Those of f16 are widened, for whatever needs that.
    pub fn accumulate(&mut self, site: &mut Site, expr: Expr, sums: &[Value]) {
        if self.target.has_sums_in_halves() {
            site.whole.insert((expr, Elem::F16), self.builder.concat(sums));
        }
        for (piece, &sum) in sums.iter().enumerate() {
            let ty = self.builder.type_of(sum);
            site.pieces.insert((expr, piece), self.builder.op(ty.elem.computed().times(ty.lanes), Op::Widen(sum)));
        }
    }
}
