//! Reads type-based and scoped alias metadata, and says which accesses it keeps apart.
//!
//! Whatever is missing, malformed or in a form that is not known here proves nothing.

use itertools::Itertools;

use super::EmbeddedIr;
use crate::mir::AliasClasses;
use crate::mir::scan::split_commas;

/// No real type is nested deeper, and a file's types may form a cycle.
const MAX_STEPS: usize = 64;

/// The nodes that one memory operand names, each like `!7`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::mir) struct Metadata {
    pub tag: Option<String>,
    pub scopes: Option<String>,
    pub avoided: Option<String>,
}

/// A type's node, and an offset into that type.
type Step<'a> = (&'a str, u64);

struct Facts<'a> {
    /// From the outermost structure through its fields to the type accessed, and on through that
    /// type's more general ones to a root.
    path: Option<Vec<Step<'a>>>,
    accessed: &'a str,
    /// Each scope with its domain.
    scopes: Vec<(&'a str, &'a str)>,
    avoided: Vec<(&'a str, &'a str)>,
}

/// The class of each of the function's different sets of metadata. There must be at most 64.
pub(in crate::mir) fn classes(
    ir: &EmbeddedIr,
    function: &str,
    all: &[Metadata],
) -> Vec<AliasClasses> {
    let trusts_types = !ir.groups.values().any(|group| group.contains("sanitize_type"));
    let trusts_scopes = declares_scopes_once(ir, function);
    let facts = all.iter().map(|each| Facts::read(ir, each)).collect_vec();
    let are_apart = |a: &Facts, b: &Facts| {
        trusts_types && a.differs_in_type(b) || trusts_scopes && (a.avoids(b) || b.avoids(a))
    };
    let class = |(number, own): (usize, &Facts)| {
        let others = facts.iter().positions(|other| are_apart(own, other));
        let apart = others.filter(|&other| other != number).map(|other| 1_u64 << other).sum();
        AliasClasses { own: 1 << number, apart }
    };
    facts.iter().enumerate().map(class).collect()
}

/// A scope that is declared in a loop says nothing about two trips. The entry block is in none.
fn declares_scopes_once(ir: &EmbeddedIr, function: &str) -> bool {
    ir.function(function).is_some_and(|function| {
        let mut later = function.lines().skip_while(|line| !line.contains("label %"));
        !later.any(|line| line.contains("call void @llvm.experimental.noalias.scope.decl"))
    })
}

fn operands<'a>(ir: &EmbeddedIr<'a>, node: &'a str) -> Option<Vec<&'a str>> {
    Some(split_commas(ir.node(node)?).collect())
}

fn offset(operand: &str) -> Option<u64> {
    operand.strip_prefix("i64 ")?.parse().ok()
}

impl<'a> Facts<'a> {
    fn read(ir: &EmbeddedIr<'a>, metadata: &'a Metadata) -> Self {
        let tag = metadata.tag.as_ref().and_then(|tag| operands(ir, tag)).unwrap_or_default();
        let (path, accessed) = match tag[..] {
            [base, accessed, at, ..] => (offset(at).and_then(|at| path(ir, (base, at))), accessed),
            _ => (None, ""),
        };
        let scopes = |list: &'a Option<String>| {
            let with_domain = |scope| Some((scope, *operands(ir, scope)?.get(1)?));
            operands(ir, list.as_ref()?)?.into_iter().map(with_domain).collect::<Option<Vec<_>>>()
        };
        Self {
            path: path.filter(|path| path.iter().any(|step| step.0 == accessed)),
            accessed,
            scopes: scopes(&metadata.scopes).unwrap_or_default(),
            avoided: scopes(&metadata.avoided).unwrap_or_default(),
        }
    }

    /// Two accesses under one root can only meet if the path of one comes by the start of the other's.
    fn differs_in_type(&self, other: &Self) -> bool {
        let Some((own, others)) = self.path.as_ref().zip(other.path.as_ref()) else { return false };
        let reaches = |from: &[Step], (base, at): Step| {
            let is_whole = [self.accessed, other.accessed].contains(&base);
            from.iter().any(|step| step.0 == base && (is_whole || step.1 == at))
        };
        let root = |path: &[Step<'a>]| path[path.len() - 1].0;
        root(own) == root(others) && !reaches(own, others[0]) && !reaches(others, own[0])
    }

    /// Whether, in some domain, it avoids all the scopes that the other is in.
    fn avoids(&self, other: &Self) -> bool {
        other.scopes.iter().any(|&(_, domain)| {
            let mut alike = other.scopes.iter().filter(|scope| scope.1 == domain);
            alike.all(|scope| self.avoided.contains(scope))
        })
    }
}

/// A type is its name, and then its fields, each with an offset. A scalar's one field is its more general type.
fn path<'a>(ir: &EmbeddedIr<'a>, start: Step<'a>) -> Option<Vec<Step<'a>>> {
    let mut path = vec![start];
    while path.len() < MAX_STEPS {
        let (node, at) = path[path.len() - 1];
        let operands = operands(ir, node)?;
        let (_, fields) = operands.split_first().filter(|it| it.0.starts_with("!\""))?;
        if fields.is_empty() {
            return Some(path);
        }
        let fields = fields.iter().tuples().map(|(&field, start)| Some((field, offset(start)?)));
        let fields: Vec<Step> = fields.collect::<Option<_>>()?;
        let &(field, start) = fields.iter().rfind(|field| field.1 <= at)?;
        path.push((field, at - start));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODES: &str = r#"
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!"other root"}
!6 = !{!"word", !5, i64 0}
!7 = !{!"endless", !7, i64 0}
!11 = !{!1, !1, i64 0}
!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}
!14 = !{!4, !2, i64 0}
!15 = !{!4, !2, i64 4}
!16 = !{!6, !6, i64 0}
!17 = !{!7, !7, i64 0}
!20 = distinct !{!20, !"domain"}
!21 = distinct !{!21, !20, !"a"}
!22 = distinct !{!22, !20, !"b"}
!31 = !{!21}
!32 = !{!22}
!33 = !{!21, !22}
"#;

    fn are_apart(body: &str, pair: &[Metadata; 2]) -> bool {
        let text = format!("define void @f() {{\n  br label %next\nnext:\n  {body}\n}}\n{NODES}");
        let found = classes(&EmbeddedIr::scan(&text), "f", pair);
        found[0].apart & found[1].own != 0
    }

    #[test]
    fn types_are_apart_unless_one_may_hold_the_other() {
        let apart = |tags: [u32; 2]| {
            let tagged = |tag| Metadata { tag: Some(format!("!{tag}")), ..Metadata::default() };
            are_apart("", &tags.map(tagged))
        };
        for pair in [[12, 13], [14, 15], [15, 13]] {
            assert!(apart(pair), "{pair:?}");
        }
        for pair in [[12, 12], [11, 13], [15, 11], [15, 12], [12, 14], [12, 16], [12, 17], [12, 99]]
        {
            assert!(!apart(pair), "{pair:?}");
        }
    }

    #[test]
    fn all_scopes_of_a_domain_must_be_avoided_and_declared_once() {
        let pair = |scopes: &str| {
            let avoiding = Metadata { avoided: Some("!31".into()), ..Metadata::default() };
            [avoiding, Metadata { scopes: Some(scopes.into()), ..Metadata::default() }]
        };
        assert!(are_apart("", &pair("!31")));
        assert!(["!32", "!33", "!99"].iter().all(|scopes| !are_apart("", &pair(scopes))));
        let declaration = "call void @llvm.experimental.noalias.scope.decl(metadata !31)";
        assert!(!are_apart(declaration, &pair("!31")));
    }
}
