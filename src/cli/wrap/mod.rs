//! `eqmir wrap`
//!
//! clang lists the steps of a command under `-###`, whatever its response files, configuration and
//! defaults are. The plugin is then loaded in those steps that make machine code for one of our targets.

mod dependencies;
mod flow;
mod pages;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use clap::Args;
use itertools::Itertools;

use self::flow::Flow;
use super::options::PluginFlags;
use super::toolchain::{Host, Plugin, capture, command, finish, joined, supported_major};
use super::{examples, io, scratch};
use crate::targets::toolchain::{DEVICE_TRIPLE, is_ours};
use crate::{Error, ErrorKind};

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

impl Wrap {
    pub fn run(self) -> Result<ExitCode, Error> {
        let words = words::repeatable(&self.command)?;
        let end = words::end_of_options(&words);
        let described = self.plugin.rules.described_triples()?;
        let is_for_us =
            |triple: &str| is_ours(triple) || described.iter().any(|it| triple.starts_with(it));
        let flow = flow_of(&words, end, &is_for_us)?;
        self.tell_if_idle(&flow);
        // The compiler cannot know that the rule files are inputs.
        let mut files = self.plugin.rules.files()?;
        files.writes_in_turn(&flow.outputs)?;
        if !flow.acts() {
            return Ok(exit_code(self.launch(&flow, &words, end, &[])?));
        }
        self.check_compiler(&flow)?;

        let major = flow.version.as_deref().and_then(supported_major).unwrap_or(22);
        let plugin = self.plugin.plugin(&Host::Compiler(major))?;
        let mut loaded = plugin.with(self.plugin.report_options());
        if self.plugin.stats {
            loaded.options.push("-eqmir-name-gpu".into());
        }
        let mut report = None;
        if let Some(folder) = &self.report
            && !self.dry_run
        {
            let saved = scratch::folder()?;
            loaded.options.push(joined("-eqmir-save-ir=", &saved));
            report = Some((saved, folder));
        }
        // A folder is newer once a file has been added to it or removed.
        let rules = self.plugin.rules.paths()?;
        let may_lose_files = !rules.folders.is_empty();
        let read = [rules.files, rules.folders, vec![plugin.path.clone()]].concat();
        let mut flags = loading_flags(&flow, &loaded);
        if flow.compiler_writes_dependencies {
            flags.extend(dependency_flags(&read, may_lose_files));
        }
        let status = self.launch(&flow, &words, end, &flags)?;
        if self.dry_run || !status.success() {
            return Ok(exit_code(status));
        }

        for file in &flow.link_dependencies {
            dependencies::add(file, &read)?;
        }
        // The build has its output, and a page that is missing does not take that away.
        if let Some((saved, folder)) = report
            && let Err(error) = pages::write(&saved, folder, (&plugin, major), files)
        {
            io::note(format_args!("warning: no report: {}\n", error.diagnostics()[0].message()));
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Runs the command with `flags` before its word number `end`, or only prints it.
    fn launch(
        &self,
        flow: &Flow,
        words: &[OsString],
        end: usize,
        flags: &[OsString],
    ) -> Result<ExitStatus, Error> {
        if !self.dry_run {
            let mut command = with_flags(words, end, flags)?;
            if !flow.outputs.is_empty() {
                return run_clang(&mut command);
            }
            return Ok(finish(&mut command)?.status);
        }
        let all = [&self.command[..end], flags, &self.command[end..]].concat();
        let all = all.iter().map(|word| word.to_string_lossy());
        let quoted = all.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned());
        io::print(format_args!("{}\n", quoted.format(" ")))?;
        Ok(ExitStatus::default())
    }

    fn tell_if_idle(&self, flow: &Flow) {
        if flow.in_other_linker {
            io::note("warning: eqmir: only lld can load the plugin; link with -fuse-ld=lld\n");
        } else if self.plugin.stats && flow.only_emits_bitcode && !flow.acts() {
            io::note("eqmir: this step only emits bitcode; wrap the link too\n");
        }
    }

    fn check_compiler(&self, flow: &Flow) -> Result<(), Error> {
        let name = self.command[0].display();
        let message = if let Some(found) = &flow.version
            && supported_major(found).is_none()
        {
            format!("{name} is clang {found}, and the plugin needs clang 22 or 23")
        } else if let Some(flag) = flow.out_of_reach {
            format!("with {flag}, {name} makes machine code in a step that cannot load the plugin")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Tool, message)
            .with_hint("have it emit bitcode, and give that to `eqmir compile`"))
    }
}

/// A command that clang rejects lists no steps, and says why when it is run.
fn flow_of(words: &[OsString], end: usize, is_ours: &dyn Fn(&str) -> bool) -> Result<Flow, Error> {
    let mut command = with_flags(words, end, &Flow::flags().map(OsString::from))?;
    // ccache would take the old object for the result of this run, and bring it back in a later one.
    let listing = capture(command.env("CCACHE_DISABLE", "1"))?;
    Ok(Flow::new(&String::from_utf8_lossy(&listing.stderr), is_ours))
}

/// An interrupted clang leaves its temporary files behind, so it gets a folder among ours for them.
fn run_clang(clang: &mut Command) -> Result<ExitStatus, Error> {
    let folder = scratch::folder()?;
    let status = finish(clang.env("TMPDIR", &folder))?.status;
    // What it leaves of its own accord, such as the sources of a crash, it has told the user of.
    if !status.success() && folder.read_dir().is_ok_and(|mut files| files.next().is_some()) {
        scratch::keep();
    }
    Ok(status)
}

fn with_flags(words: &[OsString], end: usize, flags: &[OsString]) -> Result<Command, Error> {
    let mut command = command(&words[0])?;
    command.args(&words[1..end]).args(flags).args(&words[end..]);
    Ok(command)
}

/// The flags that load the plugin in each step that makes machine code.
fn loading_flags(flow: &Flow, plugin: &Plugin) -> Vec<OsString> {
    let mut flags = Vec::new();
    if flow.in_compiler {
        flags.push(joined("-fplugin=", &plugin.path));
        // A plain -mllvm would also reach a linker, which may not have the plugin.
        for option in &plugin.options {
            flags.extend(["-Xclang".into(), "-mllvm".into(), "-Xclang".into(), option.clone()]);
        }
    }
    let offload = format!("-Xoffload-linker-{DEVICE_TRIPLE}");
    for (is_used, flag) in [(flow.in_linker, "-Xlinker"), (flow.in_offload_linker, &offload)] {
        if is_used {
            flags.extend([flag.into(), joined("-mllvm=-load=", &plugin.path)]);
            for option in &plugin.options {
                flags.extend([flag.into(), joined("-mllvm=", option)]);
            }
        }
    }
    flags
}

/// The flags that put `paths` into the compiler's dependency file.
fn dependency_flags(paths: &[PathBuf], may_lose_files: bool) -> Vec<OsString> {
    let mut flags = Vec::new();
    for path in paths {
        flags.extend(["-Xclang".into(), joined("-fdepfile-entry=", path)]);
    }
    // Without an empty rule for it, make stops at a file that has been removed.
    if may_lose_files {
        flags.extend(["-Xclang".into(), "-MP".into()]);
    }
    flags
}

/// A program that a signal ended gets the code that a shell would give it.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 | signal as u8);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}
