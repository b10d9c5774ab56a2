use std::fmt;

use symbol_table::GlobalSymbol;

/// An interned word of a target's vocabulary: an opcode, a register class, a physical register or
/// a subregister index. Names are never freed, so other text from the input is not interned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(GlobalSymbol);

impl Name {
    /// The word itself.
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }
}

impl From<&str> for Name {
    fn from(word: &str) -> Self {
        Self(GlobalSymbol::new(word))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A [`Name`] that is interned once, on first use.
macro_rules! name {
    ($word:literal) => {{
        static NAME: std::sync::LazyLock<$crate::mir::Name> =
            std::sync::LazyLock::new(|| $word.into());
        *NAME
    }};
}
pub(crate) use name;
