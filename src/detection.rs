//! The one custom operator that needs no handler.

use std::sync::Arc;

use tosajit_detection::{DOMAIN, Detection, NAME};

use crate::custom::Implementation;
use crate::{CustomCall, ElementType, TensorInfo};

pub(crate) fn built_in(domain: &str, name: &str) -> Option<Implementation> {
    ((domain, name) == (DOMAIN, NAME)).then(|| Arc::new(|call: &mut CustomCall<'_>| Ok(detect(call)?)) as _)
}

/// A TOSA file may have this operator too, so nothing about the call is taken on trust.
fn detect(call: &mut CustomCall<'_>) -> Result<(), String> {
    let is_float = |info: &TensorInfo| info.element_type() == ElementType::F32;
    let operands = call.inputs().as_array().filter(|_| call.inputs().iter().chain(call.outputs()).all(is_float));
    let shapes = operands.ok_or("it takes three tensors of f32, and gives f32")?.each_ref().map(TensorInfo::shape);
    let detection = Detection::new(call.attributes(), shapes)?;
    if !call.outputs().iter().map(TensorInfo::shape).eq(&detection.result_shapes()) {
        return Err(format!("its results must have the shapes {:?}", detection.result_shapes()));
    }
    for (index, values) in detection.run([0, 1, 2].map(|index| call.input(index))).into_iter().enumerate() {
        let room = call.output(index).as_chunks_mut().0;
        room.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = value.to_le_bytes());
    }
    Ok(())
}
