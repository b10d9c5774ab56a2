//! Generates whole functions out of the patterns of rules and the instructions that have semantics.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::strategy::Strategy;

use super::Dice;
use super::amdgpu::{Region, WIDE_SUM};
use super::sample::Sampler;
use super::writer::{Leaves, Value, Writer};
use crate::check::claim::{Claim, subjects};
use crate::check::compare::{Checker, Verdict};
use crate::check::input::edge_value;
use crate::error::Error;
use crate::lang::rules::{Head, Kind, Rulebook, Tree};
use crate::machine::{OpcodeInfo, Role, SubtargetKey, Traits};
use crate::mir::{InstrFlags, MachineFunction, Module};
use crate::{Optimizer, Outcome};

const MAX_STATEMENTS: usize = 20;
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

/// Makes random functions for one CPU, in which an optimizer's rules find much to do. They share
/// values and use memory, and on AMDGPU they branch, loop divergently and change the mode.
///
/// ```
/// use eqmir::{Optimizer, check::{Checker, Generator}};
/// use proptest::{prelude::*, test_runner::TestRunner};
///
/// let optimizer = Optimizer::builder().build()?;
/// let functions = Generator::new(&optimizer, "gfx1100", "")?.strategy();
/// let checker = Checker::new(&optimizer);
/// let mut runner = TestRunner::new(ProptestConfig::with_cases(10));
/// runner.run(&functions, |each| each.check(&checker).map_err(TestCaseError::fail)).unwrap();
/// # Ok::<(), eqmir::Error>(())
/// ```
#[derive(Clone)]
pub struct Generator(Arc<Catalogue>);

struct Catalogue {
    book: Arc<Rulebook>,
    key: SubtargetKey,
    /// The instances of each rule, so that a large family is no likelier than a small one.
    rules: Vec<Vec<Claim>>,
    instructions: Vec<Claim>,
}

/// A generated function. Its `Debug` form is its MIR file.
#[derive(Clone)]
pub struct Generated {
    key: SubtargetKey,
    text: String,
}

#[derive(Clone)]
pub(super) struct Builder<'a> {
    pub writer: Writer<'a>,
    pub regions: Vec<Region>,
    /// The values of the branches that have ended.
    pub gone: Vec<Value>,
    /// The present block's number, and the highest so far.
    pub block: usize,
    pub blocks: usize,
}

impl Generator {
    /// `features` are as for llc's `-mattr`. The error is an unsupported CPU, or a fault in the rules.
    pub fn new(optimizer: &Optimizer, cpu: &str, features: &str) -> Result<Self, Error> {
        let key = SubtargetKey { triple: None, cpu: Some(cpu.into()), features: features.into() };
        let book = optimizer.rulebook_for(&key)?;
        let subtarget = &book.subtarget;
        // These never reach the optimizer, or need registers that we do not set up.
        let is_usable = |info: &OpcodeInfo| {
            let is_followed = |&name: &_| {
                matches!(subtarget.role(name), Some(Role::Lanes | Role::Mode | Role::Flag))
            };
            info.is_available
                && !info
                    .traits
                    .intersects(Traits::TERMINATOR | Traits::CUSTOM_INSERTER | Traits::CALL)
                && !subtarget.target.pseudos().contains(&info.name)
                && !subtarget.has_role(&info.implicit_defs, Role::Lanes)
                && (info.implicit_uses.iter().all(is_followed)
                    || info.traits.intersects(Traits::LOAD | Traits::STORE))
                && book.definition(info.id).is_some()
        };
        let can_write = |claim: &Claim| {
            claim.pattern.walk().into_iter().filter_map(Tree::as_node).all(|node| match node.head {
                Head::Instr { opcode, .. } => {
                    subtarget.info(opcode).text == WIDE_SUM || is_usable(subtarget.info(opcode))
                }
                _ => true,
            })
        };
        let mut rules = Vec::new();
        for subject in subjects(&[(key.clone(), book.clone())], false) {
            let claims: Vec<_> = subject.cases.iter().map(|case| case.claim()).try_collect()?;
            let claims = claims.into_iter().flatten().filter(can_write).collect_vec();
            rules.extend((!claims.is_empty()).then_some(claims));
        }
        let opcodes =
            book.library.instructions.keys().sorted().filter_map(|name| subtarget.opcode(name));
        let claim = |info: &OpcodeInfo| {
            Claim::symmetry(subtarget, info.id, &book.symmetries(info.id)[0], 0)
        };
        let instructions =
            opcodes.filter(|info| is_usable(info) && info.text != WIDE_SUM).map(claim).collect();
        Ok(Self(Arc::new(Catalogue { book: book.clone(), key, rules, instructions })))
    }

