//! Block-scaled tensors, as callers and files have them.

use std::fs;

use tosajit::{ElementType, Error, Graph, GraphBuilder, Input, Options, Output};

use crate::support::{Scratch, compile, f32_npy, fails, identity, noise, npy, succeeds};

const FP4: &str = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f4E2M1FN>";

fn decoding(shape: &str) -> String {
    let (x, y) = (format!("tensor<{shape}x{FP4}>"), format!("tensor<{shape}xf32>"));
    format!(
        r#"func.func @main(%x: {x} {{tosa.tensor_name = "x"}}) -> {y} {{ %y = tosa.cast %x : ({x}) -> {y} return %y : {y} }}"#
    )
}

#[test]
fn an_input_is_its_values_and_then_its_scales() {
    let model = compile(&decoding("?x32"), &Options::new());
    let inputs: Vec<String> = model.inputs().iter().map(ToString::to_string).collect();
    assert_eq!(inputs, ["'x' f4E2M1FN[?, 32]", "'x_scale' f8E8M0FNU[?, 1]"]);

    let (mut session, mut numbers) = (model.session().unwrap(), [0f32; 64]);
    let mut run = |values: &[u8], scales: &[u8]| {
        session.run(&[Input::new(values), Input::new(scales)], &mut [Output::new(&mut numbers)])
    };
    let message = |error: Error| if let Error::Buffer { message, .. } = error { message } else { panic!("{error}") };
    assert!(
        message(run(&[3; 64], &[127; 3]).unwrap_err()).contains("'x_scale' f8E8M0FNU[2, 1], but was given as [3, 1]")
    );
    assert!(message(run(&[0x33; 64], &[127; 2]).unwrap_err()).contains("has 51 at position 0"));
    run(&[[3; 32], [15; 32]].concat(), &[126, 129]).unwrap();
    assert_eq!(numbers[31..33], [0.75, -24.0]);
}

#[test]
fn files_hold_one_element_in_a_byte_or_are_packed() {
    let scratch = Scratch::new();
    let (model, scales) = (scratch.file("m.mlir", decoding("?")), scratch.file("s.npy", npy("<V1", "1,", &[128])));
    let expected = scratch.file("y.npy", f32_npy("32,", &[1.0, -12.0].repeat(16)));
    for values in [npy("<V1", "32,", &[1, 15].repeat(16)), npy("|u1", "16,", &[0xf1; 16])] {
        succeeds(&[
            "run",
            &model,
            "--input",
            &scratch.file("x.npy", values),
            "--input",
            &scales,
            "--expect",
            &expected,
        ]);
    }
    let (model, codes) = (scratch.file("m.mlir", decoding("32")), scratch.file("x.npy", npy("|u1", "32,", &[1; 32])));
    fails(
        &["run", &model, "--input", &codes, "--input", &scales],
        &["read as packed", "view(ml_dtypes.float4_e2m1fn)"],
    );
}

#[test]
fn refmodel_keeps_scales_in_a_file_beside_the_values() {
    let scratch = Scratch::new();
    let model = scratch.file("m.mlir", identity("2x32x!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f6E2M3FN>"));
    scratch.file("in.npy", npy("|u1", "2, 24", &noise(48)));
    scratch.file("in_scale.npy", npy("<V1", "2, 1", &[7, 255]));
    let names = ["--ifm_name=input_0", "--ifm_file=in.npy", "--ofm_name=output_0", "--ofm_file=out.npy"];
    let folders = ["--flatbuffer_dir", &scratch.path(""), "--output_dir", &scratch.path("")];
    succeeds(&[&["refmodel", "--tosa_file", &model], &names[..], &folders].concat());
    let [values, scales] = ["out.npy", "out_scale.npy"].map(|name| fs::read(scratch.path(name)).unwrap());
    assert!(String::from_utf8_lossy(&values).contains("'|u1', 'fortran_order': False, 'shape': (2, 24)"));
    assert_eq!((&values[128..], &scales[128..]), (&noise(48)[..], &[7, 255][..]));
}

