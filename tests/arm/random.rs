//! Random loops of lane moves and multiply-accumulates. Each must store the same under qemu before
//! and after, and on Cortex-A15 must be left with no read of a vector written through an S register.

use std::fmt::Write;

use eqmir::Optimizer;
use eqmir::mir::Module;
use itertools::Itertools;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;

use crate::TRIPLE;
use crate::common::{path, run};

const PROGRAMS: usize = 250;
const ALWAYS: &str = "14, $noreg";

/// A register of 1, 2 or 4 lanes, with a bit for each lane that is defined.
#[derive(Clone, Copy)]
struct Value {
    number: usize,
    lanes: usize,
    defined: u32,
}

struct Generator {
    random: TestRng,
    text: String,
    values: Vec<Value>,
    stores: usize,
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "%{}", self.number)
    }
}

fn all(lanes: usize) -> u32 {
    (1 << lanes) - 1
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of the latest values of this width, so that chains form.
    fn pick(&mut self, lanes: usize) -> Value {
        let fits = |value: &Value| value.lanes == lanes && (lanes > 1 || value.defined != 0);
        let latest = self.values.iter().copied().rev().filter(fits).take(4).collect_vec();
        self.one_of(&latest)
    }

    fn define(&mut self, lanes: usize, defined: u32, instr: String) -> Value {
        let value = Value { number: self.values.len(), lanes, defined };
        let class = ["spr", "dpr_vfp2", "qpr_vfp2"][lanes / 2];
        writeln!(self.text, "    {value}:{class} = {instr}").unwrap();
        self.values.push(value);
        value
    }

    fn load(&mut self, lanes: usize) -> Value {
        let instr = match (lanes, self.below(30)) {
            (1, offset) => format!("VLDRS %in, {offset}, {ALWAYS}"),
            (2, offset) => format!("VLDRD %in, {offset}, {ALWAYS}"),
            _ => format!("VLD1q32 %in, 0, {ALWAYS}"),
        };
        self.define(lanes, all(lanes), instr)
    }

    fn arithmetic(&mut self, lanes: usize) {
        let [acc, a, b] = [(); 3].map(|()| self.pick(lanes));
        let name = self
            .one_of(&["VADD", "VSUB", "VMUL", "VMUL", "VMLA", "VMLS", "VNMUL", "VNMLA", "VNMLS"]);
        let (first, defined) = match name.ends_with("MLA") || name.ends_with("MLS") {
            true => (format!("{acc}, "), acc.defined & a.defined),
            false => (String::new(), a.defined),
        };
        if lanes == 1 {
            let flags = self.one_of(&[
                "",
                "nofpexcept ",
                "nofpexcept ",
                "nofpexcept ",
                "contract nofpexcept ",
            ]);
            self.define(
                1,
                1,
                format!("{flags}{name}S {first}{a}, {b}, {ALWAYS}, implicit $fpscr_rm"),
            );
            return;
        }
        let (name, size) = (name.replace("VN", "V"), if lanes == 2 { 'd' } else { 'q' });
        let (scalar, lane) = (self.pick(2), self.below(2));
        if name.starts_with("VM") && scalar.defined >> lane & 1 == 1 && self.below(2) == 0 {
            self.define(
                lanes,
                defined,
                format!("{name}slf{size} {first}{a}, {scalar}, {lane}, {ALWAYS}"),
            );
        } else {
            self.define(
                lanes,
                defined & b.defined,
                format!("{name}f{size} {first}{a}, {b}, {ALWAYS}"),
            );
        }
    }

    fn step(&mut self) {
        let lanes = self.one_of(&[2, 2, 4]);
        let (vector, scalar, lane) = (self.pick(lanes), self.pick(1), self.below(lanes));
        let (pair, half) = (self.pick(2), lane / 2);
        let kind = self.below(16);
        match kind {
            11 => return self.store(vector),
            12 | 13 => return self.arithmetic(1),
            14.. => return self.arithmetic(lanes),
            _ => {}
        }
        match kind {
            0 => self.define(lanes, 0, "IMPLICIT_DEF".into()),
            1 => self.define(lanes, vector.defined, format!("COPY {vector}")),
            2 | 3 => {
                self.define(1, vector.defined >> lane & 1, format!("COPY {vector}.ssub_{lane}"))
            }
            4..=6 => {
                let instr = format!("INSERT_SUBREG {vector}, {scalar}, %subreg.ssub_{lane}");
                self.define(lanes, vector.defined | 1 << lane, instr)
            }
            7 | 8 => {
                let given =
                    (0..lanes).filter(|&each| each == lane || self.below(5) > 0).collect_vec();
                let parts = given
                    .iter()
                    .map(|each| format!("{}, %subreg.ssub_{each}", self.pick(1)))
                    .join(", ");
                self.define(
                    lanes,
                    given.iter().map(|each| 1 << each).sum(),
                    format!("REG_SEQUENCE {parts}"),
                )
            }
            9 if lanes == 4 => self.define(
                2,
                vector.defined >> (2 * half) & 3,
                format!("COPY {vector}.dsub_{half}"),
            ),
            10 if lanes == 4 => {
                let defined = vector.defined & !(3 << (2 * half)) | pair.defined << (2 * half);
                self.define(
                    4,
                    defined,
                    format!("INSERT_SUBREG {vector}, {pair}, %subreg.dsub_{half}"),
                )
            }
            _ => {
                let (size, lanes) = self.one_of(&[('d', 2), ('q', 4)]);
                let defined = (pair.defined >> lane & 1) * all(lanes);
                self.define(lanes, defined, format!("VDUPLN32{size} {pair}, {lane}, {ALWAYS}"))
            }
        };
    }

    /// Stores the lanes that are defined.
    fn store(&mut self, value: Value) {
        let whole =
            [(1, "VSTRS", ""), (2, "VSTRD", ""), (4, "VSTRD", ".dsub_0"), (4, "VSTRD", ".dsub_1")];
        let parts = match value.defined == all(value.lanes) {
            true => whole
                .iter()
                .filter(|row| row.0 == value.lanes)
                .map(|row| format!("{} {value}{}", row.1, row.2))
                .collect_vec(),
            false => (0..value.lanes)
                .filter(|lane| value.defined >> lane & 1 == 1)
                .map(|lane| format!("VSTRS {value}.ssub_{lane}"))
                .collect(),
        };
        for part in parts {
            writeln!(self.text, "    {part}, %out, {}, {ALWAYS}", 2 * self.stores).unwrap();
            self.stores += 1;
        }
    }

    fn function(number: usize) -> String {
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&(number as u64).to_le_bytes());
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
        let text = format!(
            "---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0, $r1, $r2\n    \
             %in:gpr = COPY $r0\n    %out:gpr = COPY $r1\n    %trips:gpr = COPY $r2\n"
        );
        let mut this = Self { random, text, values: Vec::new(), stores: 0 };
        let starts = [1, 1, 2, 2, 4].map(|lanes| this.load(lanes));
        (0..3).for_each(|_| this.step());
        this.text += "  bb.1:\n    %left:gpr = PHI %trips, %bb.0, %next, %bb.1\n";
        for (index, start) in starts.iter().enumerate() {
            this.define(
                start.lanes,
                start.defined,
                format!("PHI {start}, %bb.0, <{index}>, %bb.1"),
            );
        }
        (0..4 + this.below(24)).for_each(|_| this.step());
        writeln!(
            this.text,
            "    %next:gpr = SUBri %left, 1, {ALWAYS}, def $cpsr\n    Bcc %bb.1, 1, $cpsr\n  bb.2:"
        )
        .unwrap();
        for (index, start) in starts.iter().enumerate() {
            let is_whole =
                |value: &&Value| (value.lanes, value.defined) == (start.lanes, start.defined);
            let last = *this.values.iter().rev().filter(is_whole).nth(index % 2).unwrap();
            this.text = this.text.replace(&format!("<{index}>"), &last.to_string());
            this.store(last);
        }
        for value in this.values.clone().into_iter().rev().take(3) {
            this.store(value);
        }
        this.text + "    BX_RET 14, $noreg\n...\n"
    }
}

