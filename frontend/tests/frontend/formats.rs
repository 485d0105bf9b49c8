//! Every format, in and out. The binary fixtures are by LLVM's and Arm's tools: see `fixtures/make.sh`.

use tosajit_frontend::ElementType::*;
use tosajit_frontend::{
    ElementType, Graph, OpKind, Syntax, Tensor, Version, canonicalize, evaluate, read_bytes, read_bytes_function,
    verify, write_flatbuffer,
};

use crate::support::*;

fn constants(tensors: &[Tensor]) -> Graph {
    let mut graph = Graph::new();
    for (index, tensor) in tensors.iter().enumerate() {
        let value = graph.add_constant(tensor.clone());
        graph.add_output(format!("output_{index}"), value);
    }
    graph
}

#[test]
fn every_tool_gives_the_same_graph() {
    let graph = read(fixture("features.mlir"));
    verify(&graph).unwrap();
    for form in ["generic.mlir", "llvm24.mlir", "llvm22.mlirbc", "llvm24.mlirbc", "tosa"] {
        assert_eq!(printed(&read(fixture(&format!("features.{form}")))), printed(&graph), "{form}");
    }
    round_trips(&graph).for_each(|back| assert_eq!(printed(&back), printed(&graph)));

    let stored = |element: ElementType| {
        let mut tensors = graph.ops().iter().filter_map(|op| graph.constant(*op.results.first()?));
        tensors.find(|tensor| tensor.element() == element).unwrap().clone()
    };
    assert_eq!(stored(I4).ints(), [1, -7, 7]);
    assert_eq!(stored(I48).ints(), [(1 << 47) - 1, -2]);
    assert_eq!(stored(F8E5M2).floats(), [f64::INFINITY, 1.25]);
    assert_eq!(stored(Bool).ints(), [1, 0, 1, 1, 1, 1, 1, 1, 1, 0]);
    assert_eq!(graph.variables()[0].initial, Some(floats(&[1.0, 2.5])));
    assert_eq!(graph.variables()[1].name, "with \"quotes\"");
}

/// Each attribute is spelled as the tool itself prints it.
#[test]
fn each_syntax_is_that_of_its_llvm() {
    let graph = read(fixture("features.mlir"));
    let cases = [
        (Syntax::Llvm22, "features.mlir", "{nan_mode = IGNORE} :"),
        (Syntax::Llvm22, "features.mlir", "{perms = array<i32: 1, 0>} :"),
        (Syntax::Llvm22, "features.mlir", "{axis = 0 : i32} :"),
        (Syntax::Llvm24, "features.llvm24.mlir", " nan_mode<IGNORE> :"),
        (
            Syntax::Llvm24,
            "features.llvm24.mlir",
            " out_pad([0, 1, 0, 0]) stride([1, 2]) acc_type(f32) local_bound(true) :",
        ),
        (Syntax::Llvm24, "features.llvm24.mlir", " values(dense<> : tensor<0xindex>) :"),
        (Syntax::Generic, "features.generic.mlir", "<{mode = #tosa.resize_mode<BILINEAR>}> :"),
        (Syntax::Generic, "features.generic.mlir", "type = f32, var_shape = dense<2> : tensor<1xindex>}> :"),
    ];
    for (syntax, name, part) in cases {
        assert!(fixture_text(name).contains(part) && text(&graph, syntax).contains(part), "{part}");
    }
}

#[test]
fn text_is_the_same_however_it_was_saved() {
    for name in ["features.mlir", "features.llvm24.mlir", "exported.mlir", "old.mlir"] {
        let source = fixture_text(name);
        let saved = [
            source.replace('\n', "\r\n"),
            format!("\u{feff}{source}"),
            source.replace("  ", "\t"),
            source.replace('\n', " // größer \" { <\n"),
        ];
        saved.into_iter().for_each(|saved| assert_eq!(printed(&read(saved)), printed(&read(&*source)), "{name}"));
    }
}

