//! One block after LLVM's scheduler, as its dependences and the per-lane registers that it needs.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::dependences::{self, Dependences};
use crate::cost::RegisterFile;
use crate::machine::View;
use crate::mir::{BlockId, Instr, RegFlags, RegOperand, VReg};

/// One 32-bit word of a virtual register.
pub(crate) type Word = (VReg, u16);

/// An instruction. A value is what one word holds from one write to the next, and has a number.
pub(crate) struct Node {
    pub before: Dependences,
    /// Each value once.
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 2]>,
}

pub(crate) struct Region {
    /// In the order of the block, without its debug instructions.
    pub nodes: Vec<Node>,
    /// By value.
    pub is_live_out: Vec<bool>,
    /// How many words are live all through the block, and not named in it.
    pub passing: i32,
}

impl Region {
    /// `live_out` has the words of `file` that are live at the block's end.
    pub fn new(
        view: &View,
        file: RegisterFile,
        block: BlockId,
        live_out: &FxHashSet<Word>,
    ) -> Self {
        let code: Vec<&Instr> =
            view.function.instrs(block).iter().filter(|each| !each.is_debug()).collect();
        let mut held: FxHashMap<Word, u32> = FxHashMap::default();
        let mut values = 0;
        let mut nodes = Vec::with_capacity(code.len());
        for (instr, before) in code.iter().zip(dependences::in_block(view, &code)) {
            let mut node = Node { before, reads: SmallVec::new(), writes: SmallVec::new() };
            for word in
                instr.regs().filter(|each| each.is_read()).flat_map(|each| words(view, file, each))
            {
                let value = *held.entry(word).or_insert(values);
                values = values.max(value + 1);
                if !node.reads.contains(&value) {
                    node.reads.push(value);
                }
            }
            for word in
                instr.regs().filter(|each| each.is_def()).flat_map(|each| words(view, file, each))
            {
                held.insert(word, values);
                node.writes.push(values);
                values += 1;
            }
            nodes.push(node);
        }
        let mut is_live_out = vec![false; values as usize];
        let mut passing = 0;
        for word in live_out {
            match held.get(word) {
                Some(&value) => is_live_out[value as usize] = true,
                None => passing += 1,
            }
        }
        Self { nodes, is_live_out, passing }
    }
}

/// The words of the file that an operand names. A write with `undef` gives all of them a new value.
fn words(
    view: &View,
    file: RegisterFile,
    operand: &RegOperand,
) -> impl Iterator<Item = Word> + use<> {
    let vreg = operand.vreg();
    let size = vreg.map_or(0, |vreg| file.footprint(view.shape(vreg)).words);
    let is_all = size == 0 || operand.flags.contains(RegFlags::UNDEF);
    let words = if is_all { 0..size } else { view.operand_words(operand) };
    words.filter_map(move |word| Some((vreg?, word)))
}
