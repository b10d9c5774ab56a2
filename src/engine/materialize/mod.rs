//! Turns a solution back into instructions, each at the site of its value.
//!
//! Nothing is decided here. Each candidate was found legal at its site, and reads only values that
//! dominate that site and are good in its lanes. Sites keep their order, and so do all effects. So
//! writing each live value's choice at its site gives SSA that computes what the input does.
//!
//! What is left to get right is spelling: a register of a class that suits all its readers, flags
//! that no longer hold, and debug instructions whose value has gone. Where that fails, the result is a
//! [`Fault`], and the input stays.

mod accesses;
mod debug;
mod flags;
mod pseudos;
mod registers;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::registers::{Location, ResultRegisters, Want};
use super::choices::{Choices, Form, NewOperand, ValueId, ValueKind};
use super::egraph::Site;
use super::extract::Solution;
use super::lower::Lowered;
use crate::engine::egraph::SiteKind;
use crate::machine::{OpcodeInfo, OperandInfo, Role, Traits};
use crate::mir::verify::Fault;
use crate::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand, VReg,
    name,
};
use crate::support::bits::mask;
use crate::support::index::{Idx, IndexVec};

/// An instruction of the result, and where it comes from.
pub(crate) struct Placed {
    pub instr: Instr,
    /// The value that it computes, if it is new or changed.
    pub rewrite: Option<ValueId>,
    /// The position in the block of the input's instruction that it stands at.
    pub index: usize,
}

pub(crate) struct Materialized {
    /// The input's blocks and attributes, with the new registers and no instructions.
    pub function: MachineFunction,
    pub blocks: IndexVec<BlockId, Vec<Placed>>,
}

struct Emitter<'e, 'a> {
    lowered: &'e Lowered<'a>,
    choices: &'e Choices,
    solution: &'e Solution,
    registers: ResultRegisters<'e>,
    /// For a helper whose second result is read too, the register of that.
    siblings: FxHashMap<ValueId, VReg>,
    blocks: IndexVec<BlockId, Vec<Placed>>,
}

pub(crate) fn materialize(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
) -> Result<Materialized, Fault> {
    let input = lowered.view.function;
    let blocks = input.blocks.iter().map(|block| Vec::with_capacity(block.instrs.len())).collect();
    let mut this = Emitter {
        lowered,
        choices,
        solution,
        registers: ResultRegisters::new(lowered.view, choices.values.len()),
        siblings: FxHashMap::default(),
        blocks,
    };
    let live: Vec<ValueId> =
        choices.values.ids().filter(|&value| solution.is_live(value)).collect();
    live.iter().try_for_each(|&value| this.locate(value))?;
    for at_site in live.chunk_by(|&a, &b| choices.values[a].site == choices.values[b].site) {
        // The site's own instruction goes last, since it may set the flag for those after it.
        for kinds in [&[ValueKind::Helper, ValueKind::Result][..], &[ValueKind::Site]] {
            at_site
                .iter()
                .filter(|&&value| kinds.contains(&choices.values[value].kind))
                .try_for_each(|&value| this.emit(value))?;
        }
    }
    this.rewrite_phis()?;
    this.restore_debug_instrs();
    let Emitter { registers, mut blocks, .. } = this;
    let function = registers.finish(blocks.iter_mut().flatten().map(|placed| &mut placed.instr));
    let mut result = Materialized { function, blocks };
    result.expand_pseudos(lowered.view);
    Ok(result)
}

impl<'e, 'a> Emitter<'e, 'a> {
    fn site(&self, value: ValueId) -> (&'e Site, &'a Instr) {
        let site = &self.lowered.sites[self.choices.values[value].site];
        (site, &self.lowered.view.function.instrs(site.block)[site.index])
    }

    fn form(&self, value: ValueId) -> (&'e Form, &'e [ValueId]) {
        let candidate = self.solution.chosen[value];
        (&self.choices.candidates[candidate].form, self.choices.inputs(candidate))
    }

