//! The buffers of the kernel that is being built.

use std::cell::RefCell;

use super::{Allocation, Call};
use crate::constants::Constants;
use crate::ir::{Address, Buffer, Builder, Stmt};
use crate::pack::SLACK;
use crate::plan::Summary;

/// `C` is a constant's bytes while its kernel is being built, and then its index among the scheduled constants.
pub enum Argument<C = usize> {
    /// An index into the scheduled buffers.
    Buffer(usize),
    /// Data that was made for this kernel.
    Constant(C),
}

pub struct Frame<'a> {
    allocations: &'a [Allocation],
    constants: &'a RefCell<Constants>,
    arguments: Vec<Argument<Vec<u8>>>,
    written: Option<usize>,
    /// The argument that collects the small constants, so that they share pointers.
    table: Option<usize>,
}

impl<'a> Frame<'a> {
    pub fn new(allocations: &'a [Allocation], constants: &'a RefCell<Constants>) -> Frame<'a> {
        Frame { allocations, constants, arguments: Vec::new(), written: None, table: None }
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
    pub fn weights(&mut self, bytes: Vec<u8>) -> Address {
        Address::new(self.push(Argument::Constant(bytes)), 0)
    }

    /// Constant data, on a cache line, beside the kernel's other small constants.
    pub fn table(&mut self, bytes: impl IntoIterator<Item = u8>) -> Address {
        let index = self.table.unwrap_or_else(|| self.push(Argument::Constant(Vec::new())));
        self.table = Some(index);
        let Argument::Constant(table) = &mut self.arguments[index] else { unreachable!("it was pushed as one") };
        let offset = table.len().next_multiple_of(64);
        table.resize(offset, 0);
        table.extend(bytes);
        Address::new(index, offset as i64)
    }

    fn push(&mut self, argument: Argument<Vec<u8>>) -> usize {
        self.arguments.push(argument);
        self.arguments.len() - 1
    }

    pub fn finish(mut self, builder: Builder, summary: Summary) -> Call {
        let buffer = |(index, argument): (usize, &mut Argument<Vec<u8>>)| {
            let bytes = match argument {
                Argument::Buffer(buffer) => self.allocations[*buffer].bytes,
                Argument::Constant(bytes) => {
                    bytes.resize(bytes.len() + SLACK, 0);
                    bytes.len()
                }
            };
            Buffer { bytes, written: self.written == Some(index) }
        };
        let kernel = builder.finish(self.arguments.iter_mut().enumerate().map(buffer).collect());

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
        let arguments = self.arguments.into_iter().map(|argument| match argument {
            Argument::Buffer(buffer) => Argument::Buffer(buffer),
            Argument::Constant(bytes) => Argument::Constant(self.constants.borrow_mut().intern(bytes)),
        });
        Call { kernel, arguments: arguments.collect(), checks: Vec::new(), overwrites: false, copies: None, summary }
    }
}
