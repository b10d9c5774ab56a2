//! What the test suites share: running the command, LLVM's tools and the plugin.
// Each suite uses only some of this.
#![allow(dead_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// How a program ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// What it printed, once it is known to have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(
            self.code == Some(0) && !self.stderr.contains("load request ignored"),
            "exit {:?}: {}",
            self.code,
            self.stderr
        );
        self.stdout
    }
}

/// A path in the repository.
pub fn path(relative: &str) -> String {
    format!("{}/{relative}", env!("CARGO_MANIFEST_DIR"))
}

/// Runs a program with `input` on its standard input. A missing program fails the test.
pub fn run(program: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}; scripts/test installs it"));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // The program may exit without reading it all.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

pub fn eqmir(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(env!("CARGO_BIN_EXE_eqmir"), arguments, input)
}

/// Runs lines of bash in `folder`, with `eqmir` on the path, up to the first that fails.
pub fn shell(folder: &Path, script: &str) -> Ran {
    let bin = Path::new(env!("CARGO_BIN_EXE_eqmir")).parent().unwrap().display();
    let script = format!("cd '{}'; PATH='{bin}':$PATH\n{script}", folder.display());
    run("bash", &["-eo", "pipefail", "-c", &script], "")
}

/// The path of the built-in code generator.
pub fn code_generator() -> String {
    Path::new(plugin()).with_file_name("eqmir-llc").display().to_string()
}

/// Builds the plugin and the code generator once, and returns the plugin's path.
pub fn plugin() -> &'static str {
    static PLUGIN: OnceLock<String> = OnceLock::new();
    PLUGIN.get_or_init(|| {
        let folder = Path::new(env!("CARGO_BIN_EXE_eqmir")).parent().unwrap();
        let profile = if folder.ends_with("release") { "release" } else { "dev" };
        let manifest = path("Cargo.toml");
        let build = ["build", "--manifest-path", &manifest, "--profile", profile];
        // With a test among the targets, dependencies keep their features, and eqmir is not built again.
        let targets = ["--workspace", "--lib", "--test", env!("CARGO_CRATE_NAME")];
        let generator = ["--bin", "eqmir-llc", "--features", "eqmir-codegen/static-llvm"];
        run(env!("CARGO"), &[&build[..], &targets, &generator].concat(), "").ok();
        folder.join("libeqmir_llvm.so").to_str().unwrap().into()
    })
}

/// The files in a folder of the repository that have this extension, in order.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<PathBuf> =
        entries.filter(|path| path.extension().is_some_and(|each| each == extension)).collect();
    assert!(!found.is_empty(), "{folder} has no .{extension} file");
    found.sort();
    found
}

/// Compares `actual` with the file that has this path and `.snap` after it.
/// `INSTA_UPDATE=always cargo test` rewrites that file instead.
pub fn snapshot(file: &Path, actual: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(file.parent().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let name = file.file_name().unwrap().to_str().unwrap();
    settings.bind(|| insta::assert_snapshot!(name, actual));
}
