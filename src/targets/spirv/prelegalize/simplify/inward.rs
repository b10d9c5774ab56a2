//! From generic instructions to the target's opcodes.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Key, Translation};
use crate::analysis::DefUse;
use crate::mir::{Cfg, Instr, InstrFlags, MachineFunction, Name, Operand, VReg, name};
use crate::support::index::IndexVec;
use crate::targets::prelegalize::control::ends_block;
use crate::targets::prelegalize::generic::{
    self, ARITHMETIC, DIVISIONS, Llt, arguments, operation, read, result, source,
};
use crate::targets::prelegalize::widen::is_note;
use crate::targets::spirv::{COMPARISONS, CPU, MAX_APPLIED, WIDTHS};

/// The storage class of a builtin variable, such as the global invocation ID.
const INPUT: i64 = 1;

/// With [`ARITHMETIC`], the operations whose result is always an integer, or a vector of them.
const INTEGRAL: [&str; 5] = ["G_ZEXT", "G_SEXT", "G_TRUNC", "G_ICMP", "G_CONSTANT"];
/// The other operations that have no effect, and are safe on any operands.
const HARMLESS: [&str; 30] = [
    "G_FADD",
    "G_FSUB",
    "G_FMUL",
    "G_FDIV",
    "G_FMA",
    "G_FNEG",
    "G_FABS",
    "G_FCMP",
    "G_FPEXT",
    "G_FPTRUNC",
    "G_SITOFP",
    "G_UITOFP",
    "G_FPTOSI",
    "G_FPTOUI",
    "G_SMIN",
    "G_SMAX",
    "G_UMIN",
    "G_UMAX",
    "G_ABS",
    "G_SELECT",
    "G_SHUFFLE_VECTOR",
    "G_PTRTOINT",
    "G_INTTOPTR",
    "G_ADDRSPACE_CAST",
    "gep",
    "ptrcast",
    "bitcast",
    "extractelt",
    "insertelt",
    "extractv",
];
/// Like [`DIVISIONS`], these may go when they are unused, but must never run where they did not before.
const REMOVABLE: [&str; 2] = ["G_FREEZE", "COPY"];

/// All that tells one [`Translation`] from another.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    opcode: Name,
    flags: InstrFlags,
    /// `None` for a hole.
    operands: Vec<Option<Operand>>,
    shape: Option<Llt>,
    annotation: Option<(&'a str, &'a [Operand])>,
}

struct Inward<'a> {
    function: &'a MachineFunction,
    def_use: DefUse<'a>,
    /// The width of each register that is known to hold one integer of a width that SPIR-V has.
    widths: IndexVec<VReg, Option<u32>>,
    /// Whether the register is a constant or a global's address, defined in the entry block.
    is_fixed: IndexVec<VReg, bool>,
    key: Key<'a>,
    numbers: FxHashMap<Likeness<'a>, usize>,
}

pub(super) fn translate(function: &MachineFunction) -> (MachineFunction, Key<'_>) {
    let mut translator = Inward::new(function);
    let mut out = function.with_blocks(function.blocks.clone());
    out.set_attribute("target-cpu", CPU);
    if out.attribute("target-triple").is_none() {
        out.set_attribute("target-triple", "spirv64");
    }
    for (info, width) in out.registers.iter_mut().zip(translator.widths.iter()) {
        info.class = Some(width.map_or(name!("id"), |bits| format!("i{bits}").as_str().into()));
        info.ty = None;
    }
    let cfg = Cfg::new(function, ends_block);
    for block in function.blocks() {
        let edges = || cfg.successors[block].iter().map(|&(to, _)| (to, None)).collect();
        out.blocks[block].successors.get_or_insert_with(edges);
        let instrs = function.instrs(block).iter().filter_map(|instr| translator.instr(instr));
        out.blocks[block].instrs = instrs.collect();
    }
    (out, translator.key)
}

