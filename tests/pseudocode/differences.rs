//! Where we differ from the pseudocode on purpose. `docs/pseudocode.md` gives the reasons.

use crate::arithmetic::Unit;
use crate::case::Case;
use crate::manual::Generation;
use crate::number::Type;

pub struct Mismatch<'a> {
    pub name: &'a str,
    pub generation: Generation,
    pub case: &'a Case<'a>,
    /// As the pseudocode left it.
    pub unit: &'a Unit,
    pub ours: u128,
    pub theirs: u128,
}

impl Mismatch<'_> {
    /// The type of the source, which ends the name of an operation.
    fn float(&self) -> Type {
        let types = self.name.rsplit('_').filter_map(|word| Type::named(&word.to_lowercase()));
        types.into_iter().find(|ty| ty.is_float()).expect("the opcode names a float")
    }
}

/// The opcodes as the docs write them, and the cases in which they may differ.
type Difference = (&'static str, fn(&Mismatch) -> bool);

pub const DIFFERENCES: [Difference; 5] = [
    ("*_RNDNE_*", |found| {
        let is_zero = |bits| found.float().of(bits).magnitude() == 0;
        found.unit.was_inexact || is_zero(found.ours) && is_zero(found.theirs)
    }),
    ("V_FREXP_EXP_*", |found| found.float().of(found.case.get("src0")).exponent() == 0),
    ("V_CVT_PK_BF16_F32*", |found| found.unit.met_denormal),
    ("V_MAD_MIX*", |found| found.unit.met_denormal),
    ("S_SETREG_*", |found| {
        found.generation == Generation::Rdna3 && found.case.get("simm16") >> 6 & 31 != 0
    }),
];

pub fn excuse(found: &Mismatch) -> Option<&'static str> {
    let mut all = DIFFERENCES.into_iter();
    all.find(|(opcodes, covers)| matches(opcodes, found.name) && covers(found)).map(|each| each.0)
}

/// Whether a name fits a pattern in which `*` is any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name
            .strip_prefix(start)
            .is_some_and(|name| (0..=name.len()).any(|skipped| matches(rest, &name[skipped..]))),
    }
}
