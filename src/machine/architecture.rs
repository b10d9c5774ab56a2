//! Families of CPUs, and how a triple or a CPU's name picks one.

use super::{Features, LazyTables, Tables, Target};
use crate::support::error::{Error, ErrorKind};

/// What selects a subtarget, as llc's flags spell it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SubtargetKey {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: String,
}

/// A family of CPUs.
pub(crate) struct Architecture {
    /// Also its folder under `rules/`.
    pub name: &'static str,
    /// Whether a rule file describes it. It then has no folder there, whatever its name.
    pub is_described: bool,
    /// How its triples begin.
    pub triples: &'static [&'static str],
    pub tables: LazyTables,
    /// Subtargets, as CPU and features, that between them meet every condition in our rules.
    /// Rules are checked, tested and proved on these.
    pub samples: &'static [(&'static str, &'static str)],
    /// The CPU that a hint names.
    pub example_cpu: &'static str,
    /// The fields of the floating-point mode that a user can set.
    pub mode_fields: &'static [&'static str],
    /// Adds the features that follow from the others, and returns the target for a CPU.
    pub instantiate: fn(&'static Tables, &str, &mut Features) -> Box<dyn Target>,
}

impl Architecture {
    pub fn sample_keys(&self) -> impl Iterator<Item = SubtargetKey> {
        let triple = self.triples.first().map(|&triple| triple.into());
        self.samples.iter().map(move |&(cpu, features)| SubtargetKey {
            triple: triple.clone(),
            cpu: Some(cpu.into()),
            features: features.into(),
        })
    }
}

impl SubtargetKey {
    /// The architecture of the triple, or without one of the CPU.
    pub fn architecture(
        &self,
        all: &[&'static Architecture],
    ) -> Result<&'static Architecture, Error> {
        let Some(triple) = &self.triple else {
            let cpu = self.cpu.as_deref().ok_or_else(|| missing_cpu(all))?;
            let found = all.iter().find(|each| each.tables.cpus.contains_key(cpu));
            return found.copied().ok_or_else(|| unknown_cpu(cpu, all));
        };
        let found =
            all.iter().find(|each| each.triples.iter().any(|start| triple.starts_with(start)));
        found.copied().ok_or_else(|| {
            let known = itertools::join(all.iter().flat_map(|each| each.triples), ", ");
            Error::new(ErrorKind::Target, format!("target `{triple}` is not supported"))
                .with_hint(format!("eqmir knows {known}"))
        })
    }
}

pub(super) fn missing_cpu(among: &[&'static Architecture]) -> Error {
    let example = among.first().map_or("NAME", |each| each.example_cpu);
    Error::new(ErrorKind::Target, "the input names no CPU")
        .with_hint(format!("give one, as in `--mcpu {example}`"))
}

pub(super) fn unknown_cpu(cpu: &str, among: &[&'static Architecture]) -> Error {
    let known = among.iter().flat_map(|each| &each.tables.variants).map(|variant| variant.cpu);
    Error::new(ErrorKind::Target, format!("CPU `{cpu}` is not supported")).suggest(cpu, known)
}
