//! Gives values their registers, and each register a class that suits all of its uses.

use crate::engine::choices::ValueId;
use crate::machine::{ClassId, OperandInfo, Shape, View};
use crate::mir::verify::Fault;
use crate::mir::{Block, Instr, MachineFunction, Name, Operand, RegFlags, RegOperand, VReg, name};
use crate::support::index::IndexVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Location {
    pub vreg: VReg,
    /// The offset and width of a subregister.
    pub part: Option<(u16, u16)>,
}

impl Location {
    pub fn whole(vreg: VReg) -> Self {
        Self { vreg, part: None }
    }

    pub fn part(self, offset: u16, bits: u16) -> Self {
        Self { part: Some((self.part.map_or(0, |(start, _)| start) + offset, bits)), ..self }
    }
}

/// What a reader needs of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Want {
    class: Option<ClassId>,
    takes_part: bool,
}

impl Want {
    pub const ANY: Self = Self { class: None, takes_part: true };
    pub const WHOLE: Self = Self { class: None, takes_part: false };

    pub fn operand(described: &OperandInfo) -> Self {
        Self { class: described.class, takes_part: described.tied_to.is_none() }
    }

    /// For a reader that we know nothing about: what it had.
    pub fn like(view: &View, operand: &RegOperand) -> Self {
        let (class, registers) =
            (operand.vreg().and_then(|vreg| view.class(vreg)), view.subtarget.registers());
        match operand.subreg.and_then(|index| view.subreg(index)) {
            Some(subreg) => Self {
                class: class
                    .and_then(|class| Some(registers.part(class, subreg.offset, subreg.bits)?.1)),
                takes_part: true,
            },
            None => Self { class, takes_part: false },
        }
    }
}

pub(super) struct ResultRegisters<'a> {
    view: &'a View<'a>,
    function: MachineFunction,
    classes: IndexVec<VReg, Option<ClassId>>,
    locations: IndexVec<ValueId, Option<Location>>,
    /// The registers that have a new reader, so that their kill flags may be wrong.
    is_touched: IndexVec<VReg, bool>,
    /// The copies that the instruction being built needs, with what each copies.
    copies: Vec<(Instr, Location, Want, VReg)>,
}

impl<'a> ResultRegisters<'a> {
    pub fn new(view: &'a View<'a>, values: usize) -> Self {
        let input = view.function;
        let outline = |block: &Block| Block {
            number: block.number,
            title: block.title.clone(),
            successors: block.successors.clone(),
            live_ins: block.live_ins.clone(),
            comments_above: block.comments_above.clone(),
            instrs: Vec::new(),
        };
        let function = input.with_blocks(input.blocks.iter().map(outline).collect());
        let classes = input.registers().map(|vreg| view.class(vreg)).collect();
        let is_touched = IndexVec::filled(false, input.registers.len());
        Self {
            view,
            function,
            classes,
            locations: IndexVec::filled(None, values),
            is_touched,
            copies: Vec::new(),
        }
    }

    pub fn set_location(&mut self, value: ValueId, location: Location) {
        self.locations[value] = Some(location);
    }

    pub fn location(&self, value: ValueId) -> Result<Location, Fault> {
        self.locations[value].ok_or_else(|| Fault::new("a value that is read has no register"))
    }

    fn add(&mut self, class: Option<ClassId>) -> VReg {
        self.classes.push(class);
        self.is_touched.push(false);
        self.function.add_register(class.map_or(name!("_"), |class| self.class_name(class)))
    }

    fn class_name(&self, class: ClassId) -> Name {
        self.view.subtarget.registers().classes[class].name.into()
    }

    /// A new register of the same class.
    pub fn twin(&mut self, vreg: VReg) -> VReg {
        self.add(self.classes[vreg])
    }

    /// The register for a result: the one that it had in the input if any, within the class `defined`.
    pub fn for_result(
        &mut self,
        old: Option<VReg>,
        shape: Shape,
        defined: Option<ClassId>,
    ) -> Result<VReg, Fault> {
        let class =
            old.map_or_else(|| self.view.subtarget.class_for(shape), |vreg| self.classes[vreg]);
        let narrowed = class.zip(defined).and_then(|(class, defined)| {
            self.view.subtarget.registers().common_subclass(class, defined)
        });
        let class = narrowed.or(defined).or(class);
        match old {
            Some(vreg) if narrowed.is_some() || defined.is_none() => {
                self.classes[vreg] = class;
                Ok(vreg)
            }
            _ => Ok(self
                .add(Some(class.ok_or_else(|| Fault::new("a new value has no register class"))?))),
        }
    }

    /// The index for a part of `vreg`, which is narrowed to a class that has it.
    pub fn subreg_of(&mut self, vreg: VReg, offset: u16, bits: u16) -> Result<Name, Fault> {
        let operand = self.try_read(Location::whole(vreg).part(offset, bits), Want::ANY);
        operand
            .and_then(|operand| operand.subreg)
            .ok_or_else(|| Fault::new("a register has no such part"))
    }

    pub fn read(&mut self, value: ValueId, want: Want) -> Result<RegOperand, Fault> {
        self.read_at(self.location(value)?, want)
    }

