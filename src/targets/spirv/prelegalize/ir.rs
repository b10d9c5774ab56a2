//! What the pass needs of a file's embedded LLVM IR.

use rustc_hash::FxHashMap;

use crate::mir::text::ir_type::{IrType, split_name};

/// A call of a SPIR-V intrinsic that takes metadata.
pub(super) struct Call<'a> {
    /// Without `llvm.spv.`, but with the suffix that names its types.
    pub callee: &'a str,
    /// The rest of the line, from the first metadata argument's value.
    pub metadata: &'a str,
}

/// The calls in each block of a function, by the block's name. The entry block comes first.
pub(super) type Blocks<'a> = Vec<(&'a str, Vec<Call<'a>>)>;

#[derive(Default)]
pub(super) struct Ir<'a> {
    /// The body of each named structure.
    pub structs: FxHashMap<&'a str, &'a str>,
    /// What follows `global` or `constant` in each variable's definition.
    pub globals: FxHashMap<&'a str, &'a str>,
    /// By the function's name, with escapes undone.
    pub functions: FxHashMap<Vec<u8>, Blocks<'a>>,
    nodes: FxHashMap<&'a str, &'a str>,
}

impl<'a> Ir<'a> {
    pub fn scan(text: &'a str) -> Self {
        let mut ir = Self::default();
        let mut open: Option<(&str, Blocks)> = None;
        for line in text.lines().map(str::trim) {
            if let Some((_, blocks)) = &mut open
                && line != "}"
            {
                scan_body_line(line, blocks);
            } else if let Some((name, blocks)) = open.take() {
                ir.functions.insert(unescape(name), blocks);
            } else if line.starts_with("define ") {
                let name = line.split_once('@').and_then(|(_, rest)| split_name(rest));
                open = name.map(|(name, _)| (name, Vec::new()));
            } else {
                ir.scan_definition(line);
            }
        }
        ir
    }

    fn scan_definition(&mut self, line: &'a str) -> Option<&'a str> {
        let (sigil, rest) = line.split_at_checked(1)?;
        let (name, rest) = split_name(rest)?;
        let value = rest.strip_prefix(" =")?;
        match sigil {
            "%" => self.structs.insert(name, value.strip_prefix(" type ")?),
            "!" => self.nodes.insert(name, value.trim_start().trim_start_matches("distinct ")),
            "@" => {
                let after = |word: &str| value.find(word).map(|at| at + word.len());
                let start = [after(" global "), after(" constant ")].into_iter().flatten().min()?;
                self.globals.insert(name, &value[start..])
            }
            _ => None,
        }
    }

    /// What is between the braces of a node, written `!7` or `!{...}`.
    pub fn node<'t>(&self, text: &'t str) -> Option<&'t str>
    where
        'a: 't,
    {
        let name = text.trim().strip_prefix('!')?;
        self.nodes.get(name).copied().unwrap_or(text.trim()).strip_prefix("!{")?.strip_suffix('}')
    }

    /// The type of the value that a node holds, and that value.
    pub fn typed_value<'t>(&self, text: &'t str) -> Option<(IrType<'t>, &'t str)>
    where
        'a: 't,
    {
        IrType::parse(self.node(text)?).map(|(ty, value)| (ty, value.trim()))
    }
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

/// Undoes LLVM's `\XX` escapes.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
        rest = match code {
            Some(_) => &escaped[2..],
            None => escaped.strip_prefix('\\').unwrap_or(escaped),
        };
    }
    bytes.extend(rest.bytes());
    bytes
}

/// A string as SPIR-V literal words, with its terminating zero.
pub(super) fn string_words(bytes: &[u8]) -> impl Iterator<Item = i64> {
    (0..=bytes.len() / 4).map(|word| {
        bytes[word * 4..].iter().take(4).rev().fold(0, |sum, &byte| sum << 8 | i64::from(byte))
    })
}
