use crate::{Project, assert_has};

/// Builds `out` in three ways: plainly, with `$W` a launcher, and with `$F` the flags that the docs give.
#[track_caller]
fn assert_changed(build: &str, flags: &str) {
    let project = Project::new();
    let with = |variables: &str| {
        let ran = project.run(&format!("rm -f out *.o; W= F=; {variables}\n{build}"));
        let said = ran.stderr.clone();
        ran.ok();
        // clang has its own say on the flags that only a compile step needs.
        let is_ours = |line: &str| line.contains("warning") && !line.contains("'-nogpu");
        assert!(!said.lines().any(is_ours), "{variables}: {said}");
        (project.read("out").unwrap(), said)
    };
    let stock = with("").0;
    assert!(stock == with("").0, "the build is not repeatable");
    let (wrapped, said) = with("W='eqmir wrap --stats --check --rules mine.rules --'");
    assert!(said.contains("improved") || said.contains("pipelined"), "{said}");
    assert!(wrapped != stock && with(&format!("F=\"{flags}\"")).0 == wrapped);
}

/// The device's code in a shared library, which is all that `out` then holds.
const DEVICE_CODE: &str = "llvm-objdump-22 --offloading all.so >/dev/null
    llvm-objdump-22 -d all.so.*gfx1100* | grep -E '^\\s+[sv]_' >out; rm all.so*";

const IMAGES: &str = "llvm-objcopy-22 --dump-section .llvm.offloading=out all.so";

