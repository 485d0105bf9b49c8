//! Outputs and inputs that are made into a session's states.

use std::fs;

use tosajit::{Backend, Error, Graph, Input, Options, Output, Session};

use crate::support::{Scratch, fails, i32_npy, succeeds};

/// Writes `row` into the second of two layers of a cache, at `position`, and gives the sums of that layer's columns.
fn cached(rows: usize) -> String {
    let (layer, stack) = (format!("tensor<1x{rows}x2xi32>"), format!("tensor<2x{rows}x2xi32>"));
    format!(
        r#"func.func @main(%cache: {stack}, %position: tensor<1x1xi32>, %row: tensor<1x1x2xi32>)
               -> (tensor<1x1x2xi32>, {stack})
               attributes {{tf.entry_function = {{inputs = "cache,position,row", outputs = "sums,next"}}}} {{
             %first = tosa.const_shape {{values = dense<0> : tensor<3xindex>}} : () -> !tosa.shape<3>
             %second = tosa.const_shape {{values = dense<[1, 0, 0]> : tensor<3xindex>}} : () -> !tosa.shape<3>
             %size = tosa.const_shape {{values = dense<[1, {rows}, 2]> : tensor<3xindex>}} : () -> !tosa.shape<3>
             %a = tosa.slice %cache, %first, %size : ({stack}, !tosa.shape<3>, !tosa.shape<3>) -> {layer}
             %b = tosa.slice %cache, %second, %size : ({stack}, !tosa.shape<3>, !tosa.shape<3>) -> {layer}
             %c = tosa.scatter %b, %position, %row : ({layer}, tensor<1x1xi32>, tensor<1x1x2xi32>) -> {layer}
             %sums = tosa.reduce_sum %c {{axis = 1 : i32}} : ({layer}) -> tensor<1x1x2xi32>
             %next = tosa.concat %a, %c {{axis = 0 : i32}} : ({layer}, {layer}) -> {stack}
             return %sums, %next : tensor<1x1x2xi32>, {stack}
           }}"#
    )
}

fn session(rows: usize, backend: Backend) -> Session {
    let graph = Graph::from_bytes(cached(rows)).unwrap().with_states(&[(1, 0)]).unwrap();
    graph.compile(&Options::new().backend(backend)).unwrap().session().unwrap()
}

fn step(session: &mut Session, position: i32, row: [i32; 2]) -> Result<[i32; 2], Error> {
    let mut sums = [0; 2];
    session.run(&[Input::new(&[position]), Input::new(&row)], &mut [Output::new(&mut sums)]).map(|()| sums)
}

fn cache(session: &Session) -> Vec<i32> {
    session.state(0).unwrap().as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect()
}

#[test]
fn a_state_is_updated_read_written_and_reset() {
    for backend in [Backend::Auto, Backend::Cranelift] {
        let mut session = session(2, backend);
        assert_eq!(session.model().states()[0].name(), "cache");
        assert_eq!(step(&mut session, 1, [1, 2]).unwrap(), [1, 2]);
        assert_eq!(step(&mut session, 0, [10, 20]).unwrap(), [11, 22]);
        assert_eq!(cache(&session), [0, 0, 0, 0, 10, 20, 1, 2]);
        session.set_state(0, &Input::new(&[1, 2, 3, 4, 5, 6, 7, 8])).unwrap();
        assert!(matches!(step(&mut session, 2, [0, 0]), Err(Error::IndexOutOfRange { index: 2, .. })));
        assert_eq!(step(&mut session, 0, [0, 0]).unwrap(), [7, 8]);
        assert_eq!(cache(&session), [1, 2, 3, 4, 0, 0, 7, 8]);
        session.reset();
        assert_eq!(cache(&session), [0; 8]);
    }
}

#[test]
fn a_row_of_a_large_state_needs_no_copy_of_it() {
    assert!(session(1 << 16, Backend::Auto).model().arena_bytes() < 4096);
}

#[test]
fn a_swap_moves_the_memory_itself() {
    let [mut first, mut second] = [Backend::Auto, Backend::Cranelift].map(|backend| session(2, backend));
    step(&mut first, 0, [1, 2]).unwrap();
    let address = first.state(0).unwrap().as_ptr();
    first.swap_states(&mut second).unwrap();
    assert_eq!(second.state(0).unwrap().as_ptr(), address);
    assert_eq!(step(&mut first, 1, [5, 5]).unwrap(), [5, 5]);
    drop(first);
    assert_eq!(step(&mut second, 1, [10, 20]).unwrap(), [11, 22]);
    let error = second.swap_states(&mut session(3, Backend::Auto)).unwrap_err();
    assert!(error.to_string().contains("cannot be swapped"), "{error}");
}

#[test]
fn a_state_lasts_from_one_input_shape_to_the_next() {
    let text = "func.func @main(%x: tensor<?xi32>, %total: tensor<1xi32>) -> tensor<1xi32> {
        %sum = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?xi32>) -> tensor<1xi32>
        %new = tosa.add %sum, %total : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
        return %new : tensor<1xi32> }";
    let graph = Graph::from_bytes(text).unwrap().with_states(&[(0, 1)]).unwrap();
    let mut session = graph.compile(&Options::new()).unwrap().session().unwrap();
    session.set_state(0, &Input::new(&[100])).unwrap();
    for values in [&[1, 2, 3][..], &[4], &[5, 6, 7]] {
        session.run(&[Input::new(values)], &mut []).unwrap();
    }
    assert_eq!(cache(&session), [128]);
}

#[test]
fn pairs_that_cannot_be_states_are_named() {
    let graph = Graph::from_bytes(cached(2)).unwrap();
    for (pairs, words) in [
        (&[(0, 0)][..], "their types differ"),
        (&[(1, 0), (1, 0)], "another state has one of them"),
        (&[(2, 0)], "the model has 2 outputs"),
        (&[(1, 3)], "the model has 3 inputs"),
    ] {
        let error = graph.with_states(pairs).unwrap_err();
        assert!(matches!(error, Error::Buffer { .. }) && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn the_command_keeps_a_state_in_its_place() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", cached(2));
    let inputs = [("2, 2, 2", &[1, 2, 3, 4, 5, 6, 7, 8][..]), ("1, 1", &[1]), ("1, 1, 2", &[10, 20])];
    let inputs = inputs.map(|(shape, values)| scratch.file(&format!("{}.npy", values.len()), i32_npy(shape, values)));
    let outputs = |folder: &str, flags: &[&str]| {
        let (folder, given) = (scratch.path(folder), inputs.iter().flat_map(|path| ["--input", path]));
        succeeds(&[&["run", &model, "--output-dir", &folder][..], &given.collect::<Vec<_>>(), flags].concat());
        [0, 1].map(|index| fs::read(format!("{folder}/output_{index}.npy")).unwrap())
    };
    let passed = outputs("passed", &[]);
    assert_eq!(outputs("by_index", &["--state", "1=0"]), passed);
    assert_eq!(outputs("by_name", &["--state", "next=cache"]), passed);
    fails(&["bench", &model, "--state", "sums=cache"], &["sums", "cache", "their types differ"]);
    fails(&["bench", &model, "--state", "next"], &["is not OUT=IN", "position"]);
}
