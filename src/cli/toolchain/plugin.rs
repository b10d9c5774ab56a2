//! Finds our plugin, and says what it is loaded with.

use std::env;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::PathBuf;

use itertools::Itertools;

use super::joined;
use super::llvm::{BUILT_IN_MAJOR, Llvm};
use crate::cli::io;
use crate::{Error, ErrorKind};

/// The option that carries the fingerprint. Only our plugin has it.
const FINGERPRINT_OPTION: &str = "eqmir-fingerprint";

/// So many bytes at the start of our code generator have the ID of its build.
const HEADER_BYTES: u64 = 4096;

/// What runs our passes.
#[derive(Clone)]
pub(in crate::cli) enum Host {
    /// A program of LLVM's of this major version, which loads the plugin.
    Compiler(u32),
    /// Our code generator, which has it built in.
    BuiltIn(PathBuf),
}

impl Host {
    /// Our code generator if it is there, and otherwise an installed LLVM 22.
    pub fn newest() -> Self {
        Llvm::built_in().map_or(Self::Compiler(22), |llvm| llvm.host)
    }

    pub fn major(&self) -> u32 {
        match self {
            Self::Compiler(major) => *major,
            Self::BuiltIn(_) => BUILT_IN_MAJOR,
        }
    }

    /// Whether there is a file for it, or the user has named one.
    pub(super) fn has_plugin(&self) -> bool {
        env::var_os("EQMIR_PLUGIN").is_some() || self.library().is_ok()
    }

    /// The file with our passes, and the bytes that tell its build from any other.
    fn library(&self) -> Result<(PathBuf, Vec<u8>), Error> {
        match self {
            Self::Compiler(major) => locate(*major),
            Self::BuiltIn(path) => {
                let mut header = Vec::new();
                std::fs::File::open(path)
                    .and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut header))
                    .map_err(|error| Error::io(path, &error))?;
                Ok((path.clone(), header))
            }
        }
    }
}

#[derive(Clone)]
pub(in crate::cli) struct Plugin {
    is_built_in: bool,
    pub path: PathBuf,
    /// Changes with the plugin's build, and with the name or text of any rule file.
    pub fingerprint: String,
    /// The first has the fingerprint. A cache whose key has the options, as ThinLTO's and ccache's do,
    /// thus follows the files too, wherever it is kept.
    pub options: Vec<OsString>,
}

impl Plugin {
    /// `$EQMIR_PLUGIN`, or the one that was built or installed with this program.
    pub fn find(host: &Host, rule_files: &[PathBuf]) -> Result<Self, Error> {
        let (path, library) = host.library()?;
        let mut hasher = DefaultHasher::new();
        library.hash(&mut hasher);
        for file in rule_files {
            // A file's name is that of its set of rules.
            file.file_name().hash(&mut hasher);
            io::read_bytes(file)?.hash(&mut hasher);
        }
        let fingerprint = format!("{:016x}", hasher.finish());
        let options = vec![joined(&format!("-{FINGERPRINT_OPTION}="), &fingerprint)];
        Ok(Self { is_built_in: matches!(host, Host::BuiltIn(_)), path, fingerprint, options })
    }

    /// The flag with which llc runs our passes.
    pub fn flag(&self) -> OsString {
        if self.is_built_in { "-eqmir".into() } else { joined("-load=", &self.path) }
    }

    /// The same, with more options.
    pub fn with(&self, options: impl IntoIterator<Item = OsString>) -> Self {
        let mut plugin = self.clone();
        plugin.options.extend(options);
        plugin
    }
}

/// The places of a file that was built or installed with this program.
pub(super) fn beside_program(name: &str) -> Vec<PathBuf> {
    let program = env::current_exe().into_iter();
    let folders = program.flat_map(|it| [it.with_file_name(""), it.with_file_name("../lib")]);
    folders.map(|folder| folder.join(name)).collect()
}

/// The plugin for one version of LLVM. Where there are several, the others have the version in their names.
fn locate(major: u32) -> Result<(PathBuf, Vec<u8>), Error> {
    let places = match env::var_os("EQMIR_PLUGIN") {
        Some(path) => vec![path.into()],
        None => [format!("libeqmir_llvm-{major}.so"), "libeqmir_llvm.so".into()]
            .map(|name| beside_program(&name))
            .concat(),
    };
    let mut existing = places.iter().filter_map(|path| path.canonicalize().ok());
    let path = existing.find(|path| path.is_file()).ok_or_else(|| {
        let places = places.iter().map(|path| path.display()).join(" or ");
        no_plugin(format!("the plugin is not at {places}"))
    })?;
    let library = io::read_bytes(&path)?;
    let has = |text: &str| memchr::memmem::find(&library, text.as_bytes()).is_some();
    if !has(FINGERPRINT_OPTION) {
        return Err(no_plugin(format!("{} is not the plugin of this eqmir", path.display())));
    }
    if !has(&format!("this plugin was built for LLVM {major}.")) {
        let message = format!("no plugin fits LLVM {major}: {} is for another", path.display());
        let hint = format!("run scripts/install with LLVM_CONFIG=llvm-config-{major}");
        return Err(Error::new(ErrorKind::Tool, message).with_hint(hint));
    }
    Ok((path, library))
}

fn no_plugin(message: String) -> Error {
    Error::new(ErrorKind::Tool, message)
        .with_hint("run scripts/install, or set EQMIR_PLUGIN to its path")
}
