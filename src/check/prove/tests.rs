//! The evaluator and the SMT encoding are two readings of each primitive. These hold them together.

use std::time::Duration;

use itertools::Itertools;
use proptest::prelude::*;

use super::formula::Formula;
use super::smt::{Precision, write};
use super::solver::{Answer, Solvers};
use crate::lang::semantics::samples::edge_value;
use crate::lang::semantics::{Prim, apply, float};
use crate::support::bits::{Bits, mask};
use crate::support::hash::{mix, noise};

/// Each primitive with the width of its result and those of its arguments.
fn signatures() -> Vec<(Prim, u16, Vec<u16>)> {
    use Prim::*;
    let mut all = Vec::new();
    for w in [1, 5, 16, 32, 64, 128] {
        let binary = [And, Or, Xor, Add, Sub, Mul, Shl, Lshr, Ashr, Umin, Umax, Smin, Smax];
        all.extend(binary.map(|prim| (prim, w, vec![w, w])));
        all.extend([Eq, Ult, Slt].map(|prim| (prim, 1, vec![w, w])));
        all.extend([Not, LeadingZeros, CountOnes, ReverseBits].map(|prim| (prim, w, vec![w])));
        all.extend([
            (If, w, vec![1, w, w]),
            (Slice(w / 2), w.div_ceil(2), vec![w]),
            (Sext, 128, vec![w]),
        ]);
        all.extend((w <= 64).then_some((Concat, w + 7, vec![7, w])));
    }
    for w in float::WIDTHS {
        all.extend([Fadd, Fmul, Fdiv].map(|prim| (prim, w, vec![w, w, 2])));
        all.extend([Fsqrt, Fround].map(|prim| (prim, w, vec![w, 2])));
        all.extend([Flt, Feq].map(|prim| (prim, 1, vec![w, w])));
        all.extend([(Fma, w, vec![w, w, w, 2]), (Fscale, w, vec![w, 32, 2])]);
        all.extend(float::WIDTHS.map(|to| (Fconvert, to, vec![w, 2])));
        all.extend([SignedToFloat, UnsignedToFloat].map(|prim| (prim, w, vec![32, 2])));
        all.extend([FloatToSigned, FloatToUnsigned].map(|prim| (prim, 32, vec![w])));
    }
    all
}

/// The known-bits analysis is this property: no choice of unknown bits changes a known one.
#[test]
fn unknown_bits_cover_every_choice() {
    let signatures = signatures();
    let config = ProptestConfig {
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(1000)
    };
    proptest!(config, |(seed: u64)| {
        for (index, (prim, bits, widths)) in signatures.iter().enumerate() {
            let argument = |(position, &width): (usize, &u16)| {
                let random = |salt: u64| mix((seed, index, position, salt));
                let one_bit = 1 << (random(3) % u64::from(width));
                let sparse = noise(random(1)) & noise(random(2));
                let unknown = [0, 0, one_bit, 1 << (width - 1), sparse, edge_value(random(4), width), 3];
                let unknown = unknown[random(5) as usize % unknown.len()] & mask(width);
                (Bits { value: edge_value(random(0), width), unknown }, width)
            };
            let args = widths.iter().enumerate().map(argument).collect_vec();
            let known = apply(*prim, *bits, &args);
            prop_assert_eq!((known.value | known.unknown) & !mask(*bits), 0, "{:?} {:x?}", prim, args);
            for choice in 0..6_u64 {
                let choose = |(position, &(arg, width)): (usize, &(Bits, u16))| {
                    let flips = [0, !arg.value, arg.value].get(choice as usize).copied();
                    let flips = flips.unwrap_or_else(|| noise((seed, choice, position)));
                    (Bits::exact(arg.value ^ flips & arg.unknown), width)
                };
                let chosen = args.iter().enumerate().map(choose).collect_vec();
                let exact = apply(*prim, *bits, &chosen);
                let changed = (exact.value ^ known.value | exact.unknown) & !known.unknown;
                prop_assert_eq!(changed, 0, "{:?} of {:x?} is {:x?}, but of {:x?} it is {:x?}", prim, args, known, chosen, exact);
            }
        }
    });
}

#[test]
#[ignore = "needs Z3"]
fn the_solver_computes_what_the_evaluator_does() {
    let solvers = Solvers::new("z3 -in", Duration::from_secs(600));
    for (index, (prim, bits, widths)) in signatures().into_iter().enumerate() {
        let is_float = float::is_arithmetic(prim) || float::float_arguments(prim) > 0;
        for trial in 0..if is_float { 24 } else { 3_u64 } {
            let value = |(position, &width)| {
                (Bits::exact(edge_value(mix((index, trial, position)), width)), width)
            };
            let args = widths.iter().enumerate().map(value).collect_vec();
            let expected = apply(prim, bits, &args);
            let mut formula = Formula::default();
            let constants =
                args.iter().map(|(arg, width)| formula.terms.constant(arg.value, *width)).collect();
            // Pushed as it is, or it would be folded by the very evaluator that is being tested.
            let result = formula.terms.all.push(crate::lang::semantics::Term {
                prim,
                bits,
                args: constants,
            });
            let agrees = match expected.constant() {
                Some(value) => {
                    let value = formula.terms.constant(value, bits);
                    formula.equal(result, value)
                }
                None => crate::lang::semantics::poison::is_nan(&mut formula.terms, result),
            };
            let differs = formula.not(agrees);
            let query = write(&formula, differs, &[], Precision::EXACT);
            let answer = solvers.solve(&query.text, &[]).unwrap();
            assert_eq!(answer, Answer::Unsat, "{prim:?} of {args:x?} should be {expected:x?}");
        }
    }
}
