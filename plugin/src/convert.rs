//! Between the shim's arrays and eqmir's functions.

use eqmir::mir::{
    Access, AccessFlags, Argument, Assignment, BlockId, Instr, InstrFlags, LiveSegment,
    MachineFunction, Name, Object, Operand, Origin, Promise, Reg, RegFlags, RegOperand, Symbolic,
    SymbolicKind, VReg,
};

use super::raw::{
    Host, Kind, Link, NONE, ObjectKind, RawAccess, RawAssignment, RawBlock, RawEdge, RawFunction,
    RawInstr, RawOperand, RawPromise, Slice, Text,
};
use super::words::{ResultWords, with_words};

pub fn import(raw: &RawFunction) -> MachineFunction {
    with_words(raw, |known| read(raw, &known.names))
}

/// The first so many items, which are taken off `rest`.
fn take<'a, T>(rest: &mut &'a [T], count: u32) -> &'a [T] {
    rest.split_off(..count as usize).unwrap_or_default()
}

/// What the numbers in one function's operands stand for.
struct Reader<'a> {
    words: &'a [Name],
    registers: Vec<VReg>,
    blocks: Vec<BlockId>,
    assembly: &'a [Text<'a>],
    no_register: Name,
}

fn read(raw: &RawFunction, words: &[Name]) -> MachineFunction {
    let mut function = MachineFunction::new(&raw.name.text());
    for pair in raw.attributes.get().chunks_exact(2) {
        function.set_attribute(&pair[0].text(), &pair[1].text());
    }
    let no_class = Name::from("_");
    let classes =
        raw.classes.get().iter().map(|&word| words.get(word as usize).copied().unwrap_or(no_class));
    let reader = Reader {
        words,
        registers: classes.map(|class| function.add_register(class)).collect(),
        blocks: raw.blocks.get().iter().map(|_| function.add_block()).collect(),
        assembly: raw.assembly.get(),
        no_register: Name::from("noreg"),
    };
    let mut edges = raw.edges.get();
    let mut live_ins = raw.live_ins.get();
    let mut instrs = raw.instrs.get();
    let mut operands = raw.operands.get();
    let mut accesses = raw.accesses.get();
    for (&block, raw) in reader.blocks.iter().zip(raw.blocks.get()) {
        function.clear_successors(block);
        for edge in take(&mut edges, raw.edges) {
            function.add_successor(block, reader.blocks[edge.to as usize], Some(edge.probability));
        }
        for &word in take(&mut live_ins, raw.live_ins) {
            function.add_live_in(block, words[word as usize]);
        }
        for raw in take(&mut instrs, raw.instrs) {
            let own = take(&mut operands, raw.operands).iter().map(|each| reader.operand(each));
            let mut instr = Instr::new(words[raw.opcode as usize], own)
                .with_flags(InstrFlags::from_bits_retain(raw.flags))
                .with_origin(raw.origin);
            if raw.accesses > 0 {
                instr = instr.with_accesses(take(&mut accesses, raw.accesses).iter().map(access));
            }
            function.push(block, if raw.relation == Link::Fixed { instr.fixed() } else { instr });
        }
    }
    function.set_assignments(reader.assignments(raw));
    let arguments = raw.arguments.get().iter();
    function.set_arguments(
        arguments.map(|it| Argument { bits: it.bits, promise: promise(it) }).collect(),
    );
    for table in raw.tables.get() {
        function.add_table(&format!("#{}", table.symbol), table.contents);
    }
    function
}

