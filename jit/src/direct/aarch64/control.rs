//! Loops, pointers and constants, which are the same in either mode.

use super::encoding::*;
use super::selector::{Op, Selector};
use crate::direct::program::{Class, Constant, OpenLoop, Reg, Role};
use crate::machine::{Control, Emitted, Memory, Operand};

impl<Mode: Default> Control for Selector<'_, Mode> {
    type Int = Reg;
    type Vector = Reg;
    type Loop = OpenLoop;

    fn vector_bytes(&self) -> usize {
        self.vector_bytes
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
        if scale > 0 && scale.count_ones() == 1 {
            return Ok(self.define(Class::Int, Op::Plain(add_shifted(scale.ilog2())), &[base, index]));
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
        (self.recent, self.negated) = Default::default();
        Ok(self.program.start_loop(initial.iter().copied()))
    }

    fn end_loop(&mut self, open: OpenLoop, counter: Reg, stop: Option<Reg>, next: &[Reg]) -> Emitted<Vec<Reg>> {
        (self.recent, self.negated) = Default::default();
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
}
