//! The machine code of one kernel.

use tosajit_image::Generator;

use crate::cpu::Arch;

/// Position-independent code without relocations: instructions from the first byte to the only return, then constants.
#[derive(Clone, Debug)]
pub struct MachineCode {
    pub(crate) bytes: Vec<u8>,
    #[cfg_attr(not(feature = "disassemble"), expect(dead_code))]
    pub(crate) arch: Arch,
    pub(crate) generator: Generator,
    pub(crate) declined: Option<&'static str>,
}

impl MachineCode {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn generator(&self) -> Generator {
        self.generator
    }

    /// If the direct back end left it to Cranelift, what that could not take.
    pub fn declined(&self) -> Option<&'static str> {
        self.declined
    }
}
