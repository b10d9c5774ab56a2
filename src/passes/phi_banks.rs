//! Keeps accumulators in the bank where they are computed.
//!
//! A PHI or a load cannot be built anew by the rules, so its bank is chosen here. It gets a result in
//! the bank, with a copy out after it, and a PHI gets a copy in for each input. Constants and sequences
//! are copied in part by part. Only copies are added, and the rules then remove those that go straight back.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Failure, Pass, Purpose, Run};
use crate::analysis::DefUse;
use crate::machine::{Bank, ClassId, Role, Shape, Traits, View};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, RegFlags, RegOperand, VReg, name,
};

const WORD: u16 = 32;

/// For accumulators in this bank.
pub(crate) struct PhiBanks(pub Bank);

impl Pass for PhiBanks {
    fn name(&self) -> &'static str {
        "phi-banks"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        if !view.function.registers().any(|vreg| view.shape(vreg).bank == self.0) {
            return Ok(None);
        }
        let flow = Flow::new(view, self.0);
        let mut edit = Edit { flow: &flow, function: view.function.clone(), new: Vec::new() };
        let mut copies_out = Vec::new();
        let mut count = 0;
        for (place, instr) in view.function.code() {
            let Some(result) = instr.defs().next() else { continue };
            if flow.is_inside(result) {
                count += usize::from(edit.split_copy(place, instr));
            } else if flow.has_moved(instr, result)
                && let Some(class) = flow.class(view.shape(result).bits)
            {
                let mut after = Place { index: place.index + 1, ..place };
                if instr.is_phi() {
                    edit.copy_inputs(place, instr);
                    after = after_prologue(view, place.block);
                }
                let class = view.subtarget.registers().classes[class].name;
                copies_out.push((after, edit.function.copy_result(place, class)));
                count += 1;
            } else if instr.is_phi() {
                run.refuse_at(view.function, place, "too little of its traffic is with the bank");
            }
        }
        if count == 0 {
            return Ok(None);
        }
        run.count(count);
        // At one place, a copy in may read a copy out.
        copies_out.append(&mut edit.new);
        edit.function.insert_all(copies_out);
        edit.function.clear_kills(|_| true);
        Ok(Some(edit.function))
    }
}

/// Why a value can be had in the bank without a copy from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Constant,
    /// It comes from the bank, but for any parts that are constants.
    Bank,
}

/// Which values come from the bank, and which go to it.
struct Flow<'a> {
    view: &'a View<'a>,
    bank: Bank,
    def_use: DefUse<'a>,
    has_whole_wave_code: bool,
    sources: FxHashMap<VReg, Source>,
}

impl<'a> Flow<'a> {
    fn new(view: &'a View<'a>, bank: Bank) -> Self {
        let def_use = DefUse::new(view.function);
        let has_whole_wave_code = view.has_whole_wave_code();
        let mut this =
            Self { view, bank, def_use, has_whole_wave_code, sources: FxHashMap::default() };
        let wanted = this.wanted(|_| true);
        let only_wanted = this.wanted(|vreg| this.def_use.reads(vreg) == 1);
        // An outer loop's PHI may depend on an inner one's, which comes later.
        loop {
            let known = this.sources.len();
            for (place, instr) in view.function.code() {
                let Some(result) = instr.defs().next() else { continue };
                let source = if this.is_inside(result)
                    || instr.is_phi() && this.suits_phi(place, result, wanted.contains(&result))
                    || only_wanted.contains(&result) && this.can_load_inside(instr)
                {
                    Some(Source::Bank)
                } else {
                    this.inherited(instr, result)
                };
                this.sources.extend(source.map(|source| (result, source)));
            }
            if this.sources.len() == known {
                return this;
            }
        }
    }

    fn is_inside(&self, vreg: VReg) -> bool {
        self.view.shape(vreg).bank == self.bank
    }

    fn class(&self, bits: u16) -> Option<ClassId> {
        self.view.subtarget.class_for(Shape { bank: self.bank, bits })
    }

    fn source(&self, operand: &RegOperand) -> Option<Source> {
        self.sources.get(&operand.vreg()?).copied()
    }

