//! Inputs with dynamic dimensions.

use std::fs;

use tosajit::{Error, Graph, Input, Model, Options, Output, TensorInfo, internal};

use crate::support::{Scratch, compile, convolution, fails, i32_npy, largest_constant, noise, succeeds};

/// `a - b`, for tensors of two dynamic dimensions.
const DIFFERENCE: &str = "func.func @main(%a: tensor<?x?xi32>, %b: tensor<?x?xi32>) -> tensor<?x?xi32> {
    %d = tosa.sub %a, %b : (tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
    return %d : tensor<?x?xi32> }";

fn any_batch() -> Model {
    compile(&convolution().replace("tensor<1x32x32x", "tensor<?x32x32x"), &Options::new().threads(2))
}

fn code(model: &Model) -> usize {
    internal::program(model).entries()[0] as usize
}

#[test]
fn a_batch_gives_what_its_images_give_alone() {
    let (images, image_bytes) = (noise(3 * 32 * 32 * 16), 32 * 32 * 16);
    let mut single = compile(&convolution(), &Options::new()).session().unwrap();
    let mut expected = vec![0i32; 3 * 32 * 32 * 32];
    for (image, result) in images.chunks(image_bytes).zip(expected.chunks_mut(32 * 32 * 32)) {
        single.run(&[Input::from_bytes(image)], &mut [Output::new(result)]).unwrap();
    }
    let model = any_batch();
    assert_eq!((model.inputs()[0].shape()[0], model.outputs()[0].byte_len()), (TensorInfo::DYNAMIC, 0));
    let mut session = model.session().unwrap();
    for batch in [1, 3, 2, 1, 3] {
        let inputs = [Input::from_bytes(&images[..batch * image_bytes])];
        let output = &session.prepare(&inputs).unwrap().outputs()[0];
        assert_eq!(output.shape(), [batch, 32, 32, 32]);
        let mut found = vec![0; output.element_count()];
        session.run(&inputs, &mut [Output::new(&mut found)]).unwrap();
        assert!(found == expected[..found.len()], "{batch}");
    }
}

#[test]
fn a_specialization_is_compiled_once_and_shares_its_weights() {
    let model = any_batch();
    let [one, three, again] = [1, 3, 1].map(|batch| model.specialize(&[&[batch, 32, 32, 16]]).unwrap());
    assert!(code(&one) == code(&again) && code(&one) != code(&three));
    let image = noise(32 * 32 * 16);
    assert_eq!(code(model.session().unwrap().prepare(&[Input::new(&image)]).unwrap()), code(&one));
    assert!(largest_constant(&one) == largest_constant(&three) && largest_constant(&one).1 >= 32 * 9 * 16);
}

#[test]
fn only_the_recent_specializations_are_kept() {
    let model = compile(DIFFERENCE, &Options::new());
    let specialize = |columns: usize| model.specialize(&[&[1, columns], &[1, 1]]).unwrap();
    let [first, second] = [1, 2].map(specialize);
    for columns in 3..=40 {
        specialize(columns);
        assert_eq!(code(&specialize(2)), code(&second));
    }
    assert_ne!(code(&specialize(1)), code(&first));
}

#[test]
fn shapes_that_do_not_suit_are_refused_and_leave_the_session_usable() {
    let mut session = compile(DIFFERENCE, &Options::new()).session().unwrap();
    let (values, mut output) = ([6, 5, 4, 3, 2, 1], [0; 6]);
    let shaped =
        |shape: &'static [usize]| Input::new(&values[..shape.iter().product::<usize>().min(6)]).with_shape(shape);
    let mut refusal = |inputs: [Input; 2]| match session.run(&inputs, &mut [Output::new(&mut output)]) {
        Err(Error::Buffer { message, .. }) => message,
        other => panic!("{other:?}"),
    };
    assert!(refusal([Input::new(&values), shaped(&[2, 3])]).contains("its shape must be given"));
    assert!(refusal([shaped(&[6]), shaped(&[2, 3])]).contains("i32[?, ?], but was given as [6]"));
    assert!(refusal([shaped(&[9, 9]), shaped(&[2, 3])]).contains("its buffer has 6 x i32"));
    assert!(refusal([shaped(&[3, 2]), shaped(&[2, 3])]).contains("sub at line 2"));
    assert!(refusal([shaped(&[0, 2]), shaped(&[1, 2])]).contains("do not suit"));
    session.run(&[shaped(&[2, 3]), shaped(&[1, 3])], &mut [Output::new(&mut output)]).unwrap();
    assert_eq!(output, [0, 0, 0, -3, -3, -3]);
}

#[test]
fn a_dynamic_model_outlives_the_content_of_its_file() {
    let scratch = Scratch::new();
    let text = scratch.file("model.mlir", convolution().replace("tensor<1x32x32x", "tensor<?x32x32x"));
    succeeds(&["opt", &text, "-o", &scratch.path("model.tosa")]);
    let model = Graph::load(scratch.path("model.tosa")).unwrap().compile(&Options::new()).unwrap();
    fs::write(scratch.path("model.tosa"), "").unwrap();
    model.specialize(&[&[2, 32, 32, 16]]).unwrap();
}

#[test]
fn the_command_takes_shapes_from_its_files_and_flags() {
    let scratch = Scratch::new();
    let model = scratch.file("difference.mlir", DIFFERENCE);
    let (a, b) =
        (scratch.file("a.npy", i32_npy("2, 2", &[5, 6, 7, 8])), scratch.file("b.npy", i32_npy("1, 2", &[1, 2])));
    let printed = succeeds(&["run", &model, "--input", &a, "--input", &b]);
    assert!(printed.contains("i32[2, 2]\n  4 4\n  6 6\n"), "{printed}");
    assert!(succeeds(&["emit", &model, "--stage", "plan", "--shape", "7x11"]).contains("77"));
    succeeds(&["bench", &model, "--runs", "1", "--shape", "7x11", "--shape", "7x1"]);
    fails(&["bench", &model, "--shape", "7xeleven"], &["'7xeleven' is not a shape"]);
}
