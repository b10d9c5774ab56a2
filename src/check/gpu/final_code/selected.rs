//! Starts a kernel in SSA form as its final code would be started.

use super::launch::{Launcher, live_ins};
use crate::check::input::Input;
use crate::check::run::{Run, Runnable, Setting};
use crate::mir::{BlockId, Instr};
use crate::support::bits::Bits;

struct Kernel<'a> {
    code: Setting<'a>,
    launcher: Launcher<'a>,
    program: Box<dyn Runnable<'a> + 'a>,
}

/// Only a kernel whose IR is at hand gets arguments. Any other function keeps its random registers.
pub(in crate::check) fn launch_selected<'a>(
    code: Setting<'a>,
    program: Box<dyn Runnable<'a> + 'a>,
) -> Box<dyn Runnable<'a> + 'a> {
    let launcher = Launcher::new(code);
    if launcher.is_kernel && code.ir.function(code.function.name()).is_some() {
        Box::new(Kernel { code, launcher, program })
    } else {
        program
    }
}

impl Kernel<'_> {
    /// The input, with the registers and the memory of one wave's launch spelt out.
    fn launched(&self, input: &Input) -> Input {
        let launched = self.launcher.launch(input, false, Bits::default());
        let lanes = self.code.book.subtarget.lanes as u8;
        let mut input = input.clone();
        for (name, register) in live_ins(&self.code) {
            let values = (0..lanes).map(|lane| launched.waves[0].get(register, lane, 128).value);
            input = input.register(name, values);
        }
        for (address, bits, value) in launched.memory {
            input = input.memory("global", address, &value.to_le_bytes()[..usize::from(bits / 8)]);
        }
        input
    }
}

impl<'a> Runnable<'a> for Kernel<'a> {
    fn size(&self, is_chosen: &dyn Fn(BlockId) -> bool) -> u64 {
        self.program.size(is_chosen)
    }

    fn choices(&self) -> Vec<u64> {
        self.launcher.choices()
    }

    fn run_spoiling(&self, input: &Input, limit: u64, spoiled: Option<&Instr>) -> Run<'a> {
        self.program.run_spoiling(&self.launched(input), limit, spoiled)
    }

    fn describe_start(&self, input: &Input) -> String {
        let registers = self.program.describe_start(&self.launched(input));
        registers + &self.launcher.describe_arguments(input)
    }
}
