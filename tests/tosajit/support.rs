//! Small models, `.npy` files, and a way to call the command.

use std::fs;
use std::io::Write;
use std::process::{Command, Output};

use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use tempfile::TempDir;
use tosajit::{Graph, Input, Model, Options};

pub const COLLATZ: &str = "examples/collatz.mlir";
pub const DIGITS: &str = "examples/digits/model.mlir";
pub const DIGITS_INPUT: &str = "examples/digits/input.npy";
pub const EMBEDDING: &str = "examples/embedding/model.mlir";

/// `a - b`, for 2x3 tensors of `element`.
pub fn subtraction(element: &str) -> String {
    let ty = format!("tensor<2x3x{element}>");
    format!(
        r#"func.func @main(%a: {ty}, %b: {ty}) -> {ty} attributes {{tf.entry_function = {{inputs = "a,b", outputs = "d"}}}} {{
             %d = tosa.sub %a, %b : ({ty}, {ty}) -> {ty}
             return %d : {ty}
           }}"#
    )
}

/// Returns its input, whose type is `tensor<{ty}>`.
pub fn identity(ty: &str) -> String {
    format!("func.func @main(%x: tensor<{ty}>) -> tensor<{ty}> {{ return %x : tensor<{ty}> }}")
}

/// A padded 3x3 convolution of 1x32x32x16 int8 to int32, which is large enough to be split over threads.
pub fn convolution() -> String {
    let weights: String = noise(32 * 9 * 16).iter().map(|byte| format!("{byte:02X}")).collect();
    format!(
        r#"func.func @main(%x: tensor<1x32x32x16xi8>) -> tensor<1x32x32x32xi32> {{
             %w = "tosa.const"() <{{values = dense<"0x{weights}"> : tensor<32x3x3x16xi8>}}> : () -> tensor<32x3x3x16xi8>
             %b = "tosa.const"() <{{values = dense<7> : tensor<32xi32>}}> : () -> tensor<32xi32>
             %z = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
             %y = tosa.conv2d %x, %w, %b, %z, %z
               {{acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}}
               : (tensor<1x32x32x16xi8>, tensor<32x3x3x16xi8>, tensor<32xi32>, tensor<1xi8>, tensor<1xi8>)
               -> tensor<1x32x32x32xi32>
             return %y : tensor<1x32x32x32xi32>
           }}"#
    )
}

pub fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes as u32).map(|index| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

pub fn compile(text: &str, options: &Options) -> Model {
    Graph::from_bytes(text).unwrap().compile(options).unwrap()
}

/// The only output for the only input, from a new session.
pub fn run(model: &Model, input: &[u8]) -> Vec<u8> {
    let mut output = vec![0; model.outputs()[0].byte_len()];
    let outputs = &mut [tosajit::Output::from_bytes(&mut output)];
    model.session().unwrap().run(&[Input::from_bytes(input)], outputs).unwrap();
    output
}

/// A `.npy` file with this header, whatever it says.
pub fn raw_npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16 + 1).to_le_bytes()[..], header.as_bytes(), b"\n", data].concat()
}

pub fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    raw_npy(&format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}"), data)
}

pub fn i32_npy(shape: &str, values: &[i32]) -> Vec<u8> {
    npy("<i4", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

pub fn f32_npy(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("<f4", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

/// A `.npz` file of these `.npy` files.
pub fn npz(arrays: &[(&str, &Vec<u8>)], compressed: bool) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, array) in arrays {
        let (name, method) =
            (format!("{name}.npy"), if compressed { CompressionMethod::DEFLATE } else { CompressionMethod::STORE });
        let (mut entry, config) = archive.new_file(&*name).compression_method(method).start().unwrap();
        let packer: Box<dyn Write> = if compressed {
            Box::new(DeflateEncoder::new(&mut entry, Default::default()))
        } else {
            Box::new(&mut entry)
        };
        let mut writer = config.wrap(packer);
        writer.write_all(array).unwrap();
        let (packer, descriptor) = writer.finish().unwrap();
        drop(packer);
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

/// A folder that is removed when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

/// The command, under the emulator if the tests are.
pub fn command(arguments: &[&str]) -> Command {
    let runner = std::env::var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER").ok();
    let runner = runner.filter(|_| cfg!(target_arch = "aarch64")).unwrap_or_default();
    let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_tosajit")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(arguments);
    command
}

pub fn finish(arguments: &[&str]) -> Output {
    command(arguments).output().unwrap()
}

/// What the command prints, which must succeed.
#[track_caller]
pub fn succeeds(arguments: &[&str]) -> String {
    let output = finish(arguments);
    assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts status 1, and one line of error that has all of `words`.
#[track_caller]
pub fn fails(arguments: &[&str], words: &[&str]) {
    let output = finish(arguments);
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{arguments:?}: {error}");
    assert!(error.starts_with("error: ") && !error.trim_end().contains(char::is_control), "{error:?}");
    assert!(words.iter().all(|word| error.contains(word)), "{error:?} lacks one of {words:?}");
}

/// Whether the test of this `name` has a process to itself. If not, this runs it in one.
pub fn is_alone(name: &str) -> bool {
    if std::env::var_os("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER").is_some() && cfg!(target_arch = "aarch64") {
        eprintln!("skipped: the process would be the emulator's");
        return false;
    }
    if std::env::var_os("TOSAJIT_TEST_ALONE").is_some() {
        return true;
    }
    let mut alone = Command::new(std::env::current_exe().unwrap());
    let output = alone.args([name, "--exact", "--nocapture"]).env("TOSAJIT_TEST_ALONE", "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{output:?}");
    println!("{printed}");
    false
}

/// Its address and its length.
pub fn largest_constant(model: &Model) -> (usize, usize) {
    let largest = tosajit::internal::program(model).constants().iter().max_by_key(|bytes| bytes.len()).unwrap();
    (largest.as_ptr().addr(), largest.len())
}