impl<'a> Inward<'a> {
    fn new(function: &'a MachineFunction) -> Self {
        let count = function.registers.len();
        let def_use = DefUse::new(function);
        let mut notes: IndexVec<VReg, Vec<&Instr>> = IndexVec::filled(Vec::new(), count);
        for instr in function.all_instrs().filter(|instr| is_note(instr) && !instr.is_debug()) {
            source(instr, 0).into_iter().for_each(|vreg| notes[vreg].push(instr));
        }
        let mut is_fixed = IndexVec::filled(false, count);
        for instr in function.layout.iter().take(1).flat_map(|&entry| function.instrs(entry)) {
            let kinds = ["G_CONSTANT", "G_FCONSTANT", "G_BUILD_VECTOR", "G_GLOBAL_VALUE"];
            let is_constant =
                kinds.contains(&operation(instr)) && instr.uses().all(|part| is_fixed[part]);
            instr.defs().for_each(|vreg| is_fixed[vreg] = is_constant);
        }
        let widths = function
            .registers()
            .map(|vreg| width(function, &def_use, &notes[vreg], vreg))
            .collect();
        let key = Key {
            instrs: Vec::new(),
            annotations: IndexVec::filled(None, count),
            is_managed: IndexVec::filled(false, count),
            models: Vec::new(),
        };
        let mut this =
            Self { function, def_use, widths, is_fixed, key, numbers: FxHashMap::default() };
        for instr in function.all_instrs().filter(|instr| !instr.fixed) {
            let Ok(vreg) = instr.defs().exactly_one() else { continue };
            let is_pure = [&ARITHMETIC[..], &INTEGRAL, &HARMLESS, &DIVISIONS, &REMOVABLE]
                .iter()
                .any(|all| all.contains(&operation(instr)));
            // LLVM's registry points at constants, so only LLVM may erase those. A name or a
            // decoration belongs to this very instruction.
            let may_go = (is_pure || this.builtin_variable(instr).is_some())
                && instr.opcode != name!("G_CONSTANT");
            if may_go
                && notes[vreg].len() <= 1
                && notes[vreg].iter().all(|note| generic::is_annotation(note))
            {
                this.key.is_managed[vreg] = true;
                this.key.annotations[vreg] = notes[vreg].first().copied();
            }
        }
        this
    }

    /// The variable that the instruction loads, if that is a builtin, which never changes.
    fn builtin_variable(&self, instr: &Instr) -> Option<VReg> {
        let address = source(instr, 0).filter(|_| instr.opcode == name!("G_LOAD"))?;
        let copy = self.def_use.definition(address).filter(|each| each.opcode == name!("COPY"));
        let variable = copy.map_or(Some(address), |copy| source(copy, 0))?;
        let definer =
            self.def_use.definition(variable).filter(|each| each.opcode == name!("OpVariable"))?;
        (arguments(definer).get(1) == Some(&Operand::Imm(INPUT))).then_some(variable)
    }

    fn instr(&mut self, instr: &'a Instr) -> Option<Instr> {
        let is_managed = |vreg: VReg| self.key.is_managed[vreg];
        if generic::is_annotation(instr) && source(instr, 0).is_some_and(is_managed) {
            return None;
        }
        let own = result(instr).filter(|&vreg| is_managed(vreg));
        let translated = match own {
            _ if instr.is_phi() || instr.is_debug() => {
                Instr::new(instr.opcode, instr.operands.to_vec())
            }
            Some(vreg) => self.operation(instr, vreg).unwrap_or_else(|| self.opaque("PURE", instr)),
            None => {
                let is_code =
                    !is_note(instr) && !result(instr).is_some_and(|vreg| self.is_fixed[vreg]);
                self.opaque(
                    if is_code && !operation(instr).starts_with("OpType") {
                        "EFFECT"
                    } else {
                        "NOTE"
                    },
                    instr,
                )
            }
        };
        self.key.instrs.push(instr);
        Some(translated.with_origin(self.key.instrs.len() as u32 - 1))
    }

    /// Only the reads that the engine could change are kept. LLVM's declarations read types and
    /// parameters before they are defined, which would not pass for SSA.
    fn opaque(&self, opcode: &str, instr: &Instr) -> Instr {
        let reads = instr.uses().filter(|&vreg| self.key.is_managed[vreg]).map(Operand::read);
        Instr::new(opcode, instr.defs().map(Operand::def).chain(reads))
    }

    /// An integer operand: a constant's value, or else the register.
    fn value(&self, vreg: VReg) -> Operand {
        let constant =
            self.widths[vreg].and(self.def_use.definition(vreg)).and_then(generic::constant_value);
        constant.map_or(Operand::read(vreg), |(_, value)| Operand::Imm(value as i64))
    }

    fn operation(&mut self, instr: &'a Instr, vreg: VReg) -> Option<Instr> {
        let sources = instr.uses().collect_vec();
        let define = |opcode: &str, operands: Vec<Operand>| generic::define(opcode, vreg, operands);
        if let Some(opcode) = self.integer_opcode(instr, vreg, &sources) {
            let operands = sources.iter().map(|&each| self.value(each)).collect();
            return Some(define(&opcode, operands).with_flags(instr.flags));
        }
        let is_builtin = self.builtin_variable(instr).is_some();
        if DIVISIONS.contains(&operation(instr))
            || REMOVABLE.contains(&operation(instr))
            || !is_builtin && self.key.annotations[vreg].is_none()
        {
            return None;
        }
        let is_cast = matches!(operation(instr), "ptrcast" | "bitcast") && sources.len() == 1;
        let is_hole = |operand: &Operand| {
            generic::register(operand)
                .is_some_and(|each| is_cast || !is_builtin && !self.is_fixed[each])
        };
        let holes =
            (1..instr.operands.len()).filter(|&at| is_hole(&instr.operands[at])).collect_vec();
        let inputs =
            holes.iter().filter_map(|&at| generic::register(&instr.operands[at])).collect_vec();
        let class = |&vreg: &VReg| self.widths[vreg].map_or("ID".into(), |bits| bits.to_string());
        let opcode = match (self.widths[vreg], inputs.first().and_then(|&first| self.widths[first]))
        {
            _ if inputs.len() > MAX_APPLIED => return None,
            (None, None) if is_cast => "CAST".into(),
            (None, Some(bits @ 8..)) if is_cast => format!("FROM_BITS_{bits}"),
            _ => format!("APPLY_{}", [&vreg].into_iter().chain(&inputs).map(class).join("_")),
        };
        let mut operands = inputs.iter().map(|&each| self.value(each)).collect_vec();
        operands.push(Operand::Imm(self.number(instr, vreg, holes) as i64));
        Some(define(&opcode, operands))
    }

