//! One open rule file: its faults, and what can be said of a place in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionList, CompletionTextEdit, DiagnosticSeverity,
    Hover, HoverContents, Location, MarkupContent, MarkupKind, TextEdit, Uri,
};
use url::Url;

use super::places::range;
use crate::cli::io;
use crate::lang::format::format;
use crate::lang::rules::{FORMS, Library, Rulebook};
use crate::lang::syntax::Sexp;
use crate::lang::tokens::{Token, TokenKind, tokens};
use crate::support::error::Source;
use crate::{Description, Diagnostic, ErrorKind, Optimizer, OptimizerBuilder};

/// A target has thousands of opcodes. The editor asks again as the word grows.
const MAX_COMPLETIONS: usize = 200;

pub(super) struct Document {
    uri: Uri,
    /// What errors and forms call the file.
    name: String,
    pub text: String,
    pub diagnostics: Vec<lsp_types::Diagnostic>,
    /// From the last text that had no errors, or else from the context alone.
    optimizer: Option<Optimizer>,
}

impl Document {
    pub fn new(uri: Uri, text: &str, context: &[PathBuf], earlier: Option<Self>) -> Self {
        let path = Url::parse(uri.as_str()).ok().and_then(|url| url.to_file_path().ok());
        let path = path.unwrap_or_else(|| uri.as_str().into());
        let name = path.to_string_lossy().into_owned();
        let others =
            context.iter().filter(|it| !same_file::is_same_file(it, &path).unwrap_or(false));
        let builder = others.fold(Optimizer::builder(), OptimizerBuilder::rules);
        let text = Source::new(ErrorKind::Rules, &name, text).text.into_owned();
        let (found, severity, optimizer) = match builder.clone().rules_text(&name, &text).build() {
            Ok(new) => (new.warnings().to_vec(), DiagnosticSeverity::WARNING, Some(new)),
            Err(error) => {
                let old = earlier.and_then(|it| it.optimizer).or_else(|| builder.build().ok());
                (error.diagnostics().to_vec(), DiagnosticSeverity::ERROR, old)
            }
        };
        let mut document = Self { uri, name, text, diagnostics: Vec::new(), optimizer };
        document.diagnostics = found.iter().map(|it| document.published(it, severity)).collect();
        document
    }

    /// A fault in another file is shown at the top of this one.
    fn published(&self, found: &Diagnostic, severity: DiagnosticSeverity) -> lsp_types::Diagnostic {
        let mut message = [found.message()].into_iter().chain(found.hint()).join("\n");
        let mut span = 0..0;
        match found.place() {
            Some((file, ..)) if file == self.name => span = found.span().unwrap_or(span),
            Some((file, line, _)) => message = format!("{file}:{line}: {message}"),
            None => {}
        }
        let simple = lsp_types::Diagnostic::new_simple(range(&self.text, span), message);
        lsp_types::Diagnostic { severity: Some(severity), source: Some("eqmir".into()), ..simple }
    }

    /// The rules for each sample CPU of the file's target.
    fn books(&self) -> Vec<Arc<Rulebook>> {
        let mut words = tokens(&self.text).into_iter().filter(|it| it.kind == TokenKind::Word);
        let (Some(optimizer), Some(target)) = (&self.optimizer, words.nth(2)) else {
            return Vec::new();
        };
        let is_meant = |name| target.text == name || target.text == "any";
        let architecture = optimizer.architectures.iter().find(|each| is_meant(each.name));
        let keys = architecture.into_iter().flat_map(|each| each.sample_keys());
        keys.filter_map(|key| optimizer.rulebook_for(&key).ok()).collect()
    }

