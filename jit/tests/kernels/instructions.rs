//! The instructions in the code for each CPU, and the kernels that a layer is fused into. Nothing here runs the code,
//! so any host can check any CPU.

use tosajit_frontend::ElementType::{self, BF16, F16, F32, I8, I32};
use tosajit_frontend::OpKind::{self, Add, Conv2d, DepthwiseConv2d, Erf, Exp, Matmul, Mul, Rescale, Sigmoid, Tanh};
use tosajit_frontend::{AttrName, Attributes, RoundingMode, ValueId};
use tosajit_jit::{Backend, Cpu, compile};
use tosajit_lower::lower;
use tosajit_lower::plan::Plan;

use crate::case::Case;
use crate::harness::canonical;
use crate::operators::elementwise::{binary, clamp_ints, reduce};

const BACKENDS: [Backend; 2] = [Backend::Auto, Backend::Cranelift];
const PRODUCTS: [OpKind; 3] = [Conv2d, DepthwiseConv2d, Matmul];
const IMAGE: [usize; 4] = [1, 14, 14, 32];

/// The sums of a typical layer over `x`, with constant weights.
fn product(c: &Case, kind: OpKind, x: ValueId) -> ValueId {
    let (element, shape) = (c.element(x), c.shape(x));
    let (result, input_zp) = if element == F32 { (F32, 0) } else { (I32, -3) };
    let weights = |shape: &[usize]| c.constant(c.exact(element, shape));
    let [input_zp, weight_zp] = [input_zp, 0].map(|zero_point| c.scalar(element, zero_point));
    let channels = shape[shape.len() - 1];
    if kind == Matmul {
        return c.op(
            kind,
            &[x, weights(&[1, channels, channels]), input_zp, weight_zp],
            Attributes::new(),
            result,
            &shape,
        );
    }
    let weights = weights(&if kind == Conv2d { [channels, 3, 3, channels] } else { [3, 3, channels, 1] });
    let attributes =
        Attributes::new().with(AttrName::Pad, [1; 4]).with(AttrName::Stride, [1; 2]).with(AttrName::Dilation, [1; 2]);
    let bias = c.constant(c.ints(result, &[channels], -999, 999));
    c.op(kind, &[x, weights, bias, input_zp, weight_zp], attributes, result, &shape)
}

fn product_case(kind: OpKind, element: ElementType) -> Case {
    let c = Case::new(0);
    c.output(product(&c, kind, c.input(c.exact(element, if kind == Matmul { &[1, 49, 32] } else { &IMAGE }))));
    c
}

fn rescale(c: &Case, x: ValueId, to: ElementType, channels: usize, shift: i64) -> ValueId {
    let multipliers = c.constant(c.ints(I32, &[channels], (1 << 30) + 1, i32::MAX.into()));
    let shifts = c.constant(c.ints(I8, &[channels], shift, shift + 2));
    let [input_zp, output_zp] = [c.element(x), to].map(|element| c.scalar(element, if element == I8 { -3 } else { 0 }));
    let attributes = Attributes::new()
        .with(AttrName::Scale32, true)
        .with(AttrName::RoundingMode, RoundingMode::DoubleRound)
        .with(AttrName::PerChannel, channels > 1);
    c.op(Rescale, &[x, multipliers, shifts, input_zp, output_zp], attributes, to, &c.shape(x))
}

fn plan(c: &Case, cpu: &Cpu, backend: Backend) -> Plan {
    lower(&canonical(&c.graph(), true), &cpu.target(backend)).unwrap()
}

/// The disassembly of each kernel.
fn listings(c: &Case, cpu: &str, backend: Backend) -> Vec<String> {
    let cpu = Cpu::named(cpu).unwrap();
    let code = compile(&plan(c, &cpu, backend).kernels, &cpu, backend, 1).unwrap();
    code.iter().map(|kernel| kernel.disassemble()).collect()
}

/// Whether the code has `mnemonic`, or on x86 its VEX form, is as `expected` with both back ends.
fn assert_use(c: &Case, subject: OpKind, cpus: &[&str], mnemonic: &str, expected: bool) {
    for (name, backend) in cpus.iter().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
        let text = listings(c, name, backend).concat();
        assert!(
            !text.is_empty() && !text.contains(".word"),
            "{subject:?} for {name}/{backend:?} is not decoded:\n{text}"
        );
        let found = text.split_whitespace().any(|word| word == mnemonic || word.strip_prefix('v') == Some(mnemonic));
        assert_eq!(found, expected, "{mnemonic} in {subject:?} for {name}/{backend:?}:\n{text}");
    }
}

