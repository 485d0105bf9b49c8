//! Lane-wise arithmetic.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::encoding::*;
use super::selector::{Origin, Selector};
use crate::cpu::Feature;
use crate::direct::program::Reg;
use crate::machine::{Declined, Emitted, Operand, Product};

impl Selector<'_> {
    pub fn unary_op(&mut self, op: Unary, elem: Elem, a: Reg) -> Reg {
        let form = match op {
            Unary::Sqrt => FSQRT,
            Unary::Floor => FRINTM,
            Unary::Ceil => FRINTP,
            Unary::Nearest => FRINTN,
            Unary::ToFloat => SCVTF,
            Unary::ToInt => FCVTZS,
            Unary::Truncate => FRINTZ,
        };
        self.vector(form.floats(elem.bytes()), &[a])
    }

    pub fn float_op(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        let form = match op {
            Binary::Add => FADD,
            Binary::Sub => FSUB,
            Binary::Mul => FMUL,
            Binary::Div => FDIV,
            Binary::Min | Binary::MinOrNan => FMIN,
            Binary::Max | Binary::MaxOrNan => FMAX,
            _ => return Err(Declined("an integer operation on floats")),
        };
        Ok(self.vector(form.floats(elem.bytes()), &[a, b]))
    }

    pub fn integer_op(&mut self, op: Binary, elem: Elem, a: Reg, mut b: Reg) -> Emitted<Reg> {
        if let (Binary::Add, Elem::I32, Some(&Origin::ShiftedRight(source, amount))) = (op, elem, self.origins.get(&b))
        {
            let sum = self.program.copy(a);
            return Ok(self.update(SSRA.right_by(amount, 4), sum, &[source]));
        }
        // A shift to the right is one to the left by a negative amount.
        if matches!(op, Binary::Shr | Binary::ShrLogical | Binary::ShrRound) {
            // A shift reads the low byte of each lane, which is the same in any width.
            let negated = self.negated.get(&b).copied().unwrap_or_else(|| self.vector(NEG.sized(4), &[b]));
            self.negated.insert(std::mem::replace(&mut b, negated), negated);
        }
        let form = match op {
            Binary::And => return Ok(self.vector(AND, &[a, b])),
            Binary::Or => return Ok(self.vector(ORR, &[a, b])),
            Binary::Xor => return Ok(self.vector(EOR, &[a, b])),
            Binary::Pick => return Ok(self.vector(TBL, &[a, b])),
            Binary::MulHigh => {
                let products = [false, true].map(|upper| self.vector(SMULL.sized(4).upper(upper), &[a, b]));
                return Ok(self.vector(UZP2.sized(4), &products));
            }
            Binary::Mul if elem == Elem::I64 => return Ok(self.wide_product(a, b)),
            Binary::Min if elem == Elem::I64 => return Ok(self.choose(Compare::Greater, elem, [a, b], [b, a])),
            Binary::Max if elem == Elem::I64 => return Ok(self.choose(Compare::Greater, elem, [a, b], [a, b])),
            Binary::Div => return Err(Declined("integer division")),
            Binary::MinOrNan | Binary::MaxOrNan => return Err(Declined("a float operation on integers")),
            Binary::Add => ADD,
            Binary::Sub => SUB,
            Binary::Mul => MUL,
            Binary::Min if elem.is_unsigned() => UMIN,
            Binary::Max if elem.is_unsigned() => UMAX,
            Binary::Min => SMIN,
            Binary::Max => SMAX,
            Binary::Shl | Binary::Shr => SSHL,
            Binary::ShrLogical => USHL,
            Binary::ShrRound => SRSHL,
            Binary::MulQ31 => SQRDMULH,
            Binary::MulQ31Floor => SQDMULH,
        };
        Ok(self.vector(form.sized(elem.bytes()), &[a, b]))
    }

    /// The products of each low half with the other high one go above that of the low halves.
    fn wide_product(&mut self, a: Reg, b: Reg) -> Reg {
        let swapped = self.vector(REV64.sized(4), &[a]);
        let crossed = self.vector(MUL.sized(4), &[swapped, b]);
        let high = self.vector(UADDLP.sized(4), &[crossed]);
        let (sum, low) = (self.vector(shl(32, 8), &[high]), [a, b].map(|factor| self.vector(XTN.sized(4), &[factor])));
        self.update(UMLAL.sized(4), sum, &low)
    }

    pub fn shift_by(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Reg {
        let form = match op {
            Binary::Shl => shl(amount, elem.bytes()),
            Binary::Shr => SSHR.right_by(amount, elem.bytes()),
            Binary::ShrLogical => USHR.right_by(amount, elem.bytes()),
            _ => SRSHR.right_by(amount, elem.bytes()),
        };
        let shifted = self.vector(form, &[a]);
        self.origins
            .extend(((op, elem) == (Binary::Shr, Elem::I32)).then_some((shifted, Origin::ShiftedRight(a, amount))));
        shifted
    }

    pub fn choose(&mut self, compare: Compare, elem: Elem, compared: [Reg; 2], choices: [Reg; 2]) -> Reg {
        let (float, integer) = match compare {
            Compare::Equal => (FCMEQ, CMEQ),
            Compare::Greater => (FCMGT, CMGT),
            Compare::GreaterEqual => (FCMGE, CMGE),
        };
        let mask = self
            .vector(if elem.is_float() { float.floats(elem.bytes()) } else { integer.sized(elem.bytes()) }, &compared);
        self.update(BSL, mask, &choices)
    }

    pub fn accumulate(&mut self, product: Product, sum: Operand<Reg>, a: Reg, b: Reg) -> Emitted<Reg> {
        let size = if product == Product::Widening { 2 } else { 4 };
        let lane = match self.origins.get(&a) {
            Some(&Origin::Lane { source, offset, bytes }) if bytes == size => Some((source, offset / size)),
            _ => None,
        };
        let [a_upper, b_upper] = [a, b]
            .map(|reg| if let Some(&Origin::UpperHalf(whole)) = self.origins.get(&reg) { Some(whole) } else { None });
        let (form, sources) = match (product, lane) {
            (Product::SignedQuads, _) if !self.cpu.has(Feature::DotProd) => {
                return Err(Declined("`sdot` without dotprod"));
            }
            (Product::Float, Some((source, lane))) => (fmla_by_lane(lane), [b, source]),
            (Product::Float, None) => (FMLA, [a, b]),
            (Product::Double, _) => (FMLA.floats(8), [a, b]),
            (Product::SignedQuads, Some((source, lane))) => (sdot_by_lane(lane), [b, source]),
            (Product::SignedQuads, None) => (SDOT, [a, b]),
            (Product::Matrix, _) if self.cpu.has(Feature::I8mm) => (SMMLA, [a, b]),
            (Product::Widening, Some((source, lane))) => {
                self.program.regs[source.index()].low = true;
                (smlal_by_lane(lane).upper(b_upper.is_some()), [b_upper.unwrap_or(b), source])
            }
            (Product::Widening, None) => match a_upper.zip(b_upper) {
                Some((a, b)) => (SMLAL.sized(2).upper(true), [a, b]),
                None => (SMLAL.sized(2), [a, b]),
            },
            _ => return Err(Declined("a dot product that NEON lacks")),
        };
        let sum = self.program.owned(sum);
        Ok(self.update(form, sum, &sources))
    }
}
