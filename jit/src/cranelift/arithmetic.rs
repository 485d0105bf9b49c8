//! Arithmetic in Cranelift IR. Much of it is shaped to match one rule in Cranelift's `lower.isle` for each
//! architecture, so the tests check the instructions as well as the values.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use tosajit_lower::ir::{Binary, Compare, Elem};

use super::translator::{BYTES, Translator};
use crate::cpu::{Arch, Feature};
use crate::machine::{Control, Declined, Emitted, Machine, Product, extreme_or_nan, rounding_shift};

impl Translator<'_> {
    pub fn float_binary(&mut self, op: Binary, elem: Elem, a: Value, b: Value) -> Emitted<Value> {
        let ins = self.builder.ins();
        Ok(match op {
            Binary::Add => ins.fadd(a, b),
            Binary::Sub => ins.fsub(a, b),
            Binary::Mul => ins.fmul(a, b),
            Binary::Div => ins.fdiv(a, b),
            Binary::Min | Binary::MinOrNan if self.cpu.arch == Arch::Aarch64 => ins.fmin(a, b),
            Binary::Max | Binary::MaxOrNan if self.cpu.arch == Arch::Aarch64 => ins.fmax(a, b),
            Binary::MinOrNan | Binary::MaxOrNan => extreme_or_nan(self, op, elem, a, b)?,
            // This becomes one `minps` or `maxps`, where `fmin` and `fmax` take eight instructions.
            Binary::Min | Binary::Max => {
                let (less, more) = if op == Binary::Min { (a, b) } else { (b, a) };
                let mask = ins.fcmp(FloatCC::LessThan, less, more);
                let mask = self.cast(mask, self.type_of(a));
                self.builder.ins().bitselect(mask, a, b)
            }
            _ => return Err(Declined("an integer operation on floats")),
        })
    }

    pub fn integer_binary(&mut self, op: Binary, elem: Elem, a: Value, b: Value) -> Emitted<Value> {
        let ins = self.builder.ins();
        Ok(match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Div => self.divide(a, b),
            Binary::MinOrNan | Binary::MaxOrNan => return Err(Declined("a float operation on integers")),
            Binary::Min if elem.is_unsigned() => ins.umin(a, b),
            Binary::Max if elem.is_unsigned() => ins.umax(a, b),
            Binary::MaxUnsigned => ins.umax(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Pick if self.cpu.arch == Arch::Aarch64 => ins.swizzle(a, b),
            // `swizzle` would first saturate the indices.
            Binary::Pick => ins.x86_pshufb(a, b),
            Binary::Shl | Binary::Shr | Binary::ShrLogical => self.shift_each_lane(op, elem, a, b)?,
            Binary::ShrRound => {
                rounding_shift(self, a, |this, value| this.shift_each_lane(Binary::Shr, elem, value, b))?
            }
            Binary::ShrRoundByNegated => {
                let amounts = ins.ineg(b);
                self.integer_binary(Binary::ShrRound, elem, a, amounts)?
            }
            Binary::MulHigh => {
                let [low, high] = self.products(a, b, false);
                self.shuffle(low, high, 4, |lane| 2 * lane + 1)
            }
            Binary::MulQ31 if self.cpu.arch == Arch::Aarch64 => ins.sqmul_round_sat(a, b),
            Binary::MulQ31 | Binary::MulQ31Floor => {
                let half = self.constant(&(i64::from(op == Binary::MulQ31) << 30).to_le_bytes().repeat(BYTES / 8));
                let half = self.cast(half, I64X2);
                let [low, high] = self.products(a, b, false).map(|product| {
                    let rounded = self.builder.ins().iadd(product, half);
                    self.builder.ins().iadd(rounded, rounded)
                });
                self.shuffle(low, high, 4, |lane| 2 * lane + 1)
            }
        })
    }

    pub fn shift_lanes(&mut self, op: Binary, a: Value, amount: u8) -> Value {
        let amount = self.builder.ins().iconst(I32, i64::from(amount));
        match op {
            Binary::Shl => self.builder.ins().ishl(a, amount),
            Binary::Shr => self.builder.ins().sshr(a, amount),
            _ => self.builder.ins().ushr(a, amount),
        }
    }

    /// Cranelift shifts all lanes alike, so this shifts once for each bit of the amounts.
    fn shift_each_lane(&mut self, op: Binary, elem: Elem, a: Value, amounts: Value) -> Emitted<Value> {
        let (zero, bits) = (self.splat(0), 8 * elem.bytes() as u8);
        (0..bits.ilog2() as u8).try_fold(a, |value, bit| {
            let shifted = self.shift(op, elem, value, 1 << bit)?;
            let flag = self.shift(Binary::Shl, elem, amounts, bits - 1 - bit)?;
            self.select(Compare::Greater, elem, [zero, flag], [shifted, value])
        })
    }

    /// No CPU divides vectors of integers. `sdiv` traps on the divisors 0 and -1, for which a product does as well.
    fn divide(&mut self, a: Value, b: Value) -> Value {
        let quotients = (0..2).fold(None, |quotients, lane| {
            let ([a, b], one) = ([a, b].map(|vector| self.lane(vector, 8, lane)), self.builder.ins().iconst(I64, 1));
            let successor = self.builder.ins().iadd(b, one);
            let is_safe = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, successor, one);
            let divisor = self.builder.ins().select(is_safe, b, one);
            let (quotient, product) = (self.builder.ins().sdiv(a, divisor), self.builder.ins().imul(a, b));
            let chosen = self.builder.ins().select(is_safe, quotient, product);
            Some(self.insert(quotients, chosen, lane))
        });
        quotients.expect("a vector has a lane")
    }

    pub fn accumulate(&mut self, product: Product, sum: Value, a: Value, b: Value) -> Emitted<Value> {
        let addend = match product {
            Product::Float => return Ok(self.multiply_add(F32X4, sum, a, b)),
            Product::Double => return Ok(self.multiply_add(F64X2, sum, a, b)),
            Product::Widening | Product::Pairs => {
                let (a, b) = (self.cast(a, I16X8), self.cast(b, I16X8));
                let [low, high] = self.products(a, b, false);
                if product == Product::Pairs { self.builder.ins().iadd_pairwise(low, high) } else { low }
            }
            // With the addition below, this is the one tree that becomes `sdot` or `vpdpbusd`.
            Product::SignedQuads | Product::UnsignedQuads => {
                let (a, b) = (self.cast(a, I8X16), self.cast(b, I8X16));
                let [low, high] = self.products(b, a, product == Product::UnsignedQuads).map(|products| {
                    let (low, high) =
                        (self.builder.ins().swiden_low(products), self.builder.ins().swiden_high(products));
                    self.builder.ins().iadd_pairwise(low, high)
                });
                self.builder.ins().iadd_pairwise(low, high)
            }
            Product::Matrix => {
                return (0..2).try_fold(sum, |sum, half| {
                    let rows = self.shuffle(a, a, 4, |lane| lane / 2 * 2 + half);
                    let columns = self.shuffle(b, b, 4, |lane| lane % 2 * 2 + half);
                    self.accumulate(Product::SignedQuads, sum, rows, columns)
                });
            }
            _ => return Err(Declined("a product of halves")),
        };
        let sum = self.cast(sum, I32X4);
        // An SSE instruction overwrites its first operand, so a sum that comes first stays in its register.
        let is_sse = self.cpu.arch == Arch::X86_64 && !self.cpu.has(Feature::Avx2);
        Ok(if is_sse { self.builder.ins().iadd(sum, addend) } else { self.builder.ins().iadd(addend, sum) })
    }

    fn multiply_add(&mut self, ty: Type, sum: Value, a: Value, b: Value) -> Value {
        let [sum, a, b] = [sum, a, b].map(|vector| self.cast(vector, ty));
        if self.cpu.arch == Arch::Aarch64 || self.cpu.has(Feature::Avx2) {
            return self.builder.ins().fma(a, b, sum);
        }
        let product = self.builder.ins().fmul(a, b);
        self.builder.ins().fadd(sum, product)
    }

    /// The full-width products of the low halves, and those of the high halves.
    pub fn products(&mut self, a: Value, b: Value, b_unsigned: bool) -> [Value; 2] {
        [false, true].map(|high| {
            let (a, b) = (self.widen_half(a, high, false), self.widen_half(b, high, b_unsigned));
            self.builder.ins().imul(a, b)
        })
    }
}
