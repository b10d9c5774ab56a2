//! What a function's IR promises of the values that come into it, which its instructions do not show.
//!
//! A value that breaks its promise is poison, and a `freeze` of poison leaves no trace in machine code.
//! So a promise only counts if the value is `noundef`, or if the function freezes nothing.

use std::sync::Arc;

use super::{MachineFunction, Symbolic};
use crate::support::aside::Aside;

/// The most bytes of a constant table that is known by its contents.
pub const TABLE_BYTES: usize = 16;

/// What is promised of one value. Start from `Promise::default()`, which promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Promise {
    /// The width of the value that `range` and `excluded_classes` speak of.
    pub bits: u16,
    /// The least and the greatest that it can be, as a signed integer.
    pub range: Option<(i64, i64)>,
    /// The classes of float that it is not in, as the mask of `nofpclass`.
    pub excluded_classes: u16,
    /// It is a multiple of 2 to this power.
    pub alignment_log2: u8,
}

/// A parameter that is passed as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its width.
    pub bits: u16,
    /// What its attributes say.
    pub promise: Promise,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Promises {
    /// Up to the first that is `inreg`, or is no integer, float or pointer.
    pub arguments: Vec<Argument>,
    /// By their names, without any target flags. A shorter one is filled up with zeros.
    pub tables: Vec<(Box<str>, [u8; TABLE_BYTES])>,
}

impl MachineFunction {
    /// Tells of the function's first parameters, up to one that is `inreg` or is no integer, float or pointer.
    pub fn set_arguments(&mut self, arguments: Vec<Argument>) {
        Arc::make_mut(&mut self.promises.0).arguments = arguments;
    }

    /// Says that a symbol is the address of a local constant, which starts with these bytes.
    pub fn add_table(&mut self, symbol: &str, contents: [u8; TABLE_BYTES]) {
        Arc::make_mut(&mut self.promises.0).tables.push((symbol.into(), contents));
    }

    pub(crate) fn promises(&self) -> &Promises {
        let Aside(promises) = &self.promises;
        promises
    }

    /// The contents of the table that the symbol names, whole.
    pub(crate) fn table(&self, symbol: &Symbolic) -> Option<[u8; TABLE_BYTES]> {
        let name = symbol.text().rsplit_once(") ").map_or(symbol.text(), |(_, name)| name);
        self.promises().tables.iter().find(|table| *table.0 == *name).map(|table| table.1)
    }
}
