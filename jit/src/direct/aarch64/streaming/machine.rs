//! Memory, data movement and the matrix.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::Streaming;
use crate::cpu::Feature;
use crate::direct::aarch64::encoding::sve::*;
use crate::direct::aarch64::encoding::{Form, MOV_TO_X0, Transfer};
use crate::direct::aarch64::selector::Op;
use crate::direct::program::{Class, Reg, Role};
use crate::machine::{
    Control, Declined, Emitted, Lanes, Machine, Memory, Operand, Outer, Parts, Product, interleave_by_zips, load_each,
};

/// `w12` to `w15`, which alone can name a row.
const ROW_REGISTERS: u32 = 0xf000;
/// The rows that an instruction can add to one of those.
const NEAR_ROWS: i64 = 16;

impl Machine for Streaming<'_> {
    const CONVERTS_F16: bool = true;

    fn finish(&mut self, flags: Option<Reg>) -> Emitted<()> {
        let status = if flags.is_none() { self.int(0)? } else { return Err(Declined("a check in streaming mode")) };
        self.emit(Op::Plain(MOV_TO_X0), (status, Role::Read), &[]);
        Ok(())
    }

    /// One that needs a predicate is not repeated, as that could fall between a comparison and its branch.
    fn load(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let vector = self.define(Class::Vector, Op::Streamed { load: true, bytes, offset: from.offset }, &[from.base]);
        Ok(if bytes == self.vector_bytes { self.program.loaded(vector, from.base) } else { vector })
    }

    fn load_all(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Parts<Reg>> {
        let parts = load_each(self, from, bytes)?;
        for run in parts.chunks(4).filter(|run| run.len() > 1 && self.cpu.has(Feature::Sme2)) {
            let first = self.next_run(run.len()) as u8;
            run.iter().zip(first..).for_each(|(reg, real)| self.program.regs[reg.index()].preferred = Some(real));
        }
        Ok(parts)
    }

    fn load_repeated(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let pointer = self.pointer(from);
        Ok(self.vector(ld1r(bytes), &[pointer]))
    }

    fn store(&mut self, to: Memory<Reg>, bytes: usize, vector: Reg) -> Emitted<()> {
        self.emit(Op::Streamed { load: false, bytes, offset: to.offset }, (vector, Role::Read), &[to.base]);
        Ok(())
    }

    fn prefetch(&mut self, _: Memory<Reg>) -> Emitted<()> {
        Ok(())
    }

    fn load_strided(&mut self, from: Memory<Reg>, lanes: Lanes) -> Emitted<Reg> {
        self.load_lanes(lanes, |_, lane| Ok(from.plus(lane as i64 * lanes.stride)))
    }

    fn store_strided(&mut self, to: Memory<Reg>, lanes: Lanes, vector: Reg) -> Emitted<()> {
        let size = lanes.elem.bytes();
        for lane in 0..lanes.count {
            let (scalar, offset) = (self.lane(vector, lane, size), to.offset + lane as i64 * lanes.stride);
            self.emit(Op::Transfer(Transfer::new(false, false, size, offset)), (scalar, Role::Read), &[to.base]);
        }
        Ok(())
    }

    fn gather(&mut self, from: Memory<Reg>, lanes: Lanes, indices: &[Reg], max: usize) -> Emitted<Reg> {
        let (max, each) = (self.splat(max as i32), self.vector_bytes / 4);
        let clamped: Parts<Reg> =
            indices.iter().map(|&indices| self.overwriting(UMIN.sized(4), indices, &[max])).collect();
        self.load_lanes(lanes, |this, lane| {
            let index = this.lane(clamped[lane / each], lane % each, 4);
            Ok(Memory { base: this.add_scaled(from.base, index, lanes.stride)?, ..from })
        })
    }

    /// `tbx` leaves a lane alone if its index is past the register.
    fn lookup(&mut self, table: &[Reg], mut indices: Reg) -> Emitted<Reg> {
        let step = self.splat(i32::from_le_bytes([self.vector_bytes as u8; 4]));
        let found = self.vector(TBL, &[table[0], indices]);
        for &entries in &table[1..] {
            indices = self.vector(SUB, &[indices, step]);
            self.update(TBX, found, &[entries, indices]);
        }
        Ok(found)
    }

    fn repeat(&mut self, vector: Reg, offset: usize, bytes: usize) -> Emitted<Reg> {
        let (near, offset) = if offset < DUP_REACH { (vector, offset) } else { (self.move_down(vector, offset)?, 0) };
        Ok(self.vector(dup(offset, bytes), &[near]))
    }

    fn move_down(&mut self, vector: Reg, offset: usize) -> Emitted<Reg> {
        Ok(self.overwriting(ext(offset), vector, &[vector]))
    }

    fn interleave(&mut self, sources: &[Reg], unit: usize, bytes: usize) -> Emitted<Parts<Reg>> {
        let count = (sources.len() * bytes).div_ceil(self.vector_bytes);
        Ok(interleave_by_zips(sources, unit, count, |a, b, unit, half| self.vector(ZIP[half].sized(unit), &[a, b])))
    }

    fn pick_lanes(&mut self, a: Reg, b: Reg, unit: usize, picks: &[usize]) -> Emitted<Reg> {
        if picks.iter().enumerate().all(|(lane, &pick)| pick == 2 * lane) {
            return Ok(self.vector(UZP1.sized(unit), &[a, b]));
        }
        let width = self.vector_bytes;
        let bytes = || (0..width).map(|byte| picks[byte / unit] * unit + byte % unit);
        let order = self.constant(&bytes().map(|byte| (byte % width) as u8).collect::<Vec<_>>());
        let sides = self.constant(&bytes().map(|byte| (byte / width) as u8).collect::<Vec<_>>());
        let (picked, zero) = ([a, b].map(|source| self.vector(TBL, &[source, order])), self.splat(0));
        self.select(Compare::Equal, Elem::I8, [sides, zero], picked)
    }

    fn widen(&mut self, mut vector: Reg, mut offset: usize, from: Elem, to: Elem) -> Emitted<Reg> {
        for bytes in [2, 4, 8].into_iter().filter(|&bytes| from.bytes() < bytes && bytes <= to.bytes()) {
            vector = self.vector(unpack(from.is_unsigned(), offset >= self.vector_bytes / 2).sized(bytes), &[vector]);
            offset = 2 * offset % self.vector_bytes;
        }
        Ok(if from.is_float() { self.vector(FCVT_UP[to.bytes() / 8], &[vector]) } else { vector })
    }

    fn narrow(&mut self, parts: &[Reg], to: Elem, fit_i16: bool) -> Emitted<Reg> {
        let mut parts = Parts::from_slice(parts);
        for bytes in [2, 1].into_iter().filter(|&bytes| bytes >= to.bytes()) {
            let form = saturate(bytes, to.is_unsigned() && bytes == to.bytes());
            let narrow = |pair: &[Reg]| match bytes == 2 && fit_i16 && to != Elem::U16 {
                true => self.vector(UZP1.sized(2), &[pair[0], pair[pair.len() - 1]]),
                false => self.halved(form, pair, bytes),
            };
            parts = parts.chunks(2).map(narrow).collect();
        }
        Ok(parts[0])
    }

    fn demote(&mut self, parts: &[Reg], to: Elem) -> Emitted<Reg> {
        Ok(self.halved(FCVT_DOWN[to.bytes() / 4], parts, to.bytes()))
    }

    fn unary(&mut self, op: Unary, elem: Elem, a: Reg) -> Emitted<Reg> {
        Ok(self.unary_op(op, elem, a))
    }

    fn binary(&mut self, op: Binary, elem: Elem, a: Reg, b: Reg) -> Emitted<Reg> {
        if elem.is_float() { self.float_op(op, elem, a, b) } else { self.integer_op(op, elem, a, b) }
    }

    fn shift(&mut self, op: Binary, elem: Elem, a: Reg, amount: u8) -> Emitted<Reg> {
        Ok(self.shift_by(op, elem, a, amount))
    }

    fn select(&mut self, compare: Compare, elem: Elem, compared: [Reg; 2], choices: [Reg; 2]) -> Emitted<Reg> {
        Ok(self.choose(compare, elem, compared, choices))
    }

    fn pair_sums(&mut self, _: Reg, _: Reg) -> Emitted<Reg> {
        Err(Declined("products of unsigned and signed bytes"))
    }

    fn dot(&mut self, product: Product, sum: Operand<Reg>, a: Reg, b: Reg) -> Emitted<Reg> {
        let bytes = match product {
            Product::Float => 4,
            Product::Double => 8,
            _ => return Err(Declined("a dot product in streaming mode")),
        };
        let sum = self.program.owned(sum);
        Ok(self.update(FMLA.sized(bytes), sum, &[a, b]))
    }

    fn clear_matrix(&mut self, _: usize) -> Emitted<()> {
        self.program.push(Op::Plain(ZERO_ZA), []);
        Ok(())
    }

    fn outer_product(&mut self, Outer { elem, quarter, subtracts }: Outer, a: &[Reg], b: &[Reg]) -> Emitted<()> {
        let form = match elem {
            Elem::I8 => SMOPA,
            Elem::F16 => FMOPA_F16,
            Elem::BF16 => BFMOPA,
            _ => FMOPA,
        };
        self.emit(Op::Plain(form.into_tile(quarter, subtracts)), (a[0], Role::Read), b);
        Ok(())
    }

    fn matrix_row(&mut self, row: Memory<Reg>, _: usize) -> Emitted<Parts<Reg>> {
        let near = row.offset % NEAR_ROWS;
        let base = self.pointer(row.plus(-near));
        self.program.restrict(base, ROW_REGISTERS);
        Ok(Parts::from_slice(&[self.vector(read_row(near as usize), &[base])]))
    }
}

