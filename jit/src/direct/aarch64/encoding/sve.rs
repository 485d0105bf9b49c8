//! The encodings of SVE2 and SME that streaming mode uses. Those with a predicate have `p0`, and those with a size are
//! of bytes until they are `sized`. An operation of two registers replaces the first.

use super::{D, Form, one, two};

pub const ADD: Form = two(0x0420_0000);
pub const SUB: Form = two(0x0420_0400);
pub const MUL: Form = two(0x0420_6000);
pub const SMULH: Form = two(0x0420_6800);
pub const SQDMULH: Form = two(0x0420_7000);
pub const SQRDMULH: Form = two(0x0420_7400);
pub const SMAX: Form = one(0x0408_0000);
pub const UMAX: Form = one(0x0409_0000);
pub const SMIN: Form = one(0x040a_0000);
pub const UMIN: Form = one(0x040b_0000);
pub const SDIV: Form = one(0x0414_0000);
pub const ASR: Form = one(0x0410_8000);
pub const LSR: Form = one(0x0411_8000);
pub const LSL: Form = one(0x0413_8000);
pub const SRSHL: Form = one(0x4402_8000);
pub const NEG: Form = one(0x0417_a000);

// These have no size.
pub const AND: Form = two(0x0420_3000);
pub const ORR: Form = two(0x0460_3000);
pub const EOR: Form = two(0x04a0_3000);

// Shifts, for `shift_field`.
pub const ASR_BY: Form = one(0x0420_9000);
pub const LSR_BY: Form = one(0x0420_9400);
pub const LSL_BY: Form = one(0x0420_9c00);

pub const FADD: Form = two(0x6500_0000);
pub const FSUB: Form = two(0x6500_0400);
pub const FMUL: Form = two(0x6500_0800);
pub const FMLA: Form = two(0x6520_0000);
pub const FDIV: Form = one(0x650d_8000);
pub const FMAX: Form = one(0x6506_8000);
pub const FMIN: Form = one(0x6507_8000);
pub const FSQRT: Form = one(0x650d_a000);
pub const FRINTN: Form = one(0x6500_a000);
pub const FRINTP: Form = one(0x6501_a000);
pub const FRINTM: Form = one(0x6502_a000);
pub const FRINTZ: Form = one(0x6503_a000);
pub const SCVTF: Form = one(0x6514_a000);
pub const FCVTZS: Form = one(0x651c_a000);
/// Between f16 and f32, and between f32 and f64. The narrow one is in the low half of a wide lane.
pub const FCVT_UP: [Form; 2] = [one(0x6589_a000), one(0x65cb_a000)];
pub const FCVT_DOWN: [Form; 2] = [one(0x6588_a000), one(0x65ca_a000)];

const fn sources(bits: u32) -> Form {
    Form { bits, fields: &[5, 16] }
}

// Comparisons write `p1`, and `sel` reads it.
pub const CMPEQ: Form = sources(0x2400_a001);
pub const CMPGT: Form = sources(0x2400_8011);
pub const CMPGE: Form = sources(0x2400_8001);
pub const FCMEQ: Form = sources(0x6500_6001);
pub const FCMGT: Form = sources(0x6500_4011);
pub const FCMGE: Form = sources(0x6500_4001);
pub const SEL: Form = two(0x0520_c400);

pub const ZIP: [Form; 2] = [two(0x0520_6000), two(0x0520_6400)];
pub const UZP1: Form = two(0x0520_6800);
pub const TBL: Form = two(0x0520_3000);
pub const TBX: Form = two(0x0520_2c00);
/// These two move a lane from and to an integer register.
pub const INSR: Form = one(0x0524_3800);
pub const LASTB: Form = one(0x0521_a000);

pub const PTRUE: Form = Form { bits: 0x2518_e3e0, fields: D };
/// Holds for as many bytes as an integer register says.
pub const WHILELO: Form = Form { bits: 0x2520_1fe0, fields: &[0, 16] };
/// Makes `pn8` true, for `load_several`.
pub const PTRUE_PN8: u32 = 0x2520_7810;

