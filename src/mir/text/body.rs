//! Parses a function's body: blocks and the lines of instructions in them.

use std::num::NonZeroU32;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::mir::instr::Annotations;
use crate::mir::scan::{find_outside, split_commas, split_while, split_word};
use crate::mir::{
    Block, BlockId, Instr, InstrFlags, Label, MachineFunction, Name, Operand, RegFlags, VReg,
};
use crate::support::error::{Error, Source};
use crate::support::index::IndexVec;

/// The largest number of a register or a block.
pub(super) const MAX_NUMBER: u32 = 1 << 30;

/// The keywords that end an instruction's operands, and whether they tie something to it.
const ATTRIBUTES: [(&str, bool); 9] = [
    ("debug-location", false),
    ("mmra", false),
    ("pcsections", false),
    ("heap-alloc-marker", false),
    ("cfi-type", false),
    ("pre-instr-symbol", true),
    ("post-instr-symbol", true),
    ("deactivation-symbol", true),
    ("debug-instr-number", true),
];

pub(super) struct BodyParser<'a> {
    pub source: &'a Arc<Source>,
    pub function: MachineFunction,
    pub registers: FxHashMap<Label, VReg>,
    pub blocks: FxHashMap<u32, BlockId>,
    /// Where each register is first read, and whether anything defines it.
    pub mentions: IndexVec<VReg, (Option<&'a str>, bool)>,
    /// Spares the global table, and its lock, a visit for each word.
    names: FxHashMap<&'a str, Name>,
}

