//! Which programs the command starts, and that none outlives it.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use crate::{Project, assert_has};

/// `slow/llc` stands for any program that is under way. It has a child, and notes both numbers in `started`.
const SLOW_PROGRAM: &str = r#"mkdir slow temporary; ln -s "$(llvm-config-22 --bindir)/opt" slow
cat >slow/llc <<'END'
#!/bin/sh
case "$*" in *--version* | *-###*) exec llc-22 --version ;; esac
sleep 600 &
echo $$ $! >>started
wait
END
chmod +x slow/llc; echo old >out"#;

fn is_running(pid: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("zombie"))
}

/// Starts a command, sends it `signals` once it has a child, and returns the one that ended it.
fn interrupt(project: &Project, launcher: &str, arguments: &str, signals: &str) -> Option<i32> {
    let script =
        format!("exec env --default-signal {launcher} \"$0\" {arguments} </dev/null >/dev/null");
    let mut command = Command::new("bash");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_eqmir")]).current_dir(project.folder());
    let mut child =
        command.env("EQMIR_LLC", "slow/llc").env("TMPDIR", "temporary").spawn().unwrap();
    while project.read("started").is_none_or(|text| text.is_empty()) {
        assert_eq!(child.try_wait().unwrap(), None, "{arguments}");
        std::thread::sleep(Duration::from_millis(10));
    }
    project.run(&format!("for signal in {signals}; do kill -$signal {}; done", child.id())).ok();
    let signal = child.wait().unwrap().signal();
    let started = project.run("cat started; rm started").ok();
    assert!(!started.split_whitespace().any(is_running), "{arguments}");
    assert_eq!(project.run("ls -A temporary; cat out").ok(), "old\n", "{arguments}");
    signal
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_interrupted_command_ends_its_children_and_leaves_nothing() {
    let project = Project::new();
    project.run(SLOW_PROGRAM).ok();
    for (arguments, name, number) in [
        ("compile quantized.ll -o out", "INT", 2),
        ("compile <(cat quantized.ll) --best -o out", "TERM", 15),
        ("discover quantized.ll --no-cache -o out", "HUP", 1),
        ("rules prove mine.rules --solver slow/llc", "TERM", 15),
        ("wrap -- slow/llc @<(echo -c)", "INT", 2),
        // By the link, clang has a temporary object.
        ("wrap -- clang-22 scale.c --ld-path=slow/llc -o out", "TERM", 15),
    ] {
        assert_eq!(interrupt(&project, "", arguments, name), Some(number));
    }
    assert_eq!(interrupt(&project, "nohup", "compile quantized.ll -o out", "HUP TERM"), Some(15));
}

#[test]
#[ignore = "needs LLVM 22 and Z3"]
fn no_program_is_taken_from_the_current_folder() {
    let project = Project::new();
    let plant = r"mkdir bin; for name in {.,bin}/{llc-22,llc,z3,clang-22,only-here}; do
        printf '#!/bin/sh\necho $0 >>ran\n' >$name; chmod +x $name; done";
    project.run(plant).ok();
    for path in [":$PATH", ".:$PATH", "bin:$PATH"] {
        let script = format!(
            "PATH={path}; eqmir compile quantized.ll -S; eqmir rules prove mine.rules
             eqmir wrap -- $CL -c shade.cl; eqmir wrap -- env $CL -c shade.cl"
        );
        project.run(&script).ok();
    }
    for (command, message) in [
        ("EQMIR_LLC=only-here eqmir compile quantized.ll", "cannot find only-here"),
        ("PATH= \"$(command -v eqmir)\" compile quantized.ll --llvm 22", "cannot find llc-22"),
        ("PATH=$PATH: eqmir wrap -- only-here", "cannot run only-here"),
    ] {
        assert_has(&project.run(command).stderr, message);
    }
    assert_eq!(project.read("ran"), None);
    project.run("eqmir wrap -- ./only-here; test -s ran").ok();
}
