//! Tables of bytes in registers: by permutes with VBMI, and otherwise by shuffles of 16 entries each.

use iced_x86::Code::*;
use tosajit_lower::ir::{Binary, Elem};

use super::selector::{Arg, SCRATCH_MASK, Selector, XMM, YMM, ZMM, at, read};
use crate::cpu::Feature;
use crate::direct::program::Reg;
use crate::machine::{Emitted, Machine, Memory, Parts};

const BLOCK: usize = 16;
/// The blocks that an index reaches without its top bit.
const HALF: usize = 128 / BLOCK;

impl Selector<'_> {
    /// For the shuffles, each block is repeated over a register, as its exclusive or with the one before it in its half.
    pub fn table(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Parts<Reg>> {
        if self.cpu.has(Feature::Avx512Vbmi) {
            return self.load_all(from, bytes);
        }
        let (mut table, mut previous) = (Parts::new(), None);
        for first in (0..bytes).step_by(BLOCK) {
            let block = self.repeated_block(from.plus(first as i64), BLOCK.min(bytes - first))?;
            table.push(match previous.replace(block).filter(|_| table.len() != HALF) {
                Some(previous) => self.binary(Binary::Xor, Elem::U8, block, previous)?,
                None => block,
            });
        }
        Ok(table)
    }

    fn repeated_block(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        if from.readable >= BLOCK as i64 {
            let load = self.pick([VEX_Vbroadcasti128_ymm_m128, EVEX_Vbroadcasti32x4_zmm_k1z_m128]);
            return Ok(self.define(load, self.full(), &[at(from)?]));
        }
        let low = self.load_bytes(from, bytes)?;
        Ok(match self.avx512 {
            true => self.vector([EVEX_Vshufi64x2_zmm_k1z_zmm_zmmm512b64_imm8; 2], &[low, low], Some(0)),
            false => {
                self.define(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, YMM, &[read(low, YMM), read(low, XMM), Arg::Imm8(1)])
            }
        })
    }

    pub fn look_up(&mut self, table: &[Reg], indices: Reg) -> Emitted<Reg> {
        if self.cpu.has(Feature::Avx512Vbmi) {
            return Ok(self.permuted(table, indices));
        }
        // A shuffle gives 0 for a negative index, so the differences add up as far as the index's own block.
        let (step, top, mut found) = (self.repeated(0x1010_1010), self.repeated(0x8080_8080u32 as i32), None);
        for (half, blocks) in table.chunks(HALF).enumerate() {
            let mut rest = if half == 0 { indices } else { self.binary(Binary::Xor, Elem::U8, indices, top)? };
            for &block in blocks {
                let more = self.binary(Binary::Pick, Elem::U8, block, rest)?;
                found = Some(found.map_or(Ok(more), |found| self.binary(Binary::Xor, Elem::U8, found, more))?);
                rest = self.two([VEX_Vpsubsb_ymm_ymm_ymmm256, EVEX_Vpsubsb_zmm_k1z_zmm_zmmm512], rest, step);
            }
        }
        Ok(found.expect("a table has an entry"))
    }

    /// A permute takes up to 128 entries and ignores the top bit, which then picks one of the two.
    fn permuted(&mut self, table: &[Reg], indices: Reg) -> Reg {
        let half = |registers: &[Reg]| match *registers {
            [low, high] => {
                let result = self.program.copy(indices);
                self.update([EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512; 2], result, low, high)
            }
            _ => self.two([EVEX_Vpermb_zmm_k1z_zmm_zmmm512; 2], indices, registers[0]),
        };
        let halves: Parts<Reg> = table.chunks(2).map(half).collect();
        let [low, high] = halves[..] else { return halves[0] };
        self.emit(EVEX_Vpmovb2m_kr_zmm, &[Arg::Fixed(SCRATCH_MASK), read(indices, ZMM)]);
        let operands = [read(low, ZMM), read(high, ZMM), Arg::Mask(SCRATCH_MASK, false)];
        self.define(EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512, ZMM, &operands)
    }
}
