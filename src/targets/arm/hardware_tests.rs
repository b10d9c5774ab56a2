//! Tests the floating-point and lane semantics against qemu-arm. LLVM encodes each instruction from
//! its opcode and operands, so nothing that we wrote stands between the two sides.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;

use super::{CORE, pseudos};
use crate::Optimizer;
use crate::lang::rules::{Rulebook, SHIPPED};
use crate::lang::semantics::{Evaluator, Output, TermInput};
use crate::machine::{OpcodeInfo, OperandInfo, SubtargetKey};
use crate::support::bits::{Bits, mask};

const TRIALS: usize = 600;
/// Each operand has this many bytes of the frame, and the results come after three operands.
const SLOT: usize = 16;

/// An instruction, with the value of its one immediate if it has any.
struct HardwareCase<'b> {
    info: &'b OpcodeInfo,
    immediate: i64,
}

pub(super) struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }

    /// Mostly at the edges: zeros, denormals, infinities, NaNs, and products that are nearly tiny.
    fn float(&mut self, bits: u16) -> u128 {
        let fraction_bits = if bits == 32 { 23 } else { 52 };
        let (top, all) = ((1 << (bits - fraction_bits - 1)) - 1, (1_u64 << fraction_bits) - 1);
        let exponents = [0, 0, 1, 1, top / 4, top / 2 - 1, top / 2, top / 2, top - 1, top];
        let any = self.next() % top;
        let exponent = exponents.get(self.next() as usize % 12).copied().unwrap_or(any);
        let fraction = [0, 1, all, all / 2 + 1, self.next(), self.next()][self.next() as usize % 6];
        u128::from((self.next() & 1) << (bits - 1) | exponent << fraction_bits | fraction & all)
    }
}

fn immediates(info: &OpcodeInfo) -> Vec<i64> {
    match &info.text[..4] {
        _ if info.operand_index("imm").is_none() => vec![0],
        "FCON" => vec![0, 0x0f, 0x3f, 0x40, 0x70, 0x7f, 0x80, 0xe5],
        "VSLI" => vec![0, 7, 32, 63],
        "VSRI" => vec![1, 7, 32, 64],
        _ => vec![0, 1],
    }
}

/// A function that loads the operands, runs the instruction and stores its results.
fn function(book: &Rulebook, number: usize, case: &HardwareCase) -> String {
    let mut text = format!(
        "---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0\n    %frame:gpr = COPY $r0\n"
    );
    let class =
        |operand: &OperandInfo| Some(book.subtarget.registers().classes[operand.class?].name);
    let access = |operand: &OperandInfo, slot: usize, is_load: bool| {
        let register = format!("%{}:{}", operand.name, class(operand).unwrap());
        let address =
            format!("    %at{slot}:gpr = ADDri %frame, {}, 14, $noreg, $noreg\n", slot * SLOT);
        let (load, store) = match (operand.bank, operand.bits) {
            (CORE, _) => ("LDRi12", "STRi12"),
            (_, 32) => ("VLDRS", "VSTRS"),
            (_, 64) => ("VLDRD", "VSTRD"),
            _ => ("VLDMQIA", "VSTMQIA"),
        };
        let rest =
            format!("%at{slot}, {}14, $noreg\n", if operand.bits == 128 { "" } else { "0, " });
        match is_load {
            true => format!("{address}    {register} = {load} {rest}"),
            false => format!("{address}    {store} {register}, {rest}"),
        }
    };
    let (results, sources) = case.info.operands.split_at(case.info.defs);
    let registers = sources.iter().filter(|operand| operand.class.is_some());
    text.extend(registers.enumerate().map(|(slot, operand)| access(operand, slot, true)));
    let spell = |operand: &OperandInfo| match (class(operand), operand.name) {
        (Some(class), name) => format!("%{name}:{class}"),
        (_, "pred") => "14".into(),
        (_, "pred_reg") => "$noreg".into(),
        _ => case.immediate.to_string(),
    };
    let implicit = case.info.implicit_uses.iter().map(|name| format!("implicit ${name}"));
    let (defs, uses) = (
        results.iter().map(spell).join(", "),
        sources.iter().map(spell).chain(implicit).join(", "),
    );
    writeln!(text, "    {defs} = {} {uses}", case.info.text).unwrap();
    text.extend(results.iter().enumerate().map(|(slot, operand)| access(operand, 3 + slot, false)));
    text + "    BX_RET 14, $noreg\n...\n"
}

