//! One block after LLVM's scheduler: what its instructions ask of the chip, and the registers that they need.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::dependences::{self, Dependences};
use crate::analysis::{Copies, Footprint, Occupied};
use crate::cost::gpu::{Arrival, Wave, Work};
use crate::machine::{Bank, Chip, Lanes, Unit, View};
use crate::mir::{BlockId, Instr, Operand, Reg, RegFlags, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// One 32-bit word of a virtual register.
type Word = (VReg, u16);

/// The kinds of register that are counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    Vector,
    /// Per-lane registers that ordinary arithmetic cannot use.
    Accumulator,
    Scalar,
}

/// A number of words for each [`File`].
pub(crate) type Counts = [i32; 3];

/// What one word holds from one write to the next.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub file: File,
    /// By their positions, in order.
    pub readers: SmallVec<[u32; 2]>,
    pub is_live_out: bool,
    /// For one that an earlier block loads: it may still be in flight. It is taken to arrive just
    /// when the given order first reads it, so that a new order gains nothing by reading it sooner.
    pub arrival: Arrival,
}

impl Value {
    pub fn is_needed(&self) -> bool {
        self.is_live_out || !self.readers.is_empty()
    }
}

/// An instruction. It names values by their numbers, each once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub work: Work,
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 2]>,
    /// Whether it writes a physical register that is then read, and so had best stay near its reader,
    /// or is inline assembly.
    pub is_anchored: bool,
    /// Whether it is a load of which only a part is used.
    pub has_unread_words: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Region {
    /// In the order of the block, without its debug instructions.
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    /// The words that are live at its end.
    pub live_out: Counts,
    /// For each node, once they have been [found](Self::find_dependences).
    pub before: Vec<Dependences>,
}

impl Region {
    /// One for each block of a function on a GPU. A register that may be in either per-lane file counts in `either`.
    pub fn all(view: &View, lanes: &dyn Lanes, either: File) -> IndexVec<BlockId, Self> {
        let words = |vreg| Footprint { words: view.shape(vreg).bits.div_ceil(32), padding: 0 };
        let Occupied { mut liveness, registers, .. } = Occupied::new(view, Copies::Kept, words);
        let ends: IndexVec<BlockId, usize> =
            view.function.blocks().map(|block| liveness.span(block).end).collect();
        let mut live_out: IndexVec<BlockId, Vec<Word>> = IndexVec::filled(Vec::new(), ends.len());
        liveness.visit(|live| {
            if live.points.end == ends[live.block] && !live.points.is_empty() {
                live_out[live.block].push((registers[live.register], live.word));
            }
        });
        let loads = view.function.all_instrs().filter(|instr| {
            view.info(instr).and_then(|info| info.issue).is_some_and(|it| it.unit == Unit::Memory)
        });
        let loaded = loads.flat_map(Instr::defs).collect();
        let reader = Reader { view, chip: lanes.chip(), main: lanes.main_bank(), either, loaded };
        view.function.blocks().map(|block| reader.region(block, &live_out[block])).collect()
    }

    pub fn find_dependences(&mut self, view: &View, block: BlockId) {
        self.before = dependences::in_block(view, &code(view, block).collect::<Vec<_>>());
    }

    /// A load's words that nothing reads are still taken until it has arrived, so its first reader reads them too.
    fn hold_unread_words(&mut self, loads: &[usize]) {
        for &load in loads {
            let writes = self.nodes[load].writes.clone();
            let readers =
                writes.iter().filter_map(|&value| self.values[value as usize].readers.first());
            let Some(&first) = readers.min() else { continue };
            for value in writes {
                if !self.values[value as usize].is_needed() {
                    self.values[value as usize].readers.push(first);
                    self.nodes[first as usize].reads.push(value);
                    self.nodes[load].has_unread_words = true;
                }
            }
        }
    }

