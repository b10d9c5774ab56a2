//! Models the time of the assembly that LLVM prints, whichever build of LLVM that is.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::machine::Subtarget;
use crate::mir::{BlockId, Cfg, Loops, MachineFunction};
use crate::report::assembly::{FinalFunction, Region, Time};

/// Assembly does not say how many trips a loop makes, so there is a figure for each of these.
const MANY_TRIPS: f64 = 16.0;
const FEW_TRIPS: f64 = 4.0;
/// How often no lane of a wave enters a divergent arm, as `docs/amdgpu.md` has it.
const SKIPPED: f64 = 0.25;
/// The assembler's words that the tables' names lack.
const RENAMED: [(&str, &str); 3] = [("_mad_co_", "_mad_"), ("_num_", "_"), ("_dual_", "_")];

#[derive(Default)]
struct Block<'a> {
    label: &'a str,
    lines: Vec<&'a str>,
    time: Time,
    /// By label, each with its chance.
    jumps: Vec<(&'a str, f64)>,
    /// The chance that control reaches the end.
    falls: f64,
}

struct Reader<'a> {
    subtarget: &'a Subtarget,
    /// The opcodes by their names in lower case without underscores, in order.
    opcodes: Vec<(String, &'static str)>,
    times: FxHashMap<&'a str, Time>,
}

pub(in crate::targets) fn read(subtarget: &Subtarget, assembly: &str) -> Vec<FinalFunction> {
    let names = subtarget.tables().opcode_names().filter(|name| name.starts_with(['V', 'S']));
    let opcodes = names.map(|name| (name.to_lowercase().replace('_', ""), name)).sorted().collect();
    let mut reader = Reader { subtarget, opcodes, times: FxHashMap::default() };
    assembly.split("; -- Begin function ").skip(1).map(|text| reader.function(text)).collect()
}

impl<'a> Reader<'a> {
    fn time(&mut self, mnemonic: &'a str) -> Time {
        let (subtarget, opcodes) = (self.subtarget, &self.opcodes);
        *self.times.entry(mnemonic).or_insert_with(|| {
            let stem = ["_e32", "_sdwa", "_dpp", "_e64"]
                .iter()
                .fold(mnemonic, |name, end| name.trim_end_matches(end));
            let stem = RENAMED
                .iter()
                .fold(stem.to_owned(), |name, (from, to)| name.replace(from, to))
                .replace('_', "");
            let alike = opcodes[opcodes.partition_point(|each| each.0 < stem)..].iter();
            let mut alike = alike.take_while(|each| each.0.starts_with(&stem));
            let issue = alike
                .find_map(|each| subtarget.opcode(each.1).filter(|info| info.is_available)?.issue);
            let cycles = issue.map_or(1.0, |issue| issue.slots.into());
            Time { cycles, vector: if mnemonic.starts_with("v_") { cycles } else { 0.0 } }
        })
    }

    fn blocks(&mut self, code: &'a str) -> Vec<Block<'a>> {
        let mut blocks = vec![Block { falls: 1.0, ..Block::default() }];
        for line in code.lines() {
            let starts_block = line.starts_with(".LBB") || line.starts_with("; %bb.");
            if let Some((label, _)) = line.split_once(':').filter(|_| starts_block) {
                blocks.push(Block {
                    label: label.trim_start_matches("; "),
                    falls: 1.0,
                    ..Block::default()
                });
                continue;
            }
            let text = line
                .strip_prefix('\t')
                .and_then(|text| text.split(';').next())
                .unwrap_or_default()
                .trim();
            let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
            let Some(block) = blocks
                .last_mut()
                .filter(|_| mnemonic.starts_with(|c: char| c.is_ascii_lowercase()))
            else {
                continue;
            };
            let waits = operands.parse::<f64>().ok().filter(|_| mnemonic == "s_nop");
            let time = self.time(mnemonic);
            block.time.cycles += time.cycles + waits.unwrap_or(0.0);
            block.time.vector += time.vector;
            block.lines.push(text);
            let taken = match mnemonic {
                "s_cbranch_execz" => SKIPPED,
                "s_cbranch_execnz" => 1.0 - SKIPPED,
                "s_branch" => 1.0,
                _ if mnemonic.starts_with("s_cbranch") => 0.5,
                _ => 0.0,
            };
            // A long jump adds the distance to the program counter: `(.LBB0_1-.Lpost_getpc0)&4294967295`.
            let far = operands.split_once("-.Lpost_getpc").filter(|(_, end)| end.contains('&'));
            block
                .jumps
                .extend(far.and_then(|(start, _)| Some((start.rsplit_once('(')?.1, block.falls))));
            block.jumps.extend((taken > 0.0).then_some((operands, block.falls * taken)));
            let ends = mnemonic.starts_with("s_endpgm") || mnemonic.starts_with("s_setpc");
            block.falls *= if ends { 0.0 } else { 1.0 - taken };
        }
        blocks
    }

    fn function(&mut self, text: &'a str) -> FinalFunction {
        let name = text.lines().next().unwrap_or_default();
        let (code, notes) = text.split_once("\n.Lfunc_end").unwrap_or((text, ""));
        let blocks = self.blocks(code);
        let (ids, cfg) = control_flow(&blocks);
        let loops = Loops::new(&cfg);
        let [many, few] = [MANY_TRIPS, FEW_TRIPS].map(|trips| frequencies(&blocks, &loops, trips));
        let total = |frequencies: &[f64]| {
            let sum = |part: fn(&Time) -> f64| {
                blocks.iter().zip(frequencies).map(|(block, often)| part(&block.time) * often).sum()
            };
            Time { cycles: sum(|time| time.cycles), vector: sum(|time| time.vector) }
        };
        let header = |id| blocks[loops.loops[id].header.index()].label.to_owned();
        let headers = loops.loops.ids().map(|id| Some(header(id))).chain([None]);
        let mut regions =
            headers.map(|header| Region { header, ..Region::default() }).collect_vec();
        for ((block, &id), often) in blocks.iter().zip(&ids).zip(&many) {
            let place = loops.loops.ids().position(|each| Some(each) == loops.innermost[id]);
            let region = &mut regions[place.unwrap_or(loops.loops.len())];
            region.cycles += block.time.cycles * often;
            region.lines.extend(block.label.starts_with('.').then(|| format!("{}:", block.label)));
            region.lines.extend(block.lines.iter().map(|line| format!("  {line}")));
        }
        regions[..loops.loops.len()].sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
        let note =
            |key: &str| notes.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok());
        FinalFunction {
            name: name.into(),
            time: total(&many),
            brief_time: total(&few),
            regions,
            registers: [
                ("VGPRs", note("; TotalNumVgprs:").or_else(|| note("; NumVgprs:"))),
                ("SGPRs", note("; TotalNumSgprs:").or_else(|| note("; NumSgprs:"))),
            ],
            occupancy: note("; Occupancy:"),
            scratch: note("; ScratchSize:"),
        }
    }
}

