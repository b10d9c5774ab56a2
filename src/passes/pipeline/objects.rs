//! Reads alias facts out of MIR text: the memory operands, and the LLVM IR that they point into.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Memory, Object};
use crate::mir::Instr;
use crate::mir::text::split_commas;

/// The most pointers that are followed back from one access.
const MAX_POINTERS: usize = 64;
const PREPOSITIONS: [&str; 3] = [" from ", " into ", " on "];
const ORDERINGS: [&str; 7] =
    ["volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// The parts between commas of each memory operand.
fn operands(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let inside =
        |operand| str::strip_prefix(operand, '(').and_then(|rest: &str| rest.strip_suffix(')'));
    split_commas(text)
        .map(move |operand| split_commas(inside(operand).unwrap_or_default()).collect())
}

/// The kind and size of an access, and where it points.
fn split_head(head: &str) -> (&str, &str) {
    let splits = PREPOSITIONS.iter().filter_map(|word| head.split_once(word));
    splits.min_by_key(|(kind, _)| kind.len()).unwrap_or((head, ""))
}

/// The same memory operands with only their kinds, sizes and alignments. `None` if malformed.
pub(super) fn without_pointers(text: &str) -> Option<String> {
    let weaken = |parts: Vec<&str>| {
        let (head, rest) = parts.split_first()?;
        let head = match split_head(head) {
            (_, "constant-pool") => head,
            (kind, _) => kind,
        };
        let kept =
            rest.iter().filter(|part| part.starts_with("align ") || part.starts_with("addrspace "));
        Some(format!("({})", [&head].into_iter().chain(kept).join(", ")))
    };
    Some(operands(text).map(weaken).collect::<Option<Vec<_>>>()?.join(", "))
}

enum Pointer<'a> {
    Object(Object),
    /// It points into the same object as one of these.
    Derived(Vec<&'a str>),
}

/// The pointers of a module's IR, by their names with `%` or `@`.
#[derive(Default)]
pub(super) struct Pointers<'a> {
    globals: FxHashMap<&'a str, Object>,
    /// The lines of each function.
    functions: FxHashMap<&'a str, Vec<&'a str>>,
}

/// The pointers of one function.
pub(super) struct Scope<'a> {
    globals: &'a FxHashMap<&'a str, Object>,
    locals: FxHashMap<&'a str, Pointer<'a>>,
}

fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap_or_default()
}

impl<'a> Pointers<'a> {
    pub fn scan(ir: &'a str) -> Self {
        let (mut all, mut current) = (Self::default(), None);
        for line in ir.lines().map(str::trim) {
            if line.starts_with("define ") {
                let name = line.split_once('@').and_then(|(_, rest)| rest.split_once('('));
                current = name.map(|(name, _)| name.trim_matches('"'));
            } else if line == "}" {
                current = None;
            } else if let Some((name, rest)) =
                line.split_once(" = ").filter(|_| line.starts_with('@'))
            {
                let kinds = ["global", "constant", "alias", "ifunc"];
                if matches!(
                    rest.split(' ').find(|word| kinds.contains(word)),
                    Some("global" | "constant")
                ) {
                    all.globals.insert(name, Object::Global(all.globals.len() as u32));
                }
            }
            if let Some(name) = current {
                all.functions.entry(name).or_default().push(line);
            }
        }
        all
    }

    pub fn scope(&self, function: &str) -> Scope<'_> {
        let mut locals = FxHashMap::default();
        let mut lines = self.functions.get(function).into_iter().flatten();
        let list = lines.next().and_then(|head| Some(head.split_once('@')?.1.split_once('(')?.1));
        for parameter in split_commas(list.map_or("", until_closed)) {
            let number = locals.len() as u32;
            let is_private = parameter.split(' ').any(|word| word == "noalias");
            let object =
                if is_private { Object::Private(number) } else { Object::Argument(number) };
            locals.insert(last_word(parameter), Pointer::Object(object));
        }
        for (name, rest) in lines.filter_map(|line| line.split_once(" = ")) {
            let parts = split_commas(rest);
            let pointer = match rest.split(' ').next() {
                Some("alloca") => Pointer::Object(Object::Private(locals.len() as u32)),
                Some("getelementptr") => {
                    Pointer::Derived(parts.skip(1).take(1).map(last_word).collect())
                }
                Some("select") => Pointer::Derived(parts.skip(1).take(2).map(last_word).collect()),
                Some("phi") => {
                    let values = rest
                        .split('[')
                        .skip(1)
                        .map(|pair| pair.split(',').next().unwrap_or_default().trim());
                    Pointer::Derived(values.collect())
                }
                _ => continue,
            };
            locals.insert(name, pointer);
        }
        Scope { globals: &self.globals, locals }
    }
}

/// The text before the first `)` that closes nothing in it.
fn until_closed(text: &str) -> &str {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth < 0
    });
    &text[..end.unwrap_or(0)]
}

impl Scope<'_> {
    /// What the instruction's memory operand says.
    pub fn memory(&self, instr: &Instr) -> Memory {
        let text = instr.annotations.as_ref().and_then(|all| all.memory.as_deref());
        let Some(Ok(parts)) = text.map(|text| operands(text).exactly_one()) else {
            return Memory::Ordered;
        };
        let (kind, place) = split_head(parts.first().unwrap_or(&"volatile"));
        if kind.split(' ').any(|word| ORDERINGS.contains(&word)) {
            return Memory::Ordered;
        }
        if place == "constant-pool" {
            return Memory::Constant;
        }
        let place = place.split(' ').next().unwrap_or_default();
        let name = place.strip_prefix("%ir.").map_or(place.into(), |local| format!("%{local}"));
        let is_ir = place.starts_with("%ir.") || place.starts_with('@');
        self.object(&name).filter(|_| is_ir).map_or(Memory::Anywhere, Memory::Within)
    }

    fn object(&self, name: &str) -> Option<Object> {
        let (mut pending, mut seen, mut found) = (vec![name], FxHashSet::default(), None);
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            let object = match self.locals.get(name) {
                Some(Pointer::Derived(bases)) if seen.len() < MAX_POINTERS => {
                    pending.extend(bases);
                    continue;
                }
                Some(Pointer::Object(object)) => object,
                _ => self.globals.get(name)?,
            };
            if found.replace(*object).is_some_and(|other| other != *object) {
                return None;
            }
        }
        found
    }
}
