//! Where the records of a table's text are. `build.rs` finds them for the tables that we ship.

use std::borrow::Cow;

/// A slot that holds no record.
const EMPTY: u32 = u32::MAX;

/// The offsets of the records of four kinds, after their keywords, and of all other lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lines {
    pub opcodes: NamedLines,
    pub classes: NamedLines,
    pub subregs: NamedLines,
    pub shapes: Cow<'static, [u32]>,
    pub others: Cow<'static, [u32]>,
}

/// Records that start with their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NamedLines {
    pub starts: Cow<'static, [u32]>,
    /// A hash table of positions in `starts`, at most half full.
    pub slots: Cow<'static, [u32]>,
}

impl Lines {
    pub fn new(text: &str) -> Self {
        let [mut opcodes, mut classes, mut subregs, mut shapes, mut others] =
            <[Vec<u32>; 5]>::default();
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            end += line.len();
            let (list, record) = match line.split_once(' ') {
                Some(("op", record)) => (&mut opcodes, record),
                Some(("class", record)) => (&mut classes, record),
                Some(("subreg", record)) => (&mut subregs, record),
                Some(("shape", record)) => (&mut shapes, record),
                _ => (&mut others, line),
            };
            list.push((end - record.len()) as u32);
        }
        let [opcodes, classes, subregs] =
            [opcodes, classes, subregs].map(|starts| NamedLines::new(text, starts));
        Self { opcodes, classes, subregs, shapes: shapes.into(), others: others.into() }
    }
}

impl NamedLines {
    fn new(text: &str, starts: Vec<u32>) -> Self {
        let mut slots = vec![EMPTY; 2 * starts.len() + 1];
        for (row, &start) in (0..).zip(&starts) {
            let name = first_word(&text[start as usize..]);
            let free = probes(name, slots.len()).find(|&slot| slots[slot] == EMPTY);
            slots[free.expect("half of the slots stay free")] = row;
        }
        Self { starts: starts.into(), slots: slots.into() }
    }

    /// The position of the record with this name.
    pub fn find(&self, text: &str, name: &str) -> Option<usize> {
        let rows = probes(name, self.slots.len()).map(|slot| self.slots[slot]);
        let mut rows = rows.take_while(|&row| row != EMPTY).map(|row| row as usize);
        rows.find(|&row| first_word(&text[self.starts[row] as usize..]) == name)
    }
}

pub(super) fn rest_of_line(text: &str, start: u32) -> &str {
    let rest = &text[start as usize..];
    &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())]
}

pub(super) fn first_word(record: &str) -> &str {
    &record[..record.bytes().position(|byte| byte == b' ').unwrap_or(record.len())]
}

/// The slots to try for a name. Its hash is FNV-1a, which is the same on the machine that builds and the one that runs.
fn probes(name: &str, slots: usize) -> impl Iterator<Item = usize> + use<> {
    let hash = name
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let first = hash as usize % slots;
    (first..slots).chain(0..first)
}
