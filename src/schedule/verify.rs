//! Checks that a new order of a block does what the old one did.
//!
//! This shares no code with the schedulers or with the dependences that they follow. It runs both
//! orders on names instead of values, in which a word holds the position of the instruction that
//! last wrote it. The orders are the same program if
//!
//! - each instruction is there once, and sees the same names in the words that it reads;
//! - each word ends with the same name, unless nothing reads what that instruction wrote;
//! - nothing crosses an instruction that changes the lanes or the mode, or that we know nothing of;
//! - of two instructions with effects that have changed places, both only load, or they are
//!   accesses that are known to be apart. A load may also pass inline assembly that only computes.

use rustc_hash::FxHashMap;

use crate::analysis::aliasing::are_apart;
use crate::machine::{Role, Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{Access, Assignment, Instr, InstrFlags, Reg, RegFlags, RegOperand, name};

/// A word of a virtual register, or of a file of physical ones.
type Word = (Result<crate::mir::VReg, &'static str>, u16);
/// The position of a word's writer, or nothing for what the block started with.
type Writer = Option<usize>;

/// What a write that nothing reads leaves in a physical register.
const RUBBISH: Writer = Some(usize::MAX);

/// `code` is in the old order, and `order` lists its positions in the new one.
pub(crate) fn check(view: &View, code: &[&Instr], order: &[u32]) -> Result<(), Fault> {
    let order: Vec<usize> = order.iter().map(|&position| position as usize).collect();
    let old: Vec<usize> = (0..code.len()).collect();
    let mut sorted = order.clone();
    sorted.sort_unstable();
    if sorted != old {
        return Err(Fault::new("a schedule loses or repeats an instruction"));
    }
    let fault = |position: usize, what: &str| Err(Fault::at(view.function, code[position], what));

    let expected = Trace::of(view, code, &old);
    let found = Trace::of(view, code, &order);
    if let Some(&position) = old.iter().find(|&&each| expected.seen[each] != found.seen[each]) {
        return fault(position, "a schedule gives it another value");
    }
    if expected.words != found.words {
        return Err(Fault::new("a schedule leaves another value in a register"));
    }

    let mut latest = 0;
    // The positions of those with effects that have been placed, in rising order.
    let mut effects: Vec<usize> = Vec::new();
    for (place, &position) in order.iter().enumerate() {
        latest = latest.max(position);
        if is_wall(view, code[position]) && (place != position || latest != position) {
            return fault(position, "a schedule moves code across it");
        }
        if has_effect(view, code[position]) {
            let first_passed = effects.partition_point(|&other| other < position);
            let passed = &effects[first_passed..];
            if !passed.iter().all(|&other| commute(view, code[position], code[other])) {
                return fault(position, "a schedule moves an effect across it");
            }
            effects.insert(first_passed, position);
        }
    }
    Ok(())
}

/// Checks new places for the same registers. A reader gets the value that it got before if no half of a
/// word is live in two registers at once, unless the two shared it before, and empty copies stay empty.
pub(crate) fn check_places(old: &[Assignment], new: &[Assignment]) -> Result<(), Fault> {
    let shifts: Vec<i64> =
        old.iter().zip(new).map(|(old, new)| i64::from(new.first) - i64::from(old.first)).collect();
    let shift_of: FxHashMap<_, _> = old.iter().map(|it| it.register).zip(&shifts).collect();
    let mut uses = Vec::new();
    for (each, &shift) in new.iter().zip(&shifts) {
        let partner_shift = |it: &Option<_>| it.map_or(Some(&&0), |_| shift_of.get(it));
        if each.register.is_none() && shift != 0
            || each.copy_partners.iter().filter_map(partner_shift).any(|&&other| other != shift)
        {
            return Err(Fault::new("a register has moved away from one that it must stay with"));
        }
        for segment in &each.live {
            let word = each.first + u32::from(segment.word);
            let halves = (0..2).filter(|half| segment.halves >> half & 1 == 1);
            uses.extend(halves.map(|half| ((word, half), segment.start, segment.end, shift)));
        }
    }
    uses.sort_unstable();
    for in_half in uses.chunk_by(|a, b| a.0 == b.0) {
        let mut holder = (0, 0);
        for &(_, start, end, shift) in in_half {
            if start < holder.0 && shift != holder.1 {
                return Err(Fault::new(
                    "two registers that are live at once have been given one place",
                ));
            }
            holder = (end.max(holder.0), shift);
        }
    }
    Ok(())
}

struct Trace {
    /// For each instruction by its old position, what it read.
    seen: Vec<Vec<Writer>>,
    words: FxHashMap<Word, Writer>,
}

impl Trace {
    fn of(view: &View, code: &[&Instr], order: &[usize]) -> Self {
        let mut trace = Self { seen: vec![Vec::new(); code.len()], words: FxHashMap::default() };
        for &position in order {
            for operand in code[position].regs().filter(|operand| operand.is_read()) {
                let writers = words(view, operand).map(|word| *trace.words.get(&word)?);
                trace.seen[position].extend(writers);
            }
            for operand in code[position].regs().filter(|operand| operand.is_def()) {
                let is_rubbish = operand.vreg().is_none() && operand.flags.contains(RegFlags::DEAD);
                let writer = if is_rubbish { RUBBISH } else { Some(position) };
                trace.words.extend(words(view, operand).map(|word| (word, writer)));
            }
        }
        trace
    }
}

fn words(view: &View, operand: &RegOperand) -> impl Iterator<Item = Word> + use<> {
    let (register, words) = match operand.reg {
        // Such a write gives up the register's other words.
        Reg::Virtual(vreg) if operand.flags.contains(RegFlags::UNDEF) => {
            (Ok(vreg), 0..view.shape(vreg).bits.div_ceil(32).max(1))
        }
        Reg::Virtual(vreg) => (Ok(vreg), view.operand_words(operand)),
        Reg::Physical(register) => {
            let place = view.subtarget.target.locate(register);
            (Err(place.file), place.words)
        }
        Reg::None => (Err(""), 0..0),
    };
    words.map(move |word| (register, word))
}

fn is_wall(view: &View, instr: &Instr) -> bool {
    let only_orders = view.has_trait(instr, Traits::FENCE) && !view.has_opaque_assembly();
    let acts = view.has_trait(instr, Traits::SIDE_EFFECTS) && !only_orders;
    acts || view.info(instr).is_none()
        || view.has_trait(instr, Traits::TERMINATOR | Traits::CALL | Traits::HINT)
        || view.writes(instr, Role::Lanes)
        || view.writes(instr, Role::Mode)
        || instr.opcode == name!("INLINEASM") && !view.is_arithmetic_assembly(instr)
        || instr.is_held()
}

fn has_effect(view: &View, instr: &Instr) -> bool {
    let raises = view.has_trait(instr, Traits::FP_EXCEPTION)
        && !instr.flags.contains(InstrFlags::NOFPEXCEPT);
    let is_constant = matches!(instr.accesses(), [only] if only.is_constant_load());
    let accesses = view.has_trait(instr, Traits::LOAD | Traits::STORE | Traits::FENCE);
    raises || accesses && !is_constant || instr.opcode == name!("INLINEASM")
}

fn commute(view: &View, first: &Instr, second: &Instr) -> bool {
    let only_loads = |instr: &Instr| {
        !view.has_trait(instr, Traits::STORE | Traits::FENCE)
            && !instr.accesses().is_empty()
            && !instr.accesses().iter().any(Access::is_ordered)
    };
    let passes =
        |a: &Instr, b: &Instr| only_loads(a) && (only_loads(b) || b.opcode == name!("INLINEASM"));
    passes(first, second) || passes(second, first) || are_apart(view.subtarget, first, second)
}
