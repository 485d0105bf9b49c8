//! Gathers: from a table in registers, or from memory straight into lanes.

use super::{BYTES, LOW, Neon};
use crate::direct::aarch64::encoding::*;
use crate::direct::aarch64::selector::Op;
use crate::direct::program::{Class, Reg, Role};
use crate::machine::{Control, Emitted, Lanes, Machine, Memory, Parts};

/// The registers that one `tbl` reads.
const GROUP: usize = 4;

impl Neon<'_> {
    /// A `tbl` names the first of its registers, so a table is kept to a run of the high ones.
    pub(super) fn table(&mut self, from: Memory<Reg>, bytes: usize) -> Emitted<Parts<Reg>> {
        let table = self.load_all(from, bytes)?;
        let first = self.next_run(table.len());
        table.iter().zip(first..).for_each(|(&entries, real)| _ = self.program.restrict(entries, 1 << real));
        Ok(table)
    }

    /// `tbx` leaves a lane alone if its index is past its entries. The other operands keep clear of the tables.
    pub(super) fn look_up(&mut self, table: &[Reg], mut indices: Reg) -> Reg {
        let (step, found) =
            (self.splat(i32::from_le_bytes([(GROUP * BYTES) as u8; 4])), self.program.new_reg(Class::Vector));
        self.program.restrict(found, LOW);
        for (index, group) in table.chunks(GROUP).enumerate() {
            let sources = [group, &[self.program.restrict(indices, LOW)]].concat();
            let (form, role) = if index == 0 { (TBL, Role::Write) } else { (TBX, Role::Modify) };
            self.emit(Op::Plain(form.of_tables(group.len())), (found, role), &sources);
            indices = self.vector(SUB, &[indices, step]);
        }
        found
    }

    /// The offsets leave the vector registers two at a time, if they fit 32 bits.
    pub(super) fn gather_lanes(
        &mut self,
        from: Memory<Reg>,
        lanes: Lanes,
        indices: &[Reg],
        max: usize,
    ) -> Emitted<Reg> {
        let are_short = i32::try_from(lanes.stride.saturating_mul(max as i64)).is_ok_and(|farthest| farthest >= 0);
        let (max, stride) = (self.splat(max as i32), self.splat(lanes.stride as i32));
        let offsets = |&indices: &Reg| match (self.vector(UMIN.sized(4), &[indices, max]), lanes.stride) {
            (clamped, _) if !are_short => clamped,
            (clamped, 1) => clamped,
            (clamped, bytes) if bytes.count_ones() == 1 => self.vector(shl(bytes.ilog2() as u8, 4), &[clamped]),
            (clamped, _) => self.vector(MUL.sized(4), &[clamped, stride]),
        };
        let offsets: Parts<Reg> = indices.iter().map(offsets).collect();
        let (start, size, mut vector) = (self.pointer(from), lanes.elem.bytes(), None);
        let mut pair = start;
        for lane in 0..lanes.count {
            let base = if are_short {
                if lane % 2 == 0 {
                    pair = self.define(Class::Int, Op::Plain(umov(4 * (lane % 4), 8)), &[offsets[lane / 4]]);
                }
                self.define(Class::Int, Op::Plain(ADD_HALF_X[lane % 2]), &[start, pair])
            } else {
                let index = self.define(Class::Int, Op::Plain(umov(4 * (lane % 4), 4)), &[offsets[lane / 4]]);
                self.add_scaled(start, index, lanes.stride)?
            };
            vector = Some(self.load_lane(vector, lane * size, size, Memory { base, offset: 0, ..from }));
        }
        Ok(vector.expect("a vector has a lane"))
    }
}
