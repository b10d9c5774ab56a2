//! Encodes a claim that changes accesses.
//!
//! Memory is then an unknown function of each byte's address. Besides its value, the result must get three things right:
//!
//! - It touches only aligned words that the pattern touches, so it cannot fault where the pattern does not.
//! - Each of its accesses is aligned to its size or to a word, or else just as one of the pattern's is.
//! - Every byte ends up the same.

use itertools::Itertools;

use super::Encoder;
use crate::lang::rules::{Tree, WORD_BYTES};
use crate::lang::semantics::{Access, Prim, TermId};

/// An access, with the terms of its address and of what it stores.
pub(super) struct Touched<'a> {
    pub access: &'a Access,
    pub alignment: u16,
    pub address: TermId,
    pub given_address: TermId,
    pub stored: Option<TermId>,
}

impl Touched<'_> {
    fn bytes(&self) -> u16 {
        self.access.bits / 8
    }
}

impl<'a> Encoder<'a> {
    /// The accesses of one side, which must be the one that was last evaluated.
    pub(super) fn touched(&mut self, side: &'a Tree) -> Vec<Touched<'a>> {
        let mut all = Vec::new();
        for (tree, access) in self.book.accesses(side) {
            let address = self.term_of(tree, access.address);
            let given_address = self.term_of(tree, access.given_address);
            let stored = access.stored.map(|term| self.term_of(tree, term));
            let alignment = tree.as_node().map_or(1, |node| node.alignment);
            all.push(Touched { access, alignment, address, given_address, stored });
        }
        all
    }

    /// What memory holds at first.
    pub(super) fn loaded(&mut self, space: &str, address: TermId, bits: u16) -> TermId {
        let bytes = (0..bits / 8).map(|index| {
            let at = self.formula.with_constant(Prim::Add, address, index.into());
            let name = format!("{space} at {} bits", self.formula.bits(address));
            let byte = self.formula.apply(name, 8, &[at]);
            self.table.map_or(byte, |(start, contents)| self.overlaid(byte, at, start, contents))
        });
        let bytes = bytes.collect_vec();
        bytes[1..].iter().fold(bytes[0], |low, &high| self.formula.concat(high, low))
    }

    /// The byte at `at`, which was `old` before `contents` were put at `start`.
    fn overlaid(&mut self, old: TermId, at: TermId, start: TermId, contents: TermId) -> TermId {
        let formula = &mut self.formula;
        let start = formula.resize(start, formula.bits(at));
        (0..formula.bits(contents) / 8).fold(old, |old, index| {
            let place = formula.with_constant(Prim::Add, start, index.into());
            let is_there = formula.equal(at, place);
            let byte = formula.slice(contents, 8 * index, 8);
            formula.choose(is_there, byte, old)
        })
    }

    pub(super) fn assume_alignment(&mut self, accesses: &[Touched]) {
        for each in accesses.iter().filter(|each| each.alignment > 1) {
            let zero = self.formula.terms.constant(0, self.formula.bits(each.address));
            let is_aligned = self.are_congruent(each.given_address, zero, each.alignment);
            self.premises.push(is_aligned);
        }
    }

    fn are_congruent(&mut self, a: TermId, b: TermId, modulus: u16) -> TermId {
        let [a, b] =
            [a, b].map(|it| self.formula.with_constant(Prim::And, it, (modulus - 1).into()));
        self.formula.equal(a, b)
    }

    /// The conditions under which the accesses `after` may stand for those `before`.
    pub(super) fn agreements_in_memory(
        &mut self,
        before: &[Touched],
        after: &[Touched],
    ) -> Vec<TermId> {
        let mut agreements = Vec::new();
        for new in after {
            let width = self.formula.bits(new.address);
            let is_alike = |old: &&Touched| {
                old.access.space == new.access.space && self.formula.bits(old.address) == width
            };
            let olds = before.iter().filter(is_alike).collect_vec();
            let allowed = olds.iter().flat_map(|old| self.words(old)).collect_vec();
            for word in self.words(new) {
                let matches =
                    allowed.iter().map(|&old| self.formula.equal(word, old)).collect_vec();
                agreements.push(self.formula.any(&matches));
            }
            let modulus = new.bytes().min(WORD_BYTES).next_power_of_two();
            let zero = self.formula.terms.constant(0, width);
            let models = olds.iter().filter(|old| old.bytes() >= modulus).map(|old| old.address);
            let ways = models.chain([zero]).map(|it| self.are_congruent(new.address, it, modulus));
            let ways = ways.collect_vec();
            agreements.push(self.formula.any(&ways));
        }
        let stores = before.iter().chain(after).filter(|each| each.stored.is_some());
        for store in stores.unique_by(|each| &each.access.space) {
            let [expected, found] = [before, after].map(|side| self.final_byte(side, store));
            agreements.push(self.formula.equal(expected, found));
        }
        agreements
    }

    /// The aligned words that it touches.
    fn words(&mut self, each: &Touched) -> Vec<TermId> {
        let bytes = (0..each.bytes()).step_by(WORD_BYTES.into()).chain([each.bytes() - 1]);
        let words = bytes.map(|byte| {
            let at = self.formula.with_constant(Prim::Add, each.address, byte.into());
            self.formula.with_constant(Prim::Or, at, (WORD_BYTES - 1).into())
        });
        words.collect()
    }

    /// An arbitrary byte of the memory that `like` is in, after these accesses.
    fn final_byte(&mut self, accesses: &[Touched], like: &Touched) -> TermId {
        let at = self.formula.apply("any address", self.formula.bits(like.address), &[]);
        let mut byte = self.loaded(&like.access.space, at, 8);
        for each in accesses.iter().filter(|each| each.access.space == like.access.space) {
            if let Some(stored) = each.stored {
                byte = self.overlaid(byte, at, each.address, stored);
            }
        }
        byte
    }
}
