//! The fields of a record in the generated tables.

pub(super) fn number(word: Option<&str>) -> usize {
    word.and_then(|word| word.parse().ok()).expect("the generated tables are well formed")
}

/// The text before and after the first space. On words this short, a loop is quicker than `split_once`.
pub(super) fn split_word(record: &str) -> (&str, &str) {
    let space = record.bytes().position(|byte| byte == b' ');
    space.map_or((record, ""), |space| (&record[..space], &record[space + 1..]))
}

pub(super) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !matches!(*item, "-" | ""))
}

/// The numbers in a list such as `1-3,7`.
pub(super) fn ranges(text: &str) -> impl Iterator<Item = usize> {
    list(text).flat_map(|run| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        number(Some(first))..=number(Some(last))
    })
}
