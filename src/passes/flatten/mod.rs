//! Makes short divergent branches straight code, with selects for their PHIs.
//!
//! A wave mostly runs both arms of such a branch anyway, and pays for switching lanes off and on.
//! Without the branch, the e-graph also sees through the PHIs, and can share what the arms compute.
//!
//! The lanes that took an arm compute what they did before. The others now run it too, which
//! [`speculation`] allows only where nothing can tell. A value of an arm leaves it only through a PHI
//! of the join, since the arm dominates nothing after it, and the select gives each lane the input of
//! the way that it took. The mask that the branch saved must have no reader but the end of the branch.

mod refusal;
mod region;
mod speculation;

use self::refusal::Obstacle;
use self::region::{Region, RegionStep};
use self::speculation::Speculation;
use super::{Failure, Pass, Run};
use crate::cost::{Tariff, in_weights};
use crate::machine::{ClassId, LaneEffect, OpcodeInfo, Shape, Traits, View};
use crate::mir::{
    Block, BlockId, Instr, MachineFunction, Name, Operand, Place, Reg, RegFlags, RegOperand, VReg,
    name,
};
use crate::report::Change;
use crate::support::index::IndexVec;

pub(crate) struct Flatten;

struct Flattener<'a> {
    view: &'a View<'a>,
    selector: &'a OpcodeInfo,
    function: MachineFunction,
    /// The block that now holds each block's code.
    homes: IndexVec<BlockId, BlockId>,
    /// What the block being built has so far.
    code: Vec<Instr>,
}

impl Pass for Flatten {
    fn name(&self) -> &'static str {
        "flatten"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let lanes = view.subtarget.target.lanes();
        let Some(selector) =
            lanes.and_then(|lanes| view.subtarget.opcode_named(lanes.select_opcode()))
        else {
            return Ok(None);
        };
        let regions = regions(view, run, selector.operands[0].shape());
        if regions.is_empty() {
            return Ok(None);
        }
        if view.has_whole_wave_code() {
            regions.iter().for_each(|region| refuse(view, run, region.head, Obstacle::WholeWave));
            return Ok(None);
        }
        let function = view.function.clone();
        let homes = view.function.blocks.ids().collect();
        let mut flattener = Flattener { view, selector, function, homes, code: Vec::new() };
        let mut following = IndexVec::filled(None, view.function.blocks.len());
        for pair in view.function.layout.windows(2) {
            following[pair[0]] = Some(pair[1]);
        }
        for region in &regions {
            if flattener.flatten(region, following[region.join]).is_none() {
                refuse(view, run, region.head, Obstacle::Phi);
                return Ok(None);
            }
        }
        record(view, run, &regions);
        Ok(Some(flattener.finish()))
    }
}

/// The outermost regions, each after those that lead to it.
fn regions<'a, 'r: 'a>(view: &'a View<'a>, run: &mut Run<'r>, word: Shape) -> Vec<Region<'a>> {
    let mut speculation = Speculation::new(view, run.book);
    let mut regions = Vec::new();
    let mut is_inside = IndexVec::filled(false, view.function.blocks.len());
    for &head in &view.cfg.reverse_postorder {
        if is_inside[head] {
            continue;
        }
        match region::find(&mut speculation, head, word) {
            Ok(region) => {
                for step in &region.steps {
                    if let RegionStep::Code(block) = *step {
                        is_inside[block] = true;
                    }
                }
                regions.push(region);
            }
            Err(obstacle) => refuse(view, run, head, obstacle),
        }
    }
    regions
}

/// Says why the block keeps its divergent branch, if it has one.
fn refuse(view: &View, run: &mut Run, block: BlockId, obstacle: Obstacle) {
    let mut instrs = view.function.instrs(block).iter();
    if run.is_watched()
        && let Some(index) =
            instrs.position(|instr| view.lane_effect(instr) == Some(LaneEffect::Split))
    {
        run.refuse_at(view.function, Place { block, index }, obstacle);
    }
}

/// Adds what the regions save to the report.
fn record(view: &View, run: &mut Run, regions: &[Region]) {
    let tariff = Tariff::new(view, &run.book.library.weights);
    run.count(regions.len());
    for region in regions {
        let saved = in_weights(tariff.cost(region.head, region.gain));
        run.report.cost[0] += saved;
        if !run.options.explains {
            continue;
        }
        let phis = region.steps.iter().filter_map(|step| match *step {
            RegionStep::Copy(phi, _) | RegionStep::Select { phi, .. } => Some(phi),
            RegionStep::Code(_) => None,
        });
        let removed: Vec<Instr> = region.control.iter().copied().chain(phis).cloned().collect();
        run.report.changes.push(Change {
            before: removed.iter().map(|instr| view.function.display(instr).to_string()).collect(),
            removed,
            saved,
            is_flattening: true,
            ..Change::at(view.function.blocks[region.head].number)
        });
    }
}

/// Whether the instruction goes with the edges around its block.
fn is_control(view: &View, instr: &Instr) -> bool {
    instr.is_phi() || view.has_trait(instr, Traits::TERMINATOR) || is_rejoin(view, instr)
}

fn is_rejoin(view: &View, instr: &Instr) -> bool {
    matches!(view.lane_effect(instr), Some(LaneEffect::Rejoin(_)))
}

