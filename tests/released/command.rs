//! Every command and flag, and every option of the plugin.

use crate::common::{eqmir, plugin, run, shell};
use crate::file;

#[test]
fn every_command_takes_its_flags() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"
        gpu='--mtriple amdgcn-amd-amdhsa --mcpu gfx1100 --mattr +wavefrontsize64 --fp-mode ieee=false,dx10-clamp=true'
        rules='--rules forms.rules --no-default-rules --disable my-same,my-unit'
        eqmir --version
        eqmir opt kernel.mir -o out.mir $gpu $rules --check --explain --stats --why-not my-rows
        eqmir opt - --output - $gpu --stats=table --report page.html --dot graph.dot --around %4 <kernel.mir
        for how in fast exact greedy; do eqmir opt kernel.mir $gpu --extract $how; done
        eqmir check kernel.mir out.mir $gpu --trials 2 --seed 1 --rules any.rules
        eqmir mine kernel.mir $gpu $rules --top 3 --length 2
        eqmir describe V_ADD_F32_e64 $gpu $rules
        eqmir pipeline loop.mir -o piped.mir --mcpu cortex-m7 --stats --report loops.html --rules arm.rules
        for name in classic peel mve; do eqmir pipeline loop.mir --mcpu cortex-m7 --expander $name; done
        eqmir prelegalize spirv.mir -o legal.mir --assign-types --simplify --stats --rules spirv.rules
        eqmir completions bash
        eqmir rules list forms.rules
        eqmir rules export exported
        eqmir opt kernel.mir $gpu --no-default-rules --rules exported
        eqmir rules check forms.rules semantics.rules
        eqmir rules test forms.rules --only my-same,my-rows --target amdgpu --cases 20 --functions 0 --seed 1 --verbose
        for made in out.mir page.html graph.dot piped.mir loops.html legal.mir; do test -s $made; done"#;
    shell(folder.path(), &format!("cp '{}'* .{script}", file(""))).ok();
}

#[test]
#[ignore = "needs Z3"]
fn prove_takes_its_flags() {
    let flags = ["--only=my-rows", "--target=amdgpu", "--solver=z3 -in", "--timeout=600", "-v"];
    let said = eqmir(&[&["rules", "prove", &file("forms.rules")], &flags[..]].concat(), "").ok();
    assert!(said.contains("my-rows"), "{said}");
}

#[test]
fn exit_codes_tell_a_difference_from_an_error() {
    let kernel = file("kernel.mir");
    let other = std::fs::read_to_string(&kernel).unwrap().replace("V_ADD_U32", "V_SUB_U32");
    assert_eq!(eqmir(&["check", &kernel, "-", "--mcpu=gfx900"], other).code, Some(1));
    assert_eq!(eqmir(&["opt", &kernel, "--mcpu=no-such-cpu"], "").code, Some(2));
}

#[test]
fn statistics_keep_their_keys() {
    let ran = eqmir(&["opt", &file("kernel.mir"), "--mcpu=gfx900", "--stats=json"], "");
    let stats: serde_json::Value = serde_json::from_str(&ran.stderr).unwrap();
    let function = &stats["functions"][0];
    assert!(
        stats["fallbacks"] == 0 && function["name"] == "f" && function["outcome"] == "improved"
    );
    for figure in
        ["/instructions/before", "/instructions/after", "/cost/before", "/cost/after", "/nodes"]
    {
        assert!(function.pointer(figure).is_some_and(|each| each.is_number()), "{figure}");
    }
    assert!(
        function["optimal"].is_boolean()
            && function["rules"].is_object()
            && function["warnings"].is_array()
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_plugin_takes_its_options() {
    let llc = |flags: &[&str]| {
        let ran = run(
            "llc-22",
            &[&["-load", plugin(), "-mcpu=gfx1100", &file("kernel.ll"), "-o", "-"], flags].concat(),
            "",
        );
        let said = ran.stderr.clone();
        ran.ok();
        said
    };
    let rules = format!("-eqmir-rules={}", file("forms.rules"));
    llc(&[
        &rules,
        "-eqmir-no-default-rules",
        "-eqmir-disable-rule=my-same,my-unit",
        "-eqmir-check",
    ]);
    llc(&["-eqmir-explain", "-eqmir-twice", "-eqmir-expander=mve", "-stop-after=eqmir"]);
    for flag in ["-eqmir-only=first", "-eqmir-skip=second"] {
        let said = llc(&[flag, "-eqmir-stats"]);
        assert!(said.contains("first") && !said.contains("second"), "{said}");
    }
    assert!(llc(&["-pass-remarks=eqmir"]).contains("first"));
    assert_eq!(llc(&["-eqmir-disable", "-eqmir-stats"]), "");
}
