//! Reading and writing, where `-` means a standard stream.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::mir::Module;
use crate::support::program::unless_interrupted;
use crate::targets::prelegalize;
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder};

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether the path stands for a file that the shell has opened for us, perhaps to append to it.
pub(super) fn is_open_file(path: &Path) -> bool {
    let names = ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    names.iter().any(|name| path.starts_with(name))
}

/// Whether what is written there is thrown away.
pub(super) fn is_discarded(path: &Path) -> bool {
    path == Path::new("/dev/null")
}

/// What to call an input.
pub(super) fn name(path: &Path) -> Cow<'_, str> {
    if is_stream(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

pub(super) fn read_module(path: &Path) -> Result<Module, Error> {
    if is_stream(path) { Module::read(&name(path), io::stdin().lock()) } else { Module::open(path) }
}

/// Reads a module whose instructions have been selected for a CPU.
pub(super) fn read_selected(path: &Path) -> Result<Module, Error> {
    let module = read_module(path)?;
    if module.functions().iter().any(prelegalize::is_its_input) {
        let message = format!("{} is SPIR-V, which this command does not take", name(path));
        return Err(
            Error::new(ErrorKind::Target, message).with_hint("use `eqmir prelegalize --simplify`")
        );
    }
    Ok(module)
}

/// Writes something to the stream that it is given.
type Content<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn write_to(stream: impl Write, content: Content) -> io::Result<()> {
    let mut stream = BufWriter::new(stream);
    match content(&mut stream).and_then(|()| stream.flush()) {
        // Whoever was reading has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes to standard output.
pub(super) fn print(text: impl Display) -> Result<(), Error> {
    write(Path::new("-"), text)
}

/// Writes to standard error, where a failure has nowhere to be reported.
pub(super) fn note(text: impl Display) {
    let _ = write_to(io::stderr().lock(), &|stream| write!(stream, "{text}"));
}

pub(super) fn warn(function: &str, warning: &str) {
    note(format_args!("warning: function `{function}`: {warning}\n"));
}

/// For the commands whose reports do not hold this warning.
pub(super) fn warn_of_version(module: &Module) {
    if let Some(warning) = module.version_warning() {
        note(format_args!("warning: {warning}\n"));
    }
}

pub(super) fn write(path: &Path, text: impl Display) -> Result<(), Error> {
    replace(path, &|stream| write!(stream, "{text}"))
}

pub(super) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    replace(path, &|stream| stream.write_all(bytes))
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let read = if is_stream(path) { io::stdin().lock().bytes().collect() } else { fs::read(path) };
    read.map_err(|error| Error::io(Path::new(&*name(path)), &error))
}

/// The file that a write to `path` goes to, through any links. It need not exist yet.
pub(super) fn destination(path: &Path) -> PathBuf {
    let mut path = Path::new(".").join(path);
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        path.push(target);
    }
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    match folder.zip(path.file_name()) {
        Some((folder, name)) => folder.join(name),
        None => path,
    }
}

fn replace(path: &Path, content: Content) -> Result<(), Error> {
    if is_stream(path) {
        let printed = write_to(io::stdout().lock(), content);
        return printed.map_err(|error| Error::io(Path::new("<stdout>"), &error));
    }
    let written = if is_open_file(path) || (path.exists() && !path.is_file()) {
        fs::File::options().append(true).open(path).and_then(|stream| write_to(stream, content))
    } else {
        unless_interrupted(|| replace_file(&destination(path), content))
    };
    written.map_err(|error| Error::io(path, &error))
}

/// Replaces a file in one step, so that it is never half written.
fn replace_file(path: &Path, content: Content) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    write_to(file.as_file(), content)?;
    file.persist(path)?;
    Ok(())
}

/// Builds the optimizer, and passes on its warnings about rule files.
pub(super) fn build(builder: OptimizerBuilder) -> Result<Optimizer, Error> {
    let optimizer = builder.build()?;
    for warning in optimizer.warnings() {
        note(format_args!("{warning}\n\n"));
    }
    Ok(optimizer)
}
