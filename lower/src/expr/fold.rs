//! Integer operations on constants and parameters, done while compiling.

use std::rc::Rc;

use super::{Expr, Exprs, Node, Range};
use crate::ir::{Binary, Compare, Elem};

impl Exprs {
    /// `apply` at each position, if all of `operands` are constants or parameters that vary together.
    pub fn fold<const N: usize>(&mut self, operands: [Expr; N], apply: impl Fn([i32; N]) -> i32) -> Option<Expr> {
        let values: Rc<[i32]> = self.positions(operands)?.map(apply).collect();
        let access = operands.iter().find_map(|&operand| match self.node(operand) {
            Node::Parameter { access, .. } => Some(*access),
            _ => None,
        });
        Some(match access {
            Some(access) => self.parameter(Elem::I32, access, values),
            None => self.int(values[0]),
        })
    }

    /// Bounds on an integer that take each position of its parameters by itself. A channel's large bias then meets its
    /// own small multiplier, and not another's.
    pub fn range_by_position(&self, expr: Expr) -> Range {
        let (mut steps, mut leaf, mut varying) = (Vec::new(), expr, None);
        while let (&Node::Binary(op, a, b), Elem::I32) = (self.node(leaf), self.elem(leaf)) {
            let is_in_step = match self.node(b) {
                Node::Parameter { access, values } => {
                    *varying.get_or_insert((*access, values.len())) == (*access, values.len())
                }
                _ => false,
            };
            steps.push((op, self.values(b).filter(|_| is_in_step), self.range(b)));
            leaf = a;
        }
        let at = |position: usize| {
            steps.iter().rev().fold(self.range(leaf), |range, &(op, values, otherwise)| {
                range
                    .exact(op, values.map_or(otherwise, |values| Range::around(&values[position..=position])))
                    .wrapped()
            })
        };
        let positions = varying.map_or(0, |(_, count)| count);
        (0..positions).map(at).reduce(Range::union).unwrap_or(self.range(expr))
    }

    /// The values of `operands` at each position, on the same condition as `fold`.
    pub fn positions<const N: usize>(&self, operands: [Expr; N]) -> Option<impl Iterator<Item = [i32; N]> + Clone> {
        let mut columns: [&[i32]; N] = [&[]; N];
        let mut varying = None;
        for (column, operand) in columns.iter_mut().zip(operands) {
            *column = self.values(operand).filter(|_| self.elem(operand) == Elem::I32)?;
            if let Node::Parameter { access, values } = self.node(operand)
                && *varying.get_or_insert((*access, values.len())) != (*access, values.len())
            {
                return None;
            }
        }
        let count = varying.map_or(1, |(_, count)| count);
        Some((0..count).map(move |index| columns.map(|column| column[index.min(column.len() - 1)])))
    }
}

pub fn binary(op: Binary, a: i32, b: i32) -> i32 {
    let (wide_a, wide_b, amount) = (i64::from(a), i64::from(b), b as u32 % 32);
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b).unwrap_or(0),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::MaxUnsigned => (a as u32).max(b as u32) as i32,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Pick | Binary::MinOrNan | Binary::MaxOrNan => unreachable!("these are not for i32"),
        Binary::Shl => a << amount,
        Binary::Shr => a >> amount,
        Binary::ShrLogical => (a as u32 >> amount) as i32,
        Binary::ShrRound => ((wide_a + (1 << amount >> 1)) >> amount) as i32,
        Binary::ShrRoundByNegated => binary(Binary::ShrRound, a, b.wrapping_neg()),
        Binary::MulHigh => ((wide_a * wide_b) >> 32) as i32,
        Binary::MulQ31Floor => ((wide_a * wide_b) >> 31) as i32,
        Binary::MulQ31 => ((wide_a * wide_b + (1 << 30)) >> 31) as i32,
    }
}

pub fn holds(compare: Compare, left: i32, right: i32) -> bool {
    match compare {
        Compare::Equal => left == right,
        Compare::Greater => left > right,
        Compare::GreaterEqual => left >= right,
    }
}