fn assert_products_use(element: ElementType, cpus: &[&str], mnemonic: &str, expected: bool) {
    for kind in PRODUCTS {
        assert_use(&product_case(kind, element), kind, cpus, mnemonic, expected);
    }
}

#[test]
fn sdot_is_used_only_where_the_cpu_has_it() {
    assert_products_use(I8, &["neoverse-n1"], "sdot", true);
    assert_products_use(I8, &["cortex-a53"], "sdot", false);
}

#[test]
fn vpdpbusd_is_used_only_where_the_cpu_has_it() {
    assert_products_use(I8, &["znver4", "alderlake"], "vpdpbusd", true);
    assert_products_use(I8, &["x86-64-v3", "x86-64-v4"], "vpdpbusd", false);
}

#[test]
fn pmaddwd_is_used_without_vnni() {
    assert_products_use(I8, &["x86-64-v2", "x86-64-v3"], "pmaddwd", true);
}

#[test]
fn floats_use_fmla_on_arm() {
    assert_products_use(F32, &["cortex-a53", "neoverse-n1"], "fmla", true);
}

#[test]
fn rescale_uses_sqrdmulh_on_arm() {
    for channels in [1, 32] {
        let c = Case::new(0);
        c.output(rescale(&c, c.input(c.any(I32, &IMAGE)), I8, channels, 38));
        assert_use(&c, Rescale, &["cortex-a53", "neoverse-n1"], "sqrdmulh", true);
    }
}

#[test]
fn smmla_is_used_only_where_the_cpu_has_it() {
    for (kind, name) in [Conv2d, Matmul].into_iter().flat_map(|kind| [(kind, "neoverse-n1"), (kind, "neoverse-v2")]) {
        let listings = listings(&product_case(kind, I8), name, Backend::Auto);
        assert_eq!(listings.concat().contains("smmla"), name == "neoverse-v2", "{kind:?} for {name}");
    }
}

/// A convolution of `element`s over [`IMAGE`], with a window of one pixel.
fn pointwise_case(element: ElementType, accumulator: ElementType, is_local: bool) -> Case {
    let c = Case::new(0);
    let (x, zero) = (c.input(c.exact(element, &IMAGE)), c.scalar(element, 0));
    let [weights, bias] = [&[32, 1, 1, 32][..], &[32]].map(|shape| c.constant(c.exact(element, shape)));
    let attributes = Attributes::new()
        .with(AttrName::Pad, [0; 4])
        .with(AttrName::Stride, [1; 2])
        .with(AttrName::Dilation, [1; 2])
        .with(AttrName::AccType, accumulator)
        .with(AttrName::LocalBound, is_local);
    c.output(c.op(Conv2d, &[x, weights, bias, zero, zero], attributes, element, &IMAGE));
    c
}

fn has(c: &Case, cpu: &str, start: &str, part: &str) -> bool {
    let listing = listings(c, cpu, Backend::Auto).concat();
    assert!(!listing.contains(".word"), "{listing}");
    listing
        .lines()
        .filter_map(|line| line.split_once(":  "))
        .any(|(_, line)| line.starts_with(start) && line.contains(part))
}

#[test]
fn halves_are_multiplied_as_their_accumulator_allows() {
    let [narrow, wide] = [F16, F32].map(|accumulator| pointwise_case(F16, accumulator, false));
    assert!(has(&narrow, "neoverse-n1", "fmla ", ".8h") && !has(&narrow, "neoverse-n1", "fcvt", ""));
    assert!(!has(&narrow, "cortex-a53", "fmla ", ".8h") && !has(&wide, "neoverse-n1", "fmla ", ".8h"));
    assert!(has(&wide, "apple-m1", "fmlal", "") && !has(&wide, "neoverse-n1", "fmlal", ""));

    let [usual, local] = [false, true].map(|is_local| pointwise_case(BF16, F32, is_local));
    assert!(has(&usual, "neoverse-v2", "bfmmla", "") && !has(&usual, "apple-m1", "bf", ""));
    assert!(has(&local, "neoverse-v2", "bfmlal", "") && !has(&local, "neoverse-v2", "bfmmla", ""));
}

