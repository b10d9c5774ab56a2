//! The pages of `eqmir wrap --report`.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::Error;
use crate::cli::compile::STOCK;
use crate::cli::io;
use crate::cli::overwrite::Files;
use crate::cli::toolchain::{Job, Plugin};
use crate::report::assembly::FinalComparison;
use crate::report::page::ComparisonPage;

/// How much of a function's name goes into that of a page.
const MAX_NAME_CHARS: usize = 100;

/// Writes a page in `folder` for each module in `saved`. It is named after its first function and its CPU,
/// with a number if an earlier module has that name.
pub(super) fn write(
    saved: &Path,
    folder: &Path,
    (plugin, major): (&Plugin, u32),
    mut files: Files,
) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|error| Error::io(folder, &error))?;
    let mut stems = Vec::new();
    for module in fs::read_dir(saved).map_err(|error| Error::io(saved, &error))?.flatten() {
        let job = Job::new(&module.path(), None, None, &[], Some(major))?;
        // A link can be split into parts, of which some have no code.
        let Some(cpu) = &job.cpu else { continue };
        let stock = job.build(None)?;
        let Some(first) = stock.functions.first() else { continue };
        let ours = job.build(Some(plugin))?;

        let name = first.name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' });
        let stem = format!("{}-{cpu}", name.take(MAX_NAME_CHARS).format(""));
        stems.push(stem.clone());
        let file = match stems.iter().filter(|each| **each == stem).count() {
            1 => stem,
            number => format!("{stem}-{number}"),
        };
        let path = folder.join(format!("{file}.html"));
        files.writes(&path)?;
        let comparison = &FinalComparison::new(&stock.functions, &ours.functions);
        io::write(&path, ComparisonPage { file: &file, baseline: STOCK, comparison })?;
    }
    Ok(())
}
