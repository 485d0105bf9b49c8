//! The Rust API.

use std::os::unix::fs::FileExt;
use std::sync::Barrier;
use std::time::Duration;
use std::{fs, io, thread};

use tosajit::{
    Backend, ElementType, Error, Graph, GraphBuilder, Input, Model, ModelFile, Options, Output, Profile, Session,
    Support,
};

use crate::support::{DIGITS, EMBEDDING, Scratch, compile, convolution, identity, noise, run, subtraction, succeeds};

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Graph, Model, Session, Options, Error, GraphBuilder, Profile, Support)>();
};

#[test]
fn inputs_and_outputs_are_named_and_typed() {
    let graph = Graph::load(EMBEDDING).unwrap();
    let model = graph.compile(&Options::new()).unwrap();
    assert_eq!((model.inputs(), model.outputs()), (graph.inputs(), graph.outputs()));
    let ([tokens], [vectors]) = (model.inputs(), model.outputs()) else { panic!("{model:?}") };
    assert_eq!((tokens.name(), tokens.element_type(), tokens.shape()), ("tokens", ElementType::I32, &[1, 6][..]));
    assert_eq!((tokens.element_count(), tokens.byte_len()), (6, 24));
    assert_eq!(vectors.to_string(), "'vectors' i8[1, 6, 8]");
}

#[test]
fn a_session_outlives_its_file_graph_and_model() {
    let scratch = Scratch::new();
    let path = scratch.file("model.mlir", subtraction("f32"));
    let mut session = Graph::load(&path).unwrap().compile(&Options::new()).unwrap().session().unwrap();
    fs::write(path, "").unwrap();
    let mut difference = [0f32; 6];
    let inputs = [Input::new(&[1f32, 2., 3., 4., 5., 6.]), Input::new(&[0.5f32; 6])];
    session.run(&inputs, &mut [Output::new(&mut difference)]).unwrap();
    assert_eq!(difference, [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]);
}

#[test]
fn buffers_need_no_alignment_or_padding() {
    let model = compile(&convolution(), &Options::new());
    let input = noise(model.inputs()[0].byte_len());
    let expected = run(&model, &input);
    let mut session = model.session().unwrap();
    for offset in [1, 7, 34] {
        let shifted = [&vec![0; offset], &input[..]].concat();
        let mut guarded = vec![0xA5; offset + expected.len() + 64];
        let output = Output::from_bytes(&mut guarded[offset..][..expected.len()]);
        session.run(&[Input::from_bytes(&shifted[offset..])], &mut [output]).unwrap();
        assert!(guarded == [&vec![0xA5; offset], &expected[..], &[0xA5; 64]].concat(), "offset {offset}");
    }
}

#[test]
fn options_do_not_change_the_result() {
    let graph = Graph::from_bytes(convolution()).unwrap();
    let input = noise(graph.inputs()[0].byte_len());
    let expected = run(&graph.compile(&Options::new()).unwrap(), &input);
    let baseline = if cfg!(target_arch = "aarch64") { "cortex-a53" } else { "x86-64-v2" };
    let threads = [0, 2, 3, 7].map(|threads| Options::new().threads(threads));
    let others = [Options::new().backend(Backend::Cranelift), Options::new().cpu(baseline).fold_constants(false)];
    for options in threads.iter().chain(&others) {
        assert!(run(&graph.compile(options).unwrap(), &input) == expected, "{options:?}");
    }
}

#[test]
fn sessions_of_one_model_run_side_by_side() {
    let model = Graph::load(DIGITS).unwrap().compile(&Options::new()).unwrap();
    let inputs: Vec<Vec<u8>> = noise(8 * 640).chunks(640).map(|input| input.iter().map(|x| x % 17).collect()).collect();
    let expected: Vec<_> = inputs.iter().map(|input| run(&model, input)).collect();
    assert_ne!(expected[0], expected[1]);
    thread::scope(|scope| {
        for (input, expected) in inputs.iter().zip(&expected) {
            scope.spawn(|| (0..20).for_each(|_| assert_eq!(run(&model, input), *expected)));
        }
    });
}

#[test]
fn eight_threads_with_a_session_each_give_identical_results() {
    let model = compile(&convolution(), &Options::new().threads(2));
    let input = noise(model.inputs()[0].byte_len());
    let (expected, start) = (run(&model, &input), Barrier::new(8));
    let repeat = || {
        let (mut session, mut output) = (model.session().unwrap(), vec![0; expected.len()]);
        start.wait();
        for _ in 0..4 {
            output.fill(0);
            session.run(&[Input::from_bytes(&input)], &mut [Output::from_bytes(&mut output)]).unwrap();
            assert!(output == expected);
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(repeat)));
}

#[test]
fn errors_in_loading_and_compiling_are_typed() {
    let missing = Graph::load("examples/none.tosa").unwrap_err();
    assert!(matches!(missing, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound));
    assert!(matches!(Graph::from_bytes(""), Err(Error::InvalidModel { .. })));
    let unknown = subtraction("i32").replace("tosa.sub", "tosa.frobnicate");
    assert!(matches!(Graph::from_bytes(unknown), Err(Error::Unsupported { .. })));

    let graph = Graph::from_bytes(subtraction("i32")).unwrap();
    let foreign = if cfg!(target_arch = "aarch64") { "x86-64-v2" } else { "cortex-a53" };
    for cpu in ["pentium", foreign] {
        assert!(matches!(graph.compile(&Options::new().cpu(cpu)), Err(Error::Cpu { .. })), "{cpu}");
    }
}

