//! Finds the first effect in which two runs differ, and puts it into words.

use itertools::{EitherOrBoth, Itertools};

use super::memory::Byte;
use super::run::{Event, Run, Word};
use crate::mir::{Instr, MachineFunction};
use crate::support::bits::Bits;

/// Whether `found` is a value that `expected` allows.
fn allows(expected: Bits, found: Bits) -> bool {
    (expected.value ^ found.value) & !expected.unknown == 0
}

/// In hexadecimal, with `?` for a digit that is wholly open.
fn hex(value: Bits, bits: u16) -> String {
    let digit = |index: u16| match value.slice(index * 4, 4) {
        Bits { unknown: 0xf, .. } => "?".into(),
        digit => format!("{:x}", digit.value),
    };
    format!("0x{}", (0..bits.div_ceil(4)).rev().map(digit).join(""))
}

/// The number of the first event that differs, and how it does.
pub(super) fn first_difference(
    (before, expected): (&MachineFunction, &Run),
    (after, found): (&MachineFunction, &Run),
) -> Option<(usize, String)> {
    let show = |function: &MachineFunction, instr: Option<&Instr>| {
        instr.map_or("the end of the function".into(), |instr| {
            format!("`{}`", function.display(instr))
        })
    };
    let difference = |a: &Event, b: &Event| {
        let stores = a.stores.iter().merge_join_by(&b.stores, |a, b| a.0.cmp(&b.0));
        for pair in stores {
            let bits = |each: &(_, Byte)| Bits {
                value: each.1.value.into(),
                unknown: each.1.unknown.into(),
            };
            if matches!(pair, EitherOrBoth::Both(a, b) if allows(bits(a), bits(b))) {
                continue;
            }
            let (space, lane, address) = pair.clone().into_left().0;
            let lane = lane.map_or(String::new(), |lane| format!(" of lane {lane}"));
            let (a, b) = pair.left_and_right();
            let [a, b] = [(before, a), (after, b)].map(|(function, store)| {
                store.map_or("is not written".into(), |store| {
                    format!("{} from {}", hex(bits(store), 8), show(function, Some(store.1.writer)))
                })
            });
            return Some(format!(
                "the byte at {address:#x} in {space} memory{lane}\nbefore: {a}\nafter:  {b}"
            ));
        }
        let (first, second) = (show(before, a.instr), show(after, b.instr));
        let outline =
            |event: &Event| (event.instr.map(Instr::opcode), event.lanes, event.words.len());
        if outline(a) != outline(b) {
            let (a, b) = (a.lanes, b.lanes);
            return Some(format!(
                "the next effect\nbefore: {first} in lanes {a:#x}\nafter:  {second} in lanes {b:#x}"
            ));
        }
        let (a, b): (&Word, &Word) =
            a.words.iter().zip(&b.words).find(|(a, b)| !allows(a.value, b.value))?;
        let what = a
            .operand
            .map_or("the mode".into(), |index| format!("operand {index} in lane {}", a.lane));
        let (a, b) = (hex(a.value, a.bits), hex(b.value, b.bits));
        Some(format!("{what}\nbefore: {a} at {first}\nafter:  {b} at {second}"))
    };
    let pairs = expected.events.iter().zip(&found.events).enumerate();
    pairs.clone().find_map(|(index, (a, b))| Some((index, difference(a, b)?))).or_else(|| {
        let is_same =
            found.ending == expected.ending && found.events.len() == expected.events.len();
        (!is_same).then(|| (pairs.len(), "its end: one of the two runs on".into()))
    })
}