    /// Functions that shrink by losing statements.
    pub fn strategy(&self) -> impl Strategy<Value = Generated> + use<> {
        let (catalogue, seed) = (self.0.clone(), || any::<u64>().no_shrink());
        (seed(), vec(seed(), 1..=MAX_STATEMENTS)).prop_map(move |(mode, statements)| Generated {
            key: catalogue.key.clone(),
            text: catalogue.function(mode, &statements),
        })
    }
}

impl Catalogue {
    fn function(&self, seed: u64, statements: &[u64]) -> String {
        let (subtarget, dice) = (&self.book.subtarget, &mut Dice(seed));
        let writer = Writer::new(subtarget, true);
        let mut builder =
            Builder { writer, regions: Vec::new(), gone: Vec::new(), block: 0, blocks: 0 };
        for (bits, is_per_lane) in [(32, false), (32, true), (32, true)] {
            builder.argument(bits, is_per_lane);
        }
        let has_control = subtarget.opcode("SI_IF").is_some();
        for &statement in statements {
            let (mut next, dice) = (builder.clone(), &mut Dice(statement));
            let written = match dice.below(18) {
                0..3 if has_control => next.control(dice),
                3 => next.observe_recent(0, dice),
                4 | 5 => next.repeat(dice),
                6..9 => dice
                    .pick(&self.instructions)
                    .and_then(|claim| next.instance(&self.book, claim, dice)),
                _ => (dice.pick(&self.rules).and_then(|claims| dice.pick(claims)))
                    .and_then(|claim| next.instance(&self.book, claim, dice)),
            };
            builder = written.map_or(builder, |()| next);
        }
        while !builder.regions.is_empty() {
            builder.close(dice);
        }
        builder.observe_recent(0, dice);
        let fields = subtarget.architecture.mode_fields.iter();
        let fields = fields.map(|field| format!("    {field}: {}\n", dice.one_in(2))).join("");
        let mode = if fields.is_empty() {
            fields
        } else {
            format!("machineFunctionInfo:\n  mode:\n{fields}")
        };
        let features = Some(&self.key.features).filter(|features| !features.is_empty());
        let features = features.map_or(String::new(), |features| format!(" --mattr={features}"));
        format!(
            "# eqmir opt --check --mcpu={}{features}\n{}",
            subtarget.cpu,
            builder.writer.finish(&mode)
        )
    }
}

