use std::collections::BTreeMap;
use std::sync::Arc;

use super::scan::quote;
use super::{Assignment, BlockId, Instr, InstrFlags, Name, Operand, Place, Symbolic, VReg};
use crate::support::aside::Aside;
use crate::support::error::{Error, ErrorKind, Source};
use crate::support::index::IndexVec;

/// What the text calls a virtual register: `%5` or `%sum`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Number(u32),
    Word(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RegisterInfo {
    pub label: Label,
    /// A register class or bank, or `_`.
    pub class: Option<Name>,
    /// The low-level type, such as `s32`.
    pub ty: Option<Arc<str>>,
    /// For a register in the `registers:` list, its fields after `class`.
    pub declaration: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Block {
    pub number: u32,
    /// What follows the number in the block's label: its name and attributes.
    pub title: Box<str>,
    /// Each with its probability out of 2^31. Where the list is absent, the branches imply it.
    pub successors: Option<Vec<(BlockId, Option<u32>)>>,
    /// Each with its lane mask, as text.
    pub live_ins: Vec<(Name, Option<Box<str>>)>,
    pub comments_above: Vec<Box<str>>,
    pub instrs: Vec<Instr>,
}

/// The parts of a function's YAML document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Verbatim(Arc<str>),
    Registers,
    Body,
}

/// A function of machine instructions. Displaying it gives its MIR document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineFunction {
    pub(crate) name: Arc<str>,
    pub(crate) attributes: Arc<BTreeMap<Box<str>, Box<str>>>,
    pub(crate) registers: IndexVec<VReg, RegisterInfo>,
    pub(crate) blocks: IndexVec<BlockId, Block>,
    /// The blocks in the order of the code, entry first.
    pub(crate) layout: Vec<BlockId>,
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) sections: Vec<Section>,
    pub(crate) comments_below: Vec<Box<str>>,
    pub(crate) next_register_number: u32,
    pub(crate) next_block_number: u32,
    pub(crate) promises: Aside<Arc<super::promises::Promises>>,
    /// The file that it was read from.
    pub(crate) source: Aside<Option<Arc<Source>>>,
}

impl MachineFunction {
    /// A function without blocks.
    pub fn new(name: &str) -> Self {
        let header = format!("---\nname: {}\ntracksRegLiveness: true\n", quote(name));
        Self {
            name: name.into(),
            attributes: Arc::default(),
            registers: IndexVec::default(),
            blocks: IndexVec::default(),
            layout: Vec::new(),
            assignments: Vec::new(),
            sections: vec![
                Section::Verbatim(header.into()),
                Section::Body,
                Section::Verbatim("...\n".into()),
            ],
            comments_below: Vec::new(),
            next_register_number: 0,
            next_block_number: 0,
            promises: Aside(Arc::default()),
            source: Aside(None),
        }
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An attribute, by the keys of [`set_attribute`](Self::set_attribute).
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.get(key).map(|value| &**value)
    }

    /// The flags that its attributes give to every floating-point instruction.
    pub(crate) fn granted_flags(&self) -> InstrFlags {
        let grants = [
            ("no-signed-zeros-fp-math", InstrFlags::NSZ),
            ("no-nans-fp-math", InstrFlags::NNAN),
            ("no-infs-fp-math", InstrFlags::NINF),
        ];
        grants
            .into_iter()
            .filter(|(key, _)| self.attribute(key) == Some("true"))
            .map(|each| each.1)
            .collect()
    }

    /// Tells the optimizer about the function. Attributes are not printed.
    ///
    /// The keys are those of LLVM IR function attributes, such as `target-cpu` and `optsize` (with
    /// an empty value); `target-triple` and `calling-convention`; and the paths below MIR's
    /// `machineFunctionInfo`, such as `mode.ieee`.
    pub fn set_attribute(&mut self, key: &str, value: &str) {
        Arc::make_mut(&mut self.attributes).insert(key.into(), value.into());
    }

    /// Whether it is `optsize` or `minsize`.
    pub(crate) fn asks_for_size(&self) -> bool {
        ["optsize", "minsize"].iter().any(|key| self.attribute(key).is_some())
    }

    /// Adds an empty block at the end.
    pub fn add_block(&mut self) -> BlockId {
        let block = self.blocks.push(Block { number: self.next_block_number, ..Block::default() });
        self.next_block_number += 1;
        self.layout.push(block);
        block
    }

    /// Adds an edge. `probability` is out of 2^31. A block that is given no edge has those that
    /// its branches imply.
    pub fn add_successor(&mut self, block: BlockId, successor: BlockId, probability: Option<u32>) {
        self.blocks[block].successors.get_or_insert_default().push((successor, probability));
    }