#[test]
fn operators_from_before_1_0_are_upgraded() {
    for name in ["old.mlir", "old.mlirbc", "old.version0.mlirbc"] {
        let graph = read(fixture(name));
        verify(&graph).unwrap();
        assert_eq!(text(&graph, Syntax::Llvm22), fixture_text("upgraded.mlir"), "{name}");
    }
    let cases = [
        ("weight_zp = 4", "weight_zp = 128", "weight_zp must be from -128 to 127, found 128"),
        ("input_zp = 200", "input_zp = -1", "input_zp must be from 0 to 255, found -1"),
        ("-1, 3, 3, 1", "-1, 3, 4, 1", "out_shape is [-1, 3, 4, 1], but the result is a tensor<1x3x3x1xi32>"),
        ("{multiples = array<i64: 1, 3>}", "", "neither 'multiples' nor an operand"),
        (
            "%perms = \"tosa.const\"() <{value = dense<[1, 0]> : tensor<2xi32>}>",
            "%perms = tosa.custom",
            "perms must be",
        ),
        ("-> tensor<?x2xf32>", "-> tensor<?x3xf32>", "invalid fully_connected at line 27"),
    ];
    for (from, to, message) in cases {
        assert_fails(read_bytes(fixture_text("old.mlir").replace(from, to).into()), message);
    }
}

#[test]
fn functions_are_chosen_and_calls_inlined() {
    for name in ["exported.mlir", "exported.mlirbc"] {
        let function = |function: &str| read_bytes_function(fixture(name), Some(function));
        assert_eq!(printed(&read(fixture(name))), printed(&function("flat").unwrap()));
        assert_eq!(function("double").unwrap().ops().len(), 1);
        assert_fails(function("declared"), "has no body");
        assert_fails(function("foreign"), "the type 'memref'");
        assert_fails(
            function("absent"),
            "no function 'absent', only 'declared', 'foreign', 'double', 'forward', 'flat'",
        );
    }
    let edited = |from: &str, to: &str| read_bytes(fixture_text("exported.mlir").replace(from, to).into());
    assert_fails(edited("private @flat", "@flat"), "no function 'main': choose one of 'declared'");
    assert_fails(
        edited("tosa.add %x, %x {some.note = \"ignored\"} : (tensor<2xi32>, ", "call @double(%x) : ("),
        "nest deeper",
    );
    assert_fails(edited("resource<torch.int32_1>", "resource<__elided__>"), "export it with its weights");
    assert_fails(edited("FEFFFFFF", "FEFF"), "the 6 bytes of the resource 'torch.int32_1' are not a tensor<2xi32>");
    assert_fails(read_bytes_function(fixture("features.tosa"), Some("absent")), "no function 'absent', only 'main'");
}

#[test]
fn constants_keep_their_bits_in_every_format() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tensors = Vec::new();
    for element in [Bool, I4, I8, I16, I32, I48, I64, F8E4M3, F8E5M2, F16, BF16, F32] {
        // Listed, in hex, and one element.
        for shape in [&[7, 9][..], &[3, 67], &[]] {
            let values = (0..shape.iter().product()).map(|_| element.wrap(random.i64(..)).to_le_bytes());
            let bytes = values.flat_map(|bytes| bytes.into_iter().take(element.bytes())).collect();
            tensors.push(Tensor::from_bytes(element, shape, bytes));
        }
        tensors.push(tensors[tensors.len() - 1].splat(&[5, 3]));
    }
    // The shortest decimal of the first is another f32 if it is read as an f64 first.
    tensors.push(Tensor::from_bytes(F32, &[3], [0x15AE_43FD_u32, 1, 0x8000_0000].map(u32::to_le_bytes).concat()));
    for graph in round_trips(&constants(&tensors)) {
        for (port, tensor) in graph.outputs().iter().zip(&tensors) {
            assert_eq!(graph.constant(port.value), Some(tensor));
        }
    }
    let doubles = [Tensor::from_floats(F64, &[3], [0.1, 1e300, f64::NAN])];
    let graph = read(printed(&constants(&doubles)));
    assert_eq!(graph.constant(graph.outputs()[0].value), Some(&doubles[0]));
}

