//! The loader: makes an image ready to run, whether it was just compiled or was read from a file.

use tosajit_base::SharedBytes;
use tosajit_image::abi::{Entry, OVERREAD};
use tosajit_image::{CustomCall, Flow, Image, Outline};

use crate::custom::Custom;
use crate::{Error, Executable, Handler};

/// An image whose code is executable. Any number of sessions may share one.
pub struct Program {
    pub(crate) outline: Outline,
    pub(crate) entries: Vec<Entry>,
    /// In the order in which the flow names them.
    pub(crate) customs: Vec<Custom>,
    pub(crate) constants: Vec<SharedBytes>,
    /// What the entries point into.
    pub(crate) _code: Executable,
}

impl Program {
    /// `handler` gives the code of each custom call.
    ///
    /// # Safety
    /// The image must be one that the compiler made. If its code [is linked](SharedBytes::is_linked), that must be executable.
    pub unsafe fn load(image: Image, mut handler: impl FnMut(&CustomCall) -> Option<Handler>) -> Result<Self, Error> {
        let Image { outline, code, constants } = image;
        outline.needs.check().map_err(Error::ForeignCpu)?;
        let custom = |call: &CustomCall| match handler(call) {
            Some(handler) => Ok(Custom::new(call, handler)),
            None => Err(Error::NoHandler {
                operator: call.operator.clone(),
                domain: call.domain.clone(),
                name: call.name.clone(),
            }),
        };
        let customs = outline.flow.iter().flat_map(Flow::custom_calls).map(custom).collect::<Result<_, _>>()?;
        let code = Executable::new(code)?;
        let entries = outline.kernels.iter().map(|kernel| code.entry(kernel)).collect();
        // The rest of a file that was copied, such as its weights for other CPUs, can then be freed.
        let constants = constants.into_iter().map(|constant| constant.kept(0).unwrap_or(constant)).collect();
        Ok(Self { outline, entries, customs, constants, _code: code })
    }

    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Of each kernel.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn constants(&self) -> &[SharedBytes] {
        &self.constants
    }

    /// What is repeated to fill a variable at the start. It is empty for zeros.
    pub(crate) fn initial(&self, variable: usize) -> &[u8] {
        let constant = self.outline.variables[variable].initial.map(|index| &self.constants[index]);
        constant.map_or(&[], |bytes| &bytes[..bytes.len() - OVERREAD])
    }
}
