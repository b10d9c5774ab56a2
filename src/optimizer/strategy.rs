//! The ways in which `eqmir compile --best` compiles a module, to keep the best for each function.

use std::fmt;

use super::OptimizerBuilder;
use crate::targets::{EAGER_WEIGHTS, SPARING_WEIGHTS};

/// One way to treat a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// Leave it to LLVM.
    Stock,
    /// Optimize it as usual.
    #[default]
    Default,
    /// Optimize it again where LLVM folds operands a second time.
    Twice,
    /// With weights that spare registers.
    Sparing,
    /// With weights that ignore them.
    Eager,
}

impl Strategy {
    /// Each of them, in the order of their numbers.
    pub const ALL: [Self; 5] =
        [Self::Stock, Self::Default, Self::Twice, Self::Sparing, Self::Eager];

    /// What the plugin's option calls it.
    pub fn name(self) -> &'static str {
        ["stock", "default", "twice", "sparing", "eager"][self as usize]
    }

    /// The strategy of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name() == name)
    }

    /// Adds its weights. Any rule file that is added later overrides them.
    pub fn configure(self, builder: OptimizerBuilder) -> OptimizerBuilder {
        match self {
            Self::Sparing => builder.rules_text(self.name(), SPARING_WEIGHTS),
            Self::Eager => builder.rules_text(self.name(), EAGER_WEIGHTS),
            Self::Stock | Self::Default | Self::Twice => builder,
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Optimizer;
    use crate::mir::MachineFunction;

    #[test]
    fn each_strategy_has_its_name_and_its_weights() {
        let pressures = Strategy::ALL.map(|strategy| {
            assert_eq!(Strategy::named(strategy.name()), Some(strategy));
            let optimizer = strategy.configure(Optimizer::builder().cpu("gfx942")).build().unwrap();
            optimizer.rulebook(&MachineFunction::new("f")).unwrap().library.weights.pressure
        });
        let [_, usual, twice, sparing, eager] = pressures;
        assert!(eager < usual && usual == twice && usual < sparing, "{pressures:?}");
    }
}
