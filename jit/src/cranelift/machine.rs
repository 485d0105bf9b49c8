//! Control flow, memory and data movement in Cranelift IR.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I32, I32X4, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use cranelift_frontend::Variable;
use tosajit_lower::ir::{Binary, Compare, Elem, Unary};

use super::translator::{BYTES, LOAD, Translator, integer_types, vector_type};
use crate::cpu::Arch;
use crate::machine::{
    Control, Emitted, Lanes, Machine, Memory, Operand, Outer, Parts, Product, interleave_by_zips, pieces,
    rounding_shift,
};

impl Control for Translator<'_> {
    type Int = Variable;
    type Vector = Value;
    type Loop = Block;

    fn vector_bytes(&self) -> usize {
        BYTES
    }

    fn buffer(&mut self, index: usize) -> Variable {
        let pointer = self.builder.ins().load(I64, LOAD, self.parameters[0], 8 * index as i32);
        self.variable(pointer)
    }

    fn range(&mut self) -> (Variable, Variable) {
        (self.variable(self.parameters[1]), self.variable(self.parameters[2]))
    }

    fn int(&mut self, value: i64) -> Emitted<Variable> {
        let value = self.builder.ins().iconst(I64, value);
        Ok(self.variable(value))
    }

    fn copy_int(&mut self, int: Variable) -> Variable {
        let value = self.builder.use_var(int);
        self.variable(value)
    }

    fn add_scaled(&mut self, base: Variable, index: Variable, scale: i64) -> Emitted<Variable> {
        let (base, index) = (self.builder.use_var(base), self.builder.use_var(index));
        let sum = self.scaled(base, index, scale);
        Ok(self.variable(sum))
    }

    fn advance(&mut self, int: Variable, by: i64) -> Emitted<()> {
        let value = self.builder.use_var(int);
        let advanced = self.add_constant(value, by);
        self.builder.def_var(int, advanced);
        Ok(())
    }

    fn advance_if_last(&mut self, counter: Variable, ints: &[(Variable, i64)]) -> Emitted<()> {
        let (counter, one) = (self.builder.use_var(counter), self.builder.ins().iconst(I64, 1));
        let last = self.builder.ins().icmp(IntCC::Equal, counter, one);
        for &(int, by) in ints {
            let value = self.builder.use_var(int);
            let advanced = self.add_constant(value, by);
            let chosen = self.builder.ins().select(last, advanced, value);
            self.builder.def_var(int, chosen);
        }
        Ok(())
    }

    fn load_index(&mut self, from: Memory<Variable>, max: usize) -> Emitted<Variable> {
        let (index, max) = (self.load_as(I32, from), self.builder.ins().iconst(I64, max as i64));
        let index = self.builder.ins().uextend(I64, index);
        let clamped = self.builder.ins().umin(index, max);
        Ok(self.variable(clamped))
    }

    fn start_loop(&mut self, initial: &[Operand<Value>]) -> Emitted<(Block, Vec<Value>)> {
        let header = self.builder.create_block();
        let carried = initial.iter().map(|_| self.builder.append_block_param(header, I32X4)).collect();
        let initial: Vec<BlockArg> = initial.iter().map(|operand| self.cast(operand.vector, I32X4).into()).collect();
        self.builder.ins().jump(header, &initial);
        self.builder.switch_to_block(header);
        Ok((header, carried))
    }

    fn end_loop(
        &mut self,
        header: Block,
        counter: Variable,
        stop: Option<Variable>,
        next: &[Value],
    ) -> Emitted<Vec<Value>> {
        let next: Vec<Value> = next.iter().map(|&vector| self.cast(vector, I32X4)).collect();
        self.advance(counter, -1)?;
        let mut again = self.builder.use_var(counter);
        if let Some(stop) = stop {
            let stop = self.builder.use_var(stop);
            again = self.builder.ins().icmp(IntCC::NotEqual, again, stop);
        }
        let exit = self.builder.create_block();
        let arguments: Vec<BlockArg> = next.iter().map(|&vector| vector.into()).collect();
        self.builder.ins().brif(again, header, &arguments, exit, &[]);
        self.builder.seal_block(header);
        self.builder.seal_block(exit);
        self.builder.switch_to_block(exit);
        if self.cpu.arch == Arch::Aarch64 {
            return Ok(next);
        }
        // A shuffle that moves nothing gives a value of its own. If a long epilogue spills that, the loop's is spared.
        Ok(next.into_iter().map(|vector| self.shuffle(vector, vector, 4, |lane| lane)).collect())
    }

    fn splat(&mut self, bits: i32) -> Value {
        self.constant(&bits.to_le_bytes().repeat(BYTES / 4))
    }

    fn constant(&mut self, bytes: &[u8]) -> Value {
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.builder.ins().vconst(I32X4, constant)
    }
}

