//! A function's final code, with its modelled time, and the table that compares two of them.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Time {
    /// Of a launch, for each wave that a SIMD runs in it. Waits count, as far as other waves do not hide them.
    pub cycles: f64,
    /// One wave's issue slots of the vector unit.
    pub vector: f64,
}

/// The blocks of one innermost loop, or those outside all loops.
#[derive(Clone, Debug, Default)]
pub(crate) struct Region {
    /// The label of the loop's header.
    pub header: Option<String>,
    pub cycles: f64,
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FinalFunction {
    pub name: String,
    /// If loops make many trips.
    pub time: Time,
    /// The same if they make few.
    pub brief_time: Time,
    /// What most of the time goes to.
    pub bound: &'static str,
    /// The hottest loop first, and the rest of the function last.
    pub regions: Vec<Region>,
    /// By the name of their bank. These and the next two are `None` where the assembly gives no
    /// number, as for what a callee decides.
    pub registers: [(&'static str, Option<u32>); 2],
    /// Waves on each SIMD.
    pub occupancy: Option<u32>,
    /// Bytes for each lane.
    pub scratch: Option<u32>,
}

impl FinalFunction {
    /// Whether this loses to `other` in nothing: time, however long the loops are, or scratch.
    pub fn is_no_worse_than(&self, other: &Self) -> bool {
        self.time.cycles <= other.time.cycles
            && self.brief_time.cycles <= other.brief_time.cycles
            && self.scratch <= other.scratch
    }

    /// The figures of a comparison, by their titles.
    pub fn figures(&self) -> [(&'static str, Option<f64>); 6] {
        let count = |count: Option<u32>| count.map(f64::from);
        [
            ("cycles", Some(self.time.cycles)),
            ("vector slots", Some(self.time.vector)),
            (self.registers[0].0, count(self.registers[0].1)),
            (self.registers[1].0, count(self.registers[1].1)),
            ("occupancy", count(self.occupancy)),
            ("scratch", count(self.scratch)),
        ]
    }
}

/// Each function before and after.
pub(crate) struct FinalComparison<'a>(pub Vec<[&'a FinalFunction; 2]>);

impl<'a> FinalComparison<'a> {
    /// Of the functions that both sides have.
    pub fn new(before: &'a [FinalFunction], after: &'a [FinalFunction]) -> Self {
        let pair =
            |old: &'a FinalFunction| Some([old, after.iter().find(|new| new.name == old.name)?]);
        Self(before.iter().filter_map(pair).collect())
    }

    /// Cycles after over cycles before, as a geometric mean.
    pub fn mean(&self) -> f64 {
        let logarithms: f64 = self.0.iter().map(|pair| ratio(*pair).ln()).sum();
        (logarithms / self.0.len().max(1) as f64).exp()
    }
}

pub(crate) fn ratio([before, after]: [&FinalFunction; 2]) -> f64 {
    after.time.cycles.max(1.0) / before.time.cycles.max(1.0)
}

impl Display for FinalComparison<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let number = |value: Option<f64>| value.map_or("?".into(), |value| format!("{value:.0}"));
        let Some([first, _]) = self.0.first() else { return writeln!(f, "There is no function.") };
        let titles = first.figures().map(|(title, _)| title.to_owned());
        let mut rows = vec![("ratio".to_owned(), titles, "bound by", "function")];
        for &pair @ [before, after] in &self.0 {
            let [old, new] = pair.map(FinalFunction::figures);
            let cell = |at: usize| format!("{} -> {}", number(old[at].1), number(new[at].1));
            rows.push((
                format!("{:.3}", ratio([before, after])),
                std::array::from_fn(cell),
                after.bound,
                &before.name,
            ));
        }
        let bound_width = rows.iter().map(|row| row.2.len()).max().unwrap_or(0);
        for (ratio, cells, bound, name) in &rows {
            write!(f, "{ratio}")?;
            for (column, cell) in cells.iter().enumerate() {
                let width = rows.iter().map(|row| row.1[column].len()).max().unwrap_or(0);
                write!(f, "  {cell:>width$}")?;
            }
            writeln!(f, "  {bound:bound_width$}  {name}")?;
        }
        writeln!(f, "{:.3}  of the cycles, as a mean. Time is modelled, not measured.", self.mean())
    }
}
