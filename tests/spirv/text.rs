//! `eqmir prelegalize` on small files, and on bad ones.

use std::fs;

use crate::common::{eqmir, files, snapshot};

/// Each file's first line gives its flags. Its output is beside it.
#[test]
fn cases_match_their_snapshots() {
    for path in files("tests/spirv/cases", "mir") {
        let text = fs::read_to_string(&path).unwrap();
        let command = text.lines().next().unwrap().strip_prefix("# eqmir ").unwrap();
        let arguments: Vec<_> = command.split(' ').chain(["-"]).collect();
        let output = eqmir(&arguments, &text).ok();
        snapshot(&path.with_extension("out"), &output);
        // The result is MIR, and there is nothing more to do to it.
        let again: Vec<_> = arguments.into_iter().filter(|&flag| flag != "--simplify").collect();
        assert_eq!(eqmir(&again, &output).ok(), output, "{}", path.display());
    }
}

/// The complaint about a function of one block, where `spv.NAME,` is short for that intrinsic.
fn refusal(ir: &str, lines: &[&str]) -> String {
    let expand = |line: &&str| match line.split_once("spv.") {
        Some((result, call)) => {
            let (name, rest) = call.split_once(',').unwrap();
            format!("    {result}G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.spv.{name}),{rest}\n")
        }
        None => format!("    {line}\n"),
    };
    let body: String = lines.iter().map(expand).collect();
    let ran = eqmir(
        &["prelegalize", "-"],
        format!("--- |\n  {ir}\n...\n---\nname: f\nbody: |\n  bb.0:\n{body}...\n"),
    );
    assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{}", ran.stderr);
    ran.stderr
}

#[test]
fn a_type_conflict_names_both_sources() {
    let (load, constant) = ("%0:_(s32) = G_IMPLICIT_DEF", "%0:_(s32) = G_FCONSTANT float 1.0");
    let (integer, float) =
        ("spv.assign.type, %0, !{i32 poison}", "spv.assign.type, %0, !{float poison}");
    let pointers = [
        "%0:_(p1) = OpFunctionParameter",
        "spv.assign.ptr.type, %0, !{i8 poison}, 1",
        "spv.assign.ptr.type, %0, !{half poison}, 1",
    ];
    let copy = [constant, "%1:_(s32) = COPY %0", "spv.assign.type, %1, !{i32 poison}"];
    for (lines, sources) in [
        (&[load, integer, float][..], ["!{i32 poison}", "!{float poison}"]),
        (&[constant, integer], ["G_FCONSTANT float 1.0", "!{i32 poison}"]),
        (&[load, "spv.assign.type, %0, !{i64 poison}"], ["G_IMPLICIT_DEF", "!{i64 poison}"]),
        (&pointers, ["!{i8 poison}", "!{half poison}"]),
        (&copy, ["COPY %0", "!{i32 poison}"]),
    ] {
        let error = refusal("", lines);
        assert!(error.contains("in function `f`: one value has two types"), "{error}");
        assert!(sources.iter().all(|source| error.contains(source)), "{error}");
    }
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let (word, odd) = ("%0:_(s32) = G_IMPLICIT_DEF", "%0:_(s24) = G_IMPLICIT_DEF");
    let deep =
        format!("spv.assign.type, %0, !{{{}i8{} poison}}", "[1 x ".repeat(5000), "]".repeat(5000));
    for (ir, lines, message) in [
        ("", &[word, "spv.assign.type, %0, <0x1234>"][..], "the metadata cannot be recovered"),
        ("", &[word, "spv.assign.type, %0, !7"], "expected metadata with a type"),
        ("", &[word, "spv.assign.type, %0"], "expected metadata with a type"),
        ("", &[word, &deep], "expected metadata with a type"),
        ("", &[word, "spv.assign.type, %0, !{%lost poison}"], "no fields for `%lost`"),
        ("%s = type { %s }", &[word, "spv.assign.type, %0, !{%s poison}"], "nested deeper"),
        ("", &[word, "spv.assign.type, %0, !{target(\"x\") poison}"], "`x` is not supported"),
        ("", &[word, "spv.assign.ptr.type, %0, !{i8 poison}, 99"], "address space 99"),
        ("", &[word, "spv.assign.ptr.type, %0, !{i8 poison}"], "not the operands"),
        ("", &[word, "spv.switch, %0"], "not the operands"),
        ("", &[word, "spv.switch, %0, %0"], "%0 is not a block's address"),
        ("", &[word, "G_BRINDIRECT %0"], "no indirect branch"),
        ("", &[word, word], "already defined"),
        ("", &[word, "%1:_(s32) = G_BITCAST %0"], "nothing gives this cast a type"),
        ("", &["%0:_(p1) = G_GLOBAL_VALUE @lost"], "no such variable"),
        ("", &["%0:_(p0) = G_BLOCK_ADDR blockaddress(@f, %ir-block.lost)"], "no such block"),
        ("", &[odd, "%1:_(s24) = G_CTLZ %0"], "cannot be widened from i24"),
        ("", &[odd, "G_STORE %0, $noreg"], "cannot be widened from i24"),
        ("", &["%0:_(s256) = G_IMPLICIT_DEF"], "cannot be widened from i256"),
    ] {
        let error = refusal(ir, lines);
        assert!(error.contains(message) && error.contains("in function `f`: "), "{error}");
        assert!(error.contains("--> "), "{error}");
    }
    let error = refusal("target triple = \"amdgcn-amd-amdhsa\"", &[word]);
    assert!(error.contains("for spirv32 and spirv64"), "{error}");
}

/// Whatever line is missing, the result is output or an error, and never a panic.
#[test]
fn damaged_files_do_not_panic() {
    let optimizer = eqmir::Optimizer::builder().build().unwrap();
    let pass = eqmir::prelegalize::Prelegalizer::new().assign_types(true);
    let mut outcomes = [0; 2];
    for path in files("tests/spirv/cases", "mir") {
        let text = fs::read_to_string(&path).unwrap();
        for line in text.lines().filter(|line| !line.is_empty()) {
            let shortened = line.rsplit_once([',', ' ']).map_or("", |(start, _)| start);
            let without_result =
                line.split_once(" = ").map_or(line.into(), |(_, rest)| format!("    {rest}"));
            for damaged in ["", shortened, line.split(',').next().unwrap(), &without_result] {
                if let Ok(mut module) =
                    eqmir::mir::Module::parse("damaged.mir", &text.replacen(line, damaged, 1))
                {
                    outcomes[usize::from(pass.run_simplified(&optimizer, &mut module).is_ok())] +=
                        1;
                }
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}