#[test]
fn wrong_buffers_are_refused_with_both_descriptions() {
    let mut session = compile(&subtraction("i32"), &Options::new()).session().unwrap();
    let mut refusal = |inputs: &[Input], outputs: &mut [Output]| match session.run(inputs, outputs) {
        Err(Error::Buffer { message, .. }) => message,
        other => panic!("{other:?}"),
    };
    let (good, mut room) = (Input::new(&[1u32; 6]), [0; 6]);
    assert_eq!(refusal(&[good], &mut [Output::new(&mut room)]), "wrong number of inputs: expected 2, got 1");
    assert_eq!(refusal(&[good, good], &mut []), "wrong number of outputs: expected 1, got 0");
    assert_eq!(
        refusal(&[good, Input::new(&[0f32; 6])], &mut [Output::new(&mut room)]),
        "input 1 is 'b' i32[2, 3], which takes 6 x i32, but its buffer has 6 x f32"
    );
    assert_eq!(
        refusal(&[good, good], &mut [Output::from_bytes(&mut [0; 23])]),
        "output 0 is 'd' i32[2, 3], which takes 24 bytes, but its buffer has 23 bytes"
    );
}

#[test]
fn a_boolean_is_zero_or_one() {
    let model = compile(&identity("3xi1"), &Options::new());
    assert_eq!(run(&model, &[1, 0, 1]), [1, 0, 1]);
    let result = model.session().unwrap().run(&[Input::new(&[1u8, 0, 2])], &mut [Output::new(&mut [0u8; 3])]);
    assert_eq!(result.unwrap_err().to_string(), "input 0 is 'input_0' i1[3], but has 2 at position 2");
}

#[test]
fn a_session_survives_a_bad_index() {
    let mut session = Graph::load(EMBEDDING).unwrap().compile(&Options::new()).unwrap().session().unwrap();
    let mut vectors = [0i8; 48];
    for bad in [-1, 32, i32::MIN] {
        let error = session.run(&[Input::new(&[0, 0, 0, 0, bad, 0])], &mut [Output::new(&mut vectors)]).unwrap_err();
        let Error::IndexOutOfRange { operator, index, position, max, .. } = error else { panic!("{error}") };
        assert_eq!((index, position, max), (bad.into(), 4, 31));
        assert!(operator.contains("gather at line 6"), "{operator}");
    }
    session.run(&[Input::new(&[31; 6])], &mut [Output::new(&mut vectors)]).unwrap();
    assert_eq!(vectors[40..], [11, -19, -43, 19, 29, -34, 11, -16]);
}

/// A flatbuffer, whose constants share its bytes, that adds `count` weights of `weight` to its input.
fn adding(scratch: &Scratch, count: usize, weight: i32) -> Vec<u8> {
    let ty = format!("tensor<{count}xi32>");
    let text = format!(
        "func.func @main(%x: {ty}) -> {ty} {{
           %w = \"tosa.const\"() <{{values = dense<{weight}> : {ty}}}> : () -> {ty}
           %y = tosa.add %x, %w : ({ty}, {ty}) -> {ty}
           return %y : {ty}
         }}"
    );
    succeeds(&["opt", &scratch.file("adding.mlir", text), "-o", &scratch.path("adding.tosa")]);
    fs::read(scratch.path("adding.tosa")).unwrap()
}

#[test]
fn a_graph_keeps_the_weights_that_its_file_had() {
    let scratch = Scratch::new();
    let (old, new) = (adding(&scratch, 4096, 1), adding(&scratch, 4096, 2));
    let path = scratch.file("model.tosa", old);
    let graph = Graph::load(&path).unwrap();
    let sums = |graph: &Graph| run(&graph.compile(&Options::new()).unwrap(), &[0; 4 * 4096]);
    for content in [&[][..], &new] {
        fs::write(&path, content).unwrap();
        assert!(sums(&graph) == [1, 0, 0, 0].repeat(4096));
    }
    // SAFETY: nothing writes it any more.
    let mapped = unsafe { ModelFile::map(&path) }.unwrap();
    assert!(sums(&Graph::from_file(&mapped, None).unwrap()) == [2, 0, 0, 0].repeat(4096));
}

#[test]
fn a_file_that_is_being_rewritten_gives_one_version_or_an_error() {
    let (scratch, versions) = (Scratch::new(), [1, 2].map(|byte| vec![byte; 16 << 20]));
    let path = scratch.file("model.tosa", &versions[0]);
    let file = fs::File::options().write(true).open(&path).unwrap();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for turn in 1..20 {
                thread::sleep(Duration::from_millis(turn as u64 * 2));
                file.write_all_at(&versions[turn % 2], 0).unwrap();
            }
        });
        while !writer.is_finished() {
            match ModelFile::read(&path) {
                Ok(read) => assert!(versions.iter().any(|version| version == read.bytes())),
                Err(error) => assert!(error.to_string().contains("changed while"), "{error}"),
            }
        }
    });
}
