//! Finds a library's forms at their rows. An instance is known by its position in the catalogue.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Library, RuleId};
use crate::lang::syntax::{Bindings, Clauses, Sexp, Topic};

/// Ours come first.
const SEMANTICS: [Topic; 2] = [Topic::Semantics, Topic::OwnSemantics];

/// A form at one row of each of its `for` clauses.
pub(crate) struct Instance<'l> {
    pub form: &'l Sexp,
    pub bindings: Bindings,
    /// Whether this is the right-to-left half of a `<=>`.
    pub is_reversed: bool,
}

impl Instance<'_> {
    /// Whether both the form and its rows are ours.
    pub fn is_shipped(&self) -> bool {
        self.form.source.is_shipped && self.bindings.is_shipped()
    }

    /// What the user wrote of it, and how a message names the instance.
    pub(super) fn blame(&self) -> (&Sexp, String) {
        let items = self.form.items();
        let (place, mut subject) = match Clauses::of(self.form) {
            Ok(Clauses { name, .. }) => (name, format!("rule `{name}`")),
            Err(_) => (self.form, format!("the `{}` form", items[0])),
        };
        let rows = self.bindings.to_string();
        if !rows.is_empty() {
            subject += &format!(" for {rows}");
        }
        if self.is_reversed {
            subject += ", from right to left,";
        }
        let added_row = self.bindings.users_row().filter(|_| self.form.source.is_shipped);
        (added_row.unwrap_or(place), subject)
    }
}

impl Library {
    pub fn instance(&self, instance: usize) -> Instance<'_> {
        let entry = &self.catalogue.entries[instance];
        let form = &self.forms[entry.form as usize].0;
        let bindings = self.families.of(form).instance(form.items(), entry.row as usize);
        let bindings = bindings.expect("the catalogue was made of all of the form's rows");
        Instance { form, bindings, is_reversed: entry.is_reversed }
    }

    /// The instance in the same position of the shipped rule that has this one's name.
    pub(super) fn shipped_twin(&self, instance: usize) -> Option<Instance<'_>> {
        let entry = &self.catalogue.entries[instance];
        let name = &self.rules[self.rule_of(instance)?].name;
        let (form, _) = self.forms.iter().find(|(form, _)| {
            form.unread_word(0) == Some("rule") && form.unread_word(1) == Some(name)
        })?;
        let bindings = self.families.of(form).instance(form.items(), entry.row as usize).ok()?;
        let twin = Instance { form, bindings, is_reversed: entry.is_reversed };
        let exists = !twin.is_reversed || Clauses::of(form).ok()?.is_two_way;
        Some(twin).filter(|twin| exists && twin.is_shipped())
    }

    /// What an instance is about: its opcode, or the root of its pattern.
    pub fn word(&self, instance: usize) -> &str {
        self.catalogue.word(&self.catalogue.entries[instance].word)
    }

    /// The rule that an instance is of, if that is loaded.
    pub fn rule_of(&self, instance: usize) -> Option<RuleId> {
        self.forms[self.catalogue.entries[instance].form as usize].1
    }

    pub(super) fn is_enabled(&self, instance: usize) -> bool {
        self.rule_of(instance).is_some_and(|rule| self.rules[rule].is_enabled)
    }

    /// Each rule that has instances, with those, in the order of the files.
    pub fn rule_instances(&self) -> BTreeMap<RuleId, Vec<usize>> {
        let all = self.catalogue.all(Topic::Rule).sorted_by_key(|&instance| {
            let entry = &self.catalogue.entries[instance];
            (entry.form, entry.row, entry.is_reversed)
        });
        let groups = all.chunk_by(|&instance| self.rule_of(instance));
        groups.into_iter().filter_map(|(rule, group)| Some((rule?, group.collect()))).collect()
    }

    /// The `instruction` forms of an opcode. The user's counts only where ours does not apply.
    pub fn semantics(&self, opcode: &str) -> impl Iterator<Item = Instance<'_>> {
        let found = SEMANTICS.into_iter().flat_map(|topic| self.catalogue.find(topic, opcode));
        found.map(|each| self.instance(each))
    }

    /// The opcodes that have an `instruction` form, in order.
    pub fn defined_opcodes(&self) -> impl Iterator<Item = &str> {
        let words = |topic| self.catalogue.all(topic).map(|each| self.word(each));
        itertools::kmerge(SEMANTICS.map(words)).dedup()
    }

    /// The `commutative` and `swapped` forms that mention an opcode.
    pub fn symmetries(&self, opcode: &str) -> impl Iterator<Item = Instance<'_>> {
        self.catalogue.find(Topic::Symmetry, opcode).map(|each| self.instance(each))
    }

    /// The opcodes that such a form mentions, in order.
    pub fn symmetric_opcodes(&self) -> impl Iterator<Item = &str> {
        self.catalogue.all(Topic::Symmetry).map(|each| self.word(each)).dedup()
    }

    /// One of the guards of a rule's instance, as it is written.
    pub fn guard_text(&self, instance: usize, position: usize) -> Option<String> {
        let instance = self.instance(instance);
        let guard = Clauses::of(instance.form).ok()?.guards().nth(position)?;
        Some(instance.bindings.apply(guard).to_string())
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::lang::rules::{RuleFile, Selection};
    use crate::targets::ARCHITECTURES;

    #[test]
    fn the_build_indexed_what_a_run_would() {
        for architecture in ARCHITECTURES {
            let empty = RuleFile {
                set: "empty".into(),
                architecture: None,
                forms: Vec::new(),
                is_shipped: false,
            };
            let [ready, made] = [&[][..], &[empty]]
                .map(|extra| Library::new(architecture, extra, &Selection::default()).0);
            assert!(
                matches!(ready.catalogue.entries, Cow::Borrowed([_, ..])),
                "{}",
                architecture.name
            );
            assert!(matches!(made.catalogue.entries, Cow::Owned(_)));
            assert!(ready.catalogue == made.catalogue, "{}", architecture.name);
        }
    }

    #[test]
    fn an_instance_alone_is_the_one_among_all() {
        for architecture in ARCHITECTURES {
            let (library, _) = Library::new(architecture, &[], &Selection::default());
            for (index, entry) in library.catalogue.entries.iter().enumerate() {
                let Instance { form, bindings, .. } = library.instance(index);
                let all = library.families.of(form).instances(form.items()).unwrap();
                let text = |bindings: &Bindings| bindings.arguments(form).join(" ");
                assert_eq!(text(&bindings), text(&all[entry.row as usize]));
                assert!(library.catalogue.find(entry.topic, library.word(index)).contains(&index));
            }
        }
    }

    #[test]
    fn each_name_is_read_without_its_form() {
        for architecture in ARCHITECTURES {
            for rule in Library::new(architecture, &[], &Selection::default()).0.rules.iter() {
                assert_eq!(Clauses::of(&rule.form).unwrap().name.to_string(), rule.name);
            }
        }
    }
}
