//! The page of `eqmir compile --report`: both final listings, hottest loop first.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::html::{Text, change, open_function, page, totals};
use crate::report::assembly::{FinalComparison, FinalFunction, Region, ratio};

pub(crate) struct ComparisonPage<'a> {
    pub file: &'a str,
    /// What to call the side that is not ours.
    pub baseline: &'a str,
    pub comparison: &'a FinalComparison<'a>,
}

fn mnemonic(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

/// Marks the stalls, and the instructions of which `other` has fewer.
fn listing(
    f: &mut Formatter<'_>,
    side: &str,
    function: &FinalFunction,
    [own, other]: [Option<&Region>; 2],
) -> fmt::Result {
    let Some(region) = own else { return f.write_str("<div></div>") };
    let counts =
        |region: &Region| region.lines.iter().map(|line| mnemonic(line).to_owned()).counts();
    let (own, other) = (counts(region), other.map(counts).unwrap_or_default());
    let place =
        region.header.as_ref().map_or("outside loops".into(), |label| format!("loop {label}"));
    let share = 100.0 * region.cycles / function.time.cycles.max(1.0);
    let (side, place, cycles) = (Text(side), Text(&place), region.cycles);
    write!(
        f,
        "<div><h2>{side}: {place} <span class=soft>{cycles:.0} cycles, {share:.0}%</span></h2><pre>"
    )?;
    for line in &region.lines {
        let (code, stall) = line.split_once(" ; ").unzip();
        let code = Text(code.unwrap_or(line));
        if own.get(mnemonic(line)) > other.get(mnemonic(line)) && !line.ends_with(':') {
            write!(f, "<mark>{code}</mark>")?;
        } else {
            write!(f, "{code}")?;
        }
        match stall {
            Some(stall) => writeln!(f, "<strong>{}</strong>", Text(stall))?,
            None => writeln!(f)?,
        }
    }
    f.write_str("</pre></div>")
}

impl ComparisonPage<'_> {
    fn function(
        &self,
        f: &mut Formatter<'_>,
        index: usize,
        pair: [&FinalFunction; 2],
    ) -> fmt::Result {
        let [before, after] = pair;
        open_function(
            f,
            index,
            &before.name,
            &format!("{:.3} of the cycles", ratio(pair)),
            index == 0,
        )?;
        let figures = before.figures().into_iter().zip(after.figures());
        let figures =
            figures.filter_map(|((title, old), (_, new))| Some((title, change([old?, new?], 0))));
        totals(f, &figures.collect_vec())?;
        f.write_str(r#"<div class="sides">"#)?;
        let [old, new] = pair.map(|each| each.regions.split_last().unzip());
        let loops = old.1.unwrap_or_default().iter().zip_longest(new.1.unwrap_or_default());
        for (old, new) in loops.map(|both| both.left_and_right()).chain([(old.0, new.0)]) {
            listing(f, self.baseline, before, [old, new])?;
            listing(f, "eqmir", after, [new, old])?;
        }
        f.write_str("</div></details>\n")
    }
}

impl Display for ComparisonPage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        page(f, "compile", self.file, |f| {
            let pairs = &self.comparison.0;
            let mean = format!("{:.3}", self.comparison.mean());
            totals(
                f,
                &[
                    ("Functions", pairs.len().to_string()),
                    ("Modelled cycles, as a mean ratio", mean),
                ],
            )?;
            f.write_str("<p class=soft>Marked instructions are of a kind that the other side has fewer of. Stalls are in bold.</p>")?;
            let longest =
                pairs.iter().sorted_by(|a, b| b[0].time.cycles.total_cmp(&a[0].time.cycles));
            longest.enumerate().try_for_each(|(index, &pair)| self.function(f, index, pair))
        })
    }
}
