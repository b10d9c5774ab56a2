//! Makes the moves. Nothing is really moved: it is computed again in the new place, its readers are
//! pointed there, and what is then unread goes.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::{Entry, carried_inputs};
use super::plan::Move;
use super::trace::{Condition, Trace, Way};
use crate::machine::{Role, View};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, VReg, name,
};
use crate::support::index::IndexVec;

/// The chance of an edge that is always taken, as MIR writes it.
const CERTAIN: f64 = (1_u32 << 31) as f64;

type Names = FxHashMap<VReg, VReg>;

/// Code to put in front of an instruction of the input.
struct Insertion {
    place: Place,
    code: Vec<Instr>,
    /// If the code ends with a branch.
    detour: Option<Detour>,
}

/// A new block with loads, and one for the rest of the block that it interrupts.
struct Detour {
    arm: BlockId,
    rest: BlockId,
    chance: f64,
    code: Vec<Instr>,
    /// For each PHI: its result, what the arm loads, and what stands for nothing.
    results: Vec<[VReg; 3]>,
    rejoin: Option<Instr>,
}

struct Editor<'a> {
    view: &'a View<'a>,
    function: MachineFunction,
    insertions: Vec<Insertion>,
    /// What the readers of each register are to read.
    renamed: Names,
    /// The instructions that have been computed again, and may now be unread.
    repeated: FxHashSet<Place>,
}

pub(super) fn apply(view: &View, traces: &[Trace], plan: &[Vec<Move>]) -> MachineFunction {
    let mut editor = Editor {
        view,
        function: view.function.clone(),
        insertions: Vec::new(),
        renamed: Names::default(),
        repeated: FxHashSet::default(),
    };
    for (trace, moves) in traces.iter().zip(plan) {
        moves.chunk_by(|a, b| a.key() == b.key()).for_each(|group| editor.group(trace, group));
    }
    editor.rename();
    let removed = editor.unread();
    editor.rebuild(&removed)
}

fn rename_reads(instr: &mut Instr, names: &Names) {
    let new_name = |each: &RegOperand| names.get(&each.vreg().filter(|_| !each.is_def())?).copied();
    if instr.regs().any(|operand| new_name(operand).is_some()) {
        for operand in instr.regs_mut() {
            operand.reg = new_name(operand).map_or(operand.reg, Reg::Virtual);
        }
    }
}

