//! Runs a target's passes for one stage, and verifies the function after each.
//!
//! A stage succeeds or fails as a whole. If any result fails the verifier, the function stays as it
//! came, so that the caller can hand it to LLVM's own pass instead.

use super::measure::{Figures, count};
use super::pipeline::{LoopReport, Request, all_refused};
use super::{Failure, Options, Pass, Purpose, Run, Stage};
use crate::lang::rules::Rulebook;
use crate::machine::{View, verify};
use crate::mir::MachineFunction;
use crate::mir::verify::{Fault, ssa};
use crate::report::{FunctionReport, Outcome};
use crate::support::error::Error;

pub(crate) struct Driver<'a> {
    /// All of the target's, in order.
    pub passes: &'a [&'static dyn Pass],
    pub book: &'a Rulebook,
    pub options: &'a Options,
    pub request: &'a Request,
}

/// What a stage did.
#[derive(Debug)]
#[non_exhaustive]
pub struct StageReport {
    /// For the function as a whole.
    pub report: FunctionReport,
    /// For each innermost loop, if the stage pipelines them.
    pub loops: Vec<LoopReport>,
    /// After the first stage, the later ones that have a pass with any hope of a gain.
    pub promising: Vec<Stage>,
    /// With so many per-lane registers or fewer, [`Stage::Assigned`] has nothing to do. It needs the code of loops only for 0.
    pub free_registers: u32,
}

impl Driver<'_> {
    /// On an error, the function is as it was.
    pub fn run(&self, stage: Stage, function: &mut MachineFunction) -> Result<StageReport, Error> {
        let view = View::new(function, &self.book.subtarget);
        let mut report = FunctionReport::new(function.name(), count(&view));
        if let Some(outcome) = obstacle(stage, &view) {
            if let Outcome::NotSsa(fault) = &outcome {
                report
                    .warnings
                    .push(format!("it is not in SSA form, and is left as it is: {fault}"));
            }
            let loops =
                if stage == Stage::Loops { all_refused(&view, &outcome) } else { Vec::new() };
            let report = FunctionReport { outcome, ..report };
            return Ok(StageReport { report, loops, promising: Vec::new(), free_registers: 0 });
        }
        if self.measures(stage) {
            Figures::of(&view, self.book).record_input(&mut report);
        }
        let run = Run {
            book: self.book,
            options: self.options,
            request: self.request,
            report: report.clone(),
            loops: Vec::new(),
            input_registers: function.registers.len(),
            pass: "",
        };
        let passes = self.enabled().filter(|pass| pass.stage() == stage).collect::<Vec<_>>();
        let mut walk =
            Walk { driver: self, stage, run, promising: Vec::new(), free_registers: u32::MAX };
        let result = match walk.continue_from(&view, &passes) {
            Ok(result) => result,
            Err(Failure::Error(error)) => return Err(error),
            Err(Failure::Fault(fault)) => {
                walk.fall_back(report, &fault);
                None
            }
        };
        self.book.refuted()?;
        let Walk { mut run, promising, free_registers, .. } = walk;
        if stage == Stage::Loops && passes.is_empty() {
            run.loops = all_refused(&view, &run.report.outcome);
        }
        if let Some(result) = result {
            *function = result;
            run.report.outcome = Outcome::Improved;
        }
        Ok(StageReport { report: run.report, loops: run.loops, promising, free_registers })
    }

    fn enabled(&self) -> impl Iterator<Item = &'static dyn Pass> {
        let passes = self.passes.iter().copied();
        passes.filter(|pass| !self.options.disabled.iter().any(|name| name == pass.name()))
    }

    fn measures(&self, stage: Stage) -> bool {
        matches!(stage, Stage::Ssa | Stage::Hoisted) && !self.options.skips_figures
    }
}

/// Why no pass of the stage can run.
fn obstacle(stage: Stage, view: &View) -> Option<Outcome> {
    // That stage only mends what LLVM would get wrong by itself.
    if stage != Stage::Selected && view.function.attribute("optnone").is_some() {
        return Some(Outcome::NotRequested);
    }
    in_form_for(stage, view).err().map(|fault| Outcome::NotSsa(fault.to_string()))
}

