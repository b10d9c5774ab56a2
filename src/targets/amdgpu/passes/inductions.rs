//! Steps a loop's per-lane pointer on the scalar unit.
//!
//! LLVM gives a loop one 64-bit PHI for each stream of accesses. Where it starts as a uniform address plus a
//! 32-bit offset for each lane, and takes uniform steps, the uniform part is an induction of its own. The old pointer is then
//! that plus the offset, on every trip and modulo 2^64. The rules turn this sum into a scalar base for each access.

use itertools::Itertools;

use crate::analysis::DefUse;
use crate::machine::{Role, Shape, Traits, View};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, RegFlags, RegOperand, VReg, name,
};
use crate::passes::{Failure, Pass, Purpose, Run, require};
use crate::targets::amdgpu::{SGPR, VGPR};

/// How many sums a pointer's start may be made of.
const MAX_TERMS: usize = 4;

pub(super) struct ScalarInductions;

/// 32 bits, seen through copies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Constant(i32),
    /// By its number in a register.
    Of(VReg, u16),
}

/// The low word and the high one.
type Pair = [Word; 2];

struct Pointer {
    phi: Place,
    entry: BlockId,
    latch: BlockId,
    bases: Vec<Pair>,
    offset: Word,
    step: Pair,
}

struct Reader<'a> {
    view: &'a View<'a>,
    def_use: &'a DefUse<'a>,
    header: BlockId,
}

impl Pass for ScalarInductions {
    fn name(&self) -> &'static str {
        "scalar-inductions"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let is_pointer = |vreg| view.shape(vreg).bits == 64 && !view.is_uniform(vreg);
        let phis = view.loops.loops.iter().flat_map(|each| {
            let phis = view.function.instrs(each.header).iter().take_while(|instr| instr.is_phi());
            let indices = phis.positions(|phi| phi.defs().all(is_pointer));
            indices.map(|index| Place { block: each.header, index })
        });
        let phis = phis.collect_vec();
        if phis.is_empty() || view.loops.irreducible || view.has_whole_wave_code() {
            return Ok(None);
        }
        let def_use = DefUse::new(view.function);
        let mut writer = None;
        for phi in phis {
            match (Reader { view, def_use: &def_use, header: phi.block }).pointer(phi) {
                Ok(pointer) => {
                    let new =
                        || Writer { view, function: view.function.clone(), added: Vec::new() };
                    writer.get_or_insert_with(new).replace(&pointer);
                    run.count(1);
                }
                Err(why) => run.refuse_at(view.function, phi, why),
            }
        }
        Ok(writer.map(|Writer { mut function, mut added, .. }| {
            added.sort_by_key(|each| each.0);
            function.insert_all(added);
            function.clear_kills(|_| true);
            function
        }))
    }
}

