//! The compiled files that users have stored go on opening, and new ones keep to the schema.

use std::fs;

use tosajit::{CompiledFile, Error, Input, Options, Output};

use crate::support::*;

const FILES: [&str; 2] = ["tests/released/version1-x86_64.tjit", "tests/released/version1-aarch64.tjit"];
const CPUS: [&str; 2] = ["x86-64-v2,x86-64-v3,znver4", "cortex-a53,neoverse-n1,armv9-sme"];
const OWN: usize = cfg!(target_arch = "aarch64") as usize;

fn open(path: &str) -> CompiledFile {
    // SAFETY: tosajit has made it.
    unsafe { CompiledFile::read_trusted(path) }.unwrap()
}

/// Runs each function of `tests/released/functions.mlir`.
fn run_all(file: &CompiledFile, options: Options) -> Result<(), Error> {
    let options = options.threads(2).custom_operator("demo", "mark", |call| {
        call.output(0)[0] = call.attributes()[0];
        Ok(())
    });
    let (mut session, mut found) = (file.model(None, &options)?.session()?, [0f32; 3]);
    session.run(&[Input::new(&[3, 0, 2])], &mut [Output::new(&mut found)])?;
    assert_eq!(found, [4.0, 1.0, 3.0]);
    let refused = session.run(&[Input::new(&[3, 4, 2])], &mut [Output::new(&mut found)]);
    assert!(matches!(refused, Err(Error::IndexOutOfRange { index: 4, position: 1, .. })));

    let (mut session, mut count) = (file.model(Some("control"), &options)?.session()?, [0]);
    for (limit, expected) in [(700, 800), (700, 7), (801, 1600)] {
        session.run(&[Input::new(&[limit])], &mut [Output::new(&mut count)])?;
        assert_eq!(count, [expected]);
    }

    let (mut session, mut raised) = (file.model(Some("total"), &options)?.session()?, [0; 6]);
    session.run(&[Input::new(&[10, 20])], &mut [Output::new(&mut raised[..2])])?;
    session.run(&[Input::new(&[1, 2, 3, 4, 5, 6])], &mut [Output::new(&mut raised)])?;
    assert_eq!((raised, session.state(0)?), ([11, 22, 13, 24, 15, 26], &[19, 0, 0, 0, 32, 0, 0, 0][..]));

    let (both, mut greatest) = (noise(2 << 16), [0i32; 1024]);
    let (a, b) = both.split_at(1 << 16);
    let mut session = file.model(Some("greatest"), &options)?.session()?;
    session.run(&[a, b].map(Input::from_bytes), &mut [Output::new(&mut greatest)])?;
    for row in (0..1024).step_by(93) {
        let term =
            |column: usize, at: usize| i32::from(a[64 * row + at] as i8) * i32::from(b[1024 * at + column] as i8);
        assert_eq!(Some(greatest[row]), (0..1024).map(|column| (0..64).map(|at| term(column, at)).sum()).max());
    }
    Ok(())
}

fn run_on_each_cpu(file: &CompiledFile) {
    run_all(file, Options::new()).unwrap();
    for (index, cpu) in CPUS[OWN].split(',').enumerate() {
        let result = run_all(file, Options::new().cpu(cpu));
        assert!(result.is_ok() || index > 0 && matches!(result, Err(Error::Cpu { .. })), "{cpu}: {result:?}");
    }
}

/// It follows a header of 40 bytes. The zeros after it are further values, which are not looked at.
fn check_catalog(path: &str) {
    let schema = fs::read_to_string("image/schema.cddl").unwrap();
    cddl_cat::validate_cbor_bytes("catalog", &schema, &fs::read(path).unwrap()[40..]).unwrap();
}

#[test]
fn stored_files_still_run() {
    run_on_each_cpu(&open(FILES[OWN]));
    assert!(matches!(open(FILES[1 - OWN]).model(None, &Options::new()), Err(Error::Cpu { .. })));
    FILES.into_iter().for_each(check_catalog);
}

#[test]
fn a_new_file_does_the_same() {
    let scratch = Scratch::new();
    let (path, flags) = (scratch.path("new.tjit"), ["--state=sum=total", "--shape=rows=1x2", "--shape=rows=3x2"]);
    succeeds(&[&["compile", "tests/released/functions.mlir", "-o", &path, "--cpu", CPUS[OWN]], &flags[..]].concat());
    run_on_each_cpu(&open(&path));
    check_catalog(&path);
}
