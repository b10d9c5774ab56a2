//! Evaluates terms on what is known of floats.
//!
//! The semantics take floats apart by their bits, as in `(if (is-nan x) ... x)`. So a condition that
//! reads only one float, its *subject*, is run on each of that float's [cases](Floats::cases). In an arm of
//! the `if`, the subject is then only one of the cases that can lead there. This needs no list of idioms,
//! and so works on users' semantics and guards too.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::classes::Floats;
use super::float::{WIDTHS, float_arguments, gives_float};
use super::poison::Field;
use super::ranges::step;
use super::{Known, Prim, TermId, TermInput, Terms};
use crate::support::bits::{Bits, mask};

/// Supplies what is known of the inputs of an expression.
pub(crate) trait FloatInputs {
    fn known(&self, input: TermInput, bits: u16) -> Known;

    /// Of the float in one field of the input.
    fn floats(&self, input: TermInput, field: Field) -> Floats;
}

/// The floats that a term depends on, by nothing but operations on bits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    None,
    One(TermId),
    Many,
}

/// What the conditions on the way have shown of some terms, the latest last.
type Given = SmallVec<[(TermId, Floats); 4]>;

pub(crate) struct FloatEvaluator<'a, I> {
    terms: &'a Terms,
    inputs: I,
    known: FxHashMap<TermId, Known>,
    floats: FxHashMap<TermId, Floats>,
}

/// All of these recurse no deeper than the limit that the compiler puts on terms.
impl<'a, I: FloatInputs> FloatEvaluator<'a, I> {
    pub fn new(terms: &'a Terms, inputs: I) -> Self {
        Self { terms, inputs, known: FxHashMap::default(), floats: FxHashMap::default() }
    }

    /// The float in one field of a term.
    pub fn field(&mut self, id: TermId, field: Field) -> Floats {
        self.field_given(id, field, &Given::new())
    }

    /// Whether a one-bit term is sure to be 1.
    pub fn holds(&mut self, id: TermId) -> bool {
        self.decide(id, &Given::new()) == Some(true)
    }

    /// Its bits and its range, without any floating-point arithmetic.
    fn known(&mut self, id: TermId) -> Known {
        let term = &self.terms[id];
        if let Prim::Const(value) = term.prim {
            return Known::from(Bits::exact(value)).sharpened(term.bits);
        } else if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let known = match term.prim {
            Prim::Input(input) => self.inputs.known(input, term.bits).sharpened(term.bits),
            prim if is_unknown_to_bits(prim) => {
                Known::from(Bits::unknown(term.bits)).sharpened(term.bits)
            }
            Prim::If if let Some(truth) = self.known(term.args[0]).bits.constant() => {
                self.known(term.args[2 - truth as usize])
            }
            _ => self.stepped(id, |this, arg| this.known(arg)),
        };
        self.known.insert(id, known);
        known
    }

    fn stepped(&mut self, id: TermId, mut arg: impl FnMut(&mut Self, TermId) -> Known) -> Known {
        let terms = self.terms;
        let args = terms[id].args.iter().map(|&each| (arg(self, each), terms[each].bits));
        step(terms[id].prim, terms[id].bits, &args.collect::<SmallVec<[_; 4]>>())
    }

    fn whole(&mut self, id: TermId, given: &Given) -> Floats {
        if let Some(&(_, floats)) = given.iter().rfind(|each| each.0 == id) {
            return floats;
        } else if let Some(&floats) = self.floats.get(&id) {
            return floats;
        }
        let floats = self.field(id, (0, self.terms[id].bits));
        self.floats.insert(id, floats);
        floats
    }

