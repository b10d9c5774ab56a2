//! Makes a function, and all that it calls, into [`Function`]s.

use itertools::Itertools;

use super::clock::Timing;
use super::encodings::{Decoder, Given, register};
use super::program::{Action, DecodedBlock, Function, Step};
use super::registers::Register;
use super::source::Fetch;
use crate::check::run::Setting;
use crate::cost::gpu;
use crate::machine::{OpcodeInfo, Traits};
use crate::mir::{BlockId, Instr, MachineFunction, Operand, SymbolicKind};
use crate::support::hash::mix;

/// How the opcodes begin that change nothing that a wave computes: waits, hints and cache control.
const INERT: [&str; 20] = [
    "BUNDLE",
    "KILL",
    "S_WAIT",
    "S_NOP",
    "V_NOP",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "S_SLEEP",
    "S_SETPRIO",
    "S_INST_PREFETCH",
    "S_SET_GPR_IDX_OFF",
    "S_DCACHE_",
    "S_ICACHE_",
    "S_GL1_INV",
    "BUFFER_GL",
    "BUFFER_WB",
    "BUFFER_INV",
    "GLOBAL_INV",
    "GLOBAL_WB",
    "ATOMIC_FENCE",
];
/// The message with which a wave gives its VGPRs back early, from gfx11 on.
const DEALLOCATE_VGPRS: i64 = 3;

/// The function that is run comes first.
pub(super) fn program<'a>(code: &Setting<'a>) -> Result<Vec<Function<'a>>, String> {
    let mut linker = Linker { code, sources: vec![code.function], steps: 0 };
    let mut functions = Vec::new();
    while let Some(&source) = linker.sources.get(functions.len()) {
        functions.push(linker.function(source)?);
    }
    Ok(functions)
}

struct Linker<'c, 'a> {
    code: &'c Setting<'a>,
    /// The functions that have been met, by number.
    sources: Vec<&'a MachineFunction>,
    steps: usize,
}

/// Where a symbol is, or its entry in the global offset table.
pub(super) fn symbol_address(name: &str, is_entry: bool) -> u64 {
    mix((name, is_entry)) & 0x7fff_ffff_f000
}

/// The value of `target-flags(KIND) @name + offset` in the literal at `place`. S_GETPC gives 0.
fn relocated(text: &str, place: u64) -> u128 {
    let flagged = text.strip_prefix("target-flags(").and_then(|rest| rest.split_once(')'));
    let (kind, symbol) = flagged.unwrap_or(("", text));
    let offset = |sign| {
        let (name, offset) = symbol.rsplit_once(sign)?;
        Some((name, offset.parse::<u64>().ok()?))
    };
    let below = || offset(" - ").map(|(name, offset)| (name, offset.wrapping_neg()));
    let (name, offset) = offset(" + ").or_else(below).unwrap_or((symbol, 0));
    let is_relative = kind.contains("rel32");
    // Small enough for the local data share, unless it is reached from the program counter.
    let address = symbol_address(name.trim(), kind.contains("got"));
    let address = if is_relative { address } else { address & 0xffff };
    let value = address.wrapping_add(offset).wrapping_sub(if is_relative { place } else { 0 });
    (if kind.ends_with("-hi") { value >> 32 } else { value & 0xffff_ffff }).into()
}

