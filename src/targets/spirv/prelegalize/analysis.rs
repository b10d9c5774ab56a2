//! The e-graph in which registers that hold one value meet, and its analysis, which is their type.

use egg::{DidMerge, EGraph, Id, Language};
use smallvec::SmallVec;

use super::generic::{Element, Llt};
use super::types::{TypeId, Types};
use crate::mir::VReg;

pub(super) type TypeGraph = EGraph<TypeNode, Typing>;

/// How firmly an instruction states a type, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Strength {
    /// It follows from an operand's type.
    Inferred,
    /// It is that of a constant's literal, or an instruction's result type.
    Declared,
    /// A null or undefined pointer is annotated anew for each use, with any pointee.
    Suggested,
    Annotated,
}

/// A type, and the instruction that it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TypeClaim {
    pub ty: TypeId,
    pub strength: Strength,
    /// The instruction's position in the function.
    pub origin: usize,
}

/// How a result's type follows from its operand's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Derivation {
    Same,
    /// A pointer to the same type, in this address space.
    Moved(u32),
    /// A pointer to the operand's type, in this address space.
    PointerTo(u32),
    /// Integers of this width, as many as the operand has.
    Resized(u32),
    /// A vector of this many.
    Repeated(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum TypeOp {
    Register(VReg),
    Claim(TypeClaim),
    /// The result of the instruction at this position.
    Derived(usize, Derivation),
    /// A scalar constant or a global's address, by its spelling and its low-level type.
    Literal(String),
    /// A constant vector or aggregate. Without children it is null.
    Composite(TypeId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TypeNode {
    pub op: TypeOp,
    pub children: SmallVec<[Id; 2]>,
}

impl Language for TypeNode {
    type Discriminant = TypeOp;

    fn discriminant(&self) -> TypeOp {
        self.op.clone()
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

pub(super) struct Typing {
    pub types: Types,
    /// The first two claims on one value that cannot both hold.
    pub conflict: Option<[TypeClaim; 2]>,
}

impl Typing {
    fn derive(&mut self, from: TypeId, derivation: Derivation) -> Option<TypeId> {
        let types = &mut self.types;
        match derivation {
            Derivation::Same => Some(from),
            Derivation::Moved(space) => types.pointer(space, types.pointee(from)?).ok(),
            Derivation::PointerTo(space) => types.pointer(space, from).ok(),
            Derivation::Resized(bits) => {
                let lanes = types.numeric_shape(from)?.lanes;
                types.of_shape(Llt { lanes, element: Element::Bits(bits) }).ok()
            }
            Derivation::Repeated(lanes) => Some(types.vector(from, lanes)),
        }
    }

    /// Two annotations must agree, and so must any two claims that a value is a number. Otherwise
    /// the firmer one stands: LLVM refines pointees and stands `i32` in for aggregates.
    fn contradict(&self, one: TypeClaim, other: TypeClaim) -> bool {
        let both = |test: &dyn Fn(TypeClaim) -> bool| test(one) && test(other);
        one.ty != other.ty
            && (both(&|claim| claim.strength == Strength::Annotated)
                || both(&|claim| self.types.numeric_shape(claim.ty).is_some()))
    }
}

impl egg::Analysis<TypeNode> for Typing {
    type Data = Option<TypeClaim>;

    fn make(graph: &mut TypeGraph, node: &TypeNode, _: Id) -> Option<TypeClaim> {
        match node.op {
            TypeOp::Claim(claim) => Some(claim),
            TypeOp::Derived(origin, derivation) => {
                let from = graph[node.children[0]].data?.ty;
                let ty = graph.analysis.derive(from, derivation)?;
                Some(TypeClaim { ty, strength: Strength::Inferred, origin })
            }
            _ => None,
        }
    }

    fn merge(&mut self, into: &mut Option<TypeClaim>, from: Option<TypeClaim>) -> DidMerge {
        let old = *into;
        if let Some((one, other)) = old.zip(from).filter(|&(a, b)| self.contradict(a, b)) {
            self.conflict.get_or_insert([one, other]);
        }
        let claims = old.into_iter().chain(from);
        *into = claims.max_by_key(|claim| (claim.strength, std::cmp::Reverse(claim.origin)));
        DidMerge(*into != old, *into != from)
    }
}
