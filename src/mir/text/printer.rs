//! Tells from a file's habits whether llc printed it, and which llc, since MIR states no version.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Printer {
    /// A person, or eqmir.
    Other,
    /// LLVM 22, or a version that looks the same.
    Llc,
    OlderLlc,
}

impl Printer {
    /// `document` is one function's.
    pub fn of(preamble: &str, document: &str) -> Self {
        let header = || document.lines().take_while(|line| !line.starts_with("body:"));
        let has = |key: &str| header().any(|line| line.starts_with(key));
        // Even -simplify-mir leaves these two.
        let has_banner = preamble.lines().take(3).any(|line| line.contains("; ModuleID = "));
        if !has_banner || !has("alignment:") {
            return Self::Other;
        }
        // `isSSA` came with LLVM 20, and 22 no longer prints an empty `savePoint`.
        let has_empty_point = header().any(|line| line.split_whitespace().eq(["savePoint:", "''"]));
        if has_empty_point || !has("isSSA:") { Self::OlderLlc } else { Self::Llc }
    }
}
