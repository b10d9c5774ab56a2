//! One CPU with one set of features.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::architecture::{missing_cpu, unknown_cpu};
use super::records::list;
use super::registers::RegisterClasses;
use super::{
    Architecture, ClassId, Features, LaneEffect, OBSERVES_HIDDEN_STATE, Opcode, OpcodeInfo, Policy,
    Role, Shape, SubtargetKey, Tables, Target,
};
use crate::mir::{Instr, Name};
use crate::support::error::{Error, ErrorKind};
use crate::support::index::LazyVec;

pub(crate) struct Subtarget {
    pub architecture: &'static Architecture,
    pub cpu: &'static str,
    pub features: Features,
    pub target: Box<dyn Target>,
    pub policy: Policy,
    /// How many lanes run each instruction.
    pub lanes: u16,
    pub is_big_endian: bool,
    variant: usize,
    /// The target's, which are asked for at nearly every operand.
    roles: Vec<(Name, Role)>,
    /// The CPU's features that this subtarget lacks.
    switched_off: Features,
    /// By bank, and then by width.
    shapes: Vec<LazyVec<usize, ForShape>>,
    opcodes: LazyVec<Opcode, OpcodeInfo>,
    /// The names that have been looked up, since a search of the tables misses the cache.
    named: RwLock<FxHashMap<Name, Option<Opcode>>>,
}

/// The target's answers about one shape of register, looked up in the tables.
struct ForShape {
    class: Option<ClassId>,
    movers: Vec<Opcode>,
}

/// No target has a wider register.
const MAX_REGISTER_BITS: usize = 1024;

/// Switches a feature on with all that it implies, or off with all that imply it.
fn set_feature(tables: &Tables, features: &mut Features, name: &'static str, on: bool) {
    if on && features.insert(name) {
        list(tables.features[name])
            .for_each(|implied| set_feature(tables, features, implied, true));
    } else if !on && features.remove(name) {
        let implies = |each: &&str| list(tables.features[each]).any(|implied| implied == name);
        let dependants: Vec<&str> = features.iter().copied().filter(implies).collect();
        dependants.into_iter().for_each(|each| set_feature(tables, features, each, false));
    }
}

impl Subtarget {
    pub fn new(architecture: &'static Architecture, key: &SubtargetKey) -> Result<Self, Error> {
        let tables: &'static Tables = &architecture.tables;
        let cpu = key.cpu.as_deref().ok_or_else(|| missing_cpu(&[architecture]))?;
        let mut variants =
            tables.variants.iter().enumerate().filter(|(_, each)| each.cpu == cpu).peekable();
        let cpu = variants.peek().ok_or_else(|| unknown_cpu(cpu, &[architecture]))?.1.cpu;

        let mut features = Features::new();
        list(tables.cpus[cpu]).for_each(|name| set_feature(tables, &mut features, name, true));
        let of_cpu = features.clone();
        for item in list(&key.features).map(str::trim) {
            features.extend((item == OBSERVES_HIDDEN_STATE).then_some(OBSERVES_HIDDEN_STATE));
            // Like LLVM, pass over a feature that is not known.
            if let Some((name, _)) =
                tables.features.get_key_value(item.trim_start_matches(['+', '-']))
            {
                set_feature(tables, &mut features, name, !item.starts_with('-'));
            }
        }
        let target = (architecture.instantiate)(tables, cpu, &mut features);
        let variant =
            variants.find(|(_, each)| each.feature == "-" || features.contains(each.feature));
        let (variant, _) = variant.ok_or_else(|| {
            Error::new(
                ErrorKind::Target,
                format!("{cpu} does not have the features `{}`", key.features),
            )
        })?;
        let opcodes = LazyVec::new(tables.opcode_count());
        let shapes = target.banks().iter().map(|_| LazyVec::new(MAX_REGISTER_BITS + 1)).collect();
        Ok(Self {
            architecture,
            cpu,
            switched_off: &of_cpu - &features,
            features,
            roles: target.roles().into(),
            policy: target.policy(),
            lanes: target.lanes().map_or(1, |lanes| lanes.count()),
            target,
            is_big_endian: key
                .triple
                .as_deref()
                .and_then(|triple| triple.split('-').next())
                .is_some_and(|arch| arch.contains("eb")),
            variant,
            shapes,
            opcodes,
            named: RwLock::default(),
        })
    }

