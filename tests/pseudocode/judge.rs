//! Compares one definition with its pseudocode.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault};

use eqmir::host::probe::{Effects, Form, Instruction, Value};
use rustc_hash::FxHasher;

use crate::binding::{Binding, MODE_ID};
use crate::case::{Case, Random};
use crate::differences::{Mismatch, excuse};
use crate::machine::{Machine, in_lane};
use crate::manual::Manual;
use crate::number::{Type, mask};

#[derive(Debug)]
pub enum Verdict {
    /// With the deliberate differences that were met.
    Agrees(BTreeSet<&'static str>),
    Differs(String),
    NotJudged(String),
}

/// One result on both sides.
struct Pair {
    name: &'static str,
    ours: Value,
    theirs: u128,
    /// The bits that the pseudocode gives.
    given: u128,
}

impl Pair {
    fn differs(&self) -> bool {
        (self.ours.value ^ self.theirs) & self.given & mask(self.ours.bits.into()) & !self.ours.open
            != 0
    }

    /// Whether we say what all the given bits are. Of a NaN it is enough to say that it is one.
    fn is_settled(&self, float: Option<Type>) -> bool {
        let nans = float
            .into_iter()
            .flat_map(|ty| (0..64).step_by(ty.bits as usize).map(move |at| (ty, at)));
        let payloads =
            nans.filter(|&(ty, at)| ty.of((self.ours.value & !self.ours.open) >> at).is_nan());
        payloads.fold(self.ours.open & self.given, |open, (ty, at)| open & !(mask(ty.bits) << at))
            == 0
    }
}

pub fn judge(
    instruction: &Instruction,
    manual: &Manual,
    lanes: u16,
    (seed, cases): (&str, usize),
) -> Verdict {
    let (name, operands) = (instruction.name(), instruction.operands());
    if let Some(ignored) =
        operands.iter().find(|each| each.name.ends_with("_modifiers") && !each.is_read)
    {
        return Verdict::Differs(format!("it ignores `{}`", ignored.name));
    }
    let program = match manual.find(name) {
        _ if name.ends_with("_dpp") => {
            return Verdict::NotJudged("the pseudocode is that of the plain move".into());
        }
        Some(Ok(program)) => program,
        Some(Err(error)) => return Verdict::NotJudged(error),
        None => return Verdict::NotJudged("there is no pseudocode".into()),
    };
    let binding = Binding::new(name, &operands, manual, program, lanes.into());
    let mut random = Random(BuildHasherDefault::<FxHasher>::default().hash_one((name, seed)));
    let (mut excuses, mut settled) = (BTreeSet::new(), 0);
    for _ in 0..cases {
        let case = binding.case(&mut random);
        let Some(ours) = instruction.run(&case) else {
            return Verdict::NotJudged("an operand is over 128 bits wide".into());
        };
        let outcome = binding.run(&case, &ours).and_then(|mut machine| {
            Ok((pairs(&binding, &case, &ours, &mut machine)?, machine.unit))
        });
        let (pairs, unit) = match outcome {
            Ok(outcome) => outcome,
            Err(error) => return Verdict::NotJudged(error),
        };
        let Some(pair) = pairs.iter().find(|pair| pair.differs()) else {
            settled += usize::from(
                !pairs.is_empty() && pairs.iter().all(|pair| pair.is_settled(binding.float_result)),
            );
            continue;
        };
        let (generation, Value { value, open, .. }) = (manual.generation, pair.ours);
        let theirs = pair.theirs & pair.given & mask(pair.ours.bits.into());
        match excuse(&Mismatch { generation, case: &case, unit: &unit, name, ours: value, theirs })
        {
            Some(difference) => excuses.insert(difference),
            None => {
                let sides = format!("{value:#x} (open: {open:#x}) for us and {theirs:#x} for AMD");
                return Verdict::Differs(format!("`{}` is {sides}, with {case}", pair.name));
            }
        };
    }
    match settled * 8 >= cases {
        true => Verdict::Agrees(excuses),
        false => {
            Verdict::NotJudged(format!("only {settled} of {cases} cases settle all its results"))
        }
    }
}

fn pairs(
    binding: &Binding,
    case: &Case,
    ours: &Effects,
    machine: &mut Machine,
) -> Result<Vec<Pair>, String> {
    let mut pairs = Vec::new();
    let first_result = binding.operands.first().filter(|each| each.is_result).map(|each| each.name);
    for &(name, form, mut value) in &ours.results {
        let is_first = first_result == Some(name);
        let variables: &[&str] = match name {
            _ if is_first => &["D0", "D", "VDATA", "SDATA", "RETURN_DATA"],
            "scc" => &["SCC"],
            "exec" | "exec_lo" => &["EXEC"],
            "vcc" | "vcc_lo" if first_result.is_none() => &["D0"],
            "vcc" | "vcc_lo" | "sdst" => &["VCC", "D1"],
            _ => &[],
        };
        let mode = machine.element("HW_REGISTERS", MODE_ID as i128).filter(|_| name == "mode");
        let found = variables.iter().find_map(|variable| machine.assigned(variable));
        let found = found.or(mode.map(|mode| (mode.bits(), u128::MAX)));
        let (theirs, given) =
            found.ok_or_else(|| format!("the pseudocode does not give `{name}`"))?;
        let (theirs, given) = match form {
            // The pseudocode assigns the lane's bit of a mask, or else just one bit.
            Form::Ballot => (theirs >> if given == 1 { 0 } else { case.lane }, 1),
            Form::InLane(lane) => {
                value.value =
                    in_lane(value.value, lane.unwrap_or(case.exec.trailing_zeros().into()));
                (theirs, given)
            }
            Form::Whole if is_first => binding.finished((theirs, given), case, &mut machine.unit),
            Form::Whole => (theirs, given),
        };
        pairs.push(Pair { name, ours: value, theirs, given });
    }
    if let Some(taken) = ours.branch {
        let (target, _) = machine.assigned("PC").ok_or("the pseudocode does not branch")?;
        pairs.push(Pair { name: "branch", ours: taken, theirs: (target != 4).into(), given: 1 });
    }
    // A write to a hardware register is a store only to keep it in order.
    if machine.element("HW_REGISTERS", MODE_ID as i128).is_none() {
        pairs.extend(stores(ours, machine));
    }
    Ok(pairs)
}

/// Each byte that either side stores, as a value with a ninth bit that says whether it does.
fn stores(ours: &Effects, machine: &Machine) -> Vec<Pair> {
    let mut theirs = machine.stores.clone();
    let mut bytes = std::collections::BTreeMap::new();
    for (address, stored) in ours.accesses.iter().filter_map(|&(at, stored)| Some((at, stored?))) {
        for index in 0..u32::from(stored.bits / 8) {
            let byte = |word: u128| word >> (8 * index) & 0xff;
            let value =
                Value { value: 0x100 | byte(stored.value), open: byte(stored.open), bits: 9 };
            bytes.insert((address as u32).wrapping_add(index), value);
        }
    }
    for &address in theirs.keys() {
        bytes.entry(address).or_insert(Value { value: 0, open: 0, bits: 9 });
    }
    let pair = |(address, ours)| {
        let theirs = theirs.remove(&address).map_or(0, |byte| 0x100 | u128::from(byte));
        Pair { name: "a stored byte", ours, theirs, given: 0x1ff }
    };
    bytes.into_iter().map(pair).collect()
}
