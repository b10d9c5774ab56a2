//! Times the assembly that LLVM prints, whichever build of LLVM that is, with the [model](crate::cost::gpu).

mod flow;
mod line;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::flow::Block;
use self::line::{Counter, Decoder, Line, Register};
use crate::cost::gpu::{Arrival, Load, Wave};
use crate::machine::{Chip, Subtarget, Unit};
use crate::mir::{BlockId, Cfg, Loops};
use crate::report::assembly::{FinalFunction, Region, Time};
use crate::support::index::IndexVec;

/// Assembly does not say how many trips a loop makes, so there is a figure for each of these.
const MANY_TRIPS: f64 = 16.0;
const FEW_TRIPS: f64 = 4.0;
/// The waves that run a function which is no kernel, and so does not say.
const USUAL_WAVES: u32 = 8;
/// A listing tells of waits of at least so many cycles.
const LONG_WAIT: u32 = 20;
/// No counter goes higher.
const MAX_IN_FLIGHT: usize = 63;

pub(in crate::targets) fn read(subtarget: &Subtarget, assembly: &str) -> Vec<FinalFunction> {
    let Some(chip) = subtarget.target.lanes().map(|lanes| lanes.chip()) else { return Vec::new() };
    let mut decoder = Decoder::new(subtarget, chip);
    let texts = assembly.split("; -- Begin function ").skip(1);
    texts.map(|text| function(&mut decoder, chip, text)).collect()
}

fn function<'a>(decoder: &mut Decoder<'a>, chip: &Chip, text: &'a str) -> FinalFunction {
    let (code, notes) = text.split_once("\n.Lfunc_end").unwrap_or((text, ""));
    let note =
        |key: &str| notes.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok());
    let occupancy = note("; Occupancy:");
    let waves = occupancy.unwrap_or(USUAL_WAVES);
    let blocks = flow::blocks(decoder, code);
    let cfg = flow::control_flow(&blocks);
    let loops = Loops::new(&cfg);
    let [many, few] =
        [MANY_TRIPS, FEW_TRIPS].map(|trips| flow::frequencies(&blocks, &loops, trips));
    let timed = time_blocks(chip, &blocks, &cfg, &many);
    let [long, brief] = [&many, &few].map(|frequencies| load(&blocks, &timed, frequencies));
    let [time, brief_time] = [long, brief].map(|load| Time {
        cycles: load.time(chip, waves),
        vector: load.busy(Unit::Vector) / f64::from(chip.vector_slot),
    });

    let headers = loops.loops.iter().map(|each| Some(blocks[each.header].label.to_owned()));
    let mut regions =
        headers.chain([None]).map(|header| Region { header, ..Region::default() }).collect_vec();
    for (id, block) in blocks.entries() {
        let place = loops.loops.ids().position(|each| Some(each) == loops.innermost[id]);
        let region = &mut regions[place.unwrap_or(loops.loops.len())];
        region.cycles += time.cycles * timed[id].cycles * many[id] / long.latency.max(1.0);
        region.lines.extend(listing(block, &timed[id]));
    }
    regions[..loops.loops.len()].sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    FinalFunction {
        name: text.lines().next().unwrap_or_default().into(),
        time,
        brief_time,
        bound: long.bound(chip, waves),
        regions,
        registers: [
            ("VGPRs", note("; TotalNumVgprs:").or_else(|| note("; NumVgprs:"))),
            ("SGPRs", note("; TotalNumSgprs:").or_else(|| note("; NumSgprs:"))),
        ],
        occupancy,
        scratch: note("; ScratchSize:"),
    }
}

fn listing(block: &Block, timed: &Timed) -> Vec<String> {
    let mut lines = Vec::new();
    if block.label.starts_with('.') {
        lines.push(format!("{}:", block.label));
    }
    for (Line { text, .. }, wait) in block.lines.iter().zip(&timed.waits) {
        let note =
            if *wait >= LONG_WAIT { format!(" ; waits {wait} cycles") } else { String::new() };
        lines.push(format!("  {text}{note}"));
    }
    lines
}

fn load(
    blocks: &IndexVec<BlockId, Block>,
    timed: &IndexVec<BlockId, Timed>,
    frequencies: &IndexVec<BlockId, f64>,
) -> Load {
    let mut load = Load::default();
    for (id, block) in blocks.entries() {
        load.latency += timed[id].cycles * frequencies[id];
        block.lines.iter().for_each(|line| load.add(line.work, frequencies[id]));
    }
    load
}

/// One run of a block by one wave.
#[derive(Clone, Default)]
struct Timed {
    cycles: f64,
    /// Before each line.
    waits: Vec<u32>,
}

