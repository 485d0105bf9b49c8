//! The constructors of expressions, which simplify as they build.
//!
//! Added constants sink towards the leaves, where they meet and cancel: a zero point that one operator adds and the
//! next subtracts costs nothing. Floats are left as written.

use std::rc::Rc;

use super::{Expr, Exprs, Node, Range, Reducer, fold};
use crate::ir::{Binary, Compare, Elem, Unary};

impl Exprs {
    pub fn unary(&mut self, op: Unary, a: Expr) -> Expr {
        self.intern(
            Node::Unary(op, a),
            if op == Unary::ToInt { Elem::I32 } else { self.elem(a).as_float() },
            Range::ALL,
        )
    }

    pub fn binary(&mut self, op: Binary, a: Expr, b: Expr) -> Expr {
        if self.elem(a) != Elem::I32 {
            return self.intern(Node::Binary(op, a, b), self.elem(a), Range::ALL);
        }
        if let Some(folded) = self.fold([a, b], |[a, b]| fold::binary(op, a, b)) {
            return folded;
        }
        let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::Min | Binary::Max | Binary::And | Binary::Or);
        let (a, b) = if commutes && self.values(a).is_some() { (b, a) } else { (a, b) };
        match self.range(a).exact(op, self.range(b)).wrapped() {
            range if range.min == range.max => self.int(range.min as i32),
            range => self.rewrite(op, a, b).unwrap_or_else(|| self.intern(Node::Binary(op, a, b), Elem::I32, range)),
        }
    }

    /// `a op b` for an integer constant.
    pub fn with(&mut self, op: Binary, a: Expr, b: impl Into<i64>) -> Expr {
        let b = self.int_like(a, b.into());
        self.binary(op, a, b)
    }

    /// `a op b` for a float constant.
    pub fn with_float(&mut self, op: Binary, a: Expr, b: f64) -> Expr {
        let b = self.float_like(a, b);
        self.binary(op, a, b)
    }

    pub fn clamp(&mut self, a: Expr, range: Range) -> Expr {
        let above = self.with(Binary::Max, a, range.min);
        self.with(Binary::Min, above, range.max)
    }

    pub fn multiply_add(&mut self, a: Expr, b: Expr, c: Expr) -> Expr {
        self.intern(Node::MultiplyAdd(a, b, c), self.elem(a), Range::ALL)
    }

    pub fn select(&mut self, compare: Compare, [left, right]: [Expr; 2], [then, otherwise]: [Expr; 2]) -> Expr {
        if then == otherwise {
            return then;
        }
        if let Some(left) = self.narrowed_float(left)
            && let Some(right) = self.narrowed_float(right)
        {
            return self.select(compare, [left, right], [then, otherwise]);
        }
        // A selection has one width, so the outcome of a comparison in the other is carried over as 0 or 1.
        if self.elem(left).bytes() != self.elem(then).bytes() {
            let outcomes = [1, 0].map(|outcome| self.int_like(left, outcome));
            let outcome = self.select(compare, [left, right], outcomes);
            let (outcome, zero) = (self.resized(outcome, self.elem(then).as_integer()), self.int_like(then, 0));
            return match [then, otherwise].map(|choice| self.as_constant(choice)) {
                [Some(1), Some(0)] if self.elem(then) == Elem::I32 => outcome,
                _ => self.select(Compare::Greater, [outcome, zero], [then, otherwise]),
            };
        }
        let choose =
            |[left, right, then, otherwise]: [i32; 4]| if fold::holds(compare, left, right) { then } else { otherwise };
        if let Some(folded) = self.fold([left, right, then, otherwise], choose) {
            return folded;
        }
        if self.elem(left) == Elem::I32 && compare != Compare::Equal {
            let (a, b) = (self.range(left), self.range(right));
            if fold::holds(compare, a.min as i32, b.max as i32) {
                return then;
            } else if !fold::holds(compare, a.max as i32, b.min as i32) {
                return otherwise;
            }
        }
        // A test of a comparison's 0 or 1 is that comparison.
        if let Node::Select { compare: inner, left: a, right: b, then: yes, otherwise: no } = *self.node(left)
            && let [Some(right), Some(yes), Some(no)] = [right, yes, no].map(|expr| self.as_constant(expr))
            && self.elem(left) == Elem::I32
        {
            let choices = [yes, no].map(|left| if fold::holds(compare, left, right) { then } else { otherwise });
            return self.select(inner, [a, b], choices);
        }
        let range = self.range(then).union(self.range(otherwise));
        self.intern(Node::Select { compare, left, right, then, otherwise }, self.elem(then), range)
    }

    /// 1 where the comparison holds, and 0 elsewhere.
    pub fn test(&mut self, compare: Compare, compared: [Expr; 2]) -> Expr {
        let choices = [self.int(1), self.int(0)];
        self.select(compare, compared, choices)
    }

    pub fn bits(&mut self, a: Expr, elem: Elem) -> Expr {
        if self.elem(a) == elem { a } else { self.intern(Node::Bits(a), elem, Range::ALL) }
    }

    /// `a` as an `elem`, which is of the same kind.
    pub fn resized(&mut self, a: Expr, elem: Elem) -> Expr {
        let small = |expr: Expr| match self.node(expr) {
            Node::WideConstant(value) => i32::try_from(*value).ok(),
            _ => None,
        };
        match *self.node(a) {
            _ if self.elem(a) == elem => a,
            Node::Resized(narrow) if self.elem(a).bytes() == 8 => narrow,
            Node::Constant(value) if elem == Elem::I64 => self.constant(elem, value.into()),
            Node::WideConstant(value) if elem == Elem::I32 => self.constant(elem, value),
            Node::Select { then, otherwise, .. }
                if let [Some(then), Some(otherwise)] = [then, otherwise].map(small) =>
            {
                self.intern(Node::Resized(a), elem, Range::around(&[then, otherwise]))
            }
            _ => self.intern(Node::Resized(a), elem, Range::ALL),
        }
    }

    pub fn decoded(&mut self, half: Elem, bits: Expr) -> Expr {
        let node = match *self.node(bits) {
            Node::ToHalf(same, x) if same == half && self.is_exact_in(half, x) => return x,
            Node::ToHalf(same, x) if same == half => Node::Rounded(half, x),
            _ => Node::FromHalf(half, bits),
        };
        self.intern(node, Elem::F32, Range::ALL)
    }

    /// Whether the f32 `x` always has a value that a float of 16 bits holds.
    pub fn is_exact_in(&self, half: Elem, x: Expr) -> bool {
        match *self.node(x) {
            Node::FromHalf(own, _) | Node::Rounded(own, _) => own == half,
            Node::Reduce { reducer: Reducer::Min(_) | Reducer::Max(_), body } => self.is_exact_in(half, body),
            _ => false,
        }
    }

    pub fn encoded(&mut self, half: Elem, x: Expr) -> Expr {
        match *self.node(x) {
            Node::Rounded(same, exact) if same == half => self.encoded(half, exact),
            _ => self.intern(Node::ToHalf(half, x), Elem::I32, Range::of(Elem::I16)),
        }
    }

    /// `a` as an f32, if it was widened from one or is a constant that one holds.
    fn narrowed_float(&mut self, a: Expr) -> Option<Expr> {
        match *self.node(a) {
            _ if self.elem(a) != Elem::F64 => None,
            Node::Resized(narrow) => Some(narrow),
            Node::WideConstant(bits) => {
                let value = f64::from_bits(bits as u64);
                (f64::from(value as f32) == value).then(|| self.constant(Elem::F32, Elem::F32.float_bits(value)))
            }
            _ => None,
        }
    }

    /// `a` as an i32, if it is one or was widened from one.
    pub fn unwidened(&self, a: Expr) -> Option<Expr> {
        match *self.node(a) {
            _ if self.elem(a) == Elem::I32 => Some(a),
            Node::Resized(narrow) if self.elem(a) == Elem::I64 => Some(narrow),
            _ => None,
        }
    }

    pub fn lookup(&mut self, table: Rc<[i32]>, index: Expr) -> Expr {
        let entry = |[index]: [i32; 1]| table[(index as usize).min(table.len() - 1)];
        self.fold([index], entry).unwrap_or_else(|| {
            let range = Range::around(&table);
            self.intern(Node::Lookup { table, index }, Elem::I32, range)
        })
    }

    pub fn combine(&mut self, reducer: Reducer, a: Expr, b: Expr) -> Expr {
        match self.elem(a) {
            elem if elem.is_float() => self.intern(Node::Combine(reducer, a, b), elem, Range::ALL),
            _ => self.binary(reducer.operation(), a, b),
        }
    }

    /// The reduction of `count` values of `body`.
    pub fn reduce(&mut self, reducer: Reducer, body: Expr, count: usize) -> Expr {
        let range = match reducer {
            Reducer::Sum => self.range(body).exact(Binary::Mul, Range::new(count as i64, count as i64)).wrapped(),
            Reducer::Product => Range::ALL,
            Reducer::Min(_) | Reducer::Max(_) => self.range(body),
        };
        if reducer == Reducer::Sum
            && let Some((term, constant)) = self.constant_operand(Binary::Add, body)
            && let Some(constant) = self.as_constant(constant)
        {
            let sum = self.reduce(reducer, term, count);
            return self.with(Binary::Add, sum, constant.wrapping_mul(count as i32));
        }
        self.intern(Node::Reduce { reducer, body }, self.elem(body), range)
    }

    /// The operands of `expr`, if it is the integer operation `op` with a constant or a parameter on the right.
    pub fn constant_operand(&self, op: Binary, expr: Expr) -> Option<(Expr, Expr)> {
        match *self.node(expr) {
            Node::Binary(found, a, b) if found == op && self.elem(expr) == Elem::I32 => self.values(b).map(|_| (a, b)),
            _ => None,
        }
    }

    /// Whether a float is an element less the greatest of its row, and so a NaN or not above 0.
    pub fn is_at_most_zero(&self, x: Expr) -> bool {
        let unrounded = |expr: Expr| if let Node::Rounded(_, exact) = *self.node(expr) { exact } else { expr };
        let Node::Binary(Binary::Sub, element, greatest) = *self.node(unrounded(x)) else { return false };
        matches!(*self.node(greatest), Node::Reduce { reducer: Reducer::Max(_), body } if body == element)
    }

    pub fn never_wraps(&self, op: Binary, a: Expr, b: Expr) -> bool {
        Range::ALL.contains(self.range(a).exact(op, self.range(b)))
    }

    fn rewrite(&mut self, op: Binary, a: Expr, b: Expr) -> Option<Expr> {
        let (left, right) = (self.range(a), self.range(b));
        let constant = self.as_constant(b);
        match (op, constant) {
            (Binary::Min, _) if left.max <= right.min => Some(a),
            (Binary::Max, _) if left.min >= right.max => Some(a),
            (Binary::Add | Binary::Or | Binary::Xor, Some(0)) | (Binary::Mul, Some(1)) | (Binary::And, Some(-1)) => {
                Some(a)
            }
            (Binary::Shl | Binary::Shr | Binary::ShrLogical | Binary::ShrRound, Some(0)) => Some(a),
            (Binary::Mul, Some(factor)) if factor.count_ones() == 1 => {
                Some(self.with(Binary::Shl, a, factor.trailing_zeros() as i32))
            }
            (Binary::Shl, Some(amount @ 0..32)) => {
                let (inner, first) = self.constant_operand(Binary::Shl, a)?;
                let total = self.as_constant(first).filter(|first| (0..32 - amount).contains(first))? + amount;
                Some(self.with(Binary::Shl, inner, total))
            }
            (Binary::Sub, _) => {
                let negated = self.fold([b], |[b]| b.wrapping_neg())?;
                Some(self.binary(Binary::Add, a, negated))
            }
            (Binary::Add, _) if self.values(b).is_some() => self.sink_addend(a, b),
            _ => None,
        }
    }

    fn sink_addend(&mut self, a: Expr, addend: Expr) -> Option<Expr> {
        if let Some((inner, first)) = self.constant_operand(Binary::Add, a) {
            let total = self.fold([first, addend], |[a, b]| a.wrapping_add(b))?;
            return Some(self.binary(Binary::Add, inner, total));
        }
        self.as_constant(addend)?;
        match *self.node(a) {
            Node::Binary(op @ (Binary::Min | Binary::Max), inner, bound)
                if self.values(bound).is_some()
                    && [inner, bound].iter().all(|&x| self.never_wraps(Binary::Add, x, addend)) =>
            {
                let [inner, bound] = [inner, bound].map(|x| self.binary(Binary::Add, x, addend));
                Some(self.binary(op, inner, bound))
            }
            Node::Reduce { reducer: reducer @ (Reducer::Min(_) | Reducer::Max(_)), body }
                if self.never_wraps(Binary::Add, body, addend) =>
            {
                let body = self.binary(Binary::Add, body, addend);
                Some(self.reduce(reducer, body, 1))
            }
            // The addition that rounds can add this too.
            Node::Binary(Binary::Shr, rounded, amount) if self.values(amount).is_some() => {
                self.constant_operand(Binary::Add, rounded)?;
                let scaled = self.range(addend).exact(Binary::Shl, self.range(amount));
                let fits = Range::new(0, 31).contains(self.range(amount))
                    && Range::ALL.contains(scaled)
                    && Range::ALL.contains(self.range(rounded).exact(Binary::Add, scaled));
                fits.then(|| {
                    let scaled = self.binary(Binary::Shl, addend, amount);
                    let rounded = self.binary(Binary::Add, rounded, scaled);
                    self.binary(Binary::Shr, rounded, amount)
                })
            }
            _ => None,
        }
    }
}
