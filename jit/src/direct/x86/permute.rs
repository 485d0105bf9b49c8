//! Moving lanes, and changing their width. Packs and unpacks work within blocks of 16 bytes, so each comes with a
//! permute of 32-bit words that puts the lanes in order.

use iced_x86::Code::{self, *};
use tosajit_lower::ir::Elem;

use super::selector::{Arg, Selector, XMM, YMM, ZMM, at, read};
use crate::cpu::Feature;
use crate::direct::program::Reg;
use crate::machine::{Declined, Emitted, Parts, interleave_by_zips};

const PERMUTE_WORDS: [Code; 2] = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];

/// For units of 1, 2, 4 and 8 bytes, the unpacks of the low and of the high halves.
const UNPACKS: [[[Code; 2]; 2]; 4] = [
    [
        [VEX_Vpunpcklbw_ymm_ymm_ymmm256, EVEX_Vpunpcklbw_zmm_k1z_zmm_zmmm512],
        [VEX_Vpunpckhbw_ymm_ymm_ymmm256, EVEX_Vpunpckhbw_zmm_k1z_zmm_zmmm512],
    ],
    [
        [VEX_Vpunpcklwd_ymm_ymm_ymmm256, EVEX_Vpunpcklwd_zmm_k1z_zmm_zmmm512],
        [VEX_Vpunpckhwd_ymm_ymm_ymmm256, EVEX_Vpunpckhwd_zmm_k1z_zmm_zmmm512],
    ],
    [
        [VEX_Vpunpckldq_ymm_ymm_ymmm256, EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32],
        [VEX_Vpunpckhdq_ymm_ymm_ymmm256, EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32],
    ],
    [
        [VEX_Vpunpcklqdq_ymm_ymm_ymmm256, EVEX_Vpunpcklqdq_zmm_k1z_zmm_zmmm512b64],
        [VEX_Vpunpckhqdq_ymm_ymm_ymmm256, EVEX_Vpunpckhqdq_zmm_k1z_zmm_zmmm512b64],
    ],
];

