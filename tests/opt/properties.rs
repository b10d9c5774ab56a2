//! Properties of the text form and of the optimizer's output, on generated input.

use eqmir::mir::{
    Instr, InstrFlags, MachineFunction, Module, Operand, RegFlags, RegOperand, Symbolic,
    SymbolicKind, VReg,
};
use eqmir::{Optimizer, Outcome};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const SYMBOLS: [(SymbolicKind, &str); 7] = [
    (SymbolicKind::FrameIndex, "%stack.0.x"),
    (SymbolicKind::Address, "target-flags(amdgpu-rel32-lo) @\"a, (b\" + 4"),
    (SymbolicKind::Address, "&memcpy"),
    (SymbolicKind::RegisterMask, "CustomRegMask($sgpr0,$sgpr1)"),
    (SymbolicKind::Other, "!DIExpression(DW_OP_constu, 5)"),
    (SymbolicKind::Other, "intpred(eq)"),
    (SymbolicKind::Other, "float 1.500000e+00"),
];

/// Any operand: its kind, two choices for it, and its bits.
type Draw = (u8, Index, Index, i64);

fn any_function(name: &str, blocks: &[Vec<(u32, Vec<Draw>)>]) -> MachineFunction {
    let mut function = MachineFunction::new(name);
    let ids: Vec<_> = blocks.iter().map(|_| function.add_block()).collect();
    let mut registers: Vec<VReg> = Vec::new();
    for (&block, instrs) in ids.iter().zip(blocks) {
        for (flags, draws) in instrs {
            registers.push(function.add_register("vreg_64"));
            let operand = |&(kind, first, second, bits): &Draw| {
                let use_flags = RegFlags::from_bits_truncate(bits as u16) - RegFlags::DEF;
                match kind % 7 {
                    0 => RegOperand::new(*first.get(&registers), use_flags).into(),
                    1 => RegOperand::new(*first.get(&registers), use_flags)
                        .with_subreg("sub1")
                        .tied_to(second.index(9) as u16)
                        .into(),
                    2 => RegOperand::new(
                        *first.get(&["exec", "noreg", "sgpr0_sgpr1"]),
                        RegFlags::from_bits_truncate(bits as u16) | RegFlags::IMPLICIT,
                    )
                    .into(),
                    3 => Operand::Block(*first.get(&ids)),
                    4 => Operand::SubRegIndex("sub0".into()),
                    5 => Operand::Symbolic(Symbolic::new(
                        first.get(&SYMBOLS).0,
                        first.get(&SYMBOLS).1,
                    )),
                    _ => Operand::Imm(bits),
                }
            };
            let operands = [Operand::def(registers[registers.len() - 1])]
                .into_iter()
                .chain(draws.iter().map(operand));
            function.push(
                block,
                Instr::new("ANY_OP", operands)
                    .with_flags(InstrFlags::from_bits_truncate(*flags) - InstrFlags::BUNDLED),
            );
        }
        function.add_successor(block, ids[instrs.len() % ids.len()], Some(instrs.len() as u32));
    }
    function
}

/// All that the instructions say, without how their text shows it.
fn meaning(instrs: &[Instr]) -> Vec<String> {
    let operand = |operand: &Operand| match operand {
        Operand::Reg(reg) => {
            format!("{:?}", (reg.reg(), reg.subreg(), reg.flags(), reg.tied_def()))
        }
        other => format!("{other:?}"),
    };
    let instr = |instr: &Instr| {
        format!(
            "{:?}",
            (
                instr.opcode(),
                instr.flags(),
                instr.operands().iter().map(operand).collect::<Vec<_>>()
            )
        )
    };
    instrs.iter().map(instr).collect()
}

