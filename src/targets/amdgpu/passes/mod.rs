//! AMDGPU's list of passes, and those among them that no other target has.

mod accumulators;
mod banks;
mod branches;
mod clauses;
mod conditions;
mod dots;
mod exchanges;
mod halves;
mod hazards;
mod inductions;
mod loaded_halves;
mod loads;
mod pairs;
mod products;
mod reloads;
mod shields;
mod spare_halves;
mod unread;
mod waits;
mod waterfalls;

use super::AGPR;
use crate::passes::combine_loads::CombineLoads;
use crate::passes::fit_registers::{Renumber, Reorder};
use crate::passes::flatten::Flatten;
use crate::passes::phi_banks::PhiBanks;
use crate::passes::recompute::Recompute;
use crate::passes::rewrite::Rewrite;
use crate::passes::schedule::Schedule;
use crate::passes::scratch_results::{JoinScratchResults, SplitScratchResults};
use crate::passes::{Pass, Purpose};

pub(in crate::targets) static PASSES: &[&dyn Pass] = &[
    // After selection.
    &halves::UniformHalves,
    // In SSA form: before the rules,
    &halves::ScalarHalves,
    &exchanges::SplitWideMoves,
    &waterfalls::RemoveWaterfalls,
    &Flatten,
    &CombineLoads(Purpose::Gain),
    &conditions::Conditions,
    &SplitScratchResults,
    &PhiBanks(AGPR),
    &inductions::ScalarInductions,
    &Rewrite,
    // and after them, for LLVM's later passes.
    &JoinScratchResults,
    &accumulators::PlaceAccumulators,
    &products::FreeProducts,
    &loads::PipelineLoops,
    &loads::EarlyLoads,
    &loads::Prefetch,
    &loads::ShareWaits,
    &halves::NameLowHalves,
    &branches::BypassMasks,
    &exchanges::ShieldMoves,
    &shields::ShieldOperands,
    // After LLVM has moved values out of loops.
    &Recompute,
    &loaded_halves::LoadedHalves,
    // Before LLVM leaves SSA form.
    &unread::DetachUnread,
    // After scheduling.
    &Reorder,
    &Schedule,
    // After allocation.
    &Renumber,
    &banks::OperandBanks,
    &spare_halves::SpareHalves,
    &reloads::SpreadReloads,
    &dots::PairDots,
    &pairs::PairRegisters,
    &shields::KeepFlags,
    &clauses::DefineWholeWords,
    // Before and after LLVM adds its waits.
    &waits::KeepWaits,
    &hazards::AddWaitStates,
];
