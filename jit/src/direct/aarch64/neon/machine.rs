//! Memory and data movement.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::{BYTES, Neon, Origin};
use crate::direct::aarch64::encoding::*;
use crate::direct::aarch64::selector::Op;
use crate::direct::program::{Class, Reg, Role};
use crate::machine::{
    Control, Declined, Emitted, Lanes, Machine, Memory, Operand, Parts, Product, interleave_by_zips, pieces,
};

impl Machine for Neon<'_> {
    const CONVERTS_F16: bool = true;
    const COMPUTES_HALVES: bool = true;

    fn finish(&mut self, flags: Option<Reg>) -> Emitted<()> {
        let status = match flags.map(|flags| self.vector(UMAXV.sized(4), &[flags])) {
            Some(greatest) => self.define(Class::Int, Op::Plain(umov(0, 4)), &[greatest]),
            None => self.int(0)?,
        };
        self.emit(Op::Plain(MOV_TO_X0), (status, Role::Read), &[]);
        Ok(())
    }

    fn load(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let bytes = Some(bytes.next_power_of_two()).filter(|&rounded| from.readable >= rounded as i64).unwrap_or(bytes);
        let from = self.within_reach(from, 1 << bytes.ilog2());
        let vector = pieces(bytes)
            .fold(None, |vector, (offset, size)| Some(self.load_lane(vector, offset, size, from.plus(offset as i64))));
        Ok(self.program.loaded(vector.expect("a vector has a lane"), from.base))
    }

    fn load_repeated(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let pointer = self.pointer(from);
        Ok(self.vector(ld1r(bytes), &[pointer]))
    }

    fn store(&mut self, to: Memory<Reg>, bytes: usize, vector: Reg) -> Emitted<()> {
        let to = self.within_reach(to, 1 << bytes.ilog2());
        pieces(bytes).for_each(|(offset, size)| self.store_lane(vector, offset, size, to.plus(offset as i64)));
        Ok(())
    }

    /// The schedules ask for none on Arm, whose prefetchers follow the weights by themselves.
    fn prefetch(&mut self, _: Memory<Reg>) -> Emitted<()> {
        Ok(())
    }

    fn load_strided(&mut self, from: Memory<Reg>, lanes: Lanes) -> Emitted<Reg> {
        let size = lanes.elem.bytes();
        let load = |vector, lane: usize| {
            Some(self.load_lane(vector, lane * size, size, from.plus(lane as i64 * lanes.stride)))
        };
        Ok((0..lanes.count).fold(None, load).expect("a vector has a lane"))
    }

    fn store_strided(&mut self, to: Memory<Reg>, lanes: Lanes, vector: Reg) -> Emitted<()> {
        let size = lanes.elem.bytes();
        (0..lanes.count)
            .for_each(|lane| self.store_lane(vector, lane * size, size, to.plus(lane as i64 * lanes.stride)));
        Ok(())
    }

    fn gather(&mut self, from: Memory<Reg>, lanes: Lanes, indices: &[Reg], max: usize) -> Emitted<Reg> {
        self.gather_lanes(from, lanes, indices, max)
    }

    fn load_table(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Parts<Reg>> {
        self.table(from, bytes)
    }

    fn lookup(&mut self, table: &[Reg], indices: Reg) -> Emitted<Reg> {
        Ok(self.look_up(table, indices))
    }

    fn repeat(&mut self, source: Reg, offset: usize, bytes: usize) -> Emitted<Reg> {
        let repeated = self.vector(dup(offset, bytes), &[source]);
        self.recent.origins.insert(repeated, Origin::Lane { source, offset, bytes });
        Ok(repeated)
    }

    fn move_down(&mut self, vector: Reg, offset: usize) -> Emitted<Reg> {
        let moved = self.vector(ext(offset), &[vector, vector]);
        self.recent.origins.extend((offset == BYTES / 2).then_some((moved, Origin::UpperHalf(vector))));
        Ok(moved)
    }

    fn interleave(&mut self, sources: &[Reg], unit: usize, bytes: usize) -> Emitted<Parts<Reg>> {
        let count = (sources.len() * bytes).div_ceil(BYTES);
        Ok(interleave_by_zips(sources, unit, count, |a, b, unit, half| self.vector(ZIP[half].sized(unit), &[a, b])))
    }

    /// `tbl` takes the bytes of `a`, and `tbx` then those of `b`. Each ignores an index past its own.
    fn pick_lanes(&mut self, a: Reg, b: Reg, unit: usize, picks: &[usize]) -> Emitted<Reg> {
        if unit == 4 && picks == [0, 2, 4, 6] {
            return Ok(self.vector(UZP1.sized(4), &[a, b]));
        }
        let [from_a, from_b] = [0, BYTES].map(|first| {
            let index = |byte: usize| (picks[byte / unit] * unit + byte % unit).wrapping_sub(first) as u8;
            self.constant(&std::array::from_fn::<u8, BYTES, _>(index))
        });
        let picked = self.vector(TBL, &[a, from_a]);
        Ok(self.update(TBX, picked, &[b, from_b]))
    }

    fn widen(&mut self, mut vector: Reg, mut offset: usize, from: Elem, to: Elem) -> Emitted<Reg> {
        if from.is_float() {
            return Ok(self.vector(FCVTL.floats(to.bytes()).upper(offset >= BYTES / 2), &[vector]));
        }
        for bytes in [1, 2, 4].into_iter().filter(|bytes| (from.bytes()..to.bytes()).contains(bytes)) {
            vector = self.vector(extend(bytes, from.is_unsigned()).upper(offset >= BYTES / 2), &[vector]);
            offset = 2 * offset % BYTES;
        }
        Ok(vector)
    }

    fn narrow(&mut self, parts: &[Reg], to: Elem, fit_i16: bool) -> Emitted<Reg> {
        let mut parts = Parts::from_slice(parts);
        for bytes in [2, 1].into_iter().filter(|&bytes| bytes >= to.bytes()) {
            let form = if to.is_unsigned() && bytes == to.bytes() { SQXTUN } else { SQXTN }.sized(bytes);
            let narrow = |pair: &[Reg]| {
                if bytes == 2 && fit_i16 && to != Elem::U16 {
                    return self.vector(UZP1.sized(2), &[pair[0], pair[pair.len() - 1]]);
                }
                let low = self.vector(form, &pair[..1]);
                if pair.len() == 2 { self.update(form.upper(true), low, &pair[1..]) } else { low }
            };
            parts = parts.chunks(2).map(narrow).collect();
        }
        Ok(parts[0])
    }

    fn demote(&mut self, parts: &[Reg], to: Elem) -> Emitted<Reg> {
        let form = FCVTN.floats(2 * to.bytes());
        let low = self.vector(form, &parts[..1]);
        Ok(if parts.len() == 2 { self.update(form.upper(true), low, &parts[1..]) } else { low })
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
        self.accumulate(product, sum, a, b)
    }
}
