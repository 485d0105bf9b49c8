//! What code needs of a CPU, and what this machine has.

mod features;
pub mod sme;

use minicbor::{Decode, Encode};

pub use features::{Arch, Feature};

/// None if it is neither aarch64 nor x86-64 with SSE4.2.
pub fn host() -> Option<(Arch, Vec<Feature>)> {
    let (arch, detected) = features::detect()?;
    Some((arch, detected.into_iter().filter_map(|(feature, present)| present.then_some(feature)).collect()))
}

/// The number that Apple's systems have under this name.
#[cfg(target_vendor = "apple")]
pub fn sysctl(name: &std::ffi::CStr) -> Option<u32> {
    let (mut value, mut size) = (0u32, size_of::<u32>());
    // SAFETY: the call writes at most `size` bytes to `value`.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, std::ptr::null_mut(), 0) };
    (status == 0).then_some(value)
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Needs {
    /// The name of the CPU that the code was compiled for.
    #[n(0)]
    pub cpu: String,
    #[n(1)]
    pub arch: Arch,
    #[n(2)]
    pub features: Vec<Feature>,
    /// If a kernel uses SME.
    #[n(3)]
    pub streaming: Option<Streaming>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Streaming {
    /// The length of a register.
    #[n(0)]
    pub bytes: usize,
    /// The code is right even with [the erratum](sme::has_smopa_erratum).
    #[n(1)]
    pub avoids_erratum: bool,
}

impl Needs {
    /// If this machine cannot run the code, the CPU's name and why not.
    pub fn check(&self) -> Result<(), String> {
        let refuse = |why: String| Err(format!("{}, which needs {why}", self.cpu));
        let Some((_, present)) = host().filter(|(arch, _)| *arch == self.arch) else {
            return refuse(if self.arch == Arch::Aarch64 { "aarch64" } else { "x86-64 with SSE4.2" }.into());
        };
        if let Some(feature) = self.features.iter().find(|feature| !present.contains(feature)) {
            return refuse(format!("{feature:?}").to_ascii_uppercase());
        }
        match self.streaming {
            Some(Streaming { bytes, .. }) if sme::streaming_bytes() != Some(bytes) => {
                refuse(format!("SME vectors of {} bits", 8 * bytes))
            }
            Some(Streaming { avoids_erratum: false, .. }) if sme::has_smopa_erratum() => {
                refuse("a `smopa` without the fault of QEMU 7".into())
            }
            _ => Ok(()),
        }
    }
}
