//! Calls to the embedder's code, for `tosa.custom`.

use std::slice;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use tosajit_image::CustomCall;

use crate::{Cause, Error};

/// Computes one use of a custom operator.
pub type Handler = Box<dyn for<'a> Fn(Buffers<'a>) -> Result<(), Cause> + Send + Sync>;

pub(crate) struct Custom {
    handler: Handler,
    operator: String,
    /// Of the inputs, and then of the outputs.
    bytes: Vec<usize>,
    inputs: usize,
}

impl Custom {
    pub(crate) fn new(call: &CustomCall, handler: Handler) -> Self {
        let bytes = call.inputs.iter().chain(&call.outputs).map(|tensor| tensor.bytes).collect();
        Self { handler, operator: call.operator.clone(), bytes, inputs: call.inputs.len() }
    }

    /// # Safety
    /// `addresses` must start with those of the call's places, which must be live and used by nothing else meanwhile.
    pub(crate) unsafe fn call(&self, addresses: &[AtomicPtr<u8>]) -> Result<(), Error> {
        let mut buffers = Buffers { custom: self, addresses };
        // What the handler leaves unwritten is then the same in every run.
        (0..self.bytes.len() - self.inputs).for_each(|index| buffers.output(index).fill(0));
        (self.handler)(buffers).map_err(|cause| Error::Custom { operator: self.operator.clone(), cause })
    }
}

/// The tensors of one call. An image gives each output memory of its own.
pub struct Buffers<'a> {
    custom: &'a Custom,
    addresses: &'a [AtomicPtr<u8>],
}

impl<'a> Buffers<'a> {
    /// # Panics
    /// If there is no such input.
    pub fn input(&self, index: usize) -> &'a [u8] {
        let bytes = self.custom.bytes[..self.custom.inputs][index];
        // SAFETY: the compiler checked that the place holds these bytes, and `call`'s caller that nothing writes them.
        unsafe { slice::from_raw_parts(self.addresses[index].load(Relaxed), bytes) }
    }

    /// # Panics
    /// If there is no such output.
    pub fn output(&mut self, index: usize) -> &mut [u8] {
        let bytes = self.custom.bytes[self.custom.inputs..][index];
        // SAFETY: as for `input`, and the slice borrows `self`, so there is one at a time.
        unsafe { slice::from_raw_parts_mut(self.addresses[self.custom.inputs + index].load(Relaxed), bytes) }
    }
}
