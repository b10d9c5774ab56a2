//! The plugin's guard against panics, with this file in the place of the C++ shim. The guard takes
//! over the process's panic hook, so no other test can share this binary.

#[path = "../plugin/src/call.rs"]
mod call;
#[allow(dead_code, unfulfilled_lint_expectations, reason = "the guard needs little of it")]
#[path = "../plugin/src/raw.rs"]
mod raw;

use std::sync::Mutex;

use raw::{Host, Message, Plan, RawFunction, RawOptions, Slice, Text, Verdict};

static SAID: Mutex<Vec<(bool, String)>> = Mutex::new(Vec::new());

extern "C" fn apply(_: *mut std::ffi::c_void, _: &RawFunction) {}

extern "C" fn foresee(_: *mut std::ffi::c_void, _: Plan) {}

extern "C" fn say(_: *mut std::ffi::c_void, kind: Message, text: Text, _: u32) {
    SAID.lock().unwrap().push((matches!(kind, Message::Warning), text.text().into()));
}

#[test]
fn a_panic_becomes_a_warning_that_names_the_function_and_the_next_one_runs() {
    let host = Host { context: std::ptr::null_mut(), apply, say, foresee };
    let options = RawOptions {
        rules: Slice::new(&[]),
        disabled: Slice::new(&[]),
        strategy: Slice::new(&[]),
        watched: Text::of(""),
        failing: Text::of(""),
        expander: Text::of(""),
        max_growth: 0,
        llvm: 22,
        without_default_rules: false,
        stats: false,
        explain: false,
        check: false,
        remarks: false,
    };
    let mut has_run = false;
    let verdicts = [
        call::guarded("first", &options, &host, |_| panic!("out of\nluck")),
        call::guarded("second", &options, &host, |_| {
            has_run = true;
            Ok(Verdict::Done)
        }),
    ];
    drop(std::panic::take_hook());
    assert!(has_run && matches!(verdicts, [Verdict::Declined, Verdict::Done]));
    let said = SAID.lock().unwrap();
    let [(true, warning)] = &said[..] else { panic!("{said:?}") };
    assert!(
        warning.starts_with("function `first` is left to LLVM") && warning.ends_with("out of luck"),
        "{warning}"
    );
}
