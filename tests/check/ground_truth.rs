//! The semantics against something that we did not write: the host's own results for C functions.

use std::collections::BTreeMap;

use eqmir::Optimizer;
use eqmir::check::{Checker, Input};
use eqmir::mir::{MachineFunction, Module};
use itertools::Itertools;

use crate::common::{path, run};

const CPUS: [&str; 4] = ["gfx900", "gfx942", "gfx1100", "gfx1201"];
const GRAPHICS: [&str; 5] = [
    "-DGRAPHICS",
    "-fdenormal-fp-math=preserve-sign",
    "-fno-signed-zeros",
    "-fno-honor-nans",
    "-mno-amdgpu-ieee",
];
const WAVES: usize = 24;
const LANES: usize = 4;
const OUT: u64 = 0x1000;

/// Arguments that meet edge cases as integers, and as floats of each width.
fn arguments() -> Vec<[u64; 3]> {
    let halves = [0, 1, 0x3ff, 0x400, 0x3800, 0x3c00, 0x3c01, 0x4500, 0x7bff, 0x7c00, 0x7e00];
    let singles =
        [0.0, 1e-45, 1e-39, 0.3, 0.5, 1.0, 2.5, 3.5, 6e4, 3e9, 3e38, f32::INFINITY, f32::NAN];
    let doubles =
        [0.0, 5e-324, 1e-310, 1e-40, 0.3, 0.5, 1.0, 2.5, 1e39, 1e308, f64::INFINITY, f64::NAN];
    let mut state = 1_u64;
    let mut random = move || {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        state ^ state >> 32
    };
    let mut value = |kind: usize| {
        let (pick, sign) = (random() as usize >> 8, random() >> 63);
        match kind % 6 {
            0 => {
                halves[pick % halves.len()] | sign << 15 | halves[(pick >> 8) % halves.len()] << 16
            }
            1 => u64::from(singles[pick % singles.len()].to_bits()) | sign << 31,
            2 => doubles[pick % doubles.len()].to_bits() | sign << 63,
            3 => (pick as u64 % 70).wrapping_sub(5),
            4 => random() & 0x81ff_ffff_81ff_87ff | 0x3e00_0000_3e00_3800,
            _ => random(),
        }
    };
    (0..WAVES * LANES).map(|index| [0; 3].map(|_| value(index + index / 24))).collect()
}

fn host_results(arguments: &[[u64; 3]]) -> BTreeMap<String, Vec<u64>> {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("kernels").to_str().unwrap().to_owned();
    let source = path("tests/check/kernels.c");
    run("clang-22", &["-O0", "-ffp-contract=off", &source, "-lm", "-o", &program], "").ok();
    let input = arguments.iter().map(|[a, b, c]| format!("{a:x} {b:x} {c:x}\n")).join("");
    let mut results = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in run(&program, &[], input).ok().split_whitespace().tuples() {
        results.entry(name.into()).or_default().push(u64::from_str_radix(value, 16).unwrap());
    }
    results
}

/// The MIR as eqmir gets it, as eqmir leaves it, as LLVM's own folding leaves it, and as final code.
fn modules(optimizer: &Optimizer, cpu: &str, flags: &[&str]) -> [(&'static str, Module); 4] {
    let (cpu, source) = (format!("-mcpu={cpu}"), path("tests/check/kernels.c"));
    let usual = ["--target=amdgcn-amd-amdhsa", &cpu, "-nogpulib", "-O2", "-ffp-contract=off"];
    let ir =
        run("clang-22", &[&usual, flags, &["-S", "-emit-llvm", &source, "-o", "-"]].concat(), "")
            .ok();
    let [selected, folded, emitted] = [
        "-stop-before=si-fold-operands",
        "-stop-after=si-fold-operands",
        "-stop-after=branch-relaxation",
    ]
    .map(|stop| {
        Module::parse("kernels.mir", &run("llc-22", &[&cpu, stop, "-o", "-"], &ir).ok()).unwrap()
    });
    let mut optimized = selected.clone();
    optimizer.optimize_module(&mut optimized).unwrap();
    [
        ("selected", selected),
        ("optimized", optimized),
        ("folded by LLVM", folded),
        ("final", emitted),
    ]
}

fn interpret(checker: &Checker, function: &MachineFunction, wave: &[[u64; 3]]) -> Option<Vec<u64>> {
    let mut input = Input::new(0).lanes((1 << LANES) - 1);
    for word in 0..8 {
        let value = |(lane, arguments): (usize, &[u64; 3])| {
            let whole = arguments.get(word / 2).copied().unwrap_or(OUT + 8 * lane as u64);
            u128::from((whole >> (word % 2 * 32)) as u32)
        };
        input = input.register(&format!("vgpr{word}"), wave.iter().enumerate().map(value));
    }
    let bytes = checker.run(function, &input).ok()?.memory("global", OUT, 8 * LANES);
    let bytes: Vec<u8> = bytes.into_iter().collect::<Option<_>>()?;
    Some(bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap())).collect())
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_interpreter_computes_what_the_host_does() {
    let (arguments, optimizer) = (arguments(), Optimizer::builder().build().unwrap());
    let (host, checker) = (host_results(&arguments), Checker::new(&optimizer));
    let (mut faults, mut compared) = (Vec::new(), 0);
    for (cpu, flags) in CPUS.iter().map(|cpu| (cpu, &[][..])).chain([(&CPUS[0], &GRAPHICS[..])]) {
        for (stage, module) in modules(&optimizer, cpu, flags) {
            assert!(module.functions().len() == 2 * host.len() || !flags.is_empty());
            for function in module.functions() {
                let name = function.name();
                let (kernel, is_uniform) =
                    name.strip_suffix("_uniform").map_or((name, false), |kernel| (kernel, true));
                let waves = arguments.chunks(LANES).zip(host[kernel].chunks(LANES));
                let fault = waves.into_iter().find_map(|(wave, results)| {
                    let expected =
                        if is_uniform { vec![results[0]; LANES] } else { results.to_vec() };
                    let found = interpret(&checker, function, wave);
                    compared += LANES;
                    (found.as_ref() != Some(&expected)).then(|| {
                        format!("{cpu} {stage} {name}{wave:x?}: {found:x?}, not {expected:x?}")
                    })
                });
                faults.extend(fault);
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    println!("{} functions, {compared} results", host.len());
}
