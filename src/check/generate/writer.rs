//! Writes trees as MIR text, the way instruction selection does: each constant has a move of its
//! own, and each operand is copied to the bank that its instruction prefers.

use std::fmt::Write;

use itertools::Itertools;

use crate::lang::rules::{Head, Tree, TreeNode};
use crate::lang::semantics::TermId;
use crate::machine::{Arg, Bank, ClassId, OpcodeInfo, OperandInfo, Role, Shape, Subtarget, Traits};
use crate::mir::InstrFlags;
use crate::support::bits::{MAX_BITS, sign_extend};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Written {
    Register(usize, ClassId),
    /// With its width.
    Constant(u128, u16),
    /// The address of a stack object.
    FrameIndex,
    Lanes,
    /// What an instruction without a result gives.
    Nothing,
}

/// What the leaves of a tree stand for.
pub(crate) struct Leaves<'a> {
    pub variables: Vec<Option<Written>>,
    pub value: &'a dyn Fn(TermId) -> Option<Written>,
    /// Flags to add to every instruction.
    pub flags: InstrFlags,
}

/// An opcode with two sources that only rules see, since LLVM has split it up by the time that we run.
pub(crate) struct Compound {
    pub opcode: &'static str,
    /// Writes the instructions that it is split into.
    pub write: fn(&mut Writer, Written, Written) -> Option<Written>,
}

/// Every method gives `None` if the target has no way to write the thing.
#[derive(Clone)]
pub(crate) struct Writer<'a> {
    pub subtarget: &'a Subtarget,
    /// Whether to refuse instructions that the target finds illegal, which the interpreter would run.
    pub is_strict: bool,
    pub compound: Option<&'static Compound>,
    /// The registers `$in0`, `$in1` and so on that the entry block copies, each with a value per lane.
    pub inputs: Vec<Vec<u128>>,
    /// Each register that an instruction has defined, in order.
    pub results: Vec<Written>,
    pub body: String,
    entry: String,
    registers: usize,
}

impl<'a> Writer<'a> {
    pub fn new(subtarget: &'a Subtarget, is_strict: bool) -> Self {
        let (inputs, results, body, entry) = Default::default();
        Self { subtarget, is_strict, compound: None, inputs, results, body, entry, registers: 0 }
    }

    /// The function's document. `fields` are further lines of its YAML.
    pub fn finish(&self, fields: &str) -> String {
        let stack =
            if self.body.contains("%stack.0") { "stack:\n  - { id: 0, size: 64 }\n" } else { "" };
        format!(
            "---\nname: generated\n{stack}{fields}body: |\n  bb.0:\n{}{}...\n",
            self.entry, self.body
        )
    }