impl Reader<'_> {
    fn operand(&self, raw: &RawOperand) -> Operand {
        let index = raw.value as usize;
        let reg = match raw.what {
            Kind::Virtual => Reg::Virtual(self.registers[index]),
            Kind::Physical if self.words[index] == self.no_register => Reg::None,
            Kind::Physical => Reg::Physical(self.words[index]),
            Kind::Imm => return Operand::Imm(raw.value),
            Kind::Block => return Operand::Block(self.blocks[index]),
            Kind::SubRegIndex => return Operand::SubRegIndex(self.words[index]),
            Kind::FrameIndex => return self.symbol(SymbolicKind::FrameIndex, index),
            Kind::Address => return self.symbol(SymbolicKind::Address, index),
            Kind::RegisterMask => return self.symbol(SymbolicKind::RegisterMask, index),
            Kind::Other => return self.symbol(SymbolicKind::Other, index),
        };
        let whole = RegOperand::new(reg, RegFlags::from_bits_truncate(raw.flags));
        self.words.get(raw.subreg as usize).map_or(whole, |&index| whole.with_subreg(index)).into()
    }

    /// It is spelt as its number. Inline assembly has its text after that, as in MIR.
    fn symbol(&self, kind: SymbolicKind, number: usize) -> Operand {
        let text = match self.assembly.get(number).map(Text::text) {
            Some(assembly) if !assembly.is_empty() => format!("#{number}&\"{assembly}\""),
            _ => format!("#{number}"),
        };
        Operand::Symbolic(Symbolic::new(kind, &text))
    }

    fn assignments(&self, raw: &RawFunction) -> Vec<Assignment> {
        let mut segments = raw.segments.get();
        let mut partners = raw.partners.get();
        let register = |&index: &u32| self.registers.get(index as usize).copied();
        let all = raw.assignments.get().iter().map(|raw| Assignment {
            register: register(&raw.vreg),
            first: raw.first,
            live: take(&mut segments, raw.segments)
                .iter()
                .map(|each| LiveSegment {
                    word: each.word,
                    halves: each.halves,
                    start: each.start,
                    end: each.end,
                })
                .collect(),
            copy_partners: take(&mut partners, raw.partners).iter().map(register).collect(),
        });
        all.collect()
    }
}

fn access(raw: &RawAccess) -> Access {
    let mut access = Access::default();
    access.flags = AccessFlags::from_bits_truncate(raw.flags);
    access.address_space = raw.address_space;
    access.bytes = (raw.bytes != NONE).then_some(raw.bytes);
    access.alignment_log2 = raw.alignment_log2;
    access.names_pointer = raw.names_pointer;
    access.object = match raw.within {
        ObjectKind::Unknown => None,
        ObjectKind::Private => Some(Object::Private(raw.object)),
        ObjectKind::Global => Some(Object::Global(raw.object)),
        ObjectKind::Argument => Some(Object::Argument(raw.object)),
        ObjectKind::ConstantPool => Some(Object::ConstantPool),
    };
    access.classes.own = raw.own_class;
    access.classes.apart = raw.apart_classes;
    access.promise = promise(&raw.promise);
    access
}

fn promise(raw: &RawPromise) -> Promise {
    let mut promise = Promise::default();
    promise.bits = raw.bits;
    promise.range = raw.has_range.then_some((raw.low, raw.high));
    promise.excluded_classes = raw.excluded_classes;
    promise.alignment_log2 = raw.alignment_log2;
    promise
}

/// LLVM takes no object or class back, so those are left out.
fn raw_access(access: &Access) -> RawAccess {
    RawAccess {
        flags: access.flags.bits(),
        alignment_log2: access.alignment_log2,
        names_pointer: access.names_pointer,
        address_space: access.address_space,
        bytes: access.bytes.unwrap_or(NONE),
        within: ObjectKind::Unknown,
        object: 0,
        own_class: 0,
        apart_classes: 0,
        promise: RawPromise::default(),
    }
}

/// The arrays of a result, as they are filled.
struct Writer<'a, 'w> {
    input: &'a RawFunction<'a>,
    /// The operands and the accesses of each of the input's instructions.
    originals: Vec<(&'a [RawOperand], &'a [RawAccess])>,
    words: &'a mut ResultWords<'w>,
    instrs: Vec<RawInstr>,
    operands: Vec<RawOperand>,
    accesses: Vec<RawAccess>,
}

/// Has the shim make its function, which was imported as `input`, into `result`.
pub fn export(input: &RawFunction, result: &MachineFunction, host: &Host) {
    with_words(input, |known| write(input, result, &mut ResultWords::new(known), host));
}

