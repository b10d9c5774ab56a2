//! A function's SPIR-V types, each held once.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::generic::{self, Element, Llt, add_register, define, read};
use super::ir::string_words;
use super::widen::container;
use crate::analysis::DefUse;
use crate::mir::ir::{EmbeddedIr, IrType, MAX_DEPTH, unescape};
use crate::mir::{Instr, MachineFunction, Name, Operand, VReg, name};
use crate::support::index::{IndexVec, index_type};

const DECORATION_C_PACKED: i64 = 10;
/// The access qualifier of an image whose type gives none.
const READ_WRITE: u32 = 2;

index_type! {
    pub(super) struct TypeId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    Type(TypeId),
    Literal(i64),
    /// An array's length, which is a constant of its own.
    Length(u32),
    /// An operand that we cannot look into.
    Register(VReg),
}

/// An `OpType` instruction without its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Type {
    opcode: Name,
    parts: Vec<Part>,
    /// The words of a structure's name, which sets it apart from others with its fields.
    name: Vec<i64>,
    is_packed: bool,
}

#[derive(Default)]
pub(super) struct Types {
    /// Each comes after its parts. The register is there once the function declares the type.
    all: IndexVec<TypeId, (Type, Option<VReg>)>,
    ids: FxHashMap<Type, TypeId>,
    declared: FxHashMap<VReg, TypeId>,
    named: FxHashMap<String, TypeId>,
    /// The names that new opaque types are given.
    labels: FxHashMap<TypeId, Vec<i64>>,
}

/// The storage class of an address space, in an OpenCL kernel.
fn storage_class(space: u32) -> Result<i64, String> {
    match space {
        0 => Ok(7),
        1 | 5 | 6 => Ok(5),
        2 => Ok(0),
        3 => Ok(4),
        4 => Ok(8),
        7 => Ok(1),
        8 => Ok(3),
        10 => Ok(6),
        _ => Err(format!("address space {space} is not supported")),
    }
}

impl Types {
    /// The types that the function already declares.
    pub fn of(function: &MachineFunction) -> Self {
        let mut types = Self::default();
        let def_use = DefUse::new(function);
        let mut names = FxHashMap::default();
        let mut packed = rustc_hash::FxHashSet::default();
        for instr in function.all_instrs() {
            let Some(subject) = generic::source(instr, 0) else { continue };
            let words = || instr.operands.iter().filter_map(generic::immediate).collect_vec();
            if instr.opcode == name!("OpName") {
                names.insert(subject, words());
            } else if instr.opcode == name!("OpDecorate") && words() == [DECORATION_C_PACKED] {
                packed.insert(subject);
            }
        }
        let declaration =
            |vreg: VReg| def_use.definition(vreg).filter(|instr| is_declaration(instr));
        // A type may be declared after those that it is a part of.
        let roots = function.all_instrs().filter(|instr| is_declaration(instr));
        let mut stack = roots.filter_map(generic::result).map(|vreg| (vreg, false)).collect_vec();
        stack.reverse();
        let mut is_seen = IndexVec::filled(false, function.registers.len());
        while let Some((vreg, has_parts)) = stack.pop() {
            let Some(instr) = declaration(vreg) else { continue };
            if !has_parts {
                if !std::mem::replace(&mut is_seen[vreg], true) {
                    stack.push((vreg, true));
                    stack.extend(instr.uses().map(|part| (part, false)));
                }
                continue;
            }
            let part = |operand: &Operand| {
                let Some(vreg) = generic::register(operand) else {
                    return generic::immediate(operand).map(Part::Literal);
                };
                let length = def_use.definition(vreg).and_then(generic::constant_value);
                let length = length.and_then(|(_, value)| value.try_into().ok()).map(Part::Length);
                let ty = types.declared(vreg).map(Part::Type);
                ty.or(length).or(Some(Part::Register(vreg)))
            };
            let is_struct = instr.opcode == name!("OpTypeStruct");
            let id = types.intern(Type {
                opcode: instr.opcode,
                parts: generic::arguments(instr).iter().filter_map(part).collect(),
                name: names.remove(&vreg).filter(|_| is_struct).unwrap_or_default(),
                is_packed: packed.contains(&vreg),
            });
            types.all[id].1.get_or_insert(vreg);
            types.declared.insert(vreg, id);
        }
        types
    }

