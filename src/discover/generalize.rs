//! Turns one replacement into rules, from the most general to the most particular.
//!
//! The slice is run with other constants, and without what was known of its inputs. Each new constant
//! becomes the expression that is right most often. Then, of the guards that hold in the slice as it
//! was found, the fewest are kept that shut out every run that went wrong. This is only a guess,
//! which the solver must confirm.

use itertools::Itertools;

use super::classes::Classes;
use super::modes::weakest_mode;
use super::operation::MASK_BITS;
use super::samples::{Random, rows};
use super::slice::{Part, Read, Replacement, Row, Slice};
use super::text::{Draft, number, variable};
use crate::lang::rules::Rulebook;
use crate::lang::semantics::{Compiler, Evaluator, MODE_BITS, TermId, TermInput};
use crate::lang::syntax::parse;
use crate::support::bits::{Bits, mask};
use crate::support::error::{ErrorKind, Source};

const TRIALS: usize = 3000;
/// A rule with more of these is harder to read than it is useful.
const MAX_SYMBOLIC: usize = 4;
const MAX_GUARDS: usize = 3;
/// A constant that can take fewer values stays as it is.
const MIN_VALUES: usize = 3;
/// The width of what can become an expression.
const WORD_BITS: u16 = 32;

/// `J` and `K` stand for constants, and `X` and `Y` also for variables. Plainer ones come first.
const EXPRESSIONS: [&str; 26] = [
    "K",
    "(not K)",
    "(neg K)",
    "(sub 32 K)",
    "(count-ones K)",
    "(trailing-zeros K)",
    "(shl 1 K)",
    "(ones K)",
    "(shl -1 K)",
    "(lshr -1 K)",
    "(add K 1)",
    "(sub K 1)",
    "(add J K)",
    "(sub J K)",
    "(and J K)",
    "(or J K)",
    "(xor J K)",
    "(shl J K)",
    "(lshr J K)",
    "(mul J K)",
    "(umin J K)",
    "(umax J K)",
    "(and J (not K))",
    "(count-ones (lshr J K))",
    "(sub (sub 32 J) K)",
    "(shl (ones J) K)",
];
const GUARDS: [&str; 16] = [
    "(ult X 32)",
    "(ne K 0)",
    "(eq J K)",
    "(eq J (not K))",
    "(eq (and X Y) 0)",
    "(eq (and X (not Y)) 0)",
    "(ule X Y)",
    "(eq (lshr X K) 0)",
    "(is-power-of-two K)",
    "(is-power-of-two (add K 1))",
    "(eq (add J K) 32)",
    "(ult (add J K) 32)",
    "(ule (add J K) 32)",
    "(eq (shl X K) 0)",
    "(eq (shl (not X) K) 0)",
    "(is-power-of-two (add (lshr J K) 1))",
];

/// Some text of the rule language, compiled.
#[derive(Clone)]
struct Formula {
    text: String,
    term: TermId,
}

struct Generalizer<'a> {
    slice: &'a Slice,
    replacement: &'a Replacement,
    rows: &'a [Row],
    compiler: Compiler<'a>,
    evaluator: Evaluator,
}

/// `rows` are those on which the replacement was found. The first draft stands for the rule.
pub(super) fn generalize<'a>(
    book: &'a Rulebook,
    (slice, replacement): (&'a Slice, &'a Replacement),
    rows: &'a [Row],
) -> Vec<Draft<'a>> {
    let weakest = with_fewest_facts(slice, replacement);
    let mut compiler = Compiler::new(&book.subtarget, &book.library.functions);
    for (index, part) in slice.0.iter().enumerate() {
        compiler.declare(&variable(slice, index), TermInput::Operand(index as u16), part.bits());
    }
    let mut generalizer =
        Generalizer { slice, replacement, rows, compiler, evaluator: Evaluator::default() };
    let constants =
        slice.0.iter().positions(|part| part.constant().is_some() && part.bits() == WORD_BITS);
    let symbolic =
        Some(constants.collect_vec()).filter(|all| all.len() <= MAX_SYMBOLIC).unwrap_or_default();
    let mode = weakest_mode(book, slice, replacement);
    let weak = generalizer.general(&weakest, symbolic).into_iter().chain([literal(
        slice,
        replacement,
        &weakest,
    )]);
    let drafts = weak.map(|draft| in_mode(draft, mode)).chain([particular(slice, replacement)]);
    drafts.unique_by(Draft::rule).collect()
}