fn write(input: &RawFunction, result: &MachineFunction, words: &mut ResultWords, host: &Host) {
    let no_class = Name::from("_");
    let mut classes = Vec::new();
    for vreg in result.registers() {
        let class = result.register_class(vreg).filter(|&class| class != no_class);
        let class = class.map_or(NONE, |class| words.number(class));
        classes.push(if input.classes.get().get(vreg.index()) == Some(&class) {
            NONE
        } else {
            class
        });
    }
    let mut operands = input.operands.get();
    let mut accesses = input.accesses.get();
    let originals = input.instrs.get().iter();
    let mut writer = Writer {
        input,
        originals: originals
            .map(|raw| (take(&mut operands, raw.operands), take(&mut accesses, raw.accesses)))
            .collect(),
        words,
        instrs: Vec::with_capacity(input.instrs.get().len()),
        operands: Vec::with_capacity(input.operands.get().len()),
        accesses: Vec::new(),
    };
    let mut blocks = Vec::new();
    let mut edges = Vec::new();
    for block in result.blocks() {
        let first_edge = edges.len();
        for (to, probability) in result.successors(block) {
            edges.push(RawEdge { to: to.index() as u32, probability: probability.unwrap_or(NONE) });
        }
        blocks.push(RawBlock {
            id: block.index() as u32,
            instrs: result.instrs(block).len() as u32,
            edges: (edges.len() - first_edge) as u32,
            live_ins: 0,
            is_excluded: false,
        });
        result.instrs(block).iter().for_each(|instr| writer.add(instr));
    }
    let places = result.assignments().iter().zip(input.assignments.get());
    let assignments: Vec<RawAssignment> = places
        .map(|(new, old)| RawAssignment { first: new.first, segments: 0, partners: 0, ..*old })
        .collect();
    host.apply(&RawFunction {
        name: input.name,
        attributes: Slice::new(&[]),
        words: Slice::new(&writer.words.spellings),
        classes: Slice::new(&classes),
        live_ins: Slice::new(&[]),
        blocks: Slice::new(&blocks),
        edges: Slice::new(&edges),
        instrs: Slice::new(&writer.instrs),
        operands: Slice::new(&writer.operands),
        accesses: Slice::new(&writer.accesses),
        assembly: Slice::new(&[]),
        assignments: Slice::new(&assignments),
        segments: Slice::new(&[]),
        partners: Slice::new(&[]),
        arguments: Slice::new(&[]),
        tables: Slice::new(&[]),
    });
}

impl Writer<'_, '_> {
    fn add(&mut self, instr: &Instr) {
        let first = self.operands.len();
        for operand in instr.operands() {
            let raw = self.operand(operand);
            self.operands.push(raw);
        }
        let (link, origin) = match instr.origin() {
            Some(Origin::Is(number)) => (Link::Changed, number),
            Some(Origin::Beside(number)) => (Link::Beside, number),
            _ => (Link::New, NONE),
        };
        let opcode = self.words.number(instr.opcode());
        let operands = instr.operands().len() as u32;
        let mut raw = RawInstr {
            opcode,
            flags: instr.flags().bits(),
            operands,
            accesses: 0,
            origin,
            relation: link,
        };
        if link == Link::Changed {
            let old = &self.input.instrs.get()[origin as usize];
            let (old_operands, old_accesses) = self.originals[origin as usize];
            if !instr.accesses().iter().copied().eq(old_accesses.iter().map(access)) {
                raw.accesses = instr.accesses().len() as u32;
                self.accesses.extend(instr.accesses().iter().map(raw_access));
            } else if (old.opcode, old.flags, old.operands) == (raw.opcode, raw.flags, raw.operands)
                && old_operands
                    .iter()
                    .zip(&self.operands[first..])
                    .all(|(old, new)| is_same(old, new))
            {
                raw.relation = Link::Same;
            }
        }
        self.instrs.push(raw);
    }

    fn operand(&mut self, operand: &Operand) -> RawOperand {
        let (kind, value) = match operand {
            Operand::Reg(register) => match register.reg() {
                Reg::Virtual(vreg) => (Kind::Virtual, vreg.index() as i64),
                Reg::Physical(name) => (Kind::Physical, self.words.number(name).into()),
                _ => (Kind::Physical, self.words.number("noreg".into()).into()),
            },
            Operand::Imm(value) => (Kind::Imm, *value),
            Operand::Block(block) => (Kind::Block, block.index() as i64),
            Operand::SubRegIndex(index) => (Kind::SubRegIndex, self.words.number(*index).into()),
            Operand::Symbolic(symbolic)
                if let Some(Ok(number)) =
                    symbolic.text().split(['#', '&']).nth(1).map(str::parse) =>
            {
                (Kind::Other, number)
            }
            other => panic!("the operand {other:?} did not come from LLVM"),
        };
        let Operand::Reg(register) = operand else {
            return RawOperand { what: kind, flags: 0, subreg: NONE, value };
        };
        let subreg = register.subreg().map_or(NONE, |index| self.words.number(index));
        RawOperand { what: kind, flags: register.flags().bits(), subreg, value }
    }
}

/// A result does not tell the kinds of symbols apart, since their numbers do.
fn is_same(old: &RawOperand, new: &RawOperand) -> bool {
    let symbols = Kind::FrameIndex as u16;
    (old.what as u16).min(symbols) == (new.what as u16).min(symbols)
        && (old.flags, old.subreg, old.value) == (new.flags, new.subreg, new.value)
}
