//! TensorFlow Lite files.

use std::sync::Arc;

use tosajit_frontend::FileBytes;
use tosajit_tflite::detection::{self, Detection};
use tosajit_tflite::{DOMAIN, Function};

use crate::body::{Body, CustomOperator, Open};
use crate::custom::Implementation;
use crate::tensor::Interface;
use crate::{CustomCall, ElementType, Error, Graph, TensorInfo};

pub(crate) fn read(file: &FileBytes, signature: Option<&str>) -> Result<Graph, Error> {
    let function = Function::read(file, signature).map_err(Error::from_frontend)?;
    if !function.is_open() {
        return Graph::verified(function.legalize(function.usual_shapes()).map_err(Error::from_frontend)?);
    }
    let interface = Arc::new(Interface::declared(function.ports())?);
    let custom = |name: &str| CustomOperator { operator: "CUSTOM".into(), domain: DOMAIN.into(), name: name.into() };
    let open = Open {
        usual_shapes: function.usual_shapes().to_vec(),
        has_variables: function.has_variables(),
        custom_operators: function.custom_operators().map(custom).collect(),
        build: Box::new(move |shapes| function.legalize(shapes)),
    };
    Ok(Graph { body: Body::Open(Arc::new(open)), interface, states: Arc::new([]) })
}

/// The custom operator of this name, if it is one that needs no handler.
pub(crate) fn built_in(domain: &str, name: &str) -> Option<Implementation> {
    ((domain, name) == (DOMAIN, detection::NAME)).then(|| Arc::new(|call: &mut CustomCall<'_>| Ok(detect(call)?)) as _)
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