impl Reader<'_> {
    fn pointer(&self, phi: Place) -> Result<Pointer, &'static str> {
        const SHAPE: &str = "it is not stepped once on each trip, by a uniform amount that the loop does not change";
        let view = self.view;
        let instr = view.function.instr(phi);
        let own = instr.defs().next().ok_or(SHAPE)?;
        let inputs = instr.incoming().sorted_by_key(|it| view.cfg.is_retreating(it.1, phi.block));
        let ((first, entry), (next, latch)) = inputs.collect_tuple().ok_or(SHAPE)?;
        require(
            view.cfg.is_retreating(latch, phi.block) && !view.cfg.is_retreating(entry, phi.block),
            SHAPE,
        )?;
        let summands = self.pair(next).and_then(|next| self.summands(next)).ok_or(SHAPE)?;
        let step = match summands.iter().position(|&it| it == [Word::Of(own, 0), Word::Of(own, 1)])
        {
            Some(position) => summands[1 - position],
            None => return Err(SHAPE),
        };
        require(step.iter().all(|&word| self.is_uniform(word) && self.is_invariant(word)), SHAPE)?;

        let code = view.function.code().filter(|(place, _)| self.is_inside(place.block));
        let accesses = code.filter(|(_, access)| is_global_access_at(view, access, own)).count();
        let is_only_address = accesses > 0
            && self.def_use.reads(own) as usize <= accesses + 2
            && next.whole_read().is_some_and(|next| self.def_use.reads(next) == 1);
        require(is_only_address, "it has other readers than global accesses")?;

        const START: &str = "it does not start as a uniform address plus 32 bits for each lane";
        let mut pending = vec![self.pair(first).ok_or(START)?];
        let mut bases = Vec::new();
        let mut offsets = Vec::new();
        while let Some(term) = pending.pop() {
            if term.iter().all(|&word| self.is_uniform(word)) {
                bases.push(term);
            } else if term[1] == Word::Constant(0) {
                offsets.push(term[0]);
            } else {
                pending.extend(self.summands(term).ok_or(START)?);
            }
            require(pending.len() + bases.len() <= MAX_TERMS, START)?;
        }
        let (&[offset], false) = (&offsets[..], bases.is_empty()) else { return Err(START) };
        let has_room =
            [entry, latch].iter().all(|&block| last_place_without_flag(view, block).is_some());
        require(
            has_room && view.function.blocks[phi.block].live_ins.is_empty(),
            "SCC is in use throughout",
        )?;
        Ok(Pointer { phi, entry, latch, bases, offset, step })
    }

    fn is_inside(&self, block: BlockId) -> bool {
        self.view.loops.innermost[self.header].is_some_and(|id| self.view.loops.contains(id, block))
    }

    fn is_uniform(&self, word: Word) -> bool {
        !matches!(word, Word::Of(vreg, _) if !self.view.is_uniform(vreg))
    }

    fn is_invariant(&self, word: Word) -> bool {
        !matches!(word, Word::Of(vreg, _) if self.def_use.place(vreg).is_none_or(|it| self.is_inside(it.block)))
    }

    /// Not from a loop that has ended, whose lanes may have kept the values of different trips.
    fn definition(&self, vreg: VReg) -> Option<&Instr> {
        let place = self.def_use.place(vreg)?;
        let loops = &self.view.loops;
        let is_current =
            loops.innermost[place.block].is_none_or(|id| loops.contains(id, self.header));
        is_current.then(|| self.view.function.instr(place))
    }

    fn pair(&self, operand: &Operand) -> Option<Pair> {
        Some([self.word(operand, 0)?, self.word(operand, 1)?])
    }

    /// Recurses once for each copy.
    fn word(&self, operand: &Operand, number: u16) -> Option<Word> {
        let read = match operand {
            &Operand::Imm(value) => return Some(Word::Constant((value >> (32 * number)) as i32)),
            _ => operand.as_reg().filter(|read| read.is_read())?,
        };
        let vreg = read.vreg()?;
        let number = self.view.operand_words(read).start + number;
        let inner = self.definition(vreg).and_then(|instr| match instr.opcode.as_str() {
            "COPY"
            | "S_MOV_B32"
            | "V_MOV_B32_e32"
            | "S_MOV_B64"
            | "S_MOV_B64_IMM_PSEUDO"
            | "V_MOV_B64_PSEUDO" => self.word(instr.operands.get(1)?, number),
            "REG_SEQUENCE" => instr.operands[1..].iter().tuples().find_map(|(part, index)| {
                let &Operand::SubRegIndex(index) = index else { return None };
                let place = self.view.subreg(index).filter(|it| it.bits.is_multiple_of(32))?;
                let within =
                    number.checked_sub(place.offset / 32).filter(|&it| it < place.bits / 32)?;
                self.word(part, within)
            }),
            _ => None,
        });
        inner.or(Some(Word::Of(vreg, number)))
    }

    /// The two terms of a 64-bit sum.
    fn summands(&self, sum: Pair) -> Option<[Pair; 2]> {
        let [Word::Of(low, 0), Word::Of(high, number)] = sum else { return None };
        let [first, second] = [self.definition(low)?, self.definition(high)?];
        match (&first.operands[..], &second.operands[..]) {
            ([_, a, count, b, ..], _) if first.opcode == name!("V_LSHL_ADD_U64_e64") => {
                let is_sum =
                    (low, 1) == (high, number) && self.word(count, 0)? == Word::Constant(0);
                Some([self.pair(a)?, self.pair(b)?]).filter(|_| is_sum)
            }
            (
                [x, carry, a0, b0, Operand::Imm(0), ..],
                [y, _, a1, b1, carried, Operand::Imm(0), ..],
            ) => {
                let is_sum = [first.opcode, second.opcode]
                    == [name!("V_ADD_CO_U32_e64"), name!("V_ADDC_U32_e64")]
                    && [x.vreg(), y.vreg()] == [Some(low), Some(high)]
                    && carried.whole_read().is_some_and(|it| Some(it) == carry.vreg());
                let terms = [
                    [self.word(a0, 0)?, self.word(a1, 0)?],
                    [self.word(b0, 0)?, self.word(b1, 0)?],
                ];
                is_sum.then_some(terms)
            }
            _ => None,
        }
    }
}

