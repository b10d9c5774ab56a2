//! Random loops for Cortex-M7, as MIR text.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;

const AL: &str = "14, $noreg";
/// Bytes by which a pointer moves. The large ones soon leave the range of an offset.
const STEPS: [i32; 6] = [4, 4, 8, -4, 12, 248];
const OFFSETS: [i32; 10] = [0, 0, 4, 4, 8, 12, -4, -8, -252, 1020];

/// Ways to run `%n` times: the start, the bound, the step to `%j` with the test, the condition
/// code that goes on, and whether a count below 1 runs once.
const CONTROLS: [(&str, &str, &str, u8, bool); 10] = [
    ("COPY %n", "COPY %n", "t2SUBri %i, 1, AL, def $cpsr", 1, false),
    (
        "t2MOVi 0, AL, $noreg",
        "COPY %n",
        "t2ADDri %i, 1, AL, $noreg; t2CMPrr %bound, %j, AL, implicit-def $cpsr",
        1,
        false,
    ),
    ("t2RSBri %n, 0, AL, $noreg", "COPY %n", "t2ADDri %i, 1, AL, def $cpsr", 1, false),
    (
        "t2RSBri %n, 200, AL, $noreg",
        "COPY %n",
        "t2ADDri %i, 1, AL, $noreg; t2CMPri %j, 200, AL, implicit-def $cpsr",
        1,
        false,
    ),
    (
        "t2MOVi 1, AL, $noreg",
        "t2ADDrs %n, %n, 10, AL, $noreg",
        "t2ADDri %i, 3, AL, $noreg; t2CMPrr %j, %bound, AL, implicit-def $cpsr",
        11,
        true,
    ),
    ("t2LSLri %n, 1, AL, $noreg", "COPY %n", "t2SUBri %i, 2, AL, def $cpsr", 12, true),
    (
        "t2MOVi 2, AL, $noreg",
        "COPY %n",
        "t2ADDri %i, 1, AL, $noreg; t2CMPrr %bound, %i, AL, implicit-def $cpsr",
        10,
        true,
    ),
    (
        "t2MOVi32imm -100",
        "t2ADDrs %start, %n, 10, AL, $noreg",
        "t2ADDri %i, 2, AL, $noreg; t2CMPrr %j, %bound, AL, implicit-def $cpsr",
        3,
        false,
    ),
    (
        "t2ADDri %n, 7, AL, $noreg",
        "t2MOVi 7, AL, $noreg",
        "t2SUBri %i, 1, AL, $noreg; t2CMPrr %j, %bound, AL, implicit-def $cpsr",
        8,
        false,
    ),
    // The step is in a register, so this one is not counted.
    ("COPY %n", "t2MOVi 1, AL, $noreg", "t2SUBrr %i, %bound, AL, def $cpsr", 1, false),
];

#[derive(Clone, Debug)]
pub struct Recipe {
    control: usize,
    steps: [i32; 2],
    /// Each PHI's next value.
    phis: Vec<usize>,
    /// A kind, and three choices.
    operations: Vec<(u8, [usize; 3])>,
    exits_on_branch: bool,
    preheader_falls_through: bool,
    loop_falls_through: bool,
    /// Where the second array is, from the first.
    pub gap: i32,
}

/// Instructions of the loop that go in one stage.
pub struct Unit {
    pub positions: std::ops::Range<usize>,
    pub text: String,
}

pub struct Loop {
    pub text: String,
    /// Without PHIs and terminators.
    pub units: Vec<Unit>,
    pub is_counted: bool,
    pub least_count: i32,
}

/// The arrays of such a loop are too far apart to meet.
pub const APART: i32 = 0x10_0000;

