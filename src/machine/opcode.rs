//! The description of one opcode on one subtarget.

use super::records::{list, number, ranges};
use super::{Bank, ClassId, Features, Opcode, Shape, Slots, Tables, Unit};
use crate::mir::{Name, Operand, Reg};
use crate::support::index::Idx;

/// The width of an operand that is never a register, such as an offset or a modifier.
pub(crate) const FIELD_BITS: u16 = 32;

bitflags::bitflags! {
    /// LLVM's target-independent properties of an opcode.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Traits: u32 {
        const LOAD = 1 << 0;
        const STORE = 1 << 1;
        const SIDE_EFFECTS = 1 << 2;
        const CONVERGENT = 1 << 3;
        const TERMINATOR = 1 << 4;
        const BARRIER = 1 << 5;
        const BRANCH = 1 << 6;
        const CALL = 1 << 7;
        const RETURN = 1 << 8;
        const VARIADIC = 1 << 9;
        const FP_EXCEPTION = 1 << 10;
        const META = 1 << 11;
        const CUSTOM_INSERTER = 1 << 12;
        /// There must be no second copy of it, mostly because it defines a label.
        const NOT_DUPLICABLE = 1 << 13;
        /// It may trap or set a sticky flag, though LLVM describes no effect. So it must not run
        /// where the input does not run it.
        const LEAVES_TRACE = 1 << 14;
        /// Its side effect only concerns the order of accesses to memory.
        const FENCE = 1 << 15;
        /// It tells LLVM's scheduler what order the author wants for its whole block.
        const HINT = 1 << 16;
    }
}

impl Traits {
    /// The traits of an instruction that does more than compute its results.
    pub const EFFECTS: Self = Self::LOAD
        .union(Self::STORE)
        .union(Self::SIDE_EFFECTS)
        .union(Self::TERMINATOR)
        .union(Self::CALL);
}

#[derive(Clone, Debug)]
pub(crate) struct OperandInfo {
    pub name: &'static str,
    /// `None` where the operand is a field, or a register of any class.
    pub class: Option<ClassId>,
    pub class_name: Option<&'static str>,
    pub bank: Bank,
    pub bits: u16,
    /// The constants that may stand here, in the target's words, or `-`.
    pub kind: &'static str,
    pub tied_to: Option<usize>,
    pub early_clobber: bool,
    /// What a rule means by leaving the operand out. An operand without one is positional.
    pub default: Option<i64>,
    /// The operand that moves with this one when sources are swapped.
    pub companion: Option<usize>,
    /// The width of each element, where one constant stands for all the elements of the register.
    pub splat_bits: Option<u16>,
    /// Whether this is a field that is written `$noreg` where it is 0.
    pub is_optional_register: bool,
    /// The target's own notes.
    pub notes: u32,
}

/// How an opcode issues, on a CPU that runs many waves and so hides most latencies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Issue {
    /// Whether it takes the vector unit. Other work may issue beside that.
    pub is_vector: bool,
    pub unit: Unit,
    pub slots: f32,
    /// What an access moves for each lane.
    pub bytes: u16,
    /// Whether its operand says for how many more slots it idles.
    pub idles: bool,
    /// Whether it waits for the other waves of its workgroup.
    pub is_barrier: bool,
    /// In cycles, or 0 if that is not known.
    pub latency: u16,
    /// The idle slots that are likely to follow it.
    pub waits: f32,
    /// How readily its short encoding shares a slot with another instruction, from 0 to 1.
    pub pairs: f32,
}

