//! The LLVM that compiles a module: one that is installed, or our own code generator.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::plugin::beside_program;
use super::{Host, command, run, supported_major, version};
use crate::cli::{io, scratch};
use crate::support::program;
use crate::targets::toolchain::has_new_triple;
use crate::{Error, ErrorKind};

const BUILT_IN: &str = "eqmir-llc";
pub(super) const BUILT_IN_MAJOR: u32 = 23;

pub(in crate::cli) struct Llvm {
    llc: PathBuf,
    pub host: Host,
}

impl Llvm {
    /// The LLVM for a module, with that module's text. `name` is what the user calls it.
    ///
    /// Unless `major` or `$EQMIR_LLC` says which, that is an installed LLVM if it has a plugin and can read the module.
    pub fn reading(module: &Path, name: &str, major: Option<u32>) -> Result<(Self, String), Error> {
        let is_named = env::var_os("EQMIR_LLC").is_some();
        let built_in =
            Self::built_in().filter(|_| !is_named && major.is_none_or(|it| it == BUILT_IN_MAJOR));
        if built_in.is_none() || major.is_none() {
            let installed = Self::installed(major).and_then(|llvm| {
                let text = llvm.text(module)?;
                Ok((llvm, text))
            });
            let is_usable = installed.as_ref().is_ok_and(|(llvm, _)| llvm.host.has_plugin());
            if built_in.is_none() || is_usable {
                return installed;
            }
        }
        let llvm = built_in.ok_or_else(|| no_llvm(format!("cannot find {BUILT_IN}")))?;
        let text = llvm.text(module).map_err(|error| {
            let said = error.diagnostics()[0].message();
            let message =
                format!("{name} is not valid IR, or is too new for LLVM {BUILT_IN_MAJOR}: {said}");
            Error::new(ErrorKind::Tool, message)
        })?;
        Ok((llvm, text))
    }

    pub fn built_in() -> Option<Self> {
        let llc = beside_program(BUILT_IN).into_iter().find(|path| path.is_file())?;
        Some(Self { host: Host::BuiltIn(llc.clone()), llc })
    }

    /// By `$EQMIR_LLC`, or else by the llc on the path.
    pub fn installed(major: Option<u32>) -> Result<Self, Error> {
        let names = match env::var_os("EQMIR_LLC") {
            Some(name) => vec![name],
            None => vec![format!("llc-{}", major.unwrap_or(22)).into(), "llc".into()],
        };
        let Some(llc) = names.iter().find_map(|name| program::find(name).ok()?.canonicalize().ok())
        else {
            return Err(no_llvm(format!("cannot find {}", names[0].display())));
        };
        let said = run(command(&llc)?.arg("--version"))?.stdout;
        let said = String::from_utf8_lossy(&said);
        let own = version(&said).and_then(supported_major);
        if let Some(own) = own.filter(|&own| major.is_none_or(|it| it == own)) {
            return Ok(Self { llc, host: Host::Compiler(own) });
        }
        let found = version(&said).map_or("no llc".into(), |found| format!("LLVM {found}"));
        let needed = major.map_or("22 or 23".into(), |major| major.to_string());
        Err(no_llvm(format!("{} is {found}, and eqmir needs LLVM {needed}", llc.display())))
    }

    /// A module without its debug information. It is an error if this LLVM does not know all that it has.
    fn text(&self, module: &Path) -> Result<String, Error> {
        let mut printer = self.tool("opt", "-print-ir")?;
        if !self.is_built_in() {
            printer.args(["-S", "-strip-debug"]);
        }
        let text = String::from_utf8_lossy(&run(printer.arg(module))?.stdout).into_owned();
        let is_too_old = self.host.major() < BUILT_IN_MAJOR && has_new_triple(&text);
        if is_too_old || text.contains("\n; Unknown intrinsic\n") {
            let message = format!("the module is too new for LLVM {}", self.host.major());
            return Err(Error::new(ErrorKind::Tool, message)
                .with_hint("that does not know its triple, or one of its intrinsics"));
        }
        Ok(text)
    }

    fn is_built_in(&self) -> bool {
        matches!(self.host, Host::BuiltIn(_))
    }

    pub fn llc(&self) -> Result<Command, Error> {
        command(&self.llc)
    }

    /// One of the programs that are installed beside llc, or our own with the flag that does the same.
    fn tool(&self, name: &str, flag: &str) -> Result<Command, Error> {
        if !self.is_built_in() {
            return command(self.llc.with_file_name(name));
        }
        let mut own = self.llc()?;
        own.arg(flag);
        Ok(own)
    }

    /// It still needs the CPU, the features and its input.
    pub fn assembler(&self, triple: &str) -> Result<Command, Error> {
        let mut assembler = self.tool("llvm-mc", "-assemble")?;
        assembler.arg(format!("-{}triple={triple}", if self.is_built_in() { "m" } else { "" }));
        assembler.args(["-filetype=obj", "-o", "-"]);
        Ok(assembler)
    }

    /// A GPU's code object.
    pub fn link(&self, object: &[u8]) -> Result<Vec<u8>, Error> {
        let linked = scratch::file(&[])?;
        let mut linker = self.tool("ld.lld", "-link")?;
        if !self.is_built_in() {
            linker.args(["-shared", "--no-undefined"]);
        }
        run(linker.arg(scratch::file(object)?).arg("-o").arg(&linked))?;
        io::read_bytes(&linked)
    }
}

fn no_llvm(message: String) -> Error {
    Error::new(ErrorKind::Tool, message)
        .with_hint("run scripts/install, or set EQMIR_LLC to an llc 22 or 23")
}
