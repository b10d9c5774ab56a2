//! Proves a rule against what `contract`, `reassoc`, `arcp` and `afn` permit.
//!
//! These flags say which identities of real numbers may be used, whatever that does to rounding. So each
//! side is read as a formula, from the semantics of its instructions, and both are brought to a normal
//! form with only the identities of the flags that *every* instruction of the pattern asks for.
//!
//! `docs/verification.md` lists them, under "Fast math".
//!
//! The semantics are read in a mode that keeps denormals. An instruction that then does anything but
//! IEEE 754 arithmetic, such as flush or clamp, has no formula, and the rule is not proved.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::lang::rules::{Claim, Head, INEXACT, Rulebook, Tree, TreeNode};
use crate::lang::semantics::poison::Field;
use crate::lang::semantics::{Evaluator, Prim, TermId, TermInput, Terms, float};
use crate::machine::Role;
use crate::mir::{InstrFlags, MachineFunction};
use crate::support::bits::{Bits, mask};

/// A factor, and whether it is inverted.
type Factor = (String, bool);

/// A sum of products, each with its coefficient.
#[derive(Clone, Debug, PartialEq)]
struct Formula(BTreeMap<Vec<Factor>, f64>);

impl Formula {
    fn atom(name: String) -> Self {
        Self([(vec![(name, false)], 1.0)].into())
    }

    fn negated(self) -> Self {
        Self(self.0.into_iter().map(|(factors, scale)| (factors, -scale)).collect())
    }

    fn plus(mut self, other: Self) -> Self {
        for (factors, scale) in other.0 {
            *self.0.entry(factors).or_default() += scale;
        }
        self
    }

    fn times(&self, other: &Self) -> Self {
        let products = self.0.iter().cartesian_product(&other.0).map(|((a, x), (b, y))| {
            Self([(a.iter().chain(b).cloned().sorted().collect(), x * y)].into())
        });
        products.fold(Self(BTreeMap::new()), Self::plus)
    }

    /// Whether it is one product with a negative coefficient.
    fn is_negative(&self) -> bool {
        self.0.values().exactly_one().is_ok_and(|scale| scale.is_sign_negative())
    }

    /// A commutative operation that is rounded, and so cannot be taken apart.
    fn rounded(name: &str, operands: [&Self; 2]) -> Self {
        Self::atom(format!(
            "{name}({})",
            operands.map(|it| format!("{:?}", it.0)).iter().sorted().join(", ")
        ))
    }
}

struct Reader<'a> {
    book: &'a Rulebook,
    claim: &'a Claim,
    permitted: InstrFlags,
    mode: Bits,
    roundings: usize,
}

/// Where a term's operands come from: an instruction's children, or the rule's variables.
type Scope<'a> = (Option<&'a TreeNode>, &'a Terms);

/// Whether the pattern asks for inexact flags, and those make its result right.
pub(crate) fn is_permitted(book: &Rulebook, claim: &Claim) -> bool {
    let instrs = claim.pattern.walk().into_iter().filter(|tree| tree.opcode().is_some());
    let asked = instrs.filter_map(Tree::as_node).map(|node| node.flags);
    let permitted = asked.fold(INEXACT, InstrFlags::intersection);
    let Some(root) = claim.pattern.as_node().filter(|it| float::WIDTHS.contains(&it.bits)) else {
        return false;
    };
    if permitted.is_empty() || claim.changes_accesses {
        return false;
    }
    let mode = book.subtarget.target.entry_mode(&MachineFunction::new(""));
    let [before, after] = [&claim.pattern, &claim.result].map(|side| {
        let mut reader = Reader { book, claim, permitted, mode, roundings: 0 };
        reader.tree(side, (0, root.bits)).map(|formula| (formula, reader.roundings))
    });
    before.zip(after).is_some_and(|(before, after)| {
        before.0 == after.0 && (after.1 <= before.1 || permitted.contains(InstrFlags::REASSOC))
    })
}

/// These recurse no deeper than a rule's text, times the limit on terms.
impl<'a> Reader<'a> {
    fn tree(&mut self, tree: &'a Tree, field: Field) -> Option<Formula> {
        let node = match *tree {
            Tree::Variable(slot) => return Some(Formula::atom(format!("?{slot} {field:?}"))),
            Tree::Value(term) => return self.term((None, &self.claim.terms), term, field),
            Tree::Lanes => return None,
            Tree::Node(ref node) => node,
        };
        match node.head {
            Head::Part(start) => self.tree(&node.children[0], (start + field.0, field.1)),
            Head::Instr { opcode, result } => {
                let definition = self.book.definition(opcode)?;
                let term = definition.result(&self.book.subtarget, result.into())?;
                self.term((Some(node), &definition.terms), term, field)
            }
            _ => None,
        }
    }

