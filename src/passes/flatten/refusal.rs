//! Why a divergent branch stays.

use std::fmt;

use crate::mir::Name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// The blocks are not those of a plain `if` or `if`-`else`.
    Shape,
    TooBig,
    /// Something else needs the mask of waiting lanes, or a block that would go.
    Shared,
    /// An instruction with this opcode does more than compute a value.
    Effect(Name),
    NoSemantics(Name),
    /// An instruction with this opcode looks at other lanes.
    CrossLane(Name),
    /// A comparison's mask reaches a reader that would see the bits that it gains.
    MaskEscapes,
    /// No select can stand for one of its PHIs.
    Phi,
    /// The function has an operation that runs in lanes that no mask tells of.
    WholeWave,
    /// By this weight.
    Dearer(f32),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shape => f.write_str("it is not a plain `if` or `if`-`else`"),
            Self::TooBig => f.write_str("its arms are too long, or nest too deeply"),
            Self::Shared => {
                f.write_str("something else needs its saved mask, or one of its blocks")
            }
            Self::Effect(opcode) => write!(f, "its {opcode} does more than compute a value"),
            Self::NoSemantics(opcode) => write!(f, "its {opcode} has no semantics"),
            Self::CrossLane(opcode) => write!(f, "its {opcode} looks at other lanes"),
            Self::MaskEscapes => f.write_str("the mask of a comparison in it is read as a whole"),
            Self::Phi => f.write_str("no select can stand for one of its PHIs"),
            Self::WholeWave => f.write_str("the function has a whole-wave or whole-quad operation"),
            Self::Dearer(by) => write!(f, "cost: straight code would be dearer by {by:.0}"),
        }
    }
}
