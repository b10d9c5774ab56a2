//! Holds our operand folding against LLVM's `si-fold-operands`, for every opcode in the tables.
//!
//! A case is one instruction, with one kind of constant or copy in one source. It is a loss if we leave
//! more instructions of it than LLVM does. `EQMIR_FOLDING=all` runs all the cases, and not a sample.

mod functions;
mod kinds;
mod losses;
mod tables;

use std::collections::HashMap;

use regex::RegexSet;

use self::functions::{Function, Target, functions};
use self::losses::LOSSES;
use self::tables::{Bank, Class, Operand};
use crate::common::{eqmir, run};

const FUNCTIONS_IN_A_RUN: usize = 500;

/// What follows folding in LLVM's pipeline, and folds a little more.
const LATER_PASSES: &str = "dead-mi-elimination,si-shrink-instructions";

#[test]
#[ignore = "needs LLVM 22"]
fn every_loss_to_llvm_has_a_reason() {
    let is_whole = std::env::var("EQMIR_FOLDING").is_ok_and(|value| value == "all");
    let targets = eqmir::host::probe::samples("amdgpu");
    let losses: Vec<String> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (number, &(cpu, features)) in targets.iter().enumerate() {
            let turn = if is_whole { None } else { Some(number) };
            threads.push(scope.spawn(move || losses_on(&Target { cpu, features }, turn)));
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let known = RegexSet::new(LOSSES.iter().map(|loss| loss.cases)).unwrap();
    let mut counts = vec![0; LOSSES.len()];
    let mut unexplained = Vec::new();
    for loss in &losses {
        match known.matches(loss).iter().next() {
            Some(index) => counts[index] += 1,
            None => unexplained.push(loss.as_str()),
        }
    }
    for (loss, count) in LOSSES.iter().zip(&counts) {
        println!("{count:6} {}", loss.reason);
    }
    assert!(unexplained.is_empty(), "LLVM folds more:\n{}", unexplained.join("\n"));
    for (loss, count) in LOSSES.iter().zip(counts) {
        assert!(count > 0, "this is no longer a loss: {}", loss.cases);
    }
}

/// Each loss as `CPU FEATURES OPCODE SOURCE:TYPE VALUE PATH FROM>TO BITS`, and both counts.
fn losses_on(target: &Target, turn: Option<usize>) -> Vec<String> {
    let opcodes = tables::opcodes(target.cpu, target.lanes());
    let mut chosen = Vec::new();
    for opcode in opcodes.iter().filter(|opcode| target.selects(opcode)) {
        let mut all = functions(opcode, target);
        match turn {
            // The name picks the function, so that a new opcode changes nothing for the others.
            Some(turn) if !all.is_empty() => {
                let start: usize = opcode.name.bytes().map(usize::from).sum();
                chosen.push(all.swap_remove((start + turn) % all.len()));
            }
            _ => chosen.append(&mut all),
        }
    }
    let classes = tables::classes();
    let classes = classes.iter().map(|class| (class.name, class)).collect();
    let mut losses = Vec::new();
    let mut cases = 0;
    for batch in chosen.chunks(FUNCTIONS_IN_A_RUN) {
        let [theirs, ours] = fold(batch, target).map(|text| block_lengths(&text, &classes));
        let kinds = batch.iter().flat_map(|each| each.kinds.iter().map(move |kind| (each, kind)));
        assert_eq!([theirs.len(), ours.len()], [kinds.clone().count(); 2]);
        cases += ours.len();
        for ((function, kind), (theirs, ours)) in kinds.zip(theirs.into_iter().zip(ours)) {
            if ours > theirs {
                let Target { cpu, features } = target;
                let opcode = function.opcode.name;
                let Operand { name, element, bits, .. } = function.opcode.operands[function.source];
                let source = format!("{name}:{element}");
                losses.push(format!(
                    "{cpu} {features} {opcode} {source} {kind} {bits}: {theirs} < {ours}"
                ));
            }
        }
    }
    println!("{} {}: {cases} cases, {} losses", target.cpu, target.features, losses.len());
    assert!(cases > 5000);
    losses
}

/// LLVM's result and ours. llc verifies whatever it reads, and so holds ours to its rules.
fn fold(batch: &[Function], target: &Target) -> [String; 2] {
    let mut input = String::from("--- |\n  @global = external addrspace(1) global i32\n");
    for number in 0..batch.len() {
        input += &format!("  define void @f{number}() {{ ret void }}\n");
    }
    input += "...\n";
    for (number, function) in batch.iter().enumerate() {
        input += &function.text(&format!("f{number}"), target);
    }
    let cpu = format!("--mcpu={}", target.cpu);
    let features = format!("--mattr={}", target.features);
    let ours = eqmir(&["opt", "-", &cpu, &features], &input);
    assert_eq!(ours.stderr, "");
    [("si-fold-operands,", input), ("", ours.ok())].map(|(first, text)| {
        let passes = format!("-run-pass={first}{LATER_PASSES}");
        let flags =
            ["-mtriple=amdgcn", &cpu, &features, &passes, "-simplify-mir", "-x=mir", "-o=-"];
        run("llc-22", &flags, text).ok()
    })
}

/// For each block of llc's output, how many instructions it will be.
fn block_lengths(text: &str, classes: &HashMap<&str, &Class>) -> Vec<u32> {
    let mut lengths = Vec::new();
    let mut registers: HashMap<&str, &Class> = HashMap::new();
    for line in text.lines() {
        if line.starts_with("  bb.") {
            lengths.push(0);
        }
        let words: Vec<&str> = line.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        if let ["-", "{", "id:", number, "class:", class, ..] = words[..] {
            registers.insert(number, classes[class]);
        } else if let Some(length) = lengths.last_mut().filter(|_| line.starts_with("    ")) {
            *length += instructions(&words, &registers);
        }
    }
    lengths
}

/// A copy between banks takes a move for each word, and so does a part that a sequence repeats.
fn instructions(words: &[&str], registers: &HashMap<&str, &Class>) -> u32 {
    let class =
        |word: &str| registers.get(word.strip_prefix('%')?.split([':', '.']).next()?).copied();
    let Some(at) = words.iter().position(|word| word.starts_with(char::is_uppercase)) else {
        return 0;
    };
    match (words[at], words[..at].iter().find_map(|word| class(word))) {
        ("COPY" | "REG_SEQUENCE", Some(result)) => {
            let parts = words[at..].iter().filter(|word| class(word).is_some()).collect::<Vec<_>>();
            let mut moved = 0;
            for (index, part) in parts.iter().enumerate() {
                let is_apart = class(part).unwrap().banks & result.banks == 0;
                moved += u32::from(is_apart || parts[..index].contains(part));
            }
            result.bits.div_ceil(32) * moved / parts.len().max(1) as u32
        }
        (name, Some(result)) if name.contains("MOV_B64") && result.banks != Bank::Sgpr as u32 => 2,
        ("S_NOP" | "S_ENDPGM" | "IMPLICIT_DEF", _) => 0,
        _ => 1,
    }
}
