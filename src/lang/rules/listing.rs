//! The rules with one root, indexed by what they need below it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::{Head, Library, Rule, Rulebook, head_bit};
use crate::lang::syntax::Topic;
use crate::machine::Opcode;
use crate::mir::InstrFlags;

/// A rule's instance that is compiled only once a node comes close to matching it.
struct Listed {
    instance: usize,
    /// An opcode that some child of the root must have, in any spelling.
    inner: Option<Opcode>,
    /// The flags that the root must have.
    flags: InstrFlags,
    rule: OnceLock<Option<Box<Rule>>>,
}

/// Each group has the [`head_bit`] that some child of the root must have, or 0 if none need.
pub(crate) struct Listing(Vec<(u64, Vec<Listed>)>);

impl Listing {
    /// `root` is the word under which the library has the rules.
    pub(super) fn new(library: &Library, root: &str) -> Self {
        let all =
            library.catalogue.find(Topic::Rule, root).filter(|&each| library.is_enabled(each));
        let mut groups: BTreeMap<u64, Vec<Listed>> = BTreeMap::new();
        for instance in all {
            let entry = &library.catalogue.entries[instance];
            let word = library.catalogue.word(&entry.inner);
            let inner = library.architecture.tables.opcode(word);
            let bit = match inner {
                Some(opcode) => head_bit(Head::Instr { opcode, result: 0 }),
                None if word == "sequence" => head_bit(Head::Sequence),
                None if word == "part" => head_bit(Head::Part(0)),
                None if word == "table" => head_bit(Head::Table),
                None => 0,
            };
            let flags = library.catalogue.word(&entry.flags).split_ascii_whitespace();
            let flags = flags.filter_map(InstrFlags::from_keyword).collect();
            let listed = Listed { instance, inner, flags, rule: OnceLock::new() };
            groups.entry(bit).or_default().push(listed);
        }
        Self(groups.into_iter().collect())
    }

    /// The [`head_bit`]s that its rules look for below their roots.
    pub fn inner_heads(&self) -> u64 {
        self.0.iter().fold(0, |all, &(bit, _)| all | if bit == 0 { u64::MAX } else { bit })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Visits the rules that could match where the root has `flags`, and its children have the
    /// [`head_bit`]s `below`. Opcodes share those bits, so `is_below` is asked whether a child has
    /// one before a rule is compiled.
    pub fn visit<'b>(
        &'b self,
        book: &Rulebook,
        flags: InstrFlags,
        below: u64,
        is_below: impl Fn(Opcode) -> bool,
        mut visit: impl FnMut(&'b Rule),
    ) {
        for (_, group) in self.0.iter().filter(|(bit, _)| bit & below == *bit) {
            for each in group.iter().filter(|each| flags.contains(each.flags)) {
                // Errors were reported when the rules were loaded.
                let compile = || book.compile_rule(each.instance).ok()?.map(Box::new);
                let rule = match each.rule.get() {
                    Some(rule) => rule,
                    None if each.inner.is_none_or(&is_below) => each.rule.get_or_init(compile),
                    None => continue,
                };
                if let Some(rule) = rule {
                    visit(rule);
                }
            }
        }
    }
}
