//! Small files that ask for vast things. Each ends quickly, within 2 GB of address space, and says which limit it met.

use std::fmt::Write;
use std::process::Command;
use std::thread;

use tosajit::{Error, Graph, Input, Options, Output};

use crate::support::{Scratch, command, identity, is_alone, noise, succeeds};

/// The status and the messages of `emit --stage plan`, or of `arguments`, on a model.
fn capped(text: &str, arguments: &[&str]) -> (Option<i32>, String) {
    let scratch = Scratch::new();
    let arguments = if arguments.is_empty() { &["emit", "--stage", "plan"] } else { arguments };
    let plain = command(&[arguments, &[&scratch.file("model.mlir", text)]].concat());
    // An emulator needs more address space than that for itself.
    let cap = if plain.get_program() == env!("CARGO_BIN_EXE_tosajit") { "2000000" } else { "unlimited" };
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("ulimit -v {cap} && exec \"$@\""), "sh"])
        .arg(plain.get_program())
        .args(plain.get_args());
    let output = shell.output().unwrap();
    (output.status.code(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

#[track_caller]
fn assert_refused(text: &str, arguments: &[&str], words: &str) {
    let (status, message) = capped(text, arguments);
    assert!(status == Some(1) && message.contains(words), "{status:?}: {message:.400}");
}

#[track_caller]
fn plan_of(text: &str) -> String {
    let (status, plan) = capped(text, &[]);
    assert_eq!(status, Some(0), "{plan:.400}");
    plan
}

/// The bytes that a plan's first line gives after `label`.
fn figure(plan: &str, label: &str) -> usize {
    plan.split(label).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

fn constant(name: &str, values: &str, ty: &str) -> String {
    format!("%{name} = \"tosa.const\"() <{{values = dense<{values}> : tensor<{ty}>}}> : () -> tensor<{ty}>\n")
}

fn shape(name: &str, entries: &[usize]) -> String {
    let count = entries.len();
    format!(
        "%{name} = tosa.const_shape {{values = dense<{entries:?}> : tensor<{count}xindex>}} : () -> !tosa.shape<{count}>\n"
    )
}

/// A function from `%x` to `%y`.
fn function(input: &str, body: &str, output: &str) -> String {
    format!("func.func @main(%x: tensor<{input}>) -> tensor<{output}> {{\n{body}\nreturn %y : tensor<{output}>\n}}")
}

#[test]
fn deep_nesting_is_refused() {
    let open = "%y = \"tosa.cond_if\"(%x) ({\n".repeat(100_000);
    assert_refused(&function("i1", &open, "i1"), &[], "64");
    assert_refused(
        &function("i1", &constant("y", &("[".repeat(100_000) + "1" + &"]".repeat(100_000)), "i1"), "i1"),
        &[],
        "64",
    );
}

#[test]
fn a_high_rank_and_a_count_that_overflows_are_refused() {
    assert_refused(&identity("1x1x1x1x1x1x1x1x1xi8"), &[], "the limit is 8");
    assert_refused(&identity("4294967296x4294967296x16xi8"), &[], "2147483647 bytes");
    assert_refused(
        &identity("?x?x?xi8"),
        &["emit", "--stage=plan", "--shape=4294967296x4294967296x16"],
        "2147483647 bytes",
    );
}

#[test]
fn a_splat_a_pad_or_a_tile_past_the_largest_tensor_is_refused() {
    let splat = constant("y", "1", "100000x100000xi8");
    let tile =
        shape("s", &[1 << 20, 1 << 20]) + "%y = tosa.tile %x, %s : (tensor<2x2xi8>, !tosa.shape<2>) -> tensor<?x?xi8>";
    let pad = shape("s", &[1 << 20; 4]) + &constant("z", "0", "1xi8");
    let pad = pad + "%y = tosa.pad %x, %s, %z : (tensor<2x2xi8>, !tosa.shape<4>, tensor<1xi8>) -> tensor<?x?xi8>";
    for (body, output) in [(splat, "100000x100000xi8"), (tile, "?x?xi8"), (pad, "?x?xi8")] {
        assert_refused(&function("2x2xi8", &body, output), &[], "2147483647 bytes");
    }
}

#[test]
fn a_vast_splat_takes_no_memory_to_compile() {
    let weights = constant("w", "1.0", "1x20000x20000xf32") + &constant("z", "0.0", "1xf32");
    let product = "%y = tosa.matmul %x, %w, %z, %z
        : (tensor<1x1x20000xf32>, tensor<1x20000x20000xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x20000xf32>";
    let gather = "%y = tosa.gather %w, %x : (tensor<1x20000x20000xf32>, tensor<1x1xi32>) -> tensor<1x1x20000xf32>";
    for (input, body) in [("1x1x20000xf32", product), ("1x1xi32", gather)] {
        let plan = plan_of(&function(input, &(weights.clone() + body), "1x1x20000xf32"));
        assert!(figure(&plan, "constants:") < 1 << 20, "{plan}");
    }
}

#[test]
fn vast_sums_of_i48_end_quickly() {
    let product = |weights: &str, depth: usize, columns: usize| {
        let types = format!("tensor<1x1x{depth}xi16>, tensor<1x{depth}x{columns}xi16>, tensor<1xi16>, tensor<1xi16>");
        let body = constant("w", weights, &format!("1x{depth}x{columns}xi16")) + &constant("z", "0", "1xi16");
        let body = body + &format!("%y = tosa.matmul %x, %w, %z, %z : ({types}) -> tensor<1x1x{columns}xi48>");
        function(&format!("1x1x{depth}xi16"), &body, &format!("1x1x{columns}xi48"))
    };
    assert!(figure(&plan_of(&product("30000", 1, 67_000_000)), "constants:") < 1 << 20);
    assert_refused(&product("30000", 1_000_000_000, 1), &[], "512 MiB");
}

#[test]
fn a_fold_that_would_blow_up_is_left_to_the_kernels() {
    let body = constant("c", "[[1, 2], [3, 4]]", "2x2xi8") + &shape("s", &[20_000, 20_000]);
    let body = body + "%y = tosa.tile %c, %s : (tensor<2x2xi8>, !tosa.shape<2>) -> tensor<40000x40000xi8>";
    let plan = plan_of(&function("i1", &body, "40000x40000xi8"));
    assert!(figure(&plan, "constants:") < 1000, "{plan}");
}

#[test]
fn vast_tables_are_refused() {
    let argmax = "%y = tosa.argmax %x {axis = 0 : i32} : (tensor<2000000000xi8>) -> tensor<i32>";
    assert_refused(&function("2000000000xi8", argmax, "i32"), &[], "512 MiB");
    let fft = "%y, %i = tosa.rfft2d %x : (tensor<1x1x268435456xf32>) -> (tensor<1x1x?xf32>, tensor<1x1x?xf32>)";
    assert_refused(&function("1x1x268435456xf32", fft, "1x1x?xf32"), &[], "512 MiB");
}

#[test]
fn a_pool_neither_stores_nor_walks_a_vast_padding() {
    let pool = "%y = tosa.max_pool2d %x
        {kernel = array<i64: 100000, 100000>, stride = array<i64: 99999, 99999>, pad = array<i64: 99999, 99999, 99999, 99999>}
        : (tensor<1x1x1x1xi8>) -> tensor<1x2x2x1xi8>";
    let graph = Graph::from_bytes(function("1x1x1x1xi8", pool, "1x2x2x1xi8")).unwrap();
    let (model, mut y) = (graph.compile(&Options::new().memory_limit(4096)).unwrap(), [0i8; 4]);
    model.session().unwrap().run(&[Input::new(&[-7i8])], &mut [Output::new(&mut y)]).unwrap();
    assert_eq!(y, [-7; 4]);
}

#[test]
fn a_vast_padding_between_taps_is_refused() {
    let body = constant("z", "0.0", "1xf32")
        + &constant("w", "[[[[1.0], [2.0]], [[3.0], [4.0]]]]", "1x2x2x1xf32")
        + "%y = tosa.conv2d %x, %w, %z, %z, %z {acc_type = f32, dilation = array<i64: 99999, 99999>,
             stride = array<i64: 99999, 99999>, pad = array<i64: 99999, 99999, 99999, 99999>}
           : (tensor<1x1x1x1xf32>, tensor<1x2x2x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>";
    assert_refused(&function("1x1x1x1xf32", &body, "1x2x2x1xf32"), &[], "2^32 elements");
}

#[test]
fn an_arena_that_cannot_be_had_is_an_error() {
    // Both scatters need all their values in memory.
    let body = shape("s", &[1, 2_000_000_000, 1])
        + &constant("i", "0", "1x1xi32")
        + "%a = tosa.tile %x, %s : (tensor<1x1x1xi8>, !tosa.shape<3>) -> tensor<1x?x1xi8>
           %b = tosa.scatter %a, %i, %x : (tensor<1x?x1xi8>, tensor<1x1xi32>, tensor<1x1x1xi8>) -> tensor<1x?x1xi8>
           %c = tosa.scatter %b, %i, %x : (tensor<1x?x1xi8>, tensor<1x1xi32>, tensor<1x1x1xi8>) -> tensor<1x?x1xi8>
           %y = tosa.gather %c, %i : (tensor<1x?x1xi8>, tensor<1x1xi32>) -> tensor<1x1x1xi8>";
    let text = function("1x1x1xi8", &body, "1x1x1xi8");
    assert_refused(&text, &["bench", "--memory-limit=100"], "the limit is 104857600");
    if cfg!(target_arch = "x86_64") {
        assert_refused(&text, &["bench"], "cannot allocate");
    }
}

#[test]
fn weights_that_many_operators_share_are_kept_once() {
    let hex: String = noise(128 * 128 * 4).iter().map(|byte| format!("{:02X}", byte & 0x3f)).collect();
    let mut body = constant("w", &format!("\"0x{hex}\""), "1x128x128xf32") + &constant("z", "0.0", "1xf32");
    let types = "(tensor<1x4x128xf32>, tensor<1x128x128xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x128xf32>";
    let names: Vec<String> =
        ["x".into()].into_iter().chain((1..20).map(|step| format!("v{step}"))).chain(["y".into()]).collect();
    names
        .windows(2)
        .for_each(|pair| writeln!(body, "%{} = tosa.matmul %{}, %w, %z, %z : {types}", pair[1], pair[0]).unwrap());
    let plan = plan_of(&function("1x4x128xf32", &body, "1x4x128xf32"));
    assert!(figure(&plan, "constants:") < 2 * 128 * 128 * 4, "{plan}");
}

/// A recursion on the depth would overflow this stack.
#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: usize = 6000;
    let steps = [
        ["tosa.reverse {} {axis = 0 : i32} : (T) -> T", "tosa.transpose {} {perms = array<i32: 1, 0>} : (T) -> T"],
        ["tosa.bitwise_xor {}, %x : (T, T) -> T", "tosa.bitwise_not {} : (T) -> T"],
    ];
    for step in steps {
        let name = |index: usize| match index {
            0 => "%x".into(),
            LENGTH => "%y".into(),
            _ => format!("%v{index}"),
        };
        let line = |index: usize| format!("{} = {}\n", name(index + 1), step[index % 2].replace("{}", &name(index)));
        let body: String = (0..LENGTH).map(line).collect();
        let text = function("2x2xi32", &body.replace('T', "tensor<2x2xi32>"), "2x2xi32");
        let run = move || {
            let mut session = Graph::from_bytes(text).unwrap().compile(&Options::new()).unwrap().session().unwrap();
            let mut output = [0; 4];
            session.run(&[Input::new(&[1, 2, 3, 4])], &mut [Output::new(&mut output)]).unwrap();
            output
        };
        // Either pair of steps comes full circle after four turns.
        assert_eq!(thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap(), [1, 2, 3, 4]);
    }
}

/// Multiplies an input of type `input` by 2 MiB of weights, of which each is `written` so.
fn weighted(input: &str, written: &str) -> String {
    let body = constant("w", written, "1x512x1024xf32")
        + &constant("z", "0.0", "1xf32")
        + &format!(
            "%y = tosa.matmul %x, %w, %z, %z
               : (tensor<{input}>, tensor<1x512x1024xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x1024xf32>"
        );
    function(input, &body, "1x?x1024xf32")
}

#[test]
fn the_memory_limit_covers_constants() {
    let dense = format!("\"0x{}\"", "0000803F00000040".repeat(256 * 1024));
    // A splat takes its memory only when it is packed.
    for text in [weighted("1x8x512xf32", &dense), weighted("1x?x512xf32", &dense), weighted("1x8x512xf32", "0.5")] {
        assert_refused(&text, &["bench", "--memory-limit=1"], "the constants need");
        let (graph, options) = (Graph::from_bytes(text).unwrap(), Options::new().memory_limit(1 << 20));
        assert!(matches!(graph.compile(&options), Err(Error::Resources { .. })));
        assert!(matches!(graph.support(&options).reasons(), [Error::Resources { .. }]));
        assert!(graph.support(&options.memory_limit(3 << 20)).is_supported());
    }
}

/// Does `work` with only so many more bytes of address space.
#[cfg(target_os = "linux")]
fn with_room<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let used = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB")).unwrap();
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let lowered = (used.trim().parse::<usize>().unwrap() * 1024 + bytes) as u64;
    // SAFETY: each call is given a limit to read or write.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &raw mut usual), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: lowered, ..usual }), 0);
        let result = work();
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &raw const usual), 0);
        result
    }
}

