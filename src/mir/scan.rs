//! Splits a line of MIR or of LLVM IR without cutting into brackets, strings or comments.

/// Calls `is_wanted` at each byte outside brackets, strings and `/* */`, and returns the first
/// offset that it accepts. The error is the offset of a bracket or quote that is never closed.
pub(super) fn find_outside(
    text: &str,
    mut is_wanted: impl FnMut(usize, u8) -> bool,
) -> Result<Option<usize>, usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut opened, mut at) = (0_usize, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        if depth == 0 && is_wanted(at, byte) {
            return Ok(Some(at));
        }
        match byte {
            b'"' | b'`' => at += 1 + text[at + 1..].find(char::from(byte)).ok_or(at)?,
            b'/' if bytes.get(at + 1) == Some(&b'*') => {
                at += 3 + text[at + 2..].find("*/").ok_or(at)?
            }
            b'(' | b'[' | b'<' | b'{' => {
                opened = if depth == 0 { at } else { opened };
                depth += 1;
            }
            b')' | b']' | b'>' | b'}' => depth = depth.checked_sub(1).ok_or(at)?,
            _ => {}
        }
        at += 1;
    }
    if depth == 0 { Ok(None) } else { Err(opened) }
}

/// The trimmed items of a comma-separated list whose brackets are known to match.
pub(crate) fn split_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text.trim()).filter(|text| !text.is_empty());
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Ok(Some(comma)) = find_outside(text, |_, byte| byte == b',') else {
            return Some(text.trim());
        };
        rest = Some(&text[comma + 1..]);
        Some(text[..comma].trim())
    })
}

/// Splits `text` after its longest prefix of characters that `belongs` accepts.
pub(super) fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// Splits off the first word, and the space after it.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = split_while(text, |c| !c.is_ascii_whitespace());
    (word, rest.trim_start())
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '$')
}

/// Cuts `text` before each line that `starts_part`.
pub(super) fn split_before(text: &str, starts_part: impl Fn(&str) -> bool) -> Vec<&str> {
    let (mut parts, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if offset > start && starts_part(line) {
            parts.push(&text[start..offset]);
            start = offset;
        }
        offset += line.len();
    }
    parts.push(&text[start..]);
    parts
}

/// `text` as a YAML scalar.
pub(super) fn quote(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !text.eq_ignore_ascii_case("null");
    if is_word { text.into() } else { format!("'{}'", text.replace('\'', "''")) }
}
