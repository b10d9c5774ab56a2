//! A generated function while it is being written.

use itertools::Itertools;

use super::Dice;
use super::sample::Sampler;
use super::writer::{Compound, Leaves, Writer, Written};
use crate::lang::rules::{Claim, Head, INEXACT, Rulebook, Tree, TreeNode, VariableKind};
use crate::lang::semantics::samples::edge_value;
use crate::machine::{Bank, Role};
use crate::mir::InstrFlags;

/// How many of the latest values an operand is mostly drawn from, which makes chains.
const RECENT: usize = 4;
const MAX_REPEATED_DEPTH: usize = 4;
const FLAGS: [InstrFlags; 6] = [
    InstrFlags::NSZ,
    InstrFlags::FAST_MATH,
    InstrFlags::NNAN.union(InstrFlags::NUW),
    InstrFlags::NSZ.union(InstrFlags::NSW),
    InstrFlags::NINF.union(InstrFlags::DISJOINT),
    InstrFlags::NSZ.union(InstrFlags::EXACT),
];

/// What a target adds to generated functions. `None` means that nothing could be written.
pub(crate) struct Dialect {
    /// Opens or closes a branch or a loop, or changes the mode.
    pub control: fn(&mut FunctionDraft, &mut Dice) -> Option<()>,
    /// Closes the innermost region.
    pub close: fn(&mut FunctionDraft, &mut Dice) -> Option<()>,
    pub compound: Compound,
}

/// A branch or a loop whose end has not been written yet.
#[derive(Clone)]
pub(crate) struct OpenRegion {
    pub kind: RegionKind,
    /// The block that enters it, and the one that follows it.
    pub from: usize,
    pub exit: usize,
    /// How many values there were before it.
    pub outer: usize,
}

#[derive(Clone)]
pub(crate) enum RegionKind {
    /// Taken by the whole wave or not at all.
    Uniform,
    /// With the lanes that wait, and whether they get an arm of their own.
    Divergent(String, bool),
    /// With its header and its latch, and the lanes that have left, the count and the trips.
    Loop([usize; 2], [String; 3]),
}

#[derive(Clone)]
pub(crate) struct FunctionDraft<'a> {
    pub writer: Writer<'a>,
    pub regions: Vec<OpenRegion>,
    /// The values of the branches that have ended.
    pub gone: Vec<Written>,
    /// The present block's number, and the highest so far.
    pub block: usize,
    pub blocks: usize,
}

