//! `--best` when a candidate fails.

use crate::{Project, assert_has};

/// An LLVM in `faulty/` whose llc crashes if its options match `$CRASH`, and prints an instruction that
/// does not exist if they match `$GARBLE`.
const FAULTY_LLVM: &str = r#"mkdir faulty; ln -s "$(llvm-config-22 --bindir)"/{opt,llvm-mc,ld.lld} faulty
cat >faulty/llc <<'END'
#!/bin/bash
options=none
for word; do [[ $word == @* ]] && options=$(cat "${word#@}"); done
[[ $options =~ ${CRASH:-never} ]] && kill -KILL $$
[[ $options =~ ${GARBLE:-never} && $* == *=asm* ]] && echo '	v_no_such_thing v0'
exec llc-22 "$@"
END
chmod +x faulty/llc; llc-22 -O3 -mcpu=gfx1100 quantized.ll -o stock.s"#;

#[test]
#[ignore = "needs LLVM 22"]
fn a_candidate_that_fails_is_dropped_and_named() {
    let project = Project::new();
    project.run(FAULTY_LLVM).ok();
    let best = |faults: &str, flags: &str| {
        let ran = project.run(&format!(
            "EQMIR_LLC=faulty/llc {faults} eqmir compile quantized.ll --best {flags} -o out"
        ));
        let said = ran.stderr.clone();
        ran.ok();
        (project.read("out"), said)
    };
    let stock = project.read("stock.s");

    let (code, said) = best("CRASH='=(default|twice)' GARBLE==eager", "-S");
    assert_has(&said, "drops the candidate `default`: llc failed");
    assert_has(&said, "drops the candidate `eager`: llvm-mc failed");
    assert!(!said.contains("sparing") && code != stock, "{said}");
    project.run("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 out").ok();

    let (code, said) = best("GARBLE='=(default|twice|sparing|eager)'", "-S");
    assert!(said.matches("--best drops").count() == 4 && code == stock, "{said}");

    let (code, said) = best("CRASH==default", "");
    assert!(said.contains("`default`") && code.unwrap().starts_with(b"\x7fELF"), "{said}");

    // The assembler is no judge of a module whose stock code it rejects too.
    let (code, said) = best("GARBLE=.", "-S");
    assert!(said.is_empty() && code.unwrap().starts_with(b"\tv_no_such_thing"), "{said}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_fault_of_the_user_is_no_failure_of_a_candidate() {
    let script =
        "echo eqmir-fingerprint >text.so; EQMIR_PLUGIN=text.so eqmir compile quantized.ll --best";
    let ran = Project::new().run(script);
    assert!(ran.code == Some(2) && !ran.stderr.contains("drops"), "{ran:?}");
}