#[test]
fn names_stay_text_and_ports_stay_apart() {
    let names = ["\"}) \\ \n\u{1b}[2J größer", "", "same", "same"];
    let mut graph = Graph::new();
    let input = graph.add_input(names[0], I32, &[1]);
    let sum = graph.add_op(OpKind::Add, &[input, input], attributes!(), I32, &[1]);
    names[1..].iter().zip([sum, sum, input]).for_each(|(name, value)| graph.add_output(*name, value));
    let port_names =
        |graph: &Graph| graph.inputs().iter().chain(graph.outputs()).map(|port| port.name.clone()).collect::<Vec<_>>();
    for syntax in SYNTAXES {
        assert!(text(&graph, syntax).bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
        assert_eq!(port_names(&read(text(&graph, syntax))), names);
    }
    assert_eq!(port_names(&read(flatbuffer(&graph))), [names[0], "_1", "same", "same_2"]);
    for graph in round_trips(&graph) {
        assert_eq!(evaluate(&graph, &[vector(I32, &[3])]).unwrap(), [6, 6, 3].map(|value| vector(I32, &[value])));
    }
}

#[test]
fn an_unsigned_cast_means_the_same_without_its_attribute() {
    for (from, to, expected) in [(I8, I32, 255), (I8, F32, 255), (I16, I8, -1), (I32, I64, u32::MAX.into())] {
        let expected = vector(to, &[expected, 5]);
        let graph = single(OpKind::Cast, &[vector(from, &[-1, 5])], attributes!(InputUnsigned: true), &expected);
        assert!(!text(&graph, Syntax::Llvm22).contains("input_unsigned"));
        round_trips(&graph).for_each(|graph| assert_eq!(evaluate(&graph, &[]).unwrap()[0], expected));
    }
}

#[test]
fn a_flatbuffer_is_refused_what_it_cannot_say() {
    let cases = [
        (constants(&[zeros(F64, &[2])]), "no type for a tensor<2xf64>"),
        (constants(&[zeros(I8, &[1 << 20, 1 << 20])]), "no splats"),
        (constants(&[zeros(I8, &[1 << 31])]), "one is 2147483648"),
    ];
    for (graph, part) in cases {
        let message = write_flatbuffer(&graph, Version::V1_0, &mut Vec::new()).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_small_file_cannot_ask_for_much() {
    let chain = |link: &dyn Fn(usize) -> String| (0..60).map(link).collect::<String>();
    let calls =
        chain(&|n| format!("func.func @f{n}() {{ call @f{0}() : () -> () call @f{0}() : () -> () return }}", n + 1));
    let calls = calls + "func.func @f60() { return }";
    assert_fails(read_bytes_function(calls.into(), Some("f0")), "expands to over 32 times");
    let aliases: String = (0..100_000).map(|n| format!("#a{} = [#a{n}, #a{n}]\n", n + 1)).collect();
    assert_fails(read_bytes(aliases.into()), "nesting is deeper than 64");
    let regions = "\"tosa.cond_if\"() ({".repeat(100_000);
    assert_fails(read_bytes(regions.into()), "nesting is deeper than 64");
    assert_fails(read_bytes(format!("!t = tensor<{}i8>", "1x".repeat(65)).into()), "a rank of 65");

    // A branch takes the name of the graph.
    let mut file = flatbuffer(&read(fixture("features.mlir")));
    let name = file.windows(14).position(|window| window == b"\x0A\0\0\0else_graph").unwrap();
    file[name..][..9].copy_from_slice(b"\x04\0\0\0main\0");
    assert_fails(read_bytes(file), "two regions are named 'main'");
}

/// Whether the bytes get through every stage.
fn survives(bytes: Vec<u8>) -> bool {
    let Some(graph) = read_bytes(bytes).ok().filter(|graph| verify(graph).is_ok()) else { return false };
    verify(&read(printed(&graph))).unwrap();
    verify(&canonicalize(graph, Default::default())).unwrap();
    true
}

#[test]
fn a_corrupt_file_gives_an_error_or_a_valid_graph() {
    let mut generator = fastrand::Rng::with_seed(1);
    let mut random = |below: usize| generator.usize(..below);
    let rounds = std::env::var("TOSAJIT_TEST_MUTATIONS").map_or(300, |rounds| rounds.parse().unwrap());
    let names = "layers.tosa layers.mlir features.tosa features.llvm24.mlir features.llvm24.mlirbc old.mlir old.mlirbc \
        exported.mlir exported.mlirbc sub_channel.mlirbc";
    for name in names.split(' ') {
        let file = fixture(name);
        let corrupt = |_: &usize| {
            let mut bytes = file.clone();
            for _ in 0..=random(2) {
                let (at, other) = (random(bytes.len()), random(bytes.len()));
                match random(8) {
                    0 => bytes[at] = [0, 0xFF][random(2)],
                    1 => bytes[at] = bytes[other],
                    2 => drop(bytes.drain(at..bytes.len().min(at + random(40)))),
                    3 => drop(bytes.splice(at..at, file.iter().copied().skip(other).take(random(40)))),
                    _ => bytes[at] ^= 1 << random(8),
                }
            }
            survives(bytes)
        };
        let survivors = (0..rounds).filter(corrupt).count();
        assert!((1..rounds).contains(&survivors), "{survivors} of {name} survived");
    }
}

#[test]
fn truncated_bytecode_is_refused() {
    let file = fixture("exported.mlirbc");
    assert!((0..file.len()).all(|length| read_bytes(file[..length].to_vec()).is_err()));
}
