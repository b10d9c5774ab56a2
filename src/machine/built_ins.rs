//! The analyses and rewrites that are written in Rust, and that a user can switch off like a rule.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct BuiltIns: u8 {
        /// Without it, a value's bits are either all known or none is.
        const KNOWN_BITS = 1 << 0;
        const KNOWN_RANGES = 1 << 1;
        /// What the inputs of a PHI have in common.
        const PHI_FACTS = 1 << 2;
        /// The bound on a work-item's number.
        const ENTRY_FACTS = 1 << 3;
        const LOAD_MERGING = 1 << 4;
        const BRANCH_CONDITIONS = 1 << 5;
        const REGISTER_PAIRING = 1 << 6;
        /// What the plugin does about VGPRs after scheduling and after allocation.
        const REGISTER_FITTING = 1 << 7;
    }
}

impl BuiltIns {
    /// What users call each of these, such as `known-bits`.
    pub fn names(self) -> impl Iterator<Item = (String, Self)> {
        self.iter_names().map(|(name, each)| (name.to_lowercase().replace('_', "-"), each))
    }

    pub fn without(disabled: &[String]) -> Self {
        Self::all()
            .names()
            .filter(|(name, _)| !disabled.contains(name))
            .map(|each| each.1)
            .collect()
    }
}
