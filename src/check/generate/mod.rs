//! Random programs for property tests: whole functions, made of the rules' patterns.

mod draft;
mod function;
mod sample;
mod writer;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

pub(crate) use self::draft::{Dialect, FunctionDraft, OpenRegion, RegionKind};
pub use self::function::{Generated, Generator};
pub(crate) use self::writer::{Compound, Writer, Written};
use crate::support::hash::mix;

/// A stream of random choices that follows from one number, which is what proptest shrinks.
pub(crate) struct Dice(u64);

impl Dice {
    fn next(&mut self) -> u64 {
        self.0 = mix(self.0);
        self.0
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.next() >> 16) as usize % count.max(1)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }
}

/// Runs a property, and returns what it says of the smallest failing value that can be found.
pub(super) fn search<S: Strategy>(
    strategy: &S,
    (cases, seed): (u32, u64),
    property: impl Fn(S::Value) -> Result<(), String>,
) -> Result<(), String> {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: MAX_SHRINK_STEPS,
        ..Config::default()
    };
    let result =
        TestRunner::new(config).run(strategy, |value| property(value).map_err(TestCaseError::fail));
    result.map_err(|(TestError::Fail(why, _) | TestError::Abort(why))| why.message().into())
}

const MAX_SHRINK_STEPS: u32 = 2_000;
