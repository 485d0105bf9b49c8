//! Lane-wise arithmetic. Each operation lists its AVX2 and its AVX-512 instruction.

use iced_x86::Code::{self, *};
use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::selector::{Arg, SCRATCH_MASK, Selector, ZMM, modify, read};
use crate::cpu::Feature;
use crate::direct::program::{Reg, Role};
use crate::machine::{Declined, Emitted, Operand, Product, extreme_or_nan, rounding_shift};

const ADD: [Code; 2] = [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32];
const ADD_64: [Code; 2] = [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64];
const MULTIPLY_EVEN: [Code; 2] = [VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64];
const SHUFFLE: [Code; 2] = [VEX_Vpshufd_ymm_ymmm256_imm8, EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8];
/// The shuffle that copies each odd lane to the even one below it.
const ODD_DOWN: u8 = 0b11_11_01_01;

fn instruction(op: Binary, elem: Elem, avx512: bool) -> Option<[Code; 2]> {
    Some(match (op, elem) {
        (Binary::And, _) => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Or, _) => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        (Binary::Xor, _) => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        (Binary::Pick, _) => [VEX_Vpshufb_ymm_ymm_ymmm256, EVEX_Vpshufb_zmm_k1z_zmm_zmmm512],
        (Binary::Add, Elem::F32) => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        (Binary::Sub, Elem::F32) => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        (Binary::Mul, Elem::F32) => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        (Binary::Div, Elem::F32) => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        (Binary::Min, Elem::F32) => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
        (Binary::Max, Elem::F32) => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
        (Binary::Add, Elem::I32) => ADD,
        (Binary::Sub, Elem::I32) => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Mul, Elem::I32) => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        (Binary::Shl, Elem::I32) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Shr, Elem::I32) => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        (Binary::ShrLogical, Elem::I32) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Min, Elem::I32) => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Max, Elem::I32) => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        (Binary::MaxUnsigned, _) => [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32],
        (Binary::Add, Elem::I16) => [VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512],
        (Binary::Sub, Elem::I16) => [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
        (Binary::Min, Elem::I16) => [VEX_Vpminsw_ymm_ymm_ymmm256, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512],
        (Binary::Max, Elem::I16) => [VEX_Vpmaxsw_ymm_ymm_ymmm256, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512],
        (Binary::Min, Elem::I8) => [VEX_Vpminsb_ymm_ymm_ymmm256, EVEX_Vpminsb_zmm_k1z_zmm_zmmm512],
        (Binary::Max, Elem::I8) => [VEX_Vpmaxsb_ymm_ymm_ymmm256, EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512],
        (Binary::Min, Elem::U8) => [VEX_Vpminub_ymm_ymm_ymmm256, EVEX_Vpminub_zmm_k1z_zmm_zmmm512],
        (Binary::Max, Elem::U8) => [VEX_Vpmaxub_ymm_ymm_ymmm256, EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512],
        (Binary::Add, Elem::F64) => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Sub, Elem::F64) => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Mul, Elem::F64) => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Div, Elem::F64) => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Min, Elem::F64) => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Binary::Max, Elem::F64) => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Binary::Add, Elem::I64) => ADD_64,
        (Binary::Sub, Elem::I64) => [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Shl, Elem::I64) => [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
        (Binary::ShrLogical, Elem::I64) => [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Mul, Elem::I64) if avx512 => [EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64; 2],
        (Binary::Shr, Elem::I64) if avx512 => [EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64; 2],
        (Binary::Min, Elem::I64) if avx512 => [EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64; 2],
        (Binary::Max, Elem::I64) if avx512 => [EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64; 2],
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn unary_op(&mut self, op: Unary, elem: Elem, a: Reg) -> Reg {
        let round = match elem {
            Elem::F64 => [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
            _ => [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
        };
        let (codes, mode) = match op {
            Unary::Sqrt if elem == Elem::F64 => ([VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er], None),
            Unary::Sqrt => ([VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er], None),
            Unary::ToFloat => ([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], None),
            Unary::ToInt => ([VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae], None),
            Unary::Nearest => (round, Some(0)),
            Unary::Floor => (round, Some(1)),
            Unary::Ceil => (round, Some(2)),
            Unary::Truncate => (round, Some(3)),
        };
        self.vector(codes, &[a], mode)
    }

    pub fn binary_op(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        match op {
            Binary::ShrRound => rounding_shift(self, a, |this, value| this.binary_op(Binary::Shr, elem, value, b)),
            Binary::MinOrNan | Binary::MaxOrNan => extreme_or_nan(self, op, elem, a, b),
            Binary::MulHigh => {
                let products = self.products(a, b);
                self.high_halves(products)
            }
            Binary::MulQ31 => {
                let half = self.lanes_of(8, |_| 1 << 30);
                let products = self.products(a, b).map(|product| {
                    let rounded = self.two(ADD_64, product, half);
                    self.two(ADD_64, rounded, rounded)
                });
                self.high_halves(products)
            }
            _ => match instruction(op, elem, self.avx512) {
                Some(codes) => Ok(self.two(codes, a, b)),
                None if elem == Elem::I64 => self.composed_i64(op, a, b),
                None => Err(Declined("arithmetic that has no instruction at this width")),
            },
        }
    }

    /// The 64-bit products of the even lanes, and those of the odd ones.
    fn products(&mut self, a: Reg, b: Reg) -> [Reg; 2] {
        let known = self.odd_lanes.get(&b).copied().or(self.program.as_splat(b).map(|_| b));
        let odd_b = known.unwrap_or_else(|| self.vector(SHUFFLE, &[b], Some(ODD_DOWN)));
        self.odd_lanes.insert(b, odd_b);
        let odd_a = self.vector(SHUFFLE, &[a], Some(ODD_DOWN));
        [self.two(MULTIPLY_EVEN, a, b), self.two(MULTIPLY_EVEN, odd_a, odd_b)]
    }

    fn high_halves(&mut self, [even, odd]: [Reg; 2]) -> Emitted<Reg> {
        if self.avx512 {
            let mask = Arg::Mask(self.mask(0x5555)?, false);
            self.emit(SHUFFLE[1], &[modify(odd, ZMM), read(even, ZMM), Arg::Imm8(ODD_DOWN), mask]);
            return Ok(odd);
        }
        let even = self.vector(SHUFFLE, &[even], Some(ODD_DOWN));
        Ok(self.vector([VEX_Vpblendd_ymm_ymm_ymmm256_imm8; 2], &[odd, even], Some(0x55)))
    }

    pub fn shift_by(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Emitted<Reg> {
        if elem == Elem::I64 {
            let amounts = self.lanes_of(8, |_| amount.into());
            return self.binary_op(op, elem, a, amounts);
        }
        let codes = match op {
            Binary::Shl => [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
            Binary::Shr => [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
            Binary::ShrLogical => [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
            _ => return rounding_shift(self, a, |this, value| this.shift_by(Binary::Shr, elem, value, amount)),
        };
        Ok(self.vector(codes, &[a], Some(amount)))
    }

    pub fn choose(
        &mut self,
        compare: Compare,
        elem: Elem,
        [left, right]: [Reg; 2],
        [then, otherwise]: [Reg; 2],
    ) -> Reg {
        // The predicates of `vcmpps` (ordered and quiet) and of `vpcmpd`.
        let (float, integer) = match compare {
            Compare::Equal => (0x00, 0),
            Compare::Greater => (0x1e, 6),
            Compare::GreaterEqual => (0x1d, 5),
        };
        if self.avx512 {
            let (code, predicate) = match elem {
                Elem::F32 => (EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, float),
                Elem::F64 => (EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae, float),
                Elem::I64 => (EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8, integer),
                _ => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, integer),
            };
            self.emit(code, &[Arg::Fixed(SCRATCH_MASK), read(left, ZMM), read(right, ZMM), Arg::Imm8(predicate)]);
            let args = [read(otherwise, ZMM), read(then, ZMM), Arg::Mask(SCRATCH_MASK, false)];
            let blend = if elem.bytes() == 8 {
                EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64
            } else {
                EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32
            };
            return self.define(blend, ZMM, &args);
        }
        let mask = match (elem, compare) {
            (Elem::F32, _) => self.vector([VEX_Vcmpps_ymm_ymm_ymmm256_imm8; 2], &[left, right], Some(float)),
            (Elem::F64, _) => self.vector([VEX_Vcmppd_ymm_ymm_ymmm256_imm8; 2], &[left, right], Some(float)),
            (Elem::I64, Compare::Equal) => self.two([VEX_Vpcmpeqq_ymm_ymm_ymmm256; 2], left, right),
            (Elem::I64, Compare::Greater) => self.two([VEX_Vpcmpgtq_ymm_ymm_ymmm256; 2], left, right),
            (_, Compare::Equal) => self.two([VEX_Vpcmpeqd_ymm_ymm_ymmm256; 2], left, right),
            (_, Compare::Greater) => self.two([VEX_Vpcmpgtd_ymm_ymm_ymmm256; 2], left, right),
            (_, Compare::GreaterEqual) => return self.choose(Compare::Greater, elem, [right, left], [otherwise, then]),
        };
        self.vector([VEX_Vblendvps_ymm_ymm_ymmm256_ymm; 2], &[otherwise, then, mask], None)
    }

    pub fn accumulate(&mut self, product: Product, sum: Operand<Reg>, a: Reg, b: Reg) -> Emitted<Reg> {
        let codes = match product {
            Product::Float => [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
            Product::Double => [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
            Product::UnsignedQuads if self.cpu.has(self.pick([Feature::AvxVnni, Feature::Avx512Vnni])) => {
                [VEX_Vpdpbusd_ymm_ymm_ymmm256, EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32]
            }
            Product::Pairs if self.cpu.has(self.pick([Feature::AvxVnni, Feature::Avx512Vnni])) => {
                [VEX_Vpdpwssd_ymm_ymm_ymmm256, EVEX_Vpdpwssd_zmm_k1z_zmm_zmmm512b32]
            }
            Product::Pairs => {
                let products = self.two([VEX_Vpmaddwd_ymm_ymm_ymmm256, EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512], a, b);
                if !sum.spent {
                    return Ok(self.two(ADD, sum.vector, products));
                }
                let (full, sum) = (self.full(), sum.vector);
                self.emit(self.pick(ADD), &[Arg::Reg(sum, Role::Write, full), read(sum, full), read(products, full)]);
                return Ok(sum);
            }
            _ => return Err(Declined("a dot product that the CPU lacks")),
        };
        if matches!(product, Product::Float | Product::Double) && !sum.spent {
            // The encoder has a form for whichever operand the result replaces.
            return Ok(self.vector(codes, &[a, b, sum.vector], None));
        }
        let sum = self.program.owned(sum);
        Ok(self.update(codes, sum, a, b))
    }
}
