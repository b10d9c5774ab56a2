//! Tries a claim that changes accesses, by the bytes that each side reads and writes.

use std::collections::BTreeMap;

use super::wave::{Side, Wave, Window};
use super::{Experiment, lines};
use crate::lang::rules::{Tree, WORD_BYTES};
use crate::support::bits::mask;

/// A memory, and an address in it.
type Byte<'a> = (&'a str, u128);

/// One access of one trial.
struct Touched<'a> {
    tree: &'a Tree,
    space: &'a str,
    given_address: u128,
    addresses: Vec<u128>,
    stored: Option<Vec<u128>>,
}

impl Experiment<'_> {
    fn touched<'w>(&'w self, wave: &Wave, root: &'w Tree, side: Side) -> Vec<Touched<'w>> {
        let mut all = Vec::new();
        for (tree, access) in self.book.accesses(root) {
            let width = wave.term_bits(tree, access.address);
            let start = wave.effect(tree, access.address, side, Window::whole(width)).value;
            let given_address =
                wave.effect(tree, access.given_address, side, Window::whole(width)).value;
            let bytes = 0..access.bits / 8;
            let addresses =
                bytes.clone().map(|byte| (start + u128::from(byte)) & mask(width)).collect();
            let stored = access.stored.map(|term| {
                let windows = bytes.map(|byte| Window { offset: 8 * byte, bits: 8 });
                windows.map(|window| wave.effect(tree, term, side, window).value).collect()
            });
            all.push(Touched { tree, space: &access.space, given_address, addresses, stored });
        }
        all
    }

    /// Whether each access of the pattern is as aligned as the pattern asks.
    pub(super) fn is_aligned(&self, wave: &Wave) -> bool {
        let touched = self.touched(wave, &self.claim.pattern, Side::Pattern);
        touched.iter().all(|each| {
            let alignment = each.tree.as_node().map_or(1, |node| node.alignment);
            each.given_address.is_multiple_of(alignment.into())
        })
    }

    pub(super) fn difference_in_memory(&self, wave: &Wave) -> Option<[(String, String); 2]> {
        let before = self.touched(wave, &self.claim.pattern, Side::Pattern);
        let after = self.touched(wave, &self.claim.result, Side::Result);
        let [allowed, read] = [&before, &after].map(|side| words(side));
        if !read.iter().all(|word| allowed.contains(word)) {
            return Some(lines("'s words", [allowed, read].map(|words| format!("{words:x?}"))));
        }
        let [expected, found] = [&before, &after].map(|side| written(side));
        (expected != found)
            .then(|| lines("'s stores", [expected, found].map(|it| format!("{it:x?}"))))
    }
}

/// The aligned words that the accesses touch.
fn words<'a>(accesses: &[Touched<'a>]) -> Vec<Byte<'a>> {
    let mut words = Vec::new();
    for each in accesses {
        let starts =
            each.addresses.iter().map(|address| address - address % u128::from(WORD_BYTES));
        words.extend(starts.map(|start| (each.space, start)));
    }
    words.dedup();
    words
}

fn written<'a>(accesses: &[Touched<'a>]) -> BTreeMap<Byte<'a>, u128> {
    let mut bytes = BTreeMap::new();
    for each in accesses {
        let places = each.addresses.iter().map(|&address| (each.space, address));
        bytes.extend(places.zip(each.stored.iter().flatten().copied()));
    }
    bytes
}
