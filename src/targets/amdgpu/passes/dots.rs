//! Issues two dot products as one, where the CPU has their accumulating form only as a half of such a pair.
//!
//! That form has no modifiers and adds to its own result, and does the same as the general one then.
//! Whether the registers suit is only known after allocation, so this is no rule.

use crate::analysis::dependences::{Mobility, may_swap};
use crate::machine::{RegisterWords, View};
use crate::mir::{Instr, MachineFunction, Operand, Place, Reg, RegFlags, name};
use crate::passes::{Failure, Pass, Run, Stage, require};
use crate::schedule::BANKS;
use crate::targets::amdgpu::OP_SEL_HI;
use crate::targets::amdgpu::registers::locate;

/// How many instructions the second of a pair may move up.
const MAX_DISTANCE: usize = 8;

pub(super) struct PairDots;

/// A dot product that could be a half.
#[derive(Clone, Copy)]
struct Dot<'a> {
    instr: &'a Instr,
    /// The type of its factors, as in its opcode.
    kind: &'static str,
    /// The result, the two factors and the sum so far, each with the number of its VGPR.
    operands: [(&'a Operand, u32); 4],
}

impl Pass for PairDots {
    fn name(&self) -> &'static str {
        "dual-dots"
    }

    fn stage(&self) -> Stage {
        Stage::Allocated
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut pairs: Vec<(Place, Place, Instr)> = Vec::new();
        for (place, instr) in view.places_of(&[name!("V_DOT2_F32_F16"), name!("V_DOT2_F32_BF16")]) {
            if pairs.last().is_some_and(|it| it.1.block == place.block && it.1 >= place) {
                continue;
            }
            let later = &view.function.instrs(place.block)[place.index + 1..];
            match pair(view, instr, later) {
                Ok((distance, dual)) => {
                    pairs.push((place, Place { index: place.index + 1 + distance, ..place }, dual));
                }
                Err(reason) => run.refuse_at(view.function, place, reason),
            }
        }
        if pairs.is_empty() {
            return Ok(None);
        }
        run.count(pairs.len());
        let mut function = view.function.clone();
        for (first, second, dual) in pairs.into_iter().rev() {
            *function.instr_mut(first) = dual;
            function.blocks[second.block].instrs.remove(second.index);
        }
        Ok(Some(function))
    }
}

/// The dual instruction, and the position of its second half among `later`.
fn pair(view: &View, instr: &Instr, later: &[Instr]) -> Result<(usize, Instr), &'static str> {
    require(view.subtarget.lanes == 32, "only a wave of 32 lanes issues in pairs")?;
    let first = dot(view, instr).ok_or("it has modifiers, or does not add to its own result")?;
    // A partner that passed a load might make that load wait for an earlier one.
    let code = later.iter().enumerate().filter(|(_, each)| !each.is_debug()).take(MAX_DISTANCE);
    let near = code.take_while(|(_, each)| Mobility::of(view, each) == Mobility::Free);
    for (distance, second) in near.filter_map(|(at, each)| Some((at, dot(view, each)?))) {
        let mut passed = later[..distance].iter().filter(|each| !each.is_debug()).chain([instr]);
        let mut numbers = first.operands.iter().zip(second.operands).zip([2, BANKS, BANKS]);
        if numbers.all(|((a, b), banks)| a.1 % banks != b.1 % banks)
            && passed.all(|each| may_swap(view, each, second.instr))
        {
            return Ok((distance, dual(view, first, second).ok_or("the CPU has no such pair")?));
        }
    }
    Err("no independent dot product near it has its registers in other banks")
}

fn dot<'a>(view: &View, instr: &'a Instr) -> Option<Dot<'a>> {
    let info = view.info(instr).filter(|_| !instr.is_held())?;
    let kind = info.text.strip_prefix("V_DOT2_F32_").filter(|it| ["F16", "BF16"].contains(it))?;
    let named = |name: &str| instr.operands.get(info.operand_index(name)?);
    let vgpr = |name: &str| {
        let operand = named(name)?;
        let Reg::Physical(register) = operand.as_reg()?.reg else { return None };
        let RegisterWords { file, words } = locate(register);
        (file == "vgpr").then_some((operand, u32::from(words.start)))
    };
    let operands = [vgpr("vdst")?, vgpr("src0")?, vgpr("src1")?, vgpr("src2")?];
    let modifiers = ["src0_modifiers", "src1_modifiers", "src2_modifiers"];
    let is_plain = modifiers.iter().all(|name| named(name) == Some(&Operand::Imm(OP_SEL_HI)))
        && named("clamp") == Some(&Operand::Imm(0))
        && instr.operands.len() == info.operands.len() + info.implicit_uses.len();
    (is_plain && operands[0].1 == operands[3].1).then_some(Dot { instr, kind, operands })
}

fn dual(view: &View, first: Dot, second: Dot) -> Option<Instr> {
    let generation = if view.subtarget.features.contains("gfx12-insts") { 12 } else { 11 };
    let opcode = format!(
        "V_DUAL_DOT2C_F32_{}_e32_X_DOT2C_F32_{}_e32_gfx{generation}",
        first.kind, second.kind
    );
    let info = view.subtarget.opcode(&opcode).filter(|info| info.is_available)?;
    let results = [first.operands[0], second.operands[0]];
    let all = results.iter().chain(&first.operands[1..]).chain(&second.operands[1..]);
    let implicit = info.implicit_uses.iter().map(|&name| Operand::implicit(Reg::Physical(name)));
    let mut instr = Instr::new(info.name, all.map(|each| each.0.clone()).chain(implicit));
    instr.clear_flags(RegFlags::KILLED | RegFlags::RENAMABLE, |_| true);
    Some(instr.with_flags(first.instr.flags & second.instr.flags).beside(first.instr))
}
