//! A modulo schedule: when each operation of an iteration runs.

use itertools::Itertools;

/// The most stages that a schedule may have. Iterations further apart never overlap.
pub(crate) const MAX_STAGES: i64 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// The cycles between the starts of two iterations, unless only an order was given.
    pub interval: Option<i64>,
    /// Each operation's stage, and its cycle within the kernel.
    places: Vec<(i64, i64)>,
    order: Vec<usize>,
}

impl Schedule {
    pub fn new(interval: Option<i64>, places: Vec<(i64, i64)>) -> Self {
        // Within a cycle, older iterations go first, and then the order of the input holds.
        let order =
            (0..places.len()).sorted_by_key(|&each| (places[each].1, -places[each].0)).collect();
        Self { interval, places, order }
    }

    pub fn stage(&self, operation: usize) -> i64 {
        self.places[operation].0
    }

    pub fn cycle(&self, operation: usize) -> i64 {
        self.places[operation].1
    }

    pub fn stages(&self) -> i64 {
        self.places.iter().map(|&(stage, _)| stage + 1).max().unwrap_or(1)
    }

    /// The operations as the kernel has them.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Each operation's place in that order.
    pub fn positions(&self) -> Vec<usize> {
        (0..self.order.len()).sorted_by_key(|&position| self.order[position]).collect()
    }

    /// The operations as one iteration meets them.
    pub fn one_iteration(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().sorted_by_key(|&each| self.stage(each))
    }
}
