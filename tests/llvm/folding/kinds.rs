//! The kinds of constant and of copy that a source is given, and the MIR for each.

use std::fmt::{self, Display, Write};

use super::tables::Bank::{self, Agpr, Sgpr, Vgpr};

/// Constants for a source of up to 32 bits. The first three are also those of a memory access.
const WORDS: [(&str, u64); 14] = [
    ("zero", 0),
    ("inline-integer", 7),
    ("literal", 0x1234_5678),
    ("ones", 0xffff_ffff),
    ("inline-negative", 0xffff_fffb),
    ("inline-f32", 0x4000_0000),
    ("inline-f16", 0x4400),
    ("inline-bf16", 0x3f80),
    ("short-literal", 0x1234),
    ("negative-literal", 0xffff_edcc),
    ("packed-f16", 0x3c00_3c00),
    ("packed-integers", 0x0003_0003),
    ("packed-high", 0x3800_0000),
    ("packed-negatives", 0xfffe_fffe),
];

/// Constants for wider sources, which repeat them.
const PAIRS: [(&str, u64); 10] = [
    ("zero", 0),
    ("inline-integer", 7),
    ("literal", 0x1234_5678),
    ("ones", u64::MAX),
    ("inline-f64", 0x4000_0000_0000_0000),
    ("high-literal", 0x4059_0000_0000_0000),
    ("negative-literal", 0xffff_ffff_ffff_edcc),
    ("long-literal", 0x1122_3344_5566_7788),
    ("packed-f32", 0x3f80_0000_3f80_0000),
    ("packed-integers", 0x0000_0003_0000_0003),
];

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Constant(&'static str, u64),
    Unknown,
    StackSlot,
    Global,
}

/// How a value gets from the register where it starts to the one that the instruction reads.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// They are the same.
    Direct,
    Copy,
    /// By a move instruction.
    Move,
    /// It is copied out of the high half of a sequence.
    Part,
    /// Its words are copied one by one, and joined.
    Sequence,
}

#[derive(Clone, Copy)]
pub struct Kind {
    value: Value,
    path: Path,
    from: Bank,
    pub to: Bank,
}

impl Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let value = match self.value {
            Value::Constant(name, _) => name,
            Value::Unknown => "register",
            Value::StackSlot => "stack-slot",
            Value::Global => "global",
        };
        write!(out, "{value} {:?} {:?}>{:?}", self.path, self.from, self.to)
    }
}

/// The kinds for a source of this width that is read from bank `to`, in groups. No two of a group have
/// the same value, so they can stand in one function and share nothing.
pub fn groups(bits: u32, to: Bank, has_agprs: bool, is_access: bool) -> [Vec<Kind>; 2] {
    let constants = if bits <= 32 { &WORDS[..] } else { &PAIRS[..] };
    let mut values: Vec<Value> = constants
        .iter()
        .take(if is_access { 3 } else { usize::MAX })
        .filter(|(_, value)| bits != 16 || i16::try_from(*value as i32).is_ok())
        .map(|&(name, value)| Value::Constant(name, value))
        .collect();
    if bits == 32 && to != Agpr {
        values.extend([Value::StackSlot, Value::Global]);
    }
    let direct = values.into_iter().map(|value| Kind { value, path: Path::Direct, from: to, to });
    let mut copied = Vec::new();
    for from in [Sgpr, Vgpr, Agpr] {
        for path in [Path::Copy, Path::Move, Path::Part, Path::Sequence] {
            let exists = match path {
                _ if to == Sgpr && from != Sgpr || from == Agpr && !has_agprs => false,
                Path::Move => bits == 32 && matches!((from, to), (Sgpr, Vgpr) | (Vgpr, Agpr)),
                Path::Part => bits <= 64 && (bits != 16 || from == Vgpr),
                Path::Sequence => bits >= 64,
                _ => bits != 16 || from != Agpr,
            };
            if !exists {
                continue;
            }
            let fresh = 10 + copied.len() as u64;
            let repeat = if bits > 64 { 1 << 32 | 1 } else { 1 };
            let values = [
                Value::Unknown,
                Value::Constant("inline-integer", fresh * repeat),
                Value::Constant("short-literal", (0x1200 + fresh) * repeat),
            ];
            copied.extend(values.map(|value| Kind { value, path, from, to }));
        }
    }
    [direct.collect(), copied]
}

/// A function's body, as it is being written.
pub struct Body {
    pub text: String,
    registers: u32,
    /// What ends the name of a class of several VGPRs.
    alignment: &'static str,
}

