//! S-expressions that remember their place.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::support::error::{Error, Source};

/// How deeply lists may nest. The shipped files stay below 20.
const MAX_DEPTH: usize = 64;
/// Most forms have fewer items open at once.
const USUAL_ITEMS: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Sexp {
    pub(super) content: Content,
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// The text at the span.
    Atom,
    /// A word that a `for` put together.
    Pasted(Arc<str>),
    List(Arc<[Sexp]>),
    /// The list at the span, which is read when it is first needed. Most of our own forms never are.
    Lazy(Arc<OnceLock<Vec<Sexp>>>),
}

impl Sexp {
    pub fn atom(&self) -> Option<&str> {
        match &self.content {
            Content::Atom => Some(&self.source.text[self.span.clone()]),
            Content::Pasted(word) => Some(word),
            Content::List(_) | Content::Lazy(_) => None,
        }
    }

    /// Whether this is that word.
    #[inline]
    pub fn is(&self, word: &str) -> bool {
        match self.content {
            Content::Atom => {
                self.span.len() == word.len()
                    && self.source.text.as_bytes()[self.span.clone()] == *word.as_bytes()
            }
            _ => self.atom() == Some(word),
        }
    }

    pub fn list(&self) -> Option<&[Sexp]> {
        match &self.content {
            Content::List(items) => Some(items),
            Content::Lazy(items) => Some(items.get_or_init(|| {
                let inside = self.span.start + 1..self.span.end - 1;
                read(&self.source, inside, false).expect("the build has read all of our own files")
            })),
            _ => None,
        }
    }

    /// The items of a list, or an atom as a list of one.
    pub fn items(&self) -> &[Sexp] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    /// The head and arguments of `(HEAD ARGUMENT...)`.
    pub fn call(&self) -> Option<(&str, &[Sexp])> {
        let (head, arguments) = self.list()?.split_first()?;
        Some((head.atom()?, arguments))
    }

    /// The arguments, if this is a list with that head.
    pub fn form(&self, head: &str) -> Option<&[Sexp]> {
        if self.unread().is_some_and(|text| !text[1..].trim_start().starts_with(head)) {
            return None;
        }
        let (found, arguments) = self.list()?.split_first()?;
        found.is(head).then_some(arguments)
    }

    /// One of the first words of a shipped form, however deep it stands, without reading the form.
    pub fn unread_word(&self, index: usize) -> Option<&str> {
        let words = self.unread()?.split_ascii_whitespace();
        words.map(|word| word.trim_matches(['(', ')'])).nth(index)
    }

    fn unread(&self) -> Option<&str> {
        matches!(self.content, Content::Lazy(_)).then(|| &self.source.text[self.span.clone()])
    }

    /// This atom's text. `what` says what was expected in its place.
    pub fn word(&self, what: &str) -> Result<&str, Error> {
        self.atom().ok_or_else(|| self.error(format!("expected {what}")))
    }

    /// A decimal or hexadecimal integer, which may have a sign and underscores.
    pub fn integer(&self) -> Option<i128> {
        let text = self.atom()?;
        let digits = text.strip_prefix('-').unwrap_or(text);
        if !digits.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let digits: Cow<str> =
            if digits.contains('_') { digits.replace('_', "").into() } else { digits.into() };
        let magnitude = match digits.strip_prefix("0x") {
            Some(hex) => u128::from_str_radix(hex, 16).ok()? as i128,
            None => digits.parse().ok()?,
        };
        Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
    }

    /// The same word or list, as if it were written where `place` is.
    pub fn placed_at(&self, place: &Self) -> Self {
        let content = match self.atom() {
            Some(word) => Content::Pasted(word.into()),
            None => Content::List(self.items().into()),
        };
        Self { content, ..place.clone() }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.source.error(self.span.clone(), message)
    }

    /// The `N` arguments of this list. `usage` shows its right form.
    pub fn arguments<const N: usize>(&self, usage: &str) -> Result<&[Sexp; N], Error> {
        let arguments = self.list().and_then(|items| items.get(1..)?.try_into().ok());
        arguments.ok_or_else(|| self.error(format!("expected `{usage}`")))
    }
}

impl std::fmt::Display for Sexp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.atom() {
            Some(word) => f.write_str(word),
            None => write!(f, "({})", itertools::join(self.items(), " ")),
        }
    }
}

/// The top-level forms of a file. A comment runs from `;` to the end of its line.
pub(crate) fn parse(source: &Arc<Source>) -> Result<Vec<Sexp>, Error> {
    read(source, 0..source.text.len(), source.is_shipped)
}

/// Whether a line of MIR starts here: a bar that stands alone as the first word of its line. The whole line is one atom.
pub(crate) fn is_quoted_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t']);
    let rest = text[at..].strip_prefix('|');
    before.ends_with('\n') && rest.is_some_and(|it| it.starts_with(char::is_whitespace))
}

/// The length of the list that `text` starts with.
fn list_length(text: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let mut comment_end = 0;
    for at in memchr::memchr3_iter(b'(', b')', b';', text) {
        match text[at] {
            _ if at < comment_end => {}
            b'(' => depth += 1,
            b')' if depth == 1 => return Some(at + 1),
            b')' => depth -= 1,
            _ => comment_end = at + memchr::memchr(b'\n', &text[at..])?,
        }
    }
    None
}

fn read(source: &Arc<Source>, span: Range<usize>, is_lazy: bool) -> Result<Vec<Sexp>, Error> {
    let text = &source.text[..span.end];
    // Each open list has its place in the text, and that of its first item.
    let mut open: Vec<(usize, usize)> = Vec::with_capacity(USUAL_ITEMS);
    let mut items: Vec<Sexp> = Vec::with_capacity(USUAL_ITEMS);
    let mut at = span.start;
    while let Some(&byte) = text.as_bytes().get(at) {
        let start = at;
        let rest = &text.as_bytes()[at..];
        at += 1;
        match byte {
            b';' => at = start + memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            b'(' if open.len() == MAX_DEPTH => {
                return Err(
                    source.error(start..at, format!("lists nest deeper than {MAX_DEPTH} levels"))
                );
            }
            b'(' if is_lazy && let Some(length) = list_length(rest) => {
                at = start + length;
                let content = Content::Lazy(Arc::default());
                items.push(Sexp { content, source: source.clone(), span: start..at });
            }
            b'(' => open.push((start, items.len())),
            b')' => {
                let (first, first_item) =
                    open.pop().ok_or_else(|| source.error(start..at, "this `)` closes nothing"))?;
                let content = Content::List(items.drain(first_item..).collect());
                items.push(Sexp { content, source: source.clone(), span: first..at });
            }
            _ if byte.is_ascii_whitespace() => {}
            b'|' if is_quoted_line(text, start) => {
                at = start + memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                let content = Content::Atom;
                items.push(Sexp { content, source: source.clone(), span: start..at });
            }
            _ => {
                let ends_atom =
                    |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'(' | b')' | b';');
                at = start + rest.iter().position(ends_atom).unwrap_or(rest.len());
                let content = Content::Atom;
                items.push(Sexp { content, source: source.clone(), span: start..at });
            }
        }
    }
    match open.first() {
        Some(&(start, _)) => Err(source.error(start..start + 1, "this `(` is never closed")),
        None => Ok(items),
    }
}
