//! Room for the integers of quantized tensors that the caller has as floats.

use std::iter::zip;

use tosajit_base::memory;

use crate::{Error, Input, Model, Output, TensorInfo};

/// For one static model. A buffer is empty until it is first needed.
pub(crate) struct Staging {
    inputs: Vec<Vec<u8>>,
    outputs: Vec<Vec<u8>>,
}

impl Staging {
    pub(crate) fn new(model: &Model) -> Self {
        Self { inputs: vec![Vec::new(); model.inputs().len()], outputs: vec![Vec::new(); model.outputs().len()] }
    }

    /// Calls `run` with the bytes of each tensor, in its own type. The buffers must have been checked against `model`.
    #[inline]
    pub(crate) fn around<T>(
        &mut self,
        model: &Model,
        (inputs, outputs): (&[Input<'_>], &mut [Output<'_>]),
        run: impl for<'a> FnOnce(
            &mut dyn ExactSizeIterator<Item = &'a [u8]>,
            &mut dyn ExactSizeIterator<Item = &'a mut [u8]>,
        ) -> Result<T, Error>,
    ) -> Result<T, Error> {
        for (input, (info, room)) in zip(inputs, zip(model.inputs(), &mut self.inputs)) {
            if input.stands_for(info) {
                info.quantize_bytes(input.bytes, reserved(room, info)?)?;
            }
        }
        for (output, (info, room)) in zip(&*outputs, zip(model.outputs(), &mut self.outputs)) {
            if output.stands_for(info) {
                reserved(room, info)?;
            }
        }
        let result = run(
            &mut zip(inputs, zip(model.inputs(), &self.inputs))
                .map(|(input, (info, room))| if input.stands_for(info) { room } else { input.bytes }),
            &mut zip(&mut *outputs, zip(model.outputs(), &mut self.outputs))
                .map(|(output, (info, room))| if output.stands_for(info) { room } else { &mut *output.bytes }),
        )?;
        for (output, (info, room)) in zip(outputs, zip(model.outputs(), &self.outputs)) {
            if output.stands_for(info) {
                info.dequantize_bytes(room, output.bytes)?;
            }
        }
        Ok(result)
    }
}

fn reserved<'a>(room: &'a mut Vec<u8>, info: &TensorInfo) -> Result<&'a mut [u8], Error> {
    if room.is_empty() {
        *room = memory::zeros(info.byte_len()).map_err(Error::from_memory)?;
    }
    Ok(room)
}
