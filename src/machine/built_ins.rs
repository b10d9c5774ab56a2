//! The parts of the engine that a user can switch off like a rule.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct BuiltIns: u16 {
        /// Without it, a value's bits are either all known or none is.
        const KNOWN_BITS = 1 << 0;
        const KNOWN_RANGES = 1 << 1;
        /// What the inputs of a PHI have in common.
        const PHI_FACTS = 1 << 2;
        /// The bound on a work-item's number.
        const ENTRY_FACTS = 1 << 3;
        /// Forms of an instruction that read a source from another lane, in place of a move.
        const LANE_OPERANDS = 1 << 4;
        /// What holds of a PHI on every trip of its loop.
        const LOOP_FACTS = 1 << 5;
        /// The classes and bounds of floats.
        const FLOAT_FACTS = 1 << 6;
        /// That a per-lane register is the same in all lanes.
        const UNIFORMITY = 1 << 7;
        /// What the IR says of arguments, loaded values and constant tables.
        const INPUT_PROMISES = 1 << 8;
        /// Plain loads and stores as values, which can be reused, narrowed and merged.
        const MEMORY_VALUES = 1 << 9;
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
