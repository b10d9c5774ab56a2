//! The MODE register on entry to a function.
//!
//! Bits 0-3 hold the rounding modes, bits 4-5 and 6-7 whether f32 and then f64 and f16 keep input
//! and output denormals, bit 8 `dx10-clamp` and bit 9 `ieee`. Bit 23 makes an f16 overflow finite.

use crate::mir::MachineFunction;
use crate::support::bits::Bits;

const ROUNDING: u128 = 0xf;
const FP16_OVFL: u128 = 1 << 23;
const FIELDS: u128 = 0x3ff | FP16_OVFL;

/// The fields from bit 4 on, as MIR names them.
pub(super) const SWITCHES: [&str; 6] = [
    "fp32-input-denormals",
    "fp32-output-denormals",
    "fp64-fp16-input-denormals",
    "fp64-fp16-output-denormals",
    "dx10-clamp",
    "ieee",
];

pub(super) fn on_entry(function: &MachineFunction, gfx12: bool) -> Bits {
    let attribute = |key: &str| function.attribute(key);
    let switch =
        |key: &str, default| attribute(key).map_or(Some(default), |text: &str| text.parse().ok());
    let graphics = ["vs", "ls", "hs", "es", "gs", "ps", "cs", "cs_chain", "cs_chain_preserve"];
    let convention = attribute("calling-convention").and_then(|name| name.strip_prefix("amdgpu_"));
    let is_shader = convention.is_some_and(|name| graphics.contains(&name));
    let has_info = attribute("machine-function-info").is_some();
    // LLVM 23's text has an attribute of its own for denormals. The function's MIR repeats all that it says but "dynamic".
    let has_word = |word: &str| function.attributes.keys().any(|key| key.contains(word));
    let is_unread = has_word("denormal_fpenv") && (!has_info || has_word("dynamic"));
    // The attribute is `OUTPUT,INPUT`, or one word for both.
    let keeps = |text: Option<&str>, is_input: bool| {
        if is_unread {
            return None;
        }
        let mut words = text.unwrap_or("ieee").split_terminator(',');
        match if is_input { words.next_back() } else { words.next() } {
            Some("ieee" | "") | None => Some(true),
            Some("preserve-sign") => Some(false),
            _ => None,
        }
    };
    let wide = attribute("denormal-fp-math");
    let single = attribute("denormal-fp-math-f32").or(wide);
    let fields = [
        keeps(single, true),
        keeps(single, false),
        keeps(wide, true),
        keeps(wide, false),
        switch("amdgpu-dx10-clamp", true),
        switch("amdgpu-ieee", !is_shader),
    ];
    let mut mode = Bits { value: 0, unknown: !FIELDS & u128::from(u32::MAX) };
    // A function's own MIR outranks its IR, and leaves out what is on. It cannot say "dynamic".
    for (bit, (name, from_ir)) in (4..).zip(SWITCHES.into_iter().zip(fields)) {
        let from_mir = |from_ir| switch(&format!("mode.{name}"), from_ir || has_info);
        match from_ir.and_then(from_mir) {
            Some(on) => mode.value |= u128::from(on) << bit,
            None => mode.unknown |= 1 << bit,
        }
    }
    if gfx12 {
        // These two bits are gone, and the hardware acts as if both were on.
        mode = Bits { value: mode.value | 0x300, unknown: mode.unknown & !0x300 };
    }
    if attribute("strictfp").is_some() {
        mode.unknown |= ROUNDING | FP16_OVFL;
    }
    mode
}
