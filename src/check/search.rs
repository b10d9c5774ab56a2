//! Looks for inputs that take a function everywhere, and that end in stores.
//!
//! It works as a fuzzer does. An input is kept if it makes an instruction give a kind of value that
//! it has not given before, and later inputs are kept ones with a few choices drawn again. Only the
//! first function of a comparison steers it. The search decides how much is seen, never whether a
//! verdict is right: any input is a fair test.

use itertools::Itertools;

use super::input::{Contents, Input};
use super::run::Run;
use crate::lang::rules::Rulebook;
use crate::machine::{OpcodeInfo, Role, Traits};
use crate::mir::{Instr, MachineFunction, Operand};
use crate::support::bits::mask;
use crate::support::hash::mix;

/// What the inputs hold in turn, unless they hold a mixture.
const CALM_CONTENTS: [Contents; 7] = {
    use Contents::{Finite, Tame, TameBytes, Tiny};
    [Tame, TameBytes, Finite, Tame, Tiny, TameBytes, Finite]
};
/// So many inputs are new from the start. After those, one in four is.
const FIRST_INPUTS: u64 = 6;

pub(super) struct Search {
    seed: u64,
    attempts: u64,
    constants: Vec<u64>,
    choices: Vec<u64>,
    /// Each with how many of the function's instructions gave a result, if it stored anything.
    kept: Vec<(Input, usize)>,
    /// The kinds of each instruction's results: in the runs that nobody saw, and in the others.
    known: [Vec<u8>; 2],
}

impl Search {
    /// `choices` are those that steer the function.
    pub fn new(book: &Rulebook, function: &MachineFunction, choices: Vec<u64>, seed: u64) -> Self {
        Self {
            seed,
            attempts: 0,
            constants: compared_constants(book, function),
            choices,
            kept: Vec::new(),
            known: Default::default(),
        }
    }

    /// Whether what one run does has any bearing on the next input.
    pub fn is_steered(&self) -> bool {
        !self.choices.is_empty()
    }

    pub fn next_input(&mut self) -> Input {
        let attempt = self.attempts;
        self.attempts += 1;
        let mut input = Input::new((mix(self.seed) >> 32 << 20) + attempt);
        match attempt % 3 {
            0 => input.contents = CALM_CONTENTS[(attempt / 3) as usize % CALM_CONTENTS.len()],
            1 => {}
            // The next constant, so that `x == 7` is sometimes true.
            _ => {
                let turn = (attempt / 3).wrapping_add(self.seed) as usize;
                input.favourite = self.constants.get(turn % self.constants.len().max(1)).copied();
            }
        }
        if attempt >= FIRST_INPUTS && !attempt.is_multiple_of(4) && !self.kept.is_empty() {
            self.inherit(&mut input);
        }
        input
    }

    /// Gives the input the choices of a kept one, but for a few.
    fn inherit(&self, input: &mut Input) {
        let [first, second] = [0, 1]
            .map(|turn| &self.kept[mix((input.seed, "parent", turn)) as usize % self.kept.len()]);
        let parent = if first.1 >= second.1 { &first.0 } else { &second.0 };
        input.choices = parent.choices.clone();
        let random = mix((input.seed, "child"));
        match random % 4 {
            0 => {}
            1 => {
                input.contents = parent.contents;
                input.favourite = parent.favourite;
            }
            _ => input.contents = CALM_CONTENTS[(random >> 8) as usize % CALM_CONTENTS.len()],
        }
        let most = 2 + self.choices.len() as u64 / 4;
        for turn in 0..=(random >> 16) % most {
            let drawn = mix((input.seed, "choice", turn));
            let number = self.choices[drawn as usize % self.choices.len()];
            input.choices.redrawn.insert(number, mix(drawn));
        }
    }

    /// Takes in a run that came to its end, and returns whether it did anything new.
    pub fn learn(&mut self, input: &Input, run: &Run) -> bool {
        let is_seen = run.seen() > 0;
        let known = &mut self.known[usize::from(is_seen)];
        known.resize(known.len().max(run.results.len()), 0);
        let mut is_new = false;
        for (known, &kinds) in known.iter_mut().zip(&run.results) {
            is_new |= kinds & !*known != 0;
            *known |= kinds;
        }
        if is_new && self.is_steered() {
            let results = run.results.iter().filter(|&&kinds| kinds != 0).count();
            self.kept.push((input.clone(), if is_seen { results } else { 0 }));
        }
        is_new
    }
}

/// The numbers that the function compares with: first those that stand in a comparison, and then
/// those that it moves into a register, from where they may reach one.
fn compared_constants(book: &Rulebook, function: &MachineFunction) -> Vec<u64> {
    let (subtarget, mut compared, mut moved) = (&book.subtarget, Vec::new(), Vec::new());
    for instr in function.all_instrs() {
        let Some(info) = subtarget.opcode_named(instr.opcode) else { continue };
        let gives_truth = match &info.operands[..info.defs] {
            [] => [Role::Flag, Role::Scratch, Role::Lanes]
                .iter()
                .any(|&role| subtarget.has_role(&info.implicit_defs, role)),
            [result] => {
                subtarget.target.is_uniform(result.bank)
                    && subtarget.has_role(&info.implicit_uses, Role::Lanes)
            }
            _ => false,
        };
        let list = match info.sources() {
            _ if info.traits.intersects(Traits::EFFECTS) => continue,
            _ if gives_truth => &mut compared,
            [_] => &mut moved,
            _ => continue,
        };
        list.extend(immediates(instr, info));
    }
    compared.into_iter().chain(moved).unique().collect()
}

fn immediates(instr: &Instr, info: &OpcodeInfo) -> impl Iterator<Item = u64> {
    instr.operands.iter().zip(&info.operands).filter_map(|pair| match pair {
        (&Operand::Imm(value), operand) if operand.default.is_none() => {
            Some(value as u64 & mask(operand.bits) as u64)
        }
        _ => None,
    })
}
