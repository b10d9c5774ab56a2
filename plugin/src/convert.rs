//! Between the shim's arrays and eqmir's functions.

use eqmir::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Name, Operand, Origin, Reg, RegFlags, RegOperand,
    Symbolic, SymbolicKind, VReg,
};

use crate::raw::{
    Host, Kind, Link, NONE, RawBlock, RawEdge, RawFunction, RawInstr, RawOperand, Slice,
};
use crate::words::{ResultWords, with_words};

pub fn import(raw: &RawFunction) -> MachineFunction {
    with_words(raw, |known| read(raw, &known.names))
}

fn read(raw: &RawFunction, words: &[Name]) -> MachineFunction {
    let mut function = MachineFunction::new(&raw.name.text());
    for pair in raw.attributes.get().chunks_exact(2) {
        function.set_attribute(&pair[0].text(), &pair[1].text());
    }
    let (no_class, no_register) = (Name::from("_"), Name::from("noreg"));
    let class = |&word: &u32| words.get(word as usize).copied().unwrap_or(no_class);
    let registers: Vec<VReg> =
        raw.classes.get().iter().map(|word| function.add_register(class(word))).collect();
    let blocks: Vec<BlockId> = raw.blocks.get().iter().map(|_| function.add_block()).collect();
    let operand = |raw: &RawOperand| {
        let index = raw.value as usize;
        let symbolic = |kind| Operand::Symbolic(Symbolic::new(kind, &format!("#{index}")));
        let reg = match raw.kind {
            Kind::Virtual => Reg::Virtual(registers[index]),
            Kind::Physical if words[index] == no_register => Reg::None,
            Kind::Physical => Reg::Physical(words[index]),
            Kind::Imm => return Operand::Imm(raw.value),
            Kind::Block => return Operand::Block(blocks[index]),
            Kind::SubRegIndex => return Operand::SubRegIndex(words[index]),
            Kind::FrameIndex => return symbolic(SymbolicKind::FrameIndex),
            Kind::Address => return symbolic(SymbolicKind::Address),
            Kind::RegisterMask => return symbolic(SymbolicKind::RegisterMask),
            Kind::Other => return symbolic(SymbolicKind::Other),
        };
        let whole = RegOperand::new(reg, RegFlags::from_bits_truncate(raw.flags));
        words.get(raw.subreg as usize).map_or(whole, |&index| whole.with_subreg(index)).into()
    };
    let (mut edges, mut live_ins) = (raw.edges.get().iter(), raw.live_ins.get().iter());
    let (mut instrs, mut operands) = (raw.instrs.get().iter(), raw.operands.get());
    for (&block, raw) in blocks.iter().zip(raw.blocks.get()) {
        function.clear_successors(block);
        for edge in edges.by_ref().take(raw.edges as usize) {
            function.add_successor(block, blocks[edge.to as usize], Some(edge.probability));
        }
        for &word in live_ins.by_ref().take(raw.live_ins as usize) {
            function.add_live_in(block, words[word as usize]);
        }
        for raw in instrs.by_ref().take(raw.instrs as usize) {
            let own = operands.split_off(..raw.operands as usize).unwrap_or_default();
            let instr = Instr::new(words[raw.opcode as usize], own.iter().map(operand));
            let instr =
                instr.with_flags(InstrFlags::from_bits_retain(raw.flags)).with_origin(raw.origin);
            function.push(block, if raw.link == Link::Fixed { instr.fixed() } else { instr });
        }
    }
    function
}

