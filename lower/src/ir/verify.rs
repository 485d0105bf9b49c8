//! Checks the invariants that the back ends and the runtime rely on:
//!
//! - Every value and variable is defined before its use, in a block that is still open.
//! - Every operation has operands of the types that it is defined for.
//! - Every access stays inside its buffer, for all values of the variables and of gathered indices.
//! - Stores go only to written buffers, and loads only to the others.
//! - Only a kernel with a matrix uses one, and within its rows and lanes.
//! - At most one loop is parallel, and it carries nothing.

use super::{Address, Binary, Elem, Kernel, Op, Stmt, Type, Unary, Value};

/// A broken invariant, which is a fault of the lowering and never of its input.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

pub fn verify(kernel: &Kernel) -> Result<(), Malformed> {
    let mut verifier = Verifier {
        kernel,
        value_visible: vec![false; kernel.types.len()],
        var_visible: vec![false; kernel.var_max.len()],
        seen_parallel: false,
    };
    verifier.block(&kernel.body)
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    value_visible: Vec<bool>,
    var_visible: Vec<bool>,
    seen_parallel: bool,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(Malformed(fault())) }
}

impl Verifier<'_> {
    fn block(&mut self, body: &[Stmt]) -> Result<(), Malformed> {
        for stmt in body {
            self.access(stmt)?;
            stmt.operands().into_iter().try_for_each(|operand| self.used(operand))?;
            match stmt {
                Stmt::Let(value, op) => {
                    let ty = self.kernel.type_of(*value);
                    require(ty.lanes > 0 && self.well_typed(ty, op), || {
                        format!("{value}: {ty} = {op:?} is ill-typed")
                    })?;
                    self.value_visible[value.0] = true;
                }
                Stmt::Store { .. } => {}
                Stmt::Check { indices, .. } => {
                    require(self.kernel.type_of(*indices).elem == Elem::I32, || format!("{indices} are no indices"))?;
                }
                Stmt::ClearMatrix | Stmt::OuterProduct { .. } => self.fits_matrix(stmt)?,
                Stmt::MatrixRow { value, row } => {
                    self.in_scope(row).and(self.fits_matrix(stmt))?;
                    self.value_visible[value.0] = true;
                }
                Stmt::Prefetch(address) => self.in_scope(address)?,
                Stmt::Index { var, .. } => self.var_visible[var.0] = true,
                Stmt::Loop(inner) => {
                    let misplaced = inner.parallel && (self.seen_parallel || !inner.carried.is_empty());
                    require(!misplaced, || format!("{} cannot be parallel", inner.var))?;
                    self.seen_parallel |= inner.parallel;
                    inner.carried.iter().try_for_each(|carried| self.used(carried.initial))?;
                    inner.carried.iter().for_each(|carried| self.value_visible[carried.value.0] = true);
                    self.var_visible[inner.var.0] = true;
                    self.block(&inner.body)?;
                    for carried in &inner.carried {
                        self.used(carried.next)?;
                        let [a, b, c] = [carried.value, carried.initial, carried.next].map(|v| self.kernel.type_of(v));
                        require(a == b && a == c, || format!("{} changes its type", carried.value))?;
                    }
                    self.var_visible[inner.var.0] = false;
                    self.hide(&inner.body);
                }
            }
        }
        Ok(())
    }

    fn hide(&mut self, body: &[Stmt]) {
        for stmt in body {
            match stmt {
                Stmt::Let(value, _) | Stmt::MatrixRow { value, .. } => self.value_visible[value.0] = false,
                Stmt::Index { var, .. } => self.var_visible[var.0] = false,
                Stmt::Loop(inner) => inner.carried.iter().for_each(|c| self.value_visible[c.value.0] = false),
                _ => {}
            }
        }
    }

    fn fits_matrix(&self, stmt: &Stmt) -> Result<(), Malformed> {
        let fits = |side: usize| match stmt {
            Stmt::OuterProduct { quarter, a, b, .. } => {
                let [a, b] = [a, b].map(|&value| self.kernel.type_of(value));
                let is_defined = matches!(a.elem, Elem::I8 | Elem::F16 | Elem::BF16 | Elem::F32) && a.elem == b.elem;
                is_defined && *quarter < 4 && a.bytes() == 4 * side && b.bytes() <= 4 * side
            }
            Stmt::MatrixRow { value, row } => {
                let (ty, (least, greatest)) = (self.kernel.type_of(*value), self.kernel.offsets(row));
                let is_row = row.buffer == Address::MATRIX && least >= 0 && greatest < 4 * side as i64;
                is_row && ty.elem.bytes() == 4 && ty.lanes <= side
            }
            _ => true,
        };
        require(self.kernel.matrix_side.is_some_and(fits), || format!("{stmt:?} does not fit the matrix"))
    }

    fn used(&self, value: Value) -> Result<(), Malformed> {
        require(self.value_visible[value.0], || format!("{value} is used outside its scope"))
    }

    fn in_scope(&self, address: &Address) -> Result<(), Malformed> {
        let visible = address.terms.iter().all(|term| self.var_visible[term.var.0]);
        require(visible, || format!("{address} uses a variable outside its scope"))
    }

    fn access(&self, stmt: &Stmt) -> Result<(), Malformed> {
        let Some((address, around)) = self.kernel.access(stmt) else { return Ok(()) };
        let store = matches!(stmt, Stmt::Store { .. });
        self.in_scope(address)?;
        let buffer = self.kernel.buffers.get(address.buffer).filter(|buffer| buffer.written == store);
        let buffer = buffer.ok_or_else(|| Malformed(format!("{address} cannot be accessed that way")))?;
        let (least, greatest) = self.kernel.offsets(address);
        let (start, end) = (least + around.start, greatest + around.end);
        require(start >= 0 && end <= buffer.bytes as i64, || {
            format!("{address} reaches the bytes {start}..{end} of {}", buffer.bytes)
        })
    }

    fn well_typed(&self, ty: Type, op: &Op) -> bool {
        let of = |value: &Value| self.kernel.type_of(*value);
        let repeatable = |period: usize| matches!(period * ty.elem.bytes(), 1 | 2 | 4 | 8);
        let (int, float) = (Elem::I32.times(ty.lanes), Elem::F32.times(ty.lanes));
        match op {
            Op::Splat(_) | Op::Load { .. } => true,
            Op::LoadRepeated { period, .. } => repeatable(*period),
            Op::Gather { indices, .. } => of(indices) == int,
            Op::LoadTable(_) => ty.elem == Elem::U8 && ty.lanes <= 256,
            Op::Lookup { table, indices } => {
                of(table).elem == Elem::U8 && of(indices) == Elem::U8.times(ty.lanes) && ty.elem.bytes() == 1
            }
            Op::Repeat { value, first, period } => {
                of(value).elem == ty.elem && repeatable(*period) && first % period == 0 && *first < of(value).lanes
            }
            Op::Extract { value, first } => {
                of(value).elem == ty.elem
                    && first % ty.lanes.next_power_of_two() == 0
                    && first + ty.lanes <= of(value).lanes
            }
            Op::Concat(sources) => {
                sources.iter().all(|source| of(source).elem == ty.elem)
                    && sources.iter().map(|source| of(source).lanes).sum::<usize>() == ty.lanes
                    && sources.iter().rev().skip(1).all(|source| of(source).bytes() % 16 == 0)
            }
            Op::Fill { value, filler } => {
                of(filler) == ty && ty.elem.bytes() >= 4 && of(value).elem == ty.elem && of(value).lanes <= ty.lanes
            }
            Op::Interleave { sources, unit } => {
                matches!((sources.len(), unit * ty.elem.bytes()), (2, 1 | 2 | 4 | 8) | (4, 1 | 2 | 4))
                    && sources.iter().all(|source| of(source) == ty.elem.times(ty.lanes / sources.len()))
            }
            Op::Shuffle { sources, picks } => {
                let exists = |&(source, lane): &(usize, usize)| {
                    sources.get(source).is_some_and(|source| lane < of(source).lanes)
                };
                sources.iter().all(|source| of(source).elem == ty.elem)
                    && picks.len() == ty.lanes
                    && picks.iter().all(exists)
            }
            Op::Demote(value) => {
                of(value).lanes == ty.lanes
                    && matches!(
                        (of(value).elem, ty.elem),
                        (Elem::I64, Elem::I32) | (Elem::F64, Elem::F32) | (Elem::F32, Elem::F16 | Elem::BF16)
                    )
            }
            Op::Bitcast(value) => of(value).bytes() == ty.bytes(),
            Op::Widen(value) => {
                let from = of(value);

                from.lanes == ty.lanes
                    && from.elem.bytes() < ty.elem.bytes()
                    && from.elem.is_float() == ty.elem.is_float()
                    && (!from.elem.is_half() || ty == float)
            }
            Op::Narrow { value, .. } => of(value) == int && ty.elem.bytes() < 4 && !ty.elem.is_float(),
            Op::Round(half, value) => half.is_half() && (of(value), ty) == (float, float),
            Op::Unary(Unary::ToFloat, value) => (of(value), ty) == (int, float),
            Op::Unary(Unary::ToInt, value) => (of(value), ty) == (float, int),
            Op::Unary(_, value) => of(value) == ty && matches!(ty.elem, Elem::F32 | Elem::F64),
            Op::Binary(op, a, b) => {
                let defined = match op {
                    Binary::Add | Binary::Sub => ty.elem.bytes() >= 4 || matches!(ty.elem, Elem::I16 | Elem::F16),
                    Binary::Mul => ty.elem.bytes() >= 4 || ty.elem == Elem::F16,
                    Binary::Div => ty.elem.is_float() || ty.elem == Elem::I64,
                    Binary::Min | Binary::Max => true,
                    Binary::MinOrNan | Binary::MaxOrNan => ty.elem.is_float(),
                    Binary::Pick => ty.elem == Elem::U8 && ty.lanes.is_multiple_of(16),
                    Binary::And | Binary::Or | Binary::Xor => !ty.elem.is_float(),
                    Binary::Shl | Binary::Shr | Binary::ShrLogical => matches!(ty.elem, Elem::I32 | Elem::I64),
                    _ => ty == int,
                };
                defined && ty.elem != Elem::BF16 && of(a) == ty && of(b) == ty
            }
            Op::Select { left, right, then, otherwise, .. } => {
                let alike = (of(left).lanes, of(left).elem.bytes()) == (ty.lanes, ty.elem.bytes());
                ty.elem.bytes() >= 4 && alike && of(left) == of(right) && of(then) == ty && of(otherwise) == ty
            }
            Op::Dot { sum, a, b } => {
                let (a, b) = (of(a), of(b));
                let defined = matches!(
                    (ty.elem, a.elem, b.elem, a.lanes / ty.lanes),
                    (Elem::I32, Elem::I8 | Elem::U8, Elem::I8, 4)
                        | (Elem::I32, Elem::I16, Elem::I16, 1 | 2)
                        | (Elem::F16 | Elem::F32, Elem::F16, Elem::F16, 1)
                        | (Elem::F32, Elem::BF16, Elem::BF16, 1 | 2)
                        | (Elem::F32, Elem::F32, Elem::F32, 1)
                        | (Elem::F64, Elem::F64, Elem::F64, 1)
                );
                defined && of(sum) == ty && a.lanes == b.lanes && a.lanes % ty.lanes == 0
            }
            Op::PairSums(a, b) => {
                ty.elem == Elem::I16 && [of(a), of(b)] == [Elem::U8, Elem::I8].map(|byte| byte.times(2 * ty.lanes))
            }
            Op::MatrixDot { sum, a, b } => {
                let is_defined = matches!((ty.elem, of(a).elem), (Elem::I32, Elem::I8) | (Elem::F32, Elem::BF16));
                is_defined && ty.lanes == 4 && of(sum) == ty && of(a).bytes() == 16 && of(b) == of(a)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Buffer, Builder, Term};

    /// Copies `bytes` bytes in three tiles of 16, the last one pulled back by `pullback`.
    fn copy(bytes: usize, pullback: i64, written: [bool; 2]) -> Result<(), Malformed> {
        let mut builder = Builder::default();
        let (var, _) = builder.open_loop(3, true, &[]);
        let [from, to] = [0, 1].map(|buffer| {
            let mut address = Address::new(buffer, 0);
            address.add_term(Term { var, stride: 16, pullback });
            address
        });
        let value = builder.load_dense(Elem::I8.times(16), from);
        builder.store(to, 1, value);
        verify(&builder.finish(written.map(|written| Buffer { bytes, written }).to_vec()))
    }

    #[test]
    fn accesses_are_proved_in_bounds_to_the_byte() {
        assert!(copy(48, 0, [false, true]).is_ok());
        assert!(copy(41, 7, [false, true]).is_ok());
        assert!(copy(41, 6, [false, true]).unwrap_err().to_string().contains("0..42 of 41"));
        assert!(copy(41, 33, [false, true]).unwrap_err().to_string().contains("-1..32 of 41"));
    }

    #[test]
    fn buffers_are_read_or_written() {
        assert!(copy(48, 0, [false, false]).is_err());
        assert!(copy(48, 0, [true, true]).is_err());
    }

    #[test]
    fn operands_of_different_types_are_refused() {
        let mut builder = Builder::default();
        let (a, b) = (builder.splat(Elem::I32.times(4), 1), builder.splat(Elem::I32.times(5), 1));
        builder.binary(Binary::Add, a, b);
        assert!(verify(&builder.finish(Vec::new())).unwrap_err().to_string().contains("ill-typed"));
    }
}
