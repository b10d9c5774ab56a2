//! One instruction's semantics, from the clauses of its `(instruction ...)` form.

use super::Functions;
use super::compile::{Compiler, Named};
use super::prim::{Prim, TermInput};
use super::term::{TermId, Terms};
use crate::lang::syntax::Sexp;
use crate::machine::{OpcodeInfo, Role, Subtarget, Traits};
use crate::mir::Name;
use crate::support::bits::MAX_BITS;
use crate::support::error::Error;

pub(crate) const MODE_BITS: u16 = 32;

/// Operands that one encoding of an operation has and another lacks. A definition that serves both
/// reads them as 0 where they are missing. A rule file lists them in `(optional-operands ...)`.
pub(crate) type Optional<'a> = &'a [String];

/// Where a result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Operand(usize),
    Register(Name),
}

/// A load or a store.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    /// Memories of different names never overlap.
    pub space: String,
    pub address: TermId,
    /// The address before the instruction clears any of its low bits. An alignment speaks of this.
    pub given_address: TermId,
    pub bits: u16,
    /// What a store writes. A value too wide for an expression is a whole operand.
    pub stored: Option<TermId>,
}

impl Access {
    fn new(terms: &Terms, space: String, address: TermId, bits: u16) -> Self {
        let given_address = match (terms[address].prim, &*terms[address].args) {
            (super::Prim::And, &[given, mask]) if terms.value_of(mask).is_some() => given,
            _ => address,
        };
        Self { space, address, given_address, bits, stored: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub terms: Terms,
    /// A result too wide for an expression is a whole operand, or the whole of a load.
    pub outputs: Vec<(Output, TermId)>,
    pub accesses: Vec<Access>,
    /// When control goes to the block that the instruction names.
    pub branch: Option<TermId>,
    /// What it writes to a register at the top of its block, unless the block computes an operand.
    pub entry: Option<(Name, TermId)>,
}

/// The width of a physical register, as the semantics see it.
pub(crate) fn register_bits(subtarget: &Subtarget, register: Name) -> u16 {
    match subtarget.role(register) {
        Some(Role::Flag) => subtarget.flag_shape().bits,
        Some(Role::Lanes | Role::Scratch) => subtarget.lanes,
        _ => MODE_BITS,
    }
}

impl Definition {
    /// Compiles `(RESULT EXPRESSION)`, `(let NAME EXPRESSION)`, `(load NAME SPACE ADDRESS WIDTH)`,
    /// `(store SPACE ADDRESS VALUE)`, `(branch CONDITION)` and `(on-entry REGISTER VALUE)` clauses.
    /// `form` is where to report a missing one.
    pub fn compile(
        (subtarget, functions, optional): (&Subtarget, &Functions, Optional),
        info: &OpcodeInfo,
        form: &Sexp,
        clauses: &[Sexp],
    ) -> Result<Self, Error> {
        let mut compiler = Compiler::new(subtarget, functions);
        for name in optional.iter().filter(|name| info.operand_index(name).is_none()) {
            let zero = compiler.terms.constant(0, crate::machine::FIELD_BITS);
            compiler.names.push((name.clone(), Named::Term(zero)));
        }
        // A result's name stands for it only so that `width` can be asked.
        for (index, operand) in info.operands.iter().enumerate() {
            let input = if index < info.defs {
                TermInput::Undefined
            } else {
                TermInput::Operand(index as u16)
            };
            compiler.declare(operand.name, input, operand.bits);
        }
        // LLVM's description of an instruction may omit the lane mask that it reads.
        let lanes = subtarget.target.roles().iter().filter(|each| each.1 == Role::Lanes);
        let lanes = lanes.map(|each| each.0).filter(|_| info.implicit_uses.is_empty());
        for register in info.implicit_uses.iter().copied().chain(lanes) {
            let bits = register_bits(subtarget, register);
            compiler.declare(register.as_str(), TermInput::Register(register), bits);
        }
        compiler.declare("lane", TermInput::Lane, 32);

        let mut outputs = Vec::new();
        let mut accesses = Vec::new();
        let mut branch = None;
        let mut entry = None;
        // An optional register may be one that the instruction writes.
        let results = info.operands.iter().enumerate();
        let results =
            results.filter(|(index, each)| *index < info.defs || each.is_optional_register);
        let results =
            results.map(|(index, operand)| (operand.name, Output::Operand(index), operand.bits));
        let implicit = info
            .implicit_defs
            .iter()
            .map(|&r| (r.as_str(), Output::Register(r), register_bits(subtarget, r)));
        let results: Vec<(&str, Output, u16)> = results.chain(implicit).collect();
        for clause in clauses {
            match clause.call().ok_or_else(|| clause.error("expected `(RESULT EXPRESSION)`"))?.0 {
                "let" => {
                    let [name, value] = clause.arguments("(let NAME EXPRESSION)")?;
                    let term = compiler.sized_term(value)?;
                    compiler.names.push((name.word("a name")?.into(), Named::Term(term)));
                }
                "branch" => {
                    let [condition] = clause.arguments("(branch CONDITION)")?;
                    branch = Some(compiler.term(condition, 1)?);
                }
                "on-entry" => {
                    let [name, value] = clause.arguments("(on-entry REGISTER VALUE)")?;
                    let found = results.iter().find(|result| name.atom() == Some(result.0));
                    let Some(&(_, Output::Register(register), bits)) = found else {
                        return Err(name.error("expected a register that the instruction writes"));
                    };
                    entry = Some((register, compiler.term(value, bits)?));
                }
                "load" => {
                    let [name, space, address, bits] =
                        clause.arguments("(load NAME SPACE ADDRESS WIDTH)")?;
                    let width = compiler.term(bits, 16)?;
                    let width =
                        compiler.terms.value_of(width).filter(|&bits| bits > 0 && bits % 8 == 0);
                    let bits =
                        width.ok_or_else(|| bits.error("expected a whole number of bytes"))? as u16;
                    let space = space.word("a memory")?.into();
                    let address = compiler.sized_term(address)?;
                    let loaded = TermInput::Loaded(accesses.len() as u16);
                    compiler.declare(name.word("a name")?, loaded, bits);
                    accesses.push(Access::new(&compiler.terms, space, address, bits));
                }
                "store" => {
                    let [space, address, value] =
                        clause.arguments("(store SPACE ADDRESS VALUE)")?;
                    let space = space.word("a memory")?.into();
                    let address = compiler.sized_term(address)?;
                    let stored = wide_name(&compiler, value)
                        .map_or_else(|| compiler.sized_term(value), Ok)?;
                    let bits = compiler.terms[stored].bits;
                    let access = Access::new(&compiler.terms, space, address, bits);
                    accesses.push(Access { stored: Some(stored), ..access });
                }
                name => {
                    let [value] = clause.arguments("(RESULT EXPRESSION)")?;
                    let Some(&(_, output, bits)) = results.iter().find(|result| result.0 == name)
                    else {
                        let message = format!("`{}` has no result `{name}`", info.text);
                        return Err(clause.items()[0]
                            .error(message)
                            .suggest(name, results.iter().map(|r| r.0)));
                    };
                    let wide = wide_name(&compiler, value)
                        .filter(|&term| compiler.terms[term].bits == bits);
                    let term = wide.map_or_else(|| compiler.term(value, bits), Ok)?;
                    if matches!(compiler.terms[term].prim, Prim::ReadLane | Prim::Exchange)
                        && !info.traits.contains(Traits::CONVERGENT)
                    {
                        let message = format!(
                            "`{}` is not convergent, so it cannot read another lane",
                            info.text
                        );
                        return Err(value.error(message));
                    }
                    outputs.push((output, term));
                }
            }
        }
        let mut needed = (results.iter())
            .filter(|result| !matches!(result.1, Output::Operand(index) if index >= info.defs));
        match needed.find(|(_, output, _)| outputs.iter().all(|(given, _)| given != output)) {
            Some((name, ..)) => {
                Err(form.error(format!("this gives no value to `{name}` of `{}`", info.text)))
            }
            None => Ok(Self { terms: compiler.terms.finished(), outputs, accesses, branch, entry }),
        }
    }

    /// The value of a result, numbered as in [`Subtarget::result_shape`].
    pub fn result(&self, subtarget: &Subtarget, result: usize) -> Option<TermId> {
        let implicit = |role| self.output(Output::Register(subtarget.register_for(role)?));
        self.output(Output::Operand(result))
            .or_else(|| implicit(Role::Flag))
            .or_else(|| self.optional_result(result))
            .or_else(|| implicit(Role::Scratch))
    }

    /// What goes to an optional register, such as ARM's flags. It counts as the result after the others.
    fn optional_result(&self, result: usize) -> Option<TermId> {
        let is_later = |output: Output| matches!(output, Output::Operand(index) if index > result);
        self.outputs.iter().find(|each| is_later(each.0)).map(|each| each.1)
    }

    /// Whether any of its terms is this input.
    pub fn reads(&self, input: TermInput) -> bool {
        self.roots().any(|term| self.terms.inputs(term).contains(&input))
    }

    /// The terms of all that it gives and does.
    pub fn roots(&self) -> impl Iterator<Item = TermId> {
        let accesses = self.accesses.iter().flat_map(|each| [Some(each.address), each.stored]);
        self.outputs.iter().map(|each| each.1).chain(accesses.flatten()).chain(self.branch)
    }

    /// What the instruction does besides giving a value, each with a name. If it touches memory or
    /// branches, that is all that it does.
    pub fn effects(&self, subtarget: &Subtarget) -> Vec<(String, TermId)> {
        let mut effects = Vec::new();
        for access in &self.accesses {
            let kind = if access.stored.is_some() { "store" } else { "load" };
            let name = format!("{}-bit {} {kind}", access.bits, access.space);
            effects.push((format!("{name} address"), access.address));
            effects.extend(access.stored.map(|stored| (format!("{name} value"), stored)));
        }
        effects.extend(self.branch.map(|condition| ("branch".into(), condition)));
        let has_effect = !effects.is_empty();
        for &(output, term) in &self.outputs {
            match output {
                Output::Register(register)
                    if has_effect
                        || matches!(subtarget.role(register), Some(Role::Mode | Role::Lanes)) =>
                {
                    effects.push((format!("${register}"), term));
                }
                Output::Operand(index) if has_effect => {
                    effects.push((format!("result {index}"), term));
                }
                _ => {}
            }
        }
        effects
    }

    pub fn output(&self, output: Output) -> Option<TermId> {
        self.outputs.iter().find(|(each, _)| *each == output).map(|&(_, term)| term)
    }
}

/// The term that `form` names, if it is too wide to compute with.
fn wide_name(compiler: &Compiler, form: &Sexp) -> Option<TermId> {
    compiler.names.iter().rev().find_map(|(name, value)| match *value {
        Named::Term(term) if form.atom() == Some(name) && compiler.terms[term].bits > MAX_BITS => {
            Some(term)
        }
        _ => None,
    })
}