fn raw_operand(words: &mut ResultWords, operand: &Operand) -> RawOperand {
    let plain = |kind, value: i64| RawOperand { kind, flags: 0, subreg: NONE, value };
    match operand {
        Operand::Reg(register) => {
            let whole = match register.reg() {
                Reg::Virtual(vreg) => plain(Kind::Virtual, vreg.index() as i64),
                Reg::Physical(name) => plain(Kind::Physical, words.number(name).into()),
                _ => plain(Kind::Physical, words.number("noreg".into()).into()),
            };
            RawOperand {
                flags: register.flags().bits(),
                subreg: register.subreg().map_or(NONE, |index| words.number(index)),
                ..whole
            }
        }
        Operand::Imm(value) => plain(Kind::Imm, *value),
        Operand::Block(block) => plain(Kind::Block, block.index() as i64),
        Operand::SubRegIndex(index) => plain(Kind::SubRegIndex, words.number(*index).into()),
        Operand::Symbolic(symbolic)
            if let Some(Ok(number)) = symbolic.text().strip_prefix('#').map(str::parse) =>
        {
            plain(Kind::Other, number)
        }
        other => panic!("the operand {other:?} did not come from LLVM"),
    }
}

/// Has the shim make its function, which was imported as `input`, into `result`.
pub fn export(input: &RawFunction, result: &MachineFunction, host: &Host) {
    with_words(input, |known| write((input, result), &mut ResultWords::new(known), host));
}

fn write((input, result): (&RawFunction, &MachineFunction), words: &mut ResultWords, host: &Host) {
    let starts = input
        .instrs
        .get()
        .iter()
        .scan(0, |end, instr| Some(std::mem::replace(end, *end + instr.operands as usize)));
    let starts: Vec<usize> = starts.collect();
    let is_same = |new: &RawInstr, operands: &[RawOperand]| {
        let (old, start) = (&input.instrs.get()[new.origin as usize], starts[new.origin as usize]);
        let is_equal = |(old, new): (&RawOperand, &RawOperand)| {
            let kind = (old.kind as u16).min(Kind::FrameIndex as u16)
                == (new.kind as u16).min(Kind::FrameIndex as u16);
            kind && (old.flags, old.subreg, old.value) == (new.flags, new.subreg, new.value)
        };
        (old.opcode, old.flags, old.operands) == (new.opcode, new.flags, new.operands)
            && input.operands.get()[start..].iter().zip(operands).all(is_equal)
    };

    let no_class = Name::from("_");
    let classes = result.registers().map(|vreg| {
        let class = result
            .register_class(vreg)
            .filter(|&class| class != no_class)
            .map_or(NONE, |class| words.number(class));
        if input.classes.get().get(vreg.index()) == Some(&class) { NONE } else { class }
    });
    let classes: Vec<u32> = classes.collect();
    let (mut blocks, mut edges, mut instrs, mut operands) = (
        Vec::new(),
        Vec::new(),
        Vec::with_capacity(input.instrs.get().len()),
        Vec::with_capacity(input.operands.get().len()),
    );
    for block in result.blocks() {
        let first_edge = edges.len();
        edges.extend(result.successors(block).map(|(to, probability)| RawEdge {
            to: to.index() as u32,
            probability: probability.unwrap_or(NONE),
        }));
        let (id, count) = (block.index() as u32, result.instrs(block).len() as u32);
        blocks.push(RawBlock {
            id,
            instrs: count,
            edges: (edges.len() - first_edge) as u32,
            live_ins: 0,
        });
        for instr in result.instrs(block) {
            let first = operands.len();
            operands.extend(instr.operands().iter().map(|operand| raw_operand(words, operand)));
            let (link, origin) = match instr.origin() {
                Some(Origin::Is(number)) => (Link::Changed, number),
                Some(Origin::Beside(number)) => (Link::Beside, number),
                _ => (Link::New, NONE),
            };
            let raw = RawInstr {
                opcode: words.number(instr.opcode()),
                flags: instr.flags().bits(),
                operands: instr.operands().len() as u32,
                origin,
                link,
            };
            instrs.push(if link == Link::Changed && is_same(&raw, &operands[first..]) {
                RawInstr { link: Link::Same, ..raw }
            } else {
                raw
            });
        }
    }
    host.apply(&RawFunction {
        name: input.name,
        attributes: Slice::new(&[]),
        words: Slice::new(&words.spellings),
        classes: Slice::new(&classes),
        live_ins: Slice::new(&[]),
        blocks: Slice::new(&blocks),
        edges: Slice::new(&edges),
        instrs: Slice::new(&instrs),
        operands: Slice::new(&operands),
    });
}
