//! All the rule files of one architecture, indexed by opcode but not yet compiled.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::RuleFile;
use super::clauses::{Clauses, flag_values, flags, root_word};
use super::families::Scopes;
use crate::cost::{MAX_WEIGHT, Weights};
use crate::custom::GuardHook;
use crate::error::Error;
use crate::index::{IndexVec, index_type};
use crate::lang::semantics::Functions;
use crate::lang::syntax::{Bindings, Sexp};
use crate::machine::{Architecture, BuiltIns, Opcode};
use crate::mir::InstrFlags;

const FORMS: [&str; 11] = [
    "target",
    "rule",
    "family",
    "extend-family",
    "define",
    "instruction",
    "optional-operands",
    "commutative",
    "swapped",
    "same-operation",
    "weight",
];

index_type! {
    /// A named rule, with all its instances.
    pub(crate) struct RuleId
}

/// Which of the rules to use, and what they may call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub without_shipped: bool,
    /// The names of rules and of sets.
    pub disabled: Vec<String>,
    /// The caller's guards, by name.
    pub guards: FxHashMap<String, GuardHook>,
}

pub(crate) struct NamedRule {
    pub name: String,
    pub set: String,
    pub form: Sexp,
    pub is_shipped: bool,
    pub is_enabled: bool,
}

/// A form at one row of each of its `for` clauses.
#[derive(Clone)]
pub(crate) struct Instance {
    pub form: Arc<Sexp>,
    pub bindings: Bindings,
    /// Whether both the form and its rows are ours.
    pub is_shipped: bool,
}

pub(crate) struct RuleInstance {
    pub rule: RuleId,
    pub bindings: Bindings,
    /// Whether this is the right-to-left half of a `<=>`.
    pub is_reversed: bool,
}

pub(crate) struct Library {
    pub architecture: &'static Architecture,
    pub functions: Functions,
    pub guards: FxHashMap<String, GuardHook>,
    pub optional_operands: Vec<Sexp>,
    /// The `instruction` form of each opcode: ours, if we have one.
    pub instructions: FxHashMap<String, Instance>,
    /// The user's forms for opcodes that we define too. They count only where ours do not apply.
    pub shadowed: FxHashMap<String, Instance>,
    /// The `commutative` and `swapped` forms that mention each opcode.
    pub symmetries: FxHashMap<String, Vec<Instance>>,
    /// For each opcode of a `same-operation` form, the first of that form.
    pub operations: FxHashMap<Opcode, String>,
    pub rules: IndexVec<RuleId, NamedRule>,
    pub instances: Vec<RuleInstance>,
    /// The instances of enabled rules, by the word at the root of their pattern.
    pub by_root: FxHashMap<String, Vec<usize>>,
    pub weights: Weights,
    /// The flags that some enabled rule asks for.
    pub asked_flags: InstrFlags,
    pub built_ins: BuiltIns,
    pub(super) families: Scopes,
}

impl Library {
    /// The shipped files and those of `extra` that are for this architecture. The errors are of
    /// forms that were left out.
    pub fn new(
        architecture: &'static Architecture,
        extra: &[RuleFile],
        selection: &Selection,
    ) -> (Self, Vec<Error>) {
        let mut library = Self {
            architecture,
            functions: Functions::default(),
            guards: selection.guards.clone(),
            optional_operands: Vec::new(),
            instructions: FxHashMap::default(),
            symmetries: FxHashMap::default(),
            operations: FxHashMap::default(),
            rules: IndexVec::default(),
            instances: Vec::new(),
            by_root: FxHashMap::default(),
            weights: Weights::default(),
            asked_flags: InstrFlags::empty(),
            built_ins: BuiltIns::without(&selection.disabled),
            families: Scopes::default(),
            shadowed: FxHashMap::default(),
        };
        let (shipped, mut errors) = match RuleFile::shipped(architecture) {
            Ok(files) => (files, Vec::new()),
            Err(error) => (Vec::new(), vec![error]),
        };
        let extra = extra
            .iter()
            .filter(|file| file.architecture.is_none_or(|each| each.name == architecture.name));
        let files: Vec<&RuleFile> = shipped.iter().chain(extra).collect();
        let forms =
            || files.iter().flat_map(|&file| file.forms.iter().map(move |form| (file, form)));
        library.families = Scopes::new(forms().map(|(_, form)| form), &mut errors);
        let mut names = FxHashMap::default();
        for (file, form) in forms() {
            let added = match form.form("rule") {
                Some(_) if file.is_shipped && selection.without_shipped => continue,
                Some(_) => library.add_rule(file, form, selection, &mut names),
                None => library.add(file, form),
            };
            errors.extend(added.err());
        }
        (library, errors)
    }

    /// One of the guards of a rule's instance, as it is written.
    pub fn guard_text(&self, instance: usize, position: usize) -> Option<String> {
        let instance = &self.instances[instance];
        let guard = Clauses::of(&self.rules[instance.rule].form).ok()?.guards().nth(position)?;
        Some(instance.bindings.apply(guard).to_string())
    }

    fn add(&mut self, file: &RuleFile, form: &Sexp) -> Result<(), Error> {
        let (head, arguments) =
            form.call().ok_or_else(|| form.error("expected a form, such as `(rule ...)`"))?;
        if !FORMS.contains(&head) {
            return Err(form.items()[0]
                .error(format!("unknown form `{head}`"))
                .suggest(head, FORMS));
        }
        match head {
            "family" | "extend-family" | "target" => {}
            "define" => self.functions.define(form)?,
            "optional-operands" => self.optional_operands.extend_from_slice(arguments),
            "same-operation" => {
                for bindings in self.families.of(form).instances(arguments)? {
                    let words = arguments.iter().filter(|item| item.form("for").is_none());
                    self.add_operation(words.map(|item| bindings.apply(item).into_owned()))?;
                }
            }
            _ => {
                let form = Arc::new(form.clone());
                for bindings in self.families.of(&form).instances(arguments)? {
                    let is_shipped = file.is_shipped && bindings.is_shipped();
                    self.add_instance(head, Instance { form: form.clone(), bindings, is_shipped })?;
                }
            }
        }
        Ok(())
    }

