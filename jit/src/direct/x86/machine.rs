//! Loops and pointers, and the entry points of the other operations.

use iced_x86::Code::*;
use iced_x86::Register;
use smallvec::SmallVec;
use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::selector::{Arg, Op, R32, R64, SCRATCH_MASK, Selector, XMM, at, imm32, modify, read};
use crate::direct::program::{Constant, OpenLoop, Reg};
use crate::machine::{Control, Emitted, Lanes, Machine, Memory, Operand, Parts, Product};

impl Control for Selector<'_> {
    type Int = Reg;
    type Vector = Reg;
    type Loop = OpenLoop;

    fn vector_bytes(&self) -> usize {
        self.width()
    }

    fn buffer(&mut self, index: usize) -> Reg {
        self.define(
            Mov_r64_rm64,
            R64,
            &[Arg::Memory { base: self.program.parameters[0], index: None, offset: 8 * index as i32 }],
        )
    }

    fn range(&mut self) -> (Reg, Reg) {
        (self.program.parameters[1], self.program.parameters[2])
    }

    fn int(&mut self, value: i64) -> Emitted<Reg> {
        Ok(self.define(Mov_rm64_imm32, R64, &[Arg::Imm32(imm32(value)?)]))
    }

    fn copy_int(&mut self, int: Reg) -> Reg {
        self.program.copy(int)
    }

    fn add_scaled(&mut self, base: Reg, index: Reg, scale: i64) -> Emitted<Reg> {
        let (index, scale) = match scale {
            1 | 2 | 4 | 8 => (index, scale as u8),
            _ => (self.define(Imul_r64_rm64_imm32, R64, &[read(index, R64), Arg::Imm32(imm32(scale)?)]), 1),
        };
        Ok(self.define(Lea_r64_m, R64, &[Arg::Memory { base, index: Some((index, R64, scale)), offset: 0 }]))
    }

    fn advance(&mut self, int: Reg, by: i64) -> Emitted<()> {
        self.origins.clear();
        self.emit(Add_rm64_imm32, &[modify(int, R64), Arg::Imm32(imm32(by)?)]);
        Ok(())
    }

    fn advance_if_last(&mut self, counter: Reg, ints: &[(Reg, i64)]) -> Emitted<()> {
        self.emit(Cmp_rm64_imm32, &[read(counter, R64), Arg::Imm32(1)]);
        for &(int, by) in ints {
            let advanced = self.define(Lea_r64_m, R64, &[Arg::Memory { base: int, index: None, offset: imm32(by)? }]);
            self.emit(Cmove_r64_rm64, &[modify(int, R64), read(advanced, R64)]);
        }
        Ok(())
    }

    fn load_index(&mut self, from: Memory<Reg>, max: usize) -> Emitted<Reg> {
        let (index, max) = (self.define(Mov_r32_rm32, R32, &[at(from)?]), self.int(max as i64)?);
        self.emit(Cmp_r64_rm64, &[read(index, R64), read(max, R64)]);
        self.emit(Cmovae_r64_rm64, &[modify(index, R64), read(max, R64)]);
        Ok(index)
    }

    fn start_loop(&mut self, initial: &[Operand<Reg>]) -> Emitted<(OpenLoop, Vec<Reg>)> {
        self.odd_lanes.clear();
        self.origins.clear();
        Ok(self.program.start_loop(initial.iter().copied()))
    }

    fn end_loop(&mut self, open: OpenLoop, counter: Reg, stop: Option<Reg>, next: &[Reg]) -> Emitted<Vec<Reg>> {
        self.odd_lanes.clear();
        self.origins.clear();
        self.program.carry(&open, next)?;
        self.emit(Dec_rm64, &[modify(counter, R64)]);
        if let Some(stop) = stop {
            self.emit(Cmp_r64_rm64, &[read(counter, R64), read(stop, R64)]);
        }
        let branch = Op { code: Jne_rel32_64, args: SmallVec::from_slice(&[Arg::Label(open.label)]) };
        Ok(self.program.end_loop(open, branch))
    }

    fn splat(&mut self, bits: i32) -> Reg {
        self.repeated(bits)
    }

    fn constant(&mut self, bytes: &[u8]) -> Reg {
        self.program.constant(Constant::Bytes(bytes.to_vec()))
    }
}

