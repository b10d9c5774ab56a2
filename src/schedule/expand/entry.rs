//! The way into an expansion: the starts of its inductions, its tests for overlap, and the plain loop
//! that runs where one of those fails.

use super::BlockRole;
use super::emit::{Cursor, Edge, KernelSlot, LoopEmitter};
use crate::analysis::Progression;
use crate::machine::addressing::{Sum, Summand};
use crate::machine::loops::{Arithmetic, Condition};
use crate::schedule::loops::overlap::OverlapTest;

impl LoopEmitter<'_> {
    /// Where an induction is in the first block.
    pub(super) fn first_cursor(&mut self, induction: &Progression) -> Cursor {
        let mut sum = None;
        for &(term, shift) in &induction.terms {
            let right = self.integer(Self::ENTRY, term);
            sum = Some(if (sum, shift) == (None, 0) {
                right
            } else {
                let result = self.new_integer();
                self.push(
                    Self::ENTRY,
                    self.body.context.counting().sum(result, Sum { left: sum, right, shift }),
                );
                result
            });
        }
        match sum {
            Some(register) => Cursor { register, at: -induction.bias },
            None => Cursor { register: self.register_for(Summand::Imm(induction.bias)), at: 0 },
        }
    }

    /// Sets the flags in the block where the expansion would start, which then starts in a new one.
    pub(super) fn add_overlap_test(&mut self, test: &OverlapTest) {
        let block = self.start;
        let (low, high) = test.unsafe_gaps.clone().into_inner();
        let [a, b] = test.inductions.map(|induction| self.cursor(block, induction));
        let mut gap =
            self.compute(block, Arithmetic::Subtract, b.register, Summand::Reg(a.register));
        let least = low + b.at - a.at;
        if least != 0 {
            gap = self.compute(block, Arithmetic::Subtract, gap, Summand::Imm(least));
        }
        self.compute(block, Arithmetic::Compare, gap, Summand::Imm(high - low + 1));
        self.start = self.add_block(BlockRole::Once);
        self.enter(self.start, &[Edge { from: block, shift: 0 }]);
        self.open_tests.push((block, self.start));
    }

    /// Sends each test that fails to `plain`, and returns those edges.
    pub fn close_overlap_tests(&mut self, plain: usize) -> Vec<Edge> {
        let open = self.open_tests.clone();
        let close = |(from, next)| {
            self.branch(from, Condition::AtLeast { signed: false }, next, plain);
            Edge { from, shift: 0 }
        };
        open.into_iter().map(close).collect()
    }

    /// One iteration, in the order of the input.
    pub fn plain_iteration(&self) -> Vec<KernelSlot> {
        (0..self.body.operations.len()).map(|operation| (operation, 0)).collect()
    }

    /// Adds the plain loop, if there is a test. Returns the block in which it joins the way through `last`.
    pub fn add_plain_loop(&mut self, last: usize) -> usize {
        if self.open_tests.is_empty() {
            return last;
        }
        let [entry, plain, done] = [BlockRole::Rare; 3].map(|role| self.add_block(role));
        let edges = self.close_overlap_tests(entry);
        self.jump(last, done);
        self.enter(entry, &edges);
        self.jump(entry, plain);
        self.run_repeatedly(
            plain,
            &[Edge { from: entry, shift: 0 }],
            &self.plain_iteration(),
            1,
            Some(0),
        );
        self.test(plain, 0, plain, done);
        self.enter(done, &[last, plain].map(|from| Edge { from, shift: 0 }));
        done
    }
}
