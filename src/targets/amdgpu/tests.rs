//! Compares our legality check with LLVM's verifier, on generated instructions.

use std::io::Write;
use std::process::{Command, Stdio};

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{SGPR, VGPR};
use crate::Optimizer;
use crate::machine::{OpcodeInfo, Shape, Subtarget, SubtargetKey, Traits, View, verify};
use crate::mir::Module;

const CONSTANTS: [i64; 12] = [
    0,
    64,
    65,
    -16,
    -17,
    0x3c00,
    0x3c01,
    0x3f80_0000,
    0x3e22_f983,
    0x4048_0000,
    0x3ff << 52,
    0x4008 << 48,
];

/// One instruction, with each source a register of either bank or a constant.
fn instruction(
    subtarget: &Subtarget,
    info: &OpcodeInfo,
    number: usize,
    picks: &[Index],
) -> Option<String> {
    let class_name = |class| subtarget.registers().classes[class].name;
    let results = info.operands[..info.defs].iter().enumerate().map(|(index, result)| {
        Some(format!(
            "{}%r{number}x{index}:{}",
            if result.early_clobber { "early-clobber " } else { "" },
            class_name(result.class?)
        ))
    });
    let sources = info.sources().iter().zip(picks).map(|(source, pick)| {
        match (source.class, pick.index(7)) {
            (None, _) if source.kind.ends_with('=') => "12345".into(),
            (None, _) => source.default.unwrap_or(0).to_string(),
            (_, 0 | 1) if source.bits > 16 && source.bank.overlaps(SGPR) => {
                format!("%s{}x{}", source.bits, pick.index(14) % 2)
            }
            (_, 2 | 3) if source.kind != "-" => {
                let fitting = CONSTANTS
                    .iter()
                    .filter(|&&value| source.bits == 64 || matches!(value >> source.bits, 0 | -1))
                    .collect_vec();
                fitting[pick.index(1000) % fitting.len()].to_string()
            }
            _ if source.bank.overlaps(VGPR) => format!("%v{}", source.bits),
            _ => format!("%s{}x0", source.bits),
        }
    });
    let implicit = info.implicit_defs.iter().map(|each| format!("implicit-def ${each}"));
    let operands = sources
        .chain(implicit)
        .chain(info.implicit_uses.iter().map(|each| format!("implicit ${each}")))
        .join(", ");
    Some(format!(
        "    {} = {} {operands}\n",
        results.collect::<Option<Vec<_>>>()?.join(", "),
        info.text
    ))
}

/// The lines of LLVM's report that name an instruction.
fn complaints(key: &SubtargetKey, text: &str) -> String {
    let mut llc = Command::new("llc-22");
    llc.args(["-mtriple=amdgcn", "-run-pass=none", "-x=mir", "-o=/dev/null"]);
    llc.arg(format!("-mcpu={}", key.cpu.as_ref().unwrap())).arg(format!("-mattr={}", key.features));
    let mut llc =
        llc.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("llc-22 is installed");
    llc.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let report = String::from_utf8(llc.wait_with_output().unwrap().stderr).unwrap();
    assert!(report.contains("Bad machine code"), "{report}");
    report.lines().filter(|line| line.starts_with("- instruction:")).join("\n")
}

#[test]
#[ignore = "needs LLVM 22"]
fn legality_agrees_with_llvm_on_each_generation() {
    let (optimizer, mut runner) =
        (Optimizer::builder().build().unwrap(), TestRunner::deterministic());
    for key in super::VERSIONS[0].sample_keys() {
        let book = optimizer.rulebook_for(&key).unwrap();
        let subtarget = &book.subtarget;
        let is_plain = |info: &&OpcodeInfo| {
            let is_arithmetic = (info.has_tag("valu") || info.has_tag("salu"))
                && (info.traits - Traits::FP_EXCEPTION).is_empty();
            let has_usual_registers = info
                .operands
                .iter()
                .all(|each| each.class.is_none() || each.bits <= 64 && each.bank.0 & 4 == 0);
            // No virtual register can have such a class, so these appear only in final code.
            let is_late = info
                .operands
                .iter()
                .filter_map(|each| each.class)
                .any(|class| subtarget.registers().classes[class].name.contains("16_lo128"));
            is_arithmetic
                && !is_late
                && has_usual_registers
                && info.defs > 0
                && !info.text.contains("PSEUDO")
                && book.definition(info.id).is_some()
        };
        let opcodes = book
            .library
            .defined_opcodes()
            .filter_map(|name| subtarget.opcode(name))
            .filter(is_plain)
            .collect_vec();
        let draws = prop::collection::vec(
            (any::<Index>(), prop::collection::vec(any::<Index>(), 12)),
            2000,
        );
        let draws = draws.new_tree(&mut runner).unwrap().current();

        let mut text = "name: f\nbody: |\n  bb.0:\n".to_owned();
        for bits in [16, 32, 64] {
            let class = subtarget.target.class_for(Shape { bank: VGPR, bits }).unwrap();
            text += &format!("    %v{bits}:{class} = IMPLICIT_DEF\n");
            text.extend(
                (0..2)
                    .filter(|_| bits > 16)
                    .map(|copy| format!("    %s{bits}x{copy}:sgpr_{bits} = IMPLICIT_DEF\n")),
            );
        }
        text.extend(draws.iter().enumerate().filter_map(|(number, (opcode, picks))| {
            instruction(subtarget, opcodes[opcode.index(opcodes.len())], number, picks)
        }));
        let (module, complaints) =
            (Module::parse("generated.mir", &text).unwrap(), complaints(&key, &text));
        let function = &module.functions()[0];
        let view = View::new(function, subtarget);
        let (mut accepted, mut refused, mut disputes) = (0, 0, Vec::new());
        for instr in function.all_instrs().filter(|instr| instr.operands.len() > 1) {
            let (info, label) = (
                view.info(instr).unwrap(),
                &function.registers[instr.defs().next().unwrap()].label,
            );
            let (ours, theirs) = (
                verify::instruction(&view, instr).is_ok(),
                !complaints.contains(&format!("{label}:")),
            );
            *(if ours { &mut accepted } else { &mut refused }) += 1;
            // LLVM's verifier lets through wide and 16-bit literals that would change in encoding,
            // so there we may be the stricter.
            let is_exact = info
                .sources()
                .iter()
                .all(|each| each.bits == 32 && matches!(each.kind, "-" | "i32+" | "f32+"));
            if ours && !theirs || is_exact && ours != theirs {
                disputes.push(format!("ours {ours}: {}", function.display(instr)));
            }
        }
        assert!(
            disputes.is_empty(),
            "{key:?}: {} disputes\n{}",
            disputes.len(),
            disputes.iter().take(8).join("\n")
        );
        assert!(
            accepted > 500 && refused > 50,
            "{key:?}: {accepted} accepted and {refused} refused"
        );
    }
}
