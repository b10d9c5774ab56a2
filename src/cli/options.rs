//! The flags that several commands share.

use std::path::PathBuf;

use clap::Args;

use crate::OptimizerBuilder;

#[derive(Args)]
#[command(next_help_heading = "Target (by default, what the input says)")]
pub(super) struct TargetFlags {
    /// The target triple.
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The CPU, such as gfx1100.
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +wavefrontsize64.
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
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
