//! The embedder's implementations of `tosa.custom`.

use std::fmt;
use std::sync::Arc;

use tosajit_image::Tensor;
use tosajit_runtime::{Buffers, Cause, Handler};

use crate::TensorInfo;
use crate::buffer::check_values;

pub(crate) type Implementation = Arc<dyn Fn(&mut CustomCall<'_>) -> Result<(), Cause> + Send + Sync>;

/// One call of a [custom operator](crate::Options::custom_operator): its attributes, and its tensors as little-endian bytes.
pub struct CustomCall<'a> {
    site: &'a Site,
    buffers: Buffers<'a>,
}

/// What is known of a call when it is compiled.
struct Site {
    attributes: Vec<u8>,
    inputs: Vec<TensorInfo>,
    outputs: Vec<TensorInfo>,
}

impl<'a> CustomCall<'a> {
    /// The operator's `implementation_attrs`.
    pub fn attributes(&self) -> &'a [u8] {
        &self.site.attributes
    }

    /// The types and shapes of the operands, all static.
    pub fn inputs(&self) -> &'a [TensorInfo] {
        &self.site.inputs
    }

    /// The types and shapes of the results, all static.
    pub fn outputs(&self) -> &'a [TensorInfo] {
        &self.site.outputs
    }

    /// The data of an operand, which may have any alignment.
    ///
    /// # Panics
    /// If there is no such operand.
    pub fn input(&self, index: usize) -> &'a [u8] {
        self.buffers.input(index)
    }

    /// The memory of a result, which may have any alignment, and starts as zeros.
    ///
    /// # Panics
    /// If there is no such result.
    pub fn output(&mut self, index: usize) -> &mut [u8] {
        self.buffers.output(index)
    }
}

impl fmt::Debug for CustomCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomCall")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

/// Binds an implementation to one use of its operator.
pub(crate) fn handler(call: &tosajit_image::CustomCall, implementation: Implementation) -> Option<Handler> {
    let describe = |side: &str, types: &[Tensor]| {
        let info = |(index, ty)| TensorInfo::of_tensor(format!("{side}_{index}"), ty).ok();
        types.iter().enumerate().map(info).collect::<Option<Vec<_>>>()
    };
    let site = Site {
        attributes: call.attributes.clone(),
        inputs: describe("input", &call.inputs)?,
        outputs: describe("output", &call.outputs)?,
    };
    Some(Box::new(move |buffers| {
        let mut call = CustomCall { site: &site, buffers };
        implementation(&mut call)?;
        for (index, info) in site.outputs.iter().enumerate() {
            check_values(call.output(index), info).map_err(|fault| format!("its output {index} {fault}"))?;
        }
        Ok(())
    }))
}