    fn field_given(&mut self, id: TermId, field: Field, given: &Given) -> Floats {
        let term = &self.terms[id];
        let (offset, bits) = field;
        let is_whole = bits == term.bits;
        if is_whole && given.iter().any(|each| each.0 == id) {
            return self.whole(id, given);
        }
        match term.prim {
            Prim::Input(input) => self.inputs.floats(input, field).both(self.by_bits(id, field)),
            Prim::Slice(start) => self.field_given(term.args[0], (start + offset, bits), given),
            Prim::Concat if offset + bits <= self.terms[term.args[1]].bits => {
                self.field_given(term.args[1], field, given)
            }
            Prim::Concat if let Some(rest) = offset.checked_sub(self.terms[term.args[1]].bits) => {
                self.field_given(term.args[0], (rest, bits), given)
            }
            Prim::If => self.either_arm(id, field, given),
            Prim::Exchange => {
                self.field(term.args[0], field).either(self.field(term.args[1], field))
            }
            prim if is_whole && gives_float(prim) => self.arithmetic(id),
            _ => match self.subject(id) {
                Subject::One(subject) if is_whole && subject != id => {
                    let results = self.by_cases(id, subject, given).into_iter();
                    results.fold(Floats::none(bits), |all, it| all.either(Floats::of(it.1, bits)))
                }
                _ => self.by_bits(id, field),
            },
        }
    }

    fn by_bits(&mut self, id: TermId, (offset, bits): Field) -> Floats {
        Floats::of(self.known(id).slice(self.terms[id].bits, offset, bits), bits)
    }

    fn either_arm(&mut self, id: TermId, field: Field, given: &Given) -> Floats {
        let args = &self.terms[id].args;
        if let Some(truth) = self.decide(args[0], given) {
            return self.field_given(args[2 - usize::from(truth)], field, given);
        }
        let [then, otherwise] = [true, false].map(|truth| {
            let mut given = given.clone();
            self.assume(args[0], truth, &mut given);
            self.field_given(args[2 - usize::from(truth)], field, &given)
        });
        then.either(otherwise)
    }

    fn arithmetic(&mut self, id: TermId) -> Floats {
        let term = &self.terms[id];
        let bits = term.bits;
        let mut float = |index: usize| self.whole(term.args[index], &Given::new());
        match term.prim {
            Prim::Nan => Floats::nan(bits),
            Prim::Fadd => float(0).sum(float(1), bits),
            Prim::Fmul => float(0).product(float(1), bits),
            Prim::Fma => float(0).product(float(1), 64).sum(float(2), bits),
            Prim::Fconvert => float(0).converted(bits),
            Prim::Fround => float(0).mapped(bits, |low, high| (low.floor(), high.ceil())),
            Prim::Fscale => float(0).mapped(bits, |_, _| (0.0, f64::INFINITY)),
            Prim::SignedToFloat | Prim::UnsignedToFloat if self.terms[term.args[0]].bits <= 64 => {
                let Known { bits: digits, range } = self.known(term.args[0]);
                if term.prim == Prim::SignedToFloat || range.low >= 0 {
                    Floats::of_integers(range.low.into(), range.high.into(), bits)
                } else {
                    Floats::of_integers(digits.min() as i128, digits.max() as i128, bits)
                }
            }
            _ => Floats::quiet(bits),
        }
    }

    fn subject(&mut self, id: TermId) -> Subject {
        let term = &self.terms[id];
        if self.known(id).bits.unknown == 0 {
            return Subject::None;
        }
        let is_opaque = matches!(term.prim, Prim::Input(_)) || is_unknown_to_bits(term.prim);
        let is_own = is_opaque || matches!(term.prim, Prim::If | Prim::Slice(_));
        if is_own && WIDTHS.contains(&term.bits) {
            return Subject::One(id);
        } else if is_opaque {
            return Subject::Many;
        }
        term.args.iter().fold(Subject::None, |all, &arg| match (all, self.subject(arg)) {
            (one, Subject::None) | (Subject::None, one) => one,
            (one, other) if one == other => one,
            _ => Subject::Many,
        })
    }

    /// Each case of the term's subject, with the term's value there.
    fn by_cases(&mut self, id: TermId, subject: TermId, given: &Given) -> Vec<(Known, Known)> {
        let mut cuts = Vec::new();
        self.find_cuts(id, subject, &mut cuts);
        let cases = self.whole(subject, given).cases(&cuts).into_iter();
        cases.map(|case| (case, self.in_case(id, subject, case))).collect()
    }

