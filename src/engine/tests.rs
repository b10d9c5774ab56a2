//! The engine's parts, each on a few instructions.

use egg::{EGraph, SymbolLang};
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;

use super::choices::{Form, ValueId};
use super::egraph::{Graph, Id, Node, Op};
use super::extract::{CostModel, Extraction, Prices, Solution, extract, improve};
use super::materialize::materialize;
use super::{Explored, Settings, explore};
use crate::Optimizer;
use crate::lang::rules::{Head, Rulebook};
use crate::machine::{Bank, Shape, SubtargetKey, View};
use crate::mir::{Module, VReg};
use crate::support::index::Idx;

const WORD: Shape = Shape { bank: Bank(2), bits: 32 };

fn book() -> &'static Rulebook {
    static BOOK: std::sync::LazyLock<std::sync::Arc<Rulebook>> = std::sync::LazyLock::new(|| {
        let key = SubtargetKey { cpu: Some("gfx1100".into()), ..SubtargetKey::default() };
        Optimizer::builder().build().unwrap().rulebook_for(&key).unwrap()
    });
    &BOOK
}

/// Explores a block in which `%0` and `%1` are arguments. Registers are numbered in order.
fn explored<T>(body: &str, inspect: impl FnOnce(&Explored) -> T) -> T {
    let lines = body.lines().map(str::trim).join("\n    ");
    let arguments = "%0:vgpr_32 = COPY $vgpr0\n    %1:vgpr_32 = COPY $vgpr1";
    let text = format!("name: f\nbody: |\n  bb.0:\n    {arguments}\n    {lines}\n");
    let module = Module::parse("f.mir", &text).unwrap();
    let view = View::new(&module.functions()[0], &book().subtarget);
    inspect(&explore(&view, book(), Settings::default()))
}

fn class(explored: &Explored, register: usize) -> Id {
    explored.lowered.graph.find(explored.lowered.values[VReg::new(register)].unwrap().0)
}

fn value(explored: &Explored, register: usize) -> ValueId {
    explored.choices.registers[VReg::new(register)].unwrap()
}

/// The instructions of a solution, after the two that copy the arguments.
fn code(explored: &Explored, solution: &Solution) -> Vec<String> {
    let result =
        materialize(&explored.lowered, &explored.choices, solution).unwrap().into_function();
    result.all_instrs().skip(2).map(|instr| result.display(instr).to_string()).collect()
}

fn best(explored: &Explored) -> Vec<String> {
    code(explored, &extract(&explored.lowered, &explored.choices, Extraction::Fast).solution)
}

const SHIFT_AND_ADD: &str = "%2:vgpr_32 = V_LSHLREV_B32_e64 2, %0, implicit $exec
    %3:vgpr_32 = V_ADD_U32_e64 %2, %1, 0, implicit $exec
    S_ENDPGM 0, implicit %3";

#[test]
fn a_copy_within_a_bank_and_a_repeated_instruction_share_a_class() {
    let body = "%2:vgpr_32 = COPY %0
        %3:vgpr_32 = V_XOR_B32_e64 %0, %1, implicit $exec
        %4:vgpr_32 = V_XOR_B32_e64 %2, %1, implicit $exec
        S_ENDPGM 0, implicit %3, implicit %4";
    explored(body, |found| {
        assert_eq!((class(found, 2), class(found, 4)), (class(found, 0), class(found, 3)));
        assert_ne!(class(found, 0), class(found, 1));
    });
}

#[test]
fn a_rule_makes_the_readers_of_its_result_congruent() {
    let body = "%2:vgpr_32 = V_OR_B32_e64 %0, 0, implicit $exec
        %3:vgpr_32 = V_MUL_LO_U32_e64 %0, %1, implicit $exec
        %4:vgpr_32 = V_MUL_LO_U32_e64 %2, %1, implicit $exec
        S_ENDPGM 0, implicit %3, implicit %4";
    explored(body, |found| assert_eq!(class(found, 3), class(found, 4)));
}

#[test]
fn a_moved_constant_is_a_substitute_and_not_a_member_of_the_class() {
    explored("%2:vgpr_32 = V_MOV_B32_e32 7, implicit $exec\nS_ENDPGM 0, implicit %2", |found| {
        let graph = &found.lowered.graph;
        let root = graph.source(class(found, 2));
        assert_ne!(root.class, class(found, 2));
        assert_eq!((root.shape.bank, graph[root.class].constant()), (Bank::NONE, Some(7)));
    });
}

#[test]
fn a_part_of_a_sequence_is_what_was_put_there() {
    let mut graph = Graph::new(book(), 4);
    let [low, high] = [0, 1].map(|n| graph.add(Node::new(Op::Register(VReg::new(n)), WORD, &[])));
    let pair =
        graph.add(Node::new(Op::Head(Head::Sequence), Shape { bits: 64, ..WORD }, &[low, high]));
    assert_eq!(graph.locate(pair, 32, 32), (high, 0));
    assert_eq!(graph.locate(pair, 16, 16), (low, 16));
    assert_eq!(graph.locate(pair, 16, 32), (pair, 16));
}

#[test]
fn the_input_is_a_solution_and_the_search_only_improves_on_it() {
    explored(SHIFT_AND_ADD, |found| {
        let prices = Prices::new(&found.choices);
        let (input, improved) = (Solution::of_input(&prices), improve(&prices));
        assert!(input.is_input(&found.choices) && input.cost == found.choices.input_cost);
        assert!(improved.cost < input.cost && !improved.is_live(value(found, 2)));
        // The running total is that of counting afresh.
        assert_eq!(Solution::new(&prices, improved.chosen.clone()).cost, improved.cost);
    });
}

