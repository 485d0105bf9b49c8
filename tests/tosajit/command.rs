//! The command, given what it asks for.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use npyz::NpyFile;
use serde_json::Value;

use crate::support::*;

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&succeeds(arguments)).unwrap()
}

#[test]
fn the_examples_give_what_the_reference_model_does() {
    for example in ["digits", "embedding"] {
        let [model, input, expected] =
            ["model.mlir", "input.npy", "expected.npy"].map(|f| format!("examples/{example}/{f}"));
        for flags in [&[][..], &["--backend", "cranelift"], &["--no-fold", "--threads", "2"]] {
            let printed = succeeds(&[&["run", &model, "--input", &input, "--expect", &expected], flags].concat());
            assert!(printed.ends_with("output 0 is as expected\n"), "{printed}");
        }
    }
}

#[test]
fn a_small_output_is_printed_in_full_and_a_large_one_in_outline() {
    assert_eq!(
        succeeds(&["run", DIGITS, "--input", DIGITS_INPUT]),
        "output 0: 'digits' i32[10]\n  0 1 2 3 4 5 6 7 8 9\n"
    );

    let scratch = Scratch::new();
    let mut values = [1.5; 300];
    (values[0], values[2], values[3], values[207]) = (f32::NAN, -2.0, 0.5, 6.0);
    let model = scratch.file("model.mlir", identity("3x100xf32"));
    assert_eq!(
        succeeds(&["run", &model, "--input", &scratch.file("x.npy", f32_npy("3, 100", &values))]),
        "output 0: 'output_0' f32[3, 100]\n  NaN 1.5 -2.0 0.5 1.5 1.5 1.5 1.5 ...\n  \
         min -2.0 at [0, 2], max 6.0 at [2, 7], mean 1.5\n  NaN: 1 of 300\n"
    );
}

#[test]
fn inputs_go_by_name_or_position_and_outputs_to_a_new_folder() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", subtraction("i32"));
    let a = scratch.file("a=1.npy", i32_npy("2, 3", &[10, 20, 30, 40, 50, 60]));
    let b = scratch.file("b.npy", i32_npy("2, 3", &[1, 2, 3, 4, 5, 6]));
    let (named_a, named_b) = (format!("a={a}"), format!("b={b}"));
    for (round, [first, second]) in [[&a, &b], [&named_b, &named_a], [&b, &named_a]].into_iter().enumerate() {
        let folder = scratch.path(&format!("out/{round}"));
        assert_eq!(succeeds(&["run", &model, "--input", first, "--input", second, "--output-dir", &folder]), "");
        let written = NpyFile::new(fs::File::open(format!("{folder}/output_0.npy")).unwrap()).unwrap();
        assert_eq!(written.shape(), [2, 3]);
        assert_eq!(written.into_vec::<i32>().unwrap(), [9, 18, 27, 36, 45, 54]);
    }
}

#[test]
fn order_endianness_signedness_and_version_do_not_change_an_input() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", identity("2x3x2xi16"));
    let rows: [i16; 12] = [-1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 300];
    let columns: [i16; 12] = [-1, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 300];
    let plain = npy("<i2", "2, 3, 2", rows.map(i16::to_le_bytes).as_flattened());
    let expected = scratch.file("expected.npy", &plain);
    let fortran = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 2), }";
    for variant in [
        npy("<u2", "2, 3, 2", rows.map(i16::to_le_bytes).as_flattened()),
        npy(">i2", "2, 3, 2", rows.map(i16::to_be_bytes).as_flattened()),
        raw_npy(fortran, columns.map(i16::to_be_bytes).as_flattened()),
        [b"\x93NUMPY\x02\x00", &plain[8..10], &[0, 0], &plain[10..]].concat(),
        [b"\x93NUMPY\x03\x00", &plain[8..10], &[0, 0], &plain[10..]].concat(),
    ] {
        succeeds(&["run", &model, "--input", &scratch.file("x.npy", variant), "--expect", &expected]);
    }
}

