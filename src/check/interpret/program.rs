//! A function with its names looked up, ready to run many times.

use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::lang::rules::Rulebook;
use crate::lang::semantics::poison::{MEANINGFUL, OpenResults};
use crate::lang::semantics::{Definition, register_bits};
use crate::machine::{Opcode, OpcodeInfo, OperandInfo, Role, Traits, View};
use crate::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Name, Object, Operand, Reg, RegFlags, RegOperand,
    SymbolicKind, VReg,
};
use crate::support::bits::{MAX_BITS, mask};
use crate::support::hash::mix;
use crate::support::index::IndexVec;

/// Registers are stored as rows of this many bits.
pub(super) const ROW_BITS: u16 = 32;

/// No address of a 32-bit target reaches the next region.
const REGION_BITS: u32 = 40;

/// By the rulebook's address, which the optimizer keeps alive.
#[derive(Default)]
pub(crate) struct PoisonCache(Mutex<FxHashMap<(usize, Opcode, InstrFlags), Arc<OpenResults>>>);

/// Some bits of a register.
#[derive(Clone, Debug)]
pub(super) struct RegisterPlace {
    pub rows: SmallVec<[u32; 4]>,
    pub offset: u16,
    pub bits: u16,
    /// `None` for a physical register, which is whatever its reader or writer is.
    pub is_per_lane: Option<bool>,
}

#[derive(Clone, Debug)]
pub(super) enum SsaSource {
    Register(RegisterPlace),
    /// Repeated every so many bits.
    Constant(u128, u16),
    Undefined,
}

/// An operand, with the offset and the width that it has in a result.
pub(super) type Piece = (SsaSource, u16, u16);

pub(super) enum SsaAction<'a> {
    /// Puts each piece into the result. The rest is undefined.
    Assemble(Vec<Piece>),
    Modelled(&'a Definition, Arc<OpenResults>),
    Opaque,
}

pub(super) struct SsaStep<'a> {
    pub instr: &'a Instr,
    /// Its place among all the function's steps.
    pub number: usize,
    pub info: Option<&'a OpcodeInfo>,
    pub traits: Traits,
    pub flags: InstrFlags,
    pub action: SsaAction<'a>,
    /// One for each of the instruction's operands.
    pub operands: Vec<SsaSource>,
    pub target: Option<BlockId>,
    pub name_hash: u64,
    /// What is added to its addresses.
    pub region: u64,
    /// Whether it loads what no store may change. Random pointers do not keep that promise.
    pub is_constant_load: bool,
}

pub(super) struct Phi {
    pub result: RegisterPlace,
    /// Where each lane leaves its value as it sets out for the block.
    pub shadow: RegisterPlace,
    pub incoming: Vec<(BlockId, SsaSource)>,
}

#[derive(Default)]
pub(super) struct SsaBlock<'a> {
    pub phis: Vec<Phi>,
    pub steps: Vec<SsaStep<'a>>,
    /// The steps that also act at the top of the block.
    pub early: Vec<usize>,
    pub first_terminator: usize,
    pub successors: Vec<BlockId>,
    pub next: Option<BlockId>,
}

pub(crate) struct SsaProgram<'a> {
    pub(super) book: &'a Rulebook,
    pub(super) function: &'a MachineFunction,
    pub(super) blocks: IndexVec<BlockId, SsaBlock<'a>>,
    pub(super) rows: u32,
    /// Each row of a physical register, by its name and position.
    pub(super) physical_rows: FxHashMap<(Name, u16), u32>,
    pub(super) physical: FxHashMap<Name, RegisterPlace>,
    first_rows: IndexVec<VReg, u32>,
}