impl Machine for Selector<'_> {
    const CONVERTS_F16: bool = true;

    fn finish(&mut self, flags: Option<Reg>) -> Emitted<()> {
        let [eax, al] = [Register::EAX, Register::AL].map(Arg::Fixed);
        let Some(flags) = flags.map(|flags| read(flags, self.full())) else {
            self.emit(Xor_r32_rm32, &[eax, eax]);
            return Ok(());
        };
        if self.avx512 {
            self.emit(EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, &[Arg::Fixed(SCRATCH_MASK), flags, flags]);
            self.emit(VEX_Kortestw_kr_kr, &[Arg::Fixed(SCRATCH_MASK); 2]);
        } else {
            self.emit(VEX_Vptest_ymm_ymmm256, &[flags, flags]);
        }
        self.emit(Setne_rm8, &[al]);
        self.emit(Movzx_r32_rm8, &[eax, al]);
        Ok(())
    }

    fn load(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let vector = self.load_bytes(from, bytes)?;
        self.origins.insert(vector, from);
        Ok(self.program.loaded(vector, from.base))
    }

    fn load_repeated(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let vector = self.broadcast(at(from)?, bytes);
        Ok(self.program.loaded(vector, from.base))
    }

    fn store(&mut self, to: Memory<Reg>, bytes: usize, vector: Reg) -> Emitted<()> {
        self.store_bytes(to, bytes, vector)
    }

    fn prefetch(&mut self, from: Memory<Reg>) -> Emitted<()> {
        self.emit(Prefetcht1_m8, &[at(from)?]);
        Ok(())
    }

    fn load_strided(&mut self, from: Memory<Reg>, lanes: Lanes) -> Emitted<Reg> {
        imm32(lanes.stride * lanes.count as i64)?;
        let offsets = self.lanes_of(4, |lane| lane.min(lanes.count - 1) as i64 * lanes.stride);
        self.gather_words(from, lanes.elem, offsets, 1)
    }

    fn store_strided(&mut self, to: Memory<Reg>, lanes: Lanes, vector: Reg) -> Emitted<()> {
        self.store_lanes(to, lanes, vector)
    }

    fn gather(&mut self, from: Memory<Reg>, lanes: Lanes, indices: &[Reg], max: usize) -> Emitted<Reg> {
        imm32(max as i64 * lanes.stride)?;
        let max = self.repeated(max as i32);
        let clamped = self.two([VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32], indices[0], max);
        if let 1 | 2 | 4 | 8 = lanes.stride {
            return self.gather_words(from, lanes.elem, clamped, lanes.stride as u8);
        }
        let stride = self.repeated(lanes.stride as i32);
        let offsets = self.binary(Binary::Mul, Elem::I32, clamped, stride)?;
        self.gather_words(from, lanes.elem, offsets, 1)
    }

    fn load_table(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Parts<Reg>> {
        self.table(from, bytes)
    }

    fn lookup(&mut self, table: &[Reg], indices: Reg) -> Emitted<Reg> {
        self.look_up(table, indices)
    }

    fn repeat(&mut self, vector: Reg, offset: usize, bytes: usize) -> Emitted<Reg> {
        let low = self.bytes_from(vector, offset);
        Ok(self.broadcast(read(low, XMM), bytes))
    }

    fn move_down(&mut self, vector: Reg, offset: usize) -> Emitted<Reg> {
        Ok(self.bytes_from(vector, offset))
    }

    fn interleave(&mut self, sources: &[Reg], unit: usize, bytes: usize) -> Emitted<Parts<Reg>> {
        Ok(self.interleaved(sources, unit, bytes))
    }

    fn pick_lanes(&mut self, a: Reg, b: Reg, unit: usize, picks: &[usize]) -> Emitted<Reg> {
        self.picked(a, b, unit, picks)
    }

    fn widen(&mut self, vector: Reg, offset: usize, from: Elem, to: Elem) -> Emitted<Reg> {
        self.widened(vector, offset, from, to)
    }

    fn narrow(&mut self, parts: &[Reg], to: Elem, _: bool) -> Emitted<Reg> {
        Ok(self.narrowed(parts, to))
    }

    fn demote(&mut self, parts: &[Reg], to: Elem) -> Emitted<Reg> {
        Ok(self.demoted(parts, to))
    }

    fn unary(&mut self, op: Unary, elem: Elem, a: Reg) -> Emitted<Reg> {
        Ok(self.unary_op(op, elem, a))
    }

    fn binary(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        self.binary_op(op, elem, a, b)
    }

    fn shift(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Emitted<Reg> {
        self.shift_by(op, elem, a, amount)
    }

    fn select(&mut self, compare: Compare, elem: Elem, compared: [Reg; 2], choices: [Reg; 2]) -> Emitted<Reg> {
        Ok(self.choose(compare, elem, compared, choices))
    }

    fn pair_sums(&mut self, a: Reg, b: Reg) -> Emitted<Reg> {
        Ok(self.two([VEX_Vpmaddubsw_ymm_ymm_ymmm256, EVEX_Vpmaddubsw_zmm_k1z_zmm_zmmm512], a, b))
    }

    fn dot(&mut self, product: Product, sum: Operand<Reg>, a: Reg, b: Reg) -> Emitted<Reg> {
        self.accumulate(product, sum, a, b)
    }
}
