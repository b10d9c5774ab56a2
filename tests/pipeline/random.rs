//! Generated loops, with random schedules and with the scheduler's, through each expander.

use std::cell::Cell;

use eqmir::mir::MachineFunction;
use eqmir::pipeline::{Expander, Memory, Object, Reason, Request};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::generate::{APART, Loop, Recipe, recipes};
use crate::{EXPANDERS, M7, assert_same, parse};

const MAX_STAGE: u32 = 5;

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose more loops, or others.
pub fn runner(cases: u32) -> TestRunner {
    let (usual, is_set) = (Config::default(), |name| std::env::var_os(name).is_some());
    TestRunner::new(Config {
        cases: if is_set("PROPTEST_CASES") { usual.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { usual.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        max_shrink_iters: 300,
        ..usual
    })
}

/// Says which array each access is in, where the two are apart.
fn facts(recipe: &Recipe, built: &Loop, function: &MachineFunction) -> Request {
    let (block, mut request) = (function.blocks().nth(1).unwrap(), Request::new());
    let mut second = vec!["%p1,".to_string(), "%b,".to_string()];
    for unit in built.units.iter().filter(|_| recipe.gap == APART) {
        for (position, line) in unit.positions.clone().zip(unit.text.split("; ")) {
            let Some((results, sources)) =
                line.contains("::").then(|| line.split_once(" = ").unwrap_or(("", line)))
            else {
                continue;
            };
            let is_second = second.iter().any(|pointer| sources.contains(pointer));
            if is_second && let Some(at) = results.find("%q") {
                second.push(results[at..].replace(":rgpr", ","));
            }
            request =
                request.memory(block, position, Memory::Within(Object::Private(is_second.into())));
        }
    }
    request
}

/// Expands the loop each way and runs it. Returns the most stages that it had.
fn check(recipe: &Recipe, built: &Loop, before: &MachineFunction, request: &Request) -> u32 {
    let mut stages = 0;
    for expander in EXPANDERS {
        let mut after = before.clone();
        let reports =
            M7.pipeline_function(&mut after, &request.clone().expander(expander)).unwrap();
        if expander == Expander::Mve && !built.is_counted {
            assert_eq!(reports[0].outcome().err(), Some(&Reason::NotCounted));
            continue;
        }
        let pipelined = reports[0].outcome().unwrap_or_else(|reason| panic!("{reason}\n{before}"));
        stages = stages.max(pipelined.stages());
        let most = (pipelined.stages() + 1) * pipelined.unroll().max(2) + 3;
        for count in built.least_count..=most as i32 {
            assert_same(
                before,
                &after,
                [0x80_0000, (0x80_0000 + recipe.gap) as u32, count as u32, 0x100],
            );
        }
    }
    stages
}

#[test]
fn every_schedule_that_the_checker_accepts_expands_to_the_same_loop() {
    let moves = prop::collection::vec((0..60_usize, 0..4_u8, 0..16_i32), 30);
    let (all, deep, refused) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let result = runner(250).run(&(recipes(true), moves), |(recipe, moves)| {
        let built = recipe.build("f");
        let before = parse(&built.text);
        let (block, facts) = (before.blocks().nth(1).unwrap(), facts(&recipe, &built, &before));
        let request = |places: &[(u32, i32)]| {
            let all = built
                .units
                .iter()
                .zip(places)
                .flat_map(|(unit, &place)| unit.positions.clone().map(move |at| (at, place)));
            all.fold(facts.clone(), |request, (at, (stage, cycle))| {
                request.place(block, at, stage, cycle)
            })
        };
        // A random walk among valid schedules, from the order of the input.
        let mut places: Vec<(u32, i32)> =
            (0..built.units.len() as i32).map(|cycle| (0, cycle)).collect();
        for (unit, kind, cycle) in moves {
            let (unit, mut moved) = (unit % places.len(), places.clone());
            match kind {
                0 => moved[unit..].iter_mut().for_each(|place| place.0 += 1),
                1 => moved[unit] = (moved[unit].0 + 1, cycle),
                2 => moved[unit] = (moved[unit].0.saturating_sub(1), cycle),
                _ => moved[unit].1 = cycle,
            }
            if moved.iter().all(|place| place.0 <= MAX_STAGE) {
                match M7.pipeline_function(
                    &mut before.clone(),
                    &request(&moved).expander(Expander::Classic),
                ) {
                    Ok(_) => places = moved,
                    Err(_) => refused.set(refused.get() + 1),
                }
            }
        }
        let stages = check(&recipe, &built, &before, &request(&places));
        all.set(all.get() + 1);
        deep.set(deep.get() + u32::from(stages >= 3));
        Ok(())
    });
    result.unwrap();
    let (all, deep, refused) = (all.get(), deep.get(), refused.get());
    assert!(
        deep > all / 2 && refused > all,
        "of {all} loops {deep} had three stages; {refused} schedules were refused"
    );
}

#[test]
fn the_schedulers_own_choices_expand_to_the_same_loop() {
    let (all, overlapped) = (Cell::new(0), Cell::new(0));
    let result = runner(200).run(&recipes(true), |recipe| {
        let built = recipe.build("f");
        let before = parse(&built.text);
        let stages = check(&recipe, &built, &before, &facts(&recipe, &built, &before));
        all.set(all.get() + 1);
        overlapped.set(overlapped.get() + u32::from(stages > 1));
        Ok(())
    });
    result.unwrap();
    assert!(
        overlapped.get() > all.get() / 4,
        "only {overlapped:?} of {all:?} loops had several stages"
    );
}
