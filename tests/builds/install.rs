use crate::common::path;
use crate::{Project, assert_has};

#[test]
#[ignore = "needs LLVM 22 and CMake"]
fn an_installation_finds_its_plugin_and_serves_cmake() {
    let project = Project::new();
    let install =
        format!("EQMIR_BINARIES=$(dirname \"$LIB\") '{}' 'my prefix'", path("scripts/install"));
    project.run(&install).ok();
    assert!(project.read("my prefix/share/bash-completion/completions/eqmir").is_some());
    let command = project.run("'my prefix/bin/eqmir' wrap --dry-run -- $CL -c shade.cl").ok();
    assert_has(&command, "my prefix/lib/libeqmir_llvm.so");

    project.run("mkdir -p set/sub; cp mine.rules set/sub").ok();
    project.run("cmake -B build -DCMAKE_PREFIX_PATH=\"$PWD/my prefix\"").ok();
    let build =
        |target: &str| project.run(&format!("cmake --build build --target {target} 2>&1")).ok();
    for target in ["compiled", "linked"] {
        assert_has(&build(target), "pipelined by");
    }
    assert!(!build("compiled").contains("Building"));
    assert!(!build("linked").contains("Linking"));
    project.run("echo '(eqmir-rules 1 arm)' >set/sub/new.rules").ok();
    assert_has(&build("linked"), "pipelined by");
    project.run("touch -d '1 minute' mine.rules").ok();
    assert_has(&build("compiled"), "Building");
}