impl Editor<'_> {
    /// Moves that share a site and a guard.
    fn group(&mut self, trace: &Trace, group: &[Move]) {
        let Move { site, candidate, .. } = group[0];
        let batches = group.iter().map(|each| &trace.batches[each.candidate.batch]);
        let loads = batches.clone().flat_map(|it| it.loads.iter().copied()).sorted().collect_vec();
        let needed = group.iter().flat_map(|each| each.candidate.needed.iter().copied());
        let (mut shared, mut own): (Vec<usize>, Vec<usize>) = trace
            .chain(needed.collect(), site.point)
            .into_iter()
            .partition(|&point| trace.points[point].way == Way::Spine);
        own.extend(&loads);
        own.sort_unstable();
        if candidate.guard.is_none() {
            shared.append(&mut own);
            shared.sort_unstable();
        }
        // Whatever an earlier site has computed is there already, but for flags.
        shared.retain(|&point| {
            let instr = trace.points[point].instr;
            instr.physical_regs().any(|it| it.1.is_def() && !it.1.flags.contains(RegFlags::DEAD))
                || instr.defs().any(|vreg| !self.renamed.contains_key(&vreg))
        });
        let mut renamed = std::mem::take(&mut self.renamed);
        let mut code = self.repeat(trace, &shared, &mut renamed);
        self.renamed = renamed;
        let Some((condition, chance)) = candidate.guard else {
            return self.insertions.push(Insertion { place: site.place, code, detour: None });
        };

        let (mut names, mut inside) = (Names::default(), Vec::new());
        let mut phis = Vec::new();
        if let Some(Entry { latch, body, .. }) = candidate.entry {
            own = trace.chain(loads.clone(), body);
            phis = batches.flat_map(|batch| carried_inputs(trace, batch, body)).collect();
            (names, inside) = self.inputs_from(trace, &phis, latch);
        }
        inside.extend(self.repeat(trace, &own, &mut names));
        let loaded = loads.iter().flat_map(|&load| trace.points[load].instr.defs()).collect_vec();
        let mut results = Vec::new();
        for &old in &loaded {
            let [merged, nothing] = [old; 2].map(|vreg| self.function.add_register_like(vreg));
            code.push(Instr::new(name!("IMPLICIT_DEF"), [Operand::def(nothing)]));
            results.push([merged, names[&old], nothing]);
            self.renamed.insert(old, merged);
        }
        if let Some(entry) = candidate.entry {
            inside.iter_mut().for_each(forget_trip);
            self.first_trip(trace, entry, (&phis, &own), &loaded);
        }
        let [arm, rest] = [(); 2].map(|()| self.function.add_block());
        let rejoin = self.fork(trace, condition, [arm, rest], &mut code);
        let detour = Some(Detour { arm, rest, chance, code: inside, results, rejoin });
        self.insertions.push(Insertion { place: site.place, code, detour });
    }

    /// Copies of some points, which read and add to `names`.
    fn repeat(&mut self, trace: &Trace, points: &[usize], names: &mut Names) -> Vec<Instr> {
        let mut code = Vec::new();
        for &point in points {
            let mut instr = trace.points[point].instr.clone();
            rename_reads(&mut instr, names);
            for operand in instr.regs_mut().filter(|operand| operand.is_def()) {
                if let Some(old) = operand.vreg() {
                    let new = self.function.add_register_like(old);
                    // The first copy comes before all the others, so it serves every reader.
                    names.entry(old).or_insert(new);
                    *operand = RegOperand::new(new, operand.flags);
                }
            }
            self.repeated.insert(trace.points[point].place);
            code.push(instr);
        }
        code
    }

    /// What each of some PHIs takes from one block, and the copies that give it the PHI's class.
    fn inputs_from(&mut self, trace: &Trace, phis: &[usize], from: BlockId) -> (Names, Vec<Instr>) {
        let (mut names, mut copies) = (Names::default(), Vec::new());
        for phi in phis.iter().map(|&phi| trace.points[phi].instr) {
            let Some((result, input)) = phi.defs().next().zip(phi.input_from(from)) else {
                continue;
            };
            let class = |vreg| self.function.register_class(vreg);
            let as_it_is = input.whole_read().filter(|&it| class(it) == class(result));
            let name = as_it_is.unwrap_or_else(|| {
                let copy = self.function.add_register_like(result);
                copies.push(Instr::new(name!("COPY"), [Operand::def(copy), input.clone()]));
                copy
            });
            names.insert(result, name);
        }
        (names, copies)
    }

    /// Makes the loads before the loop too, and has the header choose between those and the latch's.
    fn first_trip(
        &mut self,
        trace: &Trace,
        entry: Entry,
        (phis, chain): (&[usize], &[usize]),
        loaded: &[VReg],
    ) {
        let (mut names, mut code) = self.inputs_from(trace, phis, entry.place.block);
        code.extend(self.repeat(trace, chain, &mut names));
        code.iter_mut().for_each(forget_trip);
        self.insertions.push(Insertion { place: entry.place, code, detour: None });
        let mut code = Vec::new();
        for &old in loaded {
            let current = self.function.add_register_like(old);
            let next = self.renamed.insert(old, current).unwrap_or(old);
            code.push(phi(current, [(names[&old], entry.place.block), (next, entry.latch)]));
        }
        let place = Place { index: 0, ..trace.points[0].place };
        self.insertions.insert(0, Insertion { place, code, detour: None });
    }

    /// Ends `code` with a branch to `arm` if the condition holds. Returns what must start `rest`.
    fn fork(
        &mut self,
        trace: &Trace,
        condition: Condition,
        [arm, rest]: [BlockId; 2],
        code: &mut Vec<Instr>,
    ) -> Option<Instr> {
        match condition {
            Condition::Branch { point, wanted } => {
                let writer = trace.inputs(point).collect_vec();
                code.extend(self.repeat(trace, &writer, &mut Names::default()));
                let [taken, other] = if wanted { [arm, rest] } else { [rest, arm] };
                let original = trace.points[point].instr;
                let mut branch = Instr::new(original.opcode, original.operands.iter().cloned());
                branch.operands[0] = Operand::Block(taken);
                code.extend([branch.beside(original), jump(other)]);
                None
            }
            Condition::Lanes { mask, wanted, saved } => {
                let mut mask = Operand::from(mask);
                if !wanted {
                    let inverse = self.function.add_register_like(saved);
                    let opcode = format!("S_XOR_B{}", self.view.subtarget.lanes);
                    let operands = [Operand::def(inverse), mask, Operand::Imm(-1), clobber("scc")];
                    code.push(Instr::new(opcode.as_str(), operands));
                    mask = Operand::read(inverse);
                }
                let saved = self.function.add_register_like(saved);
                let lanes = [clobber("exec"), clobber("scc"), Operand::implicit("exec")];
                let split = [Operand::def(saved), mask, Operand::Block(rest)];
                code.push(Instr::new(name!("SI_IF"), split.into_iter().chain(lanes.clone())));
                code.push(jump(arm));
                Some(Instr::new(
                    name!("SI_END_CF"),
                    [Operand::read(saved)].into_iter().chain(lanes),
                ))
            }
        }
    }

    fn rename(&mut self) {
        let old = self.function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        let new = self.insertions.iter_mut().flat_map(|Insertion { code, detour, .. }| {
            code.iter_mut().chain(detour.iter_mut().flat_map(|detour| &mut detour.code))
        });
        old.chain(new).for_each(|instr| rename_reads(instr, &self.renamed));
    }

    /// Those of the repeated instructions that nothing needs any more.
    fn unread(&self) -> FxHashSet<Place> {
        let mut reads = IndexVec::filled(0_u32, self.function.registers.len());
        let new = self.insertions.iter().flat_map(|Insertion { code, detour, .. }| {
            code.iter().chain(detour.iter().flat_map(|detour| &detour.code))
        });
        for instr in self.function.all_instrs().chain(new).filter(|instr| !instr.is_debug()) {
            instr.uses().for_each(|vreg| reads[vreg] += 1);
        }
        let mut removed = FxHashSet::default();
        for &block in self.view.cfg.reverse_postorder.iter().rev() {
            // The roles of the physical registers that a later instruction reads.
            let mut read: Vec<Option<Role>> = Vec::new();
            let is_open = self.view.cfg.successors[block].iter();
            let is_open =
                is_open.into_iter().any(|it| !self.function.blocks[it.0].live_ins.is_empty());
            for (index, instr) in self.function.instrs(block).iter().enumerate().rev() {
                let roles = |is_def: bool| {
                    let own = instr.physical_regs().filter(move |it| it.1.is_def() == is_def);
                    own.map(|(register, _)| self.view.subtarget.role(register))
                };
                let is_needed = instr.defs().any(|vreg| reads[vreg] > 0)
                    || roles(true).any(|role| is_open || read.contains(&role));
                if !is_needed && self.repeated.contains(&Place { block, index }) {
                    instr.uses().for_each(|vreg| reads[vreg] -= 1);
                    removed.insert(Place { block, index });
                } else if !instr.is_debug() {
                    // The flag is written whole. A register of another role may have parts.
                    let sets_flag = roles(true).contains(&Some(Role::Flag));
                    read.retain(|&role| !sets_flag || role != Some(Role::Flag));
                    let new = roles(false).filter(|role| !read.contains(role)).collect_vec();
                    read.extend(new);
                }
            }
        }
        removed
    }

    /// Puts the insertions in, and splits each block at its detours.
    fn rebuild(mut self, removed: &FxHashSet<Place>) -> MachineFunction {
        self.insertions.sort_by_key(|insertion| insertion.place);
        self.retarget_phis();
        let input = self.view.function;
        let mut insertions = FxHashMap::default();
        for insertion in std::mem::take(&mut self.insertions) {
            insertions.entry(insertion.place).or_insert_with(Vec::new).push(insertion);
        }
        let mut gone = FxHashSet::default();
        self.function.layout.clear();
        for block in input.blocks() {
            let mut old = std::mem::take(&mut self.function.blocks[block].instrs).into_iter();
            let mut home = block;
            self.function.layout.push(block);
            for index in 0..=input.instrs(block).len() {
                let place = Place { block, index };
                for insertion in insertions.remove(&place).unwrap_or_default() {
                    home = self.insert(home, insertion);
                }
                match old.next() {
                    Some(instr) if removed.contains(&place) => gone.extend(instr.defs()),
                    instr => self.function.blocks[home].instrs.extend(instr),
                }
            }
            if home != block {
                self.set_edges(home, &self.view.cfg.successors[block]);
            }
        }
        self.function.clear_kills(|_| true);
        self.function.forget_in_debug(|vreg| gone.contains(&vreg));
        self.function
    }

    /// A block's edges will leave from its last part.
    fn retarget_phis(&mut self) {
        let detours = self.insertions.iter().filter_map(|it| Some((it.place, it.detour.as_ref()?)));
        let last: FxHashMap<BlockId, BlockId> =
            detours.map(|(place, detour)| (place.block, detour.rest)).collect();
        let old = self.function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        let new = self.insertions.iter_mut().flat_map(|insertion| &mut insertion.code);
        for phi in old.chain(new).filter(|it| it.incoming().any(|it| last.contains_key(&it.1))) {
            for operand in &mut phi.operands {
                if let Operand::Block(from) = operand {
                    *from = last.get(from).copied().unwrap_or(*from);
                }
            }
        }
    }

    /// Returns the block in which the code goes on.
    fn insert(&mut self, home: BlockId, Insertion { code, detour, .. }: Insertion) -> BlockId {
        self.function.blocks[home].instrs.extend(code);
        let Some(Detour { arm, rest, chance, code, results, rejoin }) = detour else { return home };
        self.set_edges(home, &[(arm, chance), (rest, 1.0 - chance)]);
        self.set_edges(arm, &[(rest, 1.0)]);
        self.function.blocks[arm].instrs = code.into_iter().chain([jump(rest)]).collect();
        let phis = results.into_iter().map(|[to, yes, no]| phi(to, [(no, home), (yes, arm)]));
        self.function.blocks[rest].instrs = phis.chain(rejoin).collect();
        self.function.layout.extend([arm, rest]);
        rest
    }

    fn set_edges(&mut self, block: BlockId, edges: &[(BlockId, f64)]) {
        let edges = edges.iter().map(|&(to, chance)| (to, Some((chance * CERTAIN) as u32)));
        self.function.blocks[block].successors = Some(edges.collect());
    }
}

fn phi(result: VReg, inputs: [(VReg, BlockId); 2]) -> Instr {
    let inputs = inputs.into_iter().flat_map(|it| [Operand::read(it.0), Operand::Block(it.1)]);
    Instr::new(name!("PHI"), [Operand::def(result)].into_iter().chain(inputs))
}

fn jump(to: BlockId) -> Instr {
    Instr::new(name!("S_BRANCH"), [Operand::Block(to)])
}

fn clobber(register: &str) -> Operand {
    RegOperand::new(register, RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::DEAD).into()
}

/// A memory operand's pointer is that of the trip in which it stands.
fn forget_trip(instr: &mut Instr) {
    if !instr.accesses().is_empty() {
        instr.change_accesses(|access| access.names_pointer = false);
    }
}
