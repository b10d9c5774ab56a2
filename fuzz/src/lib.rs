//! What the fuzz targets share. What they run is in `exercise`, which the tests run too.

#[path = "../../tests/opt/exercise.rs"]
pub mod exercise;

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "-1",
    "2",
    "31",
    "32",
    "64",
    "65",
    "128",
    "255",
    "65536",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
];

/// Defines the target that runs one function of `exercise`.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::use_one_thread(), |bytes: &[u8]| {
            $crate::exercise::$name(bytes);
        });
        libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate(bytes, size, most, seed)
        });
    };
}

/// Waking another thread takes longer than most inputs do.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

/// Changing bytes mostly gives a syntax error, so two times in three this moves whole words,
/// operands, lists or lines, which reaches the code behind the parsers.
pub fn mutate(bytes: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let count = 1 << rng.u8(8..).leading_zeros();
    let edited = (0..count).try_fold(bytes[..size].to_vec(), |text, _| edit(&text, &mut rng));
    match edited.filter(|new| new.len() <= most && rng.u8(..3) > 0) {
        Some(new) => {
            bytes[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, most),
    }
}

fn edit(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let starts_piece: fn(u8, u8) -> bool = match rng.u8(..4) {
        0 => |before, _| before == b'\n',
        1 => |_, byte| b",\n".contains(&byte),
        _ => |before, byte| is_in_word(before) != is_in_word(byte),
    };
    let cuts = (1..text.len()).filter(|&at| starts_piece(text[at - 1], text[at]));
    let cuts: Vec<usize> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
    let pieces: Vec<Range<usize>> = match text.starts_with(b"(") && rng.u8(..4) > 0 {
        true => expressions(text),
        false => cuts.windows(2).map(|pair| pair[0]..pair[1]).collect(),
    };
    let old = rng.choice(&pieces)?.clone();
    let sort = |piece: &Range<usize>| text.get(piece.start).map(sort_of);
    let alike: Vec<_> = pieces.iter().filter(|piece| sort(piece) == sort(&old)).collect();
    let other = &text[rng.choice(alike)?.clone()];
    let new = match rng.u8(..8) {
        0 => Vec::new(),
        1 => [other, &text[old.clone()]].concat(),
        2 => text[rng.choice(&pieces)?.clone()].to_vec(),
        3 | 4 if sort(&old) == Some(b'0') => rng.choice(NUMBERS)?.into(),
        _ => other.to_vec(),
    };
    Some([&text[..old.start], &new, &text[old.end..]].concat())
}

/// Each word and list of a rule file, after its header.
fn expressions(text: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut open, mut word) = (Vec::new(), Vec::new(), 0);
    for (at, &byte) in text.iter().enumerate().filter(|(_, byte)| b"() \n".contains(byte)) {
        found.extend((word < at).then_some(word..at));
        word = at + 1;
        match byte {
            b'(' => open.push(at),
            b')' => found.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    found.split_off(found.len().min(4))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-%$?".contains(&byte)
}

/// A first byte tells numbers, opcodes, classes, registers and variables apart.
fn sort_of(first: &u8) -> u8 {
    match first {
        b'0'..=b'9' | b'-' => b'0',
        b'A'..=b'Z' => b'A',
        b'a'..=b'z' => b'a',
        _ => *first,
    }
}
