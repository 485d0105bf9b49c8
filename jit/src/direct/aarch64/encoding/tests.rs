//! Every encoding, beside its assembly text.

use std::io::Write;
use std::process::{Command, Stdio};

use super::*;

fn cases() -> Vec<(u32, String)> {
    let mut cases = Vec::new();
    let mut case =
        |form: Form, text: &str| cases.push((form.with(&[17, 22, 13, 9][..form.fields.len()]), text.to_owned()));
    let words = [
        (ADD, "add"),
        (SUB, "sub"),
        (MUL, "mul"),
        (SMAX, "smax"),
        (SMIN, "smin"),
        (UMAX, "umax"),
        (UMIN, "umin"),
        (SSHL, "sshl"),
        (USHL, "ushl"),
        (SRSHL, "srshl"),
        (SQDMULH, "sqdmulh"),
        (SQRDMULH, "sqrdmulh"),
        (CMEQ, "cmeq"),
        (CMGT, "cmgt"),
        (CMGE, "cmge"),
        (UZP1, "uzp1"),
        (UZP2, "uzp2"),
    ];
    let floats = [
        (FADD, "fadd"),
        (FSUB, "fsub"),
        (FMUL, "fmul"),
        (FDIV, "fdiv"),
        (FMAX, "fmax"),
        (FMIN, "fmin"),
        (FMLA, "fmla"),
        (FCMEQ, "fcmeq"),
        (FCMGE, "fcmge"),
        (FCMGT, "fcmgt"),
    ];
    for (form, name) in words.map(|(form, name)| (form.sized(4), name)).into_iter().chain(floats) {
        case(form, &format!("{name} v17.4s, v22.4s, v13.4s"));
    }
    for (form, name) in [(AND, "and"), (ORR, "orr"), (EOR, "eor"), (BSL, "bsl"), (SUB, "sub"), (UMAX, "umax")] {
        case(form, &format!("{name} v17.16b, v22.16b, v13.16b"));
    }
    let unary = [
        (NEG.sized(4), "neg"),
        (FSQRT, "fsqrt"),
        (FRINTN, "frintn"),
        (FRINTM, "frintm"),
        (FRINTP, "frintp"),
        (FRINTZ, "frintz"),
        (REV64.sized(4), "rev64"),
        (SCVTF, "scvtf"),
        (FCVTZS, "fcvtzs"),
    ];
    for (form, name) in unary {
        case(form, &format!("{name} v17.4s, v22.4s"));
    }
    for (form, name) in floats.map(|(form, name)| (form.floats(8), name)).into_iter().chain([(CMGT.sized(8), "cmgt")]) {
        case(form, &format!("{name} v17.2d, v22.2d, v13.2d"));
    }
    case(FSQRT.floats(8), "fsqrt v17.2d, v22.2d");
    case(UADDLP.sized(4), "uaddlp v17.2d, v22.4s");
    case(XTN.sized(4), "xtn v17.2s, v22.2d");
    case(UMLAL.sized(4), "umlal v17.2d, v22.2s, v13.2s");
    for (bytes, halves, wide) in [(4, ["4h", "8h"], "4s"), (8, ["2s", "4s"], "2d")] {
        for (upper, suffix, narrow) in [(false, "", halves[0]), (true, "2", halves[1])] {
            case(FCVTL.floats(bytes).upper(upper), &format!("fcvtl{suffix} v17.{wide}, v22.{narrow}"));
            case(FCVTN.floats(bytes).upper(upper), &format!("fcvtn{suffix} v17.{narrow}, v22.{wide}"));
        }
    }
    for amount in [1, 20, 31] {
        case(shl(amount, 4), &format!("shl v17.4s, v22.4s, #{amount}"));
        case(shl(2 * amount, 8), &format!("shl v17.2d, v22.2d, #{}", 2 * amount));
        for (form, name) in [(SSHR, "sshr"), (USHR, "ushr"), (SRSHR, "srshr"), (SSRA, "ssra")] {
            case(form.right_by(amount, 4), &format!("{name} v17.4s, v22.4s, #{amount}"));
            case(form.right_by(2 * amount, 8), &format!("{name} v17.2d, v22.2d, #{}", 2 * amount));
        }
    }
    for (bytes, letter) in [(1, 'b'), (2, 'h'), (4, 's'), (8, 'd')] {
        let all = format!("{}{letter}", 16 / bytes);
        case(ZIP[0].sized(bytes), &format!("zip1 v17.{all}, v22.{all}, v13.{all}"));
        case(ZIP[1].sized(bytes), &format!("zip2 v17.{all}, v22.{all}, v13.{all}"));
        case(ld1r(bytes), &format!("ld1r {{v17.{all}}}, [x22]"));
        for lane in 0..16 / bytes {
            case(dup(lane * bytes, bytes), &format!("dup v17.{all}, v22.{letter}[{lane}]"));
            case(lane_transfer(true, lane * bytes, bytes), &format!("ld1 {{v17.{letter}}}[{lane}], [x22]"));
            case(lane_transfer(false, lane * bytes, bytes), &format!("st1 {{v17.{letter}}}[{lane}], [x22]"));
        }
    }
    for (bytes, halves, wide) in [(1, ["8b", "16b"], "8h"), (2, ["4h", "8h"], "4s"), (4, ["2s", "4s"], "2d")] {
        for (upper, suffix, narrow) in [(false, "", halves[0]), (true, "2", halves[1])] {
            case(SQXTN.sized(bytes).upper(upper), &format!("sqxtn{suffix} v17.{narrow}, v22.{wide}"));
            case(SQXTUN.sized(bytes).upper(upper), &format!("sqxtun{suffix} v17.{narrow}, v22.{wide}"));
            case(SMULL.sized(bytes).upper(upper), &format!("smull{suffix} v17.{wide}, v22.{narrow}, v13.{narrow}"));
            case(extend(bytes, false).upper(upper), &format!("sshll{suffix} v17.{wide}, v22.{narrow}, #0"));
            case(extend(bytes, true).upper(upper), &format!("ushll{suffix} v17.{wide}, v22.{narrow}, #0"));
        }
    }
    for lane in 0..4 {
        case(SDOT_BY_LANE.word(lane), &format!("sdot v17.4s, v22.16b, v13.4b[{lane}]"));
        case(FMLA_BY_LANE.word(lane), &format!("fmla v17.4s, v22.4s, v13.s[{lane}]"));
        case(BFDOT_BY_LANE.word(lane), &format!("bfdot v17.4s, v22.8h, v13.2h[{lane}]"));
        case(umov(4 * lane, 4), &format!("umov w17, v22.s[{lane}]"));
    }
    for lane in 0..8 {
        case(FMLA_F16_BY_LANE.half(lane), &format!("fmla v17.8h, v22.8h, v13.h[{lane}]"));
        case(BFMLALB_BY_LANE.half(lane), &format!("bfmlalb v17.4s, v22.8h, v13.h[{lane}]"));
        for (upper, suffix, halves) in [(0, "", "4h"), (1, "2", "8h")] {
            case(SMLAL_BY_LANE[upper].half(lane), &format!("smlal{suffix} v17.4s, v22.{halves}, v13.h[{lane}]"));
            case(FMLAL_BY_LANE[upper].half(lane), &format!("fmlal{suffix} v17.4s, v22.4h, v13.h[{lane}]"));
            case(SMLAL[upper], &format!("smlal{suffix} v17.4s, v22.{halves}, v13.{halves}"));
            case(FMLAL[upper], &format!("fmlal{suffix} v17.4s, v22.4h, v13.4h"));
        }
    }
    for (form, name) in &floats[..7] {
        case(form.floats(2), &format!("{name} v17.8h, v22.8h, v13.8h"));
    }
    for (form, name) in [(BFDOT, "bfdot"), (BFMMLA, "bfmmla"), (BFMLALB, "bfmlalb")] {
        case(form, &format!("{name} v17.4s, v22.8h, v13.8h"));
    }
    case(UMAXV.sized(4), "umaxv s17, v22.4s");
    case(umov(8, 8), "umov x17, v22.d[1]");
    case(SDOT, "sdot v17.4s, v22.16b, v13.16b");
    case(SMMLA, "smmla v17.4s, v22.16b, v13.16b");
    case(TBL, "tbl v17.16b, {v22.16b}, v13.16b");
    case(TBX, "tbx v17.16b, {v22.16b}, v13.16b");
    case(ext(12), "ext v17.16b, v22.16b, v13.16b, #12");
    case(movi_bytes(0xa7), "movi v17.16b, #0xa7");

    case(add_shifted(37), "add x17, x22, x13, lsl #37");
    case(ADD_HALF_X[0], "add x17, x22, w13, uxtw");
    case(ADD_HALF_X[1], "add x17, x22, x13, lsr #32");
    case(MOV_TO_X0, "mov x0, x17");
    case(branch_if_zero(44), "cbz x17, #44");
    case(address_at(0xffff0).unwrap(), "adr x17, #0xffff0");
    for (bytes, size) in [(1, 'b'), (2, 'h')] {
        case(Transfer::new(true, false, bytes, 8).form().unwrap(), &format!("ldr{size} w17, [x22, #8]"));
        case(Transfer::new(false, false, bytes, -3).form().unwrap(), &format!("stur{size} w17, [x22, #-3]"));
    }
    case(ADD_EXTENDED_X, "add x17, x22, x13, uxtx");
    case(MADD_X, "madd x17, x22, x13, x9");
    case(MOV_X, "mov x17, x22");
    case(CMP_X, "cmp x17, x22");
    case(CMP_ONE_X, "cmp x17, #1");
    case(SUBS_ONE_X, "subs x17, x22, #1");
    case(CSEL_EQ_X, "csel x17, x22, x13, eq");
    case(CSEL_LO_X, "csel x17, x22, x13, lo");
    case(add_immediate(4095).unwrap(), "add x17, x22, #4095");
    case(add_immediate(-0xfff000).unwrap(), "sub x17, x22, #4095, lsl #12");
    for (form, text) in move_immediate(0x8765_0000_1234).zip(["movz x17, #0x1234", "movk x17, #0x8765, lsl #32"]) {
        case(form, text);
    }
    case(load_literal(0xffff0).unwrap(), "ldr q17, #0xffff0");
    for (load, name) in [(true, "ld"), (false, "st")] {
        for (vector, bytes, letter) in [
            (true, 1, 'b'),
            (true, 2, 'h'),
            (true, 4, 's'),
            (true, 8, 'd'),
            (true, 16, 'q'),
            (false, 4, 'w'),
            (false, 8, 'x'),
        ] {
            let (at, far) = (|offset| Transfer::new(load, vector, bytes, offset), 4095 * bytes as i64);
            case(at(far).form().unwrap(), &format!("{name}r {letter}17, [x22, #{far}]"));
            case(at(-255).form().unwrap(), &format!("{name}ur {letter}17, [x22, #-255]"));
            case(
                Transfer { post_indexed: true, ..at(255) }.form().unwrap(),
                &format!("{name}r {letter}17, [x22], #255"),
            );
            if bytes >= 8 {
                let (pair, [back, on]) =
                    (|offset| Transfer { pair: true, ..at(offset) }, [-64, 63].map(|count| count * bytes as i64));
                case(pair(back).form().unwrap(), &format!("{name}p {letter}17, {letter}22, [x13, #{back}]"));
                case(
                    Transfer { post_indexed: true, ..pair(on) }.form().unwrap(),
                    &format!("{name}p {letter}17, {letter}22, [x13], #{on}"),
                );
            }
        }
    }
    let whole_words = [
        (RET, "ret"),
        (BTI_C, "bti c"),
        (branch_unless_equal(-1024).unwrap(), "b.ne #-1024"),
        (branch_if_equal(12), "b.eq #12"),
        (TBX.of_tables(2).with(&[1, 20, 21, 2]), "tbx v1.16b, {v20.16b-v21.16b}, v2.16b"),
        (TBL.of_tables(3).with(&[1, 20, 21, 22, 2]), "tbl v1.16b, {v20.16b-v22.16b}, v2.16b"),
        (TBL.of_tables(4).with(&[1, 20, 21, 22, 23, 2]), "tbl v1.16b, {v20.16b-v23.16b}, v2.16b"),
    ];
    cases.extend(whole_words.map(|(word, text)| (word, text.to_owned())));
    cases
}