impl Flattener<'_> {
    /// `following` is the block after the region's join in the input's layout.
    fn flatten(&mut self, region: &Region, following: Option<BlockId>) -> Option<()> {
        let view = self.view;
        let home = self.homes[region.head];
        self.code = std::mem::take(&mut self.function.blocks[home].instrs);
        // An earlier region may have added a jump, which the view knows only if the input has one.
        let jump = view.subtarget.target.lanes()?.jump_opcode();
        let is_end = |instr: &&Instr| {
            instr.is_debug() || instr.opcode == jump || view.has_trait(instr, Traits::TERMINATOR)
        };
        let ends = self.code.len() - self.code.iter().rev().take_while(is_end).count();
        let notes: Vec<Instr> = self.code.drain(ends..).filter(Instr::is_debug).collect();
        self.code.extend(notes);
        for step in &region.steps {
            match *step {
                RegionStep::Code(block) => {
                    // What a debug instruction says in an arm holds only in some lanes.
                    let instrs = self.absorb(block, home).instrs.into_iter();
                    self.code.extend(
                        instrs.filter(|instr| !instr.is_debug() && !is_control(view, instr)),
                    );
                }
                RegionStep::Copy(phi, from) => self.push(
                    phi,
                    name!("COPY"),
                    [Operand::def(phi.defs().next()?), Operand::read(from)],
                ),
                RegionStep::Select { phi, mask, no, yes } => self.select(phi, [no, yes, mask])?,
            }
        }
        let Block { instrs, successors, .. } = self.absorb(region.join, home);
        self.code
            .extend(instrs.into_iter().filter(|instr| !instr.is_phi() && !is_rejoin(view, instr)));
        // The block that the join fell into may not come after the head.
        let last = view.function.instrs(region.join).iter().rfind(|instr| !instr.is_debug())?;
        let is_successor = |next: &BlockId| view.cfg.predecessors[*next].contains(&region.join);
        if let Some(next) =
            following.filter(|_| !view.has_trait(last, Traits::BARRIER)).filter(is_successor)
        {
            self.push(last, jump, [Operand::Block(next)]);
        }
        let block = &mut self.function.blocks[home];
        (block.instrs, block.successors) = (std::mem::take(&mut self.code), successors);
        Some(())
    }

    fn absorb(&mut self, block: BlockId, home: BlockId) -> Block {
        self.homes[block] = home;
        let empty = Block { number: self.function.blocks[block].number, ..Block::default() };
        std::mem::replace(&mut self.function.blocks[block], empty)
    }

    fn push(&mut self, origin: &Instr, opcode: Name, operands: impl IntoIterator<Item = Operand>) {
        self.code.push(Instr::new(opcode, operands).beside(origin));
    }

    /// Selects a word at a time. The copies that fit each register to its operand cost nothing.
    fn select(&mut self, phi: &Instr, [no, yes, mask]: [VReg; 3]) -> Option<()> {
        let view = self.view;
        let info = self.selector;
        let result = phi.defs().next()?;
        let registers = view.subtarget.registers();
        let word = info.operands[0].shape();
        let shape = Shape { bank: word.bank, ..view.shape(result) };
        let word_class = view.subtarget.class_for(word)?;
        let whole_class = view.subtarget.class_for(shape)?;
        let wanted = info.sources().iter().rfind(|operand| operand.default.is_none())?;
        let mask_class =
            registers.common_subclass(view.subtarget.class_for(wanted.shape())?, wanted.class?)?;
        let mask = self.copy(phi, (mask, None), mask_class);
        let wholes = [no, yes].map(|vreg| self.copy(phi, (vreg, None), whole_class));
        let mut parts = Vec::new();
        for offset in (0..shape.bits).step_by(word.bits.into()) {
            let index = match shape == word {
                true => None,
                false => Some(Name::from(registers.part(whole_class, offset, word.bits)?.0.name)),
            };
            let words = wholes.map(|vreg| self.copy(phi, (vreg, index), word_class));
            let mut values = words.into_iter().chain([mask]).map(Operand::read);
            let sources = info
                .sources()
                .iter()
                .filter_map(|operand| operand.default.map(Operand::Imm).or_else(|| values.next()));
            let implicit =
                info.implicit_uses.iter().map(|&name| Operand::implicit(Reg::Physical(name)));
            let part = self.function.add_register(registers.classes[word_class].name);
            self.push(
                phi,
                info.name,
                [Operand::def(part)].into_iter().chain(sources).chain(implicit),
            );
            parts.extend([Operand::read(part)].into_iter().chain(index.map(Operand::SubRegIndex)));
        }
        if shape != word {
            let whole = self.function.add_register(registers.classes[whole_class].name);
            self.push(phi, name!("REG_SEQUENCE"), [Operand::def(whole)].into_iter().chain(parts));
            parts = vec![Operand::read(whole)];
        }
        self.push(phi, name!("COPY"), [Operand::def(result)].into_iter().chain(parts));
        Some(())
    }

    fn copy(
        &mut self,
        origin: &Instr,
        (from, subreg): (VReg, Option<Name>),
        class: ClassId,
    ) -> VReg {
        let name = Name::from(self.view.subtarget.registers().classes[class].name);
        if subreg.is_none() && self.function.register_class(from) == Some(name) {
            return from;
        }
        let to = self.function.add_register(name);
        let from = RegOperand { subreg, ..RegOperand::new(from, RegFlags::empty()) };
        self.push(origin, name!("COPY"), [Operand::def(to), from.into()]);
        to
    }

    fn finish(mut self) -> MachineFunction {
        self.function.layout.retain(|&block| self.homes[block] == block);
        for instr in self.function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
            // A select may read what an arm read last.
            instr.clear_flags(RegFlags::KILLED, |_| true);
            if !instr.is_phi() {
                continue;
            }
            for operand in &mut instr.operands {
                if let Operand::Block(from) = operand {
                    *from = self.homes[*from];
                }
            }
        }
        self.function
    }
}
