//! Runs code as LLVM finally emits it: physical registers, a real EXEC, and every lane of a wave.
//!
//! Faults that only register allocation or frame lowering bring out are invisible in SSA form, so
//! this interpreter takes MIR from `llc -stop-after=branch-relaxation`. It shares the semantics in
//! `rules/` with the optimizer, and nothing else. It knows no time: a missing wait or wait state is
//! not seen. Nor are other waves, so it runs through a barrier.

mod addresses;
mod arguments;
mod decode;
mod encodings;
mod exchange;
mod execute;
mod launch;
mod program;
mod registers;
mod source;
mod uninterpreted;
mod wave;

use self::program::Function;
use self::wave::Wave;
use crate::check::input::Input;
use crate::check::races::Races;
use crate::check::run::{FinalCode, Run, Runnable};
use crate::mir::BlockId;

struct Program<'a> {
    code: FinalCode<'a>,
    functions: Vec<Function<'a>>,
}

pub(crate) fn load<'a>(code: FinalCode<'a>) -> Result<Box<dyn Runnable<'a> + 'a>, String> {
    Ok(Box::new(Program { functions: decode::program(&code)?, code }))
}

impl<'a> Program<'a> {
    fn wave(&self, input: &Input, limit: u64, races: Option<Races<'a>>) -> Wave<'_, 'a> {
        let mut wave = launch::start(&self.code, input, races);
        wave.go(&self.functions, limit);
        wave
    }
}

impl<'a> Runnable<'a> for Program<'a> {
    fn size(&self, is_chosen: &dyn Fn(BlockId) -> bool) -> u64 {
        let blocks = self.functions[0].blocks.entries().filter(|&(id, _)| is_chosen(id));
        blocks.map(|(_, block)| block.steps.len() as u64).sum()
    }

    fn run(&self, input: &Input, limit: u64) -> Run<'a> {
        self.wave(input, limit, None).run
    }

    fn ignores_open_bits(&self) -> bool {
        true
    }

    fn run_exactly(&self, input: &Input, limit: u64) -> Run<'a> {
        let first = self.wave(input, limit, Some(Races::default()));
        match first.races.and_then(Races::foreseen) {
            Some(races) => self.wave(input, limit, Some(races)).run,
            None => first.run,
        }
    }

    fn describe_start(&self, input: &Input) -> String {
        launch::describe(&self.code, input)
    }
}
