//! Checks one instance of a rule against a subtarget's tables, and builds its trees.

use itertools::Itertools;

use super::instances::Instance;
use super::program::MatchProgram;
use super::tree::Variable;
use super::trust::first_standing;
use super::words::{STRUCTURAL, applies, find_opcode, find_operand, find_result};
use super::{Guard, Head, Library, Rule, RuleId, Rulebook, Tree, TreeNode, VariableKind};
use crate::lang::semantics::{Compiler, MODE_BITS, TermInput};
use crate::lang::syntax::{Clauses, Sexp};
use crate::machine::{OpcodeInfo, Role, Subtarget, Traits};
use crate::mir::InstrFlags;
use crate::support::bits::MAX_BITS;
use crate::support::error::Error;

/// The widest register.
const MAX_REGISTER_BITS: i128 = 4096;

/// The place of one child in an instruction.
#[derive(Clone, Copy)]
struct Slot {
    name: &'static str,
    bits: u16,
    default: Option<i64>,
}

/// An operand that `..NAME` bound in the pattern.
struct Carried {
    rest: String,
    operand: &'static str,
    slot: usize,
    default: Option<i64>,
    /// Whether an instruction of the result that takes `..NAME` has this operand.
    is_taken: bool,
}

struct RuleCompiler<'a> {
    subtarget: &'a Subtarget,
    library: &'a Library,
    expressions: Compiler<'a>,
    variables: Vec<Variable>,
    carried: Vec<Carried>,
    /// Each `..NAME` of the pattern.
    rests: Vec<String>,
    /// Those that the result takes.
    passed_rests: Vec<String>,
    in_pattern: bool,
    is_available: bool,
    errors: Vec<Error>,
}

/// `None` if the instance is not for this subtarget. `index` is its position in the library.
pub(super) fn compile(
    book: &Rulebook,
    instance: &Instance,
    id: RuleId,
    index: usize,
) -> Result<Option<Rule>, Error> {
    let Rulebook { library, subtarget, .. } = book;
    if !applies(subtarget, instance)? {
        return Ok(None);
    }
    let clauses = Clauses::of(instance.form)?;
    let expand = |form| instance.bindings.apply(form);
    let mut sides = [expand(clauses.left), expand(clauses.right)];
    sides.rotate_left(instance.is_reversed.into());
    let [left, right] = &sides;

    let mut expressions = Compiler::new(subtarget, &library.functions);
    if let Some(mode) = subtarget.register_for(Role::Mode) {
        expressions.declare(mode.as_str(), TermInput::Register(mode), MODE_BITS);
    }
    let mut builder = RuleCompiler {
        subtarget,
        library,
        expressions,
        variables: Vec::new(),
        carried: Vec::new(),
        rests: Vec::new(),
        passed_rests: Vec::new(),
        in_pattern: true,
        is_available: true,
        errors: Vec::new(),
    };
    let (mut pattern, bits) = builder.root(left)?;
    // A broken pattern leaves variables unbound, which is not worth a second message.
    Error::gather(builder.errors.drain(..))?;
    builder.in_pattern = false;
    let (guards, faults): (Vec<_>, Vec<_>) =
        clauses.guards().map(|guard| builder.guard(&expand(guard))).partition_result();
    let result = builder.tree(right, bits, None);
    Error::gather(
        faults.into_iter().chain(result.as_ref().err().cloned()).chain(builder.errors.drain(..)),
    )?;
    let (mut result, _) = result?;
    if matches!(pattern, Tree::Value(_) | Tree::Lanes) {
        return Err(left.error("a pattern is an instruction or a variable"));
    }
    if matches!(result, Tree::Value(term) if builder.expressions.terms[term].bits > MAX_BITS / 2) {
        return Err(right.error("a constant is at most 64 bits wide"));
    }
    let changes_accesses =
        book.changes_accesses(&pattern, &result).map_err(|limit| right.error(limit))?;
    if let Some(TreeNode { head: Head::Demanded, children, .. }) = pattern.as_node() {
        result = Tree::Node(TreeNode::new(Head::Demanded, bits, vec![children[0].clone(), result]));
    }
    builder.pin_untaken(&mut pattern);
    if !builder.is_available {
        return Ok(None);
    }
    let terms = builder.expressions.terms.finished();
    let variables = builder.variables;
    let program = MatchProgram::new(book, &pattern, &guards, &terms, &variables);
    let standing = first_standing(instance);
    Ok(Some(Rule {
        id,
        instance: index,
        pattern,
        guards,
        result,
        variables,
        terms,
        program,
        changes_accesses,
        standing,
    }))
}

