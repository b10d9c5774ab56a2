//! What a library asserts: each instance of a rule or of a symmetry, on each sample subtarget.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use crate::lang::rules::{Claim, Head, Rulebook, Symmetry, Tree};
use crate::machine::{Opcode, Role, Shape, Subtarget, SubtargetKey};
use crate::support::error::Error;

/// A rule, or a `commutative` or `swapped` form, with all its instances.
pub(super) struct ClaimGroup {
    pub target: &'static str,
    pub name: String,
    pub set: String,
    pub cases: Vec<Case>,
}

/// One instance on one subtarget, not yet compiled.
pub(crate) struct Case {
    pub book: Arc<Rulebook>,
    pub key: SubtargetKey,
    source: ClaimSource,
}

enum ClaimSource {
    Instance(usize),
    Symmetry { opcode: Opcode, other: Symmetry, result: u8 },
}

impl Case {
    /// `None` if the instance is not for this subtarget.
    pub fn claim(&self) -> Result<Option<Claim>, Error> {
        let (opcode, other, result) = match self.source {
            ClaimSource::Symmetry { opcode, ref other, result } => (opcode, other, result),
            ClaimSource::Instance(instance) => {
                return Ok(self.book.compile_rule(instance)?.map(|rule| Claim::rule(&rule)));
            }
        };
        Ok(Some(Claim::symmetry(&self.book.subtarget, opcode, other, result)))
    }

    pub fn is_symmetry(&self) -> bool {
        matches!(self.source, ClaimSource::Symmetry { .. })
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subtarget = &self.book.subtarget;
        let row = match &self.source {
            ClaimSource::Symmetry { opcode, .. } => subtarget.info(*opcode).text.into(),
            ClaimSource::Instance(instance) => {
                let instance = self.book.library.instance(*instance);
                format!("{}{}", instance.bindings, if instance.is_reversed { " <=" } else { "" })
            }
        };
        if !row.is_empty() {
            write!(f, "for {} ", row.trim_start())?;
        }
        write!(f, "on {}", format!("{} {}", subtarget.cpu, self.key.features).trim_end())
    }
}

/// Whether the tree's value, or its effect, is something that each active lane has for itself.
pub(super) fn is_per_lane(subtarget: &Subtarget, tree: &Tree) -> bool {
    tree.as_node().is_some_and(|node| match node.head {
        Head::Instr { opcode, result } => {
            let info = subtarget.info(opcode);
            match subtarget.result_shape(info, result.into()) {
                Shape { bits: 0, .. } => subtarget.has_role(&info.implicit_uses, Role::Lanes),
                shape => !subtarget.target.is_uniform(shape.bank),
            }
        }
        _ => node.children.iter().any(|child| is_per_lane(subtarget, child)),
    })
}

/// The enabled rules of the books' library, and then its symmetries, in the order of their files.
pub(super) fn subjects(
    books: &[(SubtargetKey, Arc<Rulebook>)],
    shipped_too: bool,
) -> Vec<ClaimGroup> {
    let Some((_, first)) = books.first() else { return Vec::new() };
    let (library, target) = (&first.library, first.library.architecture.name);
    let (mut all, mut instances) = (Vec::new(), library.rule_instances());
    for (id, rule) in library.rules.entries().filter(|(_, rule)| rule.is_enabled) {
        let instances = instances.remove(&id).into_iter().flatten();
        let cases = instances.cartesian_product(books).map(|(instance, (key, book))| Case {
            book: book.clone(),
            key: key.clone(),
            source: ClaimSource::Instance(instance),
        });
        let (name, set) = (rule.name.clone(), rule.set.clone());
        all.push(ClaimGroup { target, name, set, cases: cases.collect() });
    }
    for name in library.symmetric_opcodes() {
        let Some(form) =
            library.symmetries(name).filter(|form| shipped_too || !form.is_shipped()).last()
        else {
            continue;
        };
        let mut cases = Vec::new();
        for (key, book) in books {
            let Some(info) = book.subtarget.opcode(name).filter(|info| info.is_available) else {
                continue;
            };
            let has_implicit = book.subtarget.implicit_result(info).is_some();
            let results = 0..(info.defs + usize::from(has_implicit)).max(1) as u8;
            for (other, result) in book.symmetries(info.id)[1..].iter().cartesian_product(results) {
                let source =
                    ClaimSource::Symmetry { opcode: info.id, other: other.clone(), result };
                cases.push(Case { book: book.clone(), key: key.clone(), source });
            }
        }
        let name = form.form.call().unwrap_or_default().0;
        let set = Path::new(&*form.form.source.name).file_stem().unwrap_or_default();
        let set = set.to_string_lossy().into_owned();
        match all.iter_mut().find(|each| each.name == name && each.set == set) {
            Some(subject) => subject.cases.extend(cases),
            None if cases.is_empty() => {}
            None => all.push(ClaimGroup { target, name: name.into(), set, cases }),
        }
    }
    all
}

/// What became of one instance on one subtarget.
pub(crate) enum Finding {
    Holds,
    /// Its guards never pass.
    Vacuous,
    Fails(String),
    Unknown(String),
}
