//! Reads alias facts out of MIR text: the memory operands, and the LLVM IR that they point into.

use rustc_hash::{FxHashMap, FxHashSet};

use super::alias::{Memory, Object};
use crate::mir::Instr;
use crate::mir::ir::EmbeddedIr;
use crate::mir::memory::Pointee;
use crate::mir::scan::split_commas;

/// The most pointers that are followed back from one access.
const MAX_POINTERS: usize = 64;

enum Pointer<'a> {
    Object(Object),
    /// It points into the same object as one of these.
    Derived(Vec<&'a str>),
}

/// The number of each global variable.
pub(crate) type Globals<'a> = FxHashMap<&'a str, u32>;

pub(crate) fn globals<'a>(ir: &EmbeddedIr<'a>) -> Globals<'a> {
    ir.globals.keys().copied().zip(0..).collect()
}

/// The pointers of one function's IR, by their names with `%` or `@`.
pub(crate) struct Pointers<'a> {
    globals: &'a Globals<'a>,
    locals: FxHashMap<&'a str, Pointer<'a>>,
}

fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap_or_default()
}

impl<'a> Pointers<'a> {
    pub fn new(ir: &EmbeddedIr<'a>, globals: &'a Globals<'a>, function: &str) -> Self {
        let mut locals = FxHashMap::default();
        let Some(function) = ir.function(function) else { return Self { globals, locals } };
        for (number, parameter) in (0..).zip(function.parameters()) {
            let is_private = parameter.split(' ').any(|word| word == "noalias");
            let object =
                if is_private { Object::Private(number) } else { Object::Argument(number) };
            locals.insert(last_word(parameter), Pointer::Object(object));
        }
        let first_local = function.parameters().count();
        for (name, rest) in function.lines().filter_map(|line| line.split_once(" = ")) {
            let parts = split_commas(rest);
            let pointer = match rest.split(' ').next() {
                Some("alloca") => {
                    Pointer::Object(Object::Private((first_local + locals.len()) as u32))
                }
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
        Self { globals, locals }
    }

    /// What the instruction's memory operand says.
    pub(super) fn memory(&self, instr: &Instr) -> Memory {
        let operands = instr.memory_operands();
        let object = match operands.as_deref() {
            Some([operand]) if !operand.is_ordered() => match operand.pointee() {
                Pointee::Local(name) => self.object(&format!("%{name}")),
                Pointee::Global(name) => self.object(&format!("@{name}")),
                Pointee::ConstantPool => return Memory::Constant,
                Pointee::Unknown => None,
            },
            _ => return Memory::Ordered,
        };
        object.map_or(Memory::Anywhere, Memory::Within)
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
                Some(&Pointer::Object(object)) => object,
                _ => Object::Global(*self.globals.get(name.strip_prefix('@')?.trim_matches('"'))?),
            };
            if found.replace(object).is_some_and(|other| other != object) {
                return None;
            }
        }
        found
    }
}
