//! A function's text, in a form that is blind to the names, order and repetition of its types and
//! constants. It shares no code with the pass.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

static REGISTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%(\d+)(\((s\d+|p\d+|<\d+ x \w+>)\))?").unwrap());

pub struct Line {
    pub register: Option<String>,
    /// Such as `iid(s32)`.
    pub class: String,
    pub text: String,
}

pub struct Listing {
    pub lines: Vec<Line>,
    definitions: BTreeMap<String, usize>,
    /// Registers to read as others.
    pub aliases: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Canonical {
    /// With their names and decorations.
    pub types: BTreeSet<String>,
    pub constants: BTreeSet<String>,
    /// How many types and constants repeat an earlier one.
    pub repeats: usize,
    pub code: Vec<String>,
}

impl Listing {
    pub fn new(mir: &str) -> Self {
        let body = mir.split("\nbody:").nth(1).unwrap().lines().skip(1).map(str::trim);
        let body = body.take_while(|&line| line != "...");
        let parse = |line: &str| {
            let definition = line.strip_prefix('%').and_then(|rest| rest.split_once(" = "));
            let (left, text) = definition.unwrap_or(("", line));
            let (register, class) = left.split_once(':').unzip();
            let text = REGISTER.replace_all(text, "%$1").into();
            Line {
                register: register.map(|n| format!("%{n}")),
                class: class.unwrap_or("").into(),
                text,
            }
        };
        let lines: Vec<_> = body.filter(|line| !line.is_empty()).map(parse).collect();
        let numbered = lines.iter().enumerate();
        let definitions =
            numbered.filter_map(|(at, line)| Some((line.register.clone()?, at))).collect();
        Self { lines, definitions, aliases: BTreeMap::new() }
    }

    pub fn definition(&self, register: &str) -> Option<&Line> {
        self.definitions.get(register).map(|&at| &self.lines[at])
    }

    fn is_type(&self, register: &str) -> bool {
        self.definition(register).is_some_and(|line| line.text.starts_with("OpType"))
    }

    fn is_constant(&self, register: &str) -> bool {
        self.definition(register).is_some_and(|line| {
            let kinds = [
                "G_CONSTANT",
                "G_FCONSTANT",
                "G_BUILD_VECTOR",
                "spv.const.composite",
                "G_GLOBAL_VALUE",
                "G_IMPLICIT_DEF",
            ];
            kinds.iter().any(|kind| line.text.contains(kind))
                && REGISTER.find_iter(&line.text).all(|part| self.is_constant(part.as_str()))
        })
    }

    /// A type or a constant spelt out, or else the register's number.
    pub fn spell(&self, register: &str) -> String {
        match (self.aliases.get(register), self.definition(register)) {
            (Some(other), _) => self.spell(other),
            (_, Some(line)) if self.is_type(register) || self.is_constant(register) => {
                format!("{{{} {}}}", line.class, self.expand(&line.text))
            }
            _ => register.into(),
        }
    }

    fn expand(&self, text: &str) -> String {
        REGISTER.replace_all(text, |found: &Captures| self.spell(&found[0])).into()
    }

    pub fn canonical(&self) -> Canonical {
        let mut all = Canonical::default();
        for line in &self.lines {
            let register = line.register.as_deref().unwrap_or_default();
            let subject = REGISTER.find(&line.text).map_or("", |found| found.as_str());
            // Null aggregates and undefined values may differ in a type that is not shown.
            let may_repeat = line.text.ends_with("composite)")
                || self.spell(register).contains("G_IMPLICIT_DEF");
            if self.aliases.contains_key(register) {
                continue;
            } else if self.is_type(register) {
                // Structures may differ only in name.
                let is_new = all.types.insert(self.spell(register));
                all.repeats += usize::from(!is_new && !self.spell(register).contains("Struct"));
            } else if self.is_constant(register) {
                all.repeats +=
                    usize::from(!all.constants.insert(self.spell(register)) && !may_repeat);
            } else if line.register.is_none() && self.is_type(subject) {
                all.types.insert(self.expand(&line.text));
            } else {
                all.code.push(format!("{register}:{} {}", line.class, self.expand(&line.text)));
            }
        }
        all
    }
}
