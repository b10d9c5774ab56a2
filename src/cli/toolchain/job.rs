//! One module of LLVM IR, and the ways to compile it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;
use tempfile::TempDir;

use super::{Llvm, joined, plugin, run};
use crate::cli::io;
use crate::mir::ir::EmbeddedIr;
use crate::targets::toolchain::{implied_triple, stop_flag};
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
    folder: TempDir,
    input: PathBuf,
    pub triple: String,
    pub cpu: Option<String>,
    /// What llc is told, with the plugin or without.
    pub flags: Vec<OsString>,
    /// What the plugin is told in every run.
    pub options: Vec<OsString>,
}

impl Job {
    /// `triple` and `cpu` override the module's. A CPU may have features after it, as in `NAME:xnack+`.
    pub fn new(input: &Path, triple: Option<&str>, cpu: Option<&str>) -> Result<Self, Error> {
        let llvm = Llvm::find()?;
        let folder = TempDir::new().map_err(|error| Error::io(&std::env::temp_dir(), &error))?;
        let bytes = io::read_bytes(input)?;
        // Several programs read it, which a pipe would not allow.
        let path =
            if input.is_file() { Path::new(".").join(input) } else { folder.path().join("stdin") };
        if !input.is_file() {
            io::write_bytes(&path, &bytes)?;
        }
        let text = run(llvm.tool("opt").args(["-S", "-strip-debug"]).arg(&path))?.stdout;
        let text = String::from_utf8_lossy(&text);
        let ir = EmbeddedIr::scan(&text);
        let named = ir
            .groups
            .values()
            .filter_map(|group| group.split_once("\"target-cpu\"=\"")?.1.split('"').next());
        let named = named.sorted().dedup().collect_vec();
        let mut words = cpu.into_iter().flat_map(|cpu| cpu.split(':'));
        let cpu = match (words.next(), &*named) {
            (Some(cpu), _) | (None, &[cpu]) => Some(cpu),
            (None, _) => None,
        };
        let fault = |message: String, hint| Error::new(ErrorKind::Target, message).with_hint(hint);
        let implied = cpu.and_then(|cpu| implied_triple(cpu, &text));
        let triple = triple.or(ir.triple).or(implied);
        let triple = triple.ok_or_else(|| {
            fault(format!("{} names no target", io::name(input)), "give --mtriple and --mcpu")
        })?;
        // LLVM would go by each function's CPU, and label the result as code for the other.
        if let Some((cpu, own)) =
            cpu.zip(named.iter().find(|own| Some(**own) != cpu)).filter(|_| implied.is_some())
        {
            return Err(fault(
                format!("{} was made for {own}, not {cpu}", io::name(input)),
                "drop --mcpu, or make the IR again",
            ));
        }
        let features = words.map(|word| word.split_at(word.trim_end_matches(['+', '-']).len()));
        let flags = ["-O3".into(), joined("-mtriple=", triple)]
            .into_iter()
            .chain(cpu.map(|cpu| joined("-mcpu=", cpu)));
        let flags = flags
            .chain(features.map(|(name, sign)| format!("-mattr={sign}{name}").into()))
            .collect();
        let (triple, cpu) = (triple.into(), cpu.map(String::from));
        Ok(Self { llvm, folder, input: path, triple, cpu, flags, options: Vec::new() })
    }

    /// The module at the point where the plugin would take it.
    pub fn machine_ir(&self) -> Result<String, Error> {
        let mut llc = self.llvm.llc();
        llc.args(&self.flags).arg(stop_flag(&self.triple)?).arg(&self.input).args(["-o", "-"]);
        Ok(String::from_utf8_lossy(&run_llc(&mut llc)?.stdout).into_owned())
    }

    /// The result and what LLVM said. The plugin gets `more` options, and is not loaded for `None`.
    pub fn compile(
        &self,
        kind: FileType,
        more: Option<&[OsString]>,
    ) -> Result<(Vec<u8>, String), Error> {
        let mut llc = self.llvm.llc();
        let file = |name: &str| tempfile::Builder::new().prefix(name).tempfile_in(&self.folder);
        let file = |name| file(name).map_err(|error| Error::io(self.folder.path(), &error));
        let listed = file("options")?;
        if let Some(more) = more {
            // There may be one for each function, which is too many for a command line.
            let quoted = |word: &OsString| {
                format!("\"{}\"", word.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
            };
            io::write(listed.path(), more.iter().map(quoted).join("\n"))?;
            llc.arg(joined("-load=", plugin()?))
                .args(&self.options)
                .arg(joined("@", listed.path()));
        }
        let file_type = if kind == FileType::Assembly { "-filetype=asm" } else { "-filetype=obj" };
        let done = run_llc(llc.args(&self.flags).arg(&self.input).args([file_type, "-o", "-"]))?;
        let said = String::from_utf8_lossy(&done.stderr).into_owned();
        if kind != FileType::CodeObject {
            return Ok((done.stdout, said));
        }
        let (object, linked) = (file("object")?, file("linked")?);
        io::write_bytes(object.path(), &done.stdout)?;
        run(self
            .llvm
            .tool("ld.lld")
            .args(["-shared", "--no-undefined"])
            .arg(object.path())
            .arg("-o")
            .arg(linked.path()))?;
        Ok((io::read_bytes(linked.path())?, said))
    }
}

fn run_llc(llc: &mut Command) -> Result<Output, Error> {
    let done = run(llc)?;
    let said = String::from_utf8_lossy(&done.stderr);
    // llc takes these for warnings, and goes on to make other code than was asked for.
    let is_fatal =
        |line: &&str| line.contains("is not a recognized") || line.starts_with("Error opening");
    let Some(line) = said.lines().find(is_fatal) else { return Ok(done) };
    let message = line.split(" (ignoring").next().unwrap_or(line);
    Err(Error::new(ErrorKind::Tool, format!("llc: {message}")))
}
