//! Conversions between f32 and the floats of 16 bits. A bf16 is the top half of an f32. An f16 takes the machine's own
//! instructions if it has them, and otherwise integer arithmetic. Rounding is to nearest, ties to even.
//!
//! A machine that has no arithmetic on them gets it through f32.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use crate::machine::{Emitted, Machine, Operand, Parts, Product};

const SIGN: i32 = i32::MIN;
/// The bits of some f32: infinity, and the least normal f16 and the greatest finite one.
const INFINITY: i32 = 0xff << 23;
const LEAST_NORMAL: i32 = (127 - 14) << 23;
const GREATEST: i32 = 65504f32.to_bits() as i32;
/// The bits of an f32's mantissa that an f16 lacks.
const DROPPED: u8 = 13;

pub struct Halves<'a, M>(pub &'a mut M);

impl<M: Machine> Halves<'_, M> {
    /// The f32 of the lanes that start `offset` bytes into `vector`.
    pub fn widen(&mut self, vector: M::Vector, offset: usize, from: Elem) -> Emitted<M::Vector> {
        if from == Elem::F16 && M::CONVERTS_F16 {
            return self.0.widen(vector, offset, from, Elem::F32);
        }
        let bits = self.0.widen(vector, offset, Elem::I16, Elem::I32)?;
        if from == Elem::BF16 {
            return self.0.shift(Binary::Shl, Elem::I32, bits, 16);
        }
        let magnitude = self.with(Binary::And, bits, 0x7fff)?;
        let aligned = self.0.shift(Binary::Shl, Elem::I32, magnitude, DROPPED)?;
        let (normal, special) =
            (self.with(Binary::Add, aligned, (127 - 15) << 23)?, self.with(Binary::Or, aligned, INFINITY)?);
        let (units, least) = (self.0.unary(Unary::ToFloat, Elem::I32, magnitude)?, self.0.splat((127 - 24) << 23));
        let subnormal = self.0.binary(Binary::Mul, Elem::F32, units, least)?;
        let finite = self.if_above(magnitude, 0x3ff, [normal, subnormal])?;
        let unsigned = self.if_above(magnitude, 0x7bff, [special, finite])?;
        self.with_sign(unsigned, bits)
    }

    /// One register of `to`, from one or two of f32.
    pub fn demote(&mut self, parts: &[M::Vector], to: Elem) -> Emitted<M::Vector> {
        if to == Elem::F16 && M::CONVERTS_F16 {
            return self.0.demote(parts, to);
        }
        let bits = |&part: &M::Vector| match to {
            Elem::F16 => self.f16_bits(part),
            _ => self.nudged_bf16(part).and_then(|nudged| self.0.shift(Binary::Shr, Elem::I32, nudged, 16)),
        };
        let bits = parts.iter().map(bits).collect::<Emitted<Parts<_>>>()?;
        self.0.narrow(&bits, Elem::I16, true)
    }

    /// The f32 of the nearest `to`.
    pub fn round(&mut self, x: M::Vector, to: Elem) -> Emitted<M::Vector> {
        if to == Elem::BF16 {
            let nudged = self.nudged_bf16(x)?;
            return self.with(Binary::And, nudged, -1 << 16);
        }
        if M::CONVERTS_F16 {
            let half = self.0.demote(&[x], to)?;
            return self.0.widen(half, 0, to, Elem::F32);
        }
        let [_, _, shifter, sum] = self.shifted_f16(x)?;
        let rounded = self.0.binary(Binary::Sub, Elem::F32, sum, shifter)?;
        let [greatest, infinity] = [GREATEST, INFINITY].map(|bits| self.0.splat(bits));
        let unsigned = self.0.select(Compare::Greater, Elem::F32, [rounded, greatest], [infinity, rounded])?;
        self.with_sign(unsigned, x)
    }

    pub fn binary(&mut self, op: Binary, a: M::Vector, b: M::Vector) -> Emitted<M::Vector> {
        if M::COMPUTES_HALVES {
            return self.0.binary(op, Elem::F16, a, b);
        }
        self.in_f32([a, b], |machine, [a, b]| machine.binary(op, Elem::F32, a, b))
    }

    /// Any product, whether or not it is of halves.
    pub fn dot(&mut self, product: Product, sum: Operand<M::Vector>, a: M::Vector, b: M::Vector) -> Emitted<M::Vector> {
        let shared = |vector| Operand { vector, spent: false };
        let lanes = self.0.vector_bytes() / 2;
        let mut in_steps = |step: Product, unit: usize, picks: [&dyn Fn(usize, usize) -> usize; 2]| {
            (0..2).try_fold(sum.vector, |sum, part| {
                let [for_a, for_b] =
                    picks.map(|pick| (0..2 * lanes / unit).map(|lane| pick(lane, part)).collect::<Vec<_>>());
                let (a, b) = (self.0.pick_lanes(a, a, unit, &for_a)?, self.0.pick_lanes(b, b, unit, &for_b)?);
                self.dot(step, shared(sum), a, b)
            })
        };
        match product {
            _ if M::COMPUTES_HALVES => self.0.dot(product, sum, a, b),
            Product::PairsOfHalves(half) => {
                in_steps(Product::WideningHalves(half), 2, [&|lane, part| (2 * lane + part) % lanes; 2])
            }
            Product::MatrixOfHalves => in_steps(
                Product::PairsOfHalves(Elem::BF16),
                4,
                [&|lane, part| lane / 2 * 2 + part, &|lane, part| lane % 2 * 2 + part],
            ),
            Product::WideningHalves(half) => {
                let (a, b) = (self.widen(a, 0, half)?, self.widen(b, 0, half)?);
                self.0.dot(Product::Float, sum, a, b)
            }
            Product::Half => {
                self.in_f32([sum.vector, a, b], |machine, [sum, a, b]| machine.dot(Product::Float, shared(sum), a, b))
            }
            _ => self.0.dot(product, sum, a, b),
        }
    }

    /// Applies an operation to both halves of registers of f16.
    fn in_f32<const N: usize>(
        &mut self,
        operands: [M::Vector; N],
        apply: impl Fn(&mut M, [M::Vector; N]) -> Emitted<M::Vector>,
    ) -> Emitted<M::Vector> {
        let mut results = Parts::new();
        for offset in [0, self.0.vector_bytes() / 2] {
            let mut wide = operands;
            for operand in &mut wide {
                *operand = self.widen(*operand, offset, Elem::F16)?;
            }
            results.push(apply(self.0, wide)?);
        }
        self.demote(&results, Elem::F16)
    }

    /// An f32 whose top half is the nearest bf16.
    fn nudged_bf16(&mut self, x: M::Vector) -> Emitted<M::Vector> {
        let kept = self.0.shift(Binary::ShrLogical, Elem::I32, x, 16)?;
        let (odd, nudged) = (self.with(Binary::And, kept, 1)?, self.with(Binary::Add, x, 0x7fff)?);
        let choices = [self.0.binary(Binary::Add, Elem::I32, nudged, odd)?, self.0.splat(i32::MAX)];
        self.0.select(Compare::Equal, Elem::F32, [x, x], choices)
    }

    /// The magnitude of `x`, the exponent of the nearest f16, a float whose last place is that f16's, and its sum with
    /// the magnitude, which the CPU has so rounded.
    fn shifted_f16(&mut self, x: M::Vector) -> Emitted<[M::Vector; 4]> {
        let (magnitude, exponent) = (self.with(Binary::And, x, !SIGN)?, self.with(Binary::And, x, INFINITY)?);
        let exponent = self.with(Binary::Max, exponent, LEAST_NORMAL)?;
        let exponent = self.with(Binary::Min, exponent, GREATEST & INFINITY)?;
        let shifter = self.with(Binary::Add, exponent, i32::from(DROPPED) << 23)?;
        Ok([magnitude, exponent, shifter, self.0.binary(Binary::Add, Elem::F32, magnitude, shifter)?])
    }

    /// Sign-extended.
    fn f16_bits(&mut self, x: M::Vector) -> Emitted<M::Vector> {
        let [magnitude, exponent, shifter, sum] = self.shifted_f16(x)?;
        // The units count the leading one too, which makes up for the exponent that starts at 0.
        let (units, exponent) =
            (self.0.binary(Binary::Sub, Elem::I32, sum, shifter)?, self.with(Binary::Sub, exponent, LEAST_NORMAL)?);
        let exponent = self.0.shift(Binary::Shr, Elem::I32, exponent, DROPPED)?;
        let number = self.0.binary(Binary::Add, Elem::I32, units, exponent)?;
        let choices = [self.0.splat(0x7e00), self.with(Binary::Min, number, 0x7c00)?];
        let (unsigned, negative) =
            (self.if_above(magnitude, INFINITY, choices)?, self.0.shift(Binary::Shr, Elem::I32, x, 31)?);
        let sign = self.with(Binary::And, negative, -0x8000)?;
        self.0.binary(Binary::Or, Elem::I32, unsigned, sign)
    }

    fn with(&mut self, op: Binary, a: M::Vector, b: i32) -> Emitted<M::Vector> {
        let b = self.0.splat(b);
        self.0.binary(op, Elem::I32, a, b)
    }

    fn if_above(&mut self, a: M::Vector, limit: i32, choices: [M::Vector; 2]) -> Emitted<M::Vector> {
        let limit = self.0.splat(limit);
        self.0.select(Compare::Greater, Elem::I32, [a, limit], choices)
    }

    fn with_sign(&mut self, unsigned: M::Vector, of: M::Vector) -> Emitted<M::Vector> {
        let sign = self.with(Binary::And, of, SIGN)?;
        self.0.binary(Binary::Or, Elem::I32, unsigned, sign)
    }
}
