//! `eqmir rules`

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::{Answer, examples, io};
use crate::lang::format::format;
use crate::lang::rules::SHIPPED;
use crate::optimizer::files::RulePaths;
use crate::support::error::Source;
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder};

#[derive(Subcommand)]
pub(super) enum Rules {
    /// List the rules by target and set, with those of any files given.
    #[command(after_help = examples::RULES_LIST)]
    List {
        /// Rule files, or folders of them.
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Write the shipped rule sets out for editing. Use them with --no-default-rules --rules DIR.
    #[command(after_help = examples::RULES_EXPORT)]
    Export {
        /// A folder that has none of these files yet.
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Report every error in rule files, or in the shipped rules, and warn of rules that can never fire.
    #[command(after_help = examples::RULES_CHECK)]
    Check {
        /// Rule files, or folders of them.
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Lay out rule files. Comments and line breaks stay.
    #[command(after_help = examples::RULES_FMT)]
    Fmt {
        /// Rule files, or folders of them.
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Change nothing, and exit 1 if a file is not laid out so.
        #[arg(long)]
        check: bool,
    },
    /// Serve an editor, by the Language Server Protocol on standard input and output.
    #[command(after_help = examples::RULES_LSP)]
    Lsp {
        /// A rule file, or a folder of them, that the edited files build on.
        #[arg(long, value_name = "PATH")]
        rules: Vec<PathBuf>,
    },
    #[command(flatten)]
    Verify(super::check::RuleCommands),
}

impl Rules {
    pub fn run(self) -> Result<Answer, Error> {
        match self {
            Self::List { paths } => {
                list(&paths.iter().fold(Optimizer::builder(), OptimizerBuilder::rules).build()?)?
            }
            Self::Export { folder } => export(&folder)?,
            Self::Fmt { paths, check } => return lay_out(&files_in(&paths)?, check),
            Self::Lsp { rules } => super::lsp::serve(files_in(&rules)?)?,
            Self::Verify(command) => return command.run(),
            Self::Check { paths } => {
                let mut builder = paths.iter().fold(Optimizer::builder(), OptimizerBuilder::rules);
                builder.checks_shipped = paths.is_empty();
                match io::build(builder)?.warnings().len() {
                    0 => io::print("no errors\n")?,
                    1 => io::print("no errors, 1 warning\n")?,
                    count => io::print(format_args!("no errors, {count} warnings\n"))?,
                }
            }
        }
        Ok(Answer::Positive)
    }
}

fn files_in(roots: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut paths = RulePaths::default();
    roots.iter().try_for_each(|root| paths.add(root))?;
    Ok(paths.files)
}

/// Nothing is written unless every file can be read.
fn lay_out(files: &[PathBuf], only_checks: bool) -> Result<Answer, Error> {
    let mut changes = Vec::new();
    for file in files {
        let source = Source::open(ErrorKind::Rules, file)?;
        let (before, after) = (source.text.clone(), format(source)?);
        changes.extend((before != after).then_some((file, after)));
    }
    for (file, text) in &changes {
        if only_checks {
            io::print(format_args!("{} is not laid out\n", file.display()))?;
        } else {
            io::write(file, text)?;
        }
    }
    Ok((changes.is_empty() || !only_checks).into())
}

fn list(optimizer: &Optimizer) -> Result<(), Error> {
    let mut text = String::new();
    for &architecture in &optimizer.architectures {
        let library = optimizer.library(architecture)?;
        let enabled = library.rules.iter().filter(|rule| rule.is_enabled);
        text.extend(
            enabled.map(|rule| format!("{:8} {:14} {}\n", architecture.name, rule.set, rule.name)),
        );
    }
    io::print(text)
}

/// Semantics and weights stay built in, so only the files that hold rules are written.
fn export(folder: &Path) -> Result<(), Error> {
    let sets = SHIPPED.iter().filter(|(_, text)| text.contains("\n(rule "));
    let files: Vec<(PathBuf, &str)> = sets.map(|&(name, text)| (folder.join(name), text)).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        let message = format!("{} exists, and may hold your edits", path.display());
        return Err(Error::new(ErrorKind::Io, message).with_hint("export into a new folder"));
    }
    files.iter().try_for_each(|(path, text)| {
        let parent = path.parent().unwrap_or(folder);
        std::fs::create_dir_all(parent).map_err(|error| Error::io(parent, &error))?;
        io::write(path, text)
    })
}
