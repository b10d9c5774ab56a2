//! Writes a slice and its replacement in the rule language.

use itertools::Itertools;

use super::operation::{Operation, PART};
use super::slice::{Part, Read, Replacement, Slice};
use crate::support::bits::sign_extend;

const LINE_CHARS: usize = 120;

/// Small numbers in decimal, and others as bits.
pub(super) fn number(value: u128, bits: u16) -> String {
    match sign_extend(value, bits) {
        small @ -64..=64 => small.to_string(),
        _ => format!("{value:#x}"),
    }
}

/// The variable for a part: `?a` for the first input, `?j` for the first constant, `?t` for the first instruction.
pub(super) fn variable(slice: &Slice, index: usize) -> String {
    let part = &slice.0[index];
    let letters = match part {
        Part::Variable { .. } => "abcd",
        Part::Constant { .. } => "jkmn",
        Part::Instr { .. } => "tuvw",
    };
    let earlier = slice.0[..index]
        .iter()
        .filter(|each| std::mem::discriminant(*each) == std::mem::discriminant(part))
        .count();
    letters
        .chars()
        .nth(earlier)
        .map_or_else(|| format!("?{}{earlier}", &letters[..1]), |letter| format!("?{letter}"))
}

/// A rule without its name.
pub(super) struct Draft<'a> {
    pub slice: &'a Slice,
    pub replacement: &'a Replacement,
    /// The slice's constants that have become variables.
    pub symbolic: Vec<usize>,
    pub guards: Vec<String>,
    /// The bits in which the two sides may differ.
    pub unread: u128,
    /// An expression for each of the replacement's constants.
    pub constants: Vec<String>,
}

/// Writes an instruction, given its operands.
type Style = fn(&Operation, Vec<String>) -> String;

fn as_form(operation: &Operation, operands: Vec<String>) -> String {
    if operation.is_structural() {
        let sized = operands.into_iter().map(|operand| match operand.starts_with("(bits ") {
            true => operand,
            false => format!("(bits {} {operand})", operation.sources[0].bits),
        });
        let operands = offset(operation).into_iter().chain(sized).join(" ");
        return format!("(bits {} ({} {operands}))", operation.shape.bits, operation.opcode);
    }
    let fields = operation.fields.iter().map(|(name, value)| format!(":{name} {value}"));
    format!("({} {})", operation.opcode, operands.into_iter().chain(fields).format(" "))
}

fn as_call(operation: &Operation, operands: Vec<String>) -> String {
    let fields = operation.fields.iter().filter(|_| !operation.is_structural());
    let fields = fields.map(|(name, value)| format!("{name}: {value}"));
    let operands = offset(operation).into_iter().chain(operands).chain(fields);
    format!("{}({})", operation.short_name(), operands.format(", "))
}

fn offset(operation: &Operation) -> Option<String> {
    (operation.opcode == PART).then(|| operation.fields[0].1.to_string())
}

impl Draft<'_> {
    pub fn rule(&self) -> String {
        let mut pattern = self.pattern(self.slice.0.len() - 1, as_form, &mut Vec::new());
        let mut guards = self.guards.clone();
        if self.unread != 0 {
            pattern = format!("(demanded ?read {pattern})");
            guards.push(format!("(eq (and ?read {:#x}) 0)", self.unread));
        }
        let guards = if guards.is_empty() {
            String::new()
        } else {
            format!(" (where {})", guards.join(" "))
        };
        format!("{pattern}{guards} => {}", self.result(self.replacement.result, as_form))
    }

    /// The same, for a reader who does not want the encodings.
    pub fn identity(&self) -> String {
        let named = (0..self.slice.0.len()).filter(|&index| self.is_named(index)).collect_vec();
        let side = |index| {
            self.pattern(
                index,
                as_call,
                &mut named.iter().copied().filter(|&each| each != index).collect(),
            )
        };
        let values = named
            .iter()
            .map(|&index| format!(", with {} = {}", variable(self.slice, index), side(index)));
        let (left, right) =
            (side(self.slice.0.len() - 1), self.result(self.replacement.result, as_call));
        let text = format!("{left} = {right}{}", values.format(""));
        let limit = (self.unread != 0).then(|| format!(", but for the bits {:#x}", self.unread));
        text.replace('?', "") + &limit.unwrap_or_default()
    }

    /// Whether the part is an instruction that the rule mentions twice.
    fn is_named(&self, index: usize) -> bool {
        let reads = self.replacement.reads().filter(|&&read| read == Read::Part(index));
        let mentions = self.slice.reads(index) + reads.count();
        mentions > 1 && matches!(self.slice.0[index], Part::Instr { .. })
    }

    fn pattern(&self, index: usize, style: Style, written: &mut Vec<usize>) -> String {
        match &self.slice.0[index] {
            Part::Constant { value, bits } if !self.symbolic.contains(&index) => {
                number(*value, *bits)
            }
            Part::Instr { operation, args, .. } if !written.contains(&index) => {
                written.push(index);
                let text = style(
                    operation,
                    args.iter().map(|&arg| self.pattern(arg, style, written)).collect(),
                );
                let is_form = text.starts_with('(');
                if is_form && self.is_named(index) {
                    format!("(as {} {text})", variable(self.slice, index))
                } else {
                    text
                }
            }
            _ => variable(self.slice, index),
        }
    }

    fn result(&self, read: Read, style: Style) -> String {
        match read {
            Read::Part(index) => variable(self.slice, index),
            Read::Constant(index) => self.constants[index].clone(),
            Read::Step(index) => {
                let (operation, reads) = &self.replacement.steps[index];
                style(operation, reads.iter().map(|&read| self.result(read, style)).collect())
            }
        }
    }
}

/// Fills lines with pieces. Each line starts with `indent`.
fn fill<'a>(indent: &str, pieces: impl Iterator<Item = &'a str>) -> String {
    let lines = pieces.map(String::from).coalesce(|line, piece| {
        match indent.len() + line.len() + piece.len() < LINE_CHARS {
            true => Ok(line + &piece),
            false => Err((line, piece)),
        }
    });
    lines.map(|line| format!("{indent}{}\n", line.trim_end())).collect()
}

pub(super) fn comment(text: &str) -> String {
    fill(";; ", text.replace(['\n', '\r'], " ").split_inclusive(' '))
}

/// A whole `rule` form, from [`Draft::rule`].
pub(super) fn form(name: &str, rule: &str) -> String {
    let text = format!("{rule})");
    let sides = match text.len() < LINE_CHARS {
        true => text,
        false => text.replace(" (where ", "\n(where ").replace(" => ", "\n=> "),
    };
    let lines = sides.lines().map(|line| fill("  ", line.replace(" (", " \0(").split('\0')));
    format!("(rule {name}\n{}", lines.format(""))
}
