//! Folds constants and uniform registers into an instruction that cannot be built anew.
//!
//! Such an instruction ends its block, has operands beyond its description, or reads whole-wave code. It stays as it is but
//! for those sources, each of which the tables and the target must allow.

use smallvec::{SmallVec, smallvec};

use super::unfolder::{Draft, InputList, Unfolder};
use super::ways::{Combination, Way, Ways};
use crate::engine::choices::{Form, NewOperand};
use crate::engine::egraph::{Derivation, Id, Op};
use crate::machine::{Arg, Role};
use crate::mir::Instr;
use crate::support::bits::mask;

impl Unfolder<'_, '_> {
    pub fn add_patches(&mut self, instr: &Instr, drafts: &mut Vec<Draft>) {
        let (view, graph) = (self.lowered.view, &self.lowered.graph);
        let Some(info) = view.info(instr).filter(|info| info.is_available) else { return };
        let bare = self.lowered.bare_reads.get(&self.at).into_iter().flatten().copied();
        let children = (info.defs..info.operands.len())
            .zip(self.node.into_iter().flat_map(|node| node.children.iter().copied()));
        let can_fold = |&(index, class): &(usize, Id)| {
            graph[class].substitute.is_some() && info.operands[index].takes_constants()
        };
        let reads: SmallVec<[(usize, Id); 2]> = bare.chain(children).filter(can_fold).collect();
        if reads.is_empty() {
            return;
        }
        let (target, args) = (&view.subtarget.target, view.args(instr, info));
        let kept = |&arg: &Arg| Ways {
            all: smallvec![Way::Direct(NewOperand::Kept, arg)],
            ..Ways::default()
        };
        let mut ways: Vec<Ways> = args[info.defs..].iter().map(kept).collect();
        // The target's limits do not count physical registers, so beside one only a free constant is safe.
        let is_limited = instr.physical_regs().any(|(register, operand)| {
            !operand.is_def()
                && !matches!(
                    view.subtarget.role(register),
                    Some(Role::Lanes | Role::Mode | Role::Flag)
                )
        });
        let mut reason = Derivation::INPUT;
        for (index, class) in reads {
            let (operand, source) = (&info.operands[index], graph.source(class));
            let way = match graph[source.class].leaf {
                Some(Op::Imm(value)) => target
                    .immediate(operand, u128::from(value) & mask(operand.bits))
                    .filter(|found| found.is_free || !is_limited)
                    .map(|found| Way::Direct(NewOperand::Imm(found.value), Arg::Imm(found.value))),
                None if !is_limited
                    && source.shape.bits == operand.bits
                    && source.shape.bank < graph[class].shape.bank
                    && source.shape.bank.overlaps(operand.bank) =>
                {
                    let id = usize::from(source.class) as u64;
                    self.lookup((source.class, source.shape.bank)).map(|value| {
                        Way::Direct(NewOperand::Value(value), Arg::Reg(source.shape.bank, id))
                    })
                }
                _ => None,
            };
            reason = way.map_or(reason, |_| graph.substitute_reason(class));
            ways[index - info.defs].all.extend(way);
        }
        let mut combination = Combination::first(info, &ways);
        while combination.advance() {
            if !target.is_legal(info, &combination.args) {
                continue;
            }
            let direct = |way: &Way| match *way {
                Way::Direct(operand, _) => operand,
                Way::Register(..) => NewOperand::Kept,
            };
            let sources: SmallVec<[NewOperand; 12]> = combination.chosen().map(direct).collect();
            let mut inputs = InputList::new();
            for (index, operand) in instr.operands.iter().enumerate() {
                match index.checked_sub(info.defs).and_then(|index| sources.get(index)) {
                    Some(&NewOperand::Value(value)) => inputs.push(value),
                    Some(NewOperand::Imm(_)) => {}
                    _ => {
                        let read = operand.as_reg().filter(|each| each.is_read());
                        inputs.extend(read.and_then(|each| self.choices.registers[each.vreg()?]));
                    }
                }
            }
            inputs.extend(self.site.flag.and(self.flag));
            let weight = self.tariff.instruction(self.site.block, info, &combination.args);
            let form = Form::Patched(self.store_operands(&sources));
            drafts.push(Draft { form, weight, reason, inputs });
        }
    }
}
