//! The words, parentheses and comments of a rule file, for tools that keep its layout or meet it half written.

use std::ops::Range;

use super::syntax::is_quoted_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Open,
    Close,
    Word,
    Comment,
    /// A line of MIR in an example.
    Quoted,
}

#[derive(Clone, Debug)]
pub(crate) struct Token<'t> {
    pub kind: TokenKind,
    pub text: &'t str,
    pub span: Range<usize>,
    /// How many line breaks come between it and the token before.
    pub breaks: usize,
}

pub(crate) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut all = Vec::new();
    let mut end = 0;
    while let Some(gap) = text[end..].find(|c: char| !c.is_ascii_whitespace()) {
        let breaks = text[end..end + gap].matches('\n').count();
        let start = end + gap;
        let rest = &text[start..];
        let until = |ends: fn(char) -> bool| rest.find(ends).unwrap_or(rest.len());
        let (kind, length) = match rest.as_bytes()[0] {
            b'(' => (TokenKind::Open, 1),
            b')' => (TokenKind::Close, 1),
            b';' => (TokenKind::Comment, until(|c| c == '\n')),
            _ if is_quoted_line(text, start) => (TokenKind::Quoted, until(|c| c == '\n')),
            _ => (TokenKind::Word, until(|c| c.is_ascii_whitespace() || "();".contains(c))),
        };
        end = start + length;
        all.push(Token { kind, text: rest[..length].trim_ascii_end(), span: start..end, breaks });
    }
    all
}
