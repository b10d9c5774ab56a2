//! Reads a `target` form, and writes the tables that it stands for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::lang::syntax::Sexp;
use crate::support::error::Error;

const CLAUSES: [&str; 7] =
    ["triples", "features", "cpus", "issue-width", "registers", "immediate", "opcode"];
const OPCODE_CLAUSES: [&str; 6] = ["results", "sources", "is", "when", "latency", "bytes"];
const TRAITS: [&str; 8] =
    ["load", "store", "side-effects", "terminator", "branch", "barrier", "return", "call"];
/// The kind of an operand that is a block, a symbol or the like.
const LABEL: &str = "label";
const MAX_BANKS: usize = 7;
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
    /// Each with its bits and its count.
    classes: Vec<(&'s str, i64, i64)>,
    /// Each with the number of its class.
    subclasses: Vec<(&'s str, usize)>,
    immediates: Vec<&'s str>,
    /// Each with its shape and its latency.
    opcodes: BTreeMap<&'s str, (String, i64)>,
    records: Vec<String>,
}

/// The tables separate words by spaces, commas and colons, and spell nothing as `-`.
fn name(word: &Sexp) -> Result<&str, Error> {
    let is_name = |text: &&str| {
        text.starts_with(char::is_alphanumeric)
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    word.atom()
        .filter(is_name)
        .ok_or_else(|| word.error("expected a name of letters, digits, `_`, `.` and `-`"))
}

fn names(words: &[Sexp]) -> Result<Vec<&str>, Error> {
    words.iter().map(name).collect()
}

fn number(word: &Sexp, range: RangeInclusive<i64>) -> Result<i64, Error> {
    let found = word
        .integer()
        .and_then(|number| number.try_into().ok())
        .filter(|number| range.contains(number));
    found.ok_or_else(|| {
        word.error(format!("expected a number from {} to {}", range.start(), range.end()))
    })
}

/// A word that must be one of `known`.
fn one_of<'s>(word: &'s Sexp, what: &str, known: &[&str]) -> Result<&'s str, Error> {
    let text = name(word)?;
    let unknown =
        || word.error(format!("unknown {what} `{text}`")).suggest(text, known.iter().copied());
    known.contains(&text).then_some(text).ok_or_else(unknown)
}

/// The head of a clause, which must be one of `known`, and the rest of it.
fn clause<'s>(form: &'s Sexp, known: &[&str]) -> Result<(&'s str, &'s [Sexp]), Error> {
    let expected = || form.error(format!("expected a clause: {}", known.join(", ")));
    let (head, rest) = form.list().and_then(<[Sexp]>::split_first).ok_or_else(expected)?;
    Ok((one_of(head, "clause", known)?, rest))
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
            ("registers", reader.classes.len()),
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
            tables: reader.tables(),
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
            ("registers", _) if self.classes.len() == MAX_BANKS => {
                return Err(
                    form.error(format!("a target has at most {MAX_BANKS} classes of registers"))
                );
            }
            ("registers", words) => {
                let [class, bits, count, subclasses @ ..] = words else {
                    return Err(form.error("expected `(registers CLASS BITS COUNT SUBCLASS...)`"));
                };
                self.subclasses
                    .extend(names(subclasses)?.into_iter().map(|name| (name, self.classes.len())));
                self.classes.push((
                    self.new_kind(class)?,
                    number(bits, 1..=128)?,
                    number(count, 1..=1024)?,
                ));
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
        self.classes
            .iter()
            .map(|class| class.0)
            .chain(self.immediates.iter().copied())
            .chain([LABEL])
            .collect()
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
        let (mut latency, mut bytes) = (1, USUAL_BYTES);
        for form in clauses {
            match clause(form, &OPCODE_CLAUSES)? {
                ("results", operands) => results = operands,
                ("sources", operands) => sources = operands,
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
        let tags = if tags.is_empty() { "-".into() } else { tags.join(",") };
        let shape = format!("{tags} - - {}{}", results.len(), self.operands(results, sources)?);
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
                Some([word, kind, tie]) if !is_result => (word, kind, Some(tie)),
                _ => {
                    return Err(operand.error(
                        "expected `(NAME KIND)`, or for a source `(NAME KIND TIED-RESULT)`",
                    ));
                }
            };
            let known =
                if is_result || tie.is_some() { &kinds[..self.classes.len()] } else { &kinds };
            let (own, kind) = (name(word)?, one_of(kind, "kind of operand", known)?);
            let tie = tie.map(|tie| one_of(tie, "result", &seen[..results.len()])).transpose()?;
            let tie = seen
                .iter()
                .position(|&each| Some(each) == tie)
                .map(|index| format!(":{index}"))
                .unwrap_or_default();
            if seen.contains(&own) {
                return Err(word.error(format!("`{own}` is defined twice")));
            }
            seen.push(own);
            text += &match self.classes.iter().position(|class| class.0 == kind) {
                Some(class) => format!(" {own}:{class}:-{tie}"),
                None => format!(" {own}:-:{}", if kind == LABEL { "-" } else { kind }),
            };
        }
        Ok(text)
    }

    fn tables(&self) -> String {
        let mut lines = self.records.clone();
        lines.extend(self.features.iter().map(|feature| format!("feature {feature} -")));
        lines.extend(
            self.cpus.iter().flat_map(|cpu| [format!("cpu {cpu} -"), format!("variant {cpu} - 0")]),
        );
        lines.push(format!("set 0-{}", self.cpus.len() - 1));
        for (number, (name, bits, count)) in self.classes.iter().enumerate() {
            let inner = self
                .subclasses
                .iter()
                .positions(|each| each.1 == number)
                .map(|index| self.classes.len() + index);
            let within = [number].into_iter().chain(inner).join(",");
            lines.push(format!("class {name} {bits} {} {count} {within}", 1 << number));
        }
        // With a count of one, no register is narrowed to a subclass.
        for (number, &(name, class)) in (self.classes.len()..).zip(&self.subclasses) {
            lines.push(format!("class {name} {} {} 1 {number}", self.classes[class].1, 1 << class));
        }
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
        lines.join("\n") + "\n"
    }
}
