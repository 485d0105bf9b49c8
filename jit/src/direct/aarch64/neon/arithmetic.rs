//! Lane-wise arithmetic.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::{LOW, Neon, Origin};
use crate::cpu::Feature;
use crate::direct::aarch64::encoding::*;
use crate::direct::program::Reg;
use crate::machine::{Declined, Emitted, Operand, Product};

impl Neon<'_> {
    pub(super) fn unary_op(&mut self, op: Unary, elem: Elem, a: Reg) -> Reg {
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

    pub(super) fn float_op(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        if elem == Elem::F16 && !self.cpu.has(Feature::Fp16) {
            return Err(Declined("arithmetic on f16 without fp16"));
        }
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

    pub(super) fn integer_op(&mut self, op: Binary, elem: Elem, a: Reg, mut b: Reg) -> Emitted<Reg> {
        if let (Binary::Add, Elem::I32, Some(&Origin::ShiftedRight(source, amount))) =
            (op, elem, self.recent.origins.get(&b))
        {
            let sum = self.program.copy(a);
            return Ok(self.update(SSRA.right_by(amount, 4), sum, &[source]));
        }
        // A shift to the right is one to the left by a negative amount.
        if matches!(op, Binary::Shr | Binary::ShrLogical | Binary::ShrRound) {
            // A shift reads the low byte of each lane, which is the same in any width.
            b = self.negative(b, NEG.sized(4));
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
            Binary::MaxUnsigned => UMAX,
            Binary::Min => SMIN,
            Binary::Max => SMAX,
            Binary::Shl | Binary::Shr => SSHL,
            Binary::ShrLogical => USHL,
            Binary::ShrRound | Binary::ShrRoundByNegated => SRSHL,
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

    pub(super) fn shift_by(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Reg {
        let form = match op {
            Binary::Shl => shl(amount, elem.bytes()),
            Binary::Shr => SSHR.right_by(amount, elem.bytes()),
            Binary::ShrLogical => USHR.right_by(amount, elem.bytes()),
            _ => SRSHR.right_by(amount, elem.bytes()),
        };
        let shifted = self.vector(form, &[a]);
        self.recent
            .origins
            .extend(((op, elem) == (Binary::Shr, Elem::I32)).then_some((shifted, Origin::ShiftedRight(a, amount))));
        shifted
    }

    pub(super) fn choose(&mut self, compare: Compare, elem: Elem, compared: [Reg; 2], choices: [Reg; 2]) -> Reg {
        let (float, integer) = match compare {
            Compare::Equal => (FCMEQ, CMEQ),
            Compare::Greater => (FCMGT, CMGT),
            Compare::GreaterEqual => (FCMGE, CMGE),
        };
        let mask = self
            .vector(if elem.is_float() { float.floats(elem.bytes()) } else { integer.sized(elem.bytes()) }, &compared);
        self.update(BSL, mask, &choices)
    }

    pub(super) fn accumulate(&mut self, product: Product, sum: Operand<Reg>, a: Reg, b: Reg) -> Emitted<Reg> {
        let needs = match product {
            Product::SignedQuads => Some(Feature::DotProd),
            Product::Matrix => Some(Feature::I8mm),
            Product::Half => Some(Feature::Fp16),
            Product::WideningHalves(Elem::F16) => Some(Feature::Fhm),
            Product::WideningHalves(_) | Product::PairsOfHalves(_) | Product::MatrixOfHalves => Some(Feature::Bf16),
            _ => None,
        };
        if needs.is_some_and(|feature| !self.cpu.has(feature)) {
            return Err(Declined("a dot product that the CPU lacks"));
        }
        let size =
            if matches!(product, Product::Widening | Product::Half | Product::WideningHalves(_)) { 2 } else { 4 };
        let lane = match self.recent.origins.get(&a) {
            Some(&Origin::Lane { source, offset, bytes }) if bytes == size => Some((source, offset / size)),
            _ => None,
        };
        lane.into_iter().filter(|_| size == 2).for_each(|(source, _)| _ = self.program.restrict(source, LOW));
        let (form, sources) = match (product, lane) {
            (Product::Float, Some((source, lane))) => (FMLA_BY_LANE.word(lane), [b, source]),
            (Product::Float, None) => (FMLA, [a, b]),
            (Product::Double, _) => (FMLA.floats(8), [a, b]),
            (Product::Half, Some((source, lane))) => (FMLA_F16_BY_LANE.half(lane), [b, source]),
            (Product::Half, None) => (FMLA.floats(2), [a, b]),
            (Product::SignedQuads, Some((source, lane))) => (SDOT_BY_LANE.word(lane), [b, source]),
            (Product::SignedQuads, None) => (SDOT, [a, b]),
            (Product::PairsOfHalves(Elem::BF16), Some((source, lane))) => (BFDOT_BY_LANE.word(lane), [b, source]),
            (Product::PairsOfHalves(Elem::BF16), None) => (BFDOT, [a, b]),
            (Product::Matrix, _) => (SMMLA, [a, b]),
            (Product::MatrixOfHalves, _) => (BFMMLA, [a, b]),
            (Product::WideningHalves(Elem::BF16), Some((source, lane))) => {
                (BFMLALB_BY_LANE.half(lane), [self.doubled(b), source])
            }
            (Product::WideningHalves(Elem::BF16), None) => (BFMLALB, [self.doubled(a), self.doubled(b)]),
            (Product::Widening, _) => self.widening([SMLAL, SMLAL_BY_LANE], lane, [a, b]),
            (Product::WideningHalves(_), _) => self.widening([FMLAL, FMLAL_BY_LANE], lane, [a, b]),
            _ => return Err(Declined("a dot product that NEON lacks")),
        };
        let sum = self.program.owned(sum);
        Ok(self.update(form, sum, &sources))
    }

    /// Of the forms for two vectors and for a lane, each for low and for upper halves, the one that needs no other
    /// instruction.
    fn widening(&self, forms: [[Form; 2]; 2], lane: Option<(Reg, usize)>, [a, b]: [Reg; 2]) -> (Form, [Reg; 2]) {
        match (lane, self.upper_half_of(a), self.upper_half_of(b)) {
            (Some((source, lane)), _, upper) => {
                (forms[1][usize::from(upper.is_some())].half(lane), [upper.unwrap_or(b), source])
            }
            (None, Some(a), Some(b)) => (forms[0][1], [a, b]),
            _ => (forms[0][0], [a, b]),
        }
    }

    fn upper_half_of(&self, half: Reg) -> Option<Reg> {
        if let Some(&Origin::UpperHalf(whole)) = self.recent.origins.get(&half) { Some(whole) } else { None }
    }

    /// `bfmlalb` takes the even lanes.
    fn doubled(&mut self, low: Reg) -> Reg {
        let (upper, known) = (self.upper_half_of(low), self.recent.doubled.get(&low).copied());
        let zip = ZIP[usize::from(upper.is_some())].sized(2);
        let doubled = known.unwrap_or_else(|| self.vector(zip, &[upper.unwrap_or(low); 2]));
        *self.recent.doubled.entry(low).or_insert(doubled)
    }
}