    /// Gives `block` no edges, whatever its branches imply.
    pub fn clear_successors(&mut self, block: BlockId) {
        self.blocks[block].successors = Some(Vec::new());
    }

    /// The edges that `block` was given, each with its probability.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = (BlockId, Option<u32>)> {
        self.blocks[block].successors.iter().flatten().copied()
    }

    /// Declares that a physical register holds a value on entry to `block`.
    pub fn add_live_in(&mut self, block: BlockId, register: impl Into<Name>) {
        self.blocks[block].live_ins.push((register.into(), None));
    }

    /// Adds a virtual register of a class, named as in MIR: `vgpr_32`.
    pub fn add_register(&mut self, class: impl Into<Name>) -> VReg {
        let label = Label::Number(self.next_register_number);
        self.next_register_number += 1;
        let class = Some(class.into());
        self.registers.push(RegisterInfo { label, class, ty: None, declaration: None })
    }

    /// Adds an instruction at the end of `block`.
    pub fn push(&mut self, block: BlockId, instr: Instr) {
        self.blocks[block].instrs.push(instr);
    }

    /// The blocks in the order of the code.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.layout.iter().copied()
    }

    /// The instructions of `block`.
    pub fn instrs(&self, block: BlockId) -> &[Instr] {
        &self.blocks[block].instrs
    }

    /// Every virtual register, in the order in which they were added.
    pub fn registers(&self) -> impl Iterator<Item = VReg> + use<> {
        self.registers.ids()
    }

    /// The class of `register`, if the input gives one.
    pub fn register_class(&self, register: VReg) -> Option<Name> {
        self.registers[register].class
    }

    /// The low-level type of `register`, such as `s32`, if it has one.
    pub fn register_type(&self, register: VReg) -> Option<&str> {
        self.registers[register].ty.as_deref()
    }

    /// Gives `register` a low-level type, spelt as in MIR: `<4 x s32>`.
    pub fn set_register_type(&mut self, register: VReg, ty: &str) {
        self.registers[register].ty = Some(ty.into());
    }

    /// Replaces each symbolic operand for which `respell` returns another.
    pub fn respell_symbols(&mut self, mut respell: impl FnMut(&Symbolic) -> Option<Symbolic>) {
        let instrs = self.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        for operand in instrs.flat_map(|instr| &mut instr.operands) {
            if let Operand::Symbolic(old) = operand
                && let Some(new) = respell(old)
            {
                *old = new;
            }
        }
    }

    /// A copy of the function with other blocks.
    pub(crate) fn with_blocks(&self, blocks: IndexVec<BlockId, Block>) -> Self {
        Self {
            name: self.name.clone(),
            attributes: self.attributes.clone(),
            registers: self.registers.clone(),
            blocks,
            layout: self.layout.clone(),
            assignments: self.assignments.clone(),
            sections: self.sections.clone(),
            comments_below: self.comments_below.clone(),
            next_register_number: self.next_register_number,
            next_block_number: self.next_block_number,
            promises: self.promises.clone(),
            source: self.source.clone(),
        }
    }

    /// An error that points at `instr` in the file, or else quotes it.
    pub(crate) fn error_at(&self, instr: &Instr, what: impl std::fmt::Display) -> Error {
        let place = self.source.0.as_ref().zip(instr.offset.0).and_then(|(source, offset)| {
            Some((source, source.text.get(offset.get() as usize..)?.lines().next()?))
        });
        let name = &self.name;
        match place {
            Some((source, line)) => source.error_at(line, format!("in function `{name}`: {what}")),
            None => {
                let instr = self.display(instr);
                Error::new(ErrorKind::Mir, format!("in function `{name}`, at `{instr}`: {what}"))
            }
        }
    }

    /// Each instruction with its place, but for debug instructions.
    pub(crate) fn code(&self) -> impl Iterator<Item = (Place, &Instr)> + Clone {
        self.layout.iter().flat_map(|&block| {
            let instrs = self.blocks[block].instrs.iter().enumerate();
            let real = instrs.filter(|(_, instr)| !instr.is_debug());
            real.map(move |(index, instr)| (Place { block, index }, instr))
        })
    }

    pub(crate) fn instr(&self, place: Place) -> &Instr {
        &self.blocks[place.block].instrs[place.index]
    }

    pub(crate) fn all_instrs(&self) -> impl Iterator<Item = &Instr> {
        self.layout.iter().flat_map(|&block| &self.blocks[block].instrs)
    }
}
