//! What the test needs of the AMDGPU tables. `src/machine/tables.rs` describes their records.

const TEXT: &str = include_str!("../../../src/targets/amdgpu/tables-22.txt");

/// The mode of the CPUs on which several VGPRs must start at an even one.
const ALIGNED_MODE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Sgpr = 1,
    Vgpr = 2,
    Agpr = 4,
}

pub struct Class {
    pub name: &'static str,
    pub bits: u32,
    /// The sum of the banks in which it has registers.
    pub banks: u32,
    is_allocatable: bool,
    subclasses: Vec<usize>,
}

pub struct Operand {
    pub name: &'static str,
    pub bits: u32,
    /// The type of the constants that it takes, such as `v2f16`, or `-`.
    pub element: &'static str,
    /// The largest class that the operand takes in each bank. A field has none.
    pub classes: Vec<(Bank, &'static str)>,
    pub tied_to: Option<usize>,
    pub is_early_clobber: bool,
}

pub struct Opcode {
    pub name: &'static str,
    pub tags: Vec<&'static str>,
    pub implicit_defs: Vec<&'static str>,
    pub implicit_uses: Vec<&'static str>,
    pub results: usize,
    pub operands: Vec<Operand>,
}

impl Operand {
    pub fn class(&self, bank: Bank) -> Option<&'static str> {
        self.classes.iter().find(|(each, _)| *each == bank).map(|(_, class)| *class)
    }
}

impl Opcode {
    pub fn has_any(&self, tags: &[&str]) -> bool {
        self.tags.iter().any(|tag| tags.contains(tag))
    }
}

fn records(keyword: &str) -> Vec<Vec<&'static str>> {
    let lines = TEXT.lines().filter_map(|line| line.strip_prefix(keyword)?.strip_prefix(' '));
    lines.map(|line| line.split(' ').collect()).collect()
}

fn list(word: &'static str) -> Vec<&'static str> {
    word.split(',').filter(|item| *item != "-").collect()
}

fn numbers(word: &'static str) -> Vec<usize> {
    let mut all = Vec::new();
    for range in list(word) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        all.extend(first.parse::<usize>().unwrap()..=last.parse().unwrap());
    }
    all
}

pub fn classes() -> Vec<Class> {
    let all = records("class").into_iter().map(|words| Class {
        name: words[0],
        bits: words[1].parse().unwrap(),
        banks: words[2].parse().unwrap(),
        is_allocatable: words[3] != "0",
        subclasses: numbers(words[4]),
    });
    all.collect()
}

/// The opcodes that a CPU has with this many lanes.
pub fn opcodes(cpu: &str, lanes: u32) -> Vec<Opcode> {
    let variants = records("variant");
    let wave = format!("wavefrontsize{lanes}");
    let variant = variants.iter().position(|words| words[..2] == [cpu, &wave]).unwrap();
    let mode = variants[variant][2].parse().unwrap();
    let classes = classes();
    let shapes = records("shape");
    let sets = records("set");
    let mut all = Vec::new();
    for words in records("op") {
        let shape = &shapes[words[1].parse::<usize>().unwrap()];
        if numbers(sets[words[2].parse::<usize>().unwrap()][0]).contains(&variant) {
            all.push(Opcode {
                name: words[0],
                tags: list(shape[0]),
                implicit_defs: list(shape[1]),
                implicit_uses: list(shape[2]),
                results: shape[3].parse().unwrap(),
                operands: shape[4..].iter().map(|word| operand(word, mode, &classes)).collect(),
            });
        }
    }
    all
}

fn operand(word: &'static str, mode: usize, classes: &[Class]) -> Operand {
    let fields: Vec<&str> = word.split(':').collect();
    let number = fields[1].split(',').nth(mode).unwrap_or(fields[1]);
    let class = number.parse::<usize>().ok().map(|number| &classes[number]);
    let banks = [Bank::Vgpr, Bank::Sgpr, Bank::Agpr].into_iter();
    Operand {
        name: fields[0],
        bits: class.map_or(0, |class| class.bits),
        element: fields[2].trim_end_matches(['+', '=']),
        classes: banks
            .filter_map(|bank| Some((bank, largest(class?, bank, mode, classes)?)))
            .collect(),
        tied_to: fields.get(3).and_then(|tie| tie.parse().ok()),
        is_early_clobber: fields.get(3) == Some(&"early"),
    }
}

fn largest(class: &Class, bank: Bank, mode: usize, classes: &[Class]) -> Option<&'static str> {
    let is_aligned = mode == ALIGNED_MODE && bank != Bank::Sgpr && class.bits > 32;
    let suffix = if is_aligned { "_align2" } else { "" };
    let subclasses = class.subclasses.iter().map(|&number| &classes[number]);
    let mut usable = subclasses.filter(|each| each.is_allocatable && each.bits == class.bits);
    usable
        .find(|each| each.banks == bank as u32 && each.name.ends_with(suffix))
        .map(|each| each.name)
}
