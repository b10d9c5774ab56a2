//! Each analysis on small functions whose answers can be seen by eye.

use itertools::Itertools;

use super::aliasing::{Accessor, Memory, are_apart};
use super::branches::{BranchFinder, Irregularity, Step};
use super::dependences::{in_block, lets_loads_pass, may_swap};
use super::{Addresses, Copies, Footprint, Occupied};
use crate::Optimizer;
use crate::machine::View;
use crate::mir::{
    Access, AccessFlags, AliasClasses, BlockId, Cfg, Instr, MachineFunction, Module, Object, VReg,
};
use crate::support::index::Idx;

/// A body must first name its registers and blocks in the order of their numbers.
fn with_view<T>(cpu: &str, body: &str, action: impl FnOnce(&View) -> T) -> T {
    let mut text = String::from("name: f\nbody: |\n");
    for line in body.lines().map(str::trim) {
        text += &format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    }
    let module = Module::parse("f.mir", &text).unwrap_or_else(|error| panic!("{error}"));
    let function = &module.functions()[0];
    let book = Optimizer::builder().cpu(cpu).build().unwrap().rulebook(function).unwrap();
    action(&View::new(function, &book.subtarget))
}

fn code<'a>(view: &View<'a>) -> Vec<&'a Instr> {
    view.function.all_instrs().collect()
}

/// How many words are live after each instruction.
fn live_words(body: &str, copies: Copies) -> Vec<i32> {
    with_view("gfx942", body, |view| {
        let footprint = |vreg| Footprint { words: view.shape(vreg).bits / 32, padding: 0 };
        let mut counts = Occupied::new(view, copies, footprint).liveness.counts();
        counts.pop();
        counts
    })
}

#[test]
fn each_word_dies_at_its_own_last_read() {
    let body = "bb.0:
        %0:vreg_64 = COPY $vgpr0_vgpr1
        S_NOP 0, implicit %0.sub0
        %1:vgpr_32 = COPY %0.sub1
        S_ENDPGM 0, implicit %0.sub1, implicit %1";
    assert_eq!(live_words(body, Copies::Kept), [2, 1, 2, 0]);
    assert_eq!(live_words(body, Copies::Joined), [2, 1, 1, 0]);
}

#[test]
fn a_value_from_before_a_loop_lives_all_through_it_and_an_input_of_a_phi_does_not() {
    let body = "bb.0:
        %0:vgpr_32 = COPY $vgpr0
        %1:vgpr_32 = COPY $vgpr1
        bb.1:
        %2:vgpr_32 = PHI %1, %bb.0, %3, %bb.1
        %3:vgpr_32 = V_XOR_B32_e64 %2, %0, implicit $exec
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        bb.2:
        S_ENDPGM 0";
    assert_eq!(live_words(body, Copies::Kept), [1, 2, 2, 2, 2, 0]);
}

const DEPENDENT: &str = "bb.0:
    %0:vreg_64 = COPY $vgpr0_vgpr1
    %1:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec :: (load (s32), addrspace 1)
    %2:vgpr_32 = GLOBAL_LOAD_DWORD %0, 4, 0, implicit $exec :: (load (s32), addrspace 1)
    DS_WRITE_B32_gfx9 %0.sub0, %0.sub1, 0, 0, implicit $exec :: (store (s32), addrspace 3)
    GLOBAL_STORE_DWORD %0, %0.sub0, 8, 0, implicit $exec :: (store (s32), addrspace 1)
    %3:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec :: (invariant load (s32), addrspace 1)
    %4:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec :: (volatile load (s32), addrspace 1)
    %5:sreg_32 = S_ADD_I32 1, 2, implicit-def dead $scc
    %6:sreg_32 = S_ADD_I32 3, 4, implicit-def dead $scc
    S_CMP_EQ_U32 5, 6, implicit-def $scc
    %7:sreg_32 = S_CSELECT_B32 7, 8, implicit $scc
    $exec = S_MOV_B64 0
    %8:sreg_32 = S_MOV_B32 9";