/// Straight-line integer code in which values are shared, copied between banks and joined.
fn arithmetic(steps: &[(u8, Index, Index, i8)]) -> String {
    let mut lines =
        vec!["%0:vgpr_32 = COPY $vgpr0".to_owned(), "%1:sreg_32 = COPY $sgpr0".to_owned()];
    let (mut vector, mut scalar) = (vec!["%0".to_owned()], vec!["%1".to_owned()]);
    for &(kind, first, second, number) in steps {
        let (new, v, w, s, t) = (
            format!("%{}", lines.len()),
            first.get(&vector),
            second.get(&vector),
            first.get(&scalar),
            second.get(&scalar),
        );
        let vector_op =
            ["AND_B32", "OR_B32", "XOR_B32", "LSHLREV_B32", "LSHRREV_B32", "MIN_U32", "MUL_LO_U32"]
                [number as usize % 7];
        let (line, is_vector) = match kind % 8 {
            0 => (
                format!(
                    "sreg_32 = S_MOV_B32 {}",
                    i64::from(number) * if kind > 127 { 1000 } else { 1 }
                ),
                false,
            ),
            1 => (format!("sreg_32 = S_ADD_I32 {s}, {t}, implicit-def dead $scc"), false),
            2 => (format!("sreg_32_xm0 = V_READFIRSTLANE_B32 {v}, implicit $exec"), false),
            3 => (format!("vgpr_32 = COPY {s}"), true),
            4 => (format!("vgpr_32 = V_ADD_U32_e64 {s}, {w}, 0, implicit $exec"), true),
            5 => {
                lines.push(format!(
                    "{new}:vreg_64 = REG_SEQUENCE {v}, %subreg.sub0, {w}, %subreg.sub1"
                ));
                vector.push(format!("{new}.sub{}", number & 1));
                continue;
            }
            _ => (format!("vgpr_32 = V_{vector_op}_e64 {v}, {w}, implicit $exec"), true),
        };
        lines.push(format!("{new}:{line}"));
        if is_vector { vector.push(new) } else { scalar.push(new) }
    }
    let results: String = vector
        .iter()
        .rev()
        .take(3)
        .chain(scalar.last())
        .map(|result| format!(", implicit {result}"))
        .collect();
    format!("name: f\nbody: |\n  bb.0:\n    {}\n    S_ENDPGM 0{results}\n", lines.join("\n    "))
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn printing_and_parsing_round_trip(
        name in "[a-zé'\": #.0-9]{1,8}",
        blocks in prop::collection::vec(prop::collection::vec((any::<u32>(), prop::collection::vec(any::<Draw>(), 0..6)), 0..5), 1..4),
    ) {
        let built = any_function(&name, &blocks);
        let parsed = Module::parse("printed.mir", &built.to_string()).unwrap();
        let function = &parsed.functions()[0];
        prop_assert_eq!(function.name(), name);
        prop_assert_eq!(function.to_string(), built.to_string());
        for block in built.blocks() {
            prop_assert_eq!(meaning(function.instrs(block)), meaning(built.instrs(block)));
            prop_assert!(function.successors(block).eq(built.successors(block)));
        }
    }

    #[test]
    fn output_verifies_and_never_costs_more(steps in prop::collection::vec(any::<(u8, Index, Index, i8)>(), 1..40), cpu in select(&[0, 1][..])) {
        static OPTIMIZERS: std::sync::LazyLock<[Optimizer; 2]> =
            std::sync::LazyLock::new(|| ["gfx900", "gfx1100"].map(|cpu| Optimizer::builder().cpu(cpu).build().unwrap()));
        let mut text = arithmetic(&steps);
        // The second round shows that what was printed is valid SSA too.
        for _ in 0..2 {
            let mut module = Module::parse("generated.mir", &text).unwrap();
            let report = OPTIMIZERS[cpu].optimize_module(&mut module).unwrap();
            let report = &report.functions()[0];
            prop_assert!(matches!(report.outcome(), Outcome::Improved | Outcome::Unchanged), "{:?}\n{text}", report.outcome());
            prop_assert!(report.cost_after() <= report.cost_before());
            text = module.to_string();
        }
    }
}
