//! Generates whole functions out of the patterns of rules and the instructions that have semantics.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::strategy::Strategy;

use super::Dice;
use super::draft::{Dialect, FunctionDraft};
use super::writer::Writer;
use crate::check::claim::subjects;
use crate::check::{Checker, Verdict};
use crate::lang::rules::{Claim, Head, Rulebook, Tree};
use crate::machine::{OpcodeInfo, Role, SubtargetKey, Traits};
use crate::mir::{MachineFunction, Module};
use crate::support::error::Error;
use crate::{Optimizer, Outcome};

const MAX_STATEMENTS: usize = 20;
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
    dialect: Option<&'static Dialect>,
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

impl Generator {
    /// `features` are as for llc's `-mattr`. The error is an unsupported CPU, or a fault in the rules.
    pub fn new(optimizer: &Optimizer, cpu: &str, features: &str) -> Result<Self, Error> {
        let key = SubtargetKey { triple: None, cpu: Some(cpu.into()), features: features.into() };
        let book = optimizer.rulebook_for(&key)?;
        let subtarget = &book.subtarget;
        let dialect = crate::check::gpu::dialect(subtarget.architecture);
        let is_compound =
            |info: &OpcodeInfo| dialect.is_some_and(|each| each.compound.opcode == info.text);
        // These never reach the optimizer, or need registers that we do not set up.
        let is_usable = |info: &OpcodeInfo| {
            let is_followed = |&name: &_| {
                matches!(subtarget.role(name), Some(Role::Lanes | Role::Mode | Role::Flag))
            };
            info.is_available
                && !info
                    .traits
                    .intersects(Traits::TERMINATOR | Traits::CUSTOM_INSERTER | Traits::CALL)
                && subtarget.target.pseudos().is_none_or(|pseudos| !pseudos.has(info.name))
                && !subtarget.has_role(&info.implicit_defs, Role::Lanes)
                && (info.implicit_uses.iter().all(is_followed)
                    || info.traits.intersects(Traits::LOAD | Traits::STORE))
                && book.definition(info.id).is_some()
        };
        let can_write = |claim: &Claim| {
            claim.pattern.walk().into_iter().filter_map(Tree::as_node).all(|node| match node.head {
                Head::Instr { opcode, .. } => {
                    is_compound(subtarget.info(opcode)) || is_usable(subtarget.info(opcode))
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
        let opcodes = book.library.defined_opcodes().filter_map(|name| subtarget.opcode(name));
        let claim = |info: &OpcodeInfo| {
            Claim::symmetry(subtarget, info.id, &book.symmetries(info.id)[0], 0)
        };
        let instructions =
            opcodes.filter(|info| is_usable(info) && !is_compound(info)).map(claim).collect();
        Ok(Self(Arc::new(Catalogue { book: book.clone(), key, dialect, rules, instructions })))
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
        let mut writer = Writer::new(subtarget, true);
        writer.compound = self.dialect.map(|dialect| &dialect.compound);
        let mut builder =
            FunctionDraft { writer, regions: Vec::new(), gone: Vec::new(), block: 0, blocks: 0 };
        for (bits, is_per_lane) in [(32, false), (32, true), (32, true)] {
            builder.argument(bits, is_per_lane);
        }
        for &statement in statements {
            let (mut next, dice) = (builder.clone(), &mut Dice(statement));
            let written = match dice.below(18) {
                0..3 if let Some(dialect) = self.dialect => (dialect.control)(&mut next, dice),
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
        while let Some(dialect) = self.dialect.filter(|_| !builder.regions.is_empty()) {
            (dialect.close)(&mut builder, dice);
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
