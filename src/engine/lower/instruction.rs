//! Lowers an instruction whose operands are what its description says.

use smallvec::SmallVec;

use super::{Lowering, tokens_for};
use crate::engine::egraph::{Clobbers, Id, Node, Op, Owner, Site, SiteKind, SiteResult, Tokens};
use crate::lang::rules::Head;
use crate::machine::{Bank, OpcodeInfo, OperandInfo, Role, Shape, Traits};
use crate::mir::{Instr, Operand, Reg, RegOperand};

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
        let is_regular = !info
            .traits
            .intersects(Traits::VARIADIC | Traits::TERMINATOR | Traits::CALL | Traits::META)
            && implicit.len() == expected.clone().count()
            && implicit.iter().zip(expected).all(is_expected)
            && explicit.iter().zip(&info.operands).take(info.defs).all(is_result)
            && flag.is_some() == subtarget.has_role(&info.implicit_uses, Role::Flag);
        if !is_regular {
            return None;
        }
        let accesses_memory = info.traits.intersects(Traits::LOAD | Traits::STORE);
        let mut children = SmallVec::new();
        for (operand, expected) in explicit[info.defs..].iter().zip(info.sources()) {
            children.push(self.child(operand, expected, accesses_memory)?);
        }
        children.extend(flag);
        Some(children)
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
                let tokens = Tokens { lanes: self.tokens.lanes, mode: 0 };
                self.out.graph.add(Node { tokens, ..Node::new(Op::Lanes, shape, &[]) })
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
            let tokens = tokens_for(&self.out.graph, info, shape, children, self.tokens);
            let node = Node { flags, tokens, owner, ..Node::new(op, shape, children) };
            let id = self.add_node(node);
            let class = self.out.graph.find(id);
            site.node.get_or_insert(id);
            match vreg {
                Some(vreg) => self.define(site, vreg, class),
                None => {
                    site.results.extend((!is_unread).then_some(SiteResult { vreg: None, class }))
                }
            }
        }
    }
}
