//! Finds the name that a misspelt word was meant to be.

use itertools::Itertools;

/// The known name with the fewest edits from `wrong`, in any case, if those are few.
pub(crate) fn closest<'a>(
    wrong: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let (lower, mut tolerance) = (wrong.to_lowercase(), (wrong.len() / 3).clamp(1, 6));
    let slot = |byte: u8| usize::from(byte.to_ascii_uppercase() % 64);
    let mut letters = [0_u8; 64];
    wrong.bytes().for_each(|byte| letters[slot(byte)] = letters[slot(byte)].saturating_add(1));
    // Each letter that the two do not share takes an edit, which rules out nearly all of a
    // target's thousands of opcodes at little cost.
    let least_edits = |name: &str| {
        let mut left = letters;
        let take = |&byte: &u8| {
            left[slot(byte)].checked_sub(1).map(|rest| left[slot(byte)] = rest).is_some()
        };
        name.len().max(wrong.len()) - name.bytes().filter(take).count()
    };
    let near = known.into_iter().filter(|name| name.len().abs_diff(wrong.len()) <= tolerance);
    let near = near.map(|name| (least_edits(name), name)).filter(|&(least, _)| least <= tolerance);
    let mut best = None;
    for (least, name) in near.sorted_unstable() {
        if least > tolerance {
            break;
        }
        let found = (strsim::osa_distance(&lower, &name.to_lowercase()), name);
        if found.0 <= tolerance && best.is_none_or(|best| found < best) {
            (best, tolerance) = (Some(found), found.0);
        }
    }
    best.map(|(_, name)| name)
}
