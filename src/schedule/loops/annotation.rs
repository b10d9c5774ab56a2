//! The notes of stage and cycle that an instruction may come with.

use std::sync::Arc;

use crate::mir::Instr;

/// How LLVM's `-pipeliner-annotate-for-testing` begins a note of stage and cycle.
pub(crate) const PREFIX: &str = "post-instr-symbol <mcsymbol Stage-";

pub(crate) fn annotation(instr: &Instr) -> Option<&str> {
    instr
        .annotations
        .as_ref()?
        .attributes
        .iter()
        .find_map(|attribute| attribute.strip_prefix(PREFIX))
}

pub(crate) fn without_annotation(instr: &Instr) -> Instr {
    let mut instr = instr.clone();
    if annotation(&instr).is_some()
        && let Some(annotations) = &mut instr.annotations
    {
        let attributes = &mut Arc::make_mut(annotations).attributes;
        attributes.retain(|attribute| !attribute.starts_with(PREFIX));
        instr.fixed = !attributes.is_empty();
    }
    instr
}
