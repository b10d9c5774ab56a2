//! What every call from the shim shares: the one optimizer, and a guard against panics.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, OnceLock, PoisonError};

use eqmir::{Error, ErrorKind, Optimizer};

use crate::raw::{Host, Message, RawOptions, Verdict};

thread_local! {
    static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

/// The other weights that `eqmir compile --best` tries. The user's own come after them.
const STRATEGIES: [(&str, &str); 2] = [
    ("sparing", "(eqmir-rules 1 amdgpu) (weight pressure 160) (weight branch 0)"),
    (
        "eager",
        "(eqmir-rules 1 amdgpu) (weight pressure 0) (weight branch 400) (weight paired-share 0)",
    ),
];

/// Built on the first call, since options cannot change within a compiler's run. The user hears of
/// a bad rule file once.
fn optimizer(options: &RawOptions, host: &Host) -> Option<&'static Optimizer> {
    static OPTIMIZERS: [OnceLock<Option<Optimizer>>; STRATEGIES.len() + 1] =
        [const { OnceLock::new() }; _];
    let strategy =
        STRATEGIES.iter().position(|(name, _)| name.as_bytes() == options.strategy.get());
    let build = || {
        panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string().replace('\n', " "))));
        let builder = Optimizer::builder()
            .default_rules(!options.without_default_rules)
            .measure(options.stats || options.remarks)
            .explain(options.explain);
        let builder = strategy
            .iter()
            .map(|&index| STRATEGIES[index])
            .fold(builder, |builder, (name, weights)| builder.rules_text(name, weights));
        let builder = options
            .rules
            .get()
            .iter()
            .fold(builder, |builder, path| builder.rules(OsStr::from_bytes(path.get())));
        let builder = options
            .disabled
            .get()
            .iter()
            .fold(builder, |builder, name| builder.disable(name.text()));
        let optimizer = builder.build().inspect_err(|error| report(error, host)).ok()?;
        for warning in optimizer.warnings().iter().map(ToString::to_string) {
            host.say(Message::Warning, warning.strip_prefix("warning: ").unwrap_or(&warning));
        }
        Some(optimizer)
    };
    OPTIMIZERS[strategy.unwrap_or(STRATEGIES.len())].get_or_init(build).as_ref()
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
pub fn guarded(
    name: &str,
    options: &RawOptions,
    host: &Host,
    action: impl FnOnce(&Optimizer) -> Result<(), Error>,
) -> Verdict {
    match panic::catch_unwind(AssertUnwindSafe(|| optimizer(options, host).map_or(Ok(()), action)))
    {
        Ok(Ok(())) => {}
        Ok(Err(error)) if error.kind() == ErrorKind::Target => {
            host.say(Message::Idle, error.diagnostics()[0].message());
            return Verdict::Unsupported;
        }
        Ok(Err(error)) => report(&error, host),
        Err(_) => host.say(
            Message::Warning,
            format!(
                "function `{name}` is left as it is, after an internal error: {}",
                LAST_PANIC.take()
            ),
        ),
    }
    Verdict::Done
}
