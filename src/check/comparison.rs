//! What a comparison found, and how it is put into words.

use std::fmt;

use crate::mir::MachineFunction;

/// Whether the second function does what the first does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// On every input for which the first ran to its end, and there was at least one.
    Agree,
    /// With the inputs and the first effect that differs.
    Differ(String),
    /// Nothing was shown either way, for this reason.
    Inconclusive(String),
}

/// The result of comparing two functions.
#[derive(Clone, Debug)]
pub struct Comparison {
    name: String,
    pub(super) verdict: Verdict,
    pub(super) trials: u32,
    pub(super) executed: u64,
    pub(super) modelled: u64,
    /// The machine instructions that each function executed in the runs that agreed.
    pub(super) issued: [u64; 2],
    /// The issue slots that those took. Only final code has any.
    pub(super) slots: [u64; 2],
    pub(super) cycles: [u64; 2],
    /// The first function's instructions, and how many of them an agreeing run came to.
    pub(super) size: u64,
    pub(super) reached: u64,
    /// How many of its instructions had their results spoiled, and for how many that showed.
    pub(super) probed: u64,
    pub(super) mattered: u64,
}

/// Displays each comparison that did not agree, and then the totals.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a>(pub &'a [Comparison]);

impl Comparison {
    pub(super) fn new(function: &MachineFunction, verdict: Verdict) -> Self {
        Self {
            name: function.name().into(),
            verdict,
            trials: 0,
            executed: 0,
            modelled: 0,
            issued: [0; 2],
            slots: [0; 2],
            cycles: [0; 2],
            size: 0,
            reached: 0,
            probed: 0,
            mattered: 0,
        }
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was found.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// Whether the verdict is [`Verdict::Agree`].
    pub fn agrees(&self) -> bool {
        self.verdict == Verdict::Agree
    }

    /// On how many inputs the functions agreed.
    pub fn trials(&self) -> u32 {
        self.trials
    }

    /// How many instructions the two functions executed in the runs that were compared.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// How many of those had real semantics. The others gave a hash of their inputs.
    pub fn modelled(&self) -> u64 {
        self.modelled
    }

    /// Of the instructions that were [probed](super::Checker::probes), how many were seen to
    /// matter, and how many there were.
    pub fn mattered(&self) -> (u64, u64) {
        (self.mattered, self.probed)
    }

    /// For final code, the issue slots that the first and the second function took in the runs
    /// that agreed. Waiting for memory or for a result takes none.
    pub fn issue_slots(&self) -> Option<(u64, u64)> {
        if self.slots == [0; 2] { None } else { Some(self.slots.into()) }
    }

    /// The same in modelled cycles, with the waits of each wave as if it ran alone.
    pub fn cycles(&self) -> Option<(u64, u64)> {
        self.issue_slots().map(|_| self.cycles.into())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function `{}` ", self.name)?;
        match &self.verdict {
            Verdict::Agree => {
                write!(f, "agrees on {} inputs", self.trials)?;
                if self.probed > 0 {
                    write!(f, "; {} of {} results mattered", self.mattered, self.probed)?;
                }
                let Some((before, after)) = self.issue_slots() else { return Ok(()) };
                let [first, second] = self.issued;
                write!(f, "; instructions {first} -> {second}, issue slots {before} -> {after}")?;
                write!(f, ", cycles with waits {} -> {}", self.cycles[0], self.cycles[1])
            }
            Verdict::Inconclusive(why) => write!(f, "was not checked: {why}"),
            Verdict::Differ(text) => write!(f, "differs: {}", text.replace('\n', "\n  ")),
        }
    }
}

impl Summary<'_> {
    fn total(&self, count: fn(&Comparison) -> u64) -> u64 {
        self.0.iter().map(count).sum()
    }
}

/// Rounded down, so that 100% means all.
fn percent(part: u64, whole: u64) -> f64 {
    (part * 1000 / whole.max(1)) as f64 / 10.0
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for comparison in self.0.iter().filter(|each| !each.agrees()) {
            writeln!(f, "{comparison}")?;
        }
        let agree = self.total(|each| each.agrees().into());
        let differ = self.total(|each| matches!(each.verdict, Verdict::Differ(_)).into());
        let unchecked = self.0.len() as u64 - agree - differ;
        write!(f, "functions: {agree} agree, {differ} differ, {unchecked} not checked")?;
        let executed = self.total(Comparison::executed);
        let modelled = percent(self.total(Comparison::modelled), executed);
        write!(f, "; {executed} instructions executed, {modelled:.1}% with real semantics")?;
        if differ + unchecked == 0 {
            let reached = percent(self.total(|each| each.reached), self.total(|each| each.size));
            write!(f, "; {reached:.1}% of the code reached")?;
        }
        let probed = self.total(|each| each.probed);
        if probed > 0 {
            let share = percent(self.total(|each| each.mattered), probed);
            write!(f, "\nresults seen to matter: {share:.1}% of {probed} sampled instructions")?;
        }
        let before = self.total(|each| each.issued[0]);
        let after = self.total(|each| each.issued[1]);
        writeln!(
            f,
            "\nmachine instructions in the runs that agreed: {before} before, {after} after"
        )?;
        match (self.total(|each| each.slots[0]), self.total(|each| each.slots[1])) {
            (0, 0) => Ok(()),
            (before, after) => {
                writeln!(f, "their issue slots: {before} before, {after} after")?;
                let before = self.total(|each| each.cycles[0]);
                let after = self.total(|each| each.cycles[1]);
                writeln!(f, "their modelled cycles, with waits: {before} before, {after} after")
            }
        }
    }
}
