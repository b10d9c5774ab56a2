//! Reads the target and the function attributes out of a file's embedded LLVM IR.

use rustc_hash::FxHashMap;

use super::ir_type::{IrType, split_name};
use super::scan::{find_outside, split_before, split_commas, split_while};
use crate::mir::MachineFunction;

/// The attributes without a value that the optimizer asks about.
const KEYWORDS: [&str; 4] = ["optnone", "optsize", "minsize", "strictfp"];

#[derive(Default)]
pub(crate) struct EmbeddedIr<'a> {
    triple: Option<&'a str>,
    /// By function: what comes before its name, its parameters, and what follows them.
    definitions: FxHashMap<String, [&'a str; 3]>,
    groups: FxHashMap<&'a str, &'a str>,
    /// The body of each named structure.
    structs: FxHashMap<&'a str, &'a str>,
}

/// A parameter of a function that the IR defines.
pub(crate) struct Parameter<'a> {
    /// For `byref(TYPE)`, the type of what it refers to.
    pub ty: IrType<'a>,
    pub is_inreg: bool,
    /// The alignment of what a `byref` parameter refers to.
    pub alignment: Option<u64>,
}

impl<'a> EmbeddedIr<'a> {
    pub fn scan(text: &'a str) -> Self {
        let mut ir = Self::default();
        for line in text.lines().map(str::trim) {
            if let Some(rest) = line.strip_prefix("target triple") {
                ir.triple = rest.split('"').nth(1);
            } else if let Some((group, list)) =
                line.strip_prefix("attributes ").and_then(|rest| rest.split_once('='))
            {
                ir.groups.insert(group.trim(), list);
            } else if let Some((name, rest)) = line.strip_prefix('%').and_then(split_name)
                && let Some(body) = rest.strip_prefix(" = type ")
            {
                ir.structs.insert(name, body);
            }
        }
        let defines = |text: &str| text.trim_start_matches([' ', '\t']).starts_with("define ");
        let parts = split_before(text, defines).into_iter().filter(|part| defines(part));
        ir.definitions.extend(parts.filter_map(definition));
        ir
    }

    pub fn named_struct(&self, name: &str) -> Option<IrType<'a>> {
        Some(IrType::parse(self.structs.get(name)?)?.0)
    }

    /// The function's parameters, up to the first whose type cannot be read.
    pub fn parameters(&self, function: &str) -> Vec<Parameter<'a>> {
        let list = self.definitions.get(function).map_or("", |[_, list, _]| list);
        let list = list.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let parameter = |text: &'a str| {
            let (ty, attributes) = IrType::parse(text)?;
            let is_inreg = attributes.contains(" inreg");
            let Some((_, referent)) = attributes.split_once(" byref(") else {
                return Some(Parameter { ty, is_inreg, alignment: None });
            };
            let alignment = attributes.split_once(" align ").map(|(_, rest)| rest);
            let alignment = alignment.and_then(|rest| split_name(rest)?.0.parse().ok());
            Some(Parameter { ty: IrType::parse(referent)?.0, is_inreg, alignment })
        };
        split_commas(list.unwrap_or_default()).map_while(parameter).collect()
    }

    pub fn annotate(&self, function: &mut MachineFunction) {
        if let Some(triple) = self.triple {
            function.set_attribute("target-triple", triple);
        }
        let Some([head, parameters, tail]) = self.definitions.get(&*function.name) else { return };
        for (key, mark) in [("variadic", "...)"), ("byval", " byval(")] {
            if parameters.contains(mark) {
                function.set_attribute(key, "");
            }
        }
        let is_convention = |word: &&str| word.starts_with("amdgpu_") || word.ends_with("cc");
        if let Some(convention) = head.split_whitespace().find(is_convention) {
            function.set_attribute("calling-convention", convention);
        }
        let groups = tail.split_whitespace().filter_map(|word| self.groups.get(word));
        for list in groups.chain([tail]) {
            // Splitting at quotes puts the strings at the odd positions.
            let pieces: Vec<&str> = list.split('"').collect();
            for word in pieces.iter().step_by(2).flat_map(|piece| piece.split_whitespace()) {
                if KEYWORDS.contains(&word) {
                    function.set_attribute(word, "");
                }
            }
            for window in pieces[1..].windows(3).step_by(2) {
                if let [key, "=", value] = window {
                    function.set_attribute(key, value);
                }
            }
        }
    }
}

/// Takes apart `define HEAD @NAME(PARAMETERS) TAIL {`, which may span lines.
fn definition(text: &str) -> Option<(String, [&str; 3])> {
    let (head, rest) = text.split_once('@')?;
    let (name, rest) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => split_while(rest, |c| c != '('),
    };
    let body = find_outside(rest, |_, byte| byte == b'{').ok()??;
    let parameters = find_outside(rest, |at, _| at > 0).ok()??;
    Some((unescape(name.trim()), [head, &rest[..parameters], rest.get(parameters..body)?]))
}

/// Undoes LLVM's `\XX` escapes.
fn unescape(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = match code {
            Some(_) => &escaped[2..],
            None => escaped.strip_prefix('\\').unwrap_or(escaped),
        };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
