//! One module of LLVM IR, and the ways to compile it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;

use super::{Built, Host, Llvm, Plugin, capture, failure, joined, run};
use crate::cli::{io, scratch};
use crate::mir::ir::EmbeddedIr;
use crate::targets::toolchain::{implied_triple, is_device, model, stop_flag};
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum FileType {
    Assembly,
    Object,
    /// An object that has been linked, for a runtime to load.
    CodeObject,
}

pub(in crate::cli) struct Job {
    llvm: Llvm,
    input: PathBuf,
    pub triple: String,
    pub cpu: Option<String>,
    /// The features that the module's functions ask for. llc reads them there, and an assembler cannot.
    own_features: String,
    /// What llc is told, with the plugin or without.
    pub flags: Vec<OsString>,
}

impl Job {
    /// `triple` and `cpu` override the module's. A CPU may have features after it, as in `NAME:xnack+`.
    pub fn new(
        input: &Path,
        triple: Option<&str>,
        cpu: Option<&str>,
        features: &[String],
        llvm: Option<u32>,
    ) -> Result<Self, Error> {
        // Several programs read it, which a pipe would not allow.
        let path = if input.is_file() && !io::is_stream(input) && !io::is_open_file(input) {
            Path::new(".").join(input)
        } else {
            scratch::file(&io::read_bytes(input)?)?
        };
        let (llvm, text) = Llvm::reading(&path, &io::name(input), llvm)?;
        let ir = EmbeddedIr::scan(&text);
        let own_cpus = attribute_values(&ir, "target-cpu");
        let mut words = cpu.into_iter().flat_map(|cpu| cpu.split(':'));
        let cpu = words.next().or(own_cpus.iter().copied().exactly_one().ok());
        let implied = cpu.and_then(|cpu| implied_triple(cpu, &text));
        let Some(triple) = triple.or(ir.triple).or(implied) else {
            let message = format!("{} names no target", io::name(input));
            return Err(
                Error::new(ErrorKind::Target, message).with_hint("give --mtriple and --mcpu")
            );
        };
        // LLVM would go by each function's CPU, and label the result as code for the other.
        if implied.is_some()
            && let Some(cpu) = cpu
            && let Some(own) = own_cpus.iter().find(|own| **own != cpu)
        {
            let message = format!("{} was made for {own}, not {cpu}", io::name(input));
            return Err(Error::new(ErrorKind::Target, message)
                .with_hint("drop --mcpu, or make the IR again"));
        }
        let mut flags = vec!["-O3".into(), joined("-mtriple=", triple)];
        flags.extend(cpu.map(|cpu| joined("-mcpu=", cpu)));
        for word in words {
            let (name, sign) = word.split_at(word.trim_end_matches(['+', '-']).len());
            flags.push(format!("-mattr={sign}{name}").into());
        }
        flags.extend(features.iter().map(|features| joined("-mattr=", features)));
        Ok(Self {
            llvm,
            input: path,
            triple: triple.into(),
            cpu: cpu.map(String::from),
            own_features: attribute_values(&ir, "target-features").join(","),
            flags,
        })
    }

    pub fn host(&self) -> &Host {
        &self.llvm.host
    }

    /// A device has no default CPU.
    pub fn check_cpu(&self, input: &Path) -> Result<(), Error> {
        if is_device(&self.triple) && self.cpu.is_none() {
            let message = format!("{} names no one CPU", io::name(input));
            return Err(Error::new(ErrorKind::Target, message).with_hint("give --mcpu"));
        }
        Ok(())
    }

    /// The module at the point where the plugin would take it.
    pub fn machine_ir(&self) -> Result<String, Error> {
        let mut llc = self.llvm.llc()?;
        llc.args(&self.flags).arg(stop_flag(&self.triple)?).arg(&self.input).args(["-o", "-"]);
        Ok(String::from_utf8_lossy(&run_llc(&mut llc)?.stdout).into_owned())
    }

