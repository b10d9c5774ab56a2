//! A library compiled for one subtarget. Each opcode's share is compiled when it is first met, so
//! rules for opcodes that a program does not use cost it nothing.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::clauses::{condition_holds, find_opcode, find_operand, inner_word};
use super::compile::compile;
use super::library::Instance;
use super::{Head, Library, Rule, head_bit};
use crate::error::Error;
use crate::index::IndexVec;
use crate::mir::InstrFlags;
use crate::semantics::Definition;
use crate::syntax::Sexp;
use crate::target::{Opcode, OpcodeInfo, Role, Subtarget};

/// How many of one form's rows are reported. One misspelt word can spoil thousands.
const MAX_ERRORS: usize = 10;

/// The words under which the library lists the rules whose root is not an instruction.
const OTHER_ROOTS: [&str; 5] = ["copy", "sequence", "part", "insert", "?"];
/// What `trailing_zeros` gives for no bit.
const ANY_BIT: usize = u64::BITS as usize;

/// Another way to write an instruction: child `i` of that one is child `order[i]` of this one.
/// Every order is its own inverse, or is listed together with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symmetry {
    pub opcode: Opcode,
    pub order: Vec<usize>,
}

/// A rule's instance that is compiled only once a node comes close to matching it.
struct Listed {
    instance: usize,
    /// The [`head_bit`]s of which some child of the root must have one, or 0 if none need.
    below: u64,
    /// The opcode that those bits stand for, in any spelling. Others may share them.
    inner: Option<Opcode>,
    rule: OnceLock<Option<Box<Rule>>>,
}

/// The rules with one root.
struct Listing {
    all: Vec<Listed>,
    /// The positions of those whose `below` has each bit, and last of those whose `below` is 0.
    by_bit: Vec<Vec<usize>>,
}

impl FromIterator<Listed> for Listing {
    fn from_iter<I: IntoIterator<Item = Listed>>(rules: I) -> Self {
        let all = rules.into_iter().collect_vec();
        let mut by_bit = vec![Vec::new(); if all.is_empty() { 0 } else { ANY_BIT + 1 }];
        for (position, each) in all.iter().enumerate() {
            let bits = set_bits(each.below).chain((each.below == 0).then_some(ANY_BIT));
            bits.for_each(|bit| by_bit[bit].push(position));
        }
        Self { all, by_bit }
    }
}