    /// The type that the input declares in `vreg`.
    pub fn declared(&self, vreg: VReg) -> Option<TypeId> {
        self.declared.get(&vreg).copied()
    }

    /// The first register that declares the type in `vreg`. Structures that look alike may differ
    /// in their decorations, so each stays.
    pub fn first_declaration(&self, vreg: VReg) -> Option<VReg> {
        let (ty, first) = &self.all[self.declared(vreg)?];
        first.filter(|_| ty.opcode != name!("OpTypeStruct"))
    }

    fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| self.all.push((ty.clone(), None)))
    }

    fn plain(&mut self, opcode: &str, parts: impl IntoIterator<Item = Part>) -> TypeId {
        let parts = parts.into_iter().collect();
        self.intern(Type { opcode: opcode.into(), parts, name: Vec::new(), is_packed: false })
    }

    /// The narrowest integer type of SPIR-V that holds this many bits.
    pub fn integer(&mut self, bits: u32) -> TypeId {
        match bits {
            1 => self.plain("OpTypeBool", []),
            _ => self.plain("OpTypeInt", [container(bits).into(), 0].map(Part::Literal)),
        }
    }

    pub fn vector(&mut self, element: TypeId, lanes: u32) -> TypeId {
        match lanes {
            1 => element,
            _ => self.plain("OpTypeVector", [Part::Type(element), Part::Literal(lanes.into())]),
        }
    }

    /// Integers, or pointers to bytes, of a register's shape.
    pub fn of_shape(&mut self, shape: Llt) -> Result<TypeId, String> {
        let element = match shape.element {
            Element::Bits(bits) => self.integer(bits),
            Element::Pointer(space) => {
                let byte = self.integer(8);
                self.pointer(space, byte)?
            }
        };
        Ok(self.vector(element, shape.lanes))
    }

    pub fn pointer(&mut self, space: u32, pointee: TypeId) -> Result<TypeId, String> {
        Ok(self.plain("OpTypePointer", [Part::Literal(storage_class(space)?), Part::Type(pointee)]))
    }

    pub fn lower(&mut self, ty: &IrType, ir: &EmbeddedIr) -> Result<TypeId, String> {
        self.lower_within(ty, ir, 0)
    }

    fn lower_within(
        &mut self,
        ty: &IrType,
        ir: &EmbeddedIr,
        depth: usize,
    ) -> Result<TypeId, String> {
        if depth == MAX_DEPTH {
            return Err(format!("this type is nested deeper than {MAX_DEPTH} levels"));
        }
        let inner = |this: &mut Self, ty: &IrType| this.lower_within(ty, ir, depth + 1);
        Ok(match ty {
            IrType::Void => self.plain("OpTypeVoid", []),
            IrType::Integer(bits) => self.integer(*bits),
            IrType::Float(bits) => self.plain("OpTypeFloat", [Part::Literal((*bits).into())]),
            IrType::BrainFloat => self.plain("OpTypeFloat", [16, 0].map(Part::Literal)),
            IrType::Pointer(space, pointee) => {
                let pointee = inner(self, pointee.as_deref().unwrap_or(&IrType::Integer(8)))?;
                self.pointer(*space, pointee)?
            }
            IrType::Vector(lanes, element) => {
                let element = inner(self, element)?;
                self.vector(element, *lanes)
            }
            IrType::Array(length, element) => {
                let known = u32::try_from(*length).ok().filter(|&length| length > 0);
                let length = known.ok_or(format!("an array cannot have {length} elements"))?;
                let element = inner(self, element)?;
                self.integer(u32::BITS);
                self.plain("OpTypeArray", [Part::Type(element), Part::Length(length)])
            }
            IrType::Struct { .. } => self.structure(ty, "", ir, depth)?,
            IrType::Named(name) if self.named.contains_key(*name) => self.named[*name],
            IrType::Named(name) => {
                let body = ir.named_struct(name);
                let body = body.ok_or(format!("the embedded IR has no fields for `%{name}`"))?;
                let id = self.structure(&body, name, ir, depth)?;
                *self.named.entry((*name).into()).or_insert(id)
            }
            IrType::Target(name, types, integers) => {
                let types: Vec<_> = types.iter().map(|ty| inner(self, ty)).try_collect()?;
                let id = self.opaque(name, &types, integers);
                let id = id.ok_or(format!("the type `{name}` is not supported"))?;
                self.labels.insert(id, string_words(name.as_bytes()).collect());
                id
            }
        })
    }

    fn structure(
        &mut self,
        ty: &IrType,
        name: &str,
        ir: &EmbeddedIr,
        depth: usize,
    ) -> Result<TypeId, String> {
        let IrType::Struct { fields, is_packed } = ty else {
            return Err(format!("`%{name}` is not a structure"));
        };
        let parts = fields.iter().map(|field| self.lower_within(field, ir, depth + 1));
        let parts = parts.map_ok(Part::Type).try_collect()?;
        let is_unnamed = name.bytes().all(|byte| byte.is_ascii_digit());
        let name = if is_unnamed { Vec::new() } else { string_words(&unescape(name)).collect() };
        Ok(self.intern(Type { opcode: name!("OpTypeStruct"), parts, name, is_packed: *is_packed }))
    }

    fn opaque(&mut self, name: &str, types: &[TypeId], integers: &[u32]) -> Option<TypeId> {
        let literals = integers.iter().map(|&each| Part::Literal(each.into()));
        Some(match (name.strip_prefix("spirv.")?, types, integers.len()) {
            (kind @ ("Sampler" | "Event" | "DeviceEvent" | "Queue" | "ReserveId"), [], 0)
            | (kind @ "Pipe", [], 1) => self.plain(&format!("OpType{kind}"), literals),
            (kind @ ("Image" | "SampledImage"), &[texel], count @ (6 | 7)) => {
                let access = (count == 6).then_some(Part::Literal(READ_WRITE.into()));
                let parts = [Part::Type(texel)].into_iter().chain(literals).chain(access);
                let image = self.plain("OpTypeImage", parts);
                match kind {
                    "Image" => image,
                    _ => self.plain("OpTypeSampledImage", [Part::Type(image)]),
                }
            }
            _ => return None,
        })
    }

    /// The element type and the number of elements. What is not a vector has one.
    fn elements(&self, id: TypeId) -> (&Type, u32) {
        match (self.all[id].0.opcode.as_str(), &*self.all[id].0.parts) {
            ("OpTypeVector", &[Part::Type(element), Part::Literal(lanes)]) => {
                (&self.all[element].0, lanes as u32)
            }
            _ => (&self.all[id].0, 1),
        }
    }

    /// The shape of a number, a truth value, or a vector of either.
    pub fn numeric_shape(&self, id: TypeId) -> Option<Llt> {
        let (element, lanes) = self.elements(id);
        let bits = match (element.opcode.as_str(), element.parts.first()) {
            ("OpTypeBool", _) => 1,
            ("OpTypeInt" | "OpTypeFloat", Some(&Part::Literal(bits))) => bits as u32,
            _ => return None,
        };
        Some(Llt { lanes, element: Element::Bits(bits) })
    }

    pub fn pointee(&self, id: TypeId) -> Option<TypeId> {
        match (self.all[id].0.opcode.as_str(), &*self.all[id].0.parts) {
            ("OpTypePointer", &[_, Part::Type(pointee)]) => Some(pointee),
            _ => None,
        }
    }

    /// The register class of the type's values.
    pub fn class(&self, id: TypeId) -> Name {
        let (element, lanes) = self.elements(id);
        match (element.opcode.as_str(), lanes) {
            ("OpTypeFloat", 1) => name!("fid"),
            ("OpTypePointer", 1) => name!("pid"),
            (_, 1) => name!("iid"),
            ("OpTypeFloat", _) => name!("vfid"),
            ("OpTypePointer", _) => name!("vpid"),
            _ => name!("vid"),
        }
    }

    /// The type in words, to a depth of `levels`.
    pub fn describe(&self, id: TypeId, levels: usize) -> String {
        let ty = &self.all[id].0;
        let parts = ty.parts.iter().map(|part| match *part {
            Part::Type(part) if levels > 1 => format!(" ({})", self.describe(part, levels - 1)),
            Part::Literal(value) => format!(" {value}"),
            Part::Length(length) => format!(" {length}"),
            _ => " ...".into(),
        });
        format!("{}{}", ty.opcode, parts.format(""))
    }

    /// The register of a type that [`declare`](Self::declare) has seen.
    pub fn register(&self, id: TypeId) -> VReg {
        self.all[id].1.expect("the type has been declared")
    }

    /// Gives the function an instruction for each type that it lacks, after the types that it has.
    pub fn declare(&mut self, function: &mut MachineFunction) {
        let Some(&entry) = function.layout.first() else { return };
        let mut rest = std::mem::take(&mut function.blocks[entry].instrs);
        let is_header = |instr: &&Instr| {
            ["OpType", "OpConstant", "G_CONSTANT", "G_FCONSTANT"]
                .iter()
                .any(|start| instr.opcode.as_str().starts_with(start))
        };
        let mut instrs = rest.drain(..rest.iter().take_while(is_header).count()).collect_vec();
        let mut notes = Vec::new();
        for id in self.all.ids() {
            let (ty, None) = &self.all[id] else { continue };
            let operands = ty.parts.iter().map(|part| match *part {
                Part::Type(part) => read(self.register(part)),
                Part::Literal(value) => Operand::Imm(value),
                Part::Length(length) => read(constant(function, &mut instrs, &mut rest, length)),
                Part::Register(vreg) => read(vreg),
            });
            let operands = operands.collect_vec();
            let vreg = add_register(function, name!("type"), Llt::scalar(64));
            instrs.push(define(ty.opcode.as_str(), vreg, operands));
            let note = |opcode: &str, words: &[i64]| {
                let words = words.iter().map(|&word| Operand::Imm(word));
                Instr::new(opcode, [read(vreg)].into_iter().chain(words))
            };
            let name = self.labels.get(&id).unwrap_or(&ty.name);
            notes.extend((!name.is_empty()).then(|| note("OpName", name)));
            notes.extend(ty.is_packed.then(|| note("OpDecorate", &[DECORATION_C_PACKED])));
            self.all[id].1 = Some(vreg);
        }
        function.blocks[entry].instrs = [instrs, notes, rest].concat();
    }
}

fn is_declaration(instr: &Instr) -> bool {
    instr.opcode.as_str().starts_with("OpType")
}

/// A 32-bit constant in `header`. One that the block has in `rest` moves there.
fn constant(
    function: &mut MachineFunction,
    header: &mut Vec<Instr>,
    rest: &mut Vec<Instr>,
    value: u32,
) -> VReg {
    let holder = |instr: &Instr| {
        let is_equal = generic::constant_value(instr) == Some((u32::BITS, value.into()));
        generic::result(instr)
            .filter(|&vreg| is_equal && Llt::of(function, vreg) == Some(Llt::scalar(32)))
    };
    if let Some(position) = rest.iter().position(|instr| holder(instr).is_some()) {
        header.push(rest.remove(position));
    }
    header.iter().find_map(holder).unwrap_or_else(|| {
        let vreg = add_register(function, name!("iid"), Llt::scalar(32));
        header.push(define("G_CONSTANT", vreg, [generic::integer_operand(32, value.into())]));
        vreg
    })
}