impl<'a> SsaProgram<'a> {
    /// The error says why the function cannot be run.
    pub fn new(
        function: &'a MachineFunction,
        book: &'a Rulebook,
        poison_cache: &PoisonCache,
    ) -> Result<Self, String> {
        let view = View::new(function, &book.subtarget);
        let (blocks, physical_rows, physical, first_rows) = Default::default();
        let mut this =
            Self { book, function, blocks, rows: 0, physical_rows, physical, first_rows };
        for vreg in function.registers() {
            this.first_rows.push(this.rows);
            this.rows += u32::from(view.shape(vreg).bits.div_ceil(ROW_BITS));
        }
        book.subtarget.target.roles().iter().for_each(|&(name, _)| drop(this.physical(name)));
        this.blocks = function.blocks.ids().map(|_| SsaBlock::default()).collect();
        if function.layout.is_empty() {
            return Err("it has no blocks".into());
        }
        let mut steps = 0;
        for (position, &id) in function.layout.iter().enumerate() {
            let successors = view.cfg.successors[id].iter().map(|edge| edge.0).collect_vec();
            let next = function.layout.get(position + 1).copied();
            let next = next.filter(|next| successors.contains(next));
            let mut block = SsaBlock { successors, next, ..SsaBlock::default() };
            let mut defined = Vec::new();
            for instr in function.instrs(id).iter().filter(|instr| !is_remark(instr)) {
                let fault = |why: String| format!("in `{}`, {why}", instr.opcode);
                if instr.is_phi() {
                    block.phis.push(this.phi(&view, instr).map_err(fault)?);
                    continue;
                }
                let step = this.step(&view, instr, steps, poison_cache).map_err(fault)?;
                steps += 1;
                if matches!(step.action, SsaAction::Modelled(definition, _) if definition.entry.is_some())
                    && !instr.uses().any(|vreg| defined.contains(&vreg))
                {
                    block.early.push(block.steps.len());
                }
                defined.extend(instr.defs());
                block.steps.push(step);
            }
            let is_ordinary = |step: &&SsaStep| !step.traits.contains(Traits::TERMINATOR);
            block.first_terminator = block.steps.iter().take_while(is_ordinary).count();
            this.blocks[id] = block;
        }
        Ok(this)
    }

    fn row(&mut self, name: Name, position: u16) -> u32 {
        *self.physical_rows.entry((name, position)).or_insert_with(|| {
            self.rows += 1;
            self.rows - 1
        })
    }

    /// The tables do not describe physical registers, so overlaps are read from their names: those
    /// of one role are one register or its `_hi` half, and `a0_a1` is made of `a0` and `a1`.
    fn physical(&mut self, name: Name) -> RegisterPlace {
        if let Some(known) = self.physical.get(&name) {
            return known.clone();
        }
        let (subtarget, text) = (&self.book.subtarget, name.as_str());
        let is_tuple = text.contains('_')
            && text.split('_').all(|part| part.ends_with(|last: char| last.is_ascii_digit()));
        let (rows, bits): (SmallVec<[u32; 4]>, _) = match subtarget.role(name) {
            Some(role) => {
                let whole = subtarget.register_for(role).unwrap_or(name);
                let first = u16::from(text.ends_with("_hi"));
                let is_half = first == 1 || text.ends_with("_lo");
                let bits = if is_half { ROW_BITS } else { register_bits(subtarget, name) };
                let rows = first..first + bits.div_ceil(ROW_BITS);
                (rows.map(|position| self.row(whole, position)).collect(), Some(bits))
            }
            None if is_tuple => {
                (text.split('_').map(|part| self.row(part.into(), 0)).collect(), None)
            }
            None => ((0..MAX_BITS / ROW_BITS).map(|each| self.row(name, each)).collect(), None),
        };
        let is_per_lane = bits.map(|_| false);
        let bits = bits.unwrap_or(rows.len() as u16 * ROW_BITS);
        self.physical
            .entry(name)
            .or_insert(RegisterPlace { rows, offset: 0, bits, is_per_lane })
            .clone()
    }

    pub(super) fn with_role(&self, role: Role) -> Option<&RegisterPlace> {
        self.physical.get(&self.book.subtarget.register_for(role)?)
    }

