//! An instruction as a plain function of its sources, in one lane.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::lang::rules::Rulebook;
use crate::lang::semantics::{Prim, TermId, TermInput, Terms, apply};
use crate::machine::{Bank, OpcodeInfo, Role, Shape, Traits};
use crate::support::bits::Bits;
use crate::support::index::{Idx, IndexVec};

/// A lane sees one bit of a mask, so that is the width of a mask here.
pub(super) const MASK_BITS: u16 = 1;
const MAX_VALUE_BITS: u16 = 64;
pub(super) const PART: &str = "part";
const SEQUENCE: &str = "sequence";

/// An operand that a rule gives by position.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// Its position among all the instruction's sources.
    pub index: usize,
    pub bits: u16,
    pub takes_register: bool,
}

#[derive(Debug)]
struct Step {
    prim: Prim,
    bits: u16,
    args: SmallVec<[(usize, u16); 4]>,
}

#[derive(Debug)]
pub(super) struct Operation {
    pub opcode: &'static str,
    /// The named operands that are not at their defaults. For a part or a sequence, which has none, its widths.
    pub fields: Vec<(&'static str, u128)>,
    pub sources: SmallVec<[Source; 3]>,
    pub shape: Shape,
    /// What is known of the floating-point mode in which it runs, if its result depends on that.
    pub mode: Option<Bits>,
    /// Without what the weights add for its opcode, which mostly breaks ties and is no gain to search for.
    pub cost: f32,
    steps: Vec<Step>,
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        (self.opcode, &self.fields, self.mode) == (other.opcode, &other.fields, other.mode)
    }
}

impl Eq for Operation {}

impl Hash for Operation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.opcode, &self.fields, self.mode, self.cost.to_bits()).hash(state);
    }
}