impl Issue {
    pub fn slots(self, is_short: bool) -> Slots {
        let (vector, other) = if self.is_vector { (self.slots, 0.0) } else { (0.0, self.slots) };
        Slots {
            vector,
            other: other + self.waits,
            pairable: if is_short { self.pairs } else { 0.0 },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct OpcodeInfo {
    pub id: Opcode,
    pub name: Name,
    pub text: &'static str,
    pub traits: Traits,
    tags: &'static str,
    pub implicit_defs: Vec<Name>,
    pub implicit_uses: Vec<Name>,
    /// How many of the first operands are results.
    pub defs: usize,
    /// The position of an optional operand through which it can write the flag.
    pub flag_result: Option<usize>,
    pub operands: Vec<OperandInfo>,
    pub is_available: bool,
    pub issue: Option<Issue>,
    /// The target's own notes.
    pub notes: u32,
}

impl OperandInfo {
    pub fn shape(&self) -> Shape {
        Shape { bank: self.bank, bits: self.bits }
    }

    /// Whether some constants can stand for the whole of a register here.
    pub fn takes_constants(&self) -> bool {
        self.kind != "-" && self.tied_to.is_none() && self.splat_bits.is_none()
    }

    /// Makes a register that is mostly absent a field, which rules can leave out.
    pub fn make_optional_register(&mut self) {
        (self.class, self.bank, self.bits) = (None, Bank::NONE, FIELD_BITS);
        (self.default, self.is_optional_register) = (Some(0), true);
    }

    /// The operand that gives a constant here.
    pub fn constant(&self, value: i64) -> Operand {
        match value {
            0 if self.is_optional_register => Operand::read(Reg::None),
            _ => Operand::Imm(value),
        }
    }
}

impl OpcodeInfo {
    /// `switched_off` are the features that the CPU has and the subtarget lacks.
    pub(super) fn parse(
        tables: &Tables,
        id: Opcode,
        variant: usize,
        switched_off: &Features,
    ) -> Self {
        let (text, record) = tables.record(id).split_once(' ').unwrap_or_default();
        let (shape, record) = record.split_once(' ').unwrap_or_default();
        let (set, needs) = record.split_once(' ').unwrap_or((record, "-"));
        let mut words = tables.shape(number(Some(shape))).split(' ');
        let mut next = || words.next().unwrap_or_default();
        let (tags, implicit_defs, implicit_uses, defs) = (next(), next(), next(), next());
        Self {
            id,
            name: text.into(),
            text,
            traits: flags_named(list(tags)),
            tags,
            implicit_defs: list(implicit_defs).map(Name::from).collect(),
            implicit_uses: list(implicit_uses).map(Name::from).collect(),
            defs: number(Some(defs)),
            operands: words
                .map(|word| operand(tables, word, tables.variants[variant].mode))
                .collect(),
            is_available: ranges(tables.sets[number(Some(set))]).any(|each| each == variant)
                && !list(needs).any(|feature| switched_off.contains(feature)),
            issue: None,
            notes: 0,
            flag_result: None,
        }
    }

    pub fn tags(&self) -> impl Iterator<Item = &'static str> + use<> {
        list(self.tags)
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.as_bytes().split(|&byte| byte == b',').any(|each| each == tag.as_bytes())
    }

    pub fn operand_index(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    /// The explicit operands that are not results.
    pub fn sources(&self) -> &[OperandInfo] {
        &self.operands[self.defs..]
    }
}

/// The flags that these tags name, as `side-effects` does `SIDE_EFFECTS`.
pub(crate) fn flags_named<'t, F: bitflags::Flags + Copy>(tags: impl Iterator<Item = &'t str>) -> F {
    let capital = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() };
    let flag = |tag: &str| {
        F::FLAGS.iter().find(|flag| {
            flag.name().len() == tag.len() && tag.bytes().map(capital).eq(flag.name().bytes())
        })
    };
    tags.filter_map(flag).fold(F::empty(), |all, flag| all.union(*flag.value()))
}

fn operand(tables: &Tables, word: &'static str, mode: usize) -> OperandInfo {
    let mut fields = word.split(':');
    let mut next = || fields.next().unwrap_or_default();
    let (name, classes, kind, constraint) = (next(), next(), next(), next());
    let class = classes.split(',').nth(mode).unwrap_or(classes).parse().ok().map(ClassId::new);
    let shape = class.map(|class| tables.registers.classes[class].shape);
    OperandInfo {
        name,
        class,
        class_name: class.map(|class| tables.registers.classes[class].name),
        bank: shape.map_or(Bank::NONE, |shape| shape.bank),
        bits: shape.map_or(FIELD_BITS, |shape| shape.bits),
        kind,
        tied_to: constraint.parse().ok(),
        early_clobber: constraint == "early",
        default: None,
        companion: None,
        splat_bits: None,
        is_optional_register: false,
        notes: 0,
    }
}
