//! What every call from the shim shares: the optimizer, and a guard against panics.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, OnceLock, PoisonError};

use eqmir::host::Strategy;
use eqmir::{Error, ErrorKind, Optimizer};

use super::raw::{Host, Message, RawOptions, Verdict};

thread_local! {
    static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

pub fn strategy(options: &RawOptions) -> Strategy {
    Strategy::named(&options.strategy.text()).unwrap_or_default()
}

/// Built on the first call, since options cannot change within a compiler's run. The user hears of
/// a bad rule file once.
fn optimizer(options: &RawOptions, host: &Host) -> Option<&'static Optimizer> {
    static OPTIMIZERS: [OnceLock<Option<Optimizer>>; Strategy::ALL.len()] =
        [const { OnceLock::new() }; _];
    OPTIMIZERS[strategy(options) as usize].get_or_init(|| build(options, host)).as_ref()
}

fn build(options: &RawOptions, host: &Host) -> Option<Optimizer> {
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string().replace('\n', " "))));
    let mut builder = strategy(options)
        .configure(Optimizer::builder())
        .llvm(options.llvm)
        .default_rules(!options.without_default_rules)
        .measure(options.stats || options.remarks)
        .explain(options.explain)
        .fail(options.failing.text());
    for path in options.rules.get() {
        builder = builder.rules(OsStr::from_bytes(path.bytes()));
    }
    for name in options.disabled.get() {
        builder = builder.disable(name.text());
    }
    if options.check {
        builder = builder.disable(eqmir::check::INEXACT_RULES);
    }
    if !options.watched.get().is_empty() {
        builder = builder.why_not(options.watched.text());
    }
    let optimizer = builder.build().inspect_err(|error| report(error, host)).ok()?;
    for warning in optimizer.warnings().iter().map(ToString::to_string) {
        host.say(Message::Warning, warning.strip_prefix("warning: ").unwrap_or(&warning));
    }
    Some(optimizer)
}

fn report(error: &Error, host: &Host) {
    // Once a rule is found false, every later function meets the same error.
    static TOLD: Mutex<String> = Mutex::new(String::new());
    let text = error.to_string();
    if error.kind() == ErrorKind::Rules {
        let mut told = TOLD.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *told, text.clone()) == text {
            return;
        }
    }
    host.say(Message::Error, text.strip_prefix("error: ").unwrap_or(&text));
}

/// Runs `action` for the function `name`. It must change nothing on the host until its last step.
/// Whatever goes wrong, the verdict is then to leave the function to LLVM.
pub fn guarded(
    name: &str,
    options: &RawOptions,
    host: &Host,
    action: impl FnOnce(&Optimizer) -> Result<Verdict, Error>,
) -> Verdict {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        optimizer(options, host).map_or(Ok(Verdict::Declined), action)
    }));
    match outcome {
        Ok(Ok(verdict)) => return verdict,
        Ok(Err(error)) if error.kind() == ErrorKind::Target => {
            host.say(Message::Idle, error.diagnostics()[0].message());
        }
        Ok(Err(error)) => report(&error, host),
        Err(_) => {
            let panic = LAST_PANIC.take();
            let words =
                format!("function `{name}` is left to LLVM, after an internal error: {panic}");
            host.say(Message::Warning, words);
        }
    }
    Verdict::Declined
}