#[test]
fn small_floats_are_read_as_ml_dtypes_saves_them() {
    let scratch = Scratch::new();
    for (element, dtype, data) in
        [("bf16", "<V2", &[0xC0, 0x3F][..]), ("f8E4M3FN", "<V1", &[0x3C]), ("f8E5M2", "<f1", &[0x3E])]
    {
        let model = scratch.file(&format!("{element}.mlir"), identity(&format!("1x{element}")));
        assert!(
            succeeds(&["run", &model, "--input", &scratch.file("x.npy", npy(dtype, "1,", data))]).ends_with(" 1.5\n")
        );
    }
    let words = ["holds float8_e5m2[1]", "astype(ml_dtypes.float8_e4m3fn)"];
    fails(&["run", &scratch.path("f8E4M3FN.mlir"), "--input", &scratch.path("x.npy")], &words);
}

#[test]
fn expect_is_exact_for_integers_and_close_for_floats() {
    let scratch = Scratch::new();
    let wrong = scratch.file("wrong.npy", i32_npy("10,", &[0, 1, 2, 8, 4, 5, 6, 1, 8, 9]));
    fails(
        &["run", DIGITS, "--input", DIGITS_INPUT, "--expect", &wrong],
        &["2 of 10", "the worst, at [7], is 7 and not 1, an error of 6"],
    );

    let model = scratch.file("model.mlir", identity("4xf32"));
    let input = scratch.file("x.npy", f32_npy("4,", &[100.0, 1.0, f32::NAN, f32::INFINITY]));
    let expect = |values: [f32; 4]| scratch.file("y.npy", f32_npy("4,", &values));
    succeeds(&["run", &model, "--input", &input, "--expect", &expect([100.0, 1.0001, f32::NAN, f32::INFINITY])]);
    fails(&["run", &model, "--input", &input, "--expect", &expect([100.0, 1.02, 0.0, f32::INFINITY])], &["2 of 4"]);
}

#[test]
fn masks_do_not_loosen_the_check_of_other_values() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", identity("?xf32"));
    let file = |name: &str, values: [f32; 4], masks: &[f32]| {
        scratch.file(name, f32_npy(&format!("{},", 4 + masks.len()), &[&values, masks].concat()))
    };
    let added: Vec<f32> = (0..1000).map(|score| -1e4 + score as f32 / 100.0).collect();
    for masks in [&[-1e9][..], &[f32::MIN; 1000], &[f32::NEG_INFINITY; 1000], &[-100.0; 1000], &added, &[0.0; 1000]] {
        let expected = file("y.npy", [1.0, 2.0, 3.0, 1e-7], masks);
        let run = ["run", &model, "--input", &scratch.path("x.npy"), "--expect", &expected];
        file("x.npy", [-5000.0, 7.0, 3.002, 1e-3], masks);
        fails(&run, &["4 of", "at [0], is -5000.0 and not 1.0"]);
        // A value near zero has the rounding error of its larger terms.
        file("x.npy", [1.00001, 2.0, 3.0, -1e-6], masks);
        succeeds(&run);
    }
}

#[test]
fn no_output_replaces_a_file_that_the_command_reads() {
    let scratch = Scratch::new();
    let content = i32_npy("2,", &[7, 8]);
    let (model, input) = (scratch.file("m.mlir", identity("2xi32")), scratch.file("x.npy", i32_npy("2,", &[1, 2])));
    let (folder, kept) = (scratch.path("new/.."), scratch.file("output_0.npy", &content));
    let (link, named) = (scratch.path("link.npy"), format!("output_0={kept}"));
    fs::hard_link(&kept, &link).unwrap();
    let run = ["run", &model, "--output-dir", &folder];
    for expected in [&kept, &link, &named] {
        fails(&[&run[..], &["--input", &input, "--expect", expected]].concat(), &["would replace the expected output"]);
    }
    fails(&[&run[..], &["--input", &kept]].concat(), &["would replace the input"]);
    fails(&["bench", &model, "--input", &kept, "--trace", &link], &["would replace the input"]);
    fails(&["bench", &model, "--trace", &model], &["would replace the model"]);
    let files = ["--ifm_name=input_0", "--ifm_file", &kept, "--ofm_name=output_0", "--ofm_file", &link];
    let refusal = finish(&[&["refmodel", "--tosa_file", &model], &files[..]].concat());
    assert!(String::from_utf8(refusal.stderr).unwrap().contains("would replace the test's file"));
    assert_eq!(fs::read(&kept).unwrap(), content);

    fs::copy(&model, &kept).unwrap();
    fails(&["run", &kept, "--input", &input, "--output-dir", &folder], &["would replace the model"]);
}

