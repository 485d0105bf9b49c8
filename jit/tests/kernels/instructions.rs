//! The instructions in the code for each CPU, and the kernels that a layer is fused into. Nothing here runs the code,
//! so any host can check any CPU.

use tosajit_frontend::ElementType::{self, F32, I8, I32};
use tosajit_frontend::OpKind::{self, Add, Conv2d, DepthwiseConv2d, Matmul, Rescale};
use tosajit_frontend::{AttrName, Attributes, RoundingMode, ValueId};
use tosajit_jit::{Backend, Cpu, compile};
use tosajit_lower::lower;
use tosajit_lower::plan::Plan;

use crate::case::Case;
use crate::harness::canonical;
use crate::operators::elementwise::{binary, clamp_ints};

const BACKENDS: [Backend; 2] = [Backend::Auto, Backend::Cranelift];
const PRODUCTS: [OpKind; 3] = [Conv2d, DepthwiseConv2d, Matmul];
const IMAGE: [usize; 4] = [1, 14, 14, 32];

/// The sums of a typical layer over `x`, with constant weights.
fn product(c: &Case, kind: OpKind, x: ValueId) -> ValueId {
    let (element, shape) = (c.element(x), c.shape(x));
    let (result, input_zp) = if element == F32 { (F32, 0) } else { (I32, -3) };
    let weights = |shape: &[usize]| c.constant(c.exact(element, shape));
    let [input_zp, weight_zp] = [input_zp, 0].map(|zero_point| c.scalar(element, zero_point));
    if kind == Matmul {
        return c.op(kind, &[x, weights(&[1, 32, 32]), input_zp, weight_zp], Attributes::new(), result, &shape);
    }
    let weights = weights(if kind == Conv2d { &[32, 3, 3, 32] } else { &[3, 3, 32, 1] });
    let attributes =
        Attributes::new().with(AttrName::Pad, [1; 4]).with(AttrName::Stride, [1; 2]).with(AttrName::Dilation, [1; 2]);
    let bias = c.constant(c.ints(result, &[32], -999, 999));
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

/// Whether the code has `mnemonic`, or on x86 its VEX form, is as `expected` with both back ends.
fn assert_use(c: &Case, subject: OpKind, cpus: &[&str], mnemonic: &str, expected: bool) {
    for (name, backend) in cpus.iter().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
        let cpu = Cpu::named(name).unwrap();
        let code = compile(&plan(c, &cpu, backend).kernels, &cpu, backend, 1).unwrap();
        let text: String = code.iter().map(|kernel| kernel.disassemble()).collect();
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
fn a_residual_layer_is_one_kernel() {
    let c = &Case::new(0);
    let x = c.input(c.any(I8, &IMAGE));
    let y = clamp_ints(c, rescale(c, product(c, Conv2d, x), I8, 32, 38), -3, 120);
    let sum = binary(c, Add, rescale(c, y, I32, 1, 11), rescale(c, x, I32, 1, 11));
    c.output(rescale(c, sum, I8, 1, 50));
    for (name, backend) in Cpu::names().flat_map(|name| BACKENDS.map(|backend| (name, backend))) {
        let plan = plan(c, &Cpu::named(name).unwrap(), backend);
        let steps = plan.steps.iter().map(|step| step.summary.operators.as_str());
        let computing: Vec<&str> = steps.filter(|operators| !["border", "copy"].contains(operators)).collect();
        assert_eq!(computing, ["conv2d+rescale+clamp+add"], "{name}/{backend:?}:\n{plan}");
    }
}
