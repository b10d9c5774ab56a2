//! The e-graph pass.

use eqmir::{FunctionReport, Outcome};

use crate::call::guarded;
use crate::convert::{export, import};
use crate::raw::{Host, Message, RawFunction, RawOptions, Verdict};

#[unsafe(no_mangle)]
extern "C" fn eqmir_optimize(input: &RawFunction, options: &RawOptions, host: &Host) -> Verdict {
    guarded(&input.name.text(), options, host, |optimizer| {
        let mut function = import(input);
        let report = optimizer.optimize_function(&mut function)?;
        announce(&report, options, host);
        if *report.outcome() == Outcome::Improved {
            export(input, &function, host);
        }
        Ok(())
    })
}

/// Passes a report on as warnings, a remark and statistics.
pub fn announce(report: &FunctionReport, options: &RawOptions, host: &Host) {
    let name = report.name();
    for warning in report.warnings() {
        host.say(Message::Warning, format!("function `{name}`: {warning}"));
    }
    if *report.outcome() == Outcome::Improved {
        host.say(Message::Remark, report.to_string());
    }
    if options.stats {
        host.say(Message::Stats, format!("eqmir: {report}\n"));
    }
    for change in report.changes() {
        host.say(Message::Stats, format!("{name}, {change}"));
    }
}