/// A wave, with the accesses that each [`Counter`] has in flight, the oldest first.
#[derive(Clone)]
struct State<'a> {
    wave: Wave<'a>,
    in_flight: [Vec<Arrival>; Counter::Scalar as usize + 1],
}

/// Each block starts as its likeliest predecessor ends. A second round gives loops their own state.
fn time_blocks(
    chip: &Chip,
    blocks: &IndexVec<BlockId, Block>,
    cfg: &Cfg,
    frequencies: &IndexVec<BlockId, f64>,
) -> IndexVec<BlockId, Timed> {
    let mut ends: IndexVec<BlockId, Option<State>> = IndexVec::filled(None, blocks.len());
    let mut timed = IndexVec::filled(Timed::default(), blocks.len());
    for (id, block) in blocks.entries().chain(blocks.entries()) {
        let known = cfg.predecessors[id].iter().filter(|&&from| ends[from].is_some());
        let likeliest = known.max_by(|&&a, &&b| frequencies[a].total_cmp(&frequencies[b]));
        let fresh = State { wave: Wave::new(chip), in_flight: Default::default() };
        let mut state = likeliest.and_then(|&from| ends[from].clone()).unwrap_or(fresh);
        timed[id] = state.run(block);
        timed[id].cycles += block.jumping() * f64::from(chip.branch);
        ends[id] = Some(state);
    }
    timed
}

impl State<'_> {
    fn run(&mut self, block: &Block) -> Timed {
        let start = self.wave.now;
        let mut results: FxHashMap<Register, Arrival> = FxHashMap::default();
        let mut waits = Vec::new();
        for line in &block.lines {
            let before = self.wave.now;
            let full = line.counter.map(|counter| (counter, MAX_IN_FLIGHT));
            for (counter, count) in line.waits.iter().copied().chain(full) {
                let in_flight = &mut self.in_flight[counter as usize];
                let done = in_flight.len().saturating_sub(count);
                in_flight.drain(..done).for_each(|arrival| self.wave.wait_for(arrival));
            }
            for result in line.reads.iter().filter_map(|register| results.get(register)) {
                self.wave.wait_for(*result);
            }
            waits.push(self.wave.start(line.work) - before);
            let arrival = self.wave.issue(line.work);
            results.extend(line.writes.iter().map(|&register| (register, arrival)));
            if let Some(counter) = line.counter {
                self.in_flight[counter as usize].push(arrival);
            }
        }
        Timed { cycles: f64::from(self.wave.now - start), waits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::SubtargetKey;
    use crate::targets::amdgpu::VERSIONS;

    fn timed(cpu: &str, code: &str, waves: u32) -> FinalFunction {
        let key = SubtargetKey { triple: None, cpu: Some(cpu.into()), features: String::new() };
        let code = code.replace('\n', "\n\t").replace("\t.LBB", ".LBB").replace("\t; ", "; ");
        let assembly =
            format!("; -- Begin function f\n\t{code}\n.Lfunc_end0:\n; Occupancy: {waves}\n");
        read(&Subtarget::new(&VERSIONS[0], &key).unwrap(), &assembly).remove(0)
    }

    #[test]
    fn a_loop_counts_for_each_trip_and_comes_first() {
        let code = "s_nop 2\n.LBB0_1: ; =>This Inner Loop Header\nv_mul_lo_u32 v0, v0, v1\n\
            v_add_nc_u32_e32 v0, 1, v0\ns_cbranch_scc1 .LBB0_1\n; %bb.2:\ns_endpgm";
        let function = timed("gfx1100", code, 16);
        assert_eq!(
            [function.time.vector, function.brief_time.vector].map(f64::round),
            [80.0, 20.0]
        );
        assert_eq!(function.regions[0].header.as_deref(), Some(".LBB0_1"));
        assert_eq!(function.bound, "vector unit");
    }

    #[test]
    fn loads_in_series_take_longer_than_a_wave_more_saves() {
        let spellings = [
            ("gfx942", "global_load_dword v1, v0, s[0:1]\n", "s_waitcnt vmcnt(0) lgkmcnt(0)\n"),
            ("gfx1201", "global_load_b32 v1, v0, s[0:1]\n", "s_wait_loadcnt_dscnt 0x1\n"),
            ("gfx1030", "ds_read_b32 v1, v0\n", "s_waitcnt lgkmcnt(0)\n"),
        ];
        for (cpu, load, wait) in spellings {
            let together = timed(cpu, &(load.repeat(8) + wait), 3);
            let apart = timed(cpu, &format!("{load}{wait}").repeat(8), 4);
            assert!(apart.time.cycles > 2.0 * together.time.cycles, "{cpu}");
            assert_eq!(apart.bound, "waits");
            assert!(apart.regions[0].lines[1].contains("; waits "), "{cpu}");
        }
    }
}
