//! The other spellings of an instruction, from `(commutative OPCODE OPERAND...)` and
//! `(swapped OPCODE TWIN OPERAND OPERAND)`.

use itertools::Itertools;

use super::instances::Instance;
use super::words::{find_opcode, find_operand};
use super::{Rulebook, Symmetry};
use crate::machine::{OpcodeInfo, Role};
use crate::support::error::Error;

const USAGE: &str = "expected `(commutative OPCODE A B [C])` or `(swapped OPCODE TWIN A B)`";

impl Rulebook {
    /// Every spelling of the opcode's operation, itself first.
    pub(super) fn find_symmetries(&self, info: &OpcodeInfo) -> Vec<Symmetry> {
        let mut all = vec![Symmetry { opcode: info.id, order: self.own_order(info) }];
        for form in self.library.symmetries(info.text) {
            // Errors were reported when the rules were loaded.
            for other in self.spellings(info, &form).unwrap_or_default() {
                if !all.contains(&other)
                    && (form.is_shipped() || self.may_respell(&form, info, &other))
                {
                    all.push(other);
                }
            }
        }
        all
    }

    /// The other spellings that a form gives to the opcode, if it is of one of the two kinds.
    pub(super) fn spellings(
        &self,
        info: &OpcodeInfo,
        instance: &Instance,
    ) -> Result<Vec<Symmetry>, Error> {
        let Some(arguments) = self.arguments(instance)? else { return Ok(Vec::new()) };
        let (twin, operands) = match (instance.form.call().unwrap_or_default().0, &*arguments) {
            ("instruction", _) => return Ok(Vec::new()),
            ("swapped", [first, second, operands @ ..]) if operands.len() == 2 => {
                let twin = if first.is(info.text) { second } else { first };
                (find_opcode(&self.subtarget, twin)?, operands)
            }
            ("commutative", [_, operands @ ..]) if (2..=3).contains(&operands.len()) => {
                (info, operands)
            }
            _ => return Err(instance.form.error(USAGE)),
        };
        let positions =
            operands.iter().map(|word| find_operand(info, word, word.word("an operand")?));
        let positions: Vec<usize> = positions.try_collect()?;
        let sources = info.sources();
        if !self.are_alike(info, twin) || !positions.iter().map(|&at| sources[at].bits).all_equal()
        {
            return Err(instance.form.error("the operands that change places must be alike"));
        }
        if !twin.is_available {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for permuted in positions.iter().permutations(positions.len()).skip(1) {
            let mut order = self.own_order(info);
            for (&to, &from) in positions.iter().zip(permuted) {
                order[to] = from;
                // A source's modifiers move with it.
                if let Some((to, from)) = sources[to].companion.zip(sources[from].companion) {
                    order[to - info.defs] = from - info.defs;
                }
            }
            all.push(Symmetry { opcode: twin.id, order });
        }
        Ok(all)
    }

    fn own_order(&self, info: &OpcodeInfo) -> Vec<usize> {
        let reads_flag = self.subtarget.has_role(&info.implicit_uses, Role::Flag);
        (0..info.sources().len() + usize::from(reads_flag)).collect()
    }

    fn are_alike(&self, a: &OpcodeInfo, b: &OpcodeInfo) -> bool {
        a.defs == b.defs
            && a.operands.iter().map(|each| each.bits).eq(b.operands.iter().map(|each| each.bits))
            && self.own_order(a) == self.own_order(b)
    }
}