    fn child(&self, node: &'a TreeNode, operand: u16) -> Option<&'a Tree> {
        let Head::Instr { opcode, .. } = node.head else { return None };
        node.children.get(usize::from(operand) - self.book.subtarget.info(opcode).defs)
    }

    fn constant(&self, (node, terms): Scope<'a>, id: TermId) -> Option<u128> {
        let mut evaluator = Evaluator::default();
        evaluator.reset(terms);
        let mut inputs = |input, bits| match input {
            TermInput::Operand(index)
                if let Some(&Tree::Value(term)) = node.and_then(|node| self.child(node, index))
                    && let Some(value) = self.claim.terms.value_of(term) =>
            {
                Bits::exact(value)
            }
            TermInput::Register(name) if self.book.subtarget.role(name) == Some(Role::Mode) => {
                self.mode
            }
            _ => Bits::unknown(bits),
        };
        evaluator.eval(terms, id, &mut inputs).constant()
    }

    fn term(&mut self, scope: Scope<'a>, id: TermId, field: Field) -> Option<Formula> {
        let (node, terms) = scope;
        let (offset, bits) = field;
        let args = &terms[id].args;
        if let Some(value) = self.constant(scope, id) {
            let value = float::to_f64(value >> offset & mask(bits), bits);
            return Some(Formula([(Vec::new(), value)].into()));
        }
        match terms[id].prim {
            Prim::Input(TermInput::Operand(slot)) => match node {
                Some(node) => self.tree(self.child(node, slot)?, field),
                None => Some(Formula::atom(format!("?{slot} {field:?}"))),
            },
            Prim::Slice(start) => self.term(scope, args[0], (start + offset, bits)),
            Prim::Concat => match offset.checked_sub(terms[args[1]].bits) {
                Some(rest) => self.term(scope, args[0], (rest, bits)),
                None => self.term(scope, args[1], field),
            },
            Prim::If => match self.constant(scope, args[0]) {
                Some(truth) => self.term(scope, args[2 - truth as usize], field),
                None if is_quieting(terms, id) => self.term(scope, args[2], field),
                None => None,
            },
            _ if terms[id].bits == bits => self.operation(scope, id),
            _ => None,
        }
    }

    fn operation(&mut self, scope: Scope<'a>, id: TermId) -> Option<Formula> {
        let term = &scope.1[id];
        let second = term.args.get(1).and_then(|&arg| self.constant(scope, arg));
        let is_negation = term.prim == Prim::Xor && second == Some(1 << (term.bits - 1));
        let count = float::float_arguments(term.prim).max(1);
        let args =
            term.args.iter().take(count).map(|&arg| self.term(scope, arg, (0, scope.1[arg].bits)));
        let args: Vec<Formula> = args.collect::<Option<_>>()?;
        let has = |flag| self.permitted.contains(flag);
        let formula = match (term.prim, &args[..]) {
            (_, [x]) if is_negation => return Some(x.clone().negated()),
            (Prim::Fconvert, [x]) if scope.1[term.args[0]].bits < term.bits => {
                return Some(x.clone());
            }
            (Prim::Approximate, [x]) if has(InstrFlags::AFN) => return Some(x.clone()),
            (Prim::Approximate | Prim::Fsqrt, [x]) => {
                Formula::atom(format!("{:?}({:?})", term.prim, x.0))
            }
            (Prim::Fadd, [a, b]) => self.sum(a, b),
            (Prim::Fmul, [a, b]) => self.product(a, b),
            (Prim::Fma, [a, b, c]) if has(InstrFlags::CONTRACT) => self.sum(&self.product(a, b), c),
            (Prim::Fma, [a, b, c]) => Formula::rounded("fma", [&self.product(a, b), c]),
            (Prim::Fdiv, [one, x]) if one.0 == [(Vec::new(), 1.0)].into() => self.reciprocal(x),
            _ => return None,
        };
        self.roundings += 1;
        Some(formula)
    }

    fn sum(&self, a: &Formula, b: &Formula) -> Formula {
        if self.permitted.contains(InstrFlags::REASSOC) {
            a.clone().plus(b.clone())
        } else {
            Formula::rounded("sum", [a, b])
        }
    }

    fn product(&self, a: &Formula, b: &Formula) -> Formula {
        if self.permitted.contains(InstrFlags::REASSOC) {
            return a.times(b);
        }
        let [x, y] =
            [a, b].map(|it| if it.is_negative() { it.clone().negated() } else { it.clone() });
        let product = Formula::rounded("product", [&x, &y]);
        if a.is_negative() == b.is_negative() { product } else { product.negated() }
    }

    fn reciprocal(&self, x: &Formula) -> Formula {
        match x.0.iter().exactly_one() {
            Ok((factors, scale)) if self.permitted.contains(InstrFlags::ARCP) => {
                let inverted =
                    factors.iter().map(|(name, is_inverted)| (name.clone(), !is_inverted));
                Formula([(inverted.sorted().collect(), scale.recip())].into())
            }
            _ => Formula::atom(format!("reciprocal({:?})", x.0)),
        }
    }
}

/// Whether the `if` only replaces a NaN with a quiet one.
fn is_quieting(terms: &Terms, id: TermId) -> bool {
    let args = &terms[id].args;
    terms[args[1]].prim == Prim::Nan
        && crate::lang::semantics::poison::tested_float(terms, args[0]) == Some(args[2])
}
