//! `eqmir prelegalize` against LLVM's own pass.

use std::collections::BTreeMap;
use std::path::PathBuf;

use eqmir::mir::Module;
use eqmir::prelegalize::Prelegalizer;

use crate::canonical::Listing;
use crate::tools::{self, functions_of, ir_of};

/// The darktable files that are compared by default. A thorough run takes them all.
const SAMPLE: [&str; 8] =
    ["bilateral", "blurs", "channelmixer", "demosaic_ppg", "filmic", "liquify", "lut3d", "retouch"];

/// How often each thing was met.
type Tally = BTreeMap<&'static str, usize>;

fn prelegalize(mir: &str, assigns_types: bool) -> String {
    let mut module = Module::parse("in.mir", mir).unwrap_or_else(|error| panic!("{error}"));
    let result = Prelegalizer::new().assign_types(assigns_types).run(&mut module);
    result.unwrap_or_else(|error| panic!("{error}"));
    let text = module.to_string();
    assert!(!text.contains("typedptr(") && !text.contains(", <0x"), "something was not repaired");
    text
}

fn compare(name: &str, ir: &str, level: &str, tally: &mut Tally) {
    // For these LLVM adds a second function, and then crashes at random when it is stopped early.
    if ["@llvm.fsh", "@llvm.memset", "@llvm.bswap"].iter().any(|callee| ir.contains(callee)) {
        *tally.entry("left out").or_default() += 1;
        return;
    }
    let llc = |stop: &str| tools::run("llc-22", &[level, stop, "-o", "-"], ir);
    let before = llc("-stop-before=spirv-prelegalizer");
    let plain = [prelegalize(&before, false), llc("-stop-after=spirv-prelegalizer")];
    let wrapped = [prelegalize(&before, true), llc("-stop-after=spirv-postlegalizer")];
    *tally.entry("kernels").or_default() += 1;
    let input = Listing::new(&before);
    compare_code(name, &input, plain.map(|mir| Listing::new(&mir)), tally);
    compare_types(name, &input, wrapped.map(|mir| Listing::new(&mir)), tally);
}

fn compare_code(
    name: &str,
    input: &Listing,
    [mut ours, mut theirs]: [Listing; 2],
    tally: &mut Tally,
) {
    let mut count = |what, times| *tally.entry(what).or_default() += times;
    for step in
        ["track.constant", "ptrcast", "switch", "assign.name", "assign.decoration", "init.global"]
    {
        count(step, input.lines.iter().filter(|line| line.text.contains(step)).count());
    }

    // The deliberate differences, each undone here and counted.
    for line in &mut theirs.lines {
        let Some(register) = &line.register else { continue };
        let was_cast = input.definition(register).is_some_and(|old| old.text.contains("cast)"));
        let source = line.text.rsplit(' ').next().unwrap().to_owned();
        if was_cast && line.text.starts_with("COPY") {
            count("copies dropped", 1);
            theirs.aliases.insert(register.clone(), source);
        } else if line.text.starts_with("OpTypeVector") && source == "1" {
            count("vectors of one", 1);
            theirs
                .aliases
                .insert(register.clone(), line.text.split([' ', ',']).nth(1).unwrap().into());
        } else if line.text.contains("spv.bitcast") {
            count("bitcasts lowered", 1);
            line.text = format!("OpBitcast {source}");
            let own = ours.lines.iter_mut().find(|own| own.register == line.register).unwrap();
            let words: Vec<_> = own.text.split(' ').collect();
            own.text = format!("{} {}", words[0], words[2]);
        }
    }
    let (ours, theirs) = (ours.canonical(), theirs.canonical());
    count("constants shared", theirs.repeats);
    assert_eq!(ours.repeats, 0, "{name}: a type or a constant is there twice");
    for (own, other) in [(&ours.types, &theirs.types), (&ours.constants, &theirs.constants)] {
        let (extra, missing) = (own - other, other - own);
        assert!(own == other, "{name}: we add {extra:#?} and lack {missing:#?}");
    }
    ours.code.iter().zip(&theirs.code).for_each(|(own, other)| assert_eq!(own, other, "{name}"));
    assert_eq!(ours.code.len(), theirs.code.len(), "{name}");
}

/// Only `ASSIGN_TYPE` shows which type LLVM has given to a register.
fn compare_types(name: &str, input: &Listing, [ours, theirs]: [Listing; 2], tally: &mut Tally) {
    let mut count = |what, times| *tally.entry(what).or_default() += times;
    let wrapper = |listing: &Listing, register: &str| {
        let line = listing.definition(register)?;
        let (flags, operands) = line.text.split_once("ASSIGN_TYPE ")?;
        let (inner, ty) = operands.split_once(", ")?;
        let inner = listing.definition(inner)?;
        Some(format!("{} {flags}{} {}", line.class, listing.spell(ty), inner.class))
    };
    for register in input.lines.iter().filter_map(|line| line.register.as_deref()) {
        // The legalizer has replaced or removed some.
        let is_kept = |listing: &Listing| listing.definition(register).is_some();
        let opcode =
            |line: &str| line.split(' ').find(|word| word.starts_with("G_")).map(String::from);
        let own_opcode = opcode(&input.definition(register).unwrap().text);
        let is_same = theirs.definition(register).is_some_and(|line| {
            let inner =
                line.text.split_once("ASSIGN_TYPE ").and_then(|(_, rest)| rest.split_once(','));
            opcode(&inner.and_then(|(inner, _)| theirs.definition(inner)).unwrap_or(line).text)
                == own_opcode
        });
        if is_kept(&ours) && is_same {
            assert_eq!(wrapper(&ours, register), wrapper(&theirs, register), "{name}: {register}");
            count("ASSIGN_TYPE", usize::from(wrapper(&ours, register).is_some()));
        }
    }
}

fn compare_all(paths: &[PathBuf], levels: &[&str]) -> Tally {
    let mut tally = Tally::new();
    for (path, level) in paths.iter().flat_map(|path| levels.iter().map(move |level| (path, level)))
    {
        for (name, ir) in functions_of(&ir_of(path, level)) {
            compare(&format!("{name} {level}"), &ir, level, &mut tally);
        }
    }
    println!("{tally:?}");
    tally
}

#[test]
#[ignore = "needs LLVM 22"]
fn our_kernels_cover_each_step_and_equal_llvm() {
    // LLVM gets odd widths wrong, so those are tested by their values.
    let mut paths = tools::own_kernels();
    paths.retain(|path| !path.ends_with("odd-widths.ll"));
    let tally = compare_all(&paths, &["-O0", "-O2"]);
    assert_eq!(tally.len(), 12, "{tally:?}");
    assert!(tally.values().all(|&times| times > 0), "{tally:?}");
}

#[test]
#[ignore = "needs LLVM 22 and Debian's darktable"]
fn darktable_equals_llvm() {
    let mut paths = tools::darktable().to_vec();
    if !tools::is_thorough() {
        paths.retain(|path| SAMPLE.iter().any(|name| path.file_stem().unwrap() == *name));
    }
    assert!(compare_all(&paths, &["-O2"])["kernels"] >= 20);
}
