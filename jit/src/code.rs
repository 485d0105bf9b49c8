//! The machine code of one kernel.

use crate::cpu::Arch;

/// What compiled a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    Direct,
    /// If the direct back end was asked first, `declined` is what it could not take.
    Cranelift {
        declined: Option<&'static str>,
    },
}

impl Generator {
    pub const NAMES: [&str; 2] = ["direct", "cranelift"];

    pub fn name(self) -> &'static str {
        Self::NAMES[usize::from(self != Generator::Direct)]
    }

    pub fn declined(self) -> Option<&'static str> {
        if let Generator::Cranelift { declined } = self { declined } else { None }
    }
}

/// Position-independent code without relocations: instructions from the first byte to the only return, then constants.
#[derive(Clone, Debug)]
pub struct MachineCode {
    pub(crate) bytes: Vec<u8>,
    #[cfg_attr(not(feature = "disassemble"), expect(dead_code))]
    pub(crate) arch: Arch,
    pub(crate) generator: Generator,
}

impl MachineCode {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn generator(&self) -> Generator {
        self.generator
    }
}