impl<'a> Linker<'_, 'a> {
    fn function(&mut self, source: &'a MachineFunction) -> Result<Function<'a>, String> {
        if source.layout.is_empty() {
            return Err(format!("`{}` has no blocks", source.name()));
        }
        let blocks = source.blocks.ids().map(|_| DecodedBlock::default()).collect();
        let mut function = Function { source, blocks };
        for (position, &id) in source.layout.iter().enumerate() {
            let block: &mut DecodedBlock = &mut function.blocks[id];
            block.next = source.layout.get(position + 1).copied();
            // The bytes since S_GETPC, between which and its readers come only short instructions.
            let mut place = 0;
            for instr in source.instrs(id).iter().filter(|instr| !instr.is_debug()) {
                let fault = |why| format!("in `{}`, {why}", source.display(instr));
                block.steps.push(self.step((source, id), instr, place + 4).map_err(fault)?);
                let has_literal =
                    instr.operands.iter().any(|each| matches!(each, Operand::Symbolic(_)));
                place += if has_literal { 8 } else { 4 };
                place *= u64::from(instr.opcode.as_str() != "S_GETPC_B64");
            }
        }
        Ok(function)
    }

    /// The number of the function that a call names, if the module has it.
    fn callee(&mut self, instr: &Instr) -> Option<usize> {
        let name = instr.operands.iter().find_map(|operand| match operand {
            Operand::Symbolic(symbol) if symbol.kind == SymbolicKind::Address => {
                Some(symbol.text().split_once('@')?.1.trim_matches('"'))
            }
            _ => None,
        })?;
        self.sources.iter().position(|each| each.name() == name).or_else(|| {
            self.sources.push(self.code.callees.iter().find(|each| each.name() == name)?);
            Some(self.sources.len() - 1)
        })
    }

    fn step(
        &mut self,
        (function, block): (&MachineFunction, BlockId),
        instr: &'a Instr,
        place: u64,
    ) -> Result<Step<'a>, String> {
        let (book, name) = (self.code.book, instr.opcode.as_str());
        let info = book.subtarget.opcode_named(instr.opcode);
        let has = |traits| info.is_some_and(|info: &OpcodeInfo| info.traits.intersects(traits));
        let first = || match instr.operands.first().map(register).transpose()?.flatten() {
            Some(Fetch::Register(register)) => Ok::<_, String>(Some(register)),
            _ => Ok(None),
        };
        let mut target = instr.operands.iter().find_map(|operand| match operand {
            Operand::Block(block) => Some(*block),
            _ => None,
        });
        let stack = function.attribute("scratchRSrcReg");
        let stack = stack.and_then(|name| Register::parse(name.trim_start_matches('$')));
        let granted =
            if has(Traits::FP_EXCEPTION) { function.granted_flags() } else { <_>::default() };
        let decoder = Decoder { book, flags: instr.flags | granted, stack };
        let given = |operand: &Operand| {
            Ok::<_, String>(match (operand, register(operand)?) {
                (_, Some(source)) => Given::Source(source),
                (Operand::Symbolic(symbol), _) if symbol.kind == SymbolicKind::FrameIndex => {
                    return Err("the stack has not been laid out".into());
                }
                (Operand::Symbolic(symbol), _) => {
                    Given::Source(Fetch::Constant(relocated(symbol.text(), place)))
                }
                (&Operand::Imm(value), _) => Given::Immediate(value),
                _ => Given::Immediate(0),
            })
        };
        let explicit = || instr.operands.iter().take_while(|each| !each.is_implicit()).map(given);
        let is_empty_assembly = name == "INLINEASM"
            && matches!(instr.operands.first(), Some(Operand::Symbolic(text)) if text.text() == "&\"\"");
        let action = match name {
            "IMPLICIT_DEF" => first()?.map_or(Action::Nothing, Action::Forget),
            "WAVE_BARRIER" => Action::Barrier { is_seen: false, waits: false },
            "S_BARRIER" | "S_BARRIER_WAIT" => Action::Barrier { is_seen: true, waits: true },
            _ if name.starts_with("S_BARRIER") => Action::Barrier { is_seen: true, waits: false },
            _ if has(Traits::META) || is_empty_assembly => Action::Nothing,
            _ if INERT.iter().any(|start| name.starts_with(start)) => Action::Nothing,
            "S_SENDMSG" if instr.operands.first() == Some(&Operand::Imm(DEALLOCATE_VGPRS)) => {
                Action::Nothing
            }
            "S_ENDPGM" | "S_TRAP" => Action::End,
            "S_BRANCH" => Action::Jump,
            "S_SETPC_B64" => {
                let far = function.successors(block).exactly_one();
                target = Some(far.map_err(|_| "the jump has no one successor")?.0);
                Action::Jump
            }
            "S_GETPC_B64" => {
                let operands: Vec<_> = explicit().chain([Ok(Given::Immediate(0))]).try_collect()?;
                Action::Compute(decoder.decode("S_MOV_B64", &operands)?)
            }
            _ if has(Traits::CALL) => {
                let link = if has(Traits::RETURN) { None } else { first()? };
                Action::Call { callee: self.callee(instr), link }
            }
            "S_SETPC_B64_return" => Action::Return(first()?),
            _ if has(Traits::RETURN) => Action::Return(None),
            "INLINEASM" => Action::Effect,
            "COPY" | "PHI" | "REG_SEQUENCE" => {
                return Err(
                    "the code is not final; use `llc-22 -stop-after=branch-relaxation`".into()
                );
            }
            _ => {
                let operands: Vec<_> = explicit().try_collect()?;
                let operations = decoder.decode(name, &operands)?;
                let is_unknown = operations.iter().any(|each| each.definition.is_none());
                if is_unknown && has(Traits::BRANCH) {
                    return Err("the branch has no semantics".into());
                } else if is_unknown && has(Traits::STORE | Traits::SIDE_EFFECTS) {
                    Action::Effect
                } else {
                    Action::Compute(operations)
                }
            }
        };
        let slots = if is_empty_assembly { 0 } else { issue_slots(instr, info) };
        self.steps += 1;
        let timing = Timing::new(&book.subtarget, instr, info);
        Ok(Step { instr, number: self.steps - 1, action, target, slots, timing })
    }
}

/// The time of an instruction, which is the model's to say. A run only adds these up.
fn issue_slots(instr: &Instr, info: Option<&OpcodeInfo>) -> u64 {
    match (instr.opcode.as_str(), instr.operands.first()) {
        ("BUNDLE", _) => 0,
        (_, Some(&Operand::Imm(first))) => gpu::issue_slots(info, Some(first)).into(),
        _ => gpu::issue_slots(info, None).into(),
    }
}