#[test]
fn outputs_are_replaced_together_or_not_at_all() {
    let scratch = Scratch::new();
    let two = "func.func @main(%x: tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>) {
                 return %x, %x : tensor<1xi32>, tensor<1xi32>
               }";
    let (model, input) = (scratch.file("m.mlir", two), scratch.file("x.npy", i32_npy("1,", &[1])));
    let (folder, first) = (scratch.path(""), scratch.file("output_0.npy", "old"));
    fs::create_dir(scratch.path("output_1.npy")).unwrap();
    fails(&["run", &model, "--input", &input, "--output-dir", &folder], &["cannot write", "output_1.npy"]);

    // Here the second fails only once the first is written.
    let names = ["--ifm_name=input_0", "--ofm_name=output_0,output_1", "--ofm_file=output_0.npy,absent/y.npy"];
    let flags = ["refmodel", "--tosa_file", &model, "--ifm_file", &input, "--output_dir", &folder];
    assert!(String::from_utf8(finish(&[&flags[..], &names].concat()).stderr).unwrap().contains("cannot write"));
    assert_eq!(fs::read(first).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 4);
}

#[test]
fn tolerances_add_up_as_numpys_do() {
    let scratch = Scratch::new();
    let (model, input) =
        (scratch.file("model.mlir", identity("3xf32")), scratch.file("x.npy", f32_npy("3,", &[0.5, 110.0, 7.0])));
    let expected = scratch.file("y.npy", f32_npy("3,", &[0.0, 100.0, 7.0]));
    let run = ["run", &model, "--input", &input, "--expect", &expected];
    fails(&run, &["2 of 3", "at [1], is 110.0 and not 100.0, an error of 10.0"]);
    fails(&[&run[..], &["--rtol", "0.1"]].concat(), &["1 of 3", "at [0]"]);
    fails(&[&run[..], &["--atol", "0.5"]].concat(), &["1 of 3", "at [1]"]);
    succeeds(&[&run[..], &["--atol", "0.5", "--rtol", "0.096"]].concat());
    scratch.file("y.npy", f32_npy("3,", &[0.5, f32::INFINITY, f32::NAN]));
    fails(&[&run[..], &["--rtol", "1"]].concat(), &["2 of 3", "an error of inf"]);

    let near = scratch.file("near.npy", i32_npy("10,", &[1, 1, 2, 3, 4, 5, 6, 7, 8, 8]));
    succeeds(&["run", DIGITS, "--input", DIGITS_INPUT, "--expect", &near, "--atol", "1"]);
}

#[test]
fn an_npz_file_gives_arrays_by_name_or_position() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", subtraction("i32"));
    let [a, b, d] = [5, 3, 2].map(|value| i32_npy("2, 3", &[value; 6]));
    let all = scratch.file("all.npz", npz(&[("d", &d), ("b", &b), ("a", &a)], true));
    let (named_a, named_b, named_d) = (format!("a={all}"), format!("b={all}"), format!("d={all}"));
    succeeds(&["run", &model, "--input", &named_b, "--input", &named_a, "--expect", &named_d]);
    let expected = scratch.file("d.npz", npz(&[("d", &d)], false));
    for members in [[("b", &b), ("a", &a)], [("arr_1", &b), ("arr_0", &a)], [("arr_0", &b), ("a", &a)]] {
        succeeds(&["run", &model, "--input", &scratch.file("x.npz", npz(&members, false)), "--expect", &expected]);
    }
}