#[test]
fn registers_memory_and_barriers_tie_instructions() {
    with_view("gfx942", DEPENDENT, |view| {
        let code = code(view);
        for (first, second, is_free, what) in [
            (0, 1, false, "a value and its reader"),
            (1, 2, true, "two loads"),
            (1, 3, true, "two address spaces"),
            (1, 4, false, "a load and a store"),
            (4, 5, true, "a store and a constant"),
            (2, 6, false, "a load and a volatile one"),
            (7, 8, true, "two dead writes"),
            (8, 9, false, "a dead write and a live one"),
            (9, 10, false, "a flag and its reader"),
            (11, 12, false, "a change of lanes"),
        ] {
            assert_eq!(may_swap(view, code[first], code[second]), is_free, "{what}");
        }
        let obstacles = code.iter().positions(|instr| !lets_loads_pass(view, instr));
        assert_eq!(obstacles.collect_vec(), [3, 4, 6, 11]);
    });
}

#[test]
fn the_edges_of_a_block_hold_every_tie_and_no_other() {
    with_view("gfx942", DEPENDENT, |view| {
        let code = code(view);
        // For each instruction, a bit for each that it must follow.
        let mut ancestors: Vec<u32> = Vec::new();
        for (later, edges) in in_block(view, &code).into_iter().enumerate() {
            let mut all = 0;
            for edge in edges {
                assert!(!may_swap(view, code[edge.on as usize], code[later]), "{edge:?} {later}");
                all |= 1 << edge.on | ancestors[edge.on as usize];
            }
            for earlier in (0..later).filter(|earlier| all >> earlier & 1 == 0) {
                assert!(may_swap(view, code[earlier], code[later]), "{earlier} {later}");
            }
            ancestors.push(all);
        }
    });
}

#[test]
fn accesses_are_apart_only_by_a_fact() {
    let plain = Access { flags: AccessFlags::STORE, address_space: 1, ..Access::default() };
    let within = |object| Access { object: Some(object), ..plain };
    let of_class = |own, apart| Access { classes: AliasClasses { own, apart }, ..plain };
    let local = Access { address_space: 3, ..plain };
    with_view("gfx942", "bb.0:", |view| {
        for (first, second, expected) in [
            (plain, plain, false),
            (plain, local, true),
            (Access { address_space: 0, ..plain }, local, false),
            (Access { flags: AccessFlags::STORE | AccessFlags::VOLATILE, ..plain }, local, false),
            (within(Object::Global(0)), within(Object::Global(1)), true),
            (within(Object::Global(0)), within(Object::Argument(1)), false),
            (within(Object::Private(0)), within(Object::Argument(1)), true),
            (within(Object::Private(0)), within(Object::Private(0)), false),
            (within(Object::Private(0)), plain, false),
            (of_class(1, 2), of_class(2, 0), true),
            (of_class(1, 2), of_class(4, 0), false),
        ] {
            let instrs =
                [first, second].map(|access| Instr::new("STORE", []).with_accesses([access]));
            let [a, b] = instrs.each_ref().map(Accessor::from);
            assert_eq!(are_apart(view.subtarget, a, b), expected, "{first:?} {second:?}");
            assert_eq!(are_apart(view.subtarget, b, a), expected, "{second:?} {first:?}");
            assert!(!are_apart(view.subtarget, Accessor { memory: Memory::Ordered, ..a }, b));
        }
    });
}

#[test]
fn an_address_is_followed_through_sums_and_inductions() {
    let body = "bb.0:
        %0:rgpr = COPY $r0
        %1:rgpr = COPY $r1
        %2:rgpr = t2MOVi 3, 14, $noreg, $noreg
        bb.1:
        %3:rgpr = PHI %2, %bb.0, %4, %bb.1
        %5:rgpr = t2ADDri %3, 5, 14, $noreg, $noreg
        %4:rgpr = t2SUBri %5, 3, 14, $noreg, $noreg
        %6:rgpr = t2ADDrs %0, %4, 18, 14, $noreg, $noreg
        %7:rgpr = t2LDRi12 %6, 8, 14, $noreg
        %8:rgpr = t2LDRs %0, %3, 2, 14, $noreg
        %9:rgpr = t2LDRs %1, %7, 1, 14, $noreg
        t2Bcc %bb.1, 1, undef $cpsr
        bb.2:
        %10:rgpr = t2LDRs %0, %3, 2, 14, $noreg";
    with_view("cortex-m7", body, |view| {
        let addresses = Addresses::new(view, view.subtarget.target.loop_control().unwrap());
        assert_eq!(addresses.root(VReg::new(2)), (None, 3));
        assert_eq!(addresses.root(VReg::new(4)), (Some(VReg::new(3)), 2));
        let induction = addresses.induction(VReg::new(3)).unwrap();
        assert_eq!((induction.first.get(), induction.next.get(), induction.step), (2, 4, 2));
        assert_eq!(addresses.induction(VReg::new(5)), None);
        for (load, terms, bias, step) in [
            (7, &[(0, 0)][..], 28, 8),
            (8, &[(0, 0)], 12, 8),
            (9, &[(1, 0), (7, 1)], 0, 0),
            (10, &[(0, 0), (3, 2)], 0, 0),
        ] {
            let place = addresses.def_use.place(VReg::new(load)).unwrap();
            let address = addresses.address(view.function.instr(place), place.block).unwrap();
            let found =
                address.terms.iter().map(|&(term, shift)| (term.get(), shift)).collect_vec();
            assert_eq!((&found[..], address.bias, address.step), (terms, bias, step), "%{load}");
        }
    });
}