    pub fn line(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.body, "    {text}");
    }

    /// A new register, and the text that defines it.
    pub fn define(&mut self, class: ClassId) -> (Written, String) {
        self.registers += 1;
        let name = self.subtarget.registers().classes[class].name;
        (Written::Register(self.registers, class), format!("%{}:{name}", self.registers))
    }

    pub fn shape(&self, value: Written) -> Shape {
        let bits = match value {
            Written::Register(_, class) => return self.subtarget.registers().classes[class].shape,
            Written::Constant(_, bits) => bits,
            Written::FrameIndex => 32,
            Written::Lanes => self.subtarget.lanes,
            Written::Nothing => 0,
        };
        Shape { bank: Bank::NONE, bits }
    }

    /// Whether a value of this width lives in the flag register, which not every target has.
    pub fn is_flag(&self, bits: u16) -> bool {
        bits == 1
            && self.subtarget.register_for(Role::Flag).is_some()
            && self.subtarget.flag_shape().bits == 1
    }

    pub fn is_uniform(&self, value: Written) -> bool {
        self.subtarget.target.is_uniform(self.shape(value).bank)
    }

    /// The cheapest class of this width among some banks, and per-lane if it can be or must be.
    pub fn class(&self, banks: Bank, bits: u16, prefers_lanes: bool) -> Option<ClassId> {
        let target = &self.subtarget.target;
        let allowed = target.banks().iter().filter(|bank| bank.0 & !banks.0 == 0);
        let ranked = allowed.sorted_by_key(|&&bank| target.is_uniform(bank) == prefers_lanes);
        ranked.into_iter().find_map(|&bank| self.subtarget.class_for(Shape { bank, bits }))
    }

    pub fn any_class(&self, bits: u16, prefers_lanes: bool) -> Option<ClassId> {
        self.class(Bank(u8::MAX), bits, prefers_lanes)
    }

    fn class_for(&self, operand: &OperandInfo) -> Option<ClassId> {
        let usual = self.class(operand.bank, operand.bits, true)?;
        self.subtarget.registers().common_subclass(usual, operand.class?)
    }

    /// A register that holds an argument of the function.
    pub fn input(&mut self, class: ClassId, values: Vec<u128>) -> Written {
        let (value, definition) = self.define(class);
        let _ = writeln!(self.entry, "    {definition} = COPY $in{}", self.inputs.len());
        self.inputs.push(values);
        value
    }

    /// The text of an operand that is a register of this class.
    pub fn in_class(&mut self, value: Written, class: ClassId) -> Option<String> {
        let (registers, target) = (self.subtarget.registers(), &self.subtarget.target);
        let (from, to) = (self.shape(value), registers.classes[class].shape);
        if from.bits != to.bits {
            return None;
        }
        let source = match value {
            Written::Register(number, own) if registers.includes(class, own) => {
                return Some(format!("%{number}"));
            }
            Written::Register(number, _) => {
                if self.is_strict && target.copy_size(from.bank, to).is_none() {
                    return None;
                }
                format!("%{number}")
            }
            Written::Lanes if target.is_uniform(to.bank) => {
                return Some(format!("${}", self.subtarget.register_for(Role::Lanes)?));
            }
            Written::Lanes | Written::Nothing => return None,
            Written::Constant(..) | Written::FrameIndex => {
                // Half of the constants are made in the cheapest bank, and copied from there.
                let banks = if self.registers.is_multiple_of(2) { Bank(u8::MAX) } else { to.bank };
                let first = self.class(banks, to.bits, false)?;
                let moved = self.constant(value, first)?;
                return self.in_class(moved, class);
            }
        };
        let (copy, definition) = self.define(class);
        self.line(format_args!("{definition} = COPY {source}"));
        self.in_class(copy, class)
    }

    fn constant(&mut self, value: Written, class: ClassId) -> Option<Written> {
        let (subtarget, shape) = (self.subtarget, self.subtarget.registers().classes[class].shape);
        let movers =
            subtarget.target.movers(shape).iter().filter_map(|name| subtarget.opcode(name));
        for info in movers.filter(|info| info.is_available) {
            let operand = |operand: &OperandInfo| match (operand.default, value) {
                (Some(default), _) => {
                    self.field(Written::Constant(default as u128, operand.bits), operand)
                }
                (_, Written::FrameIndex) => Some(("%stack.0".into(), Arg::Other)),
                _ => self.field(value, operand),
            };
            if let Some(operands) = info.sources().iter().map(operand).collect() {
                return self.instruction(info, operands, InstrFlags::empty(), 0);
            }
        }
        let Written::Constant(value, _) = value else { return None };
        Some(self.input(class, vec![value]))
    }

    fn field(&self, value: Written, operand: &OperandInfo) -> Option<(String, Arg)> {
        let Written::Constant(constant, bits) = value else { return None };
        let value = match self.subtarget.target.immediate(operand, constant) {
            Some(immediate) => immediate.value,
            None if operand.class.is_none() && !self.is_strict => {
                sign_extend(constant, bits) as i64
            }
            None => return None,
        };
        let is_absent = value == 0 && operand.is_optional_register;
        Some((if is_absent { "$noreg".into() } else { value.to_string() }, Arg::Imm(value)))
    }

    fn instruction(
        &mut self,
        info: &OpcodeInfo,
        operands: Vec<(String, Arg)>,
        mut flags: InstrFlags,
        result: usize,
    ) -> Option<Written> {
        let (subtarget, (operands, args)): (_, (Vec<_>, Vec<_>)) =
            (self.subtarget, operands.into_iter().unzip());
        let args = [vec![Arg::Other; info.defs], args].concat();
        if self.is_strict && !subtarget.target.is_legal(info, &args) {
            return None;
        }
        let classes = info.operands[..info.defs].iter().map(|operand| self.class_for(operand));
        let classes: Vec<ClassId> = classes.collect::<Option<_>>()?;
        let (results, definitions): (Vec<_>, Vec<_>) =
            classes.into_iter().map(|class| self.define(class)).unzip();
        let taken = subtarget.implicit_result(info).filter(|_| result >= info.defs);
        let defs = info.implicit_defs.iter().map(|&name| {
            let is_live = subtarget.role(name) == Some(Role::Mode) || taken == Some(name);
            let name = subtarget.target.implicit_register(name);
            format!("implicit-def {}${name}", if is_live { "" } else { "dead " })
        });
        let uses = info.implicit_uses.iter().map(|&name| subtarget.target.implicit_register(name));
        let operands = operands
            .into_iter()
            .chain(defs)
            .chain(uses.map(|name| format!("implicit ${name}")))
            .join(", ");
        flags.set(InstrFlags::NOFPEXCEPT, info.traits.contains(Traits::FP_EXCEPTION));
        let words =
            InstrFlags::KEYWORDS.iter().filter(|each| flags.contains(each.1)).map(|each| each.0);
        let assigns =
            if definitions.is_empty() { String::new() } else { definitions.join(", ") + " = " };
        self.line(format_args!("{assigns}{} {operands}", words.chain([info.text]).join(" ")));
        self.results.extend(&results);
        if let Some(name) = taken.filter(|&name| subtarget.role(name) != Some(Role::Flag)) {
            let (mask, definition) =
                self.define(subtarget.class_for(subtarget.result_shape(info, result))?);
            self.line(format_args!(
                "{definition} = COPY ${}",
                subtarget.target.implicit_register(name)
            ));
            return Some(mask);
        }
        Some(results.get(result).copied().unwrap_or(Written::Nothing))
    }

    /// Shows the values to the world.
    pub fn observe(&mut self, values: &[Written]) -> Option<()> {
        let mut operands = Vec::new();
        for &value in values.iter().filter(|value| !matches!(value, Written::Nothing)) {
            let class = match value {
                Written::Register(_, class) => class,
                _ => self.any_class(self.shape(value).bits, false)?,
            };
            operands.push(format!("implicit {}", self.in_class(value, class)?));
        }
        self.line(format_args!("FAKE_USE {}", operands.join(", ")));
        Some(())
    }

    /// Writes a whole side. A flag ends up in a register, as its low bit.
    pub fn root(&mut self, tree: &Tree, leaves: &mut Leaves, is_flag: bool) -> Option<Written> {
        if !is_flag {
            return self.tree(tree, leaves);
        }
        self.flag(tree, leaves)?;
        let (value, definition) = self.define(self.any_class(32, false)?);
        let flag = self.subtarget.register_for(Role::Flag)?;
        self.line(format_args!("{definition} = COPY ${flag}"));
        Some(value)
    }

    /// Leaves the tree's value in the flag register.
    fn flag(&mut self, tree: &Tree, leaves: &mut Leaves) -> Option<()> {
        let value = match self.tree(tree, leaves)? {
            Written::Nothing => return Some(()),
            Written::Constant(value, _) => Written::Constant(value, 32),
            value => value,
        };
        let source = self.in_class(value, self.any_class(32, false)?)?;
        let flag = self.subtarget.register_for(Role::Flag)?;
        self.line(format_args!("${flag} = COPY {source}"));
        Some(())
    }

    /// Recurses no deeper than a rule's text is nested.
    fn tree(&mut self, tree: &Tree, leaves: &mut Leaves) -> Option<Written> {
        let node = match *tree {
            Tree::Variable(slot) => return leaves.variables[slot],
            Tree::Value(term) => return (leaves.value)(term),
            Tree::Lanes => return Some(Written::Lanes),
            Tree::Node(ref node) => node,
        };
        let value = match node.head {
            Head::Instr { opcode, result } => {
                let info = self.subtarget.info(opcode);
                let (sources, flag) = node.children.split_at(info.sources().len());
                // A variable may be bound by a node to its right.
                let mut values = vec![None; sources.len()];
                for (index, child) in
                    sources.iter().enumerate().sorted_by_key(|each| each.1.as_node().is_none())
                {
                    values[index] = self.tree(child, leaves);
                }
                if let Some(compound) = self.compound.filter(|each| each.opcode == info.text) {
                    return (compound.write)(self, values[0]?, values[1]?);
                }
                let operand = |(value, operand): (Option<Written>, &OperandInfo)| {
                    if operand.class.is_none() {
                        return self.field(value?, operand);
                    }
                    let class = self.class_for(operand)?;
                    let text = self.in_class(value?, class)?;
                    let bank = self.subtarget.registers().classes[class].shape.bank;
                    Some((text.clone(), Arg::Reg(bank, crate::support::hash::mix(text))))
                };
                let operands =
                    values.into_iter().zip(info.sources()).map(operand).collect::<Option<_>>()?;
                flag.iter().try_for_each(|flag| self.flag(flag, leaves))?;
                let is_float = self.subtarget.has_role(&info.implicit_uses, Role::Mode);
                let added = if is_float {
                    leaves.flags & InstrFlags::FAST_MATH
                } else {
                    leaves.flags - InstrFlags::FAST_MATH
                };
                self.instruction(info, operands, node.flags | added, result.into())?
            }
            _ => self.structural(node, leaves)?,
        };
        if let Some(slot) = node.bound {
            leaves.variables[slot] = Some(value);
        }
        Some(value)
    }

    fn structural(&mut self, node: &TreeNode, leaves: &mut Leaves) -> Option<Written> {
        let children = node.children.iter().map(|child| self.tree(child, leaves));
        let children: Vec<Written> = children.collect::<Option<_>>()?;
        let (subtarget, first) = (self.subtarget, self.shape(children[0]));
        let least = children.iter().map(|&child| self.shape(child).bank).max()?;
        let bits = if node.head == Head::Sequence { node.bits } else { first.bits };
        let mut banks = subtarget.target.banks().iter().filter(|&&bank| bank >= least);
        let (bank, usual) =
            banks.find_map(|&bank| Some((bank, subtarget.class_for(Shape { bank, bits })?)))?;
        let registers = subtarget.registers();
        let with_part = |offset, bits| {
            let (class, subreg) = registers.with_part(usual, (offset, bits), None)?;
            Some((class, subreg.name, subtarget.class_for(Shape { bank, bits })?))
        };
        let (class, text) = match node.head {
            Head::Part(0) if node.bits == first.bits => return Some(children[0]),
            Head::Part(offset) if let Written::Constant(value, ..=MAX_BITS) = children[0] => {
                return Some(Written::Constant(
                    value >> offset & crate::support::bits::mask(node.bits),
                    node.bits,
                ));
            }
            Head::Part(offset) => {
                let (whole, index, part) = with_part(offset, node.bits)?;
                (part, format!("COPY {}.{index}", self.in_class(children[0], whole)?))
            }
            Head::Insert(offset) => {
                let (whole, index, part) = with_part(offset, self.shape(children[1]).bits)?;
                let (old, new) =
                    (self.in_class(children[0], whole)?, self.in_class(children[1], part)?);
                (whole, format!("INSERT_SUBREG {old}, {new}, %subreg.{index}"))
            }
            Head::Sequence => {
                let mut parts = Vec::new();
                for (offset, &child) in
                    (0..node.bits).step_by(first.bits.max(1).into()).zip(&children)
                {
                    let (_, index, part) = with_part(offset, first.bits)?;
                    parts.push(format!("{}, %subreg.{index}", self.in_class(child, part)?));
                }
                (with_part(0, first.bits)?.0, format!("REG_SEQUENCE {}", parts.join(", ")))
            }
            _ => (
                self.any_class(first.bits, true)?,
                format!("COPY {}", self.in_class(children[0], usual)?),
            ),
        };
        let (value, definition) = self.define(class);
        self.line(format_args!("{definition} = {text}"));
        self.results.push(value);
        Some(value)
    }
}
