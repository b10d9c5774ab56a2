//! What may pass what, within one block.
//!
//! Two instructions can change places unless one of three things ties them.
//!
//! - **Registers.** One writes a word that the other reads or writes. This is judged word by word, on
//!   virtual and physical registers alike, so it holds in SSA form and after it. A write with `undef`
//!   counts for the whole register, since it gives up the other words. Two writes that are both dead
//!   do not tie each other, as each is still tied to every live write and every read.
//! - **Memory.** Both are [`Mobility::Ordered`], and they are not two plain loads, nor accesses that
//!   [`aliasing`](super::aliasing) knows to be apart. Inline assembly that only computes counts as
//!   a plain load, and keeps its order with other assembly.
//! - **Anything else** that an instruction does makes it a [`Mobility::Barrier`], which nothing passes.
//!   That covers a change of the active lanes, on which even a plain copy depends without saying so.
//!
//! [`may_swap`] asks this of one pair. [`in_block`] gives the same answers for a whole block in
//! about linear time, as edges whose transitive closure has every tie.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::aliasing::{Accessor, Memory, are_apart};
use super::effects::may_raise;
use crate::machine::{OpcodeInfo, RegisterWords, Role, Traits, View};
use crate::mir::{Instr, InstrFlags, Reg, RegFlags, RegOperand, VReg, name};

/// After so many accesses with no fence between, the next acts as one. It keeps the pairs few.
const MAX_OPEN_ACCESSES: usize = 256;

/// How freely an instruction moves, its registers aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mobility {
    /// It goes wherever its operands are ready.
    Free,
    /// It reads or writes memory, orders accesses, or may raise an exception that is observed.
    Ordered,
    /// Nothing moves across it.
    Barrier,
}

impl Mobility {
    pub fn of_opcode(info: &OpcodeInfo, flags: InstrFlags) -> Self {
        let barriers = Traits::SIDE_EFFECTS | Traits::TERMINATOR | Traits::CALL | Traits::META;
        if info.traits.contains(Traits::FENCE) {
            Self::Ordered
        } else if info.traits.intersects(barriers) {
            Self::Barrier
        } else if info.traits.intersects(Traits::LOAD | Traits::STORE) || may_raise(info, flags) {
            Self::Ordered
        } else {
            Self::Free
        }
    }

