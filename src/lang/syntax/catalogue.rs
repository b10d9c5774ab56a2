//! An index of a target's forms, by the opcode that each of their rows is about.
//!
//! Making it takes expanding every form, so `build.rs` does that for the shipped files. A run then
//! reads only the forms that it needs.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clauses::{Clauses, flag_values, inner_word, root_flags, root_word};
use super::{Bindings, Families, Sexp};
use crate::support::error::Error;

/// What an entry says of its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Topic {
    /// One of our `instruction` forms defines it, at one of our rows.
    Semantics,
    /// The user defines it.
    OwnSemantics,
    /// A `commutative` or `swapped` form mentions it.
    Symmetry,
    /// It is the root of a rule's pattern.
    Rule,
    /// It is a flag that a rule asks for, in any of its rows.
    Flag,
}

/// A word, by its place in the catalogue's text.
pub(crate) type Word = Range<u32>;

/// One row of one form. `build.rs` writes its `Debug` text out as code.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub topic: Topic,
    pub word: Word,
    /// Its position among the forms of all files.
    pub form: u32,
    /// Its position among the form's instances.
    pub row: u32,
    /// Whether this is the right-to-left half of a `<=>`.
    pub is_reversed: bool,
    /// For a rule, the head that some child of the root must have, if any.
    pub inner: Word,
    /// For a rule, the flags that the root must have, with spaces between them.
    pub flags: Word,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Catalogue {
    pub text: Cow<'static, str>,
    /// By topic, then by word, and then in the order of the files.
    pub entries: Cow<'static, [Entry]>,
}

impl Catalogue {
    pub fn word(&self, word: &Word) -> &str {
        spelling(&self.text, word)
    }

    /// The positions of a topic's entries.
    pub fn all(&self, topic: Topic) -> Range<usize> {
        let start = self.entries.partition_point(|each| each.topic < topic);
        start..start + self.entries[start..].partition_point(|each| each.topic == topic)
    }

    /// The positions of those that are about `word`.
    pub fn find(&self, topic: Topic, word: &str) -> Range<usize> {
        let order =
            |each: &Entry| each.topic.cmp(&topic).then_with(|| self.word(&each.word).cmp(word));
        let start = self.entries.partition_point(|each| order(each).is_lt());
        let rest = &self.entries[start..];
        // Equal words have one place.
        let Some(first) = rest.first().filter(|each| order(each).is_eq()) else { return 0..0 };
        let alike = rest.iter().take_while(|each| each.topic == topic && each.word == first.word);
        start..start + alike.count()
    }
}

fn spelling<'t>(text: &'t str, word: &Word) -> &'t str {
    &text[word.start as usize..word.end as usize]
}

#[derive(Default)]
pub(crate) struct CatalogueWriter {
    text: String,
    words: FxHashMap<String, Word>,
    entries: Vec<Entry>,
    defined: FxHashSet<(Topic, Word)>,
}

impl CatalogueWriter {
    /// Enters the form at this position, if it is of a kind that has entries.
    pub fn add(&mut self, position: usize, form: &Sexp, families: &Families) -> Result<(), Error> {
        let head = form.call().map_or("", |(head, _)| head);
        let rule = match head {
            "rule" => Some(Clauses::of(form)?),
            "instruction" | "commutative" | "swapped" => None,
            _ => return Ok(()),
        };
        let rows = families.instances(form.items())?;
        let entry = |topic, row| Entry {
            topic,
            word: 0..0,
            form: position as u32,
            row,
            is_reversed: false,
            inner: 0..0,
            flags: 0..0,
        };
        let Some(clauses) = rule else {
            return (0..).zip(&rows).try_for_each(|(row, bindings)| {
                let topic = match (head, form.source.is_shipped && bindings.is_shipped()) {
                    ("instruction", true) => Topic::Semantics,
                    ("instruction", false) => Topic::OwnSemantics,
                    _ => Topic::Symmetry,
                };
                self.add_opcodes(entry(topic, row), head, form, bindings)
            });
        };
        let values = flag_values(form);
        let mut asked = FxHashSet::default();
        for (row, bindings) in (0..).zip(&rows) {
            self.add_rule(&entry(Topic::Rule, row), &clauses, bindings);
            for value in values.iter().map(|value| bindings.apply(value)) {
                for flag in value.items().iter().filter_map(Sexp::atom) {
                    let word = self.word(flag);
                    if asked.insert(word.clone()) {
                        self.entries.push(Entry { word, ..entry(Topic::Flag, row) });
                    }
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Catalogue {
        self.entries.sort_by_cached_key(|each| (each.topic, spelling(&self.text, &each.word)));
        Catalogue { text: self.text.into(), entries: self.entries.into() }
    }

    fn add_rule(&mut self, entry: &Entry, clauses: &Clauses, bindings: &Bindings) {
        for is_reversed in [false, true].into_iter().take(1 + usize::from(clauses.is_two_way)) {
            let pattern = clauses.pattern(is_reversed);
            let word = self.word(&root_word(pattern, bindings));
            let inner = self.word(&inner_word(pattern, bindings).unwrap_or_default());
            let flags = self.word(&root_flags(pattern, bindings));
            self.entries.push(Entry { word, is_reversed, inner, flags, ..*entry });
        }
    }

    fn add_opcodes(
        &mut self,
        entry: Entry,
        head: &str,
        form: &Sexp,
        bindings: &Bindings,
    ) -> Result<(), Error> {
        let mut arguments = bindings.arguments(form);
        let subject =
            arguments.next().ok_or_else(|| form.error(format!("`{head}` needs an opcode")))?;
        let twin = if head == "swapped" { arguments.next() } else { None };
        for opcode in subject.items().iter().chain(twin.as_deref()) {
            let word = self.word(opcode.word("an opcode")?);
            if entry.topic != Topic::Symmetry && !self.defined.insert((entry.topic, word.clone())) {
                return Err(opcode.error(format!("`{opcode}` already has semantics")));
            }
            self.entries.push(Entry { word, ..entry.clone() });
        }
        Ok(())
    }

    fn word(&mut self, word: &str) -> Word {
        if let Some(known) = self.words.get(word) {
            return known.clone();
        }
        let start = self.text.len() as u32;
        self.text += word;
        self.words.entry(word.into()).or_insert(start..self.text.len() as u32).clone()
    }
}
