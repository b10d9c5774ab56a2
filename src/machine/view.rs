//! A function as one subtarget sees it.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::registers::SubReg;
use super::{Arg, ClassId, LaneEffect, OpcodeInfo, Role, Shape, Size, Subtarget, Traits};
use crate::mir::{
    BlockId, Cfg, Instr, InstrFlags, Loops, MachineFunction, Name, Operand, Place, Reg, RegOperand,
    VReg, name,
};
use crate::support::index::IndexVec;

/// Most functions have fewer different opcodes than this.
const USUAL_OPCODES: usize = 100;
/// The bits of an `INLINEASM`'s second operand which say that it may load or store.
const ASSEMBLY_TOUCHES_MEMORY: i64 = 8 | 16;

/// The function with its control flow, and its names looked up in the tables once.
pub(crate) struct View<'a> {
    pub function: &'a MachineFunction,
    pub subtarget: &'a Subtarget,
    pub cfg: Cfg,
    pub loops: Loops,
    granted_flags: InstrFlags,
    opcodes: FxHashMap<Name, Option<&'a OpcodeInfo>>,
    subregs: FxHashMap<Name, Option<&'static SubReg>>,
    classes: IndexVec<VReg, Option<(ClassId, Shape)>>,
    has_opaque_assembly: OnceCell<bool>,
}

impl<'a> View<'a> {
    pub fn new(function: &'a MachineFunction, subtarget: &'a Subtarget) -> Self {
        let (mut opcodes, mut subregs, mut classes) =
            (FxHashMap::<Name, _>::default(), FxHashMap::default(), FxHashMap::default());
        let registers = subtarget.registers();
        opcodes.reserve(USUAL_OPCODES);
        for instr in function.all_instrs() {
            opcodes.entry(instr.opcode).or_insert_with(|| subtarget.opcode_named(instr.opcode));
            for operand in &instr.operands {
                if let Operand::Reg(RegOperand { subreg: Some(index), .. })
                | Operand::SubRegIndex(index) = *operand
                {
                    subregs.entry(index).or_insert_with(|| registers.subreg(index.as_str()));
                }
            }
        }
        let with_shape = |class: ClassId| (class, registers.classes[class].shape);
        let mut class = |name: Name| {
            *classes.entry(name).or_insert_with(|| registers.class(name.as_str()).map(with_shape))
        };
        let classes = function.registers.iter().map(|info| class(info.class?)).collect();
        let cfg = Cfg::new(function, |instr| {
            opcodes[&instr.opcode].is_some_and(|info| info.traits.contains(Traits::BARRIER))
        });
        let loops = Loops::new(&cfg);
        let mut view = Self {
            function,
            subtarget,
            loops,
            cfg,
            granted_flags: function.granted_flags(),
            opcodes,
            subregs,
            classes,
            has_opaque_assembly: OnceCell::new(),
        };
        function.blocks().for_each(|block| view.count_waves(block));
        view
    }

    /// Turns the share of lanes that enter an arm into the share of waves. The lanes of every second
    /// wave are taken to agree, and those of the others to be independent.
    fn count_waves(&mut self, block: BlockId) {
        let code = self.function.instrs(block).iter().rev().filter(|instr| !instr.is_debug());
        let fork =
            code.take_while(|instr| self.has_trait(instr, Traits::TERMINATOR)).find(|instr| {
                matches!(self.lane_effect(instr), Some(LaneEffect::Split | LaneEffect::Switch(_)))
            });
        if let (Some(fork), [first, second]) = (fork, &mut self.cfg.successors[block][..]) {
            let skips = fork.operands.contains(&Operand::Block(first.0));
            let (skip, arm) = if skips { (first, second) } else { (second, first) };
            skip.1 = (skip.1 + skip.1.powi(self.subtarget.lanes.into())) / 2.0;
            arm.1 = 1.0 - skip.1;
        }
    }

    /// Whether the function asks for the fewest bytes, whatever time they take.
    pub fn is_for_size(&self) -> bool {
        self.subtarget.policy.minimizes_bytes_on_request && self.function.asks_for_size()
    }

    /// What an instruction takes up, if it is more than bookkeeping.
    pub fn size(&self, instr: &Instr) -> Option<Size> {
        let target = &self.subtarget.target;
        match (self.info(instr)?, instr.defs().next().zip(instr.uses().next())) {
            (_, Some((to, from))) if instr.opcode == name!("COPY") => {
                target.copy_size(self.shape(from).bank, self.shape(to))
            }
            (info, _) if instr.operands.len() < info.operands.len() => None,
            (info, _)
                if info.operands.iter().all(|each| each.class.is_none())
                    && info.issue.is_none() =>
            {
                None
            }
            (info, _) => Some(target.size(info, &self.args(instr, info))),
        }
    }