impl FunctionDraft<'_> {
    pub(super) fn argument(&mut self, bits: u16, is_per_lane: bool) -> Option<Written> {
        let value = self.writer.input(self.writer.any_class(bits, is_per_lane)?, Vec::new());
        self.writer.results.push(value);
        Some(value)
    }

    /// A register from those at hand, or a new argument.
    pub fn value(&mut self, bits: u16, must_be_uniform: bool, dice: &mut Dice) -> Option<Written> {
        let writer = &self.writer;
        let fits = |value: &&Written| {
            writer.shape(**value).bits == bits && (!must_be_uniform || writer.is_uniform(**value))
        };
        let limit = if dice.one_in(3) { usize::MAX } else { RECENT };
        let candidates =
            writer.results.iter().rev().filter(fits).take(limit).copied().collect_vec();
        let chosen = dice.pick(&candidates).copied().filter(|_| bits == 32 || !dice.one_in(4));
        chosen.or_else(|| self.argument(bits, !must_be_uniform && !dice.one_in(3)))
    }

    /// Observes the values from `first` on that nothing reads, and a few that something does.
    pub fn observe_recent(&mut self, first: usize, dice: &mut Dice) -> Option<()> {
        let is_wanted = |value: &Written| {
            let Written::Register(number, _) = value else { return false };
            let (name, body) = (format!("%{number}"), &self.writer.body);
            let is_read =
                |(at, _): (usize, &str)| body[at + name.len()..].starts_with([',', '\n', '.']);
            dice.one_in(8) || !body.match_indices(&name).any(is_read)
        };
        let wanted = self.writer.results[first..].iter().copied().filter(is_wanted).collect_vec();
        self.writer.observe(&wanted)
    }

    /// Computes an earlier value again, which may have been in another branch.
    pub(super) fn repeat(&mut self, dice: &mut Dice) -> Option<()> {
        let &Written::Register(number, _) =
            dice.pick(&[&self.gone[..], &self.gone, &self.writer.results].concat())?
        else {
            return None;
        };
        let value = self.recompute(number, MAX_REPEATED_DEPTH)?;
        self.writer.results.push(value);
        Some(())
    }

    /// Writes a register's definition again, after those of its operands that are out of scope.
    fn recompute(&mut self, number: usize, depth: usize) -> Option<Written> {
        let start = format!("%{number}:");
        let line =
            self.writer.body.lines().find_map(|line| line.trim_start().strip_prefix(&start))?;
        let (class, text) = line.split_once(" = ").map(|(class, text)| (class, text.to_owned()))?;
        let class = self.writer.subtarget.registers().class(class)?;
        let flag = self.writer.subtarget.register_for(Role::Flag);
        let reads_flag = flag.is_some_and(|flag| text.contains(&format!("implicit ${flag}")));
        if reads_flag || text.contains("%bb.") || text.contains("COPY $") {
            return None;
        }
        let mut pieces = text.split('%');
        let mut copy = pieces.next()?.to_owned();
        for piece in pieces {
            let digits = piece.bytes().take_while(u8::is_ascii_digit).count();
            let is_at_hand = |number: &usize| {
                let is_it =
                    |value: &Written| matches!(value, Written::Register(each, _) if each == number);
                self.writer.results.iter().any(is_it)
            };
            copy += &match piece[..digits].parse().ok().filter(|number| !is_at_hand(number)) {
                Some(number) => {
                    let Written::Register(new, _) =
                        self.recompute(number, depth.checked_sub(1)?)?
                    else {
                        return None;
                    };
                    format!("%{new}{}", &piece[digits..])
                }
                None => format!("%{piece}"),
            };
        }
        let (value, definition) = self.writer.define(class);
        self.writer.line(format_args!("{definition} = {copy}"));
        Some(value)
    }

    /// Writes a claim's pattern, with values that pass its guards or, now and then, just fail to.
    pub(super) fn instance(
        &mut self,
        book: &Rulebook,
        claim: &Claim,
        dice: &mut Dice,
    ) -> Option<()> {
        // Tests of their own cover the rest, which need several statements, an IR or a tolerance.
        let has_wide_flags = book.subtarget.flag_shape().bits > 1;
        let is_flag_setter = |node: &TreeNode| {
            matches!(node.head, Head::Instr { opcode, result }
                if book.subtarget.result_shape(book.subtarget.info(opcode), result.into()).bank == Bank::FLAG)
        };
        let mut nodes = claim.pattern.walk().into_iter().filter_map(Tree::as_node);
        if claim.changes_accesses
            || claim.pattern.flags().intersects(INEXACT)
            || has_wide_flags && nodes.any(is_flag_setter)
        {
            return None;
        }
        let pattern = match claim.pattern.as_node() {
            Some(TreeNode { head: Head::Demanded, children, .. }) => &children[1],
            _ => &claim.pattern,
        };
        let sampler = Sampler::new(book, claim);
        let values = sampler.sample(&[], dice)?;
        let is_uniform = claim.uniform_variables(&book.subtarget, true);
        let mut variables = Vec::new();
        for (slot, &(_, bits)) in claim.variables.iter().enumerate() {
            let is_constant =
                claim.requires(slot, &[VariableKind::Constant, VariableKind::Literal], false);
            let is_symbol =
                claim.requires(slot, &[VariableKind::Symbol, VariableKind::FrameIndex], false);
            let is_guarded = sampler.is_guarded(slot);
            let wants_constant = if is_guarded { !dice.one_in(3) } else { dice.one_in(6) };
            variables.push(match () {
                () if sampler.bound[slot].is_some() => None,
                () if sampler.fields[slot].is_some() => Some(Written::Constant(values[slot], bits)),
                () if is_symbol => Some(Written::FrameIndex),
                () if self.writer.is_flag(bits) => Some(self.value(32, true, dice)?),
                () if (is_constant || wants_constant) && bits <= 64 => {
                    let strays = is_guarded && dice.one_in(8);
                    Some(Written::Constant(
                        if strays { edge_value(dice.next(), bits) } else { values[slot] },
                        bits,
                    ))
                }
                () => Some(self.value(bits, is_uniform[slot] || dice.one_in(6), dice)?),
            });
        }
        let value =
            |term| Some(Written::Constant(claim.terms.value_of(term)?, claim.terms[term].bits));
        let flags = FLAGS.get(dice.below(4 * FLAGS.len())).copied().unwrap_or_default();
        let leaves = &mut Leaves { variables, value: &value, flags };
        let is_flag = pattern.as_node().is_some_and(|node| self.writer.is_flag(node.bits));
        let root = self.writer.root(pattern, leaves, is_flag)?;
        if is_flag { self.writer.observe(&[root]) } else { Some(()) }
    }
}
