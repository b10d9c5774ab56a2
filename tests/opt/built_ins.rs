//! Switching off the analyses and rewrites that are written in Rust.

use eqmir::mir::Module;
use eqmir::{FunctionReport, Optimizer};

use crate::common::{eqmir, path};

fn optimize(mut module: Module, disabled: Option<&str>) -> (String, FunctionReport) {
    let builder = disabled
        .into_iter()
        .fold(Optimizer::builder().cpu("gfx942"), |all, name| all.disable(name));
    let report =
        builder.build().unwrap().optimize_function(&mut module.functions_mut()[0]).unwrap();
    (module.to_string(), report)
}

#[test]
fn each_analysis_is_what_removes_an_instruction() {
    let input = "%0:vgpr_32 = COPY $vgpr1";
    for (name, first, second, needless) in [
        (
            "known-bits",
            input,
            "%1:vgpr_32 = V_LSHLREV_B32_e64 4, %0, implicit $exec",
            "V_AND_B32_e64 %1, -2",
        ),
        (
            "known-ranges",
            input,
            "%1:vgpr_32 = V_MED3_I32_e64 %0, -5, 9, implicit $exec",
            "V_MAX_I32_e64 %1, -6",
        ),
        (
            "phi-facts",
            "%3:vgpr_32 = COPY $vgpr1\n    %0:vgpr_32 = V_AND_B32_e64 %3, 1, implicit $exec",
            "%1:vgpr_32 = PHI %0, %bb.0",
            "V_AND_B32_e64 %1, 3",
        ),
    ] {
        let text = format!(
            "name: f\nbody: |\n  bb.0:\n    {first}\n  bb.1:\n    {second}\n    %2:vgpr_32 = {needless}, implicit $exec\n    S_ENDPGM 0, implicit %1, implicit %2\n"
        );
        let left = |disabled| {
            optimize(Module::parse("f.mir", &text).unwrap(), disabled).1.instructions_after()
        };
        assert!(left(None) < left(Some(name)), "{name}");
    }
}

#[test]
fn a_work_item_number_is_bounded_only_where_it_arrives_alone() {
    let alone = r#""amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z""#;
    for (convention, attributes, disabled, keeps_mask) in [
        ("amdgpu_kernel", alone, None, false),
        ("amdgpu_kernel", alone, Some("entry-facts"), true),
        ("amdgpu_kernel", "nounwind", None, true),
        ("", alone, None, true),
    ] {
        let text = format!(
            "--- |\n  define {convention} void @f() #0 {{ ret void }}\n  attributes #0 = {{ {attributes} }}\n...\n---
name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_AND_B32_e32 1023, %0, implicit $exec
    S_ENDPGM 0, implicit %1\n"
        );
        let (result, _) = optimize(Module::parse("f.mir", &text).unwrap(), disabled);
        assert_eq!(result.contains("V_AND"), keeps_mask, "{result}");
    }
}

#[test]
fn a_rewrite_is_named_in_the_report_unless_it_is_off() {
    for (name, file, mark) in [
        ("load-merging", "loads", "S_LOAD_DWORDX8"),
        ("branch-conditions", "conditions", "S_ADD_U32"),
    ] {
        for disabled in [None, Some(name)] {
            let module = Module::open(path(&format!("tests/opt/engine/{file}.mir"))).unwrap();
            let (text, report) = optimize(module, disabled);
            assert_eq!(text.contains(mark), disabled.is_none(), "{text}");
            assert_eq!(report.rules().any(|rule| rule.0 == name), disabled.is_none());
        }
    }
}

#[test]
fn the_branch_of_a_long_block_is_left_alone() {
    let text = std::fs::read_to_string(path("tests/opt/engine/conditions.mir")).unwrap();
    let long = text.replace("    S_CMP_", &format!("{}    S_CMP_", "    S_NOP 0\n".repeat(130)));
    let (_, report) = optimize(Module::parse("long.mir", &long).unwrap(), None);
    assert!(report.rules().all(|rule| rule.0 != "branch-conditions"), "{report}");
}

#[test]
fn a_misspelt_name_gets_a_hint() {
    let error = Optimizer::builder().disable("load-mergin").build().unwrap_err();
    assert!(error.to_string().contains("did you mean `load-merging`"), "{error}");
}

#[test]
fn a_word_that_stands_for_a_half_is_given_its_subregister() {
    let text = "name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_ADD_U32_e64 %0, 0, 0, implicit $exec
    %2:vgpr_16 = COPY $vgpr1_lo16
    %3:vgpr_32 = REG_SEQUENCE %2, %subreg.lo16, %0, %subreg.hi16
    S_ENDPGM 0, implicit %1, implicit %3\n";
    let mut module = Module::parse("f.mir", text).unwrap();
    Optimizer::builder().cpu("gfx1100").build().unwrap().optimize_module(&mut module).unwrap();
    assert!(module.to_string().contains("%0.lo16, %subreg.hi16"), "{module}");
}

/// What the command prints beside its result.
fn notes(file: &str, cpu: &str, options: &[&str]) -> String {
    let file = path(&format!("tests/{file}.mir"));
    let ran = eqmir(&[&["opt", &file, "--mcpu", cpu], options].concat(), "");
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    ran.stderr
}

#[test]
fn the_command_counts_a_pass_under_the_name_that_switches_it_off() {
    for (name, file, cpu) in [
        ("load-merging", "opt/engine/loads", "gfx942"),
        ("load-merging", "arm/cases/paired-halves", "cortex-m7"),
        ("branch-conditions", "opt/engine/conditions", "gfx942"),
        ("flatten", "opt/engine/flatten", "gfx900"),
        ("phi-banks", "opt/engine/registers", "gfx908"),
        ("scratch-splitting", "opt/engine/symbols", "gfx1100"),
    ] {
        let row = format!("  {name}\n");
        assert!(notes(file, cpu, &["--stats"]).contains(&row), "{name}");
        assert!(!notes(file, cpu, &["--stats", "--disable", name]).contains(&row), "{name}");
    }
}

#[test]
fn a_load_that_stays_has_its_reason() {
    let on_gpu = notes("opt/engine/loads", "gfx942", &["--why-not", "load-merging"]);
    for reason in ["it might fault", "its bytes may change", "it is volatile", "no wider load pays"]
    {
        assert!(on_gpu.contains(reason), "{reason}: {on_gpu}");
    }
    let on_arm = notes("arm/cases/paired-halves", "cortex-m7", &["--why-not", "load-merging"]);
    for reason in ["it is volatile", "no wider load pays"] {
        assert!(on_arm.contains(reason), "{reason}: {on_arm}");
    }
}