    fn register(&mut self, view: &View, operand: &RegOperand) -> Result<SsaSource, String> {
        let place = match operand.reg {
            Reg::None => return Ok(SsaSource::Constant(0, MAX_BITS)),
            _ if !operand.is_def() && operand.flags.contains(RegFlags::UNDEF) => {
                return Ok(SsaSource::Undefined);
            }
            Reg::Physical(name)
                if let Some(value) = view.subtarget.target.constant_register(name)
                    && !operand.is_def() =>
            {
                return Ok(SsaSource::Constant(value.into(), MAX_BITS));
            }
            Reg::Physical(name) => self.physical(name),
            Reg::Virtual(vreg) => {
                let (first, bits) = (self.first_rows[vreg], view.shape(vreg).bits);
                if bits == 0 {
                    return Err("a register has no class that the target knows".into());
                }
                let rows = (first..first + u32::from(bits.div_ceil(ROW_BITS))).collect();
                RegisterPlace { rows, offset: 0, bits, is_per_lane: Some(!view.is_uniform(vreg)) }
            }
        };
        let Some(index) = operand.subreg else { return Ok(SsaSource::Register(place)) };
        let (offset, bits) = field(view, index, place.bits)?;
        Ok(SsaSource::Register(RegisterPlace { offset, bits, ..place }))
    }

    fn source(
        &mut self,
        view: &View,
        operand: &Operand,
        expected: Option<&OperandInfo>,
    ) -> Result<SsaSource, String> {
        Ok(match (operand, expected) {
            (Operand::Reg(register), _) => return self.register(view, register),
            (&Operand::Imm(value), Some(expected)) => SsaSource::Constant(
                self.book.subtarget.target.immediate_bits(expected, value),
                expected.splat_bits.unwrap_or(MAX_BITS),
            ),
            (&Operand::Imm(value), None) => SsaSource::Constant(value as u128, MAX_BITS),
            (Operand::Symbolic(symbolic), _) => {
                let address = u128::from(mix(symbolic.text()));
                // Stack objects are small, aligned and far apart.
                let is_stack = symbolic.kind == SymbolicKind::FrameIndex;
                SsaSource::Constant(
                    if is_stack { (address & mask(14)) << 16 } else { address },
                    MAX_BITS,
                )
            }
            (Operand::SubRegIndex(index), _) => {
                SsaSource::Constant(mix(index.as_str()).into(), MAX_BITS)
            }
            (Operand::Block(_), _) => SsaSource::Constant(0, MAX_BITS),
        })
    }

    fn phi(&mut self, view: &View, instr: &Instr) -> Result<Phi, String> {
        let first = instr.operands.first().map(|first| self.source(view, first, None));
        let Some(SsaSource::Register(result)) = first.transpose()? else {
            return Err("the result is missing".into());
        };
        let rows = (self.rows..).take(result.rows.len()).collect();
        self.rows += result.rows.len() as u32;
        let incoming = instr.operands[1..].iter().tuples().map(|(value, from)| match from {
            Operand::Block(from) => Ok((*from, self.source(view, value, None)?)),
            _ => Err(String::from("a block is missing")),
        });
        let incoming = incoming.try_collect()?;
        Ok(Phi { shadow: RegisterPlace { rows, ..result.clone() }, result, incoming })
    }

