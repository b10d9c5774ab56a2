//! The names that the shim knows by number. It only adds to a thread's words, so each is interned once.

use std::cell::RefCell;

use eqmir::mir::Name;
use rustc_hash::FxHashMap;

use super::raw::{RawFunction, Text};

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

#[derive(Default)]
pub struct Known {
    pub names: Vec<Name>,
    numbers: FxHashMap<Name, u32>,
}

/// Runs `action` with all the words of an input.
pub fn with_words<T>(input: &RawFunction, action: impl FnOnce(&Known) -> T) -> T {
    KNOWN.with_borrow_mut(|known| {
        for word in &input.words.get()[known.names.len()..] {
            let name = Name::from(&*word.text());
            known.numbers.insert(name, known.names.len() as u32);
            known.names.push(name);
        }
        action(known)
    })
}

/// The words of a result. Those of the input keep their numbers, so equal instructions are equal in numbers too.
pub struct ResultWords<'k> {
    known: &'k Known,
    added: FxHashMap<Name, u32>,
    pub spellings: Vec<Text<'static>>,
}

impl<'k> ResultWords<'k> {
    pub fn new(known: &'k Known) -> Self {
        Self { known, added: FxHashMap::default(), spellings: Vec::new() }
    }

    pub fn number(&mut self, name: Name) -> u32 {
        self.known.numbers.get(&name).copied().unwrap_or_else(|| {
            *self.added.entry(name).or_insert_with(|| {
                self.spellings.push(Text::of(name.as_str()));
                (self.known.names.len() + self.spellings.len() - 1) as u32
            })
        })
    }
}
