//! Random integer programs must compute the same before and after, at odd widths too.
//!
//! The evaluator here reads the text, and shares nothing with the pass or with the semantics in
//! `rules/`. So it also tests the translation to the rules' opcodes, which no proof covers.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::LazyLock;

use eqmir::mir::Module;
use eqmir::prelegalize::Prelegalizer;
use eqmir::{Optimizer, Outcome};
use proptest::prelude::*;

use crate::canonical::Listing;

const BINARY: [&str; 17] = [
    "ADD", "SUB", "MUL", "AND", "OR", "XOR", "SHL", "LSHR", "ASHR", "UDIV", "SDIV", "UREM", "SREM",
    "SMIN", "SMAX", "UMIN", "UMAX",
];
const TESTS: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
const CONSTANTS: [i64; 8] = [0, 1, -1, 2, 3, 16, 24, 32];

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::builder().build().unwrap());

struct Program {
    text: String,
    /// The width of each register.
    widths: Vec<u32>,
}

impl Program {
    fn add(&mut self, bits: u32, operation: &str) -> usize {
        let number = self.widths.len();
        self.widths.push(bits);
        writeln!(self.text, "    %{number}:_(s{bits}) = {operation}").unwrap();
        if !operation.starts_with("G_CONSTANT") {
            let note = "G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.spv.assign.type)";
            writeln!(self.text, "    {note}, %{number}, !{{i{bits} poison}}").unwrap();
        }
        number
    }

    fn convert(&mut self, from: usize, bits: u32, is_signed: bool) -> usize {
        match self.widths[from].cmp(&bits) {
            std::cmp::Ordering::Equal => from,
            std::cmp::Ordering::Greater => self.add(bits, &format!("G_TRUNC %{from}")),
            _ => self.add(bits, &format!("G_{}EXT %{from}", if is_signed { 'S' } else { 'Z' })),
        }
    }

    /// A recent value or a constant, at this width.
    fn operand(&mut self, choice: u8, bits: u32) -> usize {
        let choice = usize::from(choice);
        if choice % 4 == 0 {
            return self.add(bits, &format!("G_CONSTANT i{bits} {}", CONSTANTS[choice / 4 % 8]));
        }
        let back = choice / 8 % self.widths.len().min(4);
        self.convert(self.widths.len() - 1 - back, bits, choice & 4 != 0)
    }

    fn build(steps: &[[u8; 4]], widths: &[u32]) -> String {
        let mut this = Self { text: "name: random\nbody: |\n  bb.0:\n".into(), widths: Vec::new() };
        (0..2).for_each(|_| _ = this.add(64, "OpFunctionParameter"));
        for &[kind, width, first, second] in steps {
            let (kind, bits) = (usize::from(kind), widths[usize::from(width) % widths.len()]);
            let (a, b) = (this.operand(first | 1, bits), this.operand(second, bits));
            let result = match kind % 32 {
                // The operations that rules know come twice as often.
                which @ ..26 => this.add(bits, &format!("G_{} %{a}, %{b}", BINARY[which % 17])),
                _ => {
                    let mut test = this.add(
                        1,
                        &format!("G_ICMP intpred({}), %{a}, %{b}", TESTS[usize::from(width) % 10]),
                    );
                    if kind & 32 != 0 {
                        let one = this.add(1, "G_CONSTANT i1 true");
                        test = this.add(1, &format!("G_XOR %{test}, %{one}"));
                    }
                    if kind & 64 != 0 {
                        test
                    } else {
                        this.add(bits, &format!("G_SELECT %{test}, %{b}, %{a}"))
                    }
                }
            };
            let wide = this.convert(result, 64, kind & 128 != 0);
            writeln!(this.text, "    OpStore %{wide}").unwrap();
        }
        this.text
    }
}

fn signed((value, bits): (u64, u32)) -> i128 {
    i128::from((value << (64 - bits)) as i64 >> (64 - bits))
}

