//! `eqmir check` on code as LLVM finally emits it.

use eqmir::Optimizer;
use eqmir::check::{Checker, Comparison, Input, Summary, Verdict};
use eqmir::mir::Module;
use itertools::Itertools;

use crate::common::{eqmir, path, plugin, run};

const OUT: u64 = 0x1000;

fn module(body: &str) -> Module {
    let body = body.trim().lines().map(str::trim).join("\n    ");
    let text = format!(
        "name: f\nisSSA: false\nbody: |\n  bb.0:\n    liveins: $vgpr0, $vgpr1, $sgpr0\n    {body}\n    S_ENDPGM 0\n"
    );
    Module::parse("f.mir", &text).unwrap()
}

/// What `body` leaves in VGPR 1 of each lane. VGPR 0 starts as 100 plus the lane's number, VGPR 1 as
/// 7, and only the lanes in `exec` run.
fn lanes(cpu: &str, exec: u64, body: &str) -> Vec<u32> {
    let (all, count) = if cpu.starts_with("gfx9") {
        ("$exec = S_MOV_B64 -1", 64)
    } else {
        ("$exec_lo = S_MOV_B32 -1", 32)
    };
    let store = "GLOBAL_STORE_DWORD $vgpr8_vgpr9, $vgpr1, 0, 0, implicit $exec";
    let module = module(&format!("{body}\n{all}\n{store}"));
    let input = (Input::new(0).lanes(exec).register("vgpr0", 100..164).register("vgpr1", [7]))
        .register("vgpr8_vgpr9", (0..64).map(|lane| u128::from(OUT) + 4 * lane));
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    let ran = Checker::new(&optimizer).run(&module.functions()[0], &input).unwrap();
    let bytes: Vec<u8> =
        ran.memory("global", OUT, 4 * count).into_iter().map(Option::unwrap).collect();
    bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
}

fn compare(cpu: &str, before: &Module, after: &Module) -> Vec<Comparison> {
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    Checker::new(&optimizer).trials(6).compare_modules(before, after).unwrap()
}

fn differs(before: &str, after: &str) -> bool {
    match compare("gfx900", &module(before), &module(after))[0].verdict() {
        Verdict::Agree => false,
        Verdict::Differ(_) => true,
        other => panic!("{other:?}"),
    }
}

fn generated(cpu: &str, first: u32, count: u32) -> String {
    let range = [first.to_string(), count.to_string()];
    let source = run(&path("benches/corpus/generate-kernels"), &[&range[0], &range[1]], "").ok();
    let flags = format!(
        "-x cl -cl-std=CL2.0 -cl-no-stdinc --target=amdgcn-amd-amdhsa -mcpu={cpu} -nogpulib -O3 -w -fno-strict-aliasing -DFIXED_MODE -S -emit-llvm - -o -"
    );
    let ir = run("clang-22", &flags.split(' ').collect_vec(), source).ok();
    run("opt-22", &["-S", "-passes=internalize,globaldce", "-internalize-public-api-list=k*"], ir)
        .ok()
}

fn emitted(ir: &str, flags: &[&str]) -> String {
    run("llc-22", &[flags, &["-stop-after=branch-relaxation", "-o", "-"]].concat(), ir).ok()
}

#[test]
fn the_miscompiles_of_the_first_release_are_seen() {
    for (case, cpu, place) in [
        ("frame-index-in-select", "gfx1100", "in private memory"),
        ("whole-wave-constant", "gfx900", "in global memory"),
    ] {
        let file = |side| path(&format!("tests/check/final/{case}.{side}.mir"));
        let check = |side| eqmir(&["check", "--mcpu", cpu, &file("stock"), &file(side)], "");
        let ran = check("wrong");
        assert!(ran.code == Some(1) && ran.stdout.contains("1 differ"), "{ran:?}");
        assert!(ran.stdout.contains(place), "{ran:?}");
        assert!(check("stock").ok().contains("their issue slots:"));
    }
}