/// The rule for just these constants, facts and mode.
pub(super) fn particular<'a>(slice: &'a Slice, replacement: &'a Replacement) -> Draft<'a> {
    in_mode(literal(slice, replacement, slice), slice.mode())
}

/// The rule for just these constants, which asks for what is known in `facts`.
fn literal<'a>(slice: &'a Slice, replacement: &'a Replacement, facts: &Slice) -> Draft<'a> {
    let constants = replacement.constants.iter().map(|(each, bits)| number(each.value, *bits));
    Draft {
        slice,
        replacement,
        symbolic: Vec::new(),
        guards: fact_guards(facts),
        unread: facts.unread(),
        constants: constants.collect(),
    }
}

fn in_mode(mut draft: Draft, mode: Option<Bits>) -> Draft {
    draft.guards.extend(mode.and_then(|mode| bits_guard("mode", mode, MODE_BITS)));
    draft
}

/// The slice without those facts about its inputs and its readers that the replacement does not need.
fn with_fewest_facts(slice: &Slice, replacement: &Replacement) -> Slice {
    let holds = |slice: &Slice| rows(slice).iter().all(|row| replacement.holds(row));
    let mut weakest = slice.clone();
    for bit in (0..u128::BITS).map(|bit| 1 << bit).filter(|bit| slice.unread() & bit != 0) {
        let weaker = weakest.clone().with_unread(weakest.unread() & !bit);
        if holds(&weaker) {
            weakest = weaker;
        }
    }
    for index in slice.0.iter().positions(Part::is_variable) {
        let bits = slice.0[index].bits();
        let bytes = (0..bits).step_by(8).map(|offset| 0xff << offset);
        for forgotten in [mask(bits)].into_iter().chain(bytes).chain((0..bits).map(|bit| 1 << bit))
        {
            let mut weaker = weakest.clone();
            if let Part::Variable { known, .. } = &mut weaker.0[index] {
                *known = Bits {
                    value: known.value & !forgotten,
                    unknown: known.unknown | forgotten & mask(bits),
                };
            }
            if weaker != weakest && holds(&weaker) {
                weakest = weaker;
            }
        }
    }
    for index in slice.0.iter().positions(Part::is_variable) {
        for forgotten in [
            Classes::all(),
            Classes::DENORMAL,
            Classes::QUIET | Classes::SIGNALLING,
            Classes::QUIET,
        ] {
            let mut weaker = weakest.clone();
            if let Part::Variable { never, .. } = &mut weaker.0[index] {
                *never -= forgotten;
            }
            if weaker != weakest && holds(&weaker) {
                weakest = weaker;
            }
        }
    }
    weakest
}

fn fact_guards(slice: &Slice) -> Vec<String> {
    let guard = |(index, part): (usize, &Part)| {
        let &Part::Variable { known, bits, .. } = part else { return None };
        let name = variable(slice, index);
        let guard = bits_guard(&name, known, bits)?;
        let is_small = known.value == 0 && (known.unknown + 1).is_power_of_two();
        Some(if is_small {
            format!("(fits-unsigned {} {name})", known.unknown.count_ones())
        } else {
            guard
        })
    };
    let mut guards = slice.0.iter().enumerate().filter_map(guard).collect_vec();
    for (index, part) in slice.0.iter().enumerate() {
        if let Part::Variable { never, .. } = part {
            guards.extend(never.guards(&variable(slice, index)));
        }
    }
    guards
}

/// The guard that asks for the known bits of a value, if it has any.
fn bits_guard(name: &str, known: Bits, bits: u16) -> Option<String> {
    let settled = mask(bits) & !known.unknown;
    let [settled_text, value] = [settled, settled & known.value].map(|each| number(each, bits));
    (settled != 0).then(|| format!("(eq (and {name} {settled_text}) {value})"))
}

