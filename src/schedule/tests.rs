//! Ordering a GPU's block, checking the order, and packing registers.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;

use super::region::{Node, Value};
use super::{
    Advancer, File, Group, Region, TACTICS, Wish, check_places, renumber, reordered, separate,
};
use crate::analysis::dependences::Dependence;
use crate::cost::gpu::{Arrival, Work};
use crate::machine::{Chip, Subtarget, SubtargetKey, Unit, View};
use crate::mir::{Assignment, LiveSegment, Module, VReg};
use crate::support::index::Idx;
use crate::targets::ARCHITECTURES;

/// Instruction `n` writes value `n`, and reads these earlier ones. Only the last value is live out.
/// An instruction that reads fewer than two values is a load.
fn region(reads: &[Vec<u32>]) -> Region {
    let mut region = Region { live_out: [1, 0, 0], ..Region::default() };
    for (own, read) in (0..).zip(reads) {
        let (unit, latency) = if read.len() < 2 { (Unit::Memory, 200) } else { (Unit::Vector, 4) };
        let work = Work {
            unit,
            issue: 4,
            busy: 4,
            latency,
            is_counted: unit.is_queued(),
            ..Work::default()
        };
        let node = Node {
            work,
            reads: read.as_slice().into(),
            writes: [own][..].into(),
            ..Node::default()
        };
        region.nodes.push(node);
        region.before.push(read.iter().map(|&on| Dependence { on, is_value: true }).collect());
        region.values.push(Value {
            file: File::Vector,
            readers: reads
                .iter()
                .positions(|each| each.contains(&own))
                .map(|at| at as u32)
                .collect(),
            is_live_out: own as usize + 1 == reads.len(),
            arrival: Arrival::default(),
        });
    }
    region
}

fn fit(region: &Region, limit: i32) -> Option<super::fit::Fitted> {
    super::fit(region, &[File::Vector], limit)
}

fn random_reads() -> impl Strategy<Value = Vec<Vec<u32>>> {
    vec(vec(any::<u32>(), 0..3), 1..40).prop_map(|picks| {
        let mut reads = vec![Vec::new()];
        for (own, picks) in (1..).zip(picks) {
            reads.push(picks.iter().map(|pick| pick % own).unique().collect());
        }
        reads
    })
}

fn assert_keeps_dependences(reads: &[Vec<u32>], order: &[u32]) {
    assert!(order.iter().copied().sorted().eq(0..reads.len() as u32));
    for (position, &each) in order.iter().enumerate() {
        assert!(reads[each as usize].iter().all(|on| order[..position].contains(on)));
    }
}

/// Whether the checker lets the instructions be in this order.
fn allows(lines: &[&str], order: &[u32]) -> bool {
    let inputs = "%0:vgpr_32 = COPY $vgpr0";
    let text =
        format!("name: f\nbody: |\n  bb.0:\n    {inputs}\n  bb.1:\n    {}\n", lines.join("\n    "));
    let module = Module::parse("f.mir", &text).unwrap();
    let key = SubtargetKey { triple: None, cpu: Some("gfx942".into()), features: String::new() };
    let subtarget = Subtarget::new(key.architecture(&ARCHITECTURES).unwrap(), &key).unwrap();
    let function = &module.functions()[0];
    reordered(&View::new(function, &subtarget), function.blocks().last().unwrap(), order).is_ok()
}

