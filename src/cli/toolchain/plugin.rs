//! Finds our plugin, and says what it is loaded with.

use std::env;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::joined;
use crate::cli::io;
use crate::{Error, ErrorKind};

const FILE_NAME: &str = "libeqmir_llvm.so";
/// The option that carries the fingerprint. Only our plugin has it.
const FINGERPRINT_OPTION: &str = "eqmir-fingerprint";

#[derive(Clone)]
pub(in crate::cli) struct Plugin {
    pub path: PathBuf,
    /// Changes with the plugin's build, and with the name or text of any rule file.
    pub fingerprint: String,
    /// The first has the fingerprint. A cache whose key has the options, as ThinLTO's and ccache's do,
    /// thus follows the files too, wherever it is kept.
    pub options: Vec<OsString>,
}

impl Plugin {
    /// `$EQMIR_PLUGIN`, or the one that was built or installed with this program.
    pub fn find(rule_files: &[PathBuf]) -> Result<Self, Error> {
        let path = locate()?;
        let library = io::read_bytes(&path)?;
        if memchr::memmem::find(&library, FINGERPRINT_OPTION.as_bytes()).is_none() {
            return Err(no_plugin(format!("{} is not the plugin of this eqmir", path.display())));
        }
        let mut hasher = DefaultHasher::new();
        library.hash(&mut hasher);
        for file in rule_files {
            // A file's name is that of its set of rules.
            file.file_name().hash(&mut hasher);
            io::read_bytes(file)?.hash(&mut hasher);
        }
        let fingerprint = format!("{:016x}", hasher.finish());
        let options = vec![joined(&format!("-{FINGERPRINT_OPTION}="), &fingerprint)];
        Ok(Self { path, fingerprint, options })
    }

    /// The same, with more options.
    pub fn with(&self, options: impl IntoIterator<Item = OsString>) -> Self {
        let mut plugin = self.clone();
        plugin.options.extend(options);
        plugin
    }
}

fn locate() -> Result<PathBuf, Error> {
    let program = env::current_exe().map_err(|error| Error::io(Path::new("eqmir"), &error))?;
    let places: Vec<PathBuf> = match env::var_os("EQMIR_PLUGIN") {
        Some(path) => vec![path.into()],
        None => vec![
            program.with_file_name(FILE_NAME),
            program.with_file_name("../lib").join(FILE_NAME),
        ],
    };
    let mut existing = places.iter().filter_map(|path| path.canonicalize().ok());
    existing.find(|path| path.is_file()).ok_or_else(|| {
        let places = places.iter().map(|path| path.display()).join(" or ");
        no_plugin(format!("the plugin is not at {places}"))
    })
}

fn no_plugin(message: String) -> Error {
    Error::new(ErrorKind::Tool, message)
        .with_hint("run scripts/install, or set EQMIR_PLUGIN to its path")
}
