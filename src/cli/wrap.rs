//! `eqmir wrap`
//!
//! clang lists the steps of a command under `-###`, whatever its response files, configuration and
//! defaults are. The plugin is then loaded in those steps that make machine code for one of our targets.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use clap::Args;
use itertools::Itertools;
use tempfile::TempDir;

use super::compile::STOCK;
use super::options::PluginFlags;
use super::toolchain::{Job, LLVM_MAJOR, cannot_run, is_supported, joined, plugin, version};
use super::{examples, io};
use crate::report::assembly::FinalComparison;
use crate::report::page::ComparisonPage;
use crate::targets::toolchain::{DEVICE_TRIPLE, is_device_cpu, is_ours};
use crate::{Error, ErrorKind};

/// How much of a function's name goes into that of a page.
const MAX_NAME_CHARS: usize = 100;

/// Run a compiler or a link with the plugin loaded wherever it makes machine code.
#[derive(Args)]
#[command(after_help = examples::WRAP)]
pub(super) struct Wrap {
    /// Print the command, and do not run it.
    #[arg(long)]
    dry_run: bool,
    /// Write a page like that of `eqmir compile --report` there, for each module of GPU code.
    #[arg(long, value_name = "FOLDER")]
    report: Option<PathBuf>,
    /// The compiler and its arguments.
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    plugin: PluginFlags,
}

/// Where a command makes machine code for our targets.
#[derive(Default)]
struct Flow {
    in_compiler: bool,
    in_linker: bool,
    in_offload_linker: bool,
    /// It does so in a linker that cannot load the plugin.
    in_other_linker: bool,
    only_emits_bitcode: bool,
    writes_dependencies: bool,
    version: Option<String>,
}

impl Flow {
    /// From what clang prints under `-###`.
    fn new(listing: &str) -> Self {
        let mut flow = Self { version: version(listing).map(String::from), ..Self::default() };
        let target = listing.lines().find_map(|line| line.strip_prefix("Target: "));
        let is_for_us = target.is_some_and(is_ours);
        for step in listing.lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split)
        {
            let program = step
                .first()
                .and_then(|path| Path::new(path).file_name()?.to_str())
                .unwrap_or_default();
            let has = |word: &str| step.iter().any(|each| each == word);
            let triple = step.iter().tuple_windows().find(|(flag, _)| *flag == "-triple");
            let cpu = step.iter().find_map(|word| word.strip_prefix("-plugin-opt=mcpu="));
            if has("-cc1") {
                flow.writes_dependencies |= has("-dependency-file");
                let is_ours = triple.is_some_and(|(_, triple)| is_ours(triple));
                flow.in_compiler |= is_ours && (has("-emit-obj") || has("-S"));
                flow.only_emits_bitcode |= is_ours && (has("-emit-llvm-bc") || has("-emit-llvm"));
            } else if is_for_us && step.iter().any(|word| word.starts_with("-plugin-opt=")) {
                flow.in_linker |= program.contains("lld");
                flow.in_other_linker |= !program.contains("lld");
            } else {
                flow.in_offload_linker |=
                    program.starts_with("clang-linker-wrapper") || cpu.is_some_and(is_device_cpu);
            }
        }
        flow
    }

    fn acts(&self) -> bool {
        self.in_compiler || self.in_linker || self.in_offload_linker
    }
}

