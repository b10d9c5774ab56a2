//! A target that a rule file describes, in a `target` form.
//!
//! The description becomes tables like the generated ones, with four more kinds of record:
//!
//! ```text
//! immediate NAME BITS LEAST MOST MULTIPLE
//! issue     OPCODE BYTES FEATURES
//! constant  REGISTER VALUE
//! flags     REGISTER
//! ```

mod classes;
mod form;
mod words;

use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use self::form::Description;
use crate::lang::syntax::Sexp;
use crate::machine::{
    Architecture, Arg, Bank, Features, Hazard, Immediate, LazyTables, Model, OpcodeInfo,
    OperandInfo, Policy, Role, Scheduling, Shape, Size, Tables, Target,
};
use crate::mir::{MachineFunction, Name};
use crate::support::bits::{Bits, sign_extend};
use crate::support::error::Error;

/// What a described target minimizes, unless its file says otherwise.
pub(crate) const WEIGHTS: &str = "(weight cycle 100) (weight instruction 30) (weight byte 1) (weight cold 0.5) \
    (weight pressure 7.5) (weight registers-first 50) (weight crowded-share 0.75)";

const FLAG_BITS: u16 = 32;

/// Tables last as long as the process, so each description is only made once.
static KNOWN: LazyLock<Mutex<FxHashMap<Description, &'static Architecture>>> =
    LazyLock::new(Mutex::default);

pub(crate) fn architecture(name: &Sexp, form: &Sexp) -> Result<&'static Architecture, Error> {
    let description = Description::parse(name, form)?;
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(known.entry(description).or_insert_with_key(|description| {
        let Description { name, triples, samples, tables } =
            Box::leak(Box::new(description.clone()));
        let samples: Vec<(&str, &str)> =
            samples.iter().map(|(cpu, features)| (&**cpu, &**features)).collect();
        Box::leak(Box::new(Architecture {
            name,
            is_described: true,
            triples: triples.iter().map(String::as_str).collect::<Vec<_>>().leak(),
            tables: LazyTables::from(Tables::parse(tables)),
            example_cpu: samples[0].0,
            samples: samples.leak(),
            mode_fields: &[],
            instantiate: |tables, cpu, features| Box::new(Described::new(tables, cpu, features)),
        }))
    }))
}

/// The constants that a field can hold.
struct Field {
    name: &'static str,
    bits: u16,
    least: i64,
    most: i64,
    multiple: i64,
}

struct Described {
    tables: &'static Tables,
    banks: Vec<Bank>,
    fields: Vec<Field>,
    /// By opcode: its bytes, and whether the subtarget has the features that it needs.
    opcodes: FxHashMap<&'static str, (u32, bool)>,
    model: Option<Model>,
    constants: FxHashMap<Name, u64>,
    roles: Vec<(Name, Role)>,
}

impl Described {
    fn new(tables: &'static Tables, cpu: &str, features: &Features) -> Self {
        let records = |keyword| {
            tables
                .extra
                .get(keyword)
                .into_iter()
                .flatten()
                .map(|record| record.split(' ').collect::<Vec<_>>())
        };
        let number = |word: &str| word.parse::<i64>().unwrap_or_default();
        let field = |words: Vec<&'static str>| Field {
            name: words[0],
            bits: number(words[1]) as u16,
            least: number(words[2]),
            most: number(words[3]),
            multiple: number(words[4]),
        };
        let opcode = |words: Vec<&'static str>| {
            (
                words[0],
                (number(words[1]) as u32, words[2..].iter().all(|each| features.contains(each))),
            )
        };
        let mut banks: Vec<Bank> =
            tables.registers.classes.iter().map(|class| class.shape.bank).collect();
        banks.sort();
        banks.dedup();
        Self {
            tables,
            banks,
            fields: records("immediate").map(field).collect(),
            opcodes: records("issue").map(opcode).collect(),
            model: Model::new(tables, cpu),
            constants: records("constant").map(|it| (it[0].into(), number(it[1]) as u64)).collect(),
            roles: records("flags").map(|words| (words[0].into(), Role::Flag)).collect(),
        }
    }

    /// An operand's notes are the number of its field, from 1.
    fn field(&self, operand: &OperandInfo) -> Option<&Field> {
        self.fields.get((operand.notes as usize).checked_sub(1)?)
    }
}

impl Field {
    fn holds(&self, value: i64) -> bool {
        (self.least..=self.most).contains(&value) && value % self.multiple == 0
    }
}

impl Target for Described {
    fn policy(&self) -> Policy {
        Policy {
            reads_whole_registers: true,
            retries_failed_values: true,
            minimizes_bytes_on_request: true,
            ..Policy::default()
        }
    }

    fn describe(&self, info: &mut OpcodeInfo) {
        (info.notes, info.is_available) = self.opcodes.get(info.text).copied().unwrap_or((0, true));
        for operand in &mut info.operands {
            if let Some(index) = self.fields.iter().position(|field| field.name == operand.kind) {
                (operand.kind, operand.bits, operand.notes) =
                    ("-", self.fields[index].bits, index as u32 + 1);
            }
        }
    }

    fn roles(&self) -> &[(Name, Role)] {
        &self.roles
    }

    fn constant_register(&self, register: Name) -> Option<u64> {
        self.constants.get(&register).copied()
    }

    fn flag_bits(&self) -> u16 {
        FLAG_BITS
    }

    fn entry_mode(&self, _: &MachineFunction) -> Bits {
        Bits::unknown(32)
    }

    fn banks(&self) -> &[Bank] {
        &self.banks
    }

    fn class_for(&self, shape: Shape) -> Option<String> {
        self.tables
            .registers
            .classes
            .iter()
            .find(|class| class.shape == shape)
            .map(|class| class.name.into())
    }

    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate> {
        let field = self.field(operand)?;
        let value = if field.least < 0 {
            sign_extend(value, field.bits) as i64
        } else {
            i64::try_from(value).ok()?
        };
        field.holds(value).then_some(Immediate { value, is_free: true })
    }

    fn is_legal(&self, info: &OpcodeInfo, args: &[Arg]) -> bool {
        info.operands.iter().zip(args).all(|(operand, arg)| match (self.field(operand), arg) {
            (Some(field), &Arg::Imm(value)) => field.holds(value),
            (_, Arg::Symbol(..)) => false,
            _ => true,
        })
    }

    fn size(&self, info: &OpcodeInfo, _: &[Arg]) -> Size {
        Size::new(1.0, info.notes as f32)
    }

    fn movers(&self, _: Shape) -> &[&'static str] {
        &[]
    }

    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size> {
        (from == to.bank).then(Size::default)
    }

    fn scheduling(&self) -> Option<&dyn Scheduling> {
        Some(self.model.as_ref()?)
    }
}

/// Latencies choose among instructions, and LLVM is left to order them.
impl Scheduling for Model {
    fn model(&self) -> &Model {
        self
    }

    fn hazards(&self) -> &[Hazard] {
        &[]
    }

    fn hazard_sets(&self, _: &OpcodeInfo) -> u32 {
        0
    }

    fn may_move(&self, _: &OpcodeInfo) -> bool {
        false
    }

    fn may_choose(&self, _: &OpcodeInfo) -> bool {
        true
    }

    fn file_bits(&self, _: Shape) -> Option<u32> {
        None
    }
}