#[test]
fn the_checker_rejects_each_kind_of_broken_order() {
    let load =
        "%1:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32), addrspace 3)";
    let other_load = &load.replace("%1", "%2");
    let volatile = &other_load.replace("(load", "(volatile load");
    let store = "DS_WRITE_B32_gfx9 %0, %0, 0, 0, implicit $exec :: (store (s32), addrspace 3)";
    let elsewhere = &store.replace("addrspace 3", "addrspace 5");
    let reader = "%3:vgpr_32 = V_NOT_B32_e32 %1, implicit $exec";
    let overwriter = "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec";
    let compare = "S_CMP_EQ_U32 0, 1, implicit-def $scc";
    let clobber = "%4:sreg_32 = S_NOT_B32 1, implicit-def dead $scc";
    let tied = [
        [load, reader],
        [load, overwriter],
        [overwriter, overwriter],
        [clobber, compare],
        [load, store],
        [store, store],
        [load, volatile],
        ["ATOMIC_FENCE 4, 2", load],
        [clobber, "SCHED_BARRIER 0"],
        ["INLINEASM &\"v_mov_b32 v1, 0\", 1", store],
        ["INLINEASM &\"v_mov_b32 v1, 0\", 1", "INLINEASM &\"v_mov_b32 v1, 1\", 1"],
        ["INLINEASM &\"v_mov_b32 v1, 0\\0As_barrier\", 1", load],
        ["$exec = S_MOV_B64 -1", "%5:vgpr_32 = COPY %0"],
    ];
    for pair in tied {
        assert!(allows(&pair, &[0, 1]) && !allows(&pair, &[1, 0]), "{pair:?}");
    }
    for pair in [
        [load, other_load],
        [load, elsewhere],
        ["INLINEASM &\"v_mov_b32 v1, 0\", 1", load],
        [store, clobber],
        [clobber, &clobber.replace("%4", "%6")],
    ] {
        assert!(allows(&pair, &[1, 0]), "{pair:?}");
        assert!(!allows(&pair, &[1, 1]) && !allows(&pair, &[0]), "{pair:?}");
    }
}

/// The most values that are live between two instructions, counted afresh at each gap.
fn peak(reads: &[Vec<u32>], order: &[u32]) -> i32 {
    let live_at = |gap: usize| {
        let (done, left) = order.split_at(gap);
        let is_read = |value: &u32| left.iter().any(|&each| reads[each as usize].contains(value));
        done.iter().filter(|&value| is_read(value) || *value as usize + 1 == reads.len()).count()
    };
    (0..=order.len()).map(live_at).max().unwrap() as i32
}

#[test]
fn loads_sink_to_their_readers_only_as_far_as_the_limit_asks() {
    // Eight loads, and then a chain that adds them up.
    let mut reads = vec![Vec::new(); 8];
    reads.push(vec![0, 1]);
    reads.extend((2..8).map(|load| vec![load, load + 6]));
    for limit in 2..8 {
        let fitted = fit(&region(&reads), limit).unwrap();
        assert_eq!((fitted.peak, peak(&reads, &fitted.order)), (limit, limit));
    }
    assert!(fit(&region(&reads), 8).is_none());
}

/// Each half of a register that a group takes at each time, if the group starts at `first`.
fn cells(group: &Group, first: u32) -> Vec<(u32, u16, u32)> {
    let mut cells = Vec::new();
    for &LiveSegment { word, halves, start, end } in &group.live {
        for half in (0..2).filter(|half| halves >> half & 1 == 1) {
            cells.extend((start..end).map(|time| (first + u32::from(word), half, time)));
        }
    }
    cells
}

