//! Lays out a rule file. Its author chooses where lines break, and this sets all other space.

use std::sync::Arc;

use super::syntax;
use super::tokens::{Token, TokenKind, tokens};
use crate::support::error::{Error, Source};

const STEP: usize = 2;
/// The lists whose items are a body, and so do not line up with the first.
const BODIES: [&str; 2] = ["let", "opcode"];

/// A list that is still open.
struct List {
    /// Where its further lines start.
    indent: usize,
    items: usize,
    /// Whether they are to line up with its second item.
    lines_up: bool,
}

#[derive(Default)]
struct Writer {
    text: String,
    open: Vec<List>,
    previous: Option<TokenKind>,
}

/// The error is that the parentheses do not match.
pub(crate) fn format(source: Source) -> Result<String, Error> {
    let source = Arc::new(source);
    syntax::parse(&source)?;
    let mut writer = Writer::default();
    tokens(&source.text).iter().for_each(|token| writer.add(token));
    Ok(if writer.text.is_empty() { writer.text } else { writer.text + "\n" })
}

impl Writer {
    fn column(&self) -> usize {
        self.text.rsplit('\n').next().unwrap_or_default().chars().count()
    }

    /// Writes the space before a token. Returns whether that starts a line.
    fn separate(&mut self, token: &Token) -> bool {
        let Some(previous) = self.previous else { return true };
        let ends_line = matches!(previous, TokenKind::Comment | TokenKind::Quoted);
        let is_own_line = matches!(token.kind, TokenKind::Comment | TokenKind::Quoted);
        let clings = token.kind == TokenKind::Close || previous == TokenKind::Open && !is_own_line;
        let is_new_form = self.open.is_empty() && token.kind == TokenKind::Open;
        if ends_line || is_new_form || token.breaks > 0 && !clings {
            let is_apart = token.breaks > 1 && token.kind != TokenKind::Close;
            self.text += if is_apart { "\n\n" } else { "\n" };
            self.text += &" ".repeat(self.open.last().map_or(0, |list| list.indent));
            return true;
        }
        if !clings {
            self.text.push(' ');
        }
        false
    }

    fn add(&mut self, token: &Token) {
        let starts_line = self.separate(token);
        let (column, depth) = (self.column(), self.open.len());
        if let Some(list) = self.open.last_mut().filter(|_| token.kind != TokenKind::Comment) {
            match (list.items, token.kind) {
                (0, TokenKind::Open) => list.indent = column,
                (0, _) => list.lines_up = depth > 1 && !BODIES.contains(&token.text),
                (1, _) if list.lines_up && !starts_line => list.indent = column,
                _ => {}
            }
            list.items += 1;
        }
        match token.kind {
            TokenKind::Open => {
                self.open.push(List { indent: column + STEP, items: 0, lines_up: false });
            }
            TokenKind::Close => drop(self.open.pop()),
            _ => {}
        }
        self.text += token.text;
        self.previous = Some(token.kind);
    }
}
