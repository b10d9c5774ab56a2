//! Lowers the instructions that only copy, join and insert registers.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::holes::{self, VectorParts};
use super::{Lowered, Lowering};
use crate::engine::egraph::{Graph, Id, Node, Op};
use crate::lang::rules::Head;
use crate::machine::Shape;
use crate::mir::{Instr, Operand, VReg, name};

/// The register that an instruction defines, its class, and the id of its node if it needs one.
type Structure = (VReg, Id, Option<Id>);

impl Lowering<'_> {
    /// Lowers a `COPY`, `REG_SEQUENCE` or `INSERT_SUBREG`. A copy within one bank needs no node.
    pub(super) fn structural(&mut self, instr: &Instr) -> Option<Structure> {
        let view = self.out.view;
        let count = instr.operands.iter().take_while(|operand| !operand.is_implicit()).count();
        let (explicit, implicit) = instr.operands.split_at(count);
        let vreg = instr.defs().exactly_one().ok().filter(|&vreg| view.class(vreg).is_some())?;
        let shape = view.shape(vreg);
        let is_plain = |operand: &Operand| {
            operand.as_reg().is_some_and(|each| each.vreg().is_none() && !each.is_def())
        };
        if !implicit.iter().all(is_plain) {
            return None;
        }
        let mut read = |operand: &Operand, index: Option<&Operand>| {
            let class = self.read(operand.as_reg()?)?;
            let (offset, bits) = match index {
                Some(Operand::SubRegIndex(index)) => {
                    view.subreg(*index).map(|subreg| (subreg.offset, subreg.bits))?
                }
                Some(_) => return None,
                None => (0, shape.bits),
            };
            let (found, wanted) = (self.out.graph[class].shape, Shape { bits, ..shape });
            let is_undefined = self.partial.get(&class).is_some_and(VectorParts::is_empty);
            let can_copy = view.subtarget.target.copy_size(found.bank, wanted).is_some();
            // Where a half is wanted, LLVM may name the word whose low half it is.
            let is_word = (found.bits, bits) == (32, 16) && (can_copy || is_undefined);
            if offset + bits > shape.bits || !(is_word || found.bits == bits && can_copy) {
                return None;
            }
            let low_half = || Node::new(Op::Head(Head::Part(0)), Shape { bits, ..found }, &[class]);
            Some((offset, bits, if is_word { self.add(low_half()) } else { class }))
        };
        let (head, children): (_, SmallVec<[Id; 8]>) = match explicit.get(1..)? {
            [source] if instr.opcode == name!("COPY") => {
                (Head::Copy, smallvec![read(source, None)?.2])
            }
            [whole, part, index] if instr.opcode == name!("INSERT_SUBREG") => {
                let (whole, (offset, _, part)) = (read(whole, None)?.2, read(part, Some(index))?);
                (Head::Insert(offset), smallvec![whole, part])
            }
            pairs
                if instr.opcode == name!("REG_SEQUENCE")
                    && pairs.len() % 2 == 0
                    && pairs.len() > 2 =>
            {
                let mut parts: SmallVec<[_; 8]> = pairs
                    .iter()
                    .tuples()
                    .map(|(part, index)| read(part, Some(index)))
                    .collect::<Option<_>>()?;
                parts.sort();
                let end = parts
                    .iter()
                    .try_fold(0, |end, &(offset, bits, _)| (offset == end).then_some(end + bits));
                (
                    Head::Sequence,
                    (end == Some(shape.bits)).then(|| parts.iter().map(|part| part.2).collect())?,
                )
            }
            _ => return None,
        };
        if head == Head::Copy && self.out.graph[children[0]].shape == shape {
            return Some((vreg, children[0], None));
        }
        children.iter().for_each(|&child| self.out.graph[child].uses += 1);
        let id = self.add_node(Node::new(Op::Head(head), shape, &children));
        Some((vreg, self.out.graph.find(id), Some(id)))
    }

    /// The lanes that a `REG_SEQUENCE` or `INSERT_SUBREG` gives, if writing them stalls and it
    /// starts from an undefined register.
    pub(super) fn written_lanes(&mut self, instr: &Instr, whole: Shape) -> Option<VectorParts> {
        let view = self.out.view;
        let (base, pairs) = instr
            .operands
            .get(1..)?
            .split_at_checked((instr.opcode == name!("INSERT_SUBREG")).into())?;
        let subreg = |index: &Operand| match index {
            Operand::SubRegIndex(index) => view.subreg(*index),
            _ => None,
        };
        let bits = subreg(pairs.get(1)?)?.bits;
        if pairs.len() % 2 != 0 || !view.subtarget.target.stalls_on_part(whole, bits) {
            return None;
        }
        let mut lanes = match base.first().and_then(Operand::as_reg).filter(|base| base.is_read()) {
            Some(base) => {
                let class = self.read(base)?;
                self.partial.get(&class)?.clone()
            }
            None => VectorParts::new(),
        };
        lanes.resize((whole.bits / bits).into(), None);
        for (part, index) in pairs.iter().tuples() {
            let (part, index) = (part.as_reg()?, subreg(index).filter(|each| each.bits == bits)?);
            let class = if part.is_read() { Some(self.read(part)?) } else { None };
            if class.is_some_and(|class| self.out.graph[class].shape.bits != bits) {
                return None;
            }
            *lanes.get_mut(usize::from(index.offset / bits))? =
                class.filter(|class| !self.partial.contains_key(class));
        }
        Some(lanes)
    }

    /// `exact` is what [`structural`](Self::structural) made of the instruction.
    pub(super) fn with_holes_filled(
        &mut self,
        instr: &Instr,
        exact: Option<Structure>,
    ) -> Option<Structure> {
        let Ok(vreg) = instr.defs().exactly_one() else { return exact };
        let shape = self.out.view.shape(vreg);
        let is_whole =
            |lanes: &VectorParts| instr.opcode == name!("REG_SEQUENCE") && !lanes.contains(&None);
        let Some(lanes) = self.written_lanes(instr, shape).filter(|lanes| !is_whole(lanes)) else {
            return exact;
        };
        let (_, class, node) =
            exact.unwrap_or_else(|| (vreg, self.leaf(Op::Register(vreg), shape), None));
        let (Lowered { graph, unvisited, .. }, tokens) = (&mut self.out, self.tokens);
        let mut add = |graph: &mut Graph, node: Node| {
            let (id, is_new) = graph.add_node(node);
            unvisited.extend(is_new.then_some((id, tokens)));
            id
        };
        let filled = holes::fill(graph, class, &lanes, &mut add).map(|node| add(graph, node));
        if let Some(filled) = filled {
            graph.union(class, filled);
        }
        self.partial.insert(class, lanes);
        Some((vreg, class, node.or(filled)))
    }
}
