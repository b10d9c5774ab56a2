//! Reading and writing, where `-` means a standard stream.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::mir::Module;
use crate::targets::prelegalize;
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder};

/// What to call an input.
pub(super) fn name(path: &Path) -> Cow<'_, str> {
    if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() }
}

pub(super) fn read_module(path: &Path) -> Result<Module, Error> {
    if path == Path::new("-") {
        Module::read(&name(path), io::stdin().lock())
    } else {
        Module::open(path)
    }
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
    module.version_warning().iter().for_each(|warning| note(format_args!("warning: {warning}\n")));
}

pub(super) fn write(path: &Path, text: impl Display) -> Result<(), Error> {
    replace(path, &|stream| write!(stream, "{text}"))
}

pub(super) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    replace(path, &|stream| stream.write_all(bytes))
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || match path == Path::new("-") {
        true => io::stdin().lock().bytes().collect(),
        false => fs::read(path),
    };
    read().map_err(|error| Error::io(Path::new(&*name(path)), &error))
}

/// Replaces a file in one step, so that it is never half written.
fn replace(path: &Path, text: Content) -> Result<(), Error> {
    if path == Path::new("-") {
        let printed = write_to(io::stdout().lock(), text);
        return printed.map_err(|error| Error::io(Path::new("<stdout>"), &error));
    }
    let replace = || {
        // Write through a link, and straight to a device or a pipe.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return write_to(fs::File::create(&path)?, text);
        }
        let folder =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        write_to(file.as_file(), text)?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error| Error::io(path, &error))
}

/// Builds the optimizer, and passes on its warnings about rule files.
pub(super) fn build(builder: OptimizerBuilder) -> Result<Optimizer, Error> {
    let optimizer = builder.build()?;
    optimizer.warnings().iter().for_each(|warning| note(format_args!("{warning}\n\n")));
    Ok(optimizer)
}
