//! `eqmir pipeline`

use std::path::Path;

use crate::common::{eqmir, path, snapshot};
use crate::traps::counted;

#[test]
fn each_expander_writes_the_expected_code_for_a_given_schedule() {
    let input = path("tests/pipeline/files/scale.mir");
    for expander in ["classic", "peel", "mve"] {
        let output =
            eqmir(&["pipeline", &input, "--mcpu=cortex-m7", "--expander", expander], "").ok();
        snapshot(Path::new(&path(&format!("tests/pipeline/files/scale.{expander}.out"))), &output);
    }
}

#[test]
fn stats_show_stages_and_cycles_and_use_an_alternative_that_schedules_better() {
    let text = counted(
        "
    %x:spr = VLDRS %p, 0, 14, $noreg :: (load (s32))
    %y:spr = nofpexcept VMLAS %x, %x, %x, 14, $noreg, implicit $fpscr_rm
    VSTRS %y, %p, 0, 14, $noreg :: (store (s32))",
    );
    let ran = eqmir(&["pipeline", "-", "--mcpu=cortex-m7", "--stats"], &text);
    snapshot(Path::new(&path("tests/pipeline/files/stats.out")), &ran.stderr);
    assert!(!ran.ok().contains("VMLAS"));
    let without_rule =
        eqmir(&["pipeline", "-", "--mcpu=cortex-m7", "--disable=split-mlx"], &text).ok();
    assert!(without_rule.contains("VMLAS") && !without_rule.contains("VMULS"));
}

#[test]
fn bad_input_is_an_error_and_writes_nothing() {
    let text = std::fs::read_to_string(path("tests/pipeline/files/scale.mir")).unwrap();
    for (old, new, message) in [
        ("Stage-2_Cycle-0", "Stage-0_Cycle-0", "which it must follow\n  --> <stdin>:17:5"),
        ("Stage-2_Cycle-0", "Stage-99_Cycle-0", "is not in one of the first 16 stages"),
        ("Stage-2_Cycle-0", "Stage-two", "has no stage and cycle"),
    ] {
        let ran = eqmir(&["pipeline", "-", "--mcpu=cortex-m7"], text.replace(old, new));
        assert!(
            ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains(message),
            "{ran:?}"
        );
    }
    let ran = eqmir(&["pipeline", "-", "--expander=swing"], "");
    assert!(ran.code == Some(2) && ran.stderr.contains("classic, peel, mve"), "{ran:?}");
}
