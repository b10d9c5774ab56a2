//! The plugin in llc and clang, judged by `spirv-val` and by the size of the module.

use std::path::Path;

use crate::common::{self, path, plugin};
use crate::tools::{self, ir_of, run};

struct Binary(tempfile::NamedTempFile);

impl Binary {
    /// What `program` writes. It must print nothing, so no function may have fallen back.
    fn from(program: &str, arguments: &[&str], input: &str) -> Self {
        let binary = Self(tempfile::NamedTempFile::new().unwrap());
        let ran = common::run(program, &[arguments, &["-o", binary.path()]].concat(), input);
        assert_eq!((ran.code, &*ran.stderr), (Some(0), ""), "{program} {arguments:?}");
        binary
    }

    /// Without the plugin, and with it.
    fn both(ir: &str) -> [Self; 2] {
        [&["-filetype=obj"][..], &["-filetype=obj", "-load", plugin()]]
            .map(|flags| Self::from("llc-22", flags, ir))
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn complaint(&self) -> Option<String> {
        let ran = common::run("spirv-val", &[self.path()], "");
        (ran.code != Some(0)).then_some(ran.stderr)
    }

    fn instructions(&self) -> usize {
        // After a header of five words, each instruction has its length in its first word's high half.
        let bytes = std::fs::read(self.path()).unwrap();
        let next = |&at: &usize| {
            Some(at + 4 * usize::from(u16::from_le_bytes([bytes[at + 2], bytes[at + 3]])))
        };
        std::iter::successors(Some(20), |at| next(at).filter(|&next| next < bytes.len())).count()
    }
}

#[test]
#[ignore = "needs LLVM 22, spirv-tools and Debian's darktable"]
fn darktable_stays_valid_and_shrinks() {
    let (mut valid, mut all, mut totals) = (0, [0; 2], [0; 4]);
    for path in tools::darktable() {
        let [stock, ours] = Binary::both(&ir_of(path, "-O2"));
        let counts = [stock.instructions(), ours.instructions()];
        all = [all[0] + counts[0], all[1] + counts[1]];
        if stock.complaint().is_none() {
            assert_eq!(ours.complaint(), None, "{}", path.display());
            let optimize =
                |each: &Binary| Binary::from("spirv-opt", &["-O", each.path()], "").instructions();
            let optimized =
                [&stock, &ours].into_iter().filter(|_| tools::is_thorough()).map(optimize);
            totals
                .iter_mut()
                .zip(counts.into_iter().chain(optimized))
                .for_each(|(total, count)| *total += count);
            valid += 1;
        }
        assert!(counts[1] <= counts[0], "{} grew: {counts:?}", path.display());
    }
    println!("all {} files: stock and eqmir {all:?}", tools::darktable().len());
    println!("the {valid} valid ones: stock and eqmir {:?}", &totals[..2]);
    if tools::is_thorough() {
        println!("the same after spirv-opt -O: {:?}", &totals[2..]);
    }
    assert!(valid >= 20 && totals[1] < totals[0]);
}

#[test]
#[ignore = "needs LLVM 22 and spirv-tools"]
fn our_kernels_stay_valid_and_shrink() {
    let source = path("tests/spirv/kernels/programs.cl");
    // Without LLVM's own simplifications, ours have something to do.
    let plain = run(
        "opt-22",
        &["-S", "-passes=sroa"],
        &ir_of(Path::new(&source), "-O0").replace(" optnone", ""),
    );
    for ir in [plain, ir_of(Path::new(&source), "-O2")] {
        let [stock, ours] = Binary::both(&ir);
        assert_eq!((stock.complaint(), ours.complaint()), (None, None));
        assert!(ours.instructions() < stock.instructions());
    }
    for target in ["--target=spirv64", "--target=spirv32"] {
        let load = format!("-fplugin={}", plugin());
        let flags = [target, "-O2", "-c", &source];
        let [stock, ours] = [&flags[..], &[&flags[..], &[&load]].concat()]
            .map(|flags| Binary::from("clang-22", flags, ""));
        assert_eq!(ours.complaint(), None);
        assert!(ours.instructions() < stock.instructions());
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn debug_information_changes_no_code() {
    let source = path("tests/spirv/kernels/programs.cl");
    let opcodes = |flag: &str| {
        let ir = run(
            "clang-22",
            &["--target=spirv64", "-O2", flag, "-S", "-emit-llvm", &source, "-o", "-"],
            "",
        );
        let text = run("llc-22", &["-load", plugin()], &ir);
        text.split_whitespace()
            .filter(|word| word.starts_with("Op"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    assert_eq!(opcodes("-g"), opcodes("-g0"));
}

#[test]
#[ignore = "needs LLVM 22 and spirv-tools"]
fn odd_widths_are_masked() {
    let ir = ir_of(Path::new(&path("tests/spirv/kernels/odd-widths.ll")), "");
    assert_eq!(Binary::both(&ir)[1].complaint(), None);

    // What is extended must be `(x + 3) & 31`.
    let (_, five) = tools::functions_of(&ir).find(|(name, _)| *name == "zero_add5").unwrap();
    let sum_is_masked = |flags: &[&str]| {
        let text = run("llc-22", flags, &five);
        let defined = |start: &str| {
            let mut lines = text.lines().filter_map(|line| line.trim().split_once(" = "));
            lines.find(|(_, rest)| format!("{rest} ").starts_with(start)).map(|(name, _)| name)
        };
        let byte = defined("OpTypeInt 8 0 ").unwrap();
        let (sum, mask) = (
            defined(&format!("OpIAdd {byte} ")).unwrap(),
            defined(&format!("OpConstant {byte} 31 ")),
        );
        let masked = mask.and_then(|mask| defined(&format!("OpBitwiseAnd {byte} {sum} {mask} ")));
        masked.is_some_and(|masked| {
            defined(&format!("OpUConvert {} {masked} ", defined("OpTypeInt 32 0 ").unwrap()))
                .is_some()
        })
    };
    for level in ["-O0", "-O2"] {
        assert!(sum_is_masked(&["-load", plugin(), level]), "{level}");
        let binary = Binary::from("llc-22", &["-filetype=obj", "-load", plugin(), level], &ir);
        assert_eq!(binary.complaint(), None);
    }
    assert!(!sum_is_masked(&[]), "LLVM now masks it too");
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_cannot_be_widened_is_an_error_unless_an_extension_keeps_it() {
    for (bits, operation) in [
        (24, "add i24 %a, 1"),
        (5, "call i5 @llvm.ctlz.i5(i5 %a, i1 0)"),
        (13, "call i13 @llvm.uadd.sat.i13(i13 %a, i13 9)"),
    ] {
        let ir = format!(
            "target triple = \"spirv64\"
             define void @f(ptr addrspace(1) %p, i32 %x) {{
               %a = trunc i32 %x to i{bits}
               %b = {operation}
               store i{bits} %b, ptr addrspace(1) %p
               ret void
             }}"
        );
        for level in ["-O0", "-O2"] {
            let ran = common::run("llc-22", &["-load", plugin(), level], &ir);
            let words = format!("cannot be widened from i{bits}");
            assert!(ran.code == Some(1) && ran.stderr.contains(&words), "{ran:#?}");
            // LLVM has no code for the two intrinsics at such widths.
            if !operation.starts_with("call") {
                let extension = "-spirv-ext=+SPV_ALTERA_arbitrary_precision_integers";
                let text = run("llc-22", &["-load", plugin(), level, extension], &ir);
                assert!(text.contains(&format!("OpTypeInt {bits} 0")), "{text}");
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn nothing_else_changes_at_o0() {
    let source = path("tests/spirv/kernels/programs.cl");
    let ir = ir_of(Path::new(&source), "-O2");
    assert_eq!(run("llc-22", &["-O0", "-load", plugin()], &ir), run("llc-22", &["-O0"], &ir));
}
