//! Models that are compiled ahead of time.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use tosajit::{CompiledFile, Compiler, Error, Graph, ModelFile, Options, internal};

use crate::support::*;

const FUNCTIONS: &str = "tests/released/functions.mlir";
const BASELINES: [&str; 2] = ["x86-64-v2", "cortex-a53"];
const OWN: usize = cfg!(target_arch = "aarch64") as usize;
const EXPECT_DIGITS: [&str; 4] = ["--input", DIGITS_INPUT, "--expect", "examples/digits/expected.npy"];

fn compiled(graph: &Graph, cpus: &[&str], shapes: &[&[&[usize]]]) -> Vec<u8> {
    let mut compiler = Compiler::new(&Options::new(), cpus).unwrap();
    compiler.add("main", graph, shapes).unwrap();
    compiler.to_bytes().unwrap()
}

fn open(bytes: &[u8]) -> Result<CompiledFile, Error> {
    // SAFETY: tosajit has made it, and it may only have been damaged.
    unsafe { CompiledFile::from_trusted_file(&ModelFile::copy(bytes)?) }
}

/// Rows of `depth` f32 times constant weights, of 1 KiB for each of `depth`.
fn layer(depth: usize) -> Graph {
    let weights: String = noise(depth * 256).iter().map(|byte| format!("0000{byte:02X}3C")).collect();
    let (x, w) = (format!("tensor<1x?x{depth}xf32>"), format!("tensor<1x{depth}x256xf32>"));
    Graph::from_bytes(format!(
        r#"func.func @main(%x: {x}) -> tensor<1x?x256xf32> {{
             %w = "tosa.const"() <{{values = dense<"0x{weights}"> : {w}}}> : () -> {w}
             %z = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
             %y = tosa.matmul %x, %w, %z, %z : ({x}, {w}, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x256xf32>
             return %y : tensor<1x?x256xf32>
           }}"#
    ))
    .unwrap()
}

#[test]
fn each_machine_takes_the_best_code_that_it_can_run() {
    let scratch = Scratch::new();
    let path = scratch.path("digits.tjit");
    succeeds(&["compile", DIGITS, "-o", &path, "--cpu", BASELINES[0], "--cpu", BASELINES[1], "--cpu", "native"]);
    for flags in [&[][..], &["--map"], &["--cpu", BASELINES[OWN]]] {
        succeeds(&[&["run", &path], &EXPECT_DIGITS[..], flags].concat());
    }
    let is_baseline = tosajit_image::cpu::host().unwrap().1.is_empty();
    let best = if is_baseline { BASELINES[OWN] } else { "native" };
    let described = succeeds(&["check", &path]);
    assert!(described.contains("input       'images' tensor<10x8x8x1xi8>\n"), "{described}");
    assert!(described.ends_with(&format!("runs        yes, as {best}\n")), "{described}");
    assert!(succeeds(&["bench", &path, "--runs=1", "--profile"]).contains("conv2d+rescale"));

    fails(&["run", &path, "--cpu", "cortex-a55"], &["not compiled for cortex-a55", "x86-64-v2, cortex-a53, native"]);
    fails(&["run", &path, "--no-fold"], &["compiled already"]);
    succeeds(&["compile", DIGITS, "-o", &path, "--cpu", BASELINES[1 - OWN]]);
    fails(&["run", &path], &["cannot run code for", BASELINES[1 - OWN]]);
    assert!(succeeds(&["check", &path]).contains("runs        no: this machine cannot run"));
}

#[test]
fn native_code_is_never_taken_for_a_graph() {
    let (scratch, bytes) = (Scratch::new(), compiled(&Graph::load(DIGITS).unwrap(), &[], &[]));
    assert!(matches!(Graph::from_bytes(bytes.clone()), Err(Error::InvalidModel { .. })));
    let disguised = scratch.file("digits.tosa", &bytes);
    for command in [&["run"][..], &["run", "--map"], &["bench"], &["check"], &["opt"], &["emit", "--stage=plan"]] {
        fails(&[command, &[&disguised]].concat(), &["native code", ".tjit"]);
    }
    fails(&["run", &scratch.file("graph.tjit", fs::read(DIGITS).unwrap())], &["not a compiled model"]);
    fails(&["compile", DIGITS, "-o", &disguised], &[".tjit or .o"]);
    let source = scratch.file("source.o", fs::read(DIGITS).unwrap());
    fails(&["compile", &source, "-o", &source], &["would replace the model"]);
}

#[test]
fn every_truncation_and_every_altered_byte_is_an_error() {
    let bytes = compiled(&Graph::load(EMBEDDING).unwrap(), &BASELINES, &[]);
    assert!(bytes.len() > 1000 && open(&bytes).is_ok());
    for at in 0..bytes.len() {
        assert!(open(&bytes[..at]).unwrap_err().to_string().contains("truncated"), "{at}");
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(matches!(open(&altered), Err(Error::InvalidModel { .. } | Error::Unsupported { .. })), "{at}");
    }
    assert!(open(&[&bytes[..], b"\n"].concat()).unwrap_err().to_string().contains("past its end"));
    let newer = open(&[&bytes[..8], &[2], &bytes[9..]].concat());
    assert!(matches!(newer, Err(Error::Unsupported { message, .. }) if message.contains("newer tosajit")));
}