/// What the functions print for these lines of input.
pub(super) fn run(architecture: &str, functions: &[String], input: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let names = || (0..functions.len()).map(|number| format!("f{number}"));
    let table = format!(
        "void {};\nvoid (*const functions[])(unsigned *) = {{{}}};\n",
        names().map(|name| name + "(unsigned *)").join(", "),
        names().join(", ")
    );
    for (name, text) in [("all.mir", &*functions.concat()), ("table.c", &table), ("input", input)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let driver = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/arm/programs/evaluate.c");
    let script = "llc-22 -mtriple=$1-linux-gnueabihf -mcpu=cortex-a15 -mattr=+neon -filetype=obj \
        -start-before=detect-dead-lanes -verify-machineinstrs all.mir -o all.o &&
        clang-22 --target=armv7a-linux-gnueabihf -O1 -static -fuse-ld=lld \"$0\" table.c all.o -o all &&
        qemu-arm -cpu cortex-a15 all <input";
    let done = Command::new("sh")
        .args(["-c", script])
        .arg(driver)
        .arg(architecture)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn semantics_agree_with_qemu() {
    let key = SubtargetKey {
        triple: Some("armv7a".into()),
        cpu: Some("cortex-a15".into()),
        features: "+neon".into(),
    };
    let book = Optimizer::builder().build().unwrap().rulebook_for(&key).unwrap();
    let files = ["arm/semantics/float.rules", "arm/semantics/lanes.rules"];
    assert!(files.iter().all(|file| SHIPPED.iter().any(|(path, _)| path == file)));
    let described = book.library.defined_opcodes().filter(|name| {
        book.library
            .semantics(name)
            .any(|each| files.iter().any(|file| each.form.source.name.ends_with(file)))
            && pseudos::REAL.iter().all(|(pseudo, _)| pseudo != name)
    });
    let infos = described.map(|name| book.subtarget.opcode(name).unwrap());
    let cases: Vec<HardwareCase> = infos
        .flat_map(|info| {
            immediates(info).into_iter().map(move |immediate| HardwareCase { info, immediate })
        })
        .collect();
    assert!(cases.len() > 100);

    let (mut random, mut trials, mut input) = (Random(1), Vec::new(), String::new());
    for (number, case) in cases.iter().enumerate() {
        let lane = if case.info.text.ends_with('D') { 64 } else { 32 };
        for _ in 0..TRIALS {
            // Any rounding mode, with or without flushing to zero and the default NaN.
            let mode = u128::from(random.next() & 0xf) << 22;
            let operands = [(); 3]
                .map(|()| (0..128 / lane).fold(0, |all, _| all << lane | random.float(lane)));
            let words = operands
                .iter()
                .flat_map(|value| (0..4).map(move |word| (value >> (32 * word)) as u32));
            writeln!(input, "{number:x} {mode:x} {:x}", words.format(" ")).unwrap();
            trials.push((case, lane, mode, operands));
        }
    }
    let functions = cases.iter().enumerate().map(|(number, case)| function(&book, number, case));
    let output = run("armv7a", &functions.collect_vec(), &input);

    let mut evaluator = Evaluator::default();
    for ((case, lane, mode, operands), line) in trials.into_iter().zip_eq(output.lines()) {
        let (info, definition) = (case.info, book.definition(case.info.id).unwrap());
        let mut inputs = |input, bits| match input {
            TermInput::Register(_) => Bits::exact(mode),
            TermInput::Operand(index) => match info.operands[usize::from(index)]
                .name
                .strip_prefix("src")
            {
                Some(slot) => Bits::exact(operands[slot.parse::<usize>().unwrap()] & mask(bits)),
                None => Bits::exact(case.immediate as u128),
            },
            _ => Bits::unknown(bits),
        };
        evaluator.reset(&definition.terms);
        for (result, word) in line.split(' ').take(info.defs).enumerate() {
            let found = u128::from_str_radix(word, 16).unwrap();
            let term = definition.output(Output::Operand(result)).unwrap();
            let ours = evaluator.eval(&definition.terms, term, &mut inputs);
            // Only a NaN's sign and payload may be left open.
            let infinity = if lane == 32 { 0x7f80_0000 } else { 0x7ff0 << 48 };
            let is_settled = (0..128).step_by(lane.into()).all(|at| {
                ours.unknown >> at & mask(lane) == 0 || found >> at & mask(lane - 1) > infinity
            });
            assert!(
                (found ^ ours.value) & !ours.unknown == 0 && is_settled,
                "{} {} with FPSCR {mode:x} on {operands:x?}: qemu gives {found:x}, and we {ours:x?}",
                info.text,
                case.immediate
            );
        }
    }
}