    /// Decides which register, or which part of one, holds the value.
    fn locate(&mut self, id: ValueId) -> Result<(), Fault> {
        let (value, subtarget) = (&self.choices.values[id], self.lowered.view.subtarget);
        let location = match self.form(id) {
            (Form::Same, &[input]) => self.registers.location(input)?,
            (Form::Part(offset), &[input]) => {
                self.registers.location(input)?.part(*offset, value.shape.bits)
            }
            (Form::Sibling, &[first]) => {
                if let (Form::Instr { opcode, .. }, false) =
                    (self.form(first).0, self.siblings.contains_key(&first))
                {
                    let defined = subtarget.info(*opcode).operands[1].class;
                    self.siblings.insert(
                        first,
                        self.registers.for_result(value.vreg, value.shape, defined)?,
                    );
                }
                Location::whole(
                    *self
                        .siblings
                        .get(&first)
                        .ok_or_else(|| Fault::new("a second result has no instruction"))?,
                )
            }
            _ if value.vreg.is_none() && value.kind != ValueKind::Helper => return Ok(()),
            (form, _) => {
                let defined = match *form {
                    Form::Instr { opcode, result, .. } => {
                        let info = subtarget.info(opcode);
                        info.operands[..info.defs]
                            .get(usize::from(result))
                            .and_then(|each| each.class)
                    }
                    _ => None,
                };
                Location::whole(self.registers.for_result(value.vreg, value.shape, defined)?)
            }
        };
        self.registers.set_location(id, location);
        Ok(())
    }

    fn emit(&mut self, value: ValueId) -> Result<(), Fault> {
        let ((site, original), (form, inputs)) = (self.site(value), self.form(value));
        let result = || self.registers.location(value).map(|location| location.vreg);
        let mut instr = match *form {
            Form::Result | Form::Sibling | Form::Same | Form::Part(_) => return Ok(()),
            Form::Original => self.original(value, original, &[])?,
            Form::Patched(ref sources) => {
                self.original(value, original, self.choices.operands(sources))?
            }
            Form::Instr { opcode, result, flags, ref operands } => self
                .instruction(
                    value,
                    self.lowered.view.subtarget.info(opcode),
                    result.into(),
                    self.choices.operands(operands),
                )?
                .with_flags(flags),
            Form::Copy => Instr::new(
                name!("COPY"),
                [Operand::def(result()?), self.registers.read(inputs[0], Want::ANY)?.into()],
            ),
            Form::Sequence | Form::Insert(_) => {
                let vreg = result()?;
                let (opcode, mut offset) = if let Form::Insert(offset) = *form {
                    (name!("INSERT_SUBREG"), offset)
                } else {
                    (name!("REG_SEQUENCE"), 0)
                };
                let mut operands = vec![Operand::def(vreg)];
                for (position, &input) in inputs.iter().enumerate() {
                    if position == 0 && *form != Form::Sequence {
                        operands.push(self.registers.read(input, Want::WHOLE)?.into());
                        continue;
                    }
                    let bits = self.choices.values[input].shape.bits;
                    operands.extend([
                        self.registers.read(input, Want::ANY)?.into(),
                        Operand::SubRegIndex(self.registers.subreg_of(vreg, offset, bits)?),
                    ]);
                    offset += bits;
                }
                Instr::new(opcode, operands)
            }
        };
        if *form != Form::Original {
            let is_successor = self.choices.values[value].kind == ValueKind::Site;
            let accessed = self.accessed_bytes(form);
            let takes_place = accessed.is_some()
                || matches!(form, Form::Patched(_))
                || is_successor && site.kind != SiteKind::Load;
            instr = if takes_place { instr.in_place_of(original) } else { instr.beside(original) };
            if let Some(bytes) = accessed {
                self.resize_access(&mut instr, original, bytes, is_successor);
            }
        }
        // Others may rely on the bits that were known of its result, so those must not be open.
        let facts = self.choices.values[value].class.map(|class| &self.lowered.graph[class]);
        if facts.is_some_and(|facts| facts.known.unknown != mask(facts.shape.bits)) {
            instr.flags -= InstrFlags::PERMISSIONS;
        }
        if let Some(block) = self.choices.values[value].hoisted_to {
            let end = self.lowered.view.function.instrs(block).len();
            self.place_copies(block, end, original);
            self.place_last(block, end, original, vec![instr], Some(value));
            return Ok(());
        }
        // The copies go before the flag's producer, which must stay next to its reader.
        self.place_copies(site.block, site.index, original);
        if let Some(&flag) =
            inputs.last().filter(|&&input| self.choices.values[input].kind == ValueKind::Flag)
            && !self.keep_flag(flag, site.block)
        {
            self.emit(flag)?;
        }
        self.blocks[site.block].push(Placed {
            instr,
            rewrite: (*form != Form::Original).then_some(value),
            index: site.index,
        });
        if let Some((register, taker)) = self.scratch_result(value) {
            let vreg = match taker {
                Some(vreg) => self.own_result(value, vreg),
                None => self.registers.location(value)?.vreg,
            };
            let copy = Instr::new(
                name!("COPY"),
                [Operand::def(vreg), Operand::read(Reg::Physical(register))],
            );
            self.blocks[site.block].push(Placed {
                instr: copy.beside(original),
                rewrite: None,
                index: site.index,
            });
        }
        Ok(())
    }