#[test]
fn only_uniform_copies_and_constant_amounts_are_followed() {
    let body = "bb.0:
        %0:sreg_32 = COPY $sgpr0
        %1:sreg_32 = S_MOV_B32 4294967295
        %2:sreg_32 = S_ADD_I32 %0, %1, implicit-def dead $scc
        %3:sreg_32 = COPY %2
        %4:vgpr_32 = COPY %2
        %5:sreg_32 = S_ADD_I32 %2, %0, implicit-def dead $scc";
    with_view("gfx942", body, |view| {
        let addresses = Addresses::new(view, view.subtarget.target.wide_loads().unwrap());
        for (vreg, root, offset) in [(3, 0, -1), (4, 4, 0), (5, 5, 0)] {
            assert_eq!(addresses.root(VReg::new(vreg)), (Some(VReg::new(root)), offset));
        }
    });
}

/// Blocks by their numbers, and each branch as `(ARM | ARM)`.
fn outline(steps: &[Step]) -> String {
    let words = steps.iter().map(|step| match step {
        Step::Block(block) => block.get().to_string(),
        Step::Branch(branch) => {
            format!("({})", branch.arms.iter().map(|arm| outline(&arm.steps)).join("|"))
        }
    });
    words.collect_vec().join(" ")
}

/// The outline of the loop at block 1, in a function whose blocks have these successors.
fn loop_outline(successors: &[&[usize]], nesting: usize) -> Result<String, Irregularity> {
    let mut function = MachineFunction::new("f");
    let blocks = successors.iter().map(|_| function.add_block()).collect_vec();
    for (&block, successors) in blocks.iter().zip(successors) {
        function.clear_successors(block);
        successors.iter().for_each(|&next| function.add_successor(block, blocks[next], None));
    }
    let cfg = &Cfg::new(&function, |_| false);
    Ok(outline(&BranchFinder { cfg, blocks: 10, nesting }.loop_body(BlockId::new(1))?))
}

#[test]
fn arms_may_nest_and_share_a_join_but_have_no_other_way_in_or_out() {
    let saturation: &[&[usize]] = &[&[1], &[2, 3], &[5], &[4, 5], &[5], &[1, 6], &[]];
    assert_eq!(loop_outline(saturation, 2).unwrap(), "1 (2|3 (4|)) 5");
    assert_eq!(loop_outline(saturation, 1), Err(Irregularity::TooBig));
    let in_a_row: &[&[usize]] = &[&[1], &[2, 3], &[3], &[4, 5], &[5], &[1, 6], &[]];
    assert_eq!(loop_outline(in_a_row, 1).unwrap(), "1 (2|) 3 (4|) 5");
    let side_entry: &[&[usize]] = &[&[1], &[2, 4], &[3, 4], &[5], &[5], &[1, 6], &[]];
    let early_exit: &[&[usize]] = &[&[1], &[2, 3], &[3, 4], &[1, 4], &[]];
    let inner_loop: &[&[usize]] = &[&[1], &[2, 3], &[2, 3], &[1, 4], &[]];
    for irregular in [side_entry, early_exit, inner_loop] {
        assert_eq!(loop_outline(irregular, 4), Err(Irregularity::Shape));
    }
}