    /// The constants with which the term compares its subject.
    fn find_cuts(&mut self, id: TermId, subject: TermId, cuts: &mut Vec<u64>) {
        let term = &self.terms[id];
        let bits = self.terms[subject].bits;
        let compares =
            matches!(term.prim, Prim::Ult | Prim::Slt | Prim::Eq | Prim::Umin | Prim::Umax);
        for &arg in term.args.iter().filter(|&&arg| arg != subject) {
            match self.known(arg).bits.constant() {
                Some(value) if compares => cuts.push((value & mask(bits - 1)) as u64),
                Some(_) => {}
                None => self.find_cuts(arg, subject, cuts),
            }
        }
    }

    fn in_case(&mut self, id: TermId, subject: TermId, case: Known) -> Known {
        if id == subject {
            return case;
        }
        let known = self.known(id);
        if known.bits.unknown == 0 {
            return known;
        }
        self.stepped(id, |this, arg| this.in_case(arg, subject, case))
    }

    fn decide(&mut self, id: TermId, given: &Given) -> Option<bool> {
        let term = &self.terms[id];
        let truth = |known: Known| Some(known.bits.constant()? == 1);
        match (self.subject(id), term.prim) {
            (Subject::None, _) => truth(self.known(id)),
            (Subject::One(subject), _) => {
                let mut verdicts =
                    self.by_cases(id, subject, given).into_iter().map(|it| truth(it.1));
                let first = verdicts.next()?;
                first.filter(|_| verdicts.all(|each| each == first))
            }
            (_, Prim::Not) => self.decide(term.args[0], given).map(|truth| !truth),
            (_, Prim::And | Prim::Or) => {
                let decisive = Some(term.prim == Prim::Or);
                let first = self.decide(term.args[0], given);
                if first == decisive {
                    return first;
                }
                let second = self.decide(term.args[1], given);
                second.filter(|_| second == decisive || first.is_some())
            }
            (_, Prim::If) => {
                let arm = 2 - usize::from(self.decide(term.args[0], given)?);
                self.decide(term.args[arm], given)
            }
            (_, Prim::Flt | Prim::Feq) => {
                let [a, b] = [0, 1].map(|index| self.whole(term.args[index], given));
                compare(term.prim, a, b)
            }
            _ => None,
        }
    }

    /// Adds to `given` what follows from the condition's being true, or false.
    fn assume(&mut self, id: TermId, truth: bool, given: &mut Given) {
        let term = &self.terms[id];
        match (self.subject(id), term.prim) {
            (Subject::One(subject), _) => {
                let bits = self.terms[subject].bits;
                let mut left = Floats::none(bits);
                for (case, value) in self.by_cases(id, subject, given) {
                    if value.bits.constant() != Some((!truth).into()) {
                        left = left.either(Floats::of(case, bits));
                    }
                }
                let before = self.whole(subject, given);
                given.push((subject, left.both(before)));
            }
            (Subject::Many, Prim::Not) => self.assume(term.args[0], !truth, given),
            (Subject::Many, Prim::And | Prim::Or) => {
                let binds_both = truth == (term.prim == Prim::And);
                for (own, other) in [(0, 1), (1, 0)] {
                    if binds_both || self.decide(term.args[other], given) == Some(!truth) {
                        self.assume(term.args[own], truth, given);
                    }
                }
            }
            _ => {}
        }
    }
}

fn is_unknown_to_bits(prim: Prim) -> bool {
    let crosses_lanes =
        [Prim::Ballot, Prim::ReadLane, Prim::FirstLane, Prim::Exchange, Prim::LaneBit];
    gives_float(prim)
        || float_arguments(prim) > 0
        || matches!(prim, Prim::Approximate | Prim::Opaque(_))
        || crosses_lanes.contains(&prim)
}

fn compare(prim: Prim, a: Floats, b: Floats) -> Option<bool> {
    let Some((x, y)) = a.bounds().zip(b.bounds()) else { return Some(false) };
    let is_ordered = !a.has_nan() && !b.has_nan();
    let (always, never) = match prim {
        Prim::Flt => (x.1 < y.0, x.0 >= y.1),
        _ => (x.0 == y.1 && x.1 == y.0, x.1 < y.0 || y.1 < x.0),
    };
    if never { Some(false) } else { (always && is_ordered).then_some(true) }
}
