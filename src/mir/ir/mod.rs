//! The one scanner of the LLVM IR that a MIR file embeds.
//!
//! It only finds where each definition is. What a definition says is read when it is asked for.

pub(super) mod classes;
pub(super) mod objects;
pub(super) mod promises;
mod types;

use rustc_hash::FxHashMap;

pub(crate) use types::{IrType, MAX_DEPTH, split_name};

use super::scan::{find_outside, split_before, split_commas, split_while};

/// Names are without their `@`, `%`, `#` or `!`, and without quotes.
#[derive(Default)]
pub(crate) struct EmbeddedIr<'a> {
    pub triple: Option<&'a str>,
    /// The attributes in each group.
    pub groups: FxHashMap<&'a str, &'a str>,
    /// What follows `global` or `constant` in each variable's definition.
    pub globals: FxHashMap<&'a str, &'a str>,
    /// The small constants that nothing outside the module can replace, with their contents.
    pub tables: Vec<(&'a str, [u8; super::TABLE_BYTES])>,
    structs: FxHashMap<&'a str, &'a str>,
    nodes: FxHashMap<&'a str, &'a str>,
    /// By the function's name, with escapes undone.
    functions: FxHashMap<Vec<u8>, IrFunction<'a>>,
}

/// `define HEAD @NAME(PARAMETERS) TAIL { BODY }`, which may span lines anywhere.
pub(crate) struct IrFunction<'a> {
    pub head: &'a str,
    parameters: &'a str,
    pub tail: &'a str,
    /// From the brace up to the next function.
    rest: &'a str,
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
        text.lines().for_each(|line| _ = ir.scan_line(line.trim()));
        let defines = |text: &str| text.trim_start_matches([' ', '\t']).starts_with("define ");
        let parts = split_before(text, defines).into_iter().filter(|part| defines(part));
        ir.functions.extend(parts.filter_map(IrFunction::split));
        ir
    }

    fn scan_line(&mut self, line: &'a str) -> Option<&'a str> {
        if let Some(rest) = line.strip_prefix("target triple") {
            return self.triple.replace(rest.split('"').nth(1)?);
        }
        let (sigil, rest) =
            line.strip_prefix("attributes ").unwrap_or(line).trim_start().split_at_checked(1)?;
        let (name, rest) = split_name(rest)?;
        let value = rest.trim_start().strip_prefix('=')?;
        match sigil {
            "#" => self.groups.insert(name, value),
            "%" => self.structs.insert(name, value.strip_prefix(" type ")?),
            "!" => self.nodes.insert(name, value.trim_start().trim_start_matches("distinct ")),
            "@" => {
                let kinds = [" global ", " constant ", " alias ", " ifunc "].into_iter();
                let (at, kind) = kinds.filter_map(|kind| Some((value.find(kind)?, kind))).min()?;
                let is_local = [" internal ", " private "].iter().any(|it| value.starts_with(it));
                if is_local
                    && kind == " constant "
                    && !value[..at].contains("externally_initialized")
                {
                    let contents = promises::table(&value[at + kind.len()..]);
                    self.tables.extend(contents.map(|contents| (name, contents)));
                }
                let is_variable = matches!(kind.trim(), "global" | "constant");
                self.globals.insert(name, is_variable.then(|| &value[at + kind.len()..])?)
            }
            _ => None,
        }
    }

    pub fn function(&self, name: &str) -> Option<&IrFunction<'a>> {
        self.functions.get(name.as_bytes())
    }

    /// The body of a named structure.
    pub fn named_struct(&self, name: &str) -> Option<IrType<'a>> {
        Some(IrType::parse(self.structs.get(name)?)?.0)
    }

    /// The function's parameters, up to the first whose type cannot be read.
    pub fn parameters(&self, function: &str) -> Vec<Parameter<'a>> {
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
        self.function(function)
            .into_iter()
            .flat_map(IrFunction::parameters)
            .map_while(parameter)
            .collect()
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

impl<'a> IrFunction<'a> {
    fn split(text: &'a str) -> Option<(Vec<u8>, Self)> {
        let (head, rest) = text.split_once('@')?;
        let (name, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => split_while(rest, |c| c != '('),
        };
        let body = find_outside(rest, |_, byte| byte == b'{').ok()??;
        let closed = find_outside(rest, |at, _| at > 0).ok()??;
        let (parameters, tail) =
            (rest.get(1..closed - 1).unwrap_or_default(), rest.get(closed..body)?);
        Some((unescape(name.trim()), Self { head, parameters, tail, rest: &rest[body..] }))
    }

    /// Each with its type, its attributes and its name.
    pub fn parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        split_commas(self.parameters)
    }

    /// The trimmed lines of its body.
    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.rest.lines().skip(1).map(str::trim).take_while(|&line| line != "}")
    }
}

/// Undoes LLVM's `\XX` escapes.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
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