    /// The words that are live before each node in the given order, and after the last.
    pub fn profile(&self) -> Vec<Counts> {
        let mut live = self.live_out;
        let mut profile = vec![live; self.nodes.len() + 1];
        for (position, node) in self.nodes.iter().enumerate().rev() {
            for value in node.writes.iter().map(|&value| &self.values[value as usize]) {
                live[value.file as usize] -= i32::from(value.is_needed());
            }
            for value in node.reads.iter().map(|&value| &self.values[value as usize]) {
                let is_last =
                    !value.is_live_out && value.readers.last() == Some(&(position as u32));
                live[value.file as usize] += i32::from(is_last);
            }
            profile[position] = live;
        }
        profile
    }

    /// The most words that are live at once in the given order.
    pub fn peak(&self) -> Counts {
        self.profile().into_iter().fold([0; 3], most)
    }

    /// The cycles that one wave takes in the given order.
    pub fn cycles(&self, chip: &Chip) -> u32 {
        let mut clock = Clock::new(self, chip);
        self.nodes.iter().for_each(|node| clock.issue(node));
        clock.finish(self)
    }
}

/// The greater count of each file.
pub(crate) fn most(a: Counts, b: Counts) -> Counts {
    std::array::from_fn(|file| a[file].max(b[file]))
}

/// A wave on its way through a region.
pub(super) struct Clock<'a> {
    pub wave: Wave<'a>,
    /// By value.
    arrivals: Vec<Arrival>,
}

impl<'a> Clock<'a> {
    pub fn new(region: &Region, chip: &'a Chip) -> Self {
        let arrivals = region.values.iter().map(|value| value.arrival).collect();
        Self { wave: Wave::new(chip), arrivals }
    }

    /// When those of the node's operands that have been issued can be read.
    pub fn operands_ready(&self, node: &Node) -> u32 {
        let times =
            node.reads.iter().map(|&value| self.wave.readable(self.arrivals[value as usize]));
        times.max().unwrap_or(0)
    }

    /// When the node would issue, if it came next.
    pub fn start(&self, node: &Node) -> u32 {
        self.wave.start(node.work).max(self.operands_ready(node))
    }

    pub fn issue(&mut self, node: &Node) {
        node.reads.iter().for_each(|&value| self.wave.wait_for(self.arrivals[value as usize]));
        let arrival = self.wave.issue(node.work);
        node.writes.iter().for_each(|&value| self.arrivals[value as usize] = arrival);
    }

    /// The time at the end. The next block is taken to want all its values at once.
    pub fn finish(self, region: &Region) -> u32 {
        let all = region.values.iter().zip(&self.arrivals);
        let live = all.filter(|(value, _)| value.is_live_out);
        live.map(|(_, arrival)| arrival.time).fold(self.wave.now, u32::max)
    }
}

/// A block without its debug instructions.
fn code<'a>(view: &View<'a>, block: BlockId) -> impl Iterator<Item = &'a Instr> + use<'a> {
    view.function.instrs(block).iter().filter(|each| !each.is_debug())
}

struct Reader<'a> {
    view: &'a View<'a>,
    chip: &'a Chip,
    main: Bank,
    either: File,
    /// The registers that a load from the device's memory writes.
    loaded: FxHashSet<VReg>,
}

