//! Loops, pointers, memory and data movement.

use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::encoding::*;
use super::selector::{Op, Origin, Selector};
use crate::direct::program::{Class, Constant, OpenLoop, Reg, Role};
use crate::machine::{Declined, Emitted, Lanes, Machine, Memory, Operand, Parts, Product, interleave_by_zips, pieces};

const BYTES: usize = 16;

impl Machine for Selector<'_> {
    type Int = Reg;
    type Vector = Reg;
    type Loop = OpenLoop;
    const CONVERTS_F16: bool = true;

    fn vector_bytes(&self) -> usize {
        BYTES
    }

    fn buffer(&mut self, index: usize) -> Reg {
        self.define(
            Class::Int,
            Op::Transfer(Transfer::new(true, false, 8, 8 * index as i64)),
            &[self.program.parameters[0]],
        )
    }

    fn range(&mut self) -> (Reg, Reg) {
        (self.program.parameters[1], self.program.parameters[2])
    }

    fn int(&mut self, value: i64) -> Emitted<Reg> {
        Ok(self.define(Class::Int, Op::MoveImmediate(value), &[]))
    }

    fn copy_int(&mut self, int: Reg) -> Reg {
        self.program.copy(int)
    }

    fn add_scaled(&mut self, base: Reg, index: Reg, scale: i64) -> Emitted<Reg> {
        if scale == 1 {
            return Ok(self.define(Class::Int, Op::Plain(ADD_X), &[base, index]));
        }
        let scale = self.int(scale)?;
        Ok(self.define(Class::Int, Op::Plain(MADD_X), &[index, scale, base]))
    }

    fn advance(&mut self, int: Reg, by: i64) -> Emitted<()> {
        self.emit(Op::AddImmediate(by), (int, Role::Write), &[int]);
        Ok(())
    }

    fn advance_if_last(&mut self, counter: Reg, ints: &[(Reg, i64)]) -> Emitted<()> {
        self.emit(Op::Plain(CMP_ONE_X), (counter, Role::Read), &[]);
        for &(int, by) in ints {
            let advanced = self.define(Class::Int, Op::AddImmediate(by), &[int]);
            self.emit(Op::Plain(CSEL_EQ_X), (int, Role::Write), &[advanced, int]);
        }
        Ok(())
    }

    fn load_index(&mut self, from: Memory<Reg>, max: usize) -> Emitted<Reg> {
        let index = self.define(Class::Int, Op::Transfer(Transfer::new(true, false, 4, from.offset)), &[from.base]);
        let max = self.int(max as i64)?;
        self.emit(Op::Plain(CMP_X), (index, Role::Read), &[max]);
        Ok(self.define(Class::Int, Op::Plain(CSEL_LO_X), &[index, max]))
    }

    fn start_loop(&mut self, initial: &[Operand<Reg>]) -> Emitted<(OpenLoop, Vec<Reg>)> {
        (self.origins, self.negated) = Default::default();
        Ok(self.program.start_loop(initial.iter().copied()))
    }

    fn end_loop(&mut self, open: OpenLoop, counter: Reg, stop: Option<Reg>, next: &[Reg]) -> Emitted<Vec<Reg>> {
        (self.origins, self.negated) = Default::default();
        self.program.carry(&open, next)?;
        self.emit(Op::Plain(SUBS_ONE_X), (counter, Role::Write), &[counter]);
        if let Some(stop) = stop {
            self.emit(Op::Plain(CMP_X), (counter, Role::Read), &[stop]);
        }
        let branch = Op::Repeat(open.label);
        Ok(self.program.end_loop(open, branch))
    }

    fn splat(&mut self, bits: i32) -> Reg {
        self.program.constant(Constant::Splat(bits))
    }

    fn constant(&mut self, bytes: &[u8]) -> Reg {
        self.program.constant(Constant::Bytes(bytes.to_vec()))
    }

    fn load(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let bytes = Some(bytes.next_power_of_two()).filter(|&rounded| from.readable >= rounded as i64).unwrap_or(bytes);
        let vector = pieces(bytes)
            .fold(None, |vector, (offset, size)| Some(self.load_lane(vector, offset, size, from.plus(offset as i64))));
        Ok(self.program.loaded(vector.expect("a vector has a lane"), from.base))
    }

    fn load_repeated(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Reg> {
        let pointer = self.pointer(from);
        Ok(self.vector(ld1r(bytes), &[pointer]))
    }

    fn store(&mut self, to: Memory<Reg>, bytes: usize, vector: Reg) -> Emitted<()> {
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
        let (max, size, mut vector) = (self.splat(max as i32), lanes.elem.bytes(), None);
        let clamped: Parts<Reg> = indices.iter().map(|&indices| self.vector(UMIN.sized(4), &[indices, max])).collect();
        let start = self.pointer(from);
        for lane in 0..lanes.count {
            let index = self.define(Class::Int, Op::Plain(umov(lane % 4)), &[clamped[lane / 4]]);
            let base = self.add_scaled(start, index, lanes.stride)?;
            vector = Some(self.load_lane(vector, lane * size, size, Memory { base, offset: 0, ..from }));
        }
        Ok(vector.expect("a vector has a lane"))
    }

    /// `tbx` leaves a lane alone if its index is outside the 16 entries.
    fn lookup(&mut self, table: Memory<Reg>, mut indices: Reg) -> Emitted<Reg> {
        let (step, found) = (self.splat(0x1010_1010), self.program.copy(indices));
        for offset in (0..256).step_by(2 * BYTES) {
            for entries in [self.load(table.plus(offset), BYTES)?, self.load(table.plus(offset + 16), BYTES)?] {
                self.update(TBX, found, &[entries, indices]);
                indices = self.vector(SUB, &[indices, step]);
            }
        }
        Ok(found)
    }

    fn repeat(&mut self, source: Reg, offset: usize, bytes: usize) -> Emitted<Reg> {
        let repeated = self.vector(dup(offset, bytes), &[source]);
        self.origins.insert(repeated, Origin::Lane { source, offset, bytes });
        Ok(repeated)
    }

    fn move_down(&mut self, vector: Reg, offset: usize) -> Emitted<Reg> {
        let moved = self.vector(ext(offset), &[vector, vector]);
        self.origins.extend((offset == BYTES / 2).then_some((moved, Origin::UpperHalf(vector))));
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

    fn narrow(&mut self, parts: &[Reg], to: Elem) -> Emitted<Reg> {
        let mut parts = Parts::from_slice(parts);
        for bytes in [2, 1].into_iter().filter(|&bytes| bytes >= to.bytes()) {
            let form = if to.is_unsigned() && bytes == to.bytes() { SQXTUN } else { SQXTN }.sized(bytes);
            let narrow = |pair: &[Reg]| {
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
