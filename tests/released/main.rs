//! What the first release promised its users. Nothing in this folder is ever edited: a failure here
//! is a broken promise. It asserts nothing that a better optimizer would change.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod library;
mod rules;

fn file(name: &str) -> String {
    common::path(&format!("tests/released/files/{name}"))
}
