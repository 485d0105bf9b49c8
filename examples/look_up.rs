//! Looks up token vectors through the Rust API: `cargo run --example look_up`.

use tosajit::{Error, Graph, Input, Options, Output};

fn main() -> Result<(), Error> {
    let graph = Graph::load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/embedding/model.mlir"))?;
    let model = graph.compile(&Options::new())?;
    let (input, output) = (&model.inputs()[0], &model.outputs()[0]);
    println!("{input} -> {output}");

    // The session and the buffer are made once, and serve every run.
    let mut session = model.session()?;
    let mut vectors = vec![0i8; output.element_count()];
    for tokens in [[3, 1, 4, 1, 5, 31], [0, 1, 2, 32, 4, 5]] {
        match session.run(&[Input::new(&tokens)], &mut [Output::new(&mut vectors)]) {
            Ok(()) => {
                for (token, vector) in tokens.iter().zip(vectors.chunks(output.shape()[2])) {
                    println!("{token:2}: {vector:4?}");
                }
            }
            Err(Error::IndexOutOfRange { index, max, .. }) => println!("{index:2}: not a token; the last is {max}"),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
