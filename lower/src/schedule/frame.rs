//! The buffers of the kernel that is being built.

use std::cell::RefCell;

use super::{Allocation, Call};
use crate::constants::{Constant, Constants};
use crate::ir::{Address, Buffer, Builder, Stmt};
use crate::memo::Memo;
use crate::pack::Packing;
use crate::plan::Summary;

pub enum Argument {
    /// An index into the scheduled buffers.
    Buffer(usize),
    /// An index into the scheduled constants.
    Constant(usize),
}

pub struct Frame<'a> {
    pub memo: &'a Memo,
    allocations: &'a [Allocation],
    constants: &'a RefCell<Constants>,
    arguments: Vec<Argument>,
    written: Option<usize>,
    /// The argument that collects the small constants, so that they share pointers, and those so far.
    table: Option<(usize, Vec<u8>)>,
    /// Those of the buffer that `handover` names.
    handed_bytes: usize,
}

impl<'a> Frame<'a> {
    pub fn new(allocations: &'a [Allocation], constants: &'a RefCell<Constants>, memo: &'a Memo) -> Frame<'a> {
        Frame { memo, allocations, constants, arguments: Vec::new(), written: None, table: None, handed_bytes: 0 }
    }

    /// The frame of a kernel that runs just before this one, and a new buffer of `bytes` by which it hands its work over.
    /// That is the next to be allocated.
    pub fn handover(&mut self, bytes: usize) -> (Frame<'a>, usize) {
        self.handed_bytes = bytes;
        (
            Frame { handed_bytes: bytes, ..Frame::new(self.allocations, self.constants, self.memo) },
            self.allocations.len(),
        )
    }

    pub fn read(&mut self, buffer: usize) -> Address {
        let known =
            self.arguments.iter().position(|argument| matches!(argument, Argument::Buffer(known) if *known == buffer));
        Address::new(known.unwrap_or_else(|| self.push(Argument::Buffer(buffer))), 0)
    }

    pub fn write(&mut self, buffer: usize) -> Address {
        let address = self.read(buffer);
        self.written = Some(address.buffer);
        address
    }

    /// Constant data in a buffer of its own.
    pub fn weights(&mut self, packing: Packing) -> Address {
        let constant = self.constants.borrow_mut().intern(Constant::packed(packing));
        Address::new(self.push(Argument::Constant(constant)), 0)
    }

    /// Constant data, on a cache line, beside the kernel's other small constants.
    pub fn table(&mut self, bytes: &[u8]) -> Address {
        let (index, mut table) = self.table.take().unwrap_or_else(|| (self.push(Argument::Constant(0)), Vec::new()));
        let offset = table.len().next_multiple_of(64);
        table.resize(offset, 0);
        table.extend_from_slice(bytes);
        self.table = Some((index, table));
        Address::new(index, offset as i64)
    }

    fn push(&mut self, argument: Argument) -> usize {
        self.arguments.push(argument);
        self.arguments.len() - 1
    }

    pub fn finish(mut self, builder: Builder, summary: Summary) -> Call {
        let mut constants = self.constants.borrow_mut();
        if let Some((index, table)) = self.table {
            self.arguments[index] = Argument::Constant(constants.intern(table.into()));
        }
        let buffer = |(index, argument): (usize, &Argument)| {
            let bytes = match *argument {
                Argument::Buffer(buffer) => self.allocations.get(buffer).map_or(self.handed_bytes, |known| known.bytes),
                Argument::Constant(constant) => constants.all[constant].bytes(),
            };
            Buffer { bytes, written: self.written == Some(index) }
        };
        let kernel = builder.finish(self.arguments.iter().enumerate().map(buffer).collect());

        // No more of a buffer counts as traffic than it holds, nor than the kernel's accesses add up to.
        let (mut work, mut touched) = (0u64, vec![0u64; kernel.buffers.len()]);
        kernel.walk(&mut |stmt, runs| {
            work = work.saturating_add(runs);
            if let (Some(address), Stmt::Let(value, _) | Stmt::Store { value, .. }) = (stmt.address(), stmt) {
                let bytes = runs.saturating_mul(kernel.type_of(*value).bytes() as u64);
                touched[address.buffer] = touched[address.buffer].saturating_add(bytes);
            }
        });
        let bytes =
            touched.iter().zip(&kernel.buffers).map(|(&touched, buffer)| touched.min(buffer.bytes as u64)).sum();
        let summary = Summary { work, bytes, ..summary };
        Call { kernel, arguments: self.arguments, checks: Vec::new(), overwrites: false, copies: None, summary }
    }
}
