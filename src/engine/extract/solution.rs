//! What extraction looks for, and the interface by which it is priced.
//!
//! No extractor can make code wrong. Each candidate is a legal instruction that computes its value from earlier
//! ones, so any pick of one for each value is a right program, and prices decide only how good it is.

use crate::cost::Cost;
use crate::engine::choices::{CandidateId, Choices, ValueId};
use crate::support::index::{Idx, IndexVec};

/// Prices candidates and whole solutions. The choices stay as they are while it does.
pub(crate) trait CostModel {
    fn choices(&self) -> &Choices;

    /// A candidate's own price, without that of its inputs.
    fn price(&self, candidate: CandidateId) -> Cost;

    /// The sum of the solution's prices, and whatever depends on several of its choices at once.
    fn total(&self, solution: &Solution) -> f64 {
        solution.cost as f64
    }
}

/// The model that has one price for each candidate: the tariff's, unless it has been raised.
pub(crate) struct Prices<'c> {
    choices: &'c Choices,
    prices: IndexVec<CandidateId, Cost>,
}

impl<'c> Prices<'c> {
    pub fn new(choices: &'c Choices) -> Self {
        Self { choices, prices: choices.candidates.iter().map(|each| each.cost).collect() }
    }

    /// The choices, for longer than the prices stay as they are.
    pub(super) fn all_choices(&self) -> &'c Choices {
        self.choices
    }

    /// Adds to the price of every candidate of every value.
    pub fn raise(&mut self, surcharge: impl Fn(ValueId, CandidateId) -> Cost) {
        for value in self.choices.values.ids() {
            for candidate in self.choices.candidates_of(value) {
                self.prices[candidate] += surcharge(value, candidate);
            }
        }
    }
}

impl CostModel for Prices<'_> {
    fn choices(&self) -> &Choices {
        self.choices
    }

    fn price(&self, candidate: CandidateId) -> Cost {
        self.prices[candidate]
    }
}

/// One candidate for each value.
#[derive(Clone)]
pub(crate) struct Solution {
    pub chosen: IndexVec<ValueId, CandidateId>,
    /// How many roots and chosen candidates of live values read each value.
    pub(super) readers: IndexVec<ValueId, u32>,
    /// The sum of the prices of the live values' candidates.
    pub cost: Cost,
    pending: Vec<ValueId>,
}

impl Solution {
    pub fn new(model: &impl CostModel, chosen: IndexVec<ValueId, CandidateId>) -> Self {
        let readers = IndexVec::filled(0, chosen.len());
        let mut solution = Self { readers, chosen, cost: 0, pending: Vec::new() };
        solution.acquire(model, &model.choices().roots);
        solution
    }

    /// The input program, without its dead code.
    pub fn of_input(model: &impl CostModel) -> Self {
        let values = model.choices().values.iter();
        let firsts = values.map(|value| CandidateId::new(value.candidates.start as usize));
        Self::new(model, firsts.collect())
    }

    pub fn is_live(&self, value: ValueId) -> bool {
        self.readers[value] > 0
    }

    /// Whether this is the input program, with no dead code that costs anything.
    pub fn is_input(&self, choices: &Choices) -> bool {
        let mut live = choices.values.ids().filter(|&value| self.is_live(value));
        self.cost == choices.input_cost
            && live.all(|value| choices.candidates_of(value).next() == Some(self.chosen[value]))
    }

    pub fn readers(&self, value: ValueId) -> u32 {
        self.readers[value]
    }

    pub(super) fn acquire(&mut self, model: &impl CostModel, values: &[ValueId]) {
        self.count_readers::<true>(model, values);
    }

    pub(super) fn release(&mut self, model: &impl CostModel, values: &[ValueId]) {
        self.count_readers::<false>(model, values);
    }

    /// Gives each value one reader more or fewer, and so on for those that come to life or die.
    fn count_readers<'c, const MORE: bool>(
        &mut self,
        model: &'c impl CostModel,
        mut values: &'c [ValueId],
    ) {
        loop {
            for &value in values {
                let readers = &mut self.readers[value];
                *readers = if MORE { *readers + 1 } else { *readers - 1 };
                if *readers == u32::from(MORE) {
                    self.pending.push(value);
                }
            }
            let Some(value) = self.pending.pop() else { return };
            let cost = model.price(self.chosen[value]);
            self.cost += if MORE { cost } else { -cost };
            values = model.choices().inputs(self.chosen[value]);
        }
    }

    /// Chooses `candidate` for its value, and returns what was chosen before.
    pub fn switch(
        &mut self,
        model: &impl CostModel,
        value: ValueId,
        candidate: CandidateId,
    ) -> CandidateId {
        let old = std::mem::replace(&mut self.chosen[value], candidate);
        if self.is_live(value) && old != candidate {
            self.cost += model.price(candidate) - model.price(old);
            self.acquire(model, model.choices().inputs(candidate));
            self.release(model, model.choices().inputs(old));
        }
        old
    }
}
