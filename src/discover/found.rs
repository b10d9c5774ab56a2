//! What discovery gives.

use std::fmt;

use super::cache::Wording;
use super::text::{comment, form};

/// The rules that a [`Discoverer`](super::Discoverer) found. Displaying it gives a rule file.
#[derive(Clone, Debug)]
pub struct Discovery {
    pub(super) target: &'static str,
    pub(super) rules: Vec<FoundRule>,
    pub(super) warnings: Vec<String>,
    pub(super) searched: usize,
    pub(super) is_complete: bool,
}

/// A rule that has been proved, and that gains on the code in which it was found.
#[derive(Clone, Debug)]
pub struct FoundRule {
    pub(super) name: String,
    pub(super) wording: Wording,
    /// The function, its file and its CPU.
    pub(super) place: String,
    pub(super) sightings: usize,
    /// Before and after.
    pub(super) instructions: [usize; 2],
    pub(super) saving: f64,
}

impl Discovery {
    /// In the order in which they were found. A rule may build on those before it.
    pub fn rules(&self) -> &[FoundRule] {
        &self.rules
    }

    /// One for each rule that was left out because the solver gave no answer.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// How many searches were made, each of one slice.
    pub fn searches(&self) -> usize {
        self.searched
    }

    /// Whether every slice was searched. If not, a larger budget may find more.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

impl FoundRule {
    /// Its name, which no other loaded rule has.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The share of its function's modelled cost that it saves, from 0 to 1.
    pub fn saving(&self) -> f64 {
        self.saving
    }
}

impl fmt::Display for FoundRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, wording, place, sightings, instructions: [before, after], saving } = self;
        let times = if *sightings == 1 { "once".into() } else { format!("{sightings} times") };
        let seen = format!(
            "Seen {times}. Instructions: {before} -> {after}. Saves {:.2}% of the modelled cost of {place}.",
            saving * 100.0
        );
        write!(f, "{}{}{}", comment(&wording.identity), comment(&seen), form(name, &wording.rule))
    }
}

impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, ";; Found by search, with `eqmir discover`. Each rule has been proved.")?;
        writeln!(f, "(eqmir-rules 1 {})", self.target)?;
        self.rules.iter().try_for_each(|rule| write!(f, "\n{rule}"))
    }
}