fn optimized(functions: &[String], cpu: &str) -> Vec<String> {
    let optimizer = Optimizer::builder().triple(TRIPLE).cpu(cpu).features("+neon").build().unwrap();
    let optimize = |text: &String| {
        let mut module = Module::parse("random.mir", text).unwrap();
        let report = optimizer.optimize_module(&mut module).unwrap();
        assert!(report.functions()[0].warnings().is_empty(), "{:?}\n{text}", report.functions());
        module.to_string()
    };
    functions.iter().map(optimize).collect()
}

#[test]
fn only_vdup_reads_a_vector_written_through_an_s_register() {
    let functions = (0..PROGRAMS).map(Generator::function).collect_vec();
    let partial = Regex::new(r"(%\d+):\w+ = (INSERT_SUBREG|REG_SEQUENCE) .*subreg\.ssub").unwrap();
    let hazard = |text: &String| {
        partial.captures_iter(text).find_map(|written| {
            let reads = Regex::new(&format!(r" {}[,\n]", &written[1])).unwrap();
            let is_hazard = |line: &&str| reads.is_match(line) && !line.contains("VDUPLN32");
            text.split_inclusive('\n').find(is_hazard).map(String::from)
        })
    };
    assert!(functions.iter().filter_map(hazard).count() > PROGRAMS / 2);
    for (before, after) in functions.iter().zip(optimized(&functions, "cortex-a15")) {
        assert_eq!(hazard(&after), None, "\n{before}{after}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn results_store_the_same_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    let [object, program] =
        ["all.o", "all"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let names = || (0..PROGRAMS).map(|number| format!("f{number}"));
    let table = format!(
        "void {}; void (*const functions[])() = {{{}, 0}};",
        names().map(|name| name + "()").join(", "),
        names().join(", ")
    );
    let outputs = |functions: &[String]| {
        let (triple, target) = (format!("-mtriple={TRIPLE}"), format!("--target={TRIPLE}"));
        let llc = [
            "-x",
            "mir",
            &triple,
            "-mcpu=cortex-a15",
            "-mattr=+neon",
            "-start-before=detect-dead-lanes",
        ];
        run(
            "llc-22",
            &[&llc[..], &["-verify-machineinstrs", "-filetype=obj", "-o", &object]].concat(),
            functions.concat(),
        )
        .ok();
        let driver = path("tests/arm/programs/random.c");
        run(
            "clang-22",
            &[
                &target,
                "-O1",
                "-static",
                "-fuse-ld=lld",
                &driver,
                &object,
                "-xc",
                "-",
                "-o",
                &program,
            ],
            &table,
        )
        .ok();
        run("qemu-arm", &[&program], "").ok()
    };
    let functions = (0..PROGRAMS).map(Generator::function).collect_vec();
    let expected = outputs(&functions);
    for cpu in ["cortex-a15", "cortex-a9", "swift"] {
        let results = optimized(&functions, cpu);
        assert!(results.iter().zip(&functions).filter(|(a, b)| a != b).count() > PROGRAMS / 2);
        for (number, (expected, found)) in
            expected.lines().zip_eq(outputs(&results).lines()).enumerate()
        {
            assert_eq!(expected, found, "{cpu}:\n{}{}", functions[number], results[number]);
        }
    }
}
