use crate::{Project, assert_has};

#[test]
#[ignore = "needs LLVM 22"]
fn it_writes_what_llc_and_the_plugin_do_in_each_form() {
    let script =
        "eqmir compile quantized.ll -S; llc-22 -O3 -mcpu=gfx1100 -load $LIB quantized.ll -o - | cmp - quantized.s
        eqmir compile quantized.ll -c; llvm-as-22 <quantized.ll | eqmir compile - -o 'a b.hsaco'
        llvm-readelf-22 -h quantized.o 'a b.hsaco' | awk '/Type:/ { print $2 }'";
    assert_eq!(Project::new().run(script).ok(), "REL\nDYN\n");
}

#[test]
#[ignore = "needs LLVM 22"]
fn it_takes_bitcode_of_an_older_clang() {
    let script = "clang-19 ${CL#* } -c -emit-llvm quantized.cl; eqmir compile quantized.bc --stats --check 2>&1";
    assert_has(&Project::new().run(script).ok(), "multiply: improved");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_comparison_shows_the_gain_and_writes_no_code() {
    let project = Project::new();
    let table = project.run("eqmir compile quantized.ll --compare --report page.html").ok();
    for part in ["multiply", "cycles", "occupancy", "scratch"] {
        assert_has(&table, part);
    }
    assert_eq!(project.read("quantized.hsaco"), None);
    let page = String::from_utf8(project.read("page.html").unwrap()).unwrap();
    assert_has(&page, "ds_bpermute_b32");
    assert_has(&page, "s_waitcnt lgkmcnt(0)<strong>waits ");
}

#[test]
#[ignore = "needs LLVM 22 and 23"]
fn the_same_kernel_takes_about_as_long_under_both_llvms() {
    let [old, new] = [22, 23].map(|llvm| {
        let command = format!("eqmir compile quantized.ll --compare --llvm {llvm}");
        let table = Project::new().run(&command).ok();
        table.lines().nth(1).unwrap().split_whitespace().nth(1).unwrap().parse::<f64>().unwrap()
    });
    assert!((500.0..1000.0).contains(&old) && (0.8..1.25).contains(&(new / old)), "{old}, {new}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_best_is_never_worse_than_stock_or_than_a_rival() {
    let project = Project::new();
    // Without rules nothing is folded, so the plugin loses to LLVM.
    let script = "llc-22 -O3 -mcpu=gfx1100 quantized.ll -o stock.s
        eqmir compile quantized.ll -S --no-default-rules -o worse.s; if cmp -s stock.s worse.s; then exit 9; fi
        eqmir compile quantized.ll -S --no-default-rules --best -o - | cmp - stock.s
        eqmir compile quantized.ll -S --best -o best.s; if cmp -s stock.s best.s; then exit 9; fi
        eqmir compile quantized.ll -S --best --against worse.s -o - | cmp - best.s
        eqmir compile quantized.ll -S --best --no-default-rules --against best.s -o - | cmp - best.s";
    project.run(script).ok();
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_failure_is_explained_and_leaves_the_old_output() {
    let project = Project::new();
    project.run("echo old >out; echo 'define oops' >bad.ll; echo 'define void @f() { ret void }' >bare.ll").ok();
    let undefined =
        "echo 'declare hidden void @g() define void @f() { call void @g() ret void }' |";
    for (before, arguments, message) in [
        ("", "bad.ll", "bad.ll:1:8"),
        ("", "absent.ll", "absent.ll"),
        ("", "bare.ll", "names no target"),
        ("", "bare.ll --mcpu gfx12345", "not a recognized processor"),
        ("", "bare.ll --mtriple x86_64", "no rules for x86_64"),
        ("", "bare.ll --mtriple thumbv7em --best", "no model of final code"),
        ("", "quantized.ll --mcpu gfx942", "made for gfx1100"),
        ("", "quantized.ll --rules bad.ll", "bad.ll:1:1"),
        (undefined, "- --mcpu gfx942", "undefined hidden symbol: g"),
        ("EQMIR_LLC=absent", "quantized.ll", "cannot find absent"),
        ("EQMIR_LLC=llc-14", "quantized.ll", "needs LLVM 22"),
        ("EQMIR_PLUGIN=absent", "quantized.ll", "the plugin is not at absent"),
    ] {
        let ran = project.run(&format!("{before} eqmir compile {arguments} -o out"));
        assert_has(&ran.stderr, message);
        assert_eq!((ran.code, project.read("out").unwrap()), (Some(2), b"old\n".to_vec()));
    }
}