#[test]
#[ignore = "needs LLVM 22"]
fn opencl() {
    assert_changed("$W $CL $F quantized.cl -o out", "-fplugin=$LIB");
    assert_changed("$W $CL $F -c quantized.cl -o out", "-fpass-plugin=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn hip() {
    let build = format!(
        "$W $HIP $F --no-offload-new-driver -no-hip-rt -shared centre.hip -o all.so\n{DEVICE_CODE}"
    );
    assert_changed(&build, "-fplugin=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn link_time_optimization() {
    for lto in ["-flto", "-flto=thin"] {
        let build = format!("$W $CL {lto} -c quantized.cl; $W $CL {lto} $F quantized.o -o out");
        assert_changed(&build, "-Wl,-mllvm,-load=$LIB");
    }
    let build =
        "$W $M7 -flto -c scale.c; $W $M7 -flto -fuse-ld=lld -nostdlib -e scale $F scale.o -o out";
    assert_changed(build, "-Wl,--load-pass-plugin=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn hip_with_device_code_made_at_the_link() {
    for mode in ["-fgpu-rdc --no-offload-new-driver", "-fgpu-rdc --offload-new-driver"] {
        let link = format!("$W $HIP {mode} --hip-link $F -no-hip-rt -shared centre.o -o all.so");
        let build = format!("$W $HIP {mode} -c centre.hip; {link}\n{DEVICE_CODE}");
        assert_changed(&build, "-Xoffload-linker -mllvm=-load=$LIB");
    }
    let build = format!(
        "$W $HIP --offload-new-driver $F -no-hip-rt -shared centre.hip -o all.so\n{DEVICE_CODE}"
    );
    assert_changed(&build, "-Xoffload-linker -mllvm=-load=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn openmp() {
    let build =
        format!("$W $OMP -c offload.c; $W $OMP $F -nostdlib -shared offload.o -o all.so\n{IMAGES}");
    assert_changed(&build, "-Xoffload-linker -mllvm=-load=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn other_commands_pass_through_with_their_status() {
    let project = Project::new();
    for command in [
        "clang-22 -O2 -c scale.c",
        "g++ -c scale.c",
        "clang-22 --target=amdgcn -nogpulib -E shade.cl",
    ] {
        let printed =
            project.run(&format!("eval \"echo $(eqmir wrap --stats --dry-run -- {command})\""));
        assert_eq!(printed.ok().trim(), command);
    }
    let failed = project.run("echo 'kernel oops' >bad.cl; eqmir wrap -- $CL -c bad.cl");
    assert_eq!((failed.code, project.read("bad.o")), (Some(1), None));
    assert_has(&failed.stderr, "bad.cl:1:");
    for (command, message) in [
        ("absent -c scale.c", "cannot run absent"),
        ("clang-19 --target=amdgcn -mcpu=gfx1100 -nogpulib -O3 -c shade.cl", "needs clang 22"),
    ] {
        let ran = project.run(&format!("eqmir wrap -- {command}"));
        assert_eq!(ran.code, Some(2));
        assert_has(&ran.stderr, message);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn response_files_dependency_files_and_reports() {
    let project = Project::new();
    let script = r#"mv mine.rules 'my own.rules'; echo "${CL#* } -MD -c quantized.cl -o 'a b.o'" >'all flags'
        eqmir wrap --rules 'my own.rules' --report pages -- clang-22 '@all flags'
        cat 'a b.d' pages/multiply-gfx1100.html"#;
    let printed = project.run(script).ok();
    for part in ["a\\ b.o:", "quantized.cl", "my\\ own.rules", "libeqmir_llvm.so", "v_dot4"] {
        assert_has(&printed, part);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_response_file_may_be_a_pipe_and_may_end_the_options() {
    let script = r#"echo "${CL#* } -c quantized.cl" >flags; echo '-- quantized.cl' >last; mkfifo fifo
        eqmir wrap -- clang-22 @flags -o wanted; clang-22 @flags; if cmp -s wanted quantized.o; then exit 9; fi
        same() { rm quantized.o; eqmir wrap -- "$@"; cmp wanted quantized.o; }
        same clang-22 @<(cat flags)
        cat flags | same clang-22 @/dev/stdin
        same clang-22 @/dev/stdin <flags
        cat flags >fifo & same clang-22 @fifo
        same $CL -c @last"#;
    Project::new().run(script).ok();
}

#[test]
#[ignore = "needs LLVM 22"]
fn bitcode_is_optimized_in_a_link_without_flto() {
    let build = "$M7 -flto -c scale.c; $W $M7 -fuse-ld=lld -nostdlib -e scale $F scale.o -o out";
    assert_changed(build, "-Wl,-mllvm,-load=$LIB");
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_would_give_stock_code_is_an_error() {
    let project = Project::new();
    project.run("$CL -flto=thin -c shade.cl; clang-22 -shared scale.c -o other.so; echo @/dev/stdin >outer").ok();
    for (command, message) in [
        ("eqmir wrap -- $CL -fembed-bitcode -c shade.cl", "with -fembed-bitcode"),
        ("eqmir wrap -- $M7 -fembed-bitcode=bitcode -S scale.c", "with -fembed-bitcode"),
        ("eqmir wrap -- $CL shade.o -Wl,--thinlto-distributor=true", "with --thinlto-distributor"),
        ("echo -c shade.cl | eqmir wrap -- $CL @outer", "can only be read once"),
        ("eqmir wrap --rules <(cat mine.rules) -- $CL -c shade.cl", "no regular file"),
        ("EQMIR_PLUGIN=other.so eqmir wrap -- $CL -c shade.cl", "is not the plugin"),
        ("EQMIR_PLUGIN=scale.c eqmir wrap -- $CL shade.o", "is not the plugin"),
        ("EQMIR_PLUGIN=. eqmir wrap -- $CL shade.o", "the plugin is not at ."),
        ("EQMIR_PLUGIN=other.so eqmir compile quantized.ll", "is not the plugin"),
    ] {
        let ran = project.run(&format!("{command} -o out"));
        assert_has(&ran.stderr, message);
        assert_eq!((ran.code, project.read("out")), (Some(2), None));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_sources_of_a_crash_are_kept() {
    let script = "mkdir temporary; echo '#pragma clang __debug crash' >crash.cl
        TMPDIR=temporary eqmir wrap -- $CL -c crash.cl || find temporary -name 'crash-*.cl'";
    assert_has(&Project::new().run(script).ok(), "crash-");
}
