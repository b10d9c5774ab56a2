//! Reads a `target` form, and writes the tables that it stands for.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::classes::Classes;
use super::words::{clause, name, names, number, one_of};
use crate::lang::syntax::Sexp;
use crate::support::error::Error;

const CLAUSES: [&str; 11] = [
    "triples",
    "features",
    "cpus",
    "issue-width",
    "registers",
    "class",
    "subregister",
    "constant",
    "flags",
    "immediate",
    "opcode",
];
const OPCODE_CLAUSES: [&str; 8] =
    ["results", "sources", "reads", "writes", "is", "when", "latency", "bytes"];
const TRAITS: [&str; 12] = [
    "load",
    "store",
    "side-effects",
    "terminator",
    "branch",
    "barrier",
    "return",
    "call",
    "variadic",
    "fp-exception",
    "convergent",
    "meta",
];
/// The kind of an operand that is a block, a symbol or the like.
const LABEL: &str = "label";
/// What marks a result that may share no register with a source.
const EARLY: &str = "early";
const USUAL_BYTES: i64 = 4;

/// The opcodes that every target has, with their shapes.
const GENERIC: [(&str, &str); 9] = [
    ("COPY", "- - - 1 dst:-:- src:-:-"),
    ("PHI", "variadic - - 1 dst:-:-"),
    ("IMPLICIT_DEF", "meta - - 1 dst:-:-"),
    ("KILL", "variadic,meta - - 0"),
    ("DBG_VALUE", "variadic,meta - - 0"),
    ("DBG_VALUE_LIST", "variadic,meta - - 0"),
    ("DBG_INSTR_REF", "variadic,meta - - 0"),
    ("DBG_PHI", "variadic,meta - - 0"),
    ("DBG_LABEL", "meta - - 0 label:-:-"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Description {
    pub name: String,
    pub triples: Vec<String>,
    /// The first CPU with all features, and then with none.
    pub samples: Vec<(String, String)>,
    pub tables: String,
}

#[derive(Default)]
struct Reader<'s> {
    triples: Vec<&'s str>,
    features: Vec<&'s str>,
    cpus: Vec<&'s str>,
    issue_width: Option<i64>,
    classes: Classes<'s>,
    has_flags: bool,
    immediates: Vec<&'s str>,
    /// Each with its shape and its latency.
    opcodes: BTreeMap<&'s str, (String, i64)>,
    records: Vec<String>,
}

impl Description {
    pub fn parse(target: &Sexp, form: &Sexp) -> Result<Self, Error> {
        let mut reader = Reader::default();
        reader.opcodes.extend(GENERIC.map(|(name, shape)| (name, (shape.into(), 1))));
        Error::gather(
            form.items()[1..].iter().filter_map(|each| reader.read(each).err()).collect_vec(),
        )?;
        let required = [
            ("triples", reader.triples.len()),
            ("cpus", reader.cpus.len()),
            ("registers", reader.classes.names().count()),
        ];
        if let Some((missing, _)) = required.into_iter().find(|each| each.1 == 0) {
            return Err(form.items()[0].error(format!("a target needs `({missing} ...)`")));
        } else if target.is("any") {
            return Err(target.error("a target needs a name of its own"));
        }
        let all = reader.features.iter().map(|feature| format!("+{feature}")).join(",");
        Ok(Self {
            name: name(target)?.into(),
            triples: reader.triples.iter().map(|&each| each.into()).collect(),
            samples: [all, String::new()]
                .into_iter()
                .dedup()
                .map(|features| (reader.cpus[0].into(), features))
                .collect(),
            tables: reader.tables()?,
        })
    }
}

impl<'s> Reader<'s> {
    fn read(&mut self, form: &'s Sexp) -> Result<(), Error> {
        match clause(form, &CLAUSES)? {
            ("triples", words) => self.triples.extend(names(words)?),
            ("features", words) => self.features.extend(names(words)?),
            ("cpus", words) => self.cpus.extend(names(words)?),
            ("issue-width", _) => {
                let [width] = form.arguments("(issue-width NUMBER)")?;
                self.issue_width = Some(number(width, 1..=16)?);
            }
            ("registers", words) => {
                words.first().map(|class| self.new_kind(class)).transpose()?;
                self.classes.add_file(form)?;
            }
            ("class", words) => {
                words.first().map(|class| self.new_kind(class)).transpose()?;
                self.classes.add_class(form)?;
            }
            ("subregister", _) => self.classes.add_subregister(form)?,
            ("constant", _) => {
                let [register, value] = form.arguments("(constant REGISTER VALUE)")?;
                let (register, value) = (name(register)?, number(value, i64::MIN..=i64::MAX)?);
                self.records.push(format!("constant {register} {value}"));
            }
            ("flags", _) if self.has_flags => {
                return Err(form.error("a target has one register of flags"));
            }
            ("flags", _) => {
                let [register] = form.arguments("(flags REGISTER)")?;
                self.records.push(format!("flags {}", name(register)?));
                self.has_flags = true;
            }
            ("immediate", [kind, bits, least, most, multiple @ ..]) if multiple.len() < 2 => {
                let (kind, bits) = (self.new_kind(kind)?, number(bits, 2..=64)?);
                let least = number(least, i64::MIN >> (64 - bits)..=i64::MAX)?;
                let most =
                    number(most, least..=i64::MAX >> (64 - bits - i64::from(least >= 0)).max(0))?;
                let multiple = multiple.first().map_or(Ok(1), |each| number(each, 1..=i64::MAX))?;
                self.immediates.push(kind);
                self.records.push(format!("immediate {kind} {bits} {least} {most} {multiple}"));
            }
            ("immediate", _) => {
                return Err(form.error("expected `(immediate NAME BITS LEAST MOST [MULTIPLE])`"));
            }
            (_, [opcodes, clauses @ ..]) => self.read_opcodes(opcodes, clauses)?,
            _ => return Err(form.error("expected `(opcode NAMES CLAUSE...)`")),
        }
        Ok(())
    }

    fn kinds(&self) -> Vec<&'s str> {
        self.classes.names().chain(self.immediates.iter().copied()).chain([LABEL]).collect()
    }

    fn new_kind(&self, word: &'s Sexp) -> Result<&'s str, Error> {
        let kind = name(word)?;
        if self.kinds().contains(&kind) {
            Err(word.error(format!("`{kind}` is defined twice")))
        } else {
            Ok(kind)
        }
    }

    fn read_opcodes(&mut self, opcodes: &'s Sexp, clauses: &'s [Sexp]) -> Result<(), Error> {
        let (mut results, mut sources, mut tags, mut needs) =
            (&[][..], &[][..], Vec::new(), String::new());
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let (mut latency, mut bytes) = (1, USUAL_BYTES);
        for form in clauses {
            match clause(form, &OPCODE_CLAUSES)? {
                ("results", operands) => results = operands,
                ("sources", operands) => sources = operands,
                ("reads", words) => reads = names(words)?,
                ("writes", words) => writes = names(words)?,
                ("is", words) => {
                    tags = words.iter().map(|word| one_of(word, "trait", &TRAITS)).try_collect()?
                }
                ("when", words) => {
                    needs = words
                        .iter()
                        .map(|word| Ok(format!(" {}", one_of(word, "feature", &self.features)?)))
                        .collect::<Result<_, Error>>()?;
                }
                (head, _) => {
                    let [count] = form.arguments(&format!("({head} NUMBER)"))?;
                    *(if head == "latency" { &mut latency } else { &mut bytes }) =
                        number(count, 0..=1000)?;
                }
            }
        }
        let list = |words: Vec<&str>| if words.is_empty() { "-".into() } else { words.join(",") };
        let lists = [tags, writes, reads].map(list).join(" ");
        let shape = format!("{lists} {}{}", results.len(), self.operands(results, sources)?);
        for word in opcodes.items() {
            let opcode = name(word)?;
            if self.opcodes.insert(opcode, (shape.clone(), latency)).is_some() {
                return Err(word.error(format!("`{opcode}` is defined twice")));
            }
            self.records.push(format!("issue {opcode} {bytes}{needs}"));
        }
        Ok(())
    }

    /// Each is `(NAME KIND)`, and a source may add the result that overwrites it.
    fn operands(&self, results: &[Sexp], sources: &[Sexp]) -> Result<String, Error> {
        let (mut text, mut seen, kinds) = (String::new(), Vec::new(), self.kinds());
        for (index, operand) in results.iter().chain(sources).enumerate() {
            let is_result = index < results.len();
            let (word, kind, tie) = match operand.list() {
                Some([word, kind]) => (word, kind, None),
                Some([word, kind, mark]) if is_result && mark.is(EARLY) => (word, kind, None),
                Some([word, kind, tie]) if !is_result => (word, kind, Some(tie)),
                _ => {
                    return Err(operand.error(
                        "expected `(NAME KIND)`, or for a source `(NAME KIND TIED-RESULT)`",
                    ));
                }
            };
            let known = if is_result || tie.is_some() {
                &kinds[..self.classes.names().count()]
            } else {
                &kinds
            };
            let (own, kind) = (name(word)?, one_of(kind, "kind of operand", known)?);
            let tie = tie.map(|tie| one_of(tie, "result", &seen[..results.len()])).transpose()?;
            let tie = seen
                .iter()
                .position(|&each| Some(each) == tie)
                .map(|index| format!(":{index}"))
                .unwrap_or_default();
            let is_early = is_result && operand.items().len() > 2;
            let tie = if is_early { format!(":{EARLY}") } else { tie };
            if seen.contains(&own) {
                return Err(word.error(format!("`{own}` is defined twice")));
            }
            seen.push(own);
            text += &match self.classes.names().position(|class| class == kind) {
                Some(class) => format!(" {own}:{class}:-{tie}"),
                None => format!(" {own}:-:{}", if kind == LABEL { "-" } else { kind }),
            };
        }
        Ok(text)
    }

    fn tables(&self) -> Result<String, Error> {
        let mut lines = self.records.clone();
        lines.extend(self.features.iter().map(|feature| format!("feature {feature} -")));
        lines.extend(
            self.cpus.iter().flat_map(|cpu| [format!("cpu {cpu} -"), format!("variant {cpu} - 0")]),
        );
        lines.push(format!("set 0-{}", self.cpus.len() - 1));
        lines.extend(self.classes.records()?);
        for (number, (name, (shape, latency))) in self.opcodes.iter().enumerate() {
            lines.extend([format!("shape {shape}"), format!("op {name} {number} 0")]);
            lines.extend([format!("timing 1 - {latency}:0 - -"), format!("timings {number}")]);
        }
        lines.push(format!("timed {}", (0..self.opcodes.len()).format(",")));
        lines.push(format!(
            "model {} {} - in-order",
            self.cpus.join(","),
            self.issue_width.unwrap_or(1)
        ));
        Ok(lines.join("\n") + "\n")
    }
}