impl<'a> Generalizer<'a> {
    fn formula(&mut self, text: String, bits: u16) -> Option<Formula> {
        let forms = parse(&Source::new(ErrorKind::Rules, "found", &text).into()).ok()?;
        Some(Formula { term: self.compiler.term(forms.first()?, bits).ok()?, text })
    }

    /// Each template with each choice of different parts.
    fn formulas(&mut self, templates: &[&str], symbolic: &[usize], bits: u16) -> Vec<Formula> {
        let variables =
            self.slice.0.iter().positions(|part| part.is_variable() && part.bits() == WORD_BITS);
        let any = variables.chain(symbolic.iter().copied()).collect_vec();
        let mut texts = Vec::new();
        for template in templates {
            let letters = "JKXY".chars().filter(|&letter| template.contains(letter)).collect_vec();
            let choices =
                letters.iter().map(|&letter| if letter < 'X' { symbolic } else { &any[..] });
            for parts in choices.multi_cartesian_product().filter(|parts| parts.iter().all_unique())
            {
                let put = |text: String, (&letter, &part): (&char, &usize)| {
                    text.replace(letter, &variable(self.slice, part))
                };
                texts.push(letters.iter().zip(parts).fold(template.to_string(), put));
            }
        }
        texts.into_iter().filter_map(|text| self.formula(text, bits)).collect()
    }

    fn eval(&mut self, formula: &Formula, row: &[Bits]) -> Bits {
        self.evaluator.reset(&self.compiler.terms);
        self.evaluator.eval(&self.compiler.terms, formula.term, &mut |input, bits| match input {
            TermInput::Operand(index) => row[usize::from(index)],
            _ => Bits::unknown(bits),
        })
    }

    /// For each row, whether the replacement holds with these constants.
    fn verdicts(&mut self, constants: &[Formula], rows: &[Row]) -> impl Iterator<Item = bool> {
        let mut candidate = self.replacement.clone();
        rows.iter().map(move |row| {
            candidate
                .constants
                .iter_mut()
                .zip(constants)
                .for_each(|(slot, each)| slot.0 = self.eval(each, row));
            candidate.holds(row)
        })
    }

    /// Runs with other values for some of the `symbolic` constants, and with or without the facts.
    fn trials(&self, facts: &Slice, symbolic: &[usize]) -> Vec<Row> {
        let (mut random, has_floats) = (Random::default(), facts.mode().is_some());
        let trial = |_| {
            let mut values =
                facts.0.iter().map(|part| part.constant().unwrap_or_default()).collect_vec();
            let mut others = facts.0.iter().filter_map(Part::constant).collect_vec();
            for &index in symbolic {
                if random.below(2) == 0 {
                    let current = symbolic.iter().map(|&each| values[each]).collect_vec();
                    values[index] = random.value(WORD_BITS, &current);
                    others.push(values[index]);
                }
            }
            // Two counts often have a fixed sum, which chance would seldom keep.
            if symbolic.len() > 1 && random.below(4) == 0 {
                let [first, second] = [(); 2].map(|()| symbolic[random.below(symbolic.len())]);
                let found = |index: usize| facts.0[index].constant().unwrap_or_default();
                values[first] = random.below(usize::from(WORD_BITS) + 2) as u128;
                values[second] =
                    (found(first) + found(second)).wrapping_sub(values[first]) & mask(WORD_BITS);
            }
            facts.eval(|index, _| {
                let Part::Variable { bits, .. } = facts.0[index] else { return values[index] };
                let (value, other) = (
                    random.operand(bits, &others, has_floats),
                    others.get(random.below(others.len() + 1)),
                );
                let other = other.copied().unwrap_or_default();
                let related =
                    [value, value & other, value & !other, value & mask(other as u16 % WORD_BITS)];
                others.push(if random.below(2) == 0 {
                    facts.0[index].fitted(value)
                } else {
                    related[random.below(4)]
                });
                others[others.len() - 1]
            })
        };
        (0..TRIALS).map(trial).collect()
    }

