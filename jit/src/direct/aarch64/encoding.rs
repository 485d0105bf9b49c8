//! The A64 encodings that are used, with their register fields still zero.

pub mod sve;

/// An instruction, and the bit position of each register that it takes.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub bits: u32,
    fields: &'static [u32],
}

/// The field of a register that follows from the one before it, and that which holds two bits of one.
const IMPLIED: u32 = 32;
const ROW_FIELD: u32 = 13;

const D: &[u32] = &[0];
const DN: &[u32] = &[0, 5];
const DNM: &[u32] = &[0, 5, 16];

const fn one(bits: u32) -> Form {
    Form { bits, fields: DN }
}

const fn two(bits: u32) -> Form {
    Form { bits, fields: DNM }
}

// Integer operations on bytes. `sized` makes them wider.
pub const ADD: Form = two(0x4e20_8400);
pub const SUB: Form = two(0x6e20_8400);
pub const MUL: Form = two(0x4e20_9c00);
pub const SMAX: Form = two(0x4e20_6400);
pub const SMIN: Form = two(0x4e20_6c00);
pub const UMAX: Form = two(0x6e20_6400);
pub const UMIN: Form = two(0x6e20_6c00);
pub const SSHL: Form = two(0x4e20_4400);
pub const USHL: Form = two(0x6e20_4400);
pub const SRSHL: Form = two(0x4e20_5400);
pub const SQDMULH: Form = two(0x4e20_b400);
pub const SQRDMULH: Form = two(0x6e20_b400);
pub const CMEQ: Form = two(0x6e20_8c00);
pub const CMGT: Form = two(0x4e20_3400);
pub const CMGE: Form = two(0x4e20_3c00);
pub const NEG: Form = one(0x6e20_b800);
pub const ZIP: [Form; 2] = [two(0x4e00_3800), two(0x4e00_7800)];
pub const UZP1: Form = two(0x4e00_1800);
pub const UZP2: Form = two(0x4e00_5800);
// These are sized by their narrow side, which is the low half of a register unless they are `upper`.
pub const SQXTN: Form = one(0x0e21_4800);
pub const XTN: Form = one(0x0e21_2800);
pub const SQXTUN: Form = one(0x2e21_2800);
pub const SMULL: Form = two(0x0e20_c000);
pub const UMLAL: Form = two(0x2e20_8000);
pub const UADDLP: Form = one(0x6e20_2800);
pub const REV64: Form = one(0x4e20_0800);
pub const UMAXV: Form = one(0x6e30_a800);

pub const AND: Form = two(0x4e20_1c00);
pub const ORR: Form = two(0x4ea0_1c00);
pub const EOR: Form = two(0x6e20_1c00);
pub const BSL: Form = two(0x6e60_1c00);
pub const TBL: Form = two(0x4e00_0000);
pub const TBX: Form = two(0x4e00_1000);
pub const SDOT: Form = two(0x4e80_9400);
pub const SMMLA: Form = two(0x4e80_a400);
pub const BFDOT: Form = two(0x6e40_fc00);
pub const BFMMLA: Form = two(0x6e40_ec00);
pub const BFMLALB: Form = two(0x2ec0_fc00);
/// Of 16-bit lanes, for the low half of the operands and for the upper one.
pub const SMLAL: [Form; 2] = [two(0x0e60_8000), two(0x4e60_8000)];
pub const FMLAL: [Form; 2] = [two(0x4e20_ec00), two(0x6e20_cc00)];

// Multiplies by one lane, which `word` or `half` names.
pub const SDOT_BY_LANE: Form = two(0x4f80_e000);
pub const FMLA_BY_LANE: Form = two(0x4f80_1000);
pub const BFDOT_BY_LANE: Form = two(0x4f40_f000);
pub const FMLA_F16_BY_LANE: Form = two(0x4f00_1000);
pub const BFMLALB_BY_LANE: Form = two(0x0fc0_f000);
pub const SMLAL_BY_LANE: [Form; 2] = [two(0x0f40_2000), two(0x4f40_2000)];
pub const FMLAL_BY_LANE: [Form; 2] = [two(0x4f80_0000), two(0x6f80_8000)];

// Operations on f32. `floats` makes them ones on f64, and the first seven ones on f16.
pub const FADD: Form = two(0x4e20_d400);
pub const FSUB: Form = two(0x4ea0_d400);
pub const FMUL: Form = two(0x6e20_dc00);
pub const FDIV: Form = two(0x6e20_fc00);
pub const FMAX: Form = two(0x4e20_f400);
pub const FMIN: Form = two(0x4ea0_f400);
pub const FMLA: Form = two(0x4e20_cc00);
pub const FCMEQ: Form = two(0x4e20_e400);
pub const FCMGE: Form = two(0x6e20_e400);
pub const FCMGT: Form = two(0x6ea0_e400);
pub const FSQRT: Form = one(0x6ea1_f800);
pub const FRINTN: Form = one(0x4e21_8800);
pub const FRINTM: Form = one(0x4e21_9800);
pub const FRINTP: Form = one(0x4ea1_8800);
pub const FRINTZ: Form = one(0x4ea1_9800);
/// These two are between f32 and the f16 in the low half of a register, unless they are `upper`.
pub const FCVTL: Form = one(0x0e21_7800);
pub const FCVTN: Form = one(0x0e21_6800);
pub const SCVTF: Form = one(0x4e21_d800);
pub const FCVTZS: Form = one(0x4ea1_b800);

