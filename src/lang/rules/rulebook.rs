//! A library compiled for one subtarget. Each opcode's share is compiled when it is first met, so
//! rules for opcodes that a program does not use cost it nothing.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::compile::compile;
use super::instances::Instance;
use super::listing::Listing;
use super::trust::Record;
use super::words::{applies, find_opcode};
use super::{Head, Library, Rule, Symmetry, Tree, head_bit};
use crate::lang::semantics::{Definition, Prim, TermId, TermInput};
use crate::lang::syntax::{Sexp, Topic};
use crate::machine::{Opcode, OpcodeInfo, Subtarget, Traits};
use crate::mir::InstrFlags;
use crate::support::error::Error;
use crate::support::index::LazyVec;

/// How many of one form's rows are reported. One misspelt word can spoil thousands.
const MAX_ERRORS: usize = 10;

/// The words under which the library lists the rules whose root is not an instruction.
const OTHER_ROOTS: [&str; 8] =
    ["copy", "sequence", "part", "insert", "demanded", "after", "table", "?"];

#[derive(Default)]
struct Entry {
    has_definition: OnceLock<bool>,
    definition: OnceLock<Option<Definition>>,
    varies_by_lane: OnceLock<bool>,
    ignores_bits: OnceLock<bool>,
    symmetries: OnceLock<Vec<Symmetry>>,
    rules: OnceLock<Listing>,
}

pub(crate) struct Rulebook {
    pub subtarget: Subtarget,
    pub library: Arc<Library>,
    entries: LazyVec<Opcode, Entry>,
    other_rules: [OnceLock<Listing>; OTHER_ROOTS.len()],
    pub(super) record: Record,
}

impl Rulebook {
    pub fn new(subtarget: Subtarget, library: Arc<Library>) -> Self {
        let entries = LazyVec::new(subtarget.tables().opcode_count());
        Self {
            subtarget,
            library,
            entries,
            other_rules: Default::default(),
            record: Record::default(),
        }
    }

    fn entry(&self, opcode: Opcode) -> &Entry {
        self.entries.get_or_init(opcode, Entry::default)
    }

    pub fn definition(&self, opcode: Opcode) -> Option<&Definition> {
        let compile = || self.compile_definition(self.subtarget.info(opcode)).ok().flatten();
        self.entry(opcode).definition.get_or_init(compile).as_ref()
    }

    /// Whether there is a [`definition`](Self::definition), which most opcodes never need compiled.
    pub fn has_definition(&self, info: &OpcodeInfo) -> bool {
        let has_form = || self.semantics(info).is_ok_and(|form| form.is_some());
        *self.entry(info.id).has_definition.get_or_init(has_form)
    }

    /// The name of what an opcode without semantics computes, if a `same-operation` form gives one.
    pub fn operation(&self, info: &OpcodeInfo) -> Option<&str> {
        let name = self.library.operations.get(&info.id)?;
        if info.traits.intersects(Traits::EFFECTS) || self.has_definition(info) {
            None
        } else {
            Some(name)
        }
    }

    /// Whether a test or a proof can give the opcode a value.
    pub(super) fn can_run(&self, info: &OpcodeInfo) -> bool {
        self.definition(info.id).is_some() || self.operation(info).is_some()
    }

    /// Every spelling of the opcode's operation, itself first.
    pub fn symmetries(&self, opcode: Opcode) -> &[Symmetry] {
        self.entry(opcode)
            .symmetries
            .get_or_init(|| self.find_symmetries(self.subtarget.info(opcode)))
    }

    /// The flags that instructions lose. A result that may break a promise has no known bits, so
    /// a promise that nothing would use is better not made.
    pub fn dropped_flags(&self) -> InstrFlags {
        if self.subtarget.policy.keeps_poison_flags {
            InstrFlags::empty()
        } else {
            InstrFlags::POISON - self.library.asked_flags
        }
    }

    /// The [`head_bit`] of every spelling of a head.
    pub fn head_bits(&self, head: Head) -> u64 {
        let Head::Instr { opcode, result } = head else { return head_bit(head) };
        let spellings = self.symmetries(opcode).iter();
        spellings.fold(0, |all, each| all | head_bit(Head::Instr { opcode: each.opcode, result }))
    }

    /// Whether this result of the opcode is one lane's operand, though that lane may be inactive.
    pub fn reads_any_lane(&self, opcode: Opcode, result: u8) -> bool {
        // No other instruction may be defined so, which spares compiling the rest.
        self.subtarget.info(opcode).traits.contains(Traits::CONVERGENT)
            && self.definition(opcode).is_some_and(|definition| {
                let term = definition.result(&self.subtarget, result.into());
                term.is_some_and(|term| definition.terms[term].prim == Prim::ReadLane)
            })
    }

    /// Whether a floating-point opcode may leave bits of a register unread, as one on halves does.
    pub fn ignores_bits(&self, opcode: Opcode) -> bool {
        *self.entry(opcode).ignores_bits.get_or_init(|| {
            let terms = self.definition(opcode).into_iter().flat_map(|it| it.terms.all.iter());
            { terms }
                .any(|term| matches!(term.prim, Prim::Slice(_)) && [8, 16].contains(&term.bits))
        })
    }