    pub fn tables(&self) -> &'static Tables {
        &self.architecture.tables
    }

    pub fn registers(&self) -> &'static RegisterClasses {
        &self.tables().registers
    }

    pub fn opcode(&self, name: &str) -> Option<&OpcodeInfo> {
        Some(self.info(self.tables().opcode(name)?))
    }

    /// Like [`opcode`](Self::opcode), for a name that will be asked for again.
    pub fn opcode_named(&self, name: Name) -> Option<&OpcodeInfo> {
        let known = self.named.read().unwrap_or_else(PoisonError::into_inner).get(&name).copied();
        let opcode = known.unwrap_or_else(|| {
            let opcode = self.tables().opcode(name.as_str());
            self.named.write().unwrap_or_else(PoisonError::into_inner).insert(name, opcode);
            opcode
        });
        Some(self.info(opcode?))
    }

    pub fn info(&self, opcode: Opcode) -> &OpcodeInfo {
        self.opcodes.get_or_init(opcode, || {
            let mut info =
                OpcodeInfo::parse(self.tables(), opcode, self.variant, &self.switched_off);
            self.target.describe(&mut info);
            info
        })
    }

    /// `writes_lanes` says whether the instruction has the lane mask among its definitions.
    pub fn lane_effect(&self, instr: &Instr, writes_lanes: bool) -> Option<LaneEffect> {
        self.target.lanes()?.effect(instr, writes_lanes)
    }

    pub fn role(&self, register: Name) -> Option<Role> {
        self.roles.iter().find(|(name, _)| *name == register).map(|&(_, role)| role)
    }

    /// The usual name of the register with this role.
    pub fn register_for(&self, role: Role) -> Option<Name> {
        self.roles.iter().find(|(_, each)| *each == role).map(|&(name, _)| name)
    }

    pub fn has_role(&self, registers: &[Name], role: Role) -> bool {
        registers.iter().any(|&register| self.role(register) == Some(role))
    }

    /// The physical register that counts as an instruction's last result, if one does.
    pub fn implicit_result(&self, info: &OpcodeInfo) -> Option<Name> {
        let with = |role| info.implicit_defs.iter().find(|&&each| self.role(each) == Some(role));
        let optional = info.flag_result.and_then(|_| self.register_for(Role::Flag));
        with(Role::Flag).or(with(Role::Scratch)).copied().or(optional)
    }

    pub fn flag_shape(&self) -> Shape {
        Shape { bank: super::Bank::FLAG, bits: self.target.flag_bits() }
    }

    /// Where an instruction's result goes: its explicit definitions, and then its implicit one.
    pub fn result_shape(&self, info: &OpcodeInfo, result: usize) -> Shape {
        match info.operands[..info.defs].get(result) {
            Some(operand) => operand.shape(),
            None if self.has_role(&info.implicit_defs, Role::Flag) => self.flag_shape(),
            None if info.flag_result.is_some() => self.flag_shape(),
            None if self.has_role(&info.implicit_defs, Role::Scratch) => {
                Shape { bank: self.target.banks()[0], bits: self.lanes }
            }
            None => Shape::default(),
        }
    }

    /// The class for a new register.
    pub fn class_for(&self, shape: Shape) -> Option<ClassId> {
        self.for_shape(shape)?.class
    }

    /// Whether a physical register may stand in an operand of this class, as far as the target can tell.
    pub fn may_hold(&self, class: ClassId, register: Name) -> bool {
        let own = self.target.class_of(register).and_then(|name| self.registers().class(&name));
        own.is_none_or(|own| self.registers().includes(class, own))
    }

    /// The available opcodes that put a constant or a symbol in a register of this shape.
    pub fn movers(&self, shape: Shape) -> impl Iterator<Item = &OpcodeInfo> {
        self.for_shape(shape)
            .into_iter()
            .flat_map(|found| &found.movers)
            .map(|&opcode| self.info(opcode))
    }

    fn for_shape(&self, shape: Shape) -> Option<&ForShape> {
        let bank = self.target.banks().iter().position(|&bank| bank == shape.bank)?;
        let bits = Some(usize::from(shape.bits)).filter(|&bits| bits <= MAX_REGISTER_BITS)?;
        Some(self.shapes[bank].get_or_init(bits, || {
            let movers = self.target.movers(shape).iter().filter_map(|name| self.opcode(name));
            ForShape {
                class: self.target.class_for(shape).and_then(|name| self.registers().class(&name)),
                movers: movers.filter(|info| info.is_available).map(|info| info.id).collect(),
            }
        }))
    }
}