impl Reader<'_> {
    fn region(&self, block: BlockId, live_out: &[Word]) -> Region {
        let mut region = Region::default();
        let mut held: FxHashMap<Word, u32> = FxHashMap::default();
        let mut in_flight = Vec::new();
        let mut whole_loads = Vec::new();
        for (position, instr) in (0..).zip(code(self.view, block)) {
            let is_anchored = instr.opcode == name!("INLINEASM")
                || instr.regs().any(|operand| {
                    matches!(operand.reg, Reg::Physical(_))
                        && operand.is_def()
                        && !operand.flags.contains(RegFlags::DEAD)
                });
            let mut node = Node { work: self.work(instr), is_anchored, ..Node::default() };
            let reads = instr.regs().filter(|each| each.is_read() || self.keeps_half(each));
            for word in reads.flat_map(|each| self.words(each)) {
                let value = *held.entry(word).or_insert_with(|| {
                    if self.loaded.contains(&word.0) {
                        in_flight.push(region.values.len());
                    }
                    self.add_value(&mut region, word)
                });
                if !node.reads.contains(&value) {
                    node.reads.push(value);
                    region.values[value as usize].readers.push(position);
                }
            }
            for word in instr.regs().filter(|each| each.is_def()).flat_map(|each| self.words(each))
            {
                let value = self.add_value(&mut region, word);
                held.insert(word, value);
                node.writes.push(value);
            }
            // A write with `undef` also gives values to words that it does not load.
            let is_whole =
                instr.regs().all(|each| !each.flags.contains(RegFlags::DEF | RegFlags::UNDEF));
            if matches!(node.work.unit, Unit::Memory | Unit::Local) && is_whole {
                whole_loads.push(region.nodes.len());
            }
            region.nodes.push(node);
        }
        for word in live_out.iter().collect::<FxHashSet<_>>() {
            region.live_out[self.file(word.0) as usize] += 1;
            if let Some(&value) = held.get(word) {
                region.values[value as usize].is_live_out = true;
            }
        }
        region.hold_unread_words(&whole_loads);
        self.time_arrivals(&mut region, &in_flight);
        region
    }

    fn time_arrivals(&self, region: &mut Region, in_flight: &[usize]) {
        if in_flight.is_empty() {
            return;
        }
        let mut clock = Clock::new(region, self.chip);
        let mut starts = Vec::with_capacity(region.nodes.len());
        for node in &region.nodes {
            starts.push(clock.start(node));
            clock.issue(node);
        }
        for &value in in_flight {
            let value = &mut region.values[value];
            let time = starts[value.readers[0] as usize].min(self.chip.memory_latency);
            value.arrival = Arrival { from: Unit::Memory, time };
        }
    }

    fn add_value(&self, region: &mut Region, (vreg, _): Word) -> u32 {
        region.values.push(Value {
            file: self.file(vreg),
            readers: SmallVec::new(),
            is_live_out: false,
            arrival: Arrival::default(),
        });
        region.values.len() as u32 - 1
    }

    fn file(&self, vreg: VReg) -> File {
        if self.view.is_uniform(vreg) {
            File::Scalar
        } else if self.view.shape(vreg).bank == self.main {
            File::Vector
        } else if self.view.shape(vreg).bank.overlaps(self.main) {
            self.either
        } else {
            File::Accumulator
        }
    }

    fn work(&self, instr: &Instr) -> Work {
        if instr.opcode == name!("COPY")
            && let Some(Operand::Reg(to)) = instr.operands.first()
        {
            // LLVM has joined what registers it could, so a copy that is left will be moves.
            return match to.vreg().filter(|&vreg| self.file(vreg) != File::Scalar) {
                Some(_) => Work::vector(self.chip, self.view.operand_words(to).len() as u32),
                None => Work::scalar(self.chip, 1),
            };
        }
        Work::of_instr(self.chip, self.view, instr)
    }

    /// Whether it writes half of a word. The other half stays live, and must have arrived.
    fn keeps_half(&self, operand: &RegOperand) -> bool {
        operand.flags & (RegFlags::DEF | RegFlags::UNDEF) == RegFlags::DEF
            && operand.subreg.is_some()
            && self.view.operand_bits(operand) < 32
    }

    /// The words that an operand names. A write with `undef` gives all of them a new value.
    fn words(&self, operand: &RegOperand) -> impl Iterator<Item = Word> + use<> {
        let vreg = operand.vreg();
        let words = match vreg {
            Some(vreg) if operand.flags.contains(RegFlags::UNDEF) => {
                0..self.view.shape(vreg).bits.div_ceil(32)
            }
            Some(_) => self.view.operand_words(operand),
            None => 0..0,
        };
        words.filter_map(move |word| Some((vreg?, word)))
    }
}
