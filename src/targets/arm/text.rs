//! What llc cannot resume from ARM's MIR text.

use crate::mir::MachineFunction;

pub(super) fn warnings(function: &MachineFunction) -> Vec<String> {
    let document = function.to_string();
    let header = || document.lines().take_while(|line| !line.starts_with("body:"));
    let has_line =
        |wanted: &str| header().any(|line| line.split_whitespace().eq(wanted.split(' ')));
    let losses = [
        (
            function.attribute("variadic").is_some() || has_line("hasVAStart: true"),
            "it takes variable arguments, and the text does not say where their registers are saved",
        ),
        (
            function.attribute("byval").is_some(),
            "it takes a struct by value, and the text does not say where its registers are saved",
        ),
        (
            has_line("isTargetSpecific: true"),
            "its constant pool has entries, such as for thread-local variables, that llc cannot read",
        ),
    ];
    let present = losses.into_iter().filter(|loss| loss.0);
    present.map(|(_, loss)| format!("{loss}; use the plugin")).collect()
}