impl Streaming<'_> {
    /// Streaming mode has no gathers. Each lane is shifted in, from the last on.
    fn load_lanes(&mut self, lanes: Lanes, place: impl Fn(&mut Self, usize) -> Emitted<Memory<Reg>>) -> Emitted<Reg> {
        let (zero, size) = (self.splat(0), lanes.elem.bytes());
        let vector = self.program.copy(zero);
        for lane in (0..lanes.count).rev() {
            let from = place(self, lane)?;
            let scalar =
                self.define(Class::Int, Op::Transfer(Transfer::new(true, false, size, from.offset)), &[from.base]);
            self.update(INSR.sized(size), vector, &[scalar]);
        }
        Ok(vector)
    }

    fn lane(&mut self, vector: Reg, lane: usize, size: usize) -> Reg {
        self.define(Class::Int, Op::Partial(LASTB.sized(size), (lane + 1) * size), &[vector])
    }

    /// One register from one or two, whose lanes `form` leaves in their low `bytes`.
    fn halved(&mut self, form: Form, parts: &[Reg], bytes: usize) -> Reg {
        let halves: Parts<Reg> = parts.iter().map(|&part| self.vector(form, &[part])).collect();
        self.vector(UZP1.sized(bytes), &[halves[0], halves[halves.len() - 1]])
    }
}