    /// The result and what LLVM said. Without a plugin, that is stock LLVM.
    pub fn compile(
        &self,
        kind: FileType,
        plugin: Option<&Plugin>,
    ) -> Result<(Vec<u8>, String), Error> {
        let mut llc = self.llvm.llc()?;
        if let Some(plugin) = plugin {
            llc.arg(plugin.flag()).arg(joined("@", response_file(&plugin.options)?));
        }
        let file_type = if kind == FileType::Assembly { "-filetype=asm" } else { "-filetype=obj" };
        let done = run_llc(llc.args(&self.flags).arg(&self.input).args([file_type, "-o", "-"]))?;
        let said = String::from_utf8_lossy(&done.stderr).into_owned();
        let code =
            if kind == FileType::CodeObject { self.llvm.link(&done.stdout)? } else { done.stdout };
        Ok((code, said))
    }

    /// An error if LLVM's assembler rejects the text.
    pub fn assemble(&self, assembly: &[u8]) -> Result<(), Error> {
        let mut assembler = self.llvm.assembler(&self.triple)?;
        assembler.args(self.cpu.iter().map(|cpu| joined("-mcpu=", cpu)));
        assembler
            .args(self.flags.iter().filter(|flag| flag.as_encoded_bytes().starts_with(b"-mattr=")));
        assembler.arg(joined("-mattr=", &self.own_features));
        run(assembler.arg(scratch::file(assembly)?))?;
        Ok(())
    }

    /// Assembly with its model. Without a plugin, that is stock LLVM's.
    pub fn build(&self, plugin: Option<&Plugin>) -> Result<Built, Error> {
        let (assembly, said) = self.compile(FileType::Assembly, plugin)?;
        Ok(Built { said, ..self.modelled(assembly)? })
    }

    pub fn modelled(&self, assembly: Vec<u8>) -> Result<Built, Error> {
        let Some(cpu) = self.cpu.as_ref().filter(|_| is_device(&self.triple)) else {
            let message = format!("there is no model of final code for {}", self.triple);
            return Err(Error::new(ErrorKind::Target, message)
                .with_hint("drop --best, --compare and --report; --stats works"));
        };
        let functions = model(cpu, &String::from_utf8_lossy(&assembly))?;
        Ok(Built { assembly, functions, said: String::new() })
    }
}

/// The different values that the module's functions have for an attribute.
fn attribute_values<'a>(ir: &EmbeddedIr<'a>, name: &str) -> Vec<&'a str> {
    let start = format!("\"{name}\"=\"");
    let values =
        ir.groups.values().filter_map(|group| group.split_once(&start)?.1.split('"').next());
    values.sorted().dedup().collect()
}

/// The plugin may have an option for each function, which is too many for a command line.
fn response_file(options: &[OsString]) -> Result<PathBuf, Error> {
    let mut text = Vec::new();
    for option in options {
        for &byte in option.as_encoded_bytes() {
            if b"\\\"'".contains(&byte) || byte.is_ascii_whitespace() {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    scratch::file(&text)
}

/// An error of the kind `Tool` is llc's own failure. One of the kind `Options` is for the user to mend.
fn run_llc(llc: &mut Command) -> Result<Output, Error> {
    let done = capture(llc)?;
    let said = String::from_utf8_lossy(&done.stderr);
    // llc takes these for warnings, and goes on to make other code than was asked for.
    for line in said.lines() {
        if line.contains("is not a recognized") || line.starts_with("Error opening") {
            let message = line.split(" (ignoring").next().unwrap_or(line);
            return Err(Error::new(ErrorKind::Options, format!("llc: {message}")));
        }
    }
    if done.status.success() {
        return Ok(done);
    }
    let is_refusal = said.contains("error: eqmir: ") || said.contains("Unknown command line");
    Err(failure(if is_refusal { ErrorKind::Options } else { ErrorKind::Tool }, llc, &done))
}
