//! Lane-wise arithmetic.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::Streaming;
use crate::direct::aarch64::encoding::Form;
use crate::direct::aarch64::encoding::sve::*;
use crate::direct::aarch64::selector::Op;
use crate::direct::program::{Reg, Role};
use crate::machine::{Control, Declined, Emitted};

impl Streaming<'_> {
    /// An instruction whose result replaces its first operand.
    pub(super) fn overwriting(&mut self, form: Form, first: Reg, others: &[Reg]) -> Reg {
        let result = self.program.copy(first);
        self.update(form, result, others)
    }

    pub(super) fn unary_op(&mut self, op: Unary, elem: Elem, a: Reg) -> Reg {
        let form = match op {
            Unary::Sqrt => FSQRT,
            Unary::Floor => FRINTM,
            Unary::Ceil => FRINTP,
            Unary::Nearest => FRINTN,
            Unary::Truncate => FRINTZ,
            Unary::ToFloat => SCVTF,
            Unary::ToInt => FCVTZS,
        };
        self.vector(form.sized(elem.bytes()), &[a])
    }

    fn apply(&mut self, form: Form, a: Reg, b: Reg) -> Reg {
        if form.register_count() == 3 { self.vector(form, &[a, b]) } else { self.overwriting(form, a, &[b]) }
    }

    pub(super) fn float_op(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        let (form, [a, b]) = match op {
            Binary::Add => (FADD, [a, b]),
            Binary::Sub => (FSUB, [a, b]),
            Binary::Mul => (FMUL, [a, b]),
            Binary::Div => (FDIV, [a, b]),
            // A clamp has its bounds on the left, and those must last.
            Binary::Min | Binary::MinOrNan => (FMIN, [b, a]),
            Binary::Max | Binary::MaxOrNan => (FMAX, [b, a]),
            _ => return Err(Declined("an integer operation on floats")),
        };
        Ok(self.apply(form.sized(elem.bytes()), a, b))
    }

    pub(super) fn integer_op(&mut self, op: Binary, elem: Elem, a: Reg, mut b: Reg) -> Emitted<Reg> {
        let form = match op {
            Binary::And => return Ok(self.vector(AND, &[a, b])),
            Binary::Or => return Ok(self.vector(ORR, &[a, b])),
            Binary::Xor => return Ok(self.vector(EOR, &[a, b])),
            Binary::Pick => return Ok(self.pick(a, b)),
            Binary::MinOrNan | Binary::MaxOrNan => return Err(Declined("a float operation on integers")),
            Binary::Add => ADD,
            Binary::Sub => SUB,
            Binary::Mul => MUL,
            Binary::Div => SDIV,
            Binary::Min if elem.is_unsigned() => UMIN,
            Binary::Max if elem.is_unsigned() => UMAX,
            Binary::MaxUnsigned => UMAX,
            Binary::Min => SMIN,
            Binary::Max => SMAX,
            Binary::Shl => LSL,
            Binary::Shr => ASR,
            Binary::ShrLogical => LSR,
            Binary::ShrRound => {
                b = self.negative(b, NEG.sized(4));
                SRSHL
            }
            Binary::ShrRoundByNegated => SRSHL,
            Binary::MulHigh => SMULH,
            Binary::MulQ31 => SQRDMULH,
            Binary::MulQ31Floor => SQDMULH,
        };
        Ok(self.apply(form.sized(elem.bytes()), a, b))
    }

    /// `tbl` takes the whole register as its table, so each index gets the start of its group. One of 128 is then past
    /// the end of all but the longest.
    fn pick(&mut self, table: Reg, indices: Reg) -> Reg {
        let starts = self.constant(&(0..self.vector_bytes).map(|byte| byte as u8 & !15).collect::<Vec<_>>());
        let (whole, zero) = (self.vector(ORR, &[indices, starts]), self.splat(0));
        let found = self.vector(TBL, &[table, whole]);
        if self.vector_bytes <= 128 {
            found
        } else {
            self.choose(Compare::Greater, Elem::I8, [zero, indices], [zero, found])
        }
    }

    pub(super) fn shift_by(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Reg {
        let (bits, amount) = (8 * elem.bytes(), usize::from(amount));
        match op {
            Binary::Shl => self.vector(LSL_BY.shift_field(bits + amount), &[a]),
            Binary::Shr => self.vector(ASR_BY.shift_field(2 * bits - amount), &[a]),
            Binary::ShrLogical => self.vector(LSR_BY.shift_field(2 * bits - amount), &[a]),
            _ => self.overwriting(srshr(2 * bits - amount), a, &[]),
        }
    }

    pub(super) fn choose(&mut self, compare: Compare, elem: Elem, compared: [Reg; 2], choices: [Reg; 2]) -> Reg {
        let (float, integer) = match compare {
            Compare::Equal => (FCMEQ, CMPEQ),
            Compare::Greater => (FCMGT, CMPGT),
            Compare::GreaterEqual => (FCMGE, CMPGE),
        };
        let form = if elem.is_float() { float } else { integer };
        self.emit(Op::Plain(form.sized(elem.bytes())), (compared[0], Role::Read), &compared[1..]);
        self.vector(SEL.sized(elem.bytes()), &choices)
    }
}