    fn constants(&mut self, symbolic: &[usize], trials: &[Row]) -> Option<Vec<Formula>> {
        let found = &self.replacement.constants;
        let literal = |&(each, bits): &(Bits, u16)| self.formula(number(each.value, bits), bits);
        let mut chosen: Vec<Formula> = found.iter().map(literal).collect::<Option<_>>()?;
        let expressions = self.formulas(&EXPRESSIONS, symbolic, WORD_BITS);
        let mut best = self.verdicts(&chosen, trials).filter(|&holds| holds).count();
        let words = found.iter().positions(|each| each.1 <= WORD_BITS).collect_vec();
        // Twice over, since one constant's best expression may only show once another has its own.
        for (&index, expression) in words.iter().chain(&words).cartesian_product(&expressions) {
            let mut tried = chosen.clone();
            tried[index] = match found[index].1 {
                WORD_BITS => expression.clone(),
                bits => self.formula(format!("(low {bits} {})", expression.text), bits)?,
            };
            if self.verdicts(&tried, self.rows).all(|holds| holds) {
                let score = self.verdicts(&tried, trials).filter(|&holds| holds).count();
                if score > best {
                    (chosen, best) = (tried, score);
                }
            }
        }
        Some(chosen)
    }

    fn general(&mut self, facts: &Slice, symbolic: Vec<usize>) -> Option<Draft<'a>> {
        let (slice, trials) = (self.slice, self.trials(facts, &symbolic));
        let constants = self.constants(&symbolic, &trials)?;
        let as_found = slice.0.iter().map(|part| match *part {
            Part::Variable { known, .. } => known,
            _ => part.constant().map_or(Bits::unknown(part.bits()), Bits::exact),
        });
        let as_found = as_found.collect_vec();
        let mut guards = self.formulas(&GUARDS, &symbolic, MASK_BITS);
        guards.retain(|guard| self.eval(guard, &as_found) == Bits::exact(1));
        let fixed = symbolic
            .iter()
            .map(|&index| format!("(eq {} {})", variable(slice, index), as_found[index].value));
        let particular = fact_guards(facts).into_iter().chain(fixed).collect_vec();
        guards.extend(particular.into_iter().filter_map(|text| self.formula(text, MASK_BITS)));

        let verdicts = self.verdicts(&constants, &trials).collect_vec();
        let mut shut_out = |guard: &Formula| {
            trials.iter().map(|row| self.eval(guard, row).value == 0).collect_vec()
        };
        let mut kept = guards.iter().map(|guard| (&guard.text, shut_out(guard))).collect_vec();
        let passes =
            |kept: &[(&String, Vec<bool>)], trial: usize| !kept.iter().any(|guard| guard.1[trial]);
        for index in (0..kept.len()).rev() {
            let guard = kept.remove(index);
            if (0..TRIALS).any(|trial| guard.1[trial] && !verdicts[trial] && passes(&kept, trial)) {
                kept.insert(index, guard);
            }
        }
        let passing = (0..TRIALS).filter(|&trial| passes(&kept, trial)).collect_vec();
        let values =
            |index: &usize| passing.iter().map(|&trial| trials[trial][*index]).unique().count();
        let narrowest = symbolic.iter().copied().min_by_key(values);
        if let Some(index) =
            narrowest.filter(|index| values(index) < MIN_VALUES || kept.len() > MAX_GUARDS)
        {
            return self
                .general(facts, symbolic.into_iter().filter(|&each| each != index).collect());
        }
        let reads = self.replacement.reads();
        let used = reads.filter_map(|read| {
            if let Read::Constant(index) = *read { Some(&constants[index]) } else { None }
        });
        let computed = used
            .filter(|each| each.text.starts_with('('))
            .flat_map(|each| self.compiler.terms.inputs(each.term));
        let computed = computed.collect_vec();
        let is_computed_with =
            |index: &&usize| computed.contains(&TermInput::Operand(**index as u16));
        let must_be_known = symbolic
            .iter()
            .filter(is_computed_with)
            .map(|&index| format!("(is-constant {})", variable(slice, index)));
        let guards = must_be_known.chain(kept.into_iter().map(|guard| guard.0.clone())).collect();
        let constants = constants.into_iter().map(|each| each.text).collect();
        Some(Draft {
            slice,
            replacement: self.replacement,
            symbolic,
            guards,
            unread: facts.unread(),
            constants,
        })
    }
}
