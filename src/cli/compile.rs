//! `eqmir compile`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::options::PluginFlags;
use super::toolchain::{Built, FileType, Job, Plugin};
use super::{Answer, examples, io};
use crate::report::assembly::FinalComparison;
use crate::report::page::ComparisonPage;
use crate::targets::toolchain::{CODE_OBJECT_EXTENSION, is_device, is_ours, model};
use crate::{Error, ErrorKind};

/// What the side that is not ours is called, unless it is a file.
pub(super) const STOCK: &str = "stock LLVM";

/// Compile LLVM IR or bitcode with LLVM and eqmir.
#[derive(Args)]
#[command(group = ArgGroup::new("modelled").multiple(true))]
#[command(after_help = examples::COMPILE)]
pub(super) struct Compile {
    /// The IR or bitcode, or - for standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result. By default it is named after IN, and with --compare or --report not written.
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write assembly.
    #[arg(short = 'S')]
    assembly: bool,
    /// Write an object. For a GPU, the default is a code object, which is linked and can be loaded.
    #[arg(short = 'c', conflicts_with = "assembly")]
    object: bool,
    /// Compile in several ways, and keep the best for each kernel. None is worse than with stock LLVM.
    #[arg(long, group = "modelled")]
    best: bool,
    /// Print each kernel's cycles, registers, occupancy and scratch, with stock LLVM and with eqmir.
    #[arg(long, group = "modelled")]
    compare: bool,
    /// Write one HTML page with those figures and both listings, hottest loop first.
    #[arg(long, value_name = "FILE", group = "modelled")]
    report: Option<PathBuf>,
    /// Compare with another compiler's assembly of IN. With --best or --if-faster, that is the result unless ours beats it.
    #[arg(long, value_name = "FILE", requires = "modelled", requires = "assembly")]
    against: Option<PathBuf>,
    /// Compile once, and keep the assembly of --against unless ours beats it.
    #[arg(long, group = "modelled", requires = "against")]
    if_faster: bool,
    /// The target triple. By default, what the input says.
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The CPU. By default, what the input says.
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +wavefrontsize64.
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The major version of LLVM. By default that is an installed 22 if it can read IN, and otherwise the built-in 23.
    #[arg(long, value_name = "MAJOR")]
    llvm: Option<u32>,
    /// More flags for llc, after --.
    #[arg(last = true, value_name = "LLC_FLAGS")]
    llc_flags: Vec<OsString>,
    #[command(flatten)]
    plugin: PluginFlags,
}

impl Compile {
    pub fn run(self) -> Result<Answer, Error> {
        let job = self.job()?;
        let plugin = self.plugin.plugin(job.host())?;
        let is_shown = self.compare || self.report.is_some();
        let (kind, output) = self.output(&job, is_shown);
        self.check_files(output.as_deref())?;
        let code = if self.best || self.if_faster || is_shown {
            self.compile_and_compare(&job, &plugin, kind, output.as_deref())?
        } else {
            self.compile(&job, &plugin, kind)?
        };
        if let Some(path) = output {
            io::write_bytes(&path, &code)?;
        }
        Ok(Answer::Positive)
    }

    fn job(&self) -> Result<Job, Error> {
        let mut job = Job::new(
            &self.input,
            self.mtriple.as_deref(),
            self.mcpu.as_deref(),
            &self.mattr,
            self.llvm,
        )?;
        if !is_ours(&job.triple) {
            let message = format!("eqmir has no rules for {}", job.triple);
            return Err(Error::new(ErrorKind::Target, message));
        }
        job.check_cpu(&self.input)?;
        if let Some(cpu) = job.cpu.as_ref().filter(|_| is_device(&job.triple))
            && let Err(error) = model(cpu, "")
        {
            let why = error.diagnostics()[0].message();
            io::note(format_args!("warning: eqmir leaves this GPU to LLVM: {why}\n"));
        }
        job.flags.extend(self.llc_flags.iter().cloned());
        Ok(job)
    }