fn set_bits(mask: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[derive(Default)]
struct Entry {
    has_definition: OnceLock<bool>,
    definition: OnceLock<Option<Definition>>,
    symmetries: OnceLock<Vec<Symmetry>>,
    rules: OnceLock<Listing>,
    weight: OnceLock<f32>,
}

pub(crate) struct Rulebook {
    pub subtarget: Subtarget,
    pub library: Arc<Library>,
    entries: IndexVec<Opcode, OnceLock<Box<Entry>>>,
    other_rules: [OnceLock<Listing>; OTHER_ROOTS.len()],
}

impl Rulebook {
    pub fn new(subtarget: Subtarget, library: Arc<Library>) -> Self {
        let entries = (0..subtarget.tables().opcode_count()).map(|_| OnceLock::new()).collect();
        Self { subtarget, library, entries, other_rules: Default::default() }
    }

    fn entry(&self, opcode: Opcode) -> &Entry {
        self.entries[opcode].get_or_init(Box::default)
    }

    pub fn definition(&self, opcode: Opcode) -> Option<&Definition> {
        let compile = || self.compile_definition(self.subtarget.info(opcode)).ok().flatten();
        self.entry(opcode).definition.get_or_init(compile).as_ref()
    }

    /// Whether there is a [`definition`](Self::definition), which most opcodes never need compiled.
    pub fn has_definition(&self, info: &OpcodeInfo) -> bool {
        *self.entry(info.id).has_definition.get_or_init(|| {
            let instance = self.library.instructions.get(info.text).filter(|_| info.is_available);
            instance.is_some_and(|instance| self.applies(instance).unwrap_or(false))
        })
    }

    /// Every spelling of the opcode's operation, itself first.
    pub fn symmetries(&self, opcode: Opcode) -> &[Symmetry] {
        self.entry(opcode).symmetries.get_or_init(|| {
            let info = self.subtarget.info(opcode);
            self.compile_symmetries(info).unwrap_or_else(|_| vec![self.identity(info)])
        })
    }

    /// The weight that is added for this opcode.
    pub fn weight(&self, info: &OpcodeInfo) -> f32 {
        *self
            .entry(info.id)
            .weight
            .get_or_init(|| self.library.weights.opcodes.get(info.text).copied().unwrap_or(0.0))
    }

    /// The flags that instructions lose. A result that may break a promise has no known bits, so
    /// a promise that nothing would use is better not made.
    pub fn dropped_flags(&self) -> InstrFlags {
        let is_emitted = self.subtarget.target.emits_promises();
        if is_emitted {
            InstrFlags::empty()
        } else {
            InstrFlags::PROMISES - self.library.asked_flags
        }
    }

    pub fn has_rules(&self, root: Option<Head>) -> bool {
        !self.listed(root).all.is_empty()
    }

    /// The rules whose pattern has a root of this kind, or for `None` a variable, and that could
    /// match where the root's children have the [`head_bit`]s `below`. `is_below` tells for sure
    /// whether a child has an opcode, which is asked before a rule is compiled for it.
    pub fn rules(
        &self,
        root: Option<Head>,
        below: u64,
        is_below: impl Fn(Opcode) -> bool,
    ) -> impl Iterator<Item = &Rule> {
        let Listing { all, by_bit } = self.listed(root);
        // A rule that has several of the bits comes only with the lowest.
        let close = [ANY_BIT].into_iter().chain(set_bits(below)).flat_map(move |bit| {
            let listed = by_bit.get(bit).into_iter().flatten().map(|&position| &all[position]);
            listed.filter(move |each| (each.below & below).trailing_zeros() as usize == bit)
        });
        // Errors were reported when the rules were loaded.
        let compile = |instance| self.compile_rule(instance).ok().flatten().map(Box::new);
        let is_met = move |inner| self.symmetries(inner).iter().any(|each| is_below(each.opcode));
        let close =
            close.filter(move |each| each.rule.get().is_some() || each.inner.is_none_or(&is_met));
        close.filter_map(move |each| each.rule.get_or_init(|| compile(each.instance)).as_deref())
    }

    /// The [`head_bit`] of every spelling of a head.
    pub(super) fn head_bits(&self, head: Head) -> u64 {
        let Head::Instr { opcode, result } = head else { return head_bit(head) };
        let spellings = self.symmetries(opcode).iter();
        spellings.fold(0, |all, each| all | head_bit(Head::Instr { opcode: each.opcode, result }))
    }

    fn listed(&self, root: Option<Head>) -> &Listing {
        let other = |index: usize| (&self.other_rules[index], OTHER_ROOTS[index]);
        let (cell, word) = match root {
            Some(Head::Instr { opcode, .. }) => {
                (&self.entry(opcode).rules, self.subtarget.info(opcode).text)
            }
            Some(Head::Copy) => other(0),
            Some(Head::Sequence) => other(1),
            Some(Head::Part(_)) => other(2),
            Some(Head::Insert(_)) => other(3),
            None => other(4),
        };
        let list = |&instance: &usize| {
            let inner = inner_word(&self.library, instance).and_then(|word| match &*word {
                "sequence" => Some(Head::Sequence),
                word => self
                    .subtarget
                    .opcode(word)
                    .map(|info| Head::Instr { opcode: info.id, result: 0 }),
            });
            Listed {
                instance,
                below: inner.map_or(0, |head| self.head_bits(head)),
                inner: if let Some(Head::Instr { opcode, .. }) = inner {
                    Some(opcode)
                } else {
                    None
                },
                rule: OnceLock::new(),
            }
        };
        cell.get_or_init(|| {
            self.library.by_root.get(word).into_iter().flatten().map(list).collect()
        })
    }

    /// One of the library's instances, or `None` if it is not for this subtarget.
    pub fn compile_rule(&self, instance: usize) -> Result<Option<Rule>, Error> {
        compile(self, instance)
    }

    /// Every fault in the user's forms, and with `shipped_too` in ours.
    pub fn check(&self, shipped_too: bool) -> Vec<Error> {
        let library = &*self.library;
        let rules = library
            .instances
            .iter()
            .positions(|each| shipped_too || !library.rules[each.rule].is_shipped);
        let mut errors = Vec::new();
        for (_, rows) in &rules.chunk_by(|&index| library.instances[index].rule) {
            errors.extend(rows.filter_map(|index| self.compile_rule(index).err()).take(MAX_ERRORS));
        }
        let symmetries = library
            .symmetries
            .iter()
            .flat_map(|(name, all)| all.iter().map(move |each| (name, each)));
        let forms = library
            .instructions
            .iter()
            .chain(symmetries)
            .filter(|(_, each)| shipped_too || !each.is_shipped);
        let fault = |(name, instance): (&String, &Instance)| match self.subtarget.opcode(name) {
            Some(info) => {
                self.compile_definition(info).err().or(self.compile_symmetries(info).err())
            }
            None => {
                let words = instance.bindings.apply(&instance.form);
                let word = words
                    .items()
                    .iter()
                    .flat_map(Sexp::items)
                    .find(|word| word.atom() == Some(name));
                find_opcode(&self.subtarget, word.unwrap_or(&instance.form)).err()
            }
        };
        let place = |each: &Instance| (each.form.source.name.clone(), each.form.span.start);
        let forms = forms.sorted_by_key(|(name, each)| (place(each), *name));
        for (_, rows) in &forms.chunk_by(|(_, each)| place(each)) {
            errors.extend(rows.filter_map(fault).take(MAX_ERRORS));
        }
        errors
    }

    /// Whether the form's `when` clauses allow this subtarget.
    fn applies(&self, instance: &Instance) -> Result<bool, Error> {
        let conditions =
            instance.form.items().iter().filter_map(|item| item.form("when")).flatten();
        let truths =
            conditions.map(|each| condition_holds(&self.subtarget, &instance.bindings.apply(each)));
        truths.process_results(|mut truths| truths.all(|truth| truth))
    }

    /// The form's arguments for its row, or `None` if it is not for this subtarget.
    fn arguments(&self, instance: &Instance) -> Result<Option<Vec<Sexp>>, Error> {
        let is_argument = |item: &&Sexp| item.form("for").or(item.form("when")).is_none();
        let items = instance.form.items()[1..].iter().filter(is_argument);
        Ok(self
            .applies(instance)?
            .then(|| items.map(|item| instance.bindings.apply(item)).collect()))
    }

    fn compile_definition(&self, info: &OpcodeInfo) -> Result<Option<Definition>, Error> {
        let library = &*self.library;
        let Some(instance) = library.instructions.get(info.text).filter(|_| info.is_available)
        else {
            return Ok(None);
        };
        let context = (&self.subtarget, &library.functions, &*library.optional_operands);
        let compile = |arguments: Vec<Sexp>| {
            Definition::compile(context, info, &instance.form, &arguments[1..])
        };
        self.arguments(instance)?.map(compile).transpose()
    }

    fn identity(&self, info: &OpcodeInfo) -> Symmetry {
        let reads_flag = self.subtarget.has_role(&info.implicit_uses, Role::Flag);
        Symmetry {
            opcode: info.id,
            order: (0..info.sources().len() + usize::from(reads_flag)).collect(),
        }
    }

    /// From `(commutative OPCODE OPERAND...)` and `(swapped OPCODE TWIN OPERAND OPERAND)`.
    fn compile_symmetries(&self, info: &OpcodeInfo) -> Result<Vec<Symmetry>, Error> {
        let mut all = vec![self.identity(info)];
        for instance in self.library.symmetries.get(info.text).into_iter().flatten() {
            let Some(arguments) = self.arguments(instance)? else { continue };
            let (twin, operands) =
                match (instance.form.form("swapped").is_some(), &*arguments) {
                    (true, [first, second, operands @ ..]) if operands.len() == 2 => (
                        find_opcode(
                            &self.subtarget,
                            if first.atom() == Some(info.text) { second } else { first },
                        )?,
                        operands,
                    ),
                    (false, [_, operands @ ..]) if (2..=3).contains(&operands.len()) => {
                        (info, operands)
                    }
                    _ => return Err(instance.form.error(
                        "expected `(commutative OPCODE A B [C])` or `(swapped OPCODE TWIN A B)`",
                    )),
                };
            let positions =
                operands.iter().map(|word| find_operand(info, word, word.word("an operand")?));
            let positions: Vec<usize> = positions.collect::<Result<_, _>>()?;
            let outline = |info: &OpcodeInfo| {
                (
                    info.defs,
                    info.operands.iter().map(|each| each.bits).collect_vec(),
                    self.identity(info).order,
                )
            };
            if outline(twin) != outline(info)
                || !positions.iter().map(|&each| info.sources()[each].bits).all_equal()
            {
                return Err(instance.form.error("the operands that change places must be alike"));
            }
            for permuted in
                positions.iter().permutations(positions.len()).skip(1).filter(|_| twin.is_available)
            {
                let mut order = self.identity(info).order;
                for (&to, &from) in positions.iter().zip(permuted) {
                    order[to] = from;
                    if let (Some(to), Some(from)) =
                        (info.sources()[to].companion, info.sources()[from].companion)
                    {
                        order[to - info.defs] = from - info.defs;
                    }
                }
                let symmetry = Symmetry { opcode: twin.id, order };
                all.extend((!all.contains(&symmetry)).then_some(symmetry));
            }
        }
        Ok(all)
    }
}
