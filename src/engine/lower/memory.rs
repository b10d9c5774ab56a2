//! Follows memory through a function, so that plain loads can be values and stores be merged.
//!
//! The token for memory is new after anything that may write it, and wherever paths meet. So a loop
//! reads memory afresh on each trip, whatever its loads are marked as.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lowering;
use crate::analysis::aliasing::are_apart;
use crate::engine::egraph::{Id, Node, Op, Owner, PlainAccess, Site, SiteId, SiteKind, promised};
use crate::lang::rules::Head;
use crate::lang::semantics::{Prim, RangeEvaluator, TermInput};
use crate::machine::{BuiltIns, OpcodeInfo, Traits};
use crate::mir::{BlockId, Instr, Promise};
use crate::support::bits::Bits;

/// How many stores in a row can become one.
const MAX_RUN: usize = 4;

#[derive(Default)]
pub(super) struct MemoryState<'a> {
    token: u32,
    last_token: u32,
    at_end: FxHashMap<BlockId, u32>,
    /// The first load of each value, as a node without its owner.
    loads: FxHashMap<Node, Id>,
    /// The latest stores, which could all wait until here.
    run: SmallVec<[(SiteId, &'a Instr); MAX_RUN]>,
}

impl MemoryState<'_> {
    pub fn enter(&mut self, predecessors: &[BlockId]) {
        self.run.clear();
        match predecessors {
            [only] if let Some(&token) = self.at_end.get(only) => self.token = token,
            _ => self.renew(),
        }
    }

    pub fn leave(&mut self, block: BlockId) {
        self.at_end.insert(block, self.token);
    }

    fn renew(&mut self) {
        self.last_token += 1;
        self.token = self.last_token;
    }
}

impl<'a> Lowering<'a> {
    /// Whether the instruction does nothing but this kind of access, which is neither volatile nor atomic.
    pub(super) fn is_plain(&self, instr: &Instr, info: &OpcodeInfo, kind: Traits) -> bool {
        let book = self.out.graph.book;
        info.traits & (Traits::EFFECTS | Traits::CONVERGENT) == kind
            && info.defs == usize::from(kind == Traits::LOAD)
            && instr.plain_access().is_some_and(|it| book.subtarget.target.is_contiguous(info, it))
            && book.library.built_ins.contains(BuiltIns::MEMORY_VALUES)
            && book.has_definition(info)
    }

    /// The token for a plain load. Constants need none.
    pub(super) fn memory_token(&self, instr: &Instr) -> u32 {
        let is_constant = instr.plain_access().is_some_and(|access| access.is_constant_load());
        if is_constant { 0 } else { self.memory.token }
    }

    /// Notes what the newest site does with memory.
    pub(super) fn follow_memory(&mut self, instr: &'a Instr, site: &Site) {
        let view = self.out.view;
        let info = view.info(instr);
        if site.kind == SiteKind::Load {
            let is_apart = |store: &(SiteId, &Instr)| are_apart(view.subtarget, instr, store.1);
            if !self.memory.run.iter().all(is_apart) {
                self.memory.run.clear();
            }
            self.add_load(instr, site);
            return;
        }
        let is_store = site.node.is_some()
            && info.is_some_and(|info| self.is_plain(instr, info, Traits::STORE));
        let is_harmless = site.kind != SiteKind::Effect && !view.has_trait(instr, Traits::EFFECTS)
            || instr.is_phi()
            || view.has_trait(instr, Traits::BRANCH);
        if !is_harmless {
            self.memory.renew();
        }
        if is_store {
            let previous = self.memory.run.last().map(|store| store.0);
            self.add_access(instr, site, previous);
            self.memory.run.push((self.site, instr));
            if self.memory.run.len() > MAX_RUN {
                self.memory.run.remove(0);
            }
        } else if !is_harmless {
            self.memory.run.clear();
        }
    }

    fn add_access(&mut self, instr: &Instr, site: &Site, previous: Option<SiteId>) {
        let Some((class, &access)) = site.node.zip(instr.plain_access()) else { return };
        let plain = PlainAccess { access, class, place: (site.block, site.tokens.lanes), previous };
        self.out.graph.accesses.plain.insert(self.site, plain);
    }

    /// Joins the load with an earlier one of the same bytes.
    fn add_load(&mut self, instr: &Instr, site: &Site) {
        let Some(class) = site.node else { return };
        self.add_access(instr, site, None);
        let node = Node { owner: Owner::Shared, ..self.out.graph.node(class).clone() };
        if let Some(access) = instr.plain_access().filter(|it| it.promise != Promise::default()) {
            self.keep_promise(class, &node, access.promise);
        }
        let first = *self.memory.loads.entry(node).or_insert(class);
        self.out.graph.union(first, class);
    }

    fn keep_promise(&mut self, class: Id, node: &Node, promise: Promise) {
        let graph = &mut self.out.graph;
        let Op::Head(Head::Instr { opcode, .. }) = node.op else { return };
        let Some(definition) = graph.book.definition(opcode) else { return };
        let Some(term) = definition.result(&graph.book.subtarget, 0) else { return };
        if definition.accesses.len() != 1
            || !graph.book.library.built_ins.contains(BuiltIns::INPUT_PROMISES)
        {
            return;
        }
        let known =
            RangeEvaluator::default().eval(&definition.terms, term, |input, bits| match input {
                TermInput::Loaded(_) => promised(promise, bits),
                _ => Bits::unknown(bits).into(),
            });
        graph[class].learn(known.reduced(node.shape.bits));
        if matches!(definition.terms[term].prim, Prim::Input(TermInput::Loaded(_))) {
            graph.promises.insert(class, promise);
        }
    }
}
