//! Modulo variable expansion: a kernel that is unrolled until no value outlives it.
//!
//! ```text
//! check -> prologue -> kernel -> epilogue -> done
//!   |                               |         ^
//!   +-------------------------> remainder ----+
//! ```
//!
//! The check measures the gap between the tested induction and its bound. Iteration `n` exists if
//! `n` steps fit in the gap, so the kernel counts the gap down and stops when it would borrow. The
//! count may fall short, since the loop's own test decides whether the remainder runs. Where arrays
//! overlap, the remainder runs all iterations.

use super::emit::{Cursor, Edge, KernelSlot, LoopEmitter};
use super::{BlockRole, Expansion, pass};
use crate::machine::addressing::Summand;
use crate::machine::loops::{Arithmetic, Condition};
use crate::mir::verify::Fault;
use crate::schedule::loops::body::Count;
use crate::schedule::loops::schedule::Schedule;

const NO_BORROW: Condition = Condition::AtLeast { signed: false };

pub(super) fn expand<'a>(
    mut out: LoopEmitter<'a>,
    schedule: &Schedule,
    unroll: i64,
) -> Result<Expansion<'a>, Fault> {
    let body = out.body;
    let start = out.start;
    let stages = schedule.stages();
    let count = body.count().ok_or_else(|| Fault::new("the loop is not counted"))?;
    let Count { tested, bound, is_ordered } = count;
    let step = body.inductions[tested.induction].step;
    // The iterations that have started by the end of the kernel's first trip.
    let started = stages - 1 + unroll;
    let passes = |times: std::ops::Range<i64>| times.flat_map(|time| pass(schedule, time, started));

    let check = if is_ordered { out.add_block(BlockRole::Once) } else { start };
    let roles = [
        BlockRole::Once,
        BlockRole::Kernel,
        BlockRole::Once,
        BlockRole::Once,
        BlockRole::Remainder,
        BlockRole::Once,
    ];
    let [prologue, kernel, epilogue, resume, remainder, done] =
        roles.map(|role| out.add_block(role));
    let mut to_resume =
        vec![Edge { from: epilogue, shift: started }, Edge { from: check, shift: 0 }];
    to_resume.extend(out.close_overlap_tests(resume));
    if is_ordered {
        // An induction that starts beyond its bound has no gap.
        out.test(start, 0, check, resume);
        out.enter(check, &[Edge { from: start, shift: 0 }]);
        to_resume.push(Edge { from: start, shift: 0 });
    }
    let gap = gap(&mut out, check, count);
    let first =
        out.compute(check, Arithmetic::Compare, gap, Summand::Imm((started - 1) * step.abs()));
    out.branch(check, NO_BORROW, prologue, resume);

    out.enter(prologue, &[Edge { from: check, shift: 0 }]);
    out.run(prologue, passes(0..stages - 1));
    out.jump(prologue, kernel);

    let slots: Vec<KernelSlot> = passes(stages - 1..started).collect();
    out.run_repeatedly(kernel, &[Edge { from: prologue, shift: 0 }], &slots, unroll, None);
    let before = out.new_integer();
    let left = out.compute(kernel, Arithmetic::Compare, before, Summand::Imm(unroll * step.abs()));
    out.add_phi(kernel, before, &[first, left]);
    out.branch(kernel, NO_BORROW, kernel, epilogue);

    out.enter(epilogue, &[Edge { from: kernel, shift: 0 }]);
    // The tested induction follows from the count, so the kernel need not step it just for us.
    let at = body.position(tested, started - 1 + unroll);
    let cursor = match bound {
        Summand::Imm(bound) if step < 0 => Cursor { register: left, at: at - bound },
        _ => {
            let bound = out.register_for(bound);
            let kind = if step < 0 { Arithmetic::Add } else { Arithmetic::Subtract };
            Cursor { register: out.compute(epilogue, kind, bound, Summand::Reg(left)), at }
        }
    };
    out.set_cursor(epilogue, tested.induction, cursor);
    out.run(epilogue, passes(started..started + stages - 1));
    out.test(epilogue, started - 1, resume, done);

    out.enter(resume, &to_resume);
    out.jump(resume, remainder);
    let slots: Vec<KernelSlot> = match out.open_tests.is_empty() {
        true => schedule.one_iteration().map(|operation| (operation, 0)).collect(),
        false => out.plain_iteration(),
    };
    out.run_repeatedly(remainder, &[Edge { from: resume, shift: 0 }], &slots, 1, Some(0));
    out.test(remainder, 0, remainder, done);

    out.enter(
        done,
        &[Edge { from: remainder, shift: 0 }, Edge { from: epilogue, shift: started - 1 }],
    );
    out.finish(done)
}

/// How far the first value that is tested is from the bound, in the direction of the step.
fn gap(
    out: &mut LoopEmitter,
    block: usize,
    Count { tested, bound, .. }: Count,
) -> crate::mir::VReg {
    let falls = out.body.inductions[tested.induction].step < 0;
    match bound {
        Summand::Imm(bound) if falls => {
            out.position(block, tested.induction, tested.offset - bound)
        }
        _ => {
            let value = out.position(block, tested.induction, tested.offset);
            let bound = out.register_for(bound);
            let (high, low) = if falls { (value, bound) } else { (bound, value) };
            out.compute(block, Arithmetic::Subtract, high, Summand::Reg(low))
        }
    }
}