#[test]
fn dpp_reads_other_lanes() {
    let dpp = |cpu, exec, fields: &str| {
        lanes(
            cpu,
            exec,
            &format!("$vgpr1 = V_MOV_B32_dpp $vgpr1, $vgpr0, {fields}, implicit $exec"),
        )
    };
    // quad_perm:[1,0,3,2], row_shr:1, row_shl:2, row_ror:1, row_mirror, row_xmask:4 and row_share:3.
    assert_eq!(dpp("gfx900", !0, "177, 15, 15, 0")[4..8], [105, 104, 107, 106]);
    assert_eq!(dpp("gfx900", !0, "273, 15, 15, 0")[15..18], [114, 7, 116]);
    assert_eq!(dpp("gfx900", !0, "258, 15, 15, 1")[13..17], [115, 0, 0, 118]);
    assert_eq!(dpp("gfx900", !0, "289, 15, 15, 0")[15..18], [114, 131, 116]);
    assert_eq!(dpp("gfx900", !0, "320, 15, 15, 0")[15..17], [100, 131]);
    assert_eq!(dpp("gfx1100", !0, "356, 15, 15, 0")[3..5], [107, 100]);
    assert_eq!(dpp("gfx1100", !0, "339, 15, 15, 0")[15..17], [103, 119]);
    // row_bcast:15 into the odd rows, one bank of each row, and an inactive source.
    assert_eq!(
        dpp("gfx900", !0, "322, 10, 15, 0").into_iter().step_by(16).collect_vec(),
        [7, 115, 7, 147]
    );
    assert_eq!(dpp("gfx900", !0, "228, 15, 2, 0")[3..9], [7, 104, 105, 106, 107, 7]);
    assert_eq!(dpp("gfx900", 0b1101, "273, 15, 15, 0")[..4], [7, 7, 7, 102]);
    assert_eq!(dpp("gfx900", 0b1101, "273, 15, 15, 1")[..4], [0, 7, 0, 102]);
}

#[test]
fn reversed_integer_operations_take_their_second_source_from_the_other_lane() {
    // Lanes 0 and 1 swap. The first source is the lane's number plus 1, and the second plus 100.
    let first_lane = |cpu, opcode: &str| {
        let body = format!(
            "$vgpr2 = V_ADD_U32_e32 -99, $vgpr0, implicit $exec
             $vgpr1 = {opcode}_dpp $vgpr1, $vgpr2, $vgpr0, 177, 15, 15, 1, implicit $exec"
        );
        lanes(cpu, !0, &body)[0]
    };
    for cpu in ["gfx900", "gfx1030", "gfx1100", "gfx1201"] {
        assert_eq!(first_lane(cpu, "V_SUBREV_U32"), 101 - 1);
        assert_eq!(first_lane(cpu, "V_SUB_U32") as i32, 2 - 100);
    }
    assert_eq!(first_lane("gfx900", "V_SUBREV_CO_U32"), 101 - 1);
    assert_eq!(first_lane("gfx900", "V_SUBREV_U16"), 101 - 1);
    assert_eq!(first_lane("gfx900", "V_LSHRREV_B32"), 101 >> 1);
    assert_eq!(first_lane("gfx1030", "V_LSHLREV_B32"), 101 << 1);
    assert_eq!(first_lane("gfx1100", "V_LSHLREV_B32"), 100 << 2);
}