    /// Whether lanes may get different results from the same operands.
    pub fn varies_by_lane(&self, opcode: Opcode) -> bool {
        let varies = |it: &Definition| it.reads(TermInput::Lane) || it.reads(TermInput::Undefined);
        *self
            .entry(opcode)
            .varies_by_lane
            .get_or_init(|| self.definition(opcode).is_none_or(varies))
    }

    /// The rules whose pattern has a root of this kind, or for `None` a variable.
    pub fn rules(&self, root: Option<Head>) -> &Listing {
        let other = |index: usize| (&self.other_rules[index], OTHER_ROOTS[index]);
        let (cell, word) = match root {
            Some(Head::Instr { opcode, .. }) => {
                (&self.entry(opcode).rules, self.subtarget.info(opcode).text)
            }
            Some(Head::Copy) => other(0),
            Some(Head::Sequence) => other(1),
            Some(Head::Part(_)) => other(2),
            Some(Head::Insert(_)) => other(3),
            Some(Head::Demanded) => other(4),
            Some(Head::After) => other(5),
            Some(Head::Table) => other(6),
            None => other(7),
        };
        cell.get_or_init(|| Listing::new(&self.library, word))
    }

    /// One of the library's instances, or `None` if it is not for this subtarget.
    pub fn compile_rule(&self, instance: usize) -> Result<Option<Rule>, Error> {
        let Some(id) = self.library.rule_of(instance) else { return Ok(None) };
        compile(self, &self.library.instance(instance), id, instance)
    }

    /// What the tree's root does besides giving its value, each with a name and a term of its definition.
    pub fn effects(&self, tree: &Tree) -> Vec<(String, TermId)> {
        let definition = tree.opcode().and_then(|opcode| self.definition(opcode));
        definition.map_or_else(Vec::new, |definition| definition.effects(&self.subtarget))
    }

    /// Every fault in the user's forms, and with `shipped_too` in ours.
    pub fn check(&self, shipped_too: bool) -> Vec<Error> {
        let library = &*self.library;
        let mut errors = Vec::new();
        for (rule, rows) in library.rule_instances() {
            let rows = rows.into_iter().filter(|_| shipped_too || !library.rules[rule].is_shipped);
            errors.extend(rows.filter_map(|index| self.compile_rule(index).err()).take(MAX_ERRORS));
        }
        let ours = library.catalogue.all(Topic::Semantics).filter(|_| shipped_too);
        let others =
            [Topic::OwnSemantics, Topic::Symmetry].map(|topic| library.catalogue.all(topic));
        let forms = ours.chain(others.into_iter().flatten());
        let forms = forms.map(|each| (library.word(each), library.instance(each)));
        let forms = forms.filter(|(_, each)| shipped_too || !each.is_shipped());
        let place = |each: &Instance| (each.form.source.name.clone(), each.form.span.start);
        let forms = forms.sorted_by_key(|(name, each)| (place(each), *name));
        for (_, rows) in &forms.chunk_by(|(_, each)| place(each)) {
            let faults = rows.filter_map(|(name, each)| self.check_form(name, &each).err());
            errors.extend(faults.take(MAX_ERRORS));
        }
        errors
    }

    /// Checks what an `instruction`, `commutative` or `swapped` form says of the opcode `name`.
    fn check_form(&self, name: &str, instance: &Instance) -> Result<(), Error> {
        let Some(info) = self.subtarget.opcode(name) else {
            let form = instance.bindings.apply(instance.form);
            let word = form.items().iter().flat_map(Sexp::items).find(|word| word.is(name));
            return find_opcode(&self.subtarget, word.unwrap_or(instance.form)).map(drop);
        };
        if info.is_available && instance.form.form("instruction").is_some() {
            self.compile_form(info, instance)?;
        }
        self.spellings(info, instance).map(drop)
    }

    /// The form's arguments for its row, or `None` if it is not for this subtarget.
    pub(super) fn arguments(&self, instance: &Instance) -> Result<Option<Vec<Sexp>>, Error> {
        if !applies(&self.subtarget, instance)? {
            return Ok(None);
        }
        let items = instance.form.items()[1..].iter();
        let items = items.filter(|item| item.form("for").or(item.form("when")).is_none());
        Ok(Some(items.map(|item| instance.bindings.apply(item).into_owned()).collect()))
    }

    /// The `instruction` form that defines the opcode on this subtarget.
    pub(super) fn semantics(&self, info: &OpcodeInfo) -> Result<Option<Instance<'_>>, Error> {
        for instance in self.library.semantics(info.text) {
            if info.is_available && applies(&self.subtarget, &instance)? {
                return Ok(Some(instance));
            }
        }
        Ok(None)
    }

    fn compile_definition(&self, info: &OpcodeInfo) -> Result<Option<Definition>, Error> {
        self.semantics(info)?.map_or(Ok(None), |instance| self.compile_form(info, &instance))
    }

    /// `None` if the `instruction` form is not for this subtarget.
    pub(super) fn compile_form(
        &self,
        info: &OpcodeInfo,
        instance: &Instance,
    ) -> Result<Option<Definition>, Error> {
        let Some(arguments) = self.arguments(instance)? else { return Ok(None) };
        let optional = self.library.optional_operands.iter();
        let seen =
            optional.filter(|name| name.source.is_shipped || !instance.form.source.is_shipped);
        let seen = seen.map(Sexp::to_string).collect_vec();
        let context = (&self.subtarget, &self.library.functions, &*seen);
        Definition::compile(context, info, instance.form, &arguments[1..]).map(Some)
    }
}
