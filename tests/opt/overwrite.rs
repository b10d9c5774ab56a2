//! No command loses a file.

use std::fs;

use tempfile::TempDir;

use crate::common::{path, shell};

/// A folder with an input of each kind, and other names for some.
fn inputs() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "cd '{}'; cp examples/shade.mir \"$OLDPWD/k.mir\"; cp examples/quantized.ll \"$OLDPWD/k.ll\"
         cp tests/spirv/cases/simplify.mir \"$OLDPWD/spirv.mir\"; cd -
         mkdir -p set/sub; echo '(eqmir-rules 1 amdgpu)' >set/sub/my.rules; echo theirs >k.s
         ln -s k.mir soft; ln k.mir hard; ln -s . here; ln -s new dangling",
        path("")
    );
    shell(folder.path(), &script).ok();
    folder
}

#[track_caller]
fn assert_refused(commands: &[&str]) {
    let folder = inputs();
    let state = || shell(folder.path(), "find . -type f -exec cksum {} + | sort").ok();
    let before = state();
    for command in commands {
        let ran = shell(folder.path(), &format!("eqmir {command}"));
        assert!(ran.code == Some(2) && ran.stderr.contains("would replace"), "{command}: {ran:?}");
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn no_output_replaces_an_input_of_another_kind_or_another_output() {
    assert_refused(&[
        "opt k.mir --report k.mir",
        "opt k.mir --dot soft",
        "opt soft --dot hard",
        "opt k.mir --dot here/set/../k.mir",
        "opt - --report k.mir <k.mir",
        "opt k.mir --rules set -o set/sub/my.rules",
        "opt k.mir -o new --report ./new",
        "opt k.mir -o dangling --dot here/new",
        "opt k.mir --report new --dot new",
        "opt k.mir --report k.s >>k.s",
        "pipeline k.mir --report hard",
        "pipeline k.mir -o new --report new",
        "prelegalize spirv.mir --rules set/sub/my.rules -o set/sub/my.rules",
        "discover k.mir --no-cache -o soft",
        "discover k.mir k.ll --no-cache -o k.ll",
        "discover k.mir --no-cache --rules set -o set/sub/my.rules",
    ]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn nor_does_an_output_of_a_compiler() {
    crate::common::plugin();
    assert_refused(&[
        "compile k.ll -o here/k.ll",
        "compile - -o k.ll <k.ll",
        "compile k.ll --rules set --report set/sub/my.rules",
        "compile k.ll -S --best --against k.s",
        "compile k.ll -S --against k.s --report k.s",
        "compile k.ll -o new --report dangling",
        "wrap --rules set -- clang-22 --target=amdgcn -nogpulib -c k.ll -o set/sub/my.rules",
    ]);
}

#[test]
fn what_loses_nothing_is_allowed() {
    let script = "eqmir opt k.mir -o /dev/null --report /dev/null --dot /dev/null
        eqmir opt k.mir -o /dev/stdout >>k.s; head -1 k.s
        eqmir opt k.mir -o dangling; eqmir opt soft -o k.mir; cmp k.mir new; test -L dangling";
    assert_eq!(shell(inputs().path(), script).ok(), "theirs\n");
}

#[test]
fn a_failed_search_leaves_the_old_rules() {
    let folder = inputs();
    let function = "name: f\nbody: |\n  bb.0:
    %a:vgpr_32 = COPY $vgpr0
    %b:vgpr_32 = COPY $vgpr1
    %o:vgpr_32 = V_OR_B32_e64 %a, %b, implicit $exec
    %n:vgpr_32 = V_AND_B32_e64 %a, %b, implicit $exec
    %r:vgpr_32 = V_SUB_U32_e64 %o, %n, 0, implicit $exec
    S_ENDPGM 0, implicit %r\n";
    fs::write(folder.path().join("f.mir"), function).unwrap();
    for solver in ["false", "cat", "absent"] {
        let search = "eqmir discover f.mir --mcpu gfx1030 --no-cache --budget 5 --timeout 1";
        let ran = shell(folder.path(), &format!("{search} --solver {solver} -o k.s"));
        assert!(ran.code == Some(2) && ran.stderr.contains("solver"), "{ran:?}");
        assert_eq!(fs::read(folder.path().join("k.s")).unwrap(), b"theirs\n");
    }
}