/// `None` is poison, or the result of an undefined division.
fn operate(opcode: &str, text: &str, sources: &[(u64, u32)], bits: u32) -> Option<i128> {
    let (a, b) = (sources[0], *sources.get(1).unwrap_or(&sources[0]));
    let (ua, ub, sa, sb) = (i128::from(a.0), i128::from(b.0), signed(a), signed(b));
    let amount = (ub < bits.into()).then_some(ub as u32);
    let divisor = (sb != 0 && (sb != -1 || sa != -1 << (bits - 1))).then_some(sb);
    Some(match opcode.trim_start_matches("G_") {
        "ADD" => ua + ub,
        "SUB" => ua - ub,
        "MUL" => ua.wrapping_mul(ub),
        "AND" => ua & ub,
        "OR" => ua | ub,
        "XOR" => ua ^ ub,
        "SHL" => ua << amount?,
        "LSHR" => ua >> amount?,
        "ASHR" => sa >> amount?,
        "UDIV" => ua.checked_div(ub)?,
        "UREM" => ua.checked_rem(ub)?,
        "SDIV" => sa / divisor?,
        "SREM" => sa % divisor?,
        "SMIN" => sa.min(sb),
        "SMAX" => sa.max(sb),
        "UMIN" => ua.min(ub),
        "UMAX" => ua.max(ub),
        "COPY" | "TRUNC" | "ZEXT" => ua,
        "SEXT" => sa,
        "SELECT" => sources[if ua == 1 { 1 } else { 2 }].0.into(),
        "ICMP" => {
            let test = &text[text.find('(')? + 1..text.find(')')?];
            let order = if test.starts_with('s') { sa.cmp(&sb) } else { ua.cmp(&ub) };
            let results = [
                order.is_eq(),
                order.is_ne(),
                order.is_gt(),
                order.is_ge(),
                order.is_lt(),
                order.is_le(),
            ];
            results
                [["eq", "ne", "gt", "ge", "lt", "le"].iter().position(|end| test.ends_with(end))?]
            .into()
        }
        _ => panic!("cannot evaluate {text}"),
    })
}

/// What the function stores.
fn evaluate(mir: &str, mut inputs: &[u64]) -> Vec<Option<u64>> {
    let (mut values, mut stored) = (HashMap::<String, Option<(u64, u32)>>::new(), Vec::new());
    for line in Listing::new(mir).lines {
        let words: Vec<&str> = line.text.split([' ', ',']).collect();
        let sources = || {
            words
                .iter()
                .filter(|word| word.starts_with('%'))
                .map(|&word| values[word])
                .collect::<Option<Vec<_>>>()
        };
        let Some(register) = line.register.filter(|_| !line.class.starts_with("type")) else {
            stored.extend((words[0] == "OpStore").then(|| Some(sources()?[0].0)));
            continue;
        };
        let bits: u32 = line.class.split(['(', ')']).nth(1).unwrap()[1..].parse().unwrap();
        let value = match words[..] {
            ["OpFunctionParameter"] => inputs.split_off_first().map(|&input| input.into()),
            ["G_CONSTANT", _, value] => Some(value.parse().unwrap_or((value == "true").into())),
            _ => sources().and_then(|sources| operate(words[0], &line.text, &sources, bits)),
        };
        values.insert(register, value.map(|value| (value as u64 & u64::MAX >> (64 - bits), bits)));
    }
    stored
}

fn check(before: &str, after: &str, inputs: &[[u64; 2]]) {
    for inputs in inputs {
        let (expected, found) = (evaluate(before, inputs), evaluate(after, inputs));
        assert_eq!(expected.len(), found.len());
        let agrees = expected.iter().zip(&found).all(|(old, new)| old.is_none() || old == new);
        assert!(agrees, "{inputs:?}: {expected:?} became {found:?}\n{before}\n{after}");
    }
}

fn inputs() -> impl Strategy<Value = Vec<[u64; 2]>> {
    let word = || prop_oneof![any::<u64>(), 0..40_u64, (-20..0_i64).prop_map(|each| each as u64)];
    prop::collection::vec([word(), word()], 4)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, failure_persistence: None, ..<_>::default() })]

    #[test]
    fn odd_widths_keep_their_values(steps in prop::collection::vec(any::<[u8; 4]>(), 1..10), inputs in inputs()) {
        let before = format!("---\n{}", Program::build(&steps, &[2, 5, 5, 7, 8, 13, 24, 32, 33, 63]));
        let mut module = Module::parse("random.mir", &before).unwrap();
        Prelegalizer::new().run(&mut module).unwrap();
        let after = module.to_string();
        let is_legal = |class: &str| ["", "(s1)", "(s8)", "(s16)", "(s32)", "(s64)"].contains(&class.trim_start_matches(char::is_alphabetic));
        prop_assert!(Listing::new(&after).lines.iter().all(|line| is_legal(&line.class)), "{after}");
        check(&before, &after, &inputs);
    }

    #[test]
    fn rules_keep_values(steps in prop::collection::vec(any::<[u8; 4]>(), 1..14), inputs in inputs()) {
        let before = format!("---\n{}", Program::build(&steps, &[5, 8, 16, 32, 32, 32, 64, 64]));
        let mut module = Module::parse("random.mir", &before).unwrap();
        let reports = Prelegalizer::new().run_simplified(&OPTIMIZER, &mut module).unwrap();
        prop_assert!(reports[0].warnings().is_empty(), "{:?}\n{before}", reports[0].warnings());
        prop_assert!(!matches!(reports[0].outcome(), Outcome::FellBack(_) | Outcome::NotSsa(_)));
        let after = module.to_string();
        prop_assert!(!after.contains(":_("), "a register has no type:\n{after}");
        check(&before, &after, &inputs);
    }
}