    /// The opcode for an operation that the semantics describe.
    fn integer_opcode(&self, instr: &Instr, vreg: VReg, sources: &[VReg]) -> Option<String> {
        let bits = self.widths[vreg]?;
        let operation = operation(instr);
        let name = operation.trim_start_matches("G_");
        match (name, &*sources.iter().map(|&each| self.widths[each]).collect_vec()) {
            ("ADD" | "SUB" | "MUL" | "SHL" | "LSHR" | "ASHR", _) if bits == 1 => None,
            (
                "ADD" | "SUB" | "MUL" | "SHL" | "LSHR" | "ASHR" | "AND" | "OR" | "XOR",
                &[Some(a), Some(b)],
            )
            | ("SELECT", &[Some(1), Some(a), Some(b)]) => {
                (a == bits && b == bits).then(|| format!("{name}_{bits}"))
            }
            ("ZEXT" | "SEXT", &[Some(from)]) => {
                (from < bits).then(|| format!("{name}_{from}_{bits}"))
            }
            ("TRUNC", &[Some(from)]) => (from > bits).then(|| format!("{name}_{from}_{bits}")),
            ("bitcast", &[None]) => (bits > 1).then(|| format!("TO_BITS_{bits}")),
            ("ICMP", &[Some(a @ 8..), Some(b)]) if a == b && bits == 1 => {
                let test = generic::text(arguments(instr).first()?)?.strip_prefix("intpred(")?;
                let test = test.strip_suffix(')')?.to_uppercase();
                COMPARISONS.contains(&test.as_str()).then(|| format!("ICMP_{test}_{a}"))
            }
            _ => None,
        }
    }

    /// The number of the model that `instr` is like.
    fn number(&mut self, instr: &'a Instr, vreg: VReg, holes: Vec<usize>) -> usize {
        let fixed = |(at, operand): (usize, &Operand)| {
            let register = self.builtin_variable(instr).or(generic::register(operand));
            (!holes.contains(&at)).then(|| register.map_or_else(|| operand.clone(), read))
        };
        let likeness = Likeness {
            opcode: instr.opcode,
            flags: instr.flags,
            operands: instr.operands.iter().enumerate().skip(1).map(fixed).collect(),
            shape: Llt::of(self.function, vreg),
            annotation: self.key.annotations[vreg]
                .map(|note| (operation(note), &arguments(note)[1..])),
        };
        let operands = likeness.operands.clone();
        *self.numbers.entry(likeness).or_insert_with(|| {
            self.key.models.push(Translation { instr, operands });
            self.key.models.len() - 1
        })
    }
}

/// The width of a register, if all that speaks of its type says that it is such an integer.
fn width(
    function: &MachineFunction,
    def_use: &DefUse,
    notes: &[&Instr],
    vreg: VReg,
) -> Option<u32> {
    let shape = Llt::of(function, vreg).filter(|shape| shape.lanes == 1)?;
    let bits = shape.bits().filter(|bits| WIDTHS.contains(bits))?;
    let definer = def_use.definition(vreg)?;
    let mut annotations = notes.iter().filter(|note| generic::is_annotation(note)).peekable();
    let is_declared = || {
        let ty = source(definer, 0).and_then(|ty| def_use.definition(ty))?;
        Some(match operation(ty) {
            "OpTypeInt" => arguments(ty).first() == Some(&Operand::Imm(bits.into())),
            other => other == "OpTypeBool" && bits == 1,
        })
    };
    let is_stated = annotations.peek().is_some()
        || ARITHMETIC.contains(&operation(definer))
        || INTEGRAL.contains(&operation(definer))
        || is_declared() == Some(true);
    let wanted = generic::integer_annotation(vreg, 1, bits);
    (is_stated && annotations.all(|note| arguments(note)[1..] == arguments(&wanted)[1..]))
        .then_some(bits)
}