    pub fn of(view: &View, instr: &Instr) -> Self {
        let Some(info) = view.info(instr) else { return Self::Barrier };
        let is_opaque =
            [name!("INLINEASM"), name!("INLINEASM_BR"), name!("BUNDLE")].contains(&instr.opcode);
        let sets_state = view.writes(instr, Role::Lanes) || view.writes(instr, Role::Mode);
        let is_counted_on = info.traits.contains(Traits::FENCE) && view.has_opaque_assembly();
        if !sets_state && !instr.is_held() && view.is_arithmetic_assembly(instr) {
            Self::Ordered
        } else if instr.is_phi() || instr.is_held() || is_opaque || sets_state || is_counted_on {
            Self::Barrier
        } else if [name!("IMPLICIT_DEF"), name!("KILL")].contains(&instr.opcode) {
            Self::Free
        } else {
            Self::of_opcode(info, instr.flags)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum File {
    Virtual(VReg),
    Physical(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    /// A write that nothing reads.
    Clobber,
}

/// Some words of a register that an instruction reads or writes.
struct Touch {
    file: File,
    words: Range<u16>,
    how: Use,
}

/// The instruction's reads, and then its writes.
fn touches(view: &View, instr: &Instr) -> SmallVec<[Touch; 6]> {
    let reads = instr.regs().filter(|operand| operand.is_read());
    let writes = instr.regs().filter(|operand| operand.is_def());
    let mut all: SmallVec<_> = reads.chain(writes).filter_map(|it| touch(view, it)).collect();
    if instr.opcode == name!("INLINEASM") {
        all.push(Touch { file: File::Physical("assembly"), words: 0..1, how: Use::Write });
    }
    all
}

fn touch(view: &View, operand: &RegOperand) -> Option<Touch> {
    let mut how = if operand.is_def() { Use::Write } else { Use::Read };
    let (file, words) = match operand.reg {
        Reg::Virtual(vreg) if operand.flags.contains(RegFlags::UNDEF) => {
            (File::Virtual(vreg), 0..view.shape(vreg).bits.div_ceil(32).max(1))
        }
        Reg::Virtual(vreg) => (File::Virtual(vreg), view.operand_words(operand)),
        Reg::Physical(register) => {
            if operand.flags.contains(RegFlags::DEF | RegFlags::DEAD) {
                how = Use::Clobber;
            }
            let RegisterWords { file, words } = view.subtarget.target.locate(register);
            (File::Physical(file), words)
        }
        Reg::None => return None,
    };
    Some(Touch { file, words, how })
}

/// Whether an ordered instruction only reads, and may pass other such.
fn is_plain_load(view: &View, access: Accessor) -> bool {
    !view.has_trait(access.instr, Traits::STORE | Traits::FENCE) && !access.memory.is_ordered()
        || view.is_arithmetic_assembly(access.instr)
}

/// For two instructions that are both ordered. The answer holds between any trips of a loop too.
pub(crate) fn accesses_keep_order(view: &View, first: Accessor, second: Accessor) -> bool {
    let only_read = is_plain_load(view, first) && is_plain_load(view, second);
    !only_read && !are_apart(view.subtarget, first, second)
}

fn keep_their_order(view: &View, first: &Instr, second: &Instr) -> bool {
    accesses_keep_order(view, first.into(), second.into())
}

/// Whether every plain load may pass the instruction, its registers aside.
pub(crate) fn lets_loads_pass(view: &View, instr: &Instr) -> bool {
    match Mobility::of(view, instr) {
        Mobility::Free => true,
        Mobility::Ordered => is_plain_load(view, instr.into()),
        Mobility::Barrier => false,
    }
}

/// Whether two neighbours do the same in either order.
pub(crate) fn may_swap(view: &View, first: &Instr, second: &Instr) -> bool {
    match (Mobility::of(view, first), Mobility::of(view, second)) {
        (Mobility::Barrier, _) | (_, Mobility::Barrier) => return false,
        (Mobility::Ordered, Mobility::Ordered) if keep_their_order(view, first, second) => {
            return false;
        }
        _ => {}
    }
    let theirs = touches(view, second);
    touches(view, first).iter().all(|a| {
        theirs.iter().all(|b| {
            let overlap =
                a.file == b.file && a.words.start < b.words.end && b.words.start < a.words.end;
            !overlap || a.how == b.how && a.how != Use::Write
        })
    })
}

/// An instruction that another must follow, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dependence {
    pub on: u32,
    /// Whether the later one reads what this one writes to a register.
    pub is_value: bool,
}

pub(crate) type Dependences = SmallVec<[Dependence; 4]>;

/// What has happened to one word since it was last written, by the positions of instructions.
#[derive(Default)]
struct History {
    writer: Option<u32>,
    readers: SmallVec<[u32; 4]>,
    clobberers: SmallVec<[u32; 2]>,
}

/// For each instruction of a run of code without debug instructions, those that it must follow.
pub(crate) fn in_block(view: &View, code: &[&Instr]) -> Vec<Dependences> {
    let mut builder =
        Builder { view, code, words: FxHashMap::default(), open: Vec::new(), fence: None };
    let mut all = Vec::with_capacity(code.len());
    let mut barrier: Option<u32> = None;
    for (position, instr) in (0..).zip(code) {
        let mut before = builder.through_registers(position);
        let mut after = |on: u32| before.push(Dependence { on, is_value: false });
        match Mobility::of(view, instr) {
            Mobility::Barrier => (barrier.replace(position).unwrap_or(0)..position).for_each(after),
            Mobility::Ordered => {
                builder.through_memory(position, &mut after);
                barrier.into_iter().for_each(after);
            }
            Mobility::Free => barrier.into_iter().for_each(after),
        }
        // Of two edges from one instruction, the one that carries a value stays.
        before.sort_unstable_by_key(|each| (each.on, !each.is_value));
        before.dedup_by_key(|each| each.on);
        before.retain(|each| each.on != position);
        all.push(before);
    }
    all
}

struct Builder<'a> {
    view: &'a View<'a>,
    code: &'a [&'a Instr],
    words: FxHashMap<(File, u16), History>,
    /// The last instruction that every ordered one must follow, and the accesses since.
    fence: Option<u32>,
    open: Vec<u32>,
}

impl Builder<'_> {
    fn through_registers(&mut self, position: u32) -> Dependences {
        let mut before = Dependences::new();
        for Touch { file, words, how } in touches(self.view, self.code[position as usize]) {
            for word in words {
                let history = self.words.entry((file, word)).or_default();
                before
                    .extend(history.writer.map(|on| Dependence { on, is_value: how == Use::Read }));
                let mut after = |others: &[u32]| {
                    before.extend(others.iter().map(|&on| Dependence { on, is_value: false }));
                };
                match how {
                    Use::Read => {
                        after(&history.clobberers);
                        history.readers.push(position);
                    }
                    Use::Clobber => {
                        after(&history.readers);
                        history.clobberers.push(position);
                    }
                    Use::Write => {
                        after(&history.readers);
                        after(&history.clobberers);
                        *history = History { writer: Some(position), ..History::default() };
                    }
                }
            }
        }
        before
    }

    fn through_memory(&mut self, position: u32, mut after: impl FnMut(u32)) {
        let instr = self.code[position as usize];
        let memory = Memory::of(instr);
        if memory == Memory::Constant {
            return;
        }
        self.fence.into_iter().for_each(&mut after);
        let is_fence = memory.is_ordered() && !self.view.is_arithmetic_assembly(instr);
        if is_fence || self.open.len() == MAX_OPEN_ACCESSES {
            self.open.drain(..).for_each(after);
            self.fence = Some(position);
            return;
        }
        for &other in &self.open {
            if keep_their_order(self.view, self.code[other as usize], instr) {
                after(other);
            }
        }
        self.open.push(position);
    }
}
