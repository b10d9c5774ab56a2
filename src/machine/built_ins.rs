//! The parts of the engine that a user can switch off like a rule.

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
        /// Forms of an instruction that read a source from another lane, in place of a move.
        const LANE_OPERANDS = 1 << 4;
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