    /// The scratch register, if the value's new instruction leaves a result there. With it
    /// comes the input's register for that result, if the value is not the result itself.
    fn scratch_result(&self, value: ValueId) -> Option<(Name, Option<VReg>)> {
        let (subtarget, &Form::Instr { opcode, result, .. }) =
            (self.lowered.view.subtarget, self.form(value).0)
        else {
            return None;
        };
        let (info, is_value) = (subtarget.info(opcode), self.choices.values[value].class.is_some());
        let taker = self.site(value).1.defs().nth(info.defs).filter(|_| !is_value);
        let is_there = taker.is_some() || is_value && usize::from(result) == info.defs;
        let register = subtarget.implicit_result(info).filter(|_| is_there)?;
        (subtarget.role(register) == Some(Role::Scratch))
            .then(|| (subtarget.target.implicit_register(register), taker))
    }

    /// Adds the copies that reading operands needed.
    fn place_copies(&mut self, block: BlockId, index: usize, reader: &Instr) {
        let copies = self.registers.take_copies();
        if !copies.is_empty() {
            self.place_last(block, index, reader, copies, None);
        }
    }

    /// Adds instructions for `reader` at the end of the block, but before its branches.
    fn place_last(
        &mut self,
        block: BlockId,
        index: usize,
        reader: &Instr,
        instrs: Vec<Instr>,
        rewrite: Option<ValueId>,
    ) {
        let placed = &mut self.blocks[block];
        let stays_last =
            |each: &&Placed| self.lowered.view.has_trait(&each.instr, Traits::TERMINATOR);
        let mut end = placed.len() - placed.iter().rev().take_while(stays_last).count();
        let is_bundled = |at: usize| {
            placed.get(at).map_or(reader, |each| &each.instr).flags.contains(InstrFlags::BUNDLED)
        };
        while end > 0 && is_bundled(end) {
            end -= 1;
        }
        let index = placed.get(end).map_or(index, |next| next.index);
        let new =
            instrs.into_iter().map(|instr| Placed { instr: instr.beside(reader), rewrite, index });
        placed.splice(end..end, new);
    }

    /// The register that the site's instruction defines in place of `vreg`.
    fn own_result(&mut self, value: ValueId, vreg: VReg) -> VReg {
        let holder = self.choices.registers[vreg]
            .filter(|&holder| holder != value && self.solution.is_live(holder));
        let is_taken = holder.is_some_and(|holder| *self.form(holder).0 != Form::Result);
        if is_taken { self.registers.twin(vreg) } else { vreg }
    }

    /// The input's instruction, with each source replaced that `patches` does not keep.
    fn original(
        &mut self,
        value: ValueId,
        original: &Instr,
        patches: &[NewOperand],
    ) -> Result<Instr, Fault> {
        let mut instr = original.clone();
        if instr.is_phi() {
            return Ok(instr);
        }
        if self.site(value).0.node.is_some() {
            instr.flags -= self.lowered.graph.book.dropped_flags();
        }
        let info = self.lowered.view.info(original);
        let takes_parts = [name!("COPY"), name!("REG_SEQUENCE")].contains(&instr.opcode);
        for (index, operand) in original.operands.iter().enumerate() {
            let patch =
                info.and_then(|info| Some((info, patches.get(index.checked_sub(info.defs)?)?)));
            if let Some((info, &source)) = patch.filter(|patch| *patch.1 != NewOperand::Kept) {
                instr.operands[index] = self.source(&info.operands[index], source)?;
                continue;
            }
            let Some((operand, vreg)) =
                operand.as_reg().and_then(|operand| operand.vreg().map(|vreg| (operand, vreg)))
            else {
                continue;
            };
            let mut new = *operand;
            if operand.is_def() {
                new.reg = self.own_result(value, vreg).into();
            } else if let Some(input) = self.choices.registers[vreg].filter(|_| operand.is_read()) {
                let described = info
                    .and_then(|info| info.operands.get(index))
                    .filter(|each| each.class.is_some() && !operand.is_implicit());
                let want = match described {
                    Some(described)
                        if self.site(value).0.node.is_some()
                            && self.lowered.view.operand_bits(operand) == described.bits =>
                    {
                        Want::operand(described)
                    }
                    _ if takes_parts && !operand.is_implicit() => Want::ANY,
                    _ => Want::like(self.lowered.view, operand),
                };
                new = self.registers.reread(input, *operand, want)?;
            }
            if new != *operand {
                instr.operands[index] = new.into();
            }
        }
        Ok(instr)
    }

