//! TensorFlow Lite files.

use std::sync::Arc;

use tosajit_base::SharedBytes;
use tosajit_detection::DOMAIN;
use tosajit_tflite::Function;

use super::body::{Body, CustomOperator, Open};
use crate::tensor::Interface;
use crate::{Error, Graph};

pub(crate) fn read(file: &SharedBytes, signature: Option<&str>) -> Result<Graph, Error> {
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
