//! The flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::overwrite::Files;
use super::toolchain::{Host, Plugin, joined};
use crate::optimizer::files::RulePaths;
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder};

#[derive(Args)]
#[command(next_help_heading = "Target (by default, what the input says)")]
pub(super) struct TargetFlags {
    /// The target triple.
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The CPU, such as gfx1100.
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Features to add or remove, such as +wavefrontsize64.
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// Fields of the floating-point mode, such as ieee=false,fp32-output-denormals=false.
    #[arg(long, value_name = "FIELD=BOOL", value_delimiter = ',', value_parser = mode_field)]
    fp_mode: Vec<(String, bool)>,
    /// The major version of the LLVM that the MIR is of: 22, the default, or 23.
    #[arg(long, value_name = "MAJOR")]
    pub llvm: Option<u32>,
}

fn mode_field(text: &str) -> Result<(String, bool), &'static str> {
    let parsed =
        text.split_once('=').and_then(|(field, on)| Some((field.into(), on.parse().ok()?)));
    parsed.ok_or("expected FIELD=true or FIELD=false")
}

impl TargetFlags {
    pub fn apply(&self, builder: OptimizerBuilder) -> OptimizerBuilder {
        let builder = self.mtriple.iter().fold(builder, OptimizerBuilder::triple);
        let builder = self.llvm.into_iter().fold(builder, OptimizerBuilder::llvm);
        let builder = self.mcpu.iter().fold(builder, OptimizerBuilder::cpu);
        let builder = self.mattr.iter().fold(builder, OptimizerBuilder::features);
        self.fp_mode.iter().fold(builder, |builder, (field, on)| builder.fp_mode(field, *on))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Rules")]
pub(super) struct RuleFlags {
    /// Add a rule file, or a folder of them.
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// Leave out the shipped rules.
    #[arg(long)]
    no_default_rules: bool,
    /// Switch off a rule or a set, by the names of `eqmir rules list`.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    disable: Vec<String>,
}

impl RuleFlags {
    pub fn apply(&self, builder: OptimizerBuilder) -> OptimizerBuilder {
        let builder = self.rules.iter().fold(builder, OptimizerBuilder::rules);
        self.disable
            .iter()
            .fold(builder, OptimizerBuilder::disable)
            .default_rules(!self.no_default_rules)
    }

    /// Each file that is loaded, and each folder that is searched.
    pub fn paths(&self) -> Result<RulePaths, Error> {
        let mut paths = RulePaths::default();
        for root in self.roots()? {
            paths.add(&root)?;
        }
        Ok(paths)
    }

    /// How the triples begin of the targets that the files describe. A faulty file is reported where it is used.
    pub fn described_triples(&self) -> Result<Vec<&'static str>, Error> {
        let files = self.paths()?.files;
        Ok(crate::optimizer::files::described_triples(files.iter().filter(|file| file.is_file())))
    }

    /// The files that no output may replace, to which a command adds its own.
    pub fn files(&self) -> Result<Files, Error> {
        Ok(Files::with_rules(self.paths()?.files))
    }

    /// The paths given, made absolute, since a linker may run in another folder.
    fn roots(&self) -> Result<Vec<PathBuf>, Error> {
        let roots = self.rules.iter();
        roots
            .map(|path| std::path::absolute(path).map_err(|error| Error::io(path, &error)))
            .collect()
    }
}

/// The flags of the commands that run LLVM with the plugin in it.
#[derive(Args)]
pub(super) struct PluginFlags {
    /// Print each function's gain, and the rules behind it, to standard error.
    #[arg(long)]
    pub stats: bool,
    /// Print each change to standard error, with its rules and the cost saved.
    #[arg(long)]
    explain: bool,
    /// Run each function before and after it is rewritten. A difference is an error.
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    pub rules: RuleFlags,
}

impl PluginFlags {
    /// The plugin, with the options that choose its rules. A fault in those is an error here.
    pub fn plugin(&self, host: &Host) -> Result<Plugin, Error> {
        let flags = &self.rules;
        let files = flags.paths()?.files;
        if let Some(pipe) = files.iter().find(|file| file.exists() && !file.is_file()) {
            let message =
                format!("{} is no regular file, and is read more than once", pipe.display());
            return Err(
                Error::new(ErrorKind::Options, message).with_hint("save the rules in a file")
            );
        }
        if !(flags.rules.is_empty() && flags.disable.is_empty()) {
            flags.apply(Optimizer::builder().llvm(host.major())).build()?;
        }
        let mut plugin = Plugin::find(host, &files)?;
        for path in flags.roots()? {
            plugin.options.push(joined("-eqmir-rules=", path));
        }
        for name in &flags.disable {
            plugin.options.push(joined("-eqmir-disable-rule=", name));
        }
        if flags.no_default_rules {
            plugin.options.push("-eqmir-no-default-rules".into());
        }
        Ok(plugin)
    }

    /// The plugin's options that leave the code as it is.
    pub fn report_options(&self) -> Vec<OsString> {
        let all = [
            (self.stats, "-eqmir-stats"),
            (self.explain, "-eqmir-explain"),
            (self.check, "-eqmir-check"),
        ];
        all.into_iter().filter(|(is_on, _)| *is_on).map(|(_, option)| option.into()).collect()
    }
}
