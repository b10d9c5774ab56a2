//! Finds the loads that may run earlier, as parts of a wider one.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{PAGE_BYTES, WORD_BYTES};
use crate::analysis::dependences::lets_loads_pass;
use crate::analysis::{Addresses, Progression};
use crate::machine::addressing::{Reach, WideLoads};
use crate::machine::{Traits, View};
use crate::mir::{AccessFlags, BlockId, Instr, Operand, Place, VReg, name};
use crate::passes::{Run, require};

pub(super) struct Load {
    pub place: Place,
    pub result: VReg,
    pub address: Progression,
    pub bytes: i64,
    /// Of its address, up to a page.
    pub alignment: i64,
    /// Where it lies in a wider register that is put together from it.
    pub seat: Option<Seat>,
    /// The block in which it may run as early as any other load of the same stretch.
    pub home: BlockId,
    pub stretch: usize,
}

/// A place in a register of several words. Such a register is aligned, so a value that starts elsewhere must be copied.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub byte: i64,
    pub alignment: i64,
}

impl Load {
    /// Whether it needs no copy to its seat, as a part of a load from `start`.
    pub fn is_seated(&self, start: i64) -> bool {
        self.seat.is_none_or(|seat| (self.offset() - start - seat.byte) % seat.alignment == 0)
    }

    pub fn offset(&self) -> i64 {
        self.address.bias
    }

    pub fn end(&self) -> i64 {
        self.offset() + self.bytes
    }
}

struct Finder<'a> {
    view: &'a View<'a>,
    target: &'a dyn WideLoads,
    addresses: Addresses<'a>,
    /// How many instructions so far end a stretch.
    stretch: usize,
    has_call: bool,
    /// The registers that some reader cannot take from a part of a wider one.
    needed_whole: FxHashSet<VReg>,
    seats: FxHashMap<VReg, Seat>,
}

/// Those that could share a load are next to each other, in the order of their addresses.
pub(super) fn loads<'a>(view: &'a View<'a>, target: &'a dyn WideLoads, run: &mut Run) -> Vec<Load> {
    let is_part = |instr: &Instr| view.info(instr).is_some_and(|info| target.is_part(info));
    let code = view.function.code().filter(|(place, _)| view.cfg.is_reachable(place.block));
    let mut loads = Vec::new();
    if !code.clone().any(|(_, instr)| is_part(instr)) {
        return loads;
    }
    let mut finder = Finder {
        view,
        target,
        addresses: Addresses::new(view, target),
        stretch: 0,
        has_call: code.clone().any(|(_, instr)| view.has_trait(instr, Traits::CALL)),
        needed_whole: needed_whole(view, target),
        seats: if target.reach() == Reach::Function { seats(view) } else { FxHashMap::default() },
    };
    for (place, instr) in code {
        if finder.ends_stretch(instr) {
            finder.stretch += 1;
        }
        if is_part(instr) {
            match finder.admit(place, instr) {
                Ok(load) => loads.push(load),
                Err(reason) => run.refuse_at(view.function, place, reason),
            }
        }
    }
    loads.sort_by_key(|load| {
        let Progression { terms, bias, step } = load.address.clone();
        (load.home, load.stretch, terms, step, bias, -load.bytes)
    });
    loads
}

fn needed_whole(view: &View, target: &dyn WideLoads) -> FxHashSet<VReg> {
    let mut needed = FxHashSet::default();
    if target.reach() == Reach::Block {
        for (_, instr) in view.function.code() {
            for (index, operand) in instr.operands.iter().enumerate() {
                if let Some(read) = operand.as_reg().filter(|each| each.is_read())
                    && (instr.fixed || target.reading_part(instr, index, 0).is_none())
                {
                    needed.extend(read.vreg());
                }
            }
        }
    }
    needed
}

/// For the scalar registers of which two words in a row go into one sequence.
fn seats(view: &View) -> FxHashMap<VReg, Seat> {
    let mut seats = FxHashMap::default();
    for (_, instr) in view.places_of(&[name!("REG_SEQUENCE")]) {
        let Some(whole) = instr.defs().next().filter(|&whole| view.is_uniform(whole)) else {
            continue;
        };
        let alignment = if view.shape(whole).bits > 64 { 16 } else { 8 };
        let sources = instr.operands[1..].chunks(2).filter_map(|pair| match pair {
            [Operand::Reg(source), Operand::SubRegIndex(index)] => {
                let from = i64::from(view.operand_words(source).start) * WORD_BYTES;
                Some((source.vreg()?, i64::from(view.subreg(*index)?.offset / 8) - from))
            }
            _ => None,
        });
        for (vreg, byte) in sources.duplicates() {
            seats.insert(vreg, Seat { byte, alignment });
        }
    }
    seats
}

impl Finder<'_> {
    /// Nothing changes a constant, so such a load only minds what may keep the function from reaching it.
    fn ends_stretch(&self, instr: &Instr) -> bool {
        match self.target.reach() {
            Reach::Block => !lets_loads_pass(self.view, instr),
            Reach::Function if self.stretch > 0 => false,
            Reach::Function => {
                let effects = Traits::EFFECTS - Traits::LOAD;
                self.view.info(instr).is_none_or(|info| info.traits.intersects(effects))
            }
        }
    }

    fn admit(&self, place: Place, instr: &Instr) -> Result<Load, &'static str> {
        require(!instr.is_held(), "it must stay as it is")?;
        let memory = instr.plain_access().ok_or("it is volatile or atomic, or might be")?;
        let (access, address) = (self.target.read_access(instr))
            .zip(self.addresses.address(instr, place.block))
            .ok_or("no wider load takes an address like this")?;
        let result = instr.defs().exactly_one().or(Err("its result is no virtual register"))?;
        let load = Load {
            place,
            result,
            seat: self.seats.get(&result).copied(),
            address,
            bytes: access.bytes,
            alignment: 1 << memory.alignment_log2.min(PAGE_BYTES.ilog2() as u8),
            home: place.block,
            stretch: self.stretch,
        };
        if self.target.reach() == Reach::Block {
            let is_needed = self.needed_whole.contains(&load.result);
            require(!is_needed, "a reader cannot take it from a part of a register")?;
            return Ok(load);
        }
        let entry = self.view.function.layout[0];
        require(self.view.cfg.predecessors[entry].is_empty(), "the function starts with a loop")?;
        require(!self.has_call, "all of a wide register might have to be saved round a call")?;
        require(memory.is_constant_load(), "its bytes may change")?;
        require(load.offset() >= 0 && load.end() <= PAGE_BYTES, "it is too far from its base")?;
        let is_certain = place.block == entry && self.stretch == 0;
        require(
            is_certain || memory.flags.contains(AccessFlags::DEREFERENCEABLE),
            "it might fault if it ran at the function's start",
        )?;
        Ok(Load { home: entry, stretch: 0, ..load })
    }
}
