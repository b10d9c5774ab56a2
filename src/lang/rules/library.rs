//! All the rule files of one architecture, indexed by opcode but not yet compiled.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::RuleFile;
use super::families::Scopes;
use super::file::CATALOGUES;
use crate::cost::custom::GuardHook;
use crate::cost::{MAX_WEIGHT, Weights};
use crate::lang::semantics::Functions;
use crate::lang::syntax::{Catalogue, CatalogueWriter, Clauses, Sexp, Topic};
use crate::machine::{Architecture, BuiltIns, Opcode};
use crate::mir::InstrFlags;
use crate::support::error::Error;
use crate::support::index::{IndexVec, index_type};

pub(crate) const FORMS: [&str; 12] = [
    "target",
    "rule",
    "example",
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
    /// Whether the user's rules are applied without a trial.
    pub is_credulous: bool,
}

pub(crate) struct NamedRule {
    pub name: String,
    pub set: String,
    pub form: Sexp,
    pub is_shipped: bool,
    pub is_enabled: bool,
}

pub(crate) struct Library {
    pub architecture: &'static Architecture,
    pub functions: Functions,
    pub guards: FxHashMap<String, GuardHook>,
    pub(super) is_credulous: bool,
    pub optional_operands: Vec<Sexp>,
    /// For each opcode of a `same-operation` form, the first of that form.
    pub operations: FxHashMap<Opcode, String>,
    pub rules: IndexVec<RuleId, NamedRule>,
    pub weights: Weights,
    /// The flags that some enabled rule asks for.
    pub asked_flags: InstrFlags,
    pub built_ins: BuiltIns,
    pub(super) families: Scopes,
    pub(super) catalogue: Catalogue,
    /// Those of all files, each with the rule that it is, if that is loaded.
    pub(super) forms: Vec<(Sexp, Option<RuleId>)>,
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
            is_credulous: selection.is_credulous,
            optional_operands: Vec::new(),
            operations: FxHashMap::default(),
            rules: IndexVec::default(),
            weights: Weights::default(),
            asked_flags: InstrFlags::empty(),
            built_ins: BuiltIns::without(&selection.disabled),
            families: Scopes::default(),
            catalogue: Catalogue::default(),
            forms: Vec::new(),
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
        // The user's files can add rows to our forms, so with any of them all is indexed anew.
        let is_plain = files.len() == shipped.len() && !architecture.is_described;
        let ready = CATALOGUES.iter().find(|(name, _)| is_plain && *name == architecture.name);
        let mut writer = ready.is_none().then(CatalogueWriter::default);
        let mut names = FxHashMap::default();
        for (position, (file, form)) in forms().enumerate() {
            library.forms.push((form.clone(), None));
            if file.is_shipped && selection.without_shipped && form.unread_word(0) == Some("rule") {
                continue;
            }
            let added = library.add(file, form, selection, &mut names).and_then(|()| {
                let families = library.families.of(form);
                writer.as_mut().map_or(Ok(()), |writer| writer.add(position, form, families))
            });
            errors.extend(added.err());
        }
        library.catalogue = match ready {
            Some((_, catalogue)) => catalogue.clone(),
            None => writer.unwrap_or_default().finish(),
        };
        let asked = library.catalogue.all(Topic::Flag).filter(|&each| library.is_enabled(each));
        library.asked_flags =
            asked.filter_map(|each| InstrFlags::from_keyword(library.word(each))).collect();
        (library, errors)
    }

    pub fn forms(&self) -> impl Iterator<Item = &Sexp> {
        self.forms.iter().map(|(form, _)| form)
    }

    /// Takes what the catalogue does not from the last of the forms. `names` are those of the rules so far.
    fn add<'f>(
        &mut self,
        file: &RuleFile,
        form: &'f Sexp,
        selection: &Selection,
        names: &mut FxHashMap<&'f str, RuleId>,
    ) -> Result<(), Error> {
        let head = form.unread_word(0).or_else(|| Some(form.call()?.0));
        let head = head.ok_or_else(|| form.error("expected a form, such as `(rule ...)`"))?;
        match head {
            "rule" => self.add_rule(file, form, selection, names)?,
            "example" if !file.is_shipped => drop(super::Example::parse(form)?),
            "define" => self.functions.define(form)?,
            "optional-operands" => self.optional_operands.extend_from_slice(&form.items()[1..]),
            "same-operation" => {
                for bindings in self.families.of(form).instances(form.items())? {
                    self.add_operation(bindings.arguments(form))?;
                }
            }
            "weight" => {
                for bindings in self.families.of(form).instances(form.items())? {
                    let mut arguments = bindings.arguments(form);
                    let names =
                        arguments.next().ok_or_else(|| form.error("`weight` needs an opcode"))?;
                    let number = arguments.next();
                    for name in names.items() {
                        self.set_weight(name, number.as_deref().unwrap_or(form))?;
                    }
                }
            }
            _ if FORMS.contains(&head) => {}
            _ => {
                return Err(form.items()[0]
                    .error(format!("unknown form `{head}`"))
                    .suggest(head, FORMS));
            }
        }
        Ok(())
    }

    /// An opcode keeps the operation that it was given first, so ours stay as they are.
    fn add_operation<'s>(
        &mut self,
        words: impl Iterator<Item = Cow<'s, Sexp>>,
    ) -> Result<(), Error> {
        let tables = &self.architecture.tables;
        let mut first = None;
        for word in words {
            let name = word.word("an opcode")?;
            let Some(opcode) = tables.opcode(name) else {
                let error = word.error(format!("unknown opcode `{name}`"));
                return Err(error.suggest(name, tables.opcode_names()));
            };
            let operation = self.operations.entry(opcode);
            let operation = operation.or_insert_with(|| first.clone().unwrap_or(name.into()));
            first.get_or_insert_with(|| operation.clone());
        }
        Ok(())
    }

    fn set_weight(&mut self, name: &Sexp, number: &Sexp) -> Result<(), Error> {
        let weight = number.atom().and_then(|text| text.parse().ok());
        let Some(weight) = weight.filter(|weight| (0.0..=MAX_WEIGHT).contains(weight)) else {
            return Err(number.error(format!("expected a weight from 0 to {MAX_WEIGHT}")));
        };
        let word = name.word("a name")?;
        let tables = &self.architecture.tables;
        if let Some((_, slot)) = self.weights.named().into_iter().find(|(each, _)| *each == word) {
            *slot = weight;
        } else if let Some(opcode) = tables.opcode(word) {
            self.weights.opcodes.insert(opcode, weight);
        } else {
            let known = self.weights.named().into_iter().map(|(each, _)| each);
            let error = name.error(format!("unknown weight or opcode `{word}`"));
            return Err(error.suggest(word, known.chain(tables.opcode_names())));
        }
        Ok(())
    }

    fn add_rule<'f>(
        &mut self,
        file: &RuleFile,
        form: &'f Sexp,
        selection: &Selection,
        names: &mut FxHashMap<&'f str, RuleId>,
    ) -> Result<(), Error> {
        let written = || Clauses::of(form)?.name.word("the rule's name");
        let name = form.unread_word(1).map_or_else(written, Ok)?;
        let is_enabled = !selection.disabled.iter().any(|off| off == name || *off == file.set);
        let set = file.set.clone();
        let is_shipped = file.is_shipped;
        let rule = self.rules.push(NamedRule {
            name: name.into(),
            set,
            form: form.clone(),
            is_shipped,
            is_enabled,
        });
        if let Some((_, own)) = self.forms.last_mut() {
            *own = Some(rule);
        }
        if let Some(earlier) = names.insert(name, rule) {
            if self.rules[earlier].is_shipped == is_shipped {
                let hint = format!("the first is in {}", self.rules[earlier].form.source.name);
                let error = Clauses::of(form)?.name.error(format!("duplicate rule name `{name}`"));
                return Err(error.with_hint(hint));
            }
            // The user's rule takes the place of a shipped one of the same name.
            self.rules[earlier].is_enabled = false;
        }
        Ok(())
    }
}