impl Wrap {
    pub fn run(self) -> Result<ExitCode, Error> {
        // After `--`, a compiler takes every word for a file.
        let end =
            self.command.iter().position(|word| word == "--").unwrap_or(self.command.len()).max(1);
        let with =
            |flags: &[OsString]| [&self.command[..end], flags, &self.command[end..]].concat();
        let command = |words: &[OsString]| {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            command
        };
        let failed = |error| cannot_run(&self.command[0], &error);
        // A command that clang rejects lists no steps, and says why when it is run.
        let listing =
            command(&with(&["-###".into()])).stdin(Stdio::null()).output().map_err(failed)?;
        let flow = Flow::new(&String::from_utf8_lossy(&listing.stderr));
        self.tell_if_idle(&flow);

        let saved =
            self.report.as_ref().filter(|_| flow.acts() && !self.dry_run).map(|_| TempDir::new());
        let saved = saved.transpose().map_err(|error| Error::io(&std::env::temp_dir(), &error))?;
        let words = with(&self.flags(&flow, saved.as_ref())?);
        if self.dry_run {
            let words = words.iter().map(|word| word.to_string_lossy());
            let quoted = words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned());
            return io::print(format_args!("{}\n", quoted.format(" "))).map(|()| ExitCode::SUCCESS);
        }
        let status = command(&words).status().map_err(failed)?;
        if let (Some(folder), Some(saved), true) = (&self.report, &saved, status.success()) {
            // The build has its output, and a page that is missing does not take that away.
            if let Err(error) = self.write_pages(saved.path(), folder) {
                io::note(format_args!(
                    "warning: no report: {}\n",
                    error.diagnostics()[0].message()
                ));
            }
        }
        Ok(exit_code(status))
    }

    fn tell_if_idle(&self, flow: &Flow) {
        if flow.in_other_linker {
            io::note("warning: eqmir: only lld can load the plugin; link with -fuse-ld=lld\n");
        } else if self.plugin.stats && flow.only_emits_bitcode && !flow.acts() {
            io::note("eqmir: this step only emits bitcode; wrap the link too\n");
        }
    }

    /// What to add to the command. The plugin keeps each module in `saved`.
    fn flags(&self, flow: &Flow, saved: Option<&TempDir>) -> Result<Vec<OsString>, Error> {
        if !flow.acts() {
            return Ok(Vec::new());
        }
        if let Some(found) = flow.version.as_ref().filter(|found| !is_supported(found)) {
            let name = self.command[0].display();
            let message =
                format!("{name} is clang {found}, and the plugin needs clang {LLVM_MAJOR}");
            return Err(Error::new(ErrorKind::Tool, message)
                .with_hint("have it emit bitcode, and give that to `eqmir compile`"));
        }
        let plugin = plugin()?;
        let mut options = [self.plugin.rule_options()?, self.plugin.report_options()].concat();
        options.extend(saved.map(|folder| joined("-eqmir-save-ir=", folder.path())));
        let mut flags = Vec::new();
        if flow.in_compiler {
            // A plain -mllvm would also reach a linker, which may not have the plugin.
            let to_compiler = |word: OsString| ["-Xclang".into(), word];
            flags.push(joined("-fplugin=", &plugin));
            flags.extend(
                options
                    .iter()
                    .flat_map(|option| ["-mllvm".into(), option.clone()])
                    .flat_map(to_compiler),
            );
            let read = self
                .plugin
                .rule_files()
                .into_iter()
                .chain([plugin.clone()])
                .filter(|_| flow.writes_dependencies);
            flags.extend(read.flat_map(|path| to_compiler(joined("-fdepfile-entry=", path))));
        }
        let offload = format!("-Xoffload-linker-{DEVICE_TRIPLE}");
        for (is_used, flag) in [(flow.in_linker, "-Xlinker"), (flow.in_offload_linker, &offload)] {
            let options =
                [joined("-load=", &plugin)].into_iter().chain(options.clone()).filter(|_| is_used);
            flags.extend(options.flat_map(|option| [flag.into(), joined("-mllvm=", option)]));
        }
        Ok(flags)
    }

    /// Each is named after its first function and its CPU.
    fn write_pages(&self, saved: &Path, folder: &Path) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(|error| Error::io(folder, &error))?;
        for module in fs::read_dir(saved).map_err(|error| Error::io(saved, &error))?.flatten() {
            let mut job = Job::new(&module.path(), None, None)?;
            // A link can be split into parts, of which some have no code.
            let Some(cpu) = job.cpu.clone() else { continue };
            job.options = self.plugin.rule_options()?;
            let (stock, ours) = (job.build(None)?, job.build(Some(&[]))?);
            let Some(first) = stock.functions.first() else { continue };
            let name = first.name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' });
            let file = format!("{}-{cpu}", name.take(MAX_NAME_CHARS).format(""));
            let comparison = &FinalComparison::new(&stock.functions, &ours.functions);
            io::write(
                &folder.join(format!("{file}.html")),
                ComparisonPage { file: &file, baseline: STOCK, comparison },
            )?;
        }
        Ok(())
    }
}

/// A program that a signal ended gets the code that a shell would give it.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 | signal as u8);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}