impl Selector<'_> {
    pub fn bytes_from(&mut self, vector: Reg, offset: usize) -> Reg {
        let block = match offset / 16 {
            0 => vector,
            2 => self.define(EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, YMM, &[read(vector, ZMM), Arg::Imm8(1)]),
            block => {
                let extract = self.pick([VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8]);
                self.define(extract, XMM, &[read(vector, self.full()), Arg::Imm8(block as u8)])
            }
        };
        let shift = self.pick([VEX_Vpsrldq_xmm_xmm_imm8, EVEX_Vpsrldq_xmm_xmmm128_imm8]);
        if offset.is_multiple_of(16) {
            block
        } else {
            self.define(shift, XMM, &[read(block, XMM), Arg::Imm8(offset as u8 % 16)])
        }
    }

    pub fn widened(&mut self, vector: Reg, offset: usize, from: Elem, to: Elem) -> Emitted<Reg> {
        let (codes, source) = match (from, to) {
            (Elem::I8, Elem::I32) => ([VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128], [XMM, XMM]),
            (Elem::U8, Elem::I32) => ([VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128], [XMM, XMM]),
            (Elem::I8, Elem::I16) => ([VEX_Vpmovsxbw_ymm_xmmm128, EVEX_Vpmovsxbw_zmm_k1z_ymmm256], [XMM, YMM]),
            (Elem::I16, Elem::I32) => ([VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256], [XMM, YMM]),
            (Elem::I32, Elem::I64) => ([VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256], [XMM, YMM]),
            (Elem::F16, Elem::F32) => ([VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae], [XMM, YMM]),
            (Elem::F32, Elem::F64) => ([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae], [XMM, YMM]),
            _ => return Err(Declined("a widening that has no instruction")),
        };
        // From memory it needs no shuffle, and on Zen 3 takes a third of the time.
        let (bytes, origin) = (self.width() * from.bytes() / to.bytes(), self.origins.get(&vector));
        if let Some(memory) =
            origin.map(|memory| memory.plus(offset as i64)).filter(|memory| memory.readable >= bytes as i64)
        {
            let widened = self.define(self.pick(codes), self.full(), &[at(memory)?]);
            return Ok(self.program.loaded(widened, memory.base));
        }
        let low = self.bytes_from(vector, offset);
        Ok(self.define(self.pick(codes), self.full(), &[read(low, self.pick(source))]))
    }

    pub fn narrowed(&mut self, parts: &[Reg], to: Elem) -> Reg {
        if let (true, &[only], Elem::I8) = (self.avx512, parts, to) {
            return self.define(EVEX_Vpmovsdb_xmmm128_k1z_zmm, XMM, &[read(only, ZMM)]);
        }
        let to_words = match to {
            Elem::U16 => [VEX_Vpackusdw_ymm_ymm_ymmm256, EVEX_Vpackusdw_zmm_k1z_zmm_zmmm512b32],
            _ => [VEX_Vpackssdw_ymm_ymm_ymmm256, EVEX_Vpackssdw_zmm_k1z_zmm_zmmm512b32],
        };
        let words: Parts<Reg> = parts.chunks(2).map(|pair| self.two(to_words, pair[0], pair[pair.len() - 1])).collect();
        let packed = match to {
            Elem::I8 => self.two(
                [VEX_Vpacksswb_ymm_ymm_ymmm256, EVEX_Vpacksswb_zmm_k1z_zmm_zmmm512],
                words[0],
                words[words.len() - 1],
            ),
            Elem::U8 => self.two(
                [VEX_Vpackuswb_ymm_ymm_ymmm256, EVEX_Vpackuswb_zmm_k1z_zmm_zmmm512],
                words[0],
                words[words.len() - 1],
            ),
            _ => words[0],
        };
        // Each block now holds a run of `run` words from each part.
        let (run, blocks) = (to.bytes(), self.width() / 16);
        let order = self.lanes_of(4, |word| (word / run % blocks * 4 + word / run / blocks * run + word % run) as i64);
        self.two(PERMUTE_WORDS, order, packed)
    }

    pub fn demoted(&mut self, parts: &[Reg], to: Elem) -> Reg {
        // The immediate asks for rounding to nearest.
        let (converts, mode) = match to {
            Elem::F16 => {
                ([VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae], Some(Arg::Imm8(0)))
            }
            _ => ([VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er], None),
        };
        let (convert, full, half) = (self.pick(converts), self.full(), self.pick([XMM, YMM]));
        let insert = self.pick([VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8]);
        let halve = |&part: &Reg| self.define(convert, half, &[&[read(part, full)], mode.as_slice()].concat());
        let halves: Parts<Reg> = parts.iter().map(halve).collect();
        match halves[..] {
            [low, high] => self.define(insert, full, &[read(low, full), read(high, half), Arg::Imm8(1)]),
            _ => halves[0],
        }
    }

    pub fn picked(&mut self, a: Reg, b: Reg, unit: usize, picks: &[usize]) -> Emitted<Reg> {
        // The picks in units of `size` bytes, which divides `unit`.
        let pick = |size: usize, index: usize| (picks[index * size / unit] * unit + index * size % unit) / size;
        if self.avx512 {
            let (size, code) = match unit {
                1 if !self.cpu.has(Feature::Avx512Vbmi) => return Err(Declined("a shuffle of bytes without VBMI")),
                1 => (1, EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512),
                2 => (2, EVEX_Vpermi2w_zmm_k1z_zmm_zmmm512),
                _ => (4, EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32),
            };
            let order = self.lanes_of(size, |index| pick(size, index) as i64);
            let result = self.program.copy(order);
            return Ok(self.update([code; 2], result, a, b));
        }
        if unit >= 4 {
            let order = self.lanes_of(4, |word| pick(4, word) as i64 % 8);
            let permuted = [a, b].map(|source| self.two(PERMUTE_WORDS, order, source));
            let from_b = (0..8).map(|word| u8::from(pick(4, word) >= 8) << word).sum();
            return Ok(self.vector([VEX_Vpblendd_ymm_ymm_ymmm256_imm8; 2], &permuted, Some(from_b)));
        }
        // A byte shuffle stays within its block, and gives 0 for -1. Each source is tried as it is, and with its blocks swapped.
        let mut result = None;
        for (index, source, swapped) in [(0, a, 0), (0, a, 1), (1, b, 0), (1, b, 1)] {
            let reaches = |byte: usize| pick(1, byte) / 16 == 2 * index + ((byte / 16) ^ swapped);
            if (0..32).any(reaches) {
                let order = self.lanes_of(1, |byte| if reaches(byte) { pick(1, byte) as i64 % 16 } else { -1 });
                let source = if swapped == 1 {
                    self.vector([VEX_Vpermq_ymm_ymmm256_imm8; 2], &[source], Some(0x4e))
                } else {
                    source
                };
                let part = self.two([VEX_Vpshufb_ymm_ymm_ymmm256; 2], source, order);
                result = Some(result.map_or(part, |result| self.two([VEX_Vpor_ymm_ymm_ymmm256; 2], result, part)));
            }
        }
        Ok(result.expect("each byte comes from one of the four"))
    }

    pub fn interleaved(&mut self, sources: &[Reg], unit: usize, bytes: usize) -> Parts<Reg> {
        let count = (sources.len() * bytes).div_ceil(self.width());
        if self.cpu.has(Feature::Avx512Vbmi) {
            return self.interleave_by_permutes(sources, unit, count);
        }
        if let (false, &[a, b]) = (self.avx512, sources) {
            let [low, high] = UNPACKS[unit.ilog2() as usize].map(|unpack| self.two(unpack, a, b));
            let first = self.define(
                VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
                YMM,
                &[read(low, YMM), read(high, XMM), Arg::Imm8(1)],
            );
            let second = self.vector([VEX_Vperm2i128_ymm_ymm_ymmm256_imm8; 2], &[low, high], Some(0x31));
            return Parts::from_slice(&[first, second][..count]);
        }
        // Deals each source out so that the blocks hold what the unpacks will bring together.
        let (run, blocks) = (4 / sources.len(), self.width() / 16);
        let order = self.lanes_of(4, |word| ((word % 4 / run * blocks + word / 4) * run + word % run) as i64);
        let mut dealt = Parts::new();
        for (index, &source) in sources.iter().enumerate() {
            dealt.push(if index > 0 && sources[index - 1] == source {
                dealt[index - 1]
            } else {
                self.two(PERMUTE_WORDS, order, source)
            });
        }
        interleave_by_zips(&dealt, unit, count, |a, b, unit, half| self.two(UNPACKS[unit.ilog2() as usize][half], a, b))
    }

    /// A byte permute reads two registers. Four sources are first paired up, half a register of each.
    fn interleave_by_permutes(&mut self, sources: &[Reg], unit: usize, count: usize) -> Parts<Reg> {
        let mut parts = Parts::new();
        let mut tables = [sources[0], sources[1]];
        for part in 0..count {
            let half = part / 2;
            let paired = |source: usize| sources.len() == 4 && sources[source & 2] != sources[source | 1];
            if sources.len() == 4 && part % 2 == 0 {
                tables = [0, 2].map(|first| {
                    let (a, b) = (read(sources[first], ZMM), sources[first + 1]);
                    match half {
                        _ if !paired(first) => b,
                        0 => self.define(
                            EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8,
                            ZMM,
                            &[a, read(b, YMM), Arg::Imm8(1)],
                        ),
                        _ => self.define(
                            EVEX_Vshufi64x2_zmm_k1z_zmm_zmmm512b64_imm8,
                            ZMM,
                            &[a, read(b, ZMM), Arg::Imm8(0xee)],
                        ),
                    }
                });
            }
            let order = self.lanes_of(1, |byte| {
                let units = (64 * part + byte) / unit;
                let (source, from) = (units % sources.len(), units / sources.len() * unit + byte % unit);
                (source * 2 / sources.len() * 64 + if paired(source) { source % 2 * 32 + from % 32 } else { from })
                    as i64
            });
            let result = self.program.copy(order);
            parts.push(self.update([EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512; 2], result, tables[0], tables[1]));
        }
        parts
    }
}