    /// Whether a part can be copied where its sequence was. After a divergent loop, a uniform register
    /// is not what each lane copied from it. And LLVM picks a whole-wave result's class by its copies.
    fn can_copy_later(&self, part: &RegOperand) -> bool {
        let is_per_lane = part.vreg().is_some_and(|vreg| !self.view.is_uniform(vreg));
        self.class(self.view.operand_bits(part)).is_some()
            && (self.source(part).is_some() || is_per_lane && !self.has_whole_wave_code)
    }

    /// Whether this is a PHI or a load that is to have its result in the bank.
    fn has_moved(&self, instr: &Instr, result: VReg) -> bool {
        !is_copy_or_sequence(instr) && self.sources.get(&result) == Some(&Source::Bank)
    }

    /// The registers that reach the bank through copies, sequences and PHIs, by way of such as `passes` accepts.
    fn wanted(&self, passes: impl Fn(VReg) -> bool) -> FxHashSet<VReg> {
        let mut found = FxHashSet::default();
        let mut stack = self.view.function.registers().filter(|&v| self.is_inside(v)).collect_vec();
        while let Some(vreg) = stack.pop() {
            let Some(instr) = self.def_use.definition(vreg) else { continue };
            if instr.is_phi() || is_copy_or_sequence(instr) {
                stack.extend(instr.uses().filter(|&input| passes(input) && found.insert(input)));
            }
        }
        found
    }

    /// Whether all inputs come from the bank, or else some do, the result goes there, and no copy enters a loop.
    fn suits_phi(&self, place: Place, result: VReg, is_wanted: bool) -> bool {
        let view = self.view;
        let mut has_all = true;
        let mut has_some = false;
        for (input, block) in phi_inputs(view.function.instr(place)) {
            let source = self.source(&input);
            if source.is_none() && view.cfg.is_retreating(block, place.block) {
                return false;
            }
            has_all &= source == Some(Source::Bank);
            has_some |= source == Some(Source::Bank);
        }
        (has_all || has_some && is_wanted)
            && !view.is_uniform(result)
            && self.class(view.shape(result).bits).is_some()
    }

    /// An atomic's result, and one that is tied, must be in the bank of a source.
    fn can_load_inside(&self, instr: &Instr) -> bool {
        self.view.info(instr).is_some_and(|info| {
            info.traits & (Traits::LOAD | Traits::STORE) == Traits::LOAD
                && info.defs == 1
                && info.operands[0].bank.overlaps(self.bank)
                && instr.regs().all(|operand| operand.tied_def.is_none())
                && info.operands.iter().all(|operand| operand.tied_to.is_none())
        })
    }

    /// The source of what a move, a copy or a sequence gives.
    fn inherited(&self, instr: &Instr, result: VReg) -> Option<Source> {
        let view = self.view;
        let shape = view.shape(result);
        if instr.opcode == name!("IMPLICIT_DEF")
            || matches!(instr.operands.get(1), Some(Operand::Imm(_)))
                && view.subtarget.movers(shape).any(|mover| mover.name == instr.opcode)
        {
            return Some(Source::Constant);
        }
        if !is_copy_or_sequence(instr) {
            return None;
        }
        let mut source = None;
        let mut bits = 0;
        for part in instr.regs().filter(|each| !each.is_def() && !each.is_implicit()) {
            self.class(view.operand_bits(part))?;
            source = source.max(Some(self.source(part)?));
            bits += view.operand_bits(part);
        }
        source.filter(|_| bits == shape.bits)
    }

