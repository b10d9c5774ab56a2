//! Counts live registers.

use smallvec::SmallVec;

use crate::machine::Bank;

/// Live ranges over a row of numbered points, such as the gaps between instructions. The caller
/// chooses the unit of size, which is mostly a 32-bit register.
pub(crate) struct LiveRanges {
    points: usize,
    banks: SmallVec<[BankRanges; 2]>,
}

struct BankRanges {
    bank: Bank,
    /// How much more is live at each point than at the one before.
    changes: Vec<i32>,
    /// The size of the ranges that have started and not ended.
    open: i32,
}

impl LiveRanges {
    /// A range may end at `points`, just after the last.
    pub fn new(points: usize) -> Self {
        Self { points, banks: SmallVec::new() }
    }

    /// A value is live from this point on.
    pub fn start(&mut self, point: usize, (bank, size): (Bank, i32)) {
        let index = self.banks.iter().position(|each| each.bank == bank).unwrap_or_else(|| {
            self.banks.push(BankRanges { bank, changes: vec![0; self.points + 1], open: 0 });
            self.banks.len() - 1
        });
        self.banks[index].changes[point] += size;
        self.banks[index].open += size;
    }

    /// A value is dead from this point on.
    pub fn end(&mut self, point: usize, (bank, size): (Bank, i32)) {
        self.start(point, (bank, -size));
    }

    /// A range that ends before it starts is empty.
    pub fn add(&mut self, points: std::ops::Range<usize>, value: (Bank, i32)) {
        self.start(points.start, value);
        self.end(points.end.max(points.start), value);
    }

    /// The most that has started and not ended, in any one bank.
    pub fn most_open(&self) -> i32 {
        self.banks.iter().map(|each| each.open).max().unwrap_or(0)
    }

    /// How much of a bank is live at each point, and just after the last.
    pub fn counts(&self, bank: Bank) -> impl Iterator<Item = i32> {
        let changes = self.banks.iter().find(|each| each.bank == bank).map(|each| &each.changes);
        (0..=self.points).scan(0, move |count, point| {
            *count += changes.map_or(0, |changes| changes[point]);
            Some(*count)
        })
    }

    pub fn peak(&self, bank: Bank) -> i32 {
        self.counts(bank).max().unwrap_or(0)
    }

    /// The highest peak of any bank.
    pub fn highest_peak(&self) -> i32 {
        self.banks.iter().map(|each| self.peak(each.bank)).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bank_is_counted_by_itself() {
        let (first, second, mut ranges) = (Bank(1), Bank(2), LiveRanges::new(4));
        ranges.add(0..2, (first, 1));
        ranges.add(1..4, (first, 2));
        ranges.add(2..2, (first, 8));
        ranges.start(3, (second, 4));
        assert_eq!(ranges.counts(first).collect::<Vec<_>>(), [1, 3, 2, 2, 0]);
        assert_eq!((ranges.peak(first), ranges.highest_peak(), ranges.most_open()), (3, 4, 4));
    }
}
