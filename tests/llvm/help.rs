use std::fs;

use crate::common::{eqmir, path, shell};

/// The examples of a command, and then those of its subcommands.
fn examples(command: &[&str]) -> Vec<String> {
    let help = eqmir(&[command, &["--help"]].concat(), "").ok();
    let section = |title: &str| {
        help.lines()
            .skip_while(|line| *line != title)
            .skip(1)
            .take_while(|line| !line.is_empty())
            .collect::<Vec<_>>()
    };
    let mut found: Vec<String> = section("Examples:").into_iter().map(String::from).collect();
    assert!(!found.is_empty(), "{command:?} has no examples");
    let names = section("Commands:").into_iter().filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        found.extend(examples(&[command, &[name]].concat()));
    }
    found
}

#[test]
#[ignore = "needs LLVM 22 and z3"]
fn every_command_has_examples_and_they_work() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    put("kernel.mir", &read("examples/shade.mir"));
    put("kernel.ll", &crate::opencl("examples/shade.cl", "gfx1100", &[]));
    put("spirv.mir", &read("tests/spirv/cases/simplify.mir"));
    put(
        "mine.rules",
        "(eqmir-rules 1 amdgpu) (rule twice (V_NOT_B32_e32 (V_NOT_B32_e32 ?x)) => ?x)",
    );
    put("loop.c", "void twice(float *x, int n) { while (n--) *x++ *= 2; }");
    let compile =
        "clang-22 --target=thumbv7em-none-eabihf -mcpu=cortex-m7 -O3 -S -emit-llvm loop.c";
    shell(folder.path(), &format!("{compile}\n{}", examples(&[]).join("\n"))).ok();
}
