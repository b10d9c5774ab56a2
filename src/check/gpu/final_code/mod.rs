//! Runs code as LLVM finally emits it: physical registers, a real EXEC, and every lane of a wave.
//!
//! Faults that only register allocation or frame lowering bring out are invisible in SSA form, so
//! this interpreter takes MIR from `llc -stop-after=branch-relaxation`. It shares the semantics in
//! `rules/` with the optimizer, and nothing else.
//!
//! Each result is there at once, whatever its `clock` says of the time. That is what the hardware does too, provided
//! that the code waits for each load, which `hazards` checks without running it. The waves of a
//! workgroup take turns, each running up to its next barrier. That is one of the orders that the
//! hardware allows, and both functions get the same one. Missing wait states are not seen.

mod addresses;
mod arguments;
mod clock;
mod counters;
mod decode;
mod encodings;
mod exchange;
mod execute;
mod grid;
mod hazards;
mod launch;
mod program;
mod registers;
mod selected;
mod source;
mod uninterpreted;
mod wave;

use std::collections::VecDeque;

use self::launch::Launcher;
use self::program::{Action, Function};
pub(in crate::check) use self::selected::launch_selected;
use self::wave::{Pause, Wave};
use crate::check::input::Input;
use crate::check::races::Races;
use crate::check::run::{Ending, Run, Runnable, Setting};
use crate::mir::{BlockId, Instr};

struct Program<'a> {
    code: Setting<'a>,
    launcher: Launcher<'a>,
    functions: Vec<Function<'a>>,
    /// Whether the waves of a workgroup wait for each other. If not, one stands for all.
    has_barrier: bool,
}

/// The error says why the function cannot be run.
pub(in crate::check) fn load_final<'a>(
    code: Setting<'a>,
) -> Result<Box<dyn Runnable<'a> + 'a>, String> {
    let functions = decode::program(&code)?;
    let mut steps =
        functions.iter().flat_map(|each| each.blocks.iter()).flat_map(|each| &each.steps);
    let has_barrier = steps.any(|step| matches!(step.action, Action::Barrier { waits: true, .. }));
    Ok(Box::new(Program { code, launcher: Launcher::new(code), functions, has_barrier }))
}

impl<'a> Program<'a> {
    fn run_group<'p>(
        &'p self,
        input: &Input,
        limit: u64,
        races: Option<Races<'a>>,
        spoiled: Option<&'p Instr>,
    ) -> Wave<'p, 'a> {
        let mut wave = Wave::new(&self.code, input, races, spoiled);
        let launched = self.launcher.launch(input, self.has_barrier, wave.garbage);
        for &(address, bits, value) in &launched.memory {
            wave.run.memory.preset(("global", None, address), bits, value);
        }
        wave.run.memory.preset_given(input);
        wave.frame = launched.frame;
        let entry = self.code.function.layout[0];
        let mut waiting: VecDeque<_> = (0..)
            .zip(launched.waves)
            .map(|(number, registers)| wave::Paused::new(&self.code, number, registers, entry))
            .collect();
        while let Some(paused) = waiting.pop_front() {
            match wave.resume(paused, &self.functions, limit) {
                Pause::Barrier(paused) => waiting.push_back(paused),
                Pause::Ended => {}
                Pause::OutOfSteps => return wave,
            }
        }
        wave.run.ending = Ending::Returned;
        wave
    }
}

impl<'a> Runnable<'a> for Program<'a> {
    fn size(&self, is_chosen: &dyn Fn(BlockId) -> bool) -> u64 {
        let blocks = self.functions[0].blocks.entries().filter(|&(id, _)| is_chosen(id));
        blocks.map(|(_, block)| block.steps.len() as u64).sum()
    }

    fn choices(&self) -> Vec<u64> {
        self.launcher.choices()
    }

    fn fault(&self) -> Option<String> {
        hazards::first_fault(&self.code, &self.functions[0])
    }

    fn run_spoiling(&self, input: &Input, limit: u64, spoiled: Option<&Instr>) -> Run<'a> {
        self.run_group(input, limit, None, spoiled).run
    }

    fn ignores_open_bits(&self) -> bool {
        true
    }

    fn run_exactly(&self, input: &Input, limit: u64) -> Run<'a> {
        let first = self.run_group(input, limit, Some(Races::default()), None);
        match first.races.and_then(Races::foreseen) {
            Some(races) => self.run_group(input, limit, Some(races), None).run,
            None => first.run,
        }
    }

    fn describe_start(&self, input: &Input) -> String {
        self.launcher.describe(input, self.has_barrier)
    }
}