pub fn recipes(with_floats: bool) -> impl Strategy<Value = Recipe> {
    let operation = (0..if with_floats { 18 } else { 16_u8 }, prop::array::uniform3(0..60_usize));
    let shape = (
        0..CONTROLS.len(),
        prop::array::uniform2(select(&STEPS[..])),
        any::<[bool; 3]>(),
        select(&[0, 4, -8, 64, APART, APART][..]),
    );
    (shape, prop::collection::vec(0..60_usize, 0..5), prop::collection::vec(operation, 1..12))
        .prop_map(
            |(
                (
                    control,
                    steps,
                    [exits_on_branch, preheader_falls_through, loop_falls_through],
                    gap,
                ),
                phis,
                operations,
            )| Recipe {
                control,
                steps,
                phis,
                operations,
                exits_on_branch,
                preheader_falls_through,
                loop_falls_through,
                gap,
            },
        )
}

impl Recipe {
    pub fn build(&self, name: &str) -> Loop {
        let (start, bound, control, goes_on, is_ordered) = CONTROLS[self.control];
        let mut values: Vec<String> = ["%n", "%i", "%p0"].map(String::from).into();
        values.extend((0..self.phis.len()).map(|index| format!("%h{index}")));
        let (mut pointers, mut float) = (["%p0", "%p1"].map(String::from), "%f".to_string());
        let (mut moved, mut units) = ([0; 2], Vec::new());
        for (index, &(kind, [x, y, z])) in self.operations.iter().enumerate() {
            // Half of the choices are recent values, which makes chains.
            let pick = |choice: usize| {
                &values[values.len()
                    - 1
                    - choice / 2 % if choice.is_multiple_of(2) { 2 } else { values.len() }]
            };
            let (a, b, c, v) = (pick(x), pick(y), pick(z), format!("%v{index}"));
            let (side, offset) = (y % 2, OFFSETS[z % OFFSETS.len()]);
            let (p, form) = (pointers[side].clone(), if offset < 0 { "i8" } else { "i12" });
            let (words, step) =
                ((offset.abs() / 4) | if offset < 0 { 256 } else { 0 }, self.steps[side]);
            let (size, bits) = [("", 32), ("", 32), ("H", 16), ("B", 8)][y / 2 % 4];
            let (load, store) = (format!(":: (load (s{bits}))"), format!(":: (store (s{bits}))"));
            let (update, base) = (["PRE", "POST"][z % 2], ["%a", "%b"][side]);
            let text = match kind {
                0 => format!("{v}:rgpr = t2ADDrr {a}, {b}, AL, $noreg"),
                1 => format!("{v}:rgpr = t2EORrs {a}, {b}, 59, AL, $noreg"),
                2 => format!("{v}:rgpr = t2MLA {a}, {b}, {c}, AL"),
                3 => format!(
                    "t2CMPrr {a}, {b}, AL, implicit-def $cpsr; {v}:rgpr = t2MOVCCr {a}, {c}, {}, $cpsr",
                    x % 14
                ),
                4 => format!("{v}:rgpr = t2ADDri {a}, {}, AL, $noreg", y + 1),
                5 | 6 => format!("{v}:rgpr = t2LDR{size}{form} {p}, {offset}, AL {load}"),
                7 | 8 => format!("t2STR{size}{form} {a}, {p}, {offset}, AL {store}"),
                9 => format!(
                    "{v}:rgpr, %q{index}:rgpr = t2LDR{size}_{update} {p}, {step}, AL {load}"
                ),
                10 => format!(
                    "early-clobber %q{index}:rgpr = t2STR{size}_{update} %w{index}, {p}, {step}, AL {store}"
                ),
                11 => format!(
                    "%k{index}:rgpr = t2ANDri %i, 7, AL, $noreg; {v}:rgpr = t2LDR{size}s {p}, %k{index}, 2, AL {load}"
                ),
                12 => format!("%c{index}:gpr = COPY {a}; {v}:rgpr = COPY %c{index}"),
                13 => format!("{v}:rgpr = t2LDR{size}s {base}, %i, {}, AL {load}", z % 3),
                14 => format!("t2STR{size}s {a}, {base}, %i, {}, AL {store}", z % 3),
                15 => format!(
                    "%d{index}:rgpr = t2ADDrs %a, %i, 18, AL, $noreg; {v}:rgpr = t2LDR{size}{form} %d{index}, {offset}, AL {load}"
                ),
                16 => format!(
                    "%l{index}:spr = VLDRS {p}, {words}, AL :: (load (s32)); %g{index}:spr = nofpexcept VMLAS {float}, %l{index}, %s, AL, implicit $fpscr_rm"
                ),
                _ => format!("VSTRS {float}, {p}, {words}, AL :: (store (s32))"),
            };
            if kind == 10 {
                units.push(format!("%w{index}:rgpr = t2EORri {a}, 85, AL, $noreg"));
            }
            if let 9 | 10 = kind {
                (pointers[side], moved[side]) = (format!("%q{index}"), moved[side] + 1);
            }
            if kind == 16 {
                float = format!("%g{index}");
            }
            values.extend(text.contains(&format!("{v}:")).then_some(v));
            units.push(text);
        }
        for side in (0..2).filter(|&side| moved[side] == 0) {
            let (opcode, step) =
                (if self.steps[side] < 0 { "t2SUBri" } else { "t2ADDri" }, self.steps[side].abs());
            units.push(format!("%next{side}:rgpr = {opcode} %p{side}, {step}, AL, $noreg"));
            pointers[side] = format!("%next{side}");
        }
        units.push(format!("%j:rgpr = {control}"));
        values.extend(["%j".into(), pointers[1].clone()]);

        let mut phis = vec![
            "%i:rgpr = PHI %start, %bb.0, %j, %bb.1".to_string(),
            format!("%p0:rgpr = PHI %a, %bb.0, {}, %bb.1", pointers[0]),
            format!("%p1:rgpr = PHI {}, %bb.1, %b, %bb.0", pointers[1]),
            format!("%f:spr = PHI %s, %bb.0, {float}, %bb.1"),
        ];
        let mut before = format!("%start:rgpr = {start}; %bound:rgpr = {bound}");
        for (index, next) in self.phis.iter().enumerate() {
            write!(before, "; %first{index}:rgpr = t2MOVi16 {}, AL", 1001 * (index + 1)).unwrap();
            phis.push(format!(
                "%h{index}:rgpr = PHI %first{index}, %bb.0, {}, %bb.1",
                values[next % values.len()]
            ));
        }
        before += if self.preheader_falls_through { "" } else { "; t2B %bb.1, AL" };
        let end = match (self.exits_on_branch, self.loop_falls_through) {
            (true, _) => format!("t2Bcc %bb.2, {}, $cpsr; t2B %bb.1, AL", goes_on ^ 1),
            (_, true) => format!("t2Bcc %bb.1, {goes_on}, $cpsr"),
            _ => format!("t2Bcc %bb.1, {goes_on}, $cpsr; t2B %bb.2, AL"),
        };
        let mut after = format!(
            "%last:rgpr = PHI {}, %bb.1; t2STRi12 %last, %out, 0, AL; VSTRS {float}, %out, 1, AL",
            values[values.len() - 3]
        );
        for (index, value) in values
            .iter()
            .enumerate()
            .filter(|(index, _)| !(index + self.operations.len()).is_multiple_of(3))
        {
            write!(after, "; t2STRi12 {value}, %out, {}, AL", 8 + 4 * index).unwrap();
        }
        let arguments = "liveins: $r0, $r1, $r2, $r3; %a:gprnopc = COPY $r0; %b:gprnopc = COPY $r1; %n:rgpr = COPY $r2; %out:gpr = COPY $r3; %s:spr = COPY %n";
        let (head, body) = (phis.join("; "), units.join("; "));
        let code = format!(
            "  bb.0:; {arguments}; {before}\n  bb.1:; {head}; {body}; {end}\n  bb.2:; {after}; tBX_RET AL\n"
        );
        let mut position = phis.len();
        let units = units.into_iter().map(|text| {
            let start = position;
            position += text.split("; ").count();
            Unit { positions: start..position, text }
        });
        Loop {
            text: format!(
                "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{}...\n",
                code.replace("; ", "\n    ").replace("AL", AL)
            ),
            units: units.collect(),
            is_counted: self.control + 1 < CONTROLS.len(),
            least_count: if is_ordered { -2 } else { 1 },
        }
    }
}
