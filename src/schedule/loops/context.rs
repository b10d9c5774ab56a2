//! What the loops of one function share.

use crate::analysis::{Addresses, whole_copy};
use crate::machine::loops::{Counting, LoopControl};
use crate::machine::{Shape, View};
use crate::mir::{Instr, Name, VReg, name};
use crate::support::index::Idx;

pub(crate) struct LoopContext<'a> {
    pub view: &'a View<'a>,
    pub control: &'a dyn LoopControl,
    pub addresses: Addresses<'a>,
}

impl<'a> LoopContext<'a> {
    pub fn new(view: &'a View<'a>, control: &'a dyn LoopControl) -> Self {
        Self { view, control, addresses: Addresses::new(view, control) }
    }

    /// For a body with inductions, or a caller that knows its target.
    pub fn counting(&self) -> &'a dyn Counting {
        self.control.counting().expect("only a target that counts has inductions")
    }

    /// Whether the function has the register, which is so unless it was added for one loop.
    pub fn has(&self, vreg: VReg) -> bool {
        vreg.get() < self.view.function.registers.len()
    }
}

/// No bank and no bits for a class that the tables lack.
pub(crate) fn shape_of_class(view: &View, class: Name) -> Shape {
    let registers = view.subtarget.registers();
    registers.class(class.as_str()).map(|id| registers.classes[id].shape).unwrap_or_default()
}

/// The function's registers, and after them those that would be added for one loop.
#[derive(Clone)]
pub(crate) struct LoopRegisters<'a> {
    view: &'a View<'a>,
    pub added: Vec<(Name, Shape)>,
}

impl<'a> LoopRegisters<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self { view, added: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.view.function.registers.len() + self.added.len()
    }

    pub fn add(&mut self, class: Name) -> VReg {
        self.added.push((class, shape_of_class(self.view, class)));
        VReg::new(self.len() - 1)
    }

    fn addition(&self, vreg: VReg) -> Option<(Name, Shape)> {
        Some(self.added[vreg.get().checked_sub(self.view.function.registers.len())?])
    }

    /// `_` for a register without one.
    pub fn class(&self, vreg: VReg) -> Name {
        match self.addition(vreg) {
            Some((class, _)) => class,
            None => self.view.function.register_class(vreg).unwrap_or(name!("_")),
        }
    }

    pub fn shape(&self, vreg: VReg) -> Shape {
        self.addition(vreg).map_or_else(|| self.view.shape(vreg), |(_, shape)| shape)
    }

    /// Whether every register of class `inner` is in class `outer`.
    pub fn includes(&self, outer: Name, inner: Name) -> bool {
        let registers = self.view.subtarget.registers();
        let id = |class: Name| registers.class(class.as_str());
        outer == inner
            || id(outer)
                .zip(id(inner))
                .is_some_and(|(outer, inner)| registers.includes(outer, inner))
    }

    /// The result and the source of a copy that the register allocator can remove.
    pub fn renaming(&self, instr: &Instr) -> Option<(VReg, VReg)> {
        whole_copy(instr).filter(|&(result, source)| self.shape(result) == self.shape(source))
    }
}
