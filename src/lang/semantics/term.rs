//! Expressions over bit vectors, as a graph in which equal terms are one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::apply::apply;
use super::prim::{Prim, TermInput};
use crate::support::bits::{Bits, MAX_BITS, mask};
use crate::support::index::{IndexVec, index_type};

/// `fma` has the most arguments.
pub(super) const MAX_ARGS: usize = 4;

index_type! {
    pub(crate) struct TermId
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub prim: Prim,
    pub bits: u16,
    pub args: SmallVec<[TermId; MAX_ARGS]>,
}

/// Terms, each after its arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub all: IndexVec<TermId, Term>,
    known: FxHashMap<Term, TermId>,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;
    fn index(&self, id: TermId) -> &Term {
        &self.all[id]
    }
}

impl Terms {
    pub fn with_capacity(terms: usize) -> Self {
        Self {
            all: IndexVec::with_capacity(terms / 2),
            known: FxHashMap::with_capacity_and_hasher(terms, <_>::default()),
        }
    }

    pub fn constant(&mut self, value: u128, bits: u16) -> TermId {
        self.add(Prim::Const(value & mask(bits)), bits, &[])
    }

    /// The same terms, without the room that only adding more needs.
    pub fn finished(self) -> Self {
        Self { all: self.all, known: FxHashMap::default() }
    }

    pub fn value_of(&self, id: TermId) -> Option<u128> {
        match self[id].prim {
            Prim::Const(value) => Some(value),
            _ => None,
        }
    }

    /// The terms that a term depends on, with itself.
    pub fn below(&self, term: TermId) -> Vec<TermId> {
        let mut pending = vec![term];
        let mut seen = Vec::new();
        while let Some(id) = pending.pop() {
            if !seen.contains(&id) {
                seen.push(id);
                pending.extend(&self[id].args);
            }
        }
        seen
    }

    /// The inputs that a term depends on.
    pub fn inputs(&self, term: TermId) -> Vec<TermInput> {
        let input =
            |id: TermId| if let Prim::Input(input) = self[id].prim { Some(input) } else { None };
        self.below(term).into_iter().filter_map(input).collect()
    }

    /// Adds a term, or finds a simpler one with the same value.
    pub fn add(&mut self, prim: Prim, bits: u16, args: &[TermId]) -> TermId {
        let constants: SmallVec<[Option<u128>; 4]> =
            args.iter().map(|&arg| self.value_of(arg)).collect();
        match (prim, &*constants) {
            (Prim::If, [Some(condition), ..]) => return args[if *condition == 1 { 1 } else { 2 }],
            (Prim::If, _) if args[1] == args[2] => return args[1],
            (Prim::Slice(0) | Prim::Sext, _) if self[args[0]].bits == bits => return args[0],
            (Prim::Or | Prim::Xor | Prim::Add, [Some(0), _]) => return args[1],
            (Prim::Or | Prim::Xor | Prim::Add | Prim::Sub, [_, Some(0)]) => return args[0],
            (Prim::Ballot | Prim::Approximate | Prim::Opaque(_), _) => {}
            // Only proofs build terms that are too wide to evaluate.
            _ if bits > MAX_BITS => {}
            _ if constants.iter().any(Option::is_some) => {
                let inputs = args.iter().zip(&constants).map(|(&arg, constant)| {
                    (constant.map_or(Bits::unknown(self[arg].bits), Bits::exact), self[arg].bits)
                });
                let inputs: SmallVec<[(Bits, u16); 4]> = inputs.collect();
                if let Some(value) = apply(prim, bits, &inputs).constant() {
                    return self.constant(value, bits);
                }
            }
            _ => {}
        }
        let term = Term { prim, bits, args: SmallVec::from_slice(args) };
        *self.known.entry(term).or_insert_with_key(|term| self.all.push(term.clone()))
    }
}
