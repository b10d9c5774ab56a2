//! How each opcode issues, from LLVM's latencies in the tables and the corrections in `timing.txt`,
//! and each CPU's constants from `chips.txt`.

use super::format::Format;
use crate::machine::{Chip, Features, Issue, OpcodeInfo, Tables, Traits, Unit};

const CORRECTIONS: &str = include_str!("timing.txt");

const CHIPS: &str = include_str!("chips.txt");

/// One row of either file.
struct Row {
    field: &'static str,
    value: f32,
    opcodes: Vec<&'static str>,
}

/// The rows that apply to a CPU with these features.
fn rows(text: &'static str, features: &Features) -> Vec<Row> {
    let row = |line: &'static str| {
        let mut words = line.split(' ');
        let field = words.next()?;
        let applies = words.next()?.split(',').all(|each| each == "*" || features.contains(each));
        let value = words.next()?.parse().ok().filter(|_| applies)?;
        Some(Row { field, value, opcodes: words.collect() })
    };
    text.lines().filter(|line| !line.starts_with('#')).filter_map(row).collect()
}

pub(super) fn chip(features: &Features) -> Chip {
    let rows = rows(CHIPS, features);
    let value = |field: &str| {
        let row = rows.iter().rfind(|row| row.field == field);
        row.expect("each field has a row for all CPUs").value as u32
    };
    Chip {
        lanes: if features.contains("wavefrontsize32") { 32 } else { 64 },
        simds: value("simds"),
        vector_slot: value("vector-slot"),
        scalar_slot: value("scalar-slot"),
        vector_delay: value("vector-delay"),
        scalar_delay: value("scalar-delay"),
        scalar_latency: value("scalar-latency"),
        local_latency: value("local-latency"),
        cached_latency: value("cached-latency"),
        memory_latency: value("memory-latency"),
        local_rate: value("local-rate"),
        memory_rate: value("memory-rate"),
        bandwidth: value("bandwidth"),
        barrier: value("barrier"),
        branch: value("branch"),
        shares_counter: value("shares-counter") != 0,
        counts_stores: value("counts-stores") != 0,
        fences_memory: value("fences-memory") != 0,
    }
}

/// What an access moves for each lane: its results, or else the data that it is given.
fn bytes(info: &OpcodeInfo) -> u16 {
    let data = info.sources().iter().filter(|operand| operand.name.contains("data"));
    let loaded: u16 = info.operands[..info.defs].iter().map(|operand| operand.bits).sum();
    loaded.max(data.map(|operand| operand.bits).sum()) / 8
}

pub(super) struct IssueModel {
    /// By scheduling class, and 0 where LLVM gives none.
    latencies: Vec<u16>,
    move_latency: u16,
    corrections: Vec<Row>,
}

impl IssueModel {
    pub fn new(tables: &Tables, cpu: &str, features: &Features) -> Self {
        let mut lines = tables.extra["latencies"].iter();
        let row =
            lines.find_map(|row| row.strip_prefix(cpu)?.strip_prefix(' ')).unwrap_or_default();
        let latencies: Vec<u16> = row.split(',').filter_map(|word| word.parse().ok()).collect();
        let mut model =
            Self { latencies, move_latency: 0, corrections: rows(CORRECTIONS, features) };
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
        let is_access = info.traits.intersects(Traits::LOAD | Traits::STORE);
        let unit = match () {
            () if info.has_tag("ds") => Unit::Local,
            () if info.has_tag("smem") => Unit::ScalarMemory,
            () if is_access && !is_vector && !format.contains(Format::SALU) => Unit::Memory,
            () if !is_vector => Unit::Scalar,
            () if corrected("matrix").is_some() => Unit::Matrix,
            () if corrected("transcendental").is_some() => Unit::Transcendental,
            () => Unit::Vector,
        };
        Issue {
            is_vector,
            unit,
            bytes: if unit.is_queued() { bytes(info) } else { 0 },
            idles: info.text == "S_NOP",
            is_barrier: matches!(info.text, "S_BARRIER" | "S_BARRIER_WAIT"),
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
    use crate::targets::amdgpu::VERSIONS;

    #[test]
    fn every_correction_is_well_formed() {
        let tables: &Tables = &VERSIONS[0].tables;
        for line in CORRECTIONS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let words: Vec<&str> = line.split(' ').collect();
            let is_feature = |each| each == "*" || tables.features.contains_key(each);
            let is_used = |word: &&str| {
                let has = |name: &str| {
                    name.starts_with(word) || tables.tags(name).any(|tag| tag == *word)
                };
                tables.opcode_names().any(has)
            };
            assert!(
                ["slots", "waits", "pairs", "matrix", "transcendental"].contains(&words[0]),
                "{line}"
            );
            assert!(
                words[1].split(',').all(is_feature) && words[2].parse::<f32>().is_ok(),
                "{line}"
            );
            assert_eq!(words[3..].iter().find(|word| !is_used(word)), None, "{line}");
        }
    }
}
