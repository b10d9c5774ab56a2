//! Runs one stage of the library's passes on a function of LLVM's, and passes on what they report.

use eqmir::check::{self, Checker};
use eqmir::host::{Stage, StageReport, Strategy};
use eqmir::mir::MachineFunction;
use eqmir::pipeline::{LoopReport, Request};
use eqmir::{Error, FunctionReport, Optimizer, Outcome};

use super::call::{guarded, strategy};
use super::convert::{export, import};
use super::raw::{Host, Message, NONE, Plan, RawFunction, RawOptions, RawStage, Verdict};

/// In the order of [`RawStage`].
const STAGES: [Stage; 10] = [
    Stage::Selected,
    Stage::Ssa,
    Stage::Hoisted,
    Stage::Loops,
    Stage::Pruned,
    Stage::Scheduled,
    Stage::Assigned,
    Stage::Allocated,
    Stage::Fenced,
    Stage::Final,
];

#[unsafe(no_mangle)]
pub extern "C" fn eqmir_run(
    stage: RawStage,
    input: &RawFunction,
    options: &RawOptions,
    host: &Host,
) -> Verdict {
    let stage = STAGES[stage as usize];
    guarded(&input.name.text(), options, host, |optimizer| {
        assert!(
            options.failing.text() != format!("{stage:?}-panic").to_lowercase(),
            "it was asked for"
        );
        let mut function = import(input);
        let request = request(input, &function, options);
        let ran = optimizer.run_stage(stage, &mut function, &request)?;
        match stage {
            Stage::Ssa => announce(&ran.report, options, host),
            Stage::Loops => announce_loops(&ran.report, &ran.loops, options, host),
            _ => announce_later(&ran.report, options, host),
        }
        match ran.report.outcome() {
            Outcome::Unchanged => {}
            Outcome::Improved => {
                // Elsewhere the interpreter could not run what the shim hands over.
                let is_checked = options.check && (Stage::Ssa..Stage::Scheduled).contains(&stage);
                if is_checked && !passes_check(optimizer, &import(input), &function, options, host)?
                {
                    return Ok(Verdict::Declined);
                }
                export(input, &function, host);
            }
            _ => return Ok(Verdict::Declined),
        }
        if stage == Stage::Ssa {
            host.foresee(plan(&ran, options));
        }
        Ok(Verdict::Done)
    })
}

fn request(input: &RawFunction, function: &MachineFunction, options: &RawOptions) -> Request {
    let mut request = Request::new();
    if let Ok(expander) = options.expander.text().parse() {
        request = request.expander(expander);
    }
    if options.max_growth != NONE {
        request = request.max_growth(options.max_growth as usize);
    }
    for (block, raw) in function.blocks().zip(input.blocks.get()) {
        if raw.is_excluded {
            request = request.exclude(block);
        }
    }
    request
}

fn plan(ran: &StageReport, options: &RawOptions) -> Plan {
    let mut stages = 0;
    for (number, stage) in STAGES.iter().enumerate() {
        let is_repeated = *stage == Stage::Ssa && strategy(options) == Strategy::Twice;
        stages |= u32::from(is_repeated || ran.promising.contains(stage)) << number;
    }
    Plan { stages, free_registers: ran.free_registers }
}

/// Runs both functions. A difference is an error, and a run that shows nothing is a warning.
fn passes_check(
    optimizer: &Optimizer,
    before: &MachineFunction,
    after: &MachineFunction,
    options: &RawOptions,
    host: &Host,
) -> Result<bool, Error> {
    let comparison = Checker::new(optimizer).compare(before, after)?;
    let differs = matches!(comparison.verdict(), check::Verdict::Differ(_));
    if !comparison.agrees() {
        host.say(if differs { Message::Error } else { Message::Warning }, comparison.to_string());
    } else if options.stats {
        host.say(Message::Stats, format!("eqmir-check: {}\n", comparison.to_string().trim_end()));
    }
    Ok(!differs)
}

/// Passes on what any stage has to say: warnings, and the answers to `-eqmir-why-not`.
fn announce_notes(report: &FunctionReport, host: &Host) {
    let name = report.name();
    for warning in report.warnings() {
        host.say(Message::Warning, format!("function `{name}`: {warning}"));
    }
    for miss in report.near_misses() {
        host.say(Message::Stats, format!("{name}, {miss}\n"));
    }
}

/// Passes on a report of the first stage, as warnings, a remark and statistics.
pub fn announce(report: &FunctionReport, options: &RawOptions, host: &Host) {
    announce_notes(report, host);
    if *report.outcome() == Outcome::Improved && options.remarks {
        host.say(Message::Remark, report.to_string());
    }
    if options.stats {
        host.say(Message::Stats, format!("eqmir: {report}\n"));
    }
    for change in report.changes() {
        host.say(Message::Stats, format!("{}, {change}", report.name()));
    }
}

fn announce_loops(
    report: &FunctionReport,
    loops: &[LoopReport],
    options: &RawOptions,
    host: &Host,
) {
    announce_notes(report, host);
    for each in loops {
        host.say_at(Message::Remark, each.to_string(), each.block());
        if options.stats {
            host.say(Message::Stats, format!("eqmir: {each:#}\n"));
        }
    }
}

fn announce_later(report: &FunctionReport, options: &RawOptions, host: &Host) {
    announce_notes(report, host);
    let registers = report.registers_before().zip(report.registers_after());
    let registers =
        registers.map_or(String::new(), |(before, after)| format!(", VGPRs {before} -> {after}"));
    for (pass, count) in report.rules().filter(|_| options.stats) {
        host.say(
            Message::Stats,
            format!("eqmir-later: {}: {pass} x{count}{registers}\n", report.name()),
        );
    }
}