impl Machine for Translator<'_> {
    const CONVERTS_F16: bool = false;

    fn finish(&mut self, flags: Option<Value>) -> Emitted<()> {
        let status = match flags {
            Some(flags) => {
                let any = self.builder.ins().vany_true(flags);
                self.builder.ins().uextend(I32, any)
            }
            None => self.builder.ins().iconst(I32, 0),
        };
        self.builder.ins().return_(&[status]);
        Ok(())
    }

    fn load(&mut self, from: Memory<Variable>, bytes: usize) -> Emitted<Value> {
        if from.readable >= BYTES as i64 {
            return Ok(self.load_as(I8X16, from));
        }
        let vector = pieces(bytes).fold(None, |vector, (offset, size)| {
            let piece = self.load_as(integer_types(size).0, from.plus(offset as i64));
            Some(self.insert(vector, piece, offset / size))
        });
        Ok(vector.expect("a vector has a lane"))
    }

    fn load_repeated(&mut self, from: Memory<Variable>, bytes: usize) -> Emitted<Value> {
        // An integer load that Cranelift fails to merge with its splat would pass through a general register.
        let ty = match bytes {
            4 => F32X4,
            8 => F64X2,
            _ => integer_types(bytes).1,
        };
        let scalar = self.load_as(ty.lane_type(), from);
        Ok(self.builder.ins().splat(ty, scalar))
    }

    fn store(&mut self, to: Memory<Variable>, bytes: usize, vector: Value) -> Emitted<()> {
        for (offset, size) in pieces(bytes) {
            let piece = if size == BYTES { vector } else { self.lane(vector, size, offset / size) };
            self.store_value(to.plus(offset as i64), piece);
        }
        Ok(())
    }

    /// Cranelift has no such instruction.
    fn prefetch(&mut self, _: Memory<Variable>) -> Emitted<()> {
        Ok(())
    }

    fn load_strided(&mut self, from: Memory<Variable>, lanes: Lanes) -> Emitted<Value> {
        let vector = (0..lanes.count).fold(None, |vector, lane| {
            let scalar = self.load_as(integer_types(lanes.elem.bytes()).0, from.plus(lane as i64 * lanes.stride));
            Some(self.insert(vector, scalar, lane))
        });
        Ok(vector.expect("a vector has a lane"))
    }

    fn store_strided(&mut self, to: Memory<Variable>, lanes: Lanes, vector: Value) -> Emitted<()> {
        for lane in 0..lanes.count {
            let scalar = self.lane(vector, lanes.elem.bytes(), lane);
            self.store_value(to.plus(lane as i64 * lanes.stride), scalar);
        }
        Ok(())
    }

    fn gather(&mut self, from: Memory<Variable>, lanes: Lanes, indices: &[Value], max: usize) -> Emitted<Value> {
        let ((base, offset), max) = (self.address(from), self.splat(max as i32));
        let mut vector = None;
        for (first, &indices) in (0..lanes.count).step_by(4).zip(indices) {
            let indices = self.cast(indices, I32X4);
            let clamped = self.builder.ins().umin(indices, max);
            for lane in first..lanes.count.min(first + 4) {
                let index = self.lane(clamped, 4, lane - first);
                let index = self.builder.ins().uextend(I64, index);
                let address = self.scaled(base, index, lanes.stride);
                let scalar = self.builder.ins().load(integer_types(lanes.elem.bytes()).0, LOAD, address, offset);
                vector = Some(self.insert(vector, scalar, lane));
            }
        }
        Ok(vector.expect("a vector has a lane"))
    }

    /// A swizzle gives 0 for an index outside its 16 entries, so only one contributes to each lane.
    fn lookup(&mut self, table: &[Value], indices: Value) -> Emitted<Value> {
        let step = self.constant(&[BYTES as u8; BYTES]);
        let [mut indices, step, entries] = [indices, step, table[0]].map(|vector| self.cast(vector, I8X16));
        let mut found = self.builder.ins().swizzle(entries, indices);
        for &entries in &table[1..] {
            indices = self.builder.ins().isub(indices, step);
            let entries = self.cast(entries, I8X16);
            let more = self.builder.ins().swizzle(entries, indices);
            found = self.builder.ins().bor(found, more);
        }
        Ok(found)
    }

    fn repeat(&mut self, vector: Value, offset: usize, bytes: usize) -> Emitted<Value> {
        Ok(self.shuffle(vector, vector, bytes, |_| offset / bytes))
    }

    fn move_down(&mut self, vector: Value, offset: usize) -> Emitted<Value> {
        Ok(self.shuffle(vector, vector, 1, |byte| byte + offset))
    }

    fn interleave(&mut self, sources: &[Value], unit: usize, bytes: usize) -> Emitted<Parts<Value>> {
        let count = (sources.len() * bytes).div_ceil(BYTES);
        Ok(interleave_by_zips(sources, unit, count, |a, b, unit, half| self.zip(a, b, unit, half == 1)))
    }

    fn pick_lanes(&mut self, a: Value, b: Value, unit: usize, picks: &[usize]) -> Emitted<Value> {
        Ok(self.shuffle(a, b, unit, |lane| picks[lane]))
    }

    fn widen(&mut self, vector: Value, mut offset: usize, from: Elem, to: Elem) -> Emitted<Value> {
        if from == Elem::F32 {
            let low = if offset == 0 { vector } else { self.move_down(vector, offset)? };
            let low = self.cast(low, F32X4);
            return Ok(self.builder.ins().fvpromote_low(low));
        }
        let mut vector = self.cast(vector, vector_type(from));
        while self.type_of(vector) != vector_type(to) {
            vector = self.widen_half(vector, offset >= BYTES / 2, from.is_unsigned());
            offset = 2 * offset % BYTES;
        }
        Ok(vector)
    }

    fn narrow(&mut self, parts: &[Value], to: Elem, _: bool) -> Emitted<Value> {
        let mut parts: Parts<Value> = parts.iter().map(|&part| self.cast(part, I32X4)).collect();
        while self.type_of(parts[0]) != vector_type(to) {
            let ty = self.type_of(parts[0]);
            let unsigned = to.is_unsigned() && ty.lane_type().bytes() as usize == 2 * to.bytes();
            let mut pair = |pair: &[Value]| {
                let high = match pair.get(1) {
                    Some(&high) => high,
                    // Cranelift leaves out the second instruction of the pair on aarch64 for a zero.
                    None if self.cpu.arch == Arch::Aarch64 => {
                        let zero = self.builder.func.dfg.constants.insert([0; BYTES].as_slice().into());
                        self.builder.ins().vconst(ty, zero)
                    }
                    None => pair[0],
                };
                if unsigned {
                    self.builder.ins().unarrow(pair[0], high)
                } else {
                    self.builder.ins().snarrow(pair[0], high)
                }
            };
            parts = parts.chunks(2).map(&mut pair).collect();
        }
        Ok(parts[0])
    }

    fn demote(&mut self, parts: &[Value], _: Elem) -> Emitted<Value> {
        let mut demote = |&part: &Value| {
            let part = self.cast(part, F64X2);
            self.builder.ins().fvdemote(part)
        };
        let halves: Parts<Value> = parts.iter().map(&mut demote).collect();
        Ok(self.zip(halves[0], halves[halves.len() - 1], 8, false))
    }

    fn unary(&mut self, op: Unary, elem: Elem, a: Value) -> Emitted<Value> {
        let a = self.cast(a, vector_type(elem));
        let ins = self.builder.ins();
        Ok(match op {
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Nearest => ins.nearest(a),
            Unary::Truncate => ins.trunc(a),
            Unary::ToFloat => ins.fcvt_from_sint(F32X4, a),
            Unary::ToInt if self.cpu.arch == Arch::X86_64 => ins.x86_cvtt2dq(I32X4, a),
            Unary::ToInt => ins.fcvt_to_sint_sat(I32X4, a),
        })
    }

    fn binary(&mut self, op: Binary, elem: Elem, a: Value, b: Value) -> Emitted<Value> {
        let (a, b) = (self.cast(a, vector_type(elem)), self.cast(b, vector_type(elem)));
        if elem.is_float() { self.float_binary(op, elem, a, b) } else { self.integer_binary(op, elem, a, b) }
    }

    fn shift(&mut self, op: Binary, elem: Elem, a: Value, amount: u8) -> Emitted<Value> {
        if op == Binary::ShrRound {
            return rounding_shift(self, a, |this, value| this.shift(Binary::Shr, elem, value, amount));
        }
        let a = self.cast(a, vector_type(elem));
        Ok(self.shift_lanes(op, a, amount))
    }

    fn select(&mut self, compare: Compare, elem: Elem, compared: [Value; 2], choices: [Value; 2]) -> Emitted<Value> {
        let [left, right] = compared.map(|vector| self.cast(vector, vector_type(elem)));
        let [then, otherwise] = choices.map(|vector| self.cast(vector, integer_types(elem.bytes()).1));
        let (float, integer) = match compare {
            Compare::Equal => (FloatCC::Equal, IntCC::Equal),
            Compare::Greater => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            Compare::GreaterEqual => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        let ins = self.builder.ins();
        let mask = if elem.is_float() { ins.fcmp(float, left, right) } else { ins.icmp(integer, left, right) };
        Ok(self.builder.ins().bitselect(mask, then, otherwise))
    }

    fn pair_sums(&mut self, a: Value, b: Value) -> Emitted<Value> {
        let (a, b) = (self.cast(a, I8X16), self.cast(b, I8X16));
        if self.cpu.arch == Arch::X86_64 {
            return Ok(self.builder.ins().x86_pmaddubsw(b, a));
        }
        let [low, high] = self.products(b, a, true);
        Ok(self.builder.ins().iadd_pairwise(low, high))
    }

    fn dot(&mut self, product: Product, sum: Operand<Value>, a: Value, b: Value) -> Emitted<Value> {
        self.accumulate(product, sum.vector, a, b)
    }

    fn clear_matrix(&mut self, side: usize) -> Emitted<()> {
        self.clear_rows(side);
        Ok(())
    }

    fn outer_product(&mut self, product: Outer, a: &[Value], b: &[Value]) -> Emitted<()> {
        self.add_to_rows(product, a, b)
    }

    fn matrix_row(&mut self, row: Memory<Variable>, bytes: usize) -> Emitted<Parts<Value>> {
        Ok(self.read_row(row, bytes))
    }
}
