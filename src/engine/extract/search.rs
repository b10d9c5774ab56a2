//! The default extractor: a local search on the true cost of the DAG.
//!
//! It starts from the input program and counts each value's readers, so a change is priced by exactly
//! the values that it brings to life and lets die. It keeps only changes that lower the total. Besides
//! changing one value, it tries to do without a shared value, and to share one that is not yet used.

use super::solution::{CostModel, Prices, Solution};
use crate::cost::Cost;
use crate::engine::choices::{CandidateId, Choices, Form, ValueId, ValueKind};
use crate::support::index::{Idx, IndexVec};

/// Nearly every function is settled after two rounds.
const MAX_ROUNDS: usize = 4;
/// A round that saves less than one part in so many is the last.
const LEAST_GAIN: Cost = 50;

/// What a value that is live anyway adds to the estimate of a reader that is not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sharing {
    Free,
    /// Its own estimate, divided among its readers. It may die with them, so this finds a cheaper
    /// tree of several new instructions where no one step towards it pays.
    Amortized,
}

struct Search<'a> {
    prices: &'a Prices<'a>,
    choices: &'a Choices,
    solution: Solution,
    /// For each value, the values with a candidate that reads it.
    users: Vec<ValueId>,
    first_user: Vec<u32>,
    /// What it would cost to bring each dead value to life.
    revival: IndexVec<ValueId, Cost>,
    undo: Vec<(ValueId, CandidateId)>,
}

/// A solution that costs no more than the input.
pub(crate) fn improve(prices: &Prices) -> Solution {
    let choices = prices.choices();
    let mut search = Search::new(prices);
    choices.values.ids().for_each(|value| search.settle(value, Sharing::Amortized));
    for _ in 0..MAX_ROUNDS {
        let before = search.solution.cost;
        choices.values.ids().for_each(|value| search.settle(value, Sharing::Free));
        for value in choices.values.ids().rev() {
            if search.solution.is_live(value) {
                search.try_without(value)
            } else {
                search.try_sharing(value)
            }
        }
        if before - search.solution.cost <= before / LEAST_GAIN {
            break;
        }
    }
    search.solution
}

/// What changing one value at a time, each once, comes to.
pub(super) fn greedy(prices: &Prices) -> Solution {
    let choices = prices.choices();
    let mut search = Search::new(prices);
    choices.values.ids().for_each(|value| search.settle(value, Sharing::Free));
    search.solution
}

/// Whether the candidate reads `value`, or an input that cannot do without it.
fn depends_on(choices: &Choices, candidate: CandidateId, value: ValueId) -> bool {
    choices.inputs(candidate).iter().any(|&input| {
        input == value
            || choices.candidates_of(input).all(|each| choices.inputs(each).contains(&value))
    })
}

fn users_by_value(choices: &Choices) -> (Vec<ValueId>, Vec<u32>) {
    let mut edges: Vec<(ValueId, ValueId)> = Vec::with_capacity(choices.inputs.len());
    let mut last_user: IndexVec<ValueId, Option<ValueId>> =
        IndexVec::filled(None, choices.values.len());
    let mut first = vec![0_u32; choices.values.len() + 2];
    for user in choices.values.ids() {
        for &input in choices.all_inputs(user) {
            if last_user[input].replace(user) != Some(user) {
                edges.push((input, user));
                first[input.get() + 2] += 1;
            }
        }
    }
    (1..first.len()).for_each(|index| first[index] += first[index - 1]);
    let mut users = vec![ValueId::new(0); edges.len()];
    for (input, user) in edges {
        users[first[input.get() + 1] as usize] = user;
        first[input.get() + 1] += 1;
    }
    (users, first)
}

impl<'a> Search<'a> {
    fn new(prices: &'a Prices) -> Self {
        let choices = prices.choices();
        let solution = Solution::of_input(prices);
        let (users, first_user) = users_by_value(choices);
        let revival = IndexVec::filled(0, choices.values.len());
        Self { prices, choices, solution, users, first_user, revival, undo: Vec::new() }
    }

    fn users_of(&self, value: ValueId) -> std::ops::Range<usize> {
        self.first_user[value.get()] as usize..self.first_user[value.get() + 1] as usize
    }

    /// Gives one value its best candidate, with all else as it is.
    fn settle(&mut self, value: ValueId, sharing: Sharing) {
        let choices = self.choices;
        let mut cost = Cost::MAX;
        let mut candidate = self.solution.chosen[value];
        for each in choices.candidates_of(value) {
            let estimate = self.estimate(each, sharing);
            if estimate < cost {
                cost = estimate;
                candidate = each;
            }
        }
        self.revival[value] = cost;
        if !self.solution.is_live(value) {
            self.solution.chosen[value] = candidate;
        } else if choices.candidates_of(value).len() > 1 {
            self.choose(value, |_| true);
        }
    }

    /// A candidate's price, with its share of what its inputs cost.
    fn estimate(&self, candidate: CandidateId, sharing: Sharing) -> Cost {
        let inputs = self.choices.inputs(candidate).iter();
        let shares = inputs.map(|&input| match self.solution.readers[input] {
            0 => self.revival[input],
            _ if sharing == Sharing::Free => 0,
            readers => self.revival[input] / Cost::from(readers),
        });
        shares.fold(self.prices.price(candidate), Cost::saturating_add)
    }

