//! Gives a DPP move to each source of each opcode that could take one, on each generation. The result
//! must compute the same, assemble, and merge wherever LLVM's own pass merges rightly.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::Optimizer;
use crate::check::{Checker, Verdict};
use crate::lang::rules::Rulebook;
use crate::machine::{OpcodeInfo, Subtarget, SubtargetKey, Traits};
use crate::mir::Module;
use crate::targets::ARCHITECTURES;

/// A move's `old`, its control, masks and `bound_ctrl`, and what the reader's other 32-bit sources are.
#[derive(Clone, Copy)]
struct Setting {
    name: &'static str,
    old: u32,
    fields: &'static str,
    others: &'static str,
}

const ZEROING: Setting =
    Setting { name: "zeroing", old: 7, fields: "273, 15, 15, 1", others: "%1" };
const SCAN: Setting = Setting { name: "scan", fields: "274, 10, 15, 0", ..ZEROING };

/// The operations of scans. Each gets each of these for `old`, whether that is its identity or not.
const SCANNED: [&str; 9] = [
    "V_ADD_U32",
    "V_OR_B32",
    "V_XOR_B32",
    "V_AND_B32",
    "V_MIN_U",
    "V_MAX_U",
    "V_MIN_I",
    "V_MAX_I",
    "V_MUL_U32_U24",
];
const IDENTITIES: [(&str, u32); 5] =
    [("zero", 0), ("one", 1), ("all", u32::MAX), ("least", 1 << 31), ("most", u32::MAX >> 1)];

fn settings(info: &OpcodeInfo) -> Vec<Setting> {
    let mut all = vec![ZEROING];
    if !info.text.starts_with("V_CMP") || info.text.contains("_LT_") {
        all.push(Setting { name: "scalar", others: "%2", ..ZEROING });
        all.push(Setting { name: "constant", others: "%3", ..ZEROING });
    }
    if SCANNED.iter().any(|start| info.text.starts_with(start)) && !info.text.contains("16") {
        for (name, old) in IDENTITIES {
            all.push(Setting { name, old, ..SCAN });
        }
        all.push(Setting { name: "bounded", old: 0, fields: "274, 15, 6, 1", ..SCAN });
    }
    all
}

/// A function in which the opcode reads a move in the source of this name.
fn function(
    subtarget: &Subtarget,
    info: &OpcodeInfo,
    source: &str,
    setting: Setting,
) -> Option<String> {
    let mask = if subtarget.lanes == 32 {
        "sreg_32_xm0_xexec = COPY $sgpr2"
    } else {
        "sreg_64_xexec = COPY $sgpr2_sgpr3"
    };
    let mut results = Vec::new();
    for (number, result) in (10..).zip(&info.operands[..info.defs]) {
        let early = if result.early_clobber { "early-clobber " } else { "" };
        results.push(format!(
            "{early}%{number}:{}",
            subtarget.registers().classes[result.class?].name
        ));
    }
    // Before gfx10 an instruction reads only one scalar value, which may be its mask.
    let has_mask = info
        .sources()
        .iter()
        .any(|each| each.class.is_some() && subtarget.target.is_uniform(each.bank));
    if has_mask && setting.others != "%1" && !subtarget.features.contains("gfx10-insts") {
        return None;
    }
    let mut operands = Vec::new();
    for operand in info.sources() {
        operands.push(match operand.bits {
            _ if operand.class.is_none() => operand.default.unwrap_or(0).to_string(),
            _ if subtarget.target.is_uniform(operand.bank) => "%4".into(),
            32 if operand.name == source => "%8".into(),
            32 if subtarget
                .target
                .banks()
                .iter()
                .any(|&bank| subtarget.target.is_uniform(bank) && operand.bank.overlaps(bank))
                && !operands.iter().any(|each| each == "%2") =>
            {
                setting.others.into()
            }
            32 => "%1".into(),
            64 => "%5".into(),
            _ => return None,
        });
    }
    operands.contains(&"%8".into()).then_some(())?;
    operands.extend(info.implicit_uses.iter().map(|register| format!("implicit ${register}")));
    let flags = if info.traits.contains(Traits::FP_EXCEPTION) { "nofpexcept " } else { "" };
    let Setting { name, old, fields, .. } = setting;
    Some(format!(
        "---
name: {opcode}.{source}.{name}
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1, $vgpr2_vgpr3, $sgpr0, $sgpr2_sgpr3
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = COPY $vgpr1
    %2:sreg_32 = COPY $sgpr0
    %3:sreg_32 = S_MOV_B32 3
    %4:{mask}
    %5:vreg_64_align2 = COPY $vgpr2_vgpr3
    %7:vgpr_32 = V_MOV_B32_e32 {old}, implicit $exec
    %8:vgpr_32 = V_MOV_B32_dpp %7, %0, {fields}, implicit $exec
    {results} = {flags}{opcode} {operands}
    S_ENDPGM 0, {kept}
...
",
        opcode = info.text,
        old = old as i32,
        results = results.join(", "),
        operands = operands.join(", "),
        kept = (10..10 + info.defs).map(|number| format!("implicit %{number}")).join(", "),
    ))
}