fn is_global_access_at(view: &View, instr: &Instr, address: VReg) -> bool {
    let is_access =
        ["GLOBAL_LOAD_", "GLOBAL_STORE_"].iter().any(|it| instr.opcode.as_str().starts_with(it));
    let position =
        view.info(instr).filter(|_| is_access).and_then(|info| info.operand_index("vaddr"));
    position.and_then(|it| instr.operands.get(it)?.whole_read()) == Some(address)
}

/// The last place before the block's branches at which SCC holds nothing, if only its test follows that.
fn last_place_without_flag(view: &View, block: BlockId) -> Option<Place> {
    let code = view.function.instrs(block);
    let end =
        code.iter().position(|it| view.has_trait(it, Traits::TERMINATOR)).unwrap_or(code.len());
    let reads = |instr: &Instr| {
        instr
            .physical_regs()
            .any(|it| it.1.is_read() && view.subtarget.role(it.0) == Some(Role::Flag))
    };
    if view.cfg.successors[block]
        .iter()
        .any(|edge| !view.function.blocks[edge.0].live_ins.is_empty())
    {
        return None;
    } else if !code[end..].iter().any(reads) {
        return Some(Place { block, index: end });
    }
    let index = code[..end].iter().rposition(|instr| view.writes(instr, Role::Flag))?;
    let repeats =
        view.cfg.successors[block].iter().any(|edge| view.cfg.is_retreating(block, edge.0));
    (repeats && !reads(&code[index])).then_some(Place { block, index })
}

struct Writer<'a> {
    view: &'a View<'a>,
    function: MachineFunction,
    added: Vec<(Place, Instr)>,
}