proptest! {
    #[test]
    fn a_fitted_order_keeps_each_dependence_and_needs_fewer_registers(reads in random_reads(), limit in 1..10) {
        let given = (0..reads.len() as u32).collect_vec();
        if let Some(fitted) = fit(&region(&reads), limit) {
            assert_keeps_dependences(&reads, &fitted.order);
            prop_assert_eq!(fitted.peak, peak(&reads, &fitted.order));
            prop_assert!(fitted.peak < peak(&reads, &given));
        }
    }

    #[test]
    fn an_advanced_order_keeps_each_dependence_and_its_limit(reads in random_reads(), limit in 1..16) {
        let given = peak(&reads, &(0..reads.len() as u32).collect_vec());
        let region = region(&reads);
        prop_assert_eq!(region.peak(), [given, 0, 0]);
        for tactic in TACTICS {
            let order = Advancer::new(&region, &Chip::default()).order([limit, 0, 0], tactic).positions;
            assert_keeps_dependences(&reads, &order);
            prop_assert!(peak(&reads, &order) <= limit.max(given));
        }
    }

    #[test]
    fn packed_groups_stay_aligned_and_never_meet(
        shapes in vec((1..=4u32, 0..3u32, 1..=3u16, 0..200u32, 1..100u32), 1..14),
    ) {
        // Each starts in a place of its own, and the last is far above the others.
        let mut groups = Vec::new();
        for (index, (words, step, halves, start, length)) in (0..).zip(shapes) {
            let segment = |word| LiveSegment { word, halves, start, end: start + length };
            let live = (0..words as u16).map(segment).collect();
            groups.push(Group { first: 4 * index, words, step, ceiling: 256, live });
        }
        groups.push(Group { first: 200, step: 1, ..groups[0].clone() });
        let places = renumber(&mut groups.clone(), &[8, 16, 32, 128]).unwrap();
        let mut taken = Vec::new();
        for (group, &place) in groups.iter().zip(&places) {
            prop_assert!(place + group.words <= 128);
            prop_assert!(place.abs_diff(group.first).is_multiple_of(group.step));
            taken.extend(cells(group, place));
        }
        prop_assert!(taken.iter().all_unique());
    }
}

fn assignment(register: usize, first: u32, start: u32, end: u32) -> Assignment {
    Assignment {
        register: Some(VReg::new(register)),
        first,
        live: vec![LiveSegment { word: 0, halves: 3, start, end }],
        copy_partners: Vec::new(),
    }
}

#[test]
fn the_checker_of_places_sees_a_shared_register_and_a_broken_copy() {
    let mut old = [assignment(0, 0, 0, 10), assignment(1, 1, 5, 20), assignment(2, 1, 20, 30)];
    old[2].copy_partners.push(old[1].register);
    let allows = |places: [u32; 3]| {
        let mut new = old.clone();
        new.iter_mut().zip(places).for_each(|(each, place)| each.first = place);
        check_places(&old, &new).is_ok()
    };
    assert!(allows([0, 1, 1]) && allows([4, 0, 0]));
    assert!(!allows([1, 1, 1]) && !allows([0, 1, 0]));
}

proptest! {
    #[test]
    fn banks_are_separated_without_sharing_a_register(
        spans in vec((0..40_u32, 1..30_u32, 1..9_u32), 2..10),
        pairs in vec((any::<usize>(), any::<usize>()), 1..8),
    ) {
        let live = |&(start, length, words): &(u32, u32, u32)| {
            (0..words as u16).map(|word| LiveSegment { word, halves: 3, start, end: start + length }).collect()
        };
        let group = |(number, span): (u32, &(u32, u32, u32))| {
            Group { first: 8 * number, words: span.2, step: 1, ceiling: 256, live: live(span) }
        };
        let mut groups = (0..).zip(&spans).map(group).collect_vec();
        let word = |choice: usize| (choice % spans.len(), 0);
        let wish = |&(a, b): &(usize, usize)| Wish { cycles: 1.0, apart: [(word(a), word(b), 4)][..].into() };
        let wishes = pairs.iter().map(wish).collect_vec();
        let assigned = |places: &[u32]| {
            let all = spans.iter().zip(places).enumerate();
            all.map(|(number, (span, &first))| Assignment { live: live(span), ..assignment(number, first, 0, 0) }).collect_vec()
        };
        let old = assigned(&groups.iter().map(|group| group.first).collect_vec());
        let (places, saved) = separate(&mut groups, &wishes, 96);
        prop_assert_eq!(check_places(&old, &assigned(&places)), Ok(()));
        prop_assert_eq!(saved > 0.0, pairs.iter().any(|&(a, b)| word(a) != word(b)));
    }
}