    fn step(
        &mut self,
        view: &View<'a>,
        instr: &'a Instr,
        number: usize,
        poison_cache: &PoisonCache,
    ) -> Result<SsaStep<'a>, String> {
        let (book, info) = (self.book, view.info(instr));
        let described = |index: usize| info.and_then(|info| info.operands.get(index));
        let operands = instr.operands.iter().enumerate();
        let operands: Vec<SsaSource> = operands
            .map(|(index, each)| self.source(view, each, described(index)))
            .try_collect()?;
        for &name in
            info.iter().flat_map(|info| info.implicit_defs.iter().chain(&info.implicit_uses))
        {
            self.physical(name);
        }
        let explicit = instr.operands.iter().take_while(|each| !each.is_implicit()).count();
        let is_register = |index: usize| matches!(operands[index], SsaSource::Register(_));
        let definition = info
            .filter(|info| explicit >= info.operands.len() && (0..info.defs).all(is_register))
            .and_then(|info| Some((info.id, book.definition(info.id)?)));
        let action = match (assembly(view, instr, &operands[..explicit])?, definition) {
            (Some(parts), _) => SsaAction::Assemble(parts),
            (_, Some((opcode, definition))) => {
                let flags = view.flags(instr) & MEANINGFUL;
                let mut known = poison_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
                let open = known.entry((std::ptr::from_ref(book).addr(), opcode, flags));
                let open = open.or_insert_with(|| Arc::new(OpenResults::new(definition, flags)));
                SsaAction::Modelled(definition, open.clone())
            }
            _ => SsaAction::Opaque,
        };
        let traits = info.map_or(Traits::SIDE_EFFECTS, |info| info.traits);
        let target = instr.operands.iter().find_map(|operand| match operand {
            Operand::Block(block) => Some(*block),
            _ => None,
        });
        if traits.contains(Traits::BRANCH) && target.is_none() && !traits.contains(Traits::RETURN) {
            return Err("the branch names no block".into());
        }
        let name_hash =
            mix(info.and_then(|info| book.operation(info)).unwrap_or(instr.opcode.as_str()));
        Ok(SsaStep {
            instr,
            number,
            info,
            traits,
            flags: view.flags(instr),
            action,
            operands,
            target,
            name_hash,
            region: region(instr),
            is_constant_load: instr.plain_access().is_some_and(|each| each.is_constant_load()),
        })
    }
}

/// Whether it only tells LLVM something: where a variable is, or how to schedule.
fn is_remark(instr: &Instr) -> bool {
    instr.is_debug() || instr.opcode.as_str() == "SCHED_BARRIER"
}

/// Random pointers overlap, even where the program promises that they do not. So accesses that are known to be
/// apart see different memory. Only a caller that keeps the originals keeps those facts through every pass.
fn region(instr: &Instr) -> u64 {
    let Some(access) = instr.plain_access().filter(|_| instr.origin.is_some()) else { return 0 };
    // What plain arguments point to may overlap, and the tests for that are then checked too.
    let object = access.object.filter(|object| !matches!(object, Object::Argument(_)));
    // A constant load has a memory of its own already, and a merged one loses these facts.
    if access.is_constant_load() || object.is_none() && access.classes.apart == 0 {
        return 0;
    }
    mix((object, access.classes.apart)) >> REGION_BITS << REGION_BITS
}

fn field(view: &View, index: Name, within: u16) -> Result<(u16, u16), String> {
    let subreg = view.subreg(index).filter(|subreg| subreg.offset + subreg.bits <= within);
    let subreg =
        subreg.ok_or_else(|| format!("`{index}` is not one run of its register's bits"))?;
    Ok((subreg.offset, subreg.bits))
}

/// The parts of the result, if this is one of LLVM's own instructions that only move bits about.
fn assembly(
    view: &View,
    instr: &Instr,
    operands: &[SsaSource],
) -> Result<Option<Vec<Piece>>, String> {
    let Some(SsaSource::Register(result)) = operands.first() else { return Ok(None) };
    let whole = |index: usize| {
        let bits = match &operands[index] {
            SsaSource::Register(place) => place.bits.min(result.bits),
            _ => result.bits,
        };
        (operands[index].clone(), 0, bits)
    };
    let part = |index: usize| match instr.operands[index + 1] {
        Operand::SubRegIndex(name) => field(view, name, result.bits)
            .map(|(offset, bits)| (operands[index].clone(), offset, bits)),
        _ => Err("a subregister index is missing".into()),
    };
    Ok(Some(match (instr.opcode.as_str(), operands.len()) {
        ("IMPLICIT_DEF", 1) => Vec::new(),
        ("COPY", 2) => vec![whole(1)],
        ("INSERT_SUBREG", 4) => vec![whole(1), part(2)?],
        // LLVM 23 has dropped the number after the result.
        ("SUBREG_TO_REG", count @ (3 | 4)) => vec![part(count - 2)?],
        ("REG_SEQUENCE", count) if count % 2 == 1 => {
            (1..count).step_by(2).map(part).try_collect()?
        }
        _ => return Ok(None),
    }))
}
