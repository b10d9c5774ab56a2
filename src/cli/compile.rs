//! `eqmir compile`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::options::PluginFlags;
use super::toolchain::{Built, FileType, Job, Plan};
use super::{Answer, examples, io};
use crate::report::assembly::FinalComparison;
use crate::report::page::ComparisonPage;
use crate::targets::toolchain::{CODE_OBJECT_EXTENSION, is_device, is_ours};
use crate::{Error, ErrorKind};

/// What the side that is not ours is called, unless it is a file.
pub(super) const STOCK: &str = "stock LLVM";

/// Compile LLVM IR or bitcode with llc and the plugin.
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
    /// Compare with another compiler's assembly of IN. With --best, that is the result unless ours beats it.
    #[arg(long, value_name = "FILE", requires = "modelled", requires = "assembly")]
    against: Option<PathBuf>,
    /// The target triple. By default, what the input says.
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The CPU. By default, what the input says.
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +wavefrontsize64.
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// More flags for llc, after --.
    #[arg(last = true, value_name = "LLC_FLAGS")]
    llc_flags: Vec<OsString>,
    #[command(flatten)]
    plugin: PluginFlags,
}

impl Compile {
    pub fn run(self) -> Result<Answer, Error> {
        let job = self.job()?;
        let (kind, extension) = match () {
            () if self.assembly => (FileType::Assembly, "s"),
            () if self.object || !is_device(&job.triple) => (FileType::Object, "o"),
            () => (FileType::CodeObject, CODE_OBJECT_EXTENSION),
        };
        let is_shown = self.compare || self.report.is_some();
        let named = || match self.input.file_name().filter(|name| *name != "-") {
            Some(name) => Path::new(name).with_extension(extension),
            None => "-".into(),
        };
        let output = self.output.clone().or_else(|| (!is_shown).then(named));

        let stock = (self.best || is_shown).then(|| job.build(None)).transpose()?;
        let rival =
            self.against.as_ref().map(|path| job.modelled(io::read_bytes(path)?)).transpose()?;
        let best = stock.as_ref().filter(|_| self.best).map(|stock| job.best(stock)).transpose()?;
        let (plan, best): (Option<Plan>, Option<Built>) = best.unzip();
        let options = [plan.unwrap_or_default().options(), self.plugin.report_options()].concat();
        // What the trials made will do, unless the plugin has more to say or to check.
        let made =
            best.as_ref().filter(|_| self.assembly && self.plugin.report_options().is_empty());
        let kind = if output.is_some() { kind } else { FileType::Assembly };
        let (mut result, said) = match made {
            Some(built) => (built.assembly.clone(), String::new()),
            None => job.compile(kind, Some(&options))?,
        };
        io::note(said);

        if let Some(baseline) = rival.as_ref().or(stock.as_ref()) {
            let mut ours = match best {
                Some(built) => built,
                None if kind == FileType::Assembly => job.modelled(result.clone())?,
                None => job.build(Some(&[]))?,
            };
            self.check_rival(baseline, &ours)?;
            if self.best && rival.is_some() && !ours.beats(baseline) {
                (result, ours) = (baseline.assembly.clone(), baseline.clone());
            }
            self.show(
                &FinalComparison::new(&baseline.functions, &ours.functions),
                output.as_deref(),
            )?;
        }
        output.map_or(Ok(()), |path| io::write_bytes(&path, &result)).map(|()| Answer::Positive)
    }

    fn job(&self) -> Result<Job, Error> {
        let options = self.plugin.rule_options()?;
        let mut job = Job::new(&self.input, self.mtriple.as_deref(), self.mcpu.as_deref())?;
        let fault = |message| Err(Error::new(ErrorKind::Target, message));
        if !is_ours(&job.triple) {
            return fault(format!("eqmir has no rules for {}", job.triple));
        } else if is_device(&job.triple) && job.cpu.is_none() {
            return fault(format!("{} names no one CPU", io::name(&self.input)))
                .map_err(|error| error.with_hint("give --mcpu"));
        }
        job.flags.extend(self.mattr.iter().map(|features| format!("-mattr={features}").into()));
        job.flags.extend(self.llc_flags.iter().cloned());
        job.options = options;
        Ok(job)
    }

    fn check_rival(&self, rival: &Built, ours: &Built) -> Result<(), Error> {
        let has_none = FinalComparison::new(&rival.functions, &ours.functions).0.is_empty();
        match self.against.as_ref().filter(|_| has_none) {
            Some(path) => {
                let message =
                    format!("{} has no function of {}", path.display(), io::name(&self.input));
                Err(Error::new(ErrorKind::Options, message)
                    .with_hint("it must be assembly with LLVM's comments"))
            }
            None => Ok(()),
        }
    }

    fn show(&self, comparison: &FinalComparison, output: Option<&Path>) -> Result<(), Error> {
        if let Some(path) = &self.report {
            let baseline = self.against.as_deref().map_or(STOCK.into(), io::name);
            io::write(
                path,
                ComparisonPage { file: &io::name(&self.input), baseline: &baseline, comparison },
            )?;
        }
        match output {
            _ if !self.compare => {}
            Some(path) if path == Path::new("-") => io::note(comparison),
            _ => io::print(comparison)?,
        }
        Ok(())
    }
}