/// A graph that `user` makes of an input and a constant 256x256 matrix of blocks.
fn with_matrix(element: ElementType, bits: u32, user: &str) -> Result<Graph, Error> {
    let mut builder = GraphBuilder::new();
    let codes: Vec<u8> = noise(256 * 256).iter().map(|byte| (byte & 0xb7) >> (8 - bits)).collect();
    let values = builder.constant(element, &[1, 256, 256], Input::new(&codes))?;
    let scales = builder.constant(ElementType::F8E8M0, &[1, 256, 8], Input::new(&noise(256 * 8)))?;
    let y = if user == "matmul_t" {
        let (x, zero) = (
            builder.input("x", ElementType::F32, &[1, 1, 256])?,
            builder.constant(ElementType::F32, &[1], Input::new(&[0f32]))?,
        );
        let decode = builder.operator("cast_from_block_scaled", &[values, scales]);
        let weights = decode.attribute("block_size", "BLOCK_SIZE_32").result(ElementType::F32)?;
        builder.operator(user, &[x, weights, zero, zero]).result(ElementType::F32)?
    } else {
        let (x, one) = (
            builder.input("x", ElementType::I32, &[1, 4])?,
            builder.constant(ElementType::I32, &[1], Input::new(&[1]))?,
        );
        let gather = builder.operator(user, &[values, scales, x, one]).attribute("block_size", "BLOCK_SIZE_32");
        let rows = gather.results(&[(element, None), (ElementType::F8E8M0, None)])?;
        builder
            .operator("cast_from_block_scaled", &rows)
            .attribute("block_size", "BLOCK_SIZE_32")
            .result(ElementType::F32)?
    };
    builder.output("y", y)?;
    builder.finish()
}

#[test]
fn constant_weights_stay_packed() {
    let cases = [
        (ElementType::F4E2M1, 4, "matmul_t"),
        (ElementType::F6E3M2, 6, "matmul_t"),
        (ElementType::F8E4M3, 8, "matmul_t"),
        (ElementType::MxInt8, 8, "matmul_t"),
        (ElementType::F4E2M1, 4, "row_gather_block_scaled"),
    ];
    for (element, bits, user) in cases {
        let model = with_matrix(element, bits, user).unwrap().compile(&Options::new()).unwrap();
        let bytes = model.arena_bytes() + model.constant_bytes();
        // The last tile of channels may overlap the one before it.
        let stored = 256 * 8 * (4 * bits as usize + 1);
        assert!((stored..stored * 5 / 4).contains(&bytes), "{user} of {element}: {bytes} bytes for {stored}");
    }
}

#[test]
fn scales_get_a_shape_and_a_name_of_their_own() {
    let scratch = Scratch::new();
    succeeds(&["bench", &scratch.file("m.mlir", decoding("?x64")), "--shape", "4x64", "--runs", "1"]);
    let taken = decoding("32").replace("}) ->", r#"}, %other: tensor<i8> {tosa.tensor_name = "x_scale"}) ->"#);
    let names: Vec<String> =
        compile(&taken, &Options::new()).inputs().iter().map(|input| input.name().into()).collect();
    assert_eq!(names, ["x", "x_scale_", "x_scale"]);
}

#[test]
fn blocks_are_limited_by_their_own_size() {
    let (x, w, y) = ("tensor<1x1x4096xf32>", format!("tensor<1x262144x4096x{FP4}>"), "tensor<1x1x262144xf32>");
    let graph = Graph::from_bytes(format!(
        "func.func @main(%x: {x}, %w: {w}) -> {y} {{
           %z = tosa.const values(dense<0.0> : tensor<1xf32>) : () -> tensor<1xf32>
           %y = tosa.matmul_t %x, %w, %z, %z : ({x}, {w}, tensor<1xf32>, tensor<1xf32>) -> {y}
           return %y : {y}
         }}"
    ));
    graph.unwrap().compile(&Options::new().memory_limit(usize::MAX)).unwrap();
}
