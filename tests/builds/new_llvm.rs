//! The built-in code generator, and IR that only LLVM 23 can read.

use regex::Regex;

use crate::common::{code_generator, path, run};
use crate::{Project, assert_has};

#[test]
#[ignore = "needs LLVM 23"]
fn new_ir_needs_no_flag_and_no_other_program() {
    let project = Project::new();
    let alone = "E=$(command -v eqmir); PATH= \"$E\" compile";
    assert_has(&project.run(&format!("{alone} new.ll -S -o - --check")).ok(), " mul:2");
    assert_has(&project.run(&format!("{alone} new.ll --best --compare")).ok(), "scale");
    assert_has(&project.run(&format!("{alone} quantized.ll --compare")).ok(), "multiply");
}

#[test]
#[ignore = "needs LLVM 23"]
fn a_mark_that_older_libraries_put_on_calls_is_accepted() {
    let script = "echo 'define i32 @f() { %x = call i32 @llvm.amdgcn.workitem.id.x(), !noundef !{} ret i32 %x }' |
        eqmir compile - -S -o - --mcpu gfx942 --llvm 23";
    assert_has(&Project::new().run(script).ok(), "0x3ff");
}

#[test]
#[ignore = "needs LLVM 23"]
fn the_mode_of_denormals_is_read_in_its_new_spelling() {
    let project = Project::new();
    for mode in ["ieee", "dynamic", "preservesign, float: ieee"] {
        let script = format!("sed 's/(preservesign)/({mode})/' new.ll | eqmir compile - -S -o -");
        assert!(!project.run(&script).ok().contains(" mul:2"), "{mode}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and 23"]
fn ir_that_is_too_new_is_an_error_that_says_so() {
    let project = Project::new();
    let changes = [
        ("s/denormal_fpenv/later_attribute/", "new.ll"),
        ("s/workitem.id.x/workitem.id.w/", "new.ll"),
        ("s/workitem.id.x/workitem.id.w/", "quantized.ll"),
    ];
    for (change, file) in changes {
        let ran = project.run(&format!("sed '{change}' {file} >later.ll; eqmir compile later.ll"));
        assert_eq!(ran.code, Some(2));
        assert_has(&ran.stderr, "too new for LLVM 23");
        assert!(project.read("later.hsaco").is_none());
    }
    assert_eq!(project.run("eqmir compile new.ll --llvm 22").code, Some(2));
}

#[test]
#[ignore = "needs LLVM 23"]
fn a_gpu_that_we_do_not_know_draws_one_warning() {
    let ran = Project::new()
        .run("echo 'define void @f() { ret void }' | eqmir compile - -S --mcpu gfx1250 --llvm 23");
    assert_eq!(ran.stderr.matches("warning").count(), 1, "{}", ran.stderr);
    assert_has(&ran.ok(), "s_set_pc");
}

#[test]
#[ignore = "needs LLVM 22"]
fn wrap_says_when_no_plugin_fits_the_compiler() {
    let script = r#"printf '#!/bin/sh\nclang-22 "$@" 2>&1 | sed "s/clang version 22/clang version 23/" >&2' >clang-23
        chmod +x clang-23; eqmir wrap -- ./clang-23 ${CL#* } -c shade.cl"#;
    assert_has(&Project::new().run(script).stderr, "no plugin fits LLVM 23");
}

#[test]
#[ignore = "needs LLVM 22"]
fn statistics_name_the_gpu_and_pass_over_the_host() {
    let said = Project::new().run("eqmir wrap --stats -- $HIP -c centre.hip").stderr;
    assert!(said.contains(" [gfx1100]\n") && !said.contains("left to LLVM"), "{said}");
}

/// What a runtime finds in a code object: its symbols, and what each reference in the code and the data leads to.
fn loaded(project: &Project, file: &str) -> Vec<String> {
    let bytes = std::fs::read(project.folder().join(file)).unwrap();
    let tool = |flags: &str| project.run(&format!("llvm-readelf-22 -W {flags} {file} 2>&1")).ok();
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    let rows = |text: String| -> Vec<Vec<String>> {
        assert!(!text.contains("warning"), "{text}");
        text.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect()
    };
    let segments = rows(tool("--program-headers"));
    let word_at = |address: u64| {
        let mut loads = segments.iter().filter(|row| row.first().is_some_and(|it| it == "LOAD"));
        let row = loads.rfind(|row| number(&row[2]) <= address).unwrap();
        let offset = (address - number(&row[2]) + number(&row[1])) as usize;
        u64::from_le_bytes(bytes[offset..offset + 8].try_into().unwrap())
    };
    let symbols = rows(tool("--symbols")).into_iter().filter(|row| row.len() == 8 && row[2] != "0");
    let symbols: Vec<_> = symbols.filter(|row| row[0] != "Num:").collect();
    let address_of = |name: &str| number(&symbols.iter().find(|row| row[7] == name).unwrap()[1]);
    let name_at = |at: u64| Some(symbols.iter().find(|row| number(&row[1]) == at)?[7].clone());
    let relocations = rows(tool("--relocations"));
    let pointee = |at: u64| {
        let row = relocations.iter().find(|row| row.first() == Some(&format!("{at:016x}")))?;
        if row[2].ends_with("RELATIVE64") { name_at(number(&row[3])) } else { Some(row[4].clone()) }
    };
    let descriptor = address_of("scale.kd");
    let mut found = vec![
        format!("entry {:?}", name_at(descriptor.wrapping_add(word_at(descriptor + 16)))),
        format!("pointer {:?}", pointee(address_of("pointer"))),
        format!("table {:x}", word_at(address_of("table"))),
        tool("--notes"),
    ];
    let code = project.run(&format!("llvm-objdump-22 -d {file}")).ok();
    for sum in Regex::new(r"s_add_u32 .* // (\w+): \w+ (\w+)").unwrap().captures_iter(&code) {
        let at = number(&sum[1]).wrapping_add(number(&sum[2]) as i32 as u64);
        found.push(format!("reference {:?}", name_at(at).or_else(|| pointee(at))));
    }
    let exported = rows(tool("--hash-symbols")).into_iter().filter(|row| row.len() == 9);
    let mut exported: Vec<_> =
        exported.map(|row| [&row[3..7], &row[8..]].concat().join(" ")).collect();
    exported.sort();
    exported.dedup();
    [found, exported].concat()
}

#[test]
#[ignore = "needs LLVM 22 and 23"]
fn our_code_object_loads_as_llds_does() {
    let project = Project::new();
    let script = "eqmir compile new.ll -o ours.hsaco; eqmir compile new.ll -c -o new.o
        ld.lld-22 -shared --no-undefined --hash-style=sysv new.o -o theirs.hsaco";
    project.run(script).ok();
    let ours = loaded(&project, "ours.hsaco");
    assert_eq!(ours, loaded(&project, "theirs.hsaco"));
    for line in
        ["entry Some(\"scale\")", "reference Some(\"table\")", "reference Some(\"counter\")"]
    {
        assert!(ours.contains(&line.into()), "{ours:?}");
    }
    let undefined = "sed 's/@counter = .*/@counter = external addrspace(1) global i32/' new.ll | eqmir compile - -o x";
    assert_has(&project.run(undefined).stderr, "undefined symbol: counter");
}

#[test]
#[ignore = "needs LLVM 22 and 23"]
fn arm_and_spirv_gain_under_llvm_23_too() {
    let project = Project::new();
    let arm =
        project.run("$M7 -S -emit-llvm scale.c; eqmir compile scale.ll --llvm 23 --stats --check");
    assert_has(&arm.stderr, "pipelined by");
    arm.ok();
    let ir = "define spir_func i32 @f(i8 %x) { %y = zext i8 %x to i32\n %z = and i32 %y, 255\n ret i32 %z }";
    let spirv =
        |flags: &[&str]| run(&code_generator(), &[&["-mtriple=spirv64"], flags].concat(), ir).ok();
    assert!(spirv(&[]).contains("OpBitwiseAnd") && !spirv(&["-eqmir"]).contains("OpBitwiseAnd"));
}

#[test]
#[ignore = "needs LLVM 22 and 23"]
fn a_sample_of_the_campaign_is_clean_under_llvm_23() {
    code_generator();
    let flags =
        ["--built-in", "--kernels=50", "--probes=0", "--eqmir", env!("CARGO_BIN_EXE_eqmir")];
    assert_has(&run(&path("benches/corpus/check-final"), &flags, "").ok(), " differ=0 ");
}
