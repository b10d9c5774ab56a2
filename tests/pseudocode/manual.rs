//! Finds the pseudocode of an opcode that LLVM names.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use regex::Regex;

use crate::syntax::{Program, parse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Cdna,
    Rdna3,
    Rdna4,
}

/// Each instruction's text, which is parsed when it is first needed.
type Pages = HashMap<String, (String, OnceLock<Result<Program, String>>)>;

static PAGES: LazyLock<[Pages; 3]> = LazyLock::new(|| ["cdna", "rdna3", "rdna4"].map(read));

fn read(generation: &str) -> Pages {
    let home = || PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".cache");
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let path = cache.join(format!("eqmir/pseudocode-0.14.0/{generation}.txt"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| {
        panic!("cannot read {}: {error}; scripts/install-tools fetches it", path.display())
    });
    let entry = Regex::new(r#"(?m)^  \w+Op\.(\w+?)(?:_E32|_E64)?: ['"](.*)['"],$"#).unwrap();
    let page = |text: &str| (text.replace("\\n", "\n").replace("\\'", "'"), OnceLock::new());
    entry.captures_iter(&text).map(|found| (found[1].into(), page(&found[2]))).collect()
}

/// The parts of LLVM's names that only tell encodings and variants apart.
static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(_[a-z][a-z0-9]*|_PSEUDO|_IMM|_SGPR|_SADDR|_SVS|_ST|_RTN)+$").unwrap()
});

/// LLVM keeps an instruction's first name. These give its later ones, alone or one after another.
const RENAMED: [(&str, &str); 31] = [
    ("ANDN2", "AND_NOT1"),
    ("ORN2", "OR_NOT1"),
    ("^S_(ADD|SUB)_([IU]32)", "S_${1}_CO_$2"),
    ("^([SV])_(ADD|SUB)[CB](REV)?_U32", "${1}_$2${3}_CO_CI_U32"),
    ("^V_(ADDC|SUBB|SUBBREV)_U32", "V_${1}_CO_U32"),
    ("^([SV]_(?:ADD|SUB|SUBREV))_([IU]\\d+)", "${1}_NC_$2"),
    ("^V_MAD_([IU]64)", "V_MAD_CO_$1"),
    ("(MIN|MAX|MIN3|MAX3|MED3)_F", "${1}_NUM_F"),
    ("S_FF1_", "S_CTZ_"),
    ("S_FLBIT_I32_B", "S_CLZ_I32_U"),
    ("S_FLBIT_I32", "S_CLS_I32"),
    ("V_FFBH_U32", "V_CLZ_I32_U32"),
    ("V_FFBH_I32", "V_CLS_I32"),
    ("V_FFBL_B32", "V_CTZ_I32_B32"),
    ("_FLR_", "_FLOOR_"),
    ("PKRTZ", "PK_RTZ"),
    ("^V_S_", "V_"),
    ("^(V_ACCVGPR_[A-Z]+|AV_MOV)_", "V_MOV_"),
    ("DWORD$", "B32"),
    ("DWORDX2", "B64"),
    ("DWORDX3", "B96"),
    ("DWORDX4", "B128"),
    ("LOAD_UBYTE$", "LOAD_U8"),
    ("LOAD_SBYTE$", "LOAD_I8"),
    ("LOAD_USHORT$", "LOAD_U16"),
    ("LOAD_SSHORT$", "LOAD_I16"),
    ("STORE_BYTE$", "STORE_B8"),
    ("STORE_SHORT$", "STORE_B16"),
    ("DS_READ", "DS_LOAD"),
    ("DS_WRITE", "DS_STORE"),
    ("(LOAD|STORE)2_", "${1}_2ADDR_"),
];

static RENAMINGS: LazyLock<[(Regex, &str); RENAMED.len()]> =
    LazyLock::new(|| RENAMED.map(|(old, new)| (Regex::new(old).unwrap(), new)));

/// The pseudocode as one generation sees it: its own first, and for what that lacks, the others'.
pub struct Manual {
    pub generation: Generation,
    order: [usize; 3],
}

type Found = Option<Result<&'static Program, String>>;

impl Manual {
    pub fn new(generation: Generation) -> Self {
        Self { generation, order: [[0, 1, 2], [1, 0, 2], [2, 1, 0]][generation as usize] }
    }

    pub fn find(&self, opcode: &str) -> Found {
        let mut names = vec![VARIANT.replace(opcode, "").into_owned()];
        for (old, new) in &*RENAMINGS {
            let renamed = names.iter().filter(|name| old.is_match(name));
            names.extend(
                renamed.map(|name| old.replace(name, *new).into_owned()).collect::<Vec<_>>(),
            );
        }
        self.first_of(&names)
    }

    pub fn called(&self, function: &str) -> Found {
        self.first_of(&[function.to_uppercase()])
    }

    fn first_of(&self, names: &[String]) -> Found {
        let in_pages = |&index: &usize| names.iter().find_map(|name| PAGES[index].get(name));
        let (text, program) = self.order.iter().find_map(in_pages)?;
        // Two instructions have a name of their own for the literal.
        let read = || parse(&text.replace("SIMM16.f16", "SIMM32.f16"));
        Some(program.get_or_init(read).as_ref().map_err(String::clone))
    }
}