    /// Switches to the cheapest candidate that `is_allowed`, preferring the present one.
    fn choose(&mut self, value: ValueId, is_allowed: impl Fn(CandidateId) -> bool) -> bool {
        let choices = self.choices;
        let present = self.solution.chosen[value];
        let mut best = if is_allowed(present) { Some((self.solution.cost, present)) } else { None };
        for candidate in
            choices.candidates_of(value).filter(|&each| each != present && is_allowed(each))
        {
            if best.is_some_and(|(cost, _)| self.cannot_beat(value, candidate, cost)) {
                continue;
            }
            self.solution.switch(self.prices, value, candidate);
            if best.is_none_or(|(cost, _)| self.solution.cost < cost) {
                best = Some((self.solution.cost, candidate));
            }
        }
        self.solution.switch(self.prices, value, best.map_or(present, |(_, candidate)| candidate));
        best.is_some()
    }

    /// Whether a switch is sure to leave the total at `cost` or above, since it lets nothing die.
    fn cannot_beat(&self, value: ValueId, candidate: CandidateId, cost: Cost) -> bool {
        let choices = self.choices;
        let solution = &self.solution;
        let present = solution.chosen[value];
        let old = choices.inputs(present);
        let new = choices.inputs(candidate);
        let survives =
            |input: &ValueId| solution.readers[*input] as usize > old.len() || new.contains(input);
        let change = self.prices.price(candidate) - self.prices.price(present);
        solution.cost + change >= cost && old.iter().all(survives)
    }

    /// Moves every reader off `value`, if that pays.
    fn try_without(&mut self, value: ValueId) {
        let choices = self.choices;
        let before = self.solution.cost;
        let mut users = self.users[self.users_of(value)].iter();
        let is_shared = self.solution.readers[value] >= 2
            || users.any(|&user| choices.values[user].kind == ValueKind::Result);
        if !is_shared || !self.can_avoid(value, 1) {
            return;
        }
        self.undo.clear();
        self.avoid(value, 1);
        // A reader's other way may have brought a helper to life that reads it too.
        if self.solution.is_live(value) {
            self.avoid(value, 0);
        }
        if self.solution.cost >= before && !self.solution.is_live(value) {
            (0..self.undo.len()).for_each(|index| self.settle_readers(self.undo[index].0, 1));
        }
        self.keep_if_below(before);
    }

    /// Gives the one reader of a value that has become dearer the chance to do without it.
    fn settle_readers(&mut self, value: ValueId, depth: usize) {
        if self.solution.readers[value] != 1 {
            return;
        }
        let reader = self.readers_of(value).next();
        if let Some(user) = reader {
            self.undo.push((user, self.solution.chosen[user]));
            self.choose(user, |_| true);
            if depth > 0 && self.solution.is_live(value) {
                self.settle_readers(user, depth - 1);
            }
        }
    }

    fn readers_of(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        let users = self.users[self.users_of(value)].iter().copied();
        users.filter(move |&user| self.reads(user, value))
    }

    fn reads(&self, user: ValueId, value: ValueId) -> bool {
        self.solution.is_live(user)
            && self.choices.inputs(self.solution.chosen[user]).contains(&value)
    }

    fn has_way_around(&self, user: ValueId, value: ValueId) -> bool {
        self.choices
            .candidates_of(user)
            .any(|candidate| !self.choices.inputs(candidate).contains(&value))
    }

    /// Whether each reader has a candidate without `value`, or within `depth` can itself be avoided.
    fn can_avoid(&self, value: ValueId, depth: usize) -> bool {
        let mut readers = self.readers_of(value).peekable();
        readers.peek().is_some()
            && readers.all(|user| {
                self.has_way_around(user, value) || depth > 0 && self.can_avoid(user, depth - 1)
            })
    }

    fn avoid(&mut self, value: ValueId, depth: usize) {
        let choices = self.choices;
        for index in self.users_of(value) {
            let user = self.users[index];
            if self.reads(user, value) {
                self.undo.push((user, self.solution.chosen[user]));
                // Alone, a candidate that reads it through another value would look as good.
                if !self.choose(user, |each| !depends_on(choices, each, value)) && depth > 0 {
                    self.avoid(user, depth - 1);
                }
            }
        }
    }

    /// Lets every value that could read the dead `value` have it for free, and sees if that pays.
    fn try_sharing(&mut self, value: ValueId) {
        let live = self.users_of(value).filter(|&index| self.solution.is_live(self.users[index]));
        if live.take(2).count() < 2 {
            return;
        }
        let choices = self.choices;
        let before = self.solution.cost;
        self.undo.clear();
        self.solution.acquire(self.prices, &[value]);
        for index in self.users_of(value) {
            let user = self.users[index];
            let present = self.solution.chosen[user];
            if self.solution.is_live(user) {
                self.undo.push((user, present));
                let reads = |candidate| choices.inputs(candidate).contains(&value);
                // Parts and results of one instruction may only gain once all are taken from it.
                let may_stay = !choices.candidates_of(user).any(|each| {
                    matches!(choices.candidates[each].form, Form::Part(_) | Form::Sibling)
                        && reads(each)
                });
                self.choose(user, |candidate| may_stay && candidate == present || reads(candidate));
            }
        }
        self.solution.release(self.prices, &[value]);
        self.keep_if_below(before);
    }

    fn keep_if_below(&mut self, cost: Cost) {
        if self.solution.cost >= cost {
            while let Some((value, candidate)) = self.undo.pop() {
                self.solution.switch(self.prices, value, candidate);
            }
        }
    }
}
