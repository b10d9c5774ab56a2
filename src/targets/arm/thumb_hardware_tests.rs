//! Tests the semantics of Thumb-2's integer instructions against qemu-arm, as `hardware` does the others.

use std::fmt::Write;

use itertools::Itertools;

use super::hardware_tests::{Random, run};
use crate::Optimizer;
use crate::lang::semantics::{Evaluator, Output, TermInput};
use crate::machine::{OpcodeInfo, OperandInfo, SubtargetKey, Traits};
use crate::support::bits::Bits;

const TRIALS: usize = 200;
/// Where the driver's frame has the first result, and how far on the next.
const RESULTS: (usize, usize) = (48, 16);

/// Values for `imm` and `imm2` that the opcode can encode.
fn immediates(info: &OpcodeInfo) -> Vec<[i64; 2]> {
    let alone = |values: &[i64]| values.iter().map(|&value| [value, 0]).collect();
    match &info.text[2..] {
        _ if info.operand_index("imm").is_none() => alone(&[0]),
        "SSAT" | "USAT" => vec![[0, 0], [7, 0], [15, 3], [15, 32 + 15], [31, 0], [31, 32 + 31]],
        "SBFX" | "UBFX" => vec![[0, 0], [0, 31], [8, 7], [5, 26], [31, 0]],
        "BFI" | "BFC" => alone(&[!1, !0xff0, 0xffff, 0]),
        name if name[1..].starts_with("XT") => alone(&[0, 1, 2, 3]),
        name if name.ends_with("rs") => {
            alone(&[1 | 1 << 3, 1 | 31 << 3, 2 | 5 << 3, 3 | 16 << 3, 4 | 9 << 3])
        }
        "LSLri" | "LSRri" | "ASRri" | "RORri" | "PKHBT" | "PKHTB" => alone(&[1, 16, 31]),
        _ => alone(&[0, 1, 255]),
    }
}

/// A function that loads each `srcN` from word N of the frame, and stores the results.
fn function(number: usize, info: &OpcodeInfo, immediates: [i64; 2]) -> String {
    let mut text = format!(
        "---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0\n    %frame:gpr = COPY $r0\n"
    );
    let (results, sources) = info.operands.split_at(info.defs);
    for word in 0..4 {
        writeln!(text, "    %src{word}:rgpr = t2LDRi12 %frame, {}, 14, $noreg", 4 * word).unwrap();
    }
    let spell = |operand: &OperandInfo| match operand.name {
        "pred" => "14".into(),
        "pred_reg" | "cc_out" => "$noreg".into(),
        "imm" => immediates[0].to_string(),
        "imm2" => immediates[1].to_string(),
        name => format!("%{name}:rgpr"),
    };
    let [defs, uses] = [results, sources].map(|operands| operands.iter().map(spell).join(", "));
    // The carry is whether word 2 is at least word 3.
    let carry = if info.implicit_uses.is_empty() {
        ""
    } else {
        ", implicit-def dead $cpsr, implicit $cpsr"
    };
    writeln!(text, "    t2CMPrr %src2, %src3, 14, $noreg, implicit-def $cpsr").unwrap();
    writeln!(text, "    {defs} = {} {uses}{carry}", info.text).unwrap();
    for (index, result) in results.iter().enumerate() {
        writeln!(
            text,
            "    t2STRi12 %{}, %frame, {}, 14, $noreg",
            result.name,
            RESULTS.0 + index * RESULTS.1
        )
        .unwrap();
    }
    text + "    tBX_RET 14, $noreg\n...\n"
}

/// Each half is mostly at an edge.
fn word(random: &mut Random) -> u128 {
    let mut half = || {
        [0, 0, 1, 33, 0x7fff, 0x8000, 0xffff, random.next(), random.next()]
            [random.next() as usize % 9]
            & 0xffff
    };
    u128::from(half() << 16 | half())
}

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn integer_semantics_agree_with_qemu() {
    let key = SubtargetKey {
        triple: Some("thumbv7em".into()),
        cpu: Some("cortex-m7".into()),
        features: String::new(),
    };
    let book = Optimizer::builder().build().unwrap().rulebook_for(&key).unwrap();
    // Accesses, selects, comparisons and loop counts run under qemu in the pipeliner's tests.
    let names = book
        .library
        .defined_opcodes()
        .filter(|name| name.starts_with("t2") && !name.contains("CC") && !name.contains("Loop"));
    let infos = names.map(|name| book.subtarget.opcode(name).unwrap());
    let infos =
        infos.filter(|info| info.defs > 0 && !info.traits.intersects(Traits::LOAD | Traits::STORE));
    let cases = infos
        .flat_map(|info| immediates(info).into_iter().map(move |each| (info, each)))
        .collect_vec();
    assert!(cases.len() > 180, "{}", cases.len());

    let mut random = Random(1);
    let trials = (0..cases.len())
        .cartesian_product(0..TRIALS)
        .map(|(case, _)| (case, [(); 4].map(|()| word(&mut random))))
        .collect_vec();
    let line = |(case, words): &(usize, [u128; 4])| {
        format!("{case:x} 0 {:x} 0 0 0 0 0 0 0 0\n", words.iter().format(" "))
    };
    let functions = cases
        .iter()
        .enumerate()
        .map(|(number, &(info, immediates))| function(number, info, immediates));
    let output = run("thumbv7a", &functions.collect_vec(), &trials.iter().map(line).join(""));

    let mut evaluator = Evaluator::default();
    for ((case, words), line) in trials.into_iter().zip_eq(output.lines()) {
        let (info, immediates) = cases[case];
        let definition = book.definition(info.id).unwrap();
        let mut inputs = |input, bits| {
            let TermInput::Operand(index) = input else {
                return Bits::unknown(bits).insert(
                    29,
                    1,
                    Bits::exact((words[2] >= words[3]).into()),
                );
            };
            let name = info.operands[usize::from(index)].name;
            let immediate = || u128::from(immediates[usize::from(name == "imm2")] as u32);
            Bits::exact(
                name.strip_prefix("src")
                    .map_or_else(immediate, |word| words[word.parse::<usize>().unwrap()]),
            )
        };
        evaluator.reset(&definition.terms);
        for (result, found) in line.split(' ').take(info.defs).enumerate() {
            let ours = evaluator.eval(
                &definition.terms,
                definition.output(Output::Operand(result)).unwrap(),
                &mut inputs,
            );
            assert_eq!(
                ours.constant(),
                u128::from_str_radix(found, 16).ok(),
                "{} {immediates:?} on {words:x?}",
                info.text
            );
        }
    }
}