    /// The parts of a sequence or a wide constant outside the bank, each with its index, if any has a source.
    fn parts(&self, whole: RegOperand) -> Option<Vec<(RegOperand, Operand)>> {
        let view = self.view;
        let mut vreg = Operand::from(whole).whole_read()?;
        let mut instr = self.def_use.definition(vreg)?;
        while instr.opcode == name!("COPY") && !self.is_inside(vreg) {
            vreg = instr.operands[1].whole_read()?;
            instr = self.def_use.definition(vreg)?;
        }
        let bits = view.shape(vreg).bits;
        match &instr.operands[1..] {
            _ if self.is_inside(vreg) => None,
            pairs if instr.opcode == name!("REG_SEQUENCE") => {
                let pairs = pairs.iter().take_while(|operand| !operand.is_implicit()).tuples();
                let parts: Vec<_> = pairs
                    .map(|(part, index)| Some((*part.as_reg()?, index.clone())))
                    .collect::<Option<_>>()?;
                let gains = parts.iter().any(|(part, _)| self.source(part).is_some());
                (gains && parts.iter().all(|(part, _)| self.can_copy_later(part))).then_some(parts)
            }
            [Operand::Imm(_), ..]
                if bits > WORD && self.sources.get(&vreg) == Some(&Source::Constant) =>
            {
                let mut words = Vec::new();
                for offset in (0..bits).step_by(WORD.into()) {
                    let (index, _) =
                        view.subtarget.registers().part(view.class(vreg)?, offset, WORD)?;
                    let word = RegOperand::new(vreg, RegFlags::empty()).with_subreg(index.name);
                    words.push((word, Operand::SubRegIndex(index.name.into())));
                }
                Some(words)
            }
            _ => None,
        }
    }
}

/// The function as it is being changed, and the instructions to insert at the end.
struct Edit<'a> {
    flow: &'a Flow<'a>,
    function: MachineFunction,
    new: Vec<(Place, Instr)>,
}

impl Edit<'_> {
    /// Has a copy into the bank go part by part, if it can. Returns whether it could.
    fn split_copy(&mut self, place: Place, instr: &Instr) -> bool {
        let Some(&Operand::Reg(source)) = instr.operands.get(1) else { return false };
        let has_parts = instr.opcode == name!("COPY") && self.flow.parts(source).is_some();
        if has_parts {
            self.function.instr_mut(place).operands[1] = self.copy_in(source, place, instr);
        }
        has_parts
    }

    fn copy_inputs(&mut self, place: Place, phi: &Instr) {
        let view = self.flow.view;
        for (position, (input, block)) in phi_inputs(phi).enumerate() {
            let code = view.function.instrs(block).iter();
            let index = code.take_while(|each| !view.has_trait(each, Traits::TERMINATOR)).count();
            let copy = self.copy_in(input, Place { block, index }, phi);
            self.function.instr_mut(place).operands[1 + 2 * position] = copy;
        }
    }

    /// Brings a value into the bank, in front of `place`.
    fn copy_in(&mut self, source: RegOperand, place: Place, reader: &Instr) -> Operand {
        let view = self.flow.view;
        let Some(class) = self.flow.class(view.operand_bits(&source)) else { return source.into() };
        let result = self.function.add_register(view.subtarget.registers().classes[class].name);
        let mut instr = Instr::new(name!("COPY"), [Operand::def(result), source.into()]);
        if let Some(parts) = self.flow.parts(source) {
            instr = Instr::new(name!("REG_SEQUENCE"), [Operand::def(result)]);
            for (part, index) in parts {
                instr.operands.extend([self.copy_in(part, place, reader), index]);
            }
        }
        self.new.push((place, instr.beside(reader)));
        Operand::read(result)
    }
}

fn is_copy_or_sequence(instr: &Instr) -> bool {
    instr.opcode == name!("COPY") || instr.opcode == name!("REG_SEQUENCE")
}

fn phi_inputs(phi: &Instr) -> impl Iterator<Item = (RegOperand, BlockId)> {
    phi.operands[1..].iter().tuples().filter_map(|pair| match pair {
        (Operand::Reg(input), Operand::Block(block)) => Some((*input, *block)),
        _ => None,
    })
}

/// The first place after the block's PHIs at which all of its lanes are active.
fn after_prologue(view: &View, block: BlockId) -> Place {
    let code = view.function.instrs(block);
    let length = code.iter().take_while(|instr| is_prologue(view, instr)).count();
    let last = code[..length].iter().rposition(|instr| !instr.is_debug());
    Place { block, index: last.map_or(0, |last| last + 1) }
}

fn is_prologue(view: &View, instr: &Instr) -> bool {
    let rejoins = view.writes(instr, Role::Lanes) && !view.has_trait(instr, Traits::TERMINATOR);
    instr.is_phi() || instr.is_debug() || rejoins
}