    /// What to make, and where to write it.
    fn output(&self, job: &Job, is_shown: bool) -> (FileType, Option<PathBuf>) {
        if self.output.is_none() && is_shown {
            return (FileType::Assembly, None);
        }
        let (kind, extension) = if self.assembly {
            (FileType::Assembly, "s")
        } else if self.object || !is_device(&job.triple) {
            (FileType::Object, "o")
        } else {
            (FileType::CodeObject, CODE_OBJECT_EXTENSION)
        };
        let named = match self.input.file_name() {
            Some(name) if name != "-" => Path::new(name).with_extension(extension),
            _ => "-".into(),
        };
        (kind, Some(self.output.clone().unwrap_or(named)))
    }

    fn check_files(&self, output: Option<&Path>) -> Result<(), Error> {
        let mut files = self.plugin.rules.files()?;
        files.reads(&self.input);
        if let Some(rival) = &self.against {
            files.reads(rival);
        }
        output.into_iter().chain(self.report.as_deref()).try_for_each(|path| files.writes(path))
    }

    /// Compiles with all the reports and checks that were asked for, and passes on what LLVM said.
    fn compile(&self, job: &Job, plugin: &Plugin, kind: FileType) -> Result<Vec<u8>, Error> {
        let (code, said) = job.compile(kind, Some(&plugin.with(self.plugin.report_options())))?;
        io::note(said);
        Ok(code)
    }

    /// The same, where our code is also held against stock LLVM's or a rival's.
    fn compile_and_compare(
        &self,
        job: &Job,
        plugin: &Plugin,
        kind: FileType,
        output: Option<&Path>,
    ) -> Result<Vec<u8>, Error> {
        let stock =
            if self.best || self.against.is_none() { job.build(None)? } else { Built::default() };
        let mut code;
        let mut ours;
        if self.best {
            let (plan, best) = job.best(plugin, &stock)?;
            // What the trials made will do, unless the plugin has more to say or to check.
            if kind == FileType::Assembly && self.plugin.report_options().is_empty() {
                io::note(&best.said);
                code = best.assembly.clone();
            } else {
                code = self.compile(job, &plugin.with(plan.options()), kind)?;
            }
            ours = best;
        } else {
            code = self.compile(job, plugin, kind)?;
            ours = match kind {
                FileType::Assembly => job.modelled(code.clone())?,
                _ => job.build(Some(plugin))?,
            };
        }
        let mut baseline = stock;
        if let Some(path) = &self.against {
            baseline = job.modelled(io::read_bytes(path)?)?;
            self.check_rival(path, &baseline, &ours)?;
            if (self.best || self.if_faster) && !ours.beats(&baseline) {
                code = baseline.assembly.clone();
                ours = baseline.clone();
            }
        }
        self.show(&FinalComparison::new(&baseline.functions, &ours.functions), output)?;
        Ok(code)
    }

    fn check_rival(&self, path: &Path, rival: &Built, ours: &Built) -> Result<(), Error> {
        if FinalComparison::new(&rival.functions, &ours.functions).0.is_empty() {
            let message =
                format!("{} has no function of {}", path.display(), io::name(&self.input));
            return Err(Error::new(ErrorKind::Options, message)
                .with_hint("it must be assembly with LLVM's comments"));
        }
        Ok(())
    }

    fn show(&self, comparison: &FinalComparison, output: Option<&Path>) -> Result<(), Error> {
        if let Some(path) = &self.report {
            let baseline = self.against.as_deref().map_or(STOCK.into(), io::name);
            io::write(
                path,
                ComparisonPage { file: &io::name(&self.input), baseline: &baseline, comparison },
            )?;
        }
        if self.compare && output.is_some_and(io::is_stream) {
            io::note(comparison);
        } else if self.compare {
            io::print(comparison)?;
        }
        Ok(())
    }
}
