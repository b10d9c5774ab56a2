//! Where the records of a table's text are. `build.rs` finds them for the tables that we ship.

use std::borrow::Cow;

/// A slot that holds no opcode.
const EMPTY: u32 = u32::MAX;

/// The offsets of the records that start with these keywords, after the keyword, and of all other lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lines {
    pub opcodes: Cow<'static, [u32]>,
    pub shapes: Cow<'static, [u32]>,
    pub others: Cow<'static, [u32]>,
    /// A hash table of positions in `opcodes`, at most half full.
    pub slots: Cow<'static, [u32]>,
}

impl Lines {
    pub fn new(text: &str) -> Self {
        let (mut opcodes, mut shapes, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            end += line.len();
            let (list, record) = match line.split_once(' ') {
                Some(("op", record)) => (&mut opcodes, record),
                Some(("shape", record)) => (&mut shapes, record),
                _ => (&mut others, line),
            };
            list.push((end - record.len()) as u32);
        }
        let mut slots = vec![EMPTY; 2 * opcodes.len() + 1];
        for (row, &start) in (0..).zip(&opcodes) {
            let name = first_word(&text[start as usize..]);
            let free = probes(name, slots.len()).find(|&slot| slots[slot] == EMPTY);
            slots[free.expect("half of the slots stay free")] = row;
        }
        Self {
            opcodes: opcodes.into(),
            shapes: shapes.into(),
            others: others.into(),
            slots: slots.into(),
        }
    }

    /// The position in `opcodes` of the record with this name.
    pub fn find(&self, text: &str, name: &str) -> Option<usize> {
        let rows = probes(name, self.slots.len()).map(|slot| self.slots[slot]);
        rows.take_while(|&row| row != EMPTY).map(|row| row as usize).find(|&row| {
            let rest = text.as_bytes()[self.opcodes[row] as usize..].strip_prefix(name.as_bytes());
            rest.is_some_and(|rest| rest.starts_with(b" "))
        })
    }
}

pub(super) fn first_word(record: &str) -> &str {
    record.split_once(' ').map_or(record, |(word, _)| word)
}

/// The slots to try for a name. Its hash is FNV-1a, which is the same on the machine that builds and the one that runs.
fn probes(name: &str, slots: usize) -> impl Iterator<Item = usize> + use<> {
    let hash = name
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let first = hash as usize % slots;
    (first..slots).chain(0..first)
}
