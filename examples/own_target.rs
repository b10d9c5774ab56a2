//! Optimizes RISC-V code, which eqmir knows only from `riscv.rules`. It needs z3 for the proofs.

use eqmir::check::{Checker, RuleChecker};
use eqmir::mir::Module;
use eqmir::{Error, Optimizer};

const LOOKUP: &str = "
name: lookup
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $x10, $x11, $x12
    %table:gpr = COPY $x10
    %index:gpr = COPY $x11
    %mask:gpr = COPY $x12
    %offset:gpr = SLLI %index, 3
    %address:gpr = ADD %table, %offset
    %entry:gpr = LD %address, 0 :: (load (s64))
    %kept:gpr = XORI %mask, -1
    %result:gpr = AND %kept, %entry
    $x10 = COPY %result
    PseudoRET implicit $x10
";

fn main() -> Result<(), Error> {
    let optimizer = Optimizer::builder()
        .rules_text("riscv.rules", include_str!("riscv.rules"))
        .cpu("generic-rv64")
        .features("+zba,+zbb")
        .build()?;
    let proofs = RuleChecker::new(&optimizer).target("riscv").prove()?;
    assert!(proofs.all_hold(), "{proofs}");

    let before = Module::parse("lookup.mir", LOOKUP)?;
    let mut after = before.clone();
    let report = optimizer.optimize_module(&mut after)?;
    assert!(Checker::new(&optimizer).compare_modules(&before, &after)?[0].agrees());
    assert!(after.to_string().contains("SH3ADD") && after.to_string().contains("ANDN"));
    print!("{proofs}{report}{after}");
    Ok(())
}
