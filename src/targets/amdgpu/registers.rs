//! The names of physical registers.

use crate::machine::RegisterWords;
use crate::mir::{Name, Reg};

const NUMBERED_FILES: [&str; 3] = ["sgpr", "vgpr", "agpr"];

/// A half counts as its word. A register without numbers, such as `vcc_lo`, counts as all of its file.
pub(super) fn locate(register: Name) -> RegisterWords {
    let text = register.as_str();
    for file in NUMBERED_FILES {
        let first =
            text.strip_prefix(file).and_then(|rest| rest.split('_').next()?.parse::<u16>().ok());
        if let Some(first) = first {
            return RegisterWords {
                file,
                words: first..first.saturating_add(text.matches(file).count() as u16),
            };
        }
    }
    let file = text.trim_start_matches("src_").split('_').next().unwrap_or(text);
    // These two are bits that say whether the register is zero.
    let file = if file == "vccz" || file == "execz" { &file[..file.len() - 1] } else { file };
    RegisterWords { file, words: 0..1 }
}

/// The smallest class, among those that operands have, with this register.
pub(super) fn class_of(register: Name) -> Option<String> {
    let text = register.as_str();
    let RegisterWords { file, words } = locate(register);
    let bits = 32 * words.len();
    let aligned = if words.start % 2 == 0 { "_align2" } else { "" };
    Some(match (file, bits) {
        _ if text.ends_with("16") && text.contains('_') && words.len() == 1 => return None,
        ("sgpr", _) | ("vgpr" | "agpr", 32) if words.start >= 128 || file != "vgpr" => {
            format!("{file}_{bits}")
        }
        ("vgpr", 32) => "vgpr_32_lo128".into(),
        ("vgpr", _) => format!("vreg_{bits}{aligned}"),
        ("agpr", _) => format!("areg_{bits}{aligned}"),
        _ => match text {
            "exec" => "sreg_64".into(),
            "exec_lo" | "exec_hi" => "sreg_32_xm0".into(),
            _ => return None,
        },
    })
}

/// The aligned pair that has this word of a file.
pub(super) fn pair(file: &str, word: u16) -> Reg {
    let low = word & !1;
    Reg::Physical(format!("{file}{low}_{file}{}", low + 1).as_str().into())
}
