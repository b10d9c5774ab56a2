//! The software pipeliner.

use eqmir::mir::MachineFunction;
use eqmir::pipeline::{Memory, Object, Reason, Request};

use crate::call::guarded;
use crate::convert::{export, import};
use crate::optimize::passes_check;
use crate::raw::{Host, Message, RawFunction, RawOptions, Verdict};

#[unsafe(no_mangle)]
extern "C" fn eqmir_pipeline(input: &RawFunction, options: &RawOptions, host: &Host) -> Verdict {
    guarded(&input.name.text(), options, host, |optimizer| {
        let mut function = import(input);
        let request = request(&function);
        let loops = optimizer.pipeline_function(&mut function, &request)?;
        for report in &loops {
            let is_fault = matches!(report.outcome(), Err(Reason::FellBack(_)));
            let kind = if is_fault { Message::Warning } else { Message::Remark };
            host.say_at(kind, report.to_string(), report.block());
            if options.stats {
                host.say(Message::Stats, format!("eqmir: {report:#}\n"));
            }
        }
        if loops.iter().all(|report| report.outcome().is_err()) {
            return Ok(());
        }
        if options.check {
            let mut before = import(input);
            let regions = regions(&before);
            [&mut before, &mut function]
                .into_iter()
                .for_each(|each| each.set_attribute("access-regions", &regions));
            if !passes_check(optimizer, &before, &function, options, host)? {
                return Ok(());
            }
        }
        export(input, &function, host);
        Ok(())
    })
}

/// Reads the attributes that the shim adds: a word for each instruction, and a digit for each block.
fn request(function: &MachineFunction) -> Request {
    let attribute = |key| function.attribute(key).unwrap_or_default();
    let request =
        attribute("pipeline.expander").parse().into_iter().fold(Request::new(), Request::expander);
    let request =
        attribute("pipeline.max-growth").parse().into_iter().fold(request, Request::max_growth);
    let blocks = function.blocks().zip(attribute("pipeline.excluded").bytes());
    let request = blocks
        .filter(|&(_, digit)| digit == b'1')
        .map(|(block, _)| block)
        .fold(request, Request::exclude);
    let places = function
        .blocks()
        .flat_map(|block| (0..function.instrs(block).len()).map(move |index| (block, index)));
    places.zip(attribute("pipeline.memory").split(' ')).fold(
        request,
        |request, ((block, index), word)| {
            // What is known of the access, and then the positions of those that it never meets.
            let mut items = word.split(',');
            let request = match memory(items.next().unwrap_or_default()) {
                Memory::Ordered => request,
                memory => request.memory(block, index, memory),
            };
            items
                .flat_map(str::parse)
                .fold(request, |request, other| request.apart(block, index, other))
        },
    )
}

/// A digit for each instruction, such that two accesses which are known to be apart have different ones.
fn regions(function: &MachineFunction) -> String {
    let mut words = function.attribute("pipeline.memory").unwrap_or_default().split(' ');
    let (mut known, mut digits) = (Vec::new(), String::new());
    for block in function.blocks() {
        let facts: Vec<Vec<&str>> = words
            .by_ref()
            .take(function.instrs(block).len())
            .map(|word| word.split(',').collect())
            .collect();
        let names = |index: usize, other: usize| {
            facts[index][1..].iter().any(|each| each.parse() == Ok(other))
        };
        let mut colours = Vec::new();
        for (index, fact) in facts.iter().enumerate() {
            let apart = (0..index).filter(|&other| names(index, other) || names(other, index));
            let taken: Vec<usize> = apart.map(|other| colours[other]).collect();
            colours.push((0..).find(|colour| !taken.contains(colour)).unwrap_or_default());
            // What plain arguments point to may overlap, and the tests for that are then checked too.
            let object = match memory(fact[0]) {
                Memory::Ordered | Memory::Within(Object::Argument(_)) => Memory::Anywhere,
                object => object,
            };
            let region = (object, colours[index]);
            let number = known.iter().position(|each| *each == region).unwrap_or(known.len());
            known.extend((number == known.len()).then_some(region));
            digits.push(char::from_u32(u32::from('0') + number as u32).unwrap_or(char::MAX));
        }
    }
    digits
}

fn memory(word: &str) -> Memory {
    let (kind, number) = word.split_once(':').unwrap_or((word, ""));
    match (kind, number.parse()) {
        ("anywhere", _) => Memory::Anywhere,
        ("constant", _) => Memory::Constant,
        ("private", Ok(number)) => Memory::Within(Object::Private(number)),
        ("global", Ok(number)) => Memory::Within(Object::Global(number)),
        ("argument", Ok(number)) => Memory::Within(Object::Argument(number)),
        _ => Memory::Ordered,
    }
}
