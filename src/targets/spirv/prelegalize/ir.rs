//! What the pass reads in a function's LLVM IR: the metadata that MIR text loses.

use crate::mir::ir::{EmbeddedIr, split_name};

/// A call of a SPIR-V intrinsic that takes metadata.
pub(super) struct Call<'a> {
    /// Without `llvm.spv.`, but with the suffix that names its types.
    pub callee: &'a str,
    /// The rest of the line, from the first metadata argument's value.
    pub metadata: &'a str,
}

/// The calls in each block of a function, by the block's name. The entry block comes first.
pub(super) type Blocks<'a> = Vec<(&'a str, Vec<Call<'a>>)>;

/// None, if the IR does not define the function.
pub(super) fn blocks<'a>(ir: &EmbeddedIr<'a>, function: &str) -> Blocks<'a> {
    let (mut blocks, lines) = (Vec::new(), ir.function(function).map(|each| each.lines()));
    lines.into_iter().flatten().for_each(|line| scan_body_line(line, &mut blocks));
    blocks
}

fn scan_body_line<'a>(line: &'a str, blocks: &mut Blocks<'a>) {
    if let Some((label, rest)) = split_name(line)
        && rest.starts_with(':')
    {
        return blocks.push((label, Vec::new()));
    }
    if blocks.is_empty() && !line.is_empty() {
        blocks.push(("", Vec::new()));
    }
    let call = line.split_once("@llvm.spv.").and_then(|(_, rest)| {
        let (callee, arguments) = rest.split_at(rest.find('(')?);
        let start = ["(metadata ", " metadata "].iter().filter_map(|w| arguments.find(w)).min()?;
        Some(Call { callee, metadata: &arguments[start + " metadata ".len()..] })
    });
    // A name with `$TypedPointerType` in its suffix may be quoted.
    let quoted = || {
        let (callee, arguments) = line.split_once("@\"llvm.spv.")?.1.split_once('"')?;
        Some(Call { callee, metadata: arguments.split_once("metadata ")?.1 })
    };
    if let Some((_, calls)) = blocks.last_mut() {
        calls.extend(call.or_else(quoted));
    }
}

/// A string as SPIR-V literal words, with its terminating zero.
pub(super) fn string_words(bytes: &[u8]) -> impl Iterator<Item = i64> {
    (0..=bytes.len() / 4).map(|word| {
        bytes[word * 4..].iter().take(4).rev().fold(0, |sum, &byte| sum << 8 | i64::from(byte))
    })
}
