//! Reads the [promises](crate::mir::Promise) in a function's IR, and the contents of small constants.

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{EmbeddedIr, IrFunction, unescape};
use crate::mir::scan::split_commas;
use crate::mir::{Argument, Promise, TABLE_BYTES};
use crate::support::bits::sign_extend;

/// The words of `nofpclass`, each with its bits.
const CLASSES: [(&str, u16); 16] = [
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
];

pub(in crate::mir) struct Promised<'a> {
    ir: &'a EmbeddedIr<'a>,
    function: &'a IrFunction<'a>,
    freezes: bool,
    /// Each load with metadata, by its pointer.
    loads: FxHashMap<&'a str, &'a str>,
    /// How often the body reads each name.
    reads: OnceCell<FxHashMap<&'a str, usize>>,
}

/// Of an integer or a float.
fn scalar_bits(ty: &str) -> Option<u16> {
    match ty {
        "half" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        _ => ty.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits)),
    }
}

fn last_number(text: &str) -> Option<i128> {
    text.rsplit(' ').next()?.parse().ok()
}

/// `LOW, END` as a signed range, unless it wraps round.
fn range(text: &str, bits: u16) -> Option<(i64, i64)> {
    let (low, end) = text.split(',').map(last_number).collect_tuple()?;
    let [low, high] = [low?, end? - 1].map(|value| sign_extend(value as u128, bits) as i64);
    (low <= high).then_some((low, high))
}

fn between<'t>(text: &'t str, start: &str, end: char) -> Option<&'t str> {
    text.split_once(start)?.1.split(end).next()
}

impl<'a> Promised<'a> {
    pub fn new(ir: &'a EmbeddedIr<'a>, function: &str) -> Option<Self> {
        let function = ir.function(function)?;
        let freezes = function.lines().any(|line| line.contains(" = freeze "));
        let loads = function.lines().filter_map(|line| line.split_once(" = load ").map(|it| it.1));
        let loads = loads.filter(|load| load.contains('!'));
        let by_pointer =
            loads.filter_map(|it| Some((split_commas(it).nth(1)?.rsplit(' ').next()?, it)));
        Some(Self { ir, function, freezes, loads: by_pointer.collect(), reads: OnceCell::new() })
    }

    /// Of the one instruction that uses this pointer, if that is a load.
    pub fn load(&self, pointer: &str) -> Option<Promise> {
        let load = self.loads.get(pointer).filter(|it| !self.freezes || it.contains("!noundef"))?;
        let node = |key| split_commas(load).find_map(|note| self.ir.node(note.strip_prefix(key)?));
        let bits = scalar_bits(split_commas(load).next()?).unwrap_or(0);
        let promise = Promise {
            bits,
            range: node("!range ").filter(|_| bits > 0).and_then(|text| range(text, bits)),
            excluded_classes: node("!nofpclass ").and_then(last_number).unwrap_or(0) as u16,
            alignment_log2: node("!align ")
                .and_then(last_number)
                .map_or(0, |it| it.trailing_zeros() as u8),
        };
        let says_anything = promise != Promise { bits, ..Promise::default() };
        (says_anything && self.reads().get(pointer) == Some(&1)).then_some(promise)
    }

    fn reads(&self) -> &FxHashMap<&'a str, usize> {
        self.reads.get_or_init(|| {
            let sources =
                self.function.lines().map(|line| line.split_once(" = ").map_or(line, |it| it.1));
            let words = sources.flat_map(|text| text.split([' ', ',', '(', ')', '[', ']']));
            words.filter(|word| word.starts_with('%')).counts().into_iter().collect()
        })
    }

    /// A result that is too large for registers would add a hidden one, so such a function lists none.
    pub fn arguments(&self) -> Vec<Argument> {
        let returns_much = self.function.head.contains(['{', '[', '<', '%']);
        let parameters = self.function.parameters().filter(|_| !returns_much);
        parameters.map_while(|text| self.argument(text)).collect()
    }

    fn argument(&self, text: &str) -> Option<Argument> {
        let ty = text.split(' ').next()?;
        let is_narrow_pointer =
            ["(2)", "(3)", "(5)", "(6)"].iter().any(|it| text.contains(&format!("addrspace{it}")));
        let is_wide_pointer = !text.contains("addrspace")
            || ["(1)", "(4)"].iter().any(|it| text.contains(&format!("addrspace{it}")));
        let bits = match ty {
            "ptr" if is_narrow_pointer => 32,
            "ptr" if is_wide_pointer => 64,
            _ => scalar_bits(ty)?,
        };
        if [" inreg", " byval(", " byref(", " sret("].iter().any(|it| text.contains(it)) {
            return None;
        }
        let words = between(text, " nofpclass(", ')').unwrap_or_default().split(' ');
        let classes = words.filter_map(|word| CLASSES.iter().find(|class| class.0 == word));
        let alignment = between(text, " align ", ' ').and_then(last_number);
        let promise = Promise {
            bits,
            range: between(text, " range(", ')').and_then(|text| range(text, bits)),
            excluded_classes: classes.fold(0, |all, class| all | class.1),
            alignment_log2: alignment.map_or(0, |bytes| bytes.trailing_zeros() as u8),
        };
        let counts = !self.freezes || text.contains(" noundef");
        Some(Argument { bits, promise: if counts { promise } else { Promise::default() } })
    }
}

/// The bytes of `[N x iM] CONTENTS`, if they are few.
pub(in crate::mir) fn table(definition: &str) -> Option<[u8; TABLE_BYTES]> {
    let (ty, contents) = definition.strip_prefix('[')?.split_once("] ")?;
    let (count, element) = ty.split_once(" x i")?;
    let element_bytes =
        element.parse::<usize>().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8;
    let length =
        count.parse::<usize>().ok()?.checked_mul(element_bytes).filter(|&it| it <= TABLE_BYTES)?;
    let mut bytes = match contents.strip_prefix("c\"") {
        Some(text) => unescape(text.split('"').next()?),
        None => {
            let numbers =
                contents.strip_prefix('[')?.split(']').next()?.split(',').map(last_number);
            let numbers: Vec<i128> = numbers.collect::<Option<_>>()?;
            numbers.iter().flat_map(|it| it.to_le_bytes().into_iter().take(element_bytes)).collect()
        }
    };
    if bytes.len() != length {
        return None;
    }
    bytes.resize(TABLE_BYTES, 0);
    bytes.try_into().ok()
}
