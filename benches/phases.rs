//! Times each phase on compiled kernels. `EQMIR_BENCH_MIR` names another file to use.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use eqmir::Optimizer;
use eqmir::host::bench::{Phase, Subject};
use eqmir::mir::Module;

fn phases(criterion: &mut Criterion) {
    let text = match std::env::var("EQMIR_BENCH_MIR") {
        Ok(path) => std::fs::read_to_string(path).unwrap(),
        Err(_) => include_str!("filters.mir").into(),
    };
    let module = Module::parse("bench.mir", &text).unwrap();
    let optimizer = Optimizer::builder().build().unwrap();
    let subject = Subject::new(&optimizer, &module).unwrap();

    let mut group = criterion.benchmark_group("phase");
    group.throughput(Throughput::Elements(subject.instructions() as u64));
    group.bench_function("parse", |bencher| bencher.iter(|| Module::parse("bench.mir", &text)));
    for phase in Phase::ALL {
        group.bench_function(format!("{phase:?}").to_lowercase(), |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| subject.time(phase)).sum())
        });
    }
    group.bench_function("all", |bencher| {
        let optimize = |module: &mut Module| {
            module
                .functions_mut()
                .iter_mut()
                .map(|each| optimizer.optimize_function(each))
                .collect::<Vec<_>>()
        };
        bencher.iter_batched_ref(|| module.clone(), optimize, BatchSize::LargeInput)
    });
    group.bench_function("print", |bencher| bencher.iter(|| module.to_string()));
    group.finish();

    let mut folded = module.clone();
    let folding = Optimizer::builder()
        .disable("bitwise")
        .disable("masks")
        .disable("addresses")
        .build()
        .unwrap();
    folding.optimize_module(&mut folded).unwrap();
    let race = subject.race(&folded).unwrap();
    let mut group = criterion.benchmark_group("saturation");
    group.bench_function("eqmir", |bencher| {
        bencher.iter_custom(|runs| (0..runs).map(|_| race.ours()).sum())
    });
    group.sample_size(10).bench_function("egg-runner", |bencher| {
        bencher.iter_custom(|runs| (0..runs).map(|_| race.stock()).sum())
    });
    group.finish();

    // A new process also reads the tables, which this one has done.
    criterion.bench_function("start-up", |bencher| {
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shade.mir");
        bencher.iter(|| {
            std::process::Command::new(env!("CARGO_BIN_EXE_eqmir"))
                .args(["opt", example])
                .output()
                .unwrap()
        })
    });
}

criterion_group!(benches, phases);
criterion_main!(benches);
