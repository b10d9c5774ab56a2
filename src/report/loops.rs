//! What became of each loop.

use std::fmt;
use std::str::FromStr;

use crate::mir::Name;
use crate::support::error::{Error, ErrorKind};

/// A way to turn a schedule into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Expander {
    /// Prologues, a kernel, and a chain of epilogues that short loops share. The least code.
    Classic,
    /// A kernel, and copies of it peeled off at both ends, so that the last iterations overlap too.
    Peel,
    /// A kernel that is unrolled until it needs no copies, and a loop for the remainder.
    Mve,
}

impl Expander {
    const NAMES: [(&str, Self); 3] =
        [("classic", Self::Classic), ("peel", Self::Peel), ("mve", Self::Mve)];
}

impl fmt::Display for Expander {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].0)
    }
}

impl FromStr for Expander {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let found = Self::NAMES.iter().find(|(name, _)| *name == word);
        found.map(|&(_, expander)| expander).ok_or_else(|| {
            Error::new(ErrorKind::Options, format!("there is no expander `{word}`"))
                .with_hint("there are classic, peel and mve")
        })
    }
}

/// Why a loop was left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The function is `optsize` or `minsize`.
    Size,
    /// The function is `optnone`, or the caller has excluded the loop.
    NotRequested,
    /// The function is not in SSA form.
    NotSsa,
    /// The target has no pipeliner, or the CPU no machine model that we trust.
    Target,
    /// The loop has several blocks, or several ways in or out.
    Shape,
    /// It does not end in a conditional branch that the target knows.
    Control,
    /// It has too many instructions.
    TooLong,
    /// It contains a call.
    Call,
    /// An instruction with this opcode cannot be moved or repeated.
    Immovable(Name),
    /// A physical register carries a value into it or out of it.
    PhysicalRegister,
    /// [`Expander::Mve`] was asked for, and the trip count is not known on entry.
    NotCounted,
    /// No schedule was found in which iterations overlap.
    NoOverlap,
    /// Every such schedule needs more registers than there are.
    Registers,
    /// No schedule saves enough to pay for its code.
    NoGain,
    /// Every schedule that does would add more code than the caller allows.
    Growth,
    /// The result failed our own checks. This is a bug in eqmir.
    FellBack(String),
    /// It is a low-overhead loop that needs the CPU's count, as one of vector instructions does.
    Vector,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Size => "the function is optimized for size",
            Self::NotRequested => "it is not to be optimized",
            Self::NotSsa => "the function is not in SSA form",
            Self::Target => "eqmir cannot pipeline for this CPU",
            Self::Shape => "it has a branch inside, or several ways in or out",
            Self::Control => "it does not end in a comparison and a branch",
            Self::Vector => "it is a vector loop, which the CPU must count itself",
            Self::TooLong => "it has too many instructions",
            Self::Call => "it contains a call",
            Self::Immovable(opcode) if opcode.as_str().starts_with("INLINEASM") => {
                "it contains inline assembly"
            }
            Self::Immovable(opcode) => {
                return write!(
                    f,
                    "it contains an instruction that must stay in its place ({opcode})"
                );
            }
            Self::PhysicalRegister => {
                "it carries the flags or a fixed register from one iteration to the next"
            }
            Self::NotCounted => "its trip count is not known on entry",
            Self::NoOverlap => "its iterations cannot overlap",
            Self::Registers => "overlapping its iterations takes too many registers",
            Self::NoGain => "no schedule is enough faster",
            Self::Growth => "it would grow by more than the limit",
            Self::FellBack(fault) => return write!(f, "the result failed our checks: {fault}"),
        })
    }
}

/// One instruction of a modulo schedule.
#[derive(Clone, Debug)]
pub struct ScheduleRow {
    pub(crate) stage: i64,
    pub(crate) cycle: i64,
    pub(crate) index: usize,
    pub(crate) opcode: Name,
    pub(crate) text: String,
}

impl ScheduleRow {
    /// Its stage, from 0.
    pub fn stage(&self) -> u32 {
        self.stage as u32
    }

