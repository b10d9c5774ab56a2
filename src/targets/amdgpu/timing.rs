//! How each opcode issues: LLVM's latencies from the tables, and the corrections in `timing.txt`.

use super::format::Format;
use crate::machine::{Features, Issue, OpcodeInfo, Tables, Traits};

const CORRECTIONS: &str = include_str!("timing.txt");

/// One row of the corrections.
struct Correction {
    field: &'static str,
    value: f32,
    opcodes: Vec<&'static str>,
}

pub(super) struct IssueModel {
    /// By scheduling class, and 0 where LLVM gives none.
    latencies: Vec<u16>,
    move_latency: u16,
    corrections: Vec<Correction>,
}

impl IssueModel {
    pub fn new(tables: &Tables, cpu: &str, features: &Features) -> Self {
        let mut rows = tables.extra["latencies"].iter();
        let row = rows.find_map(|row| row.strip_prefix(cpu)?.strip_prefix(' ')).unwrap_or_default();
        let latencies: Vec<u16> = row.split(',').filter_map(|word| word.parse().ok()).collect();
        let correction = |line: &'static str| {
            let mut words = line.splitn(4, ' ');
            let (field, needs) = (words.next()?, words.next()?);
            let applies = needs == "*" || needs.split(',').all(|each| features.contains(each));
            let value = words.next()?.parse().ok().filter(|_| applies)?;
            Some(Correction { field, value, opcodes: words.next()?.split(' ').collect() })
        };
        let rows = CORRECTIONS.lines().filter(|line| !line.starts_with('#'));
        let mut model =
            Self { latencies, move_latency: 0, corrections: rows.filter_map(correction).collect() };
        model.move_latency = model.latency(tables.tags("V_MOV_B32_e32"));
        model
    }

    fn latency<'t>(&self, mut tags: impl Iterator<Item = &'t str>) -> u16 {
        let class = tags.find_map(|tag| tag.strip_prefix("sched-")?.parse::<usize>().ok());
        class.and_then(|class| self.latencies.get(class)).copied().unwrap_or(0)
    }

    pub fn of(&self, info: &OpcodeInfo, format: Format) -> Issue {
        let corrected = |field: &str| {
            let names = |word: &str| info.text.starts_with(word) || info.has_tag(word);
            let mut rows = self.corrections.iter().filter(|row| row.field == field);
            rows.rfind(|row| row.opcodes.iter().copied().any(names)).map(|row| row.value)
        };
        let is_vector =
            format.contains(Format::VALU) && !format.intersects(Format::FLAT | Format::BUFFER);
        let latency = self.latency(info.tags());
        let slots = match is_vector {
            true => 1 + latency.saturating_sub(self.move_latency),
            false => u16::from(!info.traits.contains(Traits::META)),
        };
        Issue {
            is_vector,
            latency,
            slots: corrected("slots").unwrap_or(slots.into()),
            waits: corrected("waits").unwrap_or(0.0),
            pairs: corrected("pairs").unwrap_or(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::amdgpu::ARCHITECTURE;

    #[test]
    fn every_correction_is_well_formed() {
        let tables: &Tables = &ARCHITECTURE.tables;
        for line in CORRECTIONS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let words: Vec<&str> = line.split(' ').collect();
            let is_feature = |each| each == "*" || tables.features.contains_key(each);
            let is_used = |word: &&str| {
                let has = |name: &str| {
                    name.starts_with(word) || tables.tags(name).any(|tag| tag == *word)
                };
                tables.opcode_names().any(has)
            };
            assert!(["slots", "waits", "pairs"].contains(&words[0]), "{line}");
            assert!(
                words[1].split(',').all(is_feature) && words[2].parse::<f32>().is_ok(),
                "{line}"
            );
            assert_eq!(words[3..].iter().find(|word| !is_used(word)), None, "{line}");
        }
    }
}