// Shifts, for `right_by`.
pub const SSHR: Form = one(0x4f00_0400);
pub const USHR: Form = one(0x6f00_0400);
pub const SRSHR: Form = one(0x4f00_2400);
pub const SSRA: Form = one(0x4f00_1400);

/// Adds the low or the high 32 bits of its last register.
pub const ADD_HALF_X: [Form; 2] = [two(0x8b20_4000), two(0x8b40_8000)];
/// `add` that can name the stack pointer.
pub const ADD_EXTENDED_X: Form = two(0x8b20_6000);
pub const MADD_X: Form = Form { bits: 0x9b00_0000, fields: &[0, 5, 16, 10] };
pub const MOV_X: Form = Form { bits: 0xaa00_03e0, fields: &[0, 16] };
pub const MOV_TO_X0: Form = Form { bits: 0xaa00_03e0, fields: &[16] };
pub const CMP_X: Form = Form { bits: 0xeb00_001f, fields: &[5, 16] };
pub const CMP_ONE_X: Form = Form { bits: 0xf100_041f, fields: &[5] };
pub const SUBS_ONE_X: Form = one(0xf100_0400);
pub const CSEL_EQ_X: Form = two(0x9a80_0000);
pub const CSEL_LO_X: Form = two(0x9a80_3000);
pub const RET: u32 = 0xd65f_03c0;
/// The landing pad that an indirect call needs on guarded pages. Older CPUs ignore it.
pub const BTI_C: u32 = 0xd503_245f;

impl Form {
    pub fn with(self, registers: &[u8]) -> u32 {
        debug_assert_eq!(registers.len(), self.fields.len());
        registers.iter().zip(self.fields).fold(self.bits, |word, (&register, &field)| match field {
            IMPLIED => word,
            ROW_FIELD => word | u32::from(register % 4) << field,
            _ => word | u32::from(register) << field,
        })
    }

    pub fn register_count(self) -> usize {
        self.fields.len()
    }

    /// Whether it is one of the SIMD data-processing instructions, less `umov`, which writes an integer register.
    pub fn names_only_vectors(self) -> bool {
        self.bits & 0x0e00_0000 == 0x0e00_0000 && self.bits & !0x401f_0000 != 0x0e00_3c00
    }

    const fn or(self, bits: usize) -> Form {
        Form { bits: self.bits | bits as u32, ..self }
    }

    pub fn sized(self, bytes: usize) -> Form {
        self.or((bytes.ilog2() as usize) << 22)
    }

    pub fn floats(self, bytes: usize) -> Form {
        match bytes {
            2 => Form { bits: self.bits & !0x0020_c000 | 0x0040_0000, ..self },
            _ => self.or(usize::from(bytes == 8) << 22),
        }
    }

    /// By a lane of 32 bits.
    pub fn word(self, lane: usize) -> Form {
        self.or((lane % 2) << 21 | (lane / 2) << 11)
    }

    /// By a lane of 16 bits, in one of the first 16 registers.
    pub fn half(self, lane: usize) -> Form {
        self.or((lane % 4) << 20 | (lane / 4) << 11)
    }

    /// `tbl` or `tbx` with a table of so many adjacent registers.
    pub fn of_tables(self, count: usize) -> Form {
        const FIELDS: [&[u32]; 4] =
            [DNM, &[0, 5, IMPLIED, 16], &[0, 5, IMPLIED, IMPLIED, 16], &[0, 5, IMPLIED, IMPLIED, IMPLIED, 16]];
        Form { fields: FIELDS[count - 1], ..self }.or((count - 1) << 13)
    }

    pub fn upper(self, upper: bool) -> Form {
        self.or(usize::from(upper) << 30)
    }

    pub fn right_by(self, amount: u8, bytes: usize) -> Form {
        self.or((16 * bytes - usize::from(amount)) << 16)
    }
}

pub fn shl(amount: u8, bytes: usize) -> Form {
    one(0x4f00_5400).or((8 * bytes + usize::from(amount)) << 16)
}

/// `sxtl` or `uxtl` of lanes of `bytes` bytes.
pub fn extend(bytes: usize, unsigned: bool) -> Form {
    one(0x0f00_a400).or((8 * bytes) << 16 | usize::from(unsigned) << 29)
}

pub fn ext(offset: usize) -> Form {
    two(0x6e00_0000).or(offset << 11)
}

/// Repeats the `bytes` bytes at `offset`.
pub fn dup(offset: usize, bytes: usize) -> Form {
    one(0x4e00_0400).or((2 * offset + bytes) << 16)
}