fn in_form_for(stage: Stage, view: &View) -> Result<(), Fault> {
    if stage < Stage::Scheduled { ssa(view.function, &view.cfg) } else { Ok(()) }
}

/// One function's way through the passes of a stage.
struct Walk<'a> {
    driver: &'a Driver<'a>,
    stage: Stage,
    run: Run<'a>,
    promising: Vec<Stage>,
    free_registers: u32,
}

impl Walk<'_> {
    /// Runs the passes in turn. Returns the last result, if any pass gave one.
    ///
    /// Each result is viewed once, for its check and for all the passes that follow. A view borrows
    /// its function, so the rest of the walk is a nested call, as deep as there are passes that act.
    fn continue_from(
        &mut self,
        view: &View,
        passes: &[&dyn Pass],
    ) -> Result<Option<MachineFunction>, Failure> {
        let mut rest = passes;
        while !rest.is_empty() {
            let preparations =
                rest.iter().take_while(|pass| pass.purpose() == Purpose::Preparation);
            let (step, later) = rest.split_at(rest.len().min(preparations.count() + 1));
            rest = later;
            if let Some(result) = self.step(view, step)? {
                let result_view = self.verified(view, &result)?;
                let last = self.continue_from(&result_view, rest)?;
                return Ok(last.or(Some(result)));
            }
        }
        self.conclude(view);
        Ok(None)
    }

    /// Runs any preparations and then one pass. There is a result only if that last pass gives one.
    fn step(
        &mut self,
        view: &View,
        passes: &[&dyn Pass],
    ) -> Result<Option<MachineFunction>, Failure> {
        let Some((pass, rest)) = passes.split_first() else { return Ok(None) };
        let result = self.run_one(view, *pass)?;
        if pass.purpose() != Purpose::Preparation {
            return Ok(result);
        }
        let Some(prepared) = result else { return self.step(view, rest) };
        let result = self.step(&self.verified(view, &prepared)?, rest)?;
        if result.is_none() {
            self.run.pass = pass.name();
            self.run.report.rules.remove(pass.name());
            self.run.refuse("the rules gained nothing from its change, so that was undone");
        }
        Ok(result)
    }

    fn run_one(
        &mut self,
        view: &View,
        pass: &dyn Pass,
    ) -> Result<Option<MachineFunction>, Failure> {
        self.run.pass = pass.name();
        if self.driver.options.failing.as_deref() == Some(pass.name()) {
            return Err(Fault::new(format!("`{}` was asked to fail", pass.name())).into());
        }
        let result = pass.run(view, &mut self.run)?;
        if result.is_none() && self.run.report.near_misses.is_empty() {
            self.run.refuse("the function has nothing of the kind that it changes");
        }
        Ok(result)
    }

    fn verified<'r>(
        &self,
        input: &View<'r>,
        result: &'r MachineFunction,
    ) -> Result<View<'r>, Fault> {
        let view = View::new(result, input.subtarget);
        in_form_for(self.stage, &view)
            .and_then(|()| verify::changes(input, &view))
            .map_err(|fault| Fault::new(format!("after `{}`, {fault}", self.run.pass)))?;
        Ok(view)
    }

    /// Completes the report from the function as it ends the stage.
    fn conclude(&mut self, view: &View) {
        let book = self.driver.book;
        self.run.report.instructions[1] = count(view);
        if self.driver.measures(self.stage) {
            Figures::of(view, book).record_result(&mut self.run.report);
        }
        if self.stage == Stage::Ssa {
            let later = self.driver.enabled().filter(|pass| pass.stage() > Stage::Ssa);
            for pass in later.filter(|pass| pass.is_promising(view, book)) {
                self.promising.push(pass.stage());
                if pass.stage() == Stage::Assigned {
                    self.free_registers = self.free_registers.min(pass.free_registers(view));
                }
            }
        }
    }

    /// `report` is from before the first pass.
    fn fall_back(&mut self, mut report: FunctionReport, fault: &Fault) {
        report
            .warnings
            .push(format!("its result failed our checks, so it is left as it is: {fault}"));
        self.run.report =
            FunctionReport { outcome: Outcome::FellBack(fault.to_string()), ..report };
        for each in self.run.loops.iter_mut().filter(|each| each.outcome.is_ok()) {
            each.outcome = Err(fault.clone().into());
        }
    }
}