#[test]
fn a_plan_is_drawn_with_its_loops_and_literal_names() {
    let dot = |model: &str| succeeds(&["emit", model, "--stage", "plan", "--format", "dot"]);
    let drawn = dot(COLLATZ);
    assert!(drawn.starts_with("digraph plan {\n") && drawn.ends_with("}\n"), "{drawn}");
    assert!(drawn.contains("label=\"while\"") && drawn.contains("-> output0 [style=dashed]"), "{drawn}");
    assert!(drawn.matches("-> flow0\n").count() >= 2, "the loop is entered and repeated: {drawn}");

    let scratch = Scratch::new();
    let drawn = dot(&scratch.file("model.mlir", subtraction("i32").replace(r#""d""#, r#""\22]\5CN&lt;\0A""#)));
    assert!(drawn.contains(r#"output0 [shape=ellipse, label="\"]\\N&amp;lt;\\n"]"#), "{drawn}");
}

#[test]
fn an_error_has_colour_only_where_it_is_wanted() {
    let error = |variables: &[&str]| {
        let mut command = command(&["run", "none.tosa"]);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stderr
    };
    assert!(error(&["CLICOLOR_FORCE"]).starts_with(b"\x1b["));
    assert!(error(&["CLICOLOR_FORCE", "NO_COLOR"]).starts_with(b"error: ") && error(&[]).starts_with(b"error: "));
}

#[test]
fn bench_reports_json_and_makes_up_valid_indices() {
    let report = json(&["bench", EMBEDDING, "--json", "--warmup", "0", "--runs", "7"]);
    let keys: Vec<_> = report.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "arena_bytes",
            "backend_shares",
            "compile_ms",
            "kernels",
            "max_ms",
            "median_ms",
            "min_ms",
            "p90_ms",
            "p99_ms",
            "runs",
            "threads"
        ]
    );
    assert_eq!((&report["runs"], &report["threads"]), (&7.into(), &1.into()));
    assert!(["min_ms", "median_ms", "p90_ms", "p99_ms", "max_ms"].map(|key| report[key].as_f64().unwrap()).is_sorted());
    assert!(report["compile_ms"].as_f64().unwrap() > 0.0 && report["kernels"].as_u64().unwrap() > 0);
    assert_eq!(json(&["bench", EMBEDDING, "--json", "--seconds", "0"])["runs"], 1);
}

#[test]
fn an_open_size_is_what_another_input_makes_it() {
    let scratch = Scratch::new();
    let product = |rows: &str| {
        let (a, b, y) = (format!("tensor<1x2x{rows}xf32>"), "tensor<1x?x3xf32>", "tensor<1x2x3xf32>");
        format!(
            r#"func.func @main(%a: {a}, %b: {b}) -> {y} {{
                 %z = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
                 %y = tosa.matmul %a, %b, %z, %z : ({a}, {b}, tensor<1xf32>, tensor<1xf32>) -> {y}
                 return %y : {y}
               }}"#
        )
    };
    let (fixed, open) = (scratch.file("fixed.mlir", product("7")), scratch.file("open.mlir", product("?")));
    succeeds(&["bench", &fixed, "--runs", "1"]);
    succeeds(&["bench", &open, "--runs", "1", "--input", &scratch.file("a.npy", f32_npy("1, 2, 7", &[0.0; 14]))]);
    let plan = |flags: &[&str]| succeeds(&[&["emit", "--stage", "plan"], flags].concat());
    assert_eq!(plan(&[&open, "--shape", "input_1=1x7x3"]), plan(&[&fixed]));
}

#[test]
fn a_profile_names_each_step_and_its_shares_add_up() {
    let flags = ["bench", DIGITS, "--input", DIGITS_INPUT, "--runs", "3", "--profile", "--backend", "cranelift"];
    let table = succeeds(&flags);
    assert!(["GMAC/s", "GB/s", "cranelift", "depthwise_conv2d+rescale", "10x8x8x16"].iter().all(|x| table.contains(x)));

    let report = json(&[&flags[..], &["--json"]].concat());
    let steps = report["profile"].as_array().unwrap();
    assert!((steps.iter().map(|step| step["share"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-6);
    let depthwise = steps.iter().find(|step| step["operators"].as_str().unwrap().contains("depthwise")).unwrap();
    assert_eq!(depthwise["backend"], "cranelift");
    assert!(["median_ms", "gmac_per_s", "gb_per_s"].iter().all(|&key| depthwise[key].as_f64().unwrap() > 0.0));
}

#[test]
fn a_trace_has_the_pieces_of_a_split_step() {
    let scratch = Scratch::new();
    let (model, trace) = (scratch.file("model.mlir", convolution()), scratch.path("trace.json"));
    assert_eq!(json(&["bench", &model, "--runs", "2", "--threads", "2", "--trace", &trace, "--json"])["threads"], 2);
    let trace: Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(
        events.iter().all(|event| event["ph"] == "X" && event["ts"].is_f64() && event["tid"].as_u64().unwrap() < 2)
    );
    let convolutions = events.iter().filter(|event| event["name"].as_str().unwrap().contains("conv2d"));
    assert!(convolutions.map(|event| event["args"]["tasks"].to_string()).collect::<BTreeSet<_>>().len() > 1);
}

#[test]
fn a_perf_map_names_every_kernel() {
    let child =
        command(&["bench", DIGITS, "--runs", "1", "--json", "--perf-map"]).stdout(Stdio::piped()).spawn().unwrap();
    let path = format!("/tmp/perf-{}.map", child.id());
    let report: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    assert_eq!(report["kernels"], map.lines().count());
    assert!(map.contains("max_pool2d"), "{map}");
    for line in map.lines() {
        assert!(line.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).unwrap() > 0), "{line}");
    }
}

#[test]
fn emit_prints_every_stage_for_any_cpu() {
    let emit = |stage, cpu| succeeds(&["emit", DIGITS, "--stage", stage, "--cpu", cpu]);
    assert!(emit("plan", "native").contains("argmax"));
    assert!(emit("loops", "native").contains("store"));
    assert!(emit("clif", "native").contains("block0"));
    for (cpu, instruction) in [("neoverse-n1", "sdot"), ("znver4", "vpdpbusd")] {
        let assembly = emit("asm", cpu);
        assert!(assembly.contains(instruction), "{cpu}");
        assert!(assembly.lines().any(|line| line.starts_with("; kernel") && line.contains("max_pool2d  10x8x8x16")));
    }
}

#[test]
fn emit_gives_one_kernel_as_text_or_bytes() {
    let one = |stage| ["emit", DIGITS, "--stage", stage, "--cpu", "cortex-a53", "--kernel", "1"];
    let (assembly, code) = (succeeds(&one("asm")), finish(&one("bin")).stdout);
    assert!(assembly.starts_with("; kernel 1: ") && assembly.matches("; kernel").count() == 1, "{assembly}");
    assert!(assembly.contains(&format!("; {} bytes", code.len())), "{assembly}");
    let ret = 0xd65f_03c0_u32.to_le_bytes();
    assert!(code.chunks(4).any(|word| word == ret));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_status() {
    let into_closed_pipe = |arguments: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        command(arguments).stdout(writer).output().unwrap()
    };
    let output = into_closed_pipe(&["emit", DIGITS, "--stage", "loops"]);
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));

    let scratch = Scratch::new();
    let wrong = scratch.file("wrong.npy", i32_npy("10,", &[0; 10]));
    assert_eq!(into_closed_pipe(&["run", DIGITS, "--input", DIGITS_INPUT, "--expect", &wrong]).status.code(), Some(1));
}