impl Writer<'_> {
    fn register(&mut self, shape: Shape) -> VReg {
        let subtarget = self.view.subtarget;
        let class = subtarget.class_for(shape).expect("each bank has words and pairs");
        self.function.add_register(subtarget.registers().classes[class].name)
    }

    /// The word in a register of its own.
    fn fetch(&mut self, at: Place, word: Word, bank: crate::machine::Bank) -> VReg {
        let instr = match word {
            Word::Constant(value) => {
                let result = self.register(Shape { bank: SGPR, bits: 32 });
                Instr::new(name!("S_MOV_B32"), [Operand::def(result), Operand::Imm(value.into())])
            }
            Word::Of(vreg, number) => {
                let result = self.register(Shape { bank, bits: 32 });
                let whole = RegOperand::new(vreg, RegFlags::empty());
                let is_word = vreg.index() < self.view.function.registers.len()
                    && self.view.shape(vreg).bits == 32;
                let read = if is_word {
                    whole
                } else {
                    whole.with_subreg(format!("sub{number}").as_str())
                };
                Instr::new(name!("COPY"), [Operand::def(result), read.into()])
            }
        };
        let result = instr.defs().next().expect("it defines the word");
        self.added.push((at, instr));
        result
    }

    fn join(&mut self, at: Place, result: VReg, [low, high]: [VReg; 2]) {
        let indices = [name!("sub0"), name!("sub1")].map(Operand::SubRegIndex);
        let parts = [low, high].map(Operand::read).into_iter().interleave(indices);
        self.added.push((
            at,
            Instr::new(name!("REG_SEQUENCE"), [Operand::def(result)].into_iter().chain(parts)),
        ));
    }

    fn scalar_sum(&mut self, at: Place, terms: &[Pair]) -> VReg {
        let mut total = terms[0].map(|word| self.fetch(at, word, SGPR));
        for term in &terms[1..] {
            let term = term.map(|word| self.fetch(at, word, SGPR));
            let sum = [(); 2].map(|()| self.register(Shape { bank: SGPR, bits: 32 }));
            let flag = |flags| Operand::from(RegOperand::new("scc", RegFlags::IMPLICIT | flags));
            let half = |it: usize| {
                [Operand::def(sum[it]), Operand::read(total[it]), Operand::read(term[it])]
            };
            let low = half(0).into_iter().chain([flag(RegFlags::DEF)]);
            let high = half(1)
                .into_iter()
                .chain([flag(RegFlags::DEF | RegFlags::DEAD), flag(RegFlags::empty())]);
            self.added.extend([
                (at, Instr::new(name!("S_ADD_U32"), low)),
                (at, Instr::new(name!("S_ADDC_U32"), high)),
            ]);
            total = sum;
        }
        let result = self.register(Shape { bank: SGPR, bits: 64 });
        self.join(at, result, total);
        result
    }

    fn replace(&mut self, pointer: &Pointer) {
        let view = self.view;
        let Pointer { phi, entry, latch, .. } = *pointer;
        let [before, after] =
            [entry, latch].map(|it| last_place_without_flag(view, it).expect("it was found"));
        let base = self.register(Shape { bank: SGPR, bits: 64 });
        let words = [Word::Of(base, 0), Word::Of(base, 1)];
        let first = self.scalar_sum(before, &pointer.bases);

        let opening = view.function.instrs(phi.block).iter();
        let top = Place {
            index: opening.take_while(|it| it.is_phi() || it.opcode == name!("SI_END_CF")).count(),
            ..phi
        };
        let [low, high, offset] =
            [words[0], words[1], pointer.offset].map(|word| self.fetch(top, word, VGPR));
        let sum = [(); 2].map(|()| self.register(Shape { bank: VGPR, bits: 32 }));
        let mask = if view.subtarget.lanes == 32 { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" };
        let [carry, unread] = [(); 2].map(|()| self.function.add_register(mask));
        let end = [Operand::Imm(0), Operand::implicit("exec")];
        let lower =
            [Operand::def(sum[0]), Operand::def(carry), Operand::read(low), Operand::read(offset)];
        let upper = [
            Operand::def(sum[1]),
            Operand::def(unread),
            Operand::read(high),
            Operand::Imm(0),
            Operand::read(carry),
        ];
        self.added.push((
            top,
            Instr::new(name!("V_ADD_CO_U32_e64"), lower.into_iter().chain(end.clone())),
        ));
        self.added.push((top, Instr::new(name!("V_ADDC_U32_e64"), upper.into_iter().chain(end))));
        let own = view.function.instr(phi).defs().next().expect("it is a PHI");
        self.join(top, own, sum);

        let next = self.scalar_sum(after, &[words, pointer.step]);
        let inputs =
            [(first, entry), (next, latch)].map(|it| [Operand::read(it.0), Operand::Block(it.1)]);
        let operands = [Operand::def(base)].into_iter().chain(inputs.into_iter().flatten());
        *self.function.instr_mut(phi) = Instr::new(name!("PHI"), operands);
    }
}
