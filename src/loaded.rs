//! An image that is ready to run.

use std::sync::Arc;

use tosajit_image::{Image, Outline, Port};
use tosajit_runtime::Program;

use crate::tensor::Interface;
use crate::{Error, Options, TensorInfo, custom};

/// A model for one set of input shapes.
pub(crate) struct Loaded {
    pub(crate) interface: Interface,
    pub(crate) program: Arc<Program>,
}

impl Loaded {
    /// # Safety
    /// That of [`Program::load`].
    pub(crate) unsafe fn new(image: Image, options: &Options) -> Result<Arc<Self>, Error> {
        let Outline { inputs, outputs, variables, arena_bytes, .. } = &image.outline;
        options.check_run(*arena_bytes, variables.iter().map(|variable| variable.bytes))?;
        options.check_constants(image.constants.iter().map(|constant| constant.len()).sum())?;
        let describe = |ports: &[Port]| ports.iter().map(TensorInfo::of_port).collect::<Result<_, _>>();
        let interface = Interface { inputs: describe(inputs)?, outputs: describe(outputs)? };
        // SAFETY: the caller's word.
        let program = unsafe {
            Program::load(image, |call| custom::handler(call, options.implementation(&call.domain, &call.name)?))
        };
        Ok(Arc::new(Self { interface, program: Arc::new(program.map_err(Error::from_runtime)?) }))
    }

    pub(crate) fn takes(&self, shapes: &[&[usize]]) -> bool {
        self.interface.inputs.iter().map(TensorInfo::shape).eq(shapes.iter().copied())
    }
}

/// What a model with dynamic inputs gets its static forms from: the compiler, or a file.
pub(crate) trait Specializer: Send + Sync {
    /// The shapes suit the model's inputs.
    fn for_shapes(&self, shapes: &[&[usize]], options: &Options) -> Result<Arc<Loaded>, Error>;

    fn has_variables(&self) -> bool;
}