#[test]
#[cfg(target_os = "linux")]
fn reading_and_folding_survive_a_lack_of_memory() {
    // More than the allocator can have in reserve.
    const LARGE: usize = 80 << 20;
    if !is_alone("limits::reading_and_folding_survive_a_lack_of_memory") {
        return;
    }
    let holding = |ty: &str, bytes: usize, body: &str| {
        function("1xi8", &(constant("c", &format!("\"0x{}\"", "01".repeat(bytes)), ty) + body), ty)
    };
    let returning =
        |ty: &str, bytes| holding(ty, bytes, &format!("%y = tosa.identity %c : (tensor<{ty}>) -> tensor<{ty}>"));
    let is_refused = |result| matches!(result, Err(Error::Resources { .. }));

    let (scratch, hex) = (Scratch::new(), returning(&format!("{LARGE}xi8"), LARGE));
    let path = scratch.file("large.mlir", &hex);
    assert!(is_refused(with_room(8 << 20, || Graph::load(&path))));
    assert!(is_refused(with_room(8 << 20, || Graph::from_bytes(hex))));
    // Each bit becomes a byte.
    let bits = returning(&format!("{LARGE}xi1"), LARGE / 8);
    assert!(is_refused(with_room(24 << 20, || Graph::from_bytes(bits))));

    // The evaluator would hold these in 8 bytes each, so the kernel inverts them.
    let ty = format!("{}xi8", LARGE / 8);
    let text = holding(&ty, LARGE / 8, &format!("%y = tosa.bitwise_not %c : (tensor<{ty}>) -> tensor<{ty}>"));
    let graph = Graph::from_bytes(text).unwrap();
    let model = with_room(64 << 20, || graph.compile(&Options::new())).unwrap();
    assert!(crate::support::run(&model, &[0]) == vec![0xFE; LARGE / 8]);
}