impl RuleCompiler<'_> {
    /// The form's head, unless the user has a function of that name.
    fn keyword<'s>(&self, form: &'s Sexp) -> Option<&'s str> {
        let (head, _) = form.call()?;
        self.library.functions.own(&form.items()[0]).is_none().then_some(head)
    }

    /// A whole pattern, which has two more forms than its parts.
    fn root(&mut self, form: &Sexp) -> Result<(Tree, u16), Error> {
        let node = match self.keyword(form) {
            Some("demanded") => {
                let [name, inner] = form.arguments("(demanded ?MASK PATTERN)")?;
                let (value, bits) = self.tree(inner, 0, None)?;
                if value.as_node().is_none() || !(1..=MAX_BITS / 2).contains(&bits) {
                    return Err(
                        inner.error("expected an instruction with a result of up to 64 bits")
                    );
                }
                let mask = Tree::Variable(self.variable(name, name.word("a variable")?, bits)?);
                TreeNode::new(Head::Demanded, bits, vec![mask, value])
            }
            Some("after") => {
                let stores: &[Sexp; 2] = form.arguments("(after STORE STORE)")?;
                TreeNode::new(Head::After, 0, stores.iter().map(|it| self.child(it, 0).0).collect())
            }
            _ => return self.tree(form, 0, None),
        };
        let bits = node.bits;
        Ok((Tree::Node(node), bits))
    }

    /// The tree and its width. `bits` is the width that its place needs, or 0 for any, and `result`
    /// names which of an instruction's results is meant.
    fn tree(
        &mut self,
        form: &Sexp,
        bits: u16,
        result: Option<&Sexp>,
    ) -> Result<(Tree, u16), Error> {
        let (tree, found) = match (form.atom(), form.call()) {
            (Some(word), _) if word.starts_with('?') => {
                let slot = self.variable(form, word, bits)?;
                (Tree::Variable(slot), self.variables[slot].bits)
            }
            (Some(word), _)
                if word
                    .strip_prefix('$')
                    .is_some_and(|name| self.subtarget.role(name.into()) == Some(Role::Lanes)) =>
            {
                (Tree::Lanes, self.subtarget.lanes)
            }
            (_, Some(("bits", [width, inner]))) if inner.integer().is_none() => {
                self.tree(inner, number(width)?, result)?
            }
            (_, Some(("result", _))) => {
                let [name, inner] = form.arguments("(result NAME INSTRUCTION)")?;
                self.tree(inner, bits, Some(name))?
            }
            (_, Some(("as", _))) if self.in_pattern => {
                let [name, inner] = form.arguments("(as ?VARIABLE PATTERN)")?;
                let (Tree::Node(node), found) = self.tree(inner, bits, result)? else {
                    return Err(inner.error("expected an instruction"));
                };
                let bound = Some(self.variable(name, name.word("a variable")?, found)?);
                (Tree::Node(TreeNode { bound, ..node }), found)
            }
            _ if self.in_pattern && self.keyword(form) == Some("table") => {
                let words: &[Sexp; 4] = form.arguments("(table WORD WORD WORD WORD)")?;
                let words = words.iter().map(|word| self.child(word, 32).0).collect();
                (Tree::Node(TreeNode::new(Head::Table, bits, words)), bits)
            }
            (_, Some((head, _))) if STRUCTURAL.contains(&head) => {
                self.structural(form, head, bits)?
            }
            (_, Some((head, _)))
                if head.starts_with(char::is_uppercase)
                    || self.subtarget.opcode(head).is_some()
                    || self.is_mistyped_opcode(form) =>
            {
                self.instruction(form, result)?
            }
            _ => {
                let term = if bits == 0 {
                    self.expressions.sized_term(form)?
                } else {
                    self.expressions.term(form, bits)?
                };
                if self.in_pattern && self.expressions.terms.value_of(term).is_none() {
                    return Err(form
                        .error("a value in a pattern must be constant")
                        .with_hint("test variables in `where`"));
                }
                (Tree::Value(term), self.expressions.terms[term].bits)
            }
        };
        if bits != 0 && found != bits {
            return Err(form.error(format!(
                "mismatched width: this is {found} bits wide, where {bits} are needed"
            )));
        }
        Ok((tree, found))
    }

    /// Like `tree`, but notes an error and goes on, so that one run finds them all.
    fn child(&mut self, form: &Sexp, bits: u16) -> (Tree, u16) {
        self.tree(form, bits, None).unwrap_or_else(|error| {
            self.errors.push(error);
            (Tree::Lanes, bits)
        })
    }

    fn variable(&mut self, form: &Sexp, name: &str, bits: u16) -> Result<usize, Error> {
        // Each `?_` is a variable of its own.
        if let Some(slot) = self.variables.iter().position(|each| each.name == name && name != "?_")
        {
            return Ok(slot);
        }
        if !self.in_pattern {
            let known = self.variables.iter().map(|each| &*each.name);
            return Err(form
                .error(format!("variable `{name}` is not bound by the pattern"))
                .suggest(name, known));
        }
        if bits != 0 {
            self.expressions.declare(name, TermInput::Operand(self.variables.len() as u16), bits);
        }
        self.variables.push(Variable { name: name.into(), bits });
        Ok(self.variables.len() - 1)
    }

    fn structural(&mut self, form: &Sexp, head: &str, bits: u16) -> Result<(Tree, u16), Error> {
        let (head, children, bits) = match head {
            "copy" if !self.in_pattern => {
                return Err(form.error("a result needs no `copy`: operands are copied as needed"));
            }
            "copy" => {
                let [inner] = form.arguments("(copy VALUE)")?;
                let (child, bits) = self.child(inner, bits);
                (Head::Copy, vec![child], bits)
            }
            "sequence" => {
                let parts = &form.items()[1..];
                let count = u16::try_from(parts.len())
                    .ok()
                    .filter(|&count| count >= 2 && bits.is_multiple_of(count));
                let count = count.ok_or_else(|| {
                    form.error("a `sequence` joins two or more parts of one width")
                })?;
                let first = self.child(&parts[0], bits / count);
                let each =
                    Some(first.1).filter(|&each| each != 0).ok_or_else(|| no_width(form, head))?;
                let others = parts[1..].iter().map(|part| self.child(part, each).0);
                let children = [first.0].into_iter().chain(others).collect();
                (Head::Sequence, children, each.saturating_mul(count))
            }
            _ => {
                let (offset, whole, part) = if head == "part" {
                    let [offset, whole] = form.arguments("(part OFFSET VALUE)")?;
                    (number(offset)?, self.child(whole, 0), (None, bits))
                } else {
                    let [offset, whole, part] = form.arguments("(insert OFFSET VALUE PART)")?;
                    let whole = self.child(whole, bits);
                    let (part, part_bits) = self.child(part, 0);
                    (number(offset)?, whole, (Some(part), part_bits))
                };
                if self.errors.is_empty() && (whole.1 == 0 || part.1 == 0) {
                    return Err(no_width(form, head));
                }
                if self.errors.is_empty() && offset + part.1 > whole.1 {
                    return Err(form
                        .error(format!("this goes beyond the {} bits of its register", whole.1)));
                }
                match part.0 {
                    None => (Head::Part(offset), vec![whole.0], part.1),
                    Some(part) => (Head::Insert(offset), vec![whole.0, part], whole.1),
                }
            }
        };
        Ok((Tree::Node(TreeNode::new(head, bits, children)), bits))
    }

    /// Thumb's opcodes start with a small letter, as functions do. A head with a capital that names no function is one.
    fn is_mistyped_opcode(&self, form: &Sexp) -> bool {
        let head = &form.items()[0];
        head.atom().is_some_and(|word| word.contains(char::is_uppercase))
            && self.library.functions.get(head).is_none()
    }

    fn instruction(&mut self, form: &Sexp, result: Option<&Sexp>) -> Result<(Tree, u16), Error> {
        let info = find_opcode(self.subtarget, &form.items()[0])?;
        self.is_available &= info.is_available;
        if matches!(info.text, "COPY" | "REG_SEQUENCE" | "INSERT_SUBREG" | "PHI") {
            return Err(form
                .error(format!("a rule cannot name `{}`", info.text))
                .with_hint("use `copy`, `sequence`, `part` or `insert`"));
        }
        let sources = info.sources().iter();
        let mut slots: Vec<_> = sources
            .map(|each| Slot { name: each.name, bits: each.bits, default: each.default })
            .collect();
        let flag = self.subtarget.register_for(Role::Flag).map_or("", |flag| flag.as_str());
        if self.subtarget.has_role(&info.implicit_uses, Role::Flag) {
            slots.push(Slot { name: flag, bits: self.subtarget.flag_shape().bits, default: None });
        }
        let mut given: Vec<Option<&Sexp>> = vec![None; slots.len()];
        let mut rest = None;
        let mut flags = InstrFlags::empty();
        let mut alignment = 1;
        let mut positional = Vec::new();
        let mut items = form.items()[1..].iter();
        while let Some(item) = items.next() {
            let word = item.atom().unwrap_or_default();
            let Some(name) = word.strip_prefix(':') else {
                if word.starts_with("..") {
                    rest = Some((word, item))
                } else {
                    positional.push(item)
                }
                continue;
            };
            let value =
                items.next().ok_or_else(|| item.error(format!("`{word}` needs a value")))?;
            if name == "flags" && self.in_pattern {
                flags = value.items().iter().map(permission).collect::<Result<_, _>>()?;
                continue;
            }
            if name == "align" && self.in_pattern {
                alignment = number(value)?;
                if !alignment.is_power_of_two()
                    || !info.traits.intersects(Traits::LOAD | Traits::STORE)
                {
                    return Err(value.error("expected a power of two, on a load or a store"));
                }
                continue;
            }
            let position = slots.iter().position(|slot| slot.name == name);
            match position.map_or_else(|| find_operand(info, item, name), Ok) {
                Ok(index) if given[index].replace(value).is_some() => {
                    return Err(item.error(format!("`{word}` is given twice")));
                }
                Ok(_) => {}
                Err(error) => self.errors.push(error),
            }
        }
        for item in positional {
            let free = (0..slots.len())
                .find(|&index| given[index].is_none() && slots[index].default.is_none());
            let Some(free) = free else {
                return Err(item.error("one operand too many").with_hint(usage(info, &slots)));
            };
            given[free] = Some(item);
        }

        let mut children = Vec::with_capacity(slots.len());
        for (&slot @ Slot { name, bits, default }, given) in slots.iter().zip(given) {
            let carried = match rest {
                Some((rest, item)) => self.carry(rest, item, slot, given.is_some())?,
                None => None,
            };
            children.push(match (given, carried, default) {
                (Some(form), ..) => self.child(form, bits).0,
                (_, Some(slot), _) => Tree::Variable(slot),
                (.., Some(default)) => {
                    Tree::Value(self.expressions.terms.constant(default as u128, bits))
                }
                _ if !self.errors.is_empty() => Tree::Lanes,
                _ => {
                    let message = format!("operand `{name}` is missing");
                    return Err(form.error(message).with_hint(usage(info, &slots)));
                }
            });
        }
        let result = result.map_or(Ok(0), |name| find_result(self.subtarget, info, name))?;
        let head = Head::Instr { opcode: info.id, result: result as u8 };
        let bits = self.subtarget.result_shape(info, result).bits;
        Ok((Tree::Node(TreeNode { flags, alignment, ..TreeNode::new(head, bits, children) }), bits))
    }

    /// The variable in which `..rest` carries an operand from the pattern to the result.
    fn carry(
        &mut self,
        rest: &str,
        at: &Sexp,
        Slot { name: operand, bits, default }: Slot,
        is_given: bool,
    ) -> Result<Option<usize>, Error> {
        let rests = if self.in_pattern { &mut self.rests } else { &mut self.passed_rests };
        if rests.iter().all(|each| each != rest) {
            rests.push(rest.into());
        }
        if self.in_pattern && !is_given {
            let slot = self.variable(at, &["?", &rest[2..], ".", operand].concat(), bits)?;
            self.carried.push(Carried {
                rest: rest.into(),
                operand,
                slot,
                default,
                is_taken: false,
            });
            return Ok(Some(slot));
        }
        if self.rests.iter().all(|each| each != rest) {
            return Err(at.error(format!("`{rest}` is not bound by the pattern")));
        }
        let Some(found) =
            self.carried.iter_mut().find(|each| each.rest == rest && each.operand == operand)
        else {
            return Ok(None);
        };
        found.is_taken = !self.in_pattern;
        if !is_given && self.variables[found.slot].bits != bits {
            return Err(at.error(format!("mismatched width: `{operand}` is {bits} bits wide here")));
        }
        Ok(Some(found.slot))
    }

    /// An operand that `..NAME` cannot pass on must be at its default for the rule to match.
    fn pin_untaken(&mut self, tree: &mut Tree) {
        match tree {
            Tree::Node(node) => node.children.iter_mut().for_each(|child| self.pin_untaken(child)),
            &mut Tree::Variable(slot) => {
                let untaken = self.carried.iter().find(|each| {
                    each.slot == slot && !each.is_taken && self.passed_rests.contains(&each.rest)
                });
                if let Some(default) = untaken.and_then(|each| each.default) {
                    *tree = Tree::Value(
                        self.expressions.terms.constant(default as u128, self.variables[slot].bits),
                    );
                }
            }
            _ => {}
        }
    }

    fn guard(&mut self, form: &Sexp) -> Result<Guard, Error> {
        let library = self.library;
        let (negated, test) = match form.form("not") {
            Some([test]) => (true, test),
            _ => (false, form),
        };
        let head = test.call().map_or("", |(head, _)| head);
        if let Some(hook) = library.guards.get(head).filter(|_| !test.source.is_shipped) {
            let slot = |word: &Sexp| match word.atom().filter(|name| name.starts_with('?')) {
                Some(name) => self.variable(word, name, 0),
                None => Err(word.error("expected a variable, since this guard is written in Rust")),
            };
            let variables = test.items()[1..].iter().map(slot).collect::<Result<_, _>>()?;
            let has_promise = !negated && library.functions.own(&test.items()[0]).is_some();
            let promise = has_promise.then(|| self.expressions.term(test, 1)).transpose()?;
            return Ok(Guard::Own {
                name: head.into(),
                test: hook.clone(),
                variables,
                negated,
                promise,
            });
        }
        if let Some(&(_, kind)) = VariableKind::NAMES.iter().find(|(name, _)| *name == head) {
            let [name] = test.arguments(&["(", head, " ?VARIABLE)"].concat())?;
            return Ok(Guard::Is {
                kind,
                variable: self.variable(name, name.word("a variable")?, 0)?,
                negated,
            });
        }
        self.expressions.term(form, 1).map(Guard::Holds).map_err(|error| {
            if !error.diagnostics()[0].message().starts_with(&format!("unknown function `{head}`"))
            {
                return error;
            }
            let known = VariableKind::NAMES
                .iter()
                .map(|row| row.0)
                .chain(library.guards.keys().map(String::as_str))
                .chain(self.expressions.function_names());
            test.items()[0].error(format!("unknown guard `{head}`")).suggest(head, known)
        })
    }
}

fn no_width(form: &Sexp, head: &str) -> Error {
    let error = form.error(format!("the width of this `{head}` is not known"));
    error.with_hint("wrap it in `(bits N ...)`")
}

fn usage(info: &OpcodeInfo, slots: &[Slot]) -> String {
    let needed = slots.iter().filter(|slot| slot.default.is_none()).map(|slot| slot.name);
    format!("`{}` takes: {}", info.text, itertools::join(needed, " "))
}

fn number(form: &Sexp) -> Result<u16, Error> {
    let number = form.integer().filter(|number| (0..=MAX_REGISTER_BITS).contains(number));
    number.map(|number| number as u16).ok_or_else(|| form.error("expected a number of bits"))
}

fn permission(form: &Sexp) -> Result<InstrFlags, Error> {
    let word = form.word("a flag")?;
    InstrFlags::from_keyword(word)
        .filter(|flag| InstrFlags::PERMISSIONS.contains(*flag))
        .ok_or_else(|| {
            form.error(format!("unknown flag `{word}`"))
                .suggest(word, InstrFlags::KEYWORDS.map(|(keyword, _)| keyword))
        })
}
