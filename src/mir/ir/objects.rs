//! Finds the allocation that each pointer of a function's IR points into.

use rustc_hash::{FxHashMap, FxHashSet};

use super::EmbeddedIr;
use crate::mir::Object;
use crate::mir::scan::split_commas;

/// The most pointers that are followed back from one access.
const MAX_POINTERS: usize = 64;

enum Pointer<'a> {
    Object(Object),
    /// It points into the same object as one of these.
    Derived(Vec<&'a str>),
}

/// The pointers of one function, by their names with `%` or `@`.
pub(in crate::mir) struct Pointers<'a> {
    ir: &'a EmbeddedIr<'a>,
    locals: FxHashMap<&'a str, Pointer<'a>>,
    globals: std::cell::RefCell<FxHashMap<String, u32>>,
}

fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap_or_default()
}

/// The first value of `[ %p, %block ]`.
fn phi_value(pair: &str) -> &str {
    pair.split(',').next().unwrap_or_default().trim()
}

impl<'a> Pointers<'a> {
    pub fn new(ir: &'a EmbeddedIr<'a>, function: &str) -> Self {
        let mut this = Self { ir, locals: FxHashMap::default(), globals: Default::default() };
        let Some(function) = ir.function(function) else { return this };
        for (number, parameter) in (0..).zip(function.parameters()) {
            let is_private = parameter.split(' ').any(|word| word == "noalias");
            let object =
                if is_private { Object::Private(number) } else { Object::Argument(number) };
            this.locals.insert(last_word(parameter), Pointer::Object(object));
        }
        let first_local = function.parameters().count();
        for (name, rest) in function.lines().filter_map(|line| line.split_once(" = ")) {
            let sources = || split_commas(rest).skip(1).map(last_word);
            let pointer = match rest.split(' ').next() {
                Some("alloca") => {
                    Pointer::Object(Object::Private((first_local + this.locals.len()) as u32))
                }
                Some("getelementptr") => Pointer::Derived(sources().take(1).collect()),
                Some("select") => Pointer::Derived(sources().take(2).collect()),
                Some("phi") => Pointer::Derived(rest.split('[').skip(1).map(phi_value).collect()),
                _ => continue,
            };
            this.locals.insert(name, pointer);
        }
        this
    }

    /// `None` unless the pointer is always within the same one.
    pub fn object(&self, name: &str) -> Option<Object> {
        let mut pending = vec![name];
        let mut seen = FxHashSet::default();
        let mut found = None;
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
                _ => self.global(name)?,
            };
            if found.replace(object).is_some_and(|other| other != object) {
                return None;
            }
        }
        found
    }

    /// Variables are numbered as they are met.
    fn global(&self, name: &str) -> Option<Object> {
        let name = name.strip_prefix('@')?.trim_matches('"');
        self.ir.globals.get(name)?;
        let mut numbers = self.globals.borrow_mut();
        let next = numbers.len() as u32;
        Some(Object::Global(*numbers.entry(name.into()).or_insert(next)))
    }
}