    /// `operand`, of the input, now that `value` holds what its register held.
    pub fn reread(
        &mut self,
        value: ValueId,
        operand: RegOperand,
        want: Want,
    ) -> Result<RegOperand, Fault> {
        let (location, Some(old)) = (self.location(value)?, operand.vreg()) else {
            return Ok(operand);
        };
        if location == Location::whole(old) {
            return Ok(operand);
        }
        let new = match operand.subreg.map(|index| self.view.subreg(index)) {
            None => self.read_at(location, want)?,
            Some(Some(subreg)) => self.read_at(
                location.part(subreg.offset, subreg.bits),
                Want { takes_part: true, ..want },
            )?,
            Some(None) => RegOperand {
                subreg: operand.subreg,
                ..self.read_at(location, Want { class: self.view.class(old), takes_part: false })?
            },
        };
        Ok(RegOperand { flags: operand.flags, tied_def: operand.tied_def, ..new })
    }

    /// Narrows the register's class if it can, and otherwise reads it through a copy.
    fn read_at(&mut self, location: Location, want: Want) -> Result<RegOperand, Fault> {
        if let Some(operand) = self.try_read(location, want) {
            return Ok(operand);
        }
        // Reading one value through two copies could break a limit on distinct registers.
        if let Some(&(.., copy)) =
            self.copies.iter().find(|each| (each.1, each.2) == (location, want))
        {
            return Ok(RegOperand::new(copy, RegFlags::empty()));
        }
        let (subtarget, registers) = (self.view.subtarget, self.view.subtarget.registers());
        let no_class = || Fault::new("no register class suits an operand");
        let source = self.try_read(location, Want::ANY).ok_or_else(no_class)?;
        let found = registers.classes[self.classes[location.vreg].ok_or_else(no_class)?].shape;
        let bits = location.part.map_or(found.bits, |(_, bits)| bits);
        let suits = |bank| {
            let class = subtarget.class_for(Shape { bank, bits })?;
            want.class.map_or(Some(class), |wanted| registers.common_subclass(class, wanted))
        };
        let banks = subtarget.target.banks().iter().filter(|&&bank| {
            subtarget.target.copy_size(found.bank, Shape { bank, bits }).is_some()
        });
        let class = [&found.bank]
            .into_iter()
            .chain(banks)
            .find_map(|&bank| suits(bank))
            .or(want.class)
            .ok_or_else(no_class)?;
        let copy = self.add(Some(class));
        self.copies.push((
            Instr::new(name!("COPY"), [Operand::def(copy), source.into()]),
            location,
            want,
            copy,
        ));
        Ok(RegOperand::new(copy, RegFlags::empty()))
    }

    fn try_read(&mut self, Location { vreg, part }: Location, want: Want) -> Option<RegOperand> {
        let (registers, mut operand) =
            (self.view.subtarget.registers(), RegOperand::new(vreg, RegFlags::empty()));
        match (self.classes[vreg], part, want.class) {
            (Some(class), None, Some(wanted)) if !registers.includes(wanted, class) => {
                self.classes[vreg] = Some(registers.common_subclass(class, wanted)?)
            }
            (_, None, _) => {}
            (class, Some(part), wanted) => {
                let needs_whole =
                    self.view.subtarget.policy.reads_whole_registers && wanted.is_some();
                let (narrowed, subreg) = registers.with_part(
                    class.filter(|_| want.takes_part && !needs_whole)?,
                    part,
                    wanted,
                )?;
                self.classes[vreg] = Some(narrowed);
                operand.subreg = Some(subreg.name.into());
            }
        }
        self.is_touched[vreg] = true;
        Some(operand)
    }

    pub fn take_copies(&mut self) -> Vec<Instr> {
        self.copies.drain(..).map(|(copy, ..)| copy).collect()
    }

    /// How a debug instruction names the value, if it can without changing any class.
    pub fn describe(&self, location: Location) -> Option<RegOperand> {
        let operand = RegOperand::new(location.vreg, RegFlags::empty());
        let Some((offset, bits)) = location.part else { return Some(operand) };
        Some(
            operand.with_subreg(
                self.view
                    .subtarget
                    .registers()
                    .part(self.classes[location.vreg]?, offset, bits)?
                    .0
                    .name,
            ),
        )
    }

    /// Records the classes in the function, and clears the flags in `instrs` that may be stale.
    pub fn finish<'i>(mut self, instrs: impl Iterator<Item = &'i mut Instr>) -> MachineFunction {
        let is_touched = |each: &RegOperand| each.vreg().is_some_and(|vreg| self.is_touched[vreg]);
        // The instruction that showed such a register's class may be gone.
        let lacks_class = |each: &RegOperand| {
            each.flags.contains(RegFlags::UNDEF)
                && !is_touched(each)
                && each
                    .vreg()
                    .is_some_and(|vreg| self.function.registers[vreg].declaration.is_none())
        };
        for instr in instrs {
            instr.clear_flags(RegFlags::KILLED | RegFlags::DEAD, is_touched);
            if instr.regs().any(lacks_class) {
                instr.regs_mut().for_each(|each| each.shows_class |= lacks_class(each));
            }
        }
        for (vreg, &class) in self.classes.entries() {
            let is_new = vreg.index() >= self.view.function.registers.len();
            if let Some(class) = class.filter(|_| is_new || class != self.view.class(vreg)) {
                self.function.registers[vreg].class = Some(self.class_name(class));
            }
        }
        self.function
    }
}
