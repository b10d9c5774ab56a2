//! Vectors that are given only some of their lanes.
//!
//! Where writing a lane stalls, such a vector is better written whole, and its undefined lanes may
//! hold anything. Rules prove equalities and cannot make that choice, so it is made here: the vector
//! gets a second node, a full sequence that refines it, for the rules to work on.

use smallvec::SmallVec;

use crate::engine::egraph::{Graph, Id, Node, Op, Owner};
use crate::lang::rules::Head;
use crate::machine::Shape;

/// What is in each lane, lowest first.
pub(super) type VectorParts = SmallVec<[Option<Id>; 4]>;

/// The register that the lanes would be a part of, each in its own place, and that part's offset.
fn origin(graph: &Graph, lanes: &VectorParts, whole: Shape) -> Option<(Id, u16)> {
    let bits = whole.bits / lanes.len() as u16;
    let mut origins = (0..).zip(lanes).filter_map(|(index, &lane): (u16, _)| {
        let origin = graph.nodes(lane?).iter().find_map(|node| match node.head()? {
            Head::Part(offset) => Some((node.children[0], offset.checked_sub(index * bits)?)),
            _ => None,
        });
        Some(origin.filter(|(_, start)| start % whole.bits == 0))
    });
    let first = origins.next()??;
    origins.all(|each| each == Some(first)).then_some(first)
}

/// The sequence that refines `class`. A hole takes what would save an instruction: its own lane of
/// the register that the others come from, or else a copy of the nearest lane. `add` adds a node.
pub(super) fn fill(
    graph: &mut Graph,
    class: Id,
    lanes: &VectorParts,
    mut add: impl FnMut(&mut Graph, Node) -> Id,
) -> Option<Node> {
    let whole = graph[class].shape;
    let part = Shape { bits: whole.bits / lanes.len() as u16, ..whole };
    let origin = origin(graph, lanes, whole);
    let lane = |index: usize| match (lanes[index], origin) {
        (None, Some((source, start))) => {
            let head = Head::Part(start + index as u16 * part.bits);
            Some(add(graph, Node::new(Op::Head(head), part, &[source])))
        }
        _ => (0..lanes.len()).find_map(|distance| *lanes.get(index ^ distance)?),
    };
    let children: SmallVec<[Id; 4]> = (0..lanes.len()).map(lane).collect::<Option<_>>()?;
    let node = Node::new(Op::Head(Head::Sequence), whole, &children);
    Some(Node { owner: Owner::Refines(class), ..node })
}
