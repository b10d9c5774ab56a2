//! Mends what llc prints for SPIR-V and cannot read: `typedptr` types, and metadata that it shows
//! only as an address.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::generic::{self, operation};
use super::ir::{Call, blocks};
use crate::mir::ir::{EmbeddedIr, IrType, split_name};
use crate::mir::{Instr, MachineFunction, Operand};
use crate::support::error::Error;

/// Turns each `typedptr(T, N)` outside a string into `ptr addrspace(N)`.
pub(crate) fn opaque_pointers(mut text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    while let Some(start) = text.find("typedptr(") {
        mended.push_str(&text[..start]);
        let line = mended.rsplit('\n').next().unwrap_or_default();
        let is_code =
            line.matches('"').count().is_multiple_of(2) && line.ends_with([' ', '(', '{']);
        match IrType::parse(&text[start..]) {
            Some((IrType::Pointer(space, _), rest)) if is_code => {
                mended.push_str(&format!("ptr addrspace({space})"));
                text = rest;
            }
            _ => {
                mended.push_str("typedptr(");
                text = &text[start + "typedptr(".len()..];
            }
        }
    }
    mended + text
}

/// The name of the IR block that a machine block was made from, given the rest of its label.
pub(super) fn ir_block_name(title: &str) -> Option<&str> {
    match title.strip_prefix('.') {
        Some(named) if named.ends_with(')') => Some(named.rsplit_once(" (")?.0),
        Some(named) => Some(named),
        None => Some(split_name(title.strip_prefix(" (%ir-block.")?)?.0),
    }
}

fn address(operand: &Operand) -> Option<&str> {
    generic::text(operand).filter(|text| text.starts_with("<0x"))
}

/// Puts `!{TYPE VALUE}` in the place of each address. Each block's intrinsics are in the order of
/// the calls that they were made from, and one address is one node.
pub(super) fn recover_metadata(
    function: &mut MachineFunction,
    ir: &EmbeddedIr,
) -> Result<(), Error> {
    let ir_blocks = blocks(ir, function.name());
    let by_name: FxHashMap<&str, &[Call]> =
        ir_blocks.iter().map(|(name, calls)| (*name, &**calls)).collect();
    let mut nodes: FxHashMap<String, String> = FxHashMap::default();
    for (position, block) in function.blocks().enumerate() {
        let calls = match position {
            0 => ir_blocks.first().map(|(_, calls)| &**calls),
            _ => ir_block_name(&function.blocks[block].title).and_then(|n| by_name.get(n).copied()),
        };
        let calls = calls.unwrap_or_default().iter().filter(|call| !call.metadata.starts_with('!'));
        let instrs = function.instrs(block).iter();
        let instrs =
            instrs.filter_map(|each| Some((each, each.operands.iter().find_map(address)?)));
        let is_pair = |pair: itertools::EitherOrBoth<(&Instr, &str), &Call>| {
            pair.both().is_some_and(|((instr, _), call)| call.callee.starts_with(operation(instr)))
        };
        // Where the two differ, other blocks may still tell what these addresses are.
        if !instrs.clone().zip_longest(calls.clone()).all(is_pair) {
            continue;
        }
        for ((instr, address), call) in instrs.zip(calls) {
            let node = as_node(call.metadata).ok_or_else(|| {
                function.error_at(instr, format_args!("unsupported type in `{}`", call.metadata))
            })?;
            let known = nodes.entry(address.into()).or_insert_with(|| node.clone());
            if *known != node {
                let what = format!("the embedded IR says both `{known}` and `{node}`");
                return Err(unrecoverable(function, instr, &what));
            }
        }
    }
    generic::rewrite(function, |function, mut instr, out| {
        for index in 0..instr.operands.len() {
            let Some(address) = address(&instr.operands[index]) else { continue };
            let node = nodes.get(address).ok_or_else(|| {
                unrecoverable(function, &instr, "no call in the embedded IR matches it")
            })?;
            instr.operands[index] = generic::symbolic(node);
        }
        out.push(instr);
        Ok(())
    })
}

fn unrecoverable(function: &MachineFunction, instr: &Instr, why: &str) -> Error {
    function
        .error_at(instr, format_args!("the metadata cannot be recovered: {why}"))
        .with_hint("keep the LLVM IR that llc prints first, or write the node as `!{i32 poison}`")
}

/// The node for an argument that starts `text`. Of its value, only whether it is null matters.
fn as_node(text: &str) -> Option<String> {
    let (_, rest) = IrType::parse(text)?;
    let ty = &text[..text.len() - rest.len()];
    let value = rest.trim_start();
    // What would follow a function's result type.
    if value.starts_with('(') {
        return None;
    }
    let value = if value.starts_with("zeroinitializer") { "zeroinitializer" } else { "poison" };
    Some(format!("!{{{ty} {value}}}"))
}
