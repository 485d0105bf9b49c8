//! SME's matrix, as a stack slot. Cranelift's own targets have no outer products: this is for a kernel that the direct
//! back end declines, and lets any machine test the schedules.

use cranelift_codegen::ir::types::{I32X4, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::Variable;
use tosajit_lower::ir::{Binary, Elem};

use super::translator::{BYTES, Matrix, Translator, WRITTEN};
use crate::machine::{Control, Emitted, Machine, Memory, Operand, Outer, Parts, Product};
use crate::walk::Halves;

impl Translator<'_> {
    pub fn clear_rows(&mut self, side: usize) {
        let bytes = 16 * side * side;
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, BYTES.ilog2() as u8);
        self.matrix
            .get_or_insert_with(|| Matrix { slot: self.builder.create_sized_stack_slot(data), row_bytes: 4 * side });
        let ((start, _), zero) = (self.rows(), self.splat(0));
        (0..bytes as i32).step_by(BYTES).for_each(|offset| _ = self.builder.ins().store(WRITTEN, zero, start, offset));
    }

    pub fn add_to_rows(&mut self, Outer { elem, quarter, subtracts }: Outer, a: &[Value], b: &[Value]) -> Emitted<()> {
        let (product, sums) = match elem {
            Elem::I8 => (Product::SignedQuads, Elem::I32),
            Elem::F32 => (Product::Float, Elem::F32),
            half => (Product::PairsOfHalves(half), Elem::F32),
        };
        let ((start, row_bytes), zero) = (self.rows(), self.splat(0));
        for lane in 0..row_bytes / 4 {
            let repeated = self.repeat(a[4 * lane / BYTES], 4 * lane % BYTES, 4)?;
            for (part, &b) in b.iter().enumerate() {
                let offset = ((4 * lane + quarter) * row_bytes + part * BYTES) as i32;
                let old = self.builder.ins().load(I32X4, WRITTEN, start, offset);
                let sum = Operand { vector: if subtracts { zero } else { old }, spent: false };
                let new = Halves(self).dot(product, sum, repeated, b)?;
                let new = if subtracts { self.binary(Binary::Sub, sums, old, new)? } else { new };
                self.builder.ins().store(WRITTEN, new, start, offset);
            }
        }
        Ok(())
    }

    pub fn read_row(&mut self, row: Memory<Variable>, bytes: usize) -> Parts<Value> {
        let ((start, row_bytes), index) = (self.rows(), self.builder.use_var(row.base));
        let (start, first) = (self.scaled(start, index, row_bytes as i64), row.offset as usize * row_bytes);
        (first..first + bytes)
            .step_by(BYTES)
            .map(|at| self.builder.ins().load(I32X4, WRITTEN, start, at as i32))
            .collect()
    }

    /// The address of the first row, and the bytes of each.
    fn rows(&mut self) -> (Value, usize) {
        let Matrix { slot, row_bytes } = self.matrix.expect("the matrix is cleared before it is used");
        (self.builder.ins().stack_addr(I64, slot, 0), row_bytes)
    }
}
