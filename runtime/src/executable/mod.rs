//! Machine code in executable memory. No thread can ever both write and execute a page.

#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
#[cfg_attr(not(target_vendor = "apple"), path = "posix.rs")]
mod system;

use tosajit_base::SharedBytes;
use tosajit_image::Kernel;
use tosajit_image::abi::Entry;

use crate::Error;

/// The kernels of one image. Their memory is freed with this.
pub struct Executable(Box<dyn AsRef<[u8]> + Send + Sync>);

impl Executable {
    /// Code that is linked into the program stays where it is. Any other is copied.
    pub fn new(code: SharedBytes) -> Result<Self, Error> {
        if code.is_linked() {
            return Ok(Self(Box::new(code)));
        }
        // No mapping is empty.
        let bytes = if code.is_empty() { &[0][..] } else { &code };
        Ok(Self(Box::new(system::executable_copy(bytes).map_err(Error::Execute)?)))
    }

    /// It may be called while `self` lives, on the buffers and the tasks that the kernel was compiled for.
    ///
    /// On aarch64, a thread other than the one that made `self` must first execute an `isb`.
    pub fn entry(&self, kernel: &Kernel) -> Entry {
        // SAFETY: it is not null, and to call it is unsafe.
        unsafe { std::mem::transmute::<*const u8, Entry>((*self.0).as_ref()[kernel.bytes.clone()].as_ptr()) }
    }
}
