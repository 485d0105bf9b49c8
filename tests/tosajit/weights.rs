//! Weights take the room that the model gives them, and take it once.

use std::fs;

use tosajit::Options;

use crate::support::{Scratch, compile, largest_constant, noise, run, succeeds};

const SIDE: usize = 256;

fn hex(bytes: impl Iterator<Item = u8>) -> String {
    bytes.map(|byte| format!("{byte:02X}")).collect()
}

/// So many `rows` times a square of bytes under `mask`, which are scaled in groups of 32 and transposed at each of `uses`.
fn quantized(rows: &str, mask: u8, uses: usize) -> String {
    let (groups, x) = (SIDE / 32, format!("tensor<1x{rows}x{SIDE}xf32>"));
    let (bytes, floats) = (format!("tensor<{SIDE}x{groups}x32xi8>"), format!("tensor<{SIDE}x{groups}x32xf32>"));
    let (scales, square) = (format!("tensor<{SIDE}x{groups}x1xf32>"), format!("tensor<1x{SIDE}x{SIDE}xf32>"));
    let values = hex(noise(SIDE * SIDE).into_iter().map(|byte| byte & mask));
    let numbers = hex(noise(SIDE * groups).into_iter().flat_map(|byte| (f32::from(byte) / 4096.0).to_le_bytes()));
    let product = |at: usize| {
        format!(
            "%w{at} = tosa.transpose %r {{perms = array<i32: 0, 2, 1>}} : ({square}) -> {square}
             %x{} = tosa.matmul %x{at}, %w{at}, %z, %z : ({x}, {square}, tensor<1xf32>, tensor<1xf32>) -> {x}\n",
            at + 1
        )
    };
    let products: String = (0..uses).map(product).collect();
    format!(
        r#"func.func @main(%x0: {x}) -> {x} {{
             %q = "tosa.const"() <{{values = dense<"0x{values}"> : {bytes}}}> : () -> {bytes}
             %s = "tosa.const"() <{{values = dense<"0x{numbers}"> : {scales}}}> : () -> {scales}
             %none = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
             %z = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
             %shape = tosa.const_shape {{values = dense<[1, {SIDE}, {SIDE}]> : tensor<3xindex>}} : () -> !tosa.shape<3>
             %f = tosa.cast %q : ({bytes}) -> {floats}
             %g = tosa.mul %f, %s, %none : ({floats}, {scales}, tensor<1xi8>) -> {floats}
             %r = tosa.reshape %g, %shape : ({floats}, !tosa.shape<3>) -> {square}
             {products}
             return %x{uses} : {x}
           }}"#
    )
}

#[test]
fn weights_keep_their_bits_however_often_they_are_transposed() {
    for (mask, bits) in [(0xff, 8), (0x0f, 4)] {
        for (rows, uses) in [("1", 1), ("64", 1), ("1", 200)] {
            let model = compile(&quantized(rows, mask, uses), &Options::new());
            // A scale adds a bit to each weight, and the last tile may repeat some channels.
            let most = SIDE * SIDE * (bits + 1) / 8 * 5 / 4;
            assert!(model.constant_bytes() < most, "{bits} bits, {rows} rows: {} bytes", model.constant_bytes());
            assert!(model.arena_bytes() < SIDE * SIDE, "{bits} bits, {rows} rows: {}", model.arena_bytes());
        }
    }
}

#[test]
fn opt_writes_narrow_weights_as_they_are() {
    let scratch = Scratch::new();
    let (model, written) = (scratch.file("model.mlir", quantized("1", 0xff, 3)), scratch.path("model.tosa"));
    succeeds(&["opt", &model, "-o", &written]);
    assert!(fs::read(written).unwrap().len() < SIDE * SIDE * 5 / 4);
}

#[test]
fn models_of_the_same_weights_share_them_and_outlive_each_other() {
    let [first, second, other] = [0x7f, 0x7f, 0x7e].map(|mask| compile(&quantized("1", mask, 1), &Options::new()));
    assert!(largest_constant(&first) == largest_constant(&second));
    assert!(largest_constant(&first) != largest_constant(&other));
    let ones = 1f32.to_le_bytes().repeat(SIDE);
    let expected = run(&first, &ones);
    drop(first);
    assert!(run(&second, &ones) == expected && run(&other, &ones) != expected);
}

#[test]
fn every_shape_of_a_dynamic_model_has_the_same_weights() {
    let model = compile(&quantized("?", 0x0f, 1), &Options::new());
    let shapes = [1, 2, 7, 64].map(|rows| model.specialize(&[&[1, rows, SIDE]]).unwrap());
    assert!(shapes.iter().all(|shape| largest_constant(shape) == largest_constant(&shapes[0])));
}
