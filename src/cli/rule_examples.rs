//! Tells how the examples in rule files fared, and rewrites what they expect.

use std::cmp::Reverse;
use std::path::Path;

use itertools::Itertools;

use super::{Answer, io};
use crate::check::ExampleRun;
use crate::support::error::Source;
use crate::{Error, ErrorKind};

/// An update only changes the code that an example expects. One whose rule has stopped firing still fails.
pub(super) fn report(runs: Vec<ExampleRun>, updates: bool) -> Result<Answer, Error> {
    let (stale, others): (Vec<_>, Vec<_>) =
        runs.iter().partition(|run| updates && run.update.is_some());
    let changes = stale.iter().filter_map(|run| run.update.as_ref());
    for (file, changes) in changes.into_group_map_by(|change| Path::new(&change.file)) {
        let mut text = Source::open(ErrorKind::Rules, file)?.text.into_owned();
        for change in changes.into_iter().sorted_by_key(|change| Reverse(change.span.start)) {
            text.replace_range(change.span.clone(), &change.text);
        }
        io::write(file, text)?;
    }
    let faults = others.iter().filter_map(|run| run.fault()).collect_vec();
    faults.iter().try_for_each(|fault| io::print(format_args!("{fault}\n\n")))?;
    let counts = [(stale.len(), "updated"), (faults.len(), "failed")];
    let rest = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!(", {count} {word}"));
    io::print(format_args!(
        "examples: {} passed{}\n",
        others.len() - faults.len(),
        rest.format("")
    ))?;
    Ok(faults.is_empty().into())
}
