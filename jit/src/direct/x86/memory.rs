//! Loads and stores of whole and partial registers, and gathers.

use iced_x86::Code::{self, *};
use iced_x86::Register;
use tosajit_lower::ir::Elem;

use super::selector::{Arg, SCRATCH_MASK, Selector, XMM, YMM, ZMM, at, imm32, modify, read};
use crate::direct::program::Reg;
use crate::machine::{Declined, Emitted, Lanes, Memory, pieces};

/// For a size that has plain moves: the register family, the loads and the stores.
fn moves(bytes: usize) -> Option<(Register, [Code; 2], [Code; 2])> {
    Some(match bytes {
        4 => (XMM, [VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32], [VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm]),
        8 => (XMM, [VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64], [VEX_Vmovq_xmmm64_xmm, EVEX_Vmovq_xmmm64_xmm]),
        16 => (
            XMM,
            [VEX_Vmovdqu_xmm_xmmm128, EVEX_Vmovdqu32_xmm_k1z_xmmm128],
            [VEX_Vmovdqu_xmmm128_xmm, EVEX_Vmovdqu32_xmmm128_k1z_xmm],
        ),
        32 => (
            YMM,
            [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_ymm_k1z_ymmm256],
            [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_ymmm256_k1z_ymm],
        ),
        64 => (ZMM, [EVEX_Vmovdqu32_zmm_k1z_zmmm512; 2], [EVEX_Vmovdqu32_zmmm512_k1z_zmm; 2]),
        _ => return None,
    })
}

/// The narrowest family that holds `bytes`, and its masked load and store.
fn masked_moves(bytes: usize) -> (Register, Code, Code) {
    match bytes {
        ..=16 => (XMM, EVEX_Vmovdqu8_xmm_k1z_xmmm128, EVEX_Vmovdqu8_xmmm128_k1z_xmm),
        17..=32 => (YMM, EVEX_Vmovdqu8_ymm_k1z_ymmm256, EVEX_Vmovdqu8_ymmm256_k1z_ymm),
        _ => (ZMM, EVEX_Vmovdqu8_zmm_k1z_zmmm512, EVEX_Vmovdqu8_zmmm512_k1z_zmm),
    }
}

impl Selector<'_> {
    pub fn load_bytes(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let rounded = bytes.next_power_of_two().max(4);
        if let Some((family, loads, _)) = moves(rounded).filter(|_| from.readable >= rounded as i64) {
            return Ok(self.define(self.pick(loads), family, &[at(from)?]));
        }
        if self.avx512 {
            let ((family, load, _), mask) = (masked_moves(bytes), self.mask((1 << bytes) - 1)?);
            return Ok(self.define(load, family, &[at(from)?, Arg::Mask(mask, true)]));
        }
        if bytes > 16 {
            let (low, high) = (self.load_bytes(from, 16)?, self.load_bytes(from.plus(16), bytes - 16)?);
            return Ok(self.define(
                VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
                YMM,
                &[read(low, YMM), read(high, XMM), Arg::Imm8(1)],
            ));
        }
        pieces(bytes).try_fold(self.repeated(0), |so_far, (offset, size)| {
            let insert = match size {
                1 => VEX_Vpinsrb_xmm_xmm_r32m8_imm8,
                2 => VEX_Vpinsrw_xmm_xmm_r32m16_imm8,
                4 => VEX_Vpinsrd_xmm_xmm_rm32_imm8,
                _ => VEX_Vpinsrq_xmm_xmm_rm64_imm8,
            };
            Ok(self.define(
                insert,
                XMM,
                &[read(so_far, XMM), at(from.plus(offset as i64))?, Arg::Imm8((offset / size) as u8)],
            ))
        })
    }

    pub fn store_bytes(&mut self, to: Memory<Reg>, bytes: usize, vector: Reg) -> Emitted<()> {
        if let Some((family, _, stores)) = moves(bytes) {
            self.emit(self.pick(stores), &[at(to)?, read(vector, family)]);
        } else if self.avx512 {
            let ((family, _, store), mask) = (masked_moves(bytes), self.mask((1 << bytes) - 1)?);
            self.emit(store, &[at(to)?, read(vector, family), Arg::Mask(mask, false)]);
        } else if bytes > 16 {
            self.store_bytes(to, 16, vector)?;
            let high = self.bytes_from(vector, 16);
            self.store_bytes(to.plus(16), bytes - 16, high)?;
        } else {
            for (offset, size) in pieces(bytes) {
                self.store_lane(to.plus(offset as i64), vector, offset, size)?;
            }
        }
        Ok(())
    }

    pub fn store_lanes(&mut self, to: Memory<Reg>, Lanes { elem, count, stride }: Lanes, vector: Reg) -> Emitted<()> {
        let (size, mut block) = (elem.bytes(), vector);
        for (lane, offset) in (0..count).map(|lane| (lane as i64, lane * size)) {
            if offset.is_multiple_of(16) {
                block = self.bytes_from(vector, offset);
            }
            self.store_lane(to.plus(lane * stride), block, offset % 16, size)?;
        }
        Ok(())
    }

    /// Stores the `size` bytes at `offset`, which are among the first 16.
    fn store_lane(&mut self, to: Memory<Reg>, vector: Reg, offset: usize, size: usize) -> Emitted<()> {
        let extracts = match size {
            1 => [VEX_Vpextrb_r32m8_xmm_imm8, EVEX_Vpextrb_r32m8_xmm_imm8],
            2 => [VEX_Vpextrw_r32m16_xmm_imm8, EVEX_Vpextrw_r32m16_xmm_imm8],
            4 => [VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8],
            _ => [VEX_Vpextrq_rm64_xmm_imm8, EVEX_Vpextrq_rm64_xmm_imm8],
        };
        self.emit(self.pick(extracts), &[at(to)?, read(vector, XMM), Arg::Imm8((offset / size) as u8)]);
        Ok(())
    }

    pub fn broadcast(&mut self, source: Arg, bytes: usize) -> Reg {
        let codes = match bytes {
            1 => [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
            2 => [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
            4 => [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
            _ => [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
        };
        self.define(self.pick(codes), self.full(), &[source])
    }

    /// Gathers every lane, so all of `offsets` must be in bounds.
    pub fn gather_words(&mut self, from: Memory<Reg>, elem: Elem, offsets: Reg, scale: u8) -> Emitted<Reg> {
        if elem.bytes() != 4 {
            return Err(Declined("a gather of elements that are not 32 bits wide"));
        }
        let memory =
            Arg::Memory { base: from.base, index: Some((offsets, self.full(), scale)), offset: imm32(from.offset)? };
        // A gather merges into its destination, and faults if that is also its index.
        let zero = self.repeated(0);
        let result = self.program.copy(zero);
        if self.avx512 {
            self.emit(VEX_Kxnorw_kr_kr_kr, &[SCRATCH_MASK, Register::K0, Register::K0].map(Arg::Fixed));
            self.emit(EVEX_Vpgatherdd_zmm_k1_vm32z, &[modify(result, ZMM), memory, Arg::Mask(SCRATCH_MASK, false)]);
        } else {
            let all = self.repeated(-1);
            let mask = self.program.copy(all);
            self.emit(VEX_Vpgatherdd_ymm_vm32y_ymm, &[modify(result, YMM), memory, modify(mask, YMM)]);
        }
        Ok(result)
    }
}
