//! What users were promised: that a program which follows the docs keeps working, and that the rule files
//! which they have stored still load. It asserts nothing that a better optimizer would change.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod library;
mod rules;

fn file(name: &str) -> String {
    common::path(&format!("tests/released/files/{name}"))
}
