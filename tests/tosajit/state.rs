//! Variables, and custom operators.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tosajit::{Backend, Error, Graph, Input, Options, Output, Session};

use crate::support::{Scratch, compile, fails};

/// Adds the sum of its input to a total that starts at 100, and gives the old total and the new.
fn running_total(length: &str) -> String {
    format!(
        r#"module {{
             tosa.variable @total = dense<100> : tensor<1xi32>
             func.func @main(%x: tensor<{length}xi32>) -> (tensor<1xi32>, tensor<1xi32>) {{
               %old = tosa.variable_read @total : tensor<1xi32>
               %sum = tosa.reduce_sum %x {{axis = 0 : i32}} : (tensor<{length}xi32>) -> tensor<1xi32>
               %new = tosa.add %old, %sum : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
               tosa.variable_write @total, %new : tensor<1xi32>
               return %old, %new : tensor<1xi32>, tensor<1xi32>
             }}
           }}"#
    )
}

fn add(session: &mut Session, values: &[i32]) -> [i32; 2] {
    let (mut old, mut new) = ([0], [0]);
    session.run(&[Input::new(values)], &mut [Output::new(&mut old), Output::new(&mut new)]).unwrap();
    [old[0], new[0]]
}

#[test]
fn a_variable_lasts_until_a_reset_and_belongs_to_its_session() {
    for backend in [Backend::Auto, Backend::Cranelift] {
        let model = compile(&running_total("2"), &Options::new().backend(backend));
        let (mut first, mut second) = (model.session().unwrap(), model.session().unwrap());
        assert_eq!(add(&mut first, &[1, 2]), [100, 103]);
        assert_eq!(add(&mut first, &[10, 20]), [103, 133]);
        assert_eq!(add(&mut second, &[5, 0]), [100, 105]);
        first.reset();
        assert_eq!(add(&mut first, &[0, 7]), [100, 107]);
        assert_eq!(add(&mut second, &[1, 1]), [105, 107]);
    }
}

#[test]
fn a_variable_lasts_from_one_input_shape_to_the_next() {
    let mut session = compile(&running_total("?"), &Options::new()).session().unwrap();
    session.reset();
    assert_eq!(add(&mut session, &[1, 2]), [100, 103]);
    assert_eq!(add(&mut session, &[1, 1, 1, 1, 1]), [103, 108]);
    assert_eq!(add(&mut session, &[2, 2]), [108, 112]);
}

/// Three times, splits the absolute values of its input by a custom operator, and keeps their difference.
const CUSTOM_IN_A_LOOP: &str = r#"
    func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
      %three = "tosa.const"() <{values = dense<3> : tensor<i32>}> : () -> tensor<i32>
      %r:2 = "tosa.while_loop"(%x, %three) ({
      ^bb0(%a: tensor<4xi32>, %n: tensor<i32>):
        %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
        %more = tosa.greater %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      }, {
      ^bb0(%a: tensor<4xi32>, %n: tensor<i32>):
        %size = tosa.abs %a : (tensor<4xi32>) -> tensor<4xi32>
        %p:2 = tosa.custom %size {domain_name = "test", operator_name = "divide", implementation_attrs = ""}
          : (tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
        %next = tosa.sub %p#1, %p#0 : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
        %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
        %m = tosa.sub %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
        tosa.yield %next, %m : tensor<4xi32>, tensor<i32>
      }) : (tensor<4xi32>, tensor<i32>) -> (tensor<4xi32>, tensor<i32>)
      return %r#0 : tensor<4xi32>
    }"#;

#[test]
fn a_custom_operator_gets_its_attributes_and_tensors() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let options = Options::new().custom_operator("test", "divide", move |call| {
        counted.fetch_add(1, Relaxed);
        assert_eq!((call.inputs()[0].shape(), call.outputs().len()), (&[4][..], 2));
        assert!(call.output(1).iter().all(|&byte| byte == 0));
        let divisor = i32::from(call.attributes()[0]);
        for (index, &bytes) in call.input(0).as_chunks().0.iter().enumerate() {
            let value = i32::from_le_bytes(bytes);
            call.output(0).as_chunks_mut().0[index] = (value / divisor).to_le_bytes();
            call.output(1).as_chunks_mut().0[index] = (value % divisor).to_le_bytes();
        }
        Ok(())
    });
    let (input, mut output) = ([1000, -7, 0, 12_345], [0; 4]);
    compile(CUSTOM_IN_A_LOOP, &options)
        .session()
        .unwrap()
        .run(&[Input::new(&input)], &mut [Output::new(&mut output)])
        .unwrap();
    let step = |value: i32| value.abs() % 5 - value.abs() / 5;
    assert_eq!((output, calls.load(Relaxed)), (input.map(|value| step(step(step(value)))), 3));
}

#[test]
fn a_custom_operator_that_fails_ends_the_run() {
    let options = Options::new().custom_operator("test", "divide", |_| Err("out of\npatience".into()));
    let mut session = compile(CUSTOM_IN_A_LOOP, &options).session().unwrap();
    let error = session.run(&[Input::new(&[1; 4])], &mut [Output::new(&mut [0; 4])]).unwrap_err();
    assert!(matches!(error, Error::Custom { .. }));
    assert_eq!(error.to_string(), r"tosa.custom at line 12, column 16 failed: out of\npatience");
}

#[test]
fn a_custom_operator_must_give_values_of_its_type() {
    let text = r#"func.func @main(%x: tensor<2xi8>) -> tensor<2xi1> {
        %y = tosa.custom %x {domain_name = "a", operator_name = "b", implementation_attrs = ""} : (tensor<2xi8>) -> tensor<2xi1>
        return %y : tensor<2xi1> }"#;
    let options = Options::new().custom_operator("a", "b", |call| {
        call.output(0)[1] = 2;
        Ok(())
    });
    let mut session = compile(text, &options).session().unwrap();
    let error = session.run(&[Input::new(&[0i8; 2])], &mut [Output::new(&mut [0u8; 2])]).unwrap_err().to_string();
    assert!(error.contains("has 2 at position 1"), "{error}");
}

#[test]
fn a_custom_operator_that_is_not_registered_is_named() {
    let other = Options::new().custom_operator("other", "divide", |_| Ok(()));
    let error = Graph::from_bytes(CUSTOM_IN_A_LOOP).unwrap().compile(&other).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }));
    let scratch = Scratch::new();
    fails(
        &["bench", &scratch.file("custom.mlir", CUSTOM_IN_A_LOOP)],
        &["line 12", "'divide'", "'test'", "not registered"],
    );
}
