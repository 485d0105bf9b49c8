//! The embedder's implementations of `tosa.custom`.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tosajit_frontend::{Escaped, Type};
use tosajit_lower::plan;
use tosajit_runtime::{Buffers, Cause, Handler};

use crate::body::{Body, CustomOperator};
use crate::buffer::check_values;
use crate::{Error, Options, TensorInfo};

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

/// The embedder's, or else tosajit's own.
fn implementation(options: &Options, domain: &str, name: &str) -> Option<Implementation> {
    let given = options.custom_operators.get(&(domain.to_owned(), name.to_owned())).cloned();
    #[cfg(feature = "tflite")]
    let given = given.or_else(|| crate::tflite::built_in(domain, name));
    given
}

/// An error for each custom operator that has no implementation.
pub(crate) fn missing(body: &Body, options: &Options) -> impl Iterator<Item = Error> {
    let lacking =
        body.custom_operators().into_iter().filter(|op| implementation(options, &op.domain, &op.name).is_none());
    lacking.map(|CustomOperator { operator, domain, name }| {
        Error::from_runtime(tosajit_runtime::Error::NoHandler { operator, domain, name })
    })
}

/// One error for all of them, if they have several names.
pub(crate) fn check_all_present(body: &Body, options: &Options) -> Result<(), Error> {
    let lacking =
        body.custom_operators().into_iter().filter(|op| implementation(options, &op.domain, &op.name).is_none());
    let names = BTreeSet::from_iter(lacking.map(|op| format!("'{}' of '{}'", Escaped(&op.name), Escaped(&op.domain))));
    if names.len() > 1 {
        let message =
            format!("no implementation was given for the custom operators {}", Vec::from_iter(names).join(", "));
        return Err(Error::Unsupported { message });
    }
    missing(body, options).next().map_or(Ok(()), Err)
}

/// Binds an implementation to one use of its operator.
pub(crate) fn handler(call: &plan::CustomCall, options: &Options) -> Option<Handler> {
    let implementation = implementation(options, &call.domain, &call.name)?;
    let describe = |side: &str, types: &[Type]| {
        let info = |(index, ty)| TensorInfo::new(format!("{side}_{index}"), ty, false).ok();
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