impl Builder<'_> {
    fn argument(&mut self, bits: u16, is_per_lane: bool) -> Option<Value> {
        let value = self.writer.input(self.writer.any_class(bits, is_per_lane)?, Vec::new());
        self.writer.results.push(value);
        Some(value)
    }

    /// A register from those at hand, or a new argument.
    pub fn value(&mut self, bits: u16, must_be_uniform: bool, dice: &mut Dice) -> Option<Value> {
        let writer = &self.writer;
        let fits = |value: &&Value| {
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
        let is_wanted = |value: &Value| {
            let Value::Register(number, _) = value else { return false };
            let (name, body) = (format!("%{number}"), &self.writer.body);
            let is_read =
                |(at, _): (usize, &str)| body[at + name.len()..].starts_with([',', '\n', '.']);
            dice.one_in(8) || !body.match_indices(&name).any(is_read)
        };
        let wanted = self.writer.results[first..].iter().copied().filter(is_wanted).collect_vec();
        self.writer.observe(&wanted)
    }

    /// Computes an earlier value again, which may have been in another branch.
    fn repeat(&mut self, dice: &mut Dice) -> Option<()> {
        let &Value::Register(number, _) =
            dice.pick(&[&self.gone[..], &self.gone, &self.writer.results].concat())?
        else {
            return None;
        };
        let value = self.recompute(number, MAX_REPEATED_DEPTH)?;
        self.writer.results.push(value);
        Some(())
    }

    /// Writes a register's definition again, after those of its operands that are out of scope.
    fn recompute(&mut self, number: usize, depth: usize) -> Option<Value> {
        let start = format!("%{number}:");
        let line =
            self.writer.body.lines().find_map(|line| line.trim_start().strip_prefix(&start))?;
        let (class, text) = line.split_once(" = ").map(|(class, text)| (class, text.to_owned()))?;
        let class = self.writer.subtarget.registers().class(class)?;
        let reads_state =
            text.contains("%bb.") || text.contains("COPY $") || text.contains("implicit $scc");
        (!reads_state).then_some(())?;
        let mut pieces = text.split('%');
        let mut copy = pieces.next()?.to_owned();
        for piece in pieces {
            let digits = piece.bytes().take_while(u8::is_ascii_digit).count();
            let is_at_hand = |number: &usize| {
                let is_it =
                    |value: &Value| matches!(value, Value::Register(each, _) if each == number);
                self.writer.results.iter().any(is_it)
            };
            copy += &match piece[..digits].parse().ok().filter(|number| !is_at_hand(number)) {
                Some(number) => {
                    let Value::Register(new, _) = self.recompute(number, depth.checked_sub(1)?)?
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
    fn instance(&mut self, book: &Rulebook, claim: &Claim, dice: &mut Dice) -> Option<()> {
        let sampler = Sampler::new(book, claim);
        let values = sampler.sample(&[], dice)?;
        let is_uniform = claim.uniform_variables(&book.subtarget, true);
        let mut variables = Vec::new();
        for (slot, &(_, bits)) in claim.variables.iter().enumerate() {
            let is_constant = claim.requires(slot, &[Kind::Constant, Kind::Literal], false);
            let is_symbol = claim.requires(slot, &[Kind::Symbol, Kind::FrameIndex], false);
            let is_guarded = sampler.is_guarded(slot);
            let wants_constant = if is_guarded { !dice.one_in(3) } else { dice.one_in(6) };
            variables.push(match () {
                () if sampler.bound[slot].is_some() => None,
                () if sampler.fields[slot].is_some() => Some(Value::Constant(values[slot], bits)),
                () if is_symbol => Some(Value::FrameIndex),
                () if self.writer.is_flag(bits) => Some(self.value(32, true, dice)?),
                () if (is_constant || wants_constant) && bits <= 64 => {
                    let strays = is_guarded && dice.one_in(8);
                    Some(Value::Constant(
                        if strays { edge_value(dice.next(), bits) } else { values[slot] },
                        bits,
                    ))
                }
                () => Some(self.value(bits, is_uniform[slot] || dice.one_in(6), dice)?),
            });
        }
        let value =
            |term| Some(Value::Constant(claim.terms.value_of(term)?, claim.terms[term].bits));
        let flags = FLAGS.get(dice.below(4 * FLAGS.len())).copied().unwrap_or_default();
        let leaves = &mut Leaves { variables, value: &value, flags };
        let is_flag = claim.pattern.as_node().is_some_and(|node| self.writer.is_flag(node.bits));
        let root = self.writer.root(&claim.pattern, leaves, is_flag)?;
        if is_flag { self.writer.observe(&[root]) } else { Some(()) }
    }
}

impl Generated {
    /// The function, which knows its CPU.
    pub fn function(&self) -> Result<MachineFunction, Error> {
        let mut function = Module::parse("generated.mir", &self.text)?.functions.remove(0);
        function.set_attribute("target-cpu", self.key.cpu.as_deref().unwrap_or_default());
        function.set_attribute("target-features", &self.key.features);
        Ok(function)
    }

    /// Optimizes the function with the checker's optimizer, and compares the two. It is a failure
    /// too if the optimizer falls back, or if the comparison shows nothing. The error tells the fault and holds the MIR file.
    pub fn check(&self, checker: &Checker) -> Result<(), String> {
        let fault = || -> Result<Option<String>, Error> {
            let before = self.function()?;
            let mut after = before.clone();
            Ok(match checker.optimizer.optimize_function(&mut after)?.outcome() {
                Outcome::FellBack(why) => Some(format!("the optimizer fell back: {why}")),
                Outcome::NotSsa(why) => {
                    Some(format!("the generated function is not in SSA form: {why}"))
                }
                _ => match checker.compare(&before, &after)?.verdict() {
                    Verdict::Differ(text) => {
                        Some(format!("the optimized function differs: {text}"))
                    }
                    Verdict::Inconclusive(why) => Some(format!("it could not be checked: {why}")),
                    Verdict::Agree => None,
                },
            })
        };
        let fault = fault().unwrap_or_else(|error| Some(error.to_string()));
        fault.map_or(Ok(()), |fault| Err(format!("{fault}\n{}", self.text)))
    }
}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
