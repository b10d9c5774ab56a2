//! Operations without semantics, whose results are a hash of their inputs.
//!
//! The hash leaves out how the operation is encoded, so that it agrees with its other encodings.

use std::hash::Hasher;

use super::execute::Running;
use super::program::Operation;
use super::registers::VCC;
use super::source::Fetch;
use super::wave::{Wave, parts};
use crate::check::columns::Column;
use crate::lang::semantics::samples::made_up;
use crate::machine::OperandInfo;
use crate::mir::name;
use crate::support::bits::Bits;
use crate::support::hash::{Mixer, mix};

/// The modifier that selects the high half of a register.
const OP_SEL: u128 = 4;

fn is_half(operand: &OperandInfo) -> bool {
    matches!(operand.kind.trim_end_matches(['+', '=']), "i16" | "f16" | "bf16")
}

impl Wave<'_, '_> {
    /// For each lane, a hash of the operation and its inputs, and whether any bit of those is open.
    pub fn digests(&self, operation: &Operation, running: &Running) -> Vec<(u64, bool)> {
        let (info, lanes) = (operation.info, &running.lanes);
        let mut digests = vec![(operation.name_hash, false); lanes.len()];
        let mut absorb = |salt: u64, value: &dyn Fn(usize) -> Bits| {
            for (at, (hash, is_open)) in digests.iter_mut().enumerate() {
                let (mut mixer, value) = (Mixer::default(), value(at));
                mixer.write_u64(*hash ^ salt);
                mixer.write_u64(value.value as u64);
                (*hash, *is_open) = (mixer.finish(), *is_open || value.unknown != 0);
            }
        };
        let field = |index: usize| match operation.slots[index].source {
            Fetch::Constant(value) => value,
            _ => 0,
        };
        let mut column = Column::default();
        for (index, operand) in info.operands.iter().enumerate().skip(info.defs) {
            let modified = info.operands.iter().find(|each| each.companion == Some(index));
            match operation.slots[index].source {
                // Modifiers count only where they do something, since not every encoding has them.
                Fetch::Constant(value) if let Some(default) = operand.default => {
                    let value = if modified.is_some_and(is_half) { value & !OP_SEL } else { value };
                    if value != default as u128 {
                        absorb(mix(operand.name), &|_| Bits::exact(value));
                    }
                }
                Fetch::Constant(value) if operand.bits > 32 => {
                    let words = operand.splat_bits.unwrap_or(operand.bits) / 32;
                    for word in 0..operand.bits / 32 {
                        absorb(0, &|_| Bits::exact(value).slice(32 * (word % words), 32));
                    }
                }
                ref source @ (Fetch::Register(register) | Fetch::Stale(register))
                    if operand.bits > 32 =>
                {
                    for part in parts(register) {
                        let part = match source {
                            Fetch::Stale(_) => Fetch::Stale(part),
                            _ => Fetch::Register(part),
                        };
                        absorb(0, &|at| self.value(&part, lanes[at], 32));
                    }
                }
                _ => {
                    self.operand(operation, index, running, operand.bits.min(32), &mut column);
                    let is_high = operand.bits == 32
                        && operand.companion.is_some_and(|each| field(each) & OP_SEL != 0);
                    let (offset, bits) =
                        if is_half(operand) { (16 * u16::from(is_high), 16) } else { (0, 32) };
                    absorb(0, &|at| column.get(at).slice(offset, bits));
                }
            }
        }
        if info.implicit_uses.contains(&name!("vcc")) {
            let vcc = self.registers.get(VCC, 0, 64);
            absorb(0, &|at| vcc.slice(lanes[at].into(), 1));
        }
        if info.has_tag("mai") || info.has_tag("wmma") {
            // Each result of a matrix instruction depends on every lane.
            let all = (mix(&digests), digests.iter().any(|digest| digest.1));
            digests.iter_mut().for_each(|digest| *digest = (mix((digest.0, all.0)), all.1));
        }
        digests
    }

    pub fn uninterpreted(&mut self, operation: &Operation, running: &Running) {
        let (info, lanes) = (operation.info, &running.lanes[..]);
        let digests = self.digests(operation, running);
        let hashed = |salt: (usize, usize), bits| {
            let digests = &digests;
            move |at: usize| made_up(mix((digests[at].0, salt)), digests[at].1, bits)
        };
        for (index, operand) in info.operands[..info.defs].iter().enumerate() {
            let Fetch::Register(register) = operation.slots[index].source else { continue };
            if !register.is_vector && info.has_tag("valu") && operand.name == "sdst" {
                self.give(
                    operation,
                    index,
                    lanes,
                    (self.width.into(), true),
                    hashed((index, 0), 1),
                );
            } else if register.bits <= 32 {
                // The low half is the same whether or not the register has a high one.
                self.give(operation, index, lanes, (32, false), hashed((index, 0), 32));
            } else {
                for (word, part) in parts(register).enumerate() {
                    self.put((part, None), lanes, (32, false), hashed((index, word), 32));
                }
            }
        }
        if info.implicit_defs.contains(&name!("scc"))
            && let Some(&(_, scc)) = operation.implicit.iter().find(|each| each.0 == name!("scc"))
        {
            self.put((scc, None), lanes, (1, false), hashed((info.defs, 0), 1));
        }
    }
}