    fn instruction(
        &mut self,
        value: ValueId,
        info: &OpcodeInfo,
        result: usize,
        sources: &[NewOperand],
    ) -> Result<Instr, Fault> {
        let (subtarget, (site, original)) = (self.lowered.view.subtarget, self.site(value));
        let is_shared = self.choices.values[value].class.is_none();
        let mut own = original.defs().filter(|_| is_shared);
        let mut operands = Vec::with_capacity(info.operands.len() + 2);
        for (index, described) in info.operands[..info.defs].iter().enumerate() {
            let (vreg, mut flags) = match own.next() {
                Some(vreg) => (self.own_result(value, vreg), RegFlags::DEF),
                None if index == result => (self.registers.location(value)?.vreg, RegFlags::DEF),
                None if let Some(&second) = self.siblings.get(&value) => (second, RegFlags::DEF),
                None => (
                    self.registers.for_result(None, described.shape(), described.class)?,
                    RegFlags::DEF | RegFlags::DEAD,
                ),
            };
            flags.set(RegFlags::EARLY_CLOBBER, described.early_clobber);
            operands.push(RegOperand::new(vreg, flags).into());
        }
        for (described, source) in info.sources().iter().zip(sources) {
            operands.push(self.source(described, *source)?);
        }
        let keeps_flag =
            (site.writes & site.live_after).contains(crate::engine::egraph::Clobbers::FLAG);
        if let Some(at) =
            info.flag_result.filter(|_| if is_shared { keeps_flag } else { result == info.defs })
        {
            operands[at] = self.flag_result();
        }
        let implicit = |register, flags| {
            RegOperand::new(
                Reg::Physical(subtarget.target.implicit_register(register)),
                flags | RegFlags::IMPLICIT,
            )
            .into()
        };
        for &register in &info.implicit_defs {
            let is_kept = match subtarget.role(register) {
                Some(Role::Flag) if !is_shared => result == info.defs,
                Some(Role::Flag) => site.live_after.contains(crate::engine::egraph::Clobbers::FLAG),
                Some(Role::Scratch) if self.scratch_result(value).is_some() => true,
                Some(Role::Scratch) => {
                    site.live_after.contains(crate::engine::egraph::Clobbers::SCRATCH)
                }
                _ => true,
            };
            operands.push(implicit(
                register,
                if is_kept { RegFlags::DEF } else { RegFlags::DEF | RegFlags::DEAD },
            ));
        }
        operands.extend(
            info.implicit_uses.iter().map(|&register| implicit(register, RegFlags::empty())),
        );
        Ok(Instr::new(info.name, operands))
    }

    fn source(&mut self, described: &OperandInfo, source: NewOperand) -> Result<Operand, Fault> {
        let lanes = || self.lowered.view.subtarget.register_for(Role::Lanes);
        Ok(match source {
            NewOperand::Value(input) => {
                self.registers.read(input, Want::operand(described))?.into()
            }
            NewOperand::Imm(value) => described.constant(value),
            NewOperand::Other(number) => self.lowered.graph.operands[number as usize].clone(),
            NewOperand::Lanes => Operand::read(lanes().map_or(Reg::None, Reg::Physical)),
            NewOperand::Flag => Operand::read(self.flag_register()),
            NewOperand::Undefined => Operand::undefined(self.registers.for_result(
                None,
                described.shape(),
                described.class,
            )?),
            NewOperand::Kept => return Err(Fault::new("a new instruction has no operand to keep")),
        })
    }

    /// A PHI's inputs are read at the ends of other blocks, so they are rewritten last.
    fn rewrite_phis(&mut self) -> Result<(), Fault> {
        for block in self.blocks.ids() {
            for position in
                0..self.blocks[block].iter().take_while(|placed| placed.instr.is_phi()).count()
            {
                let mut phi = self.blocks[block][position].instr.clone();
                let edges: SmallVec<[usize; 4]> =
                    (1..phi.operands.len().saturating_sub(1)).step_by(2).collect();
                for index in edges {
                    let [Operand::Reg(operand), Operand::Block(from)] =
                        phi.operands[index..index + 2]
                    else {
                        continue;
                    };
                    if let Some(input) = operand
                        .vreg()
                        .filter(|_| operand.is_read())
                        .and_then(|vreg| self.choices.registers[vreg])
                    {
                        phi.operands[index] =
                            self.registers.reread(input, operand, Want::WHOLE)?.into();
                        self.place_copies(
                            from,
                            self.lowered.view.function.instrs(from).len(),
                            &phi,
                        );
                    }
                }
                self.blocks[block][position].instr = phi;
            }
        }
        Ok(())
    }
}

impl Materialized {
    pub fn into_function(mut self) -> MachineFunction {
        for (index, placed) in self.blocks.iter_mut().enumerate() {
            self.function.blocks[BlockId::new(index)].instrs =
                placed.drain(..).map(|placed| placed.instr).collect();
        }
        self.function
    }
}