#[test]
fn immediates_that_do_not_fit_are_refused() {
    assert!([4097, 1 << 24, -4097].into_iter().all(|value| add_immediate(value).is_none()));
    assert!([257, -272, 4096 * 16].into_iter().all(|offset| Transfer::new(true, true, 16, offset).form().is_none()));
    assert!(
        [8, 1024, -1040]
            .into_iter()
            .all(|offset| Transfer { pair: true, ..Transfer::new(true, true, 16, offset) }.form().is_none())
    );
    assert!(branch_unless_equal(-(1 << 20) - 4).is_none() && load_literal(1 << 20).is_none());
}

#[test]
#[ignore = "needs llvm-mc, named by LLVM_MC"]
fn encodings_agree_with_llvm_mc() {
    let cases = [cases(), sve::tests::cases()].concat();
    let mut assembler = Command::new(std::env::var("LLVM_MC").unwrap_or("llvm-mc".to_owned()))
        .args(["-triple=aarch64", "-mattr=+dotprod,+i8mm,+bti,+fullfp16,+fp16fml,+bf16,+sme2", "-show-encoding"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let source: String = cases.iter().map(|(_, text)| format!("{text}\n")).collect();
    assembler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let listing = String::from_utf8(assembler.wait_with_output().unwrap().stdout).unwrap();
    let encodings: Vec<&str> = listing.lines().filter_map(|line| Some(line.split_once("encoding: ")?.1)).collect();
    assert_eq!(encodings.len(), cases.len());
    for ((word, text), encoding) in cases.iter().zip(encodings) {
        assert_eq!(
            format!("[{}]", word.to_le_bytes().map(|byte| format!("{byte:#04x}")).join(",")),
            encoding,
            "{text}"
        );
    }
}
