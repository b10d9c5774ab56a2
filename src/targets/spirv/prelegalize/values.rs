//! Finds each register's type, and the registers that hold the same value: equal constants, tracked
//! constants, and casts that change nothing.

use egg::Id;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::analysis::{Derivation, Strength, TypeClaim, TypeGraph, TypeNode, TypeOp, Typing};
use super::generic::{self, Element, Llt, arguments, malformed, operation, result, source};
use super::types::{TypeId, Types};
use crate::analysis::DefUse;
use crate::mir::ir::{EmbeddedIr, IrType, split_name};
use crate::mir::{Cfg, Instr, MachineFunction, VReg};
use crate::support::error::Error;
use crate::support::index::IndexVec;

/// How many levels of a type an error shows.
const DESCRIBED_LEVELS: usize = 3;

pub(super) struct Values {
    pub types: Types,
    pub type_of: IndexVec<VReg, Option<TypeId>>,
    /// The register that takes the place of each; most are their own.
    pub leaders: IndexVec<VReg, VReg>,
    /// The constants that others were merged into from elsewhere, and their parts, each after its
    /// own parts. They must move to the entry block.
    pub hoisted: Vec<VReg>,
    /// The placeholders for null objects of opaque types.
    pub nulls: FxHashMap<VReg, TypeId>,
}

struct ValueCollector<'a> {
    function: &'a MachineFunction,
    ir: &'a EmbeddedIr<'a>,
    /// Definitions come before their uses here, but for those of PHIs and types.
    instrs: Vec<&'a Instr>,
    def_use: DefUse<'a>,
    graph: TypeGraph,
    classes: IndexVec<VReg, Id>,
    is_constant: IndexVec<VReg, bool>,
}

pub(super) fn is_cast(instr: &Instr) -> bool {
    matches!(operation(instr), "ptrcast" | "bitcast" | "G_BITCAST")
}

pub(super) fn analyze(function: &MachineFunction, ir: &EmbeddedIr) -> Result<Values, Error> {
    let cfg = Cfg::new(function, super::control::ends_block);
    let unreachable = function.blocks().filter(|&block| !cfg.is_reachable(block));
    let blocks = cfg.dominator_order.iter().copied().chain(unreachable);
    let instrs = blocks.flat_map(|block| function.instrs(block)).collect_vec();
    let mut graph = TypeGraph::new(Typing { types: Types::of(function), conflict: None });
    let leaf = |vreg| graph.add(TypeNode { op: TypeOp::Register(vreg), children: <_>::default() });
    let classes = function.registers().map(leaf).collect();
    let is_constant = IndexVec::filled(false, function.registers.len());
    let def_use = DefUse::new(function);
    let mut builder = ValueCollector { function, ir, instrs, def_use, graph, classes, is_constant };
    // What is stated comes first, so that nothing is inferred from a type that is later overruled.
    for step in [ValueCollector::state, ValueCollector::derive, ValueCollector::share] {
        (0..builder.instrs.len()).try_for_each(|origin| step(&mut builder, origin))?;
        #[expect(clippy::disallowed_methods, reason = "these nodes do list their children")]
        builder.graph.rebuild();
        builder.check()?;
    }
    let nulls = super::intrinsics::null_objects(function, ir, builder.types())?;
    Ok(builder.finish(nulls))
}

