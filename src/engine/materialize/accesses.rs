//! Gives a load or a store that a rule has made its memory operand, from that of its site.

use super::Emitter;
use crate::engine::choices::Form;
use crate::lang::rules::WORD_BYTES;
use crate::machine::Opcode;
use crate::mir::{Access, AccessFlags, Instr};

impl Emitter<'_, '_> {
    /// For a new instruction that accesses memory, how much.
    pub(super) fn accessed_bytes(&self, form: &Form) -> Option<u32> {
        let Form::Instr { opcode, .. } = *form else { return None };
        Some(self.bytes_of(opcode)).filter(|&bytes| bytes > 0)
    }

    fn bytes_of(&self, opcode: Opcode) -> u32 {
        let book = self.lowered.graph.book;
        let may_access =
            book.subtarget.info(opcode).traits.intersects(crate::machine::Traits::EFFECTS);
        let definition = if may_access { book.definition(opcode) } else { None };
        definition.iter().flat_map(|it| &it.accesses).map(|access| u32::from(access.bits / 8)).sum()
    }

    /// Keeps only what is true of any access that the site's rules can make.
    pub(super) fn resize_access(
        &self,
        instr: &mut Instr,
        original: &Instr,
        bytes: u32,
        is_successor: bool,
    ) {
        let old_bytes = self.lowered.view.info(original).map_or(0, |info| self.bytes_of(info.id));
        if is_successor && bytes == old_bytes {
            return;
        }
        instr.change_accesses(|access| {
            let alignment_log2 =
                access.alignment_log2.min(bytes.min(WORD_BYTES.into()).ilog2() as u8);
            let bare = Access { bytes: Some(bytes), alignment_log2, ..Access::default() };
            let is_within = bytes < old_bytes;
            *access = Access {
                flags: if is_within {
                    access.flags
                } else {
                    access.flags - AccessFlags::DEREFERENCEABLE
                },
                address_space: access.address_space,
                object: access.object.filter(|_| is_within),
                ..bare
            };
        });
    }
}
