//! Names a guard that is written in Rust in a rule, and shows what the proof takes on trust. It needs z3.

use eqmir::check::RuleChecker;
use eqmir::custom::Facts;
use eqmir::mir::Module;
use eqmir::{Error, Optimizer};

/// The function of the guard's name says what the guard promises. Proofs assume that.
const RULES: &str = "
(eqmir-rules 1 amdgpu)
(define (is-below x y) (slt x y))
(rule lesser-is-known (V_MIN_I32_e64 ?x ?y) (where (is-below ?x ?y)) => ?x)
";

const LESSER: &str = "
name: lesser
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %byte:vgpr_32 = V_LSHRREV_B32_e64 24, %0, implicit $exec
    %lesser:vgpr_32 = V_MIN_I32_e64 %byte, 300, implicit $exec
    S_ENDPGM 0, implicit %lesser
";

fn is_below(operands: &[Facts]) -> bool {
    matches!(operands, [x, y] if x.signed_range().end() < y.signed_range().start())
}

fn main() -> Result<(), Error> {
    let builder = Optimizer::builder().cpu("gfx1100").default_rules(false);
    let optimizer = builder.guard("is-below", is_below).rules_text("mine.rules", RULES).build()?;
    let proofs = RuleChecker::new(&optimizer).prove()?;
    assert!(proofs.all_hold() && proofs.rules()[0].trusted_guards() == ["is-below"]);

    let mut module = Module::parse("lesser.mir", LESSER)?;
    optimizer.optimize_module(&mut module)?;
    assert!(!module.to_string().contains("V_MIN_I32"));
    print!("{proofs}{module}");
    Ok(())
}
