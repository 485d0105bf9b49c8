//! What this machine has of SME.

/// Whether the system lets us use SME, and SME2. Rust's own test for them is not stable.
#[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "android")))]
pub fn versions() -> [bool; 2] {
    // SAFETY: this only reads the auxiliary vector.
    let capabilities = unsafe { libc::getauxval(libc::AT_HWCAP2) };
    // HWCAP2_SME and HWCAP2_SME2.
    [23, 37].map(|bit| capabilities >> bit & 1 != 0)
}

#[cfg(all(target_arch = "aarch64", target_vendor = "apple"))]
pub fn versions() -> [bool; 2] {
    [c"hw.optional.arm.FEAT_SME", c"hw.optional.arm.FEAT_SME2"].map(|name| super::sysctl(name) == Some(1))
}

#[cfg(all(target_arch = "aarch64", not(any(target_os = "linux", target_os = "android", target_vendor = "apple"))))]
pub fn versions() -> [bool; 2] {
    [false; 2]
}

/// The length of this thread's streaming registers, if it has SME.
#[cfg(target_arch = "aarch64")]
pub fn streaming_bytes() -> Option<usize> {
    versions()[0].then(|| {
        let bytes;
        // SAFETY: this is `rdsvl x0, #1`, which needs only SME.
        unsafe { std::arch::asm!(".inst 0x04bf5820", out("x0") bytes, options(nomem, nostack, preserves_flags)) };
        bytes
    })
}

#[cfg(not(target_arch = "aarch64"))]
pub fn streaming_bytes() -> Option<usize> {
    None
}

/// Whether `smopa` into a 32-bit tile leaves out every other row, as it does in the QEMU 7.2 of Debian 12. The code for
/// that is slower, and right on any CPU.
#[cfg(target_arch = "aarch64")]
pub fn has_smopa_erratum() -> bool {
    fn second_row_is_right() -> bool {
        let sum: u32;
        // SAFETY: the CPU has SME, a new thread has nothing in ZA, and the registers that the mode clears are named.
        unsafe {
            std::arch::asm!(
                ".arch_extension sme",
                "smstart",
                "ptrue p0.b",
                "dup z0.b, #1",
                "smopa za0.s, p0/m, p0/m, z0.b, z0.b",
                "mova z0.s, p0/m, za0h.s[w12, 1]",
                "lastb w0, p0, z0.s",
                "smstop",
                ".arch_extension nosme",
                in("w12") 0,
                lateout("w0") sum,
                clobber_abi("C"),
                options(nomem, nostack),
            );
        }
        sum == 4
    }
    static HAS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let probe = || std::thread::Builder::new().spawn(second_row_is_right).ok()?.join().ok();
        versions()[0] && probe() != Some(true)
    });
    *HAS
}

#[cfg(not(target_arch = "aarch64"))]
pub fn has_smopa_erratum() -> bool {
    false
}
