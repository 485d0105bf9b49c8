//! The state of one kernel's translation to Cranelift IR, and the small pieces that all operations are made of.

use cranelift_codegen::ir::types::{F32X4, F64X2, I8, I8X16, I16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, StackSlot, Type, Value};
use cranelift_frontend::{FunctionBuilder, Variable};
use rustc_hash::FxHashMap;
use tosajit_lower::ir::Elem;

use crate::cpu::Cpu;
use crate::machine::Memory;

pub const BYTES: usize = 16;

/// The verifier has proved every access in bounds, and a kernel never reads what it writes.
pub const LOAD: MemFlagsData = MemFlagsData::new().with_notrap().with_readonly().with_can_move();
/// For memory that the kernel writes.
pub const WRITTEN: MemFlagsData = MemFlagsData::new().with_notrap();

pub struct Translator<'a> {
    pub builder: FunctionBuilder<'a>,
    pub cpu: &'a Cpu,
    /// `buffers`, `begin` and `end`.
    pub parameters: [Value; 3],
    pub matrix: Option<Matrix>,
    /// Conversions made so far. Loops run at least once and nothing else branches, so each dominates all that follows.
    conversions: FxHashMap<(Value, Conversion), Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Conversion {
    Cast(Type),
    Widen { high: bool, unsigned: bool },
}

pub fn vector_type(elem: Elem) -> Type {
    match elem {
        Elem::I8 | Elem::U8 => I8X16,
        Elem::I16 | Elem::U16 | Elem::F16 | Elem::BF16 => I16X8,
        Elem::I32 => I32X4,
        Elem::I64 => I64X2,
        Elem::F32 => F32X4,
        Elem::F64 => F64X2,
    }
}

/// The integer type of `bytes` bytes, and a vector of them.
pub fn integer_types(bytes: usize) -> (Type, Type) {
    match bytes {
        1 => (I8, I8X16),
        2 => (I16, I16X8),
        4 => (I32, I32X4),
        _ => (I64, I64X2),
    }
}

impl<'a> Translator<'a> {
    pub fn new(mut builder: FunctionBuilder<'a>, cpu: &'a Cpu) -> Translator<'a> {
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let parameters = [0, 1, 2].map(|index| builder.block_params(entry)[index]);
        Translator { builder, cpu, parameters, matrix: None, conversions: FxHashMap::default() }
    }

    pub fn variable(&mut self, value: Value) -> Variable {
        let variable = self.builder.declare_var(I64);
        self.builder.def_var(variable, value);
        variable
    }

    pub fn add_constant(&mut self, value: Value, constant: i64) -> Value {
        let constant = self.builder.ins().iconst(I64, constant);
        self.builder.ins().iadd(value, constant)
    }

    pub fn scaled(&mut self, base: Value, index: Value, scale: i64) -> Value {
        let offset = if scale > 0 && scale.count_ones() == 1 {
            let amount = self.builder.ins().iconst(I64, i64::from(scale.trailing_zeros()));
            self.builder.ins().ishl(index, amount)
        } else {
            let scale = self.builder.ins().iconst(I64, scale);
            self.builder.ins().imul(index, scale)
        };
        self.builder.ins().iadd(base, offset)
    }

    pub fn address(&mut self, memory: Memory<Variable>) -> (Value, i32) {
        let base = self.builder.use_var(memory.base);
        match i32::try_from(memory.offset) {
            Ok(offset) => (base, offset),
            Err(_) => (self.add_constant(base, memory.offset), 0),
        }
    }

    pub fn load_as(&mut self, ty: Type, from: Memory<Variable>) -> Value {
        let (base, offset) = self.address(from);
        self.builder.ins().load(ty, LOAD, base, offset)
    }

    pub fn store_value(&mut self, to: Memory<Variable>, value: Value) {
        let (base, offset) = self.address(to);
        self.builder.ins().store(WRITTEN, value, base, offset);
    }

    /// Puts `scalar` into a lane of `vector`, or starts a vector with it.
    pub fn insert(&mut self, vector: Option<Value>, scalar: Value, lane: usize) -> Value {
        let (_, ty) = integer_types(self.type_of(scalar).bytes() as usize);
        match vector {
            Some(vector) => {
                let vector = self.cast(vector, ty);
                self.builder.ins().insertlane(vector, scalar, lane as u8)
            }
            // On x86, Cranelift has no rule that moves a byte into a vector register.
            None if ty == I8X16 => {
                let word = self.builder.ins().uextend(I32, scalar);
                self.builder.ins().scalar_to_vector(I32X4, word)
            }
            None => self.builder.ins().scalar_to_vector(ty, scalar),
        }
    }

    pub fn lane(&mut self, vector: Value, bytes: usize, lane: usize) -> Value {
        let vector = self.cast(vector, integer_types(bytes).1);
        self.builder.ins().extractlane(vector, lane as u8)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        *self
            .conversions
            .entry((value, Conversion::Cast(ty)))
            .or_insert_with(|| self.builder.ins().bitcast(ty, flags, value))
    }

    /// Extends the low or the high half of `value` to lanes of twice the width.
    pub fn widen_half(&mut self, value: Value, high: bool, unsigned: bool) -> Value {
        *self.conversions.entry((value, Conversion::Widen { high, unsigned })).or_insert_with(|| {
            match (high, unsigned) {
                (false, false) => self.builder.ins().swiden_low(value),
                (true, false) => self.builder.ins().swiden_high(value),
                (false, true) => self.builder.ins().uwiden_low(value),
                (true, true) => self.builder.ins().uwiden_high(value),
            }
        })
    }

    /// Unit `i` of the result, of `unit` bytes, is unit `pick(i)` of `a` followed by `b`.
    pub fn shuffle(&mut self, a: Value, b: Value, unit: usize, pick: impl Fn(usize) -> usize) -> Value {
        let mask: Vec<u8> = (0..BYTES).map(|byte| (pick(byte / unit) * unit + byte % unit) as u8).collect();
        let mask = self.builder.func.dfg.immediates.push(mask.into());
        let (a, b) = (self.cast(a, I8X16), self.cast(b, I8X16));
        self.builder.ins().shuffle(a, b, mask)
    }

    /// Alternates the units of the low or the high halves of `a` and `b`.
    pub fn zip(&mut self, a: Value, b: Value, unit: usize, high: bool) -> Value {
        let units = BYTES / unit;
        self.shuffle(a, b, unit, |i| usize::from(high) * units / 2 + i / 2 + i % 2 * units)
    }
}

/// Where SME's matrix is kept.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub slot: StackSlot,
    pub row_bytes: usize,
}