#[test]
fn weights_are_stored_once_and_mapped_where_they_lie() {
    let (graph, scratch) = (layer(512), Scratch::new());
    let cpus = [BASELINES[OWN], "neoverse-n1", "cortex-a76"];
    let bytes = compiled(&graph, &cpus, &[&[&[1, 1, 512]], &[&[1, 40, 512]]]);
    assert!(bytes.len() < 5 * (512 << 10) / 2, "{}", bytes.len());

    // SAFETY: nothing writes it.
    let file = unsafe { ModelFile::map(scratch.file("layer.tjit", &bytes)) }.unwrap();
    let options = Options::new().cpu(cpus[0]);
    // SAFETY: tosajit has made it.
    let model = unsafe { CompiledFile::from_trusted_file(&file) }.unwrap().model(None, &options).unwrap();
    assert_eq!(model.outputs()[0].to_string(), "'output_0' f32[1, ?, 256]");
    let [saved, fresh] =
        [model, graph.compile(&options).unwrap()].map(|model| model.specialize(&[&[1, 40, 512]]).unwrap());
    let (address, _) = largest_constant(&saved);
    assert!(
        file.bytes().as_ptr_range().contains(&(address as _))
            && (address - file.bytes().as_ptr().addr()) % (16 << 10) == 0
    );
    let input = Vec::from_iter(noise(40 * 512).into_iter().flat_map(|byte| f32::from(byte).to_le_bytes()));
    assert_eq!(run(&saved, &input), run(&fresh, &input));

    // What is not freed with the rest of a copy is still whole.
    let model = open(&bytes).unwrap().model(None, &options).unwrap().specialize(&[&[1, 40, 512]]).unwrap();
    assert_eq!(run(&model, &input), run(&fresh, &input));
    assert!(matches!(open(&bytes).unwrap().model(None, &options.memory_limit(1000)), Err(Error::Resources { .. })));
    assert_eq!(internal::program(&model).outline().needs.cpu, cpus[0]);
}

#[test]
fn states_keep_their_places_on_the_command_line() {
    let scratch = Scratch::new();
    let path = scratch.path("total.tjit");
    fails(&["compile", FUNCTIONS, "-o", &path], &["'total'", "dynamic", "--shape"]);
    fails(&["compile", FUNCTIONS, "-o", &path, "--shape=row=1x2"], &["'row'"]);
    fails(&["compile", FUNCTIONS, "-o", &path, "--shape=rows=1x2", "--state=sum=none"], &["'sum=none'"]);
    succeeds(&["compile", FUNCTIONS, "-o", &path, "--function=total", "--state=0=0", "--shape=2x2", "--shape=3x2"]);
    let total = format!("--input={}", scratch.file("total.npy", i32_npy("1, 2", &[10, 20])));
    let rows = format!("--input={}", scratch.file("rows.npy", i32_npy("3, 2", &[1, 2, 3, 4, 5, 6])));
    let expected = succeeds(&["run", FUNCTIONS, "--function=total", &total, &rows]);
    assert_eq!(succeeds(&["run", &path, &total, &rows]), expected);
    assert_eq!(succeeds(&["run", &path, &total, &rows, "--state=sum=total"]), expected);
    succeeds(&["bench", &path, "--runs=1"]);
    fails(&["run", &path, &total, &rows, "--state=1=1"], &["without --state 1=1"]);
    fails(&["bench", &path, "--shape=rows=4x2"], &["[[4, 2]], only for [[2, 2]], [[3, 2]]"]);
}

#[test]
fn every_signature_is_compiled_and_the_default_stays() {
    let scratch = Scratch::new();
    let path = scratch.path("digits.tjit");
    succeeds(&["compile", "examples/digits/model.tflite", "-o", &path]);
    succeeds(&[&["run", &path], &EXPECT_DIGITS[..]].concat());
    assert!(
        succeeds(&["run", &path, "--function=scores", "--dequantize", "--input", DIGITS_INPUT]).contains("f32[10, 10]")
    );
    fails(&["run", &path, "--function=main"], &["'digits', 'scores'"]);
}

/// `examples/linked` links one, and runs it.
#[test]
fn an_object_has_its_code_in_a_text_section() {
    let scratch = Scratch::new();
    let path = scratch.path("2-digits.o");
    for (cpu, system, prefix) in [("armv9-sme", "android", ""), ("apple-m1", "ios", "_"), ("x86-64-v3", "macos", "_")] {
        succeeds(&["compile", DIGITS, "-o", &path, "--cpu", cpu, "--system", system]);
        let bytes = fs::read(&path).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let [symbol] = &Vec::from_iter(file.symbols().filter(ObjectSymbol::is_global))[..] else { panic!("{file:?}") };
        assert_eq!(symbol.name(), Ok(&*format!("{prefix}model_2_digits_tjit")));
        assert_eq!(file.section_by_index(symbol.section_index().unwrap()).unwrap().relocations().count(), 2);
        let part = |kind| file.sections().find(|section| section.kind() == kind).unwrap().data().unwrap();
        let whole = [part(SectionKind::ReadOnlyData), part(SectionKind::Text)].concat();
        assert_eq!(whole, compiled(&Graph::load(DIGITS).unwrap(), &[cpu], &[]));
    }
    fails(&["compile", DIGITS, "-o", &path, "--cpu", &BASELINES.join(",")], &["architectures differ"]);
    fails(&["compile", DIGITS, "-o", &path, "--symbol", "a-b"], &["no name in C"]);
}