#[test]
fn f16_is_added_as_it_is() {
    let c = &Case::new(0);
    c.output(binary(c, Add, c.input(c.any(F16, &IMAGE)), c.input(c.any(F16, &IMAGE))));
    assert!(
        has(c, "neoverse-n1", "fadd", ".8h") && !has(c, "neoverse-n1", "fcvt", "") && has(c, "cortex-a53", "fcvt", "")
    );
}

#[test]
fn only_large_products_of_several_rows_enter_streaming_mode() {
    let streams = |element, rows, depth, cpu| {
        let c = &Case::new(0);
        c.output(product(c, Matmul, c.input(c.exact(element, &[1, rows, depth]))));
        has(c, cpu, if element == I8 { "smopa" } else { "fmopa" }, "")
    };
    for element in [I8, F32] {
        assert!(streams(element, 128, 256, "armv9-sme") && streams(element, 128, 256, "apple-m4"));
        assert!(!streams(element, 128, 256, "neoverse-v2"));
        assert!(!streams(element, 1, 256, "armv9-sme") && !streams(element, 8, 16, "armv9-sme"));
    }
}

#[test]
fn a_small_table_is_looked_up_in_registers() {
    let c = &Case::new(0);
    let (table, indices) = (c.input(c.any(I8, &[1, 64, 1])), c.input(c.ints(I32, &[1, 4096], 0, 63)));
    c.output(c.op(OpKind::Gather, &[table, indices], Attributes::new(), I8, &[1, 4096, 1]));
    for (cpu, lookup) in [("cortex-a53", "tbl"), ("x86-64-v3", "vpshufb"), ("znver4", "vpermb")] {
        assert!(has(c, cpu, lookup, ""), "{cpu}");
        assert!(plan(c, &Cpu::named(cpu).unwrap(), Backend::Auto).steps[0].checks[0].in_kernel);
    }
    let tasks = plan(c, &Cpu::named("cortex-a53").unwrap(), Backend::Auto).steps[0].tasks;
    assert!(tasks * innermost_loops(&listings(c, "cortex-a53", Backend::Auto)[0])[0].len() <= 4096);
}

/// The sum of six groups of 32 products with nibbles, each group scaled.
fn grouped_case(rows: usize) -> Case {
    let c = Case::new(0);
    let (x, weights) = (c.input(c.any(I8, &[6, rows, 32])), c.constant(c.ints(I8, &[6, 32, 64], -8, 7)));
    let sums = c.op(Matmul, &[x, weights, c.scalar(I8, 0), c.scalar(I8, 0)], Attributes::new(), I32, &[6, rows, 64]);
    let floats = c.op(OpKind::Cast, &[sums], Attributes::new(), F32, &[6, rows, 64]);
    let scaled = binary(&c, Mul, floats, c.input(c.exact(F32, &[6, rows, 1])));
    c.output(reduce(&c, OpKind::ReduceSum, binary(&c, Mul, scaled, c.constant(c.exact(F32, &[6, 1, 64]))), 0));
    c
}

#[test]
fn grouped_products_multiply_bytes_and_store_no_partial_sums() {
    for rows in [1, 16] {
        let c = &grouped_case(rows);
        assert_use(c, Matmul, &["neoverse-n1"], "sdot", true);
        assert_use(c, Matmul, &["znver4"], "vpdpbusd", true);
        assert_use(c, Matmul, &["x86-64-v2", "x86-64-v3"], "pmaddubsw", true);
        for (name, backend) in Cpu::names().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
            let plan = plan(c, &Cpu::named(name).unwrap(), backend);
            assert!(plan.arena_bytes < 6 * rows * 64 * 4, "{name}/{backend:?}:\n{plan}");
        }
    }
    assert!(listings(&grouped_case(16), "neoverse-v2", Backend::Auto).concat().contains("smmla"));
}

/// The instructions of each loop that has no other inside it.
fn innermost_loops(listing: &str) -> Vec<Vec<&str>> {
    let offset = |hex: &str| usize::from_str_radix(hex.trim(), 16).ok();
    let lines = listing.lines().filter_map(|line| line.split_once(":  "));
    let lines: Vec<(usize, &str)> = lines.map(|(hex, text)| (offset(hex).unwrap(), text)).collect();
    let (mut loops, mut previous_end) = (Vec::new(), 0);
    for &(end, line) in &lines {
        let branches = ["b ", "b.", "cbz ", "cbnz ", "j"].iter().any(|mnemonic| line.starts_with(mnemonic));
        let target = line.rsplit_once("0x").filter(|_| branches).and_then(|(_, hex)| offset(hex));
        if let Some(start) = target.filter(|&start| start <= end) {
            let body = lines.iter().filter(|(at, _)| (start..=end).contains(at)).map(|&(_, text)| text);
            loops.extend((start > previous_end).then(|| body.collect()));
            previous_end = end;
        }
    }
    loops
}