    fn word_at(&self, at: usize) -> Option<Token<'_>> {
        let is_there =
            |it: &Token| it.kind == TokenKind::Word && it.span.start <= at && at <= it.span.end;
        tokens(&self.text).into_iter().find(is_there)
    }

    /// The first word of each list that is open at this place, outermost first.
    fn heads(&self, at: usize) -> Vec<Option<&str>> {
        let mut heads = Vec::new();
        for token in tokens(&self.text[..at]) {
            match (token.kind, heads.last_mut()) {
                (TokenKind::Open, _) => heads.push(None),
                (TokenKind::Close, _) => drop(heads.pop()),
                (TokenKind::Word, Some(head @ None)) => *head = Some(token.text),
                _ => {}
            }
        }
        heads
    }

    /// On the first sample CPU that has the opcode.
    fn describe(&self, opcode: &str) -> Option<Description> {
        let books = self.books();
        let all = books.iter().filter_map(|book| Description::new(book, opcode).ok());
        all.find_or_first(Description::is_available)
    }

    pub fn completions(&self, at: usize) -> CompletionList {
        let span = self.word_at(at).map_or(at..at, |word| word.span);
        let (typed, heads) = (&self.text[span.start..at], self.heads(span.start));
        let books = self.books();
        let mut offers: Vec<(String, CompletionItemKind)> = Vec::new();
        match (&heads[..], books.first()) {
            ([None], _) => offers.extend(FORMS.map(|it| (it.into(), CompletionItemKind::KEYWORD))),
            ([.., Some(head)], _) if typed.starts_with(':') => {
                let operands =
                    self.describe(head).map(|it| it.operands().to_vec()).unwrap_or_default();
                let sources = operands.iter().filter(|it| !it.is_result());
                offers.extend(
                    sources.map(|it| (format!(":{}", it.name()), CompletionItemKind::FIELD)),
                );
            }
            ([_, ..], Some(book)) => {
                let (functions, tables) = (book.library.functions.names(), book.subtarget.tables());
                offers
                    .extend(functions.sorted().map(|it| (it.into(), CompletionItemKind::FUNCTION)));
                offers.extend(
                    tables.opcode_names().map(|it| (it.into(), CompletionItemKind::CONSTANT)),
                );
            }
            _ => {}
        }
        let typed = typed.to_lowercase();
        offers.retain(|(word, _)| word.to_lowercase().starts_with(&typed));
        let is_incomplete = offers.len() > MAX_COMPLETIONS;
        let replaced = range(&self.text, span);
        let item = |(label, kind): (String, _)| CompletionItem {
            text_edit: Some(CompletionTextEdit::Edit(TextEdit::new(replaced, label.clone()))),
            kind: Some(kind),
            label,
            ..CompletionItem::default()
        };
        CompletionList {
            is_incomplete,
            items: offers.into_iter().take(MAX_COMPLETIONS).map(item).collect(),
        }
    }

    pub fn hover(&self, at: usize) -> Option<Hover> {
        let word = self.word_at(at)?;
        let value = match self.describe(word.text) {
            Some(description) => format!("```text\n{description}\n```"),
            None => {
                let form = defining_form(&self.books().first()?.library, word.text)?;
                format!("```lisp\n{}\n```", &form.source.text[form.span.clone()])
            }
        };
        let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value });
        Some(Hover { contents, range: Some(range(&self.text, word.span)) })
    }

    /// A shipped file is first written under `shipped`.
    pub fn definition(&self, at: usize, shipped: &Path) -> Option<Location> {
        let form = defining_form(&self.books().first()?.library, self.word_at(at)?.text)?;
        let (source, mut path) = (&form.source, PathBuf::from(&*form.source.name));
        let place = range(&source.text, form.span.clone());
        if *source.name == self.name {
            return Some(Location::new(self.uri.clone(), place));
        }
        if source.is_shipped {
            path = shipped.join(path);
            std::fs::create_dir_all(path.parent()?).ok()?;
            io::write(&path, &source.text).ok()?;
        }
        let url = Url::from_file_path(std::path::absolute(path).ok()?).ok()?;
        Some(Location::new(url.as_str().parse().ok()?, place))
    }

    pub fn laid_out(&self) -> Option<Vec<TextEdit>> {
        let text = format(Source::new(ErrorKind::Rules, &self.name, &self.text)).ok()?;
        Some(vec![TextEdit::new(range(&self.text, 0..self.text.len()), text)])
    }
}

/// An opcode's semantics, or the function, family or rule of this name. The user's comes before ours.
fn defining_form(library: &Library, word: &str) -> Option<Sexp> {
    let defines = |form: &&Sexp| match form.call() {
        Some(("define" | "family" | "rule", [name, ..])) => {
            name.items().first().is_some_and(|it| it.is(word))
        }
        _ => false,
    };
    let semantics = library.semantics(word).next().map(|instance| instance.form);
    let named = || library.forms().filter(defines).min_by_key(|form| form.source.is_shipped);
    semantics.or_else(named).cloned()
}