    /// `None` for an opcode that the tables do not have.
    pub fn info(&self, instr: &Instr) -> Option<&'a OpcodeInfo> {
        self.opcodes.get(&instr.opcode).copied().flatten()
    }

    /// The instructions with one of these opcodes. A function that has none is not walked.
    pub fn places_of<const N: usize>(
        &self,
        opcodes: &[Name; N],
    ) -> impl Iterator<Item = (Place, &'a Instr)> + use<'a, N> {
        let opcodes = *opcodes;
        let has_any = opcodes.iter().any(|opcode| self.opcodes.contains_key(opcode));
        let code = has_any.then(|| self.function.code()).into_iter().flatten();
        code.filter(move |(_, instr)| opcodes.contains(&instr.opcode))
    }

    /// Whether any operand names a subregister of this width.
    pub fn names_part_of_width(&self, bits: u16) -> bool {
        self.subregs.values().flatten().any(|part| part.bits == bits)
    }

    /// Whether the instruction's opcode is known and has any of these traits.
    pub fn has_trait(&self, instr: &Instr, traits: Traits) -> bool {
        self.info(instr).is_some_and(|info| info.traits.intersects(traits))
    }

    /// The instruction's flags, with those that the function's attributes grant.
    pub fn flags(&self, instr: &Instr) -> InstrFlags {
        let is_granted =
            !self.granted_flags.is_empty() && self.has_trait(instr, Traits::FP_EXCEPTION);
        if is_granted { instr.flags | self.granted_flags } else { instr.flags }
    }

    /// Whether the instruction writes a register with this role.
    pub fn writes(&self, instr: &Instr, role: Role) -> bool {
        instr.physical_regs().any(|(register, operand)| {
            operand.is_def() && self.subtarget.role(register) == Some(role)
        })
    }

    pub fn lane_effect(&self, instr: &Instr) -> Option<LaneEffect> {
        self.subtarget.lane_effect(instr, self.writes(instr, Role::Lanes))
    }

    /// Whether some of the function runs in lanes that no mask tells of, to feed a whole-wave or
    /// whole-quad operation.
    pub fn has_whole_wave_code(&self) -> bool {
        let mut instrs = self.function.all_instrs();
        instrs
            .any(|instr| self.subtarget.lane_effect(instr, false) == Some(LaneEffect::WidenInputs))
    }

    /// Whether this is inline assembly whose text shows that it only computes with its operands.
    pub fn is_arithmetic_assembly(&self, instr: &Instr) -> bool {
        let [Operand::Symbolic(symbol), Operand::Imm(properties), ..] = &instr.operands[..] else {
            return false;
        };
        if instr.opcode != name!("INLINEASM") || properties & ASSEMBLY_TOUCHES_MEMORY != 0 {
            return false;
        }
        let text = symbol.text().split_once("&\"").map_or("", |(_, text)| text);
        let lines = text.trim_end_matches('"').split('\n').flat_map(|line| line.split("\\0A"));
        let lines = lines.map(|line| line.trim().trim_start_matches("\\09").trim());
        let mut statements = lines.filter(|line| !line.is_empty()).peekable();
        statements.peek().is_some() && statements.all(|it| self.subtarget.target.only_computes(it))
    }

    /// Whether the function has any other inline assembly. Its author may then count on the exact place of each wait.
    pub fn has_opaque_assembly(&self) -> bool {
        *self.has_opaque_assembly.get_or_init(|| {
            let mut all = self.places_of(&[name!("INLINEASM")]);
            all.any(|(_, instr)| !self.is_arithmetic_assembly(instr))
        })
    }

    /// `None` for an index that is unknown, or that does not select one run of bits.
    pub fn subreg(&self, index: Name) -> Option<&'static SubReg> {
        self.subregs.get(&index).copied().flatten()
    }

    pub fn class(&self, vreg: VReg) -> Option<ClassId> {
        self.classes[vreg].map(|(class, _)| class)
    }

    /// No bank and no bits for a register without a class.
    pub fn shape(&self, vreg: VReg) -> Shape {
        self.classes[vreg].map_or(Shape::default(), |(_, shape)| shape)
    }

    /// The instruction's explicit operands, for the target to judge.
    pub fn args(&self, instr: &Instr, info: &OpcodeInfo) -> SmallVec<[Arg; 12]> {
        let arg = |operand: &Operand| match operand {
            Operand::Imm(value) => Arg::Imm(*value),
            Operand::Symbolic(symbolic) => {
                Arg::Symbol(symbolic.kind, FxBuildHasher.hash_one(symbolic))
            }
            Operand::Reg(register) if !register.is_def() => {
                let identity = FxBuildHasher.hash_one((register.reg, register.subreg));
                match register.reg {
                    Reg::Virtual(vreg) => Arg::Reg(self.shape(vreg).bank, identity),
                    Reg::Physical(name) if self.subtarget.role(name) == Some(Role::Lanes) => {
                        Arg::Reg(self.subtarget.target.banks()[0], identity)
                    }
                    _ => Arg::Other,
                }
            }
            _ => Arg::Other,
        };
        let mut args =
            SmallVec::from_elem(Arg::Other, info.operands.len().min(instr.operands.len()));
        std::iter::zip(&mut args, &instr.operands).for_each(|(slot, operand)| *slot = arg(operand));
        args
    }

    /// The width of what a register operand names.
    pub fn operand_bits(&self, operand: &RegOperand) -> u16 {
        let whole = || operand.vreg().map_or(0, |vreg| self.shape(vreg).bits);
        operand.subreg.and_then(|index| self.subreg(index)).map_or_else(whole, |part| part.bits)
    }

    /// The 32-bit words of a virtual register that an operand names.
    pub fn operand_words(&self, operand: &RegOperand) -> Range<u16> {
        let offset =
            operand.subreg.and_then(|index| self.subreg(index)).map_or(0, |part| part.offset);
        offset / 32..(offset + self.operand_bits(operand).max(1)).div_ceil(32)
    }

    /// Whether the block has more than so many instructions, debug instructions aside.
    pub fn is_longer(&self, block: BlockId, length: usize) -> bool {
        let instrs = self.function.instrs(block);
        instrs.len() > length && instrs.iter().filter(|instr| !instr.is_debug()).count() > length
    }

    pub fn is_uniform(&self, vreg: VReg) -> bool {
        self.subtarget.target.is_uniform(self.shape(vreg).bank)
    }
}