/// Moves the 4 or 8 `bytes` at `offset` to an integer register.
pub fn umov(offset: usize, bytes: usize) -> Form {
    one(0x0e00_3c00).or((2 * offset + bytes) << 16).upper(bytes == 8)
}

/// Adds its last register, shifted left.
pub fn add_shifted(amount: u32) -> Form {
    two(0x8b00_0000).or((amount as usize) << 10)
}

pub fn movi_bytes(byte: u8) -> Form {
    Form { bits: 0x4f00_e400, fields: D }.or(usize::from(byte >> 5) << 16 | usize::from(byte & 31) << 5)
}

pub fn ld1r(bytes: usize) -> Form {
    one(0x4d40_c000).or((bytes.ilog2() as usize) << 10)
}

/// `ld1` or `st1` of the one lane of `bytes` bytes at `offset`.
pub fn lane_transfer(load: bool, offset: usize, bytes: usize) -> Form {
    let kind = match bytes {
        1 => 0,
        2 => 0x4000,
        4 => 0x8000,
        _ => 0x8400,
    };
    one(0x0d00_0000).or(usize::from(load) << 22 | kind | (offset % 8) << 10).upper(offset >= 8)
}

/// `add` or `sub` of an immediate, which has 12 bits that may be shifted up by 12.
pub fn add_immediate(value: i64) -> Option<Form> {
    let (form, magnitude) = (one(if value < 0 { 0xd100_0000 } else { 0x9100_0000 }), value.unsigned_abs() as usize);
    match magnitude {
        ..4096 => Some(form.or(magnitude << 10)),
        ..0x100_0000 if magnitude % 4096 == 0 => Some(form.or(1 << 22 | magnitude >> 2)),
        _ => None,
    }
}

/// `movz`, and a `movk` for each further 16 bits that are not zero.
pub fn move_immediate(value: i64) -> impl Iterator<Item = Form> {
    let chunk = move |index: usize| (value as u64 >> (16 * index)) as usize & 0xffff;
    let opcode = |index: usize| Form { bits: if index == 0 { 0xd280_0000 } else { 0xf280_0000 }, fields: D };
    (0..4)
        .filter(move |&index| index == 0 || chunk(index) != 0)
        .map(move |index| opcode(index).or(index << 21 | chunk(index) << 5))
}

/// The field of `b.ne` and of a literal load for a distance in bytes, if it reaches.
fn relative(distance: i64) -> Option<u32> {
    (-(1 << 20)..1 << 20).contains(&distance).then_some((distance as u32 >> 2 & 0x7ffff) << 5)
}

pub fn branch_unless_equal(distance: i64) -> Option<u32> {
    Some(0x5400_0001 | relative(distance)?)
}

/// These two go a little way forward.
pub fn branch_if_equal(distance: usize) -> u32 {
    0x5400_0000 | (distance as u32) << 3
}

pub fn branch_if_zero(distance: usize) -> Form {
    Form { bits: 0xb400_0000, fields: D }.or(distance << 3)
}

/// `adr`, of a multiple of four bytes away.
pub fn address_at(distance: i64) -> Option<Form> {
    Some(Form { bits: 0x1000_0000 | relative(distance)?, fields: D })
}

pub fn load_literal(distance: i64) -> Option<Form> {
    Some(Form { bits: 0x9c00_0000 | relative(distance)?, fields: D })
}

/// A load or a store of one register, or of a pair, at a base register and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub load: bool,
    pub vector: bool,
    pub bytes: usize,
    pub pair: bool,
    pub offset: i64,
    /// The access is at the base itself, and `offset` is added to the base afterwards.
    pub post_indexed: bool,
}

impl Transfer {
    pub fn new(load: bool, vector: bool, bytes: usize, offset: i64) -> Transfer {
        Transfer { load, vector, bytes, pair: false, offset, post_indexed: false }
    }

    /// The instruction, if the offset fits. It takes the data registers and then the base.
    pub fn form(self) -> Option<Form> {
        let (scale, common) =
            (self.bytes.ilog2() as usize, usize::from(self.load) << 22 | usize::from(self.vector) << 26);
        let scaled = (self.offset % self.bytes as i64 == 0).then_some(self.offset / self.bytes as i64);
        if self.pair {
            let (offset, size) =
                (scaled.filter(|offset| (-64..64).contains(offset))?, if self.vector { scale - 2 } else { 2 });
            let form = Form { bits: if self.post_indexed { 0x2880_0000 } else { 0x2900_0000 }, fields: &[0, 10, 5] };
            return Some(form.or(size << 30 | common | (offset as usize & 0x7f) << 15));
        }
        let form = one(0x3800_0000).or((scale % 4) << 30 | (scale / 4) << 23 | common);
        match scaled {
            Some(offset @ 0..4096) if !self.post_indexed => Some(form.or(1 << 24 | (offset as usize) << 10)),
            _ => (-256..256)
                .contains(&self.offset)
                .then(|| form.or((self.offset as usize & 0x1ff) << 12 | usize::from(self.post_indexed) << 10)),
        }
    }
}

#[cfg(test)]
mod tests;
