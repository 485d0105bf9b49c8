//! The arithmetic on 64-bit lanes that AVX2 has no instruction for.

use iced_x86::Code::*;
use tosajit_lower::ir::{Binary, Compare, Elem};

use super::selector::Selector;
use crate::direct::program::Reg;
use crate::machine::{Declined, Emitted};

impl Selector<'_> {
    pub fn composed_i64(&mut self, op: Binary, a: Reg, b: Reg) -> Emitted<Reg> {
        let wide = Elem::I64;
        match op {
            Binary::Min => Ok(self.choose(Compare::Greater, wide, [a, b], [b, a])),
            Binary::Max => Ok(self.choose(Compare::Greater, wide, [a, b], [a, b])),
            // A negative number is inverted, shifted as an unsigned one, and inverted again.
            Binary::Shr => {
                let zero = self.repeated(0);
                let negative = self.two([VEX_Vpcmpgtq_ymm_ymm_ymmm256; 2], zero, a);
                let magnitude = self.binary_op(Binary::Xor, wide, a, negative)?;
                let shifted = self.binary_op(Binary::ShrLogical, wide, magnitude, b)?;
                self.binary_op(Binary::Xor, wide, shifted, negative)
            }
            // The product of the low halves, and above it those of each with the other's high half.
            Binary::Mul => {
                let [high_a, high_b] =
                    [a, b].map(|factor| self.vector([VEX_Vpsrlq_ymm_ymm_imm8; 2], &[factor], Some(32)));
                let [low, left, right] =
                    [[a, b], [high_a, b], [a, high_b]].map(|[a, b]| self.two([VEX_Vpmuludq_ymm_ymm_ymmm256; 2], a, b));
                let crossed = self.binary_op(Binary::Add, wide, left, right)?;
                let high = self.vector([VEX_Vpsllq_ymm_ymm_imm8; 2], &[crossed], Some(32));
                self.binary_op(Binary::Add, wide, low, high)
            }
            _ => Err(Declined("a division of i64")),
        }
    }
}