impl<'a> BodyParser<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self {
            source,
            function: MachineFunction::new(""),
            registers: FxHashMap::default(),
            blocks: FxHashMap::default(),
            mentions: IndexVec::default(),
            names: FxHashMap::default(),
        }
    }

    pub fn name(&mut self, word: &'a str) -> Name {
        *self.names.entry(word).or_insert_with(|| word.into())
    }

    /// Records an entry of the `registers:` list.
    pub fn declare(&mut self, id: i64, class: &str, rest: &str, at: &str) -> Result<(), Error> {
        let number = u32::try_from(id).ok().filter(|&number| number <= MAX_NUMBER);
        let number =
            number.ok_or_else(|| self.source.error_at(at, format!("bad register id {id}")))?;
        let vreg = self.register(Label::Number(number));
        let info = &mut self.function.registers[vreg];
        if info.declaration.replace(rest.into()).is_some() {
            return Err(self.source.error_at(at, format!("register {id} is declared twice")));
        }
        info.class = Some(class.into());
        Ok(())
    }

    /// Keeps new registers clear of those that only an entry outside the body mentions.
    pub fn reserve_numbers_in(&mut self, entry: &str) {
        let digits =
            entry.split('%').skip(1).map(|rest| split_while(rest, |c| c.is_ascii_digit()).0);
        let numbers = digits.filter_map(|digits| digits.parse::<u32>().ok());
        let next = &mut self.function.next_register_number;
        *next = numbers.fold(*next, |next, number| next.max(number.min(MAX_NUMBER) + 1));
    }

    pub fn parse(mut self, body: &'a str) -> Result<MachineFunction, Error> {
        let lines = body.lines().map(|line| self.split_comment(line.trim()));
        let lines: Vec<(&str, Option<&str>)> = lines.collect::<Result<_, _>>()?;
        for (line, _) in lines.iter().filter(|(line, _)| line.starts_with("bb.")) {
            self.declare_block(line)?;
        }
        let mut blocks = self.function.layout.clone().into_iter();
        let (mut current, mut open_bundle, mut comments) = (None, None, Vec::new());
        for (line, comment) in lines {
            let is_instr =
                !["bb.", "successors:", "liveins:", "}"].iter().any(|w| line.starts_with(w));
            if line.is_empty() || !is_instr {
                comments.extend(comment.map(Box::from));
            }
            if line.is_empty() {
                continue;
            }
            if line.starts_with("bb.") && open_bundle.is_none() {
                current = blocks.next();
            }
            let block = current.ok_or_else(|| {
                self.source.error_at(line, "expected a block label, such as `bb.0:`")
            })?;
            if line.starts_with("bb.") {
                self.function.blocks[block].comments_above = std::mem::take(&mut comments);
            } else if let Some(list) = line.strip_prefix("successors:") {
                self.successors(block, list)?;
            } else if let Some(list) = line.strip_prefix("liveins:") {
                self.live_ins(block, list)?;
            } else if line == "}" {
                open_bundle
                    .take()
                    .ok_or_else(|| self.source.error_at(line, "no bundle is open"))?;
            } else {
                let header = line.strip_suffix('{').filter(|_| open_bundle.is_none());
                let annotations = Annotations {
                    comments_above: std::mem::take(&mut comments),
                    comment_after: comment.map(Box::from),
                    ..Annotations::default()
                };
                let mut instr = self.instr(header.unwrap_or(line).trim_end(), annotations)?;
                instr.flags.set(InstrFlags::BUNDLED, open_bundle.is_some());
                open_bundle = open_bundle.or(header.map(|header| &line[header.len()..]));
                self.function.push(block, instr);
            }
        }
        if let Some(brace) = open_bundle {
            return Err(self.source.error_at(brace, "this bundle is never closed"));
        }
        if let Some((read, _)) =
            self.mentions.iter().find(|(read, defined)| read.is_some() && !defined)
        {
            let read = read.unwrap_or_default();
            return Err(self.source.error_at(read, format!("register `{read}` is never defined")));
        }
        self.function.comments_below = comments;
        self.function.source.0 = Some(self.source.clone());
        Ok(self.function)
    }

    fn split_comment(&self, line: &'a str) -> Result<(&'a str, Option<&'a str>), Error> {
        // The braces of a bundle close on another line.
        let is_brace = |at: usize, byte| {
            matches!(byte, b'{' | b'}')
                && matches!(line[at + 1..].trim_start().bytes().next(), None | Some(b';'))
        };
        let found =
            find_outside(line, |at, byte| byte == b';' || is_brace(at, byte)).map_err(|at| {
                self.source.error_at(&line[at..=at], format!("unmatched `{}`", &line[at..=at]))
            })?;
        Ok(match found.and_then(|at| Some(at + line[at..].find(';')?)) {
            Some(at) => (line[..at].trim_end(), Some(&line[at..])),
            None => (line, None),
        })
    }

    fn declare_block(&mut self, line: &'a str) -> Result<(), Error> {
        let (digits, rest) = split_while(&line["bb.".len()..], |c| c.is_ascii_digit());
        let number = digits.parse::<u32>().ok().filter(|&number| number <= MAX_NUMBER);
        let (Some(number), Some(title)) = (number, rest.strip_suffix(':')) else {
            return Err(self.source.error_at(line, "expected a block label, such as `bb.0:`"));
        };
        let id =
            self.function.blocks.push(Block { number, title: title.into(), ..Block::default() });
        self.function.layout.push(id);
        self.function.next_block_number = self.function.next_block_number.max(number + 1);
        match self.blocks.insert(number, id) {
            Some(_) => Err(self.source.error_at(line, format!("block {number} is defined twice"))),
            None => Ok(()),
        }
    }

    fn successors(&mut self, block: BlockId, list: &'a str) -> Result<(), Error> {
        self.function.blocks[block].successors.get_or_insert_default();
        for item in split_commas(list) {
            let (target, probability) =
                match item.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) {
                    Some((target, text)) => {
                        let parsed = match text.strip_prefix("0x") {
                            Some(hex) => u32::from_str_radix(hex, 16),
                            None => text.parse(),
                        };
                        (
                            target,
                            Some(parsed.map_err(|_| {
                                self.source.error_at(text, "expected a probability")
                            })?),
                        )
                    }
                    None => (item, None),
                };
            let successor = self.block_reference(target)?;
            self.function.add_successor(block, successor, probability);
        }
        Ok(())
    }

    fn live_ins(&mut self, block: BlockId, list: &'a str) -> Result<(), Error> {
        for item in split_commas(list) {
            let register = item.strip_prefix('$');
            let register = register
                .ok_or_else(|| self.source.error_at(item, "expected a physical register"))?;
            let (name, mask) =
                register.split_once(':').map_or((register, None), |(n, m)| (n, Some(m.into())));
            let name = self.name(name);
            self.function.blocks[block].live_ins.push((name, mask));
        }
        Ok(())
    }

    fn instr(&mut self, line: &'a str, mut annotations: Annotations) -> Result<Instr, Error> {
        let find = |wanted: &dyn Fn(usize, u8) -> bool| find_outside(line, wanted).ok().flatten();
        let memory = find(&|at, byte| byte == b':' && line[at..].starts_with("::"));
        annotations.memory = memory.map(|at| line[at + 2..].trim().into());
        let end = memory.unwrap_or(line.len());
        let equals = find(&|_, byte| byte == b'=').filter(|&at| at < end);

        let mut operands = Vec::new();
        for item in split_commas(&line[..equals.unwrap_or(0)]) {
            operands.push(self.register_operand(item, RegFlags::DEF, true)?.into());
        }
        let mut flags = InstrFlags::empty();
        let (mut word, mut rest) =
            split_word(line[equals.map_or(0, |at| at + 1)..end].trim_start());
        while let Some(flag) = InstrFlags::from_keyword(word) {
            flags |= flag;
            (word, rest) = split_word(rest);
        }
        let is_opcode = word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_opcode {
            return Err(self.source.error_at(word, "expected an opcode"));
        }
        let mut instr = Instr::new(self.name(word), []).with_flags(flags);
        let is_debug = instr.is_debug();
        for item in split_commas(rest) {
            let (keyword, value) = split_word(item);
            match ATTRIBUTES.iter().find(|(attribute, _)| *attribute == keyword) {
                Some(("debug-location", _)) => annotations.debug_location = Some(value.into()),
                // llc prints this and cannot read it. Without it, memory is ordered more strictly.
                Some(("mmra", _)) => {}
                Some((_, fixes)) => {
                    instr.fixed |= fixes;
                    annotations.attributes.push(item.into());
                }
                None => {
                    let comment = item.ends_with("*/").then(|| item.find("/*")).flatten();
                    let (text, comment) = item.split_at(comment.unwrap_or(item.len()));
                    if !comment.is_empty() {
                        annotations.operand_comments.push((operands.len(), comment.into()));
                    }
                    let operand: Operand = self.operand(text.trim_end(), !is_debug)?;
                    operands.push(operand);
                }
            }
        }
        instr.operands = operands.into_iter().collect();
        instr.offset.0 =
            u32::try_from(self.source.span_of(line).start).ok().and_then(NonZeroU32::new);
        instr.annotations = (annotations != Annotations::default()).then(|| Arc::new(annotations));
        Ok(instr)
    }
}
