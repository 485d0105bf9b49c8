//! Every encoding, beside its assembly text.

use super::*;

pub fn cases() -> Vec<(u32, String)> {
    let mut cases = Vec::new();
    let mut case = |form: Form, text: &str| cases.push((form.with(&[20, 13, 9][..form.fields.len()]), text.to_owned()));
    for (bytes, t) in [(4, 's'), (8, 'd')] {
        let of_three = [
            (ADD, "add"),
            (SUB, "sub"),
            (MUL, "mul"),
            (SMULH, "smulh"),
            (SQDMULH, "sqdmulh"),
            (SQRDMULH, "sqrdmulh"),
            (FADD, "fadd"),
            (FSUB, "fsub"),
            (FMUL, "fmul"),
            (ZIP[0], "zip1"),
            (ZIP[1], "zip2"),
            (UZP1, "uzp1"),
            (TBX, "tbx"),
        ];
        for (form, name) in of_three {
            case(form.sized(bytes), &format!("{name} z20.{t}, z13.{t}, z9.{t}"));
        }
        let overwriting = [
            (SMAX, "smax"),
            (UMAX, "umax"),
            (SMIN, "smin"),
            (UMIN, "umin"),
            (SDIV, "sdiv"),
            (ASR, "asr"),
            (LSR, "lsr"),
            (LSL, "lsl"),
            (SRSHL, "srshl"),
            (FDIV, "fdiv"),
            (FMAX, "fmax"),
            (FMIN, "fmin"),
        ];
        for (form, name) in overwriting {
            case(form.sized(bytes), &format!("{name} z20.{t}, p0/m, z20.{t}, z13.{t}"));
        }
        for (form, name) in [
            (NEG, "neg"),
            (FSQRT, "fsqrt"),
            (FRINTN, "frintn"),
            (FRINTP, "frintp"),
            (FRINTM, "frintm"),
            (FRINTZ, "frintz"),
        ] {
            case(form.sized(bytes), &format!("{name} z20.{t}, p0/m, z13.{t}"));
        }
        for (form, name) in
            [(CMPEQ, "cmpeq"), (CMPGT, "cmpgt"), (CMPGE, "cmpge"), (FCMEQ, "fcmeq"), (FCMGT, "fcmgt"), (FCMGE, "fcmge")]
        {
            case(form.sized(bytes), &format!("{name} p1.{t}, p0/z, z20.{t}, z13.{t}"));
        }
        case(SEL.sized(bytes), &format!("sel z20.{t}, p1, z13.{t}, z9.{t}"));
        case(FMLA.sized(bytes), &format!("fmla z20.{t}, p0/m, z13.{t}, z9.{t}"));
        for (bits, amount) in [1, 20, 8 * bytes - 1].map(|amount| (8 * bytes, amount)) {
            case(LSL_BY.shift_field(bits + amount), &format!("lsl z20.{t}, z13.{t}, #{amount}"));
            case(ASR_BY.shift_field(2 * bits - amount), &format!("asr z20.{t}, z13.{t}, #{amount}"));
            case(LSR_BY.shift_field(2 * bits - amount), &format!("lsr z20.{t}, z13.{t}, #{amount}"));
            case(srshr(2 * bits - amount), &format!("srshr z20.{t}, p0/m, z20.{t}, #{amount}"));
        }
    }
    for (bytes, t, size, scalar) in [(1, 'b', 'b', 'w'), (2, 'h', 'h', 'w'), (4, 's', 'w', 'w'), (8, 'd', 'd', 'x')] {
        case(dup(DUP_REACH - bytes, bytes), &format!("dup z20.{t}, z13.{t}[{}]", DUP_REACH / bytes - 1));
        case(ld1r(bytes), &format!("ld1r{size} {{z20.{t}}}, p0/z, [x13]"));
        case(INSR.sized(bytes), &format!("insr z20.{t}, {scalar}13"));
        case(LASTB.sized(bytes).under(5), &format!("lastb {scalar}20, p5, z13.{t}"));
    }
    for (index, narrow, wide) in [(0, 'h', 's'), (1, 's', 'd')] {
        case(FCVT_UP[index], &format!("fcvt z20.{wide}, p0/m, z13.{narrow}"));
        case(FCVT_DOWN[index], &format!("fcvt z20.{narrow}, p0/m, z13.{wide}"));
    }
    for (bytes, narrow, wide) in [(1, 'b', 'h'), (2, 'h', 's')] {
        case(saturate(bytes, false), &format!("sqxtnb z20.{narrow}, z13.{wide}"));
        case(saturate(bytes, true), &format!("sqxtunb z20.{narrow}, z13.{wide}"));
        case(unpack(false, true).sized(2 * bytes), &format!("sunpkhi z20.{wide}, z13.{narrow}"));
        case(unpack(true, false).sized(2 * bytes), &format!("uunpklo z20.{wide}, z13.{narrow}"));
    }
    for (form, name) in [(AND, "and"), (ORR, "orr"), (EOR, "eor")] {
        case(form, &format!("{name} z20.d, z13.d, z9.d"));
    }
    for (form, name, t) in
        [(FMOPA, "fmop", 's'), (FMOPA_F16, "fmop", 'h'), (BFMOPA, "bfmop", 'h'), (SMOPA, "smop", 'b')]
    {
        case(form.into_tile(3, false), &format!("{name}a za3.s, p0/m, p0/m, z20.{t}, z13.{t}"));
        case(form.into_tile(1, true), &format!("{name}s za1.s, p0/m, p0/m, z20.{t}, z13.{t}"));
    }
    case(SCVTF.sized(4), "scvtf z20.s, p0/m, z13.s");
    case(FCVTZS.sized(4), "fcvtzs z20.s, p0/m, z13.s");
    case(TBL, "tbl z20.b, {z13.b}, z9.b");
    case(ext(203), "ext z20.b, z20.b, z13.b, #203");
    case(dup_byte(0x87), "dup z20.b, #-121");
    case(whole(true, -251).unwrap(), "ldr z20, [x13, #-251, mul vl]");
    case(whole(false, 255).unwrap(), "str z20, [x13, #255, mul vl]");
    case(predicated(true, -8).unwrap().under(7), "ld1b {z20.b}, p7/z, [x13, #-8, mul vl]");
    case(predicated(false, 7).unwrap().under(2), "st1b {z20.b}, p2, [x13, #7, mul vl]");
    case(load_several(2, -16).unwrap(), "ld1b {z20.b-z21.b}, pn8/z, [x13, #-16, mul vl]");
    case(load_several(4, 28).unwrap(), "ld1b {z20.b-z23.b}, pn8/z, [x13, #28, mul vl]");
    case(read_row(11), "mova z20.b, p0/m, za0h.b[w13, 11]");
    case(ZERO_ZA, "zero {za}");
    case(RDSVL, "rdsvl x20, #1");
    case(ADDSVL_ONE, "addsvl x20, x13, #1");
    case(MRS_TPIDR2, "mrs x20, tpidr2_el0");
    case(MSR_TPIDR2, "msr tpidr2_el0, x20");
    case(STR_ZA_AT_W12, "str za[w12, 0], [x20]");
    let whole_words = [
        (SMSTART, "smstart"),
        (SMSTOP, "smstop"),
        (PTRUE.with(&[3]), "ptrue p3.b"),
        (PTRUE_PN8, "ptrue pn8.b"),
        (WHILELO.with(&[3, 16]), "whilelo p3.b, xzr, x16"),
    ];
    cases.extend(whole_words.map(|(word, text)| (word, text.to_owned())));
    cases
}