#[test]
#[cfg(target_os = "linux")]
fn lowering_survives_a_lack_of_memory() {
    // Of 80 MiB each, which is more than the allocator can have in reserve.
    const ROWS: usize = 20 << 10;
    if !is_alone("limits::lowering_survives_a_lack_of_memory") {
        return;
    }
    let pattern = |bytes: usize| format!("\"0x{}\"", "01020304".repeat(bytes / 4 - 1) + "00000000");
    let product = |element: &str, result: &str, values: &str| {
        let (a, b, y) =
            (format!("1x1x{ROWS}x{element}"), format!("1x{ROWS}x1024x{element}"), format!("1x1x1024x{result}"));
        let zero = constant("z", if element == "i16" { "0" } else { "0.0" }, &format!("1x{element}"));
        let types = format!("tensor<{a}>, tensor<{b}>, tensor<1x{element}>, tensor<1x{element}>");
        let matmul = format!("%y = tosa.matmul %x, %w, %z, %z : ({types}) -> tensor<{y}>");
        function(&a, &(constant("w", values, &b) + &zero + &matmul), &y)
    };
    let ty = format!("{ROWS}x4096xi8");
    let xor = format!("%y = tosa.bitwise_xor %x, %c : (tensor<{ty}>, tensor<{ty}>) -> tensor<{ty}>");
    for (what, text) in [
        ("packing", product("f32", "f32", "0.5")),
        ("decoding", product("f16", "f32", &pattern(ROWS * 2048))),
        ("splitting", product("i16", "i48", &pattern(ROWS * 2048))),
        ("placing", function(&ty, &(constant("c", &pattern(ROWS * 4096), &ty) + &xor), &ty)),
    ] {
        let graph = Graph::from_bytes(text).unwrap();
        let result = with_room(16 << 20, || graph.compile(&Options::new()).map(drop));
        assert!(matches!(result, Err(Error::Resources { .. })), "{what}: {result:?}");
    }
}

#[test]
fn tiles_do_not_flow_by_millions_of_tiny_calls() {
    let (x, y) = ("tensor<2x1x3x400001x5xi8>", "tensor<4x3x3x400001x10xi8>");
    let text = format!(
        "func.func @main(%x: {x}) -> {y} {{
           %times = tosa.const_shape {{values = dense<[2, 3, 1, 1, 2]> : tensor<5xindex>}} : () -> !tosa.shape<5>
           %flipped = tosa.bitwise_not %x : ({x}) -> {x}
           %y = tosa.tile %flipped, %times : ({x}, !tosa.shape<5>) -> {y}
           return %y : {y}
         }}"
    );
    let plan = succeeds(&["emit", &Scratch::new().file("tile.mlir", text), "--stage", "plan", "--cpu", "znver4"]);
    assert!(plan.contains("tile") && !plan.contains("for each"), "{plan}");
}
