//! Reorders a block that needs too many registers, as little as it takes to fit.
//!
//! This is list scheduling from the bottom. It follows the given order until registers run short, and
//! then takes the nearest instruction that needs no more of them. So a load sinks towards its first reader.

use std::collections::BTreeSet;

use super::region::{File, Region};

/// How many registers short of the limit to start saving. The first that is enough is taken.
const MARGINS: [i32; 6] = [0, 8, 16, 32, 64, 128];
/// How many ready instructions are tried for each place.
const MAX_TRIED: usize = 1024;

/// The instructions by their old positions.
pub(crate) struct Fitted {
    pub order: Vec<u32>,
    /// The most registers that are then live.
    pub peak: i32,
}

/// An order that keeps these files together to `limit`, or else comes nearest. `None` if none needs fewer than the given one.
pub(crate) fn fit(region: &Region, files: &[File], limit: i32) -> Option<Fitted> {
    let mut least = schedule(region, files, i32::MAX).peak;
    let mut best = None;
    for margin in MARGINS {
        let fitted = schedule(region, files, limit - margin);
        if fitted.peak < least {
            least = fitted.peak;
            best = Some(fitted);
        }
        if least <= limit {
            break;
        }
    }
    best
}

/// An order that tries to keep at most `limit` registers live.
fn schedule(region: &Region, files: &[File], limit: i32) -> Fitted {
    let nodes = &region.nodes;
    let mut is_live: Vec<bool> = region.values.iter().map(|value| value.is_live_out).collect();
    let mut live: i32 = files.iter().map(|&file| region.live_out[file as usize]).sum();
    let is_counted = |value: &&u32| files.contains(&region.values[**value as usize].file);
    let mut waiting = vec![0; nodes.len()];
    for dependence in region.before.iter().flatten() {
        waiting[dependence.on as usize] += 1;
    }
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&each| waiting[each] == 0).collect();
    let mut fitted = Fitted { order: Vec::with_capacity(nodes.len()), peak: live };
    loop {
        // Each with how many more registers are live above it than below.
        let tried = ready.iter().rev().take(MAX_TRIED).map(|&each| {
            let born = nodes[each]
                .writes
                .iter()
                .filter(is_counted)
                .filter(|&&value| is_live[value as usize])
                .count();
            let last_read = nodes[each]
                .reads
                .iter()
                .filter(is_counted)
                .filter(|&&value| !is_live[value as usize])
                .count();
            (each, last_read as i32 - born as i32)
        });
        let fitting = tried.clone().find(|&(_, more)| more <= 0 || live + more <= limit);
        let Some((next, more)) = fitting.or_else(|| tried.min_by_key(|&(_, more)| more)) else {
            break;
        };
        nodes[next].writes.iter().for_each(|&value| is_live[value as usize] = false);
        nodes[next].reads.iter().for_each(|&value| is_live[value as usize] = true);
        live += more;
        fitted.peak = fitted.peak.max(live);
        fitted.order.push(next as u32);
        ready.remove(&next);
        for dependence in &region.before[next] {
            let earlier = dependence.on as usize;
            waiting[earlier] -= 1;
            if waiting[earlier] == 0 {
                ready.insert(earlier);
            }
        }
    }
    fitted.order.reverse();
    fitted
}