impl Operation {
    /// `None` unless the first result follows from the sources and the given mode alone: not from memory,
    /// a flag or another lane.
    pub fn new(
        book: &Rulebook,
        info: &OpcodeInfo,
        fields: &[(&'static str, u128)],
        mode: Option<Bits>,
    ) -> Option<Self> {
        let in_mode = |mode| Self::in_mode(book, info, fields, mode);
        in_mode(None).or_else(|| in_mode(Some(mode?)))
    }

    fn in_mode(
        book: &Rulebook,
        info: &OpcodeInfo,
        fields: &[(&'static str, u128)],
        mode: Option<Bits>,
    ) -> Option<Self> {
        let is_plain =
            info.defs > 0 && !info.traits.intersects(Traits::EFFECTS | Traits::CONVERGENT);
        if !is_plain || info.operands.iter().any(|each| each.bits > MAX_VALUE_BITS) {
            return None;
        }
        let definition = book.definition(info.id)?;
        let positional =
            info.sources().iter().enumerate().filter(|(_, each)| each.default.is_none());
        let mut sources: SmallVec<[Source; 3]> = positional
            .map(|(index, each)| Source {
                index,
                bits: each.bits,
                takes_register: each.bank != Bank::NONE,
            })
            .collect();
        let (mut terms, mut new) = (Terms::default(), IndexVec::<TermId, TermId>::default());
        for term in definition.terms.all.iter() {
            let args: SmallVec<[TermId; 4]> = term.args.iter().map(|&arg| new[arg]).collect();
            let made = match term.prim {
                Prim::Input(TermInput::Operand(index)) => {
                    let operand = &info.operands[usize::from(index)];
                    let given =
                        fields.iter().find(|field| field.0 == operand.name).map(|field| field.1);
                    match given.or(operand.default.map(|value| value as u128)) {
                        Some(value) => terms.constant(value, term.bits),
                        None => {
                            let position = sources
                                .iter()
                                .position(|each| each.index + info.defs == usize::from(index))?;
                            terms.add(
                                Prim::Input(TermInput::Operand(position as u16)),
                                term.bits,
                                &[],
                            )
                        }
                    }
                }
                Prim::Input(TermInput::Register(register))
                    if let (Some(mode), Some(Role::Mode)) =
                        (mode, book.subtarget.role(register)) =>
                {
                    terms.constant(mode.min(), term.bits)
                }
                Prim::Ballot => args[0],
                Prim::LaneBit => {
                    let Prim::Input(TermInput::Operand(position)) = terms[args[0]].prim else {
                        return None;
                    };
                    sources[usize::from(position)].bits = MASK_BITS;
                    terms.add(terms[args[0]].prim, MASK_BITS, &[])
                }
                prim => terms.add(prim, term.bits, &args),
            };
            new.push(made);
        }
        let result = new[definition.result(&book.subtarget, 0)?];
        Some(Self {
            opcode: info.text,
            fields: fields.to_vec(),
            sources,
            shape: Shape { bits: terms[result].bits, ..info.operands[0].shape() },
            mode,
            cost: book.library.weights.of_opcode(info) - book.library.weights.extra(info.id),
            steps: steps(&terms, result)?,
        })
    }

    /// The bits from `offset` on of a register with `whole` bits.
    pub fn part(whole: u16, offset: u16, shape: Shape) -> Option<Self> {
        Self::structural((PART, offset), Prim::Slice(offset), &[whole], shape)
    }

    /// Two halves as one register.
    pub fn sequence(shape: Shape) -> Option<Self> {
        Self::structural((SEQUENCE, 0), Prim::Concat, &[shape.bits / 2; 2], shape)
    }

    fn structural(
        (opcode, offset): (&'static str, u16),
        prim: Prim,
        widths: &[u16],
        shape: Shape,
    ) -> Option<Self> {
        let sources = widths.iter().enumerate().map(|(index, &bits)| Source {
            index,
            bits,
            takes_register: true,
        });
        let input = |source: Source| Step {
            prim: Prim::Input(TermInput::Operand(source.index as u16)),
            bits: source.bits,
            args: SmallVec::new(),
        };
        // A concatenation takes its high part first.
        let result = Step {
            prim,
            bits: shape.bits,
            args: widths.iter().copied().enumerate().rev().collect(),
        };
        (shape.bits.max(widths[0]) <= MAX_VALUE_BITS).then(|| Self {
            opcode,
            fields: vec![
                ("offset", offset.into()),
                ("from", widths[0].into()),
                ("to", shape.bits.into()),
            ],
            steps: sources.clone().map(input).chain([result]).collect(),
            sources: sources.collect(),
            shape,
            mode: None,
            cost: 0.0,
        })
    }

    /// Whether it only names bits of registers, and is no instruction.
    pub fn is_structural(&self) -> bool {
        [PART, SEQUENCE].contains(&self.opcode)
    }

    /// How many primitives it takes to say what it does.
    pub fn complexity(&self) -> usize {
        self.steps.iter().filter(|step| !step.args.is_empty()).count()
    }

    pub fn eval(&self, sources: &[Bits]) -> Bits {
        let mut values: SmallVec<[Bits; 24]> = SmallVec::new();
        let mut args: SmallVec<[(Bits, u16); 4]> = SmallVec::new();
        for step in &self.steps {
            let value = match step.prim {
                Prim::Input(TermInput::Operand(position)) => sources[usize::from(position)],
                Prim::Const(value) => Bits::exact(value),
                prim => {
                    args.clear();
                    step.args.iter().for_each(|&(arg, bits)| args.push((values[arg], bits)));
                    apply(prim, step.bits, &args)
                }
            };
            values.push(value);
        }
        values.last().copied().unwrap_or_default()
    }

    /// The opcode in lower case, without a letter for its unit or a suffix for its encoding.
    pub fn short_name(&self) -> String {
        if self.is_structural() {
            return self.opcode.into();
        }
        let is_core =
            |word: &&str| word.len() > 1 && word.contains(char::is_uppercase) && *word != "B32";
        itertools::join(self.opcode.split('_').filter(is_core), "-").to_lowercase()
    }
}

/// The terms that `result` needs, in order, unless one of them cannot be evaluated by itself.
fn steps(terms: &Terms, result: TermId) -> Option<Vec<Step>> {
    let mut is_needed = IndexVec::<TermId, bool>::filled(false, terms.all.len());
    is_needed[result] = true;
    for id in (0..=result.get()).rev().map(TermId::new) {
        if is_needed[id] {
            terms[id].args.iter().for_each(|&arg| is_needed[arg] = true);
        }
    }
    let (mut steps, mut places) = (Vec::new(), IndexVec::<TermId, usize>::default());
    for (id, term) in terms.all.entries() {
        places.push(steps.len());
        match term.prim {
            _ if !is_needed[id] => continue,
            Prim::Input(TermInput::Operand(_) | TermInput::Undefined) => {}
            Prim::Input(_) | Prim::Opaque(_) | Prim::Approximate => return None,
            Prim::ReadLane | Prim::FirstLane | Prim::Exchange => return None,
            _ => {}
        }
        let args = term.args.iter().map(|&arg| (places[arg], terms[arg].bits)).collect();
        steps.push(Step { prim: term.prim, bits: term.bits, args });
    }
    Some(steps)
}