impl ValueCollector<'_> {
    fn types(&mut self) -> &mut Types {
        &mut self.graph.analysis.types
    }

    fn type_of(&self, vreg: VReg) -> Option<TypeId> {
        Some(self.graph[self.classes[vreg]].data?.ty)
    }

    fn equate(&mut self, vreg: VReg, op: TypeOp, children: &[VReg]) {
        let children = children.iter().map(|&child| self.classes[child]).collect();
        let class = self.graph.add(TypeNode { op, children });
        self.graph.union(self.classes[vreg], class);
    }

    fn claim(&mut self, vreg: VReg, ty: TypeId, strength: Strength, origin: usize) {
        self.equate(vreg, TypeOp::Claim(TypeClaim { ty, strength, origin }), &[]);
    }

    fn lower(&mut self, instr: &Instr, ty: &IrType) -> Result<TypeId, Error> {
        let ir = self.ir;
        self.types().lower(ty, ir).map_err(|why| self.function.error_at(instr, why))
    }

    /// The type that an intrinsic's metadata names, or a pointer to it if an address space follows.
    fn named_type(&mut self, instr: &Instr) -> Result<TypeId, Error> {
        let node = arguments(instr).get(1).and_then(generic::text);
        let (ty, _) = node.and_then(|node| self.ir.typed_value(node)).ok_or_else(|| {
            self.function.error_at(instr, "expected metadata with a type, such as `!{i32 poison}`")
        })?;
        if operation(instr) == "assign.type" {
            return self.lower(instr, &ty);
        }
        let space = arguments(instr).get(2).and_then(generic::immediate);
        let space = space.and_then(|space| space.try_into().ok());
        let space = space.ok_or_else(|| malformed(self.function, instr))?;
        self.lower(instr, &IrType::Pointer(space, Some(ty.into())))
    }

    /// Records the types that an instruction spells out.
    fn state(&mut self, origin: usize) -> Result<(), Error> {
        let function = self.function;
        let instr = self.instrs[origin];
        let bad = || malformed(function, instr);
        match operation(instr) {
            "assign.type" | "assign.ptr.type" => self.annotate(origin)?,
            "ptrcast" => {
                let ty = self.named_type(instr)?;
                self.claim(result(instr).ok_or_else(bad)?, ty, Strength::Declared, origin);
            }
            "track.constant" => {
                let (tracked, constant) = result(instr).zip(source(instr, 0)).ok_or_else(bad)?;
                self.graph.union(self.classes[tracked], self.classes[constant]);
            }
            "G_CONSTANT" | "G_FCONSTANT" => {
                let literal = arguments(instr).first().and_then(generic::text).ok_or_else(bad)?;
                let (vreg, (ty, _)) = result(instr).zip(IrType::parse(literal)).ok_or_else(bad)?;
                let ty = self.lower(instr, &ty)?;
                self.claim(vreg, ty, Strength::Declared, origin);
            }
            opcode if opcode.starts_with("Op") && !opcode.starts_with("OpType") => {
                let ty = source(instr, 0).and_then(|ty| self.types().declared(ty));
                if let Some((vreg, ty)) = result(instr).zip(ty) {
                    self.claim(vreg, ty, Strength::Declared, origin);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn annotate(&mut self, origin: usize) -> Result<(), Error> {
        let function = self.function;
        let instr = self.instrs[origin];
        let subject =
            source(instr, 0).and_then(|vreg| Some((vreg, self.def_use.definition(vreg)?)));
        let (vreg, definer) = subject.ok_or_else(|| malformed(function, instr))?;
        let ty = self.named_type(instr)?;
        let shape = Llt::of(function, vreg);
        let is_pointer = shape.is_some_and(|shape| shape.bits().is_none());
        let is_generic = !operation(definer).starts_with("Op");
        if let Some((named, shape)) = self.types().numeric_shape(ty).zip(shape)
            && named != shape
            && is_generic
        {
            let named = self.types().describe(ty, DESCRIBED_LEVELS);
            return Err(self.conflict([(shape.to_string(), definer), (named, instr)]));
        }
        match operation(definer) {
            // A variable's type is that of its definition, however it is used.
            "G_GLOBAL_VALUE" => {}
            "G_CONSTANT" | "G_IMPLICIT_DEF" if is_pointer => {
                self.claim(vreg, ty, Strength::Suggested, origin);
            }
            _ => self.claim(vreg, ty, Strength::Annotated, origin),
        }
        Ok(())
    }

    /// Links a result that nothing annotates to the operand that its type follows from.
    fn derive(&mut self, origin: usize) -> Result<(), Error> {
        let instr = self.instrs[origin];
        let Some(vreg) = result(instr) else { return Ok(()) };
        let Some(shape) = Llt::of(self.function, vreg) else { return Ok(()) };
        let derivation = match (operation(instr), shape.element) {
            // Even an annotated copy must agree with its source.
            ("COPY", Element::Bits(_)) => Derivation::Same,
            _ if self.type_of(vreg).is_some() => return Ok(()),
            // The lowering of a builtin gives its copies a class, but not their true address space.
            ("COPY", _) if generic::has_class(self.function, vreg) => Derivation::Same,
            ("G_GLOBAL_VALUE", Element::Pointer(space)) => return self.global(origin, vreg, space),
            ("COPY" | "G_ADDRSPACE_CAST" | "G_PTR_ADD", Element::Pointer(to)) => {
                Derivation::Moved(to)
            }
            ("G_ZEXT" | "G_SEXT" | "G_ANYEXT" | "G_TRUNC", Element::Bits(bits)) => {
                Derivation::Resized(bits)
            }
            ("G_BUILD_VECTOR", _) => Derivation::Repeated(shape.lanes),
            ("G_PTRTOINT", Element::Bits(_)) => {
                let ty = self.types().of_shape(shape);
                ty.into_iter().for_each(|ty| self.claim(vreg, ty, Strength::Inferred, origin));
                return Ok(());
            }
            _ => return Ok(()),
        };
        if let Some(from) = source(instr, 0) {
            self.equate(vreg, TypeOp::Derived(origin, derivation), &[from]);
        }
        Ok(())
    }

    fn global(&mut self, origin: usize, vreg: VReg, space: u32) -> Result<(), Error> {
        let function = self.function;
        let instr = self.instrs[origin];
        let symbol = arguments(instr).first().and_then(generic::text);
        let name = symbol.and_then(|symbol| split_name(symbol.strip_prefix('@')?));
        let definition = name.and_then(|(name, _)| self.ir.globals.get(name));
        let (declared, _) = definition.and_then(|text| IrType::parse(text)).ok_or_else(|| {
            function
                .error_at(instr, "the embedded IR defines no such variable")
                .with_hint("pointers to functions are not supported")
        })?;
        // The initializer knows what the pointers within the variable point to.
        let initializer = self.instrs.iter().find_map(|each| {
            (operation(each) == "init.global" && source(each, 0) == Some(vreg))
                .then(|| source(each, 1))?
        });
        let is_typed = |&vreg: &VReg| {
            let is_global = self
                .def_use
                .definition(vreg)
                .is_some_and(|each| operation(each) == "G_GLOBAL_VALUE");
            is_global
                || self.graph[self.classes[vreg]]
                    .data
                    .is_some_and(|claim| claim.strength == Strength::Annotated)
        };
        match initializer.filter(|&each| each != vreg).filter(is_typed) {
            Some(value) => {
                self.equate(vreg, TypeOp::Derived(origin, Derivation::PointerTo(space)), &[value])
            }
            None => {
                let ty = self.lower(instr, &IrType::Pointer(space, Some(declared.into())))?;
                self.claim(vreg, ty, Strength::Declared, origin);
            }
        }
        Ok(())
    }

    /// Lets equal constants meet, and joins a cast to its own type with its source.
    fn share(&mut self, origin: usize) -> Result<(), Error> {
        let function = self.function;
        let instr = self.instrs[origin];
        let Some(vreg) = result(instr) else { return Ok(()) };
        let sources = instr.uses().collect_vec();
        let has_constant_sources = sources.iter().all(|&each| self.is_constant[each]);
        match (operation(instr), self.type_of(vreg)) {
            ("G_CONSTANT" | "G_FCONSTANT" | "G_GLOBAL_VALUE", ty) => {
                let text = arguments(instr).first().and_then(generic::text);
                let value = generic::constant_value(instr).map(|value| format!("{value:?}"));
                let key = (value.as_deref().or(text), Llt::of(function, vreg), ty);
                self.equate(vreg, TypeOp::Literal(format!("{key:?}")), &[]);
            }
            ("G_BUILD_VECTOR" | "const.composite", Some(ty)) if has_constant_sources => {
                self.equate(vreg, TypeOp::Composite(ty), &sources);
            }
            ("G_IMPLICIT_DEF", _) => {}
            ("track.constant", _) if has_constant_sources => {}
            (_, ty) if is_cast(instr) => {
                let from = source(instr, 0).ok_or_else(|| malformed(function, instr))?;
                let ty =
                    ty.ok_or_else(|| function.error_at(instr, "nothing gives this cast a type"))?;
                if self.type_of(from) == Some(ty) {
                    self.graph.union(self.classes[vreg], self.classes[from]);
                }
                return Ok(());
            }
            _ => return Ok(()),
        }
        self.is_constant[vreg] = true;
        Ok(())
    }

    fn check(&self) -> Result<(), Error> {
        let Some(mut claims) = self.graph.analysis.conflict else { return Ok(()) };
        claims.sort_by_key(|claim| claim.origin);
        let describe = |ty| self.graph.analysis.types.describe(ty, DESCRIBED_LEVELS);
        Err(self.conflict(claims.map(|claim| (describe(claim.ty), self.instrs[claim.origin]))))
    }

    fn conflict(&self, sides: [(String, &Instr); 2]) -> Error {
        let [(one, first), (other, second)] = sides;
        let first = self.function.display(first);
        self.function.error_at(
            second,
            format_args!("one value has two types: {one} by `{first}`, and {other} here"),
        )
    }

    fn finish(mut self, nulls: FxHashMap<VReg, TypeId>) -> Values {
        let function = self.function;
        let mut leaders: IndexVec<VReg, VReg> = function.registers().collect();
        let mut first = FxHashMap::default();
        let mut is_hoisted = IndexVec::filled(false, function.registers.len());
        for instr in &self.instrs {
            for vreg in instr.defs() {
                leaders[vreg] = *first.entry(self.graph.find(self.classes[vreg])).or_insert(vreg);
                // Casts and tracking read the leader, so it dominates them. A twin need not.
                let is_twin = leaders[vreg] != vreg
                    && !is_cast(instr)
                    && operation(instr) != "track.constant";
                is_hoisted[leaders[vreg]] |= is_twin && self.is_constant[vreg];
            }
        }
        for vreg in function.registers() {
            leaders[vreg] = self.types().first_declaration(vreg).unwrap_or(leaders[vreg]);
        }
        let mut hoisted = Vec::new();
        for instr in self.instrs.iter().rev() {
            if let Some(vreg) = result(instr).filter(|&vreg| is_hoisted[vreg]) {
                instr.uses().for_each(|part| is_hoisted[leaders[part]] = true);
                hoisted.push(vreg);
            }
        }
        hoisted.reverse();
        let type_of = function.registers().map(|vreg| self.type_of(vreg)).collect();
        Values { types: std::mem::take(self.types()), type_of, leaders, hoisted, nulls }
    }
}