    /// Its cycle within the kernel.
    pub fn cycle(&self) -> i32 {
        self.cycle as i32
    }

    /// The position in the input's block of the instruction that it is, or is a part of.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its opcode, which differs from that instruction's if a rule has split it.
    pub fn opcode(&self) -> Name {
        self.opcode
    }
}

/// How a loop was pipelined.
#[derive(Clone, Debug)]
pub struct Pipelined {
    pub(crate) expander: Expander,
    pub(crate) stages: u32,
    pub(crate) unroll: u32,
    pub(crate) overlap_tests: usize,
    pub(crate) interval: Option<u32>,
    /// From resources, and from recurrences.
    pub(crate) bounds: [i64; 2],
    pub(crate) cycles: [f64; 2],
    pub(crate) instructions: [usize; 2],
    pub(crate) rows: Vec<ScheduleRow>,
}

impl Pipelined {
    /// The expander that made the code.
    pub fn expander(&self) -> Expander {
        self.expander
    }

    /// How many iterations are under way at once.
    pub fn stages(&self) -> u32 {
        self.stages
    }

    /// How many iterations one trip of the kernel starts.
    pub fn unroll(&self) -> u32 {
        self.unroll
    }

    /// The kernel's instructions in their order, without PHIs, copies, the steps of inductions and the exit test.
    pub fn schedule(&self) -> &[ScheduleRow] {
        &self.rows
    }

    /// How many pairs of arrays are tested for overlap on entry. If one overlaps, a plain loop runs.
    pub fn overlap_tests(&self) -> usize {
        self.overlap_tests
    }

    /// The schedule's initiation interval, without loop control. A given schedule has none.
    pub fn interval(&self) -> Option<u32> {
        self.interval
    }

    /// The modelled cycles of an iteration of the input.
    pub fn cycles_before(&self) -> f64 {
        self.cycles[0]
    }

    /// The modelled cycles of an iteration in the kernel, with its copies and loop control.
    pub fn cycles_after(&self) -> f64 {
        self.cycles[1]
    }
}

/// One innermost loop. It displays as one line, and with `{:#}` also as a table of its schedule.
#[derive(Clone, Debug)]
pub struct LoopReport {
    pub(crate) function: String,
    pub(crate) block: u32,
    pub(crate) outcome: Result<Pipelined, Reason>,
}

impl LoopReport {
    /// The name of the loop's function.
    pub fn function(&self) -> &str {
        &self.function
    }

    /// The number of the loop's header in the input, as in `bb.3`.
    pub fn block(&self) -> u32 {
        self.block
    }

    /// How the loop was pipelined, or why it was not.
    pub fn outcome(&self) -> Result<&Pipelined, &Reason> {
        self.outcome.as_ref()
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, bb.{}: ", self.function, self.block)?;
        let Pipelined {
            expander,
            stages,
            unroll,
            overlap_tests,
            interval,
            bounds,
            cycles,
            instructions,
            rows,
        } = match &self.outcome {
            Ok(pipelined) => pipelined,
            Err(reason) => return write!(f, "left alone: {reason}"),
        };
        write!(f, "pipelined by {expander}, stages {stages}, unroll {unroll}, ")?;
        write!(f, "cycles per iteration {:.1} -> {:.1}, ", cycles[0], cycles[1])?;
        write!(f, "instructions {} -> {}", instructions[0], instructions[1])?;
        if *overlap_tests > 0 {
            write!(f, ", tests for overlap {overlap_tests}")?;
        }
        if f.alternate() {
            let interval = interval.map_or("as given".into(), |interval| interval.to_string());
            write!(
                f,
                "\n  interval {interval}; resources need {}, recurrences {}",
                bounds[0], bounds[1]
            )?;
            write!(f, "\n  cycle  stage")?;
            rows.iter().try_for_each(|ScheduleRow { stage, cycle, text, .. }| {
                write!(f, "\n  {cycle:5}  {stage:5}  {text}")
            })?;
        }
        Ok(())
    }
}