fn is_spill_or_copy(instruction: &str) -> bool {
    let words: Vec<&str> = instruction.split([' ', ',', '[', ']']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        ["mov", _, source] => !source.starts_with('#') && !source.ends_with("zr"),
        ["orr", _, a, b] => a == b || a.ends_with("zr") && b.starts_with(['x', 'w']),
        _ => words.contains(&"sp"),
    }
}

#[test]
fn inner_loops_on_arm_neither_spill_nor_copy() {
    assert!(
        ["str q0, [sp, #16]", "mov v1.16b, v2.16b", "orr v1.16b, v2.16b, v2.16b"].into_iter().all(is_spill_or_copy)
    );
    let mut faults = Vec::new();
    for (kind, element) in PRODUCTS.into_iter().flat_map(|kind| [(kind, I8), (kind, F32)]) {
        for (side, channels) in [(14, 96), (28, 64), (7, 320)] {
            let c = &Case::new(0);
            let shape = [1, side, side, channels];
            let x = c
                .input(c.exact(element, &if kind == Matmul { vec![1, side * side, channels] } else { shape.to_vec() }));
            let sums = product(c, kind, x);
            c.output(if element == I8 { rescale(c, sums, I8, channels, 38) } else { sums });
            let cpus = ["cortex-a53", "neoverse-n1", "neoverse-v2"];
            for (name, backend) in cpus.into_iter().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
                let listings = listings(c, name, backend);
                let multiplies =
                    |line: &&str| ["sdot", "smmla", "smlal", "smull", "fmla"].iter().any(|m| line.starts_with(m));
                let steps = plan(c, &Cpu::named(name).unwrap(), backend).steps;
                let mut loops =
                    innermost_loops(&listings[steps.iter().find(|step| step.summary.macs > 0).unwrap().kernel]);
                loops.retain(|body| body.iter().any(multiplies));
                let label = format!("{kind:?} of {element}{shape:?} for {name}/{backend:?}");
                assert!(!loops.is_empty(), "{label} has no loop of multiplies");
                let wasted: Vec<&str> = loops.concat().into_iter().filter(|line| is_spill_or_copy(line)).collect();
                faults.extend(wasted.first().map(|first| format!("{label}: {} such as {first}", wasted.len())));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_epilogue_makes_its_product_spill() {
    for kind in [Erf, Exp, Sigmoid, Tanh] {
        let c = &Case::new(0);
        let sums = product(c, Matmul, c.input(c.exact(F32, &[1, 96, 192])));
        c.output(binary(c, Mul, sums, c.like(kind, &[sums], Attributes::new())));
        // Without AVX2, Cranelift allocates the registers.
        for name in ["x86-64-v3", "x86-64-v4", "cortex-a53", "neoverse-v2"] {
            let listings = listings(c, name, Backend::Auto);
            let loops = innermost_loops(&listings[0]);
            assert!(loops[0].iter().any(|line| line.starts_with("fmla") || line.starts_with("vfmadd")));
            let spill = loops[0].iter().find(|line| line.contains("[rsp") || line.contains("[sp"));
            assert_eq!(spill, None, "{kind:?} for {name}");
        }
    }
}

#[test]
fn a_residual_layer_is_one_kernel() {
    let c = &Case::new(0);
    let x = c.input(c.any(I8, &IMAGE));
    let y = clamp_ints(c, rescale(c, product(c, Conv2d, x), I8, 32, 38), -3, 120);
    let sum = binary(c, Add, rescale(c, y, I32, 1, 11), rescale(c, x, I32, 1, 11));
    c.output(rescale(c, sum, I8, 1, 50));
    for (name, backend) in Cpu::names().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
        let plan = plan(c, &Cpu::named(name).unwrap(), backend);
        let steps = plan.steps.iter().map(|step| step.summary.operators.as_str());
        let mut computing: Vec<&str> = steps.filter(|operators| !["border", "copy"].contains(operators)).collect();
        // Winograd has two steps before the one that makes the sums.
        if computing.starts_with(&["conv2d"; 2]) {
            computing.drain(..2);
        }
        assert_eq!(computing, ["conv2d+rescale+clamp+add"], "{name}/{backend:?}:\n{plan}");
    }
}
