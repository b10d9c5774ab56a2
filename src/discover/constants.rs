//! Solves for the constants of a replacement.
//!
//! They start unknown and are chosen digit by digit. The evaluator of the known-bits analysis tells
//! when a choice already contradicts a row, whatever the other digits are.

use super::slice::{Replacement, Row};
use super::vocabulary::Digit;
use crate::support::bits::{Bits, mask};

/// Digits are held against this many rows at first. A row that refutes a solution joins them.
const FIRST_ROWS: usize = 8;
const MAX_COUNTEREXAMPLES: usize = 24;
/// Enough to try each count and width of a bit field.
const MAX_CONFLICTS: usize = 1100;
/// Two ways to fill in the digits that are still open, to see whether one other digit matters.
const FILLINGS: [u128; 2] = [u128::MAX, 0x6a09_e667_f3bc_c908];

struct Solver<'a> {
    candidate: &'a mut Replacement,
    /// Each with the number of its constant.
    digits: &'a [(usize, &'a Digit)],
    rows: Vec<&'a Row>,
    conflicts: usize,
    work: &'a mut u64,
}

/// Whether constants were found with which the candidate holds on all rows. `work` counts evaluated instructions.
pub(super) fn solve(
    candidate: &mut Replacement,
    digits: &[(usize, &Digit)],
    rows: &[Row],
    work: &mut u64,
) -> bool {
    let mut solver = Solver {
        candidate,
        digits,
        rows: rows.iter().take(FIRST_ROWS).collect(),
        conflicts: 0,
        work,
    };
    for _ in 0..MAX_COUNTEREXAMPLES {
        solver.candidate.constants.iter_mut().for_each(|each| each.0 = Bits::default());
        digits.iter().for_each(|&(constant, digit)| {
            solver.candidate.constants[constant].0.unknown |= digit.mask
        });
        if !solver.choose(0) {
            return false;
        }
        solver.candidate.constants.iter_mut().for_each(|each| each.0.unknown = 0);
        let refuting = rows.iter().position(|row| !solver.candidate.holds(row));
        *solver.work += (refuting.unwrap_or(rows.len()) * solver.candidate.steps.len()) as u64;
        match refuting {
            Some(index) => solver.rows.insert(0, &rows[index]),
            None => return true,
        }
    }
    false
}

impl Solver<'_> {
    /// The wanted bits that are still open in some row, or `None` if one that is settled is wrong.
    fn open_bits(&mut self) -> Option<u128> {
        self.rows.iter().try_fold(0, |open, row| {
            *self.work += self.candidate.steps.len() as u64;
            let (wanted, got) = (row[row.len() - 1], self.candidate.eval(row));
            let is_wrong = (got.value ^ wanted.value) & !got.unknown & !wanted.unknown != 0;
            (!is_wrong).then_some(open | got.unknown & !wanted.unknown)
        })
    }

    fn choose(&mut self, next: usize) -> bool {
        let (constant, digit) = match (self.open_bits(), self.digits.get(next)) {
            (Some(0), _) => return true,
            (Some(_), Some(&digit)) => digit,
            _ => {
                self.conflicts += 1;
                return false;
            }
        };
        let before = self.candidate.constants[constant].0;
        for (tried, &value) in digit.values.iter().enumerate() {
            let conflicts = self.conflicts;
            self.candidate.constants[constant].0 =
                Bits { value: before.value | value, unknown: before.unknown & !digit.mask };
            if self.choose(next + 1) {
                return true;
            }
            self.candidate.constants[constant].0 = before;
            let failed_later = self.conflicts > conflicts + 1;
            if self.conflicts > MAX_CONFLICTS
                || tried == 0 && failed_later && !self.matters(constant, digit)
            {
                break;
            }
        }
        false
    }

    /// A digit that is shifted out or masked off is not to blame, and trying its values would double the work.
    fn matters(&mut self, constant: usize, digit: &Digit) -> bool {
        let saved = self.candidate.constants.clone();
        let matters = FILLINGS.iter().any(|filling| {
            for (filled, (open, bits)) in self.candidate.constants.iter_mut().zip(&saved) {
                filled.0 = Bits::exact(open.value | filling & open.unknown & mask(*bits));
            }
            self.candidate.constants[constant].0.unknown = digit.mask;
            self.rows.iter().any(|row| {
                *self.work += self.candidate.steps.len() as u64;
                self.candidate.eval(row).unknown & !row[row.len() - 1].unknown != 0
            })
        });
        self.candidate.constants = saved;
        matters
    }
}