    /// An opcode keeps the operation that it was given first, so ours stay as they are.
    fn add_operation(&mut self, words: impl Iterator<Item = Sexp>) -> Result<(), Error> {
        let (tables, mut first) = (&self.architecture.tables, None);
        for word in words {
            let name = word.word("an opcode")?;
            let unknown = || {
                word.error(format!("unknown opcode `{name}`")).suggest(name, tables.opcode_names())
            };
            let operation = self.operations.entry(tables.opcode(name).ok_or_else(unknown)?);
            let operation = operation.or_insert_with(|| first.clone().unwrap_or(name.into()));
            first.get_or_insert_with(|| operation.clone());
        }
        Ok(())
    }

    fn add_instance(&mut self, head: &str, instance: Instance) -> Result<(), Error> {
        let mut arguments =
            instance.form.items()[1..].iter().filter(|item| item.form("for").is_none());
        let mut next = || arguments.next().map(|item| instance.bindings.apply(item));
        let subject =
            next().ok_or_else(|| instance.form.error(format!("`{head}` needs an opcode")))?;
        let second = if head == "instruction" { None } else { next() };
        let twin = second.as_deref().filter(|_| head == "swapped");
        for word in subject.items().iter().chain(twin) {
            let name = word.word("an opcode")?;
            if head == "weight" {
                self.set_weight(word, second.as_deref().unwrap_or(&instance.form))?;
            } else if head != "instruction" {
                self.symmetries.entry(name.into()).or_default().push(instance.clone());
            } else if !self.add_semantics(name, instance.clone()) {
                return Err(word.error(format!("`{name}` already has semantics")));
            }
        }
        Ok(())
    }

    /// Returns whether the opcode still has at most one form of ours, and one of the user's.
    fn add_semantics(&mut self, opcode: &str, mut instance: Instance) -> bool {
        let Some(earlier) = self.instructions.get_mut(opcode) else {
            self.instructions.insert(opcode.into(), instance);
            return true;
        };
        if earlier.is_shipped == instance.is_shipped {
            return false;
        }
        if instance.is_shipped {
            std::mem::swap(earlier, &mut instance);
        }
        self.shadowed.insert(opcode.into(), instance).is_none()
    }

    fn set_weight(&mut self, name: &Sexp, number: &Sexp) -> Result<(), Error> {
        let weight = number
            .atom()
            .and_then(|text| text.parse().ok())
            .filter(|w| (0.0..=MAX_WEIGHT).contains(w));
        let weight = weight
            .ok_or_else(|| number.error(format!("expected a weight from 0 to {MAX_WEIGHT}")))?;
        let (word, tables) = (name.word("a name")?, &self.architecture.tables);
        let slot = self.weights.named().into_iter().find(|(each, _)| *each == word);
        match slot {
            Some((_, slot)) => *slot = weight,
            None if let Some(opcode) = tables.opcode(word) => {
                self.weights.opcodes.insert(opcode, weight);
            }
            None => {
                let known = self
                    .weights
                    .named()
                    .map(|(each, _)| each)
                    .into_iter()
                    .chain(tables.opcode_names());
                return Err(name
                    .error(format!("unknown weight or opcode `{word}`"))
                    .suggest(word, known));
            }
        }
        Ok(())
    }

    fn add_rule(
        &mut self,
        file: &RuleFile,
        form: &Sexp,
        selection: &Selection,
        names: &mut FxHashMap<String, RuleId>,
    ) -> Result<(), Error> {
        let clauses = Clauses::of(form)?;
        let name = clauses.name.word("the rule's name")?;
        let is_enabled = !selection.disabled.iter().any(|off| off == name || *off == file.set);
        let (set, is_shipped) = (file.set.clone(), file.is_shipped);
        let rule = self.rules.push(NamedRule {
            name: name.into(),
            set,
            form: form.clone(),
            is_shipped,
            is_enabled,
        });
        if let Some(earlier) = names.insert(name.into(), rule) {
            if self.rules[earlier].is_shipped == is_shipped {
                let hint = format!("the first is in {}", self.rules[earlier].form.source.name);
                return Err(clauses
                    .name
                    .error(format!("duplicate rule name `{name}`"))
                    .with_hint(hint));
            }
            // The user's rule takes the place of a shipped one of the same name.
            self.rules[earlier].is_enabled = false;
            self.by_root
                .values_mut()
                .for_each(|list| list.retain(|&each| self.instances[each].rule != earlier));
        }
        let mut asked = Vec::new();
        if is_enabled {
            flag_values(form, &mut asked);
        }
        for bindings in self.families.of(form).instances(form.items())? {
            self.asked_flags.extend(asked.iter().map(|value| flags(value, &bindings)));
            for is_reversed in [false, true].into_iter().take(1 + usize::from(clauses.is_two_way)) {
                let root = root_word(clauses.pattern(is_reversed), &bindings);
                match self.by_root.get_mut(&*root) {
                    _ if !is_enabled => {}
                    Some(list) => list.push(self.instances.len()),
                    None => drop(self.by_root.insert(root.into(), vec![self.instances.len()])),
                }
                self.instances.push(RuleInstance { rule, bindings: bindings.clone(), is_reversed });
            }
        }
        Ok(())
    }
}
