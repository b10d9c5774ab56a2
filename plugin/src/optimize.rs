//! The e-graph pass.

use std::cell::RefCell;

use eqmir::check::{self, Checker};
use eqmir::mir::MachineFunction;
use eqmir::{Error, FunctionReport, Optimizer, Outcome};

use crate::call::guarded;
use crate::convert::{export, import};
use crate::raw::{Host, Message, RawFunction, RawOptions, Slice, Verdict};
use crate::recolour::{Group, Segment, recolour};
use crate::reorder::{Block, reorder};

thread_local! {
    /// Of the function that was last optimized.
    static REGISTER_STEPS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn eqmir_optimize(input: &RawFunction, options: &RawOptions, host: &Host) -> Verdict {
    let mut is_crowded = false;
    REGISTER_STEPS.take();
    let verdict = guarded(&input.name.text(), options, host, |optimizer| {
        let mut function = import(input);
        let report = optimizer.optimize_function(&mut function)?;
        is_crowded = report.is_crowded();
        REGISTER_STEPS.set(report.register_steps().to_vec());
        announce(&report, options, host);
        hand_back(optimizer, &report, (input, &function), options, host)
    });
    if is_crowded { Verdict::Crowded } else { verdict }
}

#[unsafe(no_mangle)]
extern "C" fn eqmir_recompute(input: &RawFunction, options: &RawOptions, host: &Host) -> Verdict {
    guarded(&input.name.text(), options, host, |optimizer| {
        let mut function = import(input);
        let report = optimizer.recompute_function(&mut function)?;
        let name = report.name();
        for warning in report.warnings() {
            host.say(Message::Warning, format!("function `{name}`: {warning}"));
        }
        if let (Outcome::Improved, Some(before), Some(after), true) =
            (report.outcome(), report.registers_before(), report.registers_after(), options.stats)
        {
            let words = format!("values recomputed in loops, live VGPRs {before} -> {after}");
            host.say(Message::Stats, format!("eqmir-recompute: {name}: {words}\n"));
        }
        hand_back(optimizer, &report, (input, &function), options, host)
    })
}

/// The shim hands over only some blocks, so `-eqmir-check` cannot run the result.
#[unsafe(no_mangle)]
extern "C" fn eqmir_pair_registers(
    input: &RawFunction,
    options: &RawOptions,
    host: &Host,
) -> Verdict {
    guarded(&input.name.text(), options, host, |optimizer| {
        let mut function = import(input);
        let report = optimizer.pair_registers(&mut function)?;
        let pairs = report.instructions_before() - report.instructions_after();
        if pairs > 0 {
            export(input, &function, host);
            if options.stats {
                host.say(
                    Message::Stats,
                    format!("eqmir-pairs: {}: {pairs} joined after allocation\n", report.name()),
                );
            }
        }
        Ok(())
    })
}

/// They are there until the next call of `eqmir_optimize` on this thread.
#[unsafe(no_mangle)]
extern "C" fn eqmir_register_steps() -> Slice<'static, usize> {
    // SAFETY: the shim uses the slice at once.
    REGISTER_STEPS.with_borrow(|steps| {
        Slice::new(unsafe { std::slice::from_raw_parts(steps.as_ptr(), steps.len()) })
    })
}

/// # Safety
///
/// Each pointer is to so many items, of which there is at least one.
#[unsafe(no_mangle)]
unsafe extern "C" fn eqmir_recolour(
    groups: *mut Group,
    group_count: usize,
    segments: *mut Segment,
    segment_count: usize,
) -> bool {
    // SAFETY: the caller's promise.
    let (groups, segments) = unsafe {
        (
            std::slice::from_raw_parts_mut(groups, group_count),
            std::slice::from_raw_parts_mut(segments, segment_count),
        )
    };
    REGISTER_STEPS.with_borrow(|steps| recolour(groups, segments, steps))
}

/// Returns the most halves that are live in the new order, or the old peak if it wrote none.
///
/// # Safety
///
/// `order` has room for each of the block's instructions.
#[unsafe(no_mangle)]
unsafe extern "C" fn eqmir_reorder(block: &Block, order: *mut u32) -> u32 {
    let Some((new, peak)) = reorder(block) else { return block.peak };
    // SAFETY: the caller's promise. No instruction is placed twice.
    unsafe { order.copy_from_nonoverlapping(new.as_ptr(), new.len()) };
    peak
}

/// Gives LLVM the result, if it is an improvement that passes any check asked for.
fn hand_back(
    optimizer: &Optimizer,
    report: &FunctionReport,
    (input, result): (&RawFunction, &MachineFunction),
    options: &RawOptions,
    host: &Host,
) -> Result<(), Error> {
    if *report.outcome() == Outcome::Improved
        && (!options.check || passes_check(optimizer, &import(input), result, options, host)?)
    {
        export(input, result, host);
    }
    Ok(())
}

/// Runs both functions. A difference is an error, and a run that shows nothing is a warning.
pub fn passes_check(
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

/// Passes a report on as warnings, a remark and statistics.
pub fn announce(report: &FunctionReport, options: &RawOptions, host: &Host) {
    let name = report.name();
    for warning in report.warnings() {
        host.say(Message::Warning, format!("function `{name}`: {warning}"));
    }
    if *report.outcome() == Outcome::Improved && options.remarks {
        host.say(Message::Remark, report.to_string());
    }
    if options.stats {
        host.say(Message::Stats, format!("eqmir: {report}\n"));
    }
    for change in report.changes() {
        host.say(Message::Stats, format!("{name}, {change}"));
    }
}
