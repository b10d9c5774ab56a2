//! The records of the generated tables, and their fields.

use std::sync::OnceLock;

use super::lines::{NamedLines, rest_of_line};
use crate::support::index::{Idx, IndexVec};

pub(crate) trait Record {
    fn parse(record: &'static str) -> Self;
}

/// The records of one kind, each parsed when it is first used.
pub(crate) struct Records<I, T> {
    text: &'static str,
    lines: NamedLines,
    parsed: IndexVec<I, OnceLock<Box<T>>>,
}

impl<I: Idx, T: Record> Records<I, T> {
    pub(super) fn new(text: &'static str, lines: NamedLines) -> Self {
        Self { text, parsed: lines.starts.iter().map(|_| OnceLock::new()).collect(), lines }
    }

    pub(super) fn find(&self, name: &str) -> Option<I> {
        self.lines.find(self.text, name).map(I::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.parsed.ids().map(|id| &self[id])
    }
}

impl<I: Idx, T: Record> std::ops::Index<I> for Records<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        self.parsed[id].get_or_init(|| {
            Box::new(T::parse(rest_of_line(self.text, self.lines.starts[id.get()])))
        })
    }
}

pub(super) fn number(word: Option<&str>) -> usize {
    word.and_then(|word| word.parse().ok()).expect("the generated tables are well formed")
}

pub(super) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !matches!(*item, "-" | ""))
}

/// The numbers in a list such as `1-3,7`.
pub(super) fn ranges(text: &str) -> impl Iterator<Item = usize> {
    list(text).flat_map(|run| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        number(Some(first))..=number(Some(last))
    })
}