/// These two switch both streaming mode and ZA.
pub const SMSTART: u32 = 0xd503_477f;
pub const SMSTOP: u32 = 0xd503_467f;
pub const ZERO_ZA: Form = Form { bits: 0xc008_00ff, fields: &[] };
/// These two read and add the bytes of one streaming register.
pub const RDSVL: Form = Form { bits: 0x04bf_5820, fields: D };
pub const ADDSVL_ONE: Form = Form { bits: 0x0420_5820, fields: &[0, 16] };
pub const MRS_TPIDR2: Form = Form { bits: 0xd53b_d0a0, fields: D };
pub const MSR_TPIDR2: Form = Form { bits: 0xd51b_d0a0, fields: D };
pub const STR_ZA_AT_W12: Form = Form { bits: 0xe120_0000, fields: &[5] };

// Outer products, for `into_tile`.
pub const FMOPA: Form = sources(0x8080_0000);
pub const BFMOPA: Form = sources(0x8180_0000);
pub const FMOPA_F16: Form = sources(0x81a0_0000);
pub const SMOPA: Form = sources(0xa080_0000);

/// `dup` repeats a lane only from so many bytes.
pub const DUP_REACH: usize = 64;
const LD1B_SEVERAL: u32 = 0xa040_0000;

impl Form {
    pub fn under(self, predicate: u8) -> Form {
        self.or(usize::from(predicate) << 10)
    }

    /// The field is the lanes' bits plus an amount to the left, or twice their bits less one to the right.
    pub fn shift_field(self, field: usize) -> Form {
        self.or((field / 32) << 22 | (field % 32) << 16)
    }

    pub fn into_tile(self, tile: usize, subtracts: bool) -> Form {
        self.or(tile | usize::from(subtracts) << 4)
    }

    pub fn loads_several(self) -> bool {
        self.bits & 0xfff0_0000 == LD1B_SEVERAL
    }
}

pub fn srshr(field: usize) -> Form {
    Form { bits: 0x040c_8000, fields: D }.or((field / 32) << 22 | (field % 32) << 5)
}

/// Extends the low or the high half. It is sized by its wide side.
pub fn unpack(unsigned: bool, high: bool) -> Form {
    one(0x0530_3800).or(usize::from(unsigned) << 17 | usize::from(high) << 16)
}

/// `sqxtnb` or `sqxtunb`, to lanes of `bytes`.
pub fn saturate(bytes: usize, unsigned: bool) -> Form {
    one(0x4520_4000).or(bytes << 19 | usize::from(unsigned) << 12)
}

pub fn ext(offset: usize) -> Form {
    one(0x0520_0000).or((offset / 8) << 16 | (offset % 8) << 10)
}

/// Repeats the `bytes` bytes at `offset`.
pub fn dup(offset: usize, bytes: usize) -> Form {
    one(0x0520_2000).shift_field(2 * offset + bytes)
}

pub fn dup_byte(byte: u8) -> Form {
    Form { bits: 0x2538_c000, fields: D }.or(usize::from(byte) << 5)
}

pub fn ld1r(bytes: usize) -> Form {
    one([0x8440_8000, 0x84c0_a000, 0x8540_c000, 0x85c0_e000][bytes.ilog2() as usize])
}

/// `ldr` or `str`, so many `registers` from its base.
pub fn whole(load: bool, registers: i64) -> Option<Form> {
    let (form, field) = (one(if load { 0x8580_4000 } else { 0xe580_4000 }), registers as usize & 0x1ff);
    (-256..256).contains(&registers).then(|| form.or((field / 8) << 16 | (field % 8) << 10))
}

/// The same for `ld1b` or `st1b`.
pub fn predicated(load: bool, registers: i64) -> Option<Form> {
    let form = one(if load { 0xa400_a000 } else { 0xe400_e000 });
    (-8..8).contains(&registers).then(|| form.or((registers as usize & 15) << 16))
}

/// And for SME2's `ld1b` of 2 or 4 registers.
pub fn load_several(count: u8, registers: i64) -> Option<Form> {
    let (form, runs) = (one(LD1B_SEVERAL).or(usize::from(count == 4) << 15), registers / i64::from(count));
    (registers % i64::from(count) == 0 && (-8..8).contains(&runs)).then(|| form.or((runs as usize & 15) << 16))
}

/// `mova` of the row of ZA that is `offset` after the one in `w12` to `w15`.
pub fn read_row(offset: usize) -> Form {
    Form { bits: 0xc002_0000, fields: &[0, super::ROW_FIELD] }.or(offset << 5)
}

#[cfg(test)]
pub(super) mod tests;
