//! Embeds the files under `rules/`, and indexes them and the targets' tables, so that no run has to.

// The library's own reader does the indexing. This uses only a part of it.
#![allow(dead_code, unused_imports, unused_macros)]

#[path = "src/machine/lines.rs"]
mod lines;
#[path = "src/support"]
mod support {
    pub mod error;
    pub mod spelling;
}
#[path = "src/lang/syntax/mod.rs"]
mod syntax;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::lines::Lines;
use crate::support::error::{self, Source};
use crate::syntax::{Catalogue, CatalogueWriter, Families};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each rule file under `root`, with its name there.
fn rule_files(root: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rules") {
            let name = path.strip_prefix(root)?.to_string_lossy().replace('\\', "/");
            files.push((name, path));
        }
    }
    Ok(files)
}

/// The code for the catalogue of a target's files, and of those that all targets share.
fn catalogue(files: &[(String, PathBuf)], target: &str) -> Result<String> {
    let mut forms = Vec::new();
    for (name, path) in files {
        if name.split_once('/').is_none_or(|(folder, _)| folder == target) {
            let source = Source::shipped(name, fs::read_to_string(path)?.leak());
            // Read as a user's file is, so that a fault in it is reported with its place.
            syntax::parse(&Arc::new(Source::open(error::ErrorKind::Rules, path)?))?;
            forms.extend(syntax::parse(&Arc::new(source))?.into_iter().skip(1));
        }
    }
    let families = Families::of(&forms)?;
    let mut writer = CatalogueWriter::default();
    for (position, form) in forms.iter().enumerate() {
        writer.add(position, form, &families)?;
    }
    let Catalogue { text, entries } = writer.finish();
    Ok(format!(
        "({target:?}, Catalogue {{ text: Borrowed({text:?}), entries: Borrowed(&{entries:?}) }})"
    ))
}

fn lines(tables: &Path) -> Result<String> {
    println!("cargo::rerun-if-changed={}", tables.display());
    // Each list is a `Cow`, which prints as an array.
    let code = format!("{:?}", Lines::new(&fs::read_to_string(tables)?));
    let code = code.replace('[', "Borrowed(&[").replace(']', "])");
    Ok(format!(
        "{{ use std::borrow::Cow::Borrowed; use crate::machine::{{Lines, NamedLines}}; {code} }}"
    ))
}

fn build() -> Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let project = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = rule_files(&project.join("rules"))?;
    let mut texts = files.iter().map(|(name, path)| format!("({name:?}, include_str!({path:?}))"));
    fs::write(out.join("shipped.rs"), format!("&[{}]", texts.join(",")))?;

    let mut catalogues = Vec::new();
    for target in files.iter().filter_map(|(name, _)| Some(name.split_once('/')?.0)).dedup() {
        catalogues.push(catalogue(&files, target)?);
        for entry in fs::read_dir(project.join("src/targets").join(target))? {
            let path = entry?.path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            if stem.starts_with("tables-") {
                fs::write(out.join(format!("{target}-{stem}.rs")), lines(&path)?)?;
            }
        }
    }
    Ok(fs::write(out.join("catalogues.rs"), format!("&[{}]", catalogues.join(",")))?)
}

fn main() -> ExitCode {
    if let Err(error) = build() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
