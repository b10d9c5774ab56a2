//! Errors in what the user gave us, each with its place.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

/// The largest input file, in bytes.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// How much of a long line an error shows on each side of the caret, in characters.
const EXCERPT_MARGIN: usize = 100;

/// What was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// Machine IR is malformed.
    Mir,
    /// A rule or semantics file is malformed.
    Rules,
    /// The target, CPU or a feature is missing or unknown.
    Target,
    /// An option has a value that cannot be used.
    Options,
    /// Another program, such as llc, is missing or has failed.
    Tool,
}

/// One or more faults in the input. Displaying it shows file, line, column and a caret for each.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    diagnostics: Vec<Diagnostic>,
}

/// One fault, or one warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    message: String,
    hint: Option<String>,
    place: Option<Place>,
    is_warning: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: String,
    line: usize,
    column: usize,
    span: Range<usize>,
    excerpt: String,
    underline: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let diagnostic =
            Diagnostic { message: message.into(), hint: None, place: None, is_warning: false };
        Self { kind, diagnostics: vec![diagnostic] }
    }

    pub(crate) fn io(path: &Path, error: &std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {error}", path.display()))
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.diagnostics[0].hint = Some(hint.into());
        self
    }

    /// Hints at the known name closest to a misspelt one, if any is close.
    pub(crate) fn suggest<'a>(self, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match crate::support::spelling::closest(wrong, known) {
            Some(name) => self.with_hint(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// All of `errors` as one, without repeats.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let mut errors = errors.into_iter();
        let Some(mut all) = errors.next() else { return Ok(()) };
        let diagnostics =
            all.diagnostics.into_iter().chain(errors.flat_map(|error| error.diagnostics));
        all.diagnostics = diagnostics.unique_by(Diagnostic::to_string).collect();
        Err(all)
    }

    /// The same faults, as ones that stop nothing.
    pub(crate) fn into_warnings(self) -> impl Iterator<Item = Diagnostic> {
        self.diagnostics.into_iter().map(|each| Diagnostic { is_warning: true, ..each })
    }

    /// What was wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Each fault that was found; never empty.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl Diagnostic {
    /// The fault in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What might mend it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The file, line and column, counted from 1.
    pub fn place(&self) -> Option<(&str, usize, usize)> {
        self.place.as_ref().map(|place| (place.file.as_str(), place.line, place.column))
    }

    /// The bytes that it marks in the text of its file.
    pub(crate) fn span(&self) -> Option<Range<usize>> {
        self.place.as_ref().map(|place| place.span.clone())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_warning { "warning" } else { "error" }, self.message)?;
        if let Some(Place { file, line, column, excerpt, underline, .. }) = &self.place {
            let gutter = " ".repeat(line.to_string().len());
            write!(f, "\n{gutter}--> {file}:{line}:{column}")?;
            write!(f, "\n{line} | {excerpt}\n{gutter} | {underline}")?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", itertools::join(&self.diagnostics, "\n\n"))
    }
}

impl std::error::Error for Error {}

/// A named text that errors point into.
pub(crate) struct Source {
    pub name: Arc<str>,
    pub text: Cow<'static, str>,
    /// Whether it is one of our own rule files, whose names a user's cannot change.
    pub is_shipped: bool,
    kind: ErrorKind,
    /// The offset of each newline, found at the first error.
    newlines: OnceLock<Vec<usize>>,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Source {
    /// Drops a byte-order mark and turns CRLF and CR into LF, so that no parser meets them.
    pub fn new(kind: ErrorKind, name: &str, text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = match text.contains('\r') {
            true => text.replace("\r\n", "\n").replace('\r', "\n"),
            false => text.into(),
        };
        Self {
            name: name.into(),
            text: text.into(),
            is_shipped: false,
            kind,
            newlines: <_>::default(),
        }
    }

    /// One of our own rule files, by its path under `rules/`.
    pub fn shipped(path: &str, text: &'static str) -> Self {
        let empty = Self::new(ErrorKind::Rules, &format!("rules/{path}"), "");
        Self { text: text.into(), is_shipped: true, ..empty }
    }

    pub fn read(kind: ErrorKind, name: &str, reader: impl std::io::Read) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut reader.take(MAX_FILE_BYTES + 1), &mut bytes)
            .map_err(|error| Error::io(Path::new(name), &error))?;
        check_size(kind, name, bytes.len() as u64)?;
        match std::str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => Ok(Self::new(kind, name, text)),
            _ => {
                Err(Error::new(kind, format!("{name} is a binary file, or text that is not UTF-8")))
            }
        }
    }

    pub fn open(kind: ErrorKind, path: &Path) -> Result<Self, Error> {
        let file = std::fs::File::open(path).map_err(|error| Error::io(path, &error))?;
        let name = path.to_string_lossy();
        check_size(kind, &name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        Self::read(kind, &name, file)
    }

    /// Where `part`, a slice of this text, lies in it.
    pub fn span_of(&self, part: &str) -> Range<usize> {
        let start = (part.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        if start > self.text.len() { 0..0 } else { start..start + part.len() }
    }

    /// An error about `part`, a slice of this text.
    pub fn error_at(&self, part: &str, message: impl Into<String>) -> Error {
        self.error(self.span_of(part), message)
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        let (before, rest) = self.text.split_at(span.start);
        let head = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        let tail = rest.lines().next().unwrap_or_default();
        let column = head.chars().count();
        let shown = |c: char| if c.is_control() { ' ' } else { c };
        let head: String = head.chars().skip(column.saturating_sub(EXCERPT_MARGIN)).collect();
        let marked = tail[..span.len().min(tail.len())].chars().count().clamp(1, EXCERPT_MARGIN);
        let newlines = self
            .newlines
            .get_or_init(|| self.text.bytes().positions(|byte| byte == b'\n').collect());
        let mut error = Error::new(self.kind, message);
        error.diagnostics[0].place = Some(Place {
            file: self.name.to_string(),
            line: newlines.partition_point(|&newline| newline < span.start) + 1,
            column: column + 1,
            span: span.start..span.start + span.len().min(tail.len()),
            excerpt: head.chars().chain(tail.chars().take(EXCERPT_MARGIN)).map(shown).collect(),
            underline: " ".repeat(head.chars().count()) + &"^".repeat(marked),
        });
        error
    }
}

fn check_size(kind: ErrorKind, name: &str, bytes: u64) -> Result<(), Error> {
    match bytes > MAX_FILE_BYTES {
        true => Err(Error::new(kind, format!("{name} is larger than the limit of 1 GiB"))),
        false => Ok(()),
    }
}
