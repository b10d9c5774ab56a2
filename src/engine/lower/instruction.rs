//! Lowers an instruction whose operands are what its description says.

use smallvec::SmallVec;

use super::{Lowering, tokens_for};
use crate::engine::egraph::{Clobbers, Id, Node, Op, Owner, Site, SiteKind, SiteResult, Tokens};
use crate::lang::rules::Head;
use crate::lang::semantics::TermInput;
use crate::machine::{Bank, BuiltIns, OpcodeInfo, OperandInfo, Role, Shape, Traits};
use crate::mir::{Instr, Operand, Reg, RegOperand};
use crate::support::bits::Bits;

impl Lowering<'_> {
    /// The children of an instruction whose operands are just what its description says.
    pub(super) fn children(
        &mut self,
        instr: &Instr,
        info: &OpcodeInfo,
        flag: Option<Id>,
    ) -> Option<SmallVec<[Id; 8]>> {
        let (view, subtarget) = (self.out.view, self.out.view.subtarget);
        let (explicit, implicit) = instr.operands.split_at_checked(info.operands.len())?;
        // LLVM repeats an implicit read when it makes a copy into a move.
        let implicit = match implicit {
            [.., a, b] if a == b && a.as_reg().is_some_and(RegOperand::is_read) => {
                &implicit[..implicit.len() - 1]
            }
            all => all,
        };
        let is_expected = |(operand, expected): (&Operand, &crate::mir::Name)| match operand
            .as_reg()
            .map(|each| each.reg)
        {
            Some(Reg::Physical(found)) => {
                operand.is_implicit()
                    && (found == *expected
                        || found == subtarget.target.implicit_register(*expected))
            }
            _ => false,
        };
        let expected = info.implicit_defs.iter().chain(&info.implicit_uses);
        let is_result = |(operand, expected): (&Operand, &OperandInfo)| {
            let vreg = operand.as_reg().filter(|each| each.is_def()).and_then(RegOperand::vreg);
            vreg.is_some_and(|vreg| {
                view.shape(vreg).bits == expected.bits
                    && view.shape(vreg).bank.overlaps(expected.bank)
            })
        };
        let reads_flag = subtarget.has_role(&info.implicit_uses, Role::Flag);
        let is_regular = !info
            .traits
            .intersects(Traits::VARIADIC | Traits::TERMINATOR | Traits::CALL | Traits::META)
            && implicit.len() == expected.clone().count()
            && implicit.iter().zip(expected).all(is_expected)
            && explicit.iter().zip(&info.operands).take(info.defs).all(is_result)
            && (flag.is_some() || !reads_flag);
        if !is_regular {
            return None;
        }
        let accesses_memory = info.traits.intersects(Traits::LOAD | Traits::STORE);
        let mut children = SmallVec::new();
        for (index, (operand, expected)) in
            explicit.iter().zip(&info.operands).enumerate().skip(info.defs)
        {
            let names_flag = matches!(operand.as_reg(), Some(RegOperand { reg: Reg::Physical(name), .. })
                if subtarget.role(*name) == Some(Role::Flag));
            children.push(match names_flag {
                true if info.flag_result == Some(index) => {
                    self.out.graph.constant(0, expected.bits)
                }
                true => flag.filter(|_| self.tests_condition(info, index))?,
                false => self.child(operand, expected, accesses_memory)?,
            });
        }
        children.extend(flag.filter(|_| reads_flag));
        Some(children)
    }

    /// Whether the semantics read this operand. Most say nothing of an instruction whose condition fails.
    fn tests_condition(&self, info: &OpcodeInfo, operand: usize) -> bool {
        let definition = self.out.graph.book.definition(info.id);
        definition.is_some_and(|it| it.reads(TermInput::Operand(operand as u16)))
    }

    fn child(
        &mut self,
        operand: &Operand,
        expected: &OperandInfo,
        accesses_memory: bool,
    ) -> Option<Id> {
        let subtarget = self.out.view.subtarget;
        let class = match operand {
            Operand::Imm(value) => {
                let bits = subtarget.target.immediate_bits(expected, *value);
                let fits = expected.bits == 64
                    || expected.bits < 64 && matches!(*value >> expected.bits, 0 | -1);
                if fits && expected.splat_bits.is_none_or(|each| each == expected.bits) {
                    return Some(self.out.graph.constant(bits, expected.bits));
                }
                return Some(self.out.graph.operand(operand, expected.bits));
            }
            Operand::Reg(register) if register.is_def() || register.is_implicit() => return None,
            Operand::Reg(RegOperand { reg: Reg::None, .. }) if expected.is_optional_register => {
                return Some(self.out.graph.constant(0, expected.bits));
            }
            Operand::Reg(register @ RegOperand { reg: Reg::Virtual(_), .. }) => {
                self.read(register)?
            }
            Operand::Reg(RegOperand { reg: Reg::Physical(name), .. })
                if Some(*name) == subtarget.register_for(Role::Lanes) =>
            {
                let shape = Shape { bank: Bank::NONE, bits: subtarget.lanes };
                let tokens = Tokens::of_lanes(self.tokens.lanes);
                self.out.graph.add(Node { tokens, ..Node::new(Op::Lanes, shape, &[]) })
            }
            Operand::Reg(RegOperand { reg: Reg::Physical(name), .. })
                if let Some(value) = subtarget.target.constant_register(*name) =>
            {
                let class = self.out.graph.operand(operand, expected.bits);
                self.out.graph[class].learn(Bits::exact(value.into()).into());
                return Some(class);
            }
            // Only an address may be in a physical register, such as the stack's descriptor.
            Operand::Reg(RegOperand { reg: Reg::Physical(name), .. })
                if !accesses_memory || subtarget.role(*name).is_some() =>
            {
                return None;
            }
            Operand::Block(_) => return None,
            _ => return Some(self.out.graph.operand(operand, expected.bits)),
        };
        let facts = &mut self.out.graph[class];
        facts.uses += 1;
        let (found, low) = (facts.shape, facts.known.slice(0, expected.bits));
        expected.class?;
        // A 16-bit operand may name all of a register that has no halves, and reads its low bits.
        if found.bits > expected.bits && low.unknown == 0 {
            let shape = Shape { bits: expected.bits, ..found };
            return Some(self.add(Node::new(Op::Head(Head::Part(0)), shape, &[class])));
        }
        (found.bits == expected.bits).then_some(class)
    }

    /// For an instruction that gets no node, what it reads where the tables allow constants too.
    pub(super) fn note_bare_reads(&mut self, instr: &Instr, info: &OpcodeInfo) {
        let explicit = instr.operands.iter().take_while(|operand| !operand.is_implicit()).count();
        if explicit != info.operands.len() || info.traits.intersects(Traits::CALL | Traits::META) {
            return;
        }
        for (index, described) in info.operands.iter().enumerate().skip(info.defs) {
            if let Operand::Reg(register) = &instr.operands[index]
                && described.takes_constants()
                && let Some(class) = self.read(register)
                && self.out.graph[class].shape.bits >= described.bits
            {
                self.out.bare_reads.entry(self.site).or_default().push((index, class));
            }
        }
    }

    /// Gives the address of a small constant a node with its contents, which only rules read.
    fn note_table(&mut self, instr: &Instr, address: Id) {
        let graph = &mut self.out.graph;
        let Some(Operand::Symbolic(symbol)) = instr.operands.get(1) else { return };
        let is_wanted = graph.book.library.built_ins.contains(BuiltIns::INPUT_PROMISES);
        let Some(contents) = self.out.view.function.table(symbol).filter(|_| is_wanted) else {
            return;
        };
        let words =
            [0, 32, 64, 96].map(|at| graph.constant(u128::from_le_bytes(contents) >> at, 32));
        // Two tables with the same contents are still two addresses.
        let node = Node::new(Op::Head(Head::Table), graph[address].shape, &words);
        let table = graph.add(Node { owner: Owner::Refines(address), ..node });
        graph.union(address, table);
    }

    pub(super) fn instruction(
        &mut self,
        site: &mut Site,
        instr: &Instr,
        info: &OpcodeInfo,
        children: &[Id],
    ) {
        let (view, graph) = (self.out.view, &self.out.graph);
        let names_lanes = children.iter().any(|&child| graph[child].leaf == Some(Op::Lanes));
        let later = view.subtarget.target.later_passes().filter(|_| names_lanes);
        if site.kind == SiteKind::Pure
            && later.is_some_and(|each| each.needs_form(info, &graph.args(info, children)))
        {
            site.kind = SiteKind::Pinned;
        }
        let owner =
            if site.kind == SiteKind::Pure { Owner::Shared } else { Owner::Site(self.site) };
        let keeps_flag = (site.writes & site.live_after).contains(Clobbers::FLAG);
        let results = instr.defs().map(Some).chain(keeps_flag.then_some(None)).enumerate();
        let mut results: SmallVec<[_; 2]> = results
            .filter(|(_, vreg)| vreg.is_none_or(|vreg| self.def_use.reads(vreg) > 0))
            .collect();
        // An effect has a node even if nothing reads it.
        let is_unread = results.is_empty();
        results.extend(is_unread.then(|| (0, instr.defs().next())));
        let flags = view.flags(instr) - self.out.graph.book.dropped_flags();
        for (result, vreg) in results {
            let shape =
                vreg.map_or(view.subtarget.result_shape(info, result), |vreg| view.shape(vreg));
            let op = Op::Head(Head::Instr { opcode: info.id, result: result as u8 });
            let mut tokens = tokens_for(&self.out.graph, info, shape, children, self.tokens);
            if site.kind == SiteKind::Load {
                tokens.memory = self.memory_token(instr);
            }
            let node = Node { flags, tokens, owner, ..Node::new(op, shape, children) };
            let id = self.add_node(node);
            let class = self.out.graph.find(id);
            site.node.get_or_insert(id);
            if view.subtarget.target.gives_address(info) && result == 0 {
                self.note_table(instr, class);
            }
            match vreg {
                Some(vreg) => self.define(site, vreg, class),
                None => {
                    site.results.extend((!is_unread).then_some(SiteResult { vreg: None, class }))
                }
            }
        }
    }
}
