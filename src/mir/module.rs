use std::fmt;
use std::sync::Arc;

use super::MachineFunction;

/// The contents of a `.mir` file. Displaying it gives the file back.
///
/// ```
/// let text = "---\nname: empty\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
/// let module = eqmir::mir::Module::parse("empty.mir", text)?;
/// assert_eq!(module.functions()[0].name(), "empty");
/// assert_eq!(module.to_string(), text);
/// # Ok::<(), eqmir::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The comments and the LLVM IR that come before the first function.
    pub(crate) preamble: Arc<str>,
    pub(crate) functions: Vec<MachineFunction>,
    pub(super) is_from_older_llvm: bool,
}

impl Module {
    /// A module without functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// The functions, in the order of the file.
    pub fn functions(&self) -> &[MachineFunction] {
        &self.functions
    }

    /// The functions, to change.
    pub fn functions_mut(&mut self) -> &mut [MachineFunction] {
        &mut self.functions
    }

    /// Adds a function at the end.
    pub fn push(&mut self, function: MachineFunction) {
        self.functions.push(function);
    }

    pub(crate) fn version_warning(&self) -> Option<&'static str> {
        self.is_from_older_llvm.then_some(
            "an LLVM older than 22 printed this file, so less may be gained, and the result may have \
             opcodes, operands and register classes that its llc rejects; use llc-22",
        )
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.preamble)?;
        self.functions.iter().try_for_each(|function| function.fmt(f))
    }
}