#[test]
fn a_cost_model_changes_the_pick_and_not_the_choices() {
    explored(SHIFT_AND_ADD, |found| {
        let mut prices = Prices::new(&found.choices);
        let is_new = |each| matches!(found.choices.candidates[each].form, Form::Instr { .. });
        prices.raise(|_, candidate| if is_new(candidate) { 1 << 30 } else { 0 });
        assert!(improve(&prices).is_input(prices.choices()));
        assert!(!improve(&Prices::new(&found.choices)).is_input(&found.choices));
    });
}

#[test]
fn only_the_full_search_moves_all_the_readers_of_a_shared_value_at_once() {
    let body = "%2:vgpr_32 = V_LSHLREV_B32_e64 2, %0, implicit $exec
        %3:vgpr_32 = V_ADD_U32_e64 %2, %1, 0, implicit $exec
        %4:vgpr_32 = V_OR_B32_e64 %2, %1, implicit $exec
        S_ENDPGM 0, implicit %3, implicit %4";
    explored(body, |found| {
        let keeps_shift = |method| {
            extract(&found.lowered, &found.choices, method).solution.is_live(value(found, 2))
        };
        assert_eq!(
            [Extraction::Greedy, Extraction::Fast, Extraction::Exact].map(keeps_shift),
            [true, false, false]
        );
    });
}

#[test]
fn a_changed_instruction_keeps_its_register_and_dead_code_goes() {
    let fused = "%3:vgpr_32 = V_LSHL_ADD_U32_e64 %0, 2, %1, implicit $exec";
    assert_eq!(explored(SHIFT_AND_ADD, best), [fused, "S_ENDPGM 0, implicit %3"]);
}

#[test]
fn the_input_solution_is_materialized_as_it_was() {
    let kept = explored(SHIFT_AND_ADD, |found| {
        code(found, &Solution::of_input(&Prices::new(&found.choices)))
    });
    assert_eq!(kept, SHIFT_AND_ADD.lines().map(str::trim).collect_vec());
}

#[test]
fn a_register_that_lives_longer_loses_its_kill_flag() {
    let body = "%2:vgpr_32 = V_XOR_B32_e64 %0, %1, implicit $exec
        S_NOP 0, implicit killed %2
        %3:vgpr_32 = V_XOR_B32_e64 %0, %1, implicit $exec
        S_ENDPGM 0, implicit %3";
    assert_eq!(explored(body, best)[1..], ["S_NOP 0, implicit %2", "S_ENDPGM 0, implicit %2"]);
}

/// A node's operation, its children, and the earlier node that a rule may find it equal to. Each
/// index is taken modulo the number of earlier nodes.
type Recipe = (u16, Vec<usize>, Option<usize>);

/// For each pair of nodes, whether one pass finds them equal, and whether egg's closure does. With
/// `only_fresh`, a rule joins a class only while none of its readers has been visited.
fn equalities(recipes: &[Recipe], only_fresh: bool) -> Vec<(bool, bool)> {
    let (mut ours, mut theirs) =
        (Graph::new(book(), recipes.len()), EGraph::<SymbolLang, ()>::default());
    let (mut ids, mut unvisited): (Vec<(Id, Id)>, _) = Default::default();
    for leaf in 0..3 {
        let own = ours.add(Node::new(Op::Register(VReg::new(leaf)), WORD, &[]));
        ids.push((own, theirs.add(SymbolLang::leaf(format!("leaf{leaf}")))));
    }
    for (operation, children, equal) in recipes {
        let (own, others): (Vec<Id>, Vec<Id>) =
            children.iter().map(|child| ids[child % ids.len()]).unzip();
        let (id, is_new) = ours.add_node(Node::new(Op::Head(Head::Insert(*operation)), WORD, &own));
        let pair = (id, theirs.add(SymbolLang::new(format!("op{operation}"), others)));
        if is_new {
            Vec::push(&mut unvisited, (ids.len(), equal.map(|equal| ids[equal % ids.len()])));
        }
        ids.push(pair);
    }
    for (position, equal) in unvisited {
        let (id, twin) = ids[position];
        ours.refine(id, &ours.node(id).clone());
        let is_fresh = ids[..position].iter().all(|earlier| ours.find(earlier.0) != ours.find(id));
        if let Some(other) = equal.filter(|_| is_fresh || !only_fresh) {
            ours.union(id, other.0);
            theirs.union(twin, other.1);
        }
    }
    #[expect(clippy::disallowed_methods, reason = "this graph is egg's own")]
    theirs.rebuild();
    let pairs = ids.iter().tuple_combinations();
    pairs
        .map(|(a, b)| (ours.find(a.0) == ours.find(b.0), theirs.find(a.1) == theirs.find(b.1)))
        .collect()
}

fn recipes() -> impl Strategy<Value = Vec<Recipe>> {
    vec((0..2_u16, vec(0..64_usize, 2), proptest::option::weighted(0.3, 0..64_usize)), 1..40)
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn one_pass_finds_all_of_eggs_closure_while_rules_join_fresh_classes(recipes in recipes()) {
        prop_assert!(equalities(&recipes, true).into_iter().all(|(ours, theirs)| ours == theirs));
    }

    #[test]
    fn one_pass_never_finds_more_than_eggs_closure(recipes in recipes()) {
        prop_assert!(equalities(&recipes, false).into_iter().all(|(ours, theirs)| !ours || theirs));
    }
}
