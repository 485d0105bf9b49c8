//! Unsigned data is refused where the graph would misread it, and nowhere else.

use tosajit::{Error, Input, Options, Output};

use crate::support::{Scratch, compile, f32_npy, fails, finish, i32_npy, identity, npy};

/// A graph from `%x`, of three i8, to `%y`. In `body`, `B` is the type of `%x` and `W` that of three i32.
fn graph(body: &str, result: &str) -> String {
    let text = format!(
        "module {{ tosa.variable @v = dense<0> : B
           func.func @main(%x: B) -> {result} {{
             %yes = \"tosa.const\"() <{{values = dense<true> : tensor<1xi1>}}> : () -> tensor<1xi1>
             %zero = \"tosa.const\"() <{{values = dense<0> : B}}> : () -> B
             {body}
             return %y : {result}
         }} }}"
    );
    text.replace('B', "tensor<3xi8>").replace('W', "tensor<3xi32>")
}

fn widening(value: &str) -> String {
    format!("\n%y = tosa.cast {value} : (B) -> W")
}

/// Whether a run takes a 200 in a `u8`. Every graph must take what fits, and any bytes.
fn takes_200(text: &str) -> bool {
    let model = compile(text, &Options::new());
    let (mut session, mut output) = (model.session().unwrap(), vec![0; model.outputs()[0].byte_len()]);
    let mut run = |input| session.run(&[input], &mut [Output::from_bytes(&mut output)]);
    for input in [Input::new(&[0u8, 1, 127]), Input::new(&[0i8, -56, 1]), Input::from_bytes(&[0, 200, 1])] {
        run(input).unwrap();
    }
    match run(Input::new(&[0u8, 200, 1])) {
        Err(Error::Buffer { message, .. }) if message.contains("200 at position 1") && message.contains("-56") => false,
        other => other.map(|()| true).unwrap(),
    }
}

#[test]
fn a_signed_read_is_found_through_moves_regions_and_variables() {
    for body in [
        widening("%x"),
        "%r = tosa.reverse %x {axis = 0 : i32} : (B) -> B
         %s = tosa.select %yes, %zero, %r : (tensor<1xi1>, B, B) -> B"
            .to_owned()
            + &widening("%s"),
        "tosa.variable_write @v, %x : B\n%r = tosa.variable_read @v : B".to_owned() + &widening("%r"),
        "%c = tosa.cond_if %yes : tensor<1xi1> -> B { tosa.yield %zero : B } else { tosa.yield %x : B }".to_owned()
            + &widening("%c"),
        // The two change places in each turn.
        "%l:2 = tosa.while_loop (%a = %x, %b = %zero) : (B, B) -> (B, B) {
           %no = tosa.logical_not %yes : (tensor<1xi1>) -> tensor<1xi1>
           tosa.yield %no : tensor<1xi1>
         } do { ^bb0(%a: B, %b: B): tosa.yield %b, %a : B, B }"
            .to_owned()
            + &widening("%l#1"),
        // It is a no-op that is rewritten away, but only for signed values.
        "%c = tosa.clamp %x {min_val = -128 : i8, max_val = 127 : i8} : (B) -> B
         %y = tosa.cast %c {input_unsigned = true} : (B) -> W"
            .to_owned(),
    ] {
        assert!(!takes_200(&graph(&body, "W")), "{body}");
    }
}

#[test]
fn moves_bits_and_unsigned_reads_take_either_sign() {
    let rescale = "%m = \"tosa.const\"() <{values = dense<16384> : tensor<1xi16>}> : () -> tensor<1xi16>
        %s = \"tosa.const\"() <{values = dense<15> : tensor<1xi8>}> : () -> tensor<1xi8>
        %z = \"tosa.const\"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
        %y = tosa.rescale %x, %m, %s, %z, %z {input_unsigned = true, output_unsigned = false, per_channel = false,
          rounding_mode = \"SINGLE_ROUND\", scale32 = false} : (B, tensor<1xi16>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> B";
    let masked = "%m = \"tosa.const\"() <{values = dense<255> : tensor<1xi32>}> : () -> tensor<1xi32>
        %w = tosa.cast %x : (B) -> W
        %y = tosa.bitwise_and %w, %m : (W, tensor<1xi32>) -> W";
    for (body, result) in [
        ("%y = tosa.reverse %x {axis = 0 : i32} : (B) -> B", "B"),
        ("%y = tosa.bitwise_not %x : (B) -> B", "B"),
        ("%y = tosa.cast %x {input_unsigned = true} : (B) -> W", "W"),
        (rescale, "B"),
        (masked, "W"),
    ] {
        assert!(takes_200(&graph(body, result)), "{body}");
    }
    assert!(!takes_200(&graph(&masked.replace("255", "511"), "W")));
    assert!(takes_200(&graph(&widening("%x"), "W").replace("xi8", "xui8")));
}

#[test]
fn every_element_of_a_wide_type_is_checked() {
    let text = "func.func @main(%x: tensor<?xi16>) -> tensor<?xi32> {
        %y = tosa.cast %x : (tensor<?xi16>) -> tensor<?xi32>
        return %y : tensor<?xi32>
    }";
    let mut session = compile(text, &Options::new()).session().unwrap();
    let mut run = |input: &[u16; 11]| session.run(&[Input::new(input)], &mut [Output::new(&mut [0; 11])]);
    run(&[0x7FFF; 11]).unwrap();
    for position in 0..11 {
        let error = run(&std::array::from_fn(|index| if index == position { 40000 } else { 255 })).unwrap_err();
        assert!(error.to_string().contains(&format!("40000 at position {position},")), "{error}");
    }
}

#[test]
fn the_command_advises_only_casts_that_keep_the_values() {
    let scratch = Scratch::new();
    for (element, array, advice) in [
        ("ui8", f32_npy("2,", &[0.25, 0.5]), None),
        ("ui8", f32_npy("2,", &[0.0, 255.0]), Some("convert it with `array.astype(np.uint8)`")),
        ("i8", i32_npy("2,", &[0, 200]), None),
        ("i8", npy(">i2", "2,", &[0xFF, 0x80, 0, 1]), Some("convert it with `array.astype(np.int8)`")),
        ("i1", i32_npy("2,", &[0, 2]), None),
        ("f16", f32_npy("2,", &[0.1, 1.0]), Some("round it with `array.astype(np.float16)`")),
        ("f16", f32_npy("2,", &[0.1, 1e9]), None),
        ("f32", i32_npy("2,", &[0, 16_777_217]), None),
    ] {
        let (model, input) = (scratch.file("m.mlir", identity(&format!("2x{element}"))), scratch.file("x.npy", array));
        let arguments = ["run", &model, "--input", &input];
        fails(&arguments, &[advice.unwrap_or("a cast would change its values")]);
        assert_eq!(String::from_utf8_lossy(&finish(&arguments).stderr).contains("astype"), advice.is_some());
    }
}