#[test]
fn a_permute_spans_a_wide_wave_except_on_gfx10_and_gfx11() {
    let returned = |entry: &str, body: &str, result: &str| {
        let text =
            format!("name: f\n{entry}\n    {body}\n    SI_RETURN_TO_EPILOG implicit {result}\n");
        Module::parse("f.mir", &text).unwrap()
    };
    let allocated = |address: u32| {
        let body = format!(
            "$vgpr1 = V_MOV_B32_e32 {address}, implicit $exec
    $vgpr1 = DS_BPERMUTE_B32 $vgpr1, $vgpr0, 0, implicit $exec"
        );
        returned("isSSA: false\nbody: |\n  bb.0:\n    liveins: $vgpr0", &body, "$vgpr1")
    };
    let selected = |address: u32| {
        let body = format!(
            "%0:vgpr_32 = COPY $vgpr0\n    %1:vgpr_32 = V_MOV_B32_e32 {address}, implicit $exec
    %2:vgpr_32 = DS_BPERMUTE_B32 %1, %0, 0, implicit $exec"
        );
        returned("body: |\n  bb.0:", &body, "%2")
    };
    for (cpu, features, spans) in [
        ("gfx942", "", true),
        ("gfx1030", "+wavefrontsize64", false),
        ("gfx1100", "+wavefrontsize64", false),
        ("gfx1201", "+wavefrontsize64", true),
        ("gfx1201", "", false),
    ] {
        let optimizer = Optimizer::builder().cpu(cpu).features(features).build().unwrap();
        // Lane 0, and lane 32.
        for [low, high] in [[0, 128].map(allocated), [0, 128].map(selected)] {
            let found = Checker::new(&optimizer).compare_modules(&low, &high).unwrap();
            assert_eq!(found[0].agrees(), !spans, "{cpu} {features}: {}", found[0]);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_waves_of_a_workgroup_meet_at_a_barrier_and_share_memory() {
    // Each work-item stores what the same lane of the other wave has put into local memory.
    let kernel = |loaded: &str| {
        let source = format!(
            "__attribute__((reqd_work_group_size(64, 2, 1))) kernel void k(global int *out) {{
               local volatile int shared[128];
               int own = __builtin_amdgcn_workitem_id_y() * 64 + __builtin_amdgcn_workitem_id_x();
               shared[own] = own * 3;
               __builtin_amdgcn_s_barrier();
               out[own] = {loaded};
             }}"
        );
        let flags =
            "-x cl --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O3 -S -emit-llvm - -o -";
        let ir = run("clang-22", &flags.split(' ').collect_vec(), source).ok();
        Module::parse("k.mir", &emitted(&ir, &["-O3"])).unwrap()
    };
    let shared = kernel("shared[own ^ 64]");
    assert!(compare("gfx942", &shared, &kernel("(own ^ 64) * 3"))[0].agrees());
    assert!(!compare("gfx942", &shared, &kernel("own * 3"))[0].agrees());
}

#[test]
fn permutes_and_lane_moves_reach_the_right_lanes() {
    let address = "$vgpr2 = V_MUL_U32_U24_e32 4, $vgpr0, implicit $exec";
    let permute = |cpu, opcode| {
        lanes(cpu, !0, &format!("{address}\n$vgpr1 = {opcode} $vgpr2, $vgpr0, 4, implicit $exec"))
            [0]
    };
    assert_eq!(permute("gfx900", "DS_BPERMUTE_B32"), 100 + 101 % 64);
    assert_eq!(permute("gfx1100", "DS_BPERMUTE_B32"), 100 + 101 % 32);
    assert_eq!(permute("gfx900", "DS_PERMUTE_B32"), 100 + 27);
    let swap_pairs = "$vgpr1 = DS_SWIZZLE_B32 $vgpr0, 1055, 0, implicit $exec";
    assert_eq!(lanes("gfx900", !0, swap_pairs)[32..34], [133, 132]);
    let crossed =
        "$vgpr1 = V_PERMLANEX16_B32_e64 0, $vgpr0, 0, 33, 0, -1, $vgpr1, 0, implicit $exec";
    assert_eq!(
        lanes("gfx1100", !0, crossed).into_iter().step_by(8).collect_vec(),
        [117, 131, 101, 115]
    );
    let inactive = "$sgpr4 = V_READLANE_B32 $vgpr0, 40\n$vgpr1 = V_WRITELANE_B32 $sgpr4, 2, $vgpr1";
    assert_eq!(lanes("gfx900", 1, inactive)[1..4], [7, 140, 7]);
}

#[test]
fn sdwa_selects_parts_and_vopd_reads_before_it_writes() {
    let sdwa = |modifiers: &str, fields: &str| {
        let sum = format!(
            "V_ADD_U32_sdwa {modifiers}, $vgpr2, 0, $vgpr0, 0, {fields}, 6, implicit $exec"
        );
        lanes(
            "gfx900",
            1,
            &format!("$vgpr2 = V_MOV_B32_e32 305450479, implicit $exec\n$vgpr1 = {sum}"),
        )[0]
    };
    // The first source is 0x1234cdef.
    assert_eq!(sdwa("0", "6, 0, 1"), 0xcd + 100);
    assert_eq!(sdwa("16", "6, 0, 1"), 100 - 0x33);
    assert_eq!(sdwa("0", "5, 0, 5"), 0x1298_0000);
    assert_eq!(sdwa("0", "1, 1, 2"), 0xffff_9800);
    assert_eq!(sdwa("0", "2, 2, 3"), 0x0076_0007);
    let dual =
        "$vgpr0, $vgpr1 = V_DUAL_MOV_B32_e32_X_ADD_U32_e32_gfx11 5, 1, $vgpr0, implicit $exec";
    assert_eq!(lanes("gfx1100", 1, dual)[..2], [101, 7]);
}

#[test]
fn a_buffer_checks_each_word_against_its_size() {
    let body = |offset| {
        format!(
            "$sgpr4_sgpr5 = S_MOV_B64 8192
             $sgpr6_sgpr7 = S_MOV_B64 12
             BUFFER_STORE_DWORDX2_OFFSET_exact $vgpr0_vgpr1, $sgpr4_sgpr5_sgpr6_sgpr7, 0, {offset}, 0, 0, implicit $exec
             $vgpr1 = BUFFER_LOAD_DWORD_OFFSET $sgpr4_sgpr5_sgpr6_sgpr7, 4, {offset}, 0, 0, implicit $exec
             $vgpr1 = V_ADD_U32_e32 1, $vgpr1, implicit $exec"
        )
    };
    assert_eq!([4, 8].map(|offset| lanes("gfx900", 1, &body(offset))[0]), [8, 1]);
}

#[test]
fn inputs_meet_the_constants_of_the_program() {
    let chosen = |value| {
        format!(
            "S_CMP_EQ_U32 $sgpr0, 1234567, implicit-def $scc
             $sgpr1 = S_CSELECT_B32 {value}, 0, implicit $scc
             S_ENDPGM 0, implicit $sgpr1"
        )
    };
    assert!(differs(&chosen(1), &chosen(2)));
}

#[test]
fn only_open_bits_and_races_excuse_a_difference() {
    let base = "$sgpr4_sgpr5 = S_MOV_B64 0\n$vgpr3 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec
                $vgpr3 = V_LSHLREV_B32_e32 2, $vgpr3, implicit $exec";
    let store = |data, offset| {
        format!(
            "GLOBAL_STORE_DWORD_SADDR $vgpr3, {data}, $sgpr4_sgpr5, {offset}, 0, implicit $exec"
        )
    };
    let stored = |value| format!("{base}\n$vgpr2 = {value}\n{}", store("$vgpr2", 0));
    let (open, five) = (stored("IMPLICIT_DEF"), stored("V_MOV_B32_e32 5, implicit $exec"));
    assert!(!differs(&open, &five) && differs(&five, &open));
    // With an offset of 4 each lane's second store meets its neighbour's first. With 0, its own.
    let reordered = |offset| {
        let (first, second) = (store("$vgpr0", 0), store("$vgpr1", offset));
        differs(&format!("{base}\n{first}\n{second}"), &format!("{base}\n{second}\n{first}"))
    };
    assert!(!reordered(4) && reordered(0));
}

#[test]
fn code_that_cannot_run_is_not_checked() {
    let selected = Module::parse("f.mir", "name: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n").unwrap();
    for (before, after, reason) in [
        (module(""), selected, "only one of the two is final code"),
        (module("$vgpr0 = COPY $vgpr1"), module(""), "-stop-after=branch-relaxation"),
        (
            module("$vgpr999 = V_MOV_B32_e32 0, implicit $exec"),
            module(""),
            "`$vgpr999` is not known",
        ),
        (module("S_BRANCH %bb.0"), module(""), "did not end"),
    ] {
        let text = compare("gfx900", &before, &after)[0].to_string();
        assert!(text.contains("was not checked") && text.contains(reason), "{text}");
    }
}

/// LLVM itself says what each encoding means, and -O0 keeps most values in spill slots.
#[test]
#[ignore = "needs LLVM 22"]
fn stock_code_agrees_with_its_unoptimized_self() {
    let mut seen = String::new();
    for (cpu, first) in [("gfx900", 100), ("gfx1100", 120)] {
        let ir = generated(cpu, first, 16);
        // LLVM 22 merges some DPP moves wrongly.
        let texts = ["-O0", "-O3"].map(|level| emitted(&ir, &[level, "-amdgpu-dpp-combine=false"]));
        let [plain, optimized] = [0, 1].map(|side| Module::parse("k.mir", &texts[side]).unwrap());
        let comparisons = compare(cpu, &plain, &optimized);
        assert!(comparisons.iter().all(Comparison::agrees), "{}", Summary(&comparisons));
        seen.extend(texts);
    }
    for form in [
        "_sdwa",
        "_dpp",
        "V_DUAL_",
        "BUNDLE",
        "V_WRITELANE",
        "BUFFER_STORE",
        "SCRATCH_LOAD",
        "SI_CALL",
        "DS_",
    ] {
        assert!(seen.contains(form), "no kernel has {form}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_changed_opcode_is_mostly_seen() {
    let text = emitted(&generated("gfx942", 200, 40), &["-O3"]);
    let mutant = text.replace("V_XOR_B32_e32", "V_AND_B32_e32");
    let [before, after] = [&text, &mutant].map(|text| Module::parse("k.mir", text).unwrap());
    let changed = before.functions().iter().zip(after.functions()).filter(|(a, b)| a != b).count();
    let found = compare("gfx942", &before, &after).into_iter();
    let found = found.filter(|each| matches!(each.verdict(), Verdict::Differ(_))).count();
    assert!(changed >= 10 && found * 10 >= changed * 8, "{found} of {changed}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_sample_of_the_campaign_agrees() {
    let command = concat!("--eqmir=", env!("CARGO_BIN_EXE_eqmir"));
    let arguments = [command, "--plugin", plugin(), "--kernels=125", "--seed=20000"];
    let ran = run(&path("benches/corpus/check-final"), &arguments, "");
    assert!(ran.code == Some(0), "{}{}", ran.stdout, ran.stderr);
    let agreeing = ran
        .stdout
        .lines()
        .last()
        .unwrap()
        .split(['=', ' '])
        .find_map(|word| word.parse::<u32>().ok());
    assert!(agreeing >= Some(125), "{}", ran.stdout);
}