/// Whether instruction selection could give us the opcode on this subtarget. The tables have more.
fn is_selected(subtarget: &Subtarget, info: &OpcodeInfo) -> bool {
    let stem = info.text.trim_end_matches("_e64").trim_end_matches("_e32");
    let is_superseded = subtarget.features.contains("gfx11-insts")
        && subtarget.opcode(&format!("{stem}_fake16_e64")).is_some();
    let has_form = info.has_tag("to-dpp")
        || info.has_tag("to-long-dpp") && subtarget.features.contains("gfx11-insts");
    let is_odd = [
        "_t16",
        "_fake16_e32",
        "BF16_fake16",
        "V_MOV_B16",
        "_PSEUDO",
        "_gfx1250",
        "V_MOVREL",
        "V_CMPX",
        "_OP_SEL_e32",
    ]
    .iter()
    .any(|word| info.text.contains(word));
    info.is_available
        && has_form
        && !is_superseded
        && !is_odd
        && info.implicit_defs.is_empty()
        && info.implicit_uses.iter().all(|each| ["exec", "mode"].contains(&each.as_str()))
        && info.defs > 0
        && (info.text.ends_with("_e64") || info.has_tag("vop3p") || info.operands.len() == 2)
}

fn run(program: &str, arguments: &[&str], input: &str) -> String {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{program}: {}",
        errors.lines().filter(|line| !line.starts_with("  ")).take(12).join("\n")
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The names of the functions that have no DPP move.
fn merged(text: &str, opening: &str, mover: &str) -> BTreeSet<String> {
    let functions = text.split(opening).skip(1).filter(|function| !function.contains(mover));
    functions.filter_map(|function| Some(function.split_whitespace().next()?.into())).collect()
}

/// Whether the CPU has any DPP form of the opcode that a function is named after.
fn has_form(subtarget: &Subtarget, name: &str) -> bool {
    let opcode = name.split('.').next().unwrap();
    let stem = opcode.trim_end_matches("_e64").trim_end_matches("_e32");
    let forms = ["_dpp", "_e64_dpp"].map(|end| subtarget.opcode(&format!("{stem}{end}")));
    forms.into_iter().flatten().any(|form| form.is_available)
}

/// What we leave on purpose: a form with an accumulator, whose sources LLVM would go on to swap, and
/// one that needs a swap that no rule has proved.
fn is_declined(book: &Rulebook, name: &str) -> bool {
    let info = book.subtarget.opcode(name.split('.').next().unwrap()).unwrap();
    info.operands.iter().any(|operand| operand.tied_to.is_some())
        || name.contains(".src1.") && book.symmetries(info.id).len() == 1
}

/// LLVM merges these, but the CPU has no such form, or the form computes something else.
fn is_wrong_in_llvm(name: &str, cpu: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_old = cpu.starts_with("gfx9") || cpu.starts_with("gfx10");
    let subtracts_it = name.contains(if name.contains("REV_") { ".src0" } else { ".src1" });
    name.starts_with("V_SUB") && has(&["_U32", "_U16"]) && subtracts_it
        || is_old && has(&["LSHLREV", "LSHRREV", "ASHRREV"])
        || has(&["F64", "64_e64", "_B64_", "_I64_", "_U64_", ".one", "V_DOT4_F32_"])
        || ["gfx90a", "gfx950"].contains(&cpu) && has(&["V_MUL_LEGACY_F32"])
        || cpu == "gfx1100" && has(&[".constant", ".scalar"])
}

fn check(cpu: &str) {
    let features = "-real-true16";
    let key = SubtargetKey { triple: None, cpu: Some(cpu.into()), features: features.into() };
    let subtarget = Subtarget::new(key.architecture(&ARCHITECTURES).unwrap(), &key).unwrap();
    let mut text = String::new();
    for info in subtarget.tables().opcode_names().filter_map(|name| subtarget.opcode(name)) {
        if is_selected(&subtarget, info) {
            let cases = ["src0", "src1"].into_iter().cartesian_product(settings(info));
            text.extend(
                cases.filter_map(|(source, setting)| function(&subtarget, info, source, setting)),
            );
        }
    }
    let before = Module::parse("moves.mir", &text).unwrap();
    let mut after = before.clone();
    let optimizer = Optimizer::builder().cpu(cpu).features(features).build().unwrap();
    assert_eq!(optimizer.optimize_module(&mut after).unwrap().fallbacks(), 0);
    for comparison in Checker::new(&optimizer).trials(3).compare_modules(&before, &after).unwrap() {
        // Without semantics, a short opcode cannot be told to equal the long one that a form is split into.
        let text = comparison.to_string();
        let is_unknown = text.contains("_e32.") && text.contains("had no semantics");
        assert!(is_unknown || !matches!(comparison.verdict(), Verdict::Differ(_)), "{text}");
    }

    let target = [&format!("-mcpu={cpu}"), &format!("-mattr={features}"), "-o", "-"];
    let llc = |flags: &[&str], mir: &str| {
        run("llc-22", &[&["-mtriple=amdgcn", "-x", "mir"], flags, &target].concat(), mir)
    };
    let result = after.to_string();
    let assembly = llc(&["-verify-machineinstrs", "-start-after=si-fold-operands"], &result);
    let exchanges = assembly.lines().filter(|line| line.contains("_dpp ")).join("\n");
    run("llvm-mc-22", &[&["-triple=amdgcn"][..], &target].concat(), &exchanges);
    let ours = merged(&result, "\nname: ", "V_MOV_B32_dpp");
    assert!(ours.len() > 100, "{cpu}: {}", ours.len());
    assert_eq!(
        merged(&assembly, "; -- Begin function ", "v_mov_b32_dpp"),
        ours,
        "LLVM has merged more"
    );

    let stock = merged(
        &llc(&["-run-pass=si-fold-operands,gcn-dpp-combine"], &text),
        "\nname: ",
        "V_MOV_B32_dpp",
    );
    let book = optimizer.rulebook_for(&key).unwrap();
    let lost = stock
        .difference(&ours)
        .filter(|name| {
            has_form(&subtarget, name) && !is_wrong_in_llvm(name, cpu) && !is_declined(&book, name)
        })
        .collect_vec();
    assert!(lost.is_empty(), "{cpu}: {lost:?}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx900() {
    check("gfx900");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx950() {
    check("gfx950");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx1030() {
    check("gfx1030");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx1100() {
    check("gfx1100");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx1150() {
    check("gfx1150");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx1201() {
    check("gfx1201");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx90a() {
    check("gfx90a");
}

#[test]
#[ignore = "needs LLVM 22"]
fn moves_merge_rightly_on_gfx1010() {
    check("gfx1010");
}