impl Body {
    pub fn new(has_aligned_tuples: bool) -> Self {
        let alignment = if has_aligned_tuples { "_align2" } else { "" };
        Self { text: String::new(), registers: 0, alignment }
    }

    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "    {line}").unwrap();
    }

    pub fn register(&mut self) -> String {
        self.registers += 1;
        format!("%{}", self.registers - 1)
    }

    /// A register of which nothing is known.
    pub fn unknown(&mut self, class: &str) -> String {
        let register = self.register();
        self.line(format_args!("S_NOP 0, implicit-def {register}:{class}"));
        register
    }

    /// A register of this class that is of this kind.
    pub fn source(&mut self, kind: Kind, bits: u32, class: &str) -> String {
        let Kind { value, path, from, to } = kind;
        // An SGPR has no halves.
        let start_bits = if from == Sgpr { bits.max(32) } else { bits };
        let start = self.class(from, start_bits);
        let instruction = match path {
            Path::Direct => return self.value(value, to, bits, class),
            Path::Copy => format!("COPY {}", self.value(value, from, start_bits, &start)),
            Path::Move => move_word(to, &self.value(value, from, bits, &start)),
            Path::Part => {
                let (low, high) = match bits {
                    16 => ("lo16", "hi16"),
                    32 => ("sub0", "sub1"),
                    _ => ("sub0_sub1", "sub2_sub3"),
                };
                let other = self.unknown(&start);
                let own = self.value(value, from, bits, &start);
                let joined = format!("REG_SEQUENCE {other}, %subreg.{low}, {own}, %subreg.{high}");
                format!("COPY {}.{high}", self.define(&self.class(from, 2 * bits), &joined))
            }
            Path::Sequence => self.sequence(value, from, to, bits),
        };
        self.define(class, &instruction)
    }

    fn define(&mut self, class: &str, instruction: &str) -> String {
        let register = self.register();
        self.line(format_args!("{register}:{class} = {instruction}"));
        register
    }

    fn class(&self, bank: Bank, bits: u32) -> String {
        match (bank, bits) {
            (Sgpr, ..=64) => format!("sreg_{bits}"),
            (Sgpr, _) => format!("sgpr_{bits}"),
            (Vgpr, ..=32) => format!("vgpr_{bits}"),
            (Vgpr, _) => format!("vreg_{bits}{}", self.alignment),
            (Agpr, ..=32) => format!("agpr_{bits}"),
            (Agpr, _) => format!("areg_{bits}{}", self.alignment),
        }
    }

    fn value(&mut self, value: Value, bank: Bank, bits: u32, class: &str) -> String {
        let instruction = match (value, bank, bits) {
            (Value::Unknown, ..) => return self.unknown(class),
            (Value::StackSlot, ..) => move_word(bank, "%stack.0"),
            (Value::Global, ..) => move_word(bank, "target-flags(amdgpu-abs32-lo) @global"),
            (Value::Constant(_, value), _, 16) => {
                format!("V_MOV_B16_t16_e64 0, {}, 0, implicit $exec", value as i16)
            }
            // An AGPR can only be given an inline constant.
            (Value::Constant(name, _), Agpr, 32) if !matches!(name, "zero" | "inline-integer") => {
                format!("COPY {}", self.value(value, Vgpr, 32, "vgpr_32"))
            }
            (Value::Constant(_, value), _, 32) => move_word(bank, &(value as i32).to_string()),
            (Value::Constant(_, value), Sgpr, 64) if i32::try_from(value as i64).is_ok() => {
                format!("S_MOV_B64 {}", value as i64)
            }
            (Value::Constant(_, value), Sgpr, 64) => {
                format!("S_MOV_B64_IMM_PSEUDO {}", value as i64)
            }
            (Value::Constant(_, value), Vgpr, 64) => {
                format!("V_MOV_B64_PSEUDO {}, implicit $exec", value as i64)
            }
            (Value::Constant(..), ..) => self.sequence(value, bank, bank, bits),
        };
        self.define(class, &instruction)
    }

    /// A `REG_SEQUENCE` of words that start in one bank, and are copied to the other.
    fn sequence(&mut self, value: Value, from: Bank, to: Bank, bits: u32) -> String {
        let mut words: Vec<(Value, String)> = Vec::new();
        for index in 0..bits / 32 {
            let word = match value {
                Value::Constant(name, pair) => {
                    Value::Constant(name, pair >> (index % 2 * 32) & 0xffff_ffff)
                }
                _ => value,
            };
            let earlier = words.iter().find(|(each, _)| *each == word && word != Value::Unknown);
            let path = if from == to { Path::Direct } else { Path::Copy };
            let register = match earlier {
                Some((_, register)) => register.clone(),
                None => self.source(Kind { value: word, path, from, to }, 32, &self.class(to, 32)),
            };
            words.push((word, register));
        }
        let parts = words.iter().enumerate();
        let parts: Vec<_> =
            parts.map(|(at, (_, word))| format!("{word}, %subreg.sub{at}")).collect();
        format!("REG_SEQUENCE {}", parts.join(", "))
    }
}

fn move_word(bank: Bank, source: &str) -> String {
    match bank {
        Sgpr => format!("S_MOV_B32 {source}"),
        Vgpr => format!("V_MOV_B32_e32 {source}, implicit $exec"),
        Agpr => format!("V_ACCVGPR_WRITE_B32_e64 {source}, implicit $exec"),
    }
}