/// The blocks' ids, and the edges between them with their chances.
fn control_flow(blocks: &[Block]) -> (Vec<BlockId>, Cfg) {
    let mut function = MachineFunction::new("");
    let ids = blocks.iter().map(|_| function.add_block()).collect_vec();
    let by_label: FxHashMap<&str, BlockId> =
        blocks.iter().map(|block| block.label).zip(ids.clone()).collect();
    for (index, block) in blocks.iter().enumerate() {
        function.clear_successors(ids[index]);
        let jumps = block.jumps.iter().map(|(label, chance)| (by_label.get(label), *chance));
        for (to, chance) in jumps.chain([(ids.get(index + 1), block.falls)]) {
            if let Some(&to) = to.filter(|_| chance > 0.0) {
                function.add_successor(
                    ids[index],
                    to,
                    Some((chance * f64::from(1_u32 << 31)) as u32),
                );
            }
        }
    }
    (ids, Cfg::new(&function, |_| true))
}

/// How often each block runs, if a branch out of a loop is taken once in so many `trips`.
fn frequencies(blocks: &[Block], loops: &Loops, trips: f64) -> Vec<f64> {
    let (ids, mut cfg) = control_flow(blocks);
    for &from in &ids {
        let leaves = |to: BlockId| loops.innermost[from].is_some_and(|id| !loops.contains(id, to));
        let edges = &mut cfg.successors[from];
        let leaving: f64 = edges.iter().filter(|edge| leaves(edge.0)).map(|edge| edge.1).sum();
        if leaving > 0.0 && edges.iter().any(|edge| !leaves(edge.0)) {
            let scales = [(1.0 - 1.0 / trips) / (1.0 - leaving), 1.0 / trips / leaving];
            edges.iter_mut().for_each(|(to, chance)| *chance *= scales[usize::from(leaves(*to))]);
        }
    }
    loops.frequencies(&cfg).iter().copied().collect()
}

#[cfg(test)]
mod tests {
    use crate::targets::toolchain::model;

    #[test]
    fn a_loop_counts_for_each_trip_and_comes_first() {
        let assembly = "\t.globl f ; -- Begin function f\nf:\n; %bb.0:\n\ts_nop 2\n\ts_waitcnt vmcnt(0)\n\
            .LBB0_1: ; =>This Inner Loop Header\n\tv_mul_lo_u32 v0, v0, v1\n\tv_add_nc_u32_e32 v0, 1, v0\n\
            \ts_cbranch_scc1 .LBB0_1\n; %bb.2:\n\ts_endpgm\n.Lfunc_end0:\n; NumVgprs: 2\n; Occupancy: 16\n";
        let [function] = &model("gfx1100", assembly).unwrap()[..] else { panic!("one function") };
        let figures = function.figures().map(|(_, figure)| figure.map(f64::round));
        assert_eq!(
            figures,
            [Some(3.0 + 16.0 * 6.0 + 1.0), Some(80.0), Some(2.0), None, Some(16.0), None]
        );
        assert_eq!(function.brief_time.vector.round(), 20.0);
        assert_eq!(function.regions[0].header.as_deref(), Some(".LBB0_1"));
    }
}
