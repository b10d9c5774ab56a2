//! The flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use super::toolchain::joined;
use crate::{Error, Optimizer, OptimizerBuilder};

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
}

fn mode_field(text: &str) -> Result<(String, bool), &'static str> {
    let parsed =
        text.split_once('=').and_then(|(field, on)| Some((field.into(), on.parse().ok()?)));
    parsed.ok_or("expected FIELD=true or FIELD=false")
}

impl TargetFlags {
    pub fn apply(&self, builder: OptimizerBuilder) -> OptimizerBuilder {
        let builder = self.mtriple.iter().fold(builder, OptimizerBuilder::triple);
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
    rules: RuleFlags,
}

impl PluginFlags {
    /// The plugin's options that choose the rules. A fault in those is an error here.
    pub fn rule_options(&self) -> Result<Vec<OsString>, Error> {
        let RuleFlags { rules, no_default_rules, disable } = &self.rules;
        if !(rules.is_empty() && disable.is_empty()) {
            self.rules.apply(Optimizer::builder()).build()?;
        }
        // A linker may run in another folder.
        let absolute =
            |path: &PathBuf| std::path::absolute(path).map_err(|error| Error::io(path, &error));
        let paths = rules.iter().map(|path| Ok(joined("-eqmir-rules=", absolute(path)?)));
        let names = disable.iter().map(|name| Ok(joined("-eqmir-disable-rule=", name)));
        paths
            .chain(names)
            .chain(no_default_rules.then(|| Ok("-eqmir-no-default-rules".into())))
            .collect()
    }

    /// The plugin's options that leave the code as it is.
    pub fn report_options(&self) -> Vec<OsString> {
        let all = [
            (self.stats, "-eqmir-stats"),
            (self.explain, "-eqmir-explain"),
            (self.check, "-eqmir-check"),
        ];
        all.into_iter().filter(|each| each.0).map(|each| each.1.into()).collect()
    }

    /// Each file or folder of rules, and the files in such a folder.
    pub fn rule_files(&self) -> Vec<PathBuf> {
        let within = |path: &PathBuf| {
            let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let files = entries.filter(|file| file.extension().is_some_and(|end| end == "rules"));
            files.chain([path.clone()]).sorted()
        };
        self.rules.rules.iter().flat_map(within).collect()
    }
}
