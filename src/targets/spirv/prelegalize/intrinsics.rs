//! Lowers the intrinsics that only carry constants: names, decorations and null objects.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::generic::{self, arguments, malformed, operation, read, result, source};
use super::ir::string_words;
use super::types::{TypeId, Types};
use crate::mir::ir::{EmbeddedIr, IrType, unescape};
use crate::mir::{Instr, MachineFunction, Operand, VReg};
use crate::support::error::Error;

const DECORATION_FP_MAX_ERROR: i64 = 6170;
/// `FPFastMathMode` and `NoContraction`, which LLVM derives from each instruction's flags later.
const DERIVED_DECORATIONS: [i64; 2] = [40, 42];

/// Turns names and decorations into `OpName` and `OpDecorate`, with their constants as immediates.
pub(super) fn fold(function: &mut MachineFunction, ir: &EmbeddedIr) -> Result<(), Error> {
    let constants: FxHashMap<VReg, i64> = function
        .all_instrs()
        .filter_map(|instr| Some((result(instr)?, generic::constant_value(instr)?.1 as i64)))
        .collect();
    generic::rewrite(function, |function, instr, out| {
        let node = || ir.node(generic::text(arguments(&instr).get(1)?)?);
        let (opcode, lists) = match operation(&instr) {
            "assign.name" => {
                let word = |each| constants.get(&generic::register(each)?).copied();
                let words = match node() {
                    Some("!\"\"") => return Ok(()),
                    Some(node) => literal(node),
                    None => arguments(&instr).iter().skip(1).map(word).collect(),
                };
                ("OpName", words.map(|words| vec![words]))
            }
            "assign.decoration" => ("OpDecorate", node().and_then(|node| decorations(node, ir))),
            "assign.fpmaxerror.decoration" => {
                let bound = node().and_then(float_bits);
                ("OpDecorate", bound.map(|bits| vec![vec![DECORATION_FP_MAX_ERROR, bits.into()]]))
            }
            // These only tell LLVM's later passes what an aggregate was called.
            "value.md" | "FAKE_USE" => return Ok(()),
            "assign.aliasing.decoration" | "inline.asm" | "INLINEASM" => {
                return Err(function.error_at(&instr, "this SPIR-V extension is not supported"));
            }
            _ => {
                out.push(instr);
                return Ok(());
            }
        };
        let (subject, lists) =
            source(&instr, 0).zip(lists).ok_or_else(|| malformed(function, &instr))?;
        out.extend(lists.into_iter().map(|words| {
            let operands = [read(subject)].into_iter().chain(words.into_iter().map(Operand::Imm));
            Instr::new(opcode, operands).beside(&instr)
        }));
        Ok(())
    })
}

/// The words of a string or an integer in a metadata node.
fn literal(item: &str) -> Option<Vec<i64>> {
    match item.trim().strip_prefix("!\"") {
        Some(string) => Some(string_words(&unescape(string.strip_suffix('"')?)).collect()),
        None => Some(vec![generic::integer(item)?.1 as i64]),
    }
}

fn items(node: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |c: char| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    node.split(is_separator).filter(|item| !item.trim().is_empty())
}

/// The words of each decoration in a list of nodes.
fn decorations(list: &str, ir: &EmbeddedIr) -> Option<Vec<Vec<i64>>> {
    let words =
        |node| Some(items(ir.node(node)?).map(literal).collect::<Option<Vec<_>>>()?.concat());
    let all: Vec<Vec<i64>> = items(list).map(words).collect::<Option<_>>()?;
    let is_kept =
        |words: &Vec<i64>| words.first().is_some_and(|kind| !DERIVED_DECORATIONS.contains(kind));
    Some(all.into_iter().filter(is_kept).collect())
}

/// LLVM prints a `float` in decimal where that is exact, and else as the bits of a `double`.
fn float_bits(item: &str) -> Option<u32> {
    let value = item.trim().strip_prefix("float ")?;
    let value = match value.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => value.parse().ok()?,
    };
    Some((value as f32).to_bits())
}

/// The placeholders that are tracked as the null object of an opaque type, such as an event.
pub(super) fn null_objects(
    function: &MachineFunction,
    ir: &EmbeddedIr,
    types: &mut Types,
) -> Result<FxHashMap<VReg, TypeId>, Error> {
    let tracks = function.all_instrs().filter(|instr| operation(instr) == "track.constant");
    let nulls = tracks.filter_map(|instr| {
        let (ty, value) = ir.typed_value(generic::text(arguments(instr).get(1)?)?)?;
        let vreg = source(instr, 0)?;
        (matches!(ty, IrType::Target(..)) && value == "zeroinitializer").then(|| {
            types.lower(&ty, ir).map(|ty| (vreg, ty)).map_err(|why| function.error_at(instr, why))
        })
    });
    nulls.try_collect()
}
